use std::collections::BTreeMap;

use kube::api::ObjectMeta;
use rackwright_proto::network::v1::{Finding, FindingKind, Membership, NodeLayout, NodeStatus};
use rackwright_rules::sriov::obstacle;
use serde_json::{from_value, json};

use super::objects::{NodeObject, adoption};
use super::{explain, node, plugin_files, policy};
use crate::cache::Cached;

fn status(membership: Membership, file: &str) -> NodeStatus {
    NodeStatus {
        membership: membership.into(),
        device_plugin_config: file.into(),
        ..Default::default()
    }
}

fn files<const N: usize>(entries: [(&str, &str); N]) -> BTreeMap<String, String> {
    entries.map(|(node, file)| (node.into(), file.into())).into()
}

#[test]
fn a_file_goes_only_with_its_node_or_when_that_is_unmanaged() {
    let current = files(
        ["changed", "frozen", "unplanned", "unseen", "unmanaged", "gone"].map(|it| (it, "old")),
    );
    let statuses = [
        ("new", Some(status(Membership::Managed, "new"))),
        ("changed", Some(status(Membership::Managed, "new"))),
        ("frozen", Some(status(Membership::Managed, ""))),
        ("unplanned", Some(status(Membership::Unspecified, ""))),
        ("unseen", None),
        ("unmanaged", Some(status(Membership::Unmanaged, ""))),
    ];
    let nodes = statuses.iter().map(|(name, status)| (*name, status.as_ref()));
    let expected = [
        ("changed", "new"),
        ("frozen", "old"),
        ("new", "new"),
        ("unplanned", "old"),
        ("unseen", "old"),
    ];
    assert_eq!(plugin_files::plan(nodes, &current, 1000), (expected.into(), false));
}

#[test]
fn in_a_full_map_those_who_have_a_place_keep_it() {
    let (current, managed) = (files([("z", "old")]), status(Membership::Managed, "new"));
    let nodes = || ["b", "z", "a"].into_iter().map(|name| (name, Some(&managed)));
    assert_eq!(
        plugin_files::plan(nodes(), &current, 11),
        ([("a", "new"), ("z", "new")].into(), true)
    );
    assert!(!plugin_files::plan(nodes(), &current, 12).1);
}

#[test]
fn the_stand_in_for_an_unreadable_policy_cannot_be_carried_out() {
    let metadata: ObjectMeta = from_value(json!({"name": "p", "uid": "1"})).unwrap();
    assert!(obstacle(&policy::stand_in(&metadata).spec.unwrap(), false).is_some());
}

fn cached_node(version: &str, annotation: &str) -> NodeObject {
    let metadata =
        json!({"name": "w0", "resourceVersion": version, "annotations": {annotation: version}});
    let mut node: NodeObject = from_value(json!({"metadata": metadata, "status": {}})).unwrap();
    node.trim();
    node
}

#[test]
fn a_heartbeat_is_no_news() {
    assert!(!cached_node("2", "other").is_news(&cached_node("1", "other")));
    assert!(
        cached_node("2", "sriovnetwork.openshift.io/state").is_news(&cached_node("1", "other"))
    );
}

#[test]
fn the_service_is_not_sent_its_own_echo() {
    let spec = json!({"interfaces": [{"pciAddress": "0000:01:00.0"}]});
    let state = from_value(json!({"metadata": {}, "spec": spec, "status": {}})).unwrap();
    let sent = |known| {
        let spec = node::message(&cached_node("1", "other"), Some(&state), known).spec.unwrap();
        (spec.recorded.is_some(), spec.reported.is_some())
    };
    let planned = NodeStatus { layout: Some(NodeLayout::default()), ..Default::default() };
    let with_agent = NodeStatus { has_agent: true, ..planned.clone() };
    assert_eq!(
        [None, Some(&planned), Some(&with_agent)].map(sent),
        [(true, true), (false, true), (false, false)]
    );
}

#[test]
fn adoption_replaces_only_the_controller() {
    let owner = |uid, controller| json!({"apiVersion": "v1", "kind": "K", "name": "n", "uid": uid, "controller": controller});
    let object =
        from_value(json!({"ownerReferences": [owner("old", true), owner("other", false)]}))
            .unwrap();
    let owners = json!([owner("other", false), owner("new", true)]);
    assert_eq!(
        adoption(&object, &from_value(owner("new", true)).unwrap()),
        json!({"metadata": {"ownerReferences": owners}})
    );
    assert!(adoption(&object, &from_value(owner("old", true)).unwrap()).is_empty());
}

#[test]
fn findings_of_one_kind_share_an_event_whose_subject_names_no_node() {
    let finding = |message: &str, node_count| Finding {
        kind: FindingKind::Overridden.into(),
        message: message.into(),
        node_count,
        nodes: vec!["w0".into()],
        ..Finding::default()
    };
    let warnings = explain::warnings(&[finding("b", 200), finding("a", 1)]);
    let seen: Vec<_> = warnings.iter().map(|it| (it.reason, &*it.message, &*it.subject)).collect();
    assert_eq!(seen, [("Overridden", "b (on w0 and 199 more). a (on w0)", "a\nb")]);
}
