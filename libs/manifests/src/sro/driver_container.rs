//! The part of a SpecialResource that only charts read.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::schema::is_default;

/// What a driver container is made from.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct DriverContainer {
    /// Its source code.
    #[serde(skip_serializing_if = "is_default")]
    pub source: Source,
    /// Files that go into it.
    #[serde(skip_serializing_if = "is_default")]
    pub artifacts: Artifacts,
}

/// Where source code is.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct Source {
    /// In a Git repository.
    #[serde(skip_serializing_if = "is_default")]
    pub git: Git,
}

/// A commit.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct Git {
    /// A branch, a tag or a hash.
    #[serde(rename = "ref")]
    pub reference: String,
    /// The repository.
    pub uri: String,
}

/// Where files are.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Artifacts {
    /// On the node.
    #[serde(skip_serializing_if = "is_default")]
    pub host_paths: Vec<ArtifactPath>,
    /// In images.
    #[serde(skip_serializing_if = "is_default")]
    pub images: Vec<ArtifactImage>,
    /// On volumes.
    #[serde(skip_serializing_if = "is_default")]
    pub claims: Vec<ArtifactClaim>,
}

/// Something to copy.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ArtifactPath {
    /// From where.
    pub source_path: String,
    /// To where.
    pub destination_dir: String,
}

/// An image to copy from.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct ArtifactImage {
    /// Its name.
    pub name: String,
    /// The kind of that name, such as ImageStreamTag.
    pub kind: String,
    /// Its namespace.
    pub namespace: String,
    /// The Secret to pull it with.
    #[serde(skip_serializing_if = "is_default")]
    pub pullsecret: String,
    /// What to copy.
    pub path: Vec<ArtifactPath>,
}

/// A volume to mount.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ArtifactClaim {
    /// Its PersistentVolumeClaim.
    pub name: String,
    /// Where.
    pub mount_path: String,
}
