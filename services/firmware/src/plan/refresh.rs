//! When a host that is not being worked on is read.

use std::ops::ControlFlow::Break;
use std::time::Duration;

use rackwright_proto::firmware::v1::Verdict;
use rackwright_proto::meta::v1::Metadata;
use rackwright_store::reconcile::Next;

use super::Flow;
use super::draft::{Draft, FRESH};
use crate::digest::hash;

impl Draft<'_> {
    /// Reads the BMC once per interval. After a restart each host takes its own place in the first.
    pub fn refresh<T>(&self) -> Flow<T> {
        if self.host.inaccessible.is_some() {
            return Break(Next::Rest(None));
        }
        let (record, interval) = (&self.record, self.refresh_interval());
        let lacks_schema = record.bios().is_some() && self.facts.attributes.is_none();
        let due = match &self.facts.memory.look {
            _ if record.server.is_none() || lacks_schema || self.is_unreachable() => self.facts.now,
            Some((_, at)) => *at + interval,
            None => {
                let place = hash(record.key());
                self.facts.started + interval.mul_f64((place % 1000) as f64 / 1000.0)
            }
        };
        if self.facts.now < due {
            return Break(Next::Rest(Some(due)));
        }
        Break(self.paced(self.read_step(), self.facts.now, interval))
    }

    fn refresh_interval(&self) -> Duration {
        let (facts, shown) = (self.facts, &self.record.shown);
        let is_idle = facts.settings.is_none_or(|it| it.spec.settings.is_empty())
            && self.wanted_updates().is_empty()
            && facts.assignment.is_none()
            && self.record.server.is_some()
            && !self.is_unreachable()
            && !self.has_work()
            && facts.memory.run_when_read.is_none_or(|run| run == self.host.run());
        if is_idle {
            facts.options.idle_firmware_refresh
        } else if shown.settings.change_detected || shown.updates.change_detected {
            facts.options.firmware_refresh / 5
        } else {
            facts.options.firmware_refresh
        }
    }

    fn is_unreachable(&self) -> bool {
        !self.record.shown.unreachable.is_empty()
    }

    /// The last reading may be an hour old, so a new wish is judged only after a try at another.
    pub fn must_read_for_new_wish(&self) -> bool {
        let (facts, shown) = (self.facts, &self.record.shown);
        let is_new = |intent: &Metadata, verdict: &Verdict| {
            (&intent.uid, intent.generation) != (&verdict.intent_uid, verdict.observed_generation)
        };
        let settings = facts.settings.filter(|it| !it.spec.settings.is_empty());
        let updates = facts.updates.filter(|it| !it.spec.updates.is_empty());
        let last_try = facts.memory.last_like(&self.read_step());
        (settings.is_some_and(|it| is_new(&it.metadata, &shown.settings))
            || updates.is_some_and(|it| is_new(&it.metadata, &shown.updates)))
            && self.record.server.is_some()
            && self.record.visit.is_none()
            && self.host.inaccessible.is_none()
            && !self.is_unreachable()
            && last_try.is_none_or(|call| call.at + FRESH <= facts.now)
    }
}
