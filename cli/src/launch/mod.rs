//! The commands that run parts of the mesh.

pub mod dashboard;
pub mod demo;
pub mod pki;
pub mod serve;
pub mod sim;
pub mod up;

use std::net::{SocketAddr, ToSocketAddrs};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use rackwright_mesh::telemetry::{Telemetry, TelemetryOptions};
use rackwright_mesh::{Context, Role, Security, Tasks, metrics};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::net::TcpListener;

use crate::data_dir::{DataDir, DataDirOption};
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
}

impl ProcessOptions {
    /// Runs what `start` spawns until a signal comes or a task fails.
    async fn run(&self, part: &str, start: impl AsyncFnOnce(&Tasks) -> Result<()>) -> Result<()> {
        let telemetry = Telemetry::start(part, &self.telemetry)?;
        let outcome = supervise(async |tasks| {
            start(tasks).await?;
            let address = metrics::serve(self.metrics_listen, tasks).await?;
            output::print(format!("metrics: http://{address}/metrics"))?;
            std::future::pending().await
        })
        .await;
        telemetry.finish().await;
        outcome.map(|_: Option<()>| ())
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

#[derive(clap::Args)]
struct StoreOptions {
    #[command(flatten)]
    data_dir: DataDirOption,

    /// The key that seals the stores, made if it is missing [default: store.key in the data
    /// directory]
    #[arg(long, env = "RACKWRIGHT_STORE_KEY_FILE", value_name = "FILE")]
    store_key_file: Option<PathBuf>,
}

impl StoreOptions {
    fn resolve(&self) -> Result<Storage> {
        let data_dir = self.data_dir.resolve()?;
        let key_file = self.store_key_file.clone().unwrap_or_else(|| data_dir.store_key());
        Ok(Storage { data_dir, key_file })
    }
}

struct Storage {
    data_dir: DataDir,
    key_file: PathBuf,
}

impl Storage {
    fn within(directory: &Path) -> Self {
        let data_dir = DataDir(directory.into());
        Self { key_file: data_dir.store_key(), data_dir }
    }

    fn context(&self, service: Role, security: Security, tasks: &Tasks) -> Result<Context> {
        let data_dir = self.data_dir.of(service);
        std::fs::create_dir_all(&data_dir)
            .with_context(|| format!("cannot create {}", data_dir.display()))?;
        Ok(Context {
            data_dir,
            store_key_file: self.key_file.clone(),
            security,
            tasks: tasks.clone(),
        })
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
