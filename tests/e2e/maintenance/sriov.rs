//! Restarts through a node's agent, upstream's drain annotations, and OVS hardware offload.

use rackwright_mesh::{Role, Security, connect};
use rackwright_proto::maintenance::v1::{
    ApplyClaimRequest, ApplyNodeRequest, Claim, ClaimSpec, ClaimState, GetClaimRequest, Node,
    NodeName, NodeSpec, Readiness, Target, Timing,
};
use rackwright_proto::meta::v1::Metadata;
use rackwright_proto::network::v1 as network;
use rackwright_proto::network::v1::node_agent_service_client::NodeAgentServiceClient;
use rackwright_proto::network::v1::node_service_client::NodeServiceClient;
use serde_json::{Value, json};

use super::fleet::{create, default_account, get, pod, pod_names};
use super::repairman_site::Site;
use crate::support::{Cluster, Mesh, Part, eventually, in_time};

const NAMESPACE: &str = "sriov-network-operator";
const CURRENT_STATE: &str = "sriovnetwork.openshift.io/current-state";

#[tokio::test]
async fn a_node_with_only_an_agent_is_rebooted_through_it() {
    let mesh = Mesh::builder().flags(Part::Maintenance, ["--gather-time", "1ms"]).start().await;
    let metadata = Some(Metadata { name: "n0".into(), ..Metadata::default() });
    let spec = Some(NodeSpec { readiness: Readiness::Ready.into(), ..NodeSpec::default() });
    let node = Some(Node { metadata: metadata.clone(), spec });
    mesh.nodes().apply_node(ApplyNodeRequest { node, validate_only: false }).await.unwrap();
    let node = Some(network::Node { metadata, ..Default::default() });
    let mut nodes = NodeServiceClient::new(mesh.channel(Role::Admin, Role::Network));
    nodes.apply_node(network::ApplyNodeRequest { node, validate_only: false }).await.unwrap();

    let node = Some(NodeName { name: "n0".into(), ..NodeName::default() });
    let spec = Some(ClaimSpec {
        owner: "kernel".into(),
        target: Some(Target { node, host: None }),
        reboot: true,
        timing: Timing::Never.into(),
        ..ClaimSpec::default()
    });
    let claim = Some(Claim { spec, ..Claim::default() });
    let (mut claims, filing) = (mesh.claims(), ApplyClaimRequest { claim, validate_only: false });
    let refusal = claims.apply_claim(filing.clone()).await.unwrap_err();
    assert!(refusal.message().contains("it has no agent"), "{refusal}");

    let channel = connect(&mesh.node_agent_port.to_string(), Role::Network, &Security::Plaintext);
    let mut agent = NodeAgentServiceClient::new(channel.unwrap());
    let watch = network::WatchOrdersRequest { node: "n0".into(), ..Default::default() };
    let mut orders = agent.watch_orders(watch).await.unwrap().into_inner();
    let report = |restarted_id| network::ReportNodeRequest {
        node: "n0".into(),
        report: Some(network::NodeReport { restarted_id, ..Default::default() }),
        ..Default::default()
    };
    agent.report_node(report(String::new())).await.unwrap();
    let filed = eventually("the claim", async || claims.apply_claim(filing.clone()).await.ok());
    let name = filed.await.into_inner().claim.unwrap().metadata.unwrap().name;

    let mut restart_id = String::new();
    while restart_id.is_empty() {
        let message = in_time("the order", orders.message()).await.unwrap().unwrap();
        restart_id = message.orders.unwrap().restart_id;
    }
    let mut state = async || {
        let request = GetClaimRequest { name: name.clone(), ..Default::default() };
        claims.get_claim(request).await.unwrap().into_inner().claim.unwrap().status.unwrap().state()
    };
    assert_eq!(state().await, ClaimState::Waiting);
    agent.report_node(report(restart_id)).await.unwrap();
    eventually("its end", async || (state().await == ClaimState::Done).then_some(())).await;
}

fn sriov(kind: &str, name: &str, spec: Value) -> Value {
    let metadata = json!({"namespace": NAMESPACE, "name": name});
    json!({"apiVersion": "sriovnetwork.openshift.io/v1", "kind": kind, "metadata": metadata, "spec": spec})
}

