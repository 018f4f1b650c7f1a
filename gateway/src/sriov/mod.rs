//! The SR-IOV kinds, to and from the network service.
//!
//! [`networks`] and [`nodes`] each have sessions of their own, so that a CRD or a permission that
//! one lacks does not stop the other.

pub mod deploy;
mod networks;
mod nodes;
mod service;
mod uninstall;

use std::convert::Infallible;
use std::time::Duration;

use rackwright_store::Key;

use crate::channel::Channel;
use crate::cluster::Cluster;
use crate::error::Result;
use crate::queue::Next;
use crate::session;

pub async fn run(cluster: &Cluster, service: &Channel, resync_interval: Duration) -> Infallible {
    let link = || Link::open(cluster, service, resync_interval);
    tokio::select! {
        never = session::repeat("network", || async { Box::pin(networks::Session::run(link().await?)).await }) => never,
        never = session::repeat("network", || async { Box::pin(nodes::Session::run(link().await?)).await }) => never,
    }
}

/// The two sides of a session.
struct Link {
    cluster: Cluster,
    service: Channel,
    /// The operator namespace.
    namespace: String,
    store_id: String,
    resync_interval: Duration,
}

impl Link {
    /// Never returns to a gateway that does not serve the operator namespace.
    async fn open(cluster: &Cluster, service: &Channel, resync_interval: Duration) -> Result<Self> {
        let settings = service::settings(service).await?;
        let link = Self {
            cluster: cluster.clone(),
            service: service.clone(),
            namespace: settings.namespace,
            store_id: settings.store_id,
            resync_interval,
        };
        if !cluster.serves(&link.key("")) {
            tracing::info!("SR-IOV is off: the namespace {} is not watched", link.namespace);
            std::future::pending::<()>().await;
        }
        Ok(link)
    }

    /// Of an object in the operator namespace.
    fn key(&self, name: &str) -> Key {
        Key::new(&self.namespace, name)
    }

    fn rest(&self) -> Next {
        Next::about(self.resync_interval)
    }
}
