//! FirmwareSchema.

use std::collections::BTreeMap;

use kube::CustomResource;
use rackwright_proto::firmware::v1::BiosSchema;
use rackwright_proto::hardware::v1::{AttributeType, BiosAttribute};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::named_after;
use crate::Word;
use crate::schema::{Int, custom_resource, is_default};

custom_resource!(FirmwareSchema, "What the settings of a BIOS may be.", FirmwareSchemaSpec);

/// The settings of one kind of BIOS.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, CustomResource, JsonSchema)]
#[serde(remote = "Self", default, rename_all = "camelCase")]
#[kube(group = "metal3.io", version = "v1alpha1", kind = "FirmwareSchema", namespaced)]
#[kube(plural = "firmwareschemas", schema = "manual", derive = "Default", derive = "PartialEq")]
pub struct FirmwareSchemaSpec {
    /// The vendor of the first host that had it.
    #[serde(skip_serializing_if = "is_default")]
    pub hardware_vendor: String,
    /// That host's model.
    #[serde(skip_serializing_if = "is_default")]
    pub hardware_model: String,
    /// By name, without passwords.
    pub schema: BTreeMap<String, SettingSchema>,
}

/// What one setting may be.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct SettingSchema {
    /// Its type.
    #[serde(skip_serializing_if = "is_default")]
    pub attribute_type: Word<AttributeType>,
    /// The values of an enumeration.
    #[serde(skip_serializing_if = "is_default")]
    pub allowable_values: Vec<String>,
    /// The least integer.
    #[serde(skip_serializing_if = "is_default")]
    pub lower_bound: Option<Int>,
    /// The greatest integer.
    #[serde(skip_serializing_if = "is_default")]
    pub upper_bound: Option<Int>,
    /// The length of the shortest string.
    #[serde(skip_serializing_if = "is_default")]
    pub min_length: Option<Int>,
    /// The length of the longest string.
    #[serde(skip_serializing_if = "is_default")]
    pub max_length: Option<Int>,
    /// Whether it cannot be set.
    #[serde(skip_serializing_if = "is_default")]
    pub read_only: Option<bool>,
    /// Whether its value is particular to one server, as a serial number is.
    #[serde(skip_serializing_if = "is_default")]
    pub unique: Option<bool>,
}

/// With no metadata but its namespace and name, so that it can be created as it is.
pub fn schema_from_proto(schema: &BiosSchema) -> FirmwareSchema {
    let described = schema.attributes.iter().map(|(name, it)| (name.clone(), it.into()));
    FirmwareSchema {
        metadata: named_after(schema.metadata.as_ref()),
        spec: FirmwareSchemaSpec {
            hardware_vendor: schema.vendor.clone(),
            hardware_model: schema.model.clone(),
            schema: described.collect(),
        },
    }
}

impl From<&BiosAttribute> for SettingSchema {
    fn from(attribute: &BiosAttribute) -> Self {
        let bound = |bound: Option<i64>| bound?.try_into().ok();
        Self {
            attribute_type: attribute.r#type().into(),
            allowable_values: attribute.allowable_values.clone(),
            lower_bound: bound(attribute.lower_bound),
            upper_bound: bound(attribute.upper_bound),
            min_length: bound(attribute.min_length),
            max_length: bound(attribute.max_length),
            read_only: attribute.read_only,
            unique: attribute.unique,
        }
    }
}

impl From<&SettingSchema> for BiosAttribute {
    fn from(setting: &SettingSchema) -> Self {
        let bound = |bound: Option<Int>| bound?.try_into().ok();
        Self {
            r#type: setting.attribute_type.number(),
            allowable_values: setting.allowable_values.clone(),
            lower_bound: bound(setting.lower_bound),
            upper_bound: bound(setting.upper_bound),
            min_length: bound(setting.min_length),
            max_length: bound(setting.max_length),
            read_only: setting.read_only,
            unique: setting.unique,
        }
    }
}
