//! What is stored of a rollout.

use std::collections::BTreeMap;
use std::time::SystemTime;

use rackwright_proto::maintenance::v1::Unit;
use rackwright_proto::meta::v1::{Metadata, Origin};
use rackwright_proto::rollout::v1::*;
use rackwright_proto::{DEFAULT_NAMESPACE, owner_for_rollout};
use rackwright_store::{Key, Proto, Record, resources};
use serde::{Deserialize, Serialize};

use crate::pace::Pace;
use crate::sights::Health;

/// A lost store may have given out checkpoints that are still on their way to Kubernetes. Counting
/// on from far beyond them keeps one of those from confirming one of ours.
const CHECKPOINT_LEAP: u64 = 1000;
/// With the dots that show a cut, a host's message has 200 bytes.
const LONGEST_MESSAGE: usize = 197;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct RolloutRecord {
    pub metadata: Proto<Metadata>,
    pub spec: Proto<RolloutSpec>,
    /// Without its hosts.
    pub status: Proto<RolloutStatus>,
    #[serde(with = "members")]
    pub hosts: BTreeMap<Key, Member>,
    /// The last checkpoint that Kubernetes is known to have.
    pub confirmed: u64,
    /// New checkpoints lie above this.
    pub checkpoint_floor: u64,
    /// Grows with whatever makes an earlier survey useless.
    pub epoch: u64,
    /// The wave under way has had its soak.
    pub soaked: bool,
    /// When its spec or target last changed.
    pub changed: Option<SystemTime>,
    /// The latest orders that were carried out.
    pub order_ids: Vec<String>,
}

/// One host of a rollout.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Member {
    /// A host that is pending, skipped or blocked has a wave if it has been released before.
    pub progress: Proto<HostProgress>,
    /// Its place in the order of hosts. It is kept, so that the waves are those that were planned.
    pub place: Option<u32>,
    /// Its health before it was changed. It is lost with the store.
    pub baseline: Option<Health>,
    /// The last reboot that a user ordered in its soak, and when that was first seen.
    pub users_reboot: Option<(String, SystemTime)>,
    pub job: Option<Box<Job>>,
}

/// A host's way from its release until no claim or assignment is left of it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Job {
    /// Unknown after the loss of the store, until the next survey.
    pub scope: Option<Scope>,
    pub turn: Turn,
    /// What Kubernetes must have recorded before the job goes on.
    pub checkpoint: u64,
    /// It is for another target than the present one.
    pub outdated: bool,
    /// The services that have been seen to have an assignment.
    pub assigned: Vec<Part>,
    /// Those that have been seen at work.
    pub worked: Vec<Part>,
    /// Its claim has had a window, and never gets a second.
    pub opened: bool,
    /// The store that was given its firmware assignment. Empty if that is not known.
    pub firmware_store: Option<String>,
    /// The wait whose deadline runs, and its start.
    pub waiting: Option<(Wait, SystemTime)>,
    /// Once this is set, the job only clears up.
    pub ending: Option<Ending>,
}

/// What a rollout has to do with on one host.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Scope {
    pub host_uid: String,
    /// It runs an operating system, so it is disrupted only in a window.
    pub installed: bool,
    /// It has a node in a cluster.
    pub drains: bool,
    /// Its node, if that is one that network and chart can know.
    pub node: Option<String>,
    /// Which of the spec's models it is.
    pub model: Option<usize>,
    /// The services that get an assignment.
    pub parts: Vec<Part>,
    /// Some of the change needs no window, so it may be over before it is seen.
    pub immediate: bool,
}

/// A service that does a part of the change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Part {
    Firmware,
    Network,
    Chart,
}

/// Rollouts that overlap take turns on a host. They are planned side by side, so each saves that it
/// is asking before it looks whether another is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Turn {
    Yielded,
    #[default]
    Asking,
    Taken,
}

