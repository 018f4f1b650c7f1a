//! The chart service: driver stacks that follow each node's kernel.
//!
//! ```text
//! grpc                        validates and records releases, modules and assignments
//! release, module, preflight  a plan for each kind, which touches nothing
//! engine                      what releases and modules share: apply in order, wait, prune
//! roll                        replaces driver pods inside maintenance windows
//! assignment                  lets a rollout release the nodes of a held release
//! preview                     what a release would do to each node
//! source, render              from a repository to a chart, and from there to objects
//! cluster, platform, images   what is known of the cluster, and of container images
//! web                         requests to repositories and registries
//! ```

mod assignment;
mod cluster;
mod desired;
mod engine;
mod fragment;
mod grpc;
mod images;
mod metrics;
mod module;
mod options;
mod platform;
mod preflight;
mod preview;
mod record;
mod release;
mod render;
mod roll;
mod source;
mod web;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use anyhow::Result;
use rackwright_mesh::{Api, Channel, Starting};
use rackwright_store::reconcile::{self, Waker};
use rackwright_store::{Collection, Context, Key, Store};
use tokio::sync::{Notify, watch};

pub use options::Options;

use crate::assignment::AssignmentRecord;
use crate::cluster::Feeds;
use crate::images::Images;
use crate::record::{ModuleRecord, ReleaseRecord};
use crate::render::Renderer;
use crate::source::{Reserve, Sources};

/// A repository that does not answer keeps one of these for a while.
const PARALLEL_STEPS: usize = 64;
/// Each is three reads of the API server.
const PARALLEL_CONFIRMATIONS: usize = 8;
/// Changes that come within this time share one plan.
const MERGE_WINDOW: Duration = Duration::from_millis(25);
const NO_CLUSTER: &str = "the chart service has no cluster (start it with --kubeconfig)";

/// What the gRPC side and the background work both see.
struct State {
    options: Options,
    releases: Collection<ReleaseRecord>,
    modules: Collection<ModuleRecord>,
    assignments: Collection<AssignmentRecord>,
    /// `None` without a cluster.
    tools: Option<Arc<Tools>>,
    windows: roll::Windows,
    /// Whether the gateway has sent every release since the process started.
    is_synced: AtomicBool,
    /// Notified of a change in the cluster or in maintenance. Resources are few, so it wakes them all.
    stirred: Arc<Notify>,
    /// Follows each such change, and each change of a release or an assignment.
    changes: watch::Sender<()>,
}

pub(crate) struct Tools {
    pub client: kube::Client,
    pub feeds: Feeds,
    pub sources: Sources,
    pub reserve: Reserve,
    pub images: Images,
    pub renderer: Renderer,
}

/// Starts the work on charts, and returns the API to serve.
pub fn start(options: Options, context: Context, maintenance: Channel) -> Starting<'static, Api> {
    Box::pin(launch(options, context, maintenance))
}

async fn launch(options: Options, context: Context, maintenance: Channel) -> Result<Api> {
    let Context { store, tasks, .. } = context;
    let client = options.home.clone().connect().await?;
    let state = State::open(options, &store, client, maintenance).await?;

    let (stop, wakers) = (tasks.stop_token(), <[Waker; 3]>::default());
    let releases = reconcile::run(
        release::ReleaseController(state.clone()),
        state.releases.clone(),
        wakers[0].clone(),
        PARALLEL_STEPS,
        stop.clone(),
    );
    let modules = reconcile::run(
        module::ModuleController(state.clone()),
        state.modules.clone(),
        wakers[1].clone(),
        PARALLEL_STEPS,
        stop.clone(),
    );
    let assignments = reconcile::run(
        assignment::AssignmentController(state.clone()),
        state.assignments.clone(),
        wakers[2].clone(),
        PARALLEL_CONFIRMATIONS,
        stop.clone(),
    );
    tasks.spawn("the chart loops", async move {
        tokio::join!(releases, modules, assignments);
        Ok(())
    });
    tasks.spawn_until_stopped("the charts' wakes", pass_on_changes(state.clone(), wakers));
    tasks.spawn_until_stopped("the charts' link to maintenance", follow_claims(state.clone()));
    tasks.spawn_until_stopped("the charts' metrics", metrics::keep_current(state.clone()));

    let (interval, tools) = (state.options.preflight_interval, state.tools.clone());
    let preflights = preflight::start(&store, &tasks, interval, state.clone(), tools).await?;
    Ok(grpc::api(&state, &stop).merge(preflights))
}

impl State {
    async fn open(
        options: Options,
        store: &Store,
        cluster: Option<kube::Client>,
        maintenance: Channel,
    ) -> Result<Arc<Self>> {
        let stirred = Arc::new(Notify::new());
        let mut tools = None;
        if let Some(client) = cluster {
            tools = Some(Arc::new(Tools {
                feeds: Feeds::new(client.clone(), stirred.clone()),
                sources: Sources::new(options.chart_dir.clone(), client.clone()),
                reserve: Reserve::open(store).await?,
                images: Images::new(&options, client.clone()),
                renderer: Renderer::open(&options, store).await?,
                client,
            }));
        }
        Ok(Arc::new(Self {
            options,
            releases: store.collection().await?,
            modules: store.collection().await?,
            assignments: store.collection().await?,
            tools,
            windows: roll::Windows::new(maintenance),
            is_synced: AtomicBool::new(false),
            stirred,
            changes: watch::Sender::new(()),
        }))
    }

    fn has_subject(&self, name: &str) -> bool {
        let key = Key::new("", name);
        self.releases.get(&key).is_some() || self.modules.get(&key).is_some()
    }
}

async fn pass_on_changes(state: Arc<State>, wakers: [Waker; 3]) {
    let (mut releases, mut assignments) = (state.releases.changes(), state.assignments.changes());
    loop {
        tokio::select! {
            () = state.stirred.notified() => {}
            Ok(()) = releases.changed() => {}
            Ok(()) = assignments.changed() => {}
        }
        wakers.iter().for_each(Waker::wake_all);
        state.changes.send_replace(());
        tokio::time::sleep(MERGE_WINDOW).await;
    }
}

/// Every claim of a fleet passes through this watch, so it begins only with the first release.
async fn follow_claims(state: Arc<State>) {
    let (existing, mut releases) = state.releases.snapshot();
    if existing.is_empty() {
        let _ = releases.next().await;
    }
    state.windows.follow(|| state.stirred.notify_one()).await;
}
