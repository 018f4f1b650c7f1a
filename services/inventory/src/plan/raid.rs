//! RAID while a host is prepared. Hardware volumes are built then; software ones are checked and
//! recorded, for each deploy to build.

use std::collections::HashSet;
use std::ops::ControlFlow::Continue;

use humantime::format_duration;
use rackwright_bmc::RaidProgress;
use rackwright_proto::hardware::v1::{HardwareRaid, Raid, SoftwareRaid};
use rackwright_proto::inventory::v1::Step as Shown;

use super::Flow;
use super::draft::{Draft, ask_bmc};
use crate::record::{HostRecord, Purpose, RaidBoot, RaidChange};
use crate::step::{BmcStep, Fault, FaultKind, Outcome, Step};

impl HostRecord {
    /// As in Metal3, even an empty list of software volumes makes the hardware ones be ignored.
    fn wanted_hardware_raid(&self) -> Option<&HardwareRaid> {
        let raid = self.spec.raid.as_ref().filter(|raid| raid.software.is_none())?;
        // IPMI knows of no volumes to delete.
        raid.hardware.as_ref().filter(|layout| !layout.volumes.is_empty() || !self.is_ipmi())
    }

    pub(super) fn pending_hardware_raid(&self) -> Option<&HardwareRaid> {
        let recorded = self.status.raid.as_ref().and_then(|raid| raid.hardware.as_ref());
        self.wanted_hardware_raid().filter(|wanted| Some(*wanted) != recorded)
    }

    pub(super) fn may_delete_volumes(&self) -> bool {
        self.spared_disks().is_empty()
    }

    pub(super) fn has_raid_pending(&self) -> bool {
        self.pending_hardware_raid().is_some()
            || software_of(self.spec.raid.as_ref()) != software_of(self.status.raid.as_ref())
    }

    pub(super) fn raid_obstacle(&self) -> Option<String> {
        let software = software_of(self.spec.raid.as_ref());
        if software.and_then(|raid| raid.volumes.first()).is_some_and(|first| first.level != "1") {
            return Some("the first software RAID volume must be of level 1, to boot from".into());
        }
        let mut names = HashSet::new();
        let mut volumes = self.wanted_hardware_raid().into_iter().flat_map(|raid| &raid.volumes);
        let repeated = volumes.find(|it| !it.name.is_empty() && !names.insert(&it.name))?;
        Some(format!("two hardware RAID volumes have the name {:?}", repeated.name))
    }

    pub(super) fn record_software_raid(&mut self, software: Option<SoftwareRaid>) {
        if software_of(self.status.raid.as_ref()) != software.as_ref() {
            self.edit_raid_record(|raid| raid.software = software);
        }
    }

    fn edit_raid_record(&mut self, edit: impl FnOnce(&mut Raid)) {
        edit(self.status.raid.get_or_insert_default());
        self.status.raid.take_if(|raid| *raid == Raid::default());
    }
}

/// The software volumes of a layout, if it has any.
pub fn software_of(raid: Option<&Raid>) -> Option<&SoftwareRaid> {
    raid?.software.as_ref().filter(|software| !software.volumes.is_empty())
}

