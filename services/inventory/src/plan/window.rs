//! The reboots of maintenance windows, and the disruptions that users order past them.

use std::ops::ControlFlow::{Break, Continue};
use std::time::Duration;

use rackwright_proto::inventory::v1::{HostState, Occasion, Step as Shown};
use rackwright_proto::maintenance::v1::{Disruption, RebootStep};
use rackwright_store::Proto;
use rackwright_store::reconcile::Next;

use super::Flow;
use super::draft::Draft;
use crate::maintenance::Order;
use crate::record::{HostRecord, PowerRequest, RebootStage, WindowReboot};

/// A host is kept off until its window has recorded that it was, but not for longer than this:
/// the host may be what maintenance itself is waiting for.
const LONGEST_HOLD: Duration = Duration::from_mins(2);

impl HostRecord {
    /// Why a working host is down outside any window.
    pub fn disruption_cause(&self) -> Option<String> {
        let serviced = self.held_for() == Some(Occasion::PowerOn);
        self.user_order().or_else(|| serviced.then(|| "its firmware is being changed".into()))
    }

    /// What a user has ordered that takes a working host down.
    pub fn user_order(&self) -> Option<String> {
        match self.status.state() {
            HostState::Deprovisioning => return Some("it is being deprovisioned".into()),
            HostState::Provisioned | HostState::ExternallyProvisioned => {}
            _ => return None,
        }
        match self
            .reboots()
            .find(|reboot| reboot.hold || !self.status.completed_reboots.contains(&reboot.id))
        {
            Some(hold) if hold.hold => Some(format!("it is held off by {}", hold.id)),
            Some(_) => Some("a user is rebooting it".into()),
            None => (!self.spec.online).then(|| "a user has powered it off".into()),
        }
    }
}

impl Draft<'_> {
    /// Saved with the intent, so the budget learns of it even if maintenance is down just now.
    pub fn note_disruption(&mut self) {
        let (now, cause) = (Some(self.facts.now.into()), self.host.disruption_cause());
        let is_back = self.host.status.powered_on && self.host.work.power.is_none();
        let open =
            self.host.work.disruption.as_mut().filter(|disruption| disruption.end_time.is_none());
        match (open, cause) {
            (None, Some(reason)) => {
                self.host.work.disruption =
                    Some(Proto(Disruption { reason, start_time: now, end_time: None }))
            }
            (Some(disruption), None) if is_back => disruption.end_time = now,
            _ => {}
        }
    }

    /// Does the first half of a window's reboot. The second is just following `online` again.
    pub fn follow_window(&mut self, off: PowerRequest) -> Flow {
        if !self.host.is_installed()
            || self.host.spec.disable_power_off
            || self.host.held_for() == Some(Occasion::PowerOn)
        {
            return Continue(());
        }
        let (now, order) = (self.facts.now, &self.facts.order);
        if let Order::Reboot { id, step, window } = order
            && self.host.work.window_reboot.as_ref().is_none_or(|reboot| reboot.id != *id)
        {
            // The second step is news only to a store that was lost after the first.
            let stage = if *step == RebootStep::PowerOff {
                RebootStage::PoweringOff
            } else {
                RebootStage::Off { since: now }
            };
            self.host.work.window_reboot = Some(WindowReboot { id: id.clone(), stage });
            self.event("MaintenanceReboot", format!("Rebooting for window {window}"));
        }

        let going_down = !self.host.status.powered_on
            || self.host.work.power.is_some_and(|change| change.accepted.is_some());
        let off_since = match self.host.work.window_reboot.as_ref().map(|reboot| reboot.stage) {
            Some(RebootStage::PoweringOff) if matches!(order, Order::Nothing) => {
                self.host.work.window_reboot = None;
                return Continue(());
            }
            // The window may have ended meanwhile, so without word of it nothing new is begun.
            Some(RebootStage::PoweringOff) if matches!(order, Order::Unknown) && !going_down => {
                return Continue(());
            }
            Some(RebootStage::PoweringOff) => {
                self.drive_power(off)?;
                self.set_reboot_stage(RebootStage::Off { since: now });
                now
            }
            Some(RebootStage::Off { since }) => since,
            // Found off at adoption, perhaps in the middle of a reboot that must not be done twice.
            None if self.host.work.power_checked == 0
                && !self.host.status.powered_on
                && self.host.spec.online =>
            {
                self.facts.started
            }
            _ => return Continue(()),
        };
        let until = off_since + LONGEST_HOLD;
        if now >= until
            || matches!(order, Order::Nothing | Order::Reboot { step: RebootStep::PowerOn, .. })
        {
            return Continue(());
        }
        self.show(Shown::Waiting, "staying off until the maintenance service answers");
        self.show_deadline(until);
        Break(Next::Wait(until))
    }

    pub fn is_in_window_reboot(&self) -> bool {
        let reboot = self.host.work.window_reboot.as_ref();
        reboot.is_some_and(|reboot| matches!(reboot.stage, RebootStage::Off { .. }))
    }

    /// To be called once the power is settled.
    pub fn finish_window_reboot(&mut self) {
        if self.is_in_window_reboot() && self.host.status.powered_on {
            self.set_reboot_stage(RebootStage::Finished);
        }
    }

    fn set_reboot_stage(&mut self, stage: RebootStage) {
        if let Some(reboot) = &mut self.host.work.window_reboot {
            reboot.stage = stage;
        }
    }
}
