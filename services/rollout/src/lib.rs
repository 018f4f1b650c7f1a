//! The rollout service: fleet-wide changes, and the plan of any change.
//!
//! ```text
//! grpc      records rollouts and orders
//! peers     follows the hosts, claims, assignments, policies and releases
//! survey    asks the services what a rollout would do to each host
//! plan      decides, from a rollout's record, the facts and the time, and touches nothing
//! execute   makes a batch of calls, and decides nothing
//! preview   tells what any set of changes would do
//! timeline  gathers a host's history from the other services
//! ```

mod controller;
mod execute;
mod grpc;
mod intent;
mod metrics;
mod options;
mod pace;
mod peers;
mod plan;
mod preview;
mod record;
mod sights;
mod step;
mod survey;
mod target;
mod timeline;
mod wish;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::SystemTime;

use anyhow::Result;
use rackwright_claims::Claims;
use rackwright_mesh::{Api, Starting};
use rackwright_proto::chart::v1::ReleaseSpec;
use rackwright_proto::network::v1::NodePolicySpec;
use rackwright_store::reconcile::{self, Waker};
use rackwright_store::{Collection, Context, Known, Replica};
use tokio::sync::Notify;

pub use options::Options;
pub use peers::Peers;

use crate::controller::RolloutController;
use crate::record::{Part, RolloutRecord};
use crate::sights::{AssignmentSight, HeldSight, HostSight, ModelSight, Rollouts};

/// A rollout takes one step at a time, and a slow survey must hold up no other.
const PARALLEL_STEPS: usize = 1024;

/// What the gRPC side and the reconcile loop both see.
struct State {
    rollouts: Collection<RolloutRecord>,
    peers: Peers,
    hosts: Replica<HostSight>,
    models: Replica<ModelSight>,
    policies: Replica<HeldSight<NodePolicySpec>>,
    releases: Replica<HeldSight<ReleaseSpec>>,
    assignments: [Replica<AssignmentSight>; 3],
    /// Of all owners.
    claims: Claims<Rollouts>,
    /// Whether the gateway has sent every rollout since the process started.
    synced: AtomicBool,
    waker: Waker,
    /// Something has changed that may bear on any rollout that has not ended.
    stirred: Notify,
}

impl State {
    fn assignments(&self, part: Part) -> &Replica<AssignmentSight> {
        &self.assignments[part as usize]
    }

    /// Policies take effect in one namespace, which only network knows. Those elsewhere have an error.
    fn policy(&self, name: &str) -> Known<HeldSight<NodePolicySpec>> {
        let mut keys = self.policies.keys();
        keys.retain(|key| key.name == name);
        keys.sort();
        let found = keys.iter().filter_map(|key| self.policies.get(key).present().cloned());
        match found.min_by_key(|policy| !policy.trouble.is_empty()) {
            Some(policy) => Known::Present(policy),
            None if self.policies.store_id().is_some() => Known::Absent,
            None => Known::Unknown,
        }
    }
}

/// Starts following the hosts, and returns the API to serve.
pub fn start(options: Options, context: Context, peers: Peers) -> Starting<'static, Api> {
    Box::pin(launch(options, context, peers))
}

async fn launch(options: Options, context: Context, peers: Peers) -> Result<Api> {
    let Context { store, tasks, .. } = context;
    let state = Arc::new(State {
        rollouts: store.collection().await?,
        claims: Claims::new(peers.maintenance.clone()),
        peers,
        hosts: Replica::default(),
        models: Replica::default(),
        policies: Replica::default(),
        releases: Replica::default(),
        assignments: Default::default(),
        synced: AtomicBool::default(),
        waker: Waker::default(),
        stirred: Notify::new(),
    });

    let controller =
        RolloutController { state: state.clone(), options, started: SystemTime::now() };
    let (records, waker) = (state.rollouts.clone(), state.waker.clone());
    let reconciling =
        reconcile::run(controller, records, waker, PARALLEL_STEPS, tasks.stop_token());
    tasks.spawn("the rollout loop", async move {
        reconciling.await;
        Ok(())
    });
    peers::follow(&state, &tasks);
    tasks.spawn_until_stopped("the rollout count", metrics::count(state.rollouts.clone()));
    let api = grpc::api(&state, &tasks.stop_token());
    Ok(api.merge(preview::api(&state)).merge(timeline::api(&state)))
}
