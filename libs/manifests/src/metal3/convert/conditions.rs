//! The conditions of a host.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use rackwright_proto::inventory::v1::{
    Activity, ErrorType, Health, HostState, HostStatus, OperationalStatus,
};

use crate::Spelling;
use crate::kubernetes::Truth::{self, False, True, Unknown};
use crate::kubernetes::{Condition, Verdict, merge_conditions, time};
use crate::metal3::keys::{
    AVAILABLE_CONDITION, HEALTHY_CONDITION, MANAGEABLE_CONDITION, PROGRESSING_CONDITION,
    PROVISIONED_CONDITION, READY_CONDITION,
};

/// Whether a condition holds, and the reason.
type Answer = (Truth, &'static str);

const HEALTH: [(Health, Answer); 3] = [
    (Health::Ok, (True, "Healthy")),
    (Health::Warning, (False, "Warning")),
    (Health::Critical, (False, "CriticalError")),
];

pub(super) fn update(status: &HostStatus, previous: &[Condition]) -> Vec<Condition> {
    let verdict = |type_, (truth, reason), message| Verdict { type_, truth, reason, message };
    let activity = status.activity.as_ref().map(describe).unwrap_or_default();
    let warnings = status.warnings.join("; ");
    let (if_available, if_provisioned) = match provisioned(status) {
        (True, _) => (String::new(), warnings),
        _ => (warnings, String::new()),
    };
    let trouble = [&status.error_message].into_iter().chain(&status.warnings);
    let trouble = Vec::from_iter(trouble.map(String::as_str).filter(|text| !text.is_empty()));
    let verdicts = [
        verdict(MANAGEABLE_CONDITION, manageable(status), String::new()),
        verdict(AVAILABLE_CONDITION, available(status), if_available),
        verdict(PROVISIONED_CONDITION, provisioned(status), if_provisioned),
        verdict(READY_CONDITION, ready(status), trouble.join("; ")),
        verdict(PROGRESSING_CONDITION, progressing(status), activity),
        verdict(HEALTHY_CONDITION, healthy(status, previous), String::new()),
    ];
    let now = status.update_time.and_then(time::from_proto).unwrap_or(Time(Timestamp::UNIX_EPOCH));
    merge_conditions(previous, verdicts, status.observed_generation, &now)
}

pub(super) fn health(conditions: &[Condition]) -> Health {
    let reason = find(conditions, HEALTHY_CONDITION).map(|condition| &*condition.reason);
    let known = HEALTH.into_iter().find(|(_, (_, known))| Some(*known) == reason);
    known.map_or(Health::Unspecified, |(health, _)| health)
}

pub(super) fn observed_generation(conditions: &[Condition]) -> i64 {
    find(conditions, READY_CONDITION).map_or(0, |condition| condition.observed_generation)
}

fn find<'a>(conditions: &'a [Condition], type_: &str) -> Option<&'a Condition> {
    conditions.iter().find(|condition| condition.type_ == type_)
}

fn manageable(status: &HostStatus) -> Answer {
    let failed = status.operational_status() == OperationalStatus::Error;
    match status.state() {
        HostState::Unspecified | HostState::Unmanaged => (False, "NotManaged"),
        HostState::Registering if failed => (False, "RegistrationFailed"),
        HostState::Registering => (False, "Registering"),
        _ if status.error_type() == ErrorType::PowerManagement => (False, "PowerFailure"),
        _ => (True, "Manageable"),
    }
}

fn available(status: &HostStatus) -> Answer {
    match status.state() {
        HostState::Available => (True, "Available"),
        _ => (False, "NotAvailable"),
    }
}

fn provisioned(status: &HostStatus) -> Answer {
    match status.state() {
        HostState::Provisioned | HostState::ExternallyProvisioned => (True, "Provisioned"),
        _ => (False, "NotProvisioned"),
    }
}

fn ready(status: &HostStatus) -> Answer {
    match status.operational_status() {
        OperationalStatus::Error => (False, "Error"),
        OperationalStatus::Servicing => (False, "Servicing"),
        OperationalStatus::Detached => (False, "Detached"),
        _ => provisioned(status),
    }
}

fn progressing(status: &HostStatus) -> Answer {
    match status.state() {
        _ if status.operational_status() == OperationalStatus::Detached => (False, "Detached"),
        HostState::Registering => (True, "Registering"),
        HostState::Inspecting => (True, "Inspecting"),
        HostState::Preparing => (True, "Preparing"),
        HostState::Provisioning => (True, "Provisioning"),
        HostState::Deprovisioning => (True, "Deprovisioning"),
        HostState::PoweringOffBeforeDelete => (True, "PoweringOffBeforeDelete"),
        HostState::Deleting => (True, "Deleting"),
        HostState::Unspecified
        | HostState::Unmanaged
        | HostState::Available
        | HostState::Provisioned
        | HostState::ExternallyProvisioned => (False, "NotProgressing"),
    }
}

/// With no new reading, the last one stands.
fn healthy(status: &HostStatus, previous: &[Condition]) -> Answer {
    let latest = match status.health() {
        Health::Unspecified => health(previous),
        reading => reading,
    };
    let known = HEALTH.into_iter().find(|(health, _)| *health == latest);
    known.map_or((Unknown, "Unknown"), |(_, answer)| answer)
}

/// Such as `writing image: writing /dev/sda (40%)`.
fn describe(activity: &Activity) -> String {
    let (step, message) = (activity.step().spelling(), &activity.message);
    let text = match message.as_str() {
        "" => step.into(),
        _ if message.starts_with(step) => message.clone(),
        _ => format!("{step}: {message}"),
    };
    match activity.percent {
        Some(percent) => format!("{text} ({percent}%)"),
        None => text,
    }
}
