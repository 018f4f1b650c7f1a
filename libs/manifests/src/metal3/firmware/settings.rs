//! HostFirmwareSettings.

use std::borrow::Cow;
use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::CustomResource;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use crate::kubernetes::Condition;
use crate::schema::{custom_resource, is_default};

custom_resource!(
    HostFirmwareSettings,
    "The BIOS settings of the host of the same name.",
    HostFirmwareSettingsSpec,
    HostFirmwareSettingsStatus
);

/// The BIOS settings that are wanted.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, CustomResource, JsonSchema)]
#[serde(remote = "Self", default)]
#[kube(group = "metal3.io", version = "v1alpha1", kind = "HostFirmwareSettings", namespaced)]
#[kube(plural = "hostfirmwaresettings", shortname = "hfs", status = "HostFirmwareSettingsStatus")]
#[kube(schema = "manual", derive = "Default", derive = "PartialEq")]
pub struct HostFirmwareSettingsSpec {
    /// Values by name. A setting that is not listed stays as it is.
    pub settings: BTreeMap<String, SettingValue>,
}

/// A whole number or text. Both are compared as text.
#[derive(Clone, PartialEq, Deserialize, Serialize)]
#[serde(untagged)]
pub enum SettingValue {
    Integer(i64),
    Text(String),
}

impl SettingValue {
    pub fn to_text(&self) -> String {
        match self {
            Self::Integer(number) => number.to_string(),
            Self::Text(text) => text.clone(),
        }
    }
}

/// It may be a password.
impl std::fmt::Debug for SettingValue {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("..")
    }
}

impl JsonSchema for SettingValue {
    fn schema_name() -> Cow<'static, str> {
        "SettingValue".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "anyOf": [{ "type": "integer" }, { "type": "string" }],
            "x-kubernetes-int-or-string": true,
        })
    }
}

/// The BIOS settings as they are.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct HostFirmwareSettingsStatus {
    /// The FirmwareSchema that describes them.
    #[serde(skip_serializing_if = "is_default")]
    pub schema: Option<SchemaReference>,
    /// The values in effect, without passwords.
    pub settings: BTreeMap<String, String>,
    /// When the values or the schema last changed.
    #[serde(skip_serializing_if = "is_default")]
    pub last_updated: Option<Time>,
    /// Whether the spec is valid, and whether it differs from the values in effect.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
}

/// Names a FirmwareSchema.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct SchemaReference {
    /// Its namespace.
    pub namespace: String,
    /// Its name.
    pub name: String,
}