impl Draft<'_> {
    /// Before anything else, since the volumes may have changed whatever has become of the spec.
    pub fn take_in_raid(&mut self) {
        let Some(change) = &mut self.host.work.raid else { return };
        if !std::mem::take(&mut change.in_flight) {
            return;
        }
        let refused = |fault: &Fault| {
            matches!(fault.step, Step::Bmc(BmcStep::AdvanceRaid { .. }))
                && matches!(fault.kind, FaultKind::Refused | FaultKind::Unauthorized)
        };
        match self.outcome {
            Some(Outcome::Raid { progress: RaidProgress::Done, .. }) => {}
            Some(Outcome::Failed(fault)) if refused(fault) => {
                if !change.changed {
                    self.host.work.raid = None;
                }
            }
            _ => {
                change.changed = true;
                self.host.work.inspected_since_raid = false;
                self.host.edit_raid_record(|raid| raid.hardware = None);
            }
        }
    }

    /// Continues once `status.raid` is as the spec wants it, with whether the host's disks changed.
    pub fn prepare_raid(&mut self) -> Flow<bool> {
        if self.host.has_raid_pending() {
            if let Some(obstacle) = self.host.raid_obstacle() {
                return self.fail_job(obstacle);
            }
            if self.host.pending_hardware_raid().is_some() {
                if let Some(obstacle) = self.host.disk_obstacle().or(self.host.invalidity()) {
                    return self.fail_job(obstacle);
                }
                self.require_retry_after_restore()?;
                self.run(Purpose::BuildRaid)?;
            }
            self.host.record_software_raid(software_of(self.host.spec.raid.as_ref()).cloned());
            self.forget_failures();
        }
        self.host.work.job.take_if(|job| job.purpose == Purpose::BuildRaid);
        Continue(self.host.work.raid.take().is_some_and(|change| change.changed))
    }

    pub fn advance_raid(&mut self) -> Flow {
        let Some(wanted) = self.host.pending_hardware_raid().cloned() else { return Continue(()) };
        if let Some(Outcome::Raid { layout, progress }) = self.outcome
            && *layout == wanted
        {
            self.clear_error();
            match (progress, self.raid_change().boot) {
                (RaidProgress::Done, _) => {
                    self.event("RaidConfigured", "The RAID volumes are as the spec has them");
                    self.host.edit_raid_record(|raid| raid.hardware = Some(wanted));
                    return Continue(());
                }
                // It has got on since the last boot, so a further wish for one is a new one.
                (RaidProgress::Working, _) => self.raid_change().boot = RaidBoot::NotAsked,
                (RaidProgress::NeedsBoot, RaidBoot::NotAsked) => {
                    self.dismiss_agent();
                    self.raid_change().boot = RaidBoot::PoweringOff;
                }
                (RaidProgress::NeedsBoot, _) => self.require_patience_with_boot()?,
            }
        }
        self.boot_for_raid()?;

        let (since, allowed) = (self.job().since, self.facts.timing.task_timeout);
        let deadline = self.deadline(since, allowed);
        if self.facts.now >= deadline {
            let allowed = format_duration(allowed);
            return self.fail_job(format!("the RAID volumes were not built within {allowed}"));
        }
        self.show(Shown::BuildingRaid, "building the RAID volumes");
        self.show_deadline(deadline);
        Self::pace(since, self.facts.raid_asked, self.facts.now)?;
        self.raid_change().in_flight = true;
        let may_delete = self.host.may_delete_volumes();
        ask_bmc(BmcStep::AdvanceRaid { layout: wanted, may_delete })
    }

    fn boot_for_raid(&mut self) -> Flow {
        if self.raid_change().boot == RaidBoot::PoweringOff {
            self.cut_power()?;
            self.raid_change().boot = RaidBoot::PoweringOn;
        }
        if self.raid_change().boot == RaidBoot::PoweringOn {
            self.launch()?;
            self.raid_change().boot = RaidBoot::Done { at: self.facts.now };
        }
        Continue(())
    }

    /// A controller may go on asking for a boot all through it.
    fn require_patience_with_boot(&mut self) -> Flow {
        let (allowed, boot) = (self.facts.timing.boot_timeout, self.raid_change().boot);
        match boot {
            RaidBoot::Done { at } if self.facts.now >= at + allowed => {
                self.raid_change().boot = RaidBoot::NotAsked;
                let allowed = format_duration(allowed);
                self.fail_job(format!(
                    "the RAID controller still waits for a boot, {allowed} after one"
                ))
            }
            _ => Continue(()),
        }
    }

    fn raid_change(&mut self) -> &mut RaidChange {
        self.host.work.raid.get_or_insert_default()
    }
}
