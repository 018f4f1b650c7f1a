//! The three kinds of network.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::NoStatus;
use crate::schema::{Int, custom_resource, is_default};

custom_resource!(
    SriovNetwork,
    "A secondary network for pods, on Ethernet virtual functions.",
    SriovNetworkSpec,
    NoStatus
);

/// The settings of the SR-IOV CNI plugin.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, CustomResource, JsonSchema)]
#[serde(remote = "Self", default, rename_all = "camelCase")]
#[kube(schema = "manual", derive = "Default", derive = "PartialEq")]
#[kube(group = "sriovnetwork.openshift.io", version = "v1", kind = "SriovNetwork")]
#[kube(namespaced, status = "NoStatus")]
pub struct SriovNetworkSpec {
    /// The namespace of the attachment definition. Empty means this object's.
    #[serde(skip_serializing_if = "is_default")]
    pub network_namespace: String,
    /// The resourceName of the policy whose devices it uses.
    pub resource_name: String,
    /// The CNI capabilities, as a JSON object.
    #[serde(skip_serializing_if = "is_default")]
    pub capabilities: String,
    /// How addresses are assigned, as a JSON object.
    #[serde(skip_serializing_if = "is_default")]
    pub ipam: String,
    /// Further CNI plugins, as JSON objects joined by commas.
    #[serde(skip_serializing_if = "is_default")]
    pub meta_plugins: String,
    /// The link state of a virtual function.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(extend("enum" = ["auto", "enable", "disable"]))]
    pub link_state: String,
    /// The VLAN ID. 0 means none.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(range(min = 0, max = 4096))]
    pub vlan: Int,
    /// The VLAN priority.
    #[serde(rename = "vlanQoS", skip_serializing_if = "is_default")]
    #[schemars(range(min = 0, max = 7))]
    pub vlan_qos: Int,
    /// The VLAN protocol.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(extend("enum" = ["802.1q", "802.1Q", "802.1ad", "802.1AD"]))]
    pub vlan_proto: String,
    /// Whether frames from other MAC addresses are dropped.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(extend("enum" = ["on", "off"]))]
    pub spoof_chk: String,
    /// Whether a virtual function may change its MAC address and be promiscuous.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(extend("enum" = ["on", "off"]))]
    pub trust: String,
    /// The guaranteed rate, in Mbit/s. 0 means none.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(range(min = 0))]
    pub min_tx_rate: Option<Int>,
    /// The highest rate, in Mbit/s. 0 means no limit.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(range(min = 0))]
    pub max_tx_rate: Option<Int>,
    /// How much the plugin logs.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(extend("enum" = ["panic", "error", "warning", "info", "debug", ""]))]
    #[schemars(extend("x-server-default" = "info"))]
    pub log_level: String,
    /// Where the plugin logs. Empty means standard error.
    #[serde(skip_serializing_if = "is_default")]
    pub log_file: String,
}

custom_resource!(
    SriovIbNetwork,
    "A secondary network for pods, on InfiniBand virtual functions.",
    SriovIbNetworkSpec,
    NoStatus
);

/// The settings of the InfiniBand SR-IOV CNI plugin.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, CustomResource, JsonSchema)]
#[serde(remote = "Self", default, rename_all = "camelCase")]
#[kube(schema = "manual", derive = "Default", derive = "PartialEq")]
#[kube(
    group = "sriovnetwork.openshift.io",
    version = "v1",
    kind = "SriovIBNetwork",
    root = "SriovIbNetwork"
)]
#[kube(namespaced, status = "NoStatus")]
pub struct SriovIbNetworkSpec {
    /// The namespace of the attachment definition. Empty means this object's.
    #[serde(skip_serializing_if = "is_default")]
    pub network_namespace: String,
    /// The resourceName of the policy whose devices it uses.
    pub resource_name: String,
    /// The CNI capabilities, as a JSON object.
    #[serde(skip_serializing_if = "is_default")]
    pub capabilities: String,
    /// How addresses are assigned, as a JSON object.
    #[serde(skip_serializing_if = "is_default")]
    pub ipam: String,
    /// Further CNI plugins, as JSON objects joined by commas.
    #[serde(skip_serializing_if = "is_default")]
    pub meta_plugins: String,
    /// The link state of a virtual function.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(extend("enum" = ["auto", "enable", "disable"]))]
    pub link_state: String,
}

custom_resource!(
    OvsNetwork,
    "A secondary network for pods, on ports of an Open vSwitch bridge.",
    OvsNetworkSpec,
    NoStatus
);

/// The settings of the OVS CNI plugin.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, CustomResource, JsonSchema)]
#[serde(remote = "Self", default, rename_all = "camelCase")]
#[kube(schema = "manual", derive = "Default", derive = "PartialEq")]
#[kube(
    group = "sriovnetwork.openshift.io",
    version = "v1",
    kind = "OVSNetwork",
    root = "OvsNetwork"
)]
#[kube(namespaced, status = "NoStatus")]
pub struct OvsNetworkSpec {
    /// The namespace of the attachment definition. Empty means this object's.
    #[serde(skip_serializing_if = "is_default")]
    pub network_namespace: String,
    /// The resourceName of the policy whose devices it uses.
    pub resource_name: String,
    /// The CNI capabilities, as a JSON object.
    #[serde(skip_serializing_if = "is_default")]
    pub capabilities: String,
    /// How addresses are assigned, as a JSON object.
    #[serde(skip_serializing_if = "is_default")]
    pub ipam: String,
    /// Further CNI plugins, as JSON objects joined by commas.
    #[serde(skip_serializing_if = "is_default")]
    pub meta_plugins: String,
    /// The bridge. Empty means that of the device's uplink.
    #[serde(skip_serializing_if = "is_default")]
    pub bridge: String,
    /// The VLAN ID of the port. 0 means none.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(range(min = 0, max = 4095))]
    pub vlan: Int,
    /// The MTU of the port.
    #[serde(skip_serializing_if = "is_default")]
    pub mtu: Int,
    /// The VLANs that a trunk port carries.
    #[serde(skip_serializing_if = "is_default")]
    pub trunk: Vec<Trunk>,
    /// The type of the port's interface, such as dpdk.
    #[serde(skip_serializing_if = "is_default")]
    pub interface_type: String,
}

/// One VLAN, or a range of them.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Trunk {
    /// The first of a range.
    #[serde(rename = "minID", skip_serializing_if = "is_default")]
    #[schemars(range(min = 0, max = 4095))]
    pub min_id: Option<Int>,
    /// The last of a range.
    #[serde(rename = "maxID", skip_serializing_if = "is_default")]
    #[schemars(range(min = 0, max = 4095))]
    pub max_id: Option<Int>,
    /// A single one.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(range(min = 0, max = 4095))]
    pub id: Option<Int>,
}
