//! Getting a host to boot the agent, a live ISO or its disk, by whichever path its address names.

use std::ops::ControlFlow::{Break, Continue};
use std::time::SystemTime;

use rackwright_bmc::{self as bmc, BootMethod, BootSource, Persistence, Power, Reset};
use rackwright_proto::image::v1::{BootMediumSpec, NetworkIdentity};
use rackwright_proto::inventory::v1::{BootMode, HostState, Step as Shown};
use rackwright_store::reconcile::Next;

use super::Flow;
use super::draft::{Draft, ask_bmc, ask_image_service};
use crate::record::{HostRecord, Launch, PowerRequest, Purpose, Stage};
use crate::step::{BmcStep, FaultKind, ImageStep, Outcome, Step};

impl HostRecord {
    fn iso_url(&self) -> String {
        match (&self.work.job, &self.work.agent) {
            (Some(job), _) if job.purpose == Purpose::BootLiveIso => job.image.url.clone(),
            (_, Some(agent)) => agent.medium_url.clone(),
            _ => self.status.image.as_ref().map(|it| it.url.clone()).unwrap_or_default(),
        }
    }

    /// What the image service needs to know of the machine, whatever it is to boot.
    pub(super) fn medium_spec(&self, network_identity: Option<NetworkIdentity>) -> BootMediumSpec {
        BootMediumSpec {
            architecture: self.architecture().into(),
            legacy_boot: self.boots_legacy(),
            network_identity,
            ..BootMediumSpec::default()
        }
    }

    pub(super) fn live_iso_offer(&self, identity: NetworkIdentity) -> ImageStep {
        let spec =
            BootMediumSpec { live_iso_url: self.iso_url(), ..self.medium_spec(Some(identity)) };
        ImageStep::PublishLiveIso(spec.into())
    }
}

