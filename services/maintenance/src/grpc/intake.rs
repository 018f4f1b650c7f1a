//! What a filing, a report or a mirror makes of the records. Each may arrive twice, or late.

use std::time::SystemTime;

use rackwright_mesh::status;
use rackwright_proto::maintenance::v1::*;
use rackwright_proto::meta::v1::{Metadata, Origin};
use rackwright_store::{Key, Proto};
use tonic::Result;

use super::{check_length, refuse};
use crate::record::{ClaimRecord, Told, WindowInbox, WindowRecord};
use crate::schedule::HOME;

pub fn take_claim(
    metadata: Metadata,
    spec: ClaimSpec,
    current: Option<&ClaimRecord>,
    now: SystemTime,
) -> Result<ClaimRecord> {
    let spec = Proto(spec);
    check_length("spec.hold", &spec.hold)?;
    let violations = rackwright_rules::check_claim(&spec);
    let mut claim =
        ClaimRecord { metadata: Proto(metadata), spec, ..current.cloned().unwrap_or_default() };
    if claim.is_from_kubernetes() {
        claim.inbox.violations = violations.iter().map(ToString::to_string).collect();
    } else if claim.spec.already_granted {
        return Err(status::invalid("spec.already_granted", "is for the gateway only"));
    } else {
        refuse(violations)?;
    }

    match current {
        Some(current) if essence(&current.spec) == essence(&claim.spec) => {}
        Some(current) if !current.is_queued() => {
            return Err(status::unmet(
                "spec",
                "a claim that has left the queue cannot change; release it and file it again",
            ));
        }
        Some(current) if unheld(&current.spec) == unheld(&claim.spec) => {}
        // What was approved is not what is asked for now.
        _ => claim.inbox.approved_by = None,
    }
    // Any edit of a request is a sign of life. The gateway sending it again is not.
    if current.is_none_or(|current| {
        !claim.is_from_kubernetes()
            || current.metadata != claim.metadata
            || current.spec != claim.spec
    }) {
        claim.inbox.renewed = Some(now);
    }
    Ok(claim)
}

/// What a window has acted on.
fn essence(spec: &ClaimSpec) -> ClaimSpec {
    ClaimSpec { lease: None, reason: String::new(), already_granted: false, ..spec.clone() }
}

fn unheld(spec: &ClaimSpec) -> ClaimSpec {
    ClaimSpec { hold: String::new(), ..essence(spec) }
}

pub fn require_live(claim: &ClaimRecord) -> Result<()> {
    if !claim.is_final() {
        return Ok(());
    }
    Err(status::unmet(
        "status.state",
        format!("the claim has ended as {:?}: {}", claim.status.state(), claim.status.message),
    ))
}

pub fn take_report(
    claim: &mut ClaimRecord,
    request: &ReportClaimRequest,
    now: SystemTime,
) -> Result<()> {
    let told = Some(Told {
        report: request.report,
        reboots: request.reboots,
        message: request.message.clone(),
    });
    if claim.inbox.told == told {
        return Ok(());
    }
    require_live(claim)?;
    let state = claim.status.state();
    let in_turn = match request.report() {
        Report::Unspecified => return Err(status::invalid("report", "is required")),
        Report::Failed => !claim.is_queued(),
        _ if claim
            .inbox
            .told
            .as_ref()
            .is_some_and(|told| told.report == i32::from(Report::Failed)) =>
        {
            false
        }
        Report::Staged => state == ClaimState::Working && request.reboots == claim.status.reboots,
        Report::Verified | Report::RebootAgain => {
            state == ClaimState::Verifying && request.reboots == claim.status.reboots
        }
    };
    if !in_turn {
        let cause = format!(
            "{:?} does not fit a claim that is {state:?} after {} reboots",
            request.report(),
            claim.status.reboots
        );
        return Err(status::unmet("report", cause));
    }
    (claim.inbox.told, claim.inbox.renewed) = (told, Some(now));
    Ok(())
}

/// The window and claims to save, unless the mirror is no news. One that is ahead is adopted.
pub fn take_mirror(
    mirror: &Window,
    known: Option<&WindowRecord>,
    now: SystemTime,
    find: impl FnMut(&Key) -> Option<ClaimRecord>,
) -> Option<(WindowRecord, Vec<ClaimRecord>)> {
    let recorded = mirror.status.as_ref().map_or(0, |status| status.checkpoint);
    match known.filter(|known| known.status.checkpoint >= recorded) {
        Some(known) if known.inbox.recorded >= recorded => None,
        Some(known) => {
            let inbox = WindowInbox { recorded, ..known.inbox.clone() };
            Some((WindowRecord { inbox, ..known.clone() }, Vec::new()))
        }
        None => Some(adopt(mirror, now, find)),
    }
}

/// A window, and the claims in it, from its mirror alone.
fn adopt(
    mirror: &Window,
    now: SystemTime,
    mut find: impl FnMut(&Key) -> Option<ClaimRecord>,
) -> (WindowRecord, Vec<ClaimRecord>) {
    let (sent, status) =
        (mirror.metadata.clone().unwrap_or_default(), mirror.status.clone().unwrap_or_default());
    let concluded = status.phase() == WindowPhase::Done;
    let rejoin = |participant: &Participant| {
        let metadata = participant.metadata.clone()?;
        let mut claim = find(&Key::of(&metadata)).unwrap_or_else(|| ClaimRecord {
            metadata: Proto(Metadata { generation: 1, create_time: Some(now.into()), ..metadata }),
            spec: Proto(participant.spec.clone().unwrap_or_default()),
            ..ClaimRecord::default()
        });
        claim.status = Proto(ClaimStatus {
            state: ClaimState::Waiting.into(),
            window: sent.name.clone(),
            ..ClaimStatus::default()
        });
        (claim.inbox.renewed, claim.state_since) = (Some(now), Some(now));
        claim.inbox.told = Some(Told {
            report: participant.report,
            reboots: status.reboots,
            message: String::new(),
        });
        Some(claim)
    };
    let claims = status.participants.iter().filter(|_| !concluded).filter_map(rejoin).collect();
    let window = WindowRecord {
        metadata: Proto(Metadata {
            namespace: HOME.into(),
            origin: Origin::Kubernetes.into(),
            revision: 0,
            ..sent
        }),
        spec: Proto(mirror.spec.clone().unwrap_or_default()),
        inbox: WindowInbox { recorded: status.checkpoint, ..WindowInbox::default() },
        status: Proto(status),
        last_join: Some(now),
        concluded,
        ..WindowRecord::default()
    };
    (window, claims)
}
