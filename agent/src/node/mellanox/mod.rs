//! The firmware settings of Mellanox cards, which take effect at a reboot.

use anyhow::{Result, bail};
use rackwright_proto::network::v1::{Pf, PfLayout};

use super::host::Host;

/// What must change on one card.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Change {
    pub pci_address: String,
    /// For people, such as "NUM_OF_VFS of 0000:3b:00.0 is 0, not 8".
    pub reason: String,
    /// Otherwise it is staged at once, and takes effect whenever the node next boots.
    pub needs_reboot: bool,
}

/// What must change for `wanted`, on the cards among `found`. `configured` has the PCI addresses
/// that the agent has configured itself (and not as externally managed), wanted still or not.
/// Changes nothing. An error, such as kernel lockdown, fails the layout.
pub fn changes(
    _host: &Host,
    _wanted: &[PfLayout],
    _found: &[Pf],
    _configured: &[String],
) -> Result<Vec<Change>> {
    Ok(Vec::new())
}

/// Writes the settings for the next boot.
pub fn stage(_host: &Host, _changes: &[Change]) -> Result<()> {
    bail!("firmware settings are not supported")
}

/// Resets the firmware of these cards. Called after [`stage`], on a drained node.
pub fn reset(_host: &Host, _changes: &[Change]) -> Result<()> {
    bail!("firmware settings are not supported")
}
