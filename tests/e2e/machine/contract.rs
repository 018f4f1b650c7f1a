//! What Cluster API asks of a provider.

use rackwright_moc::Resource;
use rackwright_moc::wire::compute::VirtualMachine;
use rackwright_moc::wire::group::Group;
use rackwright_moc::wire::network::VirtualNetwork;
use rackwright_sim::moc::{Kind, Operation, Power};
use serde_json::{Value, json};

use super::rig::*;
use crate::support::eventually;

pub async fn a_paused_cluster_is_left_as_it_is(site: &Site) {
    let workload = site.workload("paused").await;
    let (cluster, machine) = (workload.own(CLUSTER), workload.what(MACHINE, "paused-0"));
    workload.create_cluster(json!({"paused": true})).await;
    workload.create_infrastructure(json!({"spec": workload.plain_spec()})).await;
    workload.holds(&cluster, "Paused").await;
    site.assert_nothing_named("paused");
    workload.pause(false).await;
    workload.provisioned().await;
    workload.hindered(&cluster, "Paused", "NotPaused", "").await;

    workload.pause(true).await;
    workload.holds(&cluster, "Paused").await;
    workload.add_machine("paused-0", Duty::Worker, machine_spec()).await;
    workload.holds(&machine, "Paused").await;
    site.assert_nothing_named("paused-0");
    workload.pause(false).await;
    workload.machine_is_ready("paused-0").await;
}

pub async fn a_paused_machine_outlasts_its_deletion(site: &Site) {
    let workload = with_machine(site, "held").await;
    let machine = workload.what(MACHINE, "held-0");
    let pause = |value| json!({"metadata": {"annotations": {"cluster.x-k8s.io/paused": value}}});
    site.api.patch(&machine, pause(Some(""))).await;
    workload.holds(&machine, "Paused").await;
    site.api.delete(&machine).await;
    // Another machine's whole life gives the deletion time to go wrong.
    workload.add_machine("held-1", Duty::Worker, machine_spec()).await;
    workload.machine_is_ready("held-1").await;
    workload.delete_machine("held-1").await;
    assert_eq!(site.names("held-0"), ["held-0", "held-0-nic", "held-0_OSDisk"]);

    site.api.patch(&machine, pause(None)).await;
    site.api.goes(&machine).await;
    site.assert_nothing_named("held-0");
}

pub async fn an_externally_managed_cluster_only_gets_machines(site: &Site) {
    let workload = site.workload("external").await;
    site.agent.plant(Group::named("rack", &workload.group()));
    site.agent.plant(VirtualNetwork::named(&workload.group(), "external-net"));
    let mut spec = workload.plain_spec();
    spec["networkSpec"] = json!({"vnet": {"name": "external-net"}});
    let metadata = json!({"annotations": {"cluster.x-k8s.io/managed-by": "somebody"}});
    workload.create(json!({"metadata": metadata, "spec": spec})).await;
    let status = json!({"initialization": {"provisioned": true}});
    let as_left = site.api.set_status(&workload.own(CLUSTER), status).await;
    workload.provisioned().await;
    workload.add_machine("external-0", Duty::Worker, machine_spec()).await;
    workload.machine_is_ready("external-0").await;

    assert_eq!(as_left["metadata"]["finalizers"], Value::Null);
    assert_eq!(site.api.get(&workload.own(CLUSTER)).await, as_left);
    workload.delete().await;
    assert_eq!(site.writes("external"), site.writes("external-0"));
    assert_eq!(site.names("external"), ["external-group", "external-net"]);
}

