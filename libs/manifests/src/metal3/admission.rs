//! Whether an object may be created or changed. Each check returns all that is wrong with it.

use kube::ResourceExt;
use rackwright_proto::inventory::v1::{ErrorType, HostSpec, InspectionMode, OperationalStatus};
use rackwright_proto::meta::v1::Origin;
use rackwright_rules::Violation;
use serde_json::{Value, json};

use super::annotations::{Inspect, Topic, parse_inspect, parse_reboot, parse_typed};
use super::convert::recorded_status;
use super::keys::{BMC_CERTIFICATE_ANNOTATION, INSPECT_ANNOTATION};
use super::{
    BareMetalHost, BareMetalHostStatus, BmcEventSubscription, Hardware, host_to_proto,
    is_being_moved, subscription_to_proto,
};
use crate::error::{Problem, once_per_field};
use crate::kubernetes::{annotation_path, metadata_rules};
use crate::schema::{Checked, Strictness};

pub fn admit_host(host: &BareMetalHost) -> Vec<Problem> {
    once_per_field(BareMetalHost::schema().check(host), host_rules(host))
}

/// Everything that [`admit_host`] checks, and the rules for a change.
///
/// What was wrong with `old` already is held against a change only if that touches it. Otherwise a
/// host that was stored without admission could not be paused, released or deleted.
pub fn admit_host_update(old: &BareMetalHost, new: &BareMetalHost) -> Vec<Problem> {
    // `clusterctl move` drops every other annotation, even one that the spec relies on.
    if is_being_moved(new) && old.spec == new.spec {
        return Vec::new();
    }
    let inherited = admit_host(old);
    let mut problems = admit_host(new);
    problems.retain(|problem| {
        !inherited.contains(problem) || part(old, &problem.field) != part(new, &problem.field)
    });

    let mut before = host_to_proto(old, None, Origin::Kubernetes);
    before.status = recorded_status(old);
    let after = host_to_proto(new, None, Origin::Kubernetes);
    problems.extend(rackwright_rules::check_host_update(&before, &after).into_iter().map(respell));
    problems
}

/// The annotation of `host`, or the top-level field of its spec, that `field` lies in.
fn part(host: &BareMetalHost, field: &str) -> Value {
    match field.strip_prefix("spec.").and_then(|path| path.split(['.', '[']).next()) {
        Some(name) => json!(host.spec)[name].take(),
        None => json!(host.annotations().iter().find(|(key, _)| annotation_path(key) == field)),
    }
}

pub fn admit_subscription(subscription: &BmcEventSubscription) -> Vec<Problem> {
    subscription_rules(subscription)
}

/// That the spec stays the same. While it does, nothing is held against it, so that a subscription
/// that was stored without admission can be deleted.
pub fn admit_subscription_update(
    old: &BmcEventSubscription,
    new: &BmcEventSubscription,
) -> Vec<Problem> {
    if old.spec == new.spec {
        return metadata_rules(&new.metadata);
    }
    let mut problems = admit_subscription(new);
    problems.push(Problem::new("spec", "cannot change; delete the subscription and make another"));
    problems
}

/// The manifest's spelling of a host's field in the API: `spec.bootMACAddress` for
/// `spec.boot_mac_address`.
pub fn manifest_field(api_field: &str) -> String {
    const IRREGULAR: [(&str, &str); 7] = [
        ("spec.boot_mac_address", "spec.bootMACAddress"),
        ("spec.cleaning_mode", "spec.automatedCleaningMode"),
        ("spec.consumer", "spec.consumerRef"),
        ("spec.custom_deploy_method", "spec.customDeploy.method"),
        ("spec.raid.hardware.volumes", "spec.raid.hardwareRAIDVolumes"),
        ("spec.raid.software.volumes", "spec.raid.softwareRAIDVolumes"),
        ("min_size_gibibytes", "minSizeGigabytes"),
    ];
    if api_field == "spec.bmc.pinned_certificate_sha256" {
        return annotation_path(BMC_CERTIFICATE_ANNOTATION);
    }
    let field =
        IRREGULAR.iter().fold(api_field.to_owned(), |field, (from, to)| field.replace(from, to));
    crate::error::camel_case(&field)
}

