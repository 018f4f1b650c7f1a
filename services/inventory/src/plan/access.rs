//! Whether a host's BMC may be used, and whether it answers.

use std::ops::ControlFlow::{Break, Continue};

use rackwright_bmc::Reset;
use rackwright_proto::inventory::v1::{ErrorType, HostState, OperationalStatus, Step as Shown};
use rackwright_store::reconcile::Next;

use super::Flow;
use super::draft::{Draft, ask_bmc};
use crate::record::{Binding, PowerChange, PowerRequest, Stage};
use crate::secrets::Access;
use crate::step::{BmcStep, Fault, FaultKind, ImageStep, Outcome, Step};

impl Draft<'_> {
    /// Turns a failed step into the host's error.
    pub fn take_in_failure(&mut self) {
        let Some(Outcome::Failed(fault)) = self.outcome else { return };
        let Fault { step, kind, message, inputs } = &**fault;
        match step {
            // This is left to whoever asked for the step.
            Step::Bmc(BmcStep::SetSecureBoot(false) | BmcStep::CheckRaid { .. })
                if *kind == FaultKind::Refused =>
            {
                return;
            }
            Step::Image(ImageStep::WithdrawOffer) => return,
            Step::Image(ImageStep::PublishLiveIso(_)) if self.host.is_installed() => {
                return self
                    .event("LiveIsoUnavailable", format!("It may not boot again: {message}"));
            }
            Step::Bmc(BmcStep::AttachDataImage { .. } | BmcStep::DetachDataImage { .. })
                if self.host.is_installed() =>
            {
                self.outcome = None;
                return self.note_data_image_failure(fault);
            }
            Step::Bmc(BmcStep::Reset(Reset::HardRestart)) => self.note_failed_restart(*kind),
            _ => {}
        }
        self.outcome = None;
        if *kind == FaultKind::Refused
            && let Some(change @ PowerChange { request: PowerRequest::SoftOff, accepted: None }) =
                &mut self.host.work.power
        {
            change.request = PowerRequest::HardOff;
            return;
        }
        // Fencing relies on `false`, which a power-on that was accepted has made doubtful.
        if let Some(PowerChange { request: PowerRequest::On, accepted: Some(_) }) =
            self.host.work.power
        {
            self.host.status.powered_on = true;
        }
        if *kind != FaultKind::Refused && self.excuse_bmc(message) {
            return;
        }
        if *kind == FaultKind::Unauthorized {
            self.host.work.verified = None;
        }
        let _: Flow = match self.host.work.verified {
            None => self.fail_as(self.registration_error(), message),
            Some(_) if *kind != FaultKind::Refused && self.may_be_booting_agent() => {
                self.fail(message)
            }
            Some(_) => self.fail_job(message),
        };
        // If the inputs changed while the step ran, they deserve their own attempt at once.
        if let Some(failure) = &mut self.host.work.failure {
            failure.inputs.clone_from(inputs);
        }
        self.host.status.activity = None;
    }

    pub fn follow_detachment(&mut self) -> Flow {
        let Some(detach) = self.host.spec.detach else {
            if self.host.status.operational_status() == OperationalStatus::Detached {
                self.clear_error();
            }
            return Continue(());
        };
        // Nothing new is begun. Only what would be left half done is finished first.
        let job = self.host.work.job.as_ref();
        let busy = (job.is_some_and(|job| job.task.is_some() || job.stage > Stage::RunTask)
            || job.is_some() && self.host.work.raid.as_ref().is_some_and(|raid| raid.changed)
            || self.host.held_for().is_some())
            && self.host.work.binding.is_some()
            && self.host.work.failure.is_none();
        if busy && !detach.force && !self.host.is_deleted() {
            return Continue(());
        }
        self.abandon_job();
        self.dismiss_agent();
        self.break_holds();
        let work = &mut self.host.work;
        (work.binding, work.verified, work.power, work.macs, work.vouched_for) =
            (None, None, None, None, false);
        (work.system_uuid, work.architecture) = Default::default();
        if self.facts.connected {
            return Break(Next::Do(Step::Disconnect));
        }
        if self.host.has_bmc()
            && !self.host.is_deleted()
            && self.facts.secrets.access(&self.host).is_err()
        {
            self.sit_out_backoff()?;
            self.require_credentials()?;
        }
        self.clear_error();
        self.host.status.set_operational_status(OperationalStatus::Detached);
        if self.host.is_deleted() {
            self.show(Shown::Waiting, "deletion is delayed, as the detached annotation asks");
        }
        Break(Next::Rest(None))
    }

    pub fn require_management(&mut self) -> Flow {
        match (self.state(), self.host.has_bmc()) {
            (HostState::Unspecified | HostState::Unmanaged, true) => {
                self.enter(HostState::Registering);
                self.host.status.boot_mode = self.host.boot_mode().into();
            }
            (HostState::Unspecified | HostState::Unmanaged, false) => {
                if self.state() == HostState::Unspecified {
                    self.enter(HostState::Unmanaged);
                    self.event("Discovered", "The host has no BMC");
                }
                self.host.status.set_operational_status(OperationalStatus::Discovered);
                return Break(Next::Rest(None));
            }
            _ => {}
        }
        Continue(())
    }

    /// Goes on only with credentials that the host's own machine has accepted.
    pub fn require_access(&mut self) -> Flow {
        let access = self.require_credentials()?;
        if let Some(refusal) = self.refusal() {
            self.host.work.verified = None;
            self.abandon_job();
            if self.facts.rival.is_some()
                && self.host.holds_nothing()
                && self.state() != HostState::Registering
            {
                // There its address can be corrected, and deleting it touches nothing.
                self.enter(HostState::Registering);
            }
            return self.fail_as(ErrorType::Registration, refusal);
        }
        if self.host.work.verified.as_ref() == Some(&access.stamp) {
            return Continue(());
        }
        self.host.work.verified = None;
        self.host.status.tried_credentials = Some(access.version.clone());
        self.show(Shown::Connecting, "reaching the BMC");
        let read = self.facts.sight.as_ref().filter(|sight| sight.stamp == access.stamp);
        let (Some(Outcome::Read), Some(sight)) = (self.outcome, read) else {
            return ask_bmc(BmcStep::Read);
        };

        let binding = Binding {
            address: self.host.address().into(),
            system_path: sight.reading.path.clone(),
        };
        let system_before = self.host.system();
        let was_bound = self.host.work.binding.replace(binding).is_some();
        if !was_bound {
            self.register();
        }
        self.event("BMCAccessValidated", "The BMC accepted the credentials");
        self.host.work.verified = Some(access.stamp);
        self.host.status.good_credentials = Some(access.version);
        if matches!(
            self.host.status.error_type(),
            ErrorType::Registration | ErrorType::ProvisionedRegistration
        ) {
            self.clear_error();
        }
        if self.host.system() != system_before {
            return self.look_for_rivals();
        }
        self.host.status.activity = None;
        Continue(())
    }

    fn require_credentials(&mut self) -> Flow<Access> {
        self.facts.secrets.access(&self.host).map_or_else(
            |error| {
                self.host.work.verified = None;
                self.record_failure(
                    ErrorType::Registration,
                    "BMCCredentialError",
                    error.to_string(),
                    None,
                )
            },
            Continue,
        )
    }

    fn refusal(&self) -> Option<String> {
        let moved = self
            .host
            .work
            .binding
            .as_ref()
            .filter(|binding| binding.address != self.host.address());
        if let Some(Binding { address, .. }) = moved {
            return Some(format!(
                "the BMC address changed from {address}; change it back, or detach the host to move it"
            ));
        }
        self.facts.rival.clone().or_else(|| self.host.profile().err())
    }

    fn register(&mut self) {
        if self.host.status.provisioning_id.is_empty() {
            self.host.status.provisioning_id.clone_from(&self.host.metadata.uid);
            self.event("Registered", "The host is registered");
        }
        if self.host.status.hardware_profile.is_empty()
            && let Ok((name, _)) = self.host.profile()
        {
            self.event("ProfileSet", format!("The hardware profile is {name}"));
            self.host.status.hardware_profile = name;
        }
    }

    fn registration_error(&self) -> ErrorType {
        if self.host.is_installed() && self.host.work.binding.is_none() {
            ErrorType::ProvisionedRegistration
        } else {
            ErrorType::Registration
        }
    }
}
