//! Admission and conversion webhooks. Every replica serves them, and the leader registers those that
//! are wanted.
//!
//! An API group adds its [`Hook`]s and their routes; the rest is shared.

mod certificate;
mod conversion;
mod converted;
mod endpoint;
pub mod metal3;
mod review;
mod server;
pub mod sriov;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use axum::extract::DefaultBodyLimit;
use http::Uri;
use rackwright_mesh::Tasks;
use tokio::net::TcpListener;
use tokio::time::timeout;

pub use self::certificate::Certificate;
pub use self::converted::register_conversion;
pub use self::endpoint::{Address, Endpoint, Registration};
pub use self::review::Hook;
use crate::channel::Channels;
use crate::cluster::Cluster;

/// A review holds two versions of an object, each of up to 3 MiB.
const MAX_REVIEW_BYTES: usize = 7 << 20;
const WITHDRAWAL_LIMIT: Duration = Duration::from_secs(5);

#[derive(Clone, Debug, clap::Args)]
#[group(skip)]
pub struct Options {
    /// Where to serve admission and conversion webhooks
    #[arg(
        long,
        env = "RACKWRIGHT_WEBHOOK_LISTEN",
        value_name = "ADDR",
        default_value = "127.0.0.1:0"
    )]
    pub webhook_listen: SocketAddr,

    /// The Service, in the Lease's namespace, whose port 443 leads to that listener
    #[arg(long, env = "RACKWRIGHT_WEBHOOK_SERVICE", value_name = "NAME")]
    pub webhook_service: Option<String>,

    /// How the API server reaches it instead [default: its address, if both are on loopback]
    #[arg(long, env = "RACKWRIGHT_WEBHOOK_URL", value_name = "URL")]
    pub webhook_url: Option<Uri>,
}

/// Starts serving. `namespace` is the gateways' own.
pub async fn start(
    options: &Options,
    cluster: &Cluster,
    api_server: &Uri,
    namespace: &str,
    services: &Channels,
    tasks: &Tasks,
) -> Result<Arc<Endpoint>> {
    let listener = TcpListener::bind(options.webhook_listen).await;
    let listener =
        listener.with_context(|| format!("cannot listen on {}", options.webhook_listen))?;
    let address = Address::choose(options, namespace, listener.local_addr()?, api_server)?;
    let endpoint = Arc::new(Endpoint::new(cluster.clone(), namespace.into(), address));
    let routes = sriov::routes(services.network.clone())
        .merge(metal3::routes())
        .layer(DefaultBodyLimit::max(MAX_REVIEW_BYTES))
        .merge(conversion::routes().layer(DefaultBodyLimit::max(conversion::MAX_REVIEW_BYTES)));
    let serving = server::serve(listener, endpoint.clone(), routes);
    tasks.spawn_until_stopped("the webhooks", async { match serving.await {} });
    Ok(endpoint)
}

/// For a gateway that has stopped leading for good.
pub async fn withdraw(endpoint: &Endpoint) {
    for name in [sriov::CONFIGURATION, &metal3::configuration_name(endpoint)] {
        if !matches!(timeout(WITHDRAWAL_LIMIT, endpoint.withdraw(name)).await, Ok(Ok(()))) {
            tracing::warn!(
                name,
                "the webhooks stay registered; the API server will pass over them"
            );
        }
    }
    if !matches!(timeout(WITHDRAWAL_LIMIT, converted::withdraw(endpoint)).await, Ok(Ok(()))) {
        tracing::warn!("the conversion webhook stays registered, and fails until a gateway runs");
    }
}
