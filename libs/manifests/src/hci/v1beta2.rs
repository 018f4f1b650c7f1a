//! The stored version.

use schemars::JsonSchema;

use super::parts::{Guest, Image, ManagedDisk};
use super::status::{Conditions, Failure, GuestStatus, Replicas};
use super::{parts, spec, status};
use crate::schema::Stored;

type Condition = Stored<crate::kubernetes::Condition>;
type OsDisk = parts::OsDisk<Option<ManagedDisk>>;

pub type ClusterSpec = spec::ClusterSpec<Endpoint, spec::ClusterNetworking<Option<Image>>>;
pub type ClusterStatus = status::ClusterStatus<Condition, OsDisk, Initialized>;
pub type MachineSpec = spec::MachineSpec<Guest<Option<Image>, OsDisk>>;
pub type MachineStatus = GuestStatus<Conditions<Condition, Initialized>>;
pub type VirtualMachineSpec = spec::VirtualMachineSpec<Guest<Option<Image>, OsDisk>>;
pub type VirtualMachineStatus = GuestStatus<Conditions<Condition, Failure>>;
pub type LoadBalancerSpec = spec::LoadBalancerSpec<Option<Image>>;
pub type LoadBalancerStatus = status::LoadBalancerStatus<Conditions<Condition, Replicas>>;

/// Where the API server is reached. Filled in if the cluster has a load balancer.
#[derive(JsonSchema)]
#[schemars(extend("minProperties" = 1))]
pub struct Endpoint {
    /// Its name or address.
    #[schemars(length(min = 1, max = 512))]
    pub host: Option<String>,
    /// Its port.
    #[schemars(range(min = 1, max = 65535))]
    pub port: Option<i32>,
}

/// What Cluster API waits for.
#[derive(JsonSchema)]
pub struct Initialized {
    pub initialization: Option<Initialization>,
}

/// How far its first provisioning has come.
#[derive(JsonSchema)]
#[schemars(extend("minProperties" = 1))]
pub struct Initialization {
    /// Whether that is complete.
    pub provisioned: Option<bool>,
}
