//! Keeping the work in step with what users want, and with what Kubernetes has recorded.

use rackwright_proto::firmware::v1::{Component, Update, UpdateLog};
use rackwright_store::Proto;

use super::draft::Draft;
use super::observe::rank;
use crate::digest::digest;
use crate::record::{AttemptStage, BMC, Flash, Order, Stage, Venue, Visit};

impl<'a> Draft<'a> {
    pub fn wanted_updates(&self) -> &'a [Update] {
        self.facts.updates.map_or(&[], |intent| &intent.spec.updates)
    }

    /// Of all that is to be sent, the assigned settings included.
    pub fn settings_digest(&self) -> String {
        let own = self.own_settings_digest();
        match self.served_assignment().filter(|it| !it.spec.settings.is_empty()) {
            Some(assignment) => digest([own.as_str(), &assignment.work_id]),
            None => own,
        }
    }

    pub fn own_settings_digest(&self) -> String {
        let settings = self.facts.settings.iter().flat_map(|intent| &intent.spec.settings);
        digest(settings.flat_map(|(name, value)| [name.as_str(), value]))
    }

    pub fn intents_digest(&self) -> String {
        let updates = self.wanted_updates().iter();
        let updates = updates.flat_map(|it| [&it.component, &it.url, &it.checksum, &it.version]);
        digest(updates.map(String::as_str).chain([self.own_settings_digest().as_str()]))
    }

    pub fn follow_intents(&mut self) {
        self.follow_assignment();
        if let Some(intent) = self.facts.updates {
            self.adopt(&intent.recorded);
        }
        self.follow_updates();
        self.forget_failures();
        // What shows only in a running host has to wait for its next boot.
        if self.host.taken_down {
            self.await_another_boot();
        }
        // The user's reboot was for what was wanted then, and the host may be in use again.
        let is_outdated = |visit: &Visit| visit.boots > 0 && visit.wanted != self.intents_digest();
        let closes = self.record.visit.as_ref().is_some_and(|visit| {
            visit.venue == Venue::PowerOn && (self.host.taken_down || is_outdated(visit))
        });
        self.record.visit.iter_mut().for_each(|visit| visit.closing |= closes);
    }

    /// What Kubernetes has recorded and this store does not know was done before the store was lost.
    fn adopt(&mut self, recorded: &UpdateLog) {
        let is_marked = |it: &Component| {
            recorded.flashing && it.update_time.is_some() && it.last_version_flashed.is_empty()
        };
        for component in &recorded.components {
            if !self.record.components.iter().any(|it| it.component == component.component) {
                let update_time = component.update_time.filter(|_| !is_marked(component));
                self.record.components.push(Proto(Component { update_time, ..component.clone() }));
            }
        }
        for entry in &recorded.updates {
            let component = recorded.components.iter().find(|it| it.component == entry.component);
            let in_flight = component.filter(|it| is_marked(it));
            let wanted = self
                .wanted_updates()
                .iter()
                .find(|it| (&it.component, &it.url) == (&entry.component, &entry.url));
            let own =
                || self.record.own_flashes().filter(|it| it.update.component == entry.component);
            let is_news = match wanted {
                // A restore writes the status a moment after the object.
                Some(_) => own()
                    .all(|it| !it.is_of(entry) || it.announced.is_none() && it.stage == Stage::Due),
                None => in_flight.is_none() && own().next().is_none(),
            };
            if !is_news {
                continue;
            }
            let mut flash = Flash::new(wanted.unwrap_or(entry), Stage::Done, self.facts.now);
            if let Some(component) = in_flight {
                let version_before = component.current_version.clone();
                (flash.stage, flash.announced) = (Stage::Running, Some(self.second()));
                flash.order = Some(Order { version_before, ..Order::default() });
            }
            self.record.flashes.retain(|it| {
                it.assigned || it.update.component != entry.component || it.is_in_flight()
            });
            self.record.flashes.push(flash);
        }
    }

    /// What is in flight is followed to its end, whatever is wanted by now.
    pub fn follow_updates(&mut self) {
        let (wanted, now) = (self.wanted_updates(), self.facts.now);
        let flashes = &mut self.record.flashes;
        flashes.retain(|flash| {
            flash.assigned
                || flash.stage == Stage::Done
                || flash.is_in_flight()
                || wanted.iter().any(|it| flash.is_of(it))
        });
        for update in wanted {
            let is_busy = |it: &Flash| {
                !it.assigned && it.update.component == update.component && it.stage != Stage::Done
            };
            if let Some(flash) = flashes.iter_mut().find(|it| !it.assigned && it.is_of(update)) {
                // Another checksum or version is a correction, and deserves its own tries.
                if *flash.update != *update && flash.stage == Stage::Failed {
                    (flash.stage, flash.failures) = (Stage::Due, 0);
                }
                flash.update = Proto(update.clone());
            } else if !flashes.iter().any(is_busy) {
                flashes.push(Flash::new(update, Stage::Due, now));
            }
        }
        self.sort_flashes();
    }

    /// Of an image that both want, the host's own goes first, since Kubernetes records that one.
    pub fn sort_flashes(&mut self) {
        self.record.flashes.sort_by_key(|flash| (rank(&flash.update.component), flash.assigned));
    }

    fn forget_failures(&mut self) {
        let is_retried =
            !self.host.retry_id.is_empty() && self.host.retry_id != self.record.retry_id;
        if is_retried {
            self.record.retry_id.clone_from(&self.host.retry_id);
            self.record.repairs = None;
            let own = self.record.flashes.iter_mut().filter(|it| !it.assigned);
            for flash in own.filter(|it| it.stage == Stage::Failed) {
                (flash.stage, flash.failures) = (Stage::Due, 0);
            }
        }
        if self
            .record
            .halt
            .as_ref()
            .is_some_and(|it| is_retried || it.wanted != self.intents_digest())
        {
            self.record.halt = None;
        }
        if self.record.attempt.as_ref().is_some_and(|attempt| match attempt.stage {
            AttemptStage::Due => is_retried || attempt.wanted != self.settings_digest(),
            AttemptStage::Failed(_) => is_retried || attempt.wanted != self.own_settings_digest(),
            AttemptStage::Staged | AttemptStage::Verifying => false,
        }) {
            self.record.attempt = None;
        }
    }

    pub fn await_another_boot(&mut self) {
        for flash in &mut self.record.flashes {
            if flash.stage == Stage::Verifying && flash.update.component != BMC {
                flash.stage = Stage::Staged;
            }
        }
        if let Some(attempt) = &mut self.record.attempt
            && attempt.stage == AttemptStage::Verifying
        {
            attempt.stage = AttemptStage::Staged;
        }
    }
}
