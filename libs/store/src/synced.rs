//! Whether the gateway has sent everything.
//!
//! This is not stored, because a store may be a stale backup. Replicas pass it on in their cards,
//! so it lasts for as long as any of them runs.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use crate::reconcile::Waker;
use crate::{Leases, Store};

/// Well within the deadline of the gateway's call.
const PASS_ON_WITHIN: Duration = Duration::from_secs(15);

#[derive(Default)]
pub struct Synced(AtomicBool);

impl Synced {
    pub fn is_set(&self) -> bool {
        self.0.load(Ordering::Acquire)
    }

    /// Takes the gateway's word. It is given only once, so this waits for a second replica to have it.
    pub async fn report(&self, store: &Store, waker: &Waker) {
        self.set(store, waker);
        if let Some(leases) = store.leases() {
            let passed_on = leases.until(|it| it.others().is_empty() || is_known_elsewhere(it));
            let _ = tokio::time::timeout(PASS_ON_WITHIN, passed_on).await;
        }
    }

    /// Returns once another replica has passed it on, or at once if there can be none.
    pub async fn learn(&self, store: &Store, waker: &Waker) {
        let Some(leases) = store.leases() else { return };
        leases.until(is_known_elsewhere).await;
        store.catch_up().await;
        self.set(store, waker);
    }

    fn set(&self, store: &Store, waker: &Waker) {
        if let Some(leases) = store.leases() {
            leases.tell(|card| card.synced = true);
        }
        if !self.0.swap(true, Ordering::AcqRel) {
            waker.wake_all();
        }
    }
}

fn is_known_elsewhere(leases: &Leases) -> bool {
    leases.others().iter().any(|card| card.synced)
}
