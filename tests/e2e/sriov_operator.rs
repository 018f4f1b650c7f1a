//! What SriovOperatorConfig deploys, and the admission webhook, on a real API server.

use rackwright_proto::network::v1::node_agent_service_client::NodeAgentServiceClient;
use rackwright_proto::network::v1::{NodeReport, ReportNodeRequest};
use serde_json::{Value, json};
use tonic::Code;
use tonic::transport::{Certificate, ClientTlsConfig, Endpoint};

use crate::support::{Cluster, Mesh, Part, Run, eventually};

const AGENT: &str = "sriov-network-config-daemon";
const HOOKS: &str = "mutatingwebhookconfigurations,validatingwebhookconfigurations";
/// With a DaemonSet that another operator has left.
const START: &str = "
apiVersion: v1
kind: Namespace
metadata: {name: sriov-network-operator}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: sriov-network-config-daemon}
spec:
  selector: {matchLabels: {app: sriov-network-config-daemon}}
  template:
    metadata: {labels: {app: sriov-network-config-daemon}}
    spec:
      initContainers: [{name: foreign, image: foreign}]
      containers:
        - name: sriov-network-config-daemon
          image: foreign
          lifecycle: {preStop: {exec: {command: [foreign]}}}
---
apiVersion: v1
kind: Node
metadata:
  name: w0
  labels: {kubernetes.io/os: linux, node-role.kubernetes.io/worker: ''}
---
apiVersion: sriovnetwork.openshift.io/v1
kind: SriovOperatorConfig
metadata: {name: default}
spec: {enableInjector: true, enableOperatorWebhook: true, featureGates: {metricsExporter: true}}
";
const POD: &str = "
apiVersion: v1
kind: Pod
metadata: {name: agent}
spec:
  nodeName: w0
  serviceAccountName: sriov-network-config-daemon
  containers: [{name: agent, image: any}]
";

fn kubectl(cluster: &Cluster, line: &str) -> Run {
    cluster.kubectl(&format!("-n sriov-network-operator {line}"))
}

/// Waits until what Rackwright has deployed of `kinds` is `count` objects.
async fn deployed(cluster: &Cluster, kinds: &str, count: usize) {
    let list = format!("get {kinds} -l rackwright.io/sriov-namespace -o name");
    let is_met = async || kubectl(cluster, &list).succeeds().await.lines().count() == count;
    eventually(&format!("{count} of {kinds}"), async || is_met().await.then_some(())).await;
}

async fn agent_pod(cluster: &Cluster) -> Value {
    let mut set = kubectl(cluster, &format!("get daemonset {AGENT} -o json")).json().await;
    set["spec"]["template"]["spec"].take()
}

fn create(cluster: &Cluster, kind: &str, spec: Value) -> Run {
    let object = json!({
        "apiVersion": "sriovnetwork.openshift.io/v1",
        "kind": kind,
        "metadata": {"name": "fast"},
        "spec": spec,
    });
    kubectl(cluster, "create --dry-run=server -o json -f -").stdin(object.to_string())
}

#[tokio::test(flavor = "multi_thread")]
async fn the_config_deploys_agents_and_admission_and_takes_them_away() {
    let cluster = Cluster::private().await;
    kubectl(&cluster, "create -f -").stdin(START).succeeds().await;
    let mut mesh = Mesh::builder().tls().separate().cluster(&cluster).start().await;
    deployed(&cluster, HOOKS, 3).await;
    deployed(&cluster, "daemonsets", 3).await;

    let pod = agent_pod(&cluster).await;
    assert!(!pod.to_string().contains("foreign"), "{pod}");
    let drift = r#"{"spec":{"template":{"spec":{"containers":[{"name":"extra","image":"any"}]}}}}"#;
    kubectl(&cluster, &format!("patch daemonset {AGENT} -p {drift}")).succeeds().await;
    eventually("the repair", async || (agent_pod(&cluster).await == pod).then_some(())).await;

    an_agent_speaks_for_its_own_node(&cluster, &pod).await;
    admission_refuses_and_fills_in(&cluster).await;

    let patch = |spec: Value| {
        kubectl(&cluster, "patch sriovoperatorconfig default --type=merge -p")
            .arg(json!({"spec": spec}).to_string())
    };
    let said = patch(json!({"disableDrain": true})).output().await.stderr;
    assert!(said.contains("Warning: with disableDrain"), "{said}");
    patch(json!({"enableInjector": false, "featureGates": null})).exits_with(0).await;
    deployed(&cluster, "daemonsets,services,secrets,roles,clusterroles,clusterrolebindings", 1)
        .await;
    deployed(&cluster, HOOKS, 2).await;

    assert!(mesh.process(Part::Gateway).terminate().await.success());
    let left = kubectl(&cluster, &format!("get {HOOKS} -o jsonpath={{.items[*].metadata.name}}"));
    assert_eq!(
        left.succeeds().await,
        "rackwright-metal3-admission",
        "only the installed one stays"
    );
}

