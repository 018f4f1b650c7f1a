//! baremetal-operator's metrics, under its names, so that its dashboards and alerts keep working.
//!
//! They count what a plan has changed and saved. A restart changes nothing, and an adopted status
//! is no plan's work, so neither counts.

use std::sync::LazyLock;

use prometheus::{IntCounter, IntCounterVec};
use rackwright_mesh::metrics::counter;
use rackwright_proto::inventory::v1::{Event, HostState, Interval, OperationalStatus, Step};
use rackwright_store::{Collection, Key};

use super::per_host::{Count, Operation, PER_HOST};
use crate::record::HostRecord;
use crate::secrets::{CredentialError, SecretRecord, Secrets};

const ERROR_EVENTS: [&str; 7] = [
    "RegistrationError",
    "ProvisionedRegistrationError",
    "InspectionError",
    "PreparationError",
    "ProvisioningError",
    "PowerManagementError",
    "ServicingError",
];

struct Totals {
    host_errors: IntCounterVec,
    state_changes: IntCounterVec,
    config_data_errors: IntCounterVec,
    reconcile_errors: IntCounter,
    credentials_missing: IntCounter,
    credentials_invalid: IntCounter,
    credentials_updated: IntCounter,
    no_management_access: IntCounter,
    registration_required: IntCounter,
    unmanaged: IntCounter,
    deleted_uncleaned: IntCounter,
    deletion_delayed: IntCounter,
    provisioner_not_ready: IntCounter,
}

static TOTALS: LazyLock<Totals> = LazyLock::new(|| {
    let by =
        |name: &str, help, labels: &[&str]| counter(&format!("metal3_{name}_total"), help, labels);
    let plain = |name, help| by(name, help, &[]).with_label_values::<&str>(&[]);
    // A secret is read from the store, where it is either missing or there.
    plain("credentials_unhandled_error", "Unexpected failures to read credentials.");
    Totals {
        host_errors: by("host_error", "Failures of hosts.", &["error_type"]),
        state_changes: by(
            "provisioning_state_change",
            "Moves between states.",
            &["prev_state", "new_state"],
        ),
        config_data_errors: by(
            "host_config_data_error",
            "Deploys begun with a secret that lacks its key.",
            &["host_data_type"],
        ),
        reconcile_errors: plain("reconcile_error", "Steps of hosts that failed."),
        credentials_missing: plain("credentials_missing", "BMC secrets found missing."),
        credentials_invalid: plain("credentials_invalid", "BMC credentials found incomplete."),
        credentials_updated: plain("credentials_updated", "New credentials tried."),
        no_management_access: plain(
            "credentials_no_management_access",
            "Failed attempts to register with a BMC.",
        ),
        registration_required: plain(
            "host_registration_required",
            "Hosts that had to register, or to do so again.",
        ),
        unmanaged: plain("host_unmanaged", "Hosts found to have no BMC."),
        deleted_uncleaned: plain(
            "delete_without_deprovisioning",
            "Deletions that gave up cleaning.",
        ),
        deletion_delayed: plain(
            "delete_delayed_for_detached",
            "Deletions held by the detached annotation.",
        ),
        provisioner_not_ready: plain("provisioner_not_ready", "Failed calls to the image service."),
    }
});

/// So that the counters show as zero before anything has happened.
pub fn register() {
    LazyLock::force(&TOTALS);
    LazyLock::force(&PER_HOST);
}

pub fn note_reconcile(host: &Key, failed: bool) {
    PER_HOST.count(host, Count::Reconcile);
    TOTALS.reconcile_errors.inc_by(failed.into());
}

pub fn forget_host(host: &Key) {
    PER_HOST.forget(host);
}

