//! The version for Cluster API's v1beta1 contract.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;

use super::parts::{Guest, Image, ManagedDisk};
use super::status::{Conditions, Failure, GuestStatus, Replicas};
use super::{parts, spec, status};

type OsDisk = parts::OsDisk<ManagedDisk>;

pub type ClusterSpec = spec::ClusterSpec<Endpoint, spec::ClusterNetworking<Image>>;
pub type ClusterStatus = status::ClusterStatus<Condition, OsDisk, Ready>;
pub type MachineSpec = spec::MachineSpec<Guest<Option<Image>, OsDisk>>;
pub type MachineStatus = GuestStatus<Conditions<Condition, Failure>>;
pub type VirtualMachineSpec = spec::VirtualMachineSpec<Guest<Image, OsDisk>>;
pub type VirtualMachineStatus = MachineStatus;
pub type LoadBalancerSpec = spec::LoadBalancerSpec<Image>;
pub type LoadBalancerStatus = status::LoadBalancerStatus<Conditions<Condition, Replicas>>;

/// Where the API server is reached. Filled in if the cluster has a load balancer.
#[derive(JsonSchema)]
pub struct Endpoint {
    /// Its name or address.
    #[schemars(length(max = 512))]
    pub host: String,
    /// Its port.
    pub port: i32,
}

/// What Cluster API waits for.
#[derive(JsonSchema)]
pub struct Ready {
    /// Whether machines can be created.
    pub ready: Option<bool>,
}

/// One aspect of how an object is doing.
#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Condition {
    /// Which aspect.
    #[serde(rename = "type")]
    #[schemars(length(min = 1, max = 256))]
    pub type_: String,
    /// True, False or Unknown.
    pub status: String,
    /// How bad it is that it does not hold.
    #[schemars(length(max = 32))]
    pub severity: Option<String>,
    /// Why, in one CamelCase word.
    #[schemars(length(min = 1, max = 256))]
    pub reason: Option<String>,
    /// Why, for people.
    #[schemars(length(min = 1, max = 10240))]
    pub message: Option<String>,
    /// When the status last changed.
    pub last_transition_time: Time,
}
