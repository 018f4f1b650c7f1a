//! What is stored of policies that are held for a rollout.
//!
//! A policy remembers what nodes had of it when its hold began. Each node remembers the version
//! that it has since, so a policy can be edited again while its rollout is halfway.

use std::sync::Arc;
use std::time::SystemTime;

use prost::Message;
use rackwright_proto::change::v1::{AssignmentState, AssignmentStatus};
use rackwright_proto::network::v1::{NodeLayout, NodePolicySpec};
use rackwright_store::Proto;
use ring::digest::{SHA256, digest};
use serde::{Deserialize, Serialize};

/// A policy's spec without its rollout, which bears on no node.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct Version {
    pub digest: String,
    pub spec: Proto<NodePolicySpec>,
}

/// What a node has of a policy.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum Had {
    Nothing,
    Version(Arc<Version>),
    /// A version that went with a lost store. Only the layout that it gave is left.
    Unknown,
}

/// A policy's side. It lasts from edit to edit, for as long as the policy names a rollout.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Hold {
    pub since: SystemTime,
    pub before: Had,
}

/// A node's side. It has none while no policy is held and it has no assignment.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Holds {
    pub kept: Vec<Kept>,
    /// What stands in for the versions that are unknown.
    pub frozen: Option<Frozen>,
    pub release: Option<Release>,
    /// Part of the layout's ID, since an agent does not try again a layout that has failed.
    pub attempt: String,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Kept {
    pub policy: String,
    pub had: Had,
    /// In effect in place of `had`, but taken back unless the node is changed for it.
    pub offered: Option<Arc<Version>>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Frozen {
    pub layout: Proto<NodeLayout>,
    /// Empty leaves the file as it is.
    pub device_plugin_config: String,
}

/// How far a node has come under one generation of an assignment.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Release {
    pub uid: String,
    pub generation: i64,
    pub is_begun: bool,
    /// The assignment's policies bear on this node, or did until it was released.
    pub is_involved: bool,
    pub ending: Option<Ending>,
    pub status: Proto<AssignmentStatus>,
}

/// Why nothing more is tried under an assignment.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Ending {
    pub was_begun: bool,
    pub cause: String,
    pub at: SystemTime,
}

impl Version {
    pub fn of(spec: &NodePolicySpec) -> Arc<Self> {
        let spec = NodePolicySpec { rollout: String::new(), ..spec.clone() };
        let digest = hex::encode(&digest(&SHA256, &spec.encode_to_vec()).as_ref()[..12]);
        Arc::new(Self { digest, spec: Proto(spec) })
    }
}

impl Had {
    pub fn version(&self) -> Option<&Version> {
        if let Self::Version(version) = self { Some(version) } else { None }
    }

    pub fn is(&self, version: &Version) -> bool {
        self.version().is_some_and(|own| own.digest == version.digest)
    }
}

impl Kept {
    pub fn in_effect(&self) -> Had {
        self.offered.clone().map_or_else(|| self.had.clone(), Had::Version)
    }
}

impl Holds {
    pub fn has_offers(&self) -> bool {
        self.kept.iter().any(|kept| kept.offered.is_some())
    }

    pub fn withdraw_offers(&mut self) {
        self.kept.iter_mut().for_each(|kept| kept.offered = None);
    }

    pub fn keep_offers(&mut self) {
        for kept in &mut self.kept {
            (kept.had, kept.offered) = (kept.in_effect(), None);
        }
    }
}

impl Ending {
    pub fn state(&self) -> AssignmentState {
        if self.was_begun { AssignmentState::Failed } else { AssignmentState::Refused }
    }
}
