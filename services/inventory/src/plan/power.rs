//! Bringing a host to one power state.

use std::ops::ControlFlow::{Break, Continue};
use std::time::Duration;

use humantime::format_duration;
use rackwright_bmc::{Power, Reset};
use rackwright_proto::inventory::v1::Step as Shown;
use rackwright_store::reconcile::Next;

use super::Flow;
use super::draft::{Draft, ask_bmc};
use crate::record::PowerChange;
use crate::record::PowerRequest::{self, HardOff, On, SoftOff};
use crate::step::{BmcStep, Outcome, Sight};

/// An older reading is taken again before anything is decided on it.
const FRESH: Duration = Duration::from_secs(5);

impl<'a> Draft<'a> {
    /// Continues once the BMC has just been seen to report the wanted state.
    pub fn drive_power(&mut self, wanted: PowerRequest) -> Flow {
        // A change in the other direction is still followed to its end, or it would land later, unseen.
        // Not so a soft one, whose end may be a power cut that nobody wants any more.
        if let Some(change @ PowerChange { request: On | HardOff, accepted: Some(_) }) =
            self.host.work.power
            && (change.request == On) != (wanted == On)
        {
            self.drive_power(change.request)?;
        }
        let mut change = self
            .host
            .work
            .power
            .filter(|change| {
                change.request == wanted || (change.request, wanted) == (HardOff, SoftOff)
            })
            .unwrap_or(PowerChange { request: wanted, accepted: None });
        if self.host.work.job.is_some() || self.host.work.power.is_some() {
            self.show_power(change.request);
        }

        let sight = self.fresh_sight()?;
        let (goal, on_its_way) = if wanted == On {
            (Power::On, Power::PoweringOn)
        } else {
            (Power::Off, Power::PoweringOff)
        };
        if sight.reading.power == goal {
            self.host.work.power = None;
            return Continue(());
        }
        if sight.reading.power == Power::Unknown {
            return self.fail_job("the BMC does not report whether the host is on");
        }
        if self.host.work.power.is_some()
            && sight.reading.power == on_its_way
            && change.request != HardOff
        {
            change.accepted.get_or_insert(self.facts.now);
        }
        let Some(accepted) = change.accepted else { return self.request(change.request) };

        self.host.work.power = Some(change);
        let timing = &self.facts.timing;
        let allowed =
            if change.request == SoftOff { timing.soft_off_timeout } else { timing.power_timeout };
        let deadline = accepted + allowed;
        self.show_deadline(deadline);
        if sight.at < deadline {
            let next_look = Self::next_look(accepted, sight.at).min(deadline);
            return if self.facts.now < next_look {
                Break(Next::Wait(next_look))
            } else {
                ask_bmc(BmcStep::Read)
            };
        }
        if change.request == SoftOff {
            return self.request(HardOff);
        }
        let (asked, still) = if wanted == On { ("on", "off") } else { ("off", "on") };
        self.fail_job(format!(
            "the BMC agreed to power {asked}, but after {} the host is still {still}",
            format_duration(allowed)
        ))
    }

    pub fn fresh_sight(&self) -> Flow<&'a Sight> {
        // Setting the boot source comes between the reading and its power-on, however long it takes.
        let just_read = matches!(self.outcome, Some(Outcome::Read | Outcome::BootSet(_)));
        let sight = self
            .facts
            .sight
            .as_ref()
            .filter(|sight| just_read || self.facts.now < sight.at + FRESH);
        sight.map_or_else(|| ask_bmc(BmcStep::Read), Continue)
    }

    fn request(&mut self, request: PowerRequest) -> Flow {
        if request == On {
            self.renew_boot()?;
        }
        self.host.work.power = Some(PowerChange { request, accepted: None });
        self.show_power(request);
        let (reset, reason, message) = match request {
            On => (Reset::On, "PowerOn", "Powering on"),
            SoftOff => (Reset::SoftOff, "PowerOff", "Asking the operating system to shut down"),
            HardOff => (Reset::HardOff, "PowerOff", "Cutting the power"),
        };
        if self.host.work.job.is_none() {
            self.event(reason, message);
        }
        ask_bmc(BmcStep::Reset(reset))
    }

    fn show_power(&mut self, request: PowerRequest) {
        match request {
            On => self.show(Shown::PoweringOn, "powering on"),
            SoftOff => {
                self.show(Shown::PoweringOff, "waiting for the operating system to shut down")
            }
            HardOff => self.show(Shown::PoweringOff, "powering off"),
        };
    }
}
