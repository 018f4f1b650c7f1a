//! Rollouts, to and from the rollout service.

mod life;
mod record;
mod service;
#[cfg(test)]
mod tests;

use std::convert::Infallible;
use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use rackwright_manifests::rackwright::Rollout;
use rackwright_proto::rollout::v1 as api;
use rackwright_store::Key;

use crate::cache::Cache;
use crate::channel::Channel;
use crate::cluster::{Cluster, Object};
use crate::error::Result;
use crate::events::Outbox;
use crate::feed::Feed;
use crate::metrics::{Raised, SYNCED};
use crate::queue::Queue;
use crate::raw::Raw;
use crate::session::{self, Unsent};

pub async fn run(cluster: &Cluster, service: &Channel, resync_interval: Duration) -> Infallible {
    if cluster.namespace.is_some() {
        tracing::info!("Rollouts are off: they are in no namespace, and only one is watched");
        return pending().await;
    }
    session::repeat("rollout", || Box::pin(Session::run(cluster, service, resync_interval))).await
}

struct Session {
    cluster: Cluster,
    service: Channel,
    resync_interval: Duration,
    outbox: Outbox,
    objects: Cache<Raw<Rollout>>,
    held: Feed<api::Rollout>,
    queue: Queue,
    unsent: Unsent,
}

impl Session {
    /// Ends well when the CRD comes or goes.
    async fn run(cluster: &Cluster, service: &Channel, resync_interval: Duration) -> Result<()> {
        let (outbox, publish) = Outbox::new(cluster.clone());
        let session = Arc::new(Self {
            cluster: cluster.clone(),
            service: service.clone(),
            resync_interval,
            outbox,
            objects: Cache::default(),
            held: Feed::default(),
            queue: Queue::default(),
            unsent: Unsent::default(),
        });
        let Self { objects, held, queue, unsent, .. } = &*session;
        let held_changed = |key: Key, ours: Option<&api::Rollout>| {
            if ours.is_some() || objects.get(&key).is_some() {
                queue.wake(key);
            }
        };
        // The API server is not asked for what no service would take.
        let follow_objects = async {
            held.ready().await;
            objects.watch_if_installed(cluster.served(), |object| queue.wake(object.key())).await;
        };
        let serve = async {
            objects.ready().await;
            unsent.fill(queue, objects.keys().into_iter().chain(held.keys()));
            tokio::select! {
                failed = session.report_sync() => failed,
                never = queue.run(life::Rollouts(session.clone())) => match never {},
            }
        };
        tokio::select! {
            Err(error) = held.follow(service, held_changed) => Err(error),
            () = follow_objects => Ok(()),
            failed = serve => failed,
            never = publish => match never {},
        }
    }

    /// Returns only if it fails.
    async fn report_sync(&self) -> Result<()> {
        let synced = SYNCED.with_label_values(&["rollout"]);
        let complain = |key: &Key| tracing::warn!("rollouts wait until {} is sent", key.name);
        self.unsent.emptied_or(complain).await;
        service::report_sync(&self.service, self.held.ready().await).await?;
        let _synced = Raised::new(synced);
        pending().await
    }
}
