//! What the specs of several kinds are made of. A type parameter is where versions differ.

use schemars::JsonSchema;

/// Where an image is to be found.
#[derive(JsonSchema)]
pub struct ImageSource {
    /// Its name at the cloud agent. Without one, the name follows from the Kubernetes version.
    pub name: Option<String>,
    /// Its version. A load balancer replaces its virtual machines when this changes.
    pub version: Option<String>,
    /// Its ID. Not used.
    pub id: Option<String>,
    /// The gallery that holds it. Not used.
    pub gallery: Option<String>,
    /// The gallery's group. Not used.
    #[serde(rename = "resourceGroup")]
    pub resource_group: Option<String>,
    /// The gallery's subscription. Not used.
    #[serde(rename = "subscriptionID")]
    pub subscription_id: Option<String>,
    /// Who offers it in a marketplace. Not used.
    pub publisher: Option<String>,
    /// Its marketplace offer. Not used.
    pub offer: Option<String>,
    /// Its edition within the offer. Not used.
    pub sku: Option<String>,
}

/// What a virtual machine boots.
#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Image {
    /// Linux, Windows or Windows2022.
    pub os_type: String,
    #[serde(flatten)]
    pub source: ImageSource,
}

/// The system disk. Not used: the cloud agent makes it from the image.
#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct OsDisk<M> {
    /// Its name.
    pub name: String,
    /// What it is copied from.
    pub source: String,
    /// The operating system on it.
    pub os_type: String,
    /// Its size in gigabytes.
    #[serde(rename = "diskSizeGB")]
    pub disk_size_gb: i32,
    pub managed_disk: M,
}

/// How a disk is stored.
#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ManagedDisk {
    /// The class of storage.
    pub storage_account_type: String,
}

/// The zone to run in. Not used.
#[derive(JsonSchema)]
pub struct AvailabilityZone {
    /// Which zone.
    pub id: Option<String>,
    /// Whether zones apply.
    pub enabled: Option<bool>,
}

/// A network card.
#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct NetworkInterface {
    /// Its name.
    pub name: Option<String>,
    /// Its addresses.
    pub ip_configurations: Option<Vec<IpConfiguration>>,
}

/// One address of a network card.
#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct IpConfiguration {
    /// Its name.
    pub name: Option<String>,
    /// Whether this is the address that joins the load balancer's pools.
    pub primary: Option<bool>,
    /// How the address is assigned, as the cloud agent numbers the methods.
    pub allocation: Option<i32>,
    /// A fixed address.
    pub ip_address: Option<String>,
    /// The length of its prefix.
    pub prefix_length: Option<String>,
    /// The subnet that it is in.
    pub subnet_id: Option<String>,
    /// Its default router.
    pub gateway: Option<String>,
}

/// The network of a cluster's machines.
#[derive(JsonSchema)]
pub struct Network<V> {
    pub vnet: Option<V>,
    /// Its subnets. Not used.
    pub subnets: Option<Vec<Subnet>>,
}

/// A virtual network. It is created if it is absent.
#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Vnet {
    /// Its name at the cloud agent.
    pub name: String,
    /// Its ID. Not used.
    pub id: Option<String>,
    /// Its addresses. Not used.
    pub cidr_block: Option<String>,
}

/// A virtual network. It is created if it is absent.
#[derive(JsonSchema)]
pub struct GroupedVnet {
    #[serde(flatten)]
    pub vnet: Vnet,
    /// Its group, if not the cluster's.
    pub group: Option<String>,
}

/// A part of a virtual network.
#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Subnet {
    /// Its name.
    pub name: String,
    /// The network that it is part of.
    pub vnet_id: String,
    /// Its ID.
    pub id: Option<String>,
    /// Its addresses.
    pub cidr_block: Option<String>,
}

/// What every version asks of a machine and of a virtual machine.
#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Guest<I, D> {
    /// One of the cloud agent's sizes, such as Standard_A4_v2.
    pub vm_size: String,
    /// Where it runs.
    pub location: String,
    /// Base64 of a line of authorized_keys.
    pub ssh_public_key: String,
    pub image: I,
    pub os_disk: Option<D>,
    pub availability_zone: Option<AvailabilityZone>,
}

/// What v1beta1 and v1beta2 add to that.
#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Equipment {
    /// More keys, each encoded like sshPublicKey.
    #[serde(rename = "additionalSSHKeys")]
    pub additional_ssh_keys: Option<Vec<String>>,
    /// How many GPUs it gets.
    pub gpu_count: Option<i32>,
    /// Where the cloud agent stores its configuration.
    pub storage_container: Option<String>,
    /// Its network cards. It gets one if none is listed.
    pub network_interfaces: Option<Vec<NetworkInterface>>,
    /// The availability set that it joins.
    pub availability_set_name: Option<String>,
    /// The placement group that it joins.
    pub placement_group_name: Option<String>,
}
