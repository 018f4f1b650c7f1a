//! The SR-IOV kinds, with no Kubernetes.

use rackwright_mesh::Role;
use rackwright_proto::network::v1::node_agent_service_client::NodeAgentServiceClient;
use rackwright_proto::network::v1::operator_config_service_client::OperatorConfigServiceClient;
use rackwright_proto::network::v1::{GetSettingsRequest, WatchOrdersRequest};
use serde_json::json;

use super::{assert_mentions, words};
use crate::support::{Mesh, Part, rackwright};

fn object(kind: &str, name: &str, rest: &str) -> String {
    format!(
        "---\napiVersion: sriovnetwork.openshift.io/v1\nkind: {kind}\n\
         metadata: {{name: '{name}', namespace: nics}}\n{rest}\n"
    )
}

fn policy(name: &str, more: &str) -> String {
    let spec = format!("spec: {{resourceName: {name}, nodeSelector: {{}}, {more}}}");
    object("SriovNetworkNodePolicy", name, &spec)
}

fn node(name: &str, rack: &str) -> String {
    format!(
        "---\napiVersion: v1\nkind: Node\nmetadata: {{name: {name}, labels: {{rack: {rack}}}}}\n"
    )
}

fn state(name: &str, nic: &str, more: &str) -> String {
    let status = format!(
        "status: {{interfaces: [{{name: {nic}, pciAddress: '0000:3b:00.0', vendor: '8086', \
         deviceID: 158b, totalvfs: 64, mtu: 1500}}], {more}}}"
    );
    object("SriovNetworkNodeState", name, &status)
}

async fn start() -> Mesh {
    Mesh::builder().flags(Part::Network, ["--sriov-namespace", "nics"]).start().await
}

#[tokio::test]
async fn check_judges_policies_against_each_other() {
    let whole = |name| policy(name, "numVfs: 4, nicSelector: {pfNames: [ens1f0]}");
    let check = rackwright(words("check -f -"));
    let errors = check.stdin(whole("a") + &whole("b")).fails().await;
    assert_mentions(&errors, &["policy a also takes the whole of ens1f0", "has no effect outside"]);
}

