//! What a release would do to each node. Nothing is stored or applied.
//!
//! ```text
//! mod      renders the chart, and finds each driver as it is and as it would be
//! builds   whether a driver's image is for a kernel
//! compare  from those to a forecast for each node; touches nothing
//! ```

mod builds;
mod compare;
#[cfg(test)]
mod tests;

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use kube::api::{DynamicObject, PatchParams};
use rackwright_cluster::Doing;
use rackwright_proto::chart::v1::{ManagementState, NodeForecast};
use rackwright_rules::chart::check_release;
use tokio::task::spawn_blocking;

use self::compare::{Fate, Shift};
use crate::cluster::{Feed, Live, NodeSight, PodSight, Selection, Sight};
use crate::desired::{Desired, HASH_ANNOTATION, Kind, OWNED_LABEL, VARIANT_ANNOTATION, Wanted};
use crate::engine::{FIELD_MANAGER, Ledger, Stop, apply_known_fields};
use crate::record::{ReleaseRecord, require_valid};
use crate::release::{Brief, Fleet, require_literal};
use crate::render::Subject;
use crate::roll::{Driver, is_driver_of};
use crate::{NO_CLUSTER, State, Tools, platform};

const MOST_OBJECTS_NAMED: usize = 5;

#[derive(Default)]
pub struct Preview {
    pub nodes: Vec<NodeForecast>,
    pub notes: Vec<String>,
}

/// `only` names the nodes to tell of, or is empty. An error is a problem of the whole release.
pub async fn preview(
    state: &State,
    release: &ReleaseRecord,
    only: Arc<BTreeSet<String>>,
) -> Result<Preview> {
    let tools = state.tools.as_deref().context(NO_CLUSTER)?;
    let (name, spec) = (&release.metadata.name, &*release.spec);
    let valid = require_valid(&spec.unreadable, &check_release(name, spec));
    if let Err(Stop::Fail(_, cause)) = valid.and_then(|()| require_literal(spec)) {
        return Err(anyhow!(cause));
    }
    ensure!(release.metadata.delete_time.is_none(), "it is being deleted");
    if spec.management_state() == ManagementState::Unmanaged {
        let notes = vec!["it is unmanaged, so nothing changes".into()];
        return Ok(Preview { nodes: Vec::new(), notes });
    }
    let nodes = open::<NodeSight>(tools, Selection::nodes()).await?.all();
    let fleet = Fleet::of(&nodes, &spec.node_selector);
    let is_removed = spec.management_state() == ManagementState::Removed;
    let mut notes = Vec::new();
    let (desired, can_build) = match is_removed {
        true => (Desired::default(), false),
        false => render(state, tools, release, &fleet, &mut notes).await?,
    };
    notes.extend(other_changes(release, &desired));

    let kind = Kind::new("apps/v1", "DaemonSet");
    let sets = open::<Live>(tools, Selection::labelled(&kind, OWNED_LABEL)).await?;
    let mut present = Vec::new();
    for set in sets.all().values().filter(|set| is_driver_of(name, set)) {
        let namespace = set.object.metadata.namespace.as_deref().unwrap_or_default();
        let pods = open::<PodSight>(tools, Selection::pods(namespace)).await?.all();
        let pods = pods.values().filter(|it| set.governs(&it.labels, it.controller.as_deref()));
        present.push(Driver {
            set: set.clone(),
            is_retiring: false,
            pods: pods.cloned().collect(),
        });
    }
    let (mut shifts, mut seen) = (Vec::new(), HashSet::new());
    for wanted in desired.objects().filter(|it| it.is_driver && seen.insert(&it.id)) {
        let is_it = |it: &Driver| {
            it.name() == wanted.id.name
                && it.set.object.metadata.namespace.as_ref() == Some(&wanted.id.namespace)
        };
        let now = present.iter().position(is_it).map(|at| present.remove(at));
        let set = as_applied(tools, &sets, wanted, now.as_ref()).await;
        let set = set.with_context(|| wanted.id.to_string())?;
        let next = Driver { set, is_retiring: false, pods: Vec::new() };
        shifts.push(Shift { now, fate: Fate::Wanted(wanted.id.clone(), next) });
    }
    let owner = release.owner();
    for driver in present.into_iter().filter(|it| owner.may_delete(&kind, &it.set.object.metadata))
    {
        let variant = driver.set.annotation(VARIANT_ANNOTATION);
        if is_removed {
            shifts.push(Shift { now: Some(driver), fate: Fate::Deleted });
        } else if !desired.is_empty() && !variant.is_some_and(|it| fleet.is_set_aside(it)) {
            shifts.push(Shift { now: Some(driver), fate: Fate::Retired });
        }
    }

    let (name, rollout) = (name.clone(), spec.rollout.clone());
    let outlook = spawn_blocking(move || compare::compare(&shifts, &nodes, &only)).await?;
    let verdicts = builds::check(&tools.images, &desired, can_build, outlook.builds()).await;
    let nodes = spawn_blocking(move || outlook.forecasts(&name, &rollout, &verdicts)).await?;
    Ok(Preview { nodes, notes })
}

