//! Releases: joins their plan to the reconcile loop.

mod family;
mod fleet;
mod plan;
#[cfg(test)]
mod tests;

use std::ops::Bound::Unbounded;
use std::sync::Arc;
use std::time::SystemTime;

use rackwright_proto::chart::v1::ManagementState;
use rackwright_store::reconcile::{Controller, Plan};
use rackwright_store::{Edit, Error, Key, Record};
use tokio::sync::watch;

pub use self::family::Brief;
pub use self::fleet::Fleet;
pub use self::plan::require_literal;
use crate::cluster::{NodeSight, Selection};
use crate::engine::{self, Written};
use crate::preflight::{self, Candidate};
use crate::record::ReleaseRecord;
use crate::{State, roll};

pub struct ReleaseController(pub Arc<State>);

pub enum Step {
    Engine(engine::Step),
    Roll(roll::Step),
    /// Makes the release of a direct release's dependency.
    Create(Box<ReleaseRecord>),
}

#[derive(Default)]
pub struct Memory {
    pub engine: engine::Memory,
    roll: roll::Memory,
}

impl Controller for ReleaseController {
    type Record = ReleaseRecord;
    type Step = Step;
    type Outcome = Vec<Written>;
    type Memory = Memory;

    fn plan(
        &self,
        release: &ReleaseRecord,
        memory: &Memory,
        written: Option<&Vec<Written>>,
        now: SystemTime,
    ) -> Plan<ReleaseRecord, Step> {
        let mut record = release.clone();
        record.ledger.note(written.map_or(&[], Vec::as_slice));
        let next = plan::plan(&mut record, memory, &self.0, now);
        Plan { record, next }
    }

    async fn execute(
        &self,
        release: &ReleaseRecord,
        step: &Step,
        memory: &mut Memory,
    ) -> Vec<Written> {
        let state = &*self.0;
        let Some(tools) = &state.tools else { return Vec::new() };
        match step {
            Step::Engine(step) => {
                return engine::execute(step, &release.owner(), &mut memory.engine, state, tools)
                    .await;
            }
            Step::Roll(step) => {
                roll::execute(step, &mut memory.roll, &tools.client, &state.windows).await
            }
            Step::Create(child) => {
                let if_absent = |current: Option<&ReleaseRecord>| {
                    let mut child = ReleaseRecord::clone(child);
                    child.metadata.uid = uuid::Uuid::new_v4().to_string();
                    Ok::<_, Error>(current.map_or(Edit::Put(child), |_| Edit::Keep))
                };
                if let Err(error) =
                    state.releases.update(&Key::of(&child.metadata), if_absent).await
                {
                    tracing::error!(%error, "cannot save");
                    tokio::time::sleep(std::time::Duration::from_secs(5)).await;
                }
            }
        }
        Vec::new()
    }

    fn name(step: &Step) -> &'static str {
        match step {
            Step::Engine(step) => step.name(),
            Step::Roll(_) => "roll",
            Step::Create(_) => "create",
        }
    }

    fn is_obsolete(step: &Step, before: &ReleaseRecord, now: &ReleaseRecord) -> bool {
        matches!(step, Step::Engine(step) if step.only_learns())
            && (before.spec != now.spec || before.metadata.delete_time != now.metadata.delete_time)
    }

    fn saved(&self, before: &ReleaseRecord, after: &ReleaseRecord) {
        let (release, status) = (&after.metadata.name, &after.status);
        if (before.status.phase, &before.status.template) != (status.phase, &status.template) {
            let (phase, cause) = (status.phase().as_str_name(), &status.message);
            tracing::info!(release, phase, cause, "a release has moved on");
        }
    }

    async fn retire(&self, key: &Key, _: Memory) {
        engine::forget(&self.0, &format!("{}/{}", ReleaseRecord::KIND, key.name)).await;
    }
}

impl preflight::Releases for State {
    fn candidates(&self) -> Option<Vec<Candidate>> {
        let nodes =
            self.tools.as_ref().and_then(|it| it.feeds.peek::<NodeSight>(&Selection::nodes()));
        let nodes = nodes.map(|feed| feed.all()).unwrap_or_default();
        let is_wanted = |it: &ReleaseRecord| {
            it.metadata.delete_time.is_none()
                && it.spec.management_state() != ManagementState::Removed
        };
        let releases = self.releases.scan(Unbounded, usize::MAX, |it| is_wanted(&it.record));
        let candidate = |release: &ReleaseRecord| {
            let brief = Brief::of(release, &self.releases);
            let kernels = Fleet::of(&nodes, &release.spec.node_selector).kernels();
            let os = kernels.into_iter().next().unwrap_or_default().os;
            Candidate { subject: brief.subject(release), chart: brief.chart, os }
        };
        Some(releases.iter().map(|it| candidate(&it.record)).collect())
    }

    fn changes(&self) -> watch::Receiver<()> {
        self.changes.subscribe()
    }
}
