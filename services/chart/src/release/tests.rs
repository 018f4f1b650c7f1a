//! Which labels nodes get.

use std::sync::Arc;

use kube::api::DynamicObject;
use serde_json::json;

use super::fleet::{Fleet, Milestone};
use crate::cluster::{Feed, NodeSight, PodSight};
use crate::desired::KERNEL_LABEL;
use crate::engine::Action;
use crate::roll::{Driver, Nodes};

/// It runs the kernel 6.
fn node(name: &str, kernel_label: Option<&str>) -> NodeSight {
    let labels = kernel_label.map(|it| (KERNEL_LABEL.into(), it.into())).into_iter().collect();
    NodeSight { name: name.into(), kernel: "6".into(), labels, ..NodeSight::default() }
}

fn by_name<const N: usize>(nodes: [NodeSight; N]) -> Nodes {
    nodes.map(|it| (it.name.clone(), Arc::new(it))).into()
}

fn writes(actions: impl Iterator<Item = Action>) -> Vec<String> {
    let show = |action| {
        let Action::Label { node, labels, .. } = action else { panic!("not a labelling") };
        format!("{node} {}", json!(labels)).replace(KERNEL_LABEL, "kernel").replace('"', "")
    };
    actions.map(show).collect()
}

#[test]
fn a_node_that_joins_gets_no_state_before_that_has_reached_it() {
    let nodes = by_name([
        node("bare", None),
        NodeSight { has_feature_discovery: true, ..node("discovered-later", None) },
        node("overlooked", Some("6")),
        node("served", Some("6")),
    ]);
    let set = json!({"metadata": {}, "status": {"desiredNumberScheduled": 1}});
    let set = Arc::new(serde_json::from_value::<DynamicObject>(set).unwrap().into());
    let pod = PodSight { node: "served".into(), is_ready: true, ..PodSight::default() };
    let driver = Driver { set, is_retiring: false, pods: vec![Arc::new(pod)] };
    let milestones = [("a", vec![]), ("b", vec![driver]), ("c", vec![])]
        .map(|(label, sets)| Milestone { label: label.into(), sets });
    let (fleet, feed) = (Fleet::of(&nodes, &[].into()), Arc::new(Feed::detached(false)));
    assert_eq!(
        writes(fleet.labelling(milestones.into(), true, &feed)),
        ["bare {kernel:6}", "overlooked {a:Ready}", "served {a:Ready,b:Ready,c:Ready}"]
    );
}

#[test]
fn only_our_own_kernel_label_is_corrected_and_also_on_a_tainted_node() {
    let ours = |name, label| NodeSight {
        has_our_kernel_label: true,
        is_tainted: true,
        ..node(name, Some(label))
    };
    let nodes = by_name([ours("current", "6"), ours("stale", "5"), node("foreign", Some("5"))]);
    let (fleet, feed) = (Fleet::of(&nodes, &[].into()), Arc::new(Feed::detached(false)));
    assert_eq!(writes(fleet.relabelling(&feed)), ["stale {kernel:6}"]);
}
