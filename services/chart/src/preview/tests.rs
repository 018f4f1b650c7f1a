use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use kube::api::DynamicObject;
use rackwright_proto::change::v1::{Disruption, Forecast};
use serde_json::{Value, json};

use super::builds::{Doubt, check, doubt};
use super::compare::{Fate, Shift, compare};
use crate::cluster::{NodeSight, PodSight};
use crate::desired::{Desired, Kind, Lane, ObjectId, Stage, Wanted};
use crate::images::PodAccess;
use crate::images::tests::world::{World, layer, toolkit_layer};
use crate::roll::{Driver, Nodes};

/// For the nodes of one pool. Each pod is a node, an image and a generation of the template.
fn driver(pool: &str, image: &str, generation: &str, pods: &[(&str, &str, &str)]) -> Driver {
    let containers = json!([{"name": "main", "image": image}]);
    let annotations = json!({"deprecated.daemonset.template.generation": generation});
    let spec = json!({"nodeSelector": {"pool": pool}, "containers": containers});
    let metadata = json!({"name": "kmod", "annotations": annotations});
    let set = json!({"metadata": metadata, "spec": {"template": {"spec": spec}}});
    let pod = |&(node, image, generation): &(&str, &str, &str)| PodSight {
        uid: node.into(),
        node: node.into(),
        labels: [("pod-template-generation".into(), generation.into())].into(),
        images: vec![("main".into(), image.into())],
        ..PodSight::default()
    };
    let set = Arc::new(serde_json::from_value::<DynamicObject>(set).unwrap().into());
    Driver { set, is_retiring: false, pods: pods.iter().map(pod).map(Arc::new).collect() }
}

fn id() -> ObjectId {
    ObjectId {
        kind: Kind::new("apps/v1", "DaemonSet"),
        namespace: "ns".into(),
        name: "kmod".into(),
    }
}

fn to(next: Driver) -> Fate {
    Fate::Wanted(id(), next)
}

/// Of the nodes `a0` and `a1` in the pool `a`, and `b0` in `b`. Each runs a kernel named like it.
fn forecasts(now: Option<Driver>, fate: Fate, only: &[&str]) -> BTreeMap<String, Forecast> {
    let node = |name: &str| {
        let labels = [("pool".into(), name[..1].into())].into();
        let node =
            NodeSight { name: name.into(), kernel: name.into(), labels, ..Default::default() };
        (name.into(), Arc::new(node))
    };
    let nodes: Nodes = ["a0", "a1", "b0"].map(node).into();
    let only: BTreeSet<_> = only.iter().map(ToString::to_string).collect();
    let doubts = [((id(), "a1".into()), Doubt::Problem("no build".into()))].into();
    let all = compare(&[Shift { now, fate }], &nodes, &only).forecasts("gpu", "june", &doubts);
    all.into_iter().map(|it| (it.node, it.forecast.unwrap())).collect()
}

fn lines(forecasts: &BTreeMap<String, Forecast>) -> Vec<String> {
    let each = forecasts.iter().flat_map(|(node, forecast)| {
        let window = if forecast.disruption() == Disruption::Drain { " drain" } else { "" };
        let differences = forecast.differences.iter();
        differences
            .map(move |it| format!("{node} {}: {}>{}{window}", it.subject, it.current, it.wanted))
    });
    each.collect()
}

fn settled() -> Option<Driver> {
    Some(driver("a", "v1", "1", &[("a0", "v1", "1"), ("a1", "v1", "1")]))
}

#[test]
fn a_new_image_drains_each_node_and_a_missing_build_is_that_kernels_problem() {
    assert!(forecasts(settled(), to(driver("a", "v1", "1", &[])), &[]).is_empty());
    let all = forecasts(settled(), to(driver("a", "v2", "2", &[])), &[]);
    assert_eq!(
        lines(&all),
        ["a0 driver kmod image: v1>v2 drain", "a1 driver kmod image: v1>v2 drain"]
    );
    assert_eq!([&all["a0"].claim_owner, &all["a0"].held_for], ["chart/gpu", "june"]);
    assert!(all["a0"].problems.is_empty());
    assert_eq!(all["a1"].problems, ["chart gpu: no build"]);
    assert_eq!(forecasts(settled(), to(driver("a", "v2", "2", &[])), &["a0", "b0"]).len(), 1);
}

#[test]
fn what_is_applied_already_is_compared_with_each_pod() {
    let now = driver("a", "v1", "2", &[("a0", "v1", "1"), ("a1", "v1", "2")]);
    let all = forecasts(Some(now), to(driver("a", "v1", "2", &[])), &[]);
    assert_eq!(lines(&all), ["a0 driver kmod pod template: old>new drain"]);
}

