use std::fs;
use std::time::{Duration, SystemTime};

use rackwright_proto::chart::v1::{
    MissingDependency, Module, ModuleStatus, ModuleVersion, Phase, Reason, Release, ReleaseStatus,
};
use rackwright_proto::meta::v1::{Metadata, Origin};
use serde_json::{Value, json};

use super::corpus::{assert_same, corpus, load};
use super::{errors, object, try_read};
use crate::kubernetes::{Condition, LAST_APPLIED_ANNOTATION};
use crate::sro::*;
use crate::{Manifest, Options, read};

const RELEASE: &str = "\
apiVersion: sro.openshift.io/v1beta1
kind: SpecialResource
metadata: {name: driver, labels: {team: a}}
spec:
  namespace: drivers
  chart:
    name: driver
    version: 1.x
    tags: [gpu]
    repository: {name: r, url: 'https://me:hunter1@example.com/c', username: me, password: hunter2}
  set: {kind: Values, apiVersion: sro.openshift.io/v1beta1, size: 9007199254740993, none: null}
  nodeSelector: {gpu: 'true'}
  managementState: Unmanaged
  forceUpgrade: true
  driverContainer: {source: {git: {ref: main, uri: 'https://example.com/driver.git'}}}
  dependencies:
    - chart:
        name: base
        version: ''
        repository: {name: r, url: 'oci://me:hunter3@example.com/c', username: me, password: hunter4}
";

const MODULE: &str = "\
apiVersion: sro.openshift.io/v1beta1
kind: SpecialResourceModule
metadata: {name: driver}
spec:
  namespace: ''
  chart: {name: driver, version: '', repository: {name: r, url: 'cm://a/b', password: hunter2}}
  watch:
    - {apiVersion: v1, kind: ConfigMap, path: $.data.v, selector: [{path: $.a, value: b, exclude: true}]}
";

const PREFLIGHT: &str = "\
apiVersion: sro.openshift.io/v1beta1
kind: PreflightValidation
metadata: {name: next}
spec: {updateImage: 'example.com/release:4.11', debug: true}
";

fn one(text: &str) -> Object {
    let Manifest::Sro(object) = try_read(text).unwrap().remove(0) else { panic!("{text}") };
    *object
}

fn resource() -> SpecialResource {
    let Object::Release(resource) = one(RELEASE) else { panic!() };
    resource
}

fn document(resource: &SpecialResource) -> String {
    release_to_proto(resource, Origin::Kubernetes).spec.unwrap().document_json
}

fn release(generation: i64, phase: Phase, reason: Reason) -> Release {
    let status = ReleaseStatus {
        phase: phase.into(),
        reason: reason.into(),
        message: "why".into(),
        template: "templates/0000-a.yaml".into(),
        observed_generation: generation,
        ..Default::default()
    };
    let metadata = Some(Metadata { generation, ..Default::default() });
    Release { metadata, spec: None, status: Some(status) }
}

fn at(seconds: u64) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_secs(seconds)
}

