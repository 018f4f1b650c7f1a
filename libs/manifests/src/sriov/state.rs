//! SriovNetworkNodeState.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Bridges;
use crate::schema::{Int, custom_resource, is_default};

custom_resource!(
    SriovNetworkNodeState,
    "What one node's NICs should be, and what they are. It follows from the policies.",
    SriovNetworkNodeStateSpec,
    SriovNetworkNodeStateStatus
);

/// What the NICs should be.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, CustomResource, JsonSchema)]
#[serde(remote = "Self", default, rename_all = "camelCase")]
#[kube(schema = "manual", derive = "Default", derive = "PartialEq")]
#[kube(group = "sriovnetwork.openshift.io", version = "v1", kind = "SriovNetworkNodeState")]
#[kube(namespaced, status = "SriovNetworkNodeStateStatus")]
#[kube(
    printcolumn(name = "Sync Status", type_ = "string", json_path = ".status.syncStatus"),
    printcolumn(
        name = "Desired Sync State",
        type_ = "string",
        json_path = r".metadata.annotations.sriovnetwork\.openshift\.io/desired-state"
    ),
    printcolumn(
        name = "Current Sync State",
        type_ = "string",
        json_path = r".metadata.annotations.sriovnetwork\.openshift\.io/current-state"
    ),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[allow(clippy::duplicated_attributes, reason = "columns share a type")]
pub struct SriovNetworkNodeStateSpec {
    /// The NICs that policies have claimed.
    #[serde(skip_serializing_if = "is_default")]
    pub interfaces: Vec<Interface>,
    /// The bridges that policies ask for.
    #[serde(skip_serializing_if = "is_default")]
    pub bridges: Option<Bridges>,
}

/// What one physical function should be.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Interface {
    /// Its PCI address.
    pub pci_address: String,
    /// Its interface name.
    #[serde(skip_serializing_if = "is_default")]
    pub name: String,
    /// How many virtual functions it has.
    #[serde(skip_serializing_if = "is_default")]
    pub num_vfs: Int,
    /// Ethernet or InfiniBand.
    #[serde(skip_serializing_if = "is_default")]
    pub link_type: String,
    /// The mode of its embedded switch.
    #[serde(rename = "eSwitchMode", skip_serializing_if = "is_default")]
    pub eswitch_mode: String,
    /// Whether somebody else makes its virtual functions.
    #[serde(skip_serializing_if = "is_default")]
    pub externally_managed: bool,
    /// Its least MTU.
    #[serde(skip_serializing_if = "is_default")]
    pub mtu: Int,
    /// Who has which of its virtual functions.
    #[serde(skip_serializing_if = "is_default")]
    pub vf_groups: Vec<VfGroup>,
}

/// Virtual functions that one policy has claimed.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct VfGroup {
    /// The name under which pods ask for them, without the prefix.
    #[serde(skip_serializing_if = "is_default")]
    pub resource_name: String,
    /// The policy.
    #[serde(skip_serializing_if = "is_default")]
    pub policy_name: String,
    /// The kind of driver that they are bound to.
    #[serde(skip_serializing_if = "is_default")]
    pub device_type: String,
    /// Such as 0-7, both ends included.
    #[serde(skip_serializing_if = "is_default")]
    pub vf_range: String,
    /// Their MTU.
    #[serde(skip_serializing_if = "is_default")]
    pub mtu: Int,
    /// Whether they do RDMA.
    #[serde(skip_serializing_if = "is_default")]
    pub is_rdma: bool,
    /// The kind of vDPA device that each has.
    #[serde(skip_serializing_if = "is_default")]
    pub vdpa_type: String,
}

