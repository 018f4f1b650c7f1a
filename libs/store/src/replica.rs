//! A copy in memory of what another service's Watch streams.

use std::collections::HashMap;
use std::convert::Infallible;
use std::time::Duration;

use parking_lot::RwLock;
use rackwright_mesh::status;
use rackwright_proto::Named;
use rackwright_proto::meta::v1::Change;
use tonic::{Response, Status, Streaming};

use crate::api::Notice;
use crate::{Backoff, Key};

/// Short, because it adds to the time that a failover takes.
const RECONNECT: Backoff =
    Backoff { first: Duration::from_millis(200), longest: Duration::from_secs(1) };
/// A restart of the other service is no news for the log.
const FAILURES_BEFORE_WARNING: u32 = 5;

/// Keeps a `V` for each resource: only as much as its reader needs.
pub struct Replica<V>(RwLock<Option<Contents<V>>>);

struct Contents<V> {
    store_id: String,
    values: HashMap<Key, V>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Known<V> {
    /// The other service cannot be asked, which must never be read as absent.
    Unknown,
    Absent,
    Present(V),
}

pub enum News<V> {
    /// The replica has been lost, or is current again, so anything may have changed.
    All,
    /// With the new value, or the last of a resource that is gone.
    Changed(Key, V),
}

impl<V> Default for Replica<V> {
    fn default() -> Self {
        Self(RwLock::default())
    }
}

impl<V> Known<V> {
    pub fn present(&self) -> Option<&V> {
        if let Self::Present(value) = self { Some(value) } else { None }
    }
}

impl<V: Clone + PartialEq> Replica<V> {
    pub fn get(&self, key: &Key) -> Known<V> {
        self.0.read().as_ref().map_or(Known::Unknown, |contents| {
            contents.values.get(key).cloned().map_or(Known::Absent, Known::Present)
        })
    }

    pub fn keys(&self) -> Vec<Key> {
        self.0.read().iter().flat_map(|contents| contents.values.keys().cloned()).collect()
    }

    /// Names the other service's store.
    pub fn store_id(&self) -> Option<String> {
        self.0.read().as_ref().map(|contents| contents.store_id.clone())
    }

    /// Follows the Watch that `open` starts, anew after each loss. A change that leaves the
    /// resource's `V` as it was is not told.
    pub async fn follow<T, M: Named, F: Future<Output = Result<Response<Streaming<T>>, Status>>>(
        &self,
        what: &str,
        open: impl Fn() -> F,
        unwrap: fn(T) -> Notice<M>,
        tell: impl Fn(News<V>),
    ) where
        V: From<M>,
    {
        let mut failures = 0;
        loop {
            let Err(failure) = self.follow_once(open(), unwrap, &tell).await;
            let was_current = self.0.write().take().is_some();
            if was_current {
                tell(News::All);
            }
            failures = if was_current { 1 } else { failures + 1 };
            if failures == FAILURES_BEFORE_WARNING {
                tracing::warn!(cause = status::describe(&failure), "cannot watch {what}");
            }
            tokio::time::sleep(RECONNECT.pause(failures, u16::MAX)).await;
        }
    }

    async fn follow_once<T, M: Named>(
        &self,
        opening: impl Future<Output = Result<Response<Streaming<T>>, Status>>,
        unwrap: fn(T) -> Notice<M>,
        tell: &impl Fn(News<V>),
    ) -> Result<Infallible, Status>
    where
        V: From<M>,
    {
        let mut messages = opening.await?.into_inner();
        let mut snapshot = HashMap::new();
        while let Some(message) = messages.message().await? {
            let Notice { change, resource, cursor } = unwrap(message);
            let Some((key, resource)) = resource.and_then(|it| Some((Key::of(it.metadata()?), it)))
            else {
                let store_id = cursor.map(|cursor| cursor.store_id).unwrap_or_default();
                *self.0.write() =
                    Some(Contents { store_id, values: std::mem::take(&mut snapshot) });
                tell(News::All);
                continue;
            };
            let value = (change == Change::Put).then(|| V::from(resource));
            let mut contents = self.0.write();
            let is_news = contents.as_ref().is_some_and(|it| it.values.get(&key) != value.as_ref());
            let values = contents.as_mut().map_or(&mut snapshot, |contents| &mut contents.values);
            let before = match value.clone() {
                Some(value) => values.insert(key.clone(), value),
                None => values.remove(&key),
            };
            drop(contents);
            if let Some(value) = value.or(before).filter(|_| is_news) {
                tell(News::Changed(key, value));
            }
        }
        Err(Status::unavailable("the watch ended"))
    }
}
