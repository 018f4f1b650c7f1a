//! The loop that wakes, merges, bounds and backs off. Each key has a task of its own, so one key
//! is never reconciled twice at once, and one that fails holds up no other.

use std::collections::HashMap;
use std::convert::Infallible;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use parking_lot::Mutex;
use rackwright_store::{Backoff, Key};
use tokio::sync::{Notify, Semaphore};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until, timeout};
use tracing::Instrument;

use crate::error::{Error, Result};
use crate::metrics::RECONCILES;

/// Wakes that come within this time share one reconcile, and so one write.
const MERGE_WINDOW: Duration = Duration::from_millis(60);
const DEADLINE: Duration = Duration::from_secs(60);
const BACKOFF: Backoff =
    Backoff { first: Duration::from_millis(250), longest: Duration::from_secs(60) };

pub trait Reconciler: Send + Sync + 'static {
    /// Names the objects in traces, logs and metrics.
    const KIND: &'static str;
    const MOST_AT_ONCE: usize = 16;
    /// Keys start together, so that their calls share packets, wake-ups and the service's disk syncs.
    const TICK: Duration = Duration::from_millis(100);
    /// What one reconcile of a key leaves for the next.
    type Memory: Default + Send;

    fn reconcile(
        &self,
        key: &Key,
        memory: &mut Self::Memory,
    ) -> impl Future<Output = Result<Next>> + Send;
}

pub enum Next {
    /// Reconcile again after this time, or sooner if woken.
    After(Duration),
    /// Drop the key and its memory until it is woken.
    Done,
}

impl Next {
    /// Spreads out the keys that would otherwise come due together.
    pub fn about(pause: Duration) -> Self {
        Self::After(pause.mul_f64(0.8 + 0.4 * fastrand::f64()))
    }
}

#[derive(Clone, Default)]
pub struct Queue(Arc<Shared>);

struct Shared {
    keys: Mutex<Keys>,
    arrived: Notify,
    first_tick: Instant,
}

impl Default for Shared {
    fn default() -> Self {
        Self { keys: Mutex::default(), arrived: Notify::new(), first_tick: Instant::now() }
    }
}

#[derive(Default)]
struct Keys {
    known: HashMap<Key, Arc<Notify>>,
    unstarted: Vec<(Key, Arc<Notify>)>,
}

impl Queue {
    pub fn wake(&self, key: Key) {
        let mut keys = self.0.keys.lock();
        if let Some(woken) = keys.known.get(&key) {
            return woken.notify_one();
        }
        let woken = Arc::new(Notify::new());
        keys.known.insert(key.clone(), woken.clone());
        keys.unstarted.push((key, woken));
        self.0.arrived.notify_one();
    }

    /// Reconciles each key that is woken, before or from now on. Dropping this stops them all.
    pub async fn run<R: Reconciler>(&self, reconciler: R) -> Infallible {
        let shared = Arc::new((reconciler, Semaphore::new(R::MOST_AT_ONCE)));
        let mut workers = JoinSet::new();
        loop {
            self.0.arrived.notified().await;
            while workers.try_join_next().is_some() {}
            for (key, woken) in std::mem::take(&mut self.0.keys.lock().unstarted) {
                let (queue, shared) = (self.clone(), shared.clone());
                workers.spawn(async move { queue.work(&key, &woken, &shared.0, &shared.1).await });
            }
        }
    }

    async fn work<R: Reconciler>(
        &self,
        key: &Key,
        woken: &Notify,
        reconciler: &R,
        slots: &Semaphore,
    ) {
        let mut memory = R::Memory::default();
        let mut failures = 0;
        loop {
            sleep_until(next_tick(self.0.first_tick, R::TICK)).await;
            let slot = slots.acquire().await;
            // This reconcile answers every wake so far.
            woken.notified().now_or_never();
            // Boxed, so that thousands of resting workers stay small.
            let outcome = Box::pin(attempt(reconciler, key, &mut memory)).await;
            drop(slot);
            failures = if outcome.is_ok() { 0 } else { failures + 1 };
            let pause = match outcome {
                Ok(Next::After(pause)) => pause,
                Ok(Next::Done) if self.leave(key, woken) => return,
                Ok(Next::Done) => continue,
                Err(error) => {
                    if failures > 3 || !matches!(error, Error::Stale) {
                        tracing::warn!(kind = R::KIND, %key, %error, "cannot reconcile yet");
                    }
                    BACKOFF.pause(failures, fastrand::u16(..))
                }
            };
            let _ = timeout(pause, woken.notified()).await;
        }
    }

    /// Looks under the lock, so that a wake cannot fall between two workers.
    fn leave(&self, key: &Key, woken: &Notify) -> bool {
        let mut keys = self.0.keys.lock();
        woken.notified().now_or_never().is_none() && keys.known.remove(key).is_some()
    }
}

fn next_tick(first: Instant, tick: Duration) -> Instant {
    let ticks = (first.elapsed() + MERGE_WINDOW).div_duration_f64(tick).ceil();
    first + tick.mul_f64(ticks)
}

async fn attempt<R: Reconciler>(reconciler: &R, key: &Key, memory: &mut R::Memory) -> Result<Next> {
    let span = tracing::info_span!(parent: None, "reconcile", kind = R::KIND, %key);
    let started = Instant::now();
    let work = AssertUnwindSafe(reconciler.reconcile(key, memory).instrument(span)).catch_unwind();
    let outcome = match timeout(DEADLINE, work).await {
        Ok(Ok(outcome)) => outcome,
        Ok(Err(_)) => Err(Error::Failed("reconciling panicked".into())),
        Err(_) => Err(Error::Failed("a call was not answered in time".into())),
    };
    let result = outcome.as_ref().map_or_else(Error::label, |_| "ok");
    RECONCILES.with_label_values(&[R::KIND, result]).observe(started.elapsed().as_secs_f64());
    outcome
}

#[cfg(test)]
mod tests {
    use tokio::sync::mpsc;

    use super::*;

    /// Reports each attempt. What it then does depends on the name of the key.
    struct Script(Queue, mpsc::UnboundedSender<(String, u32)>);

    impl Reconciler for Script {
        const KIND: &'static str = "Script";
        type Memory = u32;

        async fn reconcile(&self, key: &Key, attempts: &mut u32) -> Result<Next> {
            *attempts += 1;
            self.1.send((key.name.clone(), *attempts)).unwrap();
            match (key.name.as_str(), *attempts) {
                ("stuck", _) => std::future::pending().await,
                ("failing", 1) => return Err(Error::Stale),
                ("woken meanwhile", 1) => self.0.wake(key.clone()),
                _ => {}
            }
            Ok(Next::Done)
        }
    }

    #[tokio::test]
    async fn wakes_merge_and_none_is_lost() {
        let (queue, (report, mut reports)) = (Queue::default(), mpsc::unbounded_channel());
        for name in ["stuck", "failing", "woken meanwhile", "burst", "burst", "burst"] {
            queue.wake(Key::new("", name));
        }
        let mut seen = Vec::new();
        let until_the_retry = async {
            while seen.len() < 6 {
                let (name, attempt) = reports.recv().await.unwrap();
                seen.push(format!("{name} {attempt}"));
            }
        };
        tokio::select! {
            never = queue.run(Script(queue.clone(), report)) => match never {},
            () = until_the_retry => seen.sort(),
        }
        let expected = "burst 1,failing 1,failing 2,stuck 1,woken meanwhile 1,woken meanwhile 2";
        assert_eq!(seen.join(","), expected);
    }
}
