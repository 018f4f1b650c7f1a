//! The loop that wakes, bounds, backs off and saves.
//!
//! Each record has a task that repeats three moves: plan, save what the plan changed, execute the
//! plan's step. The save comes first, so an intent is on disk before its effect begins. What a step
//! learns is kept in memory until the next plan is saved; after a crash it is gone, and the plan has
//! to look again before it repeats anything. A save that loses a race only means planning again.

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, SystemTime};

use futures::FutureExt;
use parking_lot::Mutex;
use prometheus::HistogramVec;
use rackwright_mesh::{TraceParent, metrics};
use tokio::sync::{Notify, Semaphore};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use crate::{Backoff, Collection, Error, Key, Record, Resource, Revision, Share, Stored};

const SAVE_BACKOFF: Backoff =
    Backoff { first: Duration::from_millis(200), longest: Duration::from_secs(30) };
const PAUSE_AFTER_PANIC: Duration = Duration::from_secs(60);

static STEPS: LazyLock<HistogramVec> = LazyLock::new(|| {
    metrics::durations("rackwright_step_seconds", "Time taken by each step.", &["kind", "step"])
});

/// What is particular to one kind of record.
pub trait Controller: Send + Sync + 'static {
    type Record: Resource;
    type Step: Send + Sync;
    /// What came of a step, failures included.
    type Outcome: Send + Sync;
    /// Connections and observations. Starts empty with the process, and with each new UID.
    type Memory: Default + Send + Sync;

    /// Decides, and has no effect: it may be run again with the same outcome.
    fn plan(
        &self,
        record: &Self::Record,
        memory: &Self::Memory,
        outcome: Option<&Self::Outcome>,
        now: SystemTime,
    ) -> Plan<Self::Record, Self::Step>;

    /// Does one step, and makes no choices.
    fn execute(
        &self,
        record: &Self::Record,
        step: &Self::Step,
        memory: &mut Self::Memory,
    ) -> impl Future<Output = Self::Outcome> + Send;

    /// Which replica works on the record. One that loses the share drops its step and its memory.
    fn share(&self, _record: &Self::Record) -> Share {
        Share::lead()
    }

    /// Names a step in traces and metrics.
    fn name(step: &Self::Step) -> &'static str;

    /// Whether to abandon a step under way, now that the record has changed.
    fn is_obsolete(
        _step: &Self::Step,
        _planned_from: &Self::Record,
        _current: &Self::Record,
    ) -> bool {
        false
    }

    /// Told of each change that a plan made, once it is saved.
    fn saved(&self, _before: &Self::Record, _after: &Self::Record) {}

    /// Releases what was held for a record that is gone.
    fn retire(&self, _key: &Key, _memory: Self::Memory) -> impl Future<Output = ()> + Send {
        async {}
    }
}

pub struct Plan<R, S> {
    /// The record as it should be saved.
    pub record: R,
    pub next: Next<S>,
}

#[derive(Debug, PartialEq)]
pub enum Next<S> {
    Do(S),
    /// Work is under way. Plan again at this time, or sooner if woken.
    Wait(SystemTime),
    /// There is nothing to do. Plan again at this time, if there is one, or when woken.
    Rest(Option<SystemTime>),
    Remove,
}

/// Has a record planned again because something outside it changed. Writes to it need no waking.
#[derive(Clone, Default)]
pub struct Waker(Arc<Mutex<HashMap<Key, Arc<Notify>>>>);

impl Waker {
    pub fn wake(&self, key: &Key) {
        if let Some(worker) = self.0.lock().get(key) {
            worker.notify_one();
        }
    }

    pub fn wake_all(&self) {
        self.0.lock().values().for_each(|worker| worker.notify_one());
    }

    /// Wakes the record of the same key whenever one of `inputs` changes. Never returns.
    pub async fn follow<T: Record>(&self, inputs: &Collection<T>) {
        loop {
            let (_, mut changes) = inputs.snapshot();
            self.wake_all();
            while let Ok(event) = changes.next().await {
                self.wake(event.key());
            }
        }
    }
}

