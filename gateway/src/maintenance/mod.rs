//! Everything that is served by maintenance: windows' mirrors, policies, pools, limits, clusters,
//! the requests of repairman's and NVIDIA's clients and of upstream's SR-IOV daemon, and the
//! Machines that Cluster API is removing.
//!
//! A [`Session`] may find an empty store. It sends what holds slots first, then what limits them,
//! then what asks for them, and only then reports the sync.

mod claims;
mod clusters;
mod lane;
mod mirrors;
mod nvidia;
mod objects;
mod plan;
mod removals;
mod requests;
mod rules;
mod selectors;
mod service;
mod sriov;
mod stages;
#[cfg(test)]
mod tests;
mod wakes;

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use rackwright_manifests::nvidia::NodeMaintenance;
use rackwright_manifests::rackwright::{MaintenancePolicy, MaintenanceWindow};
use rackwright_manifests::repairman::{MaintenanceLimit, MaintenanceRequest, MaintenanceSelector};
use rackwright_manifests::sriov::SriovNetworkPoolConfig;
use rackwright_proto::maintenance::v1 as api;

use crate::cache::{Cache, SecretMetadata};
use crate::channel::{Channel, Channels};
use crate::cluster::Cluster;
use crate::error::Result;
use crate::events::Outbox;
use crate::feed::Feed;
use crate::guard::Guard;
use crate::ignored::Ignored;
use crate::metrics::{Raised, SYNCED};
use crate::queue::Next;
use crate::session;
use claims::Filed;
use lane::Lane;

pub async fn run(
    cluster: &Cluster,
    services: &Channels,
    resync_interval: Duration,
    ignored: Ignored,
) -> Infallible {
    session::repeat("maintenance", || Session::run(cluster, services, resync_interval, ignored))
        .await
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
        services: &Channels,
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
            tokio::select! {
                failed = Box::pin(session.serve(sync)) => failed,
                () = Box::pin(session.follow_cluster()) => Ok(()),
            }
        };
        tokio::select! {
            Err(error) = Box::pin(session.follow_service()) => Err(error),
            ended = work => ended,
            never = publish => match never {},
        }
    }

    fn rest(&self) -> Next {
        Next::about(self.resync_interval)
    }
}
