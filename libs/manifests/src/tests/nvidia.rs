use std::time::{Duration, UNIX_EPOCH};

use rackwright_proto::maintenance::v1::*;
use rackwright_proto::meta::v1::Origin;
use serde_json::{Value, json};

use super::{errors, object, try_read};
use crate::nvidia::*;
use crate::{LEASE_ANNOTATION, Manifest};

fn manifest() -> Value {
    json!({
        "apiVersion": API_VERSION, "kind": "NodeMaintenance",
        "metadata": { "name": "fw.1", "namespace": "ops" },
        "spec": {
            "requestorID": "nic.example.com", "nodeName": "n1", "cordon": true,
            "waitForPodCompletion": { "podSelector": "app=job", "timeoutSeconds": 60 },
            "drainSpec": {
                "force": true, "deleteEmptyDir": true, "podSelector": "app=rdma", "timeoutSeconds": 0,
                "podEvictionFilters": [{ "byResourceNameRegex": "gpu.*" }],
            },
        },
    })
}

fn claim(manifest: &Value) -> Claim {
    maintenance_to_claim(&object(manifest.clone()), Origin::Kubernetes)
}

fn condition(type_: &str, reason: &str) -> Value {
    json!({ "type": type_, "status": "True", "reason": reason, "message": "", "lastTransitionTime": "2026-01-01T00:00:00Z" })
}

#[test]
fn every_field_reaches_the_claim() {
    assert!(matches!(
        try_read(manifest().to_string()).unwrap()[..],
        [Manifest::NodeMaintenance(_)]
    ));
    let spec = claim(&manifest()).spec.unwrap();
    assert_eq!((&*spec.owner, spec.exclusive), ("nvidia/nic.example.com/ops.fw.1", true));
    assert_eq!(maintenance_of_owner(&spec.owner), Some(("ops", "fw.1")));
    assert_eq!(spec.target.unwrap().node.unwrap().name, "n1");

    let drain = spec.drain.unwrap();
    assert_eq!(drain.pod_selector, "app=rdma");
    assert_eq!(drain.resource_name_patterns, ["gpu.*"]);
    let (options, wait) = (drain.options.unwrap(), drain.wait_for_pods.unwrap());
    assert!(options.force && options.delete_empty_dir_data);
    assert_eq!(options.timeout.unwrap().seconds, 0);
    assert_eq!((&*wait.pod_selector, wait.timeout.unwrap().seconds), ("app=job", 60));
}

#[test]
fn cordon_and_drain_spec_give_the_four_modes() {
    for (cordon, drain_spec, mode) in [
        (json!(null), json!({}), DrainMode::Evict),
        (json!(null), json!(null), DrainMode::Cordon),
        (json!(false), json!({}), DrainMode::EvictUncordoned),
        (json!(false), json!(null), DrainMode::Skip),
    ] {
        let mut manifest = manifest();
        (manifest["spec"]["cordon"], manifest["spec"]["drainSpec"]) = (cordon, drain_spec.clone());
        let drain = claim(&manifest).spec.unwrap().drain.unwrap();
        assert_eq!(drain.mode(), mode);
        let timeout = drain.options.and_then(|options| options.timeout).map(|it| it.seconds);
        assert_eq!(timeout, drain_spec.as_object().map(|_| 300));
    }
}

#[test]
fn a_filter_that_names_nothing_does_not_evict_everything() {
    let mut manifest = manifest();
    manifest["spec"]["drainSpec"]["podEvictionFilters"] = json!([{}]);
    let patterns = claim(&manifest).spec.unwrap().drain.unwrap().resource_name_patterns;
    assert!(!regex::Regex::new(&patterns[0]).unwrap().is_match("cpu"));
}

#[test]
fn the_lease_ends_where_upstream_would_collect_the_request() {
    let lease = |annotations, conditions| {
        let mut manifest = manifest();
        manifest["metadata"]["annotations"] = annotations;
        manifest["status"] = json!({ "conditions": conditions });
        let spec = claim(&manifest).spec.unwrap();
        assert_eq!(rackwright_rules::check_claim(&spec), []);
        spec.lease.unwrap().seconds / 3600
    };
    assert_eq!(lease(json!({ keys::KEEP_ANNOTATION: "false" }), json!([])), 1);
    assert_eq!(lease(json!({ LEASE_ANNOTATION: "4h" }), json!([])), 4);
    assert_eq!(lease(json!({ keys::KEEP_ANNOTATION: "true" }), json!([])), 87_600);
    assert_eq!(
        lease(json!({}), json!([condition("RequestorFailed", "FailedMaintenance")])),
        87_600
    );
}

