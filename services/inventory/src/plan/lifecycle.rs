//! The work of each state, and the moves between them.

use std::ops::ControlFlow::{Break, Continue};

use rackwright_proto::image::v1::ImageFormat;
use rackwright_proto::inventory::v1::HostState::*;
use rackwright_proto::inventory::v1::{ErrorType, Occasion, Step as Shown};
use rackwright_store::reconcile::Next;

use super::Flow;
use super::draft::{Draft, event_reason};
use super::raid::software_of;
use crate::record::{Checkpoint, Job, Payload, PowerRequest, Purpose, Stage};
use crate::step::{Outcome, Step};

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
            Provisioning | Deprovisioning if self.is_kept_after_restore() => {
                self.enter(ExternallyProvisioned)
            }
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
        if self.host.work.job.is_none() {
            self.host.status.boot_mode = self.host.boot_mode().into();
        }
        let purpose = self.choose_inspection()?;
        self.run(purpose)?;
        self.event("InspectionComplete", "The inventory is stored");
        self.enter(Preparing);
        Continue(())
    }

    fn prepare(&mut self) -> Flow {
        // While the agent still runs: many controllers answer only when the server is on.
        let is_free = self.host.held_for().is_none() && !self.is_running(Purpose::Release);
        if is_free && !self.host.spec.externally_provisioned && self.prepare_raid()? {
            // It would go on seeing the old disks.
            self.dismiss_agent();
            if self.host.wants_inspection() {
                self.start_inspection();
                return Continue(());
            }
        }
        if self.has_spare_agent() {
            self.run(Purpose::Release)?;
        }
        self.stay_held(PowerRequest::HardOff)?;
        if !self.host.spec.externally_provisioned {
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
        if !self.host.has_payload() {
            self.forget_attempts();
        }
        let order = &self.host.spec.inspection_order_id;
        if self.has_spare_agent() {
            self.enter(Preparing);
        } else if self.host.spec.externally_provisioned {
            self.enter(ExternallyProvisioned);
        } else if self.host.wants_inspection()
            && *order != self.host.status.taken_inspection_order_id
        {
            self.start_inspection()
        } else if self.needs_preparing() {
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
    fn needs_preparing(&self) -> bool {
        (self.host.has_raid_pending()
            || self.keeper_wishes(Occasion::Preparing)
            || self.host.keeper_failure().is_some())
            && (self.host.wants_provisioning() || self.pending_reboots().next().is_none())
    }

    fn provision(&mut self) -> Flow {
        self.require_known_past()?;
        let wanted = self.host.payload();
        let job = self.host.work.job.as_deref();
        let committed = job.filter(|job| job.task.is_some() || job.stage > Stage::RunTask);
        let is_superseded = |job: &Job| {
            job.image.url != wanted.image.url || job.custom_method != wanted.custom_method
        };
        if !self.host.has_payload() || committed.is_some_and(is_superseded) {
            self.start_deprovisioning();
            return Continue(());
        }
        let (purpose, payload) = match committed {
            Some(job) => (job.purpose, Payload { image: job.image.clone(), ..wanted }),
            // The volumes may be what the deploy was failing for lack of.
            None if job.is_none()
                && !self.host.work.dirty
                && self.host.pending_hardware_raid().is_some()
                && !self.host.spec.externally_provisioned =>
            {
                self.enter(Preparing);
                return Continue(());
            }
            None => {
                self.require_attempts_left()?;
                self.take_latest_settings();
                let purpose = self.choose_installation()?;
                self.host.record_software_raid(software_of(self.host.spec.raid.as_ref()).cloned());
                (purpose, wanted)
            }
        };
        self.run(purpose)?;
        self.record_installed(payload);
        self.complete_reboots();
        self.forget_attempts();
        self.event("ProvisioningComplete", "The image is installed");
        self.enter(Provisioned);
        Continue(())
    }

    /// Until the write begins, a mistake in these can be corrected.
    fn take_latest_settings(&mut self) {
        self.host.status.root_device_hints = self.host.root_device_hints();
        if self.host.status.boot_mode() != self.host.boot_mode() {
            self.host.status.boot_mode = self.host.boot_mode().into();
            self.abandon_job();
        }
    }

    fn record_installed(&mut self, payload: Payload) {
        self.host.status.image = Some(payload.image.0).filter(|image| !image.url.is_empty());
        self.host.status.custom_deploy_method = payload.custom_method;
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

    /// With the flag turned off, the spec's image is taken to be what the host runs. Without one
    /// Metal3 cleans the host, which the removal of a flag does not ask for clearly enough.
    fn be_externally_provisioned(&mut self) -> Flow {
        let obstacle = self.host.disk_obstacle();
        if self.host.has_payload() && obstacle.is_none() && self.host.held_for().is_none() {
            self.record_installed(self.host.payload());
            (self.host.work.dirty, self.host.work.taken_over) = (true, true);
            self.event("ProvisioningComplete", "The host is taken to run what its spec names");
            self.enter(Provisioned);
            return Continue(());
        }
        self.follow_power_orders()?;
        if !self.host.spec.externally_provisioned {
            let advice = "to take the host over, set its image to what it runs; \
                          removing that image then cleans it";
            self.show(Shown::Waiting, obstacle.unwrap_or_else(|| advice.into()));
        }
        self.poll()
    }

    /// How the wanted image would be installed. A job for another image starts over.
    pub fn choose_installation(&mut self) -> Flow<Purpose> {
        let wanted = self.host.payload();
        let differs =
            |job: &Job| job.image != wanted.image || job.custom_method != wanted.custom_method;
        if self.host.work.job.as_deref().is_some_and(differs) {
            self.abandon_job();
        }
        let (purpose, obstacle) = match wanted.image.format() {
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
        let caveat = self.host.ignored_erase().map(|it| format!("; {it}")).unwrap_or_default();
        self.event("DeprovisioningStarted", format!("Removing the image{caveat}"));
    }

    fn deprovision(&mut self) -> Flow {
        // Even without cleaning, this powers off a server that may run its next image already.
        if !self.host.is_deleted() {
            self.require_retry_after_restore()?;
        }
        if self.host.work.dirty && self.host.wants_cleaning() {
            self.require_known_past()?;
            if let Some(obstacle) = self.host.disk_obstacle().or_else(|| self.host.agent_obstacle())
            {
                return self.fail_job(format!("cannot clean the disks: {obstacle}"));
            }
            self.run(Purpose::Clean)?;
        }
        (self.host.work.dirty, self.host.inbox.awaits_retry) = (false, false);
        self.remove_data_image()?;
        if self.host.work.agent.is_none() || self.has_spare_agent() {
            self.run(Purpose::Release)?;
        }
        self.record_installed(Payload::default());
        self.host.record_software_raid(None);
        self.forget_attempts();
        self.complete_reboots();
        self.event("DeprovisioningComplete", "The image is removed");
        self.enter(if self.host.is_deleted() { PoweringOffBeforeDelete } else { Available });
        Continue(())
    }

    /// Holds a host that was adopted in the middle of a write or erase. Nobody knows how far that
    /// came, and the host may be in use by now.
    fn require_known_past(&mut self) -> Flow {
        self.require_retry_after_restore()?;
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
        self.await_retry(message)
    }

    /// Comes before all that destroys data, since the server may have been provisioned after the backup.
    pub(super) fn require_retry_after_restore(&mut self) -> Flow {
        if !self.host.inbox.restored {
            return Continue(());
        }
        self.abandon_job();
        self.await_retry(format!(
            "the host was restored from a backup, and its server may have been put to use since; \
             to keep its disks, set externallyProvisioned; to give up what they hold, run: {}",
            self.retry_command()
        ))
    }

    fn is_kept_after_restore(&self) -> bool {
        self.host.inbox.restored && self.host.spec.externally_provisioned && !self.host.is_deleted()
    }

    fn await_retry(&mut self, message: String) -> Flow {
        if self.host.status.error_message != message {
            let kind = self.error_type_of_state();
            self.event(event_reason(kind), &message);
            self.set_error(kind, message);
        }
        self.show(Shown::AwaitingRetry, "waiting for rackwright retry");
        self.poll()
    }

    fn power_off_before_delete(&mut self) -> Flow {
        if !matches!(self.outcome, Some(Outcome::Disconnected)) {
            if self.host.work.agent.is_some() || self.is_running(Purpose::Release) {
                self.run(Purpose::Release)?
            }
            if !self.host.spec.disable_power_off {
                self.drive_power(PowerRequest::HardOff)?;
            }
            // Once the record is gone, nobody would make up for a logout that a crash has cut short.
            if self.facts.connected {
                return Break(Next::Do(Step::Disconnect));
            }
        }
        self.enter(Deleting);
        Continue(())
    }
}
