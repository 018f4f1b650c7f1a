//! Joins the plan and the executor to the reconcile loop.

use std::ops::Bound::Unbounded;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::SystemTime;

use rackwright_mesh::status;
use rackwright_store::reconcile::{Controller, Plan};
use rackwright_store::{Known, Replica};

use crate::execute::Executor;
use crate::plan::{self, Facts};
use crate::record::{Part, RolloutRecord};
use crate::sights::AssignmentSight;
use crate::step::{Finding, Memory, Step};
use crate::survey::{StandIns, list_units, survey};
use crate::target::Versions;
use crate::{Options, State, metrics};

pub struct RolloutController {
    pub state: Arc<State>,
    pub options: Options,
    pub started: SystemTime,
}

impl Controller for RolloutController {
    type Record = RolloutRecord;
    type Step = Step;
    /// Whether the units were read. All else that a step learns goes into the memory.
    type Outcome = bool;
    type Memory = Memory;

    fn plan(
        &self,
        record: &RolloutRecord,
        memory: &Memory,
        outcome: Option<&bool>,
        now: SystemTime,
    ) -> Plan<RolloutRecord, Step> {
        let state = &*self.state;
        let others = state.rollouts.scan(Unbounded, usize::MAX, |it| it.key.name != record.name());
        let facts = Facts {
            now,
            started: self.started,
            gather_time: self.options.rollout_gather_time,
            synced: state.synced.load(Ordering::Acquire),
            versions: Versions::look_up(state, record.name(), &record.spec),
            knows_hosts: state.hosts.store_id().is_some(),
            host: &|key| state.hosts.get(key),
            model: &|key| state.models.get(key).present().cloned().unwrap_or_default(),
            assignments: Part::ALL.map(|part| all(state.assignments(part))),
            claims: state.claims.all(),
            firmware_store: state.assignments(Part::Firmware).store_id(),
            others: others.iter().map(|it| &it.record).collect(),
            memory,
            has_just_read: outcome == Some(&true),
        };
        plan::plan(record, &facts)
    }

    async fn execute(&self, record: &RolloutRecord, step: &Step, memory: &mut Memory) -> bool {
        let (state, began) = (&*self.state, SystemTime::now());
        match step {
            Step::Survey => {
                let found = survey(state, record, &StandIns::default()).await;
                memory.survey = Some((record.epoch, finding(began, found)));
            }
            Step::ReadUnits(hosts) => {
                memory.units = Some(finding(began, list_units(&state.peers, hosts).await));
            }
            Step::Call(calls, versions) => {
                let failures = Executor { state, record, versions }.call_all(calls).await;
                let ended = SystemTime::now();
                memory.keep_attempts(|host| {
                    record.hosts.get(host).is_some_and(|it| it.job.is_some())
                });
                for ((host, call), failure) in calls.iter().zip(failures) {
                    memory.note(host, call, failure, ended);
                }
            }
        }
        matches!(step, Step::ReadUnits(_))
    }

    fn name(step: &Step) -> &'static str {
        step.name()
    }

    /// A survey can take minutes, and an order must not wait for it.
    fn is_obsolete(step: &Step, planned_from: &RolloutRecord, current: &RolloutRecord) -> bool {
        *step == Step::Survey
            && (planned_from.epoch != current.epoch
                || planned_from.is_deleted() != current.is_deleted())
    }

    fn saved(&self, before: &RolloutRecord, after: &RolloutRecord) {
        let (rollout, status) = (after.name(), &after.status);
        if (before.status.phase, before.status.wave) != (status.phase, status.wave) {
            tracing::info!(rollout, phase = ?status.phase(), wave = status.wave, detail = status.message, "rollout");
        }
        for (host, member) in after.hosts.iter().filter(|(_, it)| it.is_settled()) {
            if before.hosts.get(host).is_some_and(|it| it.phase() != member.phase()) {
                metrics::note_outcome(member.phase());
                tracing::info!(rollout, %host, phase = ?member.phase(), detail = member.progress.message, "host");
            }
        }
    }
}

fn finding<T>(began: SystemTime, result: tonic::Result<T>) -> Finding<T> {
    Finding { began, ended: SystemTime::now(), result: result.map_err(|it| status::describe(&it)) }
}

/// `None` while the service cannot be asked.
fn all(replica: &Replica<AssignmentSight>) -> Option<Vec<AssignmentSight>> {
    replica.store_id()?;
    let mut assignments = Vec::new();
    for key in replica.keys() {
        match replica.get(&key) {
            Known::Present(assignment) => assignments.push(assignment),
            Known::Absent => {}
            Known::Unknown => return None,
        }
    }
    replica.store_id().map(|_| assignments)
}
