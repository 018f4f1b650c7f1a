//! An image's way to the BMC: fetched, recorded, sent once, and followed until the BMC is through.

use std::ops::ControlFlow::{Break, Continue};
use std::time::{Duration, SystemTime};

use humantime::format_duration;
use rackwright_proto::agent::v1::Download;
use rackwright_proto::meta::v1::Origin;
use rackwright_store::reconcile::Next;

use super::Flow;
use super::draft::Draft;
use super::judge::entry_of;
use crate::record::{BMC, Flash, Order, Stage};
use crate::step::Step;

const MOST_TRIES: u32 = 3;
/// An image that was ready longer ago is asked for again, which keeps its URL alive.
const IMAGE_STAYS_READY: Duration = Duration::from_mins(5);

impl Draft<'_> {
    pub fn next_flash(&self) -> Option<usize> {
        self.record.flashes.iter().position(|flash| self.may_start(flash))
    }

    /// A failure stops what comes after it, which may depend on it.
    pub fn may_start(&self, flash: &Flash) -> bool {
        let is_allowed = match flash.assigned {
            true => self.served_assignment().is_some(),
            false => {
                self.allows(self.facts.policy.updates())
                    && self.record.shown.updates.violations.is_empty()
            }
        };
        let is_rival =
            |it: &Flash| it.is_in_flight() && it.update.component == flash.update.component;
        matches!(flash.stage, Stage::Due | Stage::Announced)
            && is_allowed
            && self.record.server.is_some()
            && !self.has_failed_flash()
            && !self.record.flashes.iter().any(is_rival)
    }

    /// When an image that has been tried may be tried again, unless that is now.
    pub fn next_try(&self, flash: &Flash) -> Option<SystemTime> {
        let time = flash.since + self.facts.options.firmware_settle_time / 6;
        ((flash.failures > 0 || flash.order.is_some()) && self.facts.now < time).then_some(time)
    }

    pub fn has_failed_flash(&self) -> bool {
        self.record.flashes.iter().any(|flash| flash.stage == Stage::Failed)
    }

    pub fn start_flash(&mut self, index: usize) -> Flow {
        let (flash, options) = (self.record.flashes[index].clone(), self.facts.options);
        let component = &flash.update.component;
        let Some(version_before) = self.record.version_of(component).map(str::to_owned) else {
            self.miss_component(index);
            return Continue(());
        };
        if flash.update.version == version_before {
            self.finish_flash(index);
            return Continue(());
        }
        if let Some(next_try) = self.next_try(&flash) {
            let activity = format!("waiting to try the {component} image again: {}", flash.message);
            return self
                .unless_stalled(activity, options.verify_timeout, |_| Break(Next::Wait(next_try)));
        }
        if self.image_of(&flash).is_none() {
            let step = Step::Fetch(flash.update.0.clone());
            let activity = format!("fetching the {component} image{}", self.trouble_with(&step));
            return self.unless_stalled(activity, options.flash_timeout, |this| {
                this.take(step, this.progress_at())
            });
        }
        if flash.stage == Stage::Due {
            self.record.flashes[index].announced = Some(self.second());
            self.advance(index, Stage::Announced);
            return Continue(());
        }
        // An assignment's record is its rollout's, which says `may_have_begun` after a loss.
        if !flash.assigned && !self.is_recorded(&flash) {
            let activity = format!("waiting for Kubernetes to record the {component} update");
            return self.unless_stalled(activity, options.verify_timeout, Self::wait);
        }
        let Some(inventory_store) = self.facts.inventory_store.clone() else { return self.wait() };
        let id = self.facts.random.to_string();
        let flash = &mut self.record.flashes[index];
        flash.order = Some(Order { id, inventory_store, version_before, ..Order::default() });
        (flash.stage, flash.since) = (Stage::Sending, self.facts.now);
        Continue(())
    }

    /// Some BMCs list their NICs only once the host has booted.
    fn miss_component(&mut self, index: usize) {
        let known: Vec<_> = self.record.components.iter().map(|it| it.component.as_str()).collect();
        let cause = format!("the BMC gives no version for it, only for {}", known.join(", "));
        let is_off = self
            .facts
            .memory
            .look
            .as_ref()
            .is_some_and(|(look, _)| look.boot_finished != Some(true));
        match &self.record.visit {
            Some(visit) if visit.boots == 0 && is_off => self.block(&cause),
            _ => self.give_up(index, &cause),
        }
    }

    pub fn image_of(&self, flash: &Flash) -> Option<Download> {
        let (update, image, at) = self.facts.memory.image.as_deref()?;
        (*update == *flash.update && self.facts.now < *at + IMAGE_STAYS_READY)
            .then(|| image.clone())
    }

    /// With the flash in Kubernetes, not even the loss of every store has it done twice.
    fn is_recorded(&self, flash: &Flash) -> bool {
        self.facts.updates.is_some_and(|intent| {
            intent.metadata.origin() != Origin::Kubernetes
                || intent.recorded.flashing
                    && intent.recorded.updates.contains(&entry_of(&flash.update))
        })
    }

    /// Follows what a BMC is working on, in a visit or not. Returns whether something moved on.
    pub fn follow_flashes(&mut self) -> Flow<bool> {
        let Some(index) = self.record.flashes.iter().position(Flash::is_active) else {
            return Continue(false);
        };
        let flash = self.record.flashes[index].clone();
        let order = flash.order.clone().unwrap_or_default();
        let component = flash.update.component.clone();
        let (activity, step) = match flash.stage {
            Stage::Sending => {
                let image = self.image_of(&flash).filter(|_| self.is_held());
                let Order { id: order_id, inventory_store, .. } = order;
                let activity = format!("sending the {component} image");
                (activity, Step::StartUpdate { order_id, inventory_store, component, image })
            }
            _ if !order.task.is_empty() => {
                (format!("flashing {component}"), Step::ReadTask { task: order.task })
            }
            _ => return self.watch_version(index).map_continue(|()| true),
        };
        let activity = activity + &self.trouble_with(&step);
        let allowed = self.facts.options.flash_timeout;
        self.allow(&activity, flash.since, allowed);
        if !self.is_hopeless(&step) {
            self.take::<()>(step, flash.since)?;
        }
        self.give_up(index, &format!("gave up after {} of {activity}", format_duration(allowed)));
        self.halt("the BMC may still be flashing".into());
        self.record.halt.iter_mut().for_each(|halt| halt.forbids_reboot = true);
        Continue(true)
    }

    /// The BMC is through with the image, as far as anybody can tell. Its own needs no boot.
    pub fn await_restart(&mut self, index: usize) {
        let is_bmc = self.record.flashes[index].update.component == BMC;
        self.advance(index, if is_bmc { Stage::Verifying } else { Stage::Staged });
    }

    pub fn advance(&mut self, index: usize, stage: Stage) {
        let flash = &mut self.record.flashes[index];
        (flash.stage, flash.since) = (stage, self.facts.now);
        self.note_progress();
    }

    /// Only for an image that is known not to have been flashed.
    pub fn try_again(&mut self, index: usize, cause: &str) {
        let flash = &mut self.record.flashes[index];
        flash.failures += 1;
        if flash.failures >= MOST_TRIES {
            return self.give_up(index, &format!("{cause} (tried {MOST_TRIES} times)"));
        }
        flash.message = cause.into();
        self.advance(index, Stage::Due);
    }

    pub fn give_up(&mut self, index: usize, cause: &str) {
        self.record.flashes[index].message = cause.into();
        self.advance(index, Stage::Failed);
    }
}
