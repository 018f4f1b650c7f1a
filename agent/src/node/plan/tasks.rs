//! What each physical function needs, whatever is permitted.

use rackwright_proto::network::v1::{Pf, PfLayout};
use rackwright_rules::sriov::compare::{ask_the_same, difference, obstacle, virtual_difference};

use crate::node::devlink::Mode;
use crate::node::journal::{Journal, Original};
use crate::node::saved::Saved;

const INFINIBAND_MTU: u32 = 2048;

#[derive(Clone, Debug, PartialEq)]
pub struct Task {
    pub address: String,
    pub action: Action,
    /// For people. It starts with the NIC's name.
    pub reason: String,
    /// Pods may be using what it changes.
    pub disrupts: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    /// If that fails, it goes back to the original, unless it is externally managed.
    Configure(PfLayout, Original),
    /// Gives a virtual NIC its driver.
    Bind(PfLayout),
    Reset(Original),
    /// It is as wanted, which only needs writing down.
    Record(PfLayout),
    /// It is no longer wanted, and has nothing of ours to undo.
    Forget,
}

/// A physical function that cannot become what is wanted.
#[derive(Debug)]
pub struct Obstacle {
    pub address: String,
    pub message: String,
}

/// The physical functions, and what is known of their past.
#[derive(Clone, Copy)]
pub struct Nics<'a> {
    pub found: &'a [Pf],
    pub saved: &'a Saved,
    pub journal: &'a Journal,
    pub are_virtual: bool,
}

impl Task {
    pub fn changes_nic(&self) -> bool {
        !matches!(self.action, Action::Record(_) | Action::Forget)
    }
}

impl Nics<'_> {
    /// A wanted NIC that is not found is passed over: the service drops it from the layout.
    pub fn tasks(&self, wanted: &[PfLayout]) -> (Vec<Task>, Vec<Obstacle>) {
        let (mut tasks, mut obstacles) = (Vec::new(), Vec::new());
        for pf in self.found {
            let Some(wanted) = wanted.iter().find(|it| it.pci_address == pf.pci_address) else {
                tasks.extend(self.unwanted(pf));
                continue;
            };
            match obstacle(wanted, pf) {
                Some(message) => obstacles.push(Obstacle {
                    address: pf.pci_address.clone(),
                    message: format!("{} {message}", name(pf)),
                }),
                None => tasks.extend(self.wanted(wanted, pf)),
            }
        }
        (tasks, obstacles)
    }

    /// What brings the saved layout back after a boot. Virtual functions that come with the
    /// machine, or from others, have lost their settings too.
    pub fn restoration(&self) -> Vec<Task> {
        let restore = |pf: &Pf| {
            let saved = self.saved.get(&pf.pci_address).filter(|it| obstacle(it, pf).is_none())?;
            if saved.externally_managed && !self.are_virtual {
                let action = Action::Configure(saved.clone(), self.original(pf));
                return Some(task(pf, action, "has been through a reboot"));
            }
            self.wanted(saved, pf).filter(|task| !task.disrupts || self.are_virtual)
        };
        self.found.iter().filter_map(restore).collect()
    }

    fn wanted(&self, wanted: &PfLayout, pf: &Pf) -> Option<Task> {
        let saved = self.saved.get(&pf.pci_address);
        let update = if self.are_virtual {
            virtual_difference(wanted, pf).map(|why| task(pf, Action::Bind(wanted.clone()), &why))
        } else {
            // Administrative MACs show no drift, since pods set their own.
            let is_new = wanted.externally_managed
                && !saved.is_some_and(|saved| ask_the_same(saved, wanted, pf.num_vfs));
            let is_unfinished = self.journal.unfinished.contains(&pf.pci_address);
            difference(wanted, pf)
                .or_else(|| is_new.then(|| "has virtual functions to take over".into()))
                .or_else(|| is_unfinished.then(|| "was left half configured".into()))
                .map(|why| task(pf, Action::Configure(wanted.clone(), self.original(pf)), &why))
        };
        let record = || task(pf, Action::Record(wanted.clone()), "is as wanted");
        update.or_else(|| (saved != Some(wanted)).then(record))
    }

    fn unwanted(&self, pf: &Pf) -> Option<Task> {
        let saved = self.saved.get(&pf.pci_address);
        if saved.is_none() && !self.journal.unfinished.contains(&pf.pci_address) {
            return None;
        }
        let is_ours = !self.are_virtual && !saved.is_some_and(|saved| saved.externally_managed);
        let is_changed = pf.num_vfs > 0 || self.journal.originals.contains_key(&pf.pci_address);
        let action =
            if is_ours && is_changed { Action::Reset(self.original(pf)) } else { Action::Forget };
        Some(task(pf, action, "is no longer wanted"))
    }

    /// Of a NIC that another daemon configured, the earlier MTU is unknown.
    fn original(&self, pf: &Pf) -> Original {
        let mode = match self.saved.get(&pf.pci_address) {
            Some(_) => Mode::Legacy,
            None => Mode::named(&pf.eswitch_mode),
        };
        let known = self.journal.originals.get(&pf.pci_address).copied();
        let original = known.unwrap_or(Original { mtu: pf.mtu, mode });
        if pf.link_type == "IB" { Original { mtu: INFINIBAND_MTU, ..original } } else { original }
    }
}

fn task(pf: &Pf, action: Action, why: &str) -> Task {
    let reason = format!("{} {why}", name(pf));
    let task = Task { address: pf.pci_address.clone(), action, reason, disrupts: false };
    Task { disrupts: pf.num_vfs > 0 && task.changes_nic(), ..task }
}

fn name(pf: &Pf) -> &str {
    if pf.name.is_empty() { &pf.pci_address } else { &pf.name }
}
