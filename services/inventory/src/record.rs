//! A host as it is stored.

use std::collections::BTreeMap;
use std::time::SystemTime;

use rackwright_bmc::{Address, Protocol};
use rackwright_proto::agent::v1::{Download, Progress, Task};
use rackwright_proto::inventory::v1::{
    GateAnswer, HostSpec, HostState, HostStatus, Image, Reboot, StartUpdateResponse,
};
use rackwright_proto::maintenance::v1::Disruption;
use rackwright_proto::meta::v1::{Metadata, Origin};
use rackwright_store::{Key, Proto, Record, Resource};
use serde::{Deserialize, Serialize};

use crate::{rivals, secrets};

/// RPCs fill `metadata`, `spec` and `inbox`. Adoption aside, only the plan writes `status` and `work`.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct HostRecord {
    pub metadata: Proto<Metadata>,
    pub spec: Proto<HostSpec>,
    pub inbox: Inbox,
    pub status: Proto<HostStatus>,
    pub work: Work,
}

/// What callers have told the host, beyond its spec.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Inbox {
    /// Counts the changes and orders that deserve a fresh look, even during a back-off.
    pub edition: u64,
    /// The admission rules that the spec breaks. Kubernetes has stored it all the same.
    pub violations: Vec<String>,
    /// What the host's status in Kubernetes says.
    pub recorded: Option<Checkpoint>,
    /// The latest reboots ordered by RPC.
    pub reboots: Vec<Proto<Reboot>>,
    /// The IDs of the latest retries.
    pub retries: Vec<String>,
    /// Set by adoption in the middle of a write or erase, and cleared by a retry.
    pub awaits_retry: bool,
    /// The record came out of a backup. Nothing but a retry clears this.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub restored: bool,
    /// The last word of each gate's keeper.
    pub answers: BTreeMap<String, Proto<GateAnswer>>,
    /// The last firmware image that was sent to the BMC.
    pub update: Option<UpdateOrder>,
    /// The ID of the last update for which the BMC was restarted.
    pub bmc_restarted_for: String,
    pub bmc_resets: crate::grpc::BmcResets,
    /// The era in which the gateway last sent the host. Only replicas write this and what follows.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub heard_in: Option<String>,
    /// The site that still has the host, though its label names another.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub former_site: Option<String>,
    /// The lead has found its site without a replica.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub unserved: bool,
    /// The lead has granted the turn that it wants.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub turn_granted: bool,
    /// The IDs of the updates before [`Self::update`], which a replica that was paused may yet send.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub earlier_updates: Vec<String>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct UpdateOrder {
    pub id: String,
    pub tasks_before: Vec<String>,
    pub result: Proto<StartUpdateResponse>,
}

/// One run of an operation that touches disks.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Checkpoint {
    Preparing,
    Provisioning { started: i64 },
    Deprovisioning { started: i64 },
}

/// What the plan needs to go on after a restart.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Work {
    pub binding: Option<Binding>,
    /// The [`secrets::Access::stamp`] that the BMC last accepted.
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
    pub job: Option<Job>,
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
    pub failed_payload: Option<Payload>,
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
    /// The [`secrets::Secrets::inputs`] that failed. Other inputs are tried at once.
    pub inputs: String,
    /// The error stays in the status until the job gets past this.
    pub stage: Option<Stage>,
}

/// A fixed sequence of stages, and how far it has come.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Job {
    pub purpose: Purpose,
    pub stage: Stage,
    pub since: SystemTime,
    /// The image as it was when the job began.
    pub image: Proto<Image>,
    pub cached_image: Option<Proto<Download>>,
    pub config_drive: Option<Proto<Download>>,
    /// Once saved, this is what the agent is told to do.
    pub task: Option<Proto<Task>>,
    /// [`Work::dirty`] before the task was handed out.
    pub was_dirty: bool,
    /// The custom deployment as it was when the job began.
    #[serde(default)]
    pub custom_method: String,
    #[serde(default)]
    pub turn: Turn,
    /// It had to wait for its turn, and its URLs have aged meanwhile.
    #[serde(default)]
    pub was_delayed: bool,
    #[serde(default)]
    pub launch: Launch,
    /// A cleaning's latest progress, and when that was news.
    pub progress: Option<(Proto<Progress>, SystemTime)>,
}

/// A job's place under `--provisioning-limit`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Turn {
    #[default]
    Unneeded,
    Wanted {
        since: SystemTime,
    },
    Held,
}

/// How a job gets its host to boot what it has set up.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub enum Launch {
    #[default]
    PowerOn,
    /// The host was left running, as `disablePowerOff` demands.
    Restart,
    /// Saved before the restart is sent.
    Restarted { at: SystemTime },
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Purpose {
    InspectByBmc,
    InspectByAgent,
    /// Verifies that a provisioned host can take its next image, while its present one is still there.
    CheckNextImage,
    BuildRaid,
    Deploy,
    BootLiveIso,
    Clean,
    /// Leaves the host off, with empty virtual drives.
    Release,
}

