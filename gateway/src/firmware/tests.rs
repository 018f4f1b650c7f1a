//! The decisions of this group, without a cluster.

use std::time::SystemTime;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use rackwright_manifests::metal3::firmware::{HostFirmwareComponents, HostFirmwareSettings};
use rackwright_manifests::metal3::keys::*;
use rackwright_manifests::metal3::{BareMetalHost, host_to_proto};
use rackwright_proto::Timestamp;
use rackwright_proto::firmware::v1::{BiosReport, FirmwareReport, Update, UpdateLog, Verdict};
use rackwright_proto::meta::v1::{Metadata, Origin};
use rackwright_store::Key;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::intents::Intent;
use super::objects::{HostMetadata, SettingsObject};
use super::plan::*;
use crate::cache::Cached;
use crate::guard::Guard;

fn parse<T: DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).unwrap()
}

fn cached<K: Cached>(mut object: K) -> K {
    object.trim();
    object
}

fn metadata(uid: &str) -> Value {
    json!({"namespace": "rack", "name": "a", "uid": uid, "generation": 1})
}

fn host(annotations: Value) -> HostMetadata {
    let mut object = json!({"metadata": metadata("host")});
    object["metadata"]["annotations"] = annotations;
    cached(parse(object))
}

fn owner(kind: &str, name: &str, uid: &str) -> OwnerReference {
    parse(json!({"apiVersion": "metal3.io/v1alpha1", "kind": kind, "name": name, "uid": uid}))
}

fn verdict(uid: &str) -> Option<Verdict> {
    Some(Verdict { intent_uid: uid.into(), observed_generation: 1, ..Verdict::default() })
}

fn bios_report() -> BiosReport {
    BiosReport {
        registered: true,
        settings: (0..500).map(|index| (format!("Setting{index}"), "Enabled".into())).collect(),
        schema: "schema-1".into(),
        verdict: verdict("settings"),
        update_time: Some(Timestamp { seconds: 100, nanos: 0 }),
        ..BiosReport::default()
    }
}

fn settled(report: &BiosReport) -> SettingsObject {
    let new = parse(json!({"metadata": metadata("settings"), "spec": {}}));
    cached(Guard(Ok(next_settings(&new, report, None, SystemTime::now()).unwrap())))
}

#[test]
fn settings_are_written_whole_and_only_on_change() {
    let mut report = bios_report();
    let object = settled(&report);
    assert_eq!(object.references(), [Key::new("rack", "schema-1")]);
    let object = object.0.unwrap();
    assert!(serde_json::to_string(&object).unwrap().len() < 1000, "the values are not cached");
    let next = |report: &BiosReport| next_settings(&object, report, None, SystemTime::now());

    report.update_time = Some(Timestamp { seconds: 200, nanos: 0 });
    assert_eq!(next(&report), None);
    assert_eq!(next(&BiosReport::default()), None);

    report.settings.insert("Setting7".into(), "Disabled".into());
    assert_eq!(next(&report).unwrap().status.unwrap().settings, report.settings);

    let mut report = bios_report();
    report.verdict.as_mut().unwrap().violations.push("Turbo is read-only".into());
    let status = next(&report).unwrap().status.unwrap();
    assert_eq!(status.settings, report.settings);
    assert_eq!(objection(&status.conditions).unwrap().message, "Turbo is read-only");
}

#[test]
fn a_new_store_does_not_erase_the_record_of_a_flash() {
    let image = Update { component: "bios".into(), url: "http://a/b".into(), ..Update::default() };
    let log = UpdateLog { updates: vec![image], flashing: true, ..UpdateLog::default() };
    let report = FirmwareReport {
        registered: true,
        log: Some(log.clone()),
        verdict: verdict("parts"),
        ..FirmwareReport::default()
    };
    let new = parse(json!({"metadata": metadata("parts"), "spec": {}}));
    let object = next_components(&new, &report, SystemTime::now()).unwrap();
    assert_eq!(object.message().recorded, Some(log.clone()));
    assert_eq!(object.stand_in("too long").recorded, Some(log));

    let unaware =
        FirmwareReport { log: Some(UpdateLog::default()), verdict: None, ..report.clone() };
    for report in [report, unaware, FirmwareReport::default()] {
        assert_eq!(next_components(&object, &report, SystemTime::now()), None);
    }
}

