//! The objects of one kind, kept current by a watch.
//!
//! A reader never gets a version older than one that the gateway itself wrote. Otherwise a reboot
//! annotation that was just removed could be sent once more, and be carried out twice.

use std::collections::{BTreeSet, HashMap};
use std::convert::Infallible;
use std::fmt::Debug;
use std::sync::Arc;
use std::time::Duration;

use futures::stream::{BoxStream, select_all};
use futures::{StreamExt, TryStreamExt};
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::Api;
use kube::api::{DynamicObject, ListParams};
use kube::core::PartialObjectMeta;
use kube::runtime::watcher::Error::{InitialListFailed, WatchError, WatchFailed, WatchStartFailed};
use kube::runtime::watcher::{self, Config, Event};
use parking_lot::{Mutex, RwLock};
use rackwright_store::{Backoff, Key};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::SetOnce;
use tokio::time::sleep;

use crate::cluster::{Cluster, Object};
use crate::error::{Result, describe};
use crate::guard::Guard;
use crate::metrics::{WATCH_FAILURES, count_write};
use crate::patch::{Patch, post_params};

const BACKOFF: Backoff =
    Backoff { first: Duration::from_millis(500), longest: Duration::from_secs(15) };
pub const NO_CRD: &str = "their CRD is not installed (`rackwright crds` prints it)";

/// The kinds whose CRD is known to be missing. It outlasts the sessions, so each is logged once.
static MISSING: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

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

struct Tables<K> {
    objects: HashMap<Key, Arc<K>>,
    referrers: HashMap<Key, BTreeSet<Key>>,
    listing: Option<Listing<K>>,
    lists_read: u64,
    /// The last version that the watch has shown.
    watched_version: Option<u128>,
}

/// A list that is being read, and the writes since it began, which it may lack.
struct Listing<K> {
    objects: HashMap<Key, Arc<K>>,
    written: Vec<Arc<K>>,
}

impl<K> Default for Cache<K> {
    fn default() -> Self {
        let tables = Tables {
            objects: HashMap::new(),
            referrers: HashMap::new(),
            listing: None,
            lists_read: 0,
            watched_version: None,
        };
        Self { tables: RwLock::new(tables), listed: SetOnce::new() }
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
        let object = trimmed(object);
        let mut tables = self.tables.write();
        if let Some(listing) = &mut tables.listing {
            listing.written.push(object.clone());
        }
        tables.advance(object);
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
        self.made(request.await?, lists_read);
        Ok(())
    }

    /// A watch or a list that is ahead of the reply knows better: the object may be gone again.
    fn made(&self, object: K, lists_read: u64) {
        let mut tables = self.tables.write();
        if tables.lists_read == lists_read && version(&object) > tables.watched_version {
            tables.insert(trimmed(object));
        }
    }

    /// Watches for ever. `changed` is told of both the old and the new version of an object.
    pub async fn watch(&self, api: Api<K>, changed: impl Fn(&K)) -> Infallible {
        self.watch_labelled(api, "", changed).await
    }

    /// Like [`Self::watch`], for the objects that match a label selector.
    pub async fn watch_labelled(
        &self,
        api: Api<K>,
        labels: &str,
        changed: impl Fn(&K),
    ) -> Infallible {
        let label_selector = (!labels.is_empty()).then(|| labels.to_owned());
        self.watch_selected(api, Config { label_selector, ..Config::default() }, changed).await
    }

    /// Like [`Self::watch`], for one object.
    pub async fn watch_named(&self, api: Api<K>, name: &str, changed: impl Fn(&K)) -> Infallible {
        let selection = Config::default().fields(&format!("metadata.name={name}"));
        self.watch_selected(api, selection, changed).await
    }

    /// Like [`Self::watch`], for a kind whose version is known only at run time.
    pub async fn watch_dynamic(
        &self,
        api: Api<DynamicObject>,
        kind: &str,
        changed: impl Fn(&K),
    ) -> Infallible
    where
        K: From<DynamicObject>,
    {
        let config = Config::default().page_size(K::PAGE);
        let start = || watcher::watcher(api.clone(), config.clone()).map_ok(converted).boxed();
        let mut failures = 0;
        loop {
            self.follow_events(kind, &start, &changed, &mut failures).await;
            failures += 1;
            sleep(BACKOFF.pause(failures, fastrand::u16(..))).await;
        }
    }

    async fn watch_selected(
        &self,
        api: Api<K>,
        selection: Config,
        changed: impl Fn(&K),
    ) -> Infallible {
        let mut failures = 0;
        loop {
            self.follow(&api, selection.clone(), &changed, &mut failures).await;
            note_missing::<K>();
            failures += 1;
            sleep(BACKOFF.pause(failures, fastrand::u16(..))).await;
        }
    }

    /// Like [`Self::watch`], but a kind without a CRD counts as empty. Returns when the CRD comes
    /// or goes, which leaves the cache out of date.
    pub async fn watch_if_installed(&self, api: Api<K>, changed: impl Fn(&K)) {
        self.follow(&api, Config::default(), &changed, &mut 0).await;
        if self.listed.set(false).is_err() {
            return;
        }
        note_missing::<K>();
        for looks in 1.. {
            sleep(BACKOFF.pause(looks, fastrand::u16(..))).await;
            if api.list_metadata(&ListParams::default().limit(1)).await.is_ok() {
                return;
            }
        }
    }

    /// Returns when the API server does not know the kind.
    async fn follow(
        &self,
        api: &Api<K>,
        selection: Config,
        changed: &impl Fn(&K),
        failures: &mut u32,
    ) {
        let config = selection.page_size(K::PAGE);
        // Boxed, since a session holds many watches, and is built on the stack.
        let start = || watcher::watcher(api.clone(), config.clone()).boxed();
        self.follow_events(&K::kind(&()), &start, changed, failures).await;
    }

