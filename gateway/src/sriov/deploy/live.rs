//! What exists of the deployed kinds, kept current by watches on their metadata.

use std::collections::{HashMap, HashSet};
use std::convert::Infallible;
use std::pin::pin;

use futures::StreamExt;
use futures::future::select_all;
use kube::api::{DynamicObject, ObjectMeta};
use kube::core::PartialObjectMeta;
use kube::runtime::WatchStreamExt;
use kube::runtime::watcher::{self, Event};
use kube::{Api, Client};
use parking_lot::Mutex;

use super::object::Kind;
use crate::metrics::WATCH_FAILURES;

pub type Metadata = PartialObjectMeta<DynamicObject>;

pub struct Live {
    client: Client,
    pub namespace: String,
    objects: Mutex<HashMap<(Kind, String), ObjectMeta>>,
    listed: Mutex<HashSet<Kind>>,
}

impl Live {
    pub fn new(client: Client, namespace: String) -> Self {
        Self { client, namespace, objects: Mutex::default(), listed: Mutex::default() }
    }

    pub fn api(&self, kind: Kind) -> Api<Metadata> {
        if kind.is_namespaced() {
            Api::namespaced_with(self.client.clone(), &self.namespace, &kind.resource())
        } else {
            Api::all_with(self.client.clone(), &kind.resource())
        }
    }

    /// Until then, that an object is missing means nothing.
    pub fn is_listed(&self) -> bool {
        self.listed.lock().len() == Kind::ALL.len()
    }

    pub fn get(&self, kind: Kind, name: &str) -> Option<ObjectMeta> {
        self.objects.lock().get(&(kind, name.to_owned())).cloned()
    }

    /// Takes in a version, unless a later one is known.
    pub fn saw(&self, kind: Kind, metadata: ObjectMeta) {
        let (key, metadata) = entry(kind, metadata);
        let mut objects = self.objects.lock();
        if objects.get(&key).is_none_or(|kept| version(kept) < version(&metadata)) {
            objects.insert(key, metadata);
        }
    }

    /// Drops an object, unless a later version is known.
    pub fn lost(&self, kind: Kind, metadata: ObjectMeta) {
        let (key, metadata) = entry(kind, metadata);
        let mut objects = self.objects.lock();
        if objects.get(&key).is_some_and(|kept| version(kept) <= version(&metadata)) {
            objects.remove(&key);
        }
    }

    pub async fn watch(&self, changed: &(impl Fn() + Sync)) -> Infallible {
        select_all(Kind::ALL.map(|kind| Box::pin(self.follow(kind, changed)))).await.0
    }

    async fn follow(&self, kind: Kind, changed: &(impl Fn() + Sync)) -> Infallible {
        loop {
            let events = watcher::watcher(self.api(kind), watcher::Config::default());
            let (mut events, mut listing) = (pin!(events.default_backoff()), Vec::new());
            while let Some(event) = events.next().await {
                match event {
                    Ok(Event::Init) => listing.clear(),
                    Ok(Event::InitApply(object)) => listing.push(entry(kind, object.metadata)),
                    Ok(Event::InitDone) => {
                        let mut objects = self.objects.lock();
                        objects.retain(|(other, _), _| *other != kind);
                        objects.extend(std::mem::take(&mut listing));
                        self.listed.lock().insert(kind);
                    }
                    Ok(Event::Apply(object)) => self.saw(kind, object.metadata),
                    Ok(Event::Delete(object)) => self.lost(kind, object.metadata),
                    Err(error) => {
                        WATCH_FAILURES.with_label_values(&[&kind.resource().kind]).inc();
                        tracing::warn!("cannot watch {kind:?} objects yet: {error}");
                    }
                }
                changed();
            }
        }
    }
}

/// Whether only the status can differ. That of a DaemonSet changes with each of its pods.
pub fn is_unchanged(earlier: &ObjectMeta, later: &ObjectMeta) -> bool {
    let same_content = match later.generation {
        Some(_) => earlier.generation == later.generation,
        None => earlier.resource_version == later.resource_version,
    };
    same_content
        && earlier.uid == later.uid
        && earlier.labels == later.labels
        && earlier.owner_references == later.owner_references
}

fn entry(kind: Kind, mut metadata: ObjectMeta) -> ((Kind, String), ObjectMeta) {
    metadata.managed_fields = None;
    // kubectl copies the whole object, and so a Secret's data, into one of its own.
    metadata
        .annotations
        .iter_mut()
        .for_each(|all| all.retain(|key, _| key.starts_with("rackwright.io/")));
    ((kind, metadata.name.clone().unwrap_or_default()), metadata)
}

fn version(metadata: &ObjectMeta) -> Option<u128> {
    metadata.resource_version.as_ref()?.parse().ok()
}
