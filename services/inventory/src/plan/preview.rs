//! What would happen to a host: the real plan, run on a copy, where every step is supposed to work.
//!
//! Also supposed: the BMC is as the status says, the secrets are in order, there is a boot image,
//! and no other service keeps the host waiting.

use std::sync::Arc;
use std::time::SystemTime;

use rackwright_bmc::{BootSource, Persistence, Power, RaidProgress, Reading, Reset};
use rackwright_proto::agent::v1::task::Work;
use rackwright_proto::agent::v1::{Clean, CustomDeploy, Download, Report, Success, report};
use rackwright_proto::hardware::v1::{Hardware, Nic};
use rackwright_proto::image::v1::{BootMediumStatus, OsImagePhase, OsImageStatus};
use rackwright_proto::inventory::v1::{Consequence, Secret};
use rackwright_store::reconcile::Next;
use rackwright_store::{Key, Proto, Revision, Stored};
use uuid::Uuid;

use super::task::erased_by;
use super::{Facts, plan};
use crate::Timing;
use crate::agents::Call;
use crate::record::{Checkpoint, HostRecord, PowerRequest};
use crate::secrets::{SecretRecord, Secrets};
use crate::step::{BmcStep, ImageStep, Outcome, Sight, Step};

/// Several times what the longest way through all states takes.
const MOST_PLANS: u128 = 500;
/// From the range that is kept for documentation.
const SUPPOSED_MAC: &str = "00:00:5e:00:53:00";

struct Preview {
    host: HostRecord,
    facts: Facts,
    is_on: bool,
    consequences: Vec<Consequence>,
}

pub fn preview(
    mut host: HostRecord,
    rival: Option<String>,
    timing: Timing,
    now: SystemTime,
) -> Vec<Consequence> {
    let facts =
        Facts { secrets: suppose_secrets(&mut host), rival, ..Facts::at_start(now, timing) };
    // A power change that is under way is supposed to end well too.
    let change = host.work.power.take();
    let is_on = change.map_or(host.status.powered_on, |it| it.request == PowerRequest::On);
    let mut preview = Preview { host, facts, is_on, consequences: Vec::new() };
    preview.run();
    preview.consequences
}

/// Gives the host credentials, and takes away its need of any other secret.
fn suppose_secrets(host: &mut HostRecord) -> Secrets {
    let spec = &mut *host.spec;
    (spec.user_data, spec.network_data, spec.meta_data) = (None, None, None);
    spec.preprovisioning_network_data_name.clear();
    spec.image.iter_mut().for_each(|image| image.oci_auth_secret_name.clear());
    let Some(bmc) = &mut spec.bmc else { return Secrets::default() };
    bmc.ca_secret_name.clear();

    let data = ["username", "password"].map(|key| (key.into(), b"supposed".into())).into();
    let content = Proto(Secret { data, ..Secret::default() });
    let stored = Stored {
        key: Key::new(&host.metadata.namespace, &bmc.credentials_name),
        revision: Revision::default(),
        record: SecretRecord { content, ..SecretRecord::default() },
        cause: Default::default(),
    };
    Secrets([(bmc.credentials_name.clone(), Arc::new(stored))].into())
}

impl Preview {
    fn run(&mut self) {
        if self.host.has_skipped_reboot() {
            self.note("count the pending reboot as done, without rebooting");
        }
        let mut outcome = None;
        for round in 1..=MOST_PLANS {
            self.facts.random = Uuid::from_u128(round);
            let planned = plan(&self.host, &self.facts, outcome.take().as_ref());
            self.host = planned.record;
            match planned.next {
                Next::Do(step) => outcome = Some(self.suppose(step)),
                Next::Wait(until) if !self.suppose_replies() => self.facts.now = until,
                Next::Wait(_) => {}
                Next::Rest(_) | Next::Remove => break,
            }
        }
        let error = &self.host.status.error_message;
        if !error.is_empty() && !self.host.spec.paused {
            self.note(format!("report an error: {error}"));
        }
    }

    /// The gateway records the status and the agent does its task. Returns whether that is news.
    fn suppose_replies(&mut self) -> bool {
        let recorded = Checkpoint::of(&self.host.status);
        let is_news = std::mem::replace(&mut self.host.inbox.recorded, recorded) != recorded;
        let Some(token) = self.host.work.agent.as_ref().map(|agent| agent.token.clone()) else {
            return is_news;
        };
        let task = self.host.task().cloned();
        let report = task.as_ref().map(|task| {
            let success = Success { hardware: Some(self.hardware()), erasures: Vec::new() };
            Arc::new(Report {
                task_id: task.id.clone(),
                state: Some(report::State::Success(success)),
            })
        });
        let known = self.facts.call.as_ref();
        if known.is_some_and(|call| call.token == token && call.report == report) {
            return is_news;
        }
        self.facts.call = Some(Call { token, at: self.facts.now, report });
        if let Some(work) = task.and_then(|task| task.work) {
            self.note_task(work);
        }
        true
    }

