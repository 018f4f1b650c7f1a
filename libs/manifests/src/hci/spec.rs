//! The specs. A type parameter is where versions differ, and `X` is what a version adds.

use schemars::JsonSchema;

use super::parts::{Equipment, GroupedVnet, Network};

/// What is wanted of a workload cluster's infrastructure.
#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClusterSpec<E, X> {
    /// The group of all that it creates. The group is created if it is absent.
    pub resource_group: String,
    /// Where the group is.
    pub location: String,
    /// The Kubernetes version, which picks the load balancer's image.
    pub version: String,
    pub control_plane_endpoint: Option<E>,
    #[serde(flatten)]
    pub more: X,
}

/// The network and load balancer of a cluster in v1beta1 and v1beta2.
#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClusterNetworking<I> {
    pub network_spec: Option<Network<GroupedVnet>>,
    /// A load balancer to create in front of the API servers.
    #[serde(rename = "azureStackHCILoadBalancer")]
    pub load_balancer: Option<LoadBalancerSpec<I>>,
    /// Whether this is a management cluster. Not used.
    pub management: Option<bool>,
}

/// What is wanted of a load balancer.
#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LoadBalancerSpec<I> {
    /// The size of its virtual machines, such as Standard_A2_v2.
    pub vm_size: String,
    /// Base64 of a line of authorized_keys.
    pub ssh_public_key: String,
    pub image: I,
    /// Where the cloud agent stores the configuration of its virtual machines.
    pub storage_container: Option<String>,
    /// How many virtual machines serve it.
    #[schemars(extend("x-server-default" = 1))]
    pub replicas: Option<i32>,
}

/// What is wanted of a Cluster API machine.
#[derive(JsonSchema)]
pub struct MachineSpec<G, X = Equipment> {
    #[serde(flatten)]
    pub guest: G,
    /// The provider ID of its Node. Rackwright fills it in.
    #[serde(rename = "providerID")]
    pub provider_id: Option<String>,
    /// Whether it gets a public address. Not used.
    #[serde(rename = "allocatePublicIP")]
    pub allocate_public_ip: Option<bool>,
    #[serde(flatten)]
    pub more: X,
}

/// What is wanted of a virtual machine.
#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct VirtualMachineSpec<G, X = Pooled> {
    #[serde(flatten)]
    pub guest: G,
    /// The cluster that it belongs to.
    pub cluster_name: String,
    /// The group that it is created in.
    pub resource_group: String,
    /// The network that it is attached to.
    pub vnet_name: String,
    /// Its subnet. Not used.
    pub subnet_name: String,
    /// Base64 of what it runs at its first boot. Rackwright never writes this.
    pub bootstrap_data: Option<String>,
    /// Its identity. Not used.
    pub identity: Option<String>,
    #[serde(flatten)]
    pub more: X,
}

/// What v1beta1 and v1beta2 add to a virtual machine.
#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Pooled {
    /// The load balancer pools that it joins.
    pub backend_pool_names: Option<Vec<String>>,
    #[serde(flatten)]
    pub equipment: Equipment,
}

/// What Cluster API makes copies of.
#[derive(JsonSchema)]
pub struct TemplateSpec<S> {
    pub template: Template<S>,
}

/// The object that each copy starts as.
#[derive(JsonSchema)]
pub struct Template<S> {
    pub spec: S,
}
