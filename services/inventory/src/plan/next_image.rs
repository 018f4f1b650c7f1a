//! What is checked before a provisioned host gives up its system for another.

use std::ops::ControlFlow::Continue;

use rackwright_proto::hardware::v1::DiskHints;
use rackwright_proto::image::v1::ImageFormat;
use rackwright_proto::inventory::v1::{BootMode, Step as Shown};

use super::Flow;
use super::draft::{Draft, ask_bmc};
use super::raid::software_of;
use crate::record::{HostRecord, Purpose};
use crate::step::{BmcStep, Outcome, Step};

/// Not `rackwright retry`: whoever only wants another look must not lose a system by it.
const WAY_THROUGH: &str = "to deprovision the host all the same, remove its image and any \
                           customDeploy, and set them again once it is available";

impl HostRecord {
    /// Why the spec cannot be deployed, whatever the disks are.
    fn deploy_obstacle(&self) -> Option<&'static str> {
        let volumes = &software_of(self.spec.raid.as_ref())?.volumes;
        let overlap = volumes.len() > 1
            && volumes.iter().all(|it| it.size_gibibytes() == 0)
            && volumes.iter().any(|it| it.physical_disks.is_empty());
        if self.boot_mode() == BootMode::Legacy {
            Some("software RAID does not go with bootMode legacy")
        } else if !self.spec.custom_deploy_method.is_empty() {
            Some("software RAID does not go with customDeploy")
        } else {
            overlap.then_some("both software RAID volumes ask for all of a disk")
        }
    }
}

/// Whether the hints rest on the order in which devices answer, and on no lasting name.
fn is_fleeting(hints: &DiskHints) -> bool {
    let is_named = hints.device_name.to_ascii_lowercase().starts_with("/dev/disk/by-path/")
        || [&hints.serial_number, &hints.wwn, &hints.wwn_with_extension] != [""; 3];
    !is_named && [&hints.device_name, &hints.hctl] != [""; 2]
}

impl Draft<'_> {
    /// A mistake in the spec must not cost a host the system that it has.
    pub fn check_next_image(&mut self) -> Flow {
        // Reboots and fencing go on meanwhile.
        if self.host.work.job.is_some() || self.host.work.failure.is_some() {
            self.follow_power_orders()?;
        }
        self.choose_installation()?;
        self.run(Purpose::CheckNextImage)
    }

    /// One stage, so that all of it holds for the same spec.
    pub fn check_next_install(&mut self) -> Flow {
        if let Some(obstacle) = self.host.boot_obstacle_in(self.host.boot_mode()) {
            return self.fail_job(obstacle);
        }
        let job = self.job();
        let deploys = job.image.format() != ImageFormat::LiveIso;
        // An image that is not sparse has no expanded size.
        let size = job.cached_image.as_ref().map_or(0, |it| it.expanded_bytes.max(it.size_bytes));
        if deploys && let Some(obstacle) = self.host.deploy_obstacle() {
            return self.fail_job(obstacle);
        }
        if (deploys || self.host.wants_cleaning())
            && self.host.spared_disks().iter().any(is_fleeting)
        {
            return self.fail_job(
                "a spared disk is named by its kernel name or hctl, which can be another disk at the \
                 next boot: name it by serialNumber, wwn or a link in /dev/disk/by-path",
            );
        }
        if let Err(cause) = self.host.check_disks(deploys.then_some(size)) {
            return self.fail_job(format!(
                "the host keeps its system, since by its inventory {cause}; {WAY_THROUGH}"
            ));
        }
        if deploys {
            self.await_secret(self.facts.secrets.config_drive(&self.host))?;
        }
        self.check_next_raid()
    }

    fn check_next_raid(&mut self) -> Flow {
        let Some(layout) = self.host.pending_hardware_raid().cloned() else { return Continue(()) };
        let step = BmcStep::CheckRaid { layout, may_delete: self.host.may_delete_volumes() };
        match self.outcome {
            Some(Outcome::RaidPossible { asked }) if *asked == step => Continue(()),
            Some(Outcome::Failed(fault)) if fault.step == Step::Bmc(step.clone()) => {
                let doubt = match self.host.status.powered_on {
                    true => "",
                    false => " (some controllers show their drives only while the server is on)",
                };
                let cause = &fault.message;
                self.fail_job(format!("the host keeps its system: {cause}{doubt}; {WAY_THROUGH}"))
            }
            _ => {
                self.show(Shown::Inspecting, "checking the RAID layout");
                ask_bmc(step)
            }
        }
    }
}
