//! Runs the schedule whenever anything changes, and saves what it decides.
//!
//! This is the only task that opens windows, and it saves one run before it starts the next, so
//! two grants cannot miss each other.

use std::collections::HashMap;
use std::ops::Bound::Unbounded;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant, SystemTime};

use futures::future::join_all;
use parking_lot::RwLock;
use prometheus::{HistogramVec, IntGaugeVec};
use rackwright_cluster::Home;
use rackwright_mesh::metrics;
use rackwright_proto::maintenance::v1::{ClaimState, Participant, WindowPhase};
use rackwright_store::{Collection, Error, Key, Record, Write};
use tokio::sync::watch;

use crate::cluster::Clusters;
use crate::record::Records;
use crate::schedule::{All, Change, HOME, World, schedule};
use crate::{Options, history};

const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(1);
/// Windows answer a write within moments. A run that started at once would only be in that answer's way.
const PAUSE_AFTER_WRITING: Duration = Duration::from_millis(5);

static RUNS: LazyLock<HistogramVec> = LazyLock::new(|| {
    metrics::durations("rackwright_schedule_seconds", "Time taken to decide on all claims.", &[])
});
static CLAIMS: LazyLock<IntGaugeVec> =
    LazyLock::new(|| metrics::gauge("rackwright_claims", "Claims in each state.", &["state"]));
static WINDOWS: LazyLock<IntGaugeVec> =
    LazyLock::new(|| metrics::gauge("rackwright_windows", "Windows in each phase.", &["phase"]));

pub struct Scheduler {
    pub records: Records,
    /// Since when the records have been complete. It is not stored, because a store may be a stale backup.
    pub synced: watch::Sender<Option<SystemTime>>,
    pub clusters: Clusters,
    mirrored: bool,
    own_node: Option<Key>,
    usage: RwLock<HashMap<String, String>>,
}

impl Scheduler {
    pub fn new(records: Records, clusters: Clusters, options: &Options) -> Self {
        let mirrored = !matches!(options.home, Home::None);
        Self {
            records,
            synced: watch::Sender::new((!mirrored).then(SystemTime::now)),
            clusters,
            mirrored,
            own_node: options.own_node.as_deref().map(|name| Key::new(HOME, name)),
            usage: RwLock::default(),
        }
    }

    /// A claim's message, with who holds the slots that it waits for.
    pub fn explain(&self, message: &str) -> String {
        self.usage
            .read()
            .get(message)
            .map_or_else(|| message.to_owned(), |usage| format!("{message}: {usage}"))
    }

    /// The nodes and hosts, without any claim, window or limit.
    pub fn fleet(&self) -> World {
        let (now, synced) = (SystemTime::now(), *self.synced.borrow());
        World {
            now,
            started: synced.unwrap_or(now),
            random: uuid::Uuid::new_v4(),
            mirrored: self.mirrored,
            synced: synced.is_some(),
            // Read before the nodes, so that a cluster never seems complete with some missing.
            clusters: self.clusters.reach().borrow().clone(),
            own_node: self.own_node.clone(),
            nodes: all(&self.records.nodes),
            servers: all(&self.records.servers),
            restarters: all(&self.records.restarters),
            policies: Vec::new(),
            pools: Vec::new(),
            limits: Vec::new(),
            claims: Vec::new(),
            windows: Vec::new(),
        }
    }

    pub fn world(&self) -> World {
        let (fleet, records) = (self.fleet(), &self.records);
        World {
            // Adoption writes claims before their window, so windows are read first.
            windows: all(&records.windows),
            claims: all(&records.claims),
            policies: all(&records.policies),
            pools: all(&records.pools),
            limits: all(&records.limits),
            ..fleet
        }
    }

