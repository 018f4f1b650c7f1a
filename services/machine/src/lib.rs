//! The machine service: virtual machines, networks and load balancers on Azure Stack HCI.
//!
//! ```text
//! grpc           validates and records
//! plan           a plan for each kind, which touches nothing
//! ledger         what the plans share: whose a thing at the agent is, and when to ask again
//! controller     gathers what a plan needs, and does its step
//! login, agents  certificates, and the connections that use them
//! chores         claims and replicas of load balancers
//! ```

mod agents;
mod chores;
mod controller;
mod grpc;
mod ledger;
mod login;
mod options;
mod plan;
mod record;

use std::ops::Bound::Unbounded;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use anyhow::Result;
use futures::FutureExt;
use rackwright_mesh::{Api, Channel, Starting, Tasks};
use rackwright_proto::machine::v1::Phase;
use rackwright_store::reconcile::{self, Waker};
use rackwright_store::{Collection, Context, Key, Record};

pub use options::Options;

use crate::agents::Agents;
use crate::chores::Chores;
use crate::controller::{Tended, Tender};
use crate::record::{BalancerRecord, ClusterRecord, LoginRecord, VmRecord, of_cluster, phase};

/// For each kind but virtual machines, which are many, and slow to make.
const PARALLEL_STEPS: usize = 8;
/// Changes that come within this time share one plan.
const MERGE_WINDOW: Duration = Duration::from_millis(25);

/// What the gRPC side and the background work both see.
struct State {
    options: Options,
    logins: Collection<LoginRecord>,
    clusters: Collection<ClusterRecord>,
    vms: Collection<VmRecord>,
    balancers: Collection<BalancerRecord>,
    agents: Agents,
    chores: Chores,
    /// Whether the gateway has sent everything since the process started.
    is_synced: AtomicBool,
    wakers: Wakers,
}

#[derive(Default)]
struct Wakers {
    logins: Waker,
    clusters: Waker,
    vms: Waker,
    balancers: Waker,
}

/// Starts the work at the cloud agent, and returns the API to serve.
pub fn start(options: Options, context: Context, maintenance: Channel) -> Starting<'static, Api> {
    Box::pin(launch(options, context, maintenance))
}

async fn launch(options: Options, context: Context, maintenance: Channel) -> Result<Api> {
    let Context { store, tasks, .. } = context;
    let (logins, vms) = (store.collection().await?, store.collection().await?);
    let state = Arc::new(State {
        agents: Agents::new(options.clone(), Collection::clone(&logins)),
        chores: Chores::new(maintenance, Collection::clone(&vms)),
        options,
        logins,
        clusters: store.collection().await?,
        vms,
        balancers: store.collection().await?,
        is_synced: AtomicBool::new(false),
        wakers: Wakers::default(),
    });

    let (stop, wakers) = (tasks.stop_token(), &state.wakers);
    let (few, many) = (PARALLEL_STEPS, state.options.moc_parallel.get());
    let logins = login::Logins(state.clone());
    let logins =
        reconcile::run(logins, state.logins.clone(), wakers.logins.clone(), few, stop.clone());
    tasks.spawn("the login loop", logins.map(Ok));
    tend(&state, &state.clusters, &wakers.clusters, few, &tasks);
    tend(&state, &state.vms, &wakers.vms, many, &tasks);
    tend(&state, &state.balancers, &wakers.balancers, few, &tasks);
    tasks.spawn_until_stopped("the machines' wakes", pass_on_changes(state.clone()));
    tasks.spawn_until_stopped("the machines' link to maintenance", follow_claims(state.clone()));
    Ok(grpc::api(&state, &stop))
}

fn tend<R: Tended>(
    state: &Arc<State>,
    records: &Collection<R>,
    waker: &Waker,
    most_steps: usize,
    tasks: &Tasks,
) {
    let (tender, stop) = (Tender::new(state), tasks.stop_token());
    let tending = reconcile::run(tender, records.clone(), waker.clone(), most_steps, stop);
    tasks.spawn("a machine loop", tending.map(Ok));
}

impl State {
    /// The virtual machines and load balancers that the agent may still hold.
    fn members_of(&self, cluster: &ClusterRecord) -> Vec<String> {
        let term = of_cluster(&cluster.metadata, cluster.cluster_name());
        let (vms, balancers) = (self.vms.find(&term), self.balancers.find(&term));
        let vms = vms.iter().map(|it| (&it.key, &it.record.status.progress));
        let balancers = balancers.iter().map(|it| (&it.key, &it.record.status.progress));
        let left = balancers.chain(vms).filter(|(_, progress)| phase(progress) != Phase::Gone);
        left.map(|(key, _)| key.name.clone()).collect()
    }

    fn depends_on(&self, login: &Key) -> bool {
        fn any<R: Record>(records: &Collection<R>, uses: &impl Fn(&Key) -> bool) -> bool {
            !records.scan(Unbounded, 1, |it| uses(&it.key)).is_empty()
        }
        let uses =
            |key: &Key| self.agents.login_of(&key.namespace).is_some_and(|it| it.key == *login);
        any(&self.clusters, &uses) || any(&self.balancers, &uses) || any(&self.vms, &uses)
    }
}

async fn pass_on_changes(state: Arc<State>) {
    let Wakers { logins, clusters, vms, balancers } = &state.wakers;
    let (mut login, mut cluster) = (state.logins.changes(), state.clusters.changes());
    let (mut vm, mut balancer) = (state.vms.changes(), state.balancers.changes());
    loop {
        tokio::select! {
            Ok(()) = login.changed() => vms.wake_all(),
            Ok(()) = cluster.changed() => vms.wake_all(),
            Ok(()) = vm.changed() => {}
            Ok(()) = balancer.changed() => {}
            else => return,
        }
        [logins, clusters, balancers].into_iter().for_each(Waker::wake_all);
        tokio::time::sleep(MERGE_WINDOW).await;
    }
}

/// Every claim of a fleet passes through this watch, so it begins only with the first load balancer.
async fn follow_claims(state: Arc<State>) {
    let (existing, mut balancers) = state.balancers.snapshot();
    if existing.is_empty() {
        let _ = balancers.next().await;
    }
    state.chores.follow_claims(|| state.wakers.balancers.wake_all()).await;
}