fn respell(violation: Violation) -> Problem {
    Problem::new(manifest_field(&violation.field), violation.message)
}

pub(crate) fn host_rules(host: &BareMetalHost) -> Vec<Problem> {
    let violations = rackwright_rules::check_host(&host_to_proto(host, None, Origin::Kubernetes));
    let mut problems = once_per_field(
        metadata_rules(&host.metadata),
        violations.into_iter().map(respell).collect(),
    );
    if let Some(message) = host.spec.firmware_objection() {
        problems.push(Problem::new("spec.firmware", message));
    }
    for (key, value) in host.annotations() {
        let messages = annotation_rules(host, key, value);
        problems.extend(
            messages.into_iter().map(|message| Problem::new(annotation_path(key), message)),
        );
    }
    problems
}

fn annotation_rules(host: &BareMetalHost, key: &str, value: &str) -> Vec<String> {
    let mode = host.spec.inspection_mode.known();
    let texts = |problems: Vec<Problem>| problems.iter().map(Problem::to_string).collect();
    match Topic::of(key) {
        Topic::Reboot | Topic::Hold => Vec::from_iter(parse_reboot(value).err()),
        Topic::Setting(setting) => {
            Vec::from_iter(setting.take(value, &mut HostSpec::default()).err())
        }
        Topic::Inspect => match parse_inspect(value) {
            Ok(Inspect::Disabled) if mode == Some(InspectionMode::Agent) => {
                vec!["contradicts spec.inspectionMode, which is \"agent\"".into()]
            }
            parsed => Vec::from_iter(parsed.err()),
        },
        Topic::HardwareDetails if !value.is_empty() => {
            let parsed = parse_typed::<Hardware>(value, Strictness::Fields);
            let mut messages = parsed.err().map_or_else(Vec::new, texts);
            let inspect = host.annotations().get(INSPECT_ANNOTATION).map(|v| parse_inspect(v));
            if mode != Some(InspectionMode::Disabled)
                && !matches!(inspect, Some(Ok(Inspect::Disabled)))
            {
                messages.push("is allowed only while inspection is disabled".into());
            }
            messages
        }
        Topic::Status => match parse_typed(value, Strictness::Fields) {
            Ok(status) => status.as_ref().map_or_else(Vec::new, status_annotation_rules),
            Err(problems) => texts(problems),
        },
        topic => Vec::from_iter(topic.objection()),
    }
}

/// Metal3 restores no status that was saved during servicing.
fn status_annotation_rules(status: &BareMetalHostStatus) -> Vec<String> {
    let (operational, error) = (&status.operational_status, &status.error_type);
    let mut messages = Vec::new();
    if matches!(operational.known(), None | Some(OperationalStatus::Servicing)) {
        messages.push(format!("operationalStatus: {operational:?} cannot be restored"));
    }
    if matches!(error.known(), None | Some(ErrorType::Servicing)) {
        messages.push(format!("errorType: {error:?} cannot be restored"));
    }
    messages
}

pub(crate) fn subscription_rules(subscription: &BmcEventSubscription) -> Vec<Problem> {
    let mut problems = metadata_rules(&subscription.metadata);
    let message = subscription_to_proto(subscription, Origin::Kubernetes);
    problems.extend(rackwright_rules::subscription::check(&message).into_iter().map(respell));
    let Some(headers) = &subscription.spec.http_headers_ref else { return problems };
    if headers.name.is_empty() {
        problems.push(Problem::new("spec.httpHeadersRef.name", "is required"));
    }
    if Some(&headers.namespace) != subscription.metadata.namespace.as_ref() {
        let message = "must be given, and be the subscription's own namespace";
        problems.push(Problem::new("spec.httpHeadersRef.namespace", message));
    }
    problems
}
