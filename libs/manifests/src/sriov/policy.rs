//! SriovNetworkNodePolicy.

use std::collections::BTreeMap;

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{NoStatus, PolicyBridge};
use crate::schema::{Int, custom_resource, is_default};

custom_resource!(
    SriovNetworkNodePolicy,
    "Gives some NICs of some nodes virtual functions, and offers them to pods.",
    SriovNetworkNodePolicySpec,
    NoStatus
);

/// Which NICs, and what they get.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, CustomResource, JsonSchema)]
#[serde(remote = "Self", default, rename_all = "camelCase")]
#[kube(schema = "manual", derive = "Default", derive = "PartialEq")]
#[kube(group = "sriovnetwork.openshift.io", version = "v1", kind = "SriovNetworkNodePolicy")]
#[kube(namespaced, status = "NoStatus")]
pub struct SriovNetworkNodePolicySpec {
    /// The name under which pods ask for the devices, without the prefix.
    pub resource_name: String,
    /// Labels that a node must have. Empty selects every node.
    pub node_selector: BTreeMap<String, String>,
    /// Which of its NICs.
    pub nic_selector: NicSelector,
    /// Of two policies for one NIC, the lower number wins.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(range(min = 0, max = 99))]
    pub priority: Option<Int>,
    /// How many virtual functions each NIC gets.
    #[schemars(range(min = 0))]
    pub num_vfs: Int,
    /// The MTU of the virtual functions. That of the NIC is raised to it.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(range(min = 1))]
    pub mtu: Option<Int>,
    /// The kind of driver that the virtual functions are bound to.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(extend("enum" = ["netdevice", "vfio-pci"]))]
    #[schemars(extend("x-server-default" = "netdevice"))]
    pub device_type: String,
    /// Whether they do RDMA.
    #[serde(skip_serializing_if = "is_default")]
    pub is_rdma: bool,
    /// Whether pods also get /dev/vhost-net.
    #[serde(skip_serializing_if = "is_default")]
    pub need_vhost_net: bool,
    /// Ethernet or InfiniBand.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(extend("enum" = ["eth", "ETH", "ib", "IB"]))]
    pub link_type: String,
    /// The mode of the NIC's embedded switch.
    #[serde(rename = "eSwitchMode", skip_serializing_if = "is_default")]
    #[schemars(extend("enum" = ["legacy", "switchdev"]))]
    pub eswitch_mode: String,
    /// The kind of vDPA device that each virtual function gets.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(extend("enum" = ["virtio", "vhost"]))]
    pub vdpa_type: String,
    /// Whether the NUMA node of the devices is kept from the kubelet.
    #[serde(skip_serializing_if = "is_default")]
    pub exclude_topology: bool,
    /// Whether somebody else makes the virtual functions.
    #[serde(skip_serializing_if = "is_default")]
    pub externally_managed: bool,
    /// Needs the switchdev mode, and the feature gate manageSoftwareBridges.
    #[serde(skip_serializing_if = "is_default")]
    pub bridge: PolicyBridge,
}

/// Selects the NICs that match every field that is given.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct NicSelector {
    /// The PCI vendor, as four hex digits.
    #[serde(skip_serializing_if = "is_default")]
    pub vendor: String,
    /// The PCI device ID, as four hex digits.
    #[serde(rename = "deviceID", skip_serializing_if = "is_default")]
    pub device_id: String,
    /// PCI addresses.
    #[serde(skip_serializing_if = "is_default")]
    pub root_devices: Vec<String>,
    /// Interface names, each perhaps with a range of virtual functions, as in ens1f0#0-3.
    #[serde(skip_serializing_if = "is_default")]
    pub pf_names: Vec<String>,
    /// A network of the platform, such as openstack/NetworkID:UUID.
    #[serde(skip_serializing_if = "is_default")]
    pub net_filter: String,
}
