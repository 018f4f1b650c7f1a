//! The claims in a window, as its mirror keeps them.

use std::collections::BTreeMap;

use rackwright_proto::maintenance::v1::{self as api, Report, Timing};
use rackwright_proto::meta::v1::{Metadata, Origin};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Drain;
use crate::Word;
use crate::kubernetes::{duration, time};
use crate::schema::is_default;

/// A claim in a window.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Participant {
    /// Which claim.
    #[serde(rename = "identity", skip_serializing_if = "is_default")]
    pub metadata: Option<Identity>,
    /// What it asks for.
    #[serde(rename = "claim", skip_serializing_if = "is_default")]
    pub spec: Option<ClaimSpec>,
    /// Whether what it asked to have drained is drained.
    #[serde(skip_serializing_if = "is_default")]
    pub drained: bool,
    /// What its owner has told since the last reboot began.
    #[serde(skip_serializing_if = "is_default")]
    pub report: Word<Report>,
}

impl From<&api::Participant> for Participant {
    fn from(from: &api::Participant) -> Self {
        Self {
            metadata: from.metadata.as_ref().map(Into::into),
            spec: from.spec.as_ref().map(Into::into),
            drained: from.drained,
            report: from.report().into(),
        }
    }
}

impl From<&Participant> for api::Participant {
    fn from(from: &Participant) -> Self {
        Self {
            metadata: from.metadata.as_ref().map(Into::into),
            spec: from.spec.as_ref().map(Into::into),
            drained: from.drained,
            report: from.report.number(),
        }
    }
}

/// How the maintenance service knows a record.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Identity {
    /// Its namespace there.
    #[serde(skip_serializing_if = "is_default")]
    pub namespace: String,
    /// Its name there.
    #[serde(skip_serializing_if = "is_default")]
    pub name: String,
    /// Its UID there.
    #[serde(skip_serializing_if = "is_default")]
    pub uid: String,
    /// Who owns its spec.
    #[serde(skip_serializing_if = "is_default")]
    pub origin: Word<Origin>,
    /// Counts the changes of its spec.
    #[serde(skip_serializing_if = "is_default")]
    pub generation: i64,
    /// Its labels there.
    #[serde(skip_serializing_if = "is_default")]
    pub labels: BTreeMap<String, String>,
    /// Its annotations there.
    #[serde(skip_serializing_if = "is_default")]
    pub annotations: BTreeMap<String, String>,
    /// When it was created.
    #[serde(skip_serializing_if = "is_default")]
    pub create_time: Option<String>,
    /// When its deletion was asked for.
    #[serde(skip_serializing_if = "is_default")]
    pub delete_time: Option<String>,
}

impl From<&Metadata> for Identity {
    fn from(from: &Metadata) -> Self {
        Self {
            namespace: from.namespace.clone(),
            name: from.name.clone(),
            uid: from.uid.clone(),
            origin: from.origin().into(),
            generation: from.generation,
            labels: from.labels.clone(),
            annotations: from.annotations.clone(),
            create_time: from.create_time.and_then(time::to_exact),
            delete_time: from.delete_time.and_then(time::to_exact),
        }
    }
}

impl From<&Identity> for Metadata {
    fn from(from: &Identity) -> Self {
        Self {
            namespace: from.namespace.clone(),
            name: from.name.clone(),
            uid: from.uid.clone(),
            origin: from.origin.number(),
            generation: from.generation,
            labels: from.labels.clone(),
            annotations: from.annotations.clone(),
            create_time: from.create_time.as_deref().and_then(time::from_exact),
            delete_time: from.delete_time.as_deref().and_then(time::from_exact),
            revision: 0,
        }
    }
}

