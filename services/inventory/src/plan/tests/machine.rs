//! A server: its BMC, its firmware's choice of what to boot, and its RAID controller.

use std::time::SystemTime;

use rackwright_bmc::{BootMode, BootSource, Persistence, RaidProgress, Reset};
use rackwright_faults::{Effect, Trial};
use rackwright_proto::agent::v1::Task;
use rackwright_proto::hardware::v1::{Cpu, Disk, Erasure, Hardware, HardwareRaidVolume, Nic};

use super::agent::Agent;
use super::world::{MAC, MINUTE, UUID};
use crate::step::{BmcStep, FaultKind, Outcome};

pub const MEDIUM: &str = "http://192.0.2.1/medium/";

pub type Failed = (FaultKind, &'static str);

#[derive(Clone, Default)]
pub struct Machine {
    pub trial: Trial,
    pub on: bool,
    pub media: Option<String>,
    /// What iPXE would be given in its name.
    pub on_network: Option<String>,
    pub data_images: Vec<String>,
    pub boot: Option<(BootSource, Persistence)>,
    boot_set_at: Option<SystemTime>,
    pub legacy: bool,
    pub secure_boot: bool,
    pub raid: Controller,
    pub architecture: String,
    /// What its agent reports of each cleaning.
    pub erasures: Vec<Erasure>,

    /// The medium that it booted from, if not its disk.
    pub booted: Option<String>,
    pub booted_securely: bool,
    pub data_at_boot: Vec<String>,
    pub boots: u32,
    pub boots_since_write: u32,
    /// Boots of what a user runs: an installed system or a live ISO.
    pub system_boots: u32,
    pub has_system: bool,
    /// Writes and cleanings, finished or not.
    pub disk_tasks: u32,
    pub resets: Vec<Reset>,
    pub bmc_writes: u32,
    pub writes: u32,
    pub cleans: u32,
    pub last_task: Option<Task>,
    pub agent: Option<Agent>,

    pub unreachable: bool,
    pub ignores_soft_off: bool,
    pub ignores_resets: bool,
    pub refuses_resets: bool,
    pub forgets_boot: bool,
    pub never_boots: bool,
    pub refuses_tasks: bool,
    pub fails_writes: bool,
    /// Its tasks stay at this percentage.
    pub stalls_at: Option<u32>,
    /// Its BMC lists no MAC and no UUID.
    pub is_nameless: bool,
    /// What its BMC lists in place of the MAC that the agent finds.
    pub listed_mac: Option<&'static str>,
    /// A second port that the agent finds.
    pub onboard_mac: Option<&'static str>,
    pub locks_secure_boot: bool,
    pub data_image_fault: Option<FaultKind>,
}

#[derive(Clone, Default)]
pub struct Controller {
    pub volumes: Vec<HardwareRaidVolume>,
    pub writes: u32,
    pub waits_for_boot: bool,
    /// Looks for which it goes on asking for a boot, after one.
    pub boot_lag: u32,
    pending: Option<Vec<HardwareRaidVolume>>,
    /// Looks until the pending change is made, once it has begun.
    countdown: Option<u32>,
}

impl Machine {
    pub fn obey(&mut self, step: &BmcStep, ipmi: bool, now: SystemTime) -> Result<Outcome, Failed> {
        use BmcStep::*;
        if ipmi && !matches!(step, Read | ReadSystemUuid | Reset(_) | SetBoot(..)) {
            return Err((FaultKind::Refused, "IPMI cannot do this"));
        }
        self.bmc_writes +=
            u32::from(!matches!(step, Read | ReadSystemUuid | ReadInventory | CheckRaid { .. }));
        Ok(match step {
            Read => Outcome::Read,
            ReadSystemUuid => Outcome::SystemUuid((!self.is_nameless).then(|| UUID.into())),
            ReadInventory => {
                let mut hardware = self.hardware("from the BMC");
                hardware.nics = vec![nic(self.listed_mac.unwrap_or(MAC))];
                hardware.nics.retain(|_| !self.is_nameless);
                Outcome::Inventory(hardware.into())
            }
            Reset(_) if self.refuses_resets => return Err((FaultKind::Refused, "not now")),
            Reset(reset) => {
                if ipmi && self.boot_set_at.is_some_and(|at| now > at + MINUTE) {
                    self.boot = None;
                }
                self.reset(*reset);
                Outcome::ResetAccepted
            }
            SetBoot(source, persistence, mode) => {
                let granted =
                    if self.forgets_boot || ipmi { Persistence::Once } else { *persistence };
                (self.boot, self.boot_set_at) = (Some((source.clone(), granted)), Some(now));
                self.legacy = *mode == BootMode::Legacy;
                Outcome::BootSet(granted)
            }
            SetSecureBoot(_) if self.locks_secure_boot => {
                return Err((FaultKind::Refused, "secure boot is locked"));
            }
            SetSecureBoot(on) => Outcome::SecureBootSet {
                changed: std::mem::replace(&mut self.secure_boot, *on) != *on,
            },
            InsertMedia { url } => {
                (self.media, self.data_images) = (Some(url.clone()), Vec::new());
                Outcome::MediaChanged
            }
            EjectMedia => {
                (self.media, self.data_images) = (None, Vec::new());
                Outcome::MediaChanged
            }
            AttachDataImage { url } => {
                self.data_image_fault.map_or(Ok(()), |kind| Err((kind, "no such ISO")))?;
                self.data_images.retain(|it| it != url);
                self.data_images.push(url.clone());
                Outcome::DataImageAttached { url: url.clone() }
            }
            DetachDataImage { url } => {
                self.data_images.retain(|it| it != url);
                Outcome::DataImageDetached { url: url.clone() }
            }
            CheckRaid { layout, .. } => {
                require_drives(&layout.volumes)?;
                Outcome::RaidPossible { asked: step.clone() }
            }
            AdvanceRaid { layout, may_delete } => Outcome::Raid {
                layout: layout.clone(),
                progress: self.raid.advance(&layout.volumes, *may_delete, &self.trial)?,
            },
        })
    }

    fn reset(&mut self, reset: Reset) {
        self.resets.push(reset);
        match reset {
            _ if self.ignores_resets => {}
            Reset::SoftOff if self.ignores_soft_off => {}
            Reset::SoftOff | Reset::HardOff => self.cut_power(),
            Reset::On if self.on => {}
            Reset::On | Reset::SoftRestart | Reset::HardRestart => self.start(),
        }
    }

    fn start(&mut self) {
        let medium = match &self.boot {
            Some((BootSource::Cd, _)) => self.media.clone(),
            Some((BootSource::Pxe, _)) => self.on_network.clone(),
            Some((BootSource::Http(url), _)) => Some(url.clone()),
            Some((BootSource::Disk, _)) | None => None,
        };
        let is_barred =
            |url: &String| self.never_boots || self.secure_boot && url.starts_with(MEDIUM);
        (self.on, self.booted) = (true, medium.filter(|url| !is_barred(url)));
        self.agent = self.booted.as_ref().and_then(|url| url.strip_prefix(MEDIUM)).map(Agent::new);
        self.system_boots +=
            u32::from(self.booted.as_ref().map_or(self.has_system, |_| self.agent.is_none()));
        self.trial.effect(Effect::Reboot, "the server");
        self.boot.take_if(|(_, persistence)| *persistence == Persistence::Once);
        (self.booted_securely, self.data_at_boot) = (self.secure_boot, self.data_images.clone());
        self.boots += 1;
        self.boots_since_write += 1;
        if self.raid.pending.is_some() {
            self.raid.countdown = Some(self.raid.boot_lag + 1);
        }
    }

    pub fn cut_power(&mut self) {
        (self.on, self.booted, self.agent) = (false, None, None);
    }

    pub fn hardware(&self, hostname: &str) -> Hardware {
        let disk = |it: &HardwareRaidVolume| Disk { name: it.name.clone(), ..Disk::default() };
        Hardware {
            hostname: hostname.into(),
            cpu: Some(Cpu { arch: self.architecture.clone(), ..Cpu::default() }),
            nics: [MAC].into_iter().chain(self.onboard_mac).map(nic).collect(),
            disks: self.raid.volumes.iter().map(disk).collect(),
            ..Hardware::default()
        }
    }
}

fn nic(mac: &str) -> Nic {
    Nic { mac: mac.into(), ..Nic::default() }
}

fn require_drives(wanted: &[HardwareRaidVolume]) -> Result<(), Failed> {
    if wanted.iter().any(|volume| volume.level == "6") {
        return Err((FaultKind::Refused, "too few drives"));
    }
    Ok(())
}

impl Controller {
    /// Deletes in one round, and creates in the next.
    fn advance(
        &mut self,
        wanted: &[HardwareRaidVolume],
        may_delete: bool,
        trial: &Trial,
    ) -> Result<RaidProgress, Failed> {
        require_drives(wanted)?;
        match (&mut self.countdown, &self.pending) {
            (Some(1), _) => {
                (self.volumes, self.countdown) = (self.pending.take().unwrap(), None);
                return Ok(RaidProgress::Working);
            }
            (Some(looks), _) => {
                *looks -= 1;
                return Ok(RaidProgress::NeedsBoot);
            }
            (None, Some(_)) => return Ok(RaidProgress::NeedsBoot),
            (None, None) => {}
        }
        let kept: Vec<_> = self.volumes.iter().filter(|it| wanted.contains(it)).cloned().collect();
        self.pending = Some(match kept == self.volumes {
            false if !may_delete => return Err((FaultKind::Refused, "a volume would have to go")),
            false => kept,
            true if kept == wanted => return Ok(RaidProgress::Done),
            true => wanted.to_vec(),
        });
        let (old, new) = (&self.volumes, self.pending.as_ref().unwrap());
        for (effect, these, those) in [(Effect::Wipe, old, new), (Effect::Creation, new, old)] {
            these
                .iter()
                .filter(|it| !those.contains(it))
                .for_each(|it| trial.effect(effect, &it.name));
        }
        self.writes += 1;
        if self.waits_for_boot {
            return Ok(RaidProgress::NeedsBoot);
        }
        self.countdown = Some(1);
        Ok(RaidProgress::Working)
    }
}
