//! A Rollout and the annotation that waits for one, through the gateway.

use std::fs;

use rackwright_mesh::Role;
use rackwright_proto::network::v1::GetNodePolicyRequest;
use rackwright_proto::network::v1::node_policy_service_client::NodePolicyServiceClient;
use rackwright_proto::rollout::v1::{GetRolloutRequest, Order};

use crate::support::{Cluster, Mesh, Part, eventually};

const ROLLOUT: &str = "
apiVersion: rackwright.io/v1alpha1
kind: Rollout
metadata: {name: spring}
spec:
  selector: {matchLabels: {rack: absent}}
  biosSettings: {Cores: 8, Sriov: true, Profile: Fast}
";

const POLICY: &str = "
apiVersion: v1
kind: Namespace
metadata: {name: sriov-network-operator}
---
apiVersion: sriovnetwork.openshift.io/v1
kind: SriovNetworkNodePolicy
metadata: {name: fast, namespace: sriov-network-operator}
spec: {resourceName: fast, nodeSelector: {}, numVfs: 4, nicSelector: {pfNames: [ens1f0]}}
";

#[tokio::test]
async fn a_rollout_is_mirrored_steered_and_outlives_its_store() {
    let cluster = Cluster::private().await;
    let mut mesh = Mesh::builder().separate().rollout().cluster(&cluster).start().await;
    let kubectl = async |line: &str| cluster.kubectl(line).succeeds().await;
    let wait =
        async |what: &str| kubectl(&format!("wait rollout/spring --timeout=2m {what}")).await;
    let stored = async |mesh: &Mesh| {
        let request = GetRolloutRequest { name: "spring".into(), ..Default::default() };
        mesh.rollouts().get_rollout(request).await.ok()?.into_inner().rollout
    };

    cluster.kubectl("apply -f -").stdin(ROLLOUT).succeeds().await;
    wait("--for=jsonpath={.status.phase}=Blocked").await;
    wait("--for=condition=Ready=False").await;
    assert!(kubectl("get rollouts").await.contains("Blocked"));
    let settings = stored(&mesh).await.unwrap().spec.unwrap().bios_settings;
    assert_eq!(Vec::from_iter(settings.keys()), ["Cores", "Profile", "Sriov"]);

    mesh.rollout_cli(["rollout", "pause", "spring", "--reason=lunch"]).succeeds().await;
    wait("--for=jsonpath={.status.order}=Pause").await;
    mesh.process(Part::Rollout).kill();
    fs::remove_dir_all(mesh.data_dir().join("rollout")).unwrap();
    mesh.process(Part::Rollout).restart().await;
    let adopted = eventually("the adoption", async || stored(&mesh).await?.status).await;
    assert!(adopted.order() == Order::Pause && adopted.order_reason.contains("lunch"));

    // The API server takes what the gateway cannot decode.
    let edit = r#"{"spec":{"biosSettings":{"Cores":[8]}}}"#;
    kubectl(&format!("patch rollout/spring --type=merge -p {edit}")).await;
    wait("--for=jsonpath={.status.observedGeneration}=2").await;
    assert!(stored(&mesh).await.unwrap().spec.unwrap().unreadable.contains("biosSettings"));

    kubectl(r#"patch rollout/spring --type=merge -p {"spec":{"aborted":true}}"#).await;
    wait("--for=condition=Stalled").await;
    let is_told = async || kubectl("get events").await.contains("Aborted").then_some(());
    eventually("the event", is_told).await;
    kubectl("delete rollout/spring --timeout=2m").await;
    assert_eq!(stored(&mesh).await, None);

    a_change_of_the_annotation_alone_is_sent(&cluster, &mesh).await;
}

async fn a_change_of_the_annotation_alone_is_sent(cluster: &Cluster, mesh: &Mesh) {
    let mut policies = NodePolicyServiceClient::new(mesh.channel(Role::Admin, Role::Network));
    let mut held_for = async |rollout: &str| {
        let (namespace, name) = ("sriov-network-operator".into(), "fast".into());
        let request = GetNodePolicyRequest { namespace, name };
        eventually(&format!("the policy to wait for {rollout:?}"), async || {
            let policy = policies.get_node_policy(request.clone()).await.ok()?.into_inner();
            (policy.node_policy?.spec?.rollout == rollout).then_some(())
        })
        .await;
    };
    cluster.kubectl("apply -f -").stdin(POLICY).succeeds().await;
    held_for("").await;
    for (value, rollout) in [("spring", "spring"), ("Spring!", "unreadable-annotation")] {
        let annotate = "-n sriov-network-operator annotate --overwrite sriovnetworknodepolicy/fast";
        cluster.kubectl(&format!("{annotate} rackwright.io/rollout={value}")).succeeds().await;
        held_for(rollout).await;
    }
}
