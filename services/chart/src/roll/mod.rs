//! The replacement of driver pods, node by node, inside maintenance windows.

mod call;
mod driver;
mod exclusion;
mod execute;
mod hold;
mod plan;
mod record;
mod site;
#[cfg(test)]
pub mod tests;

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use rackwright_claims::{Claims, Owner};
use rackwright_mesh::Channel;
use rackwright_proto::chart::v1::RollStatus;

pub use call::Memory;
use call::{Call, Subject};
pub use driver::{Driver, Nodes, holds_no_driver, is_driver, is_driver_of, is_outdated};
pub use execute::execute;
pub use hold::{Answer, Hold, Permit, Standing, evidence};
pub use record::Record;

#[derive(Clone, PartialEq)]
struct Chart;

impl Owner for Chart {
    const NAME: &str = "chart";
}

pub fn claim_owner(release: &str) -> String {
    format!("{}/{release}", Chart::NAME)
}

/// The link to maintenance.
pub struct Windows {
    claims: Claims<Chart>,
}

impl Windows {
    pub fn new(maintenance: Channel) -> Self {
        Self { claims: Claims::new(maintenance) }
    }

    /// Never returns. `wake` is called when a claim of this service changes.
    pub async fn follow(&self, wake: impl Fn() + Send + Sync) {
        self.claims.follow(|_| wake()).await;
    }
}

pub struct Facts<'a> {
    pub now: SystemTime,
    pub release: &'a str,
    /// Empty for a release that is deleted, removed or unmanaged: its claims are then given up.
    pub drivers: &'a [Driver],
    pub nodes: &'a Nodes,
    pub windows: &'a Windows,
    /// Set if it is held for a rollout.
    pub hold: Option<&'a Hold>,
    /// How long a node's new driver may take to become ready.
    pub timeout: Duration,
}

/// Many calls, since a thousand nodes may need a claim each. Plan again after it.
pub struct Step {
    calls: Vec<(Subject, Call)>,
}

#[derive(Default)]
pub struct Plan {
    pub step: Option<Step>,
    pub look_at: Option<SystemTime>,
    /// `None` when no driver is outdated or retiring, and no claim is left.
    pub status: Option<RollStatus>,
    /// For each node that has a permit.
    pub answers: BTreeMap<String, Answer>,
}

/// Has no effect but on `record`, which is saved before the step is executed.
pub fn plan(record: &mut Record, memory: &Memory, facts: &Facts<'_>) -> Plan {
    let &Facts { now, release, drivers, nodes, windows, hold, timeout } = facts;
    let owner = &claim_owner(release);
    let mut claims = windows.claims.all();
    claims.iter_mut().for_each(|claims| claims.retain(|claim| claim.spec.owner == *owner));
    let scene =
        plan::Scene { now, owner, drivers, nodes, claims: claims.as_deref(), hold, timeout };
    plan::decide(record, memory, &scene)
}
