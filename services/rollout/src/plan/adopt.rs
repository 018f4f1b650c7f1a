//! Jobs for the hosts that a lost store had released.

use std::time::Duration;

use rackwright_proto::rollout::v1::HostPhase;

use super::Planner;
use crate::record::{Ending, Job, Member, Part, Scope, Turn};
use crate::step::Step;

const SURVEY_AGAIN: Duration = Duration::from_secs(2);

impl Planner<'_> {
    /// The status tells of such hosts, and so do claims and assignments in the rollout's name.
    pub(super) fn adopt(&mut self) {
        for host in self.traces.hosts() {
            self.record.hosts.entry(host).or_insert_with_key(Member::new);
        }
        for (host, member) in self.record.hosts.iter_mut().filter(|(_, it)| it.job.is_none()) {
            let (trace, was_released) = (self.traces.on(host), member.is_under_way());
            if trace.is_empty() && !was_released {
                continue;
            }
            let ending = match member.phase() {
                HostPhase::Done => Some(Ending::Done),
                HostPhase::Failed => Some(Ending::Failed),
                HostPhase::Blocked if member.is_settled() => Some(Ending::Blocked),
                _ => None,
            };
            let is_current =
                trace.assignments().all(|(_, it)| it.target == self.record.status.target);
            let is_installed =
                (self.facts.host)(host).present().is_some_and(|it| it.is_installed());
            let was_working = member.phase() == HostPhase::Working;
            let outdated =
                ending.is_none() && !(was_released && is_current && member.progress.wave > 0);
            if outdated {
                member.progress.wave = 0;
            }
            member.job = Some(Box::new(Job {
                turn: if trace.is_empty() && !was_working { Turn::Yielded } else { Turn::Taken },
                outdated,
                opened: was_working && is_installed || ending == Some(Ending::Done),
                worked: Vec::from_iter(was_working.then_some(Part::Firmware)),
                firmware_store: Some(String::new()),
                ending,
                ..Job::default()
            }));
            self.record.status.end_time = None;
        }
        self.take_scopes();
    }

    fn take_scopes(&mut self) {
        let Some(Ok(survey)) = self.survey().map(|it| &it.result) else { return };
        let is_seen = |part: Part| self.traces.knows(part) || !part.is_needed(&self.record.spec);
        if !Part::ALL.into_iter().all(is_seen) {
            return;
        }
        for (host, member) in &mut self.record.hosts {
            let Some(job) = member.job.as_mut().filter(|job| job.scope.is_none()) else { continue };
            let prospect = survey.hosts.get(host);
            job.outdated |= prospect.is_none() && job.ending.is_none();
            let sight = (self.facts.host)(host).present().cloned().unwrap_or_default();
            let unselected = || Scope {
                installed: sight.is_installed(),
                host_uid: sight.uid,
                ..Scope::default()
            };
            job.scope = Some(prospect.map_or_else(unselected, |it| it.scope.clone()));
        }
    }

    pub(super) fn survey_for_adopted(&mut self) -> Option<Step> {
        let is_needed = self.record.jobs().any(|(_, it)| it.scope.is_none() && it.ending.is_none());
        let is_due = is_needed
            && self.record.spec.unreadable.is_empty()
            && self.survey().is_none_or(|last| self.has_passed(last.ended + SURVEY_AGAIN));
        is_due.then_some(Step::Survey)
    }
}
