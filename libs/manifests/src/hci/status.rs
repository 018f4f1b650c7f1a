//! The statuses. A type parameter is where versions differ, and `X` is what a version adds.

use schemars::JsonSchema;

use super::parts::Image;

/// How a workload cluster's infrastructure stands.
#[derive(JsonSchema)]
pub struct ClusterStatus<C, D, X> {
    /// In one word, such as provisioning or provisioned.
    pub phase: Option<String>,
    /// How each aspect of it stands.
    pub conditions: Option<Vec<C>>,
    pub bastion: Option<Bastion<Image, D>>,
    #[serde(flatten)]
    pub more: X,
}

/// A jump host. None is ever created.
#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Bastion<I, D> {
    /// Its ID.
    pub id: Option<String>,
    /// Its name.
    pub name: Option<String>,
    /// Its zone.
    pub availability_zone: Option<String>,
    /// Its size.
    pub vm_size: Option<String>,
    /// Its state.
    pub vm_state: Option<String>,
    /// Its identity.
    pub identity: Option<String>,
    /// What it ran at its first boot.
    pub bootstrap_data: Option<String>,
    pub image: Option<I>,
    pub os_disk: Option<D>,
}

/// How a machine or a virtual machine stands.
#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GuestStatus<X> {
    /// Whether the virtual machine can be used.
    pub ready: Option<bool>,
    /// The state that the cloud agent reports for it.
    pub vm_state: Option<String>,
    /// Where it can be reached.
    pub addresses: Option<Vec<Address>>,
    #[serde(flatten)]
    pub more: X,
}

/// One way to reach a machine.
#[derive(JsonSchema)]
pub struct Address {
    /// What sort of address, such as InternalIP.
    #[serde(rename = "type")]
    pub type_: String,
    /// The address or name.
    pub address: String,
}

/// Conditions, beside the fields of `X`.
#[derive(JsonSchema)]
pub struct Conditions<C, X> {
    /// How each aspect of it stands.
    pub conditions: Option<Vec<C>>,
    #[serde(flatten)]
    pub more: X,
}

/// A failure that does not heal.
#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Failure {
    /// Why it has failed for good, in one word.
    pub failure_reason: Option<String>,
    /// The same, for people.
    pub failure_message: Option<String>,
}

/// How a load balancer stands.
#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LoadBalancerStatus<X> {
    /// Whether it has an address and serves.
    pub ready: Option<bool>,
    /// Where it listens.
    pub address: Option<String>,
    /// Why it has failed, in one word.
    pub error_reason: Option<String>,
    /// The same, for people.
    pub error_message: Option<String>,
    #[serde(flatten)]
    pub more: X,
}

/// What v1beta1 and v1beta2 add to a load balancer's status.
#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Replicas {
    /// In one word, such as provisioned or upgrading.
    pub phase: Option<String>,
    /// The port that it listens on.
    pub port: Option<i32>,
    /// How many virtual machines it has.
    pub replicas: Option<i32>,
    /// How many of them serve.
    pub ready_replicas: Option<i32>,
    /// How many of them have failed.
    pub failed_replicas: Option<i32>,
    /// The label selector that finds them.
    pub selector: Option<String>,
}
