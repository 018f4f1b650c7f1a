//! The `metal3.io` API group: hosts, their HardwareData and their Secrets, to and from inventory.
//!
//! All work belongs to a [`Session`], which lasts as long as one watch on inventory. The next one
//! may find an empty store there, so it assumes nothing: it lists the cluster afresh, sends
//! everything, and only then reports the sync.

mod events;
mod hardware_data;
mod host;
mod inventory;
mod objects;
mod plan;
mod secret_plan;
mod secrets;
#[cfg(test)]
mod tests;

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use kube::Resource;
use rackwright_manifests::metal3::keys::SECRET_FINALIZER;
use rackwright_mesh::Channel;
use rackwright_store::Key;

use crate::cache::{Cache, Cached, SecretMetadata};
use crate::cluster::{Cluster, Object};
use crate::error::Result;
use crate::events::Outbox;
use crate::firmware::Courier;
use crate::ledger::Ledger;
use crate::metrics::{Raised, SYNCED};
use crate::patch::has_finalizer;
use crate::queue::Queue;
use crate::session::{self, Unsent};
use inventory::{HostWatch, Inventory};
use objects::{HardwareDataObject, HostObject};

pub async fn run(
    cluster: &Cluster,
    inventory: &Channel,
    firmware: &Arc<Courier>,
    resync_interval: Duration,
) -> Infallible {
    let inventory = Inventory::new(inventory.clone(), cluster.namespace.clone());
    session::repeat("inventory", || Session::run(cluster, &inventory, firmware, resync_interval))
        .await
}

struct Session {
    cluster: Cluster,
    inventory: Inventory,
    firmware: Arc<Courier>,
    resync_interval: Duration,
    hosts: Cache<HostObject>,
    hardware_data: Cache<HardwareDataObject>,
    secrets: Cache<SecretMetadata>,
    host_queue: Queue,
    secret_queue: Queue,
    sent_secrets: Ledger<secrets::Told>,
    outbox: Outbox,
    /// The hosts that the sync still waits for.
    unsent: Unsent,
}

impl Session {
    async fn run(
        cluster: &Cluster,
        inventory: &Inventory,
        firmware: &Arc<Courier>,
        resync_interval: Duration,
    ) -> Result<Infallible> {
        let synced = SYNCED.with_label_values(&["inventory"]);
        let (snapshot, changes) = inventory.watch_hosts().await?;
        let (outbox, publish) = Outbox::new(cluster.clone());
        let session = Arc::new(Self {
            cluster: cluster.clone(),
            inventory: inventory.clone(),
            firmware: firmware.clone(),
            resync_interval,
            hosts: Cache::default(),
            hardware_data: Cache::default(),
            secrets: Cache::default(),
            host_queue: Queue::default(),
            secret_queue: Queue::default(),
            sent_secrets: Ledger::default(),
            outbox,
            unsent: Unsent::default(),
        });
        let sync = async {
            session.unsent.emptied().await;
            inventory.report_sync(&snapshot.store_id).await?;
            tracing::info!(hosts = session.hosts.keys().len(), "inventory is in sync");
            let _synced = Raised::new(synced);
            std::future::pending().await
        };
        let work = async {
            session.queue_everything(snapshot.hosts).await?;
            tokio::select! {
                failed = sync => failed,
                never = session.host_queue.run(host::Hosts(session.clone())) => Ok(never),
                never = session.secret_queue.run(secrets::Secrets(session.clone())) => Ok(never),
            }
        };
        tokio::select! {
            failed = session.follow_inventory(changes) => failed,
            failed = work => failed,
            never = session.follow_cluster() => Ok(never),
            never = publish => Ok(never),
        }
    }

    /// Queues what either side holds, so that what has vanished from the cluster is noticed too.
    async fn queue_everything(&self, held: Vec<Key>) -> Result<()> {
        for key in self.inventory.secret_keys().await? {
            self.secret_queue.wake(key);
        }
        tokio::join!(self.hosts.ready(), self.hardware_data.ready(), self.secrets.ready());
        self.unsent.fill(&self.host_queue, held.into_iter().chain(self.hosts.keys()));
        Ok(())
    }

    async fn follow_inventory(&self, mut changes: HostWatch) -> Result<Infallible> {
        loop {
            let (key, from_kubernetes) = changes.next().await?;
            // A direct host matters when it stands, or stood, in the way of one of ours.
            if from_kubernetes || self.hosts.get(&key).is_some() {
                self.host_queue.wake(key);
            }
        }
    }

    async fn follow_cluster(&self) -> Infallible {
        let host_changed = |host: &HostObject| {
            self.host_queue.wake(host.key());
            // Told of the old version too, this wakes the Secrets that the host has let go.
            host.references().into_iter().for_each(|key| self.secret_queue.wake(key));
        };
        let data_changed = |data: &HardwareDataObject| self.host_queue.wake(data.key());
        let secret_changed = |secret: &SecretMetadata| {
            let key = secret.key();
            if has_finalizer(secret.meta(), SECRET_FINALIZER) || self.sent_secrets.knows(&key) {
                self.secret_queue.wake(key);
            }
        };
        tokio::select! {
            never = self.hosts.watch(self.cluster.served(), host_changed) => never,
            never = self.hardware_data.watch(self.cluster.served(), data_changed) => never,
            never = self.secrets.watch(self.cluster.served(), secret_changed) => never,
        }
    }
}