/// What the NICs are, and how their last change went.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct SriovNetworkNodeStateStatus {
    /// The supported physical functions.
    #[serde(skip_serializing_if = "is_default")]
    pub interfaces: Vec<InterfaceStatus>,
    /// The managed bridges.
    #[serde(skip_serializing_if = "is_default")]
    pub bridges: Option<Bridges>,
    /// InProgress, Succeeded or Failed.
    #[serde(skip_serializing_if = "is_default")]
    pub sync_status: String,
    /// Why the last change failed.
    #[serde(skip_serializing_if = "is_default")]
    pub last_sync_error: String,
}

/// A physical function.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct InterfaceStatus {
    /// Its PCI address.
    pub pci_address: String,
    /// Its interface name.
    #[serde(skip_serializing_if = "is_default")]
    pub name: String,
    /// Its PCI vendor.
    #[serde(skip_serializing_if = "is_default")]
    pub vendor: String,
    /// Its PCI device ID.
    #[serde(rename = "deviceID", skip_serializing_if = "is_default")]
    pub device_id: String,
    /// Its kernel driver.
    #[serde(skip_serializing_if = "is_default")]
    pub driver: String,
    /// Its MAC address.
    #[serde(skip_serializing_if = "is_default")]
    pub mac: String,
    /// Its MTU.
    #[serde(skip_serializing_if = "is_default")]
    pub mtu: Int,
    /// How many virtual functions it has.
    #[serde(skip_serializing_if = "is_default")]
    pub num_vfs: Int,
    /// Ethernet or InfiniBand.
    #[serde(skip_serializing_if = "is_default")]
    pub link_type: String,
    /// The mode of its embedded switch.
    #[serde(rename = "eSwitchMode", skip_serializing_if = "is_default")]
    pub eswitch_mode: String,
    /// Whether somebody else makes its virtual functions.
    #[serde(skip_serializing_if = "is_default")]
    pub externally_managed: bool,
    /// Such as 25000 Mb/s.
    #[serde(skip_serializing_if = "is_default")]
    pub link_speed: String,
    /// Whether it is up or down.
    #[serde(skip_serializing_if = "is_default")]
    pub link_admin_state: String,
    /// The network of the platform that it is on.
    #[serde(skip_serializing_if = "is_default")]
    pub net_filter: String,
    /// How many virtual functions it can have.
    #[serde(rename = "totalvfs", skip_serializing_if = "is_default")]
    pub total_vfs: Int,
    /// Its virtual functions.
    #[serde(rename = "Vfs", skip_serializing_if = "is_default")]
    pub vfs: Vec<VirtualFunction>,
}

/// A virtual function.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct VirtualFunction {
    /// Its index on the physical function.
    #[serde(rename = "vfID")]
    pub id: Int,
    /// Its PCI address.
    pub pci_address: String,
    /// Its interface name.
    #[serde(skip_serializing_if = "is_default")]
    pub name: String,
    /// Its PCI vendor.
    #[serde(skip_serializing_if = "is_default")]
    pub vendor: String,
    /// Its PCI device ID.
    #[serde(rename = "deviceID", skip_serializing_if = "is_default")]
    pub device_id: String,
    /// Its kernel driver.
    #[serde(skip_serializing_if = "is_default")]
    pub driver: String,
    /// Its MAC address.
    #[serde(skip_serializing_if = "is_default")]
    pub mac: String,
    /// Its MTU.
    #[serde(skip_serializing_if = "is_default")]
    pub mtu: Int,
    /// Its InfiniBand or RDMA GUID.
    #[serde(skip_serializing_if = "is_default")]
    pub guid: String,
    /// Its VLAN.
    #[serde(rename = "Vlan", skip_serializing_if = "is_default")]
    pub vlan: Int,
    /// Unused.
    #[serde(skip_serializing_if = "is_default")]
    pub assigned: String,
    /// The kind of its vDPA device.
    #[serde(skip_serializing_if = "is_default")]
    pub vdpa_type: String,
    /// The interface that stands for it in switchdev mode.
    #[serde(skip_serializing_if = "is_default")]
    pub representor_name: String,
}
