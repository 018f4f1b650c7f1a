//! Waiting for a condition, with a deadline.

use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};

/// Generous, because it only ever delays a test that fails.
pub const DEADLINE: Duration = Duration::from_secs(120);
const SHORTEST_PAUSE: Duration = Duration::from_millis(25);
const LONGEST_PAUSE: Duration = Duration::from_millis(400);

/// Polls `look` until it returns something.
pub async fn eventually<T>(what: &str, look: impl AsyncFnMut() -> Option<T>) -> T {
    within(DEADLINE, what, look).await
}

/// Like [`eventually`], for what takes longer.
pub async fn within<T>(limit: Duration, what: &str, mut look: impl AsyncFnMut() -> Option<T>) -> T {
    let polling = async {
        loop {
            let began = Instant::now();
            match look().await {
                Some(found) => return found,
                // A costly look, such as a run of kubectl, must not take a core from what it waits for.
                None => sleep((2 * began.elapsed()).clamp(SHORTEST_PAUSE, LONGEST_PAUSE)).await,
            }
        }
    };
    timeout(limit, polling).await.unwrap_or_else(|_| panic!("timed out waiting for {what}"))
}

/// Awaits `future`, but not past the deadline.
pub async fn in_time<T>(what: &str, future: impl Future<Output = T>) -> T {
    timeout(DEADLINE, future).await.unwrap_or_else(|_| panic!("timed out waiting for {what}"))
}
