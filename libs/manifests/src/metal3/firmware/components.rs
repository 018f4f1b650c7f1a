//! HostFirmwareComponents.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::kubernetes::Condition;
use crate::schema::{custom_resource, is_default};

custom_resource!(
    HostFirmwareComponents,
    "The firmware images of the host of the same name.",
    HostFirmwareComponentsSpec,
    HostFirmwareComponentsStatus
);

/// The firmware that is wanted.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, CustomResource, JsonSchema)]
#[serde(remote = "Self", default)]
#[kube(group = "metal3.io", version = "v1alpha1", kind = "HostFirmwareComponents", namespaced)]
#[kube(plural = "hostfirmwarecomponents", status = "HostFirmwareComponentsStatus")]
#[kube(schema = "manual", derive = "Default", derive = "PartialEq")]
pub struct HostFirmwareComponentsSpec {
    /// At most one for each component. Each URL is flashed once.
    pub updates: Vec<FirmwareUpdate>,
}

/// One firmware image.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct FirmwareUpdate {
    /// `bios`, `bmc`, or `nic:` and the ID of a network adapter.
    pub component: String,
    /// An http or https URL.
    pub url: String,
}

/// What the host runs, and what was flashed.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct HostFirmwareComponentsStatus {
    /// The updates that have begun and not failed.
    #[serde(skip_serializing_if = "is_default")]
    pub updates: Vec<FirmwareUpdate>,
    /// The last known versions.
    #[serde(skip_serializing_if = "is_default")]
    pub components: Vec<ComponentStatus>,
    /// When the updates or versions last changed.
    #[serde(skip_serializing_if = "is_default")]
    pub last_updated: Option<Time>,
    /// Whether the spec is valid, and whether it asks for something new.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
}

/// The firmware of one part.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ComponentStatus {
    /// Which part.
    pub component: String,
    /// What it ran when it was first seen.
    pub initial_version: String,
    /// What it ran when it was last seen.
    #[serde(skip_serializing_if = "is_default")]
    pub current_version: String,
    /// What the last update gave it.
    #[serde(skip_serializing_if = "is_default")]
    pub last_version_flashed: String,
    /// When that was verified.
    #[serde(skip_serializing_if = "is_default")]
    pub updated_at: Option<Time>,
}
