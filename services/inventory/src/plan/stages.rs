//! What each stage of a job does. A stage continues once it is done.

use std::ops::ControlFlow::{Break, Continue};
use std::time::Duration;

use prost::Message;
use rackwright_bmc::{BootSource, Persistence};
use rackwright_proto::hardware::v1::Hardware;
use rackwright_proto::image::v1::{OsImagePhase, OsImageSpec};
use rackwright_proto::inventory::v1::Step as Shown;
use rackwright_store::Proto;
use rackwright_store::reconcile::Next;

use super::Flow;
use super::draft::{Draft, ask_bmc, ask_image_service};
use crate::record::{Checkpoint, Job, PowerRequest, Purpose, Stage};
use crate::step::{BmcStep, ImageStep, Outcome};

/// Secrets often arrive a little after their host, which is no error.
const SECRET_PATIENCE: Duration = Duration::from_mins(5);
/// Far beyond any real machine, and well within a gRPC message.
const LARGEST_INVENTORY: usize = 256 << 10;

impl Draft<'_> {
    pub fn run_stage(&mut self, stage: Stage) -> Flow {
        match stage {
            Stage::ReadInventory => self.read_inventory(),
            Stage::FetchImage => self.fetch_image(),
            Stage::PublishConfigDrive => self.publish_config_drive(),
            Stage::Identify => self.identify(),
            Stage::AwaitRecord => self.await_record(),
            Stage::PublishBootMedium => self.publish_boot_medium(),
            Stage::Halt | Stage::EjectMedia | Stage::BootFromDisk if !self.host.work.taken_over => {
                Continue(())
            }
            Stage::Halt if self.host.spec.disable_power_off => Continue(()),
            Stage::PowerOff | Stage::Halt => self.drive_power(PowerRequest::HardOff),
            Stage::InsertMedia => self.insert_media(),
            Stage::BootFromMedia if self.job().purpose == Purpose::BootLiveIso => {
                self.boot_from(BootSource::Cd)
            }
            Stage::BootFromMedia => {
                self.set_boot(BootSource::Cd, Persistence::Once).map_continue(drop)
            }
            Stage::Start if !self.host.spec.online => Continue(()),
            Stage::PowerOn | Stage::Start => self.drive_power(PowerRequest::On),
            Stage::AwaitAgent => self.await_agent(),
            Stage::RunTask => self.run_task(),
            Stage::EjectMedia | Stage::BootFromDisk if !self.host.has_virtual_media() => {
                Continue(())
            }
            Stage::EjectMedia => self.eject_media(),
            Stage::BootFromDisk => self.boot_from(BootSource::Disk),
            Stage::Withdraw => self.withdraw(),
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
        Continue(())
    }

    fn fetch_image(&mut self) -> Flow {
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
        let next_look = self
            .facts
            .image_asked
            .filter(|asked| *asked >= since)
            .map(|asked| Self::next_look(since, asked));
        if let Some(later) = next_look.filter(|at| self.facts.now < *at) {
            return Break(Next::Wait(later));
        }
        let image = self.job().image.0.clone();
        let spec = OsImageSpec {
            url: image.url,
            checksum: image.checksum,
            checksum_type: image.checksum_type,
            format: image.format,
        };
        ask_image_service(ImageStep::Fetch(spec))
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

    fn insert_media(&mut self) -> Flow {
        if let Some(Outcome::MediaChanged) = self.outcome {
            return Continue(());
        }
        self.show(Shown::InsertingMedia, "inserting the virtual CD");
        let url = match &self.host.work.agent {
            Some(agent) => agent.medium_url.clone(),
            None => self.job().image.url.clone(),
        };
        ask_bmc(BmcStep::InsertMedia { url })
    }

    fn boot_from(&mut self, source: BootSource) -> Flow {
        self.host.work.renews_boot =
            self.set_boot(source, Persistence::Continuous)? == Persistence::Once;
        Continue(())
    }

    pub fn set_boot(&mut self, source: BootSource, persistence: Persistence) -> Flow<Persistence> {
        if let Some(Outcome::BootSet(granted)) = self.outcome {
            return Continue(*granted);
        }
        let name = if source == BootSource::Cd { "the virtual CD" } else { "its disk" };
        self.show(Shown::SettingBoot, format!("setting the host to boot from {name}"));
        ask_bmc(BmcStep::SetBoot(source, persistence))
    }

    fn eject_media(&mut self) -> Flow {
        if let Some(Outcome::MediaChanged) = self.outcome {
            return Continue(());
        }
        self.show(Shown::EjectingMedia, "ejecting the virtual CD");
        ask_bmc(BmcStep::EjectMedia)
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
