//! Limits the requests in flight to one account. Urgent ones go first, the rest in order.

use std::sync::atomic::{AtomicUsize, Ordering};

use tokio::sync::{Mutex, Semaphore, SemaphorePermit};

const IN_FLIGHT: usize = 2;

pub struct Queue {
    slots: Semaphore,
    /// Ordinary requests line up here, so at most one of them is waiting for a slot.
    line: Mutex<()>,
    urgent_waiting: AtomicUsize,
}

/// The right to have one request in flight.
pub struct Turn<'a> {
    /// Always there, since the semaphore is never closed.
    _slot: Option<SemaphorePermit<'a>>,
}

impl Queue {
    pub fn new() -> Self {
        Self { slots: Semaphore::new(IN_FLIGHT), line: Mutex::new(()), urgent_waiting: 0.into() }
    }

    pub async fn turn(&self, urgent: bool) -> Turn<'_> {
        if urgent {
            self.urgent_waiting.fetch_add(1, Ordering::SeqCst);
            let _waiting = Waiting(&self.urgent_waiting);
            return self.slot().await;
        }
        let _head = self.line.lock().await;
        loop {
            let turn = self.slot().await;
            if self.urgent_waiting.load(Ordering::SeqCst) == 0 {
                return turn;
            }
            drop(turn);
            tokio::task::yield_now().await;
        }
    }

    async fn slot(&self) -> Turn<'_> {
        Turn { _slot: self.slots.acquire().await.ok() }
    }
}

/// Counts a waiter out, also when it is cancelled.
struct Waiting<'a>(&'a AtomicUsize);

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::SeqCst);
    }
}

#[cfg(test)]
mod tests {
    use std::pin::pin;

    use futures::poll;

    use super::*;

    #[tokio::test]
    async fn an_urgent_request_overtakes_those_that_wait() {
        let queue = Queue::new();
        let (first, _second) = (queue.turn(false).await, queue.turn(false).await);
        let (mut ordinary, mut urgent) = (pin!(queue.turn(false)), pin!(queue.turn(true)));
        assert!(poll!(&mut ordinary).is_pending() && poll!(&mut urgent).is_pending());
        drop(first);
        assert!(poll!(&mut ordinary).is_pending());
        drop(urgent.await);
        ordinary.await;
    }

    #[tokio::test]
    async fn a_cancelled_urgent_request_holds_nobody_up() {
        let queue = Queue::new();
        let taken = (queue.turn(false).await, queue.turn(false).await);
        assert!(poll!(Box::pin(queue.turn(true))).is_pending());
        drop(taken);
        assert!(poll!(pin!(queue.turn(false))).is_ready());
    }
}
