//! MaintenanceLimit.

use std::collections::BTreeMap;

use kube::CustomResource;
use rackwright_proto::maintenance::v1::{Limit, LimitSpec, LimitStatus};
use rackwright_proto::meta::v1::Origin;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Problem;
use crate::kubernetes::{cluster_metadata_from_proto, metadata_rules, metadata_to_proto};
use crate::schema::{Int, custom_resource, is_default};
use crate::typo::suggestion;

const POLICIES: [&str; 3] = ["NotReady", "Unschedulable", "None"];

custom_resource!(
    MaintenanceLimit,
    "The share of the nodes that may be unavailable. Only the one named node has any effect.",
    MaintenanceLimitSpec,
    MaintenanceLimitStatus
);

/// The share, and what counts against it.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, CustomResource, JsonSchema)]
#[serde(remote = "Self", default, rename_all = "camelCase")]
#[kube(schema = "manual", derive = "Default", derive = "PartialEq")]
#[kube(group = "repairman.k8s.io", version = "v1", kind = "MaintenanceLimit")]
#[kube(status = "MaintenanceLimitStatus")]
#[kube(
    printcolumn(name = "Percent", type_ = "integer", format = "int32", json_path = ".spec.limit"),
    printcolumn(name = "Count", type_ = "integer", format = "int32", json_path = ".status.limit")
)]
#[allow(clippy::duplicated_attributes, reason = "columns share a type")]
pub struct MaintenanceLimitSpec {
    /// A percentage. It rounds down, but never below one node.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(range(min = 0, max = 100))]
    pub limit: Int,
    /// Which nodes count as unavailable: NotReady, Unschedulable or None.
    #[serde(skip_serializing_if = "is_default")]
    pub policies: Vec<String>,
}

/// The arithmetic of the limit.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct MaintenanceLimitStatus {
    /// The share as a count, less the unavailable nodes.
    #[serde(skip_serializing_if = "is_default")]
    pub limit: Int,
    /// Each unavailable node, with the first policy that it matches.
    #[serde(skip_serializing_if = "is_default")]
    pub unavailable: BTreeMap<String, String>,
}

pub fn limit_to_proto(limit: &MaintenanceLimit, origin: Origin) -> Limit {
    let spec =
        LimitSpec { percent: limit.spec.limit as i64, policies: limit.spec.policies.clone() };
    Limit {
        metadata: Some(metadata_to_proto(&limit.metadata, origin)),
        spec: Some(spec),
        status: None,
    }
}

pub fn limit_from_proto(limit: &Limit) -> MaintenanceLimit {
    let LimitSpec { percent, policies } = limit.spec.clone().unwrap_or_default();
    MaintenanceLimit {
        metadata: cluster_metadata_from_proto(limit.metadata.clone().unwrap_or_default()),
        spec: MaintenanceLimitSpec { limit: percent as Int, policies },
        status: limit.status.as_ref().map(limit_status_from_proto),
    }
}

pub fn limit_status_from_proto(status: &LimitStatus) -> MaintenanceLimitStatus {
    MaintenanceLimitStatus { limit: status.limit as Int, unavailable: status.unavailable.clone() }
}

/// A cluster takes any word for a policy, and a misspelt one would count no node.
pub(crate) fn limit_rules(limit: &MaintenanceLimit) -> Vec<Problem> {
    let mut problems = metadata_rules(&limit.metadata);
    for (index, policy) in limit.spec.policies.iter().enumerate() {
        if !POLICIES.contains(&policy.as_str()) {
            let message = format!("{policy:?} is not a policy{}", suggestion(policy, POLICIES));
            problems.push(Problem::new(format!("spec.policies[{index}]"), message));
        }
    }
    problems
}
