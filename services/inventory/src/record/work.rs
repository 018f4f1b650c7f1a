//! The part of a host's record that the plan keeps for itself.

use std::time::SystemTime;

use rackwright_proto::inventory::v1::Image;
use rackwright_proto::maintenance::v1::Disruption;
use rackwright_store::Proto;
use serde::{Deserialize, Serialize};

use super::{Agent, Job, Stage};

/// What the plan needs to go on after a restart.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Work {
    pub binding: Option<Binding>,
    /// The [`crate::secrets::Access::stamp`] that the BMC last accepted.
    pub verified: Option<String>,
    /// The machine's own MACs, once it is about to be booted. Empty if its BMC lists none.
    pub macs: Option<Vec<String>>,
    /// What an IPMI BMC gives in place of MACs.
    pub system_uuid: Option<String>,
    /// The CPU architecture that the BMC gave along with the MACs.
    pub architecture: String,
    pub doubt: Option<Doubt>,
    /// A user has said that this is the right machine, whatever its BMC lists.
    pub vouched_for: bool,
    pub failure: Option<Failure>,
    /// Boxed, since most hosts of a fleet have none.
    pub job: Option<Box<Job>>,
    pub agent: Option<Agent>,
    /// A job may have a medium on offer in the machine's name. Saved before that is published.
    pub has_job_offer: bool,
    pub power: Option<PowerChange>,
    /// The edition for which the power state was last checked.
    pub power_checked: u64,
    /// The last reboot that a maintenance window ordered.
    pub window_reboot: Option<WindowReboot>,
    /// The last time that a user took the host down.
    pub disruption: Option<Proto<Disruption>>,
    /// The BMC forgets the boot source after each boot, so it is set before each power-on.
    pub renews_boot: bool,
    /// A job has cut the power to boot something else, so giving up means tidying up.
    pub taken_over: bool,
    /// The disks may hold something that cleaning should erase.
    pub dirty: bool,
    /// The edition that the keepers were last asked about.
    pub asked_edition: u64,
    /// The ID of the last boot at a gate for which the host has been off.
    pub powered_off_for: String,
    pub bmc_absence: Option<BmcAbsence>,
    /// The host is or was fenced, and has not run since. Its next power-on waits for nobody.
    pub fenced: bool,
    pub raid: Option<RaidChange>,
    /// The inventory was taken here, and no RAID volume has been changed since.
    pub inspected_since_raid: bool,
    /// `status.completed_reboots` as the plan left it. Any others were put there by adoption.
    pub accounted_reboots: Vec<String>,
    pub data_image: DataImageWork,
    /// What `status.provisioning_fail_count` counts the failures of.
    pub failed_payload: Option<Box<Payload>>,
}

/// What is installed on a host: an image, a custom deployment, or both.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Payload {
    /// Without a URL if there is none.
    pub image: Proto<Image>,
    pub custom_method: String,
}

/// A change of hardware RAID. It outlasts a failed job, so that the next one does not boot again.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct RaidChange {
    /// A request is on its way, or was when the service stopped.
    pub in_flight: bool,
    /// The volumes may no longer be those of the inventory.
    pub changed: bool,
    pub boot: RaidBoot,
}

/// The boot at which a controller carries out what it was asked.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub enum RaidBoot {
    #[default]
    NotAsked,
    PoweringOff,
    PoweringOn,
    Done {
        at: SystemTime,
    },
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct DataImageWork {
    /// A URL that was sent to the BMC, and not confirmed.
    pub unconfirmed_url: String,
    /// Nothing more is tried before the coming power-on.
    pub settled: bool,
    /// Failures before the coming power-on.
    pub failures: u32,
    pub retry_at: Option<SystemTime>,
}

/// A BMC that does not answer while its host is held at a gate.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct BmcAbsence {
    pub retry_at: SystemTime,
    pub cause: String,
}

/// The machine that a host was registered as.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Binding {
    pub address: String,
    pub system_path: String,
}

/// Why the machine may not be the intended one, and what was wanted at the time.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Doubt {
    pub message: String,
    pub boot_mac: String,
    pub last_retry: Option<String>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    /// `None` waits for a change.
    pub retry_at: Option<SystemTime>,
    /// The [`crate::secrets::Secrets::inputs`] that failed. Other inputs are tried at once.
    pub inputs: String,
    /// The error stays in the status until the job gets past this.
    pub stage: Option<Stage>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct PowerChange {
    pub request: PowerRequest,
    /// When the BMC accepted the request. Without this, it may or may not have been sent.
    pub accepted: Option<SystemTime>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum PowerRequest {
    On,
    SoftOff,
    HardOff,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct WindowReboot {
    pub id: String,
    pub stage: RebootStage,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum RebootStage {
    PoweringOff,
    Off { since: SystemTime },
    Finished,
}

impl Work {
    /// What is left when a host starts over.
    pub fn afresh(&self) -> Self {
        Self { has_job_offer: self.has_job_offer, ..Self::default() }
    }
}

impl PowerChange {
    pub fn is_shutdown_under_way(&self) -> bool {
        self.request == PowerRequest::SoftOff && self.accepted.is_some()
    }
}
