//! The status of a BareMetalHost.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use rackwright_proto::inventory::v1::{BootMode, ErrorType, HostState, OperationalStatus};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{CustomDeploy, Firmware, Hardware, Image, Raid, RootDeviceHints};
use crate::Word;
use crate::kubernetes::{Condition, SecretReference};
use crate::schema::{Int, checked, is_default};

checked!(BareMetalHostStatus);

/// What is known of a host.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct BareMetalHostStatus {
    /// How it is doing.
    pub operational_status: Word<OperationalStatus>,
    /// What failed last.
    #[serde(skip_serializing_if = "is_default")]
    pub error_type: Word<ErrorType>,
    /// Why it failed.
    pub error_message: String,
    /// Failures since a state was last completed.
    #[schemars(extend("x-server-default" = 0))]
    pub error_count: Int,
    /// The last power state that the BMC reported.
    pub powered_on: bool,
    /// Its state, and the settings in effect.
    pub provisioning: Provisioning,
    /// The hardware profile, fixed at registration.
    #[serde(skip_serializing_if = "is_default")]
    pub hardware_profile: String,
    /// The inventory.
    #[serde(skip_serializing_if = "is_default")]
    pub hardware: Option<Hardware>,
    /// The credentials last tried.
    #[serde(skip_serializing_if = "is_default")]
    pub tried_credentials: CredentialsStatus,
    /// The credentials that last worked.
    #[serde(skip_serializing_if = "is_default")]
    pub good_credentials: CredentialsStatus,
    /// When each operation last ran.
    #[serde(skip_serializing_if = "is_default")]
    pub operation_history: OperationHistory,
    /// When this status last changed.
    #[serde(skip_serializing_if = "is_default")]
    pub last_updated: Option<Time>,
    /// The same in summary. Progressing names the step under way, and Ready the error.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(length(max = 32))]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
}

/// A host's state, and the settings in effect.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Provisioning {
    /// Where it is in its life.
    #[schemars(with = "String")]
    pub state: Word<HostState>,
    /// Given at registration.
    #[serde(rename = "ID")]
    pub id: String,
    /// What it runs, once provisioned.
    #[serde(skip_serializing_if = "is_default")]
    pub image: Image,
    /// The deployment step that provisioned it.
    #[serde(skip_serializing_if = "is_default")]
    pub custom_deploy: CustomDeploy,
    /// The hints in effect.
    #[serde(skip_serializing_if = "is_default")]
    pub root_device_hints: Option<RootDeviceHints>,
    /// The boot mode in effect.
    #[serde(skip_serializing_if = "is_default")]
    pub boot_mode: Word<BootMode>,
    /// The RAID layout that was last applied.
    #[serde(skip_serializing_if = "is_default")]
    pub raid: Option<Raid>,
    /// The BIOS settings that were last applied.
    #[serde(skip_serializing_if = "is_default")]
    pub firmware: Option<Firmware>,
}

/// One version of a Secret.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct CredentialsStatus {
    /// Which Secret.
    #[serde(skip_serializing_if = "is_default")]
    pub credentials: Option<SecretReference>,
    /// Which version.
    #[serde(skip_serializing_if = "is_default")]
    pub credentials_version: String,
}

/// When each operation last ran.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct OperationHistory {
    /// Registration.
    #[serde(skip_serializing_if = "is_default")]
    pub register: Interval,
    /// Inspection.
    #[serde(skip_serializing_if = "is_default")]
    pub inspect: Interval,
    /// Provisioning.
    #[serde(skip_serializing_if = "is_default")]
    pub provision: Interval,
    /// Deprovisioning.
    #[serde(skip_serializing_if = "is_default")]
    pub deprovision: Interval,
}

/// A stretch of time.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Interval {
    /// When it began.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(extend("nullable" = true))]
    pub start: Option<Time>,
    /// When it ended, if it has.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(extend("nullable" = true))]
    pub end: Option<Time>,
}