pub async fn a_cluster_waits_for_an_endpoint(site: &Site) {
    let workload = site.workload("unreached").await;
    let (cluster, mut spec) = (workload.own(CLUSTER), workload.plain_spec());
    let endpoint = spec.as_object_mut().unwrap().remove("controlPlaneEndpoint");
    workload.create(json!({"spec": spec})).await;
    workload.add_machine("unreached-0", Duty::ControlPlane, machine_spec()).await;
    let machine = workload.what(MACHINE, "unreached-0");
    workload.hindered(&machine, "Ready", "WaitingForClusterInfrastructure", "").await;
    let waiting = workload.hindered(&cluster, "Ready", "WaitingForControlPlaneEndpoint", "").await;
    assert_ne!(waiting.pointer(workload.ready_field()), Some(&json!(true)));
    site.assert_nothing_named("unreached-0");

    let supplied = json!({"spec": {"controlPlaneEndpoint": endpoint}});
    site.api.patch(&workload.own("Cluster"), supplied).await;
    workload.provisioned().await;
    workload.machine_is_ready("unreached-0").await;
}

pub async fn the_state_follows_the_power(site: &Site) {
    let workload = with_machine(site, "power").await;
    let machine = workload.what(MACHINE, "power-0");
    for (power, state, runs) in [
        (Power::Off, "Updating", "False"),
        (Power::Critical, "Failed", "False"),
        (Power::Running, "Succeeded", "True"),
    ] {
        assert!(site.agent.set_power(&workload.group(), "power-0", power));
        let found = site.api.until_field(&machine, "/status/vmState", state).await;
        assert_eq!(condition(&found, "VMRunning")["status"], runs, "{power:?}");
        assert_eq!(found["status"]["initialization"]["provisioned"], true, "{power:?}");
    }
}

pub async fn a_vanished_machine_is_not_made_again(site: &Site) {
    let workload = with_machine(site, "vanished").await;
    let made = site.writes("vanished-0");
    assert!(site.agent.remove(&VirtualMachine::named(&workload.group(), "vanished-0")));
    workload.hindered(&workload.what(MACHINE, "vanished-0"), "VMRunning", "VMNotFound", "").await;
    let looks = || {
        let calls = site.agent.calls().into_iter().filter(|it| it.name == "vanished-0");
        calls.filter(|it| (it.kind, it.operation) == (Kind::Vm, Operation::Get)).count()
    };
    let enough = looks() + 3;
    eventually("more looks at the machine", async || (looks() >= enough).then_some(())).await;
    assert_eq!(site.writes("vanished-0"), made);
    workload.delete().await;
    site.assert_nothing_named("vanished");
}

/// A cluster with the ready machine `NAME-0`.
async fn with_machine(site: &Site, name: &str) -> Workload {
    let (workload, machine) = (site.plain_cluster(name).await, format!("{name}-0"));
    workload.add_machine(&machine, Duty::Worker, machine_spec()).await;
    workload.machine_is_ready(&machine).await;
    workload
}

pub async fn a_deletion_waits_for_the_volumes_of_its_node(site: &Site) {
    let (workload, api) = (with_machine(site, "attached").await, &site.api);
    // This API server stands in for the workload cluster's too.
    let kubeconfig = site.cluster.kubectl("config view --flatten").succeeds().await;
    let secret = json!({"stringData": {"value": kubeconfig}});
    api.create("Secret attached/attached-kubeconfig", secret).await;
    let (attachment, source) =
        ("storage.k8s.io/v1/VolumeAttachment data", json!({"persistentVolumeName": "data"}));
    let spec = json!({"attacher": "disk.example.com", "nodeName": "attached-0", "source": source});
    api.create(attachment, json!({"spec": spec})).await;
    // This gives the gateway's watch the time to show the Secret.
    workload.add_machine("attached-1", Duty::Worker, machine_spec()).await;
    workload.machine_is_ready("attached-1").await;

    let made = site.writes("attached-0");
    let detach = async {
        workload
            .hindered(&workload.what(VM, "attached-0"), "VMRunning", "Deleting", "volumes")
            .await;
        assert_eq!(site.writes("attached-0"), made);
        api.delete(attachment).await;
    };
    tokio::join!(workload.delete_machine("attached-0"), detach);
    site.assert_nothing_named("attached-0");
}
