//! Changes to objects that others write too.

use std::fmt::{self, Debug};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::api::{self, ObjectMeta, PatchParams};
use kube::{Api, ResourceExt};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::cluster::{Cluster, Object};
use crate::error::Result;
use crate::metrics;

/// The name under which the API server records the gateway's writes.
pub const FIELD_MANAGER: &str = "rackwright-gateway";

/// A merge patch that applies only to the version of the object that it was worked out from.
#[derive(Debug, Default, PartialEq)]
pub struct Patch(Value);

impl Patch {
    pub fn is_empty(&self) -> bool {
        self.0.is_null()
    }

    /// A null `value` removes the field.
    pub fn set(&mut self, path: &[&str], value: Value) {
        *path.iter().fold(&mut self.0, |parent, field| &mut parent[*field]) = value;
    }

    /// Adds or removes a finalizer, if that is a change.
    pub fn set_finalizer(&mut self, metadata: &ObjectMeta, finalizer: &str, present: bool) {
        if has_finalizer(metadata, finalizer) != present {
            let others = metadata.finalizers.iter().flatten().map(String::as_str);
            let others = others.filter(|other| *other != finalizer);
            let finalizers: Vec<_> = others.chain(present.then_some(finalizer)).collect();
            self.set(&["metadata", "finalizers"], json!(finalizers));
        }
    }

    pub fn finalizer(metadata: &ObjectMeta, finalizer: &str, present: bool) -> Self {
        let mut patch = Self::default();
        patch.set_finalizer(metadata, finalizer, present);
        patch
    }

    pub fn owners(owners: &[OwnerReference]) -> Self {
        Self(json!({"metadata": {"ownerReferences": owners}}))
    }

    /// The body of the request, with the version in `metadata` as its precondition.
    pub fn guarded(mut self, metadata: &ObjectMeta) -> Value {
        self.set(&["metadata", "resourceVersion"], json!(metadata.resource_version));
        self.0
    }

    /// Returns the object as it is afterwards.
    pub async fn send<K>(self, cluster: &Cluster, object: &K) -> Result<K>
    where
        K: Object + Clone + Debug + DeserializeOwned,
    {
        if self.is_empty() {
            return Ok(object.clone());
        }
        let key = object.key();
        let objects: Api<K> = cluster.within(&key.namespace);
        let patch = api::Patch::Merge(self.guarded(object.meta()));
        metrics::count_write::<K>("patch");
        Ok(objects.patch(&key.name, &patch_params(), &patch).await?)
    }
}

impl fmt::Display for Patch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.0)
    }
}

#[cfg(test)]
impl PartialEq<Value> for Patch {
    fn eq(&self, other: &Value) -> bool {
        self.0 == *other
    }
}

pub async fn create<K>(cluster: &Cluster, object: &K) -> Result<()>
where
    K: Object + Clone + Debug + Serialize + DeserializeOwned,
{
    metrics::count_write::<K>("create");
    cluster.within::<K>(&object.key().namespace).create(&post_params(), object).await?;
    Ok(())
}

/// Deletes the version of the object that was read, and no other.
pub async fn delete_unchanged<K>(cluster: &Cluster, object: &K) -> Result<()>
where
    K: Object + Clone + Debug + DeserializeOwned,
{
    let key = object.key();
    let preconditions =
        api::Preconditions { uid: object.uid(), resource_version: object.resource_version() };
    let params = api::DeleteParams::default().preconditions(preconditions);
    metrics::count_write::<K>("delete");
    cluster.within::<K>(&key.namespace).delete(&key.name, &params).await?;
    Ok(())
}

/// The owners with `owner` among them, in place of any earlier one of its name, if that is a change.
pub fn with_owner(object: &ObjectMeta, owner: OwnerReference) -> Option<Vec<OwnerReference>> {
    let owners = object.owner_references.iter().flatten();
    if object.deletion_timestamp.is_some() || owners.clone().any(|it| it.uid == owner.uid) {
        return None;
    }
    let others = owners.filter(|it| it.kind != owner.kind || it.name != owner.name);
    Some(others.cloned().chain([owner.clone()]).collect())
}

pub fn has_finalizer(metadata: &ObjectMeta, finalizer: &str) -> bool {
    metadata.finalizers.iter().flatten().any(|each| each == finalizer)
}

pub fn patch_params() -> PatchParams {
    PatchParams { field_manager: Some(FIELD_MANAGER.into()), ..Default::default() }
}

pub fn post_params() -> api::PostParams {
    api::PostParams { field_manager: Some(FIELD_MANAGER.into()), ..Default::default() }
}
