//! An object as charts see it. It changes only when a user edits the object.

use kube::Resource;
use kube::api::ObjectMeta;
use rackwright_proto::meta::v1::Origin;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::API_VERSION;
use crate::kubernetes::LAST_APPLIED_ANNOTATION;
use crate::rackwright::ROLLOUT_ANNOTATION;

/// `spec` must be without passwords.
pub(super) fn write<K: Resource<DynamicType = ()>>(
    object: &K,
    spec: Value,
    origin: Origin,
) -> String {
    let from = object.meta();
    let mut metadata = authored(from);
    if origin == Origin::Kubernetes {
        metadata.uid.clone_from(&from.uid);
        metadata.creation_timestamp.clone_from(&from.creation_timestamp);
    }
    json!({ "apiVersion": API_VERSION, "kind": K::kind(&()), "metadata": metadata, "spec": spec })
        .to_string()
}

/// A caller of the API may have sent any document, or none.
pub(super) fn read<T: DeserializeOwned + Default>(document: &Value, pointer: &str) -> T {
    document.pointer(pointer).and_then(|part| T::deserialize(part).ok()).unwrap_or_default()
}

/// What a user writes of an object's metadata.
pub(super) fn authored(metadata: &ObjectMeta) -> ObjectMeta {
    let mut annotations = metadata.annotations.clone().unwrap_or_default();
    annotations.remove(LAST_APPLIED_ANNOTATION);
    // Naming another rollout must not change what a chart renders.
    annotations.remove(ROLLOUT_ANNOTATION);
    ObjectMeta {
        name: metadata.name.clone(),
        labels: metadata.labels.clone().filter(|labels| !labels.is_empty()),
        annotations: (!annotations.is_empty()).then_some(annotations),
        ..ObjectMeta::default()
    }
}
