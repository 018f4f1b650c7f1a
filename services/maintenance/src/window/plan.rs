//! What a window does next. A pure function of its record and the time.

use std::convert::Infallible;
use std::ops::ControlFlow::{self, Break, Continue};
use std::time::{Duration, SystemTime};

use humantime::format_duration;
use rackwright_proto::maintenance::v1::WindowPhase::*;
use rackwright_proto::maintenance::v1::{
    Drain, DrainMode, DrainOptions, DrainStatus, NodeName, Participant, RebootStep, Report,
    WindowPhase,
};
use rackwright_store::reconcile::{Next, Plan};

use super::turn::{has_to_stage, has_to_verify};
use super::{Outcome, Step};
use crate::records::{WindowRecord, duration, time};
use crate::schedule::NOTICE_TIME;

const MOST_REBOOTS: u32 = 4;
const DEFAULT_DRAIN_TIMEOUT: Duration = Duration::from_hours(1);
/// Between looks at a node's pods, and between attempts at a cluster that fails.
const LOOK_EVERY: Duration = Duration::from_secs(2);
/// A released window stops trying to remove its marks after this.
const RELEASE_PATIENCE: Duration = Duration::from_mins(10);

pub struct Facts {
    pub now: SystemTime,
    /// Time for which the service was down counts against no deadline.
    pub started: SystemTime,
    pub last_step: Option<SystemTime>,
    pub gather_time: Duration,
    pub reboot_timeout: Duration,
}

type Flow<T = ()> = ControlFlow<Next<Step>, T>;

pub fn plan(
    window: &WindowRecord,
    facts: &Facts,
    outcome: Option<&Outcome>,
) -> Plan<WindowRecord, Step> {
    let mut draft = Draft { window: window.clone(), facts, outcome };
    let Break(next) = draft.decide();
    Plan { record: draft.window, next }
}

struct Draft<'a> {
    window: WindowRecord,
    facts: &'a Facts,
    outcome: Option<&'a Outcome>,
}

