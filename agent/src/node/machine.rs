//! The node itself: looking at it, and working on it with the journal kept true throughout.

use std::io;

use anyhow::{Context, Result, bail};
use rackwright_proto::network::v1::{AgentSettings, Bridge, NodeLayout, Pf};
use rackwright_rules::sriov::compare::{IOMMU_ARGUMENTS, kernel_arguments_for};

use super::devlink::Mode;
use super::execute::{Executor, Occasion};
use super::host::Host;
use super::journal::Journal;
use super::kernel::Kernel;
use super::openstack::{Metadata, MetadataService};
use super::plan::{Action, BootChanges, Nics, Task, Work};
use super::saved::{self, Saved};
use super::{boot, discover, mellanox, ovs};

const MORE_PCI_SPACE: &str = "pci=realloc";

pub struct Machine {
    pub host: Host,
    pub journal: Journal,
    kernel: Box<dyn Kernel>,
    metadata_service: Option<MetadataService>,
    metadata: Option<Metadata>,
}

#[derive(Default)]
pub struct Sight {
    pub pfs: Vec<Pf>,
    /// Some look has got as far as listing them.
    pub has_pfs: bool,
    pub saved: Saved,
    pub bridges: Vec<Bridge>,
}

impl Machine {
    pub fn open(
        host: Host,
        kernel: Box<dyn Kernel>,
        metadata_service: Option<MetadataService>,
    ) -> Result<Self> {
        Ok(Self { journal: Journal::load(&host)?, host, kernel, metadata_service, metadata: None })
    }

    pub fn save_journal(&self) -> Result<()> {
        self.journal.save(&self.host)
    }

    /// Fills in as much as can be seen, even if it fails.
    pub fn look(&mut self, settings: &AgentSettings, sight: &mut Sight) -> Result<()> {
        sight.pfs = if settings.virtual_nics {
            let metadata = match &mut self.metadata {
                Some(metadata) => metadata,
                none => none.insert(Metadata::load(&self.host, self.metadata_service.as_ref())?),
            };
            metadata.discover(&self.host, &mut self.journal.virtual_macs)?
        } else {
            discover::physical(&self.host, &*self.kernel, &settings.supported_nics)?
        };
        sight.has_pfs = true;
        sight.saved = saved::load(&self.host, &sight.pfs)?;
        for pf in &mut sight.pfs {
            let saved = sight.saved.get(&pf.pci_address);
            pf.externally_managed = saved.is_some_and(|saved| saved.externally_managed);
        }
        sight.bridges = if settings.manage_bridges { ovs::discover(&self.host)? } else { vec![] };
        Ok(())
    }

    pub fn nics<'a>(&'a self, settings: &AgentSettings, sight: &'a Sight) -> Nics<'a> {
        let are_virtual = settings.virtual_nics;
        Nics { found: &sight.pfs, saved: &sight.saved, journal: &self.journal, are_virtual }
    }

    pub fn boot_changes(
        &self,
        layout: &NodeLayout,
        settings: &AgentSettings,
        sight: &Sight,
    ) -> Result<BootChanges> {
        let (host, wanted) = (&self.host, &layout.interfaces);
        let mut changes = BootChanges::default();
        if settings.virtual_nics {
            return Ok(changes);
        }
        let mut arguments = kernel_arguments_for(wanted).to_vec();
        arguments.extend(self.journal.course.lacks_pci_space.then_some(MORE_PCI_SPACE));
        if !arguments.is_empty() {
            changes.kernel_arguments = boot::missing_kernel_arguments(host, &arguments)?;
        }
        if settings.manage_mellanox_firmware {
            let ours = sight.saved.values().filter(|saved| !saved.externally_managed);
            let ours: Vec<_> = ours.map(|saved| saved.pci_address.clone()).collect();
            changes.firmware = mellanox::changes(host, wanted, &sight.pfs, &ours)?;
        }
        changes.ovs_offload =
            wanted.iter().any(|pf| Mode::named(&pf.eswitch_mode) == Mode::Switchdev)
                && ovs::lacks_offload(host)?;
        Ok(changes)
    }

