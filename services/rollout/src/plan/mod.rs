//! Decides what a rollout does next. It reads no clock and touches nothing.
//!
//! ```text
//! adopt   makes jobs for what a lost store has left behind
//! judge   moves each job on, by its claim and its assignments
//! ending  clears up after a job
//! soak    watches the hosts that are done
//! wave    takes in a survey, and releases the next hosts
//! calls   finds what each job needs of the other services
//! tell    words the status
//! ```
//!
//! Each plan compares afresh what should be with what the other services show, so no call has to
//! get through. All jobs are judged before any call is chosen, so that one host's failure holds the
//! others in the same plan.

mod adopt;
mod calls;
mod case;
mod ending;
mod judge;
mod soak;
mod tell;
#[cfg(test)]
mod tests;
mod traces;
mod turn;
mod wave;

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use rackwright_claims::ClaimSight;
use rackwright_proto::rollout::v1::Phase;
use rackwright_store::reconcile::{Next, Plan};
use rackwright_store::{Key, Known};

use self::traces::Traces;
use crate::pace::Pace;
use crate::record::{Part, RolloutRecord};
use crate::sights::{AssignmentSight, HostSight, ModelSight};
use crate::step::{Finding, Memory, Step};
use crate::survey::Survey;
use crate::target::{self, Versions};

/// After a start, a service that has not answered yet is not taken to be away.
const TIME_TO_CONNECT: Duration = Duration::from_secs(5);
/// All that a plan waits for wakes it. This only bounds the harm of a mistake about that.
const LONGEST_WAIT: Duration = Duration::from_secs(30);

/// A list is `None` while its service cannot be asked.
pub struct Facts<'a> {
    pub now: SystemTime,
    pub started: SystemTime,
    pub gather_time: Duration,
    /// The gateway has sent every rollout since the process started.
    pub synced: bool,
    pub versions: Versions,
    pub knows_hosts: bool,
    pub host: &'a dyn Fn(&Key) -> Known<HostSight>,
    pub model: &'a dyn Fn(&Key) -> ModelSight,
    /// Of all rollouts, in the order of [`Part::ALL`].
    pub assignments: [Option<Vec<AssignmentSight>>; 3],
    /// Of all owners.
    pub claims: Option<Vec<Arc<ClaimSight>>>,
    pub firmware_store: Option<String>,
    pub others: Vec<&'a RolloutRecord>,
    pub memory: &'a Memory,
    /// The units in the memory are from the step before this plan.
    pub has_just_read: bool,
}

/// Why no further window may open.
struct Stop {
    phase: Phase,
    cause: String,
}

struct Planner<'a> {
    before: &'a RolloutRecord,
    record: RolloutRecord,
    facts: &'a Facts<'a>,
    traces: Traces<'a>,
    pace: Pace,
    /// The earliest deadline.
    wake: SystemTime,
}

pub fn plan(record: &RolloutRecord, facts: &Facts<'_>) -> Plan<RolloutRecord, Step> {
    let mut planner = Planner {
        before: record,
        record: record.clone(),
        facts,
        traces: Traces::new(record, facts),
        pace: Pace::of(&record.spec),
        wake: facts.now + LONGEST_WAIT,
    };
    let next = planner.next();
    Plan { record: planner.record, next }
}

impl<'a> Planner<'a> {
    fn next(&mut self) -> Next<Step> {
        let facts = self.facts;
        let is_untouched = self.record.status.checkpoint == 0 && self.traces.hosts().is_empty();
        if self.record.is_deleted() && is_untouched {
            return Next::Remove;
        }
        if self.record.is_from_kubernetes() && !facts.synced {
            return Next::Rest(None);
        }
        self.follow_spec();
        if self.record.has_ended() && !self.record.is_deleted() && self.traces.hosts().is_empty() {
            return Next::Rest(None);
        }
        if let Some(next) = self.await_services() {
            return next;
        }

        self.adopt();
        self.judge_jobs();
        self.soak();
        let survey = self.go_on().or_else(|| self.survey_for_adopted());
        let stop = self.stop();
        let (calls, is_held) = self.calls(stop.as_ref());
        self.tell(stop, is_held);

        if self.record.has_ended() {
            return if self.record.is_deleted() { Next::Remove } else { Next::Rest(None) };
        }
        calls.or_else(|| self.reading()).or(survey).map_or(Next::Wait(self.wake), Next::Do)
    }

