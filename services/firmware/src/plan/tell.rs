//! What inventory and maintenance must know: the answer at the gate, and the claim.
//!
//! Both are worked out afresh from the record and compared with what the other side shows, so
//! nothing here depends on a call having got through.

use std::time::{Duration, SystemTime};

use rackwright_claims::ClaimSight;
use rackwright_mesh::status::bounded;
use rackwright_proto::inventory::v1::{GateAnswer, GateState, Occasion};
use rackwright_proto::maintenance::v1::{ClaimState, Report};
use rackwright_proto::owner_for_rollout;
use rackwright_store::Known;
use rackwright_store::reconcile::Next;
use tonic::Code;

use super::draft::Draft;
use crate::peers::Phase;
use crate::record::Venue;
use crate::step::Step;

/// How long a host stays held if this service dies.
pub const HOLD_LEASE: Duration = Duration::from_mins(15);
/// A step may take five minutes, and a claim lasts ten.
const RENEW_EVERY: Duration = Duration::from_mins(3);
/// For a watch to show what a call changed.
const ECHO_TIME: Duration = Duration::from_secs(1);

impl Draft<'_> {
    /// Puts whatever must be told before `work`.
    pub fn tell_first(&self, work: Next<Step>) -> Next<Step> {
        let mut next = work;
        for (step, due) in [self.claim_step(), self.gate_step()].into_iter().flatten() {
            let fault = self.facts.memory.last_like(&step).and_then(|call| call.fault.as_ref());
            let is_refused = fault.is_some_and(|fault| fault.code == Code::InvalidArgument);
            let longest = if is_refused { RENEW_EVERY } else { ECHO_TIME };
            let telling = match self.facts.now < due {
                true => Next::Wait(due),
                false => self.paced(step, SystemTime::UNIX_EPOCH, longest),
            };
            next = match (telling, next) {
                (Next::Wait(due), Next::Wait(until)) => Next::Wait(until.min(due)),
                (Next::Wait(due), Next::Rest(until)) => {
                    Next::Rest(Some(until.map_or(due, |it| it.min(due))))
                }
                (Next::Wait(_), next) => next,
                (telling, _) => telling,
            };
        }
        next
    }

    fn gate_step(&self) -> Option<(Step, SystemTime)> {
        let (gate, visit) = (&self.host.gate, self.record.visit.as_ref());
        let told = gate.answer.clone().unwrap_or_default();
        let passes = gate.state() == GateState::Asked && self.lets_pass;
        let held = visit.map(|visit| GateAnswer {
            passage_id: visit.passage_id.clone(),
            occasion: Occasion::from(visit.venue).into(),
            hold: true,
            activity: bounded(self.record.shown.activity.clone()),
            boot_id: visit
                .boot
                .iter()
                .filter(|_| visit.venue != Venue::Window)
                .map(|it| it.id.clone())
                .collect(),
            ..GateAnswer::default()
        });
        let passage_id = if passes { &gate.passage_id } else { &told.passage_id }.clone();
        let answer = GateAnswer {
            failure: bounded(self.record.failure().unwrap_or_default()),
            warning: bounded(self.warning()),
            ..held.unwrap_or(GateAnswer {
                passage_id,
                activity: bounded(self.record.achieved.join("; ")),
                ..GateAnswer::default()
            })
        };
        let lapse = told.deadline.and_then(|time| SystemTime::try_from(time).ok());
        let due = match answer == (GateAnswer { deadline: None, ..told }) {
            true => lapse? - (HOLD_LEASE - RENEW_EVERY),
            false => self.facts.now,
        };
        Some((Step::AnswerGate(answer), due))
    }

    fn warning(&self) -> String {
        let shown = &self.record.shown;
        let verdicts = [("BIOS settings", &shown.settings), ("firmware updates", &shown.updates)];
        let mut warnings: Vec<_> = verdicts
            .into_iter()
            .filter(|(_, verdict)| !verdict.violations.is_empty())
            .map(|(what, verdict)| {
                format!("the {what} are not applied: {}", verdict.violations.join("; "))
            })
            .collect();
        let is_stuck = self.host.gate.state() == GateState::Asked && !self.lets_pass;
        if is_stuck && self.record.visit.is_none() && !shown.unreachable.is_empty() {
            warnings.push(format!("its firmware cannot be read: {}", shown.unreachable));
        }
        warnings.join("; ")
    }

    pub fn filing(&self) -> Step {
        Step::FileClaim { expected_owners: self.leaders() }
    }

    /// If maintenance loses its store, this claim may be back before the rollout's, and must not join
    /// another's window. Once it has left the queue it cannot change.
    fn leaders(&self) -> Vec<String> {
        match self.facts.claim.present() {
            Some(claim) if !claim.is_queued() => claim.spec.expected_owners.clone(),
            _ => Vec::from_iter(
                self.served_assignment().map(|it| owner_for_rollout(&it.spec.rollout)),
            ),
        }
    }

    fn claim_step(&self) -> Option<(Step, SystemTime)> {
        let visit = self.record.visit.as_ref();
        let is_wanted = match visit {
            Some(visit) => visit.venue == Venue::Window,
            None => self.host.phase == Phase::Installed && !self.host.leaving && self.has_work(),
        };
        let now = |step| Some((step, self.facts.now));
        let &ClaimSight { state, reboots, ref spec, .. } = match &self.facts.claim {
            Known::Present(claim) => claim,
            Known::Absent if is_wanted => return now(self.filing()),
            _ => return None,
        };
        let report = |report, message| now(Step::ReportClaim { report, reboots, message });
        let failure = self.record.failure();
        let awaits_reboot =
            visit.and_then(|it| it.boot.as_ref()).is_some_and(|it| it.reboots_before == reboots);
        match state {
            ClaimState::Denied if is_wanted => None,
            ClaimState::Done | ClaimState::Failed | ClaimState::Denied | ClaimState::Expired => {
                now(Step::ReleaseClaim)
            }
            // Any other failure leaves a sound host, and is no reason to stop the others' work.
            ClaimState::Waiting | ClaimState::Working | ClaimState::Verifying
                if self.record.forbids_reboot() =>
            {
                report(Report::Failed, bounded(failure.unwrap_or_default()))
            }
            ClaimState::Working if is_wanted && awaits_reboot => {
                report(Report::Staged, String::new())
            }
            ClaimState::Verifying if is_wanted && awaits_reboot => {
                report(Report::RebootAgain, String::new())
            }
            ClaimState::Verifying if visit.is_none() => {
                match reboots > 0 && !is_wanted && failure.is_none() {
                    true => report(Report::Verified, String::new()),
                    false => now(Step::ReleaseClaim),
                }
            }
            _ if is_wanted || state == ClaimState::Waiting && reboots > 0 => {
                let is_current = spec.expected_owners == self.leaders();
                let filed = self.facts.memory.last_like(&self.filing());
                let filed = filed.filter(|it| it.failures == 0 && is_current);
                Some((self.filing(), filed.map_or(self.facts.now, |it| it.at + RENEW_EVERY)))
            }
            _ => now(Step::ReleaseClaim),
        }
    }
}
