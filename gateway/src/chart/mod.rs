//! The `sro.openshift.io` API group, to and from the chart service.

mod dependencies;
mod lane;
mod module;
mod preflight;
mod release;
mod service;
#[cfg(test)]
mod tests;
mod tidings;
mod verdicts;

use std::convert::Infallible;
use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use rackwright_manifests::sro::{PreflightValidation, SpecialResource, SpecialResourceModule};
use rackwright_proto::chart::v1::{Module, Preflight, Release};

use crate::channel::Channel;
use crate::cluster::Cluster;
use crate::error::Result;
use crate::events::Outbox;
use crate::metrics::{Raised, SYNCED};
use crate::queue::Next;
use crate::session::{self, Unsent};
use lane::Lane;

pub async fn run(cluster: &Cluster, service: &Channel, resync_interval: Duration) -> Infallible {
    if cluster.namespace.is_some() {
        tracing::info!(
            "SpecialResources are off: they are in no namespace, and only one is watched"
        );
        return pending().await;
    }
    session::repeat("chart", || Box::pin(Session::run(cluster, service, resync_interval))).await
}

struct Session {
    cluster: Cluster,
    service: Channel,
    resync_interval: Duration,
    outbox: Outbox,
    releases: Lane<SpecialResource, Release>,
    modules: Lane<SpecialResourceModule, Module>,
    preflights: Lane<PreflightValidation, Preflight>,
    /// The releases that the sync still waits for.
    unsent: Unsent,
}

impl Session {
    /// Ends well when a CRD comes or goes.
    async fn run(cluster: &Cluster, service: &Channel, resync_interval: Duration) -> Result<()> {
        let (outbox, publish) = Outbox::new(cluster.clone());
        let session = Arc::new(Self {
            cluster: cluster.clone(),
            service: service.clone(),
            resync_interval,
            outbox,
            releases: Lane::default(),
            modules: Lane::default(),
            preflights: Lane::default(),
            unsent: Unsent::default(),
        });
        let Self { releases, modules, preflights, unsent, .. } = &*session;
        let serve_modules = async {
            modules.ready().await;
            modules.queue.run(module::Modules(session.clone())).await
        };
        let serve_releases = async {
            let store_id = releases.ready().await;
            unsent.fill(
                &releases.queue,
                releases.objects.keys().into_iter().chain(releases.held.keys()),
            );
            tokio::select! {
                failed = session.sync_then_serve_preflights(store_id) => failed,
                never = releases.queue.run(release::Releases(session.clone())) => match never {},
            }
        };
        tokio::select! {
            ended = releases.follow(&session, release::trim) => ended,
            ended = modules.follow(&session, module::trim) => ended,
            ended = preflights.follow(&session, |_| {}) => ended,
            failed = serve_releases => failed,
            never = serve_modules => match never {},
            never = publish => match never {},
        }
    }

    /// A preflight that came before the releases would lose its verdicts on them.
    async fn sync_then_serve_preflights(self: &Arc<Self>, store_id: &str) -> Result<()> {
        let synced = SYNCED.with_label_values(&["chart"]);
        self.unsent
            .emptied_or(|key| {
                tracing::warn!("charts wait until the SpecialResource {} is sent", key.name)
            })
            .await;
        service::report_sync(&self.service, store_id).await?;
        let _synced = Raised::new(synced);
        self.preflights.ready().await;
        match self.preflights.queue.run(preflight::Preflights(self.clone())).await {}
    }

    fn rest(&self) -> Next {
        Next::about(self.resync_interval)
    }
}