fn crd(group: &str, kind: &str) -> Value {
    let plural = format!("{}s", kind.to_lowercase());
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{group}")},
        "spec": {
            "group": group,
            "scope": "Cluster",
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
        },
    })
}

async fn ask(site: &Site, node: &str, state: &str) {
    let annotation = format!("sriovnetwork.openshift.io/state={state}");
    site.kubectl(&format!("annotate --overwrite node {node} {annotation}")).await;
}

async fn until_shown(site: &Site, node: &str, state: &str) {
    let object = format!("-n {NAMESPACE} sriovnetworknodestate {node}");
    site.until(&object, |it| it["metadata"]["annotations"][CURRENT_STATE] == state).await;
}

#[tokio::test]
async fn upstreams_daemon_and_pool_configs_are_served() {
    let cluster = Cluster::private().await;
    let state = |node| sriov("SriovNetworkNodeState", node, json!({}));
    let mut found = state("n1");
    found["metadata"]["annotations"] = json!({CURRENT_STATE: "DrainComplete"});
    let namespace =
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": NAMESPACE}});
    let mut busy = super::fleet::node("n1");
    busy["metadata"]["annotations"] = json!({"sriovnetwork.openshift.io/state": "Drain_Required"});
    let closed = sriov("SriovNetworkPoolConfig", "closed", json!({"maxUnavailable": 0}));
    let openshift = [
        crd("config.openshift.io", "Infrastructure"),
        crd("machineconfiguration.openshift.io", "MachineConfig"),
    ];
    let objects =
        [namespace, state("n0"), found, busy, closed, default_account(), pod("app", "n1")];
    create(&cluster, &[&openshift[..], &objects].concat()).await;
    let mut site = Site::start(cluster, 1).await;

    // A drain that is found under way goes on, whatever the pool says now.
    until_shown(&site, "n0", "Idle").await;
    assert!(site.event("closed", "NeverDrained").await.ends_with("its limit is 0"));
    site.until("node n1", |node| node["spec"]["unschedulable"] == true).await;
    site.kubectl(&format!("delete -n {NAMESPACE} sriovnetworkpoolconfig closed")).await;
    site.replace_store_and_sync().await;
    ask(&site, "n0", "Drain_Required").await;
    assert!(site.event("n0", "DrainController").await.ends_with("1 of 1 in use (n1)"));
    until_shown(&site, "n1", "DrainComplete").await;
    assert_eq!(pod_names(&site.cluster).await, "app");

    // A reboot needs more than that drain gave, and takes its turn anew.
    ask(&site, "n1", "Reboot_Required").await;
    until_shown(&site, "n0", "DrainComplete").await;
    until_shown(&site, "n1", "Idle").await;
    ask(&site, "n0", "Idle").await;
    until_shown(&site, "n1", "DrainComplete").await;
    assert_eq!(pod_names(&site.cluster).await, "");

    let offload = |name| json!({"ovsHardwareOffloadConfig": {"name": name}});
    create(&site.cluster, &[sriov("SriovNetworkPoolConfig", "plain", offload("a"))]).await;
    assert!(site.event("plain", "NoMachineConfig").await.contains("not OpenShift"));
    let metadata = json!({"name": "cluster"});
    let infrastructure = json!({"apiVersion": "config.openshift.io/v1", "kind": "Infrastructure", "metadata": metadata});
    create(&site.cluster, &[infrastructure]).await;
    for pool in ["b", "c"] {
        let patch = json!({"spec": offload(pool)});
        site.kubectl(&format!(
            "patch -n {NAMESPACE} sriovnetworkpoolconfig plain --type=merge -p {patch}"
        ))
        .await;
        let name = format!("00-{pool}-ovs-hw-offload");
        let list =
            site.until("machineconfigs", |it| it["items"][0]["metadata"]["name"] == name).await;
        let made = &list["items"][0];
        assert_eq!(made["metadata"]["labels"]["machineconfiguration.openshift.io/role"], pool);
        assert!(made["spec"].to_string().contains("other_config:hw-offload=true"));
    }
    site.kubectl(&format!("delete -n {NAMESPACE} sriovnetworkpoolconfig plain")).await;
    assert_eq!(get(&site.cluster, "machineconfigs").await["items"], json!([]));
}
