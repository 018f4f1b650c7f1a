//! Hardware offload, which ovs-vswitchd takes up only when it starts.

use std::fs;

use anyhow::Result;
use serde::Deserialize;
use serde_json::json;

use super::client::{Client, Map, rows};
use crate::node::host::Host;

const UNIT_DIRECTORIES: [&str; 3] =
    ["/etc/systemd/system", "/usr/lib/systemd/system", "/lib/systemd/system"];
const UNIT: &str = "ovs-vswitchd.service";
const DROP_IN: &str = "/etc/systemd/system/ovs-vswitchd.service.d/10-rackwright-hw-offload.conf";
const TURN_ON: &str = "[Service]
ExecStartPre=/usr/bin/ovs-vsctl --no-wait set Open_vSwitch . other_config:hw-offload=true
";

/// Whether the host has OVS, and needs [`stage_offload`] and a reboot before it offloads.
/// Asked only when switchdev is wanted. Changes nothing.
pub fn lacks_offload(host: &Host) -> Result<bool> {
    let units = UNIT_DIRECTORIES.map(|directory| host.path(&format!("{directory}/{UNIT}")));
    if !units.iter().any(|unit| unit.is_file()) {
        return Ok(false);
    }
    let in_database = Client::connect(host).ok().map(is_on_in_database).transpose()?;
    Ok(match in_database {
        Some(true) => false,
        // Staged, but OVS has not started since.
        Some(false) if host.path(DROP_IN).exists() => true,
        _ => !units.iter().any(|unit| turns_it_on(unit)),
    })
}

/// Turns hardware offload on from the next boot.
pub fn stage_offload(host: &Host) -> Result<()> {
    host.write(DROP_IN, TURN_ON).map(drop)
}

fn is_on_in_database(mut client: Client) -> Result<bool> {
    #[derive(Deserialize)]
    struct Root {
        other_config: Map,
    }

    let select =
        json!({"op": "select", "table": "Open_vSwitch", "where": [], "columns": ["other_config"]});
    let roots = client.transact(vec![select])?.first().map(rows::<Root>).transpose()?;
    let mut values = roots.iter().flatten().filter_map(|root| root.other_config.get("hw-offload"));
    Ok(values.any(|value| value.eq_ignore_ascii_case("true")))
}

/// Whether a unit's file, or a drop-in beside it, does.
fn turns_it_on(unit: &std::path::Path) -> bool {
    let drop_ins = fs::read_dir(unit.with_added_extension("d")).into_iter().flatten().flatten();
    drop_ins
        .map(|entry| entry.path())
        .filter(|path| path.extension().is_some_and(|extension| extension == "conf"))
        .chain([unit.to_owned()])
        .filter_map(|path| fs::read_to_string(path).ok())
        .any(|text| {
            let mut commands = text.lines().filter(|line| line.trim_start().starts_with("Exec"));
            commands.any(|line| line.replace('"', "").contains("other_config:hw-offload=true"))
        })
}
