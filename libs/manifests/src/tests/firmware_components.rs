use std::time::SystemTime;

use rackwright_proto::Timestamp;
use rackwright_proto::firmware::v1::{
    Component, FirmwareReport, Moment, Update, UpdateLog, Verdict,
};
use rackwright_proto::meta::v1::Origin;
use serde_json::{Value, json};

use super::firmware_settings::brief;
use super::{errors, object, try_read};
use crate::Manifest;
use crate::metal3::firmware::*;
use crate::metal3::keys::{FIRMWARE_CHECKSUMS_ANNOTATION, FIRMWARE_VERSIONS_ANNOTATION};

const URL: &str = "http://192.0.2.1/bios.bin";
const NOW: SystemTime = SystemTime::UNIX_EPOCH;

fn manifest(annotations: Value) -> Value {
    json!({
        "apiVersion": "metal3.io/v1alpha1",
        "kind": "HostFirmwareComponents",
        "metadata": { "namespace": "default", "name": "n1", "uid": "u1", "annotations": annotations },
        "spec": { "updates": [{ "component": "bios", "url": URL }, { "component": "nic:1", "url": URL }] },
    })
}

fn report(intent_uid: &str, flashing: bool) -> FirmwareReport {
    let bios = Component {
        component: "bios".into(),
        initial_version: "1".into(),
        current_version: "2".into(),
        last_version_flashed: "2".into(),
        update_time: Some(Timestamp { seconds: 7, nanos: 0 }),
    };
    let update = Update { component: "bios".into(), url: URL.into(), ..Update::default() };
    let verdict =
        Verdict { intent_uid: intent_uid.into(), observed_generation: 2, ..Verdict::default() };
    FirmwareReport {
        registered: true,
        log: Some(UpdateLog { updates: vec![update], components: vec![bios], flashing }),
        verdict: Some(verdict),
        activity: "flashing bios".into(),
        ..FirmwareReport::default()
    }
}

#[test]
fn annotations_give_checksums_and_versions_and_come_back() {
    let digest = "ab".repeat(32);
    let given = manifest(json!({
        FIRMWARE_CHECKSUMS_ANNOTATION: json!({ "bios": digest }).to_string(),
        FIRMWARE_VERSIONS_ANNOTATION: r#"{"nic:1":"22.5"}"#,
        "note": "kept",
    }));
    assert!(try_read(given.to_string()).is_ok());
    let intent = components_to_proto(&object(given.clone()), Origin::Kubernetes);
    let updates = &intent.spec.as_ref().unwrap().updates;
    let extras = Vec::from_iter(updates.iter().map(|it| (&*it.checksum, &*it.version)));
    assert_eq!(extras, [(&*digest, ""), ("", "22.5")]);
    assert_eq!(json!(components_from_proto(Some(&intent), None)), given);
}

