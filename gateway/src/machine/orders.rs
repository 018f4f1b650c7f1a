//! The objects that the gateway makes for other objects. Nothing here has an effect.

use std::collections::BTreeMap;

use kube::api::ObjectMeta;
use rackwright_manifests::hci::mirror::{
    self, CLUSTER_API_GROUP, CLUSTER_NAME_LABEL, CONTROL_PLANE_LABEL, CORRELATION_ANNOTATION,
    LOAD_BALANCER_LABEL, OS_VERSION_LABEL, OWNER_ID_ANNOTATION, Version, text,
};
use rackwright_proto::machine::v1::{Replica, VirtualMachineSpec};
use rackwright_rules::machine::{control_plane_pool, default_vnet, image_name, machine_pool};
use serde_json::{Map, Value, json};

use super::raw::Raw;
use crate::patch::Patch;

const COPIED_FROM_MACHINE: [&str; 11] = [
    "vmSize",
    "location",
    "sshPublicKey",
    "additionalSSHKeys",
    "gpuCount",
    "storageContainer",
    "networkInterfaces",
    "availabilitySetName",
    "placementGroupName",
    "availabilityZone",
    "osDisk",
];
const COPIED_FROM_CLUSTER: [&str; 5] =
    ["image", "sshPublicKey", "vmSize", "replicas", "storageContainer"];
const LONGEST_LABEL: usize = 63;

/// The fields of a spec that the gateway decides. One that is null must be absent.
pub struct Order(Map<String, Value>);

impl Order {
    fn copying(source: &Value, fields: &[&str]) -> Self {
        Self(fields.iter().map(|field| ((*field).into(), source[field].clone())).collect())
    }

    fn set(&mut self, field: &str, value: impl Into<Value>) {
        self.0.insert(field.into(), value.into());
    }

    pub fn spec(self) -> Value {
        self.0.into_iter().filter(|(_, value)| !value.is_null()).collect()
    }

    /// What makes an existing spec follow it.
    pub fn patch(&self, spec: &Value) -> Patch {
        let mut patch = Patch::default();
        for (field, wanted) in self.0.iter().filter(|(field, wanted)| spec[field] != **wanted) {
            patch.set(&["spec", field], replacing(&spec[field], wanted));
        }
        patch
    }
}

/// A merge patch keeps the fields that it does not name.
fn replacing(old: &Value, new: &Value) -> Value {
    let (Some(old_fields), Some(new_fields)) = (old.as_object(), new.as_object()) else {
        return new.clone();
    };
    let fields = old_fields.keys().chain(new_fields.keys());
    fields.map(|field| (field.clone(), replacing(&old[field], &new[field]))).collect()
}

/// Those of an object that is made for `source`.
pub fn metadata(name: &str, cluster: &str, source: &Raw, owner: &Raw) -> ObjectMeta {
    let correlation =
        source.annotation(CORRELATION_ANNOTATION).map(|it| (CORRELATION_ANNOTATION, it));
    let annotations = [(OWNER_ID_ANNOTATION, source.owner_id())].into_iter().chain(correlation);
    let label =
        (cluster.len() <= LONGEST_LABEL).then(|| (CLUSTER_NAME_LABEL.into(), cluster.into()));
    ObjectMeta {
        namespace: source.metadata.namespace.clone(),
        name: Some(name.into()),
        labels: Some(BTreeMap::from_iter(label)),
        annotations: Some(annotations.map(|(key, value)| (key.into(), value.into())).collect()),
        owner_references: Some(vec![owner.as_owner()]),
        ..ObjectMeta::default()
    }
}

/// Whether a virtual machine was made for the machine of its name.
pub fn belongs_to(vm: &Raw, machine: &Raw) -> bool {
    let [ours, theirs] = [vm, machine]
        .map(|it| mirror::owner(&it.metadata, CLUSTER_API_GROUP, "Machine").map(|it| &it.uid));
    vm.owner_id() == machine.owner_id() || ours.is_some() && (theirs.is_none() || ours == theirs)
}

