//! Drains, as policies and windows spell them.

use rackwright_proto::maintenance::v1::{self as api, DrainMode};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::count;
use crate::Word;
use crate::kubernetes::duration;
use crate::schema::is_default;

/// What a drain may do. A duration is written like 30m or 1h30m.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct DrainOptions {
    /// Also evicts pods that have no controller.
    #[serde(skip_serializing_if = "is_default")]
    pub force: bool,
    /// Also evicts pods that have an emptyDir volume.
    #[serde(skip_serializing_if = "is_default")]
    pub delete_empty_dir_data: bool,
    /// When the drain fails. Absent means an hour, and 0s never.
    #[serde(skip_serializing_if = "is_default")]
    pub timeout: Option<String>,
    /// In place of each pod's own.
    #[serde(skip_serializing_if = "is_default")]
    pub grace_period: Option<String>,
    /// Does not wait for a pod that has been terminating for longer than this.
    #[serde(skip_serializing_if = "is_default")]
    pub skip_wait_for_delete: Option<String>,
}

impl From<&api::DrainOptions> for DrainOptions {
    fn from(from: &api::DrainOptions) -> Self {
        Self {
            force: from.force,
            delete_empty_dir_data: from.delete_empty_dir_data,
            timeout: duration::from_proto(from.timeout),
            grace_period: duration::from_proto(from.grace_period),
            skip_wait_for_delete: duration::from_proto(from.skip_wait_for_delete),
        }
    }
}

impl From<&DrainOptions> for api::DrainOptions {
    fn from(from: &DrainOptions) -> Self {
        Self {
            force: from.force,
            delete_empty_dir_data: from.delete_empty_dir_data,
            timeout: duration::to_proto(from.timeout.as_deref()),
            grace_period: duration::to_proto(from.grace_period.as_deref()),
            skip_wait_for_delete: duration::to_proto(from.skip_wait_for_delete.as_deref()),
        }
    }
}

/// What a claim wants off its node.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Drain {
    /// How far to go.
    #[serde(skip_serializing_if = "is_default")]
    pub mode: Word<DrainMode>,
    /// Evicts only the pods with these labels.
    #[serde(skip_serializing_if = "is_default")]
    pub pod_selector: String,
    /// If there are any, evicts only the pods that ask for such a resource.
    #[serde(skip_serializing_if = "is_default")]
    pub resource_name_patterns: Vec<String>,
    /// What is allowed, besides what policies allow.
    #[serde(skip_serializing_if = "is_default")]
    pub options: Option<DrainOptions>,
    /// Pods to wait for before any is evicted.
    #[serde(skip_serializing_if = "is_default")]
    pub wait_for_pods: Option<PodWait>,
    /// Also evicts the DaemonSet pods that ask for such a resource, once.
    #[serde(skip_serializing_if = "is_default")]
    pub evict_daemon_set_pods: bool,
}

impl From<&api::Drain> for Drain {
    fn from(from: &api::Drain) -> Self {
        Self {
            mode: from.mode().into(),
            pod_selector: from.pod_selector.clone(),
            resource_name_patterns: from.resource_name_patterns.clone(),
            options: from.options.as_ref().map(Into::into),
            wait_for_pods: from.wait_for_pods.as_ref().map(Into::into),
            evict_daemon_set_pods: from.evict_daemon_set_pods,
        }
    }
}

impl From<&Drain> for api::Drain {
    fn from(from: &Drain) -> Self {
        Self {
            mode: from.mode.number(),
            pod_selector: from.pod_selector.clone(),
            resource_name_patterns: from.resource_name_patterns.clone(),
            options: from.options.as_ref().map(Into::into),
            wait_for_pods: from.wait_for_pods.as_ref().map(Into::into),
            evict_daemon_set_pods: from.evict_daemon_set_pods,
        }
    }
}

/// Pods that are left to finish by themselves.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct PodWait {
    /// Their labels.
    #[serde(skip_serializing_if = "is_default")]
    pub pod_selector: String,
    /// When the drain goes ahead without them.
    #[serde(skip_serializing_if = "is_default")]
    pub timeout: Option<String>,
}

impl From<&api::PodWait> for PodWait {
    fn from(from: &api::PodWait) -> Self {
        Self {
            pod_selector: from.pod_selector.clone(),
            timeout: duration::from_proto(from.timeout),
        }
    }
}

impl From<&PodWait> for api::PodWait {
    fn from(from: &PodWait) -> Self {
        Self {
            pod_selector: from.pod_selector.clone(),
            timeout: duration::to_proto(from.timeout.as_deref()),
        }
    }
}

/// What stands between a node and being drained.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct DrainStatus {
    /// Pods on the node.
    #[serde(skip_serializing_if = "is_default")]
    pub total_pods: i64,
    /// Pods that were to be evicted.
    #[serde(skip_serializing_if = "is_default")]
    pub eviction_pods: i64,
    /// How many of those are still there.
    #[serde(skip_serializing_if = "is_default")]
    pub remaining_pods: i64,
    /// The first of them.
    #[serde(skip_serializing_if = "is_default")]
    pub waiting_for_eviction: Vec<String>,
    /// The first pods that are left to finish.
    #[serde(skip_serializing_if = "is_default")]
    pub waiting_for_completion: Vec<String>,
    /// Why pods cannot go.
    #[serde(skip_serializing_if = "is_default")]
    pub blockers: Vec<String>,
}

impl From<&api::DrainStatus> for DrainStatus {
    fn from(from: &api::DrainStatus) -> Self {
        Self {
            total_pods: from.total_pods.into(),
            eviction_pods: from.eviction_pods.into(),
            remaining_pods: from.remaining_pods.into(),
            waiting_for_eviction: from.waiting_for_eviction.clone(),
            waiting_for_completion: from.waiting_for_completion.clone(),
            blockers: from.blockers.clone(),
        }
    }
}

impl From<&DrainStatus> for api::DrainStatus {
    fn from(from: &DrainStatus) -> Self {
        Self {
            total_pods: count(from.total_pods),
            eviction_pods: count(from.eviction_pods),
            remaining_pods: count(from.remaining_pods),
            waiting_for_eviction: from.waiting_for_eviction.clone(),
            waiting_for_completion: from.waiting_for_completion.clone(),
            blockers: from.blockers.clone(),
        }
    }
}