#[test]
fn deletion_waits_for_additional_requestors_that_are_at_work() {
    let deleted = |manifest: &Value| claim(manifest).metadata.unwrap().delete_time.is_some();
    let mut manifest = manifest();
    manifest["metadata"]["deletionTimestamp"] = json!("2026-01-01T00:00:00Z");
    manifest["spec"]["additionalRequestors"] = json!(["other.example.com"]);
    assert!(deleted(&manifest));
    manifest["status"] = json!({ "conditions": [condition("Ready", "Ready")] });
    assert!(!deleted(&manifest));
    manifest["spec"]["additionalRequestors"] = json!([]);
    assert!(deleted(&manifest));
}

#[test]
fn bad_fields_are_refused_by_name() {
    for (good, bad, field) in [
        ("app=rdma", "app in rdma", "spec.drainSpec.podSelector"),
        ("app=job", "=", "spec.waitForPodCompletion.podSelector"),
        ("gpu.*", "gpu(", "spec.drainSpec.podEvictionFilters[0].byResourceNameRegex"),
        ("nic.example.com", "a/b", "spec.requestorID"),
        ("n1", "", "spec.nodeName"),
    ] {
        let said = errors(manifest().to_string().replace(good, bad));
        assert!(said.contains(&format!("{field}: ")) && said.lines().count() == 1, "{said}");
    }
}

#[test]
fn another_projects_kind_of_the_same_name_is_not_handled() {
    let with = |api_version| manifest().to_string().replace(API_VERSION, api_version);
    assert_eq!(
        try_read(with("nodemaintenance.medik8s.io/v1beta1")).unwrap(),
        [Manifest::NotHandled]
    );
    assert!(errors(with("maintenance.nvidia.com/v1")).contains("apiVersion: must be"));
}

/// Moves `maintenance` on, and gives its conditions as `Type=Status/Reason`.
fn advance(
    maintenance: &mut NodeMaintenance,
    state: ClaimState,
    window: Option<(WindowPhase, Option<DrainStatus>)>,
) -> String {
    let status =
        ClaimStatus { state: state.into(), message: "why".into(), ..ClaimStatus::default() };
    let claim = Claim { status: Some(status), ..Claim::default() };
    let window = window.map(|(phase, drain)| Window {
        status: Some(WindowStatus { phase: phase.into(), drain, ..WindowStatus::default() }),
        ..Window::default()
    });
    let status = status_from_claim(maintenance, &claim, window.as_ref(), UNIX_EPOCH);
    maintenance.status = Some(status.clone());
    let later = UNIX_EPOCH + Duration::from_mins(1);
    assert_eq!(status_from_claim(maintenance, &claim, window.as_ref(), later), status);
    assert_eq!(maintenance.condition("Ready").unwrap().message, "why");
    let words = status
        .conditions
        .iter()
        .map(|it| format!("{}={}/{}", it.type_, it.status.as_str(), it.reason));
    Vec::from_iter(words).join(" ")
}

#[test]
fn the_status_passes_through_upstreams_reasons() {
    use ClaimState::{Expired, Queued, Waiting, Working};
    let it = &mut object::<NodeMaintenance>(manifest());
    let draining = |drain| Some((WindowPhase::Draining, drain));
    let evicting = DrainStatus {
        total_pods: 9,
        eviction_pods: 4,
        remaining_pods: 1,
        waiting_for_eviction: vec!["a/b".into()],
        ..DrainStatus::default()
    };
    let waiting = DrainStatus { waiting_for_completion: vec!["a/job".into()], ..evicting.clone() };

    assert_eq!(advance(it, Queued, None), "Ready=False/Pending");
    assert_eq!(advance(it, Waiting, Some((WindowPhase::Approved, None))), "Ready=False/Scheduled");
    assert_eq!(advance(it, Waiting, draining(None)), "Ready=False/Cordon");
    assert_eq!(advance(it, Waiting, draining(Some(waiting))), "Ready=False/WaitForPodCompletion");
    assert_eq!(json!(it.status)["waitForCompletion"], json!(["a/job"]));
    assert_eq!(advance(it, Waiting, draining(Some(evicting))), "Ready=False/Draining");
    assert_eq!(
        json!(it.status)["drain"],
        json!({ "totalPods": 9, "evictionPods": 4, "drainProgress": 75, "waitForEviction": ["a/b"] })
    );
    assert_eq!(
        advance(it, Expired, None),
        "Ready=False/FailedMaintenance Failed=True/FailedMaintenance"
    );
    assert_eq!(advance(it, Working, None), "Ready=True/Ready");
    it.status.as_mut().unwrap().conditions.push(object(condition("RequestorFailed", "Theirs")));
    assert_eq!(
        advance(it, Working, None),
        "Ready=False/RequestorFailed RequestorFailed=True/Theirs"
    );
}
