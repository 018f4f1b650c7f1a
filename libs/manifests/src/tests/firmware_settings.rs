use std::time::{Duration, SystemTime};

use rackwright_proto::Timestamp;
use rackwright_proto::firmware::v1::{BiosReport, BiosSchema, Drift, FirmwareReport, Verdict};
use rackwright_proto::hardware::v1::{AttributeType, BiosAttribute};
use rackwright_proto::meta::v1::{Metadata, Origin};
use serde_json::json;

use super::{errors, object, try_read};
use crate::Manifest;
use crate::kubernetes::{Condition, LAST_APPLIED_ANNOTATION};
use crate::metal3::firmware::*;
use crate::schema::Checked;

fn manifest(settings: &str) -> String {
    format!(
        "apiVersion: metal3.io/v1alpha1\nkind: HostFirmwareSettings\nmetadata: {{name: n1}}\n\
         spec:\n  settings:\n    {settings}\n"
    )
}

fn settings(text: &str) -> HostFirmwareSettings {
    match try_read(text).unwrap().remove(0) {
        Manifest::FirmwareSettings(settings) => *settings,
        other => panic!("not settings: {other:?}"),
    }
}

fn named(name: &str) -> Option<Metadata> {
    Some(Metadata { namespace: "default".into(), name: name.into(), ..Metadata::default() })
}

fn at(seconds: u64) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_secs(seconds)
}

fn report(intent_uid: &str) -> BiosReport {
    BiosReport {
        metadata: named("n1"),
        registered: true,
        settings: [("Turbo".into(), "Off".into())].into(),
        schema: "schema-1".into(),
        verdict: Some(Verdict {
            intent_uid: intent_uid.into(),
            observed_generation: 3,
            change_detected: true,
            violations: Vec::new(),
        }),
        drift: vec![Drift { name: "Turbo".into(), current: "Off".into(), wanted: "On".into() }],
        update_time: Some(Timestamp { seconds: 5, nanos: 0 }),
    }
}

pub(super) fn brief(conditions: &[Condition]) -> Vec<String> {
    let line = |it: &Condition| {
        let since = it.last_transition_time.as_ref().map_or(0, |time| time.0.as_second());
        let Condition { type_, status, reason, observed_generation, message, .. } = it;
        format!("{type_}={} {reason} g{observed_generation} t{since} {message}", status.as_str())
    };
    conditions.iter().map(|it| line(it).trim_end().into()).collect()
}

#[test]
fn a_value_is_sent_as_it_was_typed() {
    for (typed, sent) in [
        ("10", "10"),
        ("-3", "-3"),
        ("4294967296", "4294967296"),
        ("Enabled", "Enabled"),
        ("1.2.3", "1.2.3"),
        ("12:30", "12:30"),
        ("'On'", "On"),
        ("\"010\"", "010"),
        ("\"\"", ""),
    ] {
        let intent =
            settings_to_proto(&settings(&manifest(&format!("A: {typed}"))), Origin::Direct);
        assert_eq!(intent.spec.unwrap().settings["A"], sent);
    }
}

#[test]
fn a_value_that_kubectl_would_change_or_refuse_is_an_error() {
    for (typed, cause) in [
        ("true false On Off yes N", "reads as true or false"),
        ("1.0 1.5 010 0x10 +5 1e3 1_000 18446744073709551615", "reads as a number"),
        ("~ null #", "has no value"),
        ("[a] {}", "must be text or a whole number"),
    ] {
        for typed in typed.split(' ') {
            let said = errors(manifest(&format!("A: {typed}")));
            let start =
                format!("m.yaml:6: HostFirmwareSettings default/n1: spec.settings[A]: {cause}");
            assert!(said.starts_with(&start) && !said.contains('\n'), "{typed}: {said}");
        }
    }
}

#[test]
fn a_password_is_refused_and_its_value_goes_nowhere() {
    let said = errors(manifest("SetupPassword: hunter2"));
    assert!(said.contains("passwords cannot be set") && !said.contains("hunter2"), "{said}");

    let in_cluster: HostFirmwareSettings = object(json!({
        "metadata": { "name": "n1", "annotations": { LAST_APPLIED_ANNOTATION: "hunter2", "copy": "hunter2" } },
        "spec": { "settings": { "SetupPassword": "hunter2" } },
    }));
    let intent = settings_to_proto(&in_cluster, Origin::Kubernetes);
    let sent = &intent.spec.as_ref().unwrap().settings;
    assert_eq!(*sent, [("SetupPassword".into(), String::new())].into());
    let shown = format!("{intent:?} {:?}", Manifest::FirmwareSettings(in_cluster.into()));
    assert!(!shown.contains("hunter2"), "{shown}");
}

