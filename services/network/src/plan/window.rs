//! From what an agent needs to a claim, and from the claim's turn to the agent's permit.
//!
//! Both are worked out afresh from the agent's report and the claim's state, so nothing here
//! depends on a call having got through.

use std::time::{Duration, SystemTime};

use rackwright_claims::ClaimSight;
use rackwright_mesh::status::bounded;
use rackwright_proto::maintenance::v1::{
    ClaimSpec, ClaimState, Drain, DrainMode, DrainOptions, Report, Timing,
};
use rackwright_proto::network::v1::{Membership, Progress};
use rackwright_proto::owner_for_rollout;
use rackwright_store::Known;
use rackwright_store::reconcile::Next;

use super::{Facts, Step, release};
use crate::agents::Presence;
use crate::maintenance::claim_on;
use crate::record::{Grant, NodeRecord, Setback, Turn};

/// Thousands of claims may wait for days, and each renewal is a write.
const LEASE_IN_THE_QUEUE: Duration = Duration::from_hours(3);
const LEASE_IN_A_WINDOW: Duration = Duration::from_mins(10);
/// A write to sysfs can block for good, and the node's slot must not go with it.
const LONGEST_TURN: Duration = Duration::from_mins(30);
/// No node is drained for an agent that has been away for longer than a restart of its pod takes.
pub const ABSENCE_OUTSIDE_A_WINDOW: Duration = Duration::from_mins(1);
/// Longer than a slow server takes to boot.
const ABSENCE_IN_A_WINDOW: Duration = Duration::from_mins(30);
const PAUSE_AFTER_SETBACK: Duration = Duration::from_mins(5);
/// A failed window frees its slot, so a rollout gets this long to hold its other hosts first.
const NOTICE_TO_A_ROLLOUT: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, PartialEq)]
enum Need {
    Drain,
    Reboot,
}

struct Draft<'a> {
    node: &'a mut NodeRecord,
    facts: &'a Facts<'a>,
}

pub fn follow(node: &mut NodeRecord, facts: &Facts<'_>) -> Next<Step> {
    if let Some(report) = &node.report {
        node.status.plugin_restart_id = report.change_id.clone();
    }
    let layout_id = &node.layout_id;
    node.setback
        .take_if(|it| it.layout_id != *layout_id || it.retry_at.is_some_and(|at| at <= facts.now));
    let mut draft = Draft { node, facts };
    let claim = match &facts.claim {
        // The window may end meanwhile, and the pods come back.
        Known::Unknown => {
            draft.node.grant = draft.standing_grant();
            None
        }
        Known::Absent => draft.without_claim(),
        Known::Present(claim) => draft.with_claim(claim),
    };
    draft.show(claim.as_ref().map(|(step, _)| step));
    let changes = [ABSENCE_OUTSIDE_A_WINDOW, ABSENCE_IN_A_WINDOW]
        .map(|time| draft.away_since().map(|since| since + time));
    let look_at = changes.into_iter().chain([
        draft.node.setback.as_ref().and_then(|it| it.retry_at),
        draft.node.grant.as_ref().and_then(|it| it.deadline),
        facts.assignment.and_then(|assignment| release::patience_ends(assignment, facts)),
    ]);
    let look_at = look_at.flatten().filter(|at| *at > facts.now).min();
    facts.next(draft.restarter_step().into_iter().chain(claim), look_at)
}

