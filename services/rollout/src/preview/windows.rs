//! The order of a plan's windows, and how long they take.

use std::collections::BTreeMap;
use std::time::Duration;

use rackwright_proto::maintenance::v1::preview_service_client::PreviewServiceClient;
use rackwright_proto::maintenance::v1::{PreviewWindowsRequest, Wave, WindowForecast};
use tonic::{Result, Status};

use super::draft::{Draft, share_a_wave};
use crate::Peers;
use crate::survey::{StandIns, gather};

/// Takes the waves one after another: first what is under no rollout, and then each rollout's.
pub(super) async fn schedule(peers: &Peers, changes: &StandIns, draft: &mut Draft) -> Result<()> {
    let waves = draft.entries.chunk_by(|a, b| share_a_wave(&a.plan, &b.plan));
    let waves = waves.map(|wave| wave.iter().filter_map(|it| it.window.clone()).collect());
    let waves = waves.map(|windows| Wave { windows }).filter(|wave| !wave.windows.is_empty());
    let request = PreviewWindowsRequest {
        waves: waves.collect(),
        policies: changes.policies.clone(),
        limits: changes.limits.clone(),
        pools: changes.pools.clone(),
    };
    if request.waves.is_empty() {
        return Ok(());
    }
    let reply = PreviewServiceClient::new(peers.maintenance.clone()).preview_windows(request).await;
    let replies = gather("maintenance", reply).await?;
    take(replies.into_iter().flat_map(|it| it.windows).collect(), draft)
}

/// `forecasts` has one for each entry with a window.
pub(super) fn take(forecasts: Vec<WindowForecast>, draft: &mut Draft) -> Result<()> {
    let entries = Vec::from_iter(draft.entries.iter_mut().filter(|it| it.window.is_some()));
    if entries.len() != forecasts.len() {
        return Err(Status::internal("maintenance did not tell of every window"));
    }
    // A round lasts as long as its slowest window, and is unknown if any of them is.
    let mut rounds = BTreeMap::<u32, Option<Duration>>::new();
    let mut samples = 0;
    for (entry, forecast) in entries.into_iter().zip(forecasts) {
        let WindowForecast { round, limited_by, mut obstacles, duration, .. } = forecast;
        if round > 0 {
            let duration = duration.and_then(|it| Duration::try_from(it).ok());
            let longest = rounds.entry(round).or_insert(duration);
            *longest = longest.zip(duration).map(|(a, b)| a.max(b));
            samples = samples.max(forecast.samples);
        } else if obstacles.is_empty() {
            obstacles.push(format!("{limited_by} would never have room for it").trim().into());
        }
        entry.plan.obstacles.extend(obstacles);
        (entry.plan.round, entry.plan.limited_by) = (round, limited_by);
    }
    let summary = &mut draft.summary;
    summary.rounds = rounds.keys().last().copied().unwrap_or_default();
    if let Some(open) =
        rounds.values().copied().sum::<Option<Duration>>().filter(|_| summary.rounds > 0)
    {
        summary.duration = open.saturating_add(draft.soak).try_into().ok();
        summary.samples = samples;
    }
    Ok(())
}
