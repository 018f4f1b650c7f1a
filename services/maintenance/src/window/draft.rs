//! The record that a plan is writing, and the ways in which it waits, fails and moves on.

use std::ops::ControlFlow::{self, Break, Continue};
use std::time::{Duration, SystemTime};

use humantime::format_duration;
use rackwright_proto::maintenance::v1::WindowPhase::{self, Failed};
use rackwright_proto::maintenance::v1::{NodeName, Participant, RebootStep};
use rackwright_store::reconcile::Next;

use super::{Outcome, Step};
use crate::record::{WindowRecord, time};

/// Between looks at a node's pods, and between attempts at a cluster that fails.
pub const LOOK_EVERY: Duration = Duration::from_secs(2);

pub struct Facts {
    pub now: SystemTime,
    /// Time for which the service was down counts against no deadline.
    pub started: SystemTime,
    pub last_step: Option<SystemTime>,
    pub gather_time: Duration,
    pub reboot_timeout: Duration,
}

pub type Flow<T = ()> = ControlFlow<Next<Step>, T>;

pub struct Draft<'a> {
    pub window: WindowRecord,
    pub facts: &'a Facts,
    pub outcome: Option<&'a Outcome>,
}

impl Draft<'_> {
    pub fn paced<T>(&self, step: Step) -> Flow<T> {
        let pause = self
            .facts
            .last_step
            .map(|last| last + LOOK_EVERY)
            .filter(|until| self.window.stalled && self.facts.now < *until);
        Break(pause.map_or(Next::Do(step), Next::Wait))
    }

    pub fn await_mirror(&mut self) -> Flow {
        if self.window.is_recorded() {
            return Continue(());
        }
        self.wait(
            "waiting for Kubernetes to record the window, which needs the CRD of MaintenanceWindow",
            None,
        )
    }

    /// The owners' leases bound this wait.
    pub fn await_owners(&mut self, pending: fn(&Participant) -> bool, action: &str) -> Flow {
        let participants =
            self.window.status.participants.iter().filter(|participant| pending(participant));
        let owners: Vec<_> = participants
            .filter_map(|participant| Some(participant.spec.as_ref()?.owner.as_str()))
            .collect();
        if owners.is_empty() {
            return Continue(());
        }
        self.wait(format!("waiting for {} {action}", owners.join(", ")), None)
    }

    pub fn wait_or_fail(&mut self, message: String, since: SystemTime, allowed: Duration) -> Flow {
        let deadline = since.max(self.facts.started) + allowed;
        if self.facts.now >= deadline {
            self.fail(Failed, format!("gave up after {} of {message}", format_duration(allowed)));
            return Continue(());
        }
        self.window.status.deadline = Some(deadline.into());
        self.wait(message, Some(deadline))
    }

    pub fn wait(&mut self, message: impl Into<String>, until: Option<SystemTime>) -> Flow {
        self.window.status.message = message.into();
        self.window.stalled |= matches!(self.outcome, Some(Outcome::Failed(_)));
        Break(until.map_or(Next::Rest(None), Next::Wait))
    }

    pub fn fail(&mut self, phase: WindowPhase, cause: String) {
        if self.window.status.failure.is_empty() {
            self.window.status.failure = cause;
        }
        self.enter(phase);
    }

    pub fn enter(&mut self, phase: WindowPhase) {
        let window = &mut self.window;
        window.status.set_phase(phase);
        window.status.set_reboot_step(RebootStep::Unspecified);
        window.status.checkpoint += 1;
        window.status.phase_time = Some(self.facts.now.into());
        window.status.message.clear();
        window.status.deadline = None;
        (window.evicting_since, window.recheck_since, window.stalled, window.node_is_back) =
            (None, None, false, false);
        self.outcome = None;
    }

    pub fn phase_time(&self) -> SystemTime {
        time(self.window.status.phase_time).unwrap_or(self.facts.started)
    }

    pub fn node_in_cluster(&self) -> Option<NodeName> {
        self.window.target().node.filter(|_| !self.window.spec.direct_node)
    }
}
