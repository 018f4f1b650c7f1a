//! From the API's messages back to objects.

use std::time::SystemTime;

use rackwright_proto::machine::v1::{
    Cluster, ClusterSpec, Image, LoadBalancer, LoadBalancerSpec, VirtualMachine, VirtualMachineSpec,
};
use rackwright_proto::meta::v1::Metadata;
use rackwright_rules::machine::image_name;
use serde_json::{Value, json};

use super::{Draft, INFRASTRUCTURE_GROUP, Version};
use crate::kubernetes::metadata_from_proto;

/// A whole AzureStackHCICluster in `v1beta2`.
pub fn cluster_object(cluster: &Cluster) -> Value {
    let spec = cluster_spec_json(&cluster.spec.clone().unwrap_or_default());
    let status = cluster.status.clone().unwrap_or_default();
    object("AzureStackHCICluster", &cluster.metadata, spec, &|it| it.cluster(&status, None))
}

/// A whole AzureStackHCIVirtualMachine in `v1beta2`.
pub fn virtual_machine_object(vm: &VirtualMachine) -> Value {
    let spec = virtual_machine_spec_json(Version::V1Beta2, &vm.spec.clone().unwrap_or_default());
    let status = vm.status.clone().unwrap_or_default();
    object("AzureStackHCIVirtualMachine", &vm.metadata, spec, &|it| it.virtual_machine(&status))
}

/// A whole AzureStackHCILoadBalancer in `v1beta2`.
pub fn load_balancer_object(balancer: &LoadBalancer) -> Value {
    let spec = load_balancer_spec_json(&balancer.spec.clone().unwrap_or_default());
    let status = balancer.status.clone().unwrap_or_default();
    let name = balancer.metadata.as_ref().map_or("", |it| &it.name);
    let fill = |draft: Draft| draft.load_balancer(name, &status);
    object("AzureStackHCILoadBalancer", &balancer.metadata, spec, &fill)
}

/// The service does not know the cluster's `version`, which is left empty.
pub fn cluster_spec_json(spec: &ClusterSpec) -> Value {
    let mut json =
        json!({"resourceGroup": spec.resource_group, "location": spec.location, "version": ""});
    if !spec.vnet_name.is_empty() || !spec.vnet_group.is_empty() {
        let mut vnet = json!({"name": spec.vnet_name});
        set_text(&mut vnet, "group", &spec.vnet_group);
        json["networkSpec"] = json!({"vnet": vnet});
    }
    json
}

/// The service knows neither `location` nor `subnetName`, which are left empty.
pub fn virtual_machine_spec_json(version: Version, spec: &VirtualMachineSpec) -> Value {
    let mut json = json!({
        "clusterName": spec.cluster_name,
        "resourceGroup": spec.resource_group,
        "vnetName": spec.vnet_name,
        "subnetName": "",
        "location": "",
        "vmSize": spec.size,
        "image": image_json(version, &spec.image.clone().unwrap_or_default()),
        "sshPublicKey": spec.ssh_public_keys.first().map_or("", String::as_str),
    });
    if version == Version::V1Alpha3 {
        set_text(&mut json, "backendPoolName", spec.backend_pools.first().map_or("", |it| it));
        return json;
    }
    if let [_, others @ ..] = &spec.ssh_public_keys[..]
        && !others.is_empty()
    {
        json["additionalSSHKeys"] = json!(others);
    }
    if !spec.backend_pools.is_empty() {
        json["backendPoolNames"] = json!(spec.backend_pools);
    }
    if !spec.ip_configurations.is_empty() {
        let each = spec.ip_configurations.iter().map(|it| json!({"primary": it.primary}));
        json["networkInterfaces"] = json!([{"ipConfigurations": Value::from_iter(each)}]);
    }
    if spec.gpu_count > 0 {
        json["gpuCount"] = spec.gpu_count.into();
    }
    set_text(&mut json, "storageContainer", &spec.storage_container);
    set_text(&mut json, "availabilitySetName", &spec.availability_set);
    set_text(&mut json, "placementGroupName", &spec.placement_group);
    json
}

pub fn load_balancer_spec_json(spec: &LoadBalancerSpec) -> Value {
    let mut json = json!({
        "vmSize": spec.size,
        "sshPublicKey": spec.ssh_public_key,
        "image": image_json(Version::V1Beta2, &spec.image.clone().unwrap_or_default()),
        "replicas": spec.replicas.unwrap_or(1),
    });
    set_text(&mut json, "storageContainer", &spec.storage_container);
    json
}

/// A default image is given its name, since an object has no place for the version of Kubernetes.
pub fn image_json(version: Version, image: &Image) -> Value {
    let mut json = json!({});
    if version != Version::V1Alpha3 {
        json["osType"] = if image.os_type.is_empty() { "Linux" } else { &image.os_type }.into();
    }
    set_text(&mut json, "name", &image_name(image).unwrap_or_default());
    set_text(&mut json, "version", &image.version);
    json
}

fn object(
    kind: &str,
    metadata: &Option<Metadata>,
    spec: Value,
    fill: &dyn Fn(Draft) -> Value,
) -> Value {
    let meta = metadata_from_proto(metadata.clone().unwrap_or_default());
    let status = fill(Draft::new(Version::V1Beta2, &meta, &Value::Null, SystemTime::now()));
    let api_version = format!("{INFRASTRUCTURE_GROUP}/{}", Version::V1Beta2.name());
    json!({"apiVersion": api_version, "kind": kind, "metadata": meta, "spec": spec, "status": status})
}

fn set_text(object: &mut Value, field: &str, text: &str) {
    if !text.is_empty() {
        object[field] = text.into();
    }
}
