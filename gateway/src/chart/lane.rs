//! What the three kinds have in common: the objects `K`, and the service's resources `M`.

use std::sync::Arc;

use kube::api::ObjectMeta;
use prost::Message;
use rackwright_store::Key;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Session;
use super::tidings::Tiding;
use crate::cache::Cache;
use crate::cluster::Object;
use crate::error::Result;
use crate::feed::Feed;
use crate::metrics::count_write;
use crate::notices::Notices;
use crate::patch::post_params;
use crate::queue::{Next, Queue};
use crate::raw::{Kind, Raw};
use crate::sent::Sent;
use crate::verbs::{Writable, withdraw};

#[derive(Default)]
pub struct Lane<K, M> {
    pub objects: Cache<Raw<K>>,
    pub held: Feed<M>,
    pub queue: Queue,
}

/// What has been sent and said of one object.
#[derive(Default)]
pub struct Told {
    pub sent: Sent,
    pub notices: Notices,
}

impl<K: Kind, M: Writable + Message> Lane<K, M> {
    /// Waits until both sides are known, and returns the ID of the service's store.
    pub async fn ready(&self) -> &str {
        self.objects.ready().await;
        self.held.ready().await
    }

    /// Ends well when the CRD comes or goes.
    pub async fn follow(&self, session: &Session, trim: fn(&mut M)) -> Result<()> {
        let object_changed = |object: &Raw<K>| {
            let key = object.key();
            self.objects.referring_to(&key).iter().for_each(|parent| self.queue.wake(parent.key()));
            self.queue.wake(key);
        };
        let held_changed = |key: Key, ours: Option<&M>| {
            if ours.is_some() || self.objects.get(&key).is_some() {
                self.queue.wake(key);
            }
        };
        // The API server is not asked for what no service would take.
        let follow_objects = async {
            self.held.ready().await;
            self.objects.watch_if_installed(session.cluster.served(), object_changed).await;
        };
        tokio::select! {
            Err(error) = self.held.follow_trimmed(&session.service, trim, held_changed) => Err(error),
            () = follow_objects => Ok(()),
        }
    }

    /// Returns the resource as the service has it.
    pub async fn send(
        &self,
        session: &Session,
        object: &Raw<K>,
        message: M,
        told: &mut Told,
    ) -> Result<Arc<M>> {
        let held = self.held.get(&object.key());
        let reply = told.sent.send(&session.service, session.resync_interval, message, held).await;
        told.notices.refusal::<Raw<K>, _>(&session.outbox, &object.metadata, reply)
    }

    /// Deletes the resource of an object that is no longer in the cache.
    pub async fn withdraw(&self, session: &Session, key: &Key) -> Result<Next> {
        if let Some(held) = self.held.get(key) {
            session.cluster.confirm_gone::<Raw<K>>(key).await?;
            withdraw(&session.service, Some(&*held)).await?;
        }
        Ok(Next::Done)
    }

    /// Writes a status, if there is one and it is a change.
    pub async fn write_status<S>(
        &self,
        session: &Session,
        object: &Raw<K>,
        status: Option<S>,
    ) -> Result<()>
    where
        S: Serialize + DeserializeOwned + Default + PartialEq,
    {
        let Some(status) = status.filter(|status| *status != object.status::<S>()) else {
            return Ok(());
        };
        count_write::<K>("status");
        let (objects, key) = (session.cluster.served::<Raw<K>>(), object.key());
        let wanted = object.with_status(&status);
        self.objects.wrote(objects.replace_status(&key.name, &post_params(), &wanted).await?);
        Ok(())
    }

    /// Each is told once for a generation.
    pub fn announce(
        &self,
        session: &Session,
        object: &ObjectMeta,
        tidings: Vec<Tiding>,
        told: &mut Told,
    ) {
        for Tiding { reason, message, is_warning } in tidings {
            if is_warning {
                told.notices.warn::<Raw<K>>(&session.outbox, object, reason, &message);
            } else {
                let occasion = format!("{:?} {message}", object.generation);
                told.notices.tell::<Raw<K>>(&session.outbox, object, reason, &message, &occasion);
            }
        }
    }
}
