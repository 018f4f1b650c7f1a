//! From the specs of objects to those of the API.

use k8s_openapi::ByteString;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use rackwright_proto::machine::v1::{
    ClusterSpec, Handling, Image, IpConfiguration, LoadBalancerSpec, VirtualMachineSpec,
};
use rackwright_proto::meta::v1::{Metadata, Origin};
use rackwright_rules::machine::dashed_version;
use serde::Deserialize;
use serde_json::Value;

use super::keys::*;
use super::{Version, items, text};
use crate::kubernetes::metadata_to_proto;

pub fn metadata(meta: &ObjectMeta, origin: Origin) -> Metadata {
    metadata_to_proto(meta, origin)
}

pub fn cluster_spec(meta: &ObjectMeta, spec: &Value) -> ClusterSpec {
    let vnet = &spec["networkSpec"]["vnet"];
    ClusterSpec {
        cluster_name: cluster_name(meta).unwrap_or_default().into(),
        resource_group: text(&spec["resourceGroup"]).into(),
        location: text(&spec["location"]).into(),
        vnet_name: text(&vnet["name"]).into(),
        vnet_group: text(&vnet["group"]).into(),
        kubeconfig: String::new(),
        handling: Some(handling(meta)),
    }
}

/// Takes the spec of a virtual machine, or of a machine.
pub fn virtual_machine_spec(meta: &ObjectMeta, spec: &Value) -> VirtualMachineSpec {
    let mut handling = handling(meta);
    let bootstrap_data = Option::<ByteString>::deserialize(&spec["bootstrapData"]);
    if bootstrap_data.is_err() {
        handling.unreadable = "spec.bootstrapData: is not base64".into();
    }
    let load_balancer = balancer_name(meta);
    let mut image = image(&spec["image"]);
    if load_balancer.is_some() {
        image.version = label(meta, OS_VERSION_LABEL).unwrap_or_default().into();
    }
    let keys = [&spec["sshPublicKey"]].into_iter().chain(items(&spec["additionalSSHKeys"]));
    let pools = items(&spec["backendPoolNames"]).iter().chain([&spec["backendPoolName"]]);
    let addresses = items(&spec["networkInterfaces"][0]["ipConfigurations"]).iter();
    VirtualMachineSpec {
        cluster_name: spec["clusterName"].as_str().or(cluster_name(meta)).unwrap_or("").into(),
        resource_group: text(&spec["resourceGroup"]).into(),
        vnet_name: text(&spec["vnetName"]).into(),
        size: text(&spec["vmSize"]).into(),
        image: Some(image),
        ssh_public_keys: keys.map(|key| text(key).into()).collect(),
        bootstrap_data: bootstrap_data.ok().flatten().unwrap_or_default().0,
        bootstrap_trouble: String::new(),
        backend_pools: pools.map(text).filter(|it| !it.is_empty()).map(Into::into).collect(),
        ip_configurations: addresses
            .map(|it| IpConfiguration { primary: it["primary"] == true })
            .collect(),
        gpu_count: count(&spec["gpuCount"]).unwrap_or(0),
        storage_container: text(&spec["storageContainer"]).into(),
        availability_set: text(&spec["availabilitySetName"]).into(),
        placement_group: text(&spec["placementGroupName"]).into(),
        load_balancer: load_balancer.unwrap_or_default().into(),
        handling: Some(handling),
    }
}

/// Takes the spec of an AzureStackHCILoadBalancer, or of a LoadBalancer, which names its pool.
pub fn load_balancer_spec(meta: &ObjectMeta, spec: &Value) -> LoadBalancerSpec {
    LoadBalancerSpec {
        cluster_name: cluster_name(meta).unwrap_or_default().into(),
        backend_pool: text(&spec["backendPoolName"]).into(),
        port: 0,
        replicas: count(&spec["replicas"]),
        single: spec["backendPoolName"].is_string(),
        size: text(&spec["vmSize"]).into(),
        image: Some(image(&spec["image"])),
        ssh_public_key: text(&spec["sshPublicKey"]).into(),
        storage_container: text(&spec["storageContainer"]).into(),
        handling: Some(handling(meta)),
    }
}

/// Makes an image without a name the default one for a version of Kubernetes.
pub fn default_image(image: &mut Image, version: Version, kubernetes_version: &str) {
    if !image.name.is_empty() {
        return;
    }
    match dashed_version(kubernetes_version).filter(|_| version == Version::V1Alpha3) {
        Some(dashed) => image.name = format!("linux_k8s_{dashed}"),
        None => image.kubernetes_version = kubernetes_version.into(),
    }
}

pub fn image(image: &Value) -> Image {
    Image {
        os_type: text(&image["osType"]).into(),
        name: text(&image["name"]).into(),
        kubernetes_version: String::new(),
        version: text(&image["version"]).into(),
    }
}

fn handling(meta: &ObjectMeta) -> Handling {
    let adopt = annotation(meta, ADOPT_ANNOTATION);
    let unreadable = match adopt {
        None | Some("true" | "false") => String::new(),
        Some(_) => format!("metadata.annotations[{ADOPT_ANNOTATION}]: must be true or false"),
    };
    Handling {
        paused: annotation(meta, PAUSED_ANNOTATION).is_some(),
        adopt: adopt == Some("true"),
        owner_id: annotation(meta, OWNER_ID_ANNOTATION).unwrap_or_default().into(),
        correlation_id: annotation(meta, CORRELATION_ANNOTATION).unwrap_or_default().into(),
        unreadable,
    }
}

/// A negative number becomes one that no rule allows.
fn count(value: &Value) -> Option<u32> {
    value.as_i64().map(|number| number.try_into().unwrap_or(u32::MAX))
}
