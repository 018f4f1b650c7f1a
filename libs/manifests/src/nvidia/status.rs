//! The status of a NodeMaintenance.

use std::time::SystemTime;

use rackwright_proto::maintenance::v1::{
    Claim, ClaimState, DrainStatus, Window, WindowPhase, WindowStatus,
};

use super::keys::*;
use super::{DrainProgress, NodeMaintenance, NodeMaintenanceStatus};
use crate::kubernetes::{Truth, Verdict, merge_conditions, time};

/// The next status of `maintenance`. The requestor's own conditions stay as they are.
pub fn status_from_claim(
    maintenance: &NodeMaintenance,
    claim: &Claim,
    window: Option<&Window>,
    now: SystemTime,
) -> NodeMaintenanceStatus {
    let mut status = maintenance.status.clone().unwrap_or_default();
    let claim = claim.status.clone().unwrap_or_default();
    let window = window.and_then(|window| window.status.as_ref());
    let reason = match claim.state() {
        ClaimState::Unspecified | ClaimState::Queued => PENDING_REASON,
        ClaimState::Waiting => preparation(maintenance, window),
        ClaimState::Working | ClaimState::Verifying if maintenance.requestor_failed() => {
            REQUESTOR_FAILED_REASON
        }
        ClaimState::Working | ClaimState::Verifying => READY_REASON,
        // Also when it is done: the node was taken back while the request still stood.
        ClaimState::Done | ClaimState::Failed | ClaimState::Denied | ClaimState::Expired => {
            FAILED_REASON
        }
    };
    let verdict = |type_, truth| Verdict { type_, truth, reason, message: claim.message.clone() };
    let ready = if reason == READY_REASON { Truth::True } else { Truth::False };
    let mut verdicts = vec![verdict(READY_CONDITION, ready)];
    if reason == FAILED_REASON {
        verdicts.push(verdict(FAILED_CONDITION, Truth::True));
    } else {
        status.conditions.retain(|it| it.type_ != FAILED_CONDITION || it.reason != FAILED_REASON);
    }
    let generation = maintenance.metadata.generation.unwrap_or_default();
    status.conditions = merge_conditions(&status.conditions, verdicts, generation, &time::at(now));

    if let Some(drain) = window.and_then(|window| window.drain.as_ref()) {
        status.wait_for_completion.clone_from(&drain.waiting_for_completion);
        status.drain = maintenance.spec.drain_spec.as_ref().map(|_| progress(drain));
    }
    status
}

fn preparation(maintenance: &NodeMaintenance, window: Option<&WindowStatus>) -> &'static str {
    let begun = |window: &&WindowStatus| window.phase() != WindowPhase::Approved;
    match window.filter(begun).map(|window| &window.drain) {
        None => SCHEDULED_REASON,
        Some(None) => CORDON_REASON,
        Some(Some(drain)) if !drain.waiting_for_completion.is_empty() => WAIT_FOR_PODS_REASON,
        Some(Some(_)) if maintenance.spec.drain_spec.is_some() => DRAINING_REASON,
        Some(Some(_)) => CORDON_REASON,
    }
}

fn progress(drain: &DrainStatus) -> DrainProgress {
    let count = |count: u64| i32::try_from(count).unwrap_or(i32::MAX);
    let gone = u64::from(drain.eviction_pods.saturating_sub(drain.remaining_pods));
    DrainProgress {
        total_pods: count(drain.total_pods.into()),
        eviction_pods: count(drain.eviction_pods.into()),
        drain_progress: count((gone * 100).checked_div(drain.eviction_pods.into()).unwrap_or(100)),
        wait_for_eviction: drain.waiting_for_eviction.clone(),
    }
}
