//! Watches the hosts of a wave from when each is done until the wave's soak is over.

use std::collections::HashMap;
use std::time::{Duration, SystemTime};

use rackwright_proto::maintenance::v1::Unit;
use rackwright_proto::rollout::v1::HostPhase;
use rackwright_store::Key;

use super::Planner;
use crate::record::{Member, Wait};
use crate::sights::HostSight;
use crate::step::Step;

pub const DOWN: &str = "its node is not Ready, or it has been taken down";
/// While a window stays open for it.
const READ_FOR_GATE_EVERY: Duration = Duration::from_secs(1);
const READ_EVERY: Duration = Duration::from_secs(5);

impl<'a> Planner<'a> {
    pub(super) fn soak(&mut self) {
        let (units, watched) = (self.fresh_units(), self.watched());
        let mut is_any_restarting = false;
        for (key, host) in &watched {
            let unit = units.and_then(|units| units.get(key));
            let is_down = unit.is_some_and(|unit| !unit.up);
            let is_restarting = self.is_restarting(key, host);
            is_any_restarting |= is_restarting && (is_down || host.reboot.is_some());
            let Some(member) = self.record.hosts.get_mut(key) else { continue };
            let ailment = host.ailment(member.baseline);
            let ailment = ailment.or_else(|| (is_down && !is_restarting).then(|| DOWN.into()));
            // What somebody else's window does to a host says nothing of this change.
            if let Some(ailment) = ailment.filter(|_| !self.traces.is_busy(key, unit)) {
                member.stand(HostPhase::Failed, format!("in the soak: {ailment}"));
                self.checkpoint();
            }
        }
        if self.record.soaked || self.record.jobs().next().is_some() {
            return;
        }
        if !watched.is_empty() {
            let now = self.facts.now;
            let end = self.soak_end().unwrap_or(now + self.pace.soak);
            self.record.status.soak_until = Some(end.into());
            let is_read = watched.iter().all(|(_, host)| !host.is_installed())
                || units.is_some() && self.last_reading().is_some_and(|began| began >= end);
            if !self.has_passed(end) || !is_read || is_any_restarting {
                return;
            }
        }
        self.record.soaked = true;
        if self.record.status.wave > 0 {
            self.record.epoch += 1;
        }
    }

    /// A user's reboot says nothing against the change, as long as the host comes back from it in
    /// time. A host that is kept off may have been fenced for being unwell.
    fn is_restarting(&mut self, key: &Key, host: &HostSight) -> bool {
        let Some(member) = self.record.hosts.get_mut(key) else { return false };
        if let Some(id) = &host.reboot {
            member.users_reboot.take_if(|(known, _)| known != id);
            member.users_reboot.get_or_insert_with(|| (id.clone(), self.facts.now));
        }
        let since = member.users_reboot.as_ref().map(|(_, since)| *since);
        !host.kept_off && since.is_some_and(|it| !self.has_passed(it + self.pace.health_timeout))
    }

    /// Those that are done, and that nobody has put to another use since.
    fn watched(&self) -> Vec<(Key, HostSight)> {
        let record = &self.record;
        if record.soaked || record.is_aborted() {
            return Vec::new();
        }
        let is_done = |it: &Member| {
            it.phase() == HostPhase::Done
                && it.progress.wave == record.status.wave
                && it.job.is_none()
        };
        let done = record.hosts.iter().filter(|(_, member)| is_done(member));
        done.filter_map(|(key, _)| Some((key.clone(), (self.facts.host)(key).present()?.clone())))
            .filter(|(_, it)| !it.deleted && !it.detached && (it.is_installed() || it.is_spare()))
            .collect()
    }

    fn soak_end(&self) -> Option<SystemTime> {
        self.record.status.soak_until?.try_into().ok()
    }

    fn last_reading(&self) -> Option<SystemTime> {
        self.facts.memory.units.as_ref().map(|reading| reading.began)
    }

    /// Only a reading of this moment can be held against the claims of this moment.
    pub(super) fn fresh_units(&self) -> Option<&'a HashMap<Key, Unit>> {
        self.facts.memory.units.as_ref().filter(|_| self.facts.has_just_read)?.result.as_ref().ok()
    }

    /// Maintenance has no watch of units. They are read for the health gate, for the soak, and for
    /// queued hosts, whose drain must fit the node that they have by the time of their window.
    pub(super) fn reading(&mut self) -> Option<Step> {
        let watched = self.watched().into_iter().filter(|(_, host)| host.is_installed());
        let mut hosts: Vec<_> = watched.map(|(key, _)| key).collect();
        let mut needed_since =
            self.soak_end().filter(|end| !hosts.is_empty() && *end <= self.facts.now);
        for (key, job) in self.record.jobs().filter(|(_, job)| job.ending.is_none()) {
            match (job.scope.as_ref().is_some_and(|scope| scope.installed), job.waiting) {
                (true, Some((Wait::Health, since))) => needed_since = needed_since.max(Some(since)),
                (true, _) if !job.opened => {}
                _ => continue,
            }
            hosts.push(key.clone());
        }
        let period = if needed_since.is_some() { READ_FOR_GATE_EVERY } else { READ_EVERY };
        let is_due = !hosts.is_empty()
            && self.facts.memory.units.as_ref().is_none_or(|last| {
                Some(last.began) < needed_since || self.has_passed(last.ended + period)
            });
        is_due.then_some(Step::ReadUnits(hosts))
    }
}