#[test]
fn a_stand_in_asks_for_nothing_that_a_server_would_take() {
    let spec = json!({"settings": {"Turbo": "On"}});
    let settings: HostFirmwareSettings = parse(json!({"metadata": metadata("1"), "spec": spec}));
    let message = settings.stand_in("too long");
    assert_eq!(message.metadata.unwrap().uid, "1");
    assert_eq!(Vec::from_iter(message.spec.unwrap().settings.into_keys()), ["<too long>"]);

    let spec = json!({"updates": [{"component": "bios", "url": "http://a/b"}]});
    let parts: HostFirmwareComponents = parse(json!({"metadata": metadata("2"), "spec": spec}));
    let spec = parts.stand_in("too long").spec.unwrap();
    assert_eq!((spec.updates, spec.unreadable_settings), (vec![], vec!["too long".into()]));
}

#[test]
fn a_password_is_not_quoted_from_an_object_that_cannot_be_decoded() {
    let mut object = json!({"metadata": metadata("1"), "spec": {"settings": "Password=hunter2"}});
    object["metadata"]["annotations"] = json!({"copy": "hunter2"});
    let object: SettingsObject = parse(object);
    assert!(object.0.as_ref().unwrap_err().error.contains("hunter2"));
    assert!(!format!("{:?}", cached(object)).contains("hunter2"));
}

#[test]
fn only_pausing_moving_or_deleting_a_host_is_news() {
    let plain = host(json!({}));
    assert!(is_active(&plain) && !host(json!({REBOOT_ANNOTATION: ""})).is_news(&plain));
    let mut deleted = plain.clone();
    deleted.metadata.deletion_timestamp = Some(parse(json!("2026-01-01T00:00:00Z")));
    for resting in [
        host(json!({PAUSED_ANNOTATION: ""})),
        host(json!({DELETE_FOR_MOVE_ANNOTATION: ""})),
        deleted,
    ] {
        assert!(!is_active(&resting) && resting.is_news(&plain));
    }
}

#[test]
fn a_report_counts_only_for_its_own_host() {
    let about = |uid: &str, origin: Origin| {
        let metadata = Metadata { uid: uid.into(), origin: origin.into(), ..Metadata::default() };
        is_about(&BiosReport { metadata: Some(metadata), ..bios_report() }, &host(json!({})))
    };
    assert!(about("host", Origin::Kubernetes));
    assert!(!about("former", Origin::Kubernetes) && !about("host", Origin::Direct));
}

#[test]
fn a_host_replaces_its_namesake_among_the_owners_and_no_other() {
    let (host, other) = (host(json!({})), owner("Rack", "a", "rack"));
    let owned = |owners| owned_metadata(&Key::new("rack", "a"), owners);
    let before = owned(vec![owner("BareMetalHost", "a", "former"), other.clone()]);
    let after = adopted(&before, &host).unwrap();
    assert_eq!(after, [other, owner("BareMetalHost", "a", "host")]);
    assert_eq!(adopted(&owned(after), &host), None);
}

#[test]
fn owners_join_a_schema_in_one_write_up_to_a_limit() {
    let fleet =
        |size: usize| (0..size).map(|index| owner("HostFirmwareSettings", "a", &index.to_string()));
    let owners = with_owners(&Vec::from_iter(fleet(1)), fleet(1000)).unwrap();
    assert_eq!(owners, Vec::from_iter(fleet(1000)));
    assert_eq!(with_owners(&owners, fleet(1000)), None);

    let owners = with_owners(&owners, fleet(10_000)).unwrap();
    assert_eq!(owners.len(), MOST_OWNERS);
    assert_eq!(with_owners(&owners, fleet(10_000)), None);
}

#[test]
fn objects_are_read_live_before_an_image_or_a_reboot_and_never_before_fencing() {
    let lead_of = |state: &str, spec: Value, annotations: Value| {
        let status = json!({"provisioning": {"state": state}});
        let mut host = json!({"metadata": metadata("host"), "spec": spec, "status": status});
        host["metadata"]["annotations"] = annotations;
        let host: BareMetalHost = parse(host);
        lead(&host, &host_to_proto(&host, None, Origin::Kubernetes).spec.unwrap())
    };
    let imaged = || json!({"online": true, "image": {"url": "http://a/b"}});
    assert_eq!(lead_of("available", json!({"online": true}), json!({})), Lead::Cached);
    assert_eq!(lead_of("provisioned", imaged(), json!({})), Lead::Cached);
    for (state, annotations) in
        [("", json!({})), ("available", json!({})), ("provisioned", json!({REBOOT_ANNOTATION: ""}))]
    {
        assert!(matches!(lead_of(state, imaged(), annotations), Lead::Live(_)), "{state}");
    }
    let fenced = json!({"reboot.metal3.io/fence": r#"{"mode":"hard"}"#});
    assert_eq!(lead_of("provisioned", imaged(), fenced), Lead::None);
    assert_eq!(lead_of("provisioned", json!({"online": false}), json!({})), Lead::None);
}
