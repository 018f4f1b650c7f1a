//! A virtual machine: its NIC and then itself, and the way back with its disk.

use std::convert::Infallible;

use rackwright_moc::wire::ProvisionState;
use rackwright_moc::wire::compute::{Power, VirtualMachine};
use rackwright_proto::machine::v1::*;
use rackwright_proto::meta::v1::Metadata;
use rackwright_rules::machine::check_virtual_machine;
use rackwright_store::reconcile::Plan;

use super::{Halt, Moment, Step, Why, await_sync, check_handling, check_spec, vm_order};
use crate::ledger::{Dealings, Item, Memory, Part, Place, Stage};
use crate::record::{ClusterRecord, VmRecord};

pub fn plan(
    record: &VmRecord,
    cluster: Option<&ClusterRecord>,
    memory: &Memory,
    moment: &Moment,
) -> Plan<VmRecord, Step> {
    let mut next = record.clone();
    let (metadata, spec) = (&*record.metadata, &*record.spec);
    let wanted = wanted_place(metadata, spec, cluster);
    let owner = (metadata, spec.handling.as_ref());
    let agent = Dealings::new(owner, wanted.clone(), &mut next.ledger, memory, moment);
    let Err(halt) =
        Machine { metadata, spec, cluster, moment, status: &mut next.status, agent }.run(&wanted);
    if next.status.provisioned {
        next.spec.bootstrap_data = Vec::new();
    }
    Plan { next: halt.conclude(metadata, &mut next.status.progress), record: next }
}

fn wanted_place(
    metadata: &Metadata,
    spec: &VirtualMachineSpec,
    cluster: Option<&ClusterRecord>,
) -> Place {
    let Place { group, vnet, .. } = cluster.map(ClusterRecord::place).unwrap_or_default();
    let or = |own: &String, theirs| if own.is_empty() { theirs } else { own.clone() };
    let (group, vnet) = (or(&spec.resource_group, group), or(&spec.vnet_name, vnet));
    Place { name: metadata.name.clone(), group, vnet, ..Place::default() }
}

struct Machine<'a> {
    metadata: &'a Metadata,
    spec: &'a VirtualMachineSpec,
    cluster: Option<&'a ClusterRecord>,
    moment: &'a Moment,
    status: &'a mut VirtualMachineStatus,
    agent: Dealings<'a>,
}

