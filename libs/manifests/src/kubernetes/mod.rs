//! What Kubernetes itself defines: metadata, Secrets, references, selectors, conditions and times.

mod condition;
pub(crate) mod duration;
mod metadata;
mod names;
mod node;
mod reference;
mod secret;
mod selector;
pub(crate) mod time;

use k8s_openapi::api::core::v1::{ConfigMap, Secret};

pub use condition::{Condition, Truth, VALID_CONDITION};
pub(crate) use condition::{Verdict, clip_message, merge_conditions};
pub use metadata::LAST_APPLIED_ANNOTATION;
pub(crate) use metadata::{
    annotation_path, cluster_metadata_from_proto, metadata_from_proto, metadata_to_proto,
};
pub(crate) use names::{is_qualified_name, is_subdomain, metadata_rules};
pub use node::Node;
pub use reference::{ObjectReference, SecretReference};
pub use secret::{MAX_SECRET_BYTES, admit_secret, secret_to_proto};
pub use selector::{LabelRequirement, LabelSelector, Operator};

use crate::Manifest;
use crate::manifest::{Group, Kind, decode};
use crate::schema::{Checked, checked};
use crate::sriov::{self, Object};

checked!(ConfigMap);

pub(crate) const GROUP: Group = Group {
    name: "",
    api_version: "v1",
    handled: &[
        Kind {
            name: "Secret",
            namespaced: true,
            schema: Secret::schema,
            decode: |value| decode(value).map(Manifest::Secret),
        },
        Kind {
            name: "Node",
            namespaced: false,
            schema: Node::schema,
            decode: |value| sriov::read(value, Object::Node),
        },
        Kind {
            name: "ConfigMap",
            namespaced: true,
            schema: ConfigMap::schema,
            decode: |value| sriov::read(value, Object::NicIds),
        },
    ],
    not_handled: &[
        "Binding",
        "ComponentStatus",
        "Endpoints",
        "Event",
        "LimitRange",
        "List",
        "Namespace",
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
