//! Cluster API's infrastructure provider for Azure Stack HCI, to and from the machine service.
//!
//! Clusters, load balancers and virtual machines are mirrored in the service. A machine is not: it
//! only asks for a virtual machine object, and reports on that.

mod balancer;
mod cluster;
mod kin;
mod lane;
mod layout;
mod life;
mod login;
mod memory;
mod mirrored;
mod orders;
mod provider_machine;
mod raw;
mod secret;
mod service;
#[cfg(test)]
mod tests;
mod vm;
mod volumes;
mod wakes;

use std::convert::Infallible;
use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::stream::{FuturesUnordered, StreamExt};
use rackwright_proto::machine::v1::{self as api, LoadBalancer, Login, VirtualMachine};
use rackwright_store::Key;
use tokio::sync::Notify;

use crate::cache::{Cache, CrdMetadata, SecretMetadata};
use crate::channel::Channel;
use crate::cluster::{Cluster, Object};
use crate::error::Result;
use crate::events::Outbox;
use crate::metrics::{Raised, SYNCED};
use crate::queue::{Next, Queue};
use crate::session;
use crate::verbs::Readable;
use lane::Lane;
use layout::Layout;
use mirrored::Mirrored;

pub async fn run(cluster: &Cluster, service: &Channel, resync_interval: Duration) -> Infallible {
    session::repeat("machine", || Box::pin(until_crds_change(cluster, service, resync_interval)))
        .await
}

async fn until_crds_change(
    cluster: &Cluster,
    service: &Channel,
    resync_interval: Duration,
) -> Result<()> {
    // The API server is not asked for what no service would take.
    Login::get(service, &login::shared()).await?;
    let (crds, changed) = (Cache::<CrdMetadata>::default(), Notify::new());
    let serve = async {
        crds.ready().await;
        let installed = layout::installed(&crds);
        let layout = Layout::discover(cluster, &installed).await?;
        let outdated = async {
            while layout::installed(&crds) == installed {
                changed.notified().await;
            }
        };
        tokio::select! {
            failed = Box::pin(Session::run(cluster, service, resync_interval, layout)) => failed,
            () = outdated => Ok(()),
        }
    };
    tokio::select! {
        ended = serve => ended,
        never = crds.watch(cluster.within(""), |_| changed.notify_one()) => match never {},
    }
}

struct Session {
    cluster: Cluster,
    service: Channel,
    resync_interval: Duration,
    outbox: Outbox,
    /// Cluster API's own Clusters and Machines, which are only read.
    core_clusters: Lane,
    core_machines: Lane,
    clusters: Lane,
    balancers: Lane,
    machines: Lane,
    vms: Lane,
    secrets: Cache<SecretMetadata>,
    logins: Queue,
    held_logins: Mirrored<Login>,
    held_clusters: Mirrored<api::Cluster>,
    held_balancers: Mirrored<LoadBalancer>,
    held_vms: Mirrored<VirtualMachine>,
}

impl Session {
    async fn run(
        cluster: &Cluster,
        service: &Channel,
        resync_interval: Duration,
        layout: Layout,
    ) -> Result<()> {
        let (outbox, publish) = Outbox::new(cluster.clone());
        let lane = |resource| Lane::new(cluster.clone(), resource);
        let session = Arc::new(Self {
            cluster: cluster.clone(),
            service: service.clone(),
            resync_interval,
            outbox,
            core_clusters: lane(layout.core_clusters),
            core_machines: lane(layout.core_machines),
            clusters: lane(layout.clusters),
            balancers: lane(layout.balancers),
            machines: lane(layout.machines),
            vms: lane(layout.vms),
            secrets: Cache::default(),
            logins: Queue::default(),
            held_logins: Mirrored::default(),
            held_clusters: Mirrored::default(),
            held_balancers: Mirrored::default(),
            held_vms: Mirrored::default(),
        });
        let it = &*session;
        let mut work = FuturesUnordered::from_iter([
            publish.map(Ok).boxed(),
            it.core_clusters.follow(it, wakes::core_cluster).boxed(),
            it.core_machines.follow(it, wakes::core_machine).boxed(),
            it.clusters.follow(it, wakes::cluster).boxed(),
            it.balancers.follow(it, wakes::balancer).boxed(),
            it.machines.follow(it, wakes::machine).boxed(),
            it.vms.follow(it, wakes::vm).boxed(),
            it.follow_secrets().boxed(),
            it.held_logins.follow(service, &it.logins).boxed(),
            it.held_clusters.follow(service, &it.clusters.queue).boxed(),
            it.held_balancers.follow(service, &it.balancers.queue).boxed(),
            it.held_vms.follow(service, &it.vms.queue).boxed(),
            session.serve().boxed(),
        ]);
        work.select_next_some().await.map(drop)
    }