#[test]
fn each_kind_comes_back_from_the_api_as_it_went() {
    let sent = release_to_proto(&resource(), Origin::Direct);
    assert_eq!(release_from_proto(&sent), resource());
    let spec = sent.spec.unwrap();
    assert!(
        spec.values_json.contains(r#""none":null,"size":9007199254740993"#),
        "{}",
        spec.values_json
    );
    assert_eq!((spec.owner, &*spec.dependencies[0].values_json), (None, ""));

    let Object::Module(module) = one(MODULE) else { panic!() };
    assert_eq!(module_from_proto(&module_to_proto(&module, Origin::Direct)), module);
    let spec = module_to_proto(&module, Origin::Kubernetes).spec.unwrap();
    assert_eq!(spec.owner.unwrap().kind, "SpecialResourceModule");
    assert!(!spec.document_json.contains("hunter"));

    let Object::Preflight(next) = one(PREFLIGHT) else { panic!() };
    assert_eq!(preflight_from_proto(&preflight_to_proto(&next, Origin::Direct)), next);
}

#[test]
fn the_document_has_no_password_and_nothing_that_changes_by_itself() {
    let mut stored = resource();
    stored.metadata = object(json!({
        "name": "driver", "labels": {"team": "a"}, "generation": 7, "resourceVersion": "9",
        "finalizers": [FINALIZER], "managedFields": [{"manager": "kubectl"}],
        "deletionTimestamp": "2026-01-01T00:00:00Z", "annotations": {LAST_APPLIED_ANNOTATION: RELEASE},
    }));
    stored.status = Some(SpecialResourceStatus::default());
    assert_eq!(document(&stored), document(&resource()));
    let sent = release_to_proto(&stored, Origin::Kubernetes);
    let shown = format!("{} {sent:?} {:?}", document(&stored), Object::Release(stored.clone()));
    assert!(!shown.contains("hunter"), "{shown}");

    let bare: Value = serde_json::from_str(&document(&SpecialResource::default())).unwrap();
    assert_eq!(bare["spec"]["driverContainer"]["source"]["git"]["ref"], "");
}

#[test]
fn an_unknown_management_state_is_not_taken_for_managed() {
    let mut resource = resource();
    resource.spec.management_state = "Paused".into();
    let spec = release_to_proto(&resource, Origin::Kubernetes).spec.unwrap();
    assert!(spec.unreadable.starts_with("spec.managementState: "));
}

#[test]
fn faults_are_named_as_the_manifest_spells_them() {
    for (text, good, bad, field) in [
        (RELEASE, "Unmanaged", "Paused", "spec.managementState"),
        (RELEASE, "kind: Values, ", "", "spec.set.kind"),
        (RELEASE, "gpu: 'true'", "gpu: 'a b'", "spec.nodeSelector"),
        (RELEASE, "oci://", "ftp://", "spec.dependencies[0].chart.repository.url"),
        (MODULE, "path: $.a", "path: ''", "spec.watch[0].selector[0].path"),
        (MODULE, "apiVersion: v1", "apiVersion: ''", "spec.watch[0].apiVersion"),
        (PREFLIGHT, "example.com/release:4.11", "", "spec.updateImage"),
    ] {
        let said = errors(text.replace(good, bad));
        assert!(said.contains(&format!(": {field}: ")) && !said.contains('\n'), "{said}");
        assert!(!said.contains("hunter"), "{said}");
    }
}

#[test]
fn exactly_one_condition_holds() {
    let shown = |phase, reason| {
        let status =
            release_status(&release(1, phase, reason), &Default::default(), at(0)).unwrap();
        let show = |it: &Condition| format!("{} {} {}", it.status.as_str(), it.reason, it.message);
        format!(
            "{} / {}",
            status.state,
            Vec::from_iter(status.conditions.iter().map(show)).join("/")
        )
    };
    assert_eq!(
        shown(Phase::Ready, Reason::Unspecified),
        "Ready:  / True Success /False SpecialResourceIsReady /False SpecialResourceIsReady "
    );
    assert_eq!(
        shown(Phase::Progressing, Reason::HandlingState),
        "Progressing: Working on: templates/0000-a.yaml / False Progressing why/\
         True HandlingState Working on: templates/0000-a.yaml/False Progressing "
    );
    assert_eq!(
        shown(Phase::Errored, Reason::ChartFailure),
        "Errored: why / False ErrorHasOccurred /False ErrorHasOccurred /True ChartFailure why"
    );
}

#[test]
fn ready_stands_until_there_is_news() {
    let foreign = Condition { type_: "Audited".into(), ..Default::default() };
    let before = SpecialResourceStatus { state: String::new(), conditions: vec![foreign.clone()] };
    let plain = |generation, phase| release(generation, phase, Reason::Unspecified);
    let ready = release_status(&plain(1, Phase::Ready), &before, at(0)).unwrap();
    assert_eq!(ready.conditions[0], foreign);
    let next = |release: &Release| release_status(release, &ready, at(60));
    assert_eq!(next(&plain(1, Phase::Ready)).as_ref(), Some(&ready));
    for phase in [Phase::Unspecified, Phase::Unmanaged, Phase::Removed] {
        assert_eq!(next(&plain(1, phase)), None);
    }
    let mut waiting = plain(1, Phase::Progressing);
    assert_eq!(next(&waiting).unwrap().state, "Progressing: Progressing");
    waiting.status.as_mut().unwrap().message.clear();
    assert_eq!(next(&waiting), None, "the service is only finding out");
    let behind = Release { status: plain(1, Phase::Errored).status, ..plain(2, Phase::Errored) };
    assert_eq!(next(&behind), None);
    assert_eq!(next(&plain(2, Phase::Progressing)).unwrap().state, "Progressing: Progressing");
    assert!(next(&release(1, Phase::Progressing, Reason::HandlingState)).is_some());
}

#[test]
fn a_module_lists_its_complete_versions_once_they_are_known() {
    let version = |image: &str, complete| ModuleVersion {
        toolkit_image: image.into(),
        complete,
        ..Default::default()
    };
    let status = |versions_known| {
        let versions = vec![version("a", true), version("b", false)];
        let status = Some(ModuleStatus { versions, versions_known, ..Default::default() });
        module_status(&Module { metadata: Some(Metadata::default()), spec: None, status })
    };
    assert_eq!(status(false), None);
    assert_eq!(json!(status(true)), json!({"versions": {"a": {"complete": true}}}));
}

#[test]
fn a_dependency_is_made_from_its_manifest_or_without_credentials() {
    let made = |manifest: &str| {
        let missing = MissingDependency { name: "base".into(), manifest: manifest.into() };
        missing_dependency(&resource(), &missing)
    };
    let repository = json!({"name": "r", "url": "oci://example.com/c"});
    assert_eq!(
        json!(made("").unwrap().spec),
        json!({"namespace": "base", "chart": {"name": "base", "version": "", "repository": repository}})
    );
    let own =
        made(&RELEASE.replace("{name: driver,", "{name: base, finalizers: [a.b/c],")).unwrap();
    assert_eq!((own.spec.namespace.as_str(), own.metadata.finalizers), ("drivers", None));
    for wrong in [RELEASE, &MODULE.replace("{name: driver}", "{name: base}")] {
        let cause = "base.yaml in its chart must hold one SpecialResource, named base";
        assert_eq!(made(wrong).unwrap_err(), cause);
    }
}

#[test]
#[ignore = "needs RACKWRIGHT_CORPUS"]
fn crds_equal_upstreams_but_for_descriptions() {
    assert_eq!(crds().len(), 3);
    for crd in crds() {
        let theirs = load(&format!(
            "../special-resources/crds/sro.openshift.io_{}.yaml",
            crd.spec.names.plural
        ));
        assert_eq!(json!(crd.metadata.name), theirs["metadata"]["name"]);
        assert_same(&json!(crd.spec), &theirs["spec"]);
    }
}

#[test]
#[ignore = "needs RACKWRIGHT_CORPUS"]
fn every_example_is_admitted() {
    let charts = Vec::from_iter(fs::read_dir(corpus("../special-resources/charts")).unwrap());
    assert!(!charts.is_empty());
    for chart in charts.into_iter().map(Result::unwrap) {
        let folder = chart.file_name().into_string().unwrap();
        let file = chart.path().join(format!("{}.yaml", folder.rsplit_once('-').unwrap().0));
        let documents = read(&[file], &Options::default()).unwrap();
        assert!(matches!(documents[0].manifest, Manifest::Sro(_)), "{folder}");
    }
}
