use rackwright_manifests::hci::mirror::Version;
use rackwright_proto::machine::v1::{Image, Replica, VirtualMachineSpec};
use rackwright_store::Key;
use serde_json::{Value, json};

use super::memory::Memory;
use super::orders::{self, Order, Sources};
use super::raw::Raw;
use super::{cluster, life};
use crate::cache::Cached;
use crate::patch::Patch;

const OURS: &str = "infrastructure.cluster.x-k8s.io/v1beta2";
const CORE: &str = "cluster.x-k8s.io/v1beta2";

fn object(api_version: &str, kind: &str, mut metadata: Value, spec: Value) -> Raw {
    metadata["name"] = json!(kind.to_lowercase());
    metadata["uid"] = json!(format!("{kind}-uid"));
    let json = json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec});
    serde_json::from_value(json).unwrap()
}

fn owned_by(kind: &str, name: &str) -> Value {
    json!({"ownerReferences": [{"apiVersion": CORE, "kind": kind, "name": name, "uid": name}]})
}

fn order(version: Version, is_control_plane: bool, spec: Value) -> Order {
    let label = if is_control_plane { "cluster.x-k8s.io/control-plane" } else { "other" };
    let cluster = json!({"resourceGroup": "g", "azureStackHCILoadBalancer": {}});
    let balancer = object(OURS, "LoadBalancer", json!({}), json!({"backendPoolName": "named"}));
    let core =
        object(CORE, "Machine", json!({"labels": {label: ""}}), json!({"version": "v1.30.4"}));
    let sources = Sources {
        machine: &object(OURS, "AzureStackHCIMachine", json!({}), spec),
        core_machine: &core,
        cluster_name: "c",
        provider: &object(OURS, "AzureStackHCICluster", json!({}), cluster),
        old_balancer: Some(&balancer),
    };
    orders::vm(version, &sources)
}

#[test]
fn a_virtual_machine_gets_its_names_and_no_bootstrap_data() {
    let machine = json!({"vmSize": "Default", "providerID": "moc://m", "allocatePublicIP": true});
    let expected = json!({
        "vmSize": "Default",
        "image": {"osType": "Linux", "name": "Linux_k8s_1-30-4"},
        "clusterName": "azurestackhcicluster",
        "resourceGroup": "g",
        "vnetName": "c-vnet",
        "subnetName": "c-controlplane-subnet",
        "backendPoolNames": ["c-controlplane-backend-pool", "c-backend-pool"],
    });
    assert_eq!(order(Version::V1Beta2, true, machine).spec(), expected);
}

#[test]
fn pools_go_by_role_and_version() {
    let spec = |version, is_control_plane| order(version, is_control_plane, json!({})).spec();
    assert_eq!(spec(Version::V1Beta1, false)["backendPoolNames"], json!(["c-backend-pool"]));
    assert_eq!(spec(Version::V1Alpha3, true)["backendPoolName"], "named");
    let worker = spec(Version::V1Alpha3, false);
    assert_eq!((worker.get("backendPoolName"), worker.get("backendPoolNames")), (None, None));
    assert_eq!(worker["image"], json!({"name": "linux_k8s_1-30-4"}));
}

#[test]
fn a_spec_follows_changes_and_removals_and_keeps_what_others_wrote() {
    let before = json!({"vmSize": "a", "gpuCount": 1, "image": {"name": "i", "sku": "s"}});
    let mut spec = order(Version::V1Beta2, false, before.clone()).spec();
    spec["bootstrapData"] = json!("aGk=");
    assert!(order(Version::V1Beta2, false, before).patch(&spec).is_empty());
    let after = order(Version::V1Beta2, false, json!({"vmSize": "b", "image": {"name": "i"}}));
    let changes = json!({"vmSize": "b", "gpuCount": null, "image": {"name": "i", "sku": null}});
    assert_eq!(after.patch(&spec), json!({"spec": changes}));
}

