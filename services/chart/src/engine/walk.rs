//! Through the wanted objects in order: which to apply now, and which to wait for.
//!
//! An object that is not ready holds back what follows it. What has already been applied in its
//! present form is still repaired, so a node that is down does not stop the repair of drift.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use kube::ResourceExt;
use rackwright_mesh::status::bounded;
use rackwright_proto::chart::v1::{ObjectState, ObjectStatus};

use super::draft::Turn;
use super::ledger::{Entry, Run};
use super::ready::{Readiness, runs_once};
use super::{Action, Draft, Flow, Ledger, Progress, Step, Stop};
use crate::cluster::{Feed, Live, Selection};
use crate::desired::{Desired, HASH_ANNOTATION, ObjectId, Wanted};

#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    /// A stage begins when the one before is done for all variants. But an object that has been
    /// ready holds back no other variant, so a node that is down or a long roll stops no new kernel.
    Together,
    /// Like `Together`, but a driver that only waits for its windows holds nothing back.
    PastRolls,
    /// Each variant goes through the stages by itself.
    Apart,
}

#[derive(Clone, PartialEq)]
enum Standing {
    Pending,
    Skipped,
    Applied(Readiness),
}

struct Walk<'a, 'b> {
    draft: &'a mut Draft<'b>,
    desired: &'a Desired,
    ledger: &'a mut Ledger,
    actions: Vec<Action>,
    /// Something is about to be tried again, so what is seen now is not worth a status.
    is_unsettled: bool,
}

impl Draft<'_> {
    /// Goes on only when there is nothing to do but wait.
    pub fn walk(&mut self, desired: &Desired, order: Order, ledger: &mut Ledger) -> Flow<Progress> {
        let mut walk =
            Walk { draft: self, desired, ledger, actions: Vec::new(), is_unsettled: false };
        let progress = walk.stages(order)?;
        match walk {
            Walk { actions, .. } if !actions.is_empty() => Err(Stop::Do(Step::Act(actions))),
            Walk { is_unsettled: true, .. } => Err(Stop::Retry),
            _ => Ok(progress),
        }
    }
}

impl Walk<'_, '_> {
    fn stages(&mut self, order: Order) -> Flow<Progress> {
        let mut progress = Progress { has_its_drivers: true, ..Progress::default() };
        let mut standings = HashMap::<&ObjectId, Standing>::new();
        let (mut held, mut shown) = (HashSet::new(), HashSet::new());
        let mut awaits_something_new = false;
        for stage in &self.desired.stages {
            let are_all_held = order != Order::Apart && awaits_something_new;
            let is_shared_held = order != Order::Apart && !held.is_empty();
            let mut passed = HashSet::new();
            for lane in &stage.lanes {
                let mut is_held = are_all_held
                    || held.contains(&lane.variant)
                    || (is_shared_held && lane.variant.is_empty());
                for wanted in &lane.objects {
                    if standings.get(&wanted.id).is_none_or(|it| *it == Standing::Pending) {
                        standings.insert(&wanted.id, self.visit(wanted, is_held)?);
                    }
                    let is_met = match standings.get(&wanted.id) {
                        Some(Standing::Skipped | Standing::Applied(Readiness::Ready)) => true,
                        Some(Standing::Applied(Readiness::Rolling(_))) => order == Order::PastRolls,
                        _ => false,
                    };
                    is_held |= !is_met;
                    awaits_something_new |= !is_met && !self.has_been_ready(wanted);
                }
                if is_held {
                    held.insert(&lane.variant)
                } else {
                    passed.insert(lane.variant.clone())
                };
            }
            progress.stages_done += usize::from(held.is_empty());
            progress.passed.push(passed);
            for wanted in stage.lanes.iter().flat_map(|lane| &lane.objects) {
                if shown.insert(&wanted.id) {
                    self.show(wanted, &stage.template, standings.get(&wanted.id), &mut progress);
                }
            }
        }
        Ok(progress)
    }

    /// One that all variants share counts only in its present form.
    fn has_been_ready(&self, wanted: &Wanted) -> bool {
        self.ledger.entries.get(&Ledger::key(&wanted.id)).is_some_and(|it| {
            it.ready_digest == wanted.digest
                || !(it.ready_digest.is_empty() || wanted.variant.is_empty())
        })
    }

