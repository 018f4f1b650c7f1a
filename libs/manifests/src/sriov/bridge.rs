//! Open vSwitch bridges, as policies and node states spell them.

use std::collections::BTreeMap;

use rackwright_proto::network::v1 as api;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::mirror::mirror;
use crate::schema::is_default;

/// The software bridge that each selected NIC gets.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct PolicyBridge {
    /// If present, even empty, the bridge is one of Open vSwitch.
    #[serde(skip_serializing_if = "is_default")]
    pub ovs: Option<OvsTemplate>,
}

/// An Open vSwitch bridge with the NIC as its uplink.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct OvsTemplate {
    /// The settings of the bridge.
    #[serde(skip_serializing_if = "is_default")]
    pub bridge: OvsBridgeOptions,
    /// The settings of the NIC's port.
    #[serde(skip_serializing_if = "is_default")]
    pub uplink: UplinkTemplate,
}

/// The NIC's port.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct UplinkTemplate {
    /// The settings of its interface.
    #[serde(skip_serializing_if = "is_default")]
    pub interface: OvsInterfaceOptions,
}

/// The software bridges of a node.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Bridges {
    /// Those of Open vSwitch.
    #[serde(skip_serializing_if = "is_default")]
    pub ovs: Vec<OvsBridge>,
}

/// One Open vSwitch bridge.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct OvsBridge {
    /// Its name.
    pub name: String,
    /// Its settings.
    #[serde(skip_serializing_if = "is_default")]
    pub bridge: Option<OvsBridgeOptions>,
    /// Its physical ports.
    #[serde(skip_serializing_if = "is_default")]
    pub uplinks: Vec<OvsUplink>,
}

/// A bridge's physical port.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct OvsUplink {
    /// The address of the NIC.
    pub pci_address: String,
    /// The interface name of the NIC.
    #[serde(skip_serializing_if = "is_default")]
    pub name: String,
    /// The settings of its interface.
    #[serde(skip_serializing_if = "is_default")]
    pub interface: Option<OvsInterfaceOptions>,
}

/// Columns of the Bridge table.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct OvsBridgeOptions {
    /// The column datapath_type.
    #[serde(skip_serializing_if = "is_default")]
    pub datapath_type: String,
    /// The column external_ids.
    #[serde(rename = "externalIDs", skip_serializing_if = "is_default")]
    pub external_ids: BTreeMap<String, String>,
    /// The column other_config.
    #[serde(skip_serializing_if = "is_default")]
    pub other_config: BTreeMap<String, String>,
}

/// Columns of the Interface table.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct OvsInterfaceOptions {
    /// The column type.
    #[serde(skip_serializing_if = "is_default")]
    pub r#type: String,
    /// The column options.
    #[serde(skip_serializing_if = "is_default")]
    pub options: BTreeMap<String, String>,
    /// The column external_ids.
    #[serde(rename = "externalIDs", skip_serializing_if = "is_default")]
    pub external_ids: BTreeMap<String, String>,
    /// The column other_config.
    #[serde(skip_serializing_if = "is_default")]
    pub other_config: BTreeMap<String, String>,
}

mirror!(OvsBridgeOptions, api::BridgeOptions, same: [datapath_type, external_ids, other_config]);
mirror!(OvsInterfaceOptions, api::UplinkOptions, same: [r#type, options, external_ids, other_config]);

impl From<OvsTemplate> for api::PolicyBridge {
    fn from(OvsTemplate { bridge, uplink }: OvsTemplate) -> Self {
        Self { bridge: Some(bridge.into()), uplink: Some(uplink.interface.into()) }
    }
}

impl From<api::PolicyBridge> for OvsTemplate {
    fn from(api::PolicyBridge { bridge, uplink }: api::PolicyBridge) -> Self {
        let uplink = UplinkTemplate { interface: uplink.unwrap_or_default().into() };
        Self { bridge: bridge.unwrap_or_default().into(), uplink }
    }
}

impl From<OvsBridge> for api::Bridge {
    fn from(OvsBridge { name, bridge, uplinks }: OvsBridge) -> Self {
        let uplink = |OvsUplink { pci_address, name, interface }| api::Uplink {
            pci_address,
            name,
            options: Some(interface.unwrap_or_default().into()),
        };
        let options = Some(bridge.unwrap_or_default().into());
        Self { name, options, uplinks: uplinks.into_iter().map(uplink).collect() }
    }
}

/// The settings are there even when empty, as sriov-network-operator writes them.
impl From<api::Bridge> for OvsBridge {
    fn from(api::Bridge { name, options, uplinks }: api::Bridge) -> Self {
        let uplink = |api::Uplink { pci_address, name, options }| OvsUplink {
            pci_address,
            name,
            interface: Some(options.unwrap_or_default().into()),
        };
        let bridge = Some(options.unwrap_or_default().into());
        Self { name, bridge, uplinks: uplinks.into_iter().map(uplink).collect() }
    }
}
