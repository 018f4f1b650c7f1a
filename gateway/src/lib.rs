//! Custom resources to service calls, and back.
//!
//! ```text
//! API server -> Cache -> Queue -> reconcile -> Apply -> service
//!      ^                   ^          |                    |
//!      |                   +----------|------- Watch ------+
//!      +--- status, patches, events --+
//! ```
//!
//! The gateway keeps nothing that it cannot rebuild, so its work may be dropped at any `await`:
//! that is how it stops when its Lease is lost. Each API group is a module over the same plumbing.

mod bootstrap;
mod cache;
mod chart;
mod cluster;
mod custody;
mod error;
mod events;
mod feed;
mod firmware;
mod guard;
mod ignored;
mod leader;
mod ledger;
mod machine;
mod maintenance;
mod metal3;
mod metrics;
mod notices;
mod patch;
mod queue;
mod read_only;
mod rollout;
mod sent;
mod session;
mod sriov;
mod verbs;
mod webhook;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Error, Result, ensure};
use clap::builder::BoolishValueParser;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use rackwright_mesh::{Channel, Starting, Tasks};

pub use bootstrap::{BootstrapOptions, bootstrap};
pub use ignored::Ignored;

use cluster::Cluster;
use custody::HostScope;
use leader::Election;
use metal3::ImageMode;

#[derive(Clone, Debug, clap::Args)]
#[group(skip)]
pub struct Options {
    /// How to reach the cluster [default: $KUBECONFIG, ~/.kube/config, or the pod's account]
    #[arg(long, env = "RACKWRIGHT_KUBECONFIG", value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,

    /// Serve the resources of this namespace only
    // Cluster API's contract asks for the alias.
    #[arg(long, alias = "namespace")]
    #[arg(env = "RACKWRIGHT_WATCH_NAMESPACE", value_name = "NAMESPACE")]
    pub watch_namespace: Option<String>,

    /// Serve only the BareMetalHosts whose labels match, such as "rack in (a,b)"
    #[arg(long, env = "RACKWRIGHT_HOST_SELECTOR", value_name = "SELECTOR", value_parser = selector)]
    pub host_selector: Option<String>,

    /// Report what would be done about each host, and write nothing
    #[arg(long, env = "RACKWRIGHT_OBSERVE", value_parser = BoolishValueParser::new())]
    pub observe: bool,

    /// Who builds a PreprovisioningImage for each host
    #[arg(
        long,
        env = "RACKWRIGHT_PREPROVISIONING_IMAGES",
        value_name = "BUILDER",
        default_value = "off"
    )]
    preprovisioning_images: ImageMode,

    /// Where gateways keep their Lease [default: the client's namespace]
    #[arg(long, env = "RACKWRIGHT_LEASE_NAMESPACE", value_name = "NAMESPACE")]
    pub lease_namespace: Option<String>,

    /// How long a silent gateway stays the leader
    #[arg(long, env = "RACKWRIGHT_LEASE_DURATION", value_name = "DURATION", default_value = "15s", value_parser = period)]
    pub lease_duration: Duration,

    /// How often an unchanged resource is sent again
    #[arg(long, env = "RACKWRIGHT_RESYNC_INTERVAL", value_name = "DURATION", default_value = "10m", value_parser = period)]
    pub resync_interval: Duration,

    #[command(flatten)]
    ignored: Ignored,

    #[command(flatten)]
    webhook: webhook::Options,

    #[command(flatten)]
    sriov: sriov::deploy::Options,
}

fn period(text: &str) -> Result<Duration> {
    let period = humantime::parse_duration(text)?;
    ensure!((1..=24 * 60 * 60).contains(&period.as_secs()), "must be between 1s and 24h");
    Ok(period)
}

fn selector(text: &str) -> Result<String, String> {
    HostScope::new(Some(text)).map(|_| text.trim().into())
}

/// The services that the gateway calls.
#[derive(Clone)]
pub struct Services {
    pub inventory: Channel,
    pub image: Channel,
    pub maintenance: Channel,
    pub firmware: Channel,
    pub network: Channel,
    pub chart: Channel,
    pub machine: Channel,
    pub rollout: Channel,
}

/// Starts the gateway. An API server, a CRD or a service that is not there yet is waited for.
pub fn start(options: Options, services: Services, tasks: &Tasks) -> Starting<'_, ()> {
    Box::pin(launch(options, services, tasks))
}

async fn launch(options: Options, services: Services, tasks: &Tasks) -> Result<()> {
    let options = Options { sriov: options.sriov.redirected(), ..options };
    let (client, api_server) = cluster::connect(options.kubeconfig.as_deref()).await?;
    let named = |namespace: Option<String>| namespace.filter(|name| !name.is_empty());
    let lease_namespace =
        named(options.lease_namespace).unwrap_or_else(|| client.default_namespace().to_owned());
    let (namespace, host_selector) = (named(options.watch_namespace), named(options.host_selector));
    let settings = metal3::Settings {
        scope: HostScope::new(host_selector.as_deref()).map_err(Error::msg)?,
        image_mode: options.preprovisioning_images,
        resync_interval: options.resync_interval,
    };
    let cluster = Cluster { client, namespace, host_selector };
    if options.observe {
        let with_firmware = !options.ignored.firmware_objects;
        let observing = metal3::observe::run(cluster, services.inventory, settings, with_firmware);
        tasks.spawn_until_stopped("the observer", async { match Box::pin(observing).await {} });
        return Ok(());
    }
    let election = Election::new(cluster.client.clone(), &lease_namespace, options.lease_duration);
    let endpoint =
        webhook::start(&options.webhook, &cluster, &api_server, &lease_namespace, &services, tasks)
            .await?;
    let stop = tasks.stop_token();
    tasks.spawn("the gateway", async move {
        let work = || async {
            let courier = firmware::Courier::new(
                cluster.clone(),
                services.firmware.clone(),
                settings.scope.clone(),
                options.ignored.firmware_objects,
            );
            let (ignored, resync) = (options.ignored, options.resync_interval);
            let mut parts = vec![maintenance::run(&cluster, &services, resync, ignored).boxed()];
            if !ignored.hosts {
                parts.push(firmware::run(&courier, resync).boxed());
                parts.push(metal3::run(&cluster, &services, &courier, &settings).boxed());
                parts.push(webhook::metal3::register(&endpoint).boxed());
            }
            if !ignored.sriov {
                let network = &services.network;
                parts
                    .push(sriov::deploy::run(&cluster, network, &options.sriov, &endpoint).boxed());
                parts.push(sriov::run(&cluster, network, resync).boxed());
            }
            if !ignored.charts {
                parts.push(chart::run(&cluster, &services.chart, resync).boxed());
            }
            if !ignored.machines {
                parts.push(machine::run(&cluster, &services.machine, resync).boxed());
                parts.push(webhook::register_conversion(&endpoint).boxed());
            }
            if !ignored.rollouts {
                parts.push(rollout::run(&cluster, &services.rollout, resync).boxed());
            }
            // Each is polled only when it was woken itself.
            FuturesUnordered::from_iter(parts).select_next_some().await
        };
        election.lead(&stop, work).await;
        webhook::withdraw(&endpoint).await;
        Ok(())
    });
    Ok(())
}
