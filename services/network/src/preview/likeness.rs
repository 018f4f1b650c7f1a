//! What two nodes must share to have the same forecasts: all but their names and addresses.

use prost::Message;
use rackwright_proto::network::v1::{Pf, Vf};
use rackwright_rules::sriov::compare::UNSET_GUID;

use crate::holds::Had;
use crate::plan::held;
use crate::record::NodeRecord;
use crate::rulebook::Rulebook;

#[derive(Default)]
struct Likeness(Vec<u8>);

pub fn of(node: &NodeRecord, is_connected: bool, rulebook: &Rulebook) -> Vec<u8> {
    let mut this = Likeness::default();
    this.numbers([is_connected, node.is_virtual(), node.report.is_some()].map(u32::from));
    // The ID stands for the layout and the file, once there is a layout.
    this.texts([&node.layout_id]);
    if node.layout_id.is_empty() {
        this.texts([&node.status.device_plugin_config]);
        this.message(node.known_layout());
    }
    this.0.extend(rulebook.policies.iter().map(|it| u8::from(node.is_selected_by(&it.spec))));
    for held in &rulebook.held {
        match node.kept().iter().find(|kept| kept.policy == held.name) {
            Some(kept) => [kept.had.clone(), kept.in_effect()],
            None => [held::at_first(node, held), Had::Nothing],
        }
        .iter()
        .for_each(|had| this.version(had, node));
    }
    let frozen = node.holds.as_ref().and_then(|holds| holds.frozen.as_ref());
    this.message(frozen.map(|frozen| &*frozen.layout));
    this.texts(frozen.map(|frozen| &frozen.device_plugin_config));
    if let Some(report) = &node.report {
        this.numbers([report.progress() as u32, node.current_report().is_some().into()]);
        this.texts(report.kernel_arguments.iter().chain([&report.message]));
    }
    node.bridges().iter().for_each(|bridge| this.message(Some(bridge)));
    node.nics().iter().for_each(|nic| this.nic(nic));
    this.0
}

impl Likeness {
    fn numbers(&mut self, numbers: impl IntoIterator<Item = u32>) {
        numbers.into_iter().for_each(|number| self.0.extend(number.to_le_bytes()));
    }

    /// Each ends with a byte that UTF-8 never has.
    fn texts<'a>(&mut self, texts: impl IntoIterator<Item = &'a String>) {
        for text in texts {
            self.0.extend_from_slice(text.as_bytes());
            self.0.push(0xff);
        }
    }

    fn message(&mut self, message: Option<&impl Message>) {
        self.0.push(message.is_some().into());
        self.0.extend(message.map(Message::encode_length_delimited_to_vec).unwrap_or_default());
    }

    fn version(&mut self, had: &Had, node: &NodeRecord) {
        let selects = had.version().is_some_and(|version| node.is_selected_by(&version.spec));
        self.numbers([selects, *had == Had::Unknown, *had == Had::Nothing].map(u32::from));
        self.texts(had.version().map(|version| &version.digest));
    }

    /// As much of it as the merge and the comparison read.
    fn nic(&mut self, nic: &Pf) {
        let Pf {
            pci_address,
            name,
            vendor,
            device_id,
            mtu,
            link_type,
            link_admin_state,
            eswitch_mode,
            net_filter,
            num_vfs,
            total_vfs,
            externally_managed,
            vfs,
            driver: _,
            mac: _,
            link_speed: _,
        } = nic;
        self.texts([pci_address, name, vendor, device_id, link_type, link_admin_state]);
        self.texts([eswitch_mode, net_filter]);
        self.numbers([*mtu, *num_vfs, *total_vfs, (*externally_managed).into(), vfs.len() as u32]);
        for Vf { id, driver, guid, mtu, vdpa_type, .. } in vfs {
            self.numbers([*id, *mtu, (guid == UNSET_GUID).into()]);
            self.texts([driver, vdpa_type]);
        }
    }
}
