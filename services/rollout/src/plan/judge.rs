//! Moves each job on, by what its claim, its assignments and its host show.

use std::time::Duration;

use rackwright_proto::change::v1::AssignmentState;
use rackwright_proto::maintenance::v1::ClaimState;
use rackwright_proto::rollout::v1::HostPhase;
use rackwright_store::Known;

use super::Planner;
use super::case::Case;
use crate::record::{Ending, Scope, Wait};
use crate::sights::HostSight;
use crate::wish::Wish;

/// The services have deadlines for all that they do. These are for one that does nothing.
const ANSWER_TIMEOUT: Duration = Duration::from_mins(30);
const WORK_TIMEOUT: Duration = Duration::from_hours(2);
/// Maintenance gets its open windows back from Kubernetes.
const LOST_WINDOW_TIMEOUT: Duration = Duration::from_mins(2);

enum Verdict {
    Waits(String),
    /// If the wait lasts for longer than that, the job ends so.
    WaitsAtMost(Wait, Duration, Ending, String),
    Ends(Ending, String),
}

impl Planner<'_> {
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
            if case.job.ending.is_some() && self.is_cleared(&case) {
                self.finish(case);
            } else {
                self.close(case);
            }
        }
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
        if !case.job.has_begun() {
            case.member.baseline.get_or_insert(host.health);
        }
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

    fn judge_waiting(&self, case: &Case<'_>, scope: &Scope, is_stopped: bool) -> Verdict {
        if let Some(work) = case.word_of(AssignmentState::Working) {
            Verdict::Waits(work)
        } else if !self.record.is_recorded(case.job.checkpoint) {
            Verdict::Waits("waiting for Kubernetes to record its release".into())
        } else if is_stopped {
            Verdict::Waits("held, since the rollout has stopped".into())
        } else if case.is_unanswered() || !scope.installed {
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
        let ailment = host.ailment(baseline).or_else(|| {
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
