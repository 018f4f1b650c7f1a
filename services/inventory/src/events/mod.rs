//! Rackwright's own subscription at each BMC, by which it learns at once when to read.
//!
//! An event's body is never looked at. Whoever knows a BMC's token can cause only reads of that
//! BMC, at a bounded rate.

mod controller;
mod feed;
mod listener;
mod options;
mod plan;
mod prompts;
mod relay;
mod source;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use anyhow::Result;
use rackwright_bmc::Connector;
use rackwright_mesh::Tasks;
use rackwright_store::reconcile;

pub use options::Options;
pub use prompts::Events;

use self::controller::FeedController;
use crate::{State, Timing};

/// Each is a short talk with another BMC.
const PARALLEL_STEPS: usize = 256;

/// Without a URL it only removes the subscriptions that an earlier run made.
pub async fn start(
    options: &Options,
    timing: Timing,
    state: &Arc<State>,
    connector: &Connector,
    tasks: &Tasks,
) -> Result<()> {
    let mut prefix = None;
    if let Some(url) = options.url() {
        let listener = listener::Listener::bind(options, url).await?;
        tasks.spawn_until_stopped("the event listener", listener.serve(state.clone()));
        prefix = Some(format!("{}{}", url.to_string().trim_end_matches('/'), listener::PATH));
    }
    let controller = FeedController {
        state: state.clone(),
        connector: connector.clone(),
        prefix,
        check_interval: options.event_check_interval,
        timing,
        started: std::time::SystemTime::now(),
    };
    if state.leases().is_some() {
        tasks.spawn_until_stopped("the relayed events", state.events.clone().follow_relayed());
    }
    // First, or a feed would take its hosts to be gone.
    controller.place_all(&state.hosts.snapshot().0);
    tasks.spawn_until_stopped("the hosts' feeds", controller.clone().follow_hosts());
    let (feeds, waker) = (state.events.feeds.clone(), state.events.feed_waker.clone());
    let looping = reconcile::run(controller, feeds, waker, PARALLEL_STEPS, tasks.stop_token());
    tasks.spawn_until_stopped("the feed loop", looping);
    Ok(())
}
