//! An object whose spec and status are read apart, so that one with an unreadable spec can still
//! be given a status that says so.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

use k8s_openapi::ClusterResourceScope;
use kube::Resource;
use kube::api::ObjectMeta;
use rackwright_manifests::kubernetes::LAST_APPLIED_ANNOTATION;
use rackwright_manifests::sro::parse;
use rackwright_store::Key;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::cache::Cached;

pub trait Kind:
    Resource<DynamicType = ()> + Clone + Default + DeserializeOwned + Send + Sync + 'static
{
}

impl<K: Resource<DynamicType = ()> + Clone + Default + DeserializeOwned + Send + Sync + 'static>
    Kind for K
{
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "camelCase", bound = "")]
pub struct Raw<K> {
    api_version: String,
    kind: String,
    pub metadata: ObjectMeta,
    #[serde(default, skip_serializing_if = "Value::is_null")]
    spec: Value,
    #[serde(default, skip_serializing_if = "Value::is_null")]
    status: Value,
    #[serde(skip)]
    of: PhantomData<K>,
}

impl<K: Kind> Raw<K> {
    /// The object without its status. If the spec cannot be read, it is empty, and the cause is given.
    pub fn read(&self) -> (K, Option<String>) {
        let (mut object, fault) = match parse(json!({ "metadata": {}, "spec": self.spec })) {
            Ok(object) => (object, None),
            Err(problem) => (K::default(), Some(problem.to_string())),
        };
        object.meta_mut().clone_from(&self.metadata);
        (object, fault)
    }

    /// Whether a switch of the spec is on, even if the rest cannot be read.
    pub fn says(&self, switch: &str) -> bool {
        self.spec[switch] == true
    }

    /// One that cannot be read counts as empty.
    pub fn status<S: DeserializeOwned + Default>(&self) -> S {
        S::deserialize(&self.status).unwrap_or_default()
    }

    pub fn with_status(&self, status: &impl Serialize) -> Self {
        Self { status: json!(status), ..self.clone() }
    }

    pub fn is_going(&self) -> bool {
        self.metadata.deletion_timestamp.is_some()
    }
}

impl<K: Kind> Cached for Raw<K> {
    fn trim(&mut self) {
        self.metadata.managed_fields = None;
        if let Some(annotations) = &mut self.metadata.annotations {
            annotations.remove(LAST_APPLIED_ANNOTATION);
        }
    }

    /// Its dependencies.
    fn references(&self) -> Vec<Key> {
        let dependencies = self.spec["dependencies"].as_array().into_iter().flatten();
        dependencies
            .filter_map(|it| it["chart"]["name"].as_str())
            .map(|name| Key::new("", name))
            .collect()
    }
}

/// The spec may hold a password.
impl<K> fmt::Debug for Raw<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct(&self.kind).field("name", &self.metadata.name).finish_non_exhaustive()
    }
}

impl<K: Kind> Resource for Raw<K> {
    type DynamicType = ();
    type Scope = ClusterResourceScope;

    fn kind((): &()) -> Cow<'_, str> {
        K::kind(&())
    }

    fn group((): &()) -> Cow<'_, str> {
        K::group(&())
    }

    fn version((): &()) -> Cow<'_, str> {
        K::version(&())
    }

    fn plural((): &()) -> Cow<'_, str> {
        K::plural(&())
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}
