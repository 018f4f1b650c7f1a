//! MaintenanceSelector, which is empty in repairman. Here it asks for each of some nodes.

use std::time::SystemTime;

use kube::CustomResource;
use rackwright_proto::Selector;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::RequestState;
use crate::kubernetes::{
    Condition, LabelSelector, Verdict, merge_conditions, metadata_rules, time,
};
use crate::manifest::decode;
use crate::schema::{Checked, Int, Strictness, custom_resource, is_default};
use crate::{Problem, Word};

/// How many nodes the status of a selector lists.
pub const MAX_LISTED_NODES: usize = 100;

const FIELD: &str = "spec.nodeSelector";

custom_resource!(
    MaintenanceSelector,
    "Files one MaintenanceRequest for each node that it selects.",
    MaintenanceSelectorSpec,
    MaintenanceSelectorStatus
);

/// Which nodes.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, CustomResource, JsonSchema)]
#[serde(remote = "Self", default, rename_all = "camelCase")]
#[kube(schema = "manual", derive = "Default", derive = "PartialEq")]
#[kube(group = "repairman.k8s.io", version = "v1", kind = "MaintenanceSelector", namespaced)]
#[kube(status = "MaintenanceSelectorStatus")]
#[kube(
    printcolumn(name = "Nodes", type_ = "integer", json_path = ".status.total"),
    printcolumn(name = "Pending", type_ = "integer", json_path = ".status.pending"),
    printcolumn(name = "Completed", type_ = "integer", json_path = ".status.completed"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[allow(clippy::duplicated_attributes, reason = "columns share a type")]
pub struct MaintenanceSelectorSpec {
    // Untyped and unpruned: repairman's own CRD lets anything through, and dropping a misspelt
    // term would select every node.
    /// Absent selects no node, and empty selects all.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(with = "Option<LabelSelector>")]
    #[schemars(extend("x-kubernetes-preserve-unknown-fields" = true))]
    pub node_selector: Option<Value>,
}

/// How far the requests have come.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct MaintenanceSelectorStatus {
    /// How many nodes have a request.
    #[schemars(skip_serializing_if = "is_default")]
    pub total: Int,
    /// How many requests wait for approval.
    #[schemars(skip_serializing_if = "is_default")]
    pub pending: Int,
    /// How many are approved.
    #[schemars(skip_serializing_if = "is_default")]
    pub approved: Int,
    /// How many are being worked on.
    #[schemars(skip_serializing_if = "is_default")]
    pub in_progress: Int,
    /// How many are completed.
    #[schemars(skip_serializing_if = "is_default")]
    pub completed: Int,
    /// At most a hundred nodes: those at work, then the pending, then the completed.
    #[serde(skip_serializing_if = "is_default")]
    pub nodes: Vec<SelectedNode>,
    /// Valid tells whether the selector can be read.
    #[serde(skip_serializing_if = "is_default")]
    pub conditions: Vec<Condition>,
}

/// A node and its request.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct SelectedNode {
    /// The node.
    pub name: String,
    /// The name of its MaintenanceRequest.
    pub request: String,
    /// The state of that request.
    pub state: Word<RequestState>,
}

impl MaintenanceSelectorSpec {
    /// `None` selects no node.
    pub fn selector(&self) -> Result<Option<Selector>, Problem> {
        let Some(mut value) = self.node_selector.clone() else { return Ok(None) };
        let below = |problem: Problem| match &*problem.field {
            "" => Problem::new(FIELD, problem.message),
            field => Problem::new(format!("{FIELD}.{field}"), problem.message),
        };
        if let Some(problem) = LabelSelector::schema().conform(&mut value, Strictness::Values).pop()
        {
            return Err(below(problem));
        }
        let text = decode::<LabelSelector>(value).map_err(below)?.to_text(FIELD)?;
        text.parse().map(Some).map_err(|cause: String| Problem::new(FIELD, cause))
    }
}

/// The status of `selector`, given all of its nodes.
pub fn selector_status(
    selector: &MaintenanceSelector,
    mut nodes: Vec<SelectedNode>,
    now: SystemTime,
) -> MaintenanceSelectorStatus {
    use RequestState::{Approved, Completed, InProgress, Pending};
    let state = |node: &SelectedNode| node.state.known().unwrap_or_default();
    let [in_progress, approved, pending, completed] = [InProgress, Approved, Pending, Completed]
        .map(|counted| nodes.iter().filter(|node| state(node) == counted).count().cast_signed());
    nodes.sort_by_cached_key(|it| (state(it) == Completed, state(it) == Pending, it.name.clone()));
    nodes.truncate(MAX_LISTED_NODES);
    for node in &mut nodes {
        node.state = state(node).into();
    }
    let problem = selector.spec.selector().err().map(|problem| problem.to_string());
    let conditions = merge_conditions(
        selector.status.as_ref().map_or(&[], |status| &status.conditions),
        [Verdict::validity("InvalidSelector", problem)],
        selector.metadata.generation.unwrap_or_default(),
        &time::at(now),
    );
    let total = in_progress + approved + pending + completed;
    MaintenanceSelectorStatus {
        total,
        pending,
        approved,
        in_progress,
        completed,
        nodes,
        conditions,
    }
}

pub(crate) fn selector_rules(selector: &MaintenanceSelector) -> Vec<Problem> {
    let mut problems = metadata_rules(&selector.metadata);
    problems.extend(selector.spec.selector().err());
    problems
}
