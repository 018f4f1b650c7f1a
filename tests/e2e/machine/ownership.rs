//! Things at the agent that Rackwright did not make.

use rackwright_moc::Resource;
use rackwright_moc::wire::compute::{Attachments, Name, Purpose, Storage, VirtualMachine};
use rackwright_moc::wire::group::Group;
use rackwright_moc::wire::network::{
    IpConfiguration, LoadBalancer, NetworkInterface, VirtualNetwork,
};
use rackwright_moc::wire::security::KeyVault;
use rackwright_sim::moc::Kind;
use serde_json::{Value, json};

use super::rig::definitions::INFRASTRUCTURE;
use super::rig::*;
use crate::support::eventually;

const ADDRESS: &str = "192.0.2.7";
const REPLICA: &str = "heir-load-balancer-x7k2p";

pub async fn what_others_made_stays(site: &Site) {
    let workload = site.workload("guest").await;
    site.agent.plant(Group::named("rack", &workload.group()));
    site.agent.plant(VirtualNetwork::named(&workload.group(), "guest-vnet"));
    plant_machine(site, &workload, "guest-0", Purpose::Tenant);
    let before = site.names("guest");

    workload.create(json!({"spec": workload.plain_spec()})).await;
    workload.provisioned().await;
    for name in ["guest-0", "guest-1"] {
        workload.add_machine(name, Duty::Worker, machine_spec()).await;
    }
    let clash = workload.what(MACHINE, "guest-0");
    workload.hindered(&clash, "VMRunning", "VMProvisionFailed", "not made by Rackwright").await;
    workload.machine_is_ready("guest-1").await;
    workload.delete().await;
    assert_eq!(site.names("guest"), before);
    assert_eq!(site.writes("guest-0"), []);
}

/// A cluster with a load balancer and a machine, as upstream's controllers leave them.
pub async fn leave_what_upstream_would(ground: &Ground) -> Workload {
    let (workload, agent, api) = (ground.workload("heir").await, &ground.agent, &ground.api);
    let (group, balancer) = (workload.group(), workload.balancer());
    let tags = |key, value| Some([(key, value)].into_iter().collect());
    agent.plant(Group { tags: tags("ownedBy", "caph"), ..Group::named("rack", &group) });
    let network = VirtualNetwork::named(&group, "heir-vnet");
    agent.plant(VirtualNetwork { tags: tags("owner", "CAPH"), ..network });
    agent.plant(KeyVault::named(&group, "heir"));
    agent.plant(LoadBalancer {
        frontend_ip: ADDRESS.into(),
        network: "heir-vnet".into(),
        tags: tags("Role", "AKSHCI_APISERVER"),
        ..LoadBalancer::named(&group, &balancer)
    });
    plant_machine(ground, &workload, REPLICA, Purpose::LoadBalancer);
    plant_machine(ground, &workload, "heir-0", Purpose::Tenant);

    let object = |kind: &str, spec: &Value| {
        let finalizer = format!("{}.{INFRASTRUCTURE}", kind.to_lowercase());
        json!({"metadata": {"finalizers": [finalizer]}, "spec": spec})
    };
    let mut spec = workload.balanced_spec(1);
    spec["controlPlaneEndpoint"] = json!({"host": ADDRESS, "port": 6443});
    spec["networkSpec"] = json!({"vnet": {"name": "heir-vnet"}});
    workload.create(object(CLUSTER, &spec)).await;
    api.set_status(&workload.own(CLUSTER), json!({"initialization": {"provisioned": true}})).await;
    workload.provisioned().await;

    let add = async |kind, name, mut object: Value, parent: &Value, status| {
        let mut parent = owner(parent);
        parent["controller"] = Value::Null;
        object["metadata"]["ownerReferences"] = json!([parent]);
        api.create(&workload.what(kind, name), object).await;
        api.set_status(&workload.what(kind, name), status).await
    };
    let cluster = api.get(&workload.own("Cluster")).await;
    let status = json!({"ready": true, "address": ADDRESS, "port": 6443, "phase": "provisioned"});
    let made = object(BALANCER, &spec["azureStackHCILoadBalancer"]);
    let made = add(BALANCER, &balancer, made, &cluster, status).await;

    let vm = json!({
        "clusterName": "heir", "resourceGroup": group, "vnetName": "heir-vnet", "location": "rack",
        "subnetName": "heir-node-subnet", "vmSize": "Standard_A2_v2", "sshPublicKey": KEY,
        "image": {"osType": "Linux", "name": "Linux_k8s_1-30-4", "version": "1"},
        "bootstrapData": "",
    });
    let runs = json!({"ready": true, "vmState": "Succeeded"});
    let mut replica = object(VM, &vm);
    replica["metadata"]["labels"] =
        json!({"msft.microsoft/load-balancer": balancer, "msft.microsoft/os-version": "1"});
    add(VM, REPLICA, replica, &made, runs.clone()).await;

    let mut machine = object(MACHINE, &machine_spec());
    machine["spec"]["providerID"] = "moc://heir-0".into();
    let machine = workload.add_bare_machine("heir-0", Duty::Worker, machine).await;
    api.set_status(&workload.what(MACHINE, "heir-0"), runs.clone()).await;
    add(VM, "heir-0", object(VM, &vm), &machine, runs).await;
    workload
}

pub async fn what_upstream_made_is_adopted(site: &Site, workload: &Workload) {
    let (machine, balancer) = (workload.what(MACHINE, "heir-0"), workload.balancer());
    let has_address = |it: &Value| it["status"]["addresses"][0].is_object();
    site.api.until(&machine, "its address", has_address).await;
    let cluster = workload.holds(&workload.own(CLUSTER), "Ready").await;
    assert_eq!(cluster["spec"]["controlPlaneEndpoint"]["host"], ADDRESS);
    workload.holds(&machine, "VMRunning").await;
    workload.holds(&workload.what(BALANCER, &balancer), "LoadBalancerReplicasReady").await;
    eventually("a refresh of the load balancer", async || {
        let calls = site.agent.calls().into_iter().filter(|it| it.kind == Kind::Balancer);
        (calls.filter(|it| it.name == balancer).count() > 1).then_some(())
    })
    .await;
    assert_eq!(site.writes("heir"), []);
    assert_eq!(site.api.list(&workload.what(VM, "")).await.len(), 2);

    workload.delete().await;
    site.assert_nothing_named("heir");
}

/// With its NIC and its disk, and with no mark.
fn plant_machine(ground: &Ground, workload: &Workload, name: &str, purpose: Purpose) {
    let (group, nic) = (workload.group(), format!("{name}-nic"));
    let network = format!("{}-vnet", workload.name);
    let ip_configurations = vec![IpConfiguration { network, ..IpConfiguration::default() }];
    ground.agent.plant(NetworkInterface { ip_configurations, ..Resource::named(&group, &nic) });
    let os_disk = Some(Name { name: format!("{name}_OSDisk") });
    ground.agent.plant(VirtualMachine {
        storage: Some(Storage { os_disk, ..Storage::default() }),
        network: Some(Attachments { interfaces: vec![Name { name: nic }] }),
        purpose: purpose.into(),
        ..VirtualMachine::named(&group, name)
    });
}
