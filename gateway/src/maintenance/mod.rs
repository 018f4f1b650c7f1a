//! Everything that is served by maintenance: windows' mirrors, policies, pools, limits, clusters,
//! the requests of repairman's and NVIDIA's clients and of upstream's SR-IOV daemon, and the
//! Machines that Cluster API is removing.
//!
//! A [`Session`] may find an empty store. It sends what holds slots first, then what limits them,
//! then what asks for them, and only then reports the sync.

mod claims;
mod clusters;
mod mirrors;
mod nvidia;
mod plan;
mod removals;
mod requests;
mod rules;
mod selectors;
mod service;
mod sriov;
#[cfg(test)]
mod tests;

use std::convert::Infallible;
use std::fmt::Debug;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use kube::{Resource, ResourceExt};
use rackwright_manifests::kubernetes::LAST_APPLIED_ANNOTATION;
use rackwright_manifests::nvidia::NodeMaintenance;
use rackwright_manifests::rackwright::{MaintenancePolicy, MaintenanceWindow};
use rackwright_manifests::repairman::{MaintenanceLimit, MaintenanceRequest, MaintenanceSelector};
use rackwright_manifests::sriov::SriovNetworkPoolConfig;
use rackwright_mesh::Channel;
use rackwright_proto::maintenance::v1 as api;
use rackwright_store::Key;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Services;
use crate::cache::{Cache, Cached, SecretMetadata};
use crate::cluster::{Cluster, Object};
use crate::error::Result;
use crate::events::Outbox;
use crate::feed::Feed;
use crate::guard::Guard;
use crate::ignored::Ignored;
use crate::metrics::{Raised, SYNCED};
use crate::queue::{Next, Queue, Reconciler};
use crate::session::{self, Unsent};
use claims::{Filed, Requester};

pub async fn run(
    cluster: &Cluster,
    services: &Services,
    resync_interval: Duration,
    ignored: Ignored,
) -> Infallible {
    session::repeat("maintenance", || Session::run(cluster, services, resync_interval, ignored))
        .await
}

/// The objects of one kind, and the work on them.
struct Lane<K> {
    cache: Cache<K>,
    queue: Queue,
    unsent: Unsent,
    /// Nothing is read or sent, and what the service holds of the kind stays as it is.
    is_ignored: bool,
}

impl<K> Default for Lane<K> {
    fn default() -> Self {
        Self::ignored_if(false)
    }
}

impl<K> Lane<K> {
    fn ignored_if(is_ignored: bool) -> Self {
        Self {
            cache: Cache::default(),
            queue: Queue::default(),
            unsent: Unsent::default(),
            is_ignored,
        }
    }

    async fn run(&self, reconciler: impl Reconciler) -> Infallible {
        if self.is_ignored {
            return std::future::pending().await;
        }
        self.queue.run(reconciler).await
    }
}

impl<K: Cached> Lane<K> {
    /// Queues what either side holds, so that what has vanished from the cluster is noticed too.
    async fn send_all(&self, held: Vec<Key>) {
        self.send(held.into_iter().chain(self.cache.keys())).await;
    }

    async fn send(&self, keys: impl IntoIterator<Item = Key>) {
        if self.is_ignored {
            return;
        }
        self.unsent.fill(&self.queue, keys);
        let complain = |key: &Key| {
            tracing::warn!("nothing new is approved until {} {key} can be sent", K::kind(&()));
        };
        self.unsent.emptied_or(complain).await;
    }

    async fn watch(&self, cluster: &Cluster) {
        self.watch_with(cluster, |object| self.queue.wake(object.key())).await;
    }

    async fn watch_with(&self, cluster: &Cluster, changed: impl Fn(&K)) {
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
    fn wrote(&self, object: &K) {
        self.cache.wrote(Guard(Ok(object.clone())));
    }

    async fn replace_status(&self, cluster: &Cluster, object: &K) -> Result<K> {
        self.cache.replace_status(cluster, object).await
    }
}

impl Cached for Guard<MaintenanceWindow> {}
impl Cached for Guard<MaintenancePolicy> {}
impl Cached for Guard<MaintenanceLimit> {}
impl Cached for Guard<MaintenanceSelector> {}
impl Cached for Guard<NodeMaintenance> {}

impl Cached for Guard<MaintenanceRequest> {
    fn trim(&mut self) {
        self.managed_fields_mut().clear();
        self.annotations_mut().remove(LAST_APPLIED_ANNOTATION);
    }

    fn references(&self) -> Vec<Key> {
        selectors::selector_of(self.meta()).into_iter().collect()
    }
}

struct Session {
    cluster: Cluster,
    service: Channel,
    network: Channel,
    resync_interval: Duration,
    outbox: Outbox,
    synced: AtomicBool,

