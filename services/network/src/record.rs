//! What the service stores.

use std::time::SystemTime;

use rackwright_proto::change::v1::AssignmentStatus;
use rackwright_proto::meta::v1::{Metadata, Origin};
use rackwright_proto::network::v1::*;
use rackwright_rules::sriov::has_labels;
use rackwright_store::{Key, Proto, Record};
use serde::{Deserialize, Serialize};

use crate::enrolment::Enrolment;
use crate::holds::{Hold, Holds, Kept, Release};

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct NetworkRecord {
    pub metadata: Proto<Metadata>,
    pub spec: Proto<NetworkSpec>,
    /// What the last spec that could be rendered gave, with its resource name still bare.
    pub rendered: Option<Proto<Attachment>>,
    /// Why the present spec cannot be.
    pub error: String,
    /// The older network that has the same attachment.
    pub rival: Option<String>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct PolicyRecord {
    pub metadata: Proto<Metadata>,
    pub spec: Proto<NodePolicySpec>,
    /// The last spec before this one that could be carried out.
    pub last_good: Option<Proto<NodePolicySpec>>,
    /// Set while its spec or its last good one names a rollout.
    #[serde(default)]
    pub hold: Option<Hold>,
    pub status: Proto<NodePolicyStatus>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct AssignmentRecord {
    pub metadata: Proto<Metadata>,
    pub spec: Proto<AssignmentSpec>,
    pub status: Proto<AssignmentStatus>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ConfigRecord {
    pub metadata: Proto<Metadata>,
    pub spec: Proto<OperatorConfigSpec>,
    pub status: Option<Proto<OperatorConfigStatus>>,
}

/// RPCs fill the first five fields. Only the plan writes the others.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct NodeRecord {
    pub metadata: Proto<Metadata>,
    pub spec: Proto<NodeSpec>,
    pub report: Option<Proto<NodeReport>>,
    pub enrolment: Option<Enrolment>,
    /// It was among the nodes that the gateway sent first, so a lost store may have known it.
    pub came_before_sync: bool,
    /// Without `nics` and `has_agent`, which follow from the above.
    pub status: Proto<NodeStatus>,
    pub layout_id: String,
    pub grant: Option<Grant>,
    /// The layout for which the node was last let stage a reboot.
    pub staged_layout: String,
    /// The UID of the last claim that had a turn.
    pub last_turn: String,
    pub setback: Option<Setback>,
    /// Boxed, since most fleets have none most of the time.
    pub holds: Option<Box<Holds>>,
}

/// What the agent may disrupt.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Grant {
    pub turn: Turn,
    pub id: String,
    /// Unset for the permit that `disable_drain` gives without a window.
    pub deadline: Option<SystemTime>,
    /// The work is done. Once maintenance hears of that, the pods may be back before we hear of it.
    #[serde(default)]
    pub is_spent: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Turn {
    Apply,
    Stage,
    Finish,
}

/// A claim that ended badly.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Setback {
    pub layout_id: String,
    pub cause: String,
    /// `None` waits for another layout.
    pub retry_at: Option<SystemTime>,
}

impl NodeRecord {
    pub fn key(&self) -> Key {
        Key::of(&self.metadata)
    }

    pub fn is_from_kubernetes(&self) -> bool {
        self.metadata.origin() == Origin::Kubernetes
    }

    pub fn nics(&self) -> &[Pf] {
        match (&self.report, &self.spec.reported) {
            (Some(report), _) => &report.interfaces,
            (None, Some(reported)) => &reported.interfaces,
            (None, None) => &[],
        }
    }

    pub fn bridges(&self) -> &[Bridge] {
        match (&self.report, &self.spec.reported) {
            (Some(report), _) => &report.bridges,
            (None, Some(reported)) => &reported.bridges,
            (None, None) => &[],
        }
    }

    pub fn is_virtual(&self) -> bool {
        self.spec.provider_id.to_lowercase().contains("openstack")
    }

    pub fn is_selected_by(&self, policy: &NodePolicySpec) -> bool {
        has_labels(&self.metadata.labels, &policy.node_selector)
    }

    pub fn known_layout(&self) -> Option<&NodeLayout> {
        self.status.layout.as_ref().or(self.spec.recorded.as_ref())
    }

    pub fn kept(&self) -> &[Kept] {
        self.holds.as_ref().map_or(&[], |holds| &holds.kept)
    }

    pub fn release(&self) -> Option<&Release> {
        self.holds.as_ref()?.release.as_ref()
    }

    /// The agent's report, if it is about the layout that the node now has.
    pub fn current_report(&self) -> Option<&NodeReport> {
        self.report.as_deref().filter(|report| report.layout_id == self.layout_id)
    }

    pub fn sync_state(&self) -> SyncState {
        match self.current_report().map(NodeReport::progress) {
            _ if self.report.is_none() => {
                self.spec.reported.as_ref().map(NodeNics::sync_state).unwrap_or_default()
            }
            Some(Progress::Succeeded) => SyncState::Succeeded,
            Some(Progress::Failed) => SyncState::Failed,
            Some(Progress::Unspecified) if self.nics().is_empty() => SyncState::Succeeded,
            _ => SyncState::InProgress,
        }
    }
}

impl Grant {
    pub fn permit(&self) -> Permit {
        match self.turn {
            _ if self.is_spent => Permit::Unspecified,
            Turn::Apply => Permit::Apply,
            Turn::Stage => Permit::Stage,
            Turn::Finish => Permit::Finish,
        }
    }
}

impl Record for NetworkRecord {
    const KIND: &'static str = "network";

    fn terms(&self) -> Vec<String> {
        self.target().into_iter().collect()
    }
}

impl Record for PolicyRecord {
    const KIND: &'static str = "node policy";
}

impl Record for AssignmentRecord {
    const KIND: &'static str = "assignment";
}

impl Record for ConfigRecord {
    const KIND: &'static str = "operator config";
}

impl Record for NodeRecord {
    const KIND: &'static str = "node";
}

rackwright_store::resources!(
    NetworkRecord,
    PolicyRecord,
    AssignmentRecord,
    ConfigRecord,
    NodeRecord
);