/// What a claim asks for.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ClaimSpec {
    /// Who does the work.
    #[serde(skip_serializing_if = "is_default")]
    pub owner: String,
    /// On what.
    #[serde(skip_serializing_if = "is_default")]
    pub target: Option<Target>,
    /// Why.
    #[serde(skip_serializing_if = "is_default")]
    pub reason: String,
    /// What to evict. Absent means every pod.
    #[serde(skip_serializing_if = "is_default")]
    pub drain: Option<Drain>,
    /// Whether the host must restart.
    #[serde(skip_serializing_if = "is_default")]
    pub reboot: bool,
    /// When the owner works.
    #[serde(skip_serializing_if = "is_default")]
    pub timing: Word<Timing>,
    /// Shares its window with no other claim.
    #[serde(skip_serializing_if = "is_default")]
    pub exclusive: bool,
    /// Only joins a window that reboots.
    #[serde(skip_serializing_if = "is_default")]
    pub passive: bool,
    /// How long the owner may be silent.
    #[serde(skip_serializing_if = "is_default")]
    pub lease: Option<String>,
    /// Owners whose claims it waited for.
    #[serde(skip_serializing_if = "is_default")]
    pub expected_owners: Vec<String>,
    /// Only tells that an expected owner has nothing to do.
    #[serde(skip_serializing_if = "is_default")]
    pub no_change: bool,
    /// Only a policy or limit holds it back.
    #[serde(skip_serializing_if = "is_default")]
    pub unlimited_by_default: bool,
    /// Kubernetes says that the work is approved.
    #[serde(skip_serializing_if = "is_default")]
    pub already_granted: bool,
    /// The pools that limit it.
    #[serde(skip_serializing_if = "is_default")]
    pub pool_group: String,
    /// Why it stays queued.
    #[serde(skip_serializing_if = "is_default")]
    pub hold: String,
}

impl From<&api::ClaimSpec> for ClaimSpec {
    fn from(from: &api::ClaimSpec) -> Self {
        Self {
            owner: from.owner.clone(),
            target: from.target.as_ref().map(Into::into),
            reason: from.reason.clone(),
            drain: from.drain.as_ref().map(Into::into),
            reboot: from.reboot,
            timing: from.timing().into(),
            exclusive: from.exclusive,
            passive: from.passive,
            lease: duration::from_proto(from.lease),
            expected_owners: from.expected_owners.clone(),
            no_change: from.no_change,
            unlimited_by_default: from.unlimited_by_default,
            already_granted: from.already_granted,
            pool_group: from.pool_group.clone(),
            hold: from.hold.clone(),
        }
    }
}

impl From<&ClaimSpec> for api::ClaimSpec {
    fn from(from: &ClaimSpec) -> Self {
        Self {
            owner: from.owner.clone(),
            target: from.target.as_ref().map(Into::into),
            reason: from.reason.clone(),
            drain: from.drain.as_ref().map(Into::into),
            reboot: from.reboot,
            timing: from.timing.number(),
            exclusive: from.exclusive,
            passive: from.passive,
            lease: duration::to_proto(from.lease.as_deref()),
            expected_owners: from.expected_owners.clone(),
            no_change: from.no_change,
            unlimited_by_default: from.unlimited_by_default,
            already_granted: from.already_granted,
            pool_group: from.pool_group.clone(),
            hold: from.hold.clone(),
        }
    }
}

/// A node, a host or both.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Target {
    /// The node.
    #[serde(skip_serializing_if = "is_default")]
    pub node: Option<NodeName>,
    /// The host.
    #[serde(skip_serializing_if = "is_default")]
    pub host: Option<HostName>,
}

impl From<&api::Target> for Target {
    fn from(from: &api::Target) -> Self {
        Self { node: from.node.as_ref().map(Into::into), host: from.host.as_ref().map(Into::into) }
    }
}

impl From<&Target> for api::Target {
    fn from(from: &Target) -> Self {
        Self { node: from.node.as_ref().map(Into::into), host: from.host.as_ref().map(Into::into) }
    }
}

/// Names a node.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct NodeName {
    /// Absent means this cluster.
    #[serde(skip_serializing_if = "is_default")]
    pub cluster: String,
    /// Its name there.
    #[serde(skip_serializing_if = "is_default")]
    pub name: String,
}

impl From<&api::NodeName> for NodeName {
    fn from(from: &api::NodeName) -> Self {
        Self { cluster: from.cluster.clone(), name: from.name.clone() }
    }
}

impl From<&NodeName> for api::NodeName {
    fn from(from: &NodeName) -> Self {
        Self { cluster: from.cluster.clone(), name: from.name.clone() }
    }
}

/// Names a BareMetalHost.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct HostName {
    /// Its namespace.
    #[serde(skip_serializing_if = "is_default")]
    pub namespace: String,
    /// Its name.
    #[serde(skip_serializing_if = "is_default")]
    pub name: String,
}

impl From<&api::HostName> for HostName {
    fn from(from: &api::HostName) -> Self {
        Self { namespace: from.namespace.clone(), name: from.name.clone() }
    }
}

impl From<&HostName> for api::HostName {
    fn from(from: &HostName) -> Self {
        Self { namespace: from.namespace.clone(), name: from.name.clone() }
    }
}
