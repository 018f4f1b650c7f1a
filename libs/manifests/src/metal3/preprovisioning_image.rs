//! PreprovisioningImage, by which a builder is asked for the image that runs a host's agent.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::kubernetes::Condition;
use crate::schema::{custom_resource, is_default};
use crate::word::spell;
use crate::{Spelling, Word};

custom_resource!(
    PreprovisioningImage,
    "Asks an image builder for the boot image of the host of the same name.",
    PreprovisioningImageSpec,
    PreprovisioningImageStatus
);

/// What the image must be.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, CustomResource, JsonSchema)]
#[serde(remote = "Self", default, rename_all = "camelCase")]
#[kube(group = "metal3.io", version = "v1alpha1", kind = "PreprovisioningImage", namespaced)]
#[kube(status = "PreprovisioningImageStatus", shortname = "ppimg")]
#[kube(schema = "manual", derive = "Default", derive = "PartialEq")]
#[kube(
    printcolumn(
        name = "Ready",
        type_ = "string",
        json_path = ".status.conditions[?(@.type=='Ready')].status"
    ),
    printcolumn(
        name = "Reason",
        type_ = "string",
        json_path = ".status.conditions[?(@.type=='Ready')].reason"
    )
)]
#[allow(clippy::duplicated_attributes, reason = "columns share a type")]
pub struct PreprovisioningImageSpec {
    /// The formats that the host can boot, the best first.
    #[serde(skip_serializing_if = "is_default")]
    pub accept_formats: Vec<Word<BootImageFormat>>,
    /// The host's processor architecture.
    #[serde(skip_serializing_if = "is_default")]
    pub architecture: String,
    /// A Secret with network settings to build in.
    #[serde(skip_serializing_if = "is_default")]
    pub network_data_name: String,
}

/// How an image is packed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum BootImageFormat {
    #[default]
    Unspecified,
    Iso,
    Initrd,
}

spell! {
    BootImageFormat {
        "iso" => Iso,
        "initrd" => Initrd,
    }
}

/// What has been built.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct PreprovisioningImageStatus {
    /// Where the image is. Empty for Rackwright's own, which is put together for each boot.
    #[serde(skip_serializing_if = "is_default")]
    pub image_url: String,
    /// Where the kernel for an initrd is.
    #[serde(skip_serializing_if = "is_default")]
    pub kernel_url: String,
    /// What to add to that kernel's command line.
    #[serde(skip_serializing_if = "is_default")]
    pub extra_kernel_params: String,
    /// How the image is packed.
    #[serde(skip_serializing_if = "is_default")]
    pub format: Word<BootImageFormat>,
    /// The architecture that it is for.
    #[serde(skip_serializing_if = "is_default")]
    pub architecture: String,
    /// The Secret that was built in.
    #[serde(skip_serializing_if = "is_default")]
    pub network_data: SecretVersion,
    /// How each aspect of the build stands.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
}

/// A Secret, as it was at some time.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct SecretVersion {
    /// Its name.
    #[serde(skip_serializing_if = "is_default")]
    pub name: String,
    /// Its resource version at the time.
    #[serde(skip_serializing_if = "is_default")]
    pub version: String,
}