impl Draft<'_> {
    pub fn insert_media(&mut self) -> Flow {
        if self.host.boot_method() != BootMethod::VirtualMedia
            || matches!(self.outcome, Some(Outcome::MediaChanged))
        {
            return Continue(());
        }
        self.show(Shown::InsertingMedia, "inserting the virtual CD");
        ask_bmc(BmcStep::InsertMedia { url: self.host.iso_url() })
    }

    pub fn eject_media(&mut self) -> Flow {
        if self.host.boot_method() != BootMethod::VirtualMedia
            || matches!(self.outcome, Some(Outcome::MediaChanged))
        {
            return Continue(());
        }
        self.show(Shown::EjectingMedia, "ejecting the virtual CD");
        ask_bmc(BmcStep::EjectMedia)
    }

    fn iso_source(&self) -> BootSource {
        match self.host.boot_method() {
            BootMethod::VirtualMedia => BootSource::Cd,
            BootMethod::Ipxe => BootSource::Pxe,
            BootMethod::UefiHttp => BootSource::Http(self.host.iso_url()),
        }
    }

    pub fn boot_from_media(&mut self) -> Flow {
        if self.is_running(Purpose::BootLiveIso) {
            return self.always_boot_from(self.iso_source());
        }
        self.set_boot(self.iso_source(), Persistence::Once).map_continue(drop)
    }

    pub fn always_boot_from(&mut self, source: BootSource) -> Flow {
        self.host.work.renews_boot =
            self.set_boot(source, Persistence::Continuous)? == Persistence::Once;
        Continue(())
    }

    /// To be called right before a power-on or restart. An IPMI BMC may drop its override after a
    /// minute, whatever it was told.
    pub fn renew_boot(&mut self) -> Flow {
        let job = self.host.work.job.as_ref().map(|job| (job.purpose, job.stage));
        let is_live = match job {
            Some((_, Stage::PowerOn)) if self.host.is_ipmi() => return self.boot_from_media(),
            Some((purpose, Stage::Start)) if self.host.is_ipmi() => purpose == Purpose::BootLiveIso,
            _ if self.state() == HostState::Provisioned
                && (self.host.work.renews_boot || self.host.is_ipmi()) =>
            {
                self.host.runs_live_iso()
            }
            _ => return Continue(()),
        };
        let source = if is_live { self.iso_source() } else { BootSource::Disk };
        self.set_boot(source, Persistence::Continuous).map_continue(drop)
    }

    fn set_boot(&mut self, source: BootSource, persistence: Persistence) -> Flow<Persistence> {
        if let Some(Outcome::BootSet(granted)) = self.outcome {
            return Continue(*granted);
        }
        let name = match source {
            BootSource::Cd => "the virtual CD",
            BootSource::Disk => "its disk",
            BootSource::Pxe | BootSource::Http(_) => "the network",
        };
        self.show(Shown::SettingBoot, format!("setting the host to boot from {name}"));
        let mode =
            if self.host.boots_legacy() { bmc::BootMode::Legacy } else { bmc::BootMode::Uefi };
        ask_bmc(BmcStep::SetBoot(source, persistence, mode))
    }

    /// The agent is not signed. A live ISO is what the user runs, so it gets what the user asked for.
    pub fn secure_boot_for_media(&mut self) -> Flow {
        let purpose = self.job().purpose;
        match purpose {
            Purpose::BootLiveIso if self.boots_securely() => self.set_secure_boot(true),
            Purpose::BootLiveIso => Continue(()),
            _ => self.set_secure_boot(false),
        }
    }

    pub fn secure_boot_for_disk(&mut self) -> Flow {
        let purpose = self.job().purpose;
        match purpose {
            _ if !self.boots_securely() => Continue(()),
            Purpose::Deploy => self.set_secure_boot(true),
            _ if self.state() == HostState::Deprovisioning => self.set_secure_boot(false),
            _ => Continue(()),
        }
    }

    fn boots_securely(&self) -> bool {
        self.host.boot_mode_in_effect() == BootMode::UefiSecureBoot
    }

    fn set_secure_boot(&mut self, on: bool) -> Flow {
        let word = if on { "on" } else { "off" };
        match self.outcome {
            _ if !on && self.host.is_ipmi() => {}
            Some(Outcome::SecureBootSet { changed: false }) => {}
            Some(Outcome::SecureBootSet { changed: true }) => {
                self.event("SecureBootChanged", format!("Secure boot is {word} from the next boot"))
            }
            // Its owner may have locked it, and signed the boot image.
            Some(Outcome::Failed(fault)) if fault.step == Step::Bmc(BmcStep::SetSecureBoot(on)) => {
                self.event("SecureBootKept", format!("Secure boot may be on: {}", fault.message))
            }
            _ => {
                self.show(Shown::SettingBoot, format!("turning secure boot {word}"));
                return ask_bmc(BmcStep::SetSecureBoot(on));
            }
        }
        Continue(())
    }

    pub fn publish_live_iso(&mut self) -> Flow {
        if self.host.boot_method() != BootMethod::Ipxe
            || matches!(self.outcome, Some(Outcome::BootMedium(_)))
        {
            return Continue(());
        }
        let identity = self.require_network_identity()?;
        self.show(Shown::Publishing, "offering the ISO for network boot");
        self.host.work.has_job_offer = true;
        ask_image_service(self.host.live_iso_offer(identity))
    }

    /// The first half of a power cycle, and [`Self::launch`] the second.
    pub fn cut_power(&mut self) -> Flow {
        if self.host.spec.disable_power_off {
            self.job().launch = Launch::Restart;
            return Continue(());
        }
        self.job().launch = Launch::PowerOn;
        self.drive_power(PowerRequest::HardOff)
    }

    pub fn launch(&mut self) -> Flow {
        self.restart_if_left_running()?;
        if self.job().launch == Launch::PowerOn {
            self.drive_power(PowerRequest::On)?;
        }
        Continue(())
    }

    pub fn restart_if_left_running(&mut self) -> Flow {
        let launch = self.job().launch;
        match launch {
            Launch::PowerOn => Continue(()),
            Launch::Restart if self.fresh_sight()?.reading.power == Power::Off => {
                self.job().launch = Launch::PowerOn;
                Continue(())
            }
            Launch::Restart => {
                self.renew_boot()?;
                self.job().launch = Launch::Restarted { at: self.facts.now };
                self.show(Shown::PoweringOn, "restarting, because the host may not be powered off");
                ask_bmc(BmcStep::Reset(Reset::HardRestart))
            }
            Launch::Restarted { .. } if matches!(self.outcome, Some(Outcome::ResetAccepted)) => {
                Continue(())
            }
            Launch::Restarted { at } => self.doubt_restart(at),
        }
    }

    /// A restart leaves nothing at the BMC to look at, so it is sent again only on other evidence.
    fn doubt_restart(&mut self, sent: SystemTime) -> Flow {
        if self.job().stage != Stage::Start {
            // What follows has a deadline, which tells.
            return Continue(());
        }
        if self.host.work.agent.is_none() {
            self.event("RestartUnconfirmed", "Reboot the host if it has not restarted");
            return Continue(());
        }
        let gone_by = sent + self.facts.timing.power_timeout;
        if self.last_call().is_some_and(|call| call.at > gone_by) {
            self.job().launch = Launch::Restart;
            return self.restart_if_left_running();
        }
        let deadline = self.deadline(gone_by, self.facts.timing.agent_timeout);
        if self.facts.now >= deadline {
            return Continue(());
        }
        self.show(Shown::PoweringOn, "waiting to see whether the host has restarted");
        self.show_deadline(deadline);
        Break(Next::Wait(deadline))
    }

    /// A restart that certainly did not happen is owed again.
    pub fn note_failed_restart(&mut self, kind: FaultKind) {
        if let Some(job) = &mut self.host.work.job
            && matches!(job.launch, Launch::Restarted { .. })
            && kind != FaultKind::Unconfirmed
        {
            job.launch = Launch::Restart;
        }
    }
}
