//! Which version of each held policy a node has.

use std::time::SystemTime;

use rackwright_proto::network::v1::{Membership, NodeLayout, Pf, VfGroup};
use rackwright_rules::sriov::compare::filled_in;
use rackwright_rules::sriov::selects_nic;
use rackwright_store::Proto;

use super::layout::effect;
use crate::holds::{Frozen, Had, Kept};
use crate::record::NodeRecord;
use crate::rulebook::{HeldPolicy, Rulebook};

/// Gives the node an entry for each held policy, and for no other.
pub fn take_note(node: &mut NodeRecord, rulebook: &Rulebook) {
    if rulebook.held.is_empty() && node.holds.is_none() {
        return;
    }
    let mut holds = node.holds.take().unwrap_or_default();
    let entry = |held: &HeldPolicy| {
        let known = holds.kept.iter().find(|kept| kept.policy == held.name).cloned();
        known.unwrap_or_else(|| Kept {
            policy: held.name.clone(),
            had: at_first(node, held),
            offered: None,
        })
    };
    holds.kept = rulebook.held.iter().map(entry).collect();

    let has_unknown = |kept: &[Kept]| kept.iter().any(|kept| kept.had == Had::Unknown);
    if has_unknown(&holds.kept) {
        let frozen = holds.frozen.get_or_insert_with(|| Frozen {
            layout: Proto(node.known_layout().cloned().unwrap_or_default()),
            device_plugin_config: node.status.device_plugin_config.clone(),
        });
        recognize(node, &mut holds.kept, &frozen.layout, rulebook);
    }
    if !has_unknown(&holds.kept) {
        holds.frozen = None;
    }
    catch_up(node, &mut holds.kept, rulebook);
    node.holds = Some(holds).filter(|it| !it.kept.is_empty() || it.release.is_some());
}

/// The held policies that have yet to take effect on the node.
pub fn awaited<'a>(
    node: &'a NodeRecord,
    rulebook: &'a Rulebook,
) -> impl Iterator<Item = &'a HeldPolicy> {
    let waits = |kept: &Kept| {
        rulebook.held(&kept.policy).filter(|held| !kept.in_effect().is(&held.version))
    };
    node.kept().iter().filter_map(waits)
}

pub fn offer(node: &mut NodeRecord, held: &HeldPolicy) {
    let all = node.holds.iter_mut().flat_map(|holds| &mut holds.kept);
    for kept in all.filter(|kept| kept.policy == held.name) {
        kept.offered = (!kept.had.is(&held.version)).then(|| held.version.clone());
    }
}

/// What a node without an entry has. One that came after the hold began has no layout to keep, and
/// its rollout may be over.
pub fn at_first(node: &NodeRecord, held: &HeldPolicy) -> Had {
    let came = node.metadata.create_time.and_then(|time| SystemTime::try_from(time).ok());
    let is_later = came.is_some_and(|came| held.hold.since < came);
    let may_be_older = node.came_before_sync && held.hold.before == Had::Unknown;
    if node.status.membership() == Membership::Unmanaged {
        Had::Version(held.version.clone())
    } else if may_be_older || is_later && node.spec.recorded.is_some() {
        Had::Unknown
    } else if is_later {
        Had::Version(held.version.clone())
    } else {
        held.hold.before.clone()
    }
}

/// A version that would change nothing on the node needs no release.
fn catch_up(node: &NodeRecord, kept: &mut [Kept], rulebook: &Rulebook) {
    let is_all_known = kept.iter().all(|kept| kept.had != Had::Unknown)
        && (!node.nics().is_empty() || node.known_layout().is_none());
    for (index, held) in rulebook.held.iter().enumerate() {
        let Kept { had, offered, .. } = &kept[index];
        if offered.is_some() || *had == Had::Unknown || had.is(&held.version) {
            continue;
        }
        let is_selected = node.is_selected_by(&held.version.spec)
            || had.version().is_some_and(|version| node.is_selected_by(&version.spec));
        let mut next = kept.to_vec();
        next[index].had = Had::Version(held.version.clone());
        if !is_selected
            || is_all_known && effect(node, kept, rulebook).0 == effect(node, &next, rulebook).0
        {
            kept[index] = next.swap_remove(index);
        }
    }
}

/// Tells from its recorded layout whether a node has the present version of a policy, or nothing of
/// it. An older version cannot be told, and stays unknown.
fn recognize(node: &NodeRecord, kept: &mut [Kept], recorded: &NodeLayout, rulebook: &Rulebook) {
    if node.nics().is_empty() && *recorded != NodeLayout::default() {
        return;
    }
    let unknown = rulebook.held.iter().enumerate().filter(|(at, _)| kept[*at].had == Had::Unknown);
    let unknown: Vec<_> = unknown.filter(|(at, _)| kept[*at].offered.is_none()).collect();
    let layout_with = |kept: &[Kept]| effect(node, kept, rulebook).0.layout.unwrap_or_default();
    for (index, held) in &unknown {
        kept[*index].had = Had::Version(held.version.clone());
    }
    let newest = layout_with(kept);
    for (index, held) in &unknown {
        let groups = groups_of(recorded, &held.name);
        if groups != groups_of(&newest, &held.name) {
            kept[*index].had = if groups.is_empty() { Had::Nothing } else { Had::Unknown };
        }
    }
    if kept.iter().any(|kept| kept.had == Had::Unknown) {
        return;
    }
    // The same ranges can come with another count, mode or bridge.
    let guessed = layout_with(kept);
    let differs = |nic: &&Pf| part_of(&guessed, nic) != part_of(recorded, nic);
    let differing: Vec<_> = node.nics().iter().filter(differs).collect();
    for (index, held) in &unknown {
        let spec = &held.version.spec;
        let selects = |nic: &&Pf| spec.nic_selector.iter().any(|it| selects_nic(it, nic));
        if node.is_selected_by(spec) && differing.iter().any(selects) {
            kept[*index].had = Had::Unknown;
        }
    }
}

fn groups_of<'a>(layout: &'a NodeLayout, policy: &str) -> Vec<(&'a str, &'a VfGroup)> {
    let all = layout
        .interfaces
        .iter()
        .flat_map(|pf| pf.vf_groups.iter().map(move |group| (pf.pci_address.as_str(), group)));
    let mut groups: Vec<_> = all.filter(|(_, group)| group.policy_name == policy).collect();
    groups.sort_by_key(|(address, _)| *address);
    groups
}

fn part_of(layout: &NodeLayout, nic: &Pf) -> NodeLayout {
    let mut part = layout.clone();
    part.interfaces.retain(|pf| pf.pci_address == nic.pci_address);
    part.bridges.retain(|it| it.uplinks.iter().any(|it| it.pci_address == nic.pci_address));
    part.bridges = part.bridges.iter().map(filled_in).collect();
    part
}
