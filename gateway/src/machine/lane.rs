//! The objects of one kind, in the version that is installed, and the writes to them.

use std::convert::Infallible;
use std::future::pending;
use std::sync::Arc;
use std::time::SystemTime;

use kube::Api;
use kube::api::{self, ApiResource, DeleteParams, DynamicObject, ObjectMeta, Preconditions};
use rackwright_manifests::hci::mirror::{self, Draft, Version};
use rackwright_store::Key;
use serde_json::{Value, json};

use super::Session;
use super::raw::{Link, Raw};
use crate::cache::Cache;
use crate::cluster::{Cluster, Object};
use crate::error::{Error, Result};
use crate::metrics::WRITES;
use crate::patch::{Patch, patch_params, post_params};
use crate::queue::Queue;

pub struct Lane {
    cluster: Cluster,
    /// `None` if the kind is not installed.
    pub resource: Option<ApiResource>,
    pub objects: Cache<Raw>,
    pub queue: Queue,
}

impl Lane {
    pub fn new(cluster: Cluster, resource: Option<ApiResource>) -> Self {
        Self { cluster, resource, objects: Cache::default(), queue: Queue::default() }
    }

    pub async fn follow(&self, session: &Session, wake: fn(&Session, &Raw)) -> Result<Infallible> {
        let Some(resource) = &self.resource else {
            self.objects.leave_empty();
            return pending().await;
        };
        let client = self.cluster.client.clone();
        let objects = match &self.cluster.namespace {
            Some(namespace) => Api::namespaced_with(client, namespace, resource),
            None => Api::all_with(client, resource),
        };
        Ok(self.objects.watch_dynamic(objects, &resource.kind, |it| wake(session, it)).await)
    }

    pub fn version(&self) -> Version {
        let named = self.resource.as_ref().and_then(|it| Version::named(&it.version));
        named.unwrap_or(Version::V1Beta2)
    }

    pub fn is_old(&self) -> bool {
        self.version() == Version::V1Alpha3
    }

    pub fn get(&self, key: &Key) -> Option<Arc<Raw>> {
        self.objects.get(key)
    }

    pub fn linked(&self, link: Link, key: &Key) -> Vec<Arc<Raw>> {
        self.objects.referring_to(&link.to(key))
    }

    pub fn wake_all(&self, objects: &[Arc<Raw>]) {
        objects.iter().for_each(|object| self.queue.wake(object.key()));
    }

    /// Wakes a key only if there is such an object.
    pub fn wake_present(&self, key: Key) {
        if self.get(&key).is_some() {
            self.queue.wake(key);
        }
    }

    /// A cache's word that an object is gone is not enough.
    pub async fn confirm_gone(&self, key: &Key) -> Result<()> {
        let Some(resource) = &self.resource else { return Ok(()) };
        let live = self.within(resource, key).get_opt(&key.name).await?;
        live.map_or(Ok(()), |_| Err(Error::Stale))
    }

    /// The object gets its kind's finalizer.
    pub async fn create(&self, mut metadata: ObjectMeta, spec: Value) -> Result<()> {
        let resource = self.installed()?;
        metadata.finalizers = Some(vec![mirror::finalizer(&resource.kind)]);
        let key = Key::new(metadata.namespace.as_deref().unwrap_or_default(), "");
        let object = DynamicObject::new("", resource).data(json!({"spec": spec}));
        let (objects, object) = (self.write("create", &key)?, DynamicObject { metadata, ..object });
        let request = async { Ok(objects.create(&post_params(), &object).await?.into()) };
        self.objects.create_by(request).await
    }

    /// Returns the object as it is afterwards.
    pub async fn patch(&self, object: &Arc<Raw>, patch: Patch) -> Result<Arc<Raw>> {
        if patch.is_empty() {
            return Ok(object.clone());
        }
        let (key, patch) = (object.key(), api::Patch::Merge(patch.guarded(&object.metadata)));
        let written = self.write("patch", &key)?.patch(&key.name, &patch_params(), &patch).await?;
        let written = Raw::from(written);
        self.objects.wrote(written.clone());
        let metadata = ObjectMeta { managed_fields: None, ..written.metadata };
        Ok(Arc::new(Raw { metadata, ..written }))
    }

    /// Removes the finalizer.
    pub async fn release(&self, object: &Arc<Raw>) -> Result<()> {
        let patch = Patch::finalizer(&object.metadata, &object.finalizer(), false);
        self.patch(object, patch).await.map(drop)
    }

    pub fn draft(&self, object: &Raw) -> Draft {
        Draft::new(self.version(), &object.metadata, &object.status, SystemTime::now())
    }

    /// Writes a status, if it is a change.
    pub async fn write_status(&self, object: &Raw, status: Value) -> Result<()> {
        if status == object.status || status == json!({}) {
            return Ok(());
        }
        let (key, wanted) = (object.key(), object.with_status(status));
        let objects = self.write("status", &key)?;
        let written = objects.replace_status(&key.name, &post_params(), &wanted).await?;
        self.objects.wrote(written.into());
        Ok(())
    }

    /// Deletes the object, unless it is going, gone or replaced.
    pub async fn delete(&self, object: &Raw) -> Result<()> {
        if object.is_going() {
            return Ok(());
        }
        let same = Preconditions { uid: object.metadata.uid.clone(), resource_version: None };
        let (key, params) = (object.key(), DeleteParams::default().preconditions(same));
        match self.write("delete", &key)?.delete(&key.name, &params).await.map_err(Error::from) {
            Ok(reply) => reply.left().into_iter().for_each(|it| self.objects.wrote(it.into())),
            Err(Error::Stale) => {}
            Err(error) => return Err(error),
        }
        Ok(())
    }

    fn write(&self, verb: &str, key: &Key) -> Result<Api<DynamicObject>> {
        let resource = self.installed()?;
        WRITES.with_label_values(&[&*resource.kind, verb]).inc();
        Ok(self.within(resource, key))
    }

    fn within(&self, resource: &ApiResource, key: &Key) -> Api<DynamicObject> {
        Api::namespaced_with(self.cluster.client.clone(), &key.namespace, resource)
    }

    fn installed(&self) -> Result<&ApiResource> {
        let cause = "a CRD of Azure Stack HCI is not installed (`rackwright crds` prints them)";
        self.resource.as_ref().ok_or_else(|| Error::Refused(cause.into()))
    }
}
