use std::sync::Arc;

use rackwright_mesh::TraceParent;
use rackwright_proto::meta::v1::Origin;
use rackwright_store::{Key, Revision, Stored};
use serde_json::json;

use super::patched;
use crate::cluster::follow::{Change, Listed, Nodes, changes, without_aliases};
use crate::cluster::watch::record;
use crate::record::NodeRecord;

/// From nodes written as NAME=UID.
fn nodes(cluster: &str, nodes: &str) -> Nodes {
    let node = |(name, uid): (&str, &str)| {
        let node = patched(json!({"metadata": {"name": name, "uid": uid}}), &[]);
        (name.to_owned(), record(cluster, &node))
    };
    nodes.split_whitespace().filter_map(|it| it.split_once('=')).map(node).collect()
}

fn writes(stored: impl IntoIterator<Item = NodeRecord>, listed: Listed<'_>) -> Vec<String> {
    let store = |record: NodeRecord| {
        let key = Key::of(&record.metadata);
        Arc::new(Stored { key, revision: Revision(1), record, cause: TraceParent::current() })
    };
    let stored: Vec<_> = stored.into_iter().map(store).collect();
    let describe = |change| match change {
        Change::Put(None, node) => format!("add {}", Key::of(&node.metadata)),
        Change::Put(Some(_), node) => format!("change {}", Key::of(&node.metadata)),
        Change::Remove(key, _) => format!("remove {key}"),
    };
    changes(&stored, &without_aliases(listed)).into_iter().map(describe).collect()
}

#[test]
fn a_heartbeat_changes_no_record() {
    let at = |time: &str| {
        let ready = json!({"type": "Ready", "status": "True", "lastHeartbeatTime": time});
        let node =
            json!({"metadata": {"resourceVersion": time}, "status": {"conditions": [ready]}});
        record("default", &patched(node, &[]))
    };
    assert!(at("2026-01-01T00:00:00Z") == at("2026-01-01T00:00:10Z"));
}

#[test]
fn only_differences_are_written() {
    let (stored, seen) = (nodes("default", "a=1 b=2 c=3"), nodes("default", "a=1 b=9 d=4"));
    assert_eq!(
        writes(stored.into_values(), [("default", Some(&seen))].into()),
        ["change default/b", "remove default/c", "add default/d"]
    );
}

#[test]
fn nodes_go_with_their_cluster_but_not_before_its_first_list() {
    let stored = nodes("n.slow", "a=1").into_values().chain(nodes("n.gone", "b=2").into_values());
    assert_eq!(writes(stored, [("n.slow", None)].into()), ["remove n.gone/b"]);
}

#[test]
fn direct_nodes_are_left_alone() {
    let mut stored = nodes("default", "a=1 b=2");
    stored.values_mut().for_each(|node| node.metadata.set_origin(Origin::Direct));
    let seen = nodes("default", "a=9");
    assert!(writes(stored.into_values(), [("default", Some(&seen))].into()).is_empty());
}

#[test]
fn the_home_cluster_under_another_name_adds_no_nodes() {
    let home = nodes("default", "a=1");
    let (alias, other) = (nodes("n.self", "a=1 b=2"), nodes("n.other", "a=3"));
    let listed = |home| [("default", home), ("n.self", Some(&alias)), ("n.other", Some(&other))];
    assert_eq!(writes([], listed(Some(&home)).into()), ["add default/a", "add n.other/a"]);
    assert!(writes([], listed(None).into()).is_empty());
}
