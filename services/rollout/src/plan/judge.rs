//! Moves each job on, by what its claim, its assignments and its host show.

use std::time::Duration;

use rackwright_proto::change::v1::AssignmentState;
use rackwright_proto::maintenance::v1::ClaimState;
use rackwright_proto::rollout::v1::HostPhase;
use rackwright_store::{Key, Known};

use super::Planner;
use super::traces::Trace;
use crate::record::{Ending, Job, Member, Part, RolloutRecord, Scope, Turn, Wait};
use crate::sights::HostSight;
use crate::wish::Wish;

/// The services have deadlines for all that they do. These are for one that does nothing.
const ANSWER_TIMEOUT: Duration = Duration::from_mins(30);
const WORK_TIMEOUT: Duration = Duration::from_hours(2);
/// Maintenance gets its open windows back from Kubernetes.
const LOST_WINDOW_TIMEOUT: Duration = Duration::from_mins(2);
/// A claim that stays for longer is there for some other change.
const WITHDRAWAL_TIMEOUT: Duration = Duration::from_mins(1);

/// A job, and all that bears on it.
pub(super) struct Case<'a> {
    pub key: &'a Key,
    pub member: Member,
    pub job: Job,
    pub trace: Trace<'a>,
}

enum Verdict {
    Waits(String),
    /// If the wait lasts for longer than that, the job ends so.
    WaitsAtMost(Wait, Duration, Ending, String),
    Ends(Ending, String),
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

    fn is_all_done(&self) -> bool {
        self.states().all(|(_, state)| state == Some(AssignmentState::Done))
    }

    pub fn is_reboot_due(&self, record: &RolloutRecord) -> bool {
        let is_installed = self.job.scope.as_ref().is_some_and(|scope| scope.installed);
        record.spec.reboot && is_installed && !self.member.progress.rebooted && !self.job.outdated
    }

    /// What the first service in this state says.
    fn word_of(&self, state: AssignmentState) -> Option<String> {
        let (part, it) = self.trace.assignments().find(|(_, it)| it.state == state)?;
        let message = if it.message.is_empty() { "it has not said why" } else { &it.message };
        Some(format!("{}: {message}", part.name()))
    }

