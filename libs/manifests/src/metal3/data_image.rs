//! DataImage. The API keeps what it says on the host of the same name.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::CustomResource;
use rackwright_proto::inventory::v1 as api;
use rackwright_proto::meta::v1::Origin;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::Url;

use super::convert::{fit, non_default};
use crate::Problem;
use crate::kubernetes::{clip_message, metadata_rules, time};
use crate::schema::{Int, custom_resource, is_default};

custom_resource!(
    DataImage,
    "An ISO for a virtual CD drive of the host of the same name.",
    DataImageSpec,
    DataImageStatus
);

/// What is to be attached. A change takes effect when the installed host is next powered on.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, CustomResource, JsonSchema)]
#[serde(remote = "Self", default)]
#[kube(group = "metal3.io", version = "v1alpha1", kind = "DataImage", namespaced)]
#[kube(status = "DataImageStatus", schema = "manual", derive = "Default", derive = "PartialEq")]
pub struct DataImageSpec {
    /// Where the BMC fetches it from.
    pub url: String,
}

/// What is attached.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct DataImageStatus {
    /// The image in the drive.
    #[serde(skip_serializing_if = "is_default")]
    pub attached_image: AttachedImage,
    /// Why it could not be attached or removed.
    #[serde(skip_serializing_if = "is_default")]
    pub error: AttachmentError,
    /// When any of this last changed.
    #[serde(skip_serializing_if = "is_default")]
    pub last_reconciled: Option<Time>,
}

/// The image in the drive.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct AttachedImage {
    /// Where it is.
    pub url: String,
}

/// Why an image could not be attached or removed.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct AttachmentError {
    /// How many attempts have failed.
    pub count: Int,
    /// The last cause.
    pub message: String,
}

/// Gives `host` its data image and, if it has a status to be adopted by, what is attached already.
///
/// An image that Kubernetes is deleting is no longer wanted.
pub fn add_data_image(host: &mut api::Host, image: &DataImage) {
    let mirrored = host.metadata.as_ref().is_some_and(|meta| meta.origin() == Origin::Kubernetes);
    let withdrawn = mirrored && image.metadata.deletion_timestamp.is_some();
    host.spec.get_or_insert_default().data_image_url =
        if withdrawn { String::new() } else { image.spec.url.clone() };
    if let Some(status) = &mut host.status {
        status.data_image = image.status.as_ref().map(Into::into).and_then(non_default);
    }
}

/// The status to write in place of `previous`, which it equals if there is nothing new to write.
pub fn data_image_status(
    status: &api::HostStatus,
    previous: Option<&DataImageStatus>,
) -> DataImageStatus {
    let status = status.data_image.clone().unwrap_or_default();
    let changed = status.update_time.and_then(time::from_proto);
    DataImageStatus {
        attached_image: AttachedImage { url: status.attached_url },
        error: AttachmentError {
            count: fit(status.error_count),
            message: clip_message(&status.error_message),
        },
        last_reconciled: changed.or_else(|| previous?.last_reconciled.clone()),
    }
}

/// The data image that `host` wants or still has, with no metadata but its name and namespace.
pub fn data_image_from_proto(host: &api::Host) -> Option<DataImage> {
    let metadata = host.metadata.as_ref()?;
    let url = host.spec.as_ref().map(|spec| spec.data_image_url.clone()).unwrap_or_default();
    let status = host.status.as_ref().map(|status| data_image_status(status, None));
    if url.is_empty() && status.as_ref().is_none_or(|status| status.attached_image.url.is_empty()) {
        return None;
    }
    let mut image = DataImage::new(&metadata.name, DataImageSpec { url });
    image.metadata.namespace = non_default(metadata.namespace.clone());
    image.status = status.and_then(non_default);
    Some(image)
}

pub(crate) fn data_image_rules(image: &DataImage) -> Vec<Problem> {
    let mut problems = metadata_rules(&image.metadata);
    if !Url::parse(&image.spec.url).is_ok_and(|url| url.has_host()) {
        let message = "must be an absolute URL, such as https://example.com/data.iso";
        problems.push(Problem::new("spec.url", message));
    }
    problems
}

impl From<&DataImageStatus> for api::DataImageStatus {
    fn from(status: &DataImageStatus) -> Self {
        Self {
            attached_url: status.attached_image.url.clone(),
            error_count: fit(status.error.count),
            error_message: status.error.message.clone(),
            update_time: status.last_reconciled.as_ref().map(time::to_proto),
        }
    }
}