    async fn follow_events(
        &self,
        kind: &str,
        start: &(dyn Fn() -> BoxStream<'static, watcher::Result<Event<K>>> + Sync),
        changed: &impl Fn(&K),
        failures: &mut u32,
    ) {
        loop {
            // In a set of its own, it is polled only when it has news.
            let mut events = select_all([start()]);
            while let Some(event) = events.next().await {
                match event {
                    Ok(event) => {
                        // Each attempt at a list begins with Init, so that is no sign of health.
                        if !matches!(event, Event::Init) {
                            *failures = 0;
                        }
                        self.take(event).iter().for_each(|object| changed(object));
                    }
                    Err(error) if is_unknown_kind(&error) => return,
                    Err(error) => back_off(kind, failures, &explain(&error)).await,
                }
            }
        }
    }

    /// Returns the versions that came and went.
    fn take(&self, event: Event<K>) -> Vec<Arc<K>> {
        let mut tables = self.tables.write();
        if let Event::Apply(object) | Event::Delete(object) = &event {
            tables.watched_version = version(object);
        }
        match event {
            Event::Init => {
                tables.listing = Some(Listing { objects: HashMap::new(), written: Vec::new() });
                Vec::new()
            }
            Event::InitApply(object) => {
                if let Some(listing) = &mut tables.listing {
                    listing.objects.insert(object.key(), trimmed(object));
                }
                Vec::new()
            }
            Event::InitDone => {
                let touched = tables.finish_listing();
                MISSING.lock().remove(&*K::kind(&()));
                // Only the first list sets it.
                let _ = self.listed.set(true);
                touched
            }
            Event::Apply(object) => {
                let object = trimmed(object);
                if tables.objects.get(&object.key()).is_some_and(|kept| follows(&**kept, &*object))
                {
                    return vec![object];
                }
                match tables.insert(object.clone()) {
                    Some(earlier) if !object.is_news(&earlier) => Vec::new(),
                    earlier => earlier.into_iter().chain([object]).collect(),
                }
            }
            Event::Delete(object) => tables.remove(&object.key()).into_iter().collect(),
        }
    }
}

impl<K> Cache<Guard<K>>
where
    K: Object + Clone + Debug + Serialize + DeserializeOwned,
    Guard<K>: Cached,
{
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

impl<K: Cached> Tables<K> {
    fn insert(&mut self, object: Arc<K>) -> Option<Arc<K>> {
        let key = object.key();
        let replaced = self.remove(&key);
        for reference in object.references() {
            self.referrers.entry(reference).or_default().insert(key.clone());
        }
        self.objects.insert(key, object);
        replaced
    }

    fn remove(&mut self, key: &Key) -> Option<Arc<K>> {
        let object = self.objects.remove(key)?;
        for reference in object.references() {
            let referrers = self.referrers.get_mut(&reference);
            if referrers.is_some_and(|keys| keys.remove(key) && keys.is_empty()) {
                self.referrers.remove(&reference);
            }
        }
        Some(object)
    }

    fn advance(&mut self, object: Arc<K>) {
        if self.objects.get(&object.key()).is_some_and(|kept| follows(&*object, &**kept)) {
            self.insert(object);
        }
    }

    fn finish_listing(&mut self) -> Vec<Arc<K>> {
        let Some(listing) = self.listing.take() else { return Vec::new() };
        let mut touched: Vec<_> = self.objects.drain().map(|(_, object)| object).collect();
        self.referrers.clear();
        self.lists_read += 1;
        for object in listing.objects.into_values() {
            touched.push(object.clone());
            self.insert(object);
        }
        listing.written.into_iter().for_each(|object| self.advance(object));
        touched
    }
}

fn converted<K: From<DynamicObject>>(event: Event<DynamicObject>) -> Event<K> {
    match event {
        Event::Init => Event::Init,
        Event::InitApply(object) => Event::InitApply(object.into()),
        Event::InitDone => Event::InitDone,
        Event::Apply(object) => Event::Apply(object.into()),
        Event::Delete(object) => Event::Delete(object.into()),
    }
}

fn trimmed<K: Cached>(mut object: K) -> Arc<K> {
    object.trim();
    Arc::new(object)
}

/// Versions of one kind are growing integers.
pub fn version<K: Object>(object: &K) -> Option<u128> {
    object.meta().resource_version.as_ref()?.parse().ok()
}

/// Whether `later` is a later version of the same object.
fn follows<K: Cached>(later: &K, earlier: &K) -> bool {
    later.meta().uid == earlier.meta().uid && version(later) > version(earlier)
}

fn note_missing<K: Cached>() {
    let kind = K::kind(&());
    if MISSING.lock().insert(kind.to_string()) {
        tracing::info!("there are no {kind} objects: {NO_CRD}");
    }
}

async fn back_off(kind: &str, failures: &mut u32, cause: &str) {
    *failures += 1;
    WATCH_FAILURES.with_label_values(&[kind]).inc();
    tracing::warn!("cannot watch {kind} objects yet: {cause}");
    sleep(BACKOFF.pause(*failures, fastrand::u16(..))).await;
}

fn is_unknown_kind(error: &watcher::Error) -> bool {
    match error {
        InitialListFailed(kube::Error::Api(status))
        | WatchStartFailed(kube::Error::Api(status))
        | WatchFailed(kube::Error::Api(status))
        | WatchError(status) => status.code == 404,
        _ => false,
    }
}

fn explain(error: &watcher::Error) -> String {
    match error {
        InitialListFailed(cause) | WatchStartFailed(cause) | WatchFailed(cause) => describe(cause),
        other => other.to_string(),
    }
}

#[cfg(test)]
mod tests;
