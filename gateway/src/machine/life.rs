//! What the lives of all kinds have in common: the finalizer, the stamp of ownership, and the pause.

use std::sync::Arc;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use rackwright_manifests::hci::mirror::{
    self, ADOPT_ANNOTATION, CORRELATION_ANNOTATION, OWNER_ID_ANNOTATION,
};
use rackwright_manifests::metal3::keys::DELETE_FOR_MOVE_ANNOTATION;
use rackwright_proto::machine::v1::Handling;
use serde_json::json;

use super::Session;
use super::lane::Lane;
use super::layout::{KINDS, crd_name};
use super::memory::Memory;
use super::raw::Raw;
use crate::error::Result;
use crate::patch::Patch;

impl Session {
    /// Returns the object with its finalizer, or `None` if there is nothing more to do for it.
    /// `patch` goes into the same write, unless the object is paused or going.
    pub async fn take_up(
        &self,
        lane: &Lane,
        object: &Arc<Raw>,
        is_paused: bool,
        patch: Patch,
        memory: &mut Memory,
    ) -> Result<Option<Arc<Raw>>> {
        if object.is_going() && !object.has_finalizer() {
            return Ok(None);
        }
        if object.is_going() && !memory.is_deleted {
            let is_moved = object.annotation(DELETE_FOR_MOVE_ANNOTATION).is_some();
            if is_moved || self.goes_with_a_crd(object).await? {
                return lane.release(object).await.map(|()| None);
            }
            memory.is_deleted = true;
        }
        if is_paused && !object.has_finalizer() {
            return lane.write_status(object, lane.draft(object).paused()).await.map(|()| None);
        }
        if is_paused {
            return Ok(Some(object.clone()));
        }
        let patch = if object.is_going() { Patch::default() } else { patch };
        lane.patch(object, stamp(object, patch)).await.map(Some)
    }

    /// An object is also deleted when its CRD is, or that of an owner. That is no order to remove
    /// anything at the agent.
    async fn goes_with_a_crd(&self, object: &Raw) -> Result<bool> {
        let crds = self.cluster.within::<CustomResourceDefinition>("");
        let is_owned_by = |(group, kind)| mirror::owner(&object.metadata, group, kind).is_some();
        // Every line of owners ends in a Cluster.
        let is_owned = KINDS.into_iter().any(is_owned_by);
        for (group, kind) in KINDS {
            if kind == object.types.kind
                || is_owned_by((group, kind))
                || is_owned && kind == "Cluster"
            {
                let crd = crds.get_metadata_opt(&crd_name(group, kind)).await?;
                if crd.is_none_or(|it| it.metadata.deletion_timestamp.is_some()) {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }
}

/// Adds the finalizer and the owner ID, which outlasts a `clusterctl move` as a UID does not.
pub fn stamp(object: &Raw, mut patch: Patch) -> Patch {
    if is_inherited(object) {
        patch.set(&["metadata", "annotations", ADOPT_ANNOTATION], json!("true"));
    }
    if object.annotation(OWNER_ID_ANNOTATION).is_none() {
        patch.set(&["metadata", "annotations", OWNER_ID_ANNOTATION], json!(object.owner_id()));
    }
    patch.set_finalizer(&object.metadata, &object.finalizer(), true);
    patch
}

/// Adds what an object's own annotations do not say. `lineage` ends with the object.
pub fn complete(handling: &mut Option<Handling>, is_paused: bool, lineage: &[Arc<Raw>]) {
    let handling = handling.get_or_insert_default();
    handling.paused = is_paused;
    let correlation_id = lineage.iter().find_map(|it| it.annotation(CORRELATION_ANNOTATION));
    handling.correlation_id = correlation_id.unwrap_or_default().into();
}

/// Its finalizer is upstream's, and nobody has said whether to adopt.
fn is_inherited(object: &Raw) -> bool {
    let is_marked =
        [OWNER_ID_ANNOTATION, ADOPT_ANNOTATION].map(|it| object.annotation(it).is_some());
    object.has_finalizer() && !is_marked.contains(&true)
}
