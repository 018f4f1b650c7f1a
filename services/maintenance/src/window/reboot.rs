//! A window's reboot, and telling it from any other.
//!
//! A boot ID other than the one noted proves the reboot. A node that is not up may be in the middle
//! of a user's reboot, whose ID is yet to show. So its ID is noted only once the host is off, and
//! until then only the word of inventory or the agent counts.

use std::ops::ControlFlow::Continue;
use std::time::SystemTime;

use rackwright_proto::maintenance::v1::WindowPhase::{Rebooting, Verifying};
use rackwright_proto::maintenance::v1::{RebootStep, Report};

use super::draft::{Draft, Flow, LOOK_EVERY};
use super::{Outcome, Step};

impl Draft<'_> {
    /// The owners may have taken hours, in which anybody may have lifted the cordon.
    pub fn start_reboot(&mut self) -> Flow {
        let since = *self.window.recheck_since.get_or_insert(self.facts.now);
        let Some(boot_id) = self.secure(since, |_| true)? else { return Continue(()) };
        if boot_id != self.window.sight.boot_id {
            return self.await_watch(since);
        }
        self.window.status.boot_id = if self.window.sight.up { boot_id } else { String::new() };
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
    pub fn reboot(&mut self) -> Flow {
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
                if self.window.status.boot_id.is_empty() && !self.window.sight.boot_id.is_empty() {
                    return self.identify_last_boot();
                }
                self.order_power_on();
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

    pub fn restart(&mut self) -> Flow {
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

    /// Inventory powers the host on by itself in the end, which bounds the attempts.
    fn identify_last_boot(&mut self) -> Flow {
        let seen = self.window.sight.boot_id.clone();
        match (self.node_in_cluster(), self.outcome.take()) {
            (_, Some(Outcome::Identified(live))) if *live != seen => {
                return self.await_watch(self.phase_time());
            }
            (None, _) | (_, Some(Outcome::Identified(_))) => self.window.status.boot_id = seen,
            (_, Some(Outcome::Failed(cause))) => {
                self.window.stalled = true;
                return self.wait(cause, Some(self.facts.now + LOOK_EVERY));
            }
            (Some(node), _) => return self.paced(Step::Identify { node }),
        }
        self.order_power_on();
        Continue(())
    }

    fn order_power_on(&mut self) {
        self.window.status.set_reboot_step(RebootStep::PowerOn);
        self.window.status.checkpoint += 1;
    }

    /// The ID of an older boot differs from the noted one too, and would pass for a new one.
    fn await_watch(&mut self, since: SystemTime) -> Flow {
        let message = "waiting for the watch on the node to catch up";
        self.wait_or_fail(message.into(), since, self.facts.reboot_timeout)
    }
}
