//! The decisions on mirrors and claims, free of any call.

use rackwright_manifests::rackwright::MaintenanceWindow;
use rackwright_manifests::repairman::RequestState;
use rackwright_proto::Named;
use rackwright_proto::maintenance::v1::{Claim, ClaimState, Window, WindowPhase};
use rackwright_store::Key;

pub fn key_of(resource: &impl Named) -> Key {
    resource.metadata().map_or_else(|| Key::new("", ""), Key::of)
}

#[derive(Debug, PartialEq)]
pub enum MirrorStep {
    /// The mirror knows better than the service.
    Adopt,
    Create,
    /// The window waits for this.
    Replace,
    /// Only its progress has changed.
    Refresh,
    Keep,
    Remove,
}

/// `wanted` is the mirror of the window as the service holds it.
pub fn mirror_step(wanted: &MaintenanceWindow, mirror: Option<&MaintenanceWindow>) -> MirrorStep {
    let phase = wanted.status.as_ref().and_then(|status| status.phase.known());
    match mirror {
        Some(mirror) if checkpoint(mirror) > checkpoint(wanted) => MirrorStep::Adopt,
        _ if phase == Some(WindowPhase::Done) => MirrorStep::Remove,
        None => MirrorStep::Create,
        Some(mirror) if checkpoint(mirror) < checkpoint(wanted) => MirrorStep::Replace,
        Some(mirror) if mirror.spec != wanted.spec || mirror.status != wanted.status => {
            MirrorStep::Refresh
        }
        Some(_) => MirrorStep::Keep,
    }
}

pub fn checkpoint(mirror: &MaintenanceWindow) -> i64 {
    mirror.status.as_ref().map_or(0, |status| status.checkpoint)
}

/// Whether the mirror would bring back a slot that the window has given up.
pub fn overstates(mirror: &MaintenanceWindow, window: &Window) -> bool {
    let over = |phase| matches!(phase, WindowPhase::Released | WindowPhase::Done);
    let mirrored = mirror.status.as_ref().and_then(|status| status.phase.known());
    over(phase_of(window)) && !mirrored.is_some_and(over)
}

pub fn phase_of(window: &Window) -> WindowPhase {
    window.status.as_ref().map(|status| status.phase()).unwrap_or_default()
}

pub fn state_of(claim: &Claim) -> ClaimState {
    claim.status.as_ref().map(|status| status.state()).unwrap_or_default()
}

pub fn message_of(claim: &Claim) -> &str {
    claim.status.as_ref().map_or("", |status| &status.message)
}

pub fn has_ended(claim: &Claim) -> bool {
    use ClaimState::{Denied, Done, Expired, Failed};
    matches!(state_of(claim), Done | Failed | Denied | Expired)
}

pub fn was_granted(claim: &Claim) -> bool {
    claim.spec.as_ref().is_some_and(|spec| spec.already_granted)
}

pub fn is_granted(state: RequestState) -> bool {
    matches!(state, RequestState::Approved | RequestState::InProgress)
}

pub fn asks_the_same(held: &Claim, wanted: &Claim) -> bool {
    let version = |claim: &Claim| {
        claim.metadata.as_ref().map(|it| (it.generation, it.labels.clone(), it.annotations.clone()))
    };
    held.spec == wanted.spec && version(held) == version(wanted)
}

#[derive(Debug, PartialEq)]
pub enum RequestStep {
    /// Its client has put it back to Pending.
    Requeue,
    /// Its claim has ended while it was approved.
    Complete,
    /// Its claim has ended before that. The claim is kept, so that it is not filed again.
    GiveUp,
    Approve,
    Wait,
    /// It is with its client.
    Keep,
}

/// The claim remembers that the request was approved, as the gateway itself keeps nothing.
pub fn request_step(state: RequestState, claim: &Claim) -> RequestStep {
    match (is_granted(state), has_ended(claim)) {
        (true, true) => RequestStep::Complete,
        (true, false) => RequestStep::Keep,
        (false, _) if was_granted(claim) => RequestStep::Requeue,
        (false, true) => RequestStep::GiveUp,
        (false, false) if state_of(claim) == ClaimState::Working => RequestStep::Approve,
        (false, false) => RequestStep::Wait,
    }
}

/// Whether the service counts an approved request, or will before it grants another.
pub fn is_counted(claim: &Claim, window: Option<&Window>) -> bool {
    use WindowPhase::{Approved, Draining, Working};
    match state_of(claim) {
        ClaimState::Unspecified | ClaimState::Queued => was_granted(claim),
        _ if has_ended(claim) => false,
        _ => window.is_some_and(|window| matches!(phase_of(window), Approved | Draining | Working)),
    }
}

/// Whether `window` has yet to give `node` back after the release of the claim with this UID.
/// One that goes on for other claims is theirs.
pub fn is_giving_back(window: &Window, node: &str, uid: &str) -> bool {
    let target = window.spec.as_ref().and_then(|spec| spec.target.as_ref()?.node.as_ref());
    let on_node = target.is_some_and(|it| Key::new(&it.cluster, &it.name) == Key::new("", node));
    let mut participants = window.status.iter().flat_map(|status| &status.participants);
    on_node
        && phase_of(window) != WindowPhase::Done
        && participants.all(|it| it.metadata.as_ref().is_some_and(|claim| claim.uid == uid))
}

/// What a claim waits for, without the holders of the slots, who change with every grant.
pub fn cause_of_wait(message: &str) -> &str {
    message.split_once(": ").map_or(message, |(cause, _)| cause)
}
