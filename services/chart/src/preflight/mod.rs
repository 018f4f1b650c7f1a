//! Whether the drivers of each release are ready for another kernel.
//!
//! ```text
//! grpc        validates and records preflights, and runs one on request
//! plan        which release is due, and what the status says; touches nothing
//! controller  does the plan's steps
//! check       the verdict on one release
//! ```

mod check;
mod controller;
#[cfg(test)]
mod faults;
mod grpc;
mod plan;
mod record;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use rackwright_mesh::{Api, Tasks};
use rackwright_proto::chart::v1::ChartRef;
use rackwright_proto::chart::v1::preflight_service_server::PreflightServiceServer;
use rackwright_store::Store;
use rackwright_store::api::Verbs;
use rackwright_store::reconcile::{self, Waker};
use tokio::sync::watch;

pub use self::check::{image_of, objection, prebuilt_drivers};
use self::controller::PreflightController;
use self::grpc::{PreflightApi, Preflights};
use crate::Tools;
use crate::render::{Os, Subject};

/// A step may run helm and unpack a layer.
const PARALLEL_STEPS: usize = 4;
/// Makes one plan of a burst of changes.
const WAKE_PAUSE: Duration = Duration::from_millis(100);

/// The releases that preflights check.
pub trait Releases: Send + Sync {
    /// `None` until the gateway's first sync, if one is expected.
    fn candidates(&self) -> Option<Vec<Candidate>>;

    /// Fires often, so compare the candidates.
    fn changes(&self) -> watch::Receiver<()>;
}

#[derive(Clone, PartialEq)]
pub struct Candidate {
    pub subject: Subject,
    pub chart: ChartRef,
    /// Of its nodes, or empty.
    pub os: Os,
}

pub async fn start(
    store: &Store,
    tasks: &Tasks,
    interval: Duration,
    releases: Arc<dyn Releases>,
    tools: Option<Arc<Tools>>,
) -> Result<Api> {
    let (records, waker) = (store.collection().await?, Waker::default());
    let controller =
        PreflightController { interval, releases: releases.clone(), tools: tools.clone() };
    // Taken before any plan looks, so that no change falls in between.
    let changes = releases.changes();
    let reconciling = reconcile::run(
        controller,
        records.clone(),
        waker.clone(),
        PARALLEL_STEPS,
        tasks.stop_token(),
    );
    tasks.spawn("the preflight loop", async move {
        reconciling.await;
        Ok(())
    });
    tasks.spawn_until_stopped("the preflights' view of releases", follow(changes, waker));

    let verbs = Verbs::new(Preflights, records, tasks.stop_token());
    let server = PreflightServiceServer::new(PreflightApi { verbs, releases, tools });
    Ok(Api::default().with(server))
}

/// Each plan compares the candidates for itself, so this costs nothing without a preflight.
async fn follow(mut changes: watch::Receiver<()>, waker: Waker) {
    while changes.changed().await.is_ok() {
        waker.wake_all();
        tokio::time::sleep(WAKE_PAUSE).await;
    }
}
