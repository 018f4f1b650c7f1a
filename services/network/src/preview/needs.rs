//! What a new layout would cost a node, by the comparison that its agent makes.

use rackwright_proto::change::v1::{Disruption, Forecast};
use rackwright_proto::network::v1::{NodeLayout, Pf, PfLayout};
use rackwright_rules::sriov::MELLANOX;
use rackwright_rules::sriov::compare::{
    ask_the_same, bridges_differ, difference, eswitch_mode, kernel_arguments_for, obstacle,
    virtual_difference,
};

use crate::record::NodeRecord;
use crate::rulebook::Rulebook;

/// The disruption, problems and notes of a forecast.
pub fn of(before: &NodeRecord, after: &NodeRecord, rulebook: &Rulebook) -> Forecast {
    let mut forecast = Forecast::default();
    let Some(layout) = after.known_layout() else { return forecast };
    let settings = rulebook.agent_settings(after);
    let mut for_reboot = Vec::new();
    let mut disrupts = settings.manage_bridges && bridges_differ(&layout.bridges, after.bridges());
    let mut changes = disrupts;
    for nic in after.nics() {
        let had = before.known_layout().and_then(|layout| part_for(layout, nic));
        let is_changed = match part_for(layout, nic) {
            None => !settings.virtual_nics && had.is_some_and(|had| !had.externally_managed),
            Some(wanted) => {
                let firmware = firmware_change(layout, wanted, nic)
                    .filter(|_| settings.manage_mellanox_firmware && !settings.virtual_nics);
                let obstacle = obstacle(wanted, nic).filter(|_| firmware.is_none());
                forecast.problems.extend(obstacle.map(|why| format!("{} {why}", nic.name)));
                for_reboot.extend(firmware);
                if eswitch_mode(&wanted.eswitch_mode) == "switchdev"
                    && nic.eswitch_mode != "switchdev"
                {
                    forecast.notes.push(format!(
                        "{} needs a reboot unless OVS offloads to hardware already",
                        nic.name
                    ));
                }
                needs_update(wanted, had, nic, settings.virtual_nics)
            }
        };
        changes |= is_changed;
        disrupts |= is_changed && nic.num_vfs > 0;
    }
    if let Some(report) = after.report.as_ref().filter(|_| !settings.virtual_nics) {
        let needed = kernel_arguments_for(&layout.interfaces).iter().copied();
        let lacking: Vec<_> =
            needed.filter(|it| !report.kernel_arguments.iter().any(|has| has == it)).collect();
        for_reboot.extend(
            (!lacking.is_empty()).then(|| format!("the kernel lacks {}", lacking.join(" "))),
        );
    }
    for_reboot
        .extend((changes && settings.systemd_mode).then(|| "NICs are configured at boot".into()));

    let needs_reboot = !for_reboot.is_empty();
    forecast.notes.extend(for_reboot.into_iter().map(|why| format!("needs a reboot: {why}")));
    if rulebook.skips_drains() && (needs_reboot || disrupts) {
        forecast.notes.push("with disableDrain, its pods lose their virtual functions".into());
    }
    if needs_reboot {
        forecast.set_disruption(Disruption::Reboot);
    } else if disrupts && !rulebook.skips_drains() {
        forecast.set_disruption(Disruption::PartialDrain);
    }
    forecast
}

fn part_for<'a>(layout: &'a NodeLayout, nic: &Pf) -> Option<&'a PfLayout> {
    layout.interfaces.iter().find(|it| it.pci_address == nic.pci_address)
}

fn needs_update(wanted: &PfLayout, had: Option<&PfLayout>, nic: &Pf, is_virtual: bool) -> bool {
    if is_virtual {
        return virtual_difference(wanted, nic).is_some();
    }
    let is_taken_over =
        wanted.externally_managed && !had.is_some_and(|had| ask_the_same(had, wanted, nic.num_vfs));
    is_taken_over || difference(wanted, nic).is_some()
}

/// The agent asks the card. Here the number that the firmware allows is read from `total_vfs`.
fn firmware_change(layout: &NodeLayout, wanted: &PfLayout, nic: &Pf) -> Option<String> {
    let card = |address: &'_ str| address.split('.').next().map(str::to_owned);
    let ports =
        || layout.interfaces.iter().filter(|it| card(&it.pci_address) == card(&nic.pci_address));
    if nic.vendor != MELLANOX || ports().any(|port| port.externally_managed) {
        return None;
    }
    let count = ports().map(|port| port.num_vfs).max()?;
    if count != nic.total_vfs {
        return Some(format!(
            "the firmware of {} is set to {} virtual functions, not {count}",
            nic.name, nic.total_vfs
        ));
    }
    let has_type =
        wanted.link_type.is_empty() || wanted.link_type.eq_ignore_ascii_case(&nic.link_type);
    (!has_type).then(|| {
        format!("{} has the link type {}, not {}", nic.name, nic.link_type, wanted.link_type)
    })
}