    /// Begins again if the target has changed, and looks again after any other edit.
    fn follow_spec(&mut self) {
        let record = &mut self.record;
        let is_edited = record.status.observed_generation != record.metadata.generation;
        record.status.observed_generation = record.metadata.generation;
        if is_edited && !record.is_aborted()
            || record.is_aborted() != (record.status.phase() == Phase::Aborted)
        {
            record.status.end_time = None;
        }
        if record.is_aborted() || !record.spec.unreadable.is_empty() {
            return;
        }
        let target = target::name(&record.spec, &self.facts.versions, &record.status.target);
        if target != record.status.target {
            let had_begun = record.status.wave > 0;
            record.begin_again();
            (record.status.target, record.changed) = (target, Some(self.facts.now));
            record.epoch += 1;
            if had_begun {
                self.checkpoint();
            }
        }
    }

    /// Nothing can be decided without the hosts and the claims.
    fn await_services(&mut self) -> Option<Next<Step>> {
        let facts = self.facts;
        let essential = [("inventory", facts.knows_hosts), ("maintenance", facts.claims.is_some())];
        let away = essential.into_iter().find(|(_, is_known)| !is_known).map(|(name, _)| name);
        let is_needed = |part: Part| part.is_needed(&self.record.spec) && !self.traces.knows(part);
        let is_partial = Part::ALL.into_iter().any(is_needed) || facts.versions.unknown.is_some();
        if (away.is_some() || is_partial) && !self.has_passed(facts.started + TIME_TO_CONNECT) {
            return Some(Next::Wait(self.wake));
        }
        let message = format!("the {} service cannot be reached", away?);
        if !self.record.has_ended() {
            self.record.status.message = message;
            self.record.status.set_phase(Phase::Blocked);
        }
        Some(Next::Wait(self.wake))
    }

    fn stop(&self) -> Option<Stop> {
        let (record, versions) = (&self.record, &self.facts.versions);
        let ordered = |verb: &str, by_order: bool| match by_order {
            true => format!("{verb} by {}", record.status.order_reason),
            false => format!("{verb} by its spec"),
        };
        let (phase, cause) = if record.is_deleted() {
            (Phase::Aborted, "deleted".into())
        } else if record.is_aborted() {
            (Phase::Aborted, ordered("aborted", !record.spec.aborted))
        } else if !record.spec.unreadable.is_empty() {
            (Phase::Blocked, format!("it cannot be read: {}", record.spec.unreadable))
        } else if let Some(cause) = record.halt(&self.pace) {
            (Phase::Halted, cause)
        } else if record.is_paused() {
            (Phase::Paused, ordered("paused", !record.spec.paused))
        } else if let Some(cause) = versions.problems.first().or(versions.unknown.as_ref()) {
            (Phase::Blocked, cause.clone())
        } else {
            (self.pace.phase(record.status.wave), versions.unread.clone()?)
        };
        Some(Stop { phase, cause })
    }

    /// The survey that fits the record, if one has been tried.
    fn survey(&self) -> Option<&'a Finding<Survey>> {
        let (epoch, survey) = self.facts.memory.survey.as_ref()?;
        (*epoch == self.record.epoch).then_some(survey)
    }

    /// Has this plan's changes recorded in Kubernetes, and returns what will confirm them.
    fn checkpoint(&mut self) -> u64 {
        self.record.status.checkpoint = self.before.next_checkpoint();
        self.record.status.checkpoint
    }

    /// If `time` is still to come, the plan runs again then.
    fn has_passed(&mut self, time: SystemTime) -> bool {
        if time > self.facts.now {
            self.wake = self.wake.min(time);
        }
        time <= self.facts.now
    }

    fn hosts_with_jobs(&self) -> Vec<Key> {
        self.record.jobs().map(|(host, _)| host.clone()).collect()
    }
}
