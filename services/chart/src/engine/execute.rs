//! Does one step, and makes no choices.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::Result;
use futures::future::join_all;
use tokio::time::timeout;

use super::write::Writer;
use super::{
    Action, Memory, Opened, Origin, Owner, Recipe, Sighting, Step, Survey, Variants, Written,
};
use crate::cluster::{Selection, Sight};
use crate::desired::Desired;
use crate::source::Chart;
use crate::{State, Tools, platform};

const LONGEST_ACTION: Duration = Duration::from_secs(30);
/// After this long without a repeat, an action starts with a clean slate.
const FORGOTTEN_AFTER: Duration = Duration::from_mins(1);

pub async fn execute(
    step: &Step,
    owner: &Owner,
    memory: &mut Memory,
    state: &State,
    tools: &Tools,
) -> Vec<Written> {
    let writer = Writer { client: &tools.client, owner, state };
    let now = SystemTime::now;
    match step {
        Step::Watch(Sighting::Objects, it) => open(&mut memory.objects, it, tools).await,
        Step::Watch(Sighting::Pods, it) => open(&mut memory.pods, it, tools).await,
        Step::Watch(Sighting::Nodes, it) => open(&mut memory.nodes, it, tools).await,
        Step::Watch(Sighting::Whole, it) => open(&mut memory.watched, it, tools).await,
        Step::Load(origin) => {
            let chart = worded(tools.sources.load(&origin.chart).await);
            let memo = memory.charts.entry((origin.chart.name.clone(), origin.reason)).or_default();
            if chart.is_err()
                && memo.value(origin).is_none()
                && let Some(kept) = tools.reserve.get(&owner.id, &origin.chart)
            {
                memo.stand_in(Origin::clone(origin), kept, now());
            }
            memo.note(Origin::clone(origin), chart, now());
        }
        Step::Resolve(name) => {
            let version = worded(tools.images.openshift(name).await);
            memory.versions.entry(name.clone()).or_default().note((), version, now());
        }
        Step::Survey(survey @ Survey { namespace, .. }) => {
            let platform = async {
                writer.prepare_namespace().await?;
                platform::survey(&tools.client, &tools.images, namespace).await.map(Arc::new)
            };
            let platform = worded(platform.await);
            memory.platform.note(survey.clone(), platform, now());
        }
        Step::Render(recipe, chart) => {
            let desired = render(recipe, chart, owner, tools).await;
            if desired.is_err()
                && memory.desired.value(recipe).is_none()
                && let Some(kept) = tools.reserve.get(&owner.id, &recipe.reference)
                && kept.digest != chart.digest
                && let Ok(desired) = render(recipe, &kept, owner, tools).await
            {
                memory.desired.stand_in(Recipe::clone(recipe), desired, now());
            }
            memory.desired.note(Recipe::clone(recipe), worded(desired), now());
        }
        Step::Act(actions) => return act(actions, &writer, memory).await,
        Step::Sweep { generation } => {
            let swept = worded(writer.sweep().await);
            memory.swept.note(*generation, swept, now());
        }
    }
    Vec::new()
}

async fn render(
    recipe: &Recipe,
    chart: &Chart,
    owner: &Owner,
    tools: &Tools,
) -> Result<Arc<Desired>> {
    let Recipe { subject, reference, platform, variants, .. } = recipe;
    let desired = match variants {
        Variants::Kernels(it) => tools.renderer.release(subject, chart, platform, it).await?,
        Variants::Versions(it) => tools.renderer.module(subject, chart, platform, it).await?,
    };
    tools.reserve.keep(&owner.id, reference, chart).await?;
    Ok(Arc::new(desired))
}

/// Drops the chart and the renders of a release or module that is gone.
pub async fn forget(state: &State, id: &str) {
    let Some(tools) = &state.tools else { return };
    let dropping = async {
        tools.reserve.forget(id).await?;
        tools.renderer.forget(id).await
    };
    if let Err(error) = dropping.await {
        tracing::warn!(id, "cannot drop the stored chart and renders: {error:#}");
    }
}

async fn open<T: Sight>(opened: &mut Opened<T>, selection: &Selection, tools: &Tools) {
    let feed = tools.feeds.open(selection).await;
    opened.entry(selection.clone()).or_default().note((), feed, SystemTime::now());
}

enum Done {
    Written(Written),
    LogMatched,
    Nothing,
}

async fn act(actions: &[Action], writer: &Writer<'_>, memory: &mut Memory) -> Vec<Written> {
    let results = join_all(actions.iter().map(|action| one(action, writer))).await;
    let (now, mut written) = (SystemTime::now(), Vec::new());
    memory.attempts.retain(|_, memo| memo.at().is_some_and(|at| now < at + FORGOTTEN_AFTER));
    for (action, result) in actions.iter().zip(results) {
        let result = result.map(|done| match done {
            Done::Written(it) => written.push(it),
            Done::LogMatched => _ = memory.matched_logs.insert(action.key()),
            Done::Nothing => {}
        });
        memory.attempts.entry(action.key()).or_default().note_repeat(result, now);
    }
    written
}

async fn one(action: &Action, writer: &Writer<'_>) -> Result<Done, String> {
    let work = async {
        Ok(match action {
            Action::Apply(wanted, feed) => {
                writer.apply(wanted, feed).await?.map_or(Done::Nothing, Done::Written)
            }
            Action::Delete(leftover) => writer.delete(leftover).await.map(|()| Done::Nothing)?,
            Action::ReadLog(wanted, pod) => {
                let tail = writer.log_tail(pod).await?;
                let matches = wanted.log_pattern.as_ref().is_some_and(|it| it.is_match(&tail));
                if matches { Done::LogMatched } else { Done::Nothing }
            }
            Action::Label { node, labels, feed } => {
                writer.label(node, labels, feed).await.map(|()| Done::Nothing)?
            }
        })
    };
    let silence = |_| Err("the cluster did not answer in time".into());
    timeout(LONGEST_ACTION, work).await.map_or_else(silence, worded)
}

fn worded<T>(result: Result<T>) -> Result<T, String> {
    result.map_err(|error| format!("{error:#}"))
}
