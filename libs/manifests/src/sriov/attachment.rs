//! NetworkAttachmentDefinition.

use kube::CustomResource;
use kube::api::ObjectMeta;
use rackwright_proto::network::v1::Attachment;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::keys::RESOURCE_NAME_ANNOTATION;
use crate::schema::{custom_resource, is_default};

custom_resource!(
    NetworkAttachmentDefinition,
    "A network that pods join by annotation.",
    NetworkAttachmentDefinitionSpec
);

/// How a pod is attached.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, CustomResource, JsonSchema)]
#[serde(remote = "Self", default, rename_all = "camelCase")]
#[kube(schema = "manual", derive = "Default", derive = "PartialEq")]
#[kube(group = "k8s.cni.cncf.io", version = "v1", kind = "NetworkAttachmentDefinition")]
#[kube(namespaced)]
#[kube(plural = "network-attachment-definitions", singular = "network-attachment-definition")]
#[kube(shortname = "net-attach-def")]
pub struct NetworkAttachmentDefinitionSpec {
    /// The CNI configuration, as JSON.
    #[serde(skip_serializing_if = "is_default")]
    pub config: String,
}

pub fn attachment_from_proto(attachment: &Attachment) -> NetworkAttachmentDefinition {
    let Attachment { namespace, name, resource_name, config } = attachment.clone();
    let metadata = ObjectMeta {
        name: Some(name),
        namespace: Some(namespace),
        annotations: Some([(RESOURCE_NAME_ANNOTATION.into(), resource_name)].into()),
        ..ObjectMeta::default()
    };
    NetworkAttachmentDefinition { metadata, spec: NetworkAttachmentDefinitionSpec { config } }
}
