//! A host's firmware as it is stored. Only the plan writes anything but `metadata`.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::SystemTime;

use rackwright_proto::change::v1::AssignmentStatus;
use rackwright_proto::firmware::v1::{Component, Drift, Update, UpdateLog, Verdict};
use rackwright_proto::inventory::v1::Occasion;
use rackwright_proto::meta::v1::Metadata;
use rackwright_store::{Key, Proto, Record};
use serde::{Deserialize, Serialize};

pub const BMC: &str = "bmc";
pub const BIOS: &str = "bios";
/// Begins the passage ID of a visit that serves an assignment. Inventory keeps that ID with the hold,
/// so it tells even a service without its store that a flash unknown to Kubernetes may be under way.
pub const ASSIGNED_PASSAGE: &str = "assigned-";

/// What most hosts lack is boxed.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct FirmwareRecord {
    /// The host's.
    pub metadata: Proto<Metadata>,
    /// Unset until the BMC has been read.
    pub server: Option<Server>,
    pub components: Vec<Proto<Component>>,
    /// For each component, the image that it last took and the one that it is to take.
    pub flashes: Vec<Flash>,
    pub attempt: Option<Box<Attempt>>,
    pub repairs: Option<Repairs>,
    pub visit: Option<Box<Visit>>,
    /// What has been verified since the last visit began.
    pub achieved: Vec<String>,
    pub halt: Option<Halt>,
    pub assigned: Option<Box<Assigned>>,
    /// The host's last retry that was acted on.
    pub retry_id: String,
    /// Since when inventory has not known the host, without having told of its removal.
    pub missed_since: Option<SystemTime>,
    pub shown: Shown,
}

/// How far the host's assignment has come.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Assigned {
    pub work_id: String,
    pub progress: Progress,
    /// When it was first seen. No earlier reading counts.
    pub since: SystemTime,
    /// The components whose images have been fetched and verified.
    pub fetched: Vec<String>,
    pub status: Proto<AssignmentStatus>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum Progress {
    Unread,
    /// It is refused for now, or its images are being fetched.
    Checking,
    /// It waits for a visit.
    Accepted,
    /// Something may have reached the BMC.
    Begun,
    Done,
    Failed(String),
}

/// What a BMC last told, versions aside.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Server {
    pub vendor: String,
    pub model: String,
    pub can_update: bool,
    pub bios: Option<Bios>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Bios {
    pub values: Values,
    pub description: Description,
}

/// Which schema fits a BIOS, and what that was worked out from.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Description {
    pub schema: String,
    /// Names the registry: one for each model and BIOS version.
    pub registry: String,
    /// A digest of the settings' names.
    pub names: String,
    /// The settings that are in neither the values nor the schema.
    pub passwords: Vec<String>,
}

/// Names and values in one shared allocation. As a map they would take five times the memory.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Values(Arc<str>);

/// What the reports and the host show.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Shown {
    pub settings: Proto<Verdict>,
    pub updates: Proto<Verdict>,
    pub drift: Vec<Proto<Drift>>,
    pub log: Proto<UpdateLog>,
    pub unreachable: String,
    pub activity: String,
    pub deadline: Option<SystemTime>,
    pub settings_time: Option<SystemTime>,
    pub log_time: Option<SystemTime>,
}

/// One image's way into one component.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Flash {
    pub update: Proto<Update>,
    pub stage: Stage,
    pub since: SystemTime,
    /// When it first came into the log, in whole seconds.
    pub announced: Option<SystemTime>,
    pub failures: u32,
    /// It has been sent again after the BMC lost track of it.
    pub resent: bool,
    /// Set once the image may have reached the BMC.
    pub order: Option<Order>,
    /// What the BMC, or the image service, last had to say.
    pub message: String,
    /// It is an assignment's, and not the host's own.
    #[serde(default)]
    pub assigned: bool,
    /// That assignment has gone since.
    #[serde(default)]
    pub left_over: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Stage {
    Due,
    /// It is in the log, and waits for Kubernetes to have that.
    Announced,
    Sending,
    /// The BMC is at work.
    Running,
    /// It waits for a boot.
    Staged,
    /// The host or the BMC has restarted, or should, and the version is being watched.
    Verifying,
    Done,
    Failed,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Order {
    /// Empty for a flash that is known only from Kubernetes or a rollout, after the loss of the store.
    pub id: String,
    pub inventory_store: String,
    pub version_before: String,
    /// The BMC's task, until it has ended.
    pub task: String,
    /// The BMC has said that it took the image, so sending it again would flash it twice.
    pub confirmed: bool,
    pub bmc_restarted: bool,
    /// Since when it has been unknown whether the image arrived.
    pub in_doubt_since: Option<SystemTime>,
}

/// The wanted BIOS settings' way into the BIOS.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Attempt {
    /// A digest of what was wanted.
    pub wanted: String,
    pub sent: BTreeMap<String, String>,
    pub stage: AttemptStage,
    pub since: SystemTime,
    pub failures: u32,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum AttemptStage {
    Due,
    Staged,
    Verifying,
    Failed(String),
}

/// How often the same settings have been applied of late.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Repairs {
    pub wanted: String,
    pub count: u32,
    pub since: SystemTime,
}

/// One stay of a host at the gate. Nothing is written to a BMC outside one.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Visit {
    pub passage_id: String,
    pub venue: Venue,
    /// When something last moved on. Waits and readings count from here.
    pub progress_at: SystemTime,
    /// Why nothing more can be sent before a boot.
    pub blocked: Option<String>,
    pub boot: Option<Boot>,
    pub boots: u32,
    /// The last boot was only to get past `blocked`, with nothing staged.
    pub booted_idly: bool,
    /// That boot's self-test may not be over.
    pub settling: bool,
    /// A digest of what was wanted when it began.
    pub wanted: String,
    /// Nothing more is begun in it.
    pub closing: bool,
    /// A lost store began it, and what for is not known yet.
    #[serde(default)]
    pub inherited: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Venue {
    Preparing,
    PowerOn,
    Window,
}

