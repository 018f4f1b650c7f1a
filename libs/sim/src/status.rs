//! What an observer sees of a server.

use serde::{Deserialize, Serialize};

use crate::RedfishWrite;

/// A server at one moment. `/sim/hosts` serves a list of these.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Status {
    /// Such as `host-0`.
    pub name: String,
    /// Its power state.
    pub power: Power,
    /// What it runs.
    pub running: Running,
    /// Why this boot did not start the agent, if it was not meant to boot from a disk.
    pub boot_note: Option<String>,
    /// Whether there is a medium in the virtual CD drive.
    pub media_inserted: bool,
    /// Sessions that have neither logged out nor expired.
    pub open_sessions: usize,
    /// What has happened so far.
    #[serde(flatten)]
    pub counts: Counts,
}

/// Redfish's `PowerState`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Power {
    #[default]
    Off,
    PoweringOn,
    On,
    PoweringOff,
}

/// What a server's processors are busy with.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Running {
    /// It is off.
    #[default]
    Nothing,
    /// It is yet to boot.
    Firmware,
    /// Rackwright's agent, from the virtual CD or the network.
    Agent,
    /// Anything else from there.
    LiveIso,
    /// Whatever is on its first disk with a boot signature.
    OperatingSystem,
    /// It found nothing to boot, or what it booted has stopped.
    Halted,
}

/// What has happened to a server since its rack started.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    /// Redfish requests with its user name or a token of its BMC, answered or not.
    pub requests: u64,
    /// Sessions opened.
    pub logins: u64,
    /// Logins and Basic requests with a wrong password.
    pub failed_logins: u64,
    /// Power-ons and restarts.
    pub boots: u64,
    /// Power-offs. A restart is not one.
    pub power_offs: u64,
    /// Boots that started the agent.
    pub agent_boots: u64,
    /// Times that a disk was opened and then written to, be it only to erase it.
    pub disk_writes: u64,
    /// Those of them in which a boot sector was written.
    pub image_writes: u64,
    /// Bytes written to all its disks.
    pub disk_bytes_written: u64,
    /// Firmware updates that were accepted, whatever became of them.
    pub update_requests: u64,
    /// Firmware images that were written, to any part.
    pub flashes: u64,
    /// Those of them for the BIOS.
    pub bios_flashes: u64,
    /// Those for the BMC.
    pub bmc_flashes: u64,
    /// Those for the network adapter.
    pub nic_flashes: u64,
    /// Times that the BMC came back.
    pub bmc_restarts: u64,
    /// PATCHes of the BIOS settings, refused ones too.
    pub bios_patches: u64,
    /// Times that the BIOS attribute registry was served.
    pub registry_fetches: u64,
    /// Well-formed requests to change its power, whatever became of them.
    pub power_writes: u64,
    /// Likewise, to change its boot override.
    pub boot_writes: u64,
    /// To insert or eject media.
    pub media_writes: u64,
    /// To create or delete a RAID volume.
    pub volume_writes: u64,
    /// To switch secure boot.
    pub secure_boot_writes: u64,
    /// To change its BMC's password.
    pub password_changes: u64,
    /// Events that a subscriber took.
    pub events_delivered: u64,
    /// Events that were given up after the last try.
    pub events_lost: u64,
}

impl Counts {
    /// Requests to change its power, boot, media, volumes, secure boot, settings or firmware.
    pub fn writes(&self) -> u64 {
        self.power_writes
            + self.boot_writes
            + self.media_writes
            + self.volume_writes
            + self.secure_boot_writes
            + self.bios_patches
            + self.update_requests
    }

    pub(crate) fn note(&mut self, write: RedfishWrite) {
        use RedfishWrite::*;
        *match write {
            PowerOn | PowerOff | Restart => &mut self.power_writes,
            SetBoot => &mut self.boot_writes,
            InsertMedia | EjectMedia => &mut self.media_writes,
            CreateVolume | DeleteVolume => &mut self.volume_writes,
            SetSecureBoot => &mut self.secure_boot_writes,
            ChangePassword => &mut self.password_changes,
            SetBios | UpdateFirmware | RestartBmc | Subscribe | Unsubscribe => return,
        } += 1;
    }
}
