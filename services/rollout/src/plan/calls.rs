//! What each job needs of the other services.

use std::time::Duration;

use rackwright_claims::{ClaimSight, on_host};
use rackwright_proto::WireDuration;
use rackwright_proto::change::v1::AssignmentState;
use rackwright_proto::maintenance::v1::{ClaimSpec, ClaimState, Timing};
use rackwright_proto::rollout::v1::Phase;
use rackwright_store::Key;

use super::case::Case;
use super::{Planner, Stop};
use crate::record::{Part, Scope, Turn, Wait};
use crate::step::{Call, Step};
use crate::survey::drain;
use crate::wish::Wish;

/// Short enough that a failure is noticed between two steps.
const CALLS_PER_STEP: usize = 512;
/// Long, since a claim that expires lets loose those that it keeps waiting.
const LEASE: WireDuration = WireDuration { seconds: 24 * 3600, nanos: 0 };
const RENEW_EVERY: Duration = Duration::from_hours(1);
/// How long a host whose services have yet to answer keeps those behind it waiting.
const KEEP_PLACE: Duration = Duration::from_secs(15);

impl Planner<'_> {
    /// Also tells whether every claim that has no window is known to be held.
    pub(super) fn calls(&mut self, stop: Option<&Stop>) -> (Option<Step>, bool) {
        let hosts = self.hosts_with_jobs();
        let is_loose = |host| self.traces.on(host).claim.is_some_and(|it| self.may_open(host, it));
        let is_held = !hosts.iter().any(is_loose);
        // A window that closes frees a slot, which a claim that is not held yet would take.
        let may_close = stop.is_none() || is_held;
        let awaited = self.first_awaited_place();

        let mut calls = Vec::new();
        for key in &hosts {
            let Some(mut case) = self.open(key) else { continue };
            let mut wanted = match case.job.ending {
                Some(ending) => self.clear_up(&mut case, ending, may_close),
                None => {
                    let is_next = awaited.is_none_or(|place| case.member.place <= Some(place));
                    self.advance(&mut case, stop, is_next)
                }
            };
            if wanted.iter().all(|call| call.part().is_some()) {
                wanted.extend(self.renewal(&case));
            }
            for call in wanted {
                let memory = self.facts.memory;
                let last = memory.attempt(key, call.part()).filter(|last| last.call == call);
                if let Some(failure) = last.and_then(|last| last.failure.as_ref())
                    && case.job.ending.is_none()
                {
                    let service = call.part().map_or("maintenance", Part::name);
                    case.member.say(format!("{service}: {}", failure.message));
                }
                if memory.pause_before(key, &call).is_none_or(|until| self.has_passed(until)) {
                    calls.push((case.member.place, key.clone(), call));
                }
            }
            self.close(case);
        }
        // Maintenance serves the oldest claim first.
        calls.sort_by_key(|(place, _, call)| (!(stop.is_some() && call.is_hold()), *place));
        let calls = calls.into_iter().take(CALLS_PER_STEP).map(|(_, host, call)| (host, call));
        let calls: Vec<_> = calls.collect();
        ((!calls.is_empty()).then(|| Step::Call(calls, self.facts.versions.clone())), is_held)
    }

    /// A claim that lost its hold before those ahead of it would take their slot, and the rounds
    /// would not be those of the plan.
    fn first_awaited_place(&mut self) -> Option<u32> {
        let awaited = self.record.hosts.values().filter_map(|member| {
            let job = member.job.as_ref().filter(|job| job.ending.is_none())?;
            let (wait, since) = job.waiting?;
            let until = since + KEEP_PLACE;
            (wait == Wait::Answers && job.scope.as_ref()?.installed && self.facts.now < until)
                .then_some((member.place?, until))
        });
        let (place, until) = awaited.min()?;
        self.wake = self.wake.min(until);
        Some(place)
    }

    /// After a call that failed, what the claim seems to be proves nothing.
    pub(super) fn may_open(&self, host: &Key, claim: &ClaimSight) -> bool {
        claim.is_queued() && (claim.spec.hold.is_empty() || self.is_unsure(host))
    }

    fn is_unsure(&self, host: &Key) -> bool {
        let last = self.facts.memory.attempt(host, None);
        last.is_some_and(|last| matches!(last.call, Call::File(_)) && last.failure.is_some())
    }

    fn advance(&self, case: &mut Case<'_>, stop: Option<&Stop>, is_next: bool) -> Vec<Call> {
        let may_act = case.job.turn == Turn::Taken
            && self.record.is_recorded(case.job.checkpoint)
            && self.unreachable(&case.job).is_none();
        let scope = case.job.scope.clone().filter(|_| may_act);
        let Some(claim) = case.trace.claim else {
            return match scope {
                Some(scope) if case.job.opened || !scope.installed => {
                    if case.job.has_begun() || stop.is_none() {
                        self.assign(case, &scope)
                    } else {
                        Vec::new()
                    }
                }
                // Even a rollout that has stopped must keep its assignments' claims waiting.
                Some(scope) if stop.is_none() || !case.trace.is_empty() => {
                    vec![Call::File(self.first_claim(case.key, &scope, stop).into())]
                }
                _ => Vec::new(),
            };
        };
        if claim.state == ClaimState::Expired {
            return vec![Call::Release];
        }
        let mut calls = Vec::new();
        if claim.is_queued() {
            let wanted = self.queued_claim(case, claim, scope.as_ref(), stop, is_next);
            if wanted != *claim.spec || self.is_unsure(case.key) {
                return vec![Call::File(wanted.into())];
            }
        }
        if let Some(scope) = scope.filter(|_| case.job.opened || stop.is_none()) {
            calls.extend(self.assign(case, &scope));
        }
        calls
    }

    /// Held, and expecting every service that may file a claim.
    fn first_claim(&self, host: &Key, scope: &Scope, stop: Option<&Stop>) -> ClaimSpec {
        let owners = scope.parts.iter().flat_map(|part| match part {
            Part::Chart => self.record.spec.charts.iter().map(|it| format!("chart/{it}")).collect(),
            _ => vec![part.name().to_owned()],
        });
        ClaimSpec {
            reason: Wish::new(self.record.name(), &self.record.spec).describe(scope),
            drain: drain(scope),
            timing: Timing::AfterReboot.into(),
            lease: Some(LEASE),
            expected_owners: owners.collect(),
            hold: self.hold(stop),
            ..on_host(&self.record.owner(), host)
        }
    }

    /// A hold changes nothing else where it can, so that an approval outlasts a pause.
    fn queued_claim(
        &self,
        case: &Case<'_>,
        claim: &ClaimSight,
        scope: Option<&Scope>,
        stop: Option<&Stop>,
        is_next: bool,
    ) -> ClaimSpec {
        let held = ClaimSpec { hold: self.hold(stop), ..ClaimSpec::clone(&claim.spec) };
        let Some(scope) = scope.filter(|_| !case.job.opened) else { return held };
        let reboot = case.is_reboot_due(&self.record);
        if case.is_unanswered() {
            let mut first = self.first_claim(case.key, scope, stop);
            let others = held.expected_owners.into_iter();
            let others: Vec<_> = others.filter(|it| !first.expected_owners.contains(it)).collect();
            first.expected_owners.extend(others);
            first
        } else if stop.is_some() || !is_next && !claim.spec.hold.is_empty() {
            held
        } else if case.has(AssignmentState::Working) {
            // Either the window has just opened, or a change that needs none is being made.
            if self.is_unsure(case.key) { held } else { ClaimSpec::clone(&claim.spec) }
        } else if reboot || case.has(AssignmentState::Claimed) {
            let assignments = case.trace.assignments().map(|(_, it)| it);
            let claimed: Vec<_> =
                assignments.filter(|it| it.state == AssignmentState::Claimed).collect();
            ClaimSpec {
                reboot: reboot || claimed.iter().any(|it| it.reboot),
                expected_owners: claimed.iter().flat_map(|it| it.claim_owners.clone()).collect(),
                hold: String::new(),
                ..self.first_claim(case.key, scope, stop)
            }
        } else {
            held
        }
    }

    fn hold(&self, stop: Option<&Stop>) -> String {
        let state = match stop.map(|stop| stop.phase) {
            None | Some(Phase::Canary | Phase::Rolling) => "is not ready for this host's window",
            Some(Phase::Aborted) => "is aborted",
            Some(Phase::Halted) => "is halted",
            Some(Phase::Paused) => "is paused",
            Some(_) => "is blocked",
        };
        format!("rollout {} {state}", self.record.name())
    }

    fn assign(&self, case: &mut Case<'_>, scope: &Scope) -> Vec<Call> {
        use AssignmentState::{Claimed, Done};
        // Network does at once what needs no window, and taking that back can cost a drain.
        let is_agreed = case.job.opened
            || case
                .states()
                .all(|(part, it)| part == Part::Network || matches!(it, Some(Claimed | Done)));
        let is_due = |part| part != Part::Network || is_agreed;
        let missing: Vec<_> =
            case.states().filter(|(part, it)| it.is_none() && is_due(*part)).collect();
        let mut calls = Vec::new();
        for (part, _) in missing {
            let mut may_have_begun = false;
            if part == Part::Firmware {
                let (job, Some(store)) = (&mut case.job, &self.facts.firmware_store) else {
                    continue;
                };
                let is_lost = job.firmware_store.get_or_insert_with(|| store.clone()) != store;
                may_have_begun =
                    is_lost && (job.opened || !scope.installed || job.worked.contains(&part));
            } else if !self.facts.versions.are_whole() {
                continue;
            }
            let assign = |key| Call::Assign { part, key, model: scope.model, may_have_begun };
            calls.extend(scope.key(part, case.key).map(assign));
        }
        calls
    }

    fn renewal(&mut self, case: &Case<'_>) -> Option<Call> {
        case.trace.claim.filter(|claim| claim.is_queued() || claim.has_window())?;
        let is_due = match self.facts.memory.attempt(case.key, None) {
            Some(last) if last.call == Call::Renew && last.failure.is_some() => true,
            Some(last) => self.has_passed(last.ended + RENEW_EVERY),
            None => true,
        };
        is_due.then_some(Call::Renew)
    }
}
