//! What one node's NICs should be, and what stands between the node and that.
//!
//! [`plan`] is a pure function. `held` knows which version of each held policy the node has, and
//! `release` moves that on under an assignment. From the policies, `layout` works out the layout
//! and the device plugin's file, with `merge` and `plugin`. `window` follows the agent's needs
//! through a maintenance window, and `orders` is what the agent is told of it all.

pub mod held;
pub mod layout;
mod merge;
mod orders;
mod plugin;
pub mod release;
mod window;

use std::time::{Duration, SystemTime};

use rackwright_claims::ClaimSight;
use rackwright_proto::maintenance::v1::{ClaimSpec, Report};
use rackwright_proto::network::v1::Membership;
use rackwright_store::reconcile::{Next, Plan};
use rackwright_store::{Backoff, Known};

pub use self::orders::orders;
use crate::agents::Presence;
use crate::maintenance::RestarterSight;
use crate::record::{AssignmentRecord, NodeRecord};
use crate::rulebook::Rulebook;

/// Between one call and the same again, in which a watch shows what the first changed.
const REPEAT: Backoff = Backoff { first: Duration::from_secs(1), longest: Duration::from_secs(30) };

/// Everything outside the record that the plan may depend on.
pub struct Facts<'a> {
    pub now: SystemTime,
    pub started: SystemTime,
    pub rulebook: &'a Rulebook,
    pub resource_prefix: &'a str,
    pub agent: Presence,
    /// The agent is connected, and the node's report came over this connection.
    pub has_reported: bool,
    pub assignment: Option<&'a AssignmentRecord>,
    pub claim: Known<ClaimSight>,
    pub restarter: Known<RestarterSight>,
    pub calls: &'a [Call],
}

/// One call to maintenance. Each is safe to repeat.
#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    /// Also renews it.
    FileClaim(Box<ClaimSpec>),
    ReportClaim {
        report: Report,
        reboots: u32,
        message: String,
    },
    ReleaseClaim,
    OfferRestarts {
        restarted_id: String,
    },
    WithdrawRestarts,
}

/// The last step of its kind.
pub struct Call {
    pub step: Step,
    pub at: SystemTime,
    pub failure: Option<String>,
    failures: u32,
}

impl Step {
    pub fn name(&self) -> &'static str {
        match self {
            Self::FileClaim(_) => "file claim",
            Self::ReportClaim { .. } => "report claim",
            Self::ReleaseClaim => "release claim",
            Self::OfferRestarts { .. } => "offer restarts",
            Self::WithdrawRestarts => "withdraw restarts",
        }
    }
}

impl Call {
    pub fn note(calls: &mut Vec<Self>, step: &Step, failure: Option<String>, at: SystemTime) {
        let before = calls
            .iter()
            .position(|it| it.step.name() == step.name())
            .map(|it| calls.swap_remove(it));
        let failures = if failure.is_some() {
            before.map_or(0, |it| it.failures).saturating_add(1)
        } else {
            0
        };
        calls.push(Self { step: step.clone(), at, failure, failures });
    }
}

impl Facts<'_> {
    fn last_call(&self, step: &Step) -> Option<&Call> {
        self.calls.iter().find(|call| call.step == *step)
    }

    /// The step that is due first, or when it will be.
    fn next(
        &self,
        steps: impl Iterator<Item = (Step, SystemTime)>,
        look_at: Option<SystemTime>,
    ) -> Next<Step> {
        let paced = steps.map(|(step, due)| {
            let again =
                self.last_call(&step).map(|it| it.at + REPEAT.pause(it.failures + 1, u16::MAX));
            (again.map_or(due, |again| again.max(due)), step)
        });
        match paced.min_by_key(|(due, _)| *due) {
            Some((due, step)) if due <= self.now => Next::Do(step),
            later => Next::Rest(later.map(|(due, _)| due).into_iter().chain(look_at).min()),
        }
    }
}

pub fn plan(node: &NodeRecord, facts: &Facts<'_>) -> Plan<NodeRecord, Step> {
    let mut node = node.clone();
    match facts.rulebook.manages(&node) {
        Some(true) => {
            release::advance(&mut node, facts);
            layout::lay_out(&mut node, facts.rulebook);
        }
        Some(false) => {
            (node.status.layout, node.status.findings) = (None, Vec::new());
            (node.status.device_plugin_config, node.layout_id, node.holds) = Default::default();
            node.status.set_membership(Membership::Unmanaged);
        }
        None => {}
    }
    let next = window::follow(&mut node, facts);
    release::report(&mut node, facts);
    Plan { record: node, next }
}
