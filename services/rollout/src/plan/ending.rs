//! A job's end: recorded, cleared up in the other services, and then written into its host's phase.

use std::time::Duration;

use rackwright_proto::maintenance::v1::{ClaimSpec, ClaimState, Report};
use rackwright_proto::rollout::v1::HostPhase;
use rackwright_store::Key;

use super::Planner;
use super::case::Case;
use crate::record::{Ending, Part, Wait};
use crate::step::Call;

/// A claim that stays for longer is there for some other change.
const WITHDRAWAL_TIMEOUT: Duration = Duration::from_mins(1);

impl Planner<'_> {
    pub(super) fn end(&mut self, case: &mut Case<'_>, ending: Ending, message: String) {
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

    /// The claim goes last: while it is queued, it keeps the services' own from opening a window.
    pub(super) fn clear_up(
        &mut self,
        case: &mut Case<'_>,
        ending: Ending,
        may_close: bool,
    ) -> Vec<Call> {
        let claim = case.trace.claim;
        if let Some(claim) = claim.filter(|claim| self.may_open(case.key, claim)) {
            let hold = format!("rollout {} is withdrawing from this host", self.record.name());
            return vec![Call::File(ClaimSpec { hold, ..ClaimSpec::clone(&claim.spec) }.into())];
        }
        let may_go_on = may_close && self.record.is_recorded(case.job.checkpoint);
        if let Some(claim) = claim.filter(|claim| claim.has_window()) {
            let (report, message) = match ending {
                Ending::Done => (Report::Verified, String::new()),
                _ => (Report::Failed, case.member.progress.message.clone()),
            };
            let call = Call::Report { report, reboots: claim.reboots, message };
            return Vec::from_iter(
                (may_go_on && claim.state == ClaimState::Verifying).then_some(call),
            );
        }
        if !self.record.is_recorded(case.job.checkpoint) {
            return Vec::new();
        }
        let left = case.trace.assignments().map(|(part, it)| (part, it.key.clone()));
        let left = left.chain(self.lost_assignments(case));
        let calls: Vec<_> = left.map(|(part, key)| Call::Unassign { part, key }).collect();
        if !calls.is_empty() || self.unreachable(&case.job).is_some() {
            case.job.waiting = None;
            return calls;
        }
        let is_due = claim.is_some() && may_go_on && self.are_claims_withdrawn(case);
        Vec::from_iter(is_due.then_some(Call::Release))
    }

    /// Assignments that may exist though none is seen, since a reply was lost.
    fn lost_assignments(&self, case: &Case<'_>) -> Vec<(Part, Key)> {
        let unseen = Part::ALL.into_iter().filter(|part| case.trace.assignment(*part).is_none());
        let lost = |part| {
            let last = self.facts.memory.attempt(case.key, Some(part))?;
            last.failure.as_ref().filter(|failure| !failure.refused)?;
            Some((part, case.job.scope.as_ref()?.key(part, case.key)?))
        };
        unseen.filter_map(lost).collect()
    }

    pub(super) fn is_cleared(&self, case: &Case<'_>) -> bool {
        case.trace.is_empty()
            && self.unreachable(&case.job).is_none()
            && self.lost_assignments(case).is_empty()
    }

    /// Whether the services have taken back the claims that the rollout's own keeps waiting, as it
    /// does even once it is denied or has failed.
    fn are_claims_withdrawn(&mut self, case: &mut Case<'_>) -> bool {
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

    pub(super) fn finish(&mut self, Case { key, mut member, job, .. }: Case<'_>) {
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