/// The waits that have a deadline.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Wait {
    /// For the services to say what they need.
    Answers,
    /// For the services to finish, once the host is back.
    Work,
    Health,
    /// For maintenance to find a window again that it has lost.
    LostWindow,
    /// For the services to withdraw their claims.
    Withdrawals,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Ending {
    Done,
    Skipped,
    Failed,
    Blocked,
    /// The host is given back, and the next survey decides about it.
    Withdrawn,
}

impl Record for RolloutRecord {
    const KIND: &'static str = "rollout";
}

resources!(RolloutRecord);

impl RolloutRecord {
    pub fn name(&self) -> &str {
        &self.metadata.name
    }

    /// The owner of its claims.
    pub fn owner(&self) -> String {
        owner_for_rollout(self.name())
    }

    pub fn is_from_kubernetes(&self) -> bool {
        self.metadata.origin() == Origin::Kubernetes
    }

    pub fn is_deleted(&self) -> bool {
        self.metadata.delete_time.is_some()
    }

    pub fn is_aborted(&self) -> bool {
        self.spec.aborted || self.status.order() == Order::Abort || self.is_deleted()
    }

    pub fn is_paused(&self) -> bool {
        self.spec.paused || self.status.order() == Order::Pause || !self.spec.unreadable.is_empty()
    }

    /// Why its failures stop it, if they do.
    pub fn halt(&self, pace: &Pace) -> Option<String> {
        let failed: Vec<_> = self.hosts.iter().filter(|(_, it)| it.is_failure()).collect();
        if let Some((key, it)) = failed.iter().find(|(_, it)| pace.is_canary_wave(it.progress.wave))
        {
            return Some(format!("the canary {key} failed: {}", it.progress.message));
        }
        let (count, allowed) = (failed.len(), pace.max_failures(self.hosts.len()));
        let (key, first) = failed.first().filter(|_| count > allowed)?;
        let cause = &first.progress.message;
        Some(format!("{count} of its hosts failed, and {allowed} may; {key}: {cause}"))
    }

    pub fn has_ended(&self) -> bool {
        self.status.end_time.is_some()
    }

    /// Whether it may still release a host.
    pub fn is_live(&self) -> bool {
        let edited = self.status.observed_generation != self.metadata.generation;
        !self.is_aborted() && (edited || !self.has_ended())
    }

    pub fn jobs(&self) -> impl Iterator<Item = (&Key, &Job)> {
        self.hosts.iter().filter_map(|(key, member)| Some((key, member.job.as_deref()?)))
    }

    /// A rollout that is being deleted is never adopted to go on, so it waits for no record.
    pub fn is_recorded(&self, checkpoint: u64) -> bool {
        !self.is_from_kubernetes() || self.is_deleted() || checkpoint <= self.confirmed
    }

    pub fn next_checkpoint(&self) -> u64 {
        self.status.checkpoint.max(self.checkpoint_floor) + 1
    }

    /// The whole status.
    pub fn status(&self) -> RolloutStatus {
        let hosts = self.hosts.values().map(|member| member.progress.0.clone()).collect();
        RolloutStatus { hosts, ..self.status.0.clone() }
    }

    /// Goes on from a status that was recorded elsewhere. The plan makes the jobs anew.
    pub fn adopt(&mut self, mut status: RolloutStatus) {
        let member = |progress: HostProgress| {
            let key = Key::new(&progress.namespace, &progress.name);
            let progress = HostProgress { namespace: key.namespace.clone(), ..progress };
            (key, Member { progress: Proto(progress), ..Member::default() })
        };
        self.hosts = std::mem::take(&mut status.hosts).into_iter().map(member).collect();
        if status.checkpoint > 0 {
            self.checkpoint_floor = status.checkpoint.saturating_add(CHECKPOINT_LEAP);
        }
        self.soaked = status.end_time.is_some();
        (self.confirmed, self.status) = (status.checkpoint, Proto(status));
        self.epoch += 1;
    }

