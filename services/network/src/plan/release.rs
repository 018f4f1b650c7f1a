//! One node under its assignment: offering it the new versions, keeping them or taking them back,
//! and telling how far it has come.
//!
//! Only the agent knows for sure what a layout needs, so it is sent the new one before the window.
//! That is an offer, which becomes the node's own once the agent has had its turn or needed none.

use std::time::SystemTime;

use rackwright_mesh::status::bounded;
use rackwright_proto::change::v1::{AssignmentState, AssignmentStatus, Disruption, Held};
use rackwright_proto::network::v1::{Membership, Progress, SyncState};
use rackwright_store::{Known, Proto};

use super::window::ABSENCE_OUTSIDE_A_WINDOW;
use super::{Facts, held, layout};
use crate::agents::Presence;
use crate::holds::{Ending, Release};
use crate::maintenance::OWNER;
use crate::preview::needs;
use crate::record::{AssignmentRecord, NodeRecord, Turn};
use crate::rulebook::Rulebook;

const AGENT_AWAY: &str = "its agent is not connected";

/// Comes before the layout is worked out, so the report, grant and setback are of the last one.
pub fn advance(node: &mut NodeRecord, facts: &Facts<'_>) {
    held::take_note(node, facts.rulebook);
    let known = node.holds.as_mut().and_then(|holds| holds.release.take());
    let mut release = facts.assignment.map(|assignment| Release::under(assignment, known));
    if let Some(release) = release.as_mut().filter(|it| it.is_involved && it.ending.is_none()) {
        let ending = |cause| Ending { was_begun: true, cause, at: facts.now };
        release.ending = failure(node, facts).map(ending);
    }
    let stands = release.as_ref().is_some_and(|it| it.is_begun && it.ending.is_none());
    settle_offers(node, facts, stands);

    let Some((assignment, mut release)) = facts.assignment.zip(release) else { return };
    if release.ending.is_none() {
        let outcome = if release.is_begun {
            check_presence(node, assignment, facts)
        } else {
            begin(node, &mut release, assignment, facts)
        };
        release.ending =
            outcome.err().map(|cause| Ending { was_begun: false, cause, at: facts.now });
        if release.ending.is_some() {
            settle_offers(node, facts, false);
        }
    }
    node.holds.get_or_insert_default().release = Some(release);
}

/// Comes last, and only tells.
pub fn report(node: &mut NodeRecord, facts: &Facts<'_>) {
    let Some(assignment) = facts.assignment else { return };
    let known = node.holds.as_mut().and_then(|holds| holds.release.take());
    let mut release = Release::under(assignment, known);
    let status = status(node, &release, facts);
    release.status = Proto(AssignmentStatus { observed_generation: release.generation, ..status });
    node.holds.get_or_insert_default().release = Some(release);
}

/// Why these are not the versions that the service has.
pub fn mismatch(assignment: &AssignmentRecord, rulebook: &Rulebook) -> Option<String> {
    assignment.spec.policies.iter().find_map(|Held { name, digest }| {
        let rollout = &assignment.spec.rollout;
        match (rulebook.digest_of(name), rulebook.held(name)) {
            (None, _) => Some(format!("policy {name} is not in effect")),
            (Some(own), _) if own != *digest => Some(format!("policy {name} has changed")),
            (_, Some(held)) if held.rollout != *rollout => {
                Some(format!("policy {name} is held for rollout {}, not {rollout}", held.rollout))
            }
            _ => None,
        }
    })
}

impl Release {
    fn under(assignment: &AssignmentRecord, known: Option<Self>) -> Self {
        let (uid, generation) = (assignment.metadata.uid.clone(), assignment.metadata.generation);
        known.filter(|it| it.is_of(assignment)).unwrap_or(Self {
            uid,
            generation,
            ..Self::default()
        })
    }

    pub fn is_of(&self, assignment: &AssignmentRecord) -> bool {
        self.uid == assignment.metadata.uid && self.generation == assignment.metadata.generation
    }
}

fn failure(node: &NodeRecord, facts: &Facts<'_>) -> Option<String> {
    match node.current_report().map(|report| (report.progress(), report)) {
        Some((Progress::Failed, report)) if facts.has_reported => Some(report.message.clone()),
        // A window that fails afterwards is another's failure.
        Some((Progress::Succeeded, _)) => None,
        _ => node.setback.as_ref().map(|setback| setback.cause.clone()),
    }
}

fn has_window(facts: &Facts<'_>) -> bool {
    facts.claim.present().is_some_and(|claim| claim.has_window())
}

fn settle_offers(node: &mut NodeRecord, facts: &Facts<'_>, stands: bool) {
    let progress = node.current_report().map(|report| report.progress());
    let in_turn = node.grant.as_ref().filter(|grant| grant.deadline.is_some() && !grant.is_spent);
    let is_changed =
        progress == Some(Progress::Succeeded) || in_turn.is_some_and(|it| it.turn != Turn::Stage);
    // Taking back what the agent is just doing would cost a second change, and perhaps a drain.
    let is_at_work = facts.agent == Presence::Connected
        && !node.nics().is_empty()
        && matches!(progress, None | Some(Progress::Working));
    let may_be_staged = match &facts.claim {
        Known::Unknown => node.staged_layout == node.layout_id,
        Known::Absent => false,
        Known::Present(claim) => claim.has_window() && claim.uid == node.last_turn,
    };
    let has_no_nics = node.nics().is_empty() && node.status.layout.is_none();
    let Some(holds) = &mut node.holds else { return };
    if is_changed || has_no_nics {
        holds.keep_offers();
    } else if !stands && !is_at_work && !may_be_staged {
        holds.withdraw_offers();
    }
}

