//! NodeMaintenance.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::keys::{READY_CONDITION, REQUESTOR_FAILED_CONDITION};
use crate::kubernetes::{Condition, Truth};
use crate::schema::{custom_resource, is_default};

pub(super) const DEFAULT_DRAIN_SECONDS: i32 = 300;

const REQUESTOR_PATTERN: &str =
    r"^([a-z0-9A-Z]([-a-z0-9A-Z]*[a-z0-9A-Z])?(\.[a-z0-9A-Z]([-a-z0-9A-Z]*[a-z0-9A-Z])?)*)$";

custom_resource!(
    NodeMaintenance,
    "Asks for a node, cordoned and drained. Deleting it gives the node back.",
    NodeMaintenanceSpec,
    NodeMaintenanceStatus
);

/// Who wants which node, and how it is to be prepared.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, CustomResource, JsonSchema)]
#[serde(remote = "Self", default, rename_all = "camelCase")]
#[kube(schema = "manual", derive = "Default", derive = "PartialEq")]
#[kube(group = "maintenance.nvidia.com", version = "v1alpha1", kind = "NodeMaintenance")]
#[kube(namespaced, status = "NodeMaintenanceStatus")]
#[kube(selectable = ".spec.nodeName", selectable = ".spec.requestorID")]
#[kube(
    printcolumn(name = "Node", type_ = "string", json_path = ".spec.nodeName"),
    printcolumn(name = "Requestor", type_ = "string", json_path = ".spec.requestorID"),
    printcolumn(
        name = "Ready",
        type_ = "string",
        json_path = ".status.conditions[?(@.type=='Ready')].status"
    ),
    printcolumn(
        name = "Phase",
        type_ = "string",
        json_path = ".status.conditions[?(@.type=='Ready')].reason"
    ),
    printcolumn(
        name = "Failed",
        type_ = "string",
        json_path = ".status.conditions[?(@.type=='Failed')].reason"
    )
)]
#[allow(clippy::duplicated_attributes, reason = "columns share a type")]
pub struct NodeMaintenanceSpec {
    /// Who asks, as a domain name.
    #[serde(rename = "requestorID")]
    #[schemars(length(min = 2, max = 63))]
    #[schemars(pattern(REQUESTOR_PATTERN))]
    #[schemars(extend("x-kubernetes-validations" = immutable()))]
    pub requestor_id: String,
    /// Others who share the request. Its deletion waits until they have left.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(extend("x-kubernetes-list-type" = "set"))]
    pub additional_requestors: Vec<String>,
    /// The node.
    #[schemars(extend("x-kubernetes-validations" = immutable()))]
    pub node_name: String,
    /// Whether the node is cordoned.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(extend("x-server-default" = true))]
    pub cordon: Option<bool>,
    /// Pods that are left to finish first.
    #[serde(skip_serializing_if = "is_default")]
    pub wait_for_pod_completion: Option<WaitForPodCompletion>,
    /// What to evict. Absent evicts nothing.
    #[serde(skip_serializing_if = "is_default")]
    pub drain_spec: Option<DrainSpec>,
}

fn immutable() -> Value {
    json!([{ "message": "Value is immutable", "rule": "self == oldSelf" }])
}

/// Pods that are left to finish by themselves.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct WaitForPodCompletion {
    /// Their labels.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(extend("example" = "app=my-workloads"))]
    pub pod_selector: String,
    /// When to go ahead without them. Zero means never.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(range(min = 0))]
    #[schemars(extend("x-server-default" = 0))]
    pub timeout_seconds: i32,
}

/// How the node is drained.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct DrainSpec {
    /// Also evicts pods that have no controller.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(extend("x-server-default" = false))]
    pub force: bool,
    /// Evicts only the pods with these labels.
    #[serde(skip_serializing_if = "is_default")]
    pub pod_selector: String,
    /// When the drain fails. Zero means never.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(range(min = 0))]
    #[schemars(extend("x-server-default" = DEFAULT_DRAIN_SECONDS))]
    pub timeout_seconds: Option<i32>,
    /// Also evicts pods that have an emptyDir volume.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(extend("x-server-default" = false))]
    pub delete_empty_dir: bool,
    /// If there are any, evicts only the pods that one of these matches.
    #[serde(skip_serializing_if = "is_default")]
    pub pod_eviction_filters: Vec<PodEvictionFilter>,
}

/// Matches some pods.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct PodEvictionFilter {
    /// Matches a pod that asks for a resource with such a name.
    #[serde(skip_serializing_if = "is_default")]
    pub by_resource_name_regex: Option<String>,
}

/// How far the node is from being ready for the work.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct NodeMaintenanceStatus {
    /// The work may begin once Ready is True.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// The pods that have yet to finish.
    #[serde(skip_serializing_if = "is_default")]
    pub wait_for_completion: Vec<String>,
    /// How far the drain has come.
    #[serde(skip_serializing_if = "is_default")]
    pub drain: Option<DrainProgress>,
}

/// How far a drain has come.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct DrainProgress {
    /// Pods on the node.
    #[schemars(range(min = 0))]
    pub total_pods: i32,
    /// Pods that were to be evicted.
    #[schemars(range(min = 0))]
    pub eviction_pods: i32,
    /// The percentage of those that are gone.
    #[schemars(range(min = 0))]
    pub drain_progress: i32,
    /// Those that are still there.
    #[serde(skip_serializing_if = "is_default")]
    pub wait_for_eviction: Vec<String>,
}

impl NodeMaintenance {
    pub fn condition(&self, type_: &str) -> Option<&Condition> {
        self.status.as_ref()?.conditions.iter().find(|condition| condition.type_ == type_)
    }

    /// Whether the requestor has been told that it may work.
    pub fn is_ready(&self) -> bool {
        self.holds(READY_CONDITION)
    }

    pub fn requestor_failed(&self) -> bool {
        self.holds(REQUESTOR_FAILED_CONDITION)
    }

    /// Whether it is being deleted, and no other requestor is still at work on the node.
    pub fn is_released(&self) -> bool {
        let shared = !self.spec.additional_requestors.is_empty();
        self.metadata.deletion_timestamp.is_some() && !(shared && self.has_node())
    }

    /// Whether the node was handed over, and has not been taken back.
    pub(super) fn has_node(&self) -> bool {
        let reason = self.condition(READY_CONDITION).map(|ready| &*ready.reason);
        self.is_ready() || reason == Some(super::keys::REQUESTOR_FAILED_REASON)
    }

    fn holds(&self, type_: &str) -> bool {
        self.condition(type_).is_some_and(|condition| condition.status.known() == Some(Truth::True))
    }
}