impl Machine<'_> {
    fn run(&mut self, wanted: &Place) -> Result<Infallible, Halt> {
        check_handling(self.spec.handling.as_ref(), &self.status.progress)?;
        if self.metadata.delete_time.is_some() {
            self.status.set_state(VmState::Deleting);
            if self.agent.place.group.is_empty() {
                await_sync(self.metadata, self.moment)?;
            }
            if !self.agent.has_nothing_to_undo() && !self.agent.place.group.is_empty() {
                self.remove()?;
            }
            return Err(Halt::Gone);
        }
        // What has been made is watched whatever its spec says now.
        if !self.status.provisioned && !self.agent.adopts && !self.agent.has_asked_for(Part::Vm) {
            self.check_spec()?;
        }
        if self.agent.place.group.is_empty() || self.agent.place.vnet.is_empty() {
            return Err(self.await_cluster());
        }
        if self.agent.is_turned_down() {
            self.status.set_state(VmState::Failed);
        }
        match self.agent.recall(Part::Vm)? {
            Some(item @ Item::Vm(machine)) => self.watch(item, machine),
            _ if self.status.provisioned => {
                self.status.set_state(VmState::Failed);
                let message =
                    "the agent no longer has it; it is not made again from old bootstrap data";
                Err(self.agent.poll(Part::Vm, Why::failed(Reason::Vanished, message)))
            }
            _ if self.agent.place != *wanted && !wanted.group.is_empty() => {
                self.remove()?;
                Err(self.agent.start_over())
            }
            _ => self.create(),
        }
    }

    fn create(&mut self) -> Result<Infallible, Halt> {
        self.check_spec()?;
        if self.cluster.is_some_and(|cluster| !cluster.is_open()) {
            return Err(self.await_cluster());
        }
        if !self.spec.bootstrap_trouble.is_empty() {
            let why = Why::pending(Reason::WaitingForBootstrapData, &self.spec.bootstrap_trouble);
            return Err(Halt::blocked(why));
        }
        let nic = self.agent.look(Part::Nic)?;
        if let Some(disk) = self.agent.look(Part::Disk)? {
            // Only what a failed attempt of ours left behind is cleared away. Any other may hold data.
            if self.agent.has_asked_for(Part::Disk) && self.agent.owns(Part::Disk, disk) {
                return Err(self.agent.delete(Part::Disk, disk));
            }
            let disk = self.agent.place.describe(Part::Disk);
            let message = format!(
                "{disk} exists without its virtual machine; remove it, or use another name"
            );
            return Err(self.agent.poll(Part::Disk, Why::failed(Reason::Conflict, message)));
        }
        let Some(nic) = nic else {
            let order = vm_order::nic(self.spec, &self.agent);
            return Err(self.agent.create(Part::Nic, order));
        };
        self.agent.require_own(Part::Nic, nic)?;
        self.agent.await_made(Part::Nic, nic, nic.attached_to().is_some())?;

        let order = vm_order::machine(self.spec, &self.metadata.uid, &self.agent);
        let halt = self.agent.create(Part::Vm, order);
        if matches!(halt, Halt::Do(_)) {
            self.agent.hold(Part::Disk);
        }
        Err(halt)
    }

    fn watch(&mut self, item: &Item, machine: &VirtualMachine) -> Result<Infallible, Halt> {
        self.agent.require_own(Part::Vm, item).inspect_err(|_| self.agent.cede(Part::Disk))?;
        self.agent.hold(Part::Disk);
        let power = machine.power();
        let state = match (item.stage(), power) {
            (Stage::Going, _) => VmState::Deleting,
            (Stage::Making, _) if !self.status.provisioned => VmState::Creating,
            (Stage::Stillborn, _) | (_, Power::Critical) => VmState::Failed,
            (Stage::Making, _) | (_, Power::Off | Power::Paused | Power::Saved) => {
                VmState::Updating
            }
            _ if item.state() == ProvisionState::Updating => VmState::Updating,
            (Stage::Made, Power::Running | Power::Unknown) => VmState::Succeeded,
        };
        if state == VmState::Succeeded {
            return self.running(machine);
        }
        self.status.set_state(state);
        self.agent.await_made(
            Part::Vm,
            item,
            self.status.provisioned || power == Power::Running,
        )?;
        let why = match power {
            Power::Running | Power::Unknown => {
                Why::new(Phase::Provisioning, Reason::WaitingForAgent, "the agent is changing it")
            }
            _ => {
                let phase =
                    if state == VmState::Failed { Phase::Failed } else { Phase::Provisioning };
                Why::new(phase, Reason::NotRunning, format!("its power state is {power:?}"))
            }
        };
        Err(self.agent.poll(Part::Vm, why))
    }

    fn running(&mut self, machine: &VirtualMachine) -> Result<Infallible, Halt> {
        // Noted at once, so that a crash cannot lead to a second machine with the same bootstrap data.
        self.status.provisioned = true;
        if let Some(Item::Nic(nic)) = self.agent.recall(Part::Nic)? {
            let addresses = nic.ip_configurations.iter().map(|it| it.address.clone());
            self.status.addresses = addresses.filter(|it| !it.is_empty()).collect();
        }
        self.status.set_state(VmState::Succeeded);
        self.status.computer_name = machine.guest.clone().unwrap_or_default().computer_name;
        Err(self.agent.rest(Part::Vm, Why::all_is_well()))
    }

    fn remove(&mut self) -> Result<(), Halt> {
        match self.agent.look(Part::Vm)? {
            Some(machine) if self.agent.owns(Part::Vm, machine) => {
                self.agent.hold(Part::Disk);
                Err(self.agent.delete(Part::Vm, machine))
            }
            // The disk of that name is then theirs too.
            Some(_) => match self.agent.look(Part::Nic)? {
                Some(nic) if nic.attached_to().is_none() && nic.mark().is_some() => {
                    self.agent.remove(Part::Nic)
                }
                _ => Ok(()),
            },
            None => {
                self.agent.remove(Part::Nic)?;
                // The ledger may have been lost since the machine went.
                if self.status.provisioned && self.agent.look(Part::Disk)?.is_some() {
                    self.agent.hold(Part::Disk);
                }
                self.agent.remove(Part::Disk)
            }
        }
    }

    fn check_spec(&self) -> Result<(), Halt> {
        check_spec(self.spec.handling.as_ref(), check_virtual_machine(self.spec))
    }

    fn await_cluster(&self) -> Halt {
        let message = format!("waiting for the cluster {}", self.spec.cluster_name);
        Halt::blocked(Why::pending(Reason::WaitingForCluster, message))
    }
}
