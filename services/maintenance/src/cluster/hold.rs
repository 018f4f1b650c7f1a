//! Whose a cordon, a pause or an annotation is, and the merge patches that set and lift ours.
//!
//! A patch records its window on the object, so the store is not needed to undo it.

use std::fmt::Debug;

use k8s_openapi::api::core::v1::Node;
use kube::api::{DynamicObject, ObjectMeta, Patch, PatchParams};
use kube::{Api, Resource, ResourceExt};
use rackwright_cluster::if_found;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

pub const MANAGER: &str = "rackwright-maintenance";
pub const CORDONED_BY: &str = "rackwright.io/cordoned-by";
pub const SKIP_REMEDIATION: &str = "cluster.x-k8s.io/skip-remediation";
/// With a window's UID, a label. It finds what the window holds even when its node is gone.
const HOLDER: &str = "window.rackwright.io/";
const MOST_CONFLICTS: usize = 8;

/// Applies what `decide` makes of the object, provided that the object has not changed since.
pub async fn amend<K: Resource + Clone + Debug + Serialize + DeserializeOwned>(
    api: &Api<K>,
    mut object: K,
    decide: impl Fn(&K) -> Option<Value>,
) -> kube::Result<()> {
    let options = PatchParams { field_manager: Some(MANAGER.into()), ..PatchParams::default() };
    let (name, mut conflicts) = (object.name_any(), 0);
    while let Some(mut patch) = decide(&object) {
        patch["metadata"]["resourceVersion"] = json!(object.resource_version());
        if object.managed_fields().is_empty() {
            // The API server keeps track of who sets what only once an object has an entry.
            patch["metadata"]["managedFields"] = json!([{
                "manager": MANAGER,
                "operation": "Update",
                "apiVersion": json!(object)["apiVersion"],
                "fieldsType": "FieldsV1",
                "fieldsV1": {"f:metadata": {"f:name": {}}},
            }]);
        }
        match if_found(api.patch(&name, &options, &Patch::Merge(patch)).await) {
            Err(kube::Error::Api(status)) if status.is_conflict() && conflicts < MOST_CONFLICTS => {
                conflicts += 1;
            }
            reply => return reply.map(drop),
        }
        let Some(fresh) = if_found(api.get(&name).await)? else { break };
        object = fresh;
    }
    Ok(())
}

pub fn is_cordoned(node: &Node) -> bool {
    node.spec.as_ref().and_then(|spec| spec.unschedulable).unwrap_or_default()
}

/// The window whose cordon the node is under. kubectl uncordon leaves our annotation behind.
pub fn cordoned_by(node: &Node) -> Option<&str> {
    let window = node.annotations().get(CORDONED_BY)?;
    (is_cordoned(node) && !is_set_by_others(&node.metadata, "f:unschedulable")).then_some(window)
}

pub fn cordon(node: &Node, window: &str) -> Option<Value> {
    (!is_cordoned(node)).then(|| {
        json!({"metadata": {"annotations": {CORDONED_BY: window}}, "spec": {"unschedulable": true}})
    })
}

pub fn uncordon(node: &Node, window: &str) -> Option<Value> {
    node.annotations().get(CORDONED_BY).filter(|by| *by == window)?;
    let mut patch = json!({"metadata": {"annotations": {CORDONED_BY: null}}});
    if cordoned_by(node).is_some() {
        patch["spec"] = json!({"unschedulable": null});
    }
    Some(patch)
}

/// Something that several windows may hold together, and the last of them lifts.
#[derive(Clone, Copy)]
pub enum Mark {
    /// On a Cluster API Machine.
    SkipRemediation,
    /// On a MachineConfigPool.
    Pause,
}

#[derive(PartialEq)]
enum Owner {
    Nobody,
    Us,
    Others,
}

impl Mark {
    pub fn hold(self, object: &DynamicObject, window: &str) -> Option<Value> {
        let label = holder_label(window);
        let mut patch = match self.owner(object) {
            Owner::Others => return None,
            Owner::Us if object.labels().contains_key(&label) => return None,
            Owner::Us => json!({}),
            Owner::Nobody => self.set(true),
        };
        patch["metadata"]["labels"] = json!({label: ""});
        Some(patch)
    }

    pub fn release(self, object: &DynamicObject, window: &str) -> Option<Value> {
        let label = holder_label(window);
        object.labels().get(&label)?;
        let is_last = holders(object) == 1 && self.owner(object) == Owner::Us;
        let mut patch = if is_last { self.set(false) } else { json!({}) };
        patch["metadata"]["labels"] = json!({label: null});
        Some(patch)
    }

    fn owner(self, object: &DynamicObject) -> Owner {
        let is_ours = match self {
            Self::SkipRemediation => {
                object.annotations().get(SKIP_REMEDIATION).map(|value| value == MANAGER)
            }
            Self::Pause => (object.data["spec"]["paused"] == true)
                .then(|| holders(object) > 0 && !is_set_by_others(&object.metadata, "f:paused")),
        };
        is_ours.map_or(Owner::Nobody, |ours| if ours { Owner::Us } else { Owner::Others })
    }

    fn set(self, on: bool) -> Value {
        match self {
            Self::SkipRemediation => {
                json!({"metadata": {"annotations": {SKIP_REMEDIATION: on.then_some(MANAGER)}}})
            }
            Self::Pause => json!({"spec": {"paused": on}}),
        }
    }
}

pub fn holder_label(window: &str) -> String {
    format!("{HOLDER}{window}")
}

fn holders(object: &DynamicObject) -> usize {
    object.labels().keys().filter(|label| label.starts_with(HOLDER)).count()
}

/// The API server credits a field to whoever last changed it, and to all who apply the same value.
fn is_set_by_others(metadata: &ObjectMeta, spec_field: &str) -> bool {
    let entries = metadata.managed_fields.iter().flatten();
    entries
        .filter(|entry| entry.manager.as_deref() != Some(MANAGER))
        .filter_map(|entry| entry.fields_v1.as_ref())
        .any(|fields| fields.0["f:spec"].get(spec_field).is_some())
}
