//! Upstream's cluster templates.

use std::fs;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use futures::future::join_all;
use rackwright_moc::wire::compute::{Purpose, System};
use rackwright_moc::wire::network::{NetworkKind, Protocol};
use rackwright_sim::moc::Kind::{self, Balancer, Disk, Group, Network, Nic, Vault, Vm};
use rackwright_sim::moc::Operation::{self, Delete, Post};
use rackwright_sim::moc::Options;
use serde_json::{Value, json};

use super::rig::definitions::{INFRASTRUCTURE, documents, from_corpus, own, stand_ins};
use super::rig::*;
use crate::support::{Mesh, corpus, eventually, name_of};

const TEMPLATE: &str = "AzureStackHCIMachineTemplate";
const VARIABLES: &[(&str, &str)] = &[
    ("CLUSTER_NAME", "demo"),
    ("KUBERNETES_VERSION", KUBERNETES),
    ("CONTROL_PLANE_MACHINE_COUNT", "3"),
    ("WORKER_MACHINE_COUNT", "3"),
    ("AZURESTACKHCI_WINDOWS_WORKER_MACHINE_COUNT", "0"),
    ("AZURESTACKHCI_CLUSTER_RESOURCE_GROUP", "demo-group"),
    ("AZURESTACKHCI_VNET_NAME", "demo-net"),
    ("AZURESTACKHCI_POD_CIDR", "192.0.2.0/25"),
    ("AZURESTACKHCI_SERVICE_CIDR", "192.0.2.128/25"),
    ("AZURESTACKHCI_SSH_PUBLIC_KEY", KEY),
    ("AZURESTACKHCI_CONTROL_PLANE_MACHINE_TYPE", "Standard_A4_v2"),
    ("AZURESTACKHCI_WORKER_MACHINE_TYPE", "Standard_D2s_v3"),
    ("AZURESTACKHCI_NODE_MACHINE_TYPE", "Standard_D2s_v3"),
    ("AZURESTACKHCI_WINDOWS_WORKER_MACHINE_TYPE", "Standard_D2s_v3"),
    ("AZURESTACKHCI_LOAD_BALANCER_MACHINE_TYPE", "Standard_A2_v2"),
    ("AZURESTACKHCI_LOAD_BALANCER_IMAGE_VERSION", "1"),
    ("AZURESTACKHCI_LOAD_BALANCER_COUNT", "1"),
    ("AZURESTACKHCI_LOAD_BALANCER_NAME", "demo-front"),
    ("AZURESTACKHCI_BACKEND_POOL_NAME", "named-pool"),
];

