//! The Azure Stack HCI kinds, with no Kubernetes.

use rackwright_sim::moc::{CloudAgent, Options};
use serde_json::json;

use super::{assert_mentions, words};
use crate::support::{Mesh, Part};

/// The virtual machine comes first, to show that the order in a file does not matter.
const MANIFESTS: &str = "
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: AzureStackHCIVirtualMachine
metadata: {name: worker}
spec:
  clusterName: shop
  resourceGroup: shop-group
  vnetName: shop-net
  subnetName: unused
  location: cellar
  vmSize: Standard_A4_v2
  image: {osType: Linux, name: debian}
  sshPublicKey: c3NoLWVkMjU1MTkgQUFBQQ==
  bootstrapData: aHVudGVyMg==
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: AzureStackHCICluster
metadata: {name: shop}
spec:
  resourceGroup: shop-group
  location: cellar
  version: v1.31.2
  networkSpec: {vnet: {name: shop-net}}
  azureStackHCILoadBalancer:
    vmSize: Standard_A2_v2
    sshPublicKey: c3NoLWVkMjU1MTkgQUFBQQ==
    image: {osType: Linux, version: first}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: AzureStackHCIMachine
metadata: {name: managed}
spec: {location: cellar, vmSize: Default, sshPublicKey: ''}
";

#[tokio::test(flavor = "multi_thread")]
async fn a_cluster_is_made_upgraded_and_removed() {
    let agent = CloudAgent::start(Options::default()).await.unwrap();
    let flags = format!(
        "--moc-host {} --moc-port {} --moc-login-port {}",
        agent.host(),
        agent.port(),
        agent.login_port()
    );
    let mesh = Mesh::builder().flags(Part::Machine, words(&flags)).start().await;
    let run = |line| mesh.machine_cli(words(line));
    let manifests = MANIFESTS.to_owned() + &agent.login_secret();
    let machines = || Vec::from_iter(agent.contents().vms.into_iter().map(|vm| vm.name));

    let refusal = run("apply -f -").stdin(manifests.replace("A4_v2", "A5")).fails().await;
    assert_mentions(&refusal, &["spec.vmSize", "\"Standard_A5\"", "Default", "A2_v2", "NC96_H100"]);
    assert!(agent.calls().is_empty());

    let applied = run("apply -f -").stdin(MANIFESTS).exits_with(0).await;
    assert_eq!(applied.stdout.matches(" created\n").count(), 3, "{}", applied.stdout);
    assert_mentions(&applied.stderr, &["managed: skipped, because it needs Cluster API"]);
    run("wait hcicluster shop --for=condition=Ready=False").succeeds().await;
    assert_mentions(&run("get hciclusters").succeeds().await, &["caphlogintoken"]);

    assert_mentions(&mesh.apply(&manifests).await, &["hcilogin/caphlogintoken created"]);
    run("wait hcivm worker --for=condition=Ready").succeeds().await;
    run("wait hcilb shop-load-balancer --for=state=provisioned").succeeds().await;
    assert_eq!(mesh.apply(&manifests).await.matches(" unchanged\n").count(), 4);
    let endpoint = format!("{}:6443", agent.contents().balancers[0].frontend_ip);
    let tables = run("get hciclusters,hcivms,hcilbs,hcilogins -o wide").succeeds().await;
    assert_mentions(&tables, &["shop-net", "debian", "Linux_k8s_1-31-2", &endpoint, "1/1"]);
    let vm = run("get azurestackhcivirtualmachine worker -o json").json().await;
    assert_eq!(vm["status"]["vmState"], "Succeeded");
    let described = run("describe hcivm worker").succeeds().await;
    let address = vm["status"]["addresses"][0]["address"].as_str().unwrap();
    assert_mentions(&described, &["provisioned", address, "VMRunning"]);

    let printed = run("get hcivms,hcilogins -o yaml").succeeds().await;
    let login = run("describe hcilogin caphlogintoken").succeeds().await;
    let (shown, document) =
        ([tables, printed, login, mesh.logs()].concat(), agent.login_document());
    let token = document.lines().find_map(|line| line.strip_prefix("token: ")).unwrap();
    for secret in [token, "hunter2", "aHVudGVyMg"] {
        assert!(!shown.contains(secret), "{secret}");
    }

    let old = machines().into_iter().find(|name| name != "worker").unwrap();
    mesh.apply(&manifests.replace("version: first", "version: second")).await;
    run("wait hcilb shop-load-balancer --for=state=provisioned").succeeds().await;
    let now = machines();
    assert!(now.len() == 2 && !now.contains(&old), "{now:?}");
    assert_mentions(
        &mesh.maintenance_cli(["history"]).succeeds().await,
        &[&old, "machine/load-balancer"],
    );

    run("delete -f - --timeout 1m").stdin(manifests).succeeds().await;
    assert!(agent.contents().is_empty());
    for line in ["get hciclusters,hcivms,hcilbs,hcilogins -o json", "get claims,nodes -A -o json"] {
        assert_eq!(run(line).json().await["items"], json!([]), "{line}");
    }
}
