//! What Kubernetes itself defines: metadata, Secrets, references, selectors, conditions and times.

mod condition;
pub(crate) mod duration;
mod metadata;
mod names;
mod reference;
mod secret;
mod selector;
pub(crate) mod time;

use k8s_openapi::api::core::v1::Secret;

pub use condition::{Condition, Truth, VALID_CONDITION};
pub(crate) use condition::{Verdict, clip_message, merge_conditions};
pub use metadata::LAST_APPLIED_ANNOTATION;
pub(crate) use metadata::{
    annotation_path, cluster_metadata_from_proto, metadata_from_proto, metadata_to_proto,
};
pub(crate) use names::{is_qualified_name, metadata_rules};
pub use reference::{ObjectReference, SecretReference};
pub use secret::{MAX_SECRET_BYTES, admit_secret, secret_to_proto};
pub use selector::{LabelRequirement, LabelSelector, Operator};

use crate::Manifest;
use crate::manifest::{Group, Kind, decode};
use crate::schema::Checked;

pub(crate) const GROUP: Group = Group {
    name: "",
    api_version: "v1",
    handled: &[Kind {
        name: "Secret",
        namespaced: true,
        schema: Secret::schema,
        decode: |value| decode(value).map(Manifest::Secret),
    }],
    not_handled: &[
        "Binding",
        "ComponentStatus",
        "ConfigMap",
        "Endpoints",
        "Event",
        "LimitRange",
        "List",
        "Namespace",
        "Node",
        "PersistentVolume",
        "PersistentVolumeClaim",
        "Pod",
        "PodTemplate",
        "ReplicationController",
        "ResourceQuota",
        "Service",
        "ServiceAccount",
    ],
};
