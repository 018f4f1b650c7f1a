use k8s_openapi::api::core::v1::Node;
use kube::ResourceExt;
use kube::api::DynamicObject;
use serde_json::{Value, json};

use super::patched;
use crate::cluster::hold::*;
use crate::cluster::marks::{is_machine_of, machine_named_by, pool_of};

fn set_by(manager: &str, field: &str) -> Value {
    let fields = json!({"f:spec": {format!("f:{field}"): {}}});
    json!({"metadata": {"managedFields": [{"manager": manager, "fieldsV1": fields}]}})
}

fn node(patches: &[Value]) -> Node {
    patched(json!({"metadata": {"name": "n"}}), patches)
}

fn after(object: &DynamicObject, patch: Option<Value>) -> DynamicObject {
    patched(json!(object), patch.as_slice())
}

#[test]
fn only_a_windows_own_cordon_is_lifted() {
    let ours = cordon(&node(&[]), "w").unwrap();
    let cordoned = node(&[ours.clone(), set_by(MANAGER, "unschedulable")]);
    assert_eq!(cordoned_by(&cordoned), Some("w"));
    assert_eq!((cordon(&cordoned, "v"), uncordon(&cordoned, "v")), (None, None));
    let lifted = node(&[ours.clone(), uncordon(&cordoned, "w").unwrap()]);
    assert!(!is_cordoned(&lifted) && lifted.annotations().is_empty());
    assert_eq!(uncordon(&lifted, "w"), None);

    let again = node(&[ours.clone(), set_by("kubectl", "unschedulable")]);
    assert_eq!(cordoned_by(&again), None);
    let left = node(&[ours, uncordon(&again, "w").unwrap()]);
    assert!(is_cordoned(&left) && left.annotations().is_empty());
}

#[test]
fn the_last_window_lifts_a_mark() {
    let is_set = |it: &DynamicObject| {
        it.data["spec"]["paused"] == true || it.annotations().contains_key(SKIP_REMEDIATION)
    };
    for mark in [Mark::Pause, Mark::SkipRemediation] {
        let mut object: DynamicObject = patched(json!({"metadata": {}}), &[]);
        for window in ["v", "w"] {
            object = after(&object, mark.hold(&object, window));
            assert_eq!(mark.hold(&object, window), None);
        }
        for window in ["v", "w"] {
            assert!(is_set(&object));
            object = after(&object, mark.release(&object, window));
            assert_eq!(mark.release(&object, window), None);
        }
        assert!(!is_set(&object) && object.labels().is_empty());
    }
}

#[test]
fn somebody_elses_mark_stays() {
    let annotated = json!({"metadata": {"annotations": {SKIP_REMEDIATION: ""}}});
    let paused = patched(json!({"spec": {"paused": true}}), &[set_by("oc", "paused")]);
    for (mark, theirs) in [(Mark::SkipRemediation, annotated), (Mark::Pause, paused)] {
        assert_eq!(mark.hold(&patched(theirs.clone(), &[]), "w"), None);
        let free = json!({"metadata": {}});
        let ours = mark.hold(&patched(free.clone(), &[]), "w").unwrap();
        assert_eq!(
            mark.release(&patched(free, &[ours, theirs]), "w"),
            Some(json!({"metadata": {"labels": {holder_label("w"): null}}}))
        );
    }
}

#[test]
fn a_node_reaches_only_the_machines_of_its_own_cluster() {
    let naming = |namespace: &str| {
        let annotations = json!({"cluster.x-k8s.io/cluster-namespace": namespace, "cluster.x-k8s.io/machine": "m"});
        node(&[json!({"metadata": {"annotations": annotations}})])
    };
    assert_eq!(machine_named_by("team.edge", &naming("team")), Some(("team", "m")));
    assert_eq!(machine_named_by("default", &naming("other")), Some(("other", "m")));
    assert_eq!(machine_named_by("team.edge", &naming("other")), None);
    assert_eq!(machine_named_by("default", &naming("a/b")), None);

    let machine = |cluster: &str, node: &str| {
        let status = json!({"nodeRef": {"name": node}});
        patched(json!({"metadata": {}, "spec": {"clusterName": cluster}, "status": status}), &[])
    };
    assert!(is_machine_of(&machine("edge", "n"), "team.edge", &node(&[])));
    assert!(!is_machine_of(&machine("core", "n"), "team.edge", &node(&[])));
    assert!(!is_machine_of(&machine("edge", "another"), "default", &node(&[])));
}

#[test]
fn the_pool_is_the_one_that_the_operator_chooses() {
    let pool = |name: &str, labels: Value| {
        let spec = json!({"nodeSelector": {"matchLabels": labels}});
        patched(json!({"metadata": {"name": name}, "spec": spec}), &[])
    };
    let mut pools =
        Vec::from(["worker", "infra", "gpu", "master"].map(|it| pool(it, json!({it: ""}))));
    pools.push(pool("empty", json!({})));
    for (labels, chosen) in [
        (json!({"worker": ""}), Some("worker")),
        (json!({"worker": "", "infra": ""}), Some("infra")),
        (json!({"worker": "", "infra": "", "master": ""}), Some("master")),
        (json!({"gpu": "", "infra": ""}), None),
        (json!({"worker": "", "kubernetes.io/os": "windows"}), None),
        (json!({}), None),
    ] {
        let node = node(&[json!({"metadata": {"labels": labels}})]);
        assert_eq!(pool_of(&node, &pools).map(ResourceExt::name_any).as_deref(), chosen);
    }
}
