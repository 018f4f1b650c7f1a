//! A host as it is stored.

use std::collections::BTreeMap;
use std::time::SystemTime;

use rackwright_bmc::{Address, Protocol, Trust};
use rackwright_proto::agent::v1::{Download, Task};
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
    /// The last word of each gate's keeper.
    pub answers: BTreeMap<String, Proto<GateAnswer>>,
    /// The last firmware image that was sent to the BMC.
    pub update: Option<UpdateOrder>,
    /// The ID of the last update for which the BMC was restarted.
    pub bmc_restarted_for: String,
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
    pub doubt: Option<Doubt>,
    /// A user has said that this is the right machine, whatever its BMC lists.
    pub vouched_for: bool,
    pub failure: Option<Failure>,
    pub job: Option<Job>,
    pub agent: Option<Agent>,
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
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Purpose {
    InspectByBmc,
    InspectByAgent,
    /// Verifies a provisioned host's next image, while its present one is still there.
    CheckNextImage,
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
    FetchImage,
    PublishConfigDrive,
    Identify,
    AwaitRecord,
    PublishBootMedium,
    PowerOff,
    InsertMedia,
    BootFromMedia,
    PowerOn,
    AwaitAgent,
    RunTask,
    Halt,
    EjectMedia,
    BootFromDisk,
    Withdraw,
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

    pub fn trust(&self) -> Trust {
        let unverified =
            self.spec.bmc.as_ref().is_some_and(|bmc| bmc.disable_certificate_verification);
        if unverified { Trust::Any } else { Trust::Verify }
    }

    pub fn address(&self) -> &str {
        self.spec.bmc.as_ref().map_or("", |bmc| &bmc.address)
    }

    /// The endpoint of the host's BMC and its system there, which is empty until it is known.
    pub fn system(&self) -> Option<(String, String)> {
        let binding = self.work.binding.as_ref();
        let address: Address =
            binding.map_or(self.address(), |binding| &binding.address).parse().ok()?;
        let Protocol::Redfish(redfish) = address.protocol() else { return None };
        let path = binding.map(|binding| &binding.system_path).or(redfish.system_path.as_ref());
        Some((redfish.endpoint.clone(), path.cloned().unwrap_or_default()))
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

impl PowerChange {
    pub fn is_shutdown_under_way(&self) -> bool {
        self.request == PowerRequest::SoftOff && self.accepted.is_some()
    }
}

impl Checkpoint {
    pub fn of(status: &HostStatus) -> Option<Self> {
        let history = status.history?;
        match status.state() {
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

    fn terms(&self) -> Vec<String> {
        secrets::used_by(self).map(|key| secrets::term(&key)).chain(rivals::terms(self)).collect()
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