/// What the two versions do differently.
struct Expected {
    balancer: &'static str,
    control_plane_pools: &'static [&'static str],
    worker_pools: &'static [&'static str],
    provider: &'static str,
    image: &'static str,
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs RACKWRIGHT_CORPUS"]
async fn the_v1beta2_template_gives_a_cluster_and_leaves_nothing() {
    let crds = [own().await, from_corpus("machines/crds/cluster-api")].concat();
    let ground = Ground::with(&crds, "v1beta2", Options::default()).await;
    ground.add_login(LOGIN).await;
    let site = &Site::start(ground, Mesh::builder().tls()).await;
    let expected = Expected {
        balancer: "demo-load-balancer",
        control_plane_pools: &["demo-controlplane-backend-pool", "demo-backend-pool"],
        worker_pools: &["demo-backend-pool"],
        provider: "moc://",
        image: "Linux_k8s_1-30-4",
    };
    let workload = bring_up(site, site.workload("demo").await, &expected).await;
    let cluster = workload.holds(&workload.own(CLUSTER), "Ready").await;
    assert_eq!(cluster["status"]["phase"], "provisioned");
    assert_eq!(condition(&cluster, "NetworkInfrastructureReady")["status"], "True");
    for machine in site.api.list(&workload.what(MACHINE, "")).await {
        let contents = site.agent.contents();
        let nic = named(&contents.nics, &format!("{}-nic", name_of(&machine)));
        let address = json!({"type": "InternalIP", "address": nic.ip_configurations[0].address});
        let addresses = machine["status"]["addresses"].as_array().unwrap();
        assert!(addresses.contains(&address), "{addresses:?}");
        assert_eq!(condition(&machine, "Ready")["status"], "True");
    }
    assert_no_secret_shows(site, &workload, BALANCER).await;
    tear_down(site, &workload).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs RACKWRIGHT_CORPUS"]
async fn the_v1alpha3_template_works_against_its_own_crds() {
    let mut crds = own().await;
    crds.retain(|crd| crd["spec"]["group"] != INFRASTRUCTURE);
    crds.extend([from_corpus("machines/crds/v1alpha3"), stand_ins("v1alpha3")].concat());
    let ground = Ground::with(&crds, "v1alpha3", Options::default()).await;
    ground.add_login("Secret default/azurestackhcilogintoken").await;
    let site = &Site::start(ground, Mesh::builder()).await;
    let expected = Expected {
        balancer: "demo-front",
        control_plane_pools: &["named-pool"],
        worker_pools: &[],
        provider: "azurestackhci:////",
        image: "linux_k8s_1-30-4",
    };
    let workload = bring_up(site, site.workload_in("default", "demo"), &expected).await;
    assert_eq!(named(&site.agent.contents().vms, "demo-front").purpose(), Purpose::LoadBalancer);

    let secret = workload.what("Secret", "demo-kubeconfig");
    site.api.create(&secret, json!({"metadata": {"labels": {CLUSTER_LABEL: "demo"}}})).await;
    for edition in ["first", "second"] {
        let value = format!("{BOOTSTRAP}{edition}\napiVersion: v1\nkind: Config\n");
        site.api.patch(&secret, json!({"stringData": {"value": value}})).await;
        let stored = eventually(&format!("the {edition} kubeconfig in the vault"), async || {
            site.agent.contents().secrets.into_iter().find(|it| it.value == value)
        })
        .await;
        assert_eq!([stored.name, stored.vault], ["kubeconf", "demo"]);
    }
    assert_no_secret_shows(site, &workload, "LoadBalancer").await;
    tear_down(site, &workload).await;
}

fn template(version: &str) -> Vec<Value> {
    let path = corpus(&format!("machines/examples/cluster-template-{version}.yaml"));
    let fill = |text: String, (name, value): &(&str, &str)| {
        text.replace(&format!("${{{name}}}"), value).replace(&format!("${{{name}:=\"\"}}"), value)
    };
    let text = VARIABLES.iter().fold(fs::read_to_string(path).unwrap(), fill);
    assert!(!text.contains("${"), "a variable has no value");
    documents(&text)
}

async fn bring_up(site: &Site, workload: Workload, expected: &Expected) -> Workload {
    let objects = template(workload.version);
    let of = |kind: &'static str| objects.iter().filter(move |it| it["kind"] == kind);
    for object in of(TEMPLATE).chain(of("LoadBalancer")) {
        let what = workload.what(object["kind"].as_str().unwrap(), name_of(object));
        site.api.create(&what, object.clone()).await;
    }
    workload.create_cluster(of("Cluster").next().unwrap()["spec"].clone()).await;
    workload.create_infrastructure(of(CLUSTER).next().unwrap().clone()).await;
    let cluster = workload.provisioned().await;
    check_cluster(site, &cluster, expected);

    // Each of these has a machine template of its own name.
    let sets = of("KubeadmControlPlane").map(|it| (it, Duty::ControlPlane));
    for (set, duty) in sets.chain(of("MachineDeployment").map(|it| (it, Duty::Worker))) {
        let template = site.api.get(&workload.what(TEMPLATE, name_of(set))).await;
        let add = async |index| {
            let name = format!("{}-{index}", name_of(set));
            workload.add_machine(&name, duty, template["spec"]["template"]["spec"].clone()).await;
            check_machine(site, &workload.machine_is_ready(&name).await, duty, expected);
        };
        join_all((0..set["spec"]["replicas"].as_u64().unwrap()).map(add)).await;
    }
    let purposes: Vec<_> = site.agent.contents().vms.iter().map(|vm| vm.purpose()).collect();
    let tenants = purposes.iter().filter(|it| **it == Purpose::Tenant).count();
    assert_eq!((tenants, purposes.len()), (6, 7));
    workload
}

fn check_cluster(site: &Site, cluster: &Value, expected: &Expected) {
    let contents = site.agent.contents();
    let balancer = named(&contents.balancers, expected.balancer);
    let endpoint = json!({"host": balancer.frontend_ip, "port": 6443});
    assert_eq!(cluster["spec"]["controlPlaneEndpoint"], endpoint);
    assert_eq!(balancer.backend_pools, expected.control_plane_pools[..1]);
    assert_eq!((balancer.network.as_str(), balancer.replication_count), ("demo-net", 1));
    let [rule] = balancer.rules[..] else { panic!("{:?}", balancer.rules) };
    assert_eq!((rule.frontend_port, rule.backend_port), (6443, 6443));
    assert_eq!(rule.protocol(), Protocol::Tcp);
    assert_eq!(named(&contents.groups, "demo-group").location, "westus");
    assert_eq!(named(&contents.networks, "demo-net").kind(), NetworkKind::Transparent);
    assert_eq!(named(&contents.vaults, "demo").group, "demo-group");
    assert_eq!(kinds(site, "demo", Post)[..3], [Network, Group, Vault]);
}

fn check_machine(site: &Site, machine: &Value, duty: Duty, expected: &Expected) {
    let (name, contents) = (name_of(machine), site.agent.contents());
    assert_eq!(machine["spec"]["providerID"], format!("{}{name}", expected.provider));
    assert_eq!(machine["status"]["vmState"], "Succeeded");
    assert_eq!(kinds(site, name, Post), [Nic, Vm]);
    let (pools, size) = match duty {
        Duty::ControlPlane => (expected.control_plane_pools, 3),
        Duty::Worker => (expected.worker_pools, 4),
    };
    let nic = named(&contents.nics, &format!("{name}-nic"));
    let [ip] = &nic.ip_configurations[..] else { panic!("{nic:?}") };
    assert_eq!(ip.backend_pools, pools, "{name}");
    assert_eq!([&ip.network, &nic.attached_to], ["demo-net", name]);

    let vm = named(&contents.vms, name).clone();
    let (guest, storage) = (vm.guest.unwrap(), vm.storage.unwrap());
    assert_eq!((vm.group.as_str(), vm.hardware.unwrap().size), ("demo-group", size));
    assert_eq!(storage.image, expected.image);
    assert_eq!(storage.os_disk.unwrap().name, format!("{name}_OSDisk"));
    assert_eq!(guest.custom_data, BASE64_STANDARD.encode(format!("{BOOTSTRAP}{name}")));
    assert_eq!((guest.system(), guest.public_keys[0].line.as_str()), (System::Linux, KEY_LINE));
}

async fn assert_no_secret_shows(site: &Site, workload: &Workload, balancer: &str) {
    let mut texts = vec![("the logs", site.mesh.logs())];
    for kind in [CLUSTER, MACHINE, VM, balancer, "Cluster", "Machine", "Event"] {
        texts.push((kind, json!(site.api.list(&workload.what(kind, "")).await).to_string()));
    }
    for (place, text) in texts {
        for secret in [BOOTSTRAP, &BASE64_STANDARD.encode(BOOTSTRAP), "sim-token"] {
            assert!(!text.contains(secret), "{secret} shows in {place}");
        }
    }
}

async fn tear_down(site: &Site, workload: &Workload) {
    workload.delete().await;
    site.assert_nothing_named("");
    assert_eq!(site.api.list(&workload.what(VM, "")).await, [Value::Null; 0]);
    assert_eq!(kinds(site, "demo-md-0-0", Delete), [Vm, Nic, Disk]);
    let deleted = kinds(site, "demo", Delete);
    assert!(deleted.ends_with(&[Balancer, Vm, Nic, Disk, Vault, Network, Group]), "{deleted:?}");
}

fn kinds(site: &Site, prefix: &str, operation: Operation) -> Vec<Kind> {
    site.writes(prefix).into_iter().filter(|it| it.0 == operation).map(|it| it.1).collect()
}
