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
//! that is how it stops when its Lease is lost. Each API group is a module over the same plumbing:
//!
//! ```text
//! mod.rs      `run`, and the `Session` that lasts as long as its watches on the service
//! service.rs  the calls to that service
//! objects.rs  what is cached of each kind
//! plan.rs     decisions, without effects
//! the rest    a `Reconciler` for each kind
//! ```

mod bootstrap;
mod cache;
mod channel;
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
mod options;
mod patch;
mod queue;
mod raw;
mod read_only;
mod rollout;
mod sent;
mod session;
mod sriov;
mod verbs;
mod webhook;

use anyhow::Result;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use rackwright_mesh::{Starting, Tasks};

pub use bootstrap::{BootstrapOptions, bootstrap};
pub use channel::Services;
pub use ignored::Ignored;
pub use options::Options;

use channel::Channels;
use cluster::Cluster;
use leader::Election;

/// Starts the gateway. An API server, a CRD or a service that is not there yet is waited for.
pub fn start(options: Options, services: Services, tasks: &Tasks) -> Starting<'_, ()> {
    Box::pin(launch(options, services.into(), tasks))
}

async fn launch(options: Options, services: Channels, tasks: &Tasks) -> Result<()> {
    let options = Options { sriov: options.sriov.redirected(), ..options };
    let (client, api_server) = cluster::connect(options.kubeconfig.as_deref()).await?;
    let named = |namespace: Option<String>| namespace.filter(|name| !name.is_empty());
    let lease_namespace =
        named(options.lease_namespace).unwrap_or_else(|| client.default_namespace().to_owned());
    let (namespace, hosts) =
        (named(options.watch_namespace), options.host_selector.unwrap_or_default());
    let settings = metal3::Settings {
        image_mode: options.preprovisioning_images,
        resync_interval: options.resync_interval,
    };
    let cluster = Cluster { client, namespace, hosts };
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
