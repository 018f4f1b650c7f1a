//! Open vSwitch: the bridges that the agent manages, and hardware offload.
//!
//! A bridge is the agent's only if the record has it. No other bridge is changed, and no port is
//! taken from one.

mod client;
mod edit;
mod offload;
mod record;
mod switch;
#[cfg(test)]
mod tests;

use anyhow::{Context, Result, bail, ensure};
use rackwright_proto::network::v1::{Bridge, Uplink};
pub use rackwright_rules::sriov::compare::bridges_differ as differ;
use rackwright_rules::sriov::compare::filled_in;

use self::client::{Client, Refused};
use self::edit::Edit;
pub use self::offload::{lacks_offload, stage_offload};
use self::record::Record;
use self::switch::Switch;
use super::host::Host;

/// The managed bridges as they are, by name. With none recorded it does not need OVS.
pub fn discover(host: &Host) -> Result<Vec<Bridge>> {
    let record = record::load(host)?;
    if record.is_empty() {
        return Ok(Vec::new());
    }
    let switch = Switch::read(&mut Client::connect(host)?, record.values())?;
    Ok(record.values().filter_map(|recorded| switch.observe(recorded)).collect())
}

/// Fails if [`apply`] would refuse these bridges, so that no node is drained for them in vain.
/// Changes nothing.
pub fn check(host: &Host, wanted: &[Bridge]) -> Result<()> {
    if wanted.is_empty() {
        return Ok(());
    }
    check_against(&mut Client::connect(host)?, &record::load(host)?, wanted)
}

/// Removes the managed bridges that are not wanted. Called before NICs are configured.
pub fn remove_unwanted(host: &Host, wanted: &[Bridge]) -> Result<()> {
    let (kept, unwanted): (Record, Record) = record::load(host)?
        .into_iter()
        .partition(|(name, _)| wanted.iter().any(|bridge| &bridge.name == name));
    if unwanted.is_empty() {
        return Ok(());
    }
    let mut client = Client::connect(host)?;
    let switch = Switch::read(&mut client, [])?;
    let mut edit = Edit::default();
    for bridge in unwanted.keys().filter_map(|name| switch.bridge(name)) {
        tracing::info!("removing bridge {}", bridge.name);
        edit.remove_bridge(bridge);
    }
    edit.commit(&mut client).context("cannot remove bridges")?;
    record::save(host, &kept)
}

/// Makes or mends the wanted bridges. Called after NICs are configured.
pub fn apply(host: &Host, wanted: &[Bridge]) -> Result<()> {
    if wanted.is_empty() {
        return Ok(());
    }
    let mut client = Client::connect(host)?;
    let mut record = record::load(host)?;
    check_against(&mut client, &record, wanted)?;
    for bridge in wanted.iter().map(filled_in) {
        apply_one(host, &mut client, &mut record, &bridge)
            .with_context(|| format!("bridge {}", bridge.name))?;
    }
    Ok(())
}

/// Takes a physical function out of its managed bridge. If it has none, OVS is not needed.
pub fn detach_uplink(host: &Host, pci_address: &str) -> Result<()> {
    for bridge in record::load(host)?.values() {
        for uplink in bridge.uplinks.iter().filter(|uplink| uplink.pci_address == pci_address) {
            let mut client = Client::connect(host)?;
            let switch = Switch::read(&mut client, [bridge])?;
            let mut edit = Edit::default();
            detach(&mut edit, &switch, &bridge.name, uplink);
            edit.commit(&mut client)
                .with_context(|| format!("cannot take {} out of {}", uplink.name, bridge.name))?;
        }
    }
    Ok(())
}

fn check_against(client: &mut Client, record: &Record, wanted: &[Bridge]) -> Result<()> {
    let switch = Switch::read(client, wanted)?;
    for (index, bridge) in wanted.iter().enumerate() {
        let name = &bridge.name;
        let [Uplink { name: uplink, .. }] = bridge.uplinks.as_slice() else {
            bail!("bridge {name} needs one uplink, not {}", bridge.uplinks.len());
        };
        ensure!(!name.is_empty() && !uplink.is_empty(), "a bridge or its uplink has no name");
        for other in wanted.iter().take(index) {
            ensure!(&other.name != name, "bridge {name} is wanted twice");
            let shared = other.uplinks.iter().any(|theirs| &theirs.name == uplink);
            ensure!(!shared, "bridges {} and {name} both want {uplink}", other.name);
        }
        ensure!(
            record.contains_key(name) || switch.bridge(name).is_none(),
            "bridge {name} exists, and somebody else made it"
        );
        match switch.port(uplink) {
            Some((_, holder)) => ensure!(
                record.contains_key(&holder.name),
                "bridge {name} wants {uplink}, which is in somebody else's bridge {}",
                holder.name
            ),
            None => ensure!(
                switch.interface(uplink).is_none(),
                "bridge {name} wants {uplink}, which is part of another port, such as a bond"
            ),
        }
    }
    Ok(())
}

fn apply_one(host: &Host, client: &mut Client, record: &mut Record, wanted: &Bridge) -> Result<()> {
    let recorded = record.get(&wanted.name).cloned();
    let switch = Switch::read(client, recorded.iter().chain([wanted]))?;
    let found = recorded.as_ref().and_then(|recorded| switch.observe(recorded));
    if found.as_ref() == Some(wanted) {
        record.insert(wanted.name.clone(), wanted.clone());
        return record::save(host, record);
    }

    tracing::info!("setting up bridge {}", wanted.name);
    let mut edit = Edit::default();
    for uplink in recorded.iter().flat_map(|recorded| &recorded.uplinks) {
        detach(&mut edit, &switch, &wanted.name, uplink);
    }
    let ports = wanted.uplinks.iter().filter_map(|uplink| switch.port(&uplink.name));
    for (port, holder) in ports.filter(|(_, holder)| record.contains_key(&holder.name)) {
        edit.remove_port(port, holder);
    }
    if found.as_ref().is_none_or(|found| found.options != wanted.options) {
        if let Some(old) = found.and_then(|found| switch.bridge(&found.name)) {
            edit.remove_bridge(old);
        }
        edit.add_bridge(wanted);
    }
    for uplink in &wanted.uplinks {
        edit.add_uplink(&wanted.name, uplink);
    }

    // A new bridge is recorded first, so that a crash leaves none that seems somebody else's.
    // An old one is recorded last, so that a crash forgets no key that has yet to be removed.
    record.insert(wanted.name.clone(), wanted.clone());
    if recorded.is_none() {
        record::save(host, record)?;
    }
    if let Err(error) = edit.commit(client) {
        if recorded.is_none() && error.is::<Refused>() {
            record.remove(&wanted.name);
            record::save(host, record)?;
        }
        return Err(error);
    }
    record::save(host, record)?;

    let switch = Switch::read(client, [wanted])?;
    for Uplink { name, .. } in &wanted.uplinks {
        if let Some(error) = switch.interface(name).and_then(|interface| interface.error()) {
            bail!("OVS cannot use {name}: {error}");
        }
    }
    Ok(())
}

/// Does nothing if somebody has moved the uplink to another bridge.
fn detach(edit: &mut Edit, switch: &Switch, bridge: &str, uplink: &Uplink) {
    if let Some((port, holder)) = switch.port(&uplink.name)
        && holder.name == bridge
    {
        edit.remove_port(port, holder);
    }
}
