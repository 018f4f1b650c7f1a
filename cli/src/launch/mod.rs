//! The commands that run parts of the mesh.
//!
//! `services` says once how each service starts and whom it calls. `serve` runs one of them, which
//! finds the others by `servers`; `up` and `demo` run them all behind one port.

pub mod dashboard;
pub mod demo;
pub mod gateway;
pub mod pki;
mod replica;
pub mod serve;
mod servers;
mod services;
pub mod sim;
mod standby;
mod storage;
pub mod up;

use std::net::{SocketAddr, ToSocketAddrs};

use anyhow::{Context as _, Result};
use rackwright_mesh::audit::{self, AuditOptions};
use rackwright_mesh::telemetry::{Telemetry, TelemetryOptions};
use rackwright_mesh::{Security, Starting, Tasks, metrics};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::net::TcpListener;

pub use self::replica::restore_process_name;
use self::storage::{Storage, StoreOptions};
use crate::output;

/// What every long-running process takes.
#[derive(clap::Args)]
#[command(next_help_heading = "Telemetry")]
struct ProcessOptions {
    /// Where to serve /metrics and /healthz
    #[arg(long, env = "RACKWRIGHT_METRICS_LISTEN", value_name = "ADDR")]
    #[arg(default_value = "127.0.0.1:0", value_parser = socket_address)]
    metrics_listen: SocketAddr,

    #[command(flatten)]
    telemetry: TelemetryOptions,

    #[command(flatten)]
    audit: AuditOptions,
}

impl ProcessOptions {
    /// Runs what `start` spawns until a signal comes or a task fails.
    async fn run(&self, part: &str, start: impl AsyncFnOnce(&Tasks) -> Result<()>) -> Result<()> {
        self.run_after_ready(part, async |tasks| start(tasks).await.map(|()| None)).await
    }

    /// What `start` returns is done once the process counts as ready.
    async fn run_after_ready<'a>(
        &self,
        part: &str,
        start: impl AsyncFnOnce(&Tasks) -> Result<Option<Starting<'a, ()>>>,
    ) -> Result<()> {
        audit::start(&self.audit)?;
        let telemetry = Telemetry::start(part, &self.telemetry)?;
        let outcome = supervise(async |tasks| {
            let later = start(tasks).await?;
            let address = metrics::serve(self.metrics_listen, tasks).await?;
            output::print(format!("metrics: http://{address}/metrics"))?;
            if let Some(later) = later {
                later.await?;
            }
            std::future::pending().await
        })
        .await;
        telemetry.finish().await;
        outcome.map(|_: Option<()>| ()).map_err(replica::start_afresh_if_lapsed)
    }
}

/// Runs `work`, and then stops the tasks that it spawned. `None` if a signal came first.
async fn supervise<T>(work: impl AsyncFnOnce(&Tasks) -> Result<T>) -> Result<Option<T>> {
    raise_descriptor_limit();
    let tasks = Tasks::default();
    tasks.stop_on_signals()?;
    let outcome = tasks.stop_token().run_until_cancelled(work(&tasks)).await;
    tasks.stop();
    tasks.join().await?;
    outcome.transpose()
}

/// Each BMC takes a connection, and the usual soft limit is 1024.
fn raise_descriptor_limit() {
    let Rlimit { maximum, .. } = getrlimit(Resource::Nofile);
    if let Err(error) = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }) {
        tracing::debug!(%error, "the limit on open files stays as it is");
    }
}

/// Comes before anything else starts, so that a wrong address leaves stores and hardware alone.
async fn bind(address: SocketAddr, insecure: bool) -> Result<TcpListener> {
    if insecure {
        Security::Plaintext.check_listener(address)?;
    }
    TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}"))
}

fn announce(address: SocketAddr, security: &Security) -> Result<()> {
    let manner = if security.identity().is_some() { "mutual TLS" } else { "plaintext" };
    output::print(format!("grpc: {address} ({manner})"))
}

fn socket_address(text: &str) -> Result<SocketAddr, String> {
    let found = text.to_socket_addrs().map_err(|error| format!("expected HOST:PORT ({error})"))?;
    found.min().ok_or_else(|| "the name has no address".into())
}
