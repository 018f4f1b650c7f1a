//! One job, with what the other services show of it.

use std::time::Duration;

use rackwright_proto::change::v1::AssignmentState;
use rackwright_store::Key;

use super::Planner;
use super::traces::Trace;
use crate::record::{Job, Member, Part, RolloutRecord, Wait};

/// A job, and all that bears on it.
pub(super) struct Case<'a> {
    pub key: &'a Key,
    pub member: Member,
    pub job: Job,
    pub trace: Trace<'a>,
}

impl Case<'_> {
    /// The services whose assignments count, each with its state if it has one.
    pub fn states(&self) -> impl Iterator<Item = (Part, Option<AssignmentState>)> {
        Part::ALL.into_iter().filter_map(|part| {
            let state = self.trace.assignment(part).map(|it| it.state);
            let is_wanted = !self.job.outdated
                && self.job.scope.as_ref().is_some_and(|scope| scope.parts.contains(&part));
            (is_wanted || state.is_some()).then_some((part, state))
        })
    }

    pub fn has(&self, state: AssignmentState) -> bool {
        self.trace.assignments().any(|(_, it)| it.state == state)
    }

    /// Whether some service has yet to say what it needs.
    pub fn is_unanswered(&self) -> bool {
        self.states().any(|(_, state)| matches!(state, None | Some(AssignmentState::Unspecified)))
    }

    pub fn is_all_done(&self) -> bool {
        self.states().all(|(_, state)| state == Some(AssignmentState::Done))
    }

    pub fn is_reboot_due(&self, record: &RolloutRecord) -> bool {
        let is_installed = self.job.scope.as_ref().is_some_and(|scope| scope.installed);
        record.spec.reboot && is_installed && !self.member.progress.rebooted && !self.job.outdated
    }

    /// What the first service in this state says.
    pub fn word_of(&self, state: AssignmentState) -> Option<String> {
        let (part, it) = self.trace.assignments().find(|(_, it)| it.state == state)?;
        let message = if it.message.is_empty() { "it has not said why" } else { &it.message };
        Some(format!("{}: {message}", part.name()))
    }

    /// What the services that are not done are about.
    pub fn unfinished(&self) -> String {
        let open = || self.states().filter(|(_, state)| *state != Some(AssignmentState::Done));
        let (part, _) = open()
            .min_by_key(|(_, state)| (*state == Some(AssignmentState::Claimed), state.is_none()))
            .unwrap_or((Part::Firmware, None));
        match self.trace.assignment(part).filter(|it| !it.message.is_empty()) {
            Some(it) => format!("{}: {}", part.name(), it.message),
            None => format!("waiting for the {} service", part.name()),
        }
    }
}

impl<'a> Planner<'a> {
    /// Takes a job out of the record, until [`Self::close`].
    pub(super) fn open<'k>(&mut self, key: &'k Key) -> Option<Case<'k>>
    where
        'a: 'k,
    {
        let member = self.record.hosts.get_mut(key)?;
        let job = *member.job.take()?;
        Some(Case { key, member: member.clone(), job, trace: self.traces.on(key) })
    }

    pub(super) fn close(&mut self, Case { key, member, job, .. }: Case<'_>) {
        self.record.hosts.insert(key.clone(), Member { job: Some(Box::new(job)), ..member });
    }

    /// A service that may have an assignment for the job, and cannot be asked.
    pub(super) fn unreachable(&self, job: &Job) -> Option<Part> {
        Part::ALL.into_iter().filter(|part| !self.traces.knows(*part)).find(|part| {
            job.assigned.contains(part)
                || job
                    .scope
                    .as_ref()
                    .map_or(part.is_needed(&self.record.spec), |it| it.parts.contains(part))
        })
    }

    pub(super) fn has_waited(&mut self, job: &mut Job, wait: Wait, timeout: Duration) -> bool {
        job.waiting.take_if(|(other, _)| *other != wait);
        let (_, since) = *job.waiting.get_or_insert((wait, self.facts.now));
        self.has_passed(since + timeout)
    }
}
