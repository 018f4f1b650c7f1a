//! Dependencies. Each is a release of its own, which takes its chart and values from its parent.

use std::collections::HashSet;
use std::time::SystemTime;

use prost::Message;
use rackwright_proto::chart::v1::{
    ChartRef, Dependency, ManagementState, MissingDependency, Phase, Reason, ReleaseSpec,
};
use rackwright_proto::meta::v1::{Metadata, Origin};
use rackwright_store::{Collection, Key, Proto};
use ring::digest::{SHA256, digest};
use serde_json::json;

use crate::engine::{Draft, Flow, Stop};
use crate::record::{self, ReleaseRecord};
use crate::render::Subject;

type Releases = Collection<ReleaseRecord>;

/// The chart and values that are in effect for a release.
pub struct Brief {
    pub chart: ChartRef,
    values_json: String,
    pub parent: Option<String>,
}

impl Brief {
    pub fn of(release: &ReleaseRecord, releases: &Releases) -> Self {
        let (name, spec) = (&release.metadata.name, &release.spec);
        let parents = releases.find(name);
        let parents = parents.iter().map(|it| &it.record).filter(|it| {
            it.metadata.delete_time.is_none()
                && it.spec.management_state() != ManagementState::Removed
        });
        let offers = parents.filter_map(|it| Some((&it.metadata.name, offer(it, release)?)));
        let (parent, named) = offers.min_by_key(|(name, _)| *name).unzip();
        let values = named.map(|it| &it.values_json).filter(|it| !it.is_empty());
        Self {
            chart: named.map_or(&spec.chart, |it| &it.chart).clone().unwrap_or_default(),
            values_json: values.unwrap_or(&spec.values_json).clone(),
            parent: parent.cloned(),
        }
    }

    pub fn basis(&self) -> String {
        let bytes = [self.chart.encode_length_delimited_to_vec(), self.values_json.clone().into()];
        hex::encode(digest(&SHA256, &bytes.concat()))
    }

    pub fn subject(&self, release: &ReleaseRecord) -> Subject {
        let (owner, spec) = (release.owner(), &release.spec);
        let values = record::object(&self.values_json);
        let mut document = record::document(&spec.document_json, &owner, &values);
        if !spec.node_selector.is_empty() {
            document["spec"]["nodeSelector"] = json!(spec.node_selector);
        }
        Subject {
            id: owner.id,
            name: owner.name,
            namespace: owner.namespace,
            values,
            document,
            node_selector: spec.node_selector.clone(),
            debug: spec.debug,
        }
    }
}

/// What a parent has for its dependency. One that has accepted nothing yet disturbs no release that
/// has run without it, but a new one, or any after the loss of the store, must not start by itself.
fn offer<'a>(parent: &'a ReleaseRecord, child: &ReleaseRecord) -> Option<&'a Dependency> {
    let is_it = |it: &&Dependency| name_of(it) == child.metadata.name;
    match &parent.accepted {
        Some(accepted) => accepted.iter().map(|it| &it.0).find(is_it),
        None if child.basis.is_empty() || child.status.parent == parent.metadata.name => {
            parent.spec.dependencies.iter().find(is_it)
        }
        None => None,
    }
}

/// Passes changes on to the dependencies only if their charts load, so a mistake fails the parent alone.
pub fn accept_dependencies(
    draft: &mut Draft<'_>,
    release: &mut ReleaseRecord,
    releases: &Releases,
) -> Flow<()> {
    if let Some(cycle) = cycle_through(release, releases) {
        let message = format!("its dependencies form a cycle: {}", cycle.join(" -> "));
        return Err(Stop::Fail(Reason::DependencyChartFailure, message));
    }
    let wanted: Vec<_> = release.spec.dependencies.iter().cloned().map(Proto).collect();
    let before = release.accepted.as_deref().unwrap_or_default();
    for new in wanted.iter().filter(|new| before.iter().all(|it| it.chart != new.chart)) {
        draft.chart(&new.chart.clone().unwrap_or_default(), Reason::DependencyChartFailure)?;
    }
    let has_changed = wanted != before;
    release.accepted = Some(wanted);
    // They are judged by what has been saved.
    if has_changed { Err(Stop::Retry) } else { Ok(()) }
}

