//! The firmware settings of Mellanox cards, which take effect at a reboot.

mod card;
mod mstflint;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use rackwright_proto::network::v1::{Pf, PfLayout};

use self::card::Card;
use super::host::Host;

const VENDOR: &str = "15b3";

/// What must change on one card.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Change {
    pub pci_address: String,
    /// For people, such as "NUM_OF_VFS of 0000:3b:00.0 is 0, not 8".
    pub reason: String,
    /// Otherwise it is staged at once, and takes effect whenever the node next boots.
    pub needs_reboot: bool,
    /// The new values, as mstconfig numbers them.
    pub settings: Vec<(String, u32)>,
    /// The card is a BlueField that runs a system of its own, which a reset would bring down.
    pub dpu_mode: bool,
}

/// What must change for `wanted`, on the cards among `found`. `configured` has the PCI addresses
/// that the agent has configured itself (and not as externally managed), wanted still or not.
/// Changes nothing. An error, such as kernel lockdown, fails the layout.
pub fn changes(
    host: &Host,
    wanted: &[PfLayout],
    found: &[Pf],
    configured: &[String],
) -> Result<Vec<Change>> {
    let mut changes = Vec::new();
    for card in cards(wanted, found, configured) {
        let (address, is_wanted) = (card.pci_address, !card.wanted.is_empty());
        // A card that has left the layout fails nothing by being out of reach.
        if is_locked_down(host) {
            ensure!(
                !is_wanted,
                "the kernel is locked down, so the firmware of {address} is out of reach; \
                 turn Secure Boot off, or set the firmware yourself and disable the mellanox plugin"
            );
            continue;
        }
        match mstflint::query(host, address)? {
            Some(settings) => changes.extend(card.change(&settings)?),
            None if is_wanted => return Err(mstflint::not_installed("mstconfig")),
            None => {}
        }
    }
    Ok(changes)
}

/// Writes the settings for the next boot.
pub fn stage(host: &Host, changes: &[Change]) -> Result<()> {
    changes.iter().try_for_each(|change| {
        tracing::info!("changing firmware settings: {}", change.reason);
        mstflint::set(host, &change.pci_address, &change.settings)
    })
}

/// Resets the firmware of the cards that need a reboot. Called after [`stage`], on a drained node.
pub fn reset(host: &Host, changes: &[Change]) -> Result<()> {
    let failures: Vec<_> = changes
        .iter()
        .filter(|change| change.needs_reboot && !change.dpu_mode)
        .filter_map(|change| mstflint::reset(host, &change.pci_address).err())
        .map(|error| format!("{error:#}"))
        .collect();
    ensure!(failures.is_empty(), "{}", failures.join("; "));
    Ok(())
}

/// The cards that the layout has, and those that the agent configured and nobody else relies on.
fn cards<'a>(wanted: &'a [PfLayout], found: &'a [Pf], configured: &[String]) -> Vec<Card<'a>> {
    let mut slots = BTreeMap::<_, Vec<&Pf>>::new();
    for port in found.iter().filter(|port| port.vendor == VENDOR) {
        slots.entry(port.pci_address.split('.').next()).or_default().push(port);
    }
    let layout_of = |port: &Pf| wanted.iter().find(|it| it.pci_address == port.pci_address);
    let card = |ports: Vec<&'a Pf>| {
        let pci_address = ports.iter().map(|port| port.pci_address.as_str()).min()?;
        let wanted: Vec<_> =
            ports.iter().filter_map(|&port| Some((port, layout_of(port)?))).collect();
        let is_ours = ports.iter().any(|port| configured.contains(&port.pci_address))
            && !ports.iter().any(|port| port.externally_managed);
        (is_ours || !wanted.is_empty()).then_some(Card { pci_address, wanted })
    };
    slots.into_values().filter_map(card).collect()
}

fn is_locked_down(host: &Host) -> bool {
    let modes = host.read("/sys/kernel/security/lockdown").ok().flatten().unwrap_or_default();
    modes.contains("[integrity]") || modes.contains("[confidentiality]")
}