#[test]
fn settings_are_checked_against_the_schema_that_their_status_names() {
    let attribute =
        |type_: AttributeType| BiosAttribute { r#type: type_.into(), ..Default::default() };
    let allowable_values = vec!["On".into(), "Off".into()];
    let attributes = [
        (
            "Turbo".into(),
            BiosAttribute { allowable_values, ..attribute(AttributeType::Enumeration) },
        ),
        (
            "Cores".into(),
            BiosAttribute { upper_bound: Some(8), ..attribute(AttributeType::Integer) },
        ),
        ("Serial".into(), BiosAttribute { read_only: Some(true), ..Default::default() }),
    ];
    let schema =
        BiosSchema { metadata: named("s1"), attributes: attributes.into(), ..Default::default() };
    let file = |wanted: &str, name: &str| {
        let status = format!(
            "schema: {{namespace: default, name: {name}}}, settings: {{Serial: S, Extra: E}}"
        );
        format!(
            "{}status: {{{status}}}\n---\n{}",
            manifest(wanted),
            json!(schema_from_proto(&schema))
        )
    };
    for (wanted, cause) in [
        ("Turbo: Fast", r#"Turbo cannot be "Fast": it takes one of "On", "Off""#),
        ("Cores: 9", "a plain whole number of at most 8"),
        ("Serial: T", "Serial is read-only"),
        ("Trubo: 'On'", r#"this BIOS has no such setting; did you mean "Turbo"?"#),
    ] {
        let said = errors(file(wanted, "s1"));
        assert!(said.ends_with(cause), "{said}");
        assert!(try_read(file(wanted, "other")).is_ok());
    }
    for wanted in ["{Turbo: 'On', Cores: 8, Extra: F}", "Serial: S", "{}"] {
        assert!(try_read(file(wanted, "s1")).is_ok(), "{wanted}");
    }
}

#[test]
fn conditions_follow_the_verdict_and_leave_those_of_others() {
    let mut object: HostFirmwareSettings = object(json!({
        "metadata": { "name": "n1", "uid": "u1" },
        "status": { "conditions": [{ "type": "Audited", "status": "True", "reason": "Yes" }] },
    }));
    let untouched = object.status.clone().unwrap();
    let unread = BiosReport { registered: false, ..report("u1") };
    assert_eq!(settings_status(&object, &unread, None, at(10)), untouched);
    for other in ["", "u0"] {
        let status = settings_status(&object, &report(other), None, at(10));
        assert_eq!(
            (&status.conditions, &*status.settings["Turbo"]),
            (&untouched.conditions, "Off")
        );
    }

    let mut report = report("u1");
    let mut firmware =
        FirmwareReport { activity: "waiting for a reboot".into(), ..Default::default() };
    let first = settings_status(&object, &report, Some(&firmware), at(10));
    assert_eq!(
        brief(&first.conditions),
        [
            "Audited=True Yes g0 t0",
            "Valid=True Success g3 t10",
            "ChangeDetected=True Success g3 t10 not as wanted: Turbo; waiting for a reboot"
        ]
    );
    object.status = Some(first.clone());
    assert_eq!(settings_status(&object, &report, Some(&firmware), at(20)), first);

    report.verdict.as_mut().unwrap().violations = vec!["A is read-only".into(), "B too".into()];
    firmware.failure = "the BMC said no".into();
    assert_eq!(
        brief(&settings_status(&object, &report, Some(&firmware), at(30)).conditions)[1..],
        [
            "Valid=False ConfigurationError g3 t30 A is read-only; B too",
            "ChangeDetected=True Success g3 t10 not as wanted: Turbo; the BMC said no"
        ]
    );
}

#[test]
fn a_whole_object_can_be_applied_again() {
    let typed = settings(&manifest("{Turbo: 'On', Cores: 8, Tag: '010', Ratio: '1.0'}"));
    let intent = settings_to_proto(&typed, Origin::Direct);
    let whole = settings_from_proto(Some(&intent), Some(&report("")), None);
    assert_eq!(HostFirmwareSettings::schema().check(&whole), []);
    let again = settings(&serde_saphyr::to_string(&whole).unwrap());
    assert_eq!((settings_to_proto(&again, Origin::Direct), &again), (intent, &whole));

    let bare = json!(settings_from_proto(None, Some(&report("")), None));
    assert_eq!(bare["metadata"], json!({ "namespace": "default", "name": "n1" }));
    assert_eq!(bare["spec"], json!({ "settings": {} }));
    assert_eq!(bare["status"]["schema"], json!({ "namespace": "default", "name": "schema-1" }));
}
