//! What is kept of each watched object. A change to anything else wakes nobody.

use std::collections::BTreeMap;

use kube::ResourceExt;
use kube::api::DynamicObject;
use ring::digest::{SHA256, digest};
use serde_json::{Value, json};

/// Marks a node whose kernel label is ours to keep current.
pub const LABELLED_ANNOTATION: &str = "rackwright.io/kernel-label";
const NFD_ANNOTATION: &str = "nfd.node.kubernetes.io/feature-labels";
/// These tell of a node's condition, and come and go with each drain or reboot.
const PASSING_TAINTS: &str = "node.kubernetes.io/";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct NodeSight {
    pub name: String,
    pub labels: BTreeMap<String, String>,
    pub kernel: String,
    pub os_image: String,
    pub is_ready: bool,
    /// A lasting taint keeps pods away.
    pub is_tainted: bool,
    pub has_feature_discovery: bool,
    pub has_our_kernel_label: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct PodSight {
    pub namespace: String,
    pub name: String,
    pub uid: String,
    pub labels: BTreeMap<String, String>,
    /// The UID of its controller.
    pub controller: Option<String>,
    /// Empty until it is bound.
    pub node: String,
    pub first_container: String,
    /// As [`images_of`] gives them.
    pub images: Vec<(String, String)>,
    pub is_ready: bool,
    pub is_terminating: bool,
    /// One of its containers runs, or has run.
    pub has_started: bool,
    pub cannot_pull: bool,
}

/// Any other object.
#[derive(Clone, Debug, PartialEq)]
pub struct Live {
    /// Without managed fields, and a Secret or ConfigMap without its data.
    pub object: DynamicObject,
    /// Changes with everything that a chart can set.
    pub fingerprint: String,
}

/// An object that a module watches.
#[derive(PartialEq)]
pub struct Whole(pub Value);

impl From<DynamicObject> for Whole {
    fn from(mut object: DynamicObject) -> Self {
        (object.metadata.managed_fields, object.metadata.resource_version) = (None, None);
        Self(json!(object))
    }
}

impl NodeSight {
    pub fn matches(&self, selector: &BTreeMap<String, String>) -> bool {
        selector.iter().all(|(key, value)| self.labels.get(key) == Some(value))
    }
}

impl From<DynamicObject> for NodeSight {
    fn from(node: DynamicObject) -> Self {
        let info = &node.data["status"]["nodeInfo"];
        let lasts = |taint: &Value| {
            matches!(text(&taint["effect"]), "NoSchedule" | "NoExecute")
                && !text(&taint["key"]).starts_with(PASSING_TAINTS)
        };
        Self {
            name: node.name_any(),
            kernel: text(&info["kernelVersion"]).into(),
            os_image: text(&info["osImage"]).into(),
            is_ready: condition(&node.data, "Ready").is_some(),
            is_tainted: items(&node.data["spec"]["taints"]).iter().any(lasts),
            has_feature_discovery: node.annotations().contains_key(NFD_ANNOTATION),
            has_our_kernel_label: node.annotations().contains_key(LABELLED_ANNOTATION),
            labels: node.metadata.labels.unwrap_or_default(),
        }
    }
}

impl From<DynamicObject> for PodSight {
    fn from(pod: DynamicObject) -> Self {
        let status = &pod.data["status"];
        let containers = || {
            items(&status["initContainerStatuses"])
                .iter()
                .chain(items(&status["containerStatuses"]))
        };
        let has_run = |state: &Value| !state["running"].is_null() || !state["terminated"].is_null();
        let cannot_pull = |container: &Value| {
            matches!(
                text(&container["state"]["waiting"]["reason"]),
                "ImagePullBackOff" | "ErrImagePull"
            )
        };
        Self {
            namespace: pod.namespace().unwrap_or_default(),
            name: pod.name_any(),
            uid: pod.uid().unwrap_or_default(),
            controller: controller(&pod).map(str::to_owned),
            node: text(&pod.data["spec"]["nodeName"]).into(),
            first_container: text(&pod.data["spec"]["containers"][0]["name"]).into(),
            images: images_of(&pod.data["spec"]),
            is_ready: condition(&pod.data, "Ready").is_some(),
            is_terminating: pod.metadata.deletion_timestamp.is_some(),
            has_started: containers().any(|it| has_run(&it["state"]) || has_run(&it["lastState"])),
            cannot_pull: containers().any(cannot_pull),
            labels: pod.metadata.labels.unwrap_or_default(),
        }
    }
}

impl From<DynamicObject> for Live {
    fn from(mut object: DynamicObject) -> Self {
        let metadata = &mut object.metadata;
        (metadata.managed_fields, metadata.resource_version) = (None, None);
        // A list leaves it out of its items.
        object.types = None;
        let fields = object.data.as_object().into_iter().flatten();
        let settable: BTreeMap<_, _> = fields.filter(|(name, _)| *name != "status").collect();
        let mut settable = json!([
            metadata.uid,
            metadata.labels,
            metadata.annotations,
            metadata.owner_references,
            settable
        ]);
        settable.sort_all_objects();
        let fingerprint =
            hex::encode(&digest(&SHA256, settable.to_string().as_bytes()).as_ref()[..16]);
        if let Some(fields) = object.data.as_object_mut() {
            fields.retain(|name, _| name != "data" && name != "binaryData");
        }
        Self { object, fingerprint }
    }
}

impl Live {
    pub fn uid(&self) -> &str {
        self.object.metadata.uid.as_deref().unwrap_or_default()
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.object.annotations().get(key).map(String::as_str)
    }

    pub fn controller(&self) -> Option<&str> {
        controller(&self.object)
    }

    pub fn is_terminating(&self) -> bool {
        self.object.metadata.deletion_timestamp.is_some()
    }

    /// Whether an object with these labels and this controller is one of this workload's.
    pub fn governs(&self, labels: &BTreeMap<String, String>, controller: Option<&str>) -> bool {
        controller.map_or_else(
            || {
                let selector = self.object.data["spec"]["selector"]["matchLabels"].as_object();
                selector.is_some_and(|all| {
                    all.iter().all(|(key, value)| labels.get(key).is_some_and(|it| it == value))
                })
            },
            |uid| uid == self.uid(),
        )
    }
}

fn controller(object: &DynamicObject) -> Option<&str> {
    let owners = object.owner_references().iter();
    owners.filter(|it| it.controller == Some(true)).map(|it| it.uid.as_str()).next()
}

/// The name and image of each container in a pod's spec, init containers last.
pub fn images_of(spec: &Value) -> Vec<(String, String)> {
    let containers = items(&spec["containers"]).iter().chain(items(&spec["initContainers"]));
    containers.map(|it| (text(&it["name"]).into(), text(&it["image"]).into())).collect()
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The condition of this type, if it is true.
pub fn condition<'a>(object: &'a Value, name: &str) -> Option<&'a Value> {
    items(&object["status"]["conditions"])
        .iter()
        .find(|it| it["type"] == name && it["status"] == "True")
}
