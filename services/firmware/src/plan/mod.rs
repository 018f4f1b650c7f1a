//! What is done next about one host's firmware.
//!
//! [`plan`] is a pure function. It takes in what the last step brought (`observe`), compares the
//! host with what is wanted (`judge`), and moves the work on (`visit`, `flash`, `verify`, `settings`). What
//! inventory and maintenance must be told of the result (`tell`) goes before any other step.
//! A rollout's work is checked apart (`assess`, `assignment`), and then goes the same way.

mod assess;
mod assignment;
mod draft;
mod flash;
mod forecast;
mod intents;
mod judge;
mod observe;
mod refresh;
mod settings;
mod tell;
#[cfg(test)]
mod tests;
mod verify;
mod visit;

use std::convert::Infallible;
use std::ops::ControlFlow::{self, Break};
use std::time::{Duration, SystemTime};

use rackwright_claims::ClaimSight;
use rackwright_proto::firmware::v1::UpdatePolicySpec;
use rackwright_proto::meta::v1::Origin;
use rackwright_store::Known;
use rackwright_store::reconcile::{Next, Plan};
use uuid::Uuid;

use self::draft::Draft;
pub use self::forecast::forecast;
pub use self::tell::HOLD_LEASE;
use crate::Options;
use crate::assignment::AssignmentRecord;
use crate::intent::{BiosIntentRecord, UpdateIntentRecord};
use crate::peers::HostSight;
use crate::record::FirmwareRecord;
use crate::schema::Attributes;
use crate::step::{Memory, Outcome, Step};

/// An inventory that has lost its store gets its hosts from Kubernetes back well within this.
const MISSED_FOR_GOOD: Duration = Duration::from_mins(15);

/// Everything outside the record that the plan may depend on.
pub struct Facts<'a> {
    pub now: SystemTime,
    /// Time for which the service was down counts against no deadline.
    pub started: SystemTime,
    /// For the IDs and jitter that a plan may need.
    pub random: Uuid,
    pub options: Options,
    pub synced: bool,
    pub host: Known<HostSight>,
    pub inventory_store: Option<String>,
    pub claim: Known<ClaimSight>,
    pub settings: Option<&'a BiosIntentRecord>,
    pub updates: Option<&'a UpdateIntentRecord>,
    pub policy: UpdatePolicySpec,
    pub assignment: Option<&'a AssignmentRecord>,
    /// The host's schema.
    pub attributes: Option<&'a Attributes>,
    /// That of a like host which runs the assigned BIOS version already.
    pub coming_attributes: Option<&'a Attributes>,
    pub memory: &'a Memory,
}

/// `Continue` when a matter is settled, `Break` with what must happen first.
type Flow<T = ()> = ControlFlow<Next<Step>, T>;

/// `outcome` is what came of the step that the previous plan asked for.
pub fn plan(
    record: &FirmwareRecord,
    facts: &Facts,
    outcome: Option<&Outcome>,
) -> Plan<FirmwareRecord, Step> {
    let nobody = HostSight::default();
    let host = facts.host.present().filter(|host| host.metadata.uid == record.metadata.uid);
    let mut draft = Draft::new(record, facts, host.unwrap_or(&nobody));
    if let Some(outcome) = outcome {
        draft.take_in(outcome);
    }
    let from_kubernetes = record.metadata.origin() == Origin::Kubernetes;
    let next = match (host, &facts.host) {
        (None, Known::Absent) => {
            let gone_at = *draft.record.missed_since.get_or_insert(facts.now) + MISSED_FOR_GOOD;
            if from_kubernetes && facts.now < gone_at {
                Next::Rest(Some(gone_at))
            } else {
                Next::Remove
            }
        }
        // Until the gateway has sent every intent, none of them is known to be absent or current.
        (Some(host), _) if !host.paused && (facts.synced || !from_kubernetes) => {
            draft.record.missed_since = None;
            draft.next()
        }
        // The work rests, but the BMC may be flashing, so the hold and the claim are kept alive.
        (Some(_), _) if record.visit.is_some() => draft.tell_first(Next::Rest(None)),
        _ => Next::Rest(None),
    };
    Plan { record: draft.finish(), next }
}

impl Draft<'_> {
    fn next(&mut self) -> Next<Step> {
        if self.must_read_for_new_wish() {
            return Next::Do(self.read_step());
        }
        let Break(next) = self.decide();
        self.show();
        self.show_assignment();
        self.tell_first(next)
    }

    fn decide(&mut self) -> Flow<Infallible> {
        self.follow_intents();
        self.inherit_visit();
        self.leave_lost_visit();
        loop {
            self.judge();
            if self.record.visit.is_none() {
                self.consider_visit()?;
            }
            if self.follow_flashes()? || self.follow_settings()? {
                continue;
            }
            self.clear_doubt()?;
            match self.record.visit.clone() {
                Some(visit) if visit.inherited => self.await_lost_assignment(&visit)?,
                Some(visit) => self.work_in(&visit)?,
                None if self.prepare_assignment()? => {}
                None => return self.refresh(),
            }
        }
    }
}