/// Counts what one plan has changed.
pub fn note_change(before: &HostRecord, after: &HostRecord, secrets: &Collection<SecretRecord>) {
    let (host, totals) = (after.key(), &*TOTALS);
    let known = before.status.events.last().map_or(0, |event| event.sequence);
    for event in after.status.events.iter().filter(|event| event.sequence > known) {
        note_event(event, after, secrets);
    }
    let mut from = before.status.state();
    for to in passed(from, after.status.state()) {
        totals.state_changes.with_label_values(&[name(from), name(to)]).inc();
        match to {
            HostState::Registering => totals.registration_required.inc(),
            HostState::Unmanaged => totals.unmanaged.inc(),
            HostState::Provisioning => {
                for key in Secrets::of(after, secrets).lacking_keys(after) {
                    totals.config_data_errors.with_label_values(&[key]).inc();
                }
            }
            _ => {}
        }
        from = to;
    }
    for ((operation, was), (_, is)) in intervals(before).into_iter().zip(intervals(after)) {
        if let Some(Interval { start_time: Some(start), end_time: Some(end) }) = is
            && was != is
        {
            PER_HOST.observe(&host, operation, end.seconds.saturating_sub(start.seconds));
        }
    }

    let becomes = |is: fn(&HostRecord) -> bool| is(after) && !is(before);
    // An adopted host tries its secret anew only because it is new here.
    let is_arriving =
        before.work.binding.is_none() && after.status.state() != HostState::Registering;
    if before.status.tried_credentials != after.status.tried_credentials && !is_arriving {
        totals.credentials_updated.inc();
    }
    if becomes(|host| host.work.binding.is_some() && host.work.verified.is_none()) {
        totals.registration_required.inc();
    }
    if becomes(|host| host.status.operational_status() == OperationalStatus::Delayed) {
        let is_cleaning = after.status.state() == HostState::Deprovisioning;
        let count =
            if is_cleaning { Count::DelayedDeprovisioning } else { Count::DelayedProvisioning };
        PER_HOST.count(&host, count);
    }
    let delays = |host: &HostRecord| host.spec.detach.is_some_and(|it| it.delay_deletion);
    let shown = |host: &HostRecord| host.status.activity.as_ref().map(|it| it.step());
    if after.is_deleted()
        && delays(after)
        && shown(after) == Some(Step::Waiting)
        && shown(before) != shown(after)
    {
        totals.deletion_delayed.inc();
    }
}

fn note_event(event: &Event, host: &HostRecord, secrets: &Collection<SecretRecord>) {
    let totals = &*TOTALS;
    // Upstream sees only the power changes that it orders itself, and not those within a job.
    let is_settled = host.work.job.is_none();
    match event.reason.as_str() {
        "PowerOn" if is_settled => PER_HOST.count(&host.key(), Count::PowerOn),
        "PowerOff" if is_settled => PER_HOST.count(&host.key(), Count::PowerOff),
        "CleaningAbandoned" => totals.deleted_uncleaned.inc(),
        "BMCCredentialError" => match Secrets::of(host, secrets).access(host) {
            Err(CredentialError::Missing(_)) | Ok(_) => totals.credentials_missing.inc(),
            Err(_) => totals.credentials_invalid.inc(),
        },
        reason if ERROR_EVENTS.contains(&reason) => {
            totals.host_errors.with_label_values(&[reason]).inc();
            if reason.ends_with("RegistrationError") {
                totals.no_management_access.inc();
            }
            if event.message.starts_with("the image service failed") {
                totals.provisioner_not_ready.inc();
            }
        }
        _ => {}
    }
}

/// The states on the way to `to`, and that one. One plan may pass through several.
fn passed(from: HostState, to: HostState) -> impl Iterator<Item = HostState> {
    use HostState::*;
    let between: &[_] = match (from, to) {
        (Registering | Inspecting, Available) => &[Preparing],
        (Registering | Inspecting, Provisioning) => &[Preparing, Available],
        (Preparing | Deprovisioning, Provisioning) => &[Available],
        _ => &[],
    };
    between.iter().copied().chain((from != to).then_some(to))
}

fn intervals(host: &HostRecord) -> [(Operation, Option<Interval>); 4] {
    let history = host.status.history.unwrap_or_default();
    [
        (Operation::Register, history.register),
        (Operation::Inspect, history.inspect),
        (Operation::Provision, history.provision),
        (Operation::Deprovision, history.deprovision),
    ]
}

/// As in a BareMetalHost's status.
fn name(state: HostState) -> String {
    match state {
        HostState::Unspecified => String::new(),
        _ => state.as_str_name().trim_start_matches("HOST_STATE_").to_lowercase().replace('_', " "),
    }
}
