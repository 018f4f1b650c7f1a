//! Between waves: takes in a survey, and releases the next hosts or completes the rollout.

use std::time::{Duration, SystemTime};

use rackwright_proto::rollout::v1::HostPhase;
use rackwright_store::Key;

use super::Planner;
use crate::record::{Job, Member};
use crate::step::Step;
use crate::survey::{Survey, waves};

/// A rollout that is blocked looks again often at first, while somebody is likely to be mending it.
const SURVEY_AGAIN: (Duration, Duration) = (Duration::from_secs(2), Duration::from_secs(30));
const PROBLEMS_SHOWN: usize = 20;

impl Planner<'_> {
    /// No survey runs beside a wave: it can take minutes, in which no claim could be held.
    pub(super) fn go_on(&mut self) -> Option<Step> {
        let (record, versions) = (&self.record, &self.facts.versions);
        let is_idle = record.soaked && record.jobs().next().is_none();
        if !versions.are_whole() {
            self.record.status.problems = shown(&versions.problems);
            return None;
        }
        if !is_idle || record.is_aborted() || !record.spec.unreadable.is_empty() {
            self.record.status.problems.clear();
            return None;
        }
        let Some(last) = self.survey() else { return Some(Step::Survey) };
        if let Ok(survey) = &last.result {
            self.take_in(survey);
        }
        let gathered = self.gathered();
        if self.stop().is_some() || gathered.is_some_and(|end| !self.has_passed(end)) {
            return None;
        }
        let unchanged = self.record.changed.and_then(|it| last.ended.duration_since(it).ok());
        let lifetime = (unchanged.unwrap_or_default() / 4).clamp(SURVEY_AGAIN.0, SURVEY_AGAIN.1);
        if Some(last.began) < gathered || self.has_passed(last.ended + lifetime) {
            return Some(Step::Survey);
        }
        let survey = last.result.as_ref().ok().filter(|survey| survey.problems.is_empty())?;
        let waves = waves::to_come(&self.record, survey, &self.pace);
        if let Some((number, hosts)) = waves.first() {
            self.release(survey, *number, hosts);
        } else if self.record.hosts.values().all(|it| it.phase() != HostPhase::Blocked) {
            self.record.status.end_time = Some(self.facts.now.into());
        }
        None
    }

    /// A rollout and its policies and charts are applied one by one, and in any order.
    pub(super) fn gathered(&self) -> Option<SystemTime> {
        let changed = self.record.changed.filter(|_| self.record.status.wave == 0)?;
        Some(changed + self.facts.gather_time)
    }

    fn take_in(&mut self, survey: &Survey) {
        let (record, host) = (&mut self.record, self.facts.host);
        record.status.problems = shown(&survey.problems);
        let asks_reboot = record.spec.reboot;
        record.hosts.retain(|key, member| {
            // A halt must not lift by itself, nor a host that comes back restart again.
            let is_remembered = asks_reboot && member.progress.rebooted;
            if survey.hosts.contains_key(key) || member.is_failure() {
                return true;
            }
            member.stand(HostPhase::Skipped, "it is no longer selected");
            member.progress.wave = 0;
            is_remembered && host(key).present().is_some()
        });
        for (key, prospect) in &survey.hosts {
            if !record.hosts.contains_key(key) {
                record.hosts.insert(key.clone(), Member::new(key));
            }
            let Some(member) = record.hosts.get_mut(key) else { continue };
            // From here on the survey can tell when a refusal has lost its cause.
            if member.phase() == HostPhase::Blocked && !prospect.would_change() {
                member.progress.wave = 0;
            }
            if member.is_settled() {
                continue;
            }
            match &prospect.problems[..] {
                [] if prospect.differs() => member.stand(HostPhase::Pending, ""),
                [] => member.stand(HostPhase::Skipped, ""),
                problems => member.stand(HostPhase::Blocked, problems.join("; ")),
            }
            if member.phase() != HostPhase::Pending {
                member.progress.wave = 0;
            }
        }
        let to_come = waves::to_come(record, survey, &self.pace);
        record.status.waves = to_come.last().map_or(record.status.wave, |(number, _)| *number);
    }

    fn release(&mut self, survey: &Survey, wave: u32, hosts: &[Key]) {
        let (checkpoint, facts) = (self.checkpoint(), self.facts);
        let record = &mut self.record;
        for (place, key) in (0..).zip(&survey.queue) {
            record.hosts.entry(key.clone()).and_modify(|member| member.place = Some(place));
        }
        for key in hosts {
            let Some(member) = record.hosts.get_mut(key) else { continue };
            let scope = survey.hosts.get(key).map(|prospect| prospect.scope.clone());
            member.job = Some(Box::new(Job { scope, checkpoint, ..Job::default() }));
            (member.progress.wave, member.baseline, member.users_reboot) = (wave, None, None);
            member.stand(HostPhase::Released, "");
        }
        (record.status.wave, record.status.soak_until, record.soaked) = (wave, None, false);
        record.status.start_time.get_or_insert(facts.now.into());
        record.epoch += 1;
    }
}

fn shown(problems: &[String]) -> Vec<String> {
    problems.iter().take(PROBLEMS_SHOWN).cloned().map(rackwright_mesh::status::bounded).collect()
}
