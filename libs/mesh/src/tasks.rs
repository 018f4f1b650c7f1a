//! The background work of a process, which starts and stops as one.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use futures::FutureExt;
use parking_lot::Mutex;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

/// Well inside the 30 seconds that Kubernetes allows before it kills a pod.
const GRACE: Duration = Duration::from_secs(15);

/// Owns long-running tasks. One that fails or panics stops them all.
#[derive(Clone, Default)]
pub struct Tasks {
    tracker: TaskTracker,
    stop: CancellationToken,
    failure: Arc<Mutex<Option<anyhow::Error>>>,
}

impl Tasks {
    /// Runs `task`, which must return soon after [`Self::stop_token`] is cancelled.
    pub fn spawn(
        &self,
        name: &'static str,
        task: impl Future<Output = Result<()>> + Send + 'static,
    ) {
        let tasks = self.clone();
        self.tracker.spawn(async move {
            let ended = AssertUnwindSafe(task).catch_unwind().await;
            if let Err(error) = ended.unwrap_or_else(|_| Err(anyhow!("it panicked"))) {
                tasks.failure.lock().get_or_insert(error.context(format!("{name} failed")));
                tasks.stop();
            }
        });
    }

    /// Runs `task`, and drops it when the tasks stop.
    pub fn spawn_until_stopped(
        &self,
        name: &'static str,
        task: impl Future<Output = ()> + Send + 'static,
    ) {
        self.spawn(name, self.stop_token().run_until_cancelled_owned(task).map(|_| Ok(())));
    }

    pub fn stop_token(&self) -> CancellationToken {
        self.stop.clone()
    }

    pub fn stop(&self) {
        self.stop.cancel();
    }

    /// Makes SIGINT and SIGTERM stop the tasks.
    pub fn stop_on_signals(&self) -> Result<()> {
        let (mut interrupt, mut terminate) =
            (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
        let stop = self.stop_token();
        self.spawn("the signal handler", async move {
            tokio::select! {
                _ = interrupt.recv() => stop.cancel(),
                _ = terminate.recv() => stop.cancel(),
                () = stop.cancelled() => {}
            }
            Ok(())
        });
        Ok(())
    }

    /// Waits until the tasks are stopped and have finished, and returns the first failure.
    pub async fn join(&self) -> Result<()> {
        self.stop.cancelled().await;
        self.tracker.close();
        if tokio::time::timeout(GRACE, self.tracker.wait()).await.is_err() {
            tracing::warn!(unfinished = self.tracker.len(), "stopping without waiting any longer");
        }
        self.failure.lock().take().map_or(Ok(()), Err)
    }
}