#[test]
fn only_what_upstream_held_is_adopted() {
    let finalizers = json!(["loadbalancer.infrastructure.cluster.x-k8s.io"]);
    let stamp =
        |meta| life::stamp(&object(OURS, "LoadBalancer", meta, json!({})), Patch::default());
    let id = json!({"rackwright.io/owner-id": "LoadBalancer-uid"});
    assert_eq!(
        stamp(json!({})),
        json!({"metadata": {"annotations": id, "finalizers": finalizers}})
    );
    let both = json!({"rackwright.io/adopt": "true", "rackwright.io/owner-id": "LoadBalancer-uid"});
    assert_eq!(
        stamp(json!({"finalizers": finalizers})),
        json!({"metadata": {"annotations": both}})
    );
    let moved = json!({"finalizers": finalizers, "annotations": {"rackwright.io/owner-id": "old"}});
    assert!(stamp(moved).is_empty());
}

#[test]
fn a_machine_does_not_take_a_namesake() {
    let machine = object(OURS, "AzureStackHCIMachine", owned_by("Machine", "m"), json!({}));
    let belongs = |meta| {
        orders::belongs_to(&object(OURS, "AzureStackHCIVirtualMachine", meta, json!({})), &machine)
    };
    assert!(belongs(owned_by("Machine", "m")));
    assert!(!belongs(owned_by("Machine", "other")) && !belongs(json!({})));
}

#[test]
fn a_replica_is_read_back_as_it_was_asked_for() {
    let image = Image {
        os_type: "Linux".into(),
        name: "i".into(),
        version: "2".into(),
        ..Image::default()
    };
    let spec = VirtualMachineSpec { image: Some(image.clone()), ..VirtualMachineSpec::default() };
    let balancer = object(OURS, "AzureStackHCILoadBalancer", json!({}), json!({}));
    let provider = object(OURS, "AzureStackHCICluster", json!({}), json!({}));
    let replica = Replica { name: "r".into(), spec: Some(spec) };
    let (meta, spec) = orders::replica(Version::V1Beta2, &replica, &balancer, &provider);
    let read = rackwright_manifests::hci::mirror::virtual_machine_spec(&meta, &spec);
    assert_eq!((&*read.load_balancer, read.image), (balancer.name(), Some(image)));
    assert_eq!(read.handling.unwrap().owner_id, balancer.owner_id());
}

#[test]
fn an_endpoint_needs_a_ready_balancer_of_the_cluster_with_an_address() {
    let address = |cluster: &str, status| {
        let balancer =
            Raw { status, ..object(OURS, "LoadBalancer", owned_by("Cluster", "c"), json!({})) };
        cluster::address(Some(&balancer), &Key::new("", cluster)).ok().map(str::to_owned)
    };
    let ready = json!({"ready": true, "address": "192.0.2.1"});
    assert_eq!(address("c", ready.clone()).as_deref(), Some("192.0.2.1"));
    assert_eq!(address("other", ready), None);
    for status in [Value::Null, json!({"ready": true}), json!({"address": "192.0.2.1"})] {
        assert_eq!(address("c", status), None);
    }
}

#[test]
fn a_cluster_wakes_nothing_for_a_status_that_means_nothing_here() {
    let cached = |status| {
        let mut cluster = Raw { status, ..object(CORE, "Cluster", json!({}), json!({})) };
        cluster.trim();
        cluster
    };
    let earlier = cached(json!({"phase": "Pending"}));
    assert!(!cached(json!({"phase": "Provisioning"})).is_news(&earlier));
    assert!(cached(json!({"infrastructureReady": true})).is_news(&earlier));
}

#[test]
fn only_a_passing_state_delays_a_status() {
    let mut memory = Memory::default();
    let first = memory.delay(true).unwrap();
    assert!(memory.delay(true).unwrap() <= first);
    assert_eq!(memory.delay(false), None);
}