    /// Those that a layout can need and that would take no reboot. None if that cannot be read.
    pub fn kernel_arguments(&self) -> Vec<String> {
        let Ok(missing) = boot::missing_kernel_arguments(&self.host, &IOMMU_ARGUMENTS) else {
            return Vec::new();
        };
        IOMMU_ARGUMENTS.into_iter().map(String::from).filter(|it| !missing.contains(it)).collect()
    }

    pub fn stage(&self, changes: &BootChanges, settings: &AgentSettings) -> Result<()> {
        if !changes.kernel_arguments.is_empty() {
            boot::add_kernel_arguments(&self.host, &changes.kernel_arguments)?;
        }
        if changes.ovs_offload {
            ovs::stage_offload(&self.host)?;
        }
        if !changes.firmware.is_empty() {
            mellanox::stage(&self.host, &changes.firmware)?;
            if settings.reset_mellanox_firmware {
                mellanox::reset(&self.host, &changes.firmware)?;
            }
        }
        Ok(())
    }

    pub fn apply(
        &mut self,
        work: &Work,
        layout: &NodeLayout,
        settings: &AgentSettings,
    ) -> Result<()> {
        if !work.firmware.is_empty() {
            mellanox::stage(&self.host, &work.firmware)?;
        }
        if work.bridges {
            ovs::remove_unwanted(&self.host, &layout.bridges)?;
        }
        self.run(&work.tasks, Occasion::Ordered, settings.parallel)?;
        // Changing a NIC's virtual functions takes it out of its bridge.
        if work.bridges || work.disrupts() && settings.manage_bridges {
            ovs::apply(&self.host, &layout.bridges)?;
        }
        Ok(())
    }

    /// The journal is written first, so that a crash in between loses nothing.
    pub fn run(&mut self, tasks: &[Task], occasion: Occasion, parallel: bool) -> Result<()> {
        for task in tasks {
            if let Action::Configure(wanted, original) = &task.action
                && !wanted.externally_managed
            {
                self.journal.originals.insert(task.address.clone(), *original);
                self.journal.unfinished.insert(task.address.clone());
            }
        }
        if tasks.iter().any(Task::changes_nic) {
            self.journal.note_change();
        }
        self.save_journal()?;

        let executor = Executor { host: &self.host, kernel: &*self.kernel, occasion, parallel };
        let errors = executor.run(tasks);

        for task in tasks {
            if occasion != Occasion::BeforeNetworking {
                self.journal.unfinished.remove(&task.address);
            }
            if !self.journal.unfinished.contains(&task.address)
                && !saved::exists(&self.host, &task.address)
            {
                self.journal.originals.remove(&task.address);
            }
        }
        let mut kinds = errors.iter().filter_map(|error| error.downcast_ref().map(io::Error::kind));
        self.journal.course.lacks_pci_space |= kinds.any(|kind| kind == io::ErrorKind::OutOfMemory);
        self.save_journal()?;
        if !errors.is_empty() {
            let messages: Vec<_> = errors.iter().map(|error| format!("{error:#}")).collect();
            bail!(messages.join("; "));
        }
        Ok(())
    }

    /// Brings back what the last boot had, without waiting for the service.
    pub fn restore(&mut self) -> Result<()> {
        let virtual_nics = self.journal.virtual_nics;
        let (settings, mut sight) =
            (AgentSettings { virtual_nics, ..AgentSettings::default() }, Sight::default());
        self.look(&settings, &mut sight)?;
        let tasks = self.nics(&settings, &sight).restoration();
        self.run(&tasks, Occasion::Restoring, false)
    }

    pub fn boot_id(&self) -> Result<String> {
        const FILE: &str = "/proc/sys/kernel/random/boot_id";
        let id = self.host.read(FILE)?;
        Ok(id.with_context(|| format!("the host's root has no {FILE}"))?.trim().into())
    }
}