    fn note_task(&mut self, work: Work) {
        let message = match work {
            Work::Inspect(_) => {
                self.note("inspect the hardware with the agent");
                return;
            }
            Work::Deploy(deploy) if deploy.clean_first => {
                "clean the disks, and write the image".into()
            }
            Work::Deploy(_) => "write the image".into(),
            Work::CustomDeploy(CustomDeploy { method, .. }) => {
                format!("run the custom deployment {method}")
            }
            Work::Clean(Clean { rules }) => {
                format!("clean the disks ({})", erased_by(rules.unwrap_or_default().erase()))
            }
        };
        self.note(message).erases = true;
    }

    fn suppose(&mut self, step: Step) -> Outcome {
        match step {
            Step::Bmc(step) => self.suppose_bmc(step),
            Step::Image(ImageStep::FindBootImage { .. }) => {
                Outcome::BootImage { configured: true, network_boot: true }
            }
            Step::Image(ImageStep::Fetch { .. }) => Outcome::Image(OsImageStatus {
                phase: OsImagePhase::Ready.into(),
                download: Some(Download::default()),
                ..OsImageStatus::default()
            }),
            Step::Image(ImageStep::PublishConfigDrive(_)) => {
                Outcome::ConfigDrive(Download::default())
            }
            Step::Image(ImageStep::PublishLiveIso(_)) => {
                self.facts.live_iso_offered = Some(self.facts.now);
                Outcome::BootMedium(BootMediumStatus::default())
            }
            Step::Image(ImageStep::PublishBootMedium { .. } | ImageStep::ReadBootMedium) => {
                Outcome::BootMedium(BootMediumStatus::default())
            }
            Step::Image(ImageStep::Withdraw) => Outcome::Withdrawn,
            Step::Image(ImageStep::WithdrawOffer) => Outcome::OfferWithdrawn,
            Step::Disconnect => Outcome::Disconnected,
        }
    }

    fn suppose_bmc(&mut self, step: BmcStep) -> Outcome {
        match step {
            BmcStep::Read => {
                let power = if self.is_on { Power::On } else { Power::Off };
                let path = self.host.system().map(|(_, path)| path).unwrap_or_default();
                let access = self.facts.secrets.access(&self.host);
                self.facts.sight = Some(Sight {
                    reading: Reading { path, power, health: None },
                    asked: self.facts.now,
                    at: self.facts.now,
                    stamp: access.map(|access| access.stamp).unwrap_or_default(),
                });
                Outcome::Read
            }
            BmcStep::ReadInventory => Outcome::Inventory(self.hardware().into()),
            BmcStep::ReadSystemUuid => Outcome::SystemUuid(Some(Uuid::max().to_string())),
            BmcStep::Reset(reset) => {
                let (message, is_on) = match reset {
                    Reset::On => ("power on", true),
                    Reset::SoftOff => ("shut down", false),
                    Reset::HardOff => ("cut the power", false),
                    Reset::SoftRestart | Reset::HardRestart => ("restart", true),
                };
                self.note(message).disrupts = true;
                (self.is_on, self.facts.sight) = (is_on, None);
                Outcome::ResetAccepted
            }
            BmcStep::InsertMedia { .. } => {
                self.note("insert a virtual CD");
                Outcome::MediaChanged
            }
            BmcStep::EjectMedia => {
                self.note("eject the virtual CD");
                Outcome::MediaChanged
            }
            BmcStep::SetBoot(source, ..) => {
                self.note(match source {
                    BootSource::Cd => "set it to boot from the virtual CD",
                    BootSource::Disk => "set it to boot from its disk",
                    BootSource::Pxe | BootSource::Http(_) => "set it to boot from the network",
                });
                Outcome::BootSet(Persistence::Continuous)
            }
            BmcStep::SetSecureBoot(on) => {
                self.note(if on {
                    "turn secure boot on"
                } else {
                    "turn secure boot off, if it is on"
                });
                Outcome::SecureBootSet { changed: false }
            }
            BmcStep::AttachDataImage { url } => {
                self.note("attach the data image");
                Outcome::DataImageAttached { url }
            }
            BmcStep::DetachDataImage { url } => {
                self.note("detach the data image");
                Outcome::DataImageDetached { url }
            }
            asked @ BmcStep::CheckRaid { .. } => Outcome::RaidPossible { asked },
            BmcStep::AdvanceRaid { layout, .. } => {
                let building = self.note("build the RAID volumes, unless they match already");
                (building.disrupts, building.erases) = (true, true);
                Outcome::Raid { layout, progress: RaidProgress::Done }
            }
        }
    }

    fn hardware(&self) -> Hardware {
        self.host.status.hardware.clone().unwrap_or_else(|| {
            let boot_mac =
                Some(self.host.spec.boot_mac_address.as_str()).filter(|it| !it.is_empty());
            let nic = Nic { mac: boot_mac.unwrap_or(SUPPOSED_MAC).into(), ..Nic::default() };
            Hardware { nics: vec![nic], ..Hardware::default() }
        })
    }

    fn note(&mut self, message: impl Into<String>) -> &mut Consequence {
        let message = message.into();
        if self.consequences.last().is_none_or(|last| last.message != message) {
            self.consequences.push(Consequence { message, disrupts: false, erases: false });
        }
        let last = self.consequences.len() - 1;
        &mut self.consequences[last]
    }
}
