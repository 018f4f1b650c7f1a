//! What the sessions with each service have in common. A session lasts as long as its watches on
//! the service. The next one may find an empty store there, so it sends everything again.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use rackwright_proto::Named;
use rackwright_proto::meta::v1::{Metadata, Origin};
use rackwright_store::{Backoff, Key};
use tokio::sync::watch;
use tokio::time::Instant;

use crate::error::{Error, Result};
use crate::queue::Queue;

/// For the first failures in a row, which may be a failover that the gateway should not prolong.
const EAGER: Backoff =
    Backoff { first: Duration::from_millis(250), longest: Duration::from_secs(1) };
const EAGER_FAILURES: u32 = 10;
const BACKOFF: Backoff =
    Backoff { first: Duration::from_millis(250), longest: Duration::from_secs(10) };
/// How often to log what holds up a sync.
const PATIENCE: Duration = Duration::from_secs(30);

/// Runs one session after another. One that ends well is followed at once.
pub async fn repeat<T, F>(service: &str, session: impl Fn() -> F) -> Infallible
where
    F: Future<Output = Result<T>>,
{
    let (mut failures, mut logged) = (0, String::new());
    loop {
        let started = Instant::now();
        let Err(error) = apart(session()).await else { continue };
        failures = if started.elapsed() > BACKOFF.longest { 1 } else { failures + 1 };
        // A service that is switched off would otherwise fill the log.
        if std::mem::replace(&mut logged, error.to_string()) != logged || failures == 1 {
            tracing::warn!(%error, "waiting for {service}");
        }
        let backoff = if failures <= EAGER_FAILURES { EAGER } else { BACKOFF };
        tokio::time::sleep(backoff.pause(failures, fastrand::u16(..))).await;
    }
}

/// Polls `work` only when it was woken itself. In a plain `select!`, an event on one watch would
/// poll every other watch down to its socket.
pub fn apart<T>(work: impl Future<Output = T>) -> impl Future<Output = T> {
    // At once, so that the future which is returned is small.
    let mut alone = FuturesUnordered::from_iter([work]);
    async move { alone.select_next_some().await }
}

/// The keys that the report of a sync still waits for.
#[derive(Default)]
pub struct Unsent(watch::Sender<BTreeSet<Key>>);

impl Unsent {
    /// Also wakes each key.
    pub fn fill(&self, queue: &Queue, keys: impl IntoIterator<Item = Key>) {
        self.0.send_replace(keys.into_iter().collect());
        self.0.borrow().iter().for_each(|key| queue.wake(key.clone()));
    }

    pub fn remove(&self, key: &Key) {
        self.0.send_if_modified(|unsent| unsent.remove(key));
    }

    /// Removes a key that was sent, or refused: a refusal would hold up all the others for good.
    pub fn conclude<T>(&self, key: &Key, outcome: &Result<T>) {
        if matches!(outcome, Ok(_) | Err(Error::Refused(_))) {
            self.remove(key);
        }
    }

    pub async fn emptied(&self) {
        self.0.subscribe().wait_for(BTreeSet::is_empty).await.map(drop).ok();
    }

    /// Like [`Self::emptied`], but now and then complains of a key that is still unsent.
    pub async fn emptied_or(&self, complain: impl Fn(&Key)) {
        while tokio::time::timeout(PATIENCE, self.emptied()).await.is_err() {
            self.0.borrow().first().into_iter().for_each(&complain);
        }
    }
}

/// The metadata of a resource that mirrors a Kubernetes object.
pub fn mirrored<M: Named>(resource: &M) -> Option<&Metadata> {
    resource.metadata().filter(|metadata| metadata.origin() == Origin::Kubernetes)
}
