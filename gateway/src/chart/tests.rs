use std::time::{Duration, SystemTime};

use rackwright_manifests::sro::{
    PreflightValidationStatus, SpecialResource, SpecialResourceStatus,
};
use rackwright_proto::chart::v1::*;
use rackwright_proto::meta::v1::Metadata;
use rackwright_store::Key;
use serde_json::{Value, json};

use super::tidings::{self, Tiding};
use super::verdicts::Passes;
use super::{dependencies, module, release};
use crate::cache::Cached;
use crate::raw::{Kind, Raw};

fn raw<K: Kind>(spec: Value) -> Raw<K> {
    let object = json!({
        "apiVersion": K::api_version(&()),
        "kind": K::kind(&()),
        "metadata": {"name": "driver", "uid": "u1", "generation": 2},
        "spec": spec,
        "status": {"state": "Ready: "},
    });
    serde_json::from_value(object).unwrap()
}

fn metadata(generation: i64) -> Option<Metadata> {
    Some(Metadata { generation, ..Metadata::default() })
}

fn preflight(generation: i64, verdict: Verdict, error: &str) -> Preflight {
    let finding =
        Finding { release: "driver".into(), verdict: verdict.into(), ..Finding::default() };
    let status = PreflightStatus {
        findings: vec![finding],
        error: error.into(),
        observed_generation: generation,
        ..Default::default()
    };
    Preflight { metadata: metadata(generation), spec: None, status: Some(status) }
}

fn passed(generation: i64) -> PreflightValidationStatus {
    let (stored, nothing) = (preflight(generation, Verdict::Ready, ""), Default::default());
    Passes::found(&stored, &nothing, None)
        .status(&stored, &nothing, SystemTime::UNIX_EPOCH)
        .unwrap()
}

fn later() -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_secs(60)
}

fn word(status: Option<PreflightValidationStatus>) -> String {
    status.unwrap().sr_statuses[0].verification_status.as_str().into()
}

fn said(tidings: &[Tiding]) -> Vec<(&str, &str, bool)> {
    tidings.iter().map(|it| (it.reason, &*it.message, it.is_warning)).collect()
}

#[test]
fn an_unreadable_object_is_sent_with_its_identity_and_no_value() {
    let spec = json!({"chart": {"repository": "https://me:secret@example.com"}});
    let object = raw::<SpecialResource>(spec.clone());
    let sent = release::message(&object);
    assert_eq!(sent.metadata.unwrap().uid, "u1");
    let cause = "spec.chart.repository: is out of range or malformed";
    assert_eq!(sent.spec.unwrap().unreadable, cause);
    assert_eq!(module::message(&raw(spec)).spec.unwrap().unreadable, cause);
    assert_eq!(object.status::<SpecialResourceStatus>().state, "Ready: ");
}

#[test]
fn a_readable_object_keeps_its_numbers_and_names_its_dependencies() {
    let spec = json!({"set": {"size": u64::MAX}, "dependencies": [{"chart": {"name": "base"}}]});
    let object = raw::<SpecialResource>(spec);
    let sent = release::message(&object).spec.unwrap();
    assert_eq!((&*sent.unreadable, &*sent.values_json), ("", r#"{"size":18446744073709551615}"#));
    assert_eq!(object.references(), [Key::new("", "base")]);
}

#[test]
fn a_pass_outlasts_the_store_but_not_the_next_verdict() {
    let (open, previous) = (preflight(2, Verdict::Unspecified, ""), passed(2));
    let mut passes = Passes::found(&open, &previous, None);
    assert_eq!(passes.status(&open, &previous, later()).as_ref(), Some(&previous));
    let again = preflight(2, Verdict::Ready, "");
    assert_eq!(passes.status(&again, &previous, later()).as_ref(), Some(&previous));
    // The release has changed since.
    assert_eq!(word(passes.status(&open, &previous, later())), "Unknown");
}

#[test]
fn a_pass_does_not_outlast_its_image() {
    let (old, previous) = (preflight(1, Verdict::Ready, ""), passed(1));
    let new = preflight(2, Verdict::Unspecified, "");
    let unreadable = preflight(2, Verdict::Unspecified, "no such image");
    for (at_first, held, stored) in
        [(&old, None, &new), (&new, Some(&old), &new), (&new, None, &unreadable)]
    {
        let mut passes = Passes::found(at_first, &previous, held);
        assert_eq!(word(passes.status(stored, &previous, later())), "Unknown");
    }
}

#[test]
fn an_unreadable_image_gets_an_event_and_no_status() {
    let (stored, nothing) =
        (preflight(2, Verdict::Unspecified, "no such image"), Default::default());
    assert_eq!(Passes::found(&stored, &nothing, None).status(&stored, &nothing, later()), None);
    assert_eq!(
        said(&tidings::of_preflight(&stored)),
        [("UpdateImageUnreadable", "no such image", true)]
    );
}

#[test]
fn only_a_current_status_brings_events_and_dependencies() {
    let status = ReleaseStatus {
        phase: Phase::Progressing.into(),
        message: "base is not ready".into(),
        observed_generation: 1,
        warnings: vec!["odd".into(), "odder".into()],
        roll: Some(RollStatus { message: "n1 failed".into(), halted: true, ..Default::default() }),
        missing_dependencies: vec![MissingDependency::default()],
        ..Default::default()
    };
    let mut release = Release { metadata: metadata(1), spec: None, status: Some(status) };
    assert_eq!(
        said(&tidings::of_release(&release)),
        [
            ("Waiting", "base is not ready", false),
            ("ChartWarning", "odd; odder", true),
            ("RollHalted", "n1 failed", true)
        ]
    );
    assert_eq!(dependencies::missing(&release).len(), 1);
    release.metadata = metadata(2);
    assert_eq!(
        (tidings::of_release(&release).len(), dependencies::missing(&release).len()),
        (0, 0)
    );
}

#[test]
fn a_module_tells_its_errors_in_events() {
    let status = ModuleStatus {
        phase: Phase::Errored.into(),
        reason: Reason::ChartFailure.into(),
        message: "no index".into(),
        ..Default::default()
    };
    let module = Module { metadata: metadata(0), spec: None, status: Some(status) };
    assert_eq!(said(&tidings::of_module(&module)), [("ChartFailure", "no index", true)]);
}