    /// What the services that are not done are about.
    fn unfinished(&self) -> String {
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
    pub(super) fn judge_jobs(&mut self) {
        let (before, facts) = (self.before, self.facts);
        let wish = Wish::new(before.name(), &before.spec);
        let others = facts.others.iter().filter(|it| it.is_live());
        let others: Vec<_> = others.map(|it| Wish::new(it.name(), &it.spec)).collect();
        let is_stopped = self.stop().is_some();
        for key in self.hosts_with_jobs() {
            let Some(mut case) = self.open(&key) else { continue };
            self.observe(&mut case);
            if case.job.ending.is_none() {
                let verdict = self.judge(&mut case, &wish, &others, is_stopped);
                self.carry_out(&mut case, verdict);
            }
            if case.job.ending.is_some() && self.is_cleared(&mut case) {
                self.finish(case);
            } else {
                self.close(case);
            }
        }
    }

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

    fn observe(&mut self, case: &mut Case<'_>) {
        let Case { job, member, trace, .. } = case;
        for (part, it) in trace.assignments() {
            if !job.assigned.contains(&part) {
                job.assigned.push(part);
            }
            if it.state == AssignmentState::Working && !job.worked.contains(&part) {
                job.worked.push(part);
            }
        }
        let Some(claim) = trace.claim else { return };
        member.progress.rebooted |= claim.reboots > 0;
        if !job.opened
            && (claim.has_window() || claim.state == ClaimState::Done || claim.reboots > 0)
        {
            job.opened = true;
            // The window was quicker than the hold, and runs to its end like any other.
            job.ending.take_if(|ending| *ending != Ending::Failed);
        }
        let has_failed = matches!(claim.state, ClaimState::Failed | ClaimState::Expired);
        if job.ending == Some(Ending::Done) && job.opened && has_failed {
            self.end(case, Ending::Failed, format!("its window failed: {}", claim.message));
        }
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

    fn judge(
        &self,
        case: &mut Case<'_>,
        wish: &Wish<'_>,
        others: &[Wish<'_>],
        is_stopped: bool,
    ) -> Verdict {
        let is_same =
            |host: &HostSight| case.job.scope.as_ref().is_none_or(|it| it.host_uid == host.uid);
        let host = match (self.facts.host)(case.key) {
            Known::Unknown => return Verdict::Waits("waiting for the inventory service".into()),
            Known::Present(host) if is_same(&host) && !host.deleted => host,
            _ => return Verdict::Ends(Ending::Withdrawn, "the host was deleted".into()),
        };
        let is_as_found =
            |scope: &Scope| if scope.installed { host.is_installed() } else { host.is_spare() };
        if host.detached || !case.job.scope.as_ref().is_none_or(is_as_found) {
            let cause = host.obstacle().unwrap_or_else(|| "the host has changed its state".into());
            return Verdict::Ends(Ending::Withdrawn, cause);
        }
        case.member.baseline.get_or_insert(host.health);
        if let Some(verdict) = setback(case) {
            return verdict;
        }
        let is_changed = !case.job.worked.is_empty()
            || case
                .job
                .scope
                .as_ref()
                .is_some_and(|it| it.immediate && !case.job.assigned.is_empty());
        let is_finishing = is_changed && case.is_all_done() && !case.is_reboot_due(&self.record);
        if !(case.job.opened || is_finishing || case.has(AssignmentState::Working))
            && let Some(cause) = self.reason_to_leave(case, &host, wish, others)
        {
            return Verdict::Ends(Ending::Withdrawn, cause);
        }
        if let Some(part) = self.unreachable(&case.job) {
            return Verdict::Waits(format!("the {} service cannot be reached", part.name()));
        }
        let Some(scope) = case.job.scope.clone() else {
            return Verdict::Waits("waiting for a survey, since the store was lost".into());
        };
        if let Some(message) = self.await_turn(case, &scope) {
            return Verdict::Waits(message);
        }
        if case.job.opened {
            self.judge_window(case, &host)
        } else if !case.is_all_done() || case.is_reboot_due(&self.record) {
            self.judge_waiting(case, &scope, is_stopped)
        } else if is_changed {
            self.judge_health(case, &host)
        } else {
            Verdict::Ends(Ending::Skipped, String::new())
        }
    }

    fn reason_to_leave(
        &self,
        case: &Case<'_>,
        host: &HostSight,
        wish: &Wish<'_>,
        others: &[Wish<'_>],
    ) -> Option<String> {
        let unit = self.fresh_units().and_then(|units| units.get(case.key));
        let is_relinked = |(scope, unit): (&Scope, _)| scope.clone().linked(unit) != *scope;
        let cause = if self.record.is_aborted() {
            "the rollout is aborted"
        } else if case.job.outdated {
            "the target has changed"
        } else if !wish.spec.unreadable.is_empty() {
            return None;
        } else if !wish.selects(case.key, host) {
            "the host is no longer selected"
        } else if case.job.scope.as_ref().zip(unit).is_some_and(is_relinked) {
            "the host's node has changed"
        } else {
            let model = (self.facts.model)(case.key);
            return host
                .obstacle()
                .or_else(|| wish.contradiction(others, (case.key, host), &model));
        };
        Some(cause.into())
    }

    /// Of two that ask at once, the first by name keeps asking, and the other yields.
    fn await_turn(&self, case: &mut Case<'_>, scope: &Scope) -> Option<String> {
        if case.job.turn == Turn::Taken {
            return None;
        }
        let rivals = self.facts.others.iter().filter_map(|other| {
            let turn = other.hosts.get(case.key)?.job.as_ref()?.turn;
            let goes_first = turn == Turn::Taken || other.name() < self.record.name();
            (turn != Turn::Yielded).then_some((goes_first, other.name()))
        });
        let rival = rivals.chain(self.traces.rival(case.key, scope).map(|name| (true, name))).max();
        case.job.turn = match (case.job.turn, rival) {
            (Turn::Asking, None) => Turn::Taken,
            (_, Some((true, _))) => Turn::Yielded,
            _ => Turn::Asking,
        };
        (case.job.turn != Turn::Taken).then(|| match rival {
            Some((_, name)) => format!("waiting for rollout {name} to finish with the host"),
            None => "waiting for its turn".into(),
        })
    }

    fn judge_waiting(&self, case: &Case<'_>, scope: &Scope, is_stopped: bool) -> Verdict {
        let is_silent = |(_, state)| matches!(state, None | Some(AssignmentState::Unspecified));
        if let Some(work) = case.word_of(AssignmentState::Working) {
            Verdict::Waits(work)
        } else if !self.record.is_recorded(case.job.checkpoint) {
            Verdict::Waits("waiting for Kubernetes to record its release".into())
        } else if is_stopped {
            Verdict::Waits("held, since the rollout has stopped".into())
        } else if case.states().any(is_silent) || !scope.installed {
            Verdict::WaitsAtMost(Wait::Answers, ANSWER_TIMEOUT, Ending::Blocked, case.unfinished())
        } else {
            let queued =
                case.trace.claim.filter(|it| it.spec.hold.is_empty() && !it.message.is_empty());
            Verdict::Waits(queued.map_or("waiting for a window", |it| lasting(&it.message)).into())
        }
    }

    fn judge_window(&self, case: &Case<'_>, host: &HostSight) -> Verdict {
        match case.trace.claim.filter(|claim| !claim.is_queued()) {
            Some(claim) if matches!(claim.state, ClaimState::Waiting | ClaimState::Working) => {
                Verdict::Waits(
                    case.word_of(AssignmentState::Working).unwrap_or(claim.message.clone()),
                )
            }
            None if case.is_reboot_due(&self.record) || case.has(AssignmentState::Claimed) => {
                let cause = "maintenance has lost its window, and how far that came is not known";
                Verdict::WaitsAtMost(
                    Wait::LostWindow,
                    LOST_WINDOW_TIMEOUT,
                    Ending::Failed,
                    cause.into(),
                )
            }
            _ if !case.is_all_done() => {
                Verdict::WaitsAtMost(Wait::Work, WORK_TIMEOUT, Ending::Failed, case.unfinished())
            }
            _ => self.judge_health(case, host),
        }
    }

    fn judge_health(&self, case: &Case<'_>, host: &HostSight) -> Verdict {
        let since = case.job.waiting.filter(|(wait, _)| *wait == Wait::Health).map(|(_, it)| it);
        let reading = self.facts.memory.units.as_ref();
        let units = reading.filter(|it| since.is_some_and(|since| it.began >= since));
        let (mut timeout, baseline) = (self.pace.health_timeout, case.member.baseline);
        let ailment = host.ailment(baseline.unwrap_or_default()).or_else(|| {
            match units.and_then(|it| it.result.as_ref().ok()).map(|units| units.get(case.key)) {
                _ if !host.is_installed() => None,
                Some(Some(unit)) => (!unit.up).then(|| super::soak::DOWN.into()),
                Some(None) => Some("maintenance does not know the host".into()),
                // A failed read says nothing against the host.
                None => {
                    timeout = timeout.max(WORK_TIMEOUT);
                    Some("checking its health".into())
                }
            }
        });
        match ailment {
            Some(ailment) => Verdict::WaitsAtMost(Wait::Health, timeout, Ending::Failed, ailment),
            None => Verdict::Ends(Ending::Done, "waiting for its window to close".into()),
        }
    }

    fn carry_out(&mut self, case: &mut Case<'_>, verdict: Verdict) {
        let is_spare = case.job.scope.as_ref().is_some_and(|scope| !scope.installed);
        let is_working = case.job.opened || is_spare && !case.job.worked.is_empty();
        let phase = if is_working { HostPhase::Working } else { HostPhase::Released };
        case.member.progress.set_phase(phase);
        match verdict {
            Verdict::Waits(message) => {
                case.job.waiting = None;
                case.member.say(message);
            }
            Verdict::WaitsAtMost(wait, timeout, ending, message) => {
                if self.has_waited(&mut case.job, wait, timeout) {
                    let timeout = humantime::format_duration(timeout);
                    self.end(case, ending, format!("after {timeout}: {message}"));
                } else {
                    case.member.say(message);
                }
            }
            Verdict::Ends(ending, message) => self.end(case, ending, message),
        }
    }

    fn has_waited(&mut self, job: &mut Job, wait: Wait, timeout: Duration) -> bool {
        job.waiting.take_if(|(other, _)| *other != wait);
        let (_, since) = *job.waiting.get_or_insert((wait, self.facts.now));
        self.has_passed(since + timeout)
    }

    fn end(&mut self, case: &mut Case<'_>, ending: Ending, message: String) {
        (case.job.ending, case.job.waiting) = (Some(ending), None);
        let phase = match ending {
            Ending::Failed => HostPhase::Failed,
            Ending::Blocked => HostPhase::Blocked,
            // Until all is cleared up.
            Ending::Done | Ending::Skipped | Ending::Withdrawn => case.member.phase(),
        };
        case.member.stand(phase, message);
        // Once the claim is gone, nothing but the status tells that the host has had its window.
        let must_be_recorded = case.job.opened || ending == Ending::Failed;
        case.job.checkpoint = if must_be_recorded { self.checkpoint() } else { 0 };
    }

    fn is_cleared(&mut self, case: &mut Case<'_>) -> bool {
        case.trace.is_empty()
            && self.unreachable(&case.job).is_none()
            && self.lost_assignments(case).is_empty()
    }

    /// Whether the services have taken back the claims that the rollout's own keeps waiting, as it
    /// does even once it is denied or has failed.
    pub(super) fn are_claims_withdrawn(&mut self, case: &mut Case<'_>) -> bool {
        let Some(claim) = case.trace.claim.filter(|it| it.state != ClaimState::Done) else {
            return true;
        };
        let node = case.job.scope.as_ref().and_then(|scope| scope.node.as_deref());
        // Firmware's is passive, and opens no window.
        let mut owners =
            claim.spec.expected_owners.iter().filter(|it| *it != Part::Firmware.name());
        let is_any_left = owners.any(|owner| match node {
            Some(node) => self.traces.is_queued(owner, node),
            None => case.job.scope.is_none(),
        });
        !is_any_left || self.has_waited(&mut case.job, Wait::Withdrawals, WITHDRAWAL_TIMEOUT)
    }

    fn finish(&mut self, Case { key, mut member, job, .. }: Case<'_>) {
        match job.ending {
            Some(Ending::Done) if !job.outdated => member.stand(HostPhase::Done, ""),
            Some(Ending::Skipped) if !job.outdated => member.stand(HostPhase::Skipped, ""),
            Some(Ending::Failed | Ending::Blocked) if !job.outdated => {}
            _ => {
                member.stand(HostPhase::Pending, "");
                member.progress.wave = 0;
            }
        }
        self.record.hosts.insert(key.clone(), member);
        self.record.epoch += 1;
    }
}

/// Maintenance adds who uses a limit as it sends a claim, and does not send it again when that changes.
fn lasting(message: &str) -> &str {
    let usage = message.rsplit_once(": ").filter(|(_, usage)| usage.contains(" in use"));
    usage.map_or(message, |(limit, _)| limit)
}

/// A claim or an assignment that has come to a bad end.
fn setback(case: &Case<'_>) -> Option<Verdict> {
    let unless_opened = if case.job.opened { Ending::Failed } else { Ending::Blocked };
    let failed = case.word_of(AssignmentState::Failed).map(|cause| (Ending::Failed, cause));
    let refused = || case.word_of(AssignmentState::Refused).map(|cause| (unless_opened, cause));
    let (ending, cause) = failed.or_else(refused).or_else(|| {
        let claim = case.trace.claim?;
        match claim.state {
            ClaimState::Denied => Some((Ending::Blocked, claim.message.clone())),
            // One that expired in the queue is filed again.
            ClaimState::Expired if !case.job.opened => None,
            ClaimState::Failed | ClaimState::Expired => {
                Some((Ending::Failed, format!("its window failed: {}", claim.message)))
            }
            _ => None,
        }
    })?;
    Some(Verdict::Ends(ending, cause))
}