/// The provider ID is the only sign of it that `clusterctl move` carries along.
pub fn was_provisioned(core_machine: &Raw) -> bool {
    !text(&core_machine.spec["providerID"]).is_empty() || core_machine.status["nodeRef"].is_object()
}

pub fn is_control_plane(core_machine: &Raw) -> bool {
    mirror::label(&core_machine.metadata, CONTROL_PLANE_LABEL).is_some()
}

/// What a machine's virtual machine follows from.
pub struct Sources<'a> {
    pub machine: &'a Raw,
    pub core_machine: &'a Raw,
    pub cluster_name: &'a str,
    pub provider: &'a Raw,
    /// The LoadBalancer that a `v1alpha3` cluster refers to.
    pub old_balancer: Option<&'a Raw>,
}

pub fn vm(version: Version, sources: &Sources) -> Order {
    let &Sources { machine, core_machine, cluster_name, provider, old_balancer } = sources;
    let is_control_plane = is_control_plane(core_machine);
    let vnet = provider.spec["networkSpec"]["vnet"]["name"].as_str().filter(|it| !it.is_empty());
    let mut order = Order::copying(&machine.spec, &COPIED_FROM_MACHINE);
    order.set("image", image(version, &machine.spec["image"], text(&core_machine.spec["version"])));
    order.set("clusterName", provider.name());
    order.set("resourceGroup", text(&provider.spec["resourceGroup"]));
    order.set("vnetName", vnet.map_or_else(|| default_vnet(cluster_name), Into::into));
    order.set("subnetName", subnet(cluster_name, is_control_plane));
    if version == Version::V1Alpha3 {
        let balancer = old_balancer.filter(|_| is_control_plane);
        order.set("backendPoolName", balancer.map(|it| it.spec["backendPoolName"].clone()));
    } else {
        let own = is_control_plane.then(|| control_plane_pool(cluster_name));
        let pools = Vec::from_iter(own.into_iter().chain([machine_pool(cluster_name)]));
        let has_balancer = provider.spec["azureStackHCILoadBalancer"].is_object();
        order.set("backendPoolNames", has_balancer.then_some(pools));
    }
    order
}

pub fn balancer(provider: &Raw) -> Order {
    let mut order =
        Order::copying(&provider.spec["azureStackHCILoadBalancer"], &COPIED_FROM_CLUSTER);
    order.0.retain(|field, value| field != "replicas" || !value.is_null());
    order
}

/// The metadata and spec of a load balancer's virtual machine.
pub fn replica(
    version: Version,
    replica: &Replica,
    balancer: &Raw,
    provider: &Raw,
) -> (ObjectMeta, Value) {
    let wanted = replica.spec.clone().unwrap_or_default();
    let VirtualMachineSpec { cluster_name, image, .. } = &wanted;
    let mut metadata = metadata(&replica.name, cluster_name, balancer, balancer);
    metadata.labels.get_or_insert_default().extend([
        (LOAD_BALANCER_LABEL.into(), balancer.name().into()),
        (OS_VERSION_LABEL.into(), image.clone().unwrap_or_default().version),
    ]);
    let mut spec = mirror::virtual_machine_spec_json(version, &wanted);
    spec["clusterName"] = provider.name().into();
    spec["location"] = text(&provider.spec["location"]).into();
    spec["subnetName"] = subnet(cluster_name, false).into();
    (metadata, spec)
}

fn subnet(cluster: &str, is_control_plane: bool) -> String {
    format!("{cluster}-{}-subnet", if is_control_plane { "controlplane" } else { "node" })
}

/// The image as it is given, with the default name if it has none.
fn image(version: Version, given: &Value, kubernetes_version: &str) -> Value {
    let mut image = mirror::image(given);
    mirror::default_image(&mut image, version, kubernetes_version);
    let mut json =
        if given.is_object() { given.clone() } else { mirror::image_json(version, &image) };
    if let Some(name) = image_name(&image) {
        json["name"] = json!(name);
    }
    json
}
