//! The network service: SR-IOV policies to node layouts, and networks to attachments.
//!
//! ```text
//! grpc       validates and records networks, policies, the config, nodes and agents' reports
//! rulebook   the policies in effect, in merge order; a change wakes the nodes that it touches
//! plan       for one node: its layout, its agent's permit, and its claim; touches nothing
//! holds      what is kept of the policies that wait for a rollout
//! preview    the plan on copies, and what its layouts would cost
//! summaries  what follows from all nodes together: the status of each policy and of the config
//! ```

mod agents;
mod assignments;
mod attachments;
mod controller;
mod enrolment;
mod grpc;
mod holds;
mod maintenance;
mod options;
mod plan;
mod preview;
mod record;
mod rulebook;
mod summaries;
#[cfg(test)]
mod tests;
mod tokens;

use std::sync::Arc;
use std::time::SystemTime;

use anyhow::Result;
use futures::FutureExt;
use parking_lot::RwLock;
use rackwright_mesh::{Api, Channel, Starting};
use rackwright_proto::network::v1::{GetSettingsResponse, SigningKey};
use rackwright_store::reconcile::{self, Waker};
use rackwright_store::{Collection, Context};
use tokio::sync::watch;

pub use options::Options;

use crate::agents::Agents;
use crate::assignments::AssignmentController;
use crate::controller::NodeController;
use crate::maintenance::Link;
use crate::record::{AssignmentRecord, ConfigRecord, NetworkRecord, NodeRecord, PolicyRecord};
use crate::rulebook::Rulebook;

/// Each step is one quick call to maintenance.
const PARALLEL_STEPS: usize = 64;

/// What the gRPC side and the background work both see.
struct State {
    options: Options,
    networks: Collection<NetworkRecord>,
    policies: Collection<PolicyRecord>,
    configs: Collection<ConfigRecord>,
    nodes: Collection<NodeRecord>,
    assignments: Collection<AssignmentRecord>,
    rulebook: watch::Sender<Arc<Rulebook>>,
    /// Whether the gateway has sent everything since the process started.
    synced: watch::Sender<bool>,
    signing_keys: RwLock<Vec<SigningKey>>,
    agents: Agents,
    maintenance: Link,
    waker: Waker,
    assignment_waker: Waker,
}

/// Starts planning and listening for node agents, and returns the API to serve.
pub fn start(options: Options, context: Context, maintenance: Channel) -> Starting<'static, Api> {
    Box::pin(launch(options, context, maintenance))
}

async fn launch(options: Options, context: Context, maintenance: Channel) -> Result<Api> {
    let Context { data_dir, store, security, tasks } = context;
    let (policies, configs) = (store.collection().await?, store.collection().await?);
    let state = Arc::new(State {
        rulebook: watch::Sender::new(Rulebook::read(&options, &policies, &configs, false).into()),
        options,
        networks: store.collection().await?,
        policies,
        configs,
        nodes: store.collection().await?,
        assignments: store.collection().await?,
        synced: watch::Sender::new(false),
        signing_keys: RwLock::default(),
        agents: Agents::default(),
        maintenance: Link::new(maintenance),
        waker: Waker::default(),
        assignment_waker: Waker::default(),
    });

    let port_file = data_dir.join("agent.port");
    let listener = rackwright_mesh::listen(state.options.node_agent_listen, &port_file).await?;
    let address = listener.local_addr()?;
    let settings = GetSettingsResponse {
        namespace: state.options.sriov_namespace.clone(),
        resource_prefix: state.options.resource_prefix.clone(),
        agent_url: state.options.agent_url(address, security.scheme())?,
        ca_pem: security.ca_pem(),
        store_id: store.id().into(),
    };
    let needs_token = security.identity().is_some();
    grpc::agent_api(&state, needs_token, tasks.stop_token())
        .serve(listener, &security, &tasks)
        .await?;
    tracing::info!(%address, url = settings.agent_url, "listening for node agents");

    let controller = NodeController { state: state.clone(), started: SystemTime::now() };
    let (nodes, waker) = (state.nodes.clone(), state.waker.clone());
    let reconciling = reconcile::run(controller, nodes, waker, PARALLEL_STEPS, tasks.stop_token());
    tasks.spawn("the node loop", reconciling.map(Ok));
    let (assignments, waker) = (state.assignments.clone(), state.assignment_waker.clone());
    let controller = AssignmentController(state.clone());
    let reporting = reconcile::run(controller, assignments, waker, 1, tasks.stop_token());
    tasks.spawn("the assignment loop", reporting.map(Ok));
    tasks.spawn_until_stopped("the assignments' wakers", assignments::follow(state.clone()));
    tasks.spawn_until_stopped("the rulebook", rulebook::keep_current(state.clone()));
    tasks.spawn_until_stopped("the summaries", summaries::keep_current(state.clone()));
    tasks.spawn_until_stopped("the attachments", attachments::keep_current(state.clone()));
    tasks.spawn_until_stopped(
        "the network's link to maintenance",
        maintenance::follow(state.clone()),
    );
    Ok(grpc::api(&state, settings, security, &tasks.stop_token()))
}