impl Draft<'_> {
    fn decide(&mut self) -> Flow<Infallible> {
        loop {
            self.follow_orders();
            match self.window.status.phase() {
                Unspecified | Approved => {
                    self.await_mirror()?;
                    self.enter(Draining);
                }
                Draining => self.drain()?,
                Working => self.work()?,
                Rebooting if self.window.spec.agent_restarts => self.restart()?,
                Rebooting => self.reboot()?,
                Verifying => self.verify()?,
                Failed => self.await_recovery()?,
                Restoring | Released => self.restore()?,
                Done => return Break(Next::Rest(None)),
            }
        }
    }

    /// What ends a window from outside.
    fn follow_orders(&mut self) {
        let window = &self.window;
        let phase = window.status.phase();
        let gone = window.sight.gone.then(|| "the node was deleted".to_owned());
        let cause = window.inbox.doomed.clone().or(gone);
        match (phase, cause) {
            (Released | Done, _) => {}
            (_, cause) if window.inbox.released => self.fail(Released, cause.unwrap_or_default()),
            (Failed | Restoring, _) => {}
            // An owner may delete the node just after releasing its claim, which is no failure.
            (Unspecified | Approved | Draining | Working, _)
                if window.status.participants.is_empty() && window.inbox.doomed.is_none() =>
            {
                self.enter(Restoring)
            }
            (_, Some(cause)) => self.fail(Failed, cause),
            _ => {}
        }
    }

    fn drain(&mut self) -> Flow {
        // A claim that the mirror lacks could be rebooted over after the loss of the store.
        if self.window.inbox.recorded < self.window.join_checkpoint {
            self.await_mirror()?;
        }
        let since = self.phase_time();
        self.secure(since, |participant| !participant.drained)?;
        if self.window.status.phase() == Draining {
            self.enter(Working);
        }
        Continue(())
    }

    fn work(&mut self) -> Flow {
        if self.window.status.participants.iter().any(|participant| !participant.drained) {
            self.enter(Draining);
            return Continue(());
        }
        let alone = self.window.any_claim(|claim| claim.exclusive && !claim.reboot);
        self.await_owners(has_to_stage, if alone { "to finish" } else { "to stage" })?;
        // Work that belongs together is seldom filed in the same instant.
        let gathered = self
            .window
            .last_join
            .map(|last| last + self.facts.gather_time)
            .filter(|until| self.facts.now < *until);
        let reboots = self.window.any_claim(|claim| claim.reboot && !claim.passive);
        if let Some(until) =
            gathered.filter(|_| reboots && !self.window.any_claim(|claim| claim.exclusive))
        {
            return self.wait("waiting a moment for more claims", Some(until));
        }
        if reboots {
            return self.start_reboot();
        }
        self.enter(Verifying);
        Continue(())
    }

    /// The owners may have taken hours, in which anybody may have lifted the cordon.
    fn start_reboot(&mut self) -> Flow {
        let (phase, now) = (self.window.status.phase(), self.facts.now);
        let since = *self.window.recheck_since.get_or_insert(now);
        self.secure(since, |_| true)?;
        if self.window.status.phase() != phase {
            return Continue(());
        }
        self.enter(Rebooting);
        if !self.window.spec.agent_restarts {
            self.window.status.set_reboot_step(RebootStep::PowerOff);
        }
        let status = &mut self.window.status;
        status.reboots += 1;
        status
            .participants
            .iter_mut()
            .for_each(|participant| participant.set_report(Report::Unspecified));
        Continue(())
    }

    /// Each half of the reboot is mirrored before it is ordered. So after the loss of every store,
    /// a host that is on in the first half has not restarted, and one in the second half has.
    fn reboot(&mut self) -> Flow {
        self.await_mirror()?;
        let step = self.window.status.reboot_step();
        let id = self.window.reboot_id();
        let done = self
            .window
            .sight
            .reboot_done
            .as_ref()
            .filter(|done| done.id == id)
            .map(|done| done.step());
        match step {
            _ if done == Some(RebootStep::PowerOn) => self.enter(Verifying),
            RebootStep::PowerOff if done.is_some() || self.window.has_booted_anew() => {
                self.window.status.set_reboot_step(RebootStep::PowerOn);
                self.window.status.checkpoint += 1;
            }
            _ => {
                let action = if step == RebootStep::PowerOff {
                    "powering the host off"
                } else {
                    "powering the host on"
                };
                let message = match self.window.sight.reboot_obstacle.as_str() {
                    "" => action.to_owned(),
                    obstacle => format!("{action}: {obstacle}"),
                };
                self.wait_or_fail(message, self.phase_time(), self.facts.reboot_timeout)?;
            }
        }
        Continue(())
    }

    fn restart(&mut self) -> Flow {
        self.await_mirror()?;
        if self.window.agent_has_restarted() {
            self.enter(Verifying);
            return Continue(());
        }
        let message = match self.window.sight.restarted_id {
            Some(_) => "restarting the node through its agent",
            None => "waiting for the node's agent, which is to restart it",
        };
        self.wait_or_fail(message.into(), self.phase_time(), self.facts.reboot_timeout)
    }

    fn verify(&mut self) -> Flow {
        if !self.window.node_is_back {
            // A node still reads Ready for a while after its power is cut.
            let has_boot_id = !self.window.status.boot_id.is_empty();
            if self.window.status.reboots > 0
                && !(self.window.sight.up && (!has_boot_id || self.window.has_booted_anew()))
            {
                return self.wait_or_fail(
                    "waiting for the node to be Ready".into(),
                    self.phase_time(),
                    self.facts.reboot_timeout,
                );
            }
            self.window.node_is_back = true;
            self.window.status.deadline = None;
        }
        self.await_owners(has_to_verify, "to verify")?;
        if !self
            .window
            .status
            .participants
            .iter()
            .any(|participant| participant.report() == Report::RebootAgain)
        {
            self.enter(Restoring);
        } else if !self.window.can_reboot() {
            self.fail(
                Failed,
                "a reboot was asked for, but the node has neither a managed host nor an agent"
                    .into(),
            );
        } else if self.window.status.reboots >= MOST_REBOOTS {
            self.fail(Failed, format!("another reboot was asked for after {MOST_REBOOTS}"));
        } else {
            return self.start_reboot();
        }
        Continue(())
    }

    fn await_recovery(&mut self) -> Flow {
        let sight = &self.window.sight;
        let noticed = self.phase_time() + NOTICE_TIME;
        let unproven = self.window.status.reboots > 0
            && !self.window.has_booted_anew()
            && self.facts.now < noticed;
        if !sight.gone && (!sight.up || sight.cordoned_by_others || unproven) {
            return self
                .wait("keeping its slot while the node is down", unproven.then_some(noticed));
        }
        self.enter(Restoring);
        Continue(())
    }

    fn restore(&mut self) -> Flow {
        let given_up = self.window.status.phase() == Released
            && self.facts.now >= self.phase_time() + RELEASE_PATIENCE;
        let node = self.node_in_cluster().filter(|_| !given_up);
        match (node, self.outcome) {
            (None, _) | (_, Some(Outcome::Restored)) => self.enter(Done),
            (Some(_), Some(Outcome::Failed(cause))) => {
                return self.wait(
                    format!("cannot restore the node: {cause}"),
                    Some(self.facts.now + LOOK_EVERY),
                );
            }
            (Some(node), _) => return self.paced(Step::Restore { node }),
        }
        Continue(())
    }

    /// Continues once the node has just been seen cordoned and empty of what the `wanted`
    /// participants want gone, or once the window has failed.
    fn secure(&mut self, since: SystemTime, wanted: fn(&Participant) -> bool) -> Flow {
        let Some(node) = self.node_in_cluster() else {
            self.window.status.boot_id = self.window.sight.boot_id.clone();
            self.window
                .status
                .participants
                .iter_mut()
                .for_each(|participant| participant.drained = true);
            return Continue(());
        };
        let participants =
            self.window.status.participants.iter().filter(|participant| wanted(participant));
        let (claims, drains): (Vec<_>, Vec<_>) =
            participants.map(|it| (claim_id(it), self.drain_of(it, since))).unzip();
        match self.outcome.take() {
            Some(Outcome::Secured { claims: covered, found }) => {
                self.take_in(&found.drain);
                if found.clear && claims.iter().all(|claim| covered.contains(claim)) {
                    self.window.status.boot_id.clone_from(&found.boot_id);
                    self.window
                        .status
                        .participants
                        .iter_mut()
                        .for_each(|participant| participant.drained = true);
                    return Continue(());
                }
                self.window.status.message = describe(&found.drain);
                self.window.stalled = !found.clear;
            }
            Some(Outcome::Failed(cause)) => {
                (self.window.status.message, self.window.stalled) = (cause.clone(), true)
            }
            _ if self.window.status.message.is_empty() => {
                self.window.status.message = "draining the node".into()
            }
            _ => {}
        }

        let waits_for_pods = self
            .window
            .status
            .drain
            .as_ref()
            .is_some_and(|drain| !drain.waiting_for_completion.is_empty());
        let longest = drains
            .iter()
            .map(timeout)
            .try_fold(Duration::ZERO, |longest, each| Some(longest.max(each?)));
        if let Some(allowed) = longest.filter(|_| !waits_for_pods && self.window.stalled) {
            let deadline =
                self.window.evicting_since.unwrap_or(since).max(self.facts.started) + allowed;
            self.window.status.deadline = Some(deadline.into());
            if self.facts.now >= deadline {
                let cause = format!(
                    "the drain took over {}: {}",
                    format_duration(allowed),
                    self.window.status.message
                );
                self.fail(Failed, cause);
                return Continue(());
            }
        }
        let cordon = drains.iter().any(|drain| {
            matches!(drain.mode(), DrainMode::Unspecified | DrainMode::Evict | DrainMode::Cordon)
        });
        self.paced(Step::Secure { node, cordon, drains, claims })
    }

    fn take_in(&mut self, found: &DrainStatus) {
        let most = self.window.status.drain.as_ref().map_or(0, |before| before.eviction_pods);
        self.window.status.drain =
            Some(DrainStatus { eviction_pods: most.max(found.eviction_pods), ..found.clone() });
        if found.waiting_for_completion.is_empty() {
            self.window.evicting_since.get_or_insert(self.facts.now);
        }
    }

    fn drain_of(&self, participant: &Participant, since: SystemTime) -> Drain {
        let own = participant.spec.as_ref().and_then(|spec| spec.drain.clone());
        let mut drain = drain_under(own, self.window.spec.drain_options);
        // The DaemonSet pods that are there by now are successors.
        drain.evict_daemon_set_pods &= !participant.drained;
        drain.wait_for_pods.take_if(|wait| {
            participant.drained
                || duration(wait.timeout)
                    .is_some_and(|limit| !limit.is_zero() && self.facts.now >= since + limit)
        });
        drain
    }

    fn paced(&mut self, step: Step) -> Flow {
        let pause = self
            .facts
            .last_step
            .map(|last| last + LOOK_EVERY)
            .filter(|until| self.window.stalled && self.facts.now < *until);
        Break(pause.map_or(Next::Do(step), Next::Wait))
    }

    fn await_mirror(&mut self) -> Flow {
        if self.window.is_recorded() {
            return Continue(());
        }
        self.wait(
            "waiting for Kubernetes to record the window, which needs the CRD of MaintenanceWindow",
            None,
        )
    }

    /// The owners' leases bound this wait.
    fn await_owners(&mut self, pending: fn(&Participant) -> bool, action: &str) -> Flow {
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

    fn wait_or_fail(&mut self, message: String, since: SystemTime, allowed: Duration) -> Flow {
        let deadline = since.max(self.facts.started) + allowed;
        if self.facts.now >= deadline {
            self.fail(Failed, format!("gave up after {} of {message}", format_duration(allowed)));
            return Continue(());
        }
        self.window.status.deadline = Some(deadline.into());
        self.wait(message, Some(deadline))
    }

    fn wait(&mut self, message: impl Into<String>, until: Option<SystemTime>) -> Flow {
        self.window.status.message = message.into();
        self.window.stalled |= matches!(self.outcome, Some(Outcome::Failed(_)));
        Break(until.map_or(Next::Rest(None), Next::Wait))
    }

    fn fail(&mut self, phase: WindowPhase, cause: String) {
        if self.window.status.failure.is_empty() {
            self.window.status.failure = cause;
        }
        self.enter(phase);
    }

    fn enter(&mut self, phase: WindowPhase) {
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

    fn phase_time(&self) -> SystemTime {
        time(self.window.status.phase_time).unwrap_or(self.facts.started)
    }

    fn node_in_cluster(&self) -> Option<NodeName> {
        self.window.target().node.filter(|_| !self.window.spec.direct_node)
    }
}

fn claim_id(participant: &Participant) -> String {
    participant
        .metadata
        .as_ref()
        .map(|claim| format!("{}/{}", claim.namespace, claim.name))
        .unwrap_or_default()
}

/// `None` is never.
fn timeout(drain: &Drain) -> Option<Duration> {
    Some(
        duration(drain.options.and_then(|options| options.timeout))
            .unwrap_or(DEFAULT_DRAIN_TIMEOUT),
    )
    .filter(|it| !it.is_zero())
}

fn describe(drain: &DrainStatus) -> String {
    let first =
        |pods: &[String]| pods.iter().take(3).map(String::as_str).collect::<Vec<_>>().join(", ");
    match (&drain.blockers[..], &drain.waiting_for_completion[..], drain.remaining_pods) {
        ([_, ..], ..) => drain.blockers.join("; "),
        (_, [_, ..], _) => {
            format!("waiting for pods to finish: {}", first(&drain.waiting_for_completion))
        }
        (_, _, 0) => "checking the cordon".into(),
        (_, _, remaining) => format!(
            "waiting for {remaining} evicted pods to go: {}",
            first(&drain.waiting_for_eviction)
        ),
    }
}

/// A claim's drain, with what its node's policies allow.
pub fn drain_under(claim: Option<Drain>, policy: Option<DrainOptions>) -> Drain {
    let drain = claim.unwrap_or_default();
    let (own, policy) = (drain.options.unwrap_or_default(), policy.unwrap_or_default());
    let options = Some(DrainOptions {
        force: own.force || policy.force,
        delete_empty_dir_data: own.delete_empty_dir_data || policy.delete_empty_dir_data,
        timeout: own.timeout.or(policy.timeout),
        grace_period: own.grace_period.or(policy.grace_period),
        skip_wait_for_delete: own.skip_wait_for_delete.or(policy.skip_wait_for_delete),
    });
    Drain { options, ..drain }
}
