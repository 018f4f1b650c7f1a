use serde_json::json;

use super::{HOST, annotated, errors, host};
use crate::Problem;
use crate::metal3::keys::*;
use crate::metal3::*;

fn fields(problems: Vec<Problem>) -> Vec<String> {
    problems.into_iter().map(|problem| problem.field).collect()
}

#[test]
fn the_schema_and_the_rules_name_fields_as_manifests_do() {
    for (addition, expected) in [
        ("bootMode: uefi", r#"spec.bootMode: must be one of "UEFI", "UEFISecureBoot", "legacy""#),
        ("rootDeviceHints: {minSizeGigabytes: -1}", "minSizeGigabytes: must be at least 0"),
        ("rootDeviceHints: {deviceName: sda}", "spec.rootDeviceHints.deviceName: must be /dev/"),
        ("taints: [{key: a}]", "spec.taints[0].effect: is required"),
        ("firmware: {}", "spec.firmware: is no longer supported"),
        (
            "raid: {hardwareRAIDVolumes: [{level: '1', physicalDisks: [a]}]}",
            "spec.raid.hardwareRAIDVolumes[0].controller: is required",
        ),
        (
            "raid: {softwareRAIDVolumes: [{level: '1', physicalDisks: []}]}",
            "physicalDisks: must have at least 2 entries",
        ),
    ] {
        let found = errors(format!("{HOST}  {addition}"));
        assert!(found.contains(expected) && found.lines().count() == 1, "{found}");
    }
    let found = errors(HOST.replace("52:54:00:12:34:56", "52-54-00-12-34-56"));
    assert!(found.contains("spec.bootMACAddress: must match"), "{found}");
}

#[test]
fn names_and_labels_follow_kubernetes() {
    let mut host = annotated(&[("a/b/c", ""), ("Example.com/Fine", "any text")]);
    host.metadata.name = Some("Node_1".into());
    host.metadata.namespace = Some("a.b".into());
    host.metadata.labels = Some([("-a".into(), "".into()), ("b".into(), "x y".into())].into());
    assert_eq!(
        fields(admit_host(&host)),
        ["name", "namespace", "labels[-a]", "labels[b]", "annotations[a/b/c]"]
            .map(|f| format!("metadata.{f}"))
    );
}

#[test]
fn annotations_are_read_strictly() {
    for (key, value, admitted) in [
        (REBOOT_ANNOTATION, r#"{"mode":"hard","force":true,"by":"me"}"#, true),
        (REBOOT_ANNOTATION, "hard", false),
        (REBOOT_ANNOTATION, "[]", false),
        (INSPECT_ANNOTATION, "", true),
        (INSPECT_ANNOTATION, "off", false),
        (DETACHED_ANNOTATION, "{", true),
        (HARDWARE_DETAILS_ANNOTATION, "{}", false),
        (STATUS_ANNOTATION, r#"{"errorType":"","provisioning":{"state":"ready"}}"#, true),
        (STATUS_ANNOTATION, r#"{"operationalStatus":"servicing"}"#, false),
        (STATUS_ANNOTATION, r#"{"errorType":"detach error"}"#, false),
        (STATUS_ANNOTATION, r#"{"provisioning":{"State2":""}}"#, false),
        ("rackwright.io/anything", "", false),
        ("rackwright.io/node", "prod/worker-1", true),
        ("rackwright.io/node", "a/b/c", false),
        ("baremetalhost.metal3.io/detatched", "", false),
    ] {
        assert_eq!(admit_host(&annotated(&[(key, value)])).is_empty(), admitted, "{key}: {value}");
    }
    let supplied =
        |json| annotated(&[(INSPECT_ANNOTATION, "disabled"), (HARDWARE_DETAILS_ANNOTATION, json)]);
    assert_eq!(admit_host(&supplied(r#"{"ramMebibytes":1}"#)), []);
    assert_eq!(admit_host(&supplied(r#"{"ram":1}"#))[0].message, "ram: unknown field");
}

#[test]
fn an_update_is_judged_by_the_recorded_status() {
    let new = host(&HOST.replace("192.0.2.1", "192.0.2.2"));
    let old = |state| host(&format!("{HOST}status: {{provisioning: {{state: {state}}}}}"));
    assert_eq!(admit_host_update(&old("registering"), &new), []);
    assert_eq!(fields(admit_host_update(&old("provisioned"), &new)), ["spec.bmc.address"]);
}

#[test]
fn an_old_fault_counts_only_against_a_change_that_touches_it() {
    let mut old = annotated(&[(REBOOT_ANNOTATION, "hard")]);
    old.spec.image = Some(Image { url: "http://192.0.2.2/os".into(), ..Image::default() });
    assert_eq!(admit_host(&old).len(), 2);
    let after = |edit: fn(&mut BareMetalHost)| {
        let mut new = old.clone();
        edit(&mut new);
        fields(admit_host_update(&old, &new))
    };
    assert_eq!(after(|host| host.metadata.finalizers = Some(Vec::new())), [""; 0]);
    assert_eq!(after(|host| host.spec.architecture = "x86_64".into()), [""; 0]);
    assert_eq!(after(|host| host.spec.image = None), [""; 0]);
    assert_eq!(after(|host| host.spec.image.as_mut().unwrap().url += "2"), ["spec.image.checksum"]);
    assert_eq!(
        after(|host| host.metadata = annotated(&[(REBOOT_ANNOTATION, "soft")]).metadata),
        ["metadata.annotations[reboot.metal3.io]"]
    );
}

#[test]
fn clusterctl_may_replace_annotations_that_the_spec_relies_on() {
    let with = |key, value| {
        let mut host = annotated(&[(key, value)]);
        host.spec.bmc.address = "redfish://192.0.2.1".into();
        host.spec.boot_mac_address.clear();
        host
    };
    let old = with(DISCOVER_BOOT_MAC_ANNOTATION, "true");
    assert_eq!(admit_host_update(&old, &with(DELETE_FOR_MOVE_ANNOTATION, "")), []);
    assert_eq!(fields(admit_host_update(&old, &with("note", ""))), ["spec.bootMACAddress"]);
}

#[test]
fn a_subscription_is_complete_and_fixed() {
    let with = |spec| -> BmcEventSubscription {
        let metadata = json!({"name": "s", "namespace": "rack"});
        serde_json::from_value(json!({"metadata": metadata, "spec": spec})).unwrap()
    };
    let headers = json!({"name": "h", "namespace": "rack"});
    let good = with(
        json!({"hostName": "n1", "destination": "https://example.com/", "httpHeadersRef": headers}),
    );
    let bad =
        with(json!({"destination": "https://example.com?to=/", "httpHeadersRef": {"name": "h"}}));
    assert_eq!(admit_subscription(&good), []);
    assert_eq!(admit_subscription_update(&bad, &bad), []);
    assert_eq!(
        fields(admit_subscription_update(&good, &bad)),
        ["spec.hostName", "spec.destination", "spec.httpHeadersRef.namespace", "spec"]
    );
}