    mirrors: Lane<Guard<MaintenanceWindow>>,
    policy_objects: Lane<Guard<MaintenancePolicy>>,
    limit_objects: Lane<Guard<MaintenanceLimit>>,
    pool_objects: Lane<Guard<SriovNetworkPoolConfig>>,
    kubeconfigs: Lane<SecretMetadata>,
    requests: Lane<Guard<MaintenanceRequest>>,
    node_maintenances: Lane<Guard<NodeMaintenance>>,
    selectors: Lane<Guard<MaintenanceSelector>>,
    nodes: Cache<selectors::NodeMetadata>,
    drains: sriov::Drains,
    removals: removals::Removals,

    windows: Feed<api::Window>,
    policies: Feed<api::Policy>,
    pools: Feed<api::Pool>,
    limits: Feed<api::Limit>,
    clusters: Feed<api::Cluster>,
    claims: Feed<api::Claim>,
    filed: Filed,
}

impl Session {
    /// Ends well when a CRD comes or goes. Every kind is then listed anew, since a request must not
    /// be sent ahead of a limit whose CRD came with its own.
    async fn run(
        cluster: &Cluster,
        services: &Services,
        resync_interval: Duration,
        ignored: Ignored,
    ) -> Result<()> {
        let service = &services.maintenance;
        let synced = SYNCED.with_label_values(&["maintenance"]);
        let (outbox, publish) = Outbox::new(cluster.clone());
        let session = Arc::new(Self {
            cluster: cluster.clone(),
            service: service.clone(),
            network: services.network.clone(),
            resync_interval,
            outbox,
            synced: AtomicBool::new(false),
            mirrors: Lane::default(),
            policy_objects: Lane::default(),
            limit_objects: Lane::ignored_if(ignored.repairman),
            pool_objects: Lane::ignored_if(ignored.sriov),
            kubeconfigs: Lane::default(),
            requests: Lane::ignored_if(ignored.repairman),
            node_maintenances: Lane::ignored_if(ignored.node_maintenances),
            selectors: Lane::ignored_if(ignored.repairman),
            nodes: Cache::default(),
            drains: sriov::Drains::ignored_if(ignored.sriov),
            removals: removals::Removals::default(),
            pools: Feed::default(),
            windows: Feed::default(),
            policies: Feed::default(),
            limits: Feed::default(),
            clusters: Feed::default(),
            claims: Feed::default(),
            filed: Filed::default(),
        });
        let work = async {
            let (store_id, ..) = tokio::join!(
                session.windows.ready(),
                session.policies.ready(),
                session.pools.ready(),
                session.limits.ready(),
                session.clusters.ready(),
                session.claims.ready(),
            );
            let sync = async {
                service::report_sync(service, store_id).await?;
                tracing::info!(windows = session.windows.keys().len(), "maintenance is in sync");
                session.synced.store(true, Ordering::Relaxed);
                let _synced = Raised::new(synced);
                std::future::pending().await
            };
            let stages = session.serve_mirrors(session.serve_rules(session.serve_requests(sync)));
            tokio::select! {
                failed = Box::pin(stages) => failed,
                () = Box::pin(session.follow_cluster()) => Ok(()),
            }
        };
        tokio::select! {
            Err(error) = Box::pin(session.follow_service()) => Err(error),
            ended = work => ended,
            never = publish => match never {},
        }
    }

    /// Like the stages after it, this goes on until the session ends, and starts `next` once all is sent.
    async fn serve_mirrors(self: &Arc<Self>, next: impl Future<Output = Result<()>>) -> Result<()> {
        self.mirrors.cache.ready().await;
        let send = async {
            // A window that the service holds has nothing to be sent.
            self.mirrors.send_all(Vec::new()).await;
            next.await
        };
        tokio::select! {
            failed = send => failed,
            never = self.mirrors.queue.run(mirrors::Mirrors(self.clone())) => match never {},
        }
    }

    async fn serve_rules(self: &Arc<Self>, next: impl Future<Output = Result<()>>) -> Result<()> {
        tokio::join!(
            self.policy_objects.cache.ready(),
            self.limit_objects.cache.ready(),
            self.pool_objects.cache.ready(),
            self.kubeconfigs.cache.ready()
        );
        let send_clusters = async {
            let lane = &self.kubeconfigs;
            let secrets = lane.cache.all();
            let named = secrets.iter().filter_map(|secret| clusters::cluster_of(secret.meta()));
            lane.send(named.chain(self.clusters.keys()).collect::<Vec<_>>()).await;
        };
        let send = async {
            tokio::join!(
                self.policy_objects.send_all(self.policies.keys()),
                self.limit_objects.send_all(self.limits.keys()),
                self.pool_objects.send_all(self.pools.keys()),
                send_clusters,
            );
            next.await
        };
        tokio::select! {
            failed = send => failed,
            never = self.policy_objects.queue.run(rules::Policies(self.clone())) => match never {},
            never = self.limit_objects.run(rules::Limits(self.clone())) => match never {},
            never = self.pool_objects.run(sriov::Pools(self.clone())) => match never {},
            never = self.kubeconfigs.queue.run(clusters::Clusters(self.clone())) => match never {},
        }
    }

