//! What the service holds of one kind.

use std::convert::Infallible;
use std::sync::Arc;

use rackwright_store::Key;

use super::Session;
use super::lane::Lane;
use super::memory::Memory;
use super::raw::Raw;
use super::service::Resource;
use crate::channel::Channel;
use crate::cluster::Object;
use crate::error::{Error, Result};
use crate::feed::Feed;
use crate::queue::{Next, Queue};
use crate::session::Unsent;

#[derive(Default)]
pub struct Mirrored<M> {
    pub feed: Feed<M>,
    pub unsent: Unsent,
}

impl<M: Resource> Mirrored<M> {
    pub async fn follow(&self, service: &Channel, queue: &Queue) -> Result<Infallible> {
        self.feed.follow_trimmed(service, M::trim, |key, _| queue.wake(key)).await
    }

    /// Makes the sync wait for these objects, and for the resources that may have lost theirs.
    pub fn expect(&self, queue: &Queue, objects: Vec<Key>) {
        self.unsent.fill(queue, objects.into_iter().chain(self.feed.keys()));
    }

    /// The object of that key. The resource of one that is gone or replaced is forgotten.
    pub async fn object(
        &self,
        session: &Session,
        lane: &Lane,
        key: &Key,
    ) -> Result<Option<Arc<Raw>>> {
        let (object, held) = (lane.get(key), self.feed.get(key));
        let held = held.as_ref().and_then(|it| it.metadata());
        let Some(held) = held.filter(|_| session.cluster.serves(key)) else { return Ok(object) };
        match object {
            Some(object) if object.metadata.uid.as_ref() == Some(&held.uid) => Ok(Some(object)),
            // It is sent once the feed has shown that its predecessor is gone.
            Some(_) => M::forget(&session.service, held).await.and(Err(Error::Stale)),
            None => {
                lane.confirm_gone(key).await?;
                M::forget(&session.service, held).await.map(|()| None)
            }
        }
    }

    /// Returns the resource as the service has it.
    pub async fn send(
        &self,
        session: &Session,
        object: &Raw,
        message: M,
        memory: &mut Memory,
    ) -> Result<Arc<M>> {
        let (key, Session { service, resync_interval, .. }) = (object.key(), session);
        let stored =
            memory.sent.send(service, *resync_interval, message, self.feed.get(&key)).await?;
        self.unsent.remove(&key);
        Ok(stored)
    }

    pub fn conclude(&self, key: &Key, outcome: Result<Next>) -> Result<Next> {
        self.unsent.conclude(key, &outcome);
        outcome
    }
}