#[test]
fn an_annotation_that_cannot_be_read_stops_every_flash() {
    for (key, value, cause) in [
        (FIRMWARE_CHECKSUMS_ANNOTATION, "", "must be a JSON object"),
        (FIRMWARE_CHECKSUMS_ANNOTATION, r#""http://u:secret@a/""#, "must be a JSON object"),
        (FIRMWARE_VERSIONS_ANNOTATION, r#"{"bios": 2.1}"#, "must be a JSON object"),
        (FIRMWARE_VERSIONS_ANNOTATION, r#"{"bmc": "7"}"#, r#"names "bmc", which is not in"#),
        (FIRMWARE_CHECKSUMS_ANNOTATION, r#"{"bios": ""}"#, r#"has nothing for "bios""#),
        ("rackwright.io/firmware-checksum", "{}", "did you mean"),
    ] {
        let given = manifest(json!({ key: value }));
        let spec = components_to_proto(&object(given.clone()), Origin::Kubernetes).spec.unwrap();
        for said in [spec.unreadable_settings.concat(), errors(given.to_string())] {
            assert!(
                said.contains(key) && said.contains(cause) && !said.contains("secret"),
                "{said}"
            );
        }
    }
}

#[test]
fn a_file_is_held_to_the_rules_for_updates() {
    let mut given = manifest(json!({ FIRMWARE_CHECKSUMS_ANNOTATION: r#"{"bios": "abc"}"# }));
    given["spec"]["updates"][1] = json!({ "component": "disk" });
    let problems = try_read(given.to_string()).unwrap_err().0;
    assert_eq!(
        Vec::from_iter(problems.iter().map(|error| &*error.problem.field)),
        [
            "spec.updates[1].url",
            "metadata.annotations[rackwright.io/firmware-checksums]",
            "spec.updates[1].component"
        ]
    );
}

#[test]
fn the_log_comes_back_from_the_status_as_it_was() {
    for (flashing, change) in [(true, "Flashing g2 t0 flashing bios"), (false, "OK g2 t0")] {
        let mut components: HostFirmwareComponents = object(manifest(Value::Null));
        let report = report("u1", flashing);
        let status = components_status(&components, &report, NOW);
        let expected = ["Valid=True OK g2 t0".into(), format!("ChangeDetected=False {change}")];
        assert_eq!(brief(&status.conditions), expected);
        components.status = Some(status);
        let intent = components_to_proto(&object(json!(components)), Origin::Kubernetes);
        assert_eq!(intent.recorded, report.log);
        assert_eq!(components_from_proto(Some(&intent), Some(&report)), components);
    }
}

#[test]
fn a_report_that_has_not_seen_the_record_leaves_it_alone() {
    let mut components: HostFirmwareComponents = object(manifest(Value::Null));
    let versions_only = components_status(&components, &report("", true), NOW);
    assert_eq!(versions_only.components.len(), 1);
    assert!(versions_only.updates.is_empty() && versions_only.conditions.is_empty());

    let record = components_status(&components, &report("u1", true), NOW);
    components.status = Some(record.clone());
    for (uid, registered) in [("", true), ("u0", true), ("u1", false)] {
        let log = Some(UpdateLog::default());
        let forgetful = FirmwareReport { registered, log, ..report(uid, false) };
        assert_eq!(components_status(&components, &forgetful, NOW), record);
    }
}

#[test]
fn violations_and_failures_show_in_the_conditions() {
    let mut report = FirmwareReport { failure: "bad signature".into(), ..report("u1", false) };
    let verdict = report.verdict.as_mut().unwrap();
    (verdict.change_detected, verdict.violations) = (true, vec!["no such NIC".into()]);
    assert_eq!(
        brief(&components_status(&object(manifest(Value::Null)), &report, NOW).conditions),
        [
            "Valid=False InvalidComponent g2 t0 no such NIC",
            "ChangeDetected=True OK g2 t0 bad signature"
        ]
    );
}

#[test]
fn a_policy_allows_work_on_a_live_host_only_in_so_many_words() {
    let manifest = |word| {
        json!({
            "apiVersion": "metal3.io/v1alpha1",
            "kind": "HostUpdatePolicy",
            "metadata": { "name": "n1" },
            "spec": { "firmwareUpdates": word },
        })
    };
    let read = try_read(manifest("onReboot").to_string()).unwrap();
    let [Manifest::UpdatePolicy(policy)] = &read[..] else { panic!("not a policy: {read:?}") };
    let converted = update_policy_to_proto(policy, Origin::Direct);
    let spec = converted.spec.unwrap();
    assert_eq!((spec.settings(), spec.updates()), (Moment::Unspecified, Moment::OnReboot));
    assert_eq!(update_policy_from_proto(&converted), **policy);

    assert!(errors(manifest("always").to_string()).ends_with(r#""onPreparing", "onReboot""#));
    let newer = update_policy_to_proto(&object(manifest("always")), Origin::Kubernetes);
    assert_eq!(newer.spec.unwrap().updates(), Moment::Unspecified);
}
