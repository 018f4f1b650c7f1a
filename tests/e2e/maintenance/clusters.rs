//! Nodes of another cluster, which Cluster API runs from the home cluster.

use rackwright_mesh::Role;
use rackwright_proto::maintenance::v1::cluster_service_client::ClusterServiceClient;
use rackwright_proto::maintenance::v1::{ClaimState, Drain, GetClusterRequest, ListNodesRequest};
use serde_json::{Value, json};

use super::fleet::{Fleet, create, default_account, get, node, pod, pod_names};
use crate::support::{Cluster, eventually};

const SKIP_REMEDIATION: &str = "cluster.x-k8s.io/skip-remediation";

/// Creates an object, and for it a CRD that takes any field.
pub async fn create_with_crd(cluster: &Cluster, scope: &str, object: Value) {
    let (group, version) = object["apiVersion"].as_str().unwrap().split_once('/').unwrap();
    let plural = format!("{}s", object["kind"].as_str().unwrap().to_lowercase());
    let name = format!("{plural}.{group}");
    let schema = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let version = json!({"name": version, "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}});
    let names = json!({"kind": object["kind"], "plural": plural});
    let crd = json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": name},
        "spec": {"group": group, "scope": scope, "names": names, "versions": [version]},
    });
    create(cluster, &[crd]).await;
    let list = format!("get {name}");
    eventually(&name, async || cluster.kubectl(&list).output().await.code.filter(|it| *it == 0))
        .await;
    create(cluster, &[object]).await;
}

async fn kubeconfig_secret(name: &str, cluster: &Cluster) -> Value {
    let kubeconfig = cluster.kubectl("config view --flatten").succeeds().await;
    let labels = json!({"cluster.x-k8s.io/cluster-name": name});
    json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": format!("{name}-kubeconfig"), "labels": labels},
        "type": "cluster.x-k8s.io/secret",
        "stringData": {"value": kubeconfig},
    })
}

/// Returns why the cluster is not connected.
async fn until_connected(fleet: &Fleet, name: &str, connected: bool) -> String {
    let mut clusters =
        ClusterServiceClient::new(fleet.mesh.channel(Role::Admin, Role::Maintenance));
    let request = GetClusterRequest { namespace: String::new(), name: name.into() };
    eventually(&format!("cluster {name}"), async || {
        let status =
            clusters.get_cluster(request.clone()).await.ok()?.into_inner().cluster?.status?;
        (status.connected == connected).then_some(status.message)
    })
    .await
}

async fn known_nodes(fleet: &Fleet) -> Vec<String> {
    let listed = fleet.mesh.nodes().list_nodes(ListNodesRequest::default()).await.unwrap();
    let nodes = listed.into_inner().nodes.into_iter().filter_map(|node| node.metadata);
    nodes.map(|node| format!("{}/{}", node.namespace, node.name)).collect()
}

/// Whether the Machine is kept from remediation, and whether the pool is paused.
async fn marks(home: &Cluster, edge: &Cluster) -> (bool, bool) {
    let (machine, pool) =
        tokio::join!(get(home, "machine m"), get(edge, "machineconfigpool worker"));
    (
        machine["metadata"]["annotations"][SKIP_REMEDIATION].is_string(),
        pool["spec"]["paused"] == true,
    )
}

#[tokio::test]
async fn a_node_of_another_cluster_is_marked_and_drained_there() {
    let (fleet, edge) = tokio::join!(Fleet::start(), Cluster::start());
    let home = &*fleet.home;
    let machine = json!({
        "apiVersion": "cluster.x-k8s.io/v1beta2",
        "kind": "Machine",
        "metadata": {"name": "m"},
        "spec": {"clusterName": "edge"},
    });
    let role = json!({"node-role.kubernetes.io/worker": ""});
    let pool = json!({
        "apiVersion": "machineconfiguration.openshift.io/v1",
        "kind": "MachineConfigPool",
        "metadata": {"name": "worker"},
        "spec": {"paused": false, "nodeSelector": {"matchLabels": role}},
    });
    tokio::join!(
        create_with_crd(home, "Namespaced", machine),
        create_with_crd(&edge, "Cluster", pool)
    );
    let mut far = node("a");
    far["metadata"]["labels"] = role;
    far["metadata"]["annotations"] =
        json!({"cluster.x-k8s.io/cluster-namespace": "default", "cluster.x-k8s.io/machine": "m"});
    create(&edge, &[far, default_account(), pod("far", "a")]).await;
    let secrets = tokio::join!(kubeconfig_secret("edge", &edge), kubeconfig_secret("self", home));
    create(home, &[node("a"), pod("near", "a"), secrets.0, secrets.1]).await;

    until_connected(&fleet, "edge", true).await;
    until_connected(&fleet, "self", true).await;
    let both =
        async || (known_nodes(&fleet).await == ["default/a", "default.edge/a"]).then_some(());
    eventually("each node, once", both).await;

    let claim = fleet.claim("kernel", "default.edge/a", Drain::default()).await;
    fleet.until(&claim, ClaimState::Working).await;
    assert_eq!((pod_names(home).await, pod_names(&edge).await), ("near".into(), String::new()));
    assert_eq!(get(&edge, "node a").await["spec"]["unschedulable"], true);
    assert_eq!(marks(home, &edge).await, (true, true));
    fleet.finish(&claim).await;
    assert_eq!(get(&edge, "node a").await["spec"]["unschedulable"], Value::Null);
    assert_eq!(marks(home, &edge).await, (false, false));

    let claim = fleet.claim("firmware", "default.edge/a", Drain::default()).await;
    fleet.until(&claim, ClaimState::Working).await;
    assert_eq!(marks(home, &edge).await, (true, true));
    edge.kubectl("delete node a").succeeds().await;
    let lifted = async || (marks(home, &edge).await == (false, false)).then_some(());
    eventually("the marks of a deleted node to go", lifted).await;

    create(&edge, &[node("b")]).await;
    let count = async |nodes| (known_nodes(&fleet).await.len() == nodes).then_some(());
    eventually("the new node", async || count(2).await).await;
    drop(edge);
    assert!(until_connected(&fleet, "edge", false).await.contains("nodes"));
    assert_eq!(known_nodes(&fleet).await, ["default/a", "default.edge/b"]);
    home.kubectl("delete secret edge-kubeconfig").succeeds().await;
    eventually("a deleted cluster's nodes to go", async || count(1).await).await;
}