/// Reconciles every record until `stop`, with at most `most_steps` under way at once.
pub async fn run<C: Controller>(
    controller: C,
    records: Collection<C::Record>,
    waker: Waker,
    most_steps: usize,
    stop: CancellationToken,
) {
    let shared = Arc::new(Loop { controller, records, waker, slots: Semaphore::new(most_steps) });
    let mut workers = JoinSet::new();
    let dispatch = async {
        loop {
            let (existing, mut changes) = shared.records.snapshot();
            shared.waker.wake_all();
            for stored in existing {
                shared.wake_or_start(&stored.key, &mut workers);
            }
            while let Ok(event) = changes.next().await {
                shared.wake_or_start(event.key(), &mut workers);
                while workers.try_join_next().is_some() {}
            }
        }
    };
    let follow_shares = async {
        let Some(leases) = shared.records.store().leases() else { return };
        let wake_all = |_: &_| {
            shared.waker.wake_all();
            false
        };
        leases.until(wake_all).await;
    };
    stop.run_until_cancelled(futures::future::join(dispatch, follow_shares)).await;
    workers.shutdown().await;
}

struct Loop<C: Controller> {
    controller: C,
    records: Collection<C::Record>,
    waker: Waker,
    slots: Semaphore,
}

impl<C: Controller> Loop<C> {
    fn wake_or_start(self: &Arc<Self>, key: &Key, workers: &mut JoinSet<()>) {
        let mut known = self.waker.0.lock();
        if let Some(worker) = known.get(key) {
            worker.notify_one();
        } else if self.records.get(key).is_some() {
            let woken = Arc::new(Notify::new());
            known.insert(key.clone(), woken.clone());
            workers.spawn(Worker { shared: self.clone(), key: key.clone(), woken }.run());
        }
    }
}

struct Worker<C: Controller> {
    shared: Arc<Loop<C>>,
    key: Key,
    woken: Arc<Notify>,
}

/// What a worker knows of its record's last write, also while it waits.
#[derive(Default)]
struct LastWrite {
    seen: Revision,
    cause: TraceParent,
}

impl<C: Controller> Worker<C> {
    async fn run(self) {
        while let Some(uid) = self.current_uid_or_leave() {
            if !Box::pin(self.await_share()).await {
                continue;
            }
            let mut memory = Box::<C::Memory>::default();
            // One record's trouble must not stop the others.
            if AssertUnwindSafe(self.reconcile(&uid, &mut memory)).catch_unwind().await.is_err() {
                tracing::error!(kind = C::Record::KIND, key = %self.key, "reconciling panicked");
                tokio::time::sleep(PAUSE_AFTER_PANIC).await;
            }
            Box::pin(self.shared.controller.retire(&self.key, *memory)).await;
        }
    }

    /// Looks under the waker's lock, so that a record made just now cannot be left without a worker.
    fn current_uid_or_leave(&self) -> Option<String> {
        let mut known = self.shared.waker.0.lock();
        let uid =
            self.shared.records.get(&self.key).map(|stored| stored.record.metadata().uid.clone());
        if uid.is_none() {
            known.remove(&self.key);
        }
        uid
    }

    fn has_share(&self, record: &C::Record) -> bool {
        let leases = self.shared.records.store().leases();
        leases.is_none_or(|leases| leases.holds(&self.shared.controller.share(record)))
    }

    /// Returns whether the record is this replica's, and memory has all that its last one saved.
    async fn await_share(&self) -> bool {
        let Some(stored) = self.shared.records.get(&self.key) else { return false };
        if !self.has_share(&stored.record) {
            drop(stored);
            self.woken.notified().await;
            return false;
        }
        let is_current = self.shared.records.store().refresh().await.is_ok();
        if !is_current {
            tokio::time::sleep(SAVE_BACKOFF.first).await;
        }
        is_current
    }

    async fn reconcile(&self, uid: &str, memory: &mut C::Memory) {
        let mut last = LastWrite::default();
        // Boxed, so that thousands of resting workers hold no room for a plan or a step.
        while let Some(pause) = Box::pin(self.work(uid, memory, &mut last)).await {
            let _ = tokio::time::timeout(pause, self.woken.notified()).await;
        }
    }

