//! Metal3's firmware kinds, to and from the firmware service.
//!
//! A host's settings, components and policy have its name, and one reconcile serves all three. The
//! [`Courier`] sends them. It outlives each [`Session`], because hosts use it too.
//!
//! A fleet's BIOS values are too many to keep: the caches hold a digest of them, and a report is
//! fetched when it is looked at.

mod courier;
mod host;
mod intents;
mod objects;
mod plan;
mod schemas;
mod service;
#[cfg(test)]
mod tests;
mod wishes;

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use rackwright_proto::firmware::v1 as api;
use rackwright_store::Key;

pub use courier::Courier;
pub use plan::Occasion;
pub use wishes::Wishes;

use crate::cache::{Cache, Cached};
use crate::cluster::Cluster;
use crate::error::Result;
use crate::events::Outbox;
use crate::feed::KeyFeed;
use crate::metrics::{Raised, SYNCED};
use crate::queue::{Next, Queue};
use crate::session::{self, Unsent};
use objects::{ComponentsObject, HostMetadata, PolicyObject, SchemaMetadata, SettingsObject};

pub async fn run(courier: &Arc<Courier>, resync_interval: Duration) -> Infallible {
    session::repeat("firmware", || Session::run(courier, resync_interval)).await
}

struct Session {
    courier: Arc<Courier>,
    resync_interval: Duration,
    outbox: Outbox,
    host_queue: Queue,
    schema_queue: Queue,
    /// The hosts' keys that the sync still waits for.
    unsent: Unsent,

    hosts: Cache<HostMetadata>,
    settings: Cache<SettingsObject>,
    components: Cache<ComponentsObject>,
    policies: Cache<PolicyObject>,
    schemas: Cache<SchemaMetadata>,

    bios_intents: KeyFeed<api::BiosIntent>,
    update_intents: KeyFeed<api::UpdateIntent>,
    update_policies: KeyFeed<api::UpdatePolicy>,
    bios_reports: KeyFeed<api::BiosReport>,
    firmware_reports: KeyFeed<api::FirmwareReport>,
}

impl Session {
    /// Ends well when a CRD comes or goes.
    async fn run(courier: &Arc<Courier>, resync_interval: Duration) -> Result<()> {
        // Shown as 0 until the first sync.
        SYNCED.with_label_values(&["firmware"]).set(0);
        let (outbox, publish) = Outbox::new(courier.cluster.clone());
        let session = Arc::new(Self {
            courier: courier.clone(),
            resync_interval,
            outbox,
            host_queue: Queue::default(),
            schema_queue: Queue::default(),
            unsent: Unsent::default(),
            hosts: Cache::default(),
            settings: Cache::default(),
            components: Cache::default(),
            policies: Cache::default(),
            schemas: Cache::default(),
            bios_intents: KeyFeed::default(),
            update_intents: KeyFeed::default(),
            update_policies: KeyFeed::default(),
            bios_reports: KeyFeed::default(),
            firmware_reports: KeyFeed::default(),
        });
        let work = async {
            let (store_id, ..) = tokio::join!(
                session.firmware_reports.ready(),
                session.bios_intents.ready(),
                session.update_intents.ready(),
                session.update_policies.ready(),
            );
            courier.begin_anew();
            tokio::select! {
                failed = Box::pin(session.serve(store_id)) => failed,
                () = Box::pin(session.follow_cluster()) => Ok(()),
            }
        };
        tokio::select! {
            Err(error) = Box::pin(session.follow_service()) => Err(error),
            ended = work => ended,
            never = publish => match never {},
        }
    }

    async fn serve(self: &Arc<Self>, store_id: &str) -> Result<()> {
        tokio::join!(
            self.hosts.ready(),
            self.settings.ready(),
            self.components.ready(),
            self.policies.ready(),
            self.schemas.ready(),
        );
        self.courier.draw_on(self);
        // What either side holds, so that what has vanished from the cluster is noticed too.
        let keys = [
            self.settings.keys(),
            self.components.keys(),
            self.policies.keys(),
            self.bios_intents.keys(),
            self.update_intents.keys(),
            self.update_policies.keys(),
        ];
        let served = keys.into_iter().flatten().filter(|key| self.cluster().serves(key));
        self.unsent.fill(&self.host_queue, served);
        let sync = async {
            let complain = |key: &Key| {
                tracing::warn!("hosts wait until the firmware objects of {key} can be sent");
            };
            self.unsent.emptied_or(complain).await;
            service::report_sync(&self.courier.service, store_id).await?;
            tracing::info!(settings = self.settings.keys().len(), "firmware is in sync");
            let _synced = Raised::new(SYNCED.with_label_values(&["firmware"]));
            std::future::pending().await
        };
        tokio::select! {
            failed = sync => failed,
            never = self.host_queue.run(host::Hosts(self.clone())) => match never {},
            never = self.schema_queue.run(schemas::Schemas(self.clone())) => match never {},
        }
    }

    async fn follow_service(&self) -> Result<Infallible> {
        let service = &self.courier.service;
        let changed = |key: Key| {
            if self.cluster().serves(&key) {
                self.host_queue.wake(key);
            }
        };
        tokio::select! {
            failed = self.bios_intents.follow(service, changed) => failed,
            failed = self.update_intents.follow(service, changed) => failed,
            failed = self.update_policies.follow(service, changed) => failed,
            failed = self.bios_reports.follow(service, changed) => failed,
            failed = self.firmware_reports.follow(service, changed) => failed,
        }
    }

    async fn follow_cluster(&self) {
        tokio::select! {
            () = self.follow(&self.hosts, &self.host_queue) => {}
            () = self.follow(&self.settings, &self.host_queue) => {}
            () = self.follow(&self.components, &self.host_queue) => {}
            () = self.follow(&self.policies, &self.host_queue) => {}
            () = self.follow(&self.schemas, &self.schema_queue) => {}
        }
    }

    async fn follow<K: Cached>(&self, cache: &Cache<K>, queue: &Queue) {
        if self.courier.ignores_objects {
            cache.leave_empty();
            return std::future::pending().await;
        }
        cache.watch_if_installed(self.cluster().served(), |it: &K| queue.wake(it.key())).await;
    }

    /// Whether the firmware objects under `key` are ours to send and to write.
    fn holds(&self, key: &Key) -> bool {
        let scope = &self.cluster().hosts;
        self.hosts.get(key).map_or(!scope.is_partial(), |host| scope.holds(&host.metadata))
    }

    fn cluster(&self) -> &Cluster {
        &self.courier.cluster
    }

    fn rest(&self) -> Next {
        Next::about(self.resync_interval)
    }
}