/// Every job takes its stages in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Stage {
    ReadInventory,
    AwaitBootImage,
    FetchImage,
    CheckNextInstall,
    PublishConfigDrive,
    Identify,
    AwaitRecord,
    AdvanceRaid,
    AwaitTurn,
    RenewImage,
    RenewConfigDrive,
    PublishBootMedium,
    PublishLiveIso,
    PowerOff,
    SecureBootForMedia,
    InsertMedia,
    BootFromMedia,
    PowerOn,
    AwaitAgent,
    RunTask,
    Halt,
    EjectMedia,
    BootFromDisk,
    SecureBootForDisk,
    Withdraw,
    Restart,
    Start,
}

/// One boot of the agent. It outlasts a job, so that the next one need not boot again.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Agent {
    pub token: String,
    pub issued: SystemTime,
    pub medium_url: String,
    pub has_called: bool,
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

impl HostRecord {
    pub fn key(&self) -> Key {
        Key::of(&self.metadata)
    }

    pub fn is_from_kubernetes(&self) -> bool {
        self.metadata.origin() == Origin::Kubernetes
    }

    pub fn is_deleted(&self) -> bool {
        self.metadata.delete_time.is_some()
    }

    /// Whether it has neither an operating system nor a part of one.
    pub fn holds_nothing(&self) -> bool {
        !self.work.dirty && !self.is_installed()
    }

    pub fn is_installed(&self) -> bool {
        matches!(self.status.state(), HostState::Provisioned | HostState::ExternallyProvisioned)
    }

    pub fn address(&self) -> &str {
        self.spec.bmc.as_ref().map_or("", |bmc| &bmc.address)
    }

    /// The address that the host was registered at, or until then the one in its spec.
    pub fn bound_address(&self) -> Option<Address> {
        self.work.binding.as_ref().map_or(self.address(), |binding| &binding.address).parse().ok()
    }

    /// The endpoint of the host's BMC and its system there, which is empty until it is known.
    pub fn system(&self) -> Option<(String, String)> {
        let (binding, address) = (self.work.binding.as_ref(), self.bound_address()?);
        let Protocol::Redfish(redfish) = address.protocol() else { return None };
        let path = binding.map(|binding| &binding.system_path).or(redfish.system_path.as_ref());
        Some((redfish.endpoint.clone(), path.cloned().unwrap_or_default()))
    }

    /// Whether a job or firmware work is under way.
    pub fn holds_bmc(&self) -> bool {
        self.work.job.is_some() || self.held_for().is_some()
    }

    /// Whether it is registered at its present address, and neither paused nor detached.
    pub fn may_call_bmc(&self) -> bool {
        self.work.binding.as_ref().is_some_and(|binding| binding.address == self.address())
            && !self.spec.paused
            && self.spec.detach.is_none()
    }

    pub fn turn(&self) -> Turn {
        self.work.job.as_ref().map_or(Turn::Unneeded, |job| job.turn)
    }

    /// Whether the record alone shows that it has a turn, as it does among replicas.
    pub fn has_saved_turn(&self) -> bool {
        match self.turn() {
            Turn::Unneeded => false,
            Turn::Wanted { .. } => self.inbox.turn_granted,
            Turn::Held => true,
        }
    }

    /// What the agent should be doing.
    pub fn task(&self) -> Option<&Task> {
        self.work.job.as_ref()?.task.as_deref()
    }

    /// The host's reboots and holds, wherever they were ordered.
    pub fn reboots(&self) -> impl Iterator<Item = &Reboot> {
        self.spec.reboots.iter().chain(self.inbox.reboots.iter().map(|reboot| &reboot.0))
    }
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

impl Checkpoint {
    pub fn of(status: &HostStatus) -> Option<Self> {
        let history = status.history.unwrap_or_default();
        match status.state() {
            HostState::Preparing => Some(Self::Preparing),
            HostState::Provisioning => {
                Some(Self::Provisioning { started: history.provision?.start_time?.seconds })
            }
            HostState::Deprovisioning => {
                Some(Self::Deprovisioning { started: history.deprovision?.start_time?.seconds })
            }
            _ => None,
        }
    }
}

impl Record for HostRecord {
    const KIND: &'static str = "host";

    fn distrust(&mut self) {
        crate::restored::distrust(self);
    }

    fn terms(&self) -> Vec<String> {
        secrets::used_by(self)
            .map(|key| secrets::term(&key))
            .chain(rivals::terms(self))
            .chain(crate::reach::term(self))
            .collect()
    }
}

impl Resource for HostRecord {
    fn metadata(&self) -> &Metadata {
        &self.metadata
    }

    fn metadata_mut(&mut self) -> &mut Metadata {
        &mut self.metadata
    }
}
