//! The two conditions that settings and components share.

use std::time::SystemTime;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use rackwright_proto::firmware::v1 as api;

use crate::kubernetes::{Condition, Truth, VALID_CONDITION, Verdict, merge_conditions, time};
use crate::metal3::keys::CHANGE_DETECTED_CONDITION;

pub(super) struct Reasons {
    pub change: &'static str,
    pub valid: &'static str,
    pub invalid: &'static str,
}

/// The verdict, unless it is about an earlier object of the same name, or about none yet.
pub(super) fn about<'a>(
    object: &ObjectMeta,
    verdict: Option<&'a api::Verdict>,
) -> Option<&'a api::Verdict> {
    verdict.filter(|verdict| verdict.intent_uid == object.uid.as_deref().unwrap_or_default())
}

/// Why work has stopped, or else what is being done.
pub(super) fn progress(report: &api::FirmwareReport) -> Option<&str> {
    [&*report.failure, &*report.activity].into_iter().find(|text| !text.is_empty())
}

pub(super) fn conditions(
    previous: &[Condition],
    verdict: &api::Verdict,
    reasons: Reasons,
    change_message: String,
    now: SystemTime,
) -> Vec<Condition> {
    let truth = |holds| if holds { Truth::True } else { Truth::False };
    let valid = verdict.violations.is_empty();
    let verdicts = [
        Verdict {
            type_: VALID_CONDITION,
            truth: truth(valid),
            reason: if valid { reasons.valid } else { reasons.invalid },
            message: verdict.violations.join("; "),
        },
        Verdict {
            type_: CHANGE_DETECTED_CONDITION,
            truth: truth(verdict.change_detected),
            reason: reasons.change,
            message: change_message,
        },
    ];
    merge_conditions(previous, verdicts, verdict.observed_generation, &time::at(now))
}
