//! SpecialResourceModule.

use std::collections::BTreeMap;

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Chart, Values};
use crate::schema::{custom_resource, is_default};

custom_resource!(
    SpecialResourceModule,
    "A Helm chart that is applied once for each OpenShift version that other objects name.",
    SpecialResourceModuleSpec,
    SpecialResourceModuleStatus
);

/// Which chart, and for which versions.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, CustomResource, JsonSchema)]
#[serde(remote = "Self", default)]
#[kube(schema = "manual", derive = "Default", derive = "PartialEq")]
#[kube(group = "sro.openshift.io", version = "v1beta1", kind = "SpecialResourceModule")]
#[kube(shortname = "srm", status = "SpecialResourceModuleStatus")]
pub struct SpecialResourceModuleSpec {
    /// The chart.
    pub chart: Chart,
    /// Where its objects go. Empty means the name of this object.
    pub namespace: String,
    /// Laid over the values of the chart. Needs a kind and an apiVersion.
    #[serde(skip_serializing_if = "is_default")]
    pub set: Option<Values>,
    /// Where the versions are.
    pub watch: Vec<Watch>,
}

/// Objects that name OpenShift versions or release images.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Watch {
    /// Their API version.
    pub api_version: String,
    /// Their kind.
    pub kind: String,
    /// Empty means all of them.
    #[serde(skip_serializing_if = "is_default")]
    pub name: String,
    /// Empty means all namespaces.
    #[serde(skip_serializing_if = "is_default")]
    pub namespace: String,
    /// A JSONPath to the versions.
    pub path: String,
    /// If there are any, an object must pass one.
    #[serde(skip_serializing_if = "is_default")]
    pub selector: Vec<WatchSelector>,
}

/// A test on a watched object.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct WatchSelector {
    /// A JSONPath.
    pub path: String,
    /// What must be there.
    pub value: String,
    /// Passes if it is not there.
    #[serde(skip_serializing_if = "is_default")]
    pub exclude: bool,
}

/// What is done. Events tell the rest.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct SpecialResourceModuleStatus {
    /// The complete versions, by driver toolkit image.
    #[serde(skip_serializing_if = "is_default")]
    pub versions: BTreeMap<String, VersionStatus>,
}

/// The work for one toolkit image.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct VersionStatus {
    /// The states that are done.
    #[serde(skip_serializing_if = "is_default")]
    pub reconciled_templates: Vec<String>,
    /// Whether all are.
    pub complete: bool,
}
