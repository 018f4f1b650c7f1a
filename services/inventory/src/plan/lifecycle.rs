//! The work of each state, and the moves between them.

use std::ops::ControlFlow::Continue;

use rackwright_proto::image::v1::ImageFormat;
use rackwright_proto::inventory::v1::HostState::*;
use rackwright_proto::inventory::v1::{ErrorType, Occasion, Step as Shown};

use super::Flow;
use super::draft::{Draft, ask_image_service};
use super::wishes::RAID_UNSUPPORTED;
use crate::record::{Checkpoint, PowerRequest, Purpose, Stage};
use crate::step::{ImageStep, Outcome};

impl Draft<'_> {
    /// Continues only after a move to another state.
    pub fn work_in_state(&mut self) -> Flow {
        match self.state() {
            Unspecified | Unmanaged | Registering => {
                self.require_no_doubt()?;
                self.finish_registration();
            }
            Inspecting => self.inspect()?,
            Preparing => self.prepare()?,
            Available => self.be_available()?,
            Provisioning => self.provision()?,
            Provisioned => self.be_provisioned()?,
            ExternallyProvisioned => self.be_externally_provisioned()?,
            Deprovisioning => self.deprovision()?,
            PoweringOffBeforeDelete | Deleting if self.host.is_deleted() => {
                self.power_off_before_delete()?
            }
            // Adopted from a copy of an object that was being deleted.
            PoweringOffBeforeDelete | Deleting => self.enter(Registering),
        }
        Continue(())
    }

    fn finish_registration(&mut self) {
        if self.host.spec.externally_provisioned {
            self.enter(ExternallyProvisioned);
        } else if self.host.wants_inspection() {
            self.start_inspection();
        } else {
            self.skip_inspection();
        }
    }

    fn start_inspection(&mut self) {
        self.enter(Inspecting);
        self.host.status.boot_mode = self.host.boot_mode().into();
        self.host.status.taken_inspection_order_id.clone_from(&self.host.spec.inspection_order_id);
        self.complete_reboots();
        self.event("InspectionStarted", "Reading the hardware");
    }

    fn skip_inspection(&mut self) {
        self.event("InspectionSkipped", "Inspection is disabled");
        self.enter(Preparing);
    }

    fn inspect(&mut self) -> Flow {
        if !self.host.wants_inspection() || self.host.spec.externally_provisioned {
            self.skip_inspection();
            return Continue(());
        }
        let purpose = match (&self.host.work.job, self.outcome) {
            _ if self.host.agent_obstacle().is_some() => Purpose::InspectByBmc,
            (Some(job), _) => job.purpose,
            (None, Some(Outcome::BootImage { configured: true })) => Purpose::InspectByAgent,
            (None, Some(Outcome::BootImage { configured: false })) => Purpose::InspectByBmc,
            (None, _) => {
                self.show(Shown::Inspecting, "reading the hardware");
                return ask_image_service(ImageStep::FindBootImage);
            }
        };
        self.run(purpose)?;
        self.event("InspectionComplete", "The inventory is stored");
        self.enter(Preparing);
        Continue(())
    }

    fn prepare(&mut self) -> Flow {
        if self.has_spare_agent() {
            self.run(Purpose::Release)?;
        }
        self.stay_held(PowerRequest::HardOff)?;
        if !self.host.spec.externally_provisioned {
            if self.host.wants_raid() {
                return self.fail(RAID_UNSUPPORTED);
            }
            self.pass_preparing_gates()?;
            if self.host.keeper_failure().is_some() {
                self.show(Shown::AwaitingRetry, "waiting for a correction or rackwright retry");
                return self.poll();
            }
        }
        self.enter(Available);
        Continue(())
    }

    /// An agent that is about to be needed again is left running, which saves a boot.
    fn has_spare_agent(&self) -> bool {
        self.host.work.agent.is_some() && !self.host.wants_provisioning()
            || self.is_running(Purpose::Release)
    }

    fn be_available(&mut self) -> Flow {
        self.host.status.root_device_hints = self.host.root_device_hints();
        let order = &self.host.spec.inspection_order_id;
        if self.has_spare_agent() {
            self.enter(Preparing);
        } else if self.host.spec.externally_provisioned {
            self.enter(ExternallyProvisioned);
        } else if self.host.wants_inspection()
            && *order != self.host.status.taken_inspection_order_id
        {
            self.start_inspection()
        } else if self.host.wants_raid() || self.keeper_has_work() {
            self.enter(Preparing);
        } else if self.host.wants_provisioning() {
            self.pass_preparing_gates()?;
            self.enter(Provisioning);
            self.host.status.boot_mode = self.host.boot_mode().into();
            self.event("ProvisioningStarted", "Installing the image");
        } else {
            return self.keep_power();
        }
        Continue(())
    }

    /// Its boots must not undo a hold that keeps an idle host off.
    fn keeper_has_work(&self) -> bool {
        (self.keeper_wishes(Occasion::Preparing) || self.host.keeper_failure().is_some())
            && (self.host.wants_provisioning() || self.pending_reboots().next().is_none())
    }

    fn provision(&mut self) -> Flow {
        self.require_known_past()?;
        let wanted = self.host.image().cloned().unwrap_or_default();
        let job = self.host.work.job.as_ref();
        let committed = job.filter(|job| job.task.is_some() || job.stage > Stage::RunTask);
        if !self.host.has_payload() || committed.is_some_and(|job| job.image.url != wanted.url) {
            self.start_deprovisioning();
            return Continue(());
        }
        let (purpose, image) = match committed {
            Some(job) => (job.purpose, job.image.0.clone()),
            None => {
                self.host.status.root_device_hints = self.host.root_device_hints();
                (self.choose_installation()?, wanted)
            }
        };
        self.run(purpose)?;
        self.host.status.image = Some(image);
        self.complete_reboots();
        self.event("ProvisioningComplete", "The image is installed");
        self.enter(Provisioned);
        Continue(())
    }

    fn be_provisioned(&mut self) -> Flow {
        if self.host.spec.externally_provisioned {
            self.enter(ExternallyProvisioned);
            return Continue(());
        }
        if !self.host.wants_deprovisioning() || self.host.held_for().is_some() {
            self.host.work.job = None;
            if self.host.status.error_type() == ErrorType::Provisioning {
                self.forget_failures();
            }
            return self.keep_power();
        }
        if let Some(obstacle) = self.host.disk_obstacle() {
            self.follow_power_orders()?;
            self.show(Shown::Waiting, obstacle);
            return self.poll();
        }
        if self.host.has_payload() {
            self.check_next_image()?;
        }
        self.start_deprovisioning();
        Continue(())
    }

    fn be_externally_provisioned(&mut self) -> Flow {
        self.follow_power_orders()?;
        if !self.host.spec.externally_provisioned {
            self.show(
                Shown::Waiting,
                "externallyProvisioned cannot be turned off; delete the host and create it again",
            );
        }
        self.poll()
    }

    /// A mistyped URL or checksum must not cost a host the system that it has.
    fn check_next_image(&mut self) -> Flow {
        // Reboots and fencing go on meanwhile.
        if self.host.work.job.is_some() || self.host.work.failure.is_some() {
            self.follow_power_orders()?;
        }
        if self.choose_installation()? == Purpose::Deploy {
            self.run(Purpose::CheckNextImage)?;
        }
        Continue(())
    }

    /// How the wanted image would be installed. A job for another image starts over.
    fn choose_installation(&mut self) -> Flow<Purpose> {
        let wanted = self.host.image().cloned().unwrap_or_default();
        if self.host.work.job.as_ref().is_some_and(|job| *job.image != wanted) {
            self.abandon_job();
        }
        let (purpose, obstacle) = match wanted.format() {
            ImageFormat::LiveIso => (Purpose::BootLiveIso, self.host.boot_obstacle()),
            _ => (Purpose::Deploy, self.host.agent_obstacle()),
        };
        match self.host.provisioning_obstacle().or(obstacle) {
            Some(obstacle) => self.fail_job(obstacle),
            None => Continue(purpose),
        }
    }

    pub fn start_deprovisioning(&mut self) {
        self.enter(Deprovisioning);
        self.event("DeprovisioningStarted", "Removing the image");
    }

    fn deprovision(&mut self) -> Flow {
        if self.host.work.dirty && self.host.wants_cleaning() {
            self.require_known_past()?;
            if let Some(obstacle) = self.host.disk_obstacle().or_else(|| self.host.agent_obstacle())
            {
                return self.fail_job(format!("cannot clean the disks: {obstacle}"));
            }
            self.run(Purpose::Clean)?;
        }
        (self.host.work.dirty, self.host.inbox.awaits_retry) = (false, false);
        if self.host.work.agent.is_none() || self.has_spare_agent() {
            self.run(Purpose::Release)?;
        }
        self.host.status.image = None;
        self.host.status.custom_deploy_method.clear();
        self.complete_reboots();
        self.event("DeprovisioningComplete", "The image is removed");
        self.enter(if self.host.is_deleted() { PoweringOffBeforeDelete } else { Available });
        Continue(())
    }

    /// Holds a host that was adopted in the middle of a write or erase. Nobody knows how far that
    /// came, and the host may be in use by now.
    fn require_known_past(&mut self) -> Flow {
        if !self.host.inbox.awaits_retry {
            if Checkpoint::of(&self.host.status).is_none() {
                self.restart_interval();
            }
            return Continue(());
        }

        let message = format!(
            "the host was adopted in the middle of writing or erasing its disks, and the outcome is unknown; \
             to do that again, run: {}",
            self.retry_command()
        );
        if self.host.status.error_message != message {
            self.event("ProvisioningError", &message);
            self.set_error(ErrorType::Provisioning, message);
        }
        self.show(Shown::AwaitingRetry, "waiting for rackwright retry");
        self.poll()
    }

    fn power_off_before_delete(&mut self) -> Flow {
        if self.host.work.agent.is_some() || self.is_running(Purpose::Release) {
            self.run(Purpose::Release)?
        }
        if !self.host.spec.disable_power_off {
            self.drive_power(PowerRequest::HardOff)?;
        }
        self.enter(Deleting);
        Continue(())
    }
}
