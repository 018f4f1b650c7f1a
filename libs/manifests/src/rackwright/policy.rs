//! MaintenancePolicy.

use std::borrow::Cow;

use kube::CustomResource;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use super::DrainOptions;
use crate::Word;
use crate::kubernetes::{Condition, LabelSelector};
use crate::schema::{custom_resource, is_default};

custom_resource!(
    MaintenancePolicy,
    "When, and how many, nodes may be taken down. Every policy that matches a node applies.",
    MaintenancePolicySpec,
    MaintenancePolicyStatus
);

/// The limits. An amount is a count, or a percentage that rounds down but not below one.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, CustomResource, JsonSchema)]
#[serde(remote = "Self", default, rename_all = "camelCase")]
#[kube(schema = "manual", derive = "Default", derive = "PartialEq")]
#[kube(group = "rackwright.io", version = "v1alpha1", kind = "MaintenancePolicy")]
#[kube(plural = "maintenancepolicies", status = "MaintenancePolicyStatus")]
#[kube(
    printcolumn(name = "Nodes", type_ = "integer", json_path = ".status.nodes"),
    printcolumn(name = "Unavailable", type_ = "integer", json_path = ".status.unavailable"),
    printcolumn(name = "Max", type_ = "integer", json_path = ".status.maxUnavailable"),
    printcolumn(
        name = "Valid",
        type_ = "string",
        json_path = ".status.conditions[?(@.type=='Valid')].status"
    ),
    printcolumn(name = "Closed", type_ = "string", json_path = ".status.closedBecause"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[allow(clippy::duplicated_attributes, reason = "columns share a type")]
pub struct MaintenancePolicySpec {
    /// The nodes that it covers. Absent means all.
    #[serde(skip_serializing_if = "is_default")]
    pub selector: Option<LabelSelector>,
    /// The amount of them that may be unavailable. Absent sets no overall limit.
    #[serde(skip_serializing_if = "is_default")]
    pub max_unavailable: Option<Amount>,
    /// The same for each cluster's control-plane nodes. Absent means 1.
    #[serde(skip_serializing_if = "is_default")]
    pub max_unavailable_control_plane: Option<Amount>,
    /// Limits for each rack, zone or the like.
    #[serde(skip_serializing_if = "is_default")]
    pub topology: Vec<TopologyLimit>,
    /// When windows may open. Absent means always.
    #[serde(skip_serializing_if = "is_default")]
    pub hours: Option<Hours>,
    /// Manual makes each claim wait for a person. Absent means Automatic.
    #[serde(skip_serializing_if = "is_default")]
    pub approval: Word<Approval>,
    /// No window opens.
    #[serde(skip_serializing_if = "is_default")]
    pub paused: bool,
    /// What drains may do on these nodes.
    #[serde(skip_serializing_if = "is_default")]
    pub drain: Option<DrainOptions>,
    /// Whether the node that runs Rackwright goes last.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(extend("x-server-default" = true))]
    pub own_node_last: Option<bool>,
}

/// A count, or a percentage such as `10%`.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(untagged)]
pub enum Amount {
    Count(i64),
    Text(String),
}

impl JsonSchema for Amount {
    fn schema_name() -> Cow<'static, str> {
        "Amount".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "string", "x-kubernetes-int-or-string": true })
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Approval {
    #[default]
    Automatic,
    Manual,
}

/// Limits by the value of one label. Nodes that lack the label form one domain together.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct TopologyLimit {
    /// Such as topology.kubernetes.io/zone.
    pub label: String,
    /// The amount of each domain that may be unavailable.
    #[serde(skip_serializing_if = "is_default")]
    pub max_unavailable: Option<Amount>,
    /// How many domains may have unavailable nodes at once.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(range(min = 1))]
    pub max_domains: Option<i64>,
}

/// Weekly hours, by the clock on the wall.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Hours {
    /// An IANA name, such as Europe/Berlin.
    pub time_zone: String,
    /// At least one.
    pub periods: Vec<Period>,
}

/// The same hours on some days of the week.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Period {
    /// The days on which it starts, such as Mon. None means every day.
    #[serde(skip_serializing_if = "is_default")]
    pub days: Vec<String>,
    /// Such as "22:00".
    pub start: String,
    /// Such as "04:00". If this is not after the start, it is on the next day.
    pub end: String,
}

/// How the policy stands.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct MaintenancePolicyStatus {
    /// The generation that this answers.
    #[serde(skip_serializing_if = "is_default")]
    pub observed_generation: i64,
    /// How many nodes it covers.
    #[schemars(skip_serializing_if = "is_default")]
    pub nodes: i64,
    /// The overall limit, as a count.
    #[serde(skip_serializing_if = "is_default")]
    pub max_unavailable: Option<i64>,
    /// How many of its nodes are in a window or down.
    #[schemars(skip_serializing_if = "is_default")]
    pub unavailable: i64,
    /// The first hundred of them.
    #[serde(skip_serializing_if = "is_default")]
    pub unavailable_nodes: Vec<String>,
    /// Why it lets no window open now.
    #[serde(skip_serializing_if = "is_default")]
    pub closed_because: String,
    /// Valid tells whether the spec can be read. An invalid policy approves nothing.
    #[serde(skip_serializing_if = "is_default")]
    pub conditions: Vec<Condition>,
}
