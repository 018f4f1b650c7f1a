//! What maintenance holds of one kind, kept current by a watch.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::Arc;

use futures::TryStreamExt;
use parking_lot::RwLock;
use rackwright_mesh::Channel;
use rackwright_proto::meta::v1::Change;
use rackwright_store::Key;
use tokio::sync::SetOnce;

use super::service::Readable;
use crate::error::{Error, Result};
use crate::session::mirrored;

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
        let mut changes = M::watch(service).await?;
        while let Some((change, resource, cursor)) = changes.try_next().await? {
            if change == Change::Synced {
                // It is sent once.
                let _ = self.store_id.set(cursor.unwrap_or_default().store_id);
            }
            let Some(key) = resource.as_ref().and_then(M::metadata).map(Key::of) else { continue };
            let ours = resource.filter(|it| change == Change::Put && mirrored(it).is_some());
            let latest = match ours.map(Arc::new) {
                Some(resource) => {
                    self.held.write().insert(key.clone(), resource.clone());
                    Some(resource)
                }
                None => self.held.write().remove(&key),
            };
            changed(key, latest.as_deref());
        }
        Err(Error::Failed("the watch ended".into()))
    }
}
