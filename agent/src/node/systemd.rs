//! Systemd mode: the agent leaves its orders on the host, and two units carry them out at boot.

use std::fs;

use anyhow::{Context, Result};
use prost::Message;
use rackwright_proto::network::v1::Orders;

use super::execute::Occasion;
use super::host::Host;
use super::journal::Failure;
use super::machine::{Machine, Sight};
use super::plan::Work;
use super::{boot, ovs};

const FILE: &str = "/var/lib/rackwright/boot-orders";

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Phase {
    /// Before networking: make the virtual functions
    Pre,
    /// After it: configure them, and the bridges
    Post,
}

pub fn hand_over(host: &Host, orders: &Orders) -> Result<()> {
    let Orders { settings, layout, layout_id, .. } = orders.clone();
    host.write(FILE, Orders { settings, layout, layout_id, ..Orders::default() }.encode_to_vec())?;
    boot::install_units(host)
}

pub fn take_back(host: &Host) -> Result<()> {
    boot::remove_units(host)?;
    host.remove(FILE).map(drop)
}

/// Leaves a failure in the journal, for the agent to report.
pub fn apply_saved(machine: &mut Machine, phase: Phase) -> Result<()> {
    let bytes = fs::read(machine.host.path(FILE)).with_context(|| format!("cannot read {FILE}"))?;
    let orders = Orders::decode(&*bytes).with_context(|| format!("{FILE} is damaged"))?;
    let outcome = apply(machine, &orders, phase);
    if let Err(error) = &outcome
        && machine.journal.course.layout_id == orders.layout_id
    {
        let message = format!("at boot: {error:#}");
        machine.journal.course.failure = Some(Failure { message, disrupted: true });
        machine.save_journal()?;
    }
    outcome
}

fn apply(machine: &mut Machine, orders: &Orders, phase: Phase) -> Result<()> {
    let Some(layout) = &orders.layout else { return Ok(()) };
    let mut settings = orders.settings.clone().unwrap_or_default();
    if phase == Phase::Pre {
        // Neither OpenStack's metadata nor OVS can be reached yet.
        if settings.virtual_nics {
            return Ok(());
        }
        settings.manage_bridges = false;
    }
    let mut sight = Sight::default();
    machine.look(&settings, &mut sight)?;
    let nics = machine.nics(&settings, &sight);
    let (mut tasks, _) = nics.tasks(&layout.interfaces);
    if phase == Phase::Pre {
        return machine.run(&tasks, Occasion::BeforeNetworking, settings.parallel);
    }
    let is_wanted = |address: &str| layout.interfaces.iter().any(|it| it.pci_address == address);
    for task in nics.restoration() {
        if is_wanted(&task.address) && tasks.iter().all(|it| it.address != task.address) {
            tasks.push(task);
        }
    }
    let bridges = settings.manage_bridges && ovs::differ(&layout.bridges, &sight.bridges);
    machine.apply(&Work { tasks, bridges, ..Work::default() }, layout, &settings)
}
