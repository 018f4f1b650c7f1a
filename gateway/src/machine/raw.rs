//! An object of any of the kinds, in any version.

use std::borrow::Cow;
use std::fmt;

use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::Resource;
use kube::api::{DynamicObject, ObjectMeta, TypeMeta};
use rackwright_manifests::hci::mirror::{
    self, CLUSTER_API_GROUP, OWNER_ID_ANNOTATION, PAUSED_ANNOTATION,
};
use rackwright_manifests::kubernetes::LAST_APPLIED_ANNOTATION;
use rackwright_store::Key;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::cache::Cached;
use crate::cluster::Object;
use crate::patch::has_finalizer;

#[derive(Clone, Deserialize)]
#[serde(from = "DynamicObject")]
pub struct Raw {
    pub types: TypeMeta,
    pub metadata: ObjectMeta,
    pub spec: Value,
    pub status: Value,
}

/// What an object may name, and be found by.
#[derive(Clone, Copy, Debug)]
pub enum Link {
    Cluster,
    Machine,
    Balancer,
    Secret,
}

impl Link {
    pub fn to(self, key: &Key) -> Key {
        Key::new(&key.namespace, &format!("{self:?}/{}", key.name))
    }
}

impl Raw {
    pub fn name(&self) -> &str {
        self.metadata.name.as_deref().unwrap_or_default()
    }

    /// The key of another object in its namespace.
    pub fn beside(&self, name: &str) -> Key {
        Key::new(self.metadata.namespace.as_deref().unwrap_or_default(), name)
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        mirror::annotation(&self.metadata, key)
    }

    /// Its UID, or the one that it had before it was moved to this cluster.
    pub fn owner_id(&self) -> &str {
        self.annotation(OWNER_ID_ANNOTATION).or(self.metadata.uid.as_deref()).unwrap_or_default()
    }

    /// The name of the Cluster or Machine that owns it.
    pub fn core_owner(&self, kind: &str) -> Option<&str> {
        mirror::owner(&self.metadata, CLUSTER_API_GROUP, kind).map(|owner| owner.name.as_str())
    }

    pub fn as_owner(&self) -> OwnerReference {
        OwnerReference {
            api_version: self.types.api_version.clone(),
            kind: self.types.kind.clone(),
            name: self.name().into(),
            uid: self.metadata.uid.clone().unwrap_or_default(),
            ..OwnerReference::default()
        }
    }

    pub fn finalizer(&self) -> String {
        mirror::finalizer(&self.types.kind)
    }

    pub fn has_finalizer(&self) -> bool {
        has_finalizer(&self.metadata, &self.finalizer())
    }

    pub fn is_going(&self) -> bool {
        self.metadata.deletion_timestamp.is_some()
    }

    /// By its own word. Only a Cluster has `spec.paused`.
    pub fn is_paused(&self) -> bool {
        self.spec["paused"] == true || self.annotation(PAUSED_ANNOTATION).is_some()
    }

    pub fn with_status(&self, status: Value) -> DynamicObject {
        let (types, metadata) = (Some(self.types.clone()), self.metadata.clone());
        DynamicObject { types, metadata, data: json!({"spec": self.spec, "status": status}) }
    }

    fn is_core(&self) -> bool {
        self.types.api_version.split('/').next() == Some(CLUSTER_API_GROUP)
    }
}

impl From<DynamicObject> for Raw {
    fn from(DynamicObject { types, metadata, mut data }: DynamicObject) -> Self {
        let mut take = |field| data.get_mut(field).map(Value::take).unwrap_or_default();
        let (spec, status) = (take("spec"), take("status"));
        Self { types: types.unwrap_or_default(), metadata, spec, status }
    }
}

impl Cached for Raw {
    fn trim(&mut self) {
        self.metadata.managed_fields = None;
        if let Some(annotations) = &mut self.metadata.annotations {
            annotations.remove(LAST_APPLIED_ANNOTATION);
        }
        if self.is_core() {
            let status = &self.status;
            let is_ready = status["infrastructureReady"] == true
                || status["initialization"]["infrastructureProvisioned"] == true;
            self.status = json!({"infrastructureReady": is_ready, "nodeRef": status["nodeRef"]});
        }
    }

    fn references(&self) -> Vec<Key> {
        let links = [
            (Link::Cluster, mirror::cluster_name(&self.metadata)),
            (Link::Cluster, self.spec["clusterName"].as_str()),
            (Link::Machine, self.core_owner("Machine")),
            (Link::Balancer, mirror::balancer_name(&self.metadata)),
            (Link::Balancer, self.spec["loadBalancerRef"]["name"].as_str()),
            (Link::Secret, self.spec["bootstrap"]["dataSecretName"].as_str()),
        ];
        links.into_iter().filter_map(|(link, name)| Some(link.to(&self.beside(name?)))).collect()
    }

    /// Cluster API often writes what means nothing here, and a Cluster wakes all of its machines.
    fn is_news(&self, earlier: &Self) -> bool {
        let unversioned = |it: &Self| ObjectMeta { resource_version: None, ..it.metadata.clone() };
        !self.is_core()
            || (&self.spec, &self.status) != (&earlier.spec, &earlier.status)
            || unversioned(self) != unversioned(earlier)
    }
}

/// The spec may hold bootstrap data.
impl fmt::Debug for Raw {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.types.kind, self.key())
    }
}

/// A cache needs only the metadata. The type has no names, since each object carries its own.
impl Resource for Raw {
    type DynamicType = ();
    type Scope = NamespaceResourceScope;

    fn kind((): &()) -> Cow<'_, str> {
        Cow::default()
    }

    fn group((): &()) -> Cow<'_, str> {
        Cow::default()
    }

    fn version((): &()) -> Cow<'_, str> {
        Cow::default()
    }

    fn plural((): &()) -> Cow<'_, str> {
        Cow::default()
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}