    async fn follow_secrets(&self) -> Result<Infallible> {
        if !self.is_in_use() {
            self.secrets.leave_empty();
            return pending().await;
        }
        let changed = |secret: &SecretMetadata| wakes::secret(self, secret.key());
        let (shared, elsewhere) = (login::shared(), Cache::<SecretMetadata>::default());
        let follow_shared_login = async {
            if self.cluster.serves(&shared) {
                return pending().await;
            }
            let secrets = self.cluster.within(&shared.namespace);
            elsewhere.watch_named(secrets, &shared.name, changed).await
        };
        tokio::select! {
            never = self.secrets.watch(self.cluster.served(), changed) => Ok(never),
            never = follow_shared_login => Ok(never),
        }
    }

    /// Logins go first, so that nothing is said to lack one that has one.
    async fn serve(self: &Arc<Self>) -> Result<Infallible> {
        for lane in self.lanes() {
            lane.objects.ready().await;
        }
        self.secrets.ready().await;
        self.held_logins.feed.ready().await;
        let secrets = self.secrets.keys().into_iter().chain([login::shared()]);
        self.held_logins.expect(&self.logins, secrets.filter(login::is_login).collect());
        let serve_the_rest = async {
            self.held_logins.unsent.emptied_or(complain).await;
            let store_id = self.held_clusters.feed.ready().await;
            self.held_balancers.feed.ready().await;
            self.held_vms.feed.ready().await;
            self.held_clusters.expect(&self.clusters.queue, self.clusters.objects.keys());
            self.held_balancers.expect(&self.balancers.queue, self.balancers.objects.keys());
            self.held_vms.expect(&self.vms.queue, self.vms.objects.keys());
            tokio::select! {
                failed = self.sync(store_id) => failed,
                never = self.clusters.queue.run(cluster::Clusters(self.clone())) => Ok(never),
                never = self.balancers.queue.run(balancer::Balancers(self.clone())) => Ok(never),
                never = self.machines.queue.run(provider_machine::Machines(self.clone())) => Ok(never),
                never = self.vms.queue.run(vm::Vms(self.clone())) => Ok(never),
            }
        };
        tokio::select! {
            failed = serve_the_rest => failed,
            never = self.logins.run(login::Logins(self.clone())) => Ok(never),
        }
    }

    async fn sync(&self, store_id: &str) -> Result<Infallible> {
        let synced = SYNCED.with_label_values(&["machine"]);
        self.held_clusters.unsent.emptied_or(complain).await;
        self.held_balancers.unsent.emptied_or(complain).await;
        self.held_vms.unsent.emptied_or(complain).await;
        service::report_sync(&self.service, store_id).await?;
        let _synced = Raised::new(synced);
        pending().await
    }

    fn lanes(&self) -> [&Lane; 6] {
        let Self { core_clusters, core_machines, clusters, balancers, machines, vms, .. } = self;
        [core_clusters, core_machines, clusters, balancers, machines, vms]
    }

    fn is_in_use(&self) -> bool {
        self.lanes().iter().any(|lane| lane.resource.is_some())
    }

    fn rest(&self) -> Next {
        Next::about(self.resync_interval)
    }
}

fn complain(key: &Key) {
    tracing::warn!("the machine service's first sync waits until {key} is sent");
}
