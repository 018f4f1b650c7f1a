//! The inventory service: hosts, their BMCs, power, inspection and provisioning.
//!
//! ```text
//! grpc     validates and records what is wanted, and what agents report
//! plan     decides, from the record, the facts and the time, and touches nothing
//! execute  does one step against a BMC or the image service, and decides nothing
//! ```
//!
//! `rotation`, `subscriptions` and `events` each have a plan and a loop of their own. Among replicas,
//! `shares` says whose a host is, and `lead` does what is not divided.

mod agent_logs;
mod agents;
mod controller;
mod events;
mod execute;
mod grpc;
mod heard;
mod lead;
mod maintenance;
mod metrics;
mod options;
mod plan;
mod reach;
mod record;
mod restored;
mod rivals;
mod rotation;
mod secrets;
mod sessions;
mod shares;
mod step;
mod subscriptions;
#[cfg(test)]
mod tests;
mod turns;

use std::fs;
use std::sync::Arc;

use anyhow::{Context as _, Result};
use rackwright_bmc::Connector;
use rackwright_mesh::{Api, Channel, Role, Starting};
use rackwright_proto::agent::v1::BootConfig;
use rackwright_proto::agent::v1::agent_service_server::AgentServiceServer;
use rackwright_proto::inventory::v1::bmc_service_server::BmcServiceServer;
use rackwright_proto::inventory::v1::host_service_server::HostServiceServer;
use rackwright_proto::inventory::v1::operator_service_server::OperatorServiceServer;
use rackwright_proto::inventory::v1::secret_service_server::SecretServiceServer;
use rackwright_proto::inventory::v1::subscription_service_server::SubscriptionServiceServer;
use rackwright_store::reconcile::{self, Waker};
use rackwright_store::{Collection, Context};

pub use options::{Options, Timing};
pub use rotation::is_passing_reason;

use crate::agents::Agents;
use crate::controller::HostController;
use crate::events::Events;
use crate::execute::Executor;
use crate::heard::Heard;
use crate::maintenance::Orders;
use crate::record::HostRecord;
use crate::secrets::SecretRecord;
use crate::sessions::Sessions;

/// What the gRPC side and the reconcile loop both see.
struct State {
    hosts: Collection<HostRecord>,
    secrets: Collection<SecretRecord>,
    agents: Agents,
    events: Events,
    waker: Waker,
    heard: Arc<Heard>,
    orders: Orders,
    /// The services that keep a gate.
    keepers: Arc<[Role]>,
}

/// Starts reconciling and listening for agents, and returns the API to serve.
pub fn start(
    options: Options,
    context: Context,
    image: Channel,
    maintenance: Channel,
) -> Starting<'static, Api> {
    Box::pin(launch(options, context, image, maintenance))
}

async fn launch(
    options: Options,
    context: Context,
    image: Channel,
    maintenance: Channel,
) -> Result<Api> {
    let Context { data_dir, store, security, tasks } = context;
    let (hosts, waker) = (store.collection().await?, Waker::default());
    let state = Arc::new(State {
        events: Events::open(hosts.clone(), waker.clone()).await?,
        hosts,
        secrets: store.collection().await?,
        agents: Agents::default(),
        waker,
        heard: Arc::new(Heard::open(&store).await?),
        orders: Orders::default(),
        keepers: options.gates.iter().filter_map(|gate| gate.keeper()).collect(),
    });

    let listener =
        rackwright_mesh::listen(options.agent_listen, &data_dir.join("agent.port")).await?;
    let address = listener.local_addr()?;
    let boot_config = BootConfig {
        inventory_url: options.agent_url(address, security.scheme())?,
        server_name: Role::Inventory.server_name(),
        ..BootConfig::default()
    };
    let peers = grpc::Peers::new(state.clone(), security.clone());
    let agents = grpc::AgentApi::new(state.clone(), peers.clone(), tasks.stop_token());
    let agents = AgentServiceServer::new(agents);
    store
        .guard(Api::default().with_open(agents.clone()))
        .serve(listener, &security, &tasks)
        .await?;
    tracing::info!(%address, url = boot_config.inventory_url, "listening for agents");

    let mut bmc = rackwright_bmc::Settings::default();
    if let Some(path) = &options.bmc_ca_file {
        bmc.extra_roots_pem =
            fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    }
    let sessions = Arc::new(Sessions(store.collection().await?));
    let connector = Connector::with_vault(bmc.clone(), sessions.clone())?;
    let sweeping = sessions.sweep(state.clone(), connector.clone());
    tasks.spawn_until_stopped("the sweep of sessions", sweeping);
    let backoff = options.timing.backoff();
    rotation::start(bmc, &connector, backoff, &state, &tasks);
    events::start(&options.events, options.timing, &state, &connector, &tasks).await?;
    let records = store.collection().await?;
    let arrivals = subscriptions::start(records.clone(), backoff, &state, &connector, &tasks);
    let subscriptions = grpc::SubscriptionApi::new(records, arrivals, tasks.stop_token());
    let operator = grpc::OperatorApi {
        state: state.clone(),
        connector: connector.clone(),
        peers: peers.clone(),
    };
    let bmcs = grpc::BmcApi {
        state: state.clone(),
        connector: connector.clone(),
        couriers: Default::default(),
        peers,
    };
    let executor = Executor {
        state: state.clone(),
        connector: connector.clone(),
        image,
        boot_config,
        security,
    };
    let controller = HostController::new(state.clone(), executor, &options);
    let (hosts, waker) = (state.hosts.clone(), state.waker.clone());
    let reconciling =
        reconcile::run(controller, hosts, waker, options.parallel_steps.get(), tasks.stop_token());
    tasks.spawn("the host loop", async move {
        reconciling.await;
        // A BMC has few session slots, and leaked ones lock everybody out.
        connector.close_all().await;
        Ok(())
    });
    tasks.spawn_until_stopped(
        "the link to maintenance",
        maintenance::keep_in_touch(state.clone(), maintenance),
    );
    tasks.spawn_until_stopped("the secret watch", secrets::wake_their_hosts(state.clone()));
    tasks.spawn_until_stopped("the host count", metrics::count_hosts(state.hosts.clone()));

    let mut api = Api::default();
    if let Some(leases) = store.leases() {
        leases.tell(|card| {
            _ = card.addresses.insert(heard::AGENT_LISTENER.into(), address.to_string())
        });
        let leading = lead::run(state.clone(), leases.clone(), options.provisioning_limit);
        tasks.spawn_until_stopped("the lead's work", leading);
        let state = state.clone();
        tasks.spawn_until_stopped("the wait for the gateway", async move {
            state.heard.synced.learn(state.hosts.store(), &state.waker).await;
        });
        // For the check-ins that other replicas pass on.
        api = api.with(agents);
    }
    Ok(api
        .with(BmcServiceServer::new(bmcs))
        .with(OperatorServiceServer::new(operator))
        .with(SubscriptionServiceServer::new(subscriptions))
        .with(SecretServiceServer::new(grpc::SecretApi::new(&state, tasks.stop_token())))
        .with(HostServiceServer::new(grpc::HostApi::new(
            state,
            options.timing,
            tasks.stop_token(),
        ))))
}
