//! The firmware service: BIOS settings and firmware updates.
//!
//! ```text
//! grpc     records intents, policies and assignments, and serves the reports
//! peers    follows inventory's hosts and this service's claims
//! plan     decides, from a host's record, the facts and the time, and touches nothing
//! preview  runs the plan on copies
//! execute  makes one call to inventory, image or maintenance, and decides nothing
//! ```

mod assignment;
mod controller;
mod digest;
mod execute;
mod grpc;
mod intent;
mod metrics;
mod options;
mod peers;
mod plan;
mod preview;
mod record;
mod schema;
mod shares;
mod step;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::SystemTime;

use anyhow::Result;
use rackwright_claims::Claims;
use rackwright_mesh::{Api, Starting};
use rackwright_store::reconcile::{self, Waker};
use rackwright_store::{Collection, Context, Replica, Store, Synced};
use tokio::sync::Notify;

pub use options::Options;
pub use peers::Peers;

use crate::assignment::AssignmentRecord;
use crate::controller::FirmwareController;
use crate::intent::{BiosIntentRecord, PolicyRecord, UpdateIntentRecord};
use crate::peers::{Firmware, HostSight};
use crate::record::FirmwareRecord;
use crate::schema::Schemas;

/// A BMC that hangs keeps its step's place until the call times out.
const PARALLEL_STEPS: usize = 4096;

/// What the gRPC side and the reconcile loop both see.
struct State {
    firmware: Collection<FirmwareRecord>,
    bios_intents: Collection<BiosIntentRecord>,
    update_intents: Collection<UpdateIntentRecord>,
    policies: Collection<PolicyRecord>,
    assignments: Collection<AssignmentRecord>,
    schemas: Schemas,
    hosts: Replica<HostSight>,
    /// For the assignments of hosts that no plan looks after.
    hosts_changed: Notify,
    claims: Claims<Firmware>,
    /// Whether the gateway has sent every intent.
    synced: Synced,
    waker: Waker,
}

impl State {
    async fn open(store: &Store, peers: &Peers) -> Result<Arc<Self>> {
        Ok(Arc::new(Self {
            firmware: store.collection().await?,
            bios_intents: store.collection().await?,
            update_intents: store.collection().await?,
            policies: store.collection().await?,
            assignments: store.collection().await?,
            schemas: Schemas::open(store).await?,
            hosts: Replica::default(),
            hosts_changed: Notify::new(),
            claims: Claims::new(peers.maintenance.clone()),
            synced: Synced::default(),
            waker: Waker::default(),
        }))
    }
}

/// Starts following the hosts, and returns the API to serve.
pub fn start(options: Options, context: Context, peers: Peers) -> Starting<'static, Api> {
    Box::pin(launch(options, context, peers))
}

async fn launch(options: Options, context: Context, peers: Peers) -> Result<Api> {
    let Context { store, tasks, .. } = context;
    let state = State::open(&store, &peers).await?;

    let controller = FirmwareController {
        state: state.clone(),
        peers: peers.clone(),
        options,
        started: SystemTime::now(),
    };
    let (records, waker) = (state.firmware.clone(), state.waker.clone());
    let reconciling =
        reconcile::run(controller, records, waker, PARALLEL_STEPS, tasks.stop_token());
    tasks.spawn("the firmware loop", async move {
        reconciling.await;
        Ok(())
    });
    tasks
        .spawn_until_stopped("the host watch", peers::follow_hosts(state.clone(), peers.inventory));
    tasks.spawn_until_stopped("the claim watch", peers::follow_claims(state.clone()));
    tasks.spawn_until_stopped("the intent watch", intent::wake_their_hosts(state.clone()));
    tasks.spawn_until_stopped(
        "the assignments' status",
        assignment::publish_statuses(state.clone()),
    );
    tasks.spawn_until_stopped("the schema sweep", schema::sweep(state.clone()));
    tasks.spawn_until_stopped("the firmware count", metrics::count(state.firmware.clone()));
    let learner = state.clone();
    tasks.spawn_until_stopped("the wait for the gateway", async move {
        learner.synced.learn(&store, &learner.waker).await;
    });
    Ok(grpc::api(&state, options, &tasks.stop_token()))
}