impl Draft<'_> {
    fn away_since(&self) -> Option<SystemTime> {
        match self.facts.agent {
            Presence::Away(since) if self.node.report.is_some() => {
                Some(since.unwrap_or(self.facts.started))
            }
            _ => None,
        }
    }

    fn is_away_for(&self, time: Duration) -> bool {
        self.away_since().is_some_and(|since| self.facts.now >= since + time)
    }

    fn progress(&self) -> Option<Progress> {
        self.node.current_report().map(|report| report.progress())
    }

    fn need(&self) -> Option<Need> {
        match self.progress()? {
            Progress::NeedsDrain => Some(Need::Drain),
            Progress::NeedsReboot | Progress::Staged => Some(Need::Reboot),
            _ => None,
        }
    }

    fn skips_drains(&self) -> bool {
        self.facts.rulebook.skips_drains()
    }

    /// When the node's assignment failed, if it has.
    fn failed_at(&self) -> Option<SystemTime> {
        let ending = self.node.release()?.ending.as_ref();
        ending.filter(|ending| ending.was_begun).map(|ending| ending.at)
    }

    fn now(&self, step: Step) -> Option<(Step, SystemTime)> {
        Some((step, self.facts.now))
    }

    fn standing_grant(&self) -> Option<Grant> {
        self.skips_drains().then(|| Grant {
            turn: Turn::Apply,
            id: "undrained".into(),
            deadline: None,
            is_spent: false,
        })
    }

    fn without_claim(&mut self) -> Option<(Step, SystemTime)> {
        self.node.grant = self.standing_grant();
        let may_file = self.facts.agent == Presence::Connected
            && self.node.setback.is_none()
            && self.failed_at().is_none()
            && self.facts.rulebook.manages(self.node) == Some(true);
        self.now(Step::FileClaim(self.wanted_claim().filter(|_| may_file)?.into()))
    }

    fn wanted_claim(&self) -> Option<ClaimSpec> {
        let need = self.need().filter(|need| *need == Need::Reboot || !self.skips_drains())?;
        let options = Some(DrainOptions {
            force: true,
            delete_empty_dir_data: true,
            ..DrainOptions::default()
        });
        let drain = match need {
            _ if self.skips_drains() => Drain { mode: DrainMode::Skip.into(), ..Drain::default() },
            Need::Reboot => Drain { options, ..Drain::default() },
            Need::Drain => Drain {
                options,
                resource_name_patterns: vec![rackwright_rules::sriov::resource_pattern(
                    self.facts.resource_prefix,
                )],
                evict_daemon_set_pods: true,
                ..Drain::default()
            },
        };
        let why = self.node.current_report().map_or("", |report| &report.message);
        // If maintenance loses its store, this claim may be back before the rollout's.
        let leader = self.facts.assignment.map(|it| owner_for_rollout(&it.spec.rollout));
        Some(ClaimSpec {
            expected_owners: leader.into_iter().collect(),
            reason: bounded(format!("SR-IOV: {why}")),
            drain: Some(drain),
            reboot: need == Need::Reboot,
            timing: if need == Need::Reboot { Timing::BeforeReboot } else { Timing::AfterReboot }
                .into(),
            lease: LEASE_IN_THE_QUEUE.try_into().ok(),
            pool_group: rackwright_rules::sriov::POOL_GROUP.into(),
            ..claim_on(&self.node.metadata.name)
        })
    }

    fn with_claim(&mut self, claim: &ClaimSight) -> Option<(Step, SystemTime)> {
        self.node.grant = self.grant_under(claim);
        if self.node.grant.is_some() {
            self.node.last_turn.clone_from(&claim.uid);
        }
        if self.node.grant.as_ref().is_some_and(|grant| grant.turn == Turn::Stage) {
            self.node.staged_layout = self.node.layout_id.clone();
        }
        let deadline = self.node.grant.as_ref().and_then(|grant| grant.deadline);
        if deadline.is_some_and(|deadline| self.facts.now >= deadline) {
            let cause = "the agent has not finished within 30 minutes".to_owned();
            let layout_id = self.node.layout_id.clone();
            self.node.setback = Some(Setback { layout_id, cause: cause.clone(), retry_at: None });
            return self.now(Step::ReportClaim {
                report: Report::Failed,
                reboots: claim.reboots,
                message: cause,
            });
        }
        let grant = self.node.grant.as_ref();
        let answer = self
            .node
            .current_report()
            .filter(|it| grant.is_some_and(|grant| grant.id == it.permit_id));
        let report = |report, message| {
            self.now(Step::ReportClaim { report, reboots: claim.reboots, message })
        };
        let is_at_work = grant.is_some()
            && self.node.report.as_ref().is_some_and(|it| it.progress() == Progress::Working);
        let is_settled = matches!(self.progress(), Some(Progress::Succeeded | Progress::Failed));
        match (claim.state, answer.map(|answer| (answer.progress(), &answer.message))) {
            (ClaimState::Failed | ClaimState::Expired | ClaimState::Denied, _) => {
                let retry_at = (claim.state != ClaimState::Denied)
                    .then(|| self.facts.now + PAUSE_AFTER_SETBACK);
                let (layout_id, cause) = (self.node.layout_id.clone(), claim.message.clone());
                self.node.setback.get_or_insert(Setback { layout_id, cause, retry_at });
                self.now(Step::ReleaseClaim)
            }
            (ClaimState::Done, _) => self.now(Step::ReleaseClaim),
            _ if self.node.status.membership() == Membership::Unmanaged && !is_at_work => {
                self.now(Step::ReleaseClaim)
            }
            (ClaimState::Queued | ClaimState::Unspecified, _) => match self.wanted_claim() {
                _ if self.is_away_for(ABSENCE_OUTSIDE_A_WINDOW) => self.now(Step::ReleaseClaim),
                Some(wanted) if wanted != *claim.spec => self.now(Step::FileClaim(wanted.into())),
                None if is_settled || self.need().is_some() => self.now(Step::ReleaseClaim),
                _ => self.renew(claim),
            },
            _ if grant.is_some_and(|grant| grant.is_spent) => {
                report(Report::Verified, String::new())
            }
            (_, Some((Progress::Failed, cause))) => {
                let (step, now) = report(Report::Failed, bounded(cause.clone()))?;
                Some((step, self.failed_at().map_or(now, |at| at + NOTICE_TO_A_ROLLOUT)))
            }
            (ClaimState::Working, Some((Progress::Staged, _))) => {
                report(Report::Staged, String::new())
            }
            // The layout has changed, and needs no reboot any more, or needs one after all.
            (ClaimState::Working, Some((Progress::Succeeded, _)))
            | (ClaimState::Verifying, Some((Progress::NeedsReboot | Progress::Staged, _))) => {
                self.now(Step::ReleaseClaim)
            }
            (ClaimState::Waiting, _) if is_settled && self.node.last_turn != claim.uid => {
                self.now(Step::ReleaseClaim)
            }
            _ if self.is_away_for(ABSENCE_IN_A_WINDOW) => None,
            _ => self.renew(claim),
        }
    }

    fn grant_under(&self, claim: &ClaimSight) -> Option<Grant> {
        let has_rebooted = claim.spec.reboot
            && claim.reboots > 0
            && self.node.staged_layout == self.node.layout_id;
        let turn = match claim.state {
            ClaimState::Working => Turn::Stage,
            ClaimState::Verifying if has_rebooted => Turn::Finish,
            ClaimState::Verifying => Turn::Apply,
            _ => return None,
        };
        let id = format!("{}-{turn:?}-{}", claim.uid, claim.reboots);
        let known = self.node.grant.clone().filter(|grant| grant.id == id);
        let is_spent = known.as_ref().is_some_and(|grant| grant.is_spent)
            || turn != Turn::Stage
                && self
                    .node
                    .current_report()
                    .is_some_and(|it| it.permit_id == id && it.progress() == Progress::Succeeded);
        let deadline = known.map_or(Some(self.facts.now + LONGEST_TURN), |grant| grant.deadline);
        Some(Grant { turn, id, deadline, is_spent })
    }

    fn renew(&self, claim: &ClaimSight) -> Option<(Step, SystemTime)> {
        let lease = if claim.is_queued() { LEASE_IN_THE_QUEUE } else { LEASE_IN_A_WINDOW };
        let step = Step::FileClaim(
            ClaimSpec { lease: lease.try_into().ok(), ..ClaimSpec::clone(&claim.spec) }.into(),
        );
        let filed = self.facts.last_call(&step).filter(|call| call.failure.is_none());
        let due = filed.map_or(self.facts.now, |call| call.at + lease / 3);
        Some((step, due))
    }

    /// An agent that is away may only be restarting, which is when maintenance needs it most.
    fn restarter_step(&self) -> Option<(Step, SystemTime)> {
        let is_managed = self.node.status.membership() != Membership::Unmanaged;
        let report = self
            .node
            .report
            .as_ref()
            .filter(|_| is_managed && !self.is_away_for(ABSENCE_IN_A_WINDOW));
        match (&self.facts.restarter, report) {
            (Known::Present(known), Some(report)) if known.restarted_id == report.restarted_id => {
                None
            }
            (Known::Present(_) | Known::Absent, Some(report)) => {
                self.now(Step::OfferRestarts { restarted_id: report.restarted_id.clone() })
            }
            (Known::Present(_), None) if self.node.report.is_some() => {
                self.now(Step::WithdrawRestarts)
            }
            _ => None,
        }
    }

    fn show(&mut self, step: Option<&Step>) {
        let why = self.node.current_report().map_or("", |report| &report.message);
        let refusal = step.and_then(|step| self.facts.last_call(step)?.failure.as_ref());
        let obstacle = match (&self.facts.claim, &self.node.setback, refusal) {
            (_, Some(Setback { cause, retry_at: None, .. }), _) => {
                format!("{cause}; waiting for another layout")
            }
            (_, Some(Setback { cause, .. }), _) => format!("{cause}; waiting to try again"),
            (_, _, Some(refusal)) => refusal.clone(),
            (Known::Present(claim), ..) if !claim.message.is_empty() => claim.message.clone(),
            _ => "waiting for the maintenance service".into(),
        };
        self.node.status.activity = match self.progress() {
            _ if self.node.report.is_none()
                || self.node.status.membership() == Membership::Unmanaged =>
            {
                String::new()
            }
            Some(Progress::Staged) => "waiting for the restart".into(),
            _ if self.is_away_for(ABSENCE_OUTSIDE_A_WINDOW) => "its agent is not connected".into(),
            Some(Progress::Unspecified | Progress::Succeeded | Progress::Failed) => String::new(),
            Some(Progress::NeedsDrain) if self.node.grant.as_ref().is_none_or(|it| it.is_spent) => {
                format!("needs a drain ({why}): {obstacle}")
            }
            Some(Progress::NeedsReboot) => format!("needs a reboot ({why}): {obstacle}"),
            _ => "configuring its NICs".into(),
        };
    }
}
