//! Which bridges are the agent's, and which keys it set on them. The file is that of
//! sriov-network-operator, so either daemon can take over the other's bridges.

use std::collections::BTreeMap;

use anyhow::Result;
use rackwright_proto::network::v1::{Bridge, BridgeOptions, Uplink, UplinkOptions};
use serde::{Deserialize, Serialize};

use crate::node::host::Host;

pub const FILE: &str = "/etc/sriov-operator/managed-ovs-bridges.json";

/// By name.
pub type Record = BTreeMap<String, Bridge>;

pub fn load(host: &Host) -> Result<Record> {
    let saved: BTreeMap<String, SavedBridge> = host.read_json(FILE)?.unwrap_or_default();
    Ok(saved.into_values().map(|bridge| (bridge.name.clone(), bridge.into())).collect())
}

pub fn save(host: &Host, record: &Record) -> Result<()> {
    let saved: BTreeMap<_, _> =
        record.iter().map(|(name, bridge)| (name, SavedBridge::from(bridge.clone()))).collect();
    host.write_json(FILE, &saved).map(drop)
}

#[derive(Deserialize, Serialize)]
struct SavedBridge {
    name: String,
    #[serde(default)]
    bridge: Columns,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    uplinks: Vec<SavedUplink>,
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct SavedUplink {
    pci_address: String,
    #[serde(default)]
    name: String,
    #[serde(default)]
    interface: Columns,
}

/// Of a bridge or of an interface.
#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
struct Columns {
    #[serde(skip_serializing_if = "String::is_empty")]
    datapath_type: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    r#type: String,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    options: BTreeMap<String, String>,
    #[serde(rename = "externalIDs", skip_serializing_if = "BTreeMap::is_empty")]
    external_ids: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    other_config: BTreeMap<String, String>,
}

impl From<Bridge> for SavedBridge {
    fn from(Bridge { name, options, uplinks }: Bridge) -> Self {
        let BridgeOptions { datapath_type, external_ids, other_config } =
            options.unwrap_or_default();
        let bridge = Columns { datapath_type, external_ids, other_config, ..Columns::default() };
        Self { name, bridge, uplinks: uplinks.into_iter().map(Into::into).collect() }
    }
}

impl From<SavedBridge> for Bridge {
    fn from(SavedBridge { name, bridge, uplinks }: SavedBridge) -> Self {
        let Columns { datapath_type, external_ids, other_config, .. } = bridge;
        let options = Some(BridgeOptions { datapath_type, external_ids, other_config });
        Self { name, options, uplinks: uplinks.into_iter().map(Into::into).collect() }
    }
}

impl From<Uplink> for SavedUplink {
    fn from(Uplink { pci_address, name, options }: Uplink) -> Self {
        let UplinkOptions { r#type, options, external_ids, other_config } =
            options.unwrap_or_default();
        let interface =
            Columns { r#type, options, external_ids, other_config, ..Columns::default() };
        Self { pci_address, name, interface }
    }
}

impl From<SavedUplink> for Uplink {
    fn from(SavedUplink { pci_address, name, interface }: SavedUplink) -> Self {
        let Columns { r#type, options, external_ids, other_config, .. } = interface;
        let options = Some(UplinkOptions { r#type, options, external_ids, other_config });
        Self { pci_address, name, options }
    }
}
