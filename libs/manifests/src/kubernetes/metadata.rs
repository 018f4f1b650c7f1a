//! Object metadata to and from the API.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use rackwright_proto::DEFAULT_NAMESPACE;
use rackwright_proto::meta::v1::{Metadata, Origin};

use super::time;

/// Where kubectl keeps a copy of the whole manifest.
pub const LAST_APPLIED_ANNOTATION: &str = "kubectl.kubernetes.io/last-applied-configuration";

pub(crate) fn annotation_path(key: &str) -> String {
    format!("metadata.annotations[{}]", key.escape_debug())
}

/// What a server assigns is carried over only from Kubernetes. In a saved manifest it is stale, and
/// a deletion time there is no order to wipe a disk.
pub(crate) fn metadata_to_proto(meta: &ObjectMeta, origin: Origin) -> Metadata {
    let namespace = meta.namespace.as_deref().filter(|namespace| !namespace.is_empty());
    let mut metadata = Metadata {
        namespace: namespace.unwrap_or(DEFAULT_NAMESPACE).into(),
        name: meta.name.clone().unwrap_or_default(),
        origin: origin.into(),
        labels: meta.labels.clone().unwrap_or_default(),
        annotations: meta.annotations.clone().unwrap_or_default(),
        ..Metadata::default()
    };
    metadata.annotations.remove(LAST_APPLIED_ANNOTATION);
    if origin == Origin::Kubernetes {
        metadata.uid = meta.uid.clone().unwrap_or_default();
        metadata.generation = meta.generation.unwrap_or_default();
        metadata.create_time = meta.creation_timestamp.as_ref().map(time::to_proto);
        metadata.delete_time = meta.deletion_timestamp.as_ref().map(time::to_proto);
    }
    metadata
}

pub(crate) fn metadata_from_proto(metadata: Metadata) -> ObjectMeta {
    let text = |text: String| (!text.is_empty()).then_some(text);
    let map = |map: BTreeMap<String, String>| (!map.is_empty()).then_some(map);
    ObjectMeta {
        name: text(metadata.name),
        namespace: text(metadata.namespace),
        uid: text(metadata.uid),
        generation: Some(metadata.generation).filter(|generation| *generation > 0),
        labels: map(metadata.labels),
        annotations: map(metadata.annotations),
        creation_timestamp: metadata.create_time.and_then(time::from_proto),
        deletion_timestamp: metadata.delete_time.and_then(time::from_proto),
        ..ObjectMeta::default()
    }
}

/// For a kind that has no namespace.
pub(crate) fn cluster_metadata_from_proto(metadata: Metadata) -> ObjectMeta {
    ObjectMeta { namespace: None, ..metadata_from_proto(metadata) }
}
