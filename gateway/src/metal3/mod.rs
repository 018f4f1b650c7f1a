//! The `metal3.io` API group: hosts, their smaller kinds and their Secrets, to and from inventory.
//!
//! All work belongs to a [`Session`], which lasts as long as one watch on inventory. The next one
//! may find an empty store there, so it assumes nothing: it lists the cluster afresh, sends
//! everything, and only then reports the sync.

mod data_image;
mod events;
#[cfg(test)]
mod faults;
mod hardware_data;
mod host;
mod objects;
pub mod observe;
mod plan;
mod preprovisioning;
mod registry_auth;
mod rotation;
mod secret_plan;
mod secrets;
mod service;
mod subscription;
#[cfg(test)]
mod tests;
mod view;

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use kube::Resource;
use rackwright_manifests::metal3::keys::SECRET_FINALIZER;
use rackwright_store::Key;

use crate::cache::Cached;
use crate::channel::Channels;
use crate::cluster::{Cluster, Object};
use crate::error::Result;
use crate::events::Outbox;
use crate::firmware::Courier;
use crate::ledger::Ledger;
use crate::metrics::{Raised, SYNCED};
use crate::patch::has_finalizer;
use crate::queue::Queue;
use crate::session::{self, Unsent};
use objects::{SubscriptionObject, headers_of};
pub use preprovisioning::ImageMode;
use preprovisioning::builder::Builder;
use registry_auth::Pull;
use service::{HostWatch, Inventory};
use view::{Changed, Objects};

/// What the options say of this group.
pub struct Settings {
    pub image_mode: ImageMode,
    pub resync_interval: Duration,
}

pub async fn run(
    cluster: &Cluster,
    services: &Channels,
    firmware: &Arc<Courier>,
    settings: &Settings,
) -> Infallible {
    session::repeat("inventory", || Session::run(cluster, services, firmware, settings)).await
}

struct Session {
    cluster: Cluster,
    inventory: Inventory,
    firmware: Arc<Courier>,
    resync_interval: Duration,
    objects: Objects,
    host_queue: Queue,
    secret_queue: Queue,
    subscription_queue: Queue,
    build_queue: Queue,
    sent_secrets: Ledger<secrets::Told>,
    outbox: Outbox,
    /// The hosts that the sync still waits for.
    unsent: Unsent,
}

impl Session {
    /// Ends well when a CRD comes or goes.
    async fn run(
        cluster: &Cluster,
        services: &Channels,
        firmware: &Arc<Courier>,
        settings: &Settings,
    ) -> Result<()> {
        let inventory = Inventory::new(services.inventory.clone());
        let synced = SYNCED.with_label_values(&["inventory"]);
        let (snapshot, changes) = inventory.watch_hosts().await?;
        let (outbox, publish) = Outbox::new(cluster.clone());
        let session = Arc::new(Self {
            cluster: cluster.clone(),
            inventory: inventory.clone(),
            firmware: firmware.clone(),
            resync_interval: settings.resync_interval,
            objects: Objects::new(cluster.hosts.clone(), settings.image_mode),
            host_queue: Queue::default(),
            secret_queue: Queue::default(),
            subscription_queue: Queue::default(),
            build_queue: Queue::default(),
            sent_secrets: Ledger::default(),
            outbox,
            unsent: Unsent::default(),
        });
        let sync = async {
            session.unsent.emptied().await;
            inventory.report_sync(&snapshot.store_id).await?;
            tracing::info!(hosts = session.objects.hosts.keys().len(), "inventory is in sync");
            let _synced = Raised::new(synced);
            tokio::select! {
                failed = Box::pin(subscription::run(&session)) => failed,
                failed = Box::pin(rotation::run(&session)) => failed,
            }
        };
        let builder = Builder { session: session.clone(), image_service: services.image.clone() };
        let work = async {
            session.queue_everything(snapshot.hosts).await?;
            tokio::select! {
                failed = sync => failed,
                never = session.host_queue.run(host::Hosts(session.clone())) => Ok(never),
                never = session.secret_queue.run(secrets::Secrets(session.clone())) => Ok(never),
                never = session.build_queue.run(builder) => Ok(never),
            }
        };
        tokio::select! {
            Err(error) = session.follow_inventory(changes) => Err(error),
            Err(error) = work => Err(error),
            () = Box::pin(session.objects.follow(cluster, |changed| session.wake_for(changed))) => Ok(()),
            never = publish => match never {},
        }
    }

    /// Queues what either side holds, so that what has vanished from the cluster is noticed too.
    async fn queue_everything(&self, held: Vec<Key>) -> Result<()> {
        for key in self.inventory.secret_keys().await? {
            self.secret_queue.wake(key);
        }
        self.objects.ready().await;
        self.unsent.fill(&self.host_queue, held.into_iter().chain(self.objects.hosts.keys()));
        Ok(())
    }

    async fn follow_inventory(&self, mut changes: HostWatch) -> Result<Infallible> {
        loop {
            let (key, from_kubernetes) = changes.next().await?;
            // A direct host matters when it stands, or stood, in the way of one of ours.
            if from_kubernetes || self.objects.hosts.get(&key).is_some() {
                self.wake_subscriptions_of(&key);
                self.host_queue.wake(key);
            }
        }
    }

    fn wake_for(&self, changed: Changed) {
        let objects = &self.objects;
        match changed {
            Changed::Host(host) => {
                let key = host.key();
                // Told of the old version too, this wakes the Secrets that the host has let go.
                host.references().into_iter().for_each(|key| self.secret_queue.wake(key));
                self.wake_subscriptions_of(&key);
                self.wake_builder(key.clone());
                self.host_queue.wake(key);
            }
            Changed::PartOf(key) => self.host_queue.wake(key),
            Changed::AgentImage(key) => {
                self.wake_builder(key.clone());
                self.host_queue.wake(key);
            }
            Changed::Subscription(subscription) => self.wake_subscription(subscription),
            Changed::Secret(secret) => {
                let key = secret.key();
                for image in objects.agent_images.referring_to(&key) {
                    self.wake_for(Changed::AgentImage(image.key()));
                }
                for host in objects.hosts.referring_to(&key) {
                    if host.0.as_ref().ok().and_then(Pull::of).is_some_and(|it| it.secret == key) {
                        self.host_queue.wake(host.key());
                    }
                }
                if has_finalizer(secret.meta(), SECRET_FINALIZER) || self.sent_secrets.knows(&key) {
                    self.secret_queue.wake(key);
                }
            }
        }
    }

    fn wake_subscriptions_of(&self, host: &Key) {
        self.objects.subscriptions_of(host).iter().for_each(|it| self.wake_subscription(it));
    }

    fn wake_subscription(&self, subscription: &SubscriptionObject) {
        subscription.0.iter().filter_map(headers_of).for_each(|key| self.secret_queue.wake(key));
        self.subscription_queue.wake(subscription.key());
    }

    fn wake_builder(&self, key: Key) {
        if self.objects.image_mode == ImageMode::Build {
            self.build_queue.wake(key);
        }
    }
}