    pub async fn run(self: Arc<Self>) {
        let Records {
            claims, windows, policies, pools, limits, nodes, servers, restarters, ..
        } = &self.records;
        let mut changes = [
            claims.changes(),
            windows.changes(),
            policies.changes(),
            limits.changes(),
            nodes.changes(),
            servers.changes(),
            pools.changes(),
            restarters.changes(),
        ];
        let (mut synced, mut reach) = (self.synced.subscribe(), self.clusters.reach());
        loop {
            self.pass_on_releases().await;
            changes.iter_mut().for_each(watch::Receiver::mark_unchanged);
            let started = Instant::now();
            let world = self.world();
            let decided = schedule(&world);
            RUNS.with_label_values::<&str>(&[]).observe(started.elapsed().as_secs_f64());
            *self.usage.write() = decided.usage;

            let wrote = !decided.transactions.is_empty();
            let saved =
                join_all(decided.transactions.into_iter().map(|changes| self.save(changes))).await;
            count(&world);
            drop(world);
            // A conflict means that a record changed, which starts the next run anyway.
            if let Some(error) = saved
                .into_iter()
                .filter_map(Result::err)
                .find(|error| !matches!(error, Error::Conflict))
            {
                tracing::error!(%error, "cannot save the schedule");
                tokio::time::sleep(PAUSE_AFTER_FAILURE).await;
                continue;
            }
            let mut pause = decided.valid_for;
            if wrote {
                changes.iter_mut().for_each(watch::Receiver::mark_unchanged);
                pause = pause.min(PAUSE_AFTER_WRITING);
            }
            let any_change = futures::future::select_all(
                changes.iter_mut().map(|each| Box::pin(each.changed())),
            );
            tokio::select! {
                _ = any_change => {}
                _ = synced.changed() => {}
                Ok(()) = reach.changed() => {}
                () = tokio::time::sleep(pause) => {}
            }
        }
    }

    /// A short cut past a whole run: a window whose claims were released can close at once, and
    /// the run that follows can give its slot away. Whatever fails here, that run does anyway.
    async fn pass_on_releases(&self) {
        let Records { windows, claims, .. } = &self.records;
        let is_released = |participant: &Participant| {
            participant.metadata.as_ref().is_some_and(|claim| claims.get(&Key::of(claim)).is_none())
        };
        let emptied = windows.scan(Unbounded, usize::MAX, |window| {
            let participants = &window.record.status.participants;
            !participants.is_empty() && participants.iter().all(is_released)
        });
        if emptied.is_empty() {
            return;
        }
        let saves = emptied.iter().map(|stored| {
            let mut window = Box::new(stored.record.clone());
            window.status.participants.clear();
            self.save(vec![Change::Window(Some(stored.revision), window)])
        });
        join_all(saves).await;
        let _ = tokio::time::timeout(PAUSE_AFTER_WRITING, windows.changes().changed()).await;
    }

    async fn save(&self, changes: Vec<Change>) -> Result<(), Error> {
        let writes: Vec<_> =
            changes.into_iter().map(|change| self.write(change)).collect::<Result<_, _>>()?;
        self.records.claims.store().commit(writes).await.map(drop)
    }

    fn write(&self, change: Change) -> Result<Write, Error> {
        let records = &self.records;
        match change {
            Change::Claim(revision, claim) => {
                records.claims.put(Key::of(&claim.metadata), Some(revision), *claim)
            }
            Change::RemoveClaim(key, revision) => Ok(records.claims.remove(key, revision)),
            Change::Window(revision, window) => {
                records.windows.put(Key::of(&window.metadata), revision, *window)
            }
            Change::RemoveWindow(key, revision) => Ok(records.windows.remove(key, revision)),
            Change::Policy(revision, policy) => {
                records.policies.put(Key::of(&policy.metadata), Some(revision), *policy)
            }
            Change::Pool(revision, pool) => {
                records.pools.put(Key::of(&pool.metadata), Some(revision), *pool)
            }
            Change::Limit(revision, limit) => {
                records.limits.put(Key::of(&limit.metadata), Some(revision), *limit)
            }
            Change::Server(revision, server) => {
                records.servers.put(Key::of(&server.metadata), Some(revision), *server)
            }
            Change::Entry(entry) => history::add(&records.history, *entry),
        }
    }
}

pub fn all<T: Record>(collection: &Collection<T>) -> All<T> {
    collection.scan(Unbounded, usize::MAX, |_| true)
}

fn count(world: &World) {
    for state in (1..).map_while(|number| ClaimState::try_from(number).ok()) {
        let claims =
            world.claims.iter().filter(|claim| claim.record.status.state == i32::from(state));
        CLAIMS.with_label_values(&[format!("{state:?}").to_lowercase()]).set(claims.count() as i64);
    }
    for phase in (1..).map_while(|number| WindowPhase::try_from(number).ok()) {
        let windows = world.windows.iter().filter(|window| window.record.status.phase() == phase);
        WINDOWS
            .with_label_values(&[format!("{phase:?}").to_lowercase()])
            .set(windows.count() as i64);
    }
}
