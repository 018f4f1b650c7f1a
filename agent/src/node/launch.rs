//! The node mode's commands, put together from the real host, kernel and service.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::signal::unix::{SignalKind, signal};
use tonic::transport::Uri;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;
use tracing_subscriber::reload;

use super::agent::Agent;
use super::host::Host;
use super::kernel::Linux;
use super::machine::Machine;
use super::openstack::MetadataService;
use super::programs::Processes;
use super::service::Service;
use super::systemd::{self, Phase};

#[derive(clap::Args)]
pub struct Options {
    /// The network service's listener for node agents, such as https://192.0.2.1:7705
    #[arg(long, env = "RACKWRIGHT_SERVER", value_name = "URL")]
    server: Uri,

    /// The name of this node
    #[arg(long, env = "RACKWRIGHT_NODE", value_name = "NAME", value_parser = node_name)]
    node: String,

    /// The authority that signed the service's certificate
    #[arg(long, env = "RACKWRIGHT_CA_FILE", value_name = "FILE")]
    ca_file: Option<PathBuf>,

    /// Holds the token that proves which node this is
    #[arg(long, env = "RACKWRIGHT_TOKEN_FILE", value_name = "FILE")]
    token_file: Option<PathBuf>,

    #[command(flatten)]
    host: HostOptions,
}

#[derive(clap::Args)]
pub struct HostOptions {
    /// Where the node's root is mounted, with its /sys and /proc
    #[arg(long, env = "RACKWRIGHT_HOST_ROOT", value_name = "DIR", default_value = "/")]
    host_root: PathBuf,

    /// Asked on an OpenStack guest that has no config drive at /var/config
    #[arg(
        long,
        env = "RACKWRIGHT_OPENSTACK_METADATA_URL",
        value_name = "URL",
        default_value = "http://169.254.169.254"
    )]
    openstack_metadata_url: String,
}

/// Follows the service until SIGTERM or SIGINT, and then ends the round that is under way.
pub fn run(options: Options) -> Result<()> {
    let Options { server: url, node, ca_file, token_file, host } = options;
    let (set_log_level, runtime) = (start_logging(), runtime()?);
    let service = Service { url, node, ca_file, token_file };
    service.check()?;
    let stop = runtime.block_on(async { stop_signal() })?;
    let machine = open(&host, runtime.handle())?;
    Agent { service, machine }.run(runtime.handle(), stop, set_log_level)
}

/// What the systemd units run.
pub fn apply_saved(options: &HostOptions, phase: Phase) -> Result<()> {
    let (_, runtime) = (start_logging(), runtime()?);
    systemd::apply_saved(&mut open(options, runtime.handle())?, phase)
}

fn open(options: &HostOptions, runtime: &Handle) -> Result<Machine> {
    let root: &Path = &options.host_root;
    let host_root =
        root.canonicalize().with_context(|| format!("cannot find {}", root.display()))?;
    let programs = Processes { host_root: host_root.clone(), runtime: runtime.clone() };
    let host = Host::new(host_root, Arc::new(programs));
    let kernel = Linux::connect(host.clone(), runtime.clone())?;
    let url = options.openstack_metadata_url.clone();
    Machine::open(host, Box::new(kernel), Some(MetadataService { url, runtime: runtime.clone() }))
}

/// Its one thread serves the connection and netlink, while the main thread blocks on NICs.
fn runtime() -> Result<Runtime> {
    Ok(Builder::new_multi_thread().worker_threads(1).enable_all().build()?)
}

fn stop_signal() -> Result<impl Future<Output = ()>> {
    let (mut term, mut int) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = term.recv() => {}
            _ = int.recv() => {}
        }
    })
}

/// Returns what sets the level.
fn start_logging() -> impl Fn(u32) {
    let targets = |level| {
        let level = if level < 2 { LevelFilter::INFO } else { LevelFilter::DEBUG };
        Targets::new().with_target(env!("CARGO_CRATE_NAME"), level)
    };
    let (filter, handle) = reload::Layer::new(targets(0));
    let format = tracing_subscriber::fmt::layer().with_ansi(false).with_target(false);
    tracing_subscriber::registry().with(filter).with(format.with_writer(std::io::stderr)).init();
    move |level| _ = handle.reload(targets(level))
}

/// It names a file too.
fn node_name(name: &str) -> Result<String, &'static str> {
    let is_valid = name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "-.".contains(c));
    is_valid.then(|| name.into()).ok_or("a node's name has only letters, digits, '-' and '.'")
}
