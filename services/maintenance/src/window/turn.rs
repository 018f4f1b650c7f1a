//! What a window means for one of its claims.

use rackwright_proto::maintenance::v1::{ClaimState, Participant, Report, Timing, WindowPhase};

use crate::record::WindowRecord;

pub fn timing(participant: &Participant) -> Timing {
    participant.spec.as_ref().map_or(Timing::Never, |spec| spec.timing())
}

/// Whether the reboot, or the end of the work, still waits for this participant.
pub fn has_to_stage(participant: &Participant) -> bool {
    !matches!(timing(participant), Timing::AfterReboot | Timing::Never)
        && participant.report() == Report::Unspecified
}

pub fn has_to_verify(participant: &Participant) -> bool {
    timing(participant) != Timing::Never
        && matches!(participant.report(), Report::Unspecified | Report::Staged)
}

pub fn turn_of(window: &WindowRecord, participant: &Participant) -> (ClaimState, String) {
    let status = &window.status;
    let undisturbed = window.inbox.doomed.is_none();
    match status.phase() {
        _ if !status.failure.is_empty() => (ClaimState::Failed, status.failure.clone()),
        WindowPhase::Done => (ClaimState::Done, String::new()),
        WindowPhase::Draining | WindowPhase::Working
            if undisturbed && participant.drained && has_to_stage(participant) =>
        {
            (ClaimState::Working, String::new())
        }
        WindowPhase::Verifying
            if undisturbed && window.node_is_back && has_to_verify(participant) =>
        {
            (ClaimState::Verifying, String::new())
        }
        _ => (ClaimState::Waiting, status.message.clone()),
    }
}
