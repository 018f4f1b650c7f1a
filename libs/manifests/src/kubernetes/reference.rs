//! References to other objects.

use rackwright_proto::inventory::v1 as api;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::schema::is_default;

/// Names a Secret.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-map-type" = "atomic"))]
pub struct SecretReference {
    /// Its name.
    #[serde(skip_serializing_if = "is_default")]
    pub name: String,
    /// Its namespace.
    #[serde(skip_serializing_if = "is_default")]
    pub namespace: String,
}

/// Names any object.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-map-type" = "atomic"))]
pub struct ObjectReference {
    /// Its API group and version.
    #[serde(skip_serializing_if = "is_default")]
    pub api_version: String,
    /// Its kind.
    #[serde(skip_serializing_if = "is_default")]
    pub kind: String,
    /// Its namespace.
    #[serde(skip_serializing_if = "is_default")]
    pub namespace: String,
    /// Its name.
    #[serde(skip_serializing_if = "is_default")]
    pub name: String,
    /// Its UID.
    #[serde(skip_serializing_if = "is_default")]
    pub uid: String,
    /// The version that is meant.
    #[serde(skip_serializing_if = "is_default")]
    pub resource_version: String,
    /// The part that is meant.
    #[serde(skip_serializing_if = "is_default")]
    pub field_path: String,
}

impl From<&SecretReference> for api::SecretReference {
    fn from(reference: &SecretReference) -> Self {
        Self { name: reference.name.clone(), namespace: reference.namespace.clone() }
    }
}

impl From<&api::SecretReference> for SecretReference {
    fn from(reference: &api::SecretReference) -> Self {
        Self { name: reference.name.clone(), namespace: reference.namespace.clone() }
    }
}
