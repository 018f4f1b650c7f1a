//! One change of the switch, made whole or not at all. The database itself deletes the rows that
//! nothing refers to any more, and refuses a second bridge, port or interface of one name.

use std::time::Duration;

use anyhow::{Context, Result};
use rackwright_proto::network::v1::{Bridge, Uplink};
use serde::Deserialize;
use serde_json::{Value, json};

use super::client::{Client, Map, Refused, rows};
use super::switch::{BridgeRow, PortRow};

/// How long ovs-vswitchd gets to act on a change.
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Edit {
    operations: Vec<Value>,
}

impl Edit {
    pub fn remove_bridge(&mut self, bridge: &BridgeRow) {
        self.mutate("Open_vSwitch", json!([]), json!(["bridges", "delete", bridge.uuid]));
    }

    pub fn remove_port(&mut self, port: &PortRow, bridge: &BridgeRow) {
        self.mutate("Bridge", named(&bridge.name), json!(["ports", "delete", port.uuid]));
    }

    /// With the internal port of its own name, which OVS expects every bridge to have.
    pub fn add_bridge(&mut self, bridge: &Bridge) {
        let options = bridge.options.clone().unwrap_or_default();
        let port = self.insert_port(&bridge.name, json!({"name": bridge.name, "type": "internal"}));
        let row = json!({
            "name": bridge.name,
            "ports": port,
            "datapath_type": options.datapath_type,
            "external_ids": Map::encode(&options.external_ids),
            "other_config": Map::encode(&options.other_config),
        });
        let bridge = self.insert("Bridge", row);
        self.mutate("Open_vSwitch", json!([]), json!(["bridges", "insert", bridge]));
    }

    pub fn add_uplink(&mut self, bridge: &str, uplink: &Uplink) {
        let options = uplink.options.clone().unwrap_or_default();
        let interface = json!({
            "name": uplink.name,
            "type": options.r#type,
            "options": Map::encode(&options.options),
            "external_ids": Map::encode(&options.external_ids),
            "other_config": Map::encode(&options.other_config),
        });
        let port = self.insert_port(&uplink.name, interface);
        self.mutate("Bridge", named(bridge), json!(["ports", "insert", port]));
    }

    /// Returns once ovs-vswitchd has acted on it, or has had the time to.
    pub fn commit(mut self, client: &mut Client) -> Result<()> {
        #[derive(Deserialize)]
        struct Root {
            next_cfg: i64,
        }

        if self.operations.is_empty() {
            return Ok(());
        }
        self.mutate("Open_vSwitch", json!([]), json!(["next_cfg", "+=", 1]));
        self.operations.push(
            json!({"op": "select", "table": "Open_vSwitch", "where": [], "columns": ["next_cfg"]}),
        );
        let root = client.transact(self.operations)?.last().map(rows::<Root>).transpose()?;
        let root = root.and_then(|mut rows| rows.pop());
        let root = root.context("the OVS database is empty; run `ovs-vsctl init`")?;
        let acted = json!({
            "op": "wait",
            "table": "Open_vSwitch",
            "where": [["cur_cfg", ">=", root.next_cfg]],
            "columns": ["cur_cfg"],
            "until": "!=",
            "rows": [],
            "timeout": PATIENCE.as_millis(),
        });
        // The change stands either way, so this must not look like a refusal of it.
        if let Err(error) = client.transact(vec![acted]) {
            let late = error.downcast_ref::<Refused>().is_some_and(|it| it.error == "timed out");
            anyhow::ensure!(late, "cannot wait for ovs-vswitchd: {error:#}");
            tracing::warn!("ovs-vswitchd has not acted on a change within {PATIENCE:?}");
        }
        Ok(())
    }

    fn insert_port(&mut self, name: &str, interface: Value) -> Value {
        let interface = self.insert("Interface", interface);
        self.insert("Port", json!({"name": name, "interfaces": interface}))
    }

    /// Gives a reference to the new row.
    fn insert(&mut self, table: &str, row: Value) -> Value {
        let name = format!("row{}", self.operations.len());
        self.operations
            .push(json!({"op": "insert", "table": table, "row": row, "uuid-name": name}));
        json!(["named-uuid", name])
    }

    fn mutate(&mut self, table: &str, conditions: Value, mutation: Value) {
        self.operations.push(
            json!({"op": "mutate", "table": table, "where": conditions, "mutations": [mutation]}),
        );
    }
}

fn named(name: &str) -> Value {
    json!([["name", "==", name]])
}