/// Takes the URL, the authority and the token's audience from what the pod would get.
async fn an_agent_speaks_for_its_own_node(cluster: &Cluster, pod: &Value) {
    let mut args = pod["containers"][0]["args"].as_array().unwrap().iter();
    let url = args.find_map(|it| it.as_str()?.strip_prefix("--server=")).unwrap();
    let mut volumes = pod["volumes"].as_array().unwrap().iter();
    let sources = volumes.find_map(|it| it["projected"]["sources"].as_array()).unwrap();
    let authority = sources[0]["configMap"]["name"].as_str().unwrap();
    let authority = kubectl(cluster, &format!("get configmap {authority} -o json")).json().await;
    let tls = ClientTlsConfig::new()
        .ca_certificate(Certificate::from_pem(authority["data"]["ca.crt"].as_str().unwrap()))
        .domain_name("network.rackwright.internal");
    let endpoint = Endpoint::from_shared(url.to_owned()).unwrap().tls_config(tls).unwrap();
    let client = NodeAgentServiceClient::new(endpoint.connect().await.unwrap());

    kubectl(cluster, "create -f -").stdin(POD).succeeds().await;
    let audience = sources[1]["serviceAccountToken"]["audience"].as_str().unwrap();
    let bound = "--bound-object-kind=Pod --bound-object-name=agent";
    let token = kubectl(cluster, &format!("create token {AGENT} --audience={audience} {bound}"));
    let token = token.succeeds().await.trim().to_owned();
    let nic = rackwright_proto::network::v1::Pf {
        pci_address: "0000:3b:00.0".into(),
        name: "ens1f0".into(),
        vendor: "8086".into(),
        device_id: "158b".into(),
        total_vfs: 8,
        ..Default::default()
    };
    let report_for = async |node: &str| {
        let report = Some(NodeReport { interfaces: vec![nic.clone()], ..Default::default() });
        let request = ReportNodeRequest {
            node: node.into(),
            token: token.clone(),
            report,
            ..Default::default()
        };
        client.clone().report_node(request).await
    };
    report_for("w0").await.unwrap();
    assert_eq!(report_for("w1").await.unwrap_err().code(), Code::PermissionDenied);
    let field = "--for=jsonpath={.status.interfaces[0].name}=ens1f0";
    kubectl(cluster, &format!("wait sriovnetworknodestate/w0 --for=create {field} --timeout=2m"))
        .succeeds()
        .await;
}

async fn admission_refuses_and_fills_in(cluster: &Cluster) {
    let policy = |name: &str, count: u32| {
        let nics = json!({"pfNames": [name]});
        let spec = json!({"resourceName": "fast", "nodeSelector": {}, "numVfs": count, "nicSelector": nics});
        create(cluster, "SriovNetworkNodePolicy", spec)
    };
    // The API server takes a moment to see a new webhook.
    let refusal = eventually("a refusal", async || {
        let output = policy("ens1f0#3", 4).output().await;
        (output.code != Some(0)).then_some(output.stderr)
    });
    let refusal = refusal.await;
    assert!(refusal.contains("denied the request: spec.nicSelector.pfNames[0]: "), "{refusal}");
    let refusal = policy("ens1f0", 9).fails().await;
    assert!(refusal.contains("spec.numVfs: ") && refusal.contains("w0"), "{refusal}");
    let pool = create(cluster, "SriovNetworkPoolConfig", json!({"maxUnavailable": "0%"}));
    assert!(pool.fails().await.contains("spec.maxUnavailable: "));

    let spec = policy("ens1f0", 4).json().await["spec"].take();
    assert_eq!((&spec["priority"], &spec["isRdma"]), (&json!(99), &json!(false)));
}
