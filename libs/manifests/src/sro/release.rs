//! SpecialResource.

use std::collections::BTreeMap;

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Chart, DriverContainer, Values};
use crate::kubernetes::Condition;
use crate::schema::{custom_resource, is_default};

custom_resource!(
    SpecialResource,
    "A driver stack: a Helm chart that is applied state by state, for each kernel of its nodes.",
    SpecialResourceSpec,
    SpecialResourceStatus
);

/// Which chart, and for which nodes.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, CustomResource, JsonSchema)]
#[serde(remote = "Self", default, rename_all = "camelCase")]
#[kube(schema = "manual", derive = "Default", derive = "PartialEq")]
#[kube(group = "sro.openshift.io", version = "v1beta1", kind = "SpecialResource")]
#[kube(shortname = "sr", status = "SpecialResourceStatus")]
#[kube(
    printcolumn(
        name = "Ready",
        type_ = "string",
        json_path = r#".status.conditions[?(@.type=="Ready")].status"#
    ),
    printcolumn(
        name = "Progressing",
        type_ = "string",
        json_path = r#".status.conditions[?(@.type=="Progressing")].status"#
    ),
    printcolumn(
        name = "Errored",
        type_ = "string",
        json_path = r#".status.conditions[?(@.type=="Errored")].status"#
    )
)]
#[allow(clippy::duplicated_attributes, reason = "columns share a type")]
pub struct SpecialResourceSpec {
    /// The chart.
    pub chart: Chart,
    /// Where its objects go. Empty means the name of this object.
    pub namespace: String,
    /// Laid over the values of the chart. Needs a kind and an apiVersion.
    #[serde(skip_serializing_if = "is_default")]
    pub set: Option<Values>,
    /// Labels that its nodes must have.
    #[serde(skip_serializing_if = "is_default")]
    pub node_selector: BTreeMap<String, String>,
    /// What must be ready first.
    #[serde(skip_serializing_if = "is_default")]
    pub dependencies: Vec<Dependency>,
    /// Unmanaged changes nothing, and Removed deletes the chart's objects. Force is like Managed.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(extend("pattern" = "^(Managed|Unmanaged|Force|Removed)$"))]
    pub management_state: String,
    /// Logs values and manifests, without the data of Secrets.
    #[serde(skip_serializing_if = "is_default")]
    pub debug: bool,
    /// Only charts read this.
    #[serde(skip_serializing_if = "is_default")]
    pub driver_container: DriverContainer,
    /// Only charts read this.
    #[serde(skip_serializing_if = "is_default")]
    pub force_upgrade: bool,
}

/// The SpecialResource that is named like a chart. It is made if it is missing.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct Dependency {
    /// Its chart.
    #[serde(skip_serializing_if = "is_default")]
    pub chart: Chart,
    /// In place of its own values.
    #[serde(skip_serializing_if = "is_default")]
    pub set: Option<Values>,
}

/// Where the work stands.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct SpecialResourceStatus {
    /// The type and the message of the condition that holds.
    pub state: String,
    /// One of Ready, Progressing and Errored is True.
    #[serde(skip_serializing_if = "is_default")]
    pub conditions: Vec<Condition>,
}
