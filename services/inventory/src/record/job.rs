//! A host's job, and the agent that it boots.

use std::time::SystemTime;

use rackwright_proto::agent::v1::{Download, Progress, Task};
use rackwright_proto::inventory::v1::Image;
use rackwright_store::Proto;
use serde::{Deserialize, Serialize};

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
    /// [`super::Work::dirty`] before the task was handed out.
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
