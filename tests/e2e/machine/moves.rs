//! `clusterctl move`, which deletes objects here and makes them anew there, without their status.

use rackwright_moc::Resource;
use rackwright_moc::wire::compute::VirtualMachine;
use serde_json::json;

use super::rig::*;

pub async fn a_move_neither_removes_a_machine_nor_makes_it_again(site: &Site) {
    let (workload, api) = (site.plain_cluster("moved").await, &site.api);
    workload.add_machine("moved-0", Duty::Worker, machine_spec()).await;
    let id = workload.machine_is_ready("moved-0").await["spec"]["providerID"].take();
    api.patch(&workload.what("Machine", "moved-0"), json!({"spec": {"providerID": id}})).await;
    let (what, writes) = (workload.what(VM, "moved-0"), site.writes("moved-0"));
    let before = api.get(&what).await;

    let mark = json!({"clusterctl.cluster.x-k8s.io/delete-for-move": ""});
    api.patch(&what, json!({"metadata": {"annotations": mark}})).await;
    api.delete(&what).await;
    api.goes(&what).await;
    assert_eq!(site.writes("moved-0"), writes);

    assert!(site.agent.remove(&VirtualMachine::named(&workload.group(), "moved-0")));
    let kept = ["annotations", "labels", "finalizers", "ownerReferences"];
    let metadata = kept.map(|field| (field, before["metadata"][field].clone()));
    let metadata = serde_json::Value::from_iter(metadata);
    api.create(&what, json!({"metadata": metadata, "spec": before["spec"]})).await;
    workload.hindered(&what, "VMRunning", "VMNotFound", "").await;
    assert_eq!(site.writes("moved-0"), writes);
}
