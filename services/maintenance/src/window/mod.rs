//! Taking one window from its approval to its end.
//!
//! ```text
//! plan     the phases, written on a `draft` of the record
//! drain    what is to leave the node, and by when
//! reboot   ordering the reboot, and proving it
//! turn     what a phase means for each claim
//! ```

mod draft;
mod drain;
mod plan;
mod reboot;
mod turn;

use std::time::{Duration, SystemTime};

use rackwright_proto::maintenance::v1::{Drain, NodeName};
use rackwright_store::reconcile::{Controller, Plan};

pub use self::draft::Facts;
pub use self::drain::drain_under;
pub use self::plan::plan;
pub use self::turn::turn_of;
use crate::cluster::{Clusters, Secured};
use crate::record::WindowRecord;

#[derive(Debug)]
pub enum Step {
    /// Marks the node, cordons it if asked, evicts what it can, and looks at the cordon again.
    Secure { node: NodeName, cordon: bool, drains: Vec<Drain>, claims: Vec<String> },
    /// Reads the node's boot ID, past the watch.
    Identify { node: NodeName },
    /// Removes this window's marks and cordon, and nobody else's.
    Restore { node: NodeName },
}

pub enum Outcome {
    /// `claims` are the participants that the step covered.
    Secured {
        claims: Vec<String>,
        found: Secured,
    },
    Identified(String),
    Restored,
    Failed(String),
}

pub struct WindowController {
    pub clusters: Clusters,
    pub gather_time: Duration,
    pub reboot_timeout: Duration,
    pub started: SystemTime,
}

impl Controller for WindowController {
    type Record = WindowRecord;
    type Step = Step;
    type Outcome = Outcome;
    /// When the last step ended.
    type Memory = Option<SystemTime>;

    fn plan(
        &self,
        window: &WindowRecord,
        last_step: &Option<SystemTime>,
        outcome: Option<&Outcome>,
        now: SystemTime,
    ) -> Plan<WindowRecord, Step> {
        let Self { gather_time, reboot_timeout, started, .. } = *self;
        plan(
            window,
            &Facts { now, started, last_step: *last_step, gather_time, reboot_timeout },
            outcome,
        )
    }

    async fn execute(
        &self,
        window: &WindowRecord,
        step: &Step,
        last_step: &mut Option<SystemTime>,
    ) -> Outcome {
        let (uid, node_uid) = (&window.metadata.uid, &window.spec.node_uid);
        let done = match step {
            Step::Secure { node, cordon, drains, claims } => {
                let found = self.clusters.secure(uid, node, node_uid, *cordon, drains).await;
                found.map(|found| Outcome::Secured { claims: claims.clone(), found })
            }
            Step::Identify { node } => {
                self.clusters.boot_id(node, node_uid).await.map(Outcome::Identified)
            }
            Step::Restore { node } => {
                self.clusters.restore(uid, node).await.map(|()| Outcome::Restored)
            }
        };
        *last_step = Some(SystemTime::now());
        done.unwrap_or_else(|error| Outcome::Failed(format!("{error:#}")))
    }

    fn name(step: &Step) -> &'static str {
        match step {
            Step::Secure { .. } => "secure",
            Step::Identify { .. } => "identify",
            Step::Restore { .. } => "restore",
        }
    }

    fn saved(&self, before: &WindowRecord, after: &WindowRecord) {
        if before.status.phase != after.status.phase {
            tracing::info!(window = after.metadata.name, phase = ?after.status.phase(), failure = after.status.failure);
        }
    }
}
