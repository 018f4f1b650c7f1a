//! From what each release's roll has answered to the status of an assignment.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use humantime::format_duration;
use rackwright_mesh::status::bounded;
use rackwright_proto::change::v1::{AssignmentState, AssignmentStatus, Disruption, Held};
use rackwright_store::reconcile::Next;

use super::AssignmentRecord;
use crate::NO_CLUSTER;
use crate::record::ReleaseRecord;
use crate::roll::{Standing, claim_owner};

/// How long a direct read counts, and so the pause after one that failed.
const CONFIRMATION_LASTS: Duration = Duration::from_secs(2);

/// By release, the evidence on which its roll takes the node to be done.
pub type Sighting = BTreeMap<String, String>;

pub struct Confirmation {
    pub sighting: Sighting,
    pub at: SystemTime,
    pub result: Result<(), String>,
}

pub struct Facts<'a> {
    pub now: SystemTime,
    /// Those of the assignment's that exist.
    pub releases: Vec<&'a ReleaseRecord>,
    pub knows_all_releases: bool,
    pub has_cluster: bool,
    pub confirmation: Option<&'a Confirmation>,
    /// How long a driver may take to become ready.
    pub timeout: Duration,
}

pub fn plan(assignment: &mut AssignmentRecord, facts: &Facts<'_>) -> Next<Sighting> {
    if assignment.has_failed() {
        return Next::Rest(None);
    }
    let standings: Vec<_> = (assignment.spec.releases.iter())
        .map(|held| (held.name.clone(), standing(assignment, held, facts)))
        .collect();
    let course = &mut assignment.course;
    let is_ailing = standings.iter().any(|(_, it)| matches!(it, Standing::Ailing(_)));
    course.ailing_since = is_ailing.then(|| course.ailing_since.unwrap_or(facts.now));
    let deadline = course.ailing_since.map(|since| since + facts.timeout);
    let is_overdue = deadline.is_some_and(|it| it <= facts.now);

    let (mut sighting, mut claim_owners, mut parts) = (Sighting::new(), Vec::new(), Vec::new());
    for (release, standing) in standings {
        let (state, cause) = match standing {
            Standing::Done(evidence) => {
                sighting.insert(release, evidence);
                continue;
            }
            Standing::Ailing(cause) if is_overdue => {
                let timeout = format_duration(facts.timeout);
                (AssignmentState::Refused, format!("{cause} after {timeout}"))
            }
            Standing::Pending(cause) | Standing::Ailing(cause) => {
                (AssignmentState::Unspecified, cause)
            }
            Standing::Claimed(cause) => (AssignmentState::Claimed, cause),
            Standing::Working(cause) => (AssignmentState::Working, cause),
            Standing::Refused(cause) => (AssignmentState::Refused, cause),
            Standing::Failed(cause) => (AssignmentState::Failed, cause),
        };
        if matches!(state, AssignmentState::Claimed | AssignmentState::Working) {
            claim_owners.push(claim_owner(&release));
            course.has_claimed = true;
        }
        course.has_begun |= state == AssignmentState::Working;
        parts.push((state, format!("chart {release}: {cause}")));
    }

    let mut next = Next::Rest(deadline.filter(|_| !is_overdue));
    if parts.is_empty() && assignment.status.state() != AssignmentState::Done {
        let is_fresh =
            |it: &&Confirmation| it.sighting == sighting && facts.now < it.at + CONFIRMATION_LASTS;
        match facts.confirmation.filter(is_fresh) {
            None => return Next::Do(sighting),
            Some(Confirmation { result: Ok(()), .. }) => {}
            Some(Confirmation { result: Err(cause), at, .. }) => {
                parts.push((AssignmentState::Unspecified, cause.clone()));
                next = Next::Wait(*at + CONFIRMATION_LASTS);
            }
        }
    }
    parts.sort_by_key(|(state, _)| precedence(*state));
    let state = match parts.first() {
        None => AssignmentState::Done,
        // The node has been drained for it, and must not wait for what may never come.
        Some((AssignmentState::Refused, _)) if course.has_begun => AssignmentState::Failed,
        Some((state, _)) => *state,
    };
    let disruption =
        if claim_owners.is_empty() { Disruption::Unspecified } else { Disruption::Drain };
    *assignment.status = AssignmentStatus {
        observed_generation: assignment.metadata.generation,
        state: state.into(),
        message: bounded(Vec::from_iter(parts.into_iter().map(|(_, it)| it)).join("; ")),
        claim_owners,
        disruption: disruption.into(),
    };
    next
}

/// The first of these that any release is in is the state of the whole.
fn precedence(state: AssignmentState) -> u8 {
    match state {
        AssignmentState::Failed => 0,
        AssignmentState::Refused => 1,
        AssignmentState::Working => 2,
        AssignmentState::Unspecified => 3,
        AssignmentState::Claimed => 4,
        AssignmentState::Done => 5,
    }
}

fn standing(assignment: &AssignmentRecord, held: &Held, facts: &Facts<'_>) -> Standing {
    if !facts.has_cluster {
        return Standing::Refused(NO_CLUSTER.into());
    }
    let Some(release) = facts.releases.iter().find(|it| it.metadata.name == held.name) else {
        return match facts.knows_all_releases {
            true => Standing::Refused("there is no such release".into()),
            false => Standing::Pending("no such release has arrived yet".into()),
        };
    };
    if let Some(cause) = objection(assignment, held, release) {
        return Standing::Refused(cause);
    }
    if release.digest().is_empty() {
        let cause = format!("its drivers are not applied yet. {}", release.status.message);
        return Standing::Pending(cause.trim_end_matches(['.', ' ']).into());
    }
    let answer = release.answers.get(&assignment.metadata.name);
    answer
        .filter(|it| it.assignment == assignment.id())
        .map_or_else(|| Standing::Pending("looking at the node".into()), |it| it.standing.clone())
}

/// Why an assignment does not fit a release, however long it waits.
pub fn objection(
    assignment: &AssignmentRecord,
    held: &Held,
    release: &ReleaseRecord,
) -> Option<String> {
    let (rollout, digest) = (&assignment.spec.rollout, release.digest());
    if !release.is_managed() {
        Some("it is deleted, removed or unmanaged".into())
    } else if release.spec.rollout != *rollout {
        Some(format!("it is not held for the rollout {rollout}"))
    } else if !digest.is_empty() && digest != held.digest {
        Some(format!("it has changed: its digest is {digest}, not {}", held.digest))
    } else {
        None
    }
}