    /// Plans, saves and executes until the plan waits, and returns for how long. `None` ends this
    /// worker's time with the record.
    async fn work(
        &self,
        uid: &str,
        memory: &mut C::Memory,
        LastWrite { seen, cause }: &mut LastWrite,
    ) -> Option<Duration> {
        let (mut outcome, mut failed_saves) = (None, 0);
        let is_ours = |record: &C::Record| record.metadata().uid == uid && self.has_share(record);
        loop {
            let stored = self.shared.records.get(&self.key).filter(|it| is_ours(&it.record))?;
            if stored.revision != *seen {
                // A save whose reply was lost may be what changed it, and have taken in the outcome,
                // or it may not. So begin as after a crash, with nothing remembered.
                if failed_saves > 0 && outcome.is_some() {
                    return None;
                }
                (*seen, *cause) = (stored.revision, stored.cause.clone());
            }
            let plan = self.shared.controller.plan(
                &stored.record,
                memory,
                outcome.as_ref(),
                SystemTime::now(),
            );
            match Box::pin(self.save(&stored, &plan)).await {
                Ok(revision) => (*seen, outcome, failed_saves) = (revision, None, 0),
                Err(Error::Conflict) => continue,
                Err(error) => {
                    tracing::error!(kind = C::Record::KIND, key = %self.key, %error, "cannot save");
                    failed_saves += 1;
                    tokio::time::sleep(SAVE_BACKOFF.pause(failed_saves, u16::MAX)).await;
                    self.shared.records.store().settle().await.ok()?;
                    continue;
                }
            }
            let until = match &plan.next {
                Next::Do(step) => {
                    let executing = self.execute(&plan.record, *seen, step, memory, cause);
                    outcome = Box::pin(executing).await;
                    continue;
                }
                Next::Remove => continue,
                Next::Wait(until) => Some(*until),
                Next::Rest(until) => {
                    *cause = TraceParent::default();
                    *until
                }
            };
            return Some(until.map_or(Duration::MAX, |until| {
                until.duration_since(SystemTime::now()).unwrap_or_default()
            }));
        }
    }

    async fn save(
        &self,
        stored: &Stored<C::Record>,
        plan: &Plan<C::Record, C::Step>,
    ) -> Result<Revision, Error> {
        let records = &self.shared.records;
        let write = match plan.next {
            Next::Remove => records.remove(self.key.clone(), stored.revision),
            _ if plan.record == stored.record => return Ok(stored.revision),
            _ => records.put(self.key.clone(), Some(stored.revision), plan.record.clone())?,
        };
        let revision = records.store().commit([write]).await?;
        self.shared.controller.saved(&stored.record, &plan.record);
        Ok(revision)
    }

    async fn execute(
        &self,
        record: &C::Record,
        revision: Revision,
        step: &C::Step,
        memory: &mut C::Memory,
        cause: &TraceParent,
    ) -> Option<C::Outcome> {
        let mut slot = self.shared.slots.try_acquire().ok();
        if slot.is_none() {
            slot = self.shared.slots.acquire().await.ok();
            // The wait can be long, and the step may no longer be wanted.
            self.shared.records.get(&self.key).filter(|current| current.revision == revision)?;
        }
        let _slot = slot;
        self.has_share(record).then_some(())?;

        let span =
            tracing::info_span!(parent: None, "step", otel.name = C::name(step), key = %self.key);
        cause.adopt(&span);
        let _timer = STEPS.with_label_values(&[C::Record::KIND, C::name(step)]).start_timer();
        let obsolete = async {
            while self.shared.records.get(&self.key).is_some_and(|now| {
                self.has_share(&now.record) && !C::is_obsolete(step, record, &now.record)
            }) {
                self.woken.notified().await;
            }
        };
        tokio::select! {
            outcome = self.shared.controller.execute(record, step, memory).instrument(span) => Some(outcome),
            () = obsolete => None,
        }
    }
}