/// Releases the node as soon as its agent can say what that needs. An error refuses the assignment.
fn begin(
    node: &mut NodeRecord,
    release: &mut Release,
    assignment: &AssignmentRecord,
    facts: &Facts<'_>,
) -> Result<(), String> {
    let rulebook = facts.rulebook;
    mismatch(assignment, rulebook).map_or(Ok(()), Err)?;
    let is_named = |name: &str| assignment.spec.policies.iter().any(|it| it.name == name);
    let mut policies = rulebook.policies.iter().filter(|it| is_named(&it.name));
    let named = || rulebook.held.iter().filter(|held| is_named(&held.name));
    let is_behind = named().any(|held| {
        node.kept().iter().any(|kept| kept.policy == held.name && !kept.had.is(&held.version))
    });
    let has_nics = !node.nics().is_empty() || node.known_layout().is_some();
    if !(is_behind || has_nics && policies.any(|policy| node.is_selected_by(&policy.spec))) {
        release.is_begun = true;
        return Ok(());
    }
    if !facts.has_reported {
        let is_gone = is_behind && has_stayed_away(assignment, facts);
        return if is_gone { Err(AGENT_AWAY.into()) } else { Ok(()) };
    }
    // A claim that has ended is of an earlier attempt, and about to be released.
    let is_clear = facts.claim == Known::Absent
        || facts.claim.present().is_some_and(|claim| claim.is_queued() || claim.has_window());
    if !is_clear {
        return Ok(());
    }

    let mut released = node.clone();
    named().for_each(|held| held::offer(&mut released, held));
    layout::lay_out(&mut released, rulebook);
    if let Some((_, cause)) = layout::standstill(&released, rulebook).filter(|_| is_behind) {
        return Err(cause);
    }
    let problems = needs::of(node, &released, rulebook).problems;
    if !problems.is_empty() {
        return Err(problems.join("; "));
    }
    named().for_each(|held| held::offer(node, held));
    let has_failed = node.report.as_ref().is_some_and(|it| it.progress() == Progress::Failed);
    if has_failed || node.setback.is_some() {
        node.holds.get_or_insert_default().attempt =
            format!("{}-{}", release.uid, release.generation);
    }
    (release.is_begun, release.is_involved) = (true, true);
    Ok(())
}

/// An agent that leaves before its window has its claim withdrawn, and the others must not wait.
fn check_presence(
    node: &NodeRecord,
    assignment: &AssignmentRecord,
    facts: &Facts<'_>,
) -> Result<(), String> {
    let is_queued = facts.claim != Known::Unknown && !has_window(facts);
    let has_offers = node.holds.as_ref().is_some_and(|holds| holds.has_offers());
    if has_offers && is_queued && has_stayed_away(assignment, facts) {
        return Err(AGENT_AWAY.into());
    }
    Ok(())
}

fn has_stayed_away(assignment: &AssignmentRecord, facts: &Facts<'_>) -> bool {
    patience_ends(assignment, facts).is_some_and(|end| facts.now >= end)
}

pub fn patience_ends(assignment: &AssignmentRecord, facts: &Facts<'_>) -> Option<SystemTime> {
    let Presence::Away(since) = facts.agent else { return None };
    let made = assignment.metadata.create_time.and_then(|time| time.try_into().ok());
    Some(
        since.unwrap_or(facts.started).max(made.unwrap_or(facts.started))
            + ABSENCE_OUTSIDE_A_WINDOW,
    )
}

pub fn told(state: AssignmentState, message: &str) -> AssignmentStatus {
    AssignmentStatus {
        state: state.into(),
        message: bounded(message.to_owned()),
        ..Default::default()
    }
}

fn status(node: &NodeRecord, release: &Release, facts: &Facts<'_>) -> AssignmentStatus {
    use AssignmentState::{Claimed, Done, Unspecified, Working};

    if facts.rulebook.manages(node).is_none() {
        return told(
            Unspecified,
            "waiting for the gateway and a SriovOperatorConfig named default",
        );
    }
    if node.status.membership() == Membership::Unmanaged {
        return told(Done, "the node's NICs are not managed");
    }
    if let Some(ending) = &release.ending {
        return told(ending.state(), &ending.cause);
    }
    let claim = facts.claim.present().filter(|claim| claim.is_queued() || claim.has_window());
    if release.is_begun && !release.is_involved && claim.is_none() {
        return told(Done, "none of the policies bears on the node");
    }
    let has_succeeded = facts.has_reported && node.sync_state() == SyncState::Succeeded;
    if release.is_begun && has_succeeded {
        return told(Done, "");
    }
    let progress = node.current_report().filter(|_| facts.has_reported).map(|it| it.progress());
    let activity = match node.status.activity.as_str() {
        "" if !facts.has_reported => "waiting for its agent",
        "" if !release.is_begun => "waiting for the maintenance service",
        "" => "waiting for its agent's report",
        activity => activity,
    };
    let Some(claim) = claim.filter(|_| release.is_begun) else {
        let is_at_work = release.is_begun && progress == Some(Progress::Working);
        return told(if is_at_work { Working } else { Unspecified }, activity);
    };
    let state = match progress {
        _ if claim.has_window() => Working,
        Some(Progress::NeedsDrain) if !claim.spec.reboot => Claimed,
        Some(Progress::NeedsReboot | Progress::Staged) if claim.spec.reboot => Claimed,
        _ => return told(Unspecified, activity),
    };
    let disruption = if claim.spec.reboot { Disruption::Reboot } else { Disruption::PartialDrain };
    AssignmentStatus {
        claim_owners: vec![OWNER.into()],
        disruption: disruption.into(),
        ..told(state, activity)
    }
}