#[tokio::test]
async fn policies_and_node_states_explain_themselves() {
    let mesh = start().await;
    let run = |line| mesh.cli(words(line));
    let manifests = [
        policy("weak", "numVfs: 4, priority: 50, nicSelector: {vendor: '8086'}"),
        policy("strong", "numVfs: 8, priority: 10, nicSelector: {pfNames: [ens1f0]}"),
        state("w1", "ens1f0", r#"syncStatus: Failed, lastSyncError: "no room\e[2J""#),
        node("w1", "a"),
        node("w2", "b"),
        state("w2", "eno1", "syncStatus: Succeeded"),
        object("SriovOperatorConfig", "default", "spec: {disableDrain: true}"),
        object("SriovNetworkPoolConfig", "half", "spec: {maxUnavailable: 60%}"),
    ]
    .concat();
    let rehearsal = run("apply --dry-run -f -").stdin(&*manifests).exits_with(0).await;
    assert_mentions(&rehearsal.stderr, &["checked only offline", "with disableDrain"]);
    assert_eq!(run("get nodestates").succeeds().await, "");
    assert_eq!(mesh.apply(&manifests).await.matches(" created\n").count(), 8);
    assert_eq!(mesh.apply(&manifests).await.matches(" unchanged\n").count(), 8);

    run("wait nodepolicies --all --for=state=active").succeeds().await;
    let weak = run("describe sriovnetworknodepolicy weak").succeeds().await;
    assert_mentions(&weak, &["nics", "Nodes selected:         2", "strong", "(on 1 node: w1)"]);
    let strong = run("describe nodepolicy strong").succeeds().await;
    assert_mentions(&strong, &["nicSelector.pfNames", "(on 1 node: w2)"]);
    let w1 = run("describe nodestate w1").succeeds().await;
    assert_mentions(&w1, &["8 wanted, 0 actual, 64 possible", r"no room\u001b[2J", "weak"]);
    let table = run("get sriovnetworknodestates -l rack=b").succeeds().await;
    assert_eq!(words(table.lines().nth(1).unwrap())[..4], ["w2", "1", "0/4", "succeeded"]);
    let w2 = run("get nodestate w2 -n nics -o json").json().await;
    assert_eq!(w2["metadata"]["namespace"], "nics");
    assert_eq!(w2["spec"]["interfaces"][0]["vfGroups"][0]["vfRange"], "0-3");
    assert_mentions(&run("get nodestate w2 -n default").fails().await, &["not found"]);

    run("wait pool half --for=state=open").succeeds().await;
    let pool = run("describe pool half").succeeds().await;
    assert_mentions(&pool, &["1 at a time (60% of 2 nodes, rounded down)"]);

    // A node that is applied alone keeps its NICs, against which the policy is judged.
    mesh.apply(&node("w1", "c")).await;
    let greedy = policy("greedy", "numVfs: 65, nicSelector: {deviceID: 158b}");
    let refusal = run("apply -f -").stdin(greedy + &node("w1", "c")).fails().await;
    assert_mentions(&refusal, &["spec.numVfs: ens1f0 of node w1 can have 64"]);

    let printed = run("get nodepolicies,pools,sriovoperatorconfigs -o yaml").succeeds().await;
    assert_eq!(mesh.apply(&printed).await.matches(" unchanged\n").count(), 4);
    run("delete -f -").stdin(manifests).succeeds().await;
    assert_eq!(run("get nodes,nodestates,nodepolicies,pools -A").succeeds().await, "");
}

#[tokio::test]
async fn networks_of_one_name_each_yield_their_attachment() {
    let mesh = start().await;
    let run = |line| mesh.cli(words(line));
    let sriov = object("SriovNetwork", "100", "spec: {resourceName: fast, vlan: 7}");
    let ovs = object("OVSNetwork", "100", "spec: {resourceName: br, networkNamespace: apps}");
    mesh.apply(&(sriov + &ovs)).await;
    run("wait sriovnetwork 100 --for=state=valid").succeeds().await;
    let table = run("get sriovnetworks --no-headers").succeeds().await;
    assert_eq!(words(&table)[..5], ["100", "fast", "7", "nics/100", "valid"]);
    let shown = run("get ovsnetwork 100 -o json").json().await;
    assert_eq!([&shown["kind"], &shown["metadata"]["name"]], ["OVSNetwork", "100"]);
    assert_mentions(&run("describe ovsnetwork 100").succeeds().await, &[r#""type": "ovs""#]);
    let attachment = run("get net-attach-def 100 -n apps -o json").json().await;
    let annotations = json!({ "k8s.v1.cni.cncf.io/resourceName": "openshift.io/br" });
    assert_eq!(attachment["metadata"]["annotations"], annotations);

    let rival = object("SriovIBNetwork", "100", "spec: {resourceName: ib}");
    assert_mentions(&run("apply -f -").stdin(rival).fails().await, &["older SriovNetwork 100\n"]);
    assert_mentions(&run("delete nad 100").fails().await, &["when its network is deleted"]);
    run("delete sriovnetwork 100").succeeds().await;
    let left = run("get network-attachment-definitions -A --no-headers").succeeds().await;
    assert_eq!(words(&left)[..4], ["apps", "100", "openshift.io/br", "ovs"]);
    assert_eq!(left.lines().count(), 1);
}

#[tokio::test]
async fn separate_services_say_what_they_lack_and_a_token_admits_an_agent() {
    let mesh = Mesh::builder().separate().tls().start().await;
    for line in ["get sriovnetworks", "token w1"] {
        assert_mentions(&mesh.cli(words(line)).fails().await, &["at the network service"]);
    }
    let pools = mesh.network_cli(words("get pools")).fails().await;
    assert_mentions(&pools, &["at the maintenance service"]);
    mesh.maintenance_cli(words("get pools")).succeeds().await;
    let half = mesh.network_cli(words("apply -f -")).stdin(node("w1", "a")).exits_with(0).await;
    assert_mentions(&half.stderr, &["apply it to the maintenance service too"]);

    let mut configs = OperatorConfigServiceClient::new(mesh.channel(Role::Viewer, Role::Network));
    let settings = configs.get_settings(GetSettingsRequest {}).await.unwrap().into_inner();
    assert_eq!(settings.agent_url.trim_end_matches('/'), mesh.node_agent_url());
    let token = mesh.network_cli(words("token w1")).succeeds().await;
    let mut agents = NodeAgentServiceClient::new(mesh.node_agent_channel());
    let request = |token: &str| WatchOrdersRequest {
        node: "w1".into(),
        token: token.trim().into(),
        secret: "s".repeat(32),
    };
    agents.watch_orders(request(&token)).await.unwrap();
    mesh.network_cli(words("token w1")).succeeds().await;
    agents.watch_orders(request(&token)).await.unwrap_err();
    assert!(!mesh.logs().contains(token.trim()));
}
