//! What a host does next.
//!
//! [`plan`] is a pure function. It walks the checks below in order, editing a [`Draft`] of the
//! record, until one of them breaks off with a step to do or a time to wait for.

mod access;
mod agent;
mod boot;
mod boot_image;
mod data_image;
mod deletion;
mod disk_fit;
mod draft;
mod gates;
mod identity;
mod job;
mod lifecycle;
mod limits;
mod next_image;
mod offers;
mod power;
mod preview;
mod raid;
mod stages;
mod steady;
mod task;
#[cfg(test)]
mod tests;
mod window;
mod wishes;

use std::convert::Infallible;
use std::num::NonZeroU32;
use std::ops::ControlFlow::{self, Break};
use std::sync::Arc;
use std::time::SystemTime;

use rackwright_mesh::Role;
use rackwright_proto::inventory::v1::{HostState, Step as Shown};
use rackwright_store::reconcile::{Next, Plan};
use uuid::Uuid;

use self::draft::Draft;
pub use self::preview::preview;
use crate::Timing;
use crate::agents::Call;
use crate::maintenance::Order;
use crate::record::HostRecord;
use crate::secrets::Secrets;
use crate::step::{Outcome, Sight, Step};

/// Everything outside the record that the plan may depend on.
#[derive(Clone)]
pub struct Facts {
    pub now: SystemTime,
    /// When this process started. Nobody is blamed for silence before that.
    pub started: SystemTime,
    /// For the one token, ID or jitter that a plan may need.
    pub random: Uuid,
    pub timing: Timing,
    /// How many deploys of one image may fail.
    pub deploy_limit: Option<NonZeroU32>,
    /// Whether the turn that the saved record wants or holds is granted.
    pub has_turn: bool,
    /// The services that keep a gate.
    pub keepers: Arc<[Role]>,
    /// Whether the gateway has sent this host, and all others, since the process started.
    pub synced: bool,
    pub secrets: Secrets,
    /// Why the machine belongs to another host, if it does.
    pub rival: Option<String>,
    pub connected: bool,
    pub sight: Option<Sight>,
    pub image_asked: Option<SystemTime>,
    pub raid_asked: Option<SystemTime>,
    pub live_iso_offered: Option<SystemTime>,
    pub withdrawal_failed: Option<SystemTime>,
    /// When the BMC last sent an event.
    pub prompted: Option<SystemTime>,
    /// Whether the BMC is known to send its events here.
    pub listening: bool,
    pub call: Option<Call>,
    pub order: Order,
}

impl Facts {
    /// Those of a process that has just started, has observed nothing, and waits for nobody.
    fn at_start(now: SystemTime, timing: Timing) -> Self {
        Self {
            now,
            started: now,
            random: Uuid::nil(),
            timing,
            deploy_limit: None,
            has_turn: true,
            keepers: Arc::default(),
            synced: true,
            secrets: Secrets::default(),
            rival: None,
            connected: false,
            sight: None,
            image_asked: None,
            raid_asked: None,
            live_iso_offered: None,
            withdrawal_failed: None,
            prompted: None,
            listening: false,
            call: None,
            order: Order::Nothing,
        }
    }
}

/// `Continue` when a matter is settled, `Break` with what must happen first.
type Flow<T = ()> = ControlFlow<Next<Step>, T>;

/// `outcome` is what came of the step that the previous plan asked for.
pub fn plan(host: &HostRecord, facts: &Facts, outcome: Option<&Outcome>) -> Plan<HostRecord, Step> {
    let is_current = facts.synced || !host.is_from_kubernetes();
    if host.spec.paused {
        let mut record = host.clone();
        record.leave_queue();
        record.take_in_withdrawal(outcome);
        let rest = Next::Rest(None);
        let next = if is_current { offers::tend(&record, facts, rest) } else { rest };
        return Plan { record, next };
    }
    let mut draft = Draft::new(host, facts, outcome);
    if !is_current {
        // Other hosts' statuses are left as they are, or each restart would rewrite them all.
        if host.status.state() != HostState::Unspecified {
            return Plan {
                record: host.clone(),
                next: Next::Wait(facts.now + facts.timing.poll_interval),
            };
        }
        draft.show(Shown::Waiting, "waiting for the gateway to send all hosts");
        return Plan {
            record: draft.finish(),
            next: Next::Wait(facts.now + facts.timing.poll_interval),
        };
    }
    // Before, for an order that this very plan completes; after, for what this plan begins or ends.
    draft.note_disruption();
    let Break(next) = draft.decide();
    draft.note_disruption();
    draft.show_gates(host);
    draft.host.status.warnings.extend(host.ignored_erase());
    let next = offers::tend(&draft.host, facts, next);
    Plan { record: draft.finish(), next }
}

impl Draft<'_> {
    fn decide(&mut self) -> Flow<Infallible> {
        self.take_in_adoption();
        self.take_in_observations();
        self.host.take_in_withdrawal(self.outcome);
        self.take_in_answers();
        self.take_in_raid();
        self.take_in_data_image();
        self.take_in_failure();
        loop {
            self.follow_deletion()?;
            self.follow_detachment()?;
            self.require_management()?;
            self.follow_new_address();
            self.sit_out_backoff()?;
            self.await_bmc()?;
            self.require_access()?;
            self.work_in_state()?;
        }
    }
}