/// A boot that has been asked for.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Boot {
    pub id: String,
    /// How often the window had rebooted by then.
    pub reboots_before: u32,
}

/// A visit that got nowhere.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Halt {
    pub message: String,
    /// A digest of what was wanted. Anything else deserves a new visit.
    pub wanted: String,
    /// The BMC may still be flashing, so no window may reboot the host.
    pub forbids_reboot: bool,
    /// The visit served an assignment.
    #[serde(default)]
    pub assigned: bool,
}

impl FirmwareRecord {
    pub fn key(&self) -> Key {
        Key::of(&self.metadata)
    }

    pub fn bios(&self) -> Option<&Bios> {
        self.server.as_ref()?.bios.as_ref()
    }

    pub fn version_of(&self, component: &str) -> Option<&str> {
        let known = self.components.iter().find(|known| known.component == component);
        known.map(|known| known.current_version.as_str()).filter(|version| !version.is_empty())
    }

    /// Only a stated version can tell.
    pub fn runs(&self, update: &Update) -> bool {
        self.version_of(&update.component) == Some(&update.version)
    }

    pub fn own_flashes(&self) -> impl Iterator<Item = &Flash> + Clone {
        self.flashes.iter().filter(|flash| !flash.assigned)
    }

    pub fn forbids_reboot(&self) -> bool {
        self.halt.as_ref().is_some_and(|halt| halt.forbids_reboot)
    }

    /// What the host shows as its error.
    pub fn failure(&self) -> Option<String> {
        self.stoppage().or_else(|| match &self.assigned.as_ref()?.progress {
            Progress::Failed(cause) => Some(cause.clone()),
            _ => None,
        })
    }

    /// Why work has stopped, if it has.
    pub fn stoppage(&self) -> Option<String> {
        let flashes = self.flashes.iter().filter(|flash| flash.stage == Stage::Failed);
        let mut causes: Vec<_> = flashes
            .map(|flash| format!("cannot update {}: {}", flash.update.component, flash.message))
            .collect();
        if let Some(Attempt { stage: AttemptStage::Failed(cause), .. }) = self.attempt.as_deref() {
            causes.push(cause.clone());
        }
        causes.extend(self.halt.as_ref().map(|halt| halt.message.clone()));
        (!causes.is_empty()).then(|| causes.join("; "))
    }
}

impl Progress {
    /// Whether it is being compared with the host.
    pub fn is_open(&self) -> bool {
        matches!(self, Self::Checking | Self::Accepted | Self::Begun)
    }

    pub fn has_begun(&self) -> bool {
        matches!(self, Self::Begun | Self::Done | Self::Failed(_))
    }
}

impl Visit {
    pub fn is_assigned(&self) -> bool {
        self.passage_id.starts_with(ASSIGNED_PASSAGE)
    }
}

impl Flash {
    pub fn new(update: &Update, stage: Stage, since: SystemTime) -> Self {
        let (update, message) = (Proto(update.clone()), String::new());
        Self {
            update,
            stage,
            since,
            announced: None,
            failures: 0,
            resent: false,
            order: None,
            message,
            assigned: false,
            left_over: false,
        }
    }

    pub fn is_of(&self, update: &Update) -> bool {
        (&self.update.component, &self.update.url) == (&update.component, &update.url)
    }

    /// Whether the BMC may be working on it, or holding it for a boot.
    pub fn is_in_flight(&self) -> bool {
        matches!(self.stage, Stage::Sending | Stage::Running | Stage::Staged | Stage::Verifying)
    }

    pub fn is_active(&self) -> bool {
        self.is_in_flight() && self.stage != Stage::Staged
    }

    pub fn is_adopted(&self) -> bool {
        self.order.as_ref().is_some_and(|order| order.id.is_empty())
    }
}

impl Values {
    const SEPARATOR: char = '\0';

    pub fn pack<'a>(values: impl Iterator<Item = (&'a String, &'a String)>) -> Self {
        let texts = values.flat_map(|(name, value)| [name, value]);
        let chars = texts.flat_map(|text| {
            text.chars().filter(|it| *it != Self::SEPARATOR).chain([Self::SEPARATOR])
        });
        Self(chars.collect::<String>().into())
    }

    /// `names` must be sorted.
    pub fn only(&self, names: &[&str]) -> Self {
        let mut kept = String::new();
        let named = self.iter().filter(|(name, _)| names.binary_search(name).is_ok());
        for text in named.take(names.len()).flat_map(|(name, value)| [name, value]) {
            kept.push_str(text);
            kept.push(Self::SEPARATOR);
        }
        Self(kept.into())
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        let mut texts = self.0.split(Self::SEPARATOR);
        std::iter::from_fn(move || Some((texts.next()?, texts.next()?)))
    }
}

impl From<Venue> for Occasion {
    fn from(venue: Venue) -> Self {
        match venue {
            Venue::Preparing => Self::Preparing,
            Venue::PowerOn => Self::PowerOn,
            Venue::Window => Self::Window,
        }
    }
}

impl Record for FirmwareRecord {
    const KIND: &'static str = "firmware report";

    /// Keeps its schema and registry from being swept away.
    fn terms(&self) -> Vec<String> {
        let Some(Bios { description, .. }) = self.bios() else { return Vec::new() };
        let schema = Key::new(&self.metadata.namespace, &description.schema);
        vec![schema.to_string(), Key::new("", &description.registry).to_string()]
    }
}

rackwright_store::resources!(FirmwareRecord);
