//! What each stage of a job does. A stage continues once it is done.

use std::ops::ControlFlow::{Break, Continue};
use std::time::Duration;

use prost::Message;
use rackwright_bmc::BootSource;
use rackwright_proto::hardware::v1::Hardware;
use rackwright_proto::image::v1::{ImageFormat, OsImagePhase, OsImageSpec};
use rackwright_proto::inventory::v1::Step as Shown;
use rackwright_store::Proto;
use rackwright_store::reconcile::Next;

use super::Flow;
use super::draft::{Draft, ask_bmc, ask_image_service};
use crate::record::{Checkpoint, Job, Stage};
use crate::step::{BmcStep, ImageStep, Outcome};

/// Secrets often arrive a little after their host, which is no error.
const SECRET_PATIENCE: Duration = Duration::from_mins(5);
/// Far beyond any real machine, and well within a gRPC message.
pub const LARGEST_INVENTORY: usize = 256 << 10;

impl Draft<'_> {
    pub fn run_stage(&mut self, stage: Stage) -> Flow {
        match stage {
            Stage::ReadInventory => self.read_inventory(),
            Stage::AwaitBootImage => self.await_boot_image(),
            Stage::RenewImage | Stage::RenewConfigDrive if !self.job().was_delayed => Continue(()),
            Stage::FetchImage | Stage::RenewImage => self.fetch_image(),
            Stage::CheckNextInstall => self.check_next_install(),
            Stage::PublishConfigDrive | Stage::RenewConfigDrive => self.publish_config_drive(),
            Stage::Identify => self.identify(),
            Stage::AwaitRecord => self.await_record(),
            Stage::AdvanceRaid => self.advance_raid(),
            Stage::AwaitTurn => self.await_turn(),
            Stage::PublishBootMedium => self.publish_boot_medium(),
            Stage::PublishLiveIso => self.publish_live_iso(),
            Stage::Halt | Stage::EjectMedia | Stage::BootFromDisk | Stage::SecureBootForDisk
                if !self.host.work.taken_over =>
            {
                Continue(())
            }
            Stage::PowerOff | Stage::Halt => self.cut_power(),
            Stage::SecureBootForMedia => self.secure_boot_for_media(),
            Stage::InsertMedia => self.insert_media(),
            Stage::BootFromMedia => self.boot_from_media(),
            Stage::Start if !self.host.spec.online => Continue(()),
            Stage::PowerOn | Stage::Start => self.launch(),
            Stage::AwaitAgent => self.await_agent(),
            Stage::RunTask => self.run_task(),
            Stage::EjectMedia => self.eject_media(),
            Stage::BootFromDisk => self.always_boot_from(BootSource::Disk),
            Stage::SecureBootForDisk => self.secure_boot_for_disk(),
            Stage::Withdraw => self.withdraw(),
            Stage::Restart if self.host.is_deleted() => Continue(()),
            Stage::Restart => self.restart_if_left_running(),
        }
    }

    pub fn job(&mut self) -> &mut Job {
        self.host.work.job.as_mut().expect("stages run only within a job")
    }

    fn read_inventory(&mut self) -> Flow {
        self.show(Shown::Inspecting, "reading the hardware");
        let Some(Outcome::Inventory(hardware)) = self.outcome else {
            return ask_bmc(BmcStep::ReadInventory);
        };
        self.store_inventory(hardware)
    }

    pub fn store_inventory(&mut self, hardware: &Hardware) -> Flow {
        if hardware.encoded_len() > LARGEST_INVENTORY {
            return self.fail_job("the inventory is over the limit of 256 KiB");
        }
        let mut hardware = hardware.clone();
        for nic in &mut hardware.nics {
            nic.pxe |= !nic.mac.is_empty() && nic.mac == self.host.spec.boot_mac_address;
        }
        self.host.status.hardware = Some(hardware);
        self.host.work.inspected_since_raid = true;
        Continue(())
    }

    fn fetch_image(&mut self) -> Flow {
        // A live ISO is booted from its own URL.
        if self.job().image.url.is_empty() || self.job().image.format() == ImageFormat::LiveIso {
            return Continue(());
        }
        let since = self.job().since;
        let deadline = self.deadline(since, self.facts.timing.task_timeout);
        let percent = match self.outcome {
            Some(Outcome::Image(image)) => match (image.phase(), &image.download) {
                (OsImagePhase::Ready, Some(download)) => {
                    self.job().cached_image = Some(Proto(download.clone()));
                    return Continue(());
                }
                (OsImagePhase::Failed, _) => return self.fail_job(&image.error_message),
                _ if self.facts.now >= deadline => {
                    return self.fail_job("the image was not downloaded in time");
                }
                _ => Some(image.percent),
            },
            _ => self.shown_percent(Shown::FetchingImage),
        };
        self.show(Shown::FetchingImage, "downloading and verifying the image").percent =
            percent.map(coarse);
        self.show_deadline(deadline);
        Self::pace(since, self.facts.image_asked, self.facts.now)?;
        let image = self.job().image.0.clone();
        let mut spec = OsImageSpec {
            url: image.url,
            checksum: image.checksum,
            checksum_type: image.checksum_type,
            format: image.format,
            ..OsImageSpec::default()
        };
        let mut secret_name = String::new();
        if spec.url.starts_with("oci://") {
            (spec.architecture, secret_name) =
                (self.host.architecture().into(), image.oci_auth_secret_name);
            spec.registry_config = match self.facts.secrets.registry_config(&self.host) {
                Ok(config) => config,
                Err(cause) => return self.fail_job(cause),
            };
        }
        ask_image_service(ImageStep::Fetch { spec, secret_name })
    }

    fn publish_config_drive(&mut self) -> Flow {
        if let Some(Outcome::ConfigDrive(download)) = self.outcome {
            self.job().config_drive = Some(Proto(download.clone()));
            return Continue(());
        }
        let spec = self.await_secret(self.facts.secrets.config_drive(&self.host))?;
        self.show(Shown::Publishing, "making the config drive");
        ask_image_service(ImageStep::PublishConfigDrive(spec))
    }

    pub fn await_secret<T>(&mut self, read: Result<T, String>) -> Flow<T> {
        let cause = match read {
            Ok(value) => return Continue(value),
            Err(cause) => cause,
        };
        let deadline = self.job().since + SECRET_PATIENCE;
        if self.facts.now >= deadline {
            return self.fail_job(cause);
        }
        self.show(Shown::Waiting, format!("waiting: {cause}"));
        self.show_deadline(deadline);
        Break(Next::Wait(deadline))
    }

    /// If the store is lost after this, the status in Kubernetes still warns that disks may have changed.
    fn await_record(&mut self) -> Flow {
        let checkpoint = Checkpoint::of(&self.host.status);
        if !self.host.is_from_kubernetes()
            || checkpoint.is_some() && checkpoint == self.host.inbox.recorded
        {
            return Continue(());
        }
        self.show(Shown::Waiting, "waiting for Kubernetes to record the state");
        Break(Next::Wait(self.facts.now + self.facts.timing.poll_interval))
    }

    fn withdraw(&mut self) -> Flow {
        if let Some(Outcome::Withdrawn) = self.outcome {
            return Continue(());
        }
        self.show(Shown::EjectingMedia, "withdrawing the boot medium");
        ask_image_service(ImageStep::Withdraw)
    }
}

/// Each change of the percentage is a write.
pub fn coarse(percent: u32) -> u32 {
    percent.min(100) / 2 * 2
}
