//! Which Machines count, and on which node.

use kube::api::ObjectMeta;
use rackwright_proto::maintenance::v1::{ClaimSpec, DrainMode};
use rackwright_store::Key;
use serde_json::{Value, json};

use super::machine::Removal;
use crate::maintenance::claims::Requester;

fn leaving() -> Value {
    json!({
        "metadata": {"namespace": "team", "name": "m", "uid": "1", "deletionTimestamp": "2026-01-01T00:00:00Z"},
        "spec": {"clusterName": "edge", "infrastructureRef": {"kind": "AzureStackHCIMachine", "name": "m"}},
        "status": {"nodeRef": {"name": "a"}},
    })
}

fn removal(machine: Value) -> Option<Removal> {
    Removal::of(serde_json::from_value(machine).unwrap())
}

fn claim(machine: Value, namesake: Option<Value>) -> ClaimSpec {
    let namesake: Option<ObjectMeta> = namesake.map(|it| serde_json::from_value(it).unwrap());
    removal(machine).unwrap().claim(&Key::new("team", "m"), namesake.as_ref()).spec.unwrap()
}

#[test]
fn only_a_deleted_machine_of_azure_stack_hci_with_a_node_counts() {
    assert!(removal(leaving()).is_some());
    for (field, value) in [
        ("/metadata/deletionTimestamp", Value::Null),
        ("/spec/infrastructureRef/kind", json!("Metal3Machine")),
        ("/spec", Value::Null),
        ("/status/nodeRef/name", json!("")),
        ("/status/nodeRef", Value::Null),
        ("/status", Value::Null),
    ] {
        let mut machine = leaving();
        *machine.pointer_mut(field).unwrap() = value;
        assert_eq!(removal(machine), None, "{field}");
    }
}

#[test]
fn its_claim_is_granted_drains_nothing_and_leads_back_to_it() {
    let spec = claim(leaving(), None);
    assert_eq!(rackwright_rules::check_claim(&spec), []);
    assert_eq!(Requester::of(&spec), Some(Requester::Machine(Key::new("team", "m"))));
    assert!(spec.already_granted && spec.exclusive && !spec.reboot);
    assert!(spec.lease.unwrap().seconds > 365 * 24 * 3600);
    assert_eq!(spec.drain.unwrap().mode(), DrainMode::Skip);
}

#[test]
fn a_node_at_home_needs_more_than_the_same_name() {
    let cluster = |machine, node| claim(machine, node).target.unwrap().node.unwrap().cluster;
    let annotated = |namespace: &str, machine: &str| {
        Some(json!({"uid": "2", "annotations": {
            "cluster.x-k8s.io/cluster-namespace": namespace, "cluster.x-k8s.io/machine": machine,
        }}))
    };
    assert_eq!(cluster(leaving(), annotated("team", "m")), "");
    for stranger in [None, Some(json!({})), annotated("other", "m"), annotated("team", "other")] {
        assert_eq!(cluster(leaving(), stranger), "team.edge");
    }

    let mut older = leaving();
    older["status"]["nodeRef"]["uid"] = json!("3");
    assert_eq!(cluster(older.clone(), Some(json!({"uid": "3"}))), "");
    assert_eq!(cluster(older, annotated("team", "m")), "team.edge");
}
