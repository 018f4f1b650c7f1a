//! The oldest version. It has CRDs of its own, and converts to no other.

use schemars::JsonSchema;

use super::parts::{AvailabilityZone, Guest, ImageSource, ManagedDisk, Network, Vnet};
use super::status::{Bastion, Failure, GuestStatus};
use super::{parts, spec, status};
use crate::kubernetes::ObjectReference;
use crate::schema::Stored;

type OsDisk = parts::OsDisk<ManagedDisk>;

pub type ClusterSpec = spec::ClusterSpec<Endpoint, ClusterNetworking>;
pub type MachineSpec = spec::MachineSpec<Guest<Option<ImageSource>, OsDisk>, Unequipped>;
pub type MachineStatus = GuestStatus<Failure>;
pub type VirtualMachineSpec = spec::VirtualMachineSpec<Guest<ImageSource, OsDisk>, Pooled>;
pub type VirtualMachineStatus = MachineStatus;
pub type LoadBalancerStatus = status::LoadBalancerStatus<VmState>;

/// Where the API server is reached. Filled in if the cluster has a load balancer.
#[derive(JsonSchema)]
pub struct Endpoint {
    /// Its name or address.
    pub host: String,
    /// Its port.
    pub port: i32,
}

/// The network and load balancer of a cluster.
#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClusterNetworking {
    pub network_spec: Option<Network<Vnet>>,
    /// The LoadBalancer in front of the API servers.
    #[schemars(transform = merges_by_field)]
    pub load_balancer_ref: Option<Stored<ObjectReference>>,
}

/// These CRDs are older than atomic references.
fn merges_by_field(schema: &mut schemars::Schema) {
    schema.remove("x-kubernetes-map-type");
}

/// A machine of this version has no more fields.
#[derive(JsonSchema)]
pub struct Unequipped {}

/// What this version adds to a virtual machine.
#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Pooled {
    /// The load balancer pool that it joins.
    pub backend_pool_name: Option<String>,
}

/// How a workload cluster's infrastructure stands.
#[derive(JsonSchema)]
pub struct ClusterStatus {
    /// Whether machines can be created.
    pub ready: Option<bool>,
    pub bastion: Option<Bastion<ImageSource, OsDisk>>,
    pub network: Option<NetworkStatus>,
}

/// How its network stands. Not used.
#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct NetworkStatus {
    pub api_server_lb: Option<LoadBalancer>,
}

/// A copy of the cluster's LoadBalancer.
#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LoadBalancer {
    /// Its API group and version.
    pub api_version: Option<String>,
    /// Its kind.
    pub kind: Option<String>,
    pub metadata: Option<Opaque>,
    pub spec: Option<LoadBalancerSpec>,
    pub status: Option<LoadBalancerStatus>,
}

/// An object whose fields are not kept.
#[derive(JsonSchema)]
pub struct Opaque {}

/// What is wanted of a load balancer with one virtual machine.
#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LoadBalancerSpec {
    /// The pool that the control plane's machines join.
    pub backend_pool_name: String,
    /// The size of its virtual machine, such as Standard_A2_v2.
    pub vm_size: String,
    /// Where it runs.
    pub location: String,
    /// Base64 of a line of authorized_keys.
    pub ssh_public_key: String,
    pub image: Option<ImageSource>,
    pub availability_zone: Option<AvailabilityZone>,
}

/// What this version adds to a load balancer's status.
#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct VmState {
    /// The state of its virtual machine.
    pub vm_state: Option<String>,
}
