//! The power of a host that is otherwise settled: `online`, reboots, holds and polling.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::ControlFlow::{Break, Continue};
use std::time::Duration;

use rackwright_bmc::{Power, Reset};
use rackwright_proto::inventory::v1::{ErrorType, Occasion, Reboot, Step as Shown};
use rackwright_store::reconcile::Next;

use super::Flow;
use super::draft::{Draft, ask_bmc};
use crate::record::{HostRecord, PowerRequest};
use crate::step::BmcStep;

/// A storm of events must not become a storm of reads.
const PAUSE_BETWEEN_PROMPTS: Duration = Duration::from_secs(1);

impl HostRecord {
    /// Whether adoption has just counted a pending reboot as done.
    pub(super) fn has_skipped_reboot(&self) -> bool {
        self.status.completed_reboots.iter().any(|id| !self.work.accounted_reboots.contains(id))
    }
}

impl Draft<'_> {
    pub fn take_in_adoption(&mut self) {
        if self.host.has_skipped_reboot() {
            let message = "A reboot that was pending at adoption counts as done, since it may \
                           have been; if it is still wanted, ask for it again";
            self.event("RebootSkipped", message);
        }
    }

    /// The reboots and holds that count in the current state.
    pub fn pending_reboots(&self) -> impl Iterator<Item = &Reboot> {
        let installed = self.host.is_installed();
        let open = move |reboot: &&Reboot| {
            reboot.hold || !self.host.status.completed_reboots.contains(&reboot.id)
        };
        self.host.reboots().filter(move |reboot| installed || reboot.force).filter(open)
    }

    pub fn complete_reboots(&mut self) {
        let ids = self
            .host
            .reboots()
            .filter(|reboot| !reboot.hold)
            .map(|reboot| reboot.id.clone())
            .collect();
        self.host.status.completed_reboots = ids;
    }

    pub fn keep_power<T>(&mut self) -> Flow<T> {
        self.follow_power_orders()?;
        self.poll()
    }

    /// Continues once the power is as the spec and the reboots want it.
    pub fn follow_power_orders(&mut self) -> Flow {
        let shutting_down =
            self.host.work.power.is_some_and(|change| change.is_shutdown_under_way());
        let hard = self.pending_reboots().any(|reboot| reboot.hard)
            || self.has_power_trouble() && !shutting_down;
        let off = if hard { PowerRequest::HardOff } else { PowerRequest::SoftOff };
        if self.host.is_installed() {
            let is_fenced = self.pending_reboots().any(|it| it.hold && it.hard);
            self.host.work.fenced |= is_fenced;
            self.grant_hold(Occasion::Window);
        }
        if self.pending_reboots().any(|reboot| !reboot.hold) {
            self.begin_reboot(off)?;
        }

        self.follow_window(off)?;

        let holds: Vec<_> = self.pending_reboots().map(|hold| hold.id.clone()).collect();
        let on = self.host.spec.online && holds.is_empty();
        if on && self.host.is_installed() {
            if self.has_data_image_work() && self.is_about_to_boot()? {
                self.follow_data_image()?;
            }
            self.wait_for_keepers(off)?;
        }
        let work = &self.host.work;
        // Any new order gets a fresh reading: a fencing client acts on the `powered_on` that follows it.
        let doubtful = work.power_checked != self.host.inbox.edition
            || work.power.is_some()
            || self.has_power_trouble();
        if !on && self.host.spec.disable_power_off {
            self.settle_power();
        } else if doubtful || on != self.host.status.powered_on {
            self.drive_power(if on { PowerRequest::On } else { off })?;
            self.settle_power();
        }

        self.finish_window_reboot();
        self.end_data_image_attempts();
        if self.host.is_installed() {
            self.host.work.fenced &= !on;
            self.leave_gates();
        }
        self.host.status.activity = None;
        if !holds.is_empty() {
            let effect = if self.host.spec.disable_power_off {
                "disablePowerOff overrides"
            } else {
                "held off by"
            };
            self.show(Shown::Waiting, format!("{effect} {}", holds.join(", ")));
        }
        Continue(())
    }

    /// The moment before a user's power-on is the one at which firmware may be changed. A fenced
    /// node is wanted back at once, and a window's work was done before its reboot.
    fn wait_for_keepers(&mut self, off: PowerRequest) -> Flow {
        self.stay_held(off)?;
        let work = &self.host.work;
        let exempt = work.fenced || self.is_in_window_reboot() || self.host.held_for().is_some();
        if exempt || self.host.status.powered_on || work.power.is_some() {
            return Continue(());
        }
        // Somebody may have pressed the button since the last poll.
        self.fresh_sight()?;
        self.grant_hold(Occasion::PowerOn);
        self.stay_held(off)?;
        self.pass_power_on_gates()
    }

    fn is_about_to_boot(&self) -> Flow<bool> {
        let is_busy = self.host.work.power.is_some() || self.host.held_for().is_some();
        if self.host.status.powered_on || is_busy {
            return Continue(false);
        }
        Continue(self.fresh_sight()?.reading.power == Power::Off)
    }

    /// A next image that cannot be had is an error too, but says nothing about the BMC.
    fn has_power_trouble(&self) -> bool {
        self.host.status.error_count > 0 && self.host.status.error_type() != ErrorType::Provisioning
    }

    /// A reboot is done once the host is seen off, and that is saved before it is powered on again.
    fn begin_reboot(&mut self, off: PowerRequest) -> Flow {
        if !self.host.spec.disable_power_off {
            self.drive_power(off)?;
            self.complete_reboots();
            return Continue(());
        }
        // A restart leaves nothing to look at afterwards, so it is marked done first and never repeated.
        if self.fresh_sight()?.reading.power == Power::Off {
            self.complete_reboots();
            return Continue(());
        }
        self.follow_data_image()?;
        self.renew_boot()?;
        self.complete_reboots();
        self.event("Restart", "Restarting, because the host may not be powered off");
        ask_bmc(BmcStep::Reset(if off == PowerRequest::HardOff {
            Reset::HardRestart
        } else {
            Reset::SoftRestart
        }))
    }

    fn settle_power(&mut self) {
        self.host.work.power_checked = self.host.inbox.edition;
        if self.host.status.error_type() != ErrorType::Provisioning
            || !self.host.wants_deprovisioning()
        {
            self.forget_failures();
        }
    }

    /// Reads the system once per interval, and after each event from its BMC. After a restart each
    /// host takes its own place in the first interval, so that the BMCs see no burst of logins.
    pub fn poll<T>(&self) -> Flow<T> {
        let interval = self.facts.timing.poll_interval;
        let due = match (&self.facts.sight, self.facts.prompted) {
            (Some(sight), Some(prompt)) if prompt > sight.asked => {
                sight.at + interval.min(PAUSE_BETWEEN_PROMPTS)
            }
            (Some(sight), _) if self.facts.listening => {
                sight.at + interval.max(self.facts.timing.listening_poll_interval)
            }
            (Some(sight), _) => sight.at + interval,
            (None, Some(prompt)) => prompt,
            (None, None) => {
                let mut hasher = DefaultHasher::new();
                self.host.key().hash(&mut hasher);
                self.facts.started + interval.mul_f64((hasher.finish() % 1000) as f64 / 1000.0)
            }
        };
        if self.facts.now < due { Break(Next::Rest(Some(due))) } else { ask_bmc(BmcStep::Read) }
    }
}
