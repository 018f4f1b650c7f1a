//! From the orders, what is observed and what is saved, to what to do or what to wait for.
//!
//! Nothing here reads a clock or a file. A layout gets at most one reboot, and no drain after one
//! whose work failed.

mod tasks;
#[cfg(test)]
mod tests;

use rackwright_proto::network::v1::{NodeLayout, Permit};
pub use rackwright_rules::sriov::compare::{VFIO, group_of, is_userspace};

pub use self::tasks::{Action, Nics, Task};
use super::journal::{Course, Failure};
use super::mellanox;

pub struct Facts<'a> {
    pub layout: &'a NodeLayout,
    pub systemd_mode: bool,
    pub permit: Permit,
    pub permit_id: &'a str,
    pub nics: Nics<'a>,
    pub bridges_differ: bool,
    pub boot: &'a BootChanges,
    /// Enough time has passed since the last failure.
    pub may_retry: bool,
}

/// What the layout needs that takes effect only at a boot.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct BootChanges {
    pub kernel_arguments: Vec<String>,
    pub firmware: Vec<mellanox::Change>,
    pub ovs_offload: bool,
}

#[derive(Debug, PartialEq)]
pub enum Plan {
    Apply(Work),
    /// Prepares the boot changes, for this reason.
    Stage(String),
    NeedsDrain(String),
    NeedsReboot(String),
    Staged(String),
    Succeeded,
    /// Something is in the way, and nothing has been tried.
    Blocked(String),
    Failed(Failure),
}

#[derive(Debug, Default, PartialEq)]
pub struct Work {
    pub tasks: Vec<Task>,
    pub bridges: bool,
    /// Settings that can wait for whichever boot comes next.
    pub firmware: Vec<mellanox::Change>,
}

impl Work {
    pub fn disrupts(&self) -> bool {
        self.bridges || self.tasks.iter().any(|task| task.disrupts)
    }

    /// Why NICs or bridges must change. Empty if they need not.
    pub fn reasons(&self) -> Vec<String> {
        let of_nics = self.tasks.iter().filter(|it| it.changes_nic()).map(|it| it.reason.clone());
        of_nics.chain(self.bridges.then(|| "the OVS bridges differ".into())).collect()
    }
}

impl BootChanges {
    fn reasons(&self) -> Vec<String> {
        let arguments = self.kernel_arguments.join(" ");
        let kernel = (!arguments.is_empty()).then(|| format!("the kernel lacks {arguments}"));
        let firmware = self.firmware.iter().filter(|it| it.needs_reboot);
        let offload = self.ovs_offload.then(|| "OVS does not offload to hardware".into());
        kernel.into_iter().chain(firmware.map(|it| it.reason.clone())).chain(offload).collect()
    }

    /// The ports of a card differ in their function number only.
    fn alter_card_of(&self, address: &str) -> bool {
        let card = |address| str::split(address, '.').next();
        self.firmware.iter().any(|it| it.needs_reboot && card(&it.pci_address) == card(address))
    }
}

pub fn plan(facts: &Facts<'_>) -> Plan {
    let course = &facts.nics.journal.course;
    let (tasks, mut obstacles) = facts.nics.tasks(&facts.layout.interfaces);
    obstacles.retain(|obstacle| !facts.boot.alter_card_of(&obstacle.address));
    let work = Work { tasks, bridges: facts.bridges_differ, firmware: facts.boot.firmware.clone() };

    let mut for_reboot = facts.boot.reasons();
    if facts.systemd_mode {
        for_reboot.extend(work.reasons());
    }
    let pending = course.staged.as_ref().filter(|staged| !staged.rebooted);
    let is_stopped = course.failure.as_ref().is_some_and(|failure| failure.disrupted);
    let may_disrupt = facts.permit != Permit::Unspecified && !is_stopped && obstacles.is_empty();

    if for_reboot.is_empty() && pending.is_none() {
        let (tasks, is_due) = (&work.tasks, course.failure.is_none() || facts.may_retry);
        if may_disrupt && work.disrupts() {
            return Plan::Apply(work);
        }
        let firmware = if work.disrupts() { Vec::new() } else { work.firmware.clone() };
        let tasks = tasks.iter().filter(|task| !task.disrupts).cloned().collect();
        let harmless = Work { tasks, bridges: false, firmware };
        match &course.failure {
            _ if harmless == Work::default() => {}
            Some(failure) if !is_due => return Plan::Failed(failure.clone()),
            _ => return Plan::Apply(harmless),
        }
    }
    if !obstacles.is_empty() {
        let messages: Vec<_> = obstacles.into_iter().map(|obstacle| obstacle.message).collect();
        return Plan::Blocked(messages.join("; "));
    }
    if for_reboot.is_empty() && pending.is_none() && !work.disrupts() {
        return Plan::Succeeded;
    }
    match (&course.failure, pending) {
        (Some(failure), _) if is_stopped => Plan::Failed(failure.clone()),
        (_, Some(staged))
            if facts.permit == Permit::Stage && staged.permit_id != facts.permit_id =>
        {
            Plan::Stage(staged.reason.clone())
        }
        (_, Some(staged)) if facts.permit != Permit::Finish => Plan::Staged(staged.reason.clone()),
        (_, Some(staged)) => reboot(staged.reason.clone(), facts.permit, course),
        _ if for_reboot.is_empty() => Plan::NeedsDrain(work.reasons().join("; ")),
        _ => reboot(for_reboot.join("; "), facts.permit, course),
    }
}

fn reboot(why: String, permit: Permit, course: &Course) -> Plan {
    // The lack of address space shows only once the firmware offers the virtual functions.
    let has_new_cause = course.lacks_pci_space && !course.staged_pci_space;
    let has_had_one = permit == Permit::Finish || course.staged.is_some() || course.has_rebooted;
    if has_had_one && !has_new_cause {
        Plan::Failed(Failure { message: format!("a reboot did not help: {why}"), disrupted: true })
    } else if permit == Permit::Stage {
        Plan::Stage(why)
    } else {
        Plan::NeedsReboot(why)
    }
}
