//! The maintenance service: one budget, one drain and one reboot for whatever disrupts a node.
//!
//! ```text
//! grpc       validates and records claims, reports, policies and orders
//! schedule   decides, for the whole fleet at once, who gets a slot; `scheduler` runs it
//! window     takes each open window through its phases
//! cluster    follows nodes, and cordons and drains them
//! ```

mod cluster;
mod durations;
mod grpc;
mod history;
mod options;
mod record;
mod schedule;
mod scheduler;
#[cfg(test)]
mod tests;
mod window;

use std::sync::Arc;
use std::time::SystemTime;

use anyhow::Result;
use rackwright_mesh::{Api, Starting};
use rackwright_store::Context;
use rackwright_store::reconcile::{self, Waker};

pub use options::Options;

use crate::cluster::Clusters;
use crate::record::Records;
use crate::scheduler::Scheduler;
use crate::window::WindowController;

const MOST_STEPS: usize = 64;

/// Starts scheduling and following the clusters, and returns the API to serve.
pub fn start(options: Options, context: Context) -> Starting<'static, Api> {
    Box::pin(launch(options, context))
}

async fn launch(options: Options, context: Context) -> Result<Api> {
    let Context { store, tasks, .. } = context;
    let records = Records::open(&store).await?;
    let clusters = Clusters::start(options.home.clone(), &records, &tasks).await?;

    let controller = WindowController {
        clusters: clusters.clone(),
        gather_time: options.gather_time,
        reboot_timeout: options.reboot_timeout,
        started: SystemTime::now(),
    };
    let windows = reconcile::run(
        controller,
        records.windows.clone(),
        Waker::default(),
        MOST_STEPS,
        tasks.stop_token(),
    );
    tasks.spawn_until_stopped("the window loop", windows);
    tasks.spawn_until_stopped(
        "the history's pruning",
        history::prune(records.history.clone(), options.history_retention),
    );

    let scheduler = Arc::new(Scheduler::new(records, clusters, &options));
    tasks.spawn_until_stopped("the scheduler", scheduler.clone().run());
    Ok(grpc::api(&scheduler, &tasks.stop_token()))
}
