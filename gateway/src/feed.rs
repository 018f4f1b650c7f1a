//! What a service holds of one kind, kept current by a watch.

use std::collections::{HashMap, HashSet};
use std::convert::Infallible;
use std::marker::PhantomData;
use std::sync::Arc;

use futures::TryStreamExt;
use parking_lot::RwLock;
use rackwright_proto::meta::v1::Change;
use rackwright_store::Key;
use tokio::sync::SetOnce;

use crate::channel::Channel;
use crate::error::{Error, Result};
use crate::session::{apart, mirrored};
use crate::verbs::Readable;

#[derive(Default)]
pub struct Feed<M> {
    /// Only those that come from Kubernetes.
    held: RwLock<HashMap<Key, Arc<M>>>,
    store_id: SetOnce<String>,
}

impl<M: Readable> Feed<M> {
    /// Waits for the current state, and returns the ID of the store that it is from.
    pub async fn ready(&self) -> &str {
        self.store_id.wait().await
    }

    pub fn get(&self, key: &Key) -> Option<Arc<M>> {
        self.held.read().get(key).cloned()
    }

    pub fn keys(&self) -> Vec<Key> {
        self.held.read().keys().cloned().collect()
    }

    pub fn all(&self) -> Vec<Arc<M>> {
        self.held.read().values().cloned().collect()
    }

    /// `changed` is told of the new version of a resource, or of the last when it goes. Of a direct
    /// one, which may stand in the way of ours, it gets only the key.
    pub async fn follow(
        &self,
        service: &Channel,
        changed: impl Fn(Key, Option<&M>),
    ) -> Result<Infallible> {
        self.follow_trimmed(service, |_| {}, changed).await
    }

    /// Like [`Self::follow`], but `trim` drops what is not to be kept in memory.
    pub async fn follow_trimmed(
        &self,
        service: &Channel,
        trim: impl Fn(&mut M),
        changed: impl Fn(Key, Option<&M>),
    ) -> Result<Infallible> {
        let take = |key: Key, mut ours: Option<M>| {
            ours.iter_mut().for_each(&trim);
            let latest = match ours.map(Arc::new) {
                Some(resource) => {
                    self.held.write().insert(key.clone(), resource.clone());
                    Some(resource)
                }
                None => self.held.write().remove(&key),
            };
            changed(key, latest.as_deref());
        };
        apart(follow(service, &self.store_id, take)).await
    }
}

/// A [`Feed`] that keeps only the keys, for a kind that is large or is not looked at.
#[derive(Default)]
pub struct KeyFeed<M> {
    held: RwLock<HashSet<Key>>,
    store_id: SetOnce<String>,
    kind: PhantomData<M>,
}

impl<M: Readable> KeyFeed<M> {
    pub async fn ready(&self) -> &str {
        self.store_id.wait().await
    }

    pub fn keys(&self) -> Vec<Key> {
        self.held.read().iter().cloned().collect()
    }

    pub async fn follow(&self, service: &Channel, changed: impl Fn(Key)) -> Result<Infallible> {
        let take = |key: Key, ours: Option<M>| {
            match ours {
                Some(_) => self.held.write().insert(key.clone()),
                None => self.held.write().remove(&key),
            };
            changed(key);
        };
        apart(follow(service, &self.store_id, take)).await
    }
}

/// `take` gets each key that changes, and the resource if it is there and comes from Kubernetes.
async fn follow<M: Readable>(
    service: &Channel,
    store_id: &SetOnce<String>,
    take: impl Fn(Key, Option<M>),
) -> Result<Infallible> {
    let mut changes = M::watch(service).await?;
    while let Some((change, resource, cursor)) = changes.try_next().await? {
        if change == Change::Synced {
            // It is sent once.
            let _ = store_id.set(cursor.unwrap_or_default().store_id);
        }
        let Some(key) = resource.as_ref().and_then(M::metadata).map(Key::of) else { continue };
        take(key, resource.filter(|it| change == Change::Put && mirrored(it).is_some()));
    }
    Err(Error::Failed("the watch ended".into()))
}