#[test]
fn what_kubernetes_does_by_itself_needs_no_window_and_is_not_held() {
    let moved = forecasts(settled(), to(driver("b", "v1", "2", &[])), &[]);
    assert_eq!(
        lines(&moved),
        ["a0 driver kmod: v1>", "a1 driver kmod: v1>", "b0 driver kmod: >v1"]
    );
    let first = forecasts(None, to(driver("b", "v1", "", &[])), &[]);
    assert_eq!(lines(&first), ["b0 driver kmod: >v1"]);
    let removed = forecasts(settled(), Fate::Deleted, &["a0"]);
    assert_eq!(lines(&removed), ["a0 driver kmod: v1>"]);
    for it in [moved, first, removed].iter().flat_map(BTreeMap::values) {
        assert!(it.held_for.is_empty() && it.notes[0].ends_with("with no window"), "{it:?}");
    }
}

#[test]
fn a_current_pod_that_cannot_pull_is_its_rollouts_problem() {
    let mut now = settled().unwrap();
    Arc::make_mut(&mut now.pods[1]).cannot_pull = true;
    let all = forecasts(Some(now), to(driver("a", "v1", "1", &[])), &[]);
    assert_eq!((all.len(), all["a1"].problems.len(), &*all["a1"].held_for), (1, 1, "june"));
}

#[test]
fn a_dropped_driver_retires_in_a_window() {
    assert_eq!(lines(&forecasts(settled(), Fate::Retired, &["a0"])), ["a0 driver kmod: v1> drain"]);
}

#[tokio::test]
async fn only_a_registrys_answer_proves_that_there_is_no_build() {
    let world = World::new().await;
    let (images, pod) =
        (world.images(), PodAccess { namespace: "ns".into(), ..Default::default() });
    let judge = async |image: &str| doubt(image, images.driver(image, &pod).await, "6");
    let (good, _) = world.push("good", &[toolkit_layer("6")]);
    assert_eq!(judge(&good).await, None);
    let (other, _) = world.push("other", &[layer(&[("lib/modules/5/a.ko", "")])]);
    for image in [other, format!("{}/absent", world.host)] {
        assert!(matches!(judge(&image).await, Some(Doubt::Problem(_))), "{image}");
    }
    let (sources, _) = world.push("sources", &[layer(&[("usr/src/a.c", "")])]);
    assert!(matches!(judge(&sources).await, Some(Doubt::Note(_))));
    world.served.lock().login = Some("robot:right");
    assert!(matches!(judge(&good).await, Some(Doubt::Note(it)) if it.contains("denied")));
}

fn wanted(kind: Kind, vendor: Option<&str>, spec: Value) -> Arc<Wanted> {
    Arc::new(Wanted {
        is_driver: kind == id().kind,
        id: ObjectId { kind, ..id() },
        body: json!({"spec": spec}),
        vendor: vendor.map(Into::into),
        digest: String::new(),
        variant: String::new(),
        is_hook: false,
        is_bundled_crd: false,
        is_awaited: false,
        wait_timeout: None,
        log_pattern: None,
    })
}

#[tokio::test]
async fn an_image_that_the_chart_builds_need_not_exist_yet() {
    let world = World::new().await;
    let (images, image) = (world.images(), format!("{}/kmod:v2", world.host));
    let running = |container: Value| json!({"template": {"spec": {"containers": [container]}}});
    let driver = wanted(id().kind, Some("acme"), running(json!({"image": image})));
    let config = |vendor, tag: &str| {
        let kind = Kind::new("build.openshift.io/v1", "BuildConfig");
        wanted(kind, vendor, json!({"output": {"to": {"name": tag}}}))
    };
    let job = |container| wanted(Kind::new("batch/v1", "Job"), None, running(container));
    let cases = [
        (config(Some("acme"), "kmod:v2"), true, "sound"),
        (config(Some("acme"), "kmod:v2"), false, "problem"),
        (config(None, "kmod:v2"), true, "note"),
        (config(None, "base:v2"), true, "problem"),
        (job(json!({"args": [format!("--destination={image}")]})), false, "note"),
        (job(json!({"args": [format!("--destination={image}.1")]})), false, "problem"),
        (job(json!({"image": image})), false, "problem"),
    ];
    for (other, can_build, expected) in cases {
        let lanes = vec![Lane { variant: "".into(), objects: vec![other.clone(), driver.clone()] }];
        let stages = vec![Stage { template: String::new(), lanes }];
        let desired = Desired { stages, ..Desired::default() };
        let doubts = check(&images, &desired, can_build, [(id(), "6".into())].into()).await;
        let verdict = match doubts.values().next() {
            None => "sound",
            Some(Doubt::Note(_)) => "note",
            Some(Doubt::Problem(_)) => "problem",
        };
        assert_eq!(verdict, expected, "{} gives {doubts:?}", other.body);
    }
}
