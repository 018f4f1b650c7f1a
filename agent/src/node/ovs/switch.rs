//! What the database holds of every bridge, and of the interfaces that were asked for.

use anyhow::Result;
use rackwright_proto::network::v1::{Bridge, BridgeOptions, Uplink, UplinkOptions};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::client::{Client, Map, Set, Uuid, rows};

pub struct Switch {
    bridges: Vec<BridgeRow>,
    ports: Vec<PortRow>,
    interfaces: Vec<InterfaceRow>,
}

#[derive(Deserialize)]
pub struct BridgeRow {
    #[serde(rename = "_uuid")]
    pub uuid: Uuid,
    pub name: String,
    ports: Set<Uuid>,
    datapath_type: String,
    external_ids: Map,
    other_config: Map,
}

#[derive(Deserialize)]
pub struct PortRow {
    #[serde(rename = "_uuid")]
    pub uuid: Uuid,
    name: String,
}

#[derive(Deserialize)]
pub struct InterfaceRow {
    name: String,
    r#type: String,
    options: Map,
    external_ids: Map,
    other_config: Map,
    error: Set<String>,
}

const BRIDGE_COLUMNS: [&str; 6] =
    ["_uuid", "name", "ports", "datapath_type", "external_ids", "other_config"];
const INTERFACE_COLUMNS: [&str; 6] =
    ["name", "type", "options", "external_ids", "other_config", "error"];

impl Switch {
    /// Ports are read by name, since a node can have thousands.
    pub fn read<'a>(
        client: &mut Client,
        bridges: impl IntoIterator<Item = &'a Bridge>,
    ) -> Result<Self> {
        let select = |table: &str, conditions: Value, columns: &[&str]| json!({"op": "select", "table": table, "where": conditions, "columns": columns});
        let mut operations = vec![select("Bridge", json!([]), &BRIDGE_COLUMNS)];
        for uplink in bridges.into_iter().flat_map(|bridge| &bridge.uplinks) {
            let named = json!([["name", "==", uplink.name]]);
            operations.push(select("Port", named.clone(), &["_uuid", "name"]));
            operations.push(select("Interface", named, &INTERFACE_COLUMNS));
        }
        let results = client.transact(operations)?;
        Ok(Self {
            bridges: all_rows(results.iter().take(1))?,
            ports: all_rows(results.iter().skip(1).step_by(2))?,
            interfaces: all_rows(results.iter().skip(2).step_by(2))?,
        })
    }

    pub fn bridge(&self, name: &str) -> Option<&BridgeRow> {
        self.bridges.iter().find(|bridge| bridge.name == name)
    }

    /// The port of that name, and the bridge that has it.
    pub fn port(&self, name: &str) -> Option<(&PortRow, &BridgeRow)> {
        let port = self.ports.iter().find(|port| port.name == name)?;
        let has_it = |bridge: &&BridgeRow| bridge.ports.members().contains(&port.uuid);
        Some((port, self.bridges.iter().find(has_it)?))
    }

    pub fn interface(&self, name: &str) -> Option<&InterfaceRow> {
        self.interfaces.iter().find(|interface| interface.name == name)
    }

    /// A recorded bridge as it is now, with only the keys that the record has. An uplink that is
    /// elsewhere or in error is left out, so that it gets mended.
    pub fn observe(&self, recorded: &Bridge) -> Option<Bridge> {
        let row = self.bridge(&recorded.name)?;
        let ours = recorded.options.clone().unwrap_or_default();
        let options = Some(BridgeOptions {
            datapath_type: row.datapath_type.clone(),
            external_ids: row.external_ids.among(&ours.external_ids),
            other_config: row.other_config.among(&ours.other_config),
        });
        let uplinks =
            recorded.uplinks.iter().filter_map(|uplink| self.observe_uplink(row, uplink)).collect();
        Some(Bridge { name: row.name.clone(), options, uplinks })
    }

    fn observe_uplink(&self, bridge: &BridgeRow, recorded: &Uplink) -> Option<Uplink> {
        self.port(&recorded.name).filter(|(_, holder)| holder.name == bridge.name)?;
        let row = self.interface(&recorded.name).filter(|row| row.error().is_none())?;
        let ours = recorded.options.clone().unwrap_or_default();
        let options = Some(UplinkOptions {
            r#type: row.r#type.clone(),
            options: row.options.among(&ours.options),
            external_ids: row.external_ids.among(&ours.external_ids),
            other_config: row.other_config.among(&ours.other_config),
        });
        Some(Uplink { options, ..recorded.clone() })
    }
}

impl InterfaceRow {
    /// Why ovs-vswitchd could not set it up.
    pub fn error(&self) -> Option<&str> {
        self.error.members().first().map(String::as_str)
    }
}

fn all_rows<'a, T: DeserializeOwned>(results: impl Iterator<Item = &'a Value>) -> Result<Vec<T>> {
    let mut all = Vec::new();
    for result in results {
        all.extend(rows(result)?);
    }
    Ok(all)
}