    fn visit(&mut self, wanted: &Arc<Wanted>, is_held: bool) -> Flow<Standing> {
        let entry = self.ledger.entries.get(&Ledger::key(&wanted.id));
        if is_held && entry.is_none_or(|it| it.digest != wanted.digest) {
            return Ok(Standing::Pending);
        }
        let readiness = match self.tend(wanted) {
            Ok(None) => return Ok(Standing::Skipped),
            Ok(Some(readiness)) => readiness,
            Err(Stop::Do(step)) => return Err(Stop::Do(step)),
            Err(Stop::Fail(_, cause)) => Readiness::Failed(cause),
            Err(Stop::Wait(cause)) => Readiness::Waiting(cause),
            Err(Stop::Retry) => {
                self.is_unsettled = true;
                Readiness::Waiting("it is being applied".into())
            }
        };
        Ok(Standing::Applied(self.with_deadline(wanted, readiness)))
    }

    /// `None` for a build that is not needed.
    fn tend(&mut self, wanted: &Arc<Wanted>) -> Flow<Option<Readiness>> {
        let ObjectId { kind, namespace, name } = &wanted.id;
        let selection = Selection::labelled(kind, self.draft.owner.label);
        if kind.kind == "BuildConfig" && wanted.vendor.is_some() && !self.is_pull_failing(wanted)? {
            let feed = self.draft.objects_if_served(selection.clone())?;
            if feed.and_then(|it| it.get(namespace, name)).is_none() {
                return Ok(None);
            }
        }
        let feed = self.draft.objects(selection)?;
        self.ledger.kinds.insert(kind.clone());
        let key = Ledger::key(&wanted.id);
        let entry = self.ledger.entries.get(&key).cloned();
        let live = feed.get(namespace, name);
        if entry.as_ref().is_some_and(|entry| has_had_its_run(wanted, entry, live.is_some())) {
            return Ok(Some(Readiness::Ready));
        }
        let Some(live) = live else { return self.apply(wanted, feed) };
        if live.is_terminating() {
            return Ok(Some(Readiness::Waiting("its predecessor is being deleted".into())));
        }
        let matters = wanted.is_awaited || wanted.is_driver || runs_once(wanted);
        let own = if matters { self.draft.readiness(wanted, &live) } else { Ok(Readiness::Ready) };
        let is_as_applied = entry
            .as_ref()
            .is_some_and(|it| it.digest == wanted.digest && it.fingerprint == live.fingerprint);
        let is_spent_hook = wanted.is_hook
            && (matches!(own, Ok(Readiness::Ready))
                || live.annotation(HASH_ANNOTATION) == Some(&wanted.digest));
        if !is_as_applied && !is_spent_hook {
            return self.apply(wanted, feed);
        }
        let own = own?;
        if wanted.is_hook || runs_once(wanted) {
            let begun = || Entry { digest: wanted.digest.clone(), ..Entry::default() };
            self.ledger.entries.entry(key).or_insert_with(begun).run = match own {
                Readiness::Ready => Run::Succeeded,
                Readiness::Failed(_) => Run::Failed,
                _ => Run::Begun,
            };
        }
        // Watching the pods of every workload also serves the metrics.
        let pods = if kind.group() == "apps" { self.draft.pods_of(&live)? } else { Vec::new() };
        let holds_back = match own {
            Readiness::Ready => false,
            Readiness::Rolling(_) => true,
            _ => wanted.is_awaited || (wanted.is_driver && pods.iter().any(|it| it.cannot_pull)),
        };
        if holds_back {
            return Ok(Some(own));
        }
        self.logs(wanted, &live).map(Some)
    }

    fn apply<T>(&mut self, wanted: &Arc<Wanted>, feed: Arc<Feed<Live>>) -> Flow<T> {
        let action = Action::Apply(wanted.clone(), feed);
        match self.draft.turn(&action) {
            Turn::Now => self.actions.push(action),
            Turn::Later { failure: Some(cause) } => return Err(Stop::failed(cause)),
            Turn::Later { failure: None } => {}
        }
        Err(Stop::Retry)
    }

