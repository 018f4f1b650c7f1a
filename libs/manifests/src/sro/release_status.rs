//! The conditions of a SpecialResource.

use std::time::SystemTime;

use rackwright_proto::chart::v1::{Phase, Reason, Release};

use super::SpecialResourceStatus;
use crate::kubernetes::{Truth, Verdict, merge_conditions, time};

const READY: &str = "Ready";
const PROGRESSING: &str = "Progressing";
const ERRORED: &str = "Errored";

/// What `previous` should become. `None` if the release has no news for it.
pub fn release_status(
    release: &Release,
    previous: &SpecialResourceStatus,
    now: SystemTime,
) -> Option<SpecialResourceStatus> {
    let generation = release.metadata.as_ref()?.generation;
    let status = release.status.as_ref().filter(|it| it.observed_generation >= generation)?;
    let errored = |reason| (ERRORED, reason, status.message.clone());
    let (holds, reason, message) = match (status.phase(), status.reason()) {
        (Phase::Unspecified | Phase::Unmanaged | Phase::Removed, _) => return None,
        (Phase::Ready, _) => (READY, "Success", String::new()),
        (Phase::Progressing, Reason::HandlingState) => {
            (PROGRESSING, "HandlingState", format!("Working on: {}", status.template))
        }
        (Phase::Progressing, Reason::MarkedForDeletion) => {
            (PROGRESSING, "MarkedForDeletion", "CR is marked for deletion".into())
        }
        // A service that has lost its store is only finding out what is known here. A wait has a message.
        (Phase::Progressing, _) if status.message.is_empty() && is_ready(previous, generation) => {
            return None;
        }
        (Phase::Progressing, _) => (PROGRESSING, PROGRESSING, PROGRESSING.into()),
        (Phase::Errored, Reason::ChartFailure) => errored("ChartFailure"),
        (Phase::Errored, Reason::DependencyChartFailure) => errored("DependencyChartFailure"),
        (Phase::Errored, _) => errored("FailedToDeployChart"),
    };
    let others_reason = match holds {
        READY => "SpecialResourceIsReady",
        ERRORED => "ErrorHasOccurred",
        _ => PROGRESSING,
    };
    let verdict = |type_| {
        if type_ == holds {
            return Verdict { type_, truth: Truth::True, reason, message: message.clone() };
        }
        let waits = (type_, holds) == (READY, PROGRESSING);
        let message = if waits { status.message.clone() } else { String::new() };
        Verdict { type_, truth: Truth::False, reason: others_reason, message }
    };
    let verdicts = [READY, PROGRESSING, ERRORED].map(verdict);
    Some(SpecialResourceStatus {
        state: format!("{holds}: {message}"),
        conditions: merge_conditions(&previous.conditions, verdicts, generation, &time::at(now)),
    })
}

/// The special resource operator names no generation in its conditions.
fn is_ready(status: &SpecialResourceStatus, generation: i64) -> bool {
    status.conditions.iter().any(|condition| {
        condition.type_ == READY
            && condition.status == Truth::True.into()
            && [0, generation].contains(&condition.observed_generation)
    })
}
