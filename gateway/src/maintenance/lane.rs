//! The objects of one kind, and the work on them.

use std::convert::Infallible;
use std::fmt::Debug;

use rackwright_store::Key;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::cache::{Cache, Cached};
use crate::cluster::{Cluster, Object};
use crate::error::Result;
use crate::guard::Guard;
use crate::queue::{Queue, Reconciler};
use crate::session::Unsent;

pub struct Lane<K> {
    pub cache: Cache<K>,
    pub queue: Queue,
    pub unsent: Unsent,
    /// Nothing is read or sent, and what the service holds of the kind stays as it is.
    pub is_ignored: bool,
}

impl<K> Default for Lane<K> {
    fn default() -> Self {
        Self::ignored_if(false)
    }
}

impl<K> Lane<K> {
    pub fn ignored_if(is_ignored: bool) -> Self {
        Self {
            cache: Cache::default(),
            queue: Queue::default(),
            unsent: Unsent::default(),
            is_ignored,
        }
    }

    pub async fn run(&self, reconciler: impl Reconciler) -> Infallible {
        if self.is_ignored {
            return std::future::pending().await;
        }
        self.queue.run(reconciler).await
    }
}

impl<K: Cached> Lane<K> {
    /// Queues what either side holds, so that what has vanished from the cluster is noticed too.
    pub async fn send_all(&self, held: Vec<Key>) {
        self.send(held.into_iter().chain(self.cache.keys())).await;
    }

    pub async fn send(&self, keys: impl IntoIterator<Item = Key>) {
        if self.is_ignored {
            return;
        }
        self.unsent.fill(&self.queue, keys);
        let complain = |key: &Key| {
            tracing::warn!("nothing new is approved until {} {key} can be sent", K::kind(&()));
        };
        self.unsent.emptied_or(complain).await;
    }

    pub async fn watch(&self, cluster: &Cluster) {
        self.watch_with(cluster, |object| self.queue.wake(object.key())).await;
    }

    pub async fn watch_with(&self, cluster: &Cluster, changed: impl Fn(&K)) {
        if self.is_ignored {
            self.cache.leave_empty();
            return std::future::pending().await;
        }
        self.cache.watch_if_installed(cluster.served(), changed).await;
    }
}

impl<K> Lane<Guard<K>>
where
    K: Object + Clone + Debug + Serialize + DeserializeOwned,
    Guard<K>: Cached,
{
    pub fn wrote(&self, object: &K) {
        self.cache.wrote(Guard(Ok(object.clone())));
    }

    pub async fn replace_status(&self, cluster: &Cluster, object: &K) -> Result<K> {
        self.cache.replace_status(cluster, object).await
    }
}
