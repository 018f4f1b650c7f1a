//! Open vSwitch: the bridges that the agent manages, and hardware offload.

use anyhow::{Result, bail};
use rackwright_proto::network::v1::Bridge;

use super::host::Host;

/// The managed bridges as they are, by name. With none recorded it does not need OVS.
pub fn discover(_host: &Host) -> Result<Vec<Bridge>> {
    Ok(Vec::new())
}

/// Whether [`apply`] has anything to do, given what [`discover`] found. Pure.
pub fn differ(wanted: &[Bridge], found: &[Bridge]) -> bool {
    wanted != found
}

/// Removes the managed bridges that are not wanted. Called before NICs are configured.
pub fn remove_unwanted(_host: &Host, _wanted: &[Bridge]) -> Result<()> {
    bail!("bridges are not supported")
}

/// Makes or mends the wanted bridges. Called after NICs are configured.
pub fn apply(_host: &Host, _wanted: &[Bridge]) -> Result<()> {
    bail!("bridges are not supported")
}

/// Takes a physical function out of its managed bridge. If it has none, OVS is not needed.
pub fn detach_uplink(_host: &Host, _pci_address: &str) -> Result<()> {
    Ok(())
}

/// Whether the host has OVS, and needs [`stage_offload`] and a reboot before it offloads.
/// Asked only when switchdev is wanted. Changes nothing.
pub fn lacks_offload(_host: &Host) -> Result<bool> {
    Ok(false)
}

/// Turns hardware offload on from the next boot.
pub fn stage_offload(_host: &Host) -> Result<()> {
    bail!("hardware offload is not supported")
}