    /// Forgets all progress but the reboots. Jobs go on, and count for no wave.
    pub fn begin_again(&mut self) {
        for member in self.hosts.values_mut() {
            (member.place, member.progress.wave, member.progress.excused) = (None, 0, false);
            match &mut member.job {
                Some(job) => job.outdated = true,
                None => member.stand(HostPhase::Pending, ""),
            }
        }
        (self.status.wave, self.status.waves, self.status.soak_until) = (0, 0, None);
        (self.status.start_time, self.status.end_time) = (None, None);
    }
}

impl Member {
    pub fn new(host: &Key) -> Self {
        let Key { namespace, name } = host.clone();
        let phase = HostPhase::Pending.into();
        let progress = Proto(HostProgress { namespace, name, phase, ..HostProgress::default() });
        Self { progress, ..Self::default() }
    }

    pub fn phase(&self) -> HostPhase {
        self.progress.phase()
    }

    pub fn stand(&mut self, phase: HostPhase, message: impl Into<String>) {
        self.progress.set_phase(phase);
        self.say(message);
    }

    pub fn say(&mut self, message: impl Into<String>) {
        self.progress.message = rackwright_mesh::status::cut(message.into(), LONGEST_MESSAGE);
    }

    /// Its release has had an outcome, which no survey overrules.
    pub fn is_settled(&self) -> bool {
        match self.phase() {
            HostPhase::Done | HostPhase::Failed => true,
            HostPhase::Skipped | HostPhase::Blocked => self.progress.wave > 0,
            _ => false,
        }
    }

    pub fn is_under_way(&self) -> bool {
        self.job.is_some() || matches!(self.phase(), HostPhase::Released | HostPhase::Working)
    }

    /// Whether it counts towards the threshold.
    pub fn is_failure(&self) -> bool {
        self.phase() == HostPhase::Failed && !self.progress.excused && self.progress.wave > 0
    }
}

impl Job {
    pub fn has_begun(&self) -> bool {
        self.opened || !self.worked.is_empty()
    }
}

impl Scope {
    /// The same, for the node that `unit` has.
    pub fn linked(self, unit: &Unit) -> Self {
        let node = unit.target.as_ref().and_then(|target| target.node.as_ref());
        let at_home = node.filter(|it| it.cluster.is_empty() || it.cluster == DEFAULT_NAMESPACE);
        let drains = node.is_some() && !unit.direct_node;
        Self { drains, node: at_home.map(|node| node.name.clone()), ..self }
    }

    /// The name of the host's assignment in a service.
    pub fn key(&self, part: Part, host: &Key) -> Option<Key> {
        match part {
            Part::Firmware => Some(host.clone()),
            Part::Network | Part::Chart => Some(Key::new("", self.node.as_ref()?)),
        }
    }
}

impl Part {
    pub const ALL: [Self; 3] = [Self::Firmware, Self::Network, Self::Chart];

    /// Whether a rollout has anything for it to do.
    pub fn is_needed(self, spec: &RolloutSpec) -> bool {
        match self {
            Self::Firmware => !spec.firmware.is_empty() || !spec.bios_settings.is_empty(),
            Self::Network => !spec.sriov_policies.is_empty(),
            Self::Chart => !spec.charts.is_empty(),
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Firmware => "firmware",
            Self::Network => "network",
            Self::Chart => "chart",
        }
    }
}

/// Stored as a list, since each member holds its own key.
mod members {
    use serde::{Deserializer, Serializer};

    use super::*;

    type Members = BTreeMap<Key, Member>;

    pub fn serialize<S: Serializer>(members: &Members, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(members.values())
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Members, D::Error> {
        let keyed = |it: Member| (Key::new(&it.progress.namespace, &it.progress.name), it);
        Ok(Vec::deserialize(deserializer)?.into_iter().map(keyed).collect())
    }
}
