//! The objects of one kind, kept current by a watch.
//!
//! A reader never gets a version older than one that the gateway itself wrote. Otherwise a reboot
//! annotation that was just removed could be sent once more, and be carried out twice.

mod tables;
#[cfg(test)]
mod tests;
mod watch;

use std::fmt::Debug;
use std::sync::Arc;

use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::core::PartialObjectMeta;
use parking_lot::RwLock;
use rackwright_store::Key;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::SetOnce;

use crate::cluster::{Cluster, Object};
use crate::error::Result;
use crate::guard::Guard;
use crate::metrics::count_write;
use crate::patch::{Patch, post_params};
use tables::Tables;
pub use tables::version;
pub use watch::NO_CRD;

/// An object that can be cached.
pub trait Cached: Object + Clone + Debug + DeserializeOwned + Send + Sync + 'static {
    /// How many are listed at once. A page is in memory whole before it is trimmed.
    const PAGE: u32 = 500;

    /// Drops what is not to be kept in memory.
    fn trim(&mut self) {
        self.meta_mut().managed_fields = None;
    }

    /// The other objects that it refers to, for [`Cache::referring_to`].
    fn references(&self) -> Vec<Key> {
        Vec::new()
    }

    /// Whether watchers are told that this version has replaced `earlier`.
    fn is_news(&self, _earlier: &Self) -> bool {
        true
    }
}

/// Secrets are watched without their data, which is read only when it is needed.
pub type SecretMetadata = PartialObjectMeta<Secret>;

impl Cached for SecretMetadata {
    fn trim(&mut self) {
        self.metadata.managed_fields = None;
        // kubectl copies the data into one of these.
        self.metadata.annotations = None;
    }
}

/// CRDs are watched without their schemas, which are large.
pub type CrdMetadata = PartialObjectMeta<CustomResourceDefinition>;

impl Cached for CrdMetadata {}

pub struct Cache<K> {
    tables: RwLock<Tables<K>>,
    /// Set by the first list, to whether the kind is installed.
    listed: SetOnce<bool>,
}

impl<K> Default for Cache<K> {
    fn default() -> Self {
        Self { tables: RwLock::default(), listed: SetOnce::new() }
    }
}

impl<K: Cached> Cache<K> {
    /// Waits for the first complete list. Until then, absence from the cache means nothing.
    pub async fn ready(&self) {
        self.listed.wait().await;
    }

    pub fn is_installed(&self) -> bool {
        self.listed.get() == Some(&true)
    }

    /// Makes a cache that is not watched count as that of a kind without a CRD.
    pub fn leave_empty(&self) {
        let _ = self.listed.set(false);
    }

    pub fn get(&self, key: &Key) -> Option<Arc<K>> {
        self.tables.read().objects.get(key).cloned()
    }

    pub fn keys(&self) -> Vec<Key> {
        self.tables.read().objects.keys().cloned().collect()
    }

    pub fn all(&self) -> Vec<Arc<K>> {
        self.tables.read().objects.values().cloned().collect()
    }

    pub fn referring_to(&self, key: &Key) -> Vec<Arc<K>> {
        let tables = self.tables.read();
        let referrers = tables.referrers.get(key).into_iter().flatten();
        referrers.filter_map(|referrer| tables.objects.get(referrer).cloned()).collect()
    }

    /// Takes in the reply to a write. It cannot bring back an object that is gone.
    pub fn wrote(&self, object: K) {
        self.tables.write().wrote(object);
    }

    /// Sends a patch, unless it is empty, and returns the object as it is afterwards.
    pub async fn patch(&self, cluster: &Cluster, object: &K, patch: Patch) -> Result<K> {
        if patch.is_empty() {
            return Ok(object.clone());
        }
        let written = patch.send(cluster, object).await?;
        self.wrote(written.clone());
        Ok(written)
    }

    /// Drops a finalizer of the object under `key`, if there is one.
    pub async fn release(&self, cluster: &Cluster, key: &Key, finalizer: &str) -> Result<()> {
        let Some(object) = self.get(key) else { return Ok(()) };
        let patch = Patch::finalizer(object.meta(), finalizer, false);
        self.patch(cluster, &object, patch).await.map(drop)
    }

    /// Makes an object, which is in the cache at once, so that it is not made a second time.
    pub async fn create(&self, cluster: &Cluster, object: &K) -> Result<()>
    where
        K: Serialize,
    {
        count_write::<K>("create");
        let objects = cluster.within::<K>(&object.key().namespace);
        self.create_by(async { Ok(objects.create(&post_params(), object).await?) }).await
    }

    /// Like [`Self::create`], with a request of the caller's.
    pub async fn create_by(&self, request: impl Future<Output = Result<K>>) -> Result<()> {
        let lists_read = self.tables.read().lists_read;
        let made = request.await?;
        self.tables.write().made(made, lists_read);
        Ok(())
    }
}

impl<K> Cache<Guard<K>>
where
    K: Object + Clone + Debug + Serialize + DeserializeOwned,
    Guard<K>: Cached,
{
    /// Like [`Self::create`], for an object that is known to be readable.
    pub async fn create_readable(&self, cluster: &Cluster, object: &K) -> Result<()> {
        count_write::<K>("create");
        let objects = cluster.within::<K>(&object.key().namespace);
        self.create_by(async { Ok(Guard(Ok(objects.create(&post_params(), object).await?))) }).await
    }

    /// The UID and version in the object's metadata are preconditions.
    pub async fn replace_status(&self, cluster: &Cluster, object: &K) -> Result<K> {
        let key = object.key();
        count_write::<K>("status");
        let objects = cluster.within::<K>(&key.namespace);
        let written = objects.replace_status(&key.name, &post_params(), object).await?;
        self.wrote(Guard(Ok(written.clone())));
        Ok(written)
    }
}