/// Goes on once every dependency is ready. The first that is missing is noted in the status.
pub fn await_dependencies(
    draft: &mut Draft<'_>,
    release: &mut ReleaseRecord,
    releases: &Releases,
) -> Flow<()> {
    for dependency in &release.spec.dependencies {
        let name = name_of(dependency);
        let Some(child) = releases.get(&Key::new("", name)) else {
            let reference = dependency.chart.clone().unwrap_or_default();
            let chart = draft.chart(&reference, Reason::DependencyChartFailure)?;
            let manifest = chart.files.get(&format!("{name}.yaml"));
            let manifest =
                manifest.map(|it| String::from_utf8_lossy(it).into()).unwrap_or_default();
            release
                .status
                .missing_dependencies
                .push(MissingDependency { name: name.into(), manifest });
            return Err(Stop::Wait(format!("waiting for its dependency {name} to be created")));
        };
        let (child, brief) = (&child.record, Brief::of(&child.record, releases));
        let is_overruled = Some(&brief.chart) != dependency.chart.as_ref()
            || !["", &brief.values_json].contains(&dependency.values_json.as_str());
        if let Some(parent) = brief.parent.as_ref().filter(|_| is_overruled) {
            let warning = format!("its dependency {name} takes its chart and values from {parent}");
            release.status.warnings.push(warning);
        }
        let is_current = child.basis == brief.basis()
            && child.status.observed_generation == child.metadata.generation
            && child.metadata.delete_time.is_none();
        let state = match child.status.phase() {
            Phase::Ready | Phase::Unmanaged if is_current => continue,
            // It is only finding out how it stands, as after the loss of the store.
            Phase::Unspecified | Phase::Progressing if child.status.message.is_empty() => {
                return Err(Stop::Wait(String::new()));
            }
            Phase::Errored => ", which has failed",
            Phase::Removed => ", which is removed",
            _ => "",
        };
        return Err(Stop::Wait(format!("waiting for its dependency {name}{state}")));
    }
    Ok(())
}

/// The release that stands for a missing dependency of a direct release.
pub fn child_for(parent: &ReleaseRecord, now: SystemTime) -> Option<ReleaseRecord> {
    let missing =
        parent.status.missing_dependencies.first().filter(|_| !parent.is_from_kubernetes())?;
    let dependency = parent.spec.dependencies.iter().find(|it| name_of(it) == missing.name)?;
    let Key { namespace, name } = Key::new("", &missing.name);
    let (origin, create_time) = (Origin::Direct.into(), Some(now.into()));
    let Dependency { chart, values_json } = dependency.clone();
    Some(ReleaseRecord {
        metadata: Proto(Metadata {
            namespace,
            name,
            origin,
            generation: 1,
            create_time,
            ..Metadata::default()
        }),
        spec: Proto(ReleaseSpec { chart, values_json, ..ReleaseSpec::default() }),
        ..ReleaseRecord::default()
    })
}

/// The names along a way from the release back to itself.
fn cycle_through(release: &ReleaseRecord, releases: &Releases) -> Option<Vec<String>> {
    let start = &release.metadata.name;
    let (mut ways, mut seen) = (vec![vec![start.clone()]], HashSet::new());
    while let Some(way) = ways.pop() {
        let Some(last) = releases.get(&Key::new("", way.last()?)) else { continue };
        for next in last.record.dependency_names().filter(|it| seen.insert(it.to_string())) {
            let longer = [way.as_slice(), &[next.to_owned()]].concat();
            if next == start {
                return Some(longer);
            }
            ways.push(longer);
        }
    }
    None
}

fn name_of(dependency: &Dependency) -> &str {
    dependency.chart.as_ref().map_or("", |chart| &chart.name)
}
