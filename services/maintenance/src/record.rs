//! What the service stores.

use std::collections::BTreeSet;
use std::time::{Duration, SystemTime};

use rackwright_proto::maintenance::v1::*;
use rackwright_proto::meta::v1::{Metadata, Origin};
use rackwright_proto::rollout_of_owner;
use rackwright_proto::{Timestamp, WireDuration};
use rackwright_store::{Collection, Error, Key, Proto, Record, Resource, Revision, Store, Stored};
use serde::{Deserialize, Serialize};

const DEFAULT_LEASE: Duration = Duration::from_mins(10);

macro_rules! records {
    ($($(#[$doc:meta])* $name:ident in $collection:ident as $kind:literal { $($(#[$field_doc:meta])* $field:ident: $type:ty,)* })*) => {
        $(
            $(#[$doc])*
            #[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
            #[serde(default)]
            pub struct $name {
                pub metadata: Proto<Metadata>,
                $($(#[$field_doc])* pub $field: $type,)*
            }

            impl Record for $name {
                const KIND: &'static str = $kind;
            }

            impl Resource for $name {
                fn metadata(&self) -> &Metadata {
                    &self.metadata
                }

                fn metadata_mut(&mut self) -> &mut Metadata {
                    &mut self.metadata
                }
            }
        )*

        #[derive(Clone)]
        pub struct Records {
            $(pub $collection: Collection<$name>,)*
        }

        impl Records {
            pub async fn open(store: &Store) -> Result<Self, Error> {
                Ok(Self { $($collection: store.collection().await?,)* })
            }
        }
    };
}

records! {
    /// RPCs write the spec and inbox, and the scheduler the rest.
    ClaimRecord in claims as "claim" {
        spec: Proto<ClaimSpec>,
        inbox: ClaimInbox,
        status: Proto<ClaimStatus>,
        /// Its place in the queue. 0 until the scheduler has seen it.
        ticket: u64,
        /// When its state last changed.
        state_since: Option<SystemTime>,
    }
    /// The scheduler writes the participants and the sight, RPCs the inbox, and the window's plan the rest.
    WindowRecord in windows as "window" {
        spec: Proto<WindowSpec>,
        status: Proto<WindowStatus>,
        sight: Sight,
        inbox: WindowInbox,
        last_join: Option<SystemTime>,
        /// The checkpoint at which the last claim joined.
        join_checkpoint: u64,
        /// When the drain stopped waiting for pods to finish by themselves.
        evicting_since: Option<SystemTime>,
        /// When the look at the node just before a reboot began.
        recheck_since: Option<SystemTime>,
        /// The last step did not get through, so the next waits a little.
        stalled: bool,
        /// The node may be under this window's cordon.
        has_cordoned: bool,
        /// The node has been Ready since the last reboot.
        node_is_back: bool,
        /// Its claims and the history have been told that it is done.
        concluded: bool,
    }
    PolicyRecord in policies as "policy" {
        spec: Proto<PolicySpec>,
        status: Proto<PolicyStatus>,
    }
    LimitRecord in limits as "limit" {
        spec: Proto<LimitSpec>,
        status: Option<Proto<LimitStatus>>,
    }
    PoolRecord in pools as "pool" {
        spec: Proto<PoolSpec>,
        status: Proto<PoolStatus>,
    }
    /// It has the key of its node.
    RestarterRecord in restarters as "restarter" {
        spec: Proto<RestarterSpec>,
    }
    /// Its namespace is its cluster.
    NodeRecord in nodes as "node" {
        spec: Proto<NodeSpec>,
    }
    ClusterRecord in clusters as "cluster" {
        spec: Proto<ClusterSpec>,
        status: Proto<ClusterStatus>,
    }
    ServerRecord in servers as "server" {
        spec: Proto<ServerSpec>,
        /// The start of the last disruption that is in the history.
        logged: Option<SystemTime>,
        /// The end of the last disruption after which a window has restarted the host.
        restarted_after: Option<SystemTime>,
    }
    EntryRecord in history as "entry" {
        entry: Proto<Entry>,
    }
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ClaimInbox {
    pub renewed: Option<SystemTime>,
    pub told: Option<Told>,
    pub approved_by: Option<String>,
    pub denied_because: Option<String>,
    pub emergency_until: Option<SystemTime>,
    /// The admission rules that a claim from Kubernetes breaks. It waits until they are mended.
    pub violations: Vec<String>,
}

/// An owner's last report.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Told {
    /// A [`Report`].
    pub report: i32,
    pub reboots: u32,
    pub message: String,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct WindowInbox {
    /// The last checkpoint that the mirror is known to hold.
    pub recorded: u64,
    /// Why the window must fail.
    pub doomed: Option<String>,
    pub released: bool,
}

/// A window's node and host, as the scheduler last saw them.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Sight {
    pub gone: bool,
    /// The node is Ready, if there is one, and no user has taken the host down.
    pub up: bool,
    pub disrupted: bool,
    pub cordoned_by_others: bool,
    pub boot_id: String,
    pub reboot_done: Option<Proto<RebootOrder>>,
    pub reboot_obstacle: String,
    /// The last restart that the node's agent has carried out, if it has an agent.
    pub restarted_id: Option<String>,
}

impl ClaimRecord {
    pub fn is_final(&self) -> bool {
        use ClaimState::*;
        matches!(self.status.state(), Done | Failed | Denied | Expired)
    }

    pub fn is_from_kubernetes(&self) -> bool {
        self.metadata.origin() == Origin::Kubernetes
    }

    /// Why its window fails, once its owner has reported a failure.
    pub fn failure(&self) -> String {
        format!(
            "{} failed: {}",
            self.spec.owner,
            self.inbox.told.as_ref().map_or("", |told| &told.message)
        )
    }

    pub fn is_a_rollouts(&self) -> bool {
        rollout_of_owner(&self.spec.owner).is_some()
    }

    pub fn is_queued(&self) -> bool {
        matches!(self.status.state(), ClaimState::Unspecified | ClaimState::Queued)
    }

    pub fn has_turn(&self) -> bool {
        matches!(self.status.state(), ClaimState::Working | ClaimState::Verifying)
    }

    /// Kubernetes clients renew nothing, so their lease runs only from the start of their turn.
    pub fn lease_start(&self) -> Option<SystemTime> {
        match self.metadata.origin() {
            _ if self.is_final() || self.spec.timing() == Timing::Never => None,
            Origin::Kubernetes if !self.has_turn() => None,
            Origin::Kubernetes => self.inbox.renewed.max(self.state_since),
            _ => self.inbox.renewed,
        }
    }

    pub fn expiry(&self) -> Option<SystemTime> {
        Some(self.lease_start()? + duration(self.spec.lease).unwrap_or(DEFAULT_LEASE))
    }
}

impl WindowRecord {
    pub fn holds_slot(&self) -> bool {
        !matches!(self.status.phase(), WindowPhase::Released | WindowPhase::Done)
            && !self.sight.gone
    }

    pub fn target(&self) -> Target {
        self.spec.target.clone().unwrap_or_default()
    }

    pub fn is_mirrored(&self) -> bool {
        self.metadata.origin() == Origin::Kubernetes
    }

    pub fn is_recorded(&self) -> bool {
        !self.is_mirrored() || self.inbox.recorded >= self.status.checkpoint
    }

    pub fn has_booted_anew(&self) -> bool {
        let (before, now) = (&self.status.boot_id, &self.sight.boot_id);
        !before.is_empty() && !now.is_empty() && before != now
    }

    pub fn reboot_id(&self) -> String {
        format!("{}-{}", self.metadata.uid, self.status.reboots)
    }

    /// What inventory is to do. A step is ordered only once it is mirrored.
    pub fn order(&self) -> Option<HostOrder> {
        let step = match (self.status.reboot_step(), self.is_recorded()) {
            (RebootStep::Unspecified, _) | (RebootStep::PowerOff, false) => return None,
            (RebootStep::PowerOff, _) | (RebootStep::PowerOn, false) if self.has_booted_anew() => {
                return None;
            }
            (RebootStep::PowerOn, false) => RebootStep::PowerOff,
            (step, true) => step,
        };
        let order = Some(RebootOrder { id: self.reboot_id(), step: step.into() });
        Some(HostOrder {
            host: Some(self.target().host?),
            order,
            window: self.metadata.name.clone(),
        })
    }

    pub fn can_reboot(&self) -> bool {
        self.spec.agent_restarts || self.target().host.is_some()
    }

    pub fn agent_has_restarted(&self) -> bool {
        self.has_booted_anew() || self.sight.restarted_id == Some(self.reboot_id())
    }

    /// What the node's agent is to do. It is ordered only once it is mirrored, and after the loss
    /// of the store, only once the node and its agent have been seen not to have done it.
    pub fn restart(&self) -> Option<Restart> {
        let is_due = self.spec.agent_restarts
            && self.status.phase() == WindowPhase::Rebooting
            && self.is_recorded()
            && self.sight.restarted_id.is_some()
            && !self.agent_has_restarted();
        is_due.then(|| Restart { node: self.target().node, id: self.reboot_id() })
    }

    /// Whatever leaves a window that fails or closes, its node is not back yet.
    pub fn note_pool_groups(&mut self) {
        let is_ending = self.inbox.doomed.is_some()
            || !self.status.failure.is_empty()
            || self.status.participants.is_empty();
        if is_ending {
            return;
        }
        let claims = self.status.participants.iter().filter_map(|it| it.spec.as_ref());
        let groups: BTreeSet<_> =
            claims.map(|claim| &claim.pool_group).filter(|group| !group.is_empty()).collect();
        self.status.pool_groups = groups.into_iter().cloned().collect();
    }

    pub fn any_claim(&self, test: impl Fn(&ClaimSpec) -> bool) -> bool {
        self.status
            .participants
            .iter()
            .filter_map(|participant| participant.spec.as_ref())
            .any(test)
    }
}

/// A record for a preview.
pub fn unsaved<T>(key: Key, record: T) -> Stored<T> {
    Stored { key, revision: Revision::default(), record, cause: Default::default() }
}

pub fn node_key(node: &NodeName) -> Key {
    Key::new(&node.cluster, &node.name)
}

pub fn host_key(host: &HostName) -> Key {
    Key::new(&host.namespace, &host.name)
}

pub fn duration(wire: Option<WireDuration>) -> Option<Duration> {
    wire?.try_into().ok()
}

pub fn time(wire: Option<Timestamp>) -> Option<SystemTime> {
    wire?.try_into().ok()
}
