//! The next step for a module, or why there is none.

use std::collections::BTreeSet;
use std::time::SystemTime;

use rackwright_proto::chart::v1::{ModuleStatus, ModuleVersion, Phase, Reason};
use rackwright_proto::meta::v1::Origin;
use rackwright_rules::chart::check_module;
use rackwright_store::reconcile::Next;

use super::watches;
use crate::cluster::Selection;
use crate::desired::Kind;
use crate::engine::{Draft, Flow, Memory, Order, Step, Stop, Variants};
use crate::images::OpenShift;
use crate::record::{self, ModuleRecord, Verdict, require_valid};
use crate::render::Subject;
use crate::{NO_CLUSTER, State};

pub fn plan(
    module: &mut ModuleRecord,
    memory: &Memory,
    state: &State,
    now: SystemTime,
) -> Next<Step> {
    let owner = module.owner();
    if module.status.observed_generation != module.metadata.generation {
        module.status.observed_generation = module.metadata.generation;
        show(&mut module.status, Verdict::new(Phase::Progressing));
    }
    let (shown, is_deleted) = (module.status.clone(), module.metadata.delete_time.is_some());
    let mut draft = Draft::new(now, &state.options, &owner, memory);
    let removed = Verdict::new(Phase::Removed);
    let outcome = match (is_deleted, &state.tools) {
        (true, Some(_)) if module.metadata.origin() != Origin::Kubernetes => {
            draft.sweep(module.metadata.generation).map(|()| removed)
        }
        (true, _) => Ok(removed),
        (false, Some(_)) => work(&mut draft, module),
        (false, None) => Err(Stop::failed(NO_CLUSTER)),
    };
    let (verdict, next) = match outcome {
        Ok(_) if is_deleted => (None, Next::Remove),
        Ok(verdict) => (Some(verdict), Next::Rest(draft.look_at)),
        Err(Stop::Wait(cause)) => (Some(Verdict::waiting(cause)), Next::Rest(draft.look_at)),
        Err(Stop::Fail(reason, cause)) => {
            (Some(Verdict::failed((reason, cause))), Next::Rest(draft.look_at))
        }
        Err(Stop::Do(step)) => (None, Next::Do(step)),
        Err(Stop::Retry) => (None, Next::Rest(draft.look_at)),
    };
    match verdict {
        Some(verdict) => show(&mut module.status, draft.trouble.map_or(verdict, Verdict::failed)),
        None => module.status = shown,
    }
    next
}

fn show(status: &mut ModuleStatus, Verdict { phase, reason, message }: Verdict) {
    (status.phase, status.reason, status.message) = (phase.into(), reason.into(), message);
}

fn work(draft: &mut Draft<'_>, module: &mut ModuleRecord) -> Flow<Verdict> {
    let ModuleRecord { metadata, spec, status, ledger } = module;
    require_valid(&spec.unreadable, &check_module(&metadata.name, spec))?;
    let reference = spec.chart.clone().unwrap_or_default();
    let chart = draft.chart(&reference, Reason::ChartFailure)?;
    status.chart_version.clone_from(&chart.version);

    let mut names = BTreeSet::new();
    for watch in &spec.watches {
        let selection = Selection {
            namespace: watch.namespace.clone(),
            name: watch.name.clone(),
            ..Selection::all(Kind::new(&watch.api_version, &watch.kind))
        };
        for object in draft.watched(selection)?.all().values() {
            names.extend(watches::versions(watch, &object.0).map_err(Stop::failed)?);
        }
    }
    let (versions, is_whole) = resolve(draft, &names)?;
    status.versions_known = is_whole;
    if versions.is_empty() {
        (status.versions, status.objects) = Default::default();
        return Err(Stop::Wait("waiting for a watched object that names a version".into()));
    }

    let (owner, values) = (draft.owner, record::object(&spec.values_json));
    let subject = Subject {
        id: owner.id.clone(),
        name: owner.name.clone(),
        namespace: owner.namespace.clone(),
        document: record::document(&spec.document_json, owner, &values),
        values,
        ..Subject::default()
    };
    let desired =
        draft.desired(subject, (&reference, &chart), Variants::Versions(versions.clone()))?;
    let progress = draft.walk(&desired, Order::Apart, ledger)?;
    if progress.is_complete() {
        // Clusters may still run what was built for a version that nobody names any more.
        let has_vanished = |image: &str| versions.iter().all(|it| it.toolkit.image != image);
        let leftovers = draft.leftovers(&desired, ledger, has_vanished)?;
        draft.prune(leftovers)?;
        draft.tidy(&desired, ledger);
    }

    let shown = |OpenShift { version, toolkit, .. }| {
        let stages = desired.stages.iter().zip(&progress.passed);
        let done = stages.filter(|(_, passed)| passed.contains(&toolkit.image));
        let done_templates: Vec<_> = done.map(|(stage, _)| stage.template.clone()).collect();
        ModuleVersion {
            complete: done_templates.len() == desired.stages.len(),
            toolkit_image: toolkit.image,
            openshift_version: version,
            kernel: toolkit.kernel,
            done_templates,
        }
    };
    status.versions = versions.into_iter().map(shown).collect();
    (status.objects, status.warnings) = (progress.shown_objects(), progress.warnings.clone());
    progress.obstacle().map_or(Ok(Verdict::new(Phase::Ready)), Err)
}

/// One for each toolkit image, and whether all names led to one. A bad name stops no other.
fn resolve(draft: &mut Draft<'_>, names: &BTreeSet<String>) -> Flow<(Vec<OpenShift>, bool)> {
    let (mut versions, mut is_whole) = (Vec::new(), true);
    for name in names {
        match draft.version(name) {
            Ok(version) => versions.push(version),
            Err(Stop::Fail(reason, cause)) => {
                draft.trouble = Some((reason, format!("the watched version {name}: {cause}")));
                is_whole = false;
            }
            Err(stop) => return Err(stop),
        }
    }
    versions.sort_by(|a, b| a.toolkit.image.cmp(&b.toolkit.image));
    versions.dedup_by(|a, b| a.toolkit.image == b.toolkit.image);
    Ok((versions, is_whole))
}