async fn open<T: Sight>(tools: &Tools, selection: Selection) -> Result<Arc<Feed<T>>> {
    tools.feeds.open(&selection).await.map_err(|cause| anyhow!("{cause}"))
}

/// Also tells whether the cluster runs BuildConfigs.
async fn render(
    state: &State,
    tools: &Tools,
    release: &ReleaseRecord,
    fleet: &Fleet<'_>,
    notes: &mut Vec<String>,
) -> Result<(Desired, bool)> {
    let kernels = fleet.kernels();
    ensure!(!kernels.is_empty(), fleet.why_empty(&release.spec.node_selector));
    let brief = Brief::of(release, &state.releases);
    let subject = Subject { debug: false, ..brief.subject(release) };
    let (chart, platform) = tokio::join!(
        tools.sources.load(&brief.chart),
        platform::survey(&tools.client, &tools.images, &subject.namespace),
    );
    let chart = chart.or_else(|error| {
        notes.push(format!("the chart that last rendered stands in: {error:#}"));
        tools.reserve.get(&subject.id, &brief.chart).ok_or(error)
    })?;
    let platform = platform?;
    let desired = tools.renderer.preview(&subject, &chart, &platform, &kernels).await?;
    Ok((desired, platform.is_openshift))
}

/// Only the API server knows what its defaults and admission make of a template, so a DaemonSet
/// that differs is sent to it as a dry run.
async fn as_applied(
    tools: &Tools,
    sets: &Feed<Live>,
    wanted: &Wanted,
    now: Option<&Driver>,
) -> Result<Arc<Live>> {
    let mut body = wanted.body.clone();
    let object: DynamicObject = match now {
        Some(now) if now.set.annotation(HASH_ANNOTATION) == Some(&wanted.digest) => {
            return Ok(now.set.clone());
        }
        Some(_) => {
            let api = sets.api(&tools.client, &wanted.id.namespace);
            let params = PatchParams::apply(FIELD_MANAGER).force().dry_run();
            apply_known_fields(&api, &wanted.id.name, &params, &mut body).await.doing("apply it")?.0
        }
        None => serde_json::from_value(body).ok().context("its metadata is malformed")?,
    };
    Ok(Arc::new(object.into()))
}

/// What no window or rollout holds back.
fn other_changes(release: &ReleaseRecord, desired: &Desired) -> Vec<String> {
    let is_applied = |it: &Wanted| {
        let entry = release.ledger.entries.get(&Ledger::key(&it.id));
        entry.is_some_and(|entry| it.is_hook || entry.digest == it.digest)
    };
    // Such a build is made only if its image is missing.
    let others = desired.objects().filter(|it| !it.is_driver && it.vendor.is_none());
    let changed: BTreeSet<_> = others.filter(|it| !is_applied(it)).map(|it| &it.id).collect();
    let mut named: Vec<_> =
        changed.iter().take(MOST_OBJECTS_NAMED).map(ToString::to_string).collect();
    if changed.len() > named.len() {
        named.push(format!("and {} more", changed.len() - named.len()));
    }
    let mut notes = Vec::new();
    if !named.is_empty() {
        notes.push(format!("applied in their order, with no window: {}", named.join(", ")));
    }
    for dependency in &release.spec.dependencies {
        if !release.accepted.iter().flatten().any(|it| it.0 == *dependency) {
            let name = dependency.chart.as_ref().map_or("", |it| &it.name);
            notes.push(format!("its dependency {name} changes too, which is not previewed"));
        }
    }
    notes
}
