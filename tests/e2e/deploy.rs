//! The manifests in `deploy/` on a real API server, and the Tiltfile.

mod built;
mod kubelet;
mod overlays;
mod policies;
mod tilt;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::{Value, json};
use tempfile::TempDir;

use self::built::{Built, container, with_components};
use self::kubelet::Kubelet;
use crate::support::{Cluster, Lab, eventually, http_client, rackwright};

const NAMESPACE: &str = "rackwright";
const KUSTOMIZATIONS: [&str; 2] = ["deploy", "deploy/simulator"];
const NODE_MAINTENANCE: &str = "
apiVersion: v1
kind: Node
metadata: {name: n1}
status:
  conditions: [{type: Ready, status: 'True'}]
---
apiVersion: maintenance.nvidia.com/v1alpha1
kind: NodeMaintenance
metadata: {name: n1}
spec: {requestorID: drivers.example, nodeName: n1, cordon: true, drainSpec: {}}
";

const SRIOV: &str = "
apiVersion: v1
kind: Node
metadata:
  name: w0
  labels: {kubernetes.io/os: linux, node-role.kubernetes.io/worker: ''}
---
apiVersion: sriovnetwork.openshift.io/v1
kind: SriovNetworkNodePolicy
metadata: {name: fast}
spec: {resourceName: fast, nodeSelector: {}, numVfs: 4, nicSelector: {pfNames: [ens1f0]}}
---
apiVersion: sriovnetwork.openshift.io/v1
kind: SriovNetwork
metadata: {name: fast}
spec: {resourceName: fast, networkNamespace: default}
---
apiVersion: sriovnetwork.openshift.io/v1
kind: SriovNetworkPoolConfig
metadata: {name: all}
spec: {maxUnavailable: 2}
---
apiVersion: sriovnetwork.openshift.io/v1
kind: SriovOperatorConfig
metadata: {name: default}
spec: {enableInjector: true, enableOperatorWebhook: true, featureGates: {metricsExporter: true}}
";

const CHARTS: &str = "
apiVersion: sro.openshift.io/v1beta1
kind: SpecialResource
metadata: {name: gpu}
spec:
  namespace: gpu
  chart: {name: driver, version: 1.0.0, repository: {name: own, url: 'cm://default/absent'}}
";

const ROLLOUT: &str = "
apiVersion: rackwright.io/v1alpha1
kind: Rollout
metadata: {name: restart}
spec: {reboot: true, selector: {matchLabels: {rack: absent}}}
";

fn project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap().join(path)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is no string"))
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// With no warning, of Pod Security or anything else.
async fn apply(cluster: &Cluster, folder: &Path) {
    let apply = cluster.kubectl("apply --server-side -k").arg(folder);
    assert_eq!(apply.exits_with(0).await.stderr, "", "{}", folder.display());
}

/// A bare cluster that took every manifest at the first attempt.
async fn install() -> Arc<Cluster> {
    let cluster = Cluster::start().await;
    assert_eq!(cluster.kubectl("get crds -o name").succeeds().await, "");
    for folder in KUSTOMIZATIONS {
        apply(&cluster, &project(folder)).await;
    }
    cluster.crds_are_established().await;
    cluster
}

/// A copy of `deploy/` in which network boot is turned on.
pub async fn with_dnsmasq() -> TempDir {
    with_components(&["dnsmasq"]).await
}

async fn objects(cluster: &Cluster, kinds: &str) -> Vec<Value> {
    let list = cluster.kubectl(&format!("-n {NAMESPACE} get {kinds} -o json")).json().await;
    items(&list["items"]).cloned().collect()
}

#[tokio::test]
async fn the_shipped_crds_are_current() {
    let shipped = fs::read_to_string(project("deploy/crds/generated.yaml")).unwrap();
    assert!(
        shipped == rackwright(["crds"]).succeeds().await,
        "run: cargo run -- crds > deploy/crds/generated.yaml"
    );
}

