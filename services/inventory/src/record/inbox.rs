//! The part of a host's record that RPCs write.

use std::collections::BTreeMap;

use rackwright_proto::inventory::v1::{
    GateAnswer, HostState, HostStatus, Reboot, StartUpdateResponse,
};
use rackwright_store::Proto;
use serde::{Deserialize, Serialize};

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
    /// The last word of each gate's keeper. Boxed, since a map takes room for eleven.
    pub answers: BTreeMap<String, Box<Proto<GateAnswer>>>,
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