    /// Whether a driver whose image this would build cannot pull it.
    fn is_pull_failing(&mut self, build: &Wanted) -> Flow<bool> {
        let is_paired = |it: &Wanted| {
            let is_shared = it.variant.is_empty() || build.variant.is_empty();
            it.is_driver && it.vendor == build.vendor && (is_shared || it.variant == build.variant)
        };
        for driver in self.desired.objects().filter(|it| is_paired(it)) {
            let ObjectId { kind, namespace, name } = &driver.id;
            let sets = self.draft.objects(Selection::labelled(kind, self.draft.owner.label))?;
            if let Some(set) = sets.get(namespace, name)
                && self.draft.pods_of(&set)?.iter().any(|pod| pod.cannot_pull)
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn logs(&mut self, wanted: &Arc<Wanted>, live: &Live) -> Flow<Readiness> {
        let (Some(pattern), Some(app)) = (&wanted.log_pattern, live.object.labels().get("app"))
        else {
            return Ok(Readiness::Ready);
        };
        let mut readiness = Readiness::Ready;
        let pods = self.draft.pods(&wanted.id.namespace)?.all();
        for pod in
            pods.values().filter(|it| it.labels.get("app") == Some(app) && !it.is_terminating)
        {
            let action = Action::ReadLog(wanted.clone(), pod.clone());
            if self.draft.memory.matched_logs.contains(&action.key()) {
                continue;
            }
            let cause = match self.draft.turn(&action) {
                Turn::Now => {
                    self.actions.push(action);
                    None
                }
                Turn::Later { failure } => failure,
            };
            let name = &pod.name;
            let unmatched = || format!("the log of its pod {name} does not end with {pattern}");
            readiness = Readiness::Waiting(cause.unwrap_or_else(unmatched));
        }
        Ok(readiness)
    }

    fn with_deadline(&mut self, wanted: &Wanted, readiness: Readiness) -> Readiness {
        let Some(entry) = self.ledger.entries.get_mut(&Ledger::key(&wanted.id)) else {
            return readiness;
        };
        if readiness == Readiness::Ready {
            entry.ready_digest.clone_from(&wanted.digest);
        }
        let Readiness::Waiting(cause) = &readiness else {
            entry.waiting_since = None;
            return readiness;
        };
        let patience: Duration =
            wanted.wait_timeout.unwrap_or(self.draft.options.chart_wait_timeout);
        let deadline = *entry.waiting_since.get_or_insert(self.draft.now) + patience;
        if deadline <= self.draft.now {
            let patience = humantime::format_duration(patience);
            return Readiness::Failed(format!("it is not ready after {patience}: {cause}"));
        }
        self.draft.look_by(deadline);
        readiness
    }

    fn show(
        &self,
        wanted: &Wanted,
        template: &str,
        standing: Option<&Standing>,
        progress: &mut Progress,
    ) {
        let ObjectId { kind, namespace, name } = wanted.id.clone();
        let (state, message) = match standing.cloned() {
            None | Some(Standing::Pending) => (ObjectState::Pending, String::new()),
            Some(Standing::Skipped) => (ObjectState::Skipped, String::new()),
            Some(Standing::Applied(Readiness::Ready)) => (ObjectState::Ready, String::new()),
            Some(Standing::Applied(Readiness::Failed(cause))) => (ObjectState::Failed, cause),
            Some(Standing::Applied(Readiness::Waiting(cause) | Readiness::Rolling(cause))) => {
                (ObjectState::Waiting, cause)
            }
        };
        let entry = self.ledger.entries.get(&Ledger::key(&wanted.id));
        progress.has_its_drivers &=
            !wanted.is_driver || entry.is_some_and(|it| it.digest == wanted.digest);
        if let Some(caveat) = entry.and_then(|it| it.caveat.as_ref()) {
            progress.warnings.push(format!("{} {caveat}", wanted.id));
        }
        let feed =
            self.draft.memory.objects.get(&Selection::labelled(&kind, self.draft.owner.label));
        let is_namespaced = feed.and_then(|it| it.value(&())).is_none_or(|it| it.is_namespaced());
        progress.objects.push(ObjectStatus {
            api_version: kind.api_version,
            kind: kind.kind,
            namespace: if is_namespaced { namespace } else { String::new() },
            name,
            template: template.into(),
            variant: wanted.variant.clone(),
            state: state.into(),
            message: bounded(message),
        });
    }
}

/// A hook runs once for its release, and a Job once for each form of it.
fn has_had_its_run(wanted: &Wanted, entry: &Entry, exists: bool) -> bool {
    // Such a Job can be gone before it was ever seen complete.
    let clears_itself = !wanted.body["spec"]["ttlSecondsAfterFinished"].is_null();
    let has_run =
        entry.run == Run::Succeeded || (entry.run == Run::Begun && clears_itself && !exists);
    has_run && (wanted.is_hook || (runs_once(wanted) && !exists && entry.digest == wanted.digest))
}