#[tokio::test]
async fn the_installation_is_restricted_and_no_account_can_do_more_than_its_work() {
    let cluster = install().await;
    // That there was no warning means something only if a careless pod is noticed.
    let careless = format!("-n {NAMESPACE} create deployment any --image=any --dry-run=server");
    let warning = cluster.kubectl(&careless).exits_with(0).await.stderr;
    assert!(warning.contains(r#"would violate PodSecurity "restricted"#), "{warning}");
    // A second apply would change nothing.
    cluster.kubectl("diff --server-side -k").arg(project("deploy")).succeeds().await;

    for (account, request) in [
        ("gateway", "delete baremetalhosts -n default"),
        ("gateway", "create baremetalhosts -n default"),
        ("gateway", "create secrets -n default"),
        ("gateway", "delete secrets -n default"),
        ("gateway", "create pods -n rackwright"),
        ("gateway", "update leases/another -n rackwright"),
        ("gateway", "create leases -n kube-system"),
        ("gateway", "create secrets/another -n rackwright"),
        ("gateway", "create daemonsets/another -n sriov-network-operator"),
        ("gateway", "patch daemonsets/sriov-device-plugin -n kube-system"),
        ("gateway", "patch clusterroles/admin -A"),
        ("gateway", "escalate clusterroles -A"),
        ("gateway", "delete validatingwebhookconfigurations/another -A"),
        ("gateway", "create validatingwebhookconfigurations/rackwright-metal3-admission -A"),
        ("gateway", "delete sriovnetworknodepolicies -n sriov-network-operator"),
        ("gateway", "delete specialresources -A"),
        ("gateway", "create rollouts -A"),
        ("gateway", "delete rollouts -A"),
        ("rollout", "get secrets -n rackwright"),
        ("rollout", "list rollouts -A"),
        ("dashboard", "get secrets -n rackwright"),
        ("network", "get secrets -n rackwright"),
        ("network", "list nodes -A"),
        ("bootstrap", "get secrets -n default"),
        ("bootstrap", "list secrets -n rackwright"),
        ("bootstrap", "update secrets/rackwright-store-key -n rackwright"),
        ("bootstrap", "delete secrets/rackwright-store-key -n rackwright"),
        ("inventory", "get secrets -n rackwright"),
        ("inventory", "get baremetalhosts -n default"),
        ("image", "get secrets -n rackwright"),
        ("firmware", "get secrets -n rackwright"),
        ("firmware", "get hostfirmwaresettings -n default"),
        ("machine", "get secrets -n default"),
        ("machine", "list nodes -A"),
        ("maintenance", "get secrets -n rackwright"),
        ("maintenance", "delete pods -n default"),
        ("maintenance", "create pods -n default"),
        ("maintenance", "delete nodes -A"),
        ("maintenance", "patch baremetalhosts -n default"),
    ] {
        let question =
            format!("auth can-i {request} --as system:serviceaccount:{NAMESPACE}:{account}");
        let answer = cluster.kubectl(&question).exits_with(1).await;
        assert_eq!((answer.stdout.trim(), answer.stderr.trim()), ("no", ""), "{question}");
    }

    network_boot_is_off_until_turned_on(&cluster).await;

    // Admission judges only what is in the namespace. This overlay has every kind of replica.
    let replicas = project("deploy/overlays/site");
    apply(&cluster, &replicas).await;
    for workload in Built::of(replicas).await.workloads() {
        assert_eq!(workload["metadata"]["namespace"], NAMESPACE);
    }
}

/// The QEMU tests run its container's command.
async fn network_boot_is_off_until_turned_on(cluster: &Cluster) {
    let get = async |line: &str| cluster.kubectl(line).json().await;
    let image = format!("-n {NAMESPACE} get deployment image -o json");
    let is_on = |image: &Value| items(&container(image)["args"]).any(|it| it == "--network-boot");
    let daemon_sets = "get daemonsets --all-namespaces -o json";
    assert!(!is_on(&get(&image).await));
    assert_eq!(items(&get(daemon_sets).await["items"]).count(), 0);

    apply(cluster, with_dnsmasq().await.path()).await;
    let (image, dnsmasq) = (get(&image).await, &get(daemon_sets).await["items"][0]);
    assert!(is_on(&image));
    assert_eq!(container(dnsmasq)["image"], container(&image)["image"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_containers_take_a_host_through_its_life_under_the_shipped_roles() {
    let (cluster, lab) = tokio::join!(install(), Lab::start(1));
    let kubelet = Kubelet::new(&cluster, lab.boot_image()).await;
    // Otherwise the API server would dial an address that is nobody's here.
    cluster.kubectl(&format!("-n {NAMESPACE} delete service gateway")).succeeds().await;
    assert_eq!(kubelet.token_holders(), ["bootstrap", "chart", "gateway", "maintenance"]);
    // Twice, as each upgrade runs them again.
    kubelet.run_jobs().await;
    kubelet.run_jobs().await;
    let mut pods = kubelet.start_deployments().await;

    let kubectl = async |line: &str| cluster.kubectl(line).succeeds().await;
    let wait = async |object: &str, field: &str, value: &str| {
        kubectl(&format!("wait {object} --timeout=2m --for=jsonpath={{{field}}}={value}")).await
    };
    admission_fails_closed(&cluster, &lab).await;
    let (host, state) = ("baremetalhost/host-0", ".status.provisioning.state");
    cluster.kubectl("apply -f -").stdin(lab.rack.manifests()).succeeds().await;
    wait(host, state, "available").await;

    the_dashboard_shows_the_host(&cluster, &kubelet).await;

    kubectl("wait hardwaredata/host-0 --timeout=2m --for=create").await;
    kubectl(
        r#"patch hardwaredata/host-0 --type=merge -p {"spec":{"hardware":{"cpu":{"count":1}}}}"#,
    )
    .await;
    kubectl(&format!("annotate {host} inspect.metal3.io=")).await;
    wait("hardwaredata/host-0", ".spec.hardware.cpu.count", "32").await;

    cluster.kubectl("apply -f -").stdin(lab.manifests_with_image()).succeeds().await;
    wait(host, state, "provisioned").await;
    assert!(lab.rack.host(0).disk(0).holds(&lab.image).unwrap());

    // A request takes the gateway's rights and those of the maintenance service.
    cluster.kubectl("apply -f -").stdin(NODE_MAINTENANCE).succeeds().await;
    kubectl("wait nodemaintenance/n1 --timeout=2m --for=condition=Ready").await;
    wait("node/n1", ".spec.unschedulable", "true").await;
    kubectl("delete nodemaintenance/n1 --timeout=2m").await;
    let cordon = "get node/n1 -o jsonpath={.spec.unschedulable}";
    eventually("the uncordon", async || (kubectl(cordon).await != "true").then_some(())).await;

    // Each ends only once the gateway has taken its finalizer off.
    for object in [host, "hardwaredata/host-0", "secret/host-0-bmc"] {
        kubectl(&format!("delete {object} --ignore-not-found --timeout=2m")).await;
    }
    assert!(kubectl("get events").await.contains("ProvisioningComplete"));

    sriov_comes_and_goes(&cluster).await;

    // Only the chart service, with its own token, can find that the repository is missing.
    cluster.kubectl("apply -f -").stdin(CHARTS).succeeds().await;
    let errored = r#".status.conditions[?(@.type=="Errored")].reason"#;
    wait("specialresource/gpu", errored, "ChartFailure").await;
    kubectl("delete specialresource/gpu --timeout=2m").await;

    cluster.kubectl("apply -f -").stdin(ROLLOUT).succeeds().await;
    wait("rollout/restart", ".status.phase", "Blocked").await;
    kubectl("delete rollout/restart --timeout=2m").await;

    for pod in &mut pods {
        assert!(pod.terminate().await.success(), "{}", pod.log());
        assert!(!pod.log().to_lowercase().contains("forbidden"), "{}", pod.log());
    }
}

async fn the_dashboard_shows_the_host(cluster: &Cluster, kubelet: &Kubelet<'_>) {
    let get = cluster.kubectl(&format!("-n {NAMESPACE} get secret rackwright-dashboard -o"));
    let token =
        get.arg(r#"go-template={{index .data "viewer.token" | base64decode}}"#).succeeds().await;
    let url = format!("http://{}", kubelet.forward("dashboard", "http"));
    let login = http_client().post(format!("{url}/api/login")).header("origin", &url);
    let login = login.header("content-type", "application/json");
    let reply = login.body(json!({"token": token}).to_string()).send().await.unwrap();
    let reply = reply.error_for_status().unwrap();
    let cookie = reply.headers()["set-cookie"].clone();
    let read = async |reply: reqwest::Response| -> Value {
        serde_json::from_slice(&reply.bytes().await.unwrap()).unwrap()
    };
    let session = read(reply).await;
    let is_shown = async || {
        let page = http_client().get(format!("{url}/api/host?namespace=default&name=host-0"));
        let page =
            page.header("cookie", &cookie).header("x-session-proof", text(&session["proof"]));
        read(page.send().await.unwrap()).await["inventory"]["known"].is_object()
    };
    eventually("the host's page", async || is_shown().await.then_some(())).await;
}

/// No Service leads anywhere here, so this ends by exempting every host.
async fn admission_fails_closed(cluster: &Cluster, lab: &Lab) {
    let hooks = "validatingwebhookconfiguration/rackwright-metal3-admission";
    let registered = format!("wait {hooks} --timeout=2m --for=jsonpath={{.webhooks[0].name}}");
    cluster.kubectl(&registered).succeeds().await;
    let refusal = async || {
        let trial = cluster.kubectl("apply --dry-run=server -f -").stdin(lab.rack.manifests());
        trial.output().await.stderr
    };
    let is_closed = async || refusal().await.contains("failed calling webhook").then_some(());
    eventually("hosts to be refused", is_closed).await;

    let never = json!([{"name": "exempt", "expression": "false"}]);
    let hook = json!({"name": "baremetalhost.metal3.io", "matchConditions": never});
    let exempt = json!({"webhooks": [hook]}).to_string();
    cluster.kubectl(&format!("patch {hooks} -p")).arg(exempt).succeeds().await;
    eventually("hosts to pass", async || refusal().await.is_empty().then_some(())).await;
}

/// No Service leads anywhere here, so this also shows that deletions need no webhook.
async fn sriov_comes_and_goes(cluster: &Cluster) {
    let kubectl = |line: &str| cluster.kubectl(&format!("-n sriov-network-operator {line}"));
    let count = async |kinds: &str, expected: usize| {
        let list = format!("get {kinds} -l rackwright.io/sriov-namespace -o name");
        let is_met = async || kubectl(&list).succeeds().await.lines().count() == expected;
        eventually(kinds, async || is_met().await.then_some(())).await;
    };
    let cluster_wide = "clusterroles,clusterrolebindings,mutatingwebhookconfigurations,\
                        validatingwebhookconfigurations";
    kubectl("apply -f -").stdin(SRIOV).succeeds().await;
    count(cluster_wide, 7).await;
    count("daemonsets,roles,rolebindings,services,secrets", 12).await;
    for object in [
        "sriovnetworknodestate/w0",
        "configmap/device-plugin-config",
        "network-attachment-definition/fast -n default",
    ] {
        kubectl(&format!("wait --for=create --timeout=2m {object}")).succeeds().await;
    }
    kubectl("delete --timeout=2m sriovnetworknodepolicy/fast sriovnetwork/fast").succeeds().await;
    count("daemonsets", 3).await;
    kubectl("delete --timeout=2m sriovnetworkpoolconfig/all sriovoperatorconfig/default")
        .succeeds()
        .await;
    count(cluster_wide, 0).await;
}