    async fn serve_requests(
        self: &Arc<Self>,
        next: impl Future<Output = Result<()>>,
    ) -> Result<()> {
        tokio::join!(self.requests.cache.ready(), self.node_maintenances.cache.ready());
        let (mut requests, mut node_maintenances, mut machines) =
            (Vec::new(), Vec::new(), Vec::new());
        for requester in self.filed.requesters() {
            match requester {
                Requester::Repairman(key) => requests.push(key),
                Requester::Nvidia(key) => node_maintenances.push(key),
                Requester::Machine(key) => machines.push(key),
                Requester::Sriov(_) => {}
            }
        }
        let send = async {
            tokio::join!(
                self.requests.send_all(requests),
                self.node_maintenances.send_all(node_maintenances),
                self.drains.settled(),
                self.removals.send_all(machines),
            );
            next.await
        };
        let selectors = async {
            tokio::join!(self.selectors.cache.ready(), self.nodes.ready());
            self.selectors.run(selectors::Selectors(self.clone())).await
        };
        tokio::select! {
            failed = send => failed,
            never = self.requests.run(requests::Requests::new(self.clone())) => match never {},
            never = self.node_maintenances.run(nvidia::NodeMaintenances(self.clone())) => match never {},
            never = self.removals.queue.run(removals::Machines(self.clone())) => match never {},
            () = Box::pin(self.serve_drains()) => Ok(()),
            never = selectors => match never {},
        }
    }

    async fn follow_service(&self) -> Result<Infallible> {
        let window_changed = |key, window: Option<&api::Window>| {
            self.mirrors.queue.wake(key);
            let participants =
                window.iter().flat_map(|it| &it.status).flat_map(|it| &it.participants);
            for requester in participants.filter_map(|it| Requester::of(it.spec.as_ref()?)) {
                // Only these show the progress of the drain.
                match requester {
                    Requester::Nvidia(key) => self.node_maintenances.queue.wake(key),
                    Requester::Sriov(node) => self.drains.wake(node),
                    Requester::Repairman(_) | Requester::Machine(_) => {}
                }
            }
        };
        let claim_changed = |key: Key, claim: Option<&api::Claim>| {
            let Some(requester) = claim.and_then(|it| Requester::of(it.spec.as_ref()?)) else {
                return;
            };
            self.filed.note(&requester, &key, self.claims.get(&key).is_some());
            match requester {
                Requester::Sriov(node) => self.drains.wake(node),
                Requester::Repairman(key) => self.requests.queue.wake(key),
                Requester::Machine(key) => self.removals.queue.wake(key),
                Requester::Nvidia(key) => self.node_maintenances.queue.wake(key),
            }
        };
        let service = &self.service;
        tokio::select! {
            failed = self.windows.follow(service, window_changed) => failed,
            failed = self.claims.follow(service, claim_changed) => failed,
            failed = self.policies.follow(service, |key, _| self.policy_objects.queue.wake(key)) => failed,
            failed = self.pools.follow(service, |key, _| self.pool_objects.queue.wake(key)) => failed,
            failed = self.limits.follow(service, |key, _| self.limit_objects.queue.wake(key)) => failed,
            failed = self.clusters.follow(service, |key, _| self.kubeconfigs.queue.wake(key)) => failed,
        }
    }

    async fn follow_cluster(&self) {
        let cluster = &self.cluster;
        let request_changed = |request: &Guard<MaintenanceRequest>| {
            self.requests.queue.wake(request.key());
            request.references().into_iter().for_each(|key| self.selectors.queue.wake(key));
        };
        let secret_changed = |secret: &SecretMetadata| {
            clusters::cluster_of(secret.meta())
                .into_iter()
                .for_each(|key| self.kubeconfigs.queue.wake(key));
        };
        let node_changed = |node: &selectors::NodeMetadata| {
            if sriov::Request::of(node.meta()).is_some() {
                self.drains.wake(node.key());
            }
            self.selectors.cache.keys().into_iter().for_each(|key| self.selectors.queue.wake(key))
        };
        tokio::select! {
            () = self.mirrors.watch(cluster) => {}
            () = self.policy_objects.watch(cluster) => {}
            () = self.limit_objects.watch(cluster) => {}
            () = self.pool_objects.watch(cluster) => {}
            () = self.node_maintenances.watch(cluster) => {}
            () = self.selectors.watch(cluster) => {}
            () = self.requests.watch_with(cluster, request_changed) => {}
            never = self.kubeconfigs.cache.watch_labelled(cluster.served(), clusters::LABEL, secret_changed) => match never {},
            never = session::apart(Box::pin(self.removals.watch(cluster))) => match never {},
            never = self.nodes.watch(cluster.served(), node_changed) => match never {},
        }
    }

    fn rest(&self) -> Next {
        Next::about(self.resync_interval)
    }
}
