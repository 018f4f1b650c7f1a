//! What a window does next. A pure function of its record and the time.

use std::convert::Infallible;
use std::ops::ControlFlow::{Break, Continue};
use std::time::Duration;

use rackwright_proto::maintenance::v1::Report;
use rackwright_proto::maintenance::v1::WindowPhase::*;
use rackwright_store::reconcile::{Next, Plan};

use super::draft::{Draft, Facts, Flow, LOOK_EVERY};
use super::turn::{has_to_stage, has_to_verify};
use super::{Outcome, Step};
use crate::record::WindowRecord;
use crate::schedule::NOTICE_TIME;

const MOST_REBOOTS: u32 = 4;
/// A released window stops trying to remove its marks after this.
const RELEASE_PATIENCE: Duration = Duration::from_mins(10);
/// No node stays cordoned for longer than this only because the gateway is away.
const MIRROR_PATIENCE: Duration = Duration::from_mins(5);

pub fn plan(
    window: &WindowRecord,
    facts: &Facts,
    outcome: Option<&Outcome>,
) -> Plan<WindowRecord, Step> {
    let mut draft = Draft { window: window.clone(), facts, outcome };
    let Break(next) = draft.decide();
    Plan { record: draft.window, next }
}

impl Draft<'_> {
    fn decide(&mut self) -> Flow<Infallible> {
        loop {
            self.note_cordon();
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
        if self.secure(since, |participant| !participant.drained)?.is_some() {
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
        // Work that belongs together is seldom filed in the same instant, and none while we are down.
        let gathered = self
            .window
            .last_join
            .map(|last| last.max(self.facts.started) + self.facts.gather_time)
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
        // From a mirror that lags, a new store would drain the node again, or reboot it with its pods on.
        let until = self.phase_time() + MIRROR_PATIENCE;
        if self.window.status.phase() == Restoring
            && self.window.has_cordoned
            && !self.window.is_recorded()
            && self.facts.now < until
        {
            return self.wait("waiting for Kubernetes to record the window's end", Some(until));
        }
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
}
