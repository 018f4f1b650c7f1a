//! The next step for a release, or why there is none.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::SystemTime;

use rackwright_proto::chart::v1::{
    ManagementState, Phase, Reason, ReleaseSpec, ReleaseStatus, StateStatus,
};
use rackwright_rules::chart::check_release;
use rackwright_store::reconcile::Next;

use super::family::{self, Brief};
use super::fleet::{self, Fleet, Milestone};
use super::{Memory, Step};
use crate::cluster::{Feed, Live, Selection};
use crate::desired::{Desired, Kind, OWNED_LABEL, Stage};
use crate::engine::{Draft, Flow, Order, Progress, Stop, Variants};
use crate::record::{ReleaseRecord, Verdict, require_valid};
use crate::roll::{self, Driver, is_driver, is_driver_of};
use crate::{NO_CLUSTER, State, assignment};

/// Few enough that a state whose wait is met gets its turn between two batches.
const NODES_AT_ONCE: usize = 32;

struct Planner<'a> {
    draft: Draft<'a>,
    release: &'a mut ReleaseRecord,
    state: &'a State,
}

pub fn plan(
    release: &mut ReleaseRecord,
    memory: &Memory,
    state: &State,
    now: SystemTime,
) -> Next<Step> {
    // A dependency must not start on its own values only because its parent has not arrived yet.
    if release.is_from_kubernetes() && !state.is_synced.load(Ordering::Relaxed) {
        return Next::Rest(None);
    }
    let (owner, brief) = (release.owner(), Brief::of(release, &state.releases));
    let is_deleted = release.metadata.delete_time.is_some();
    if (release.status.observed_generation, &release.basis)
        != (release.metadata.generation, &brief.basis())
    {
        (release.basis, release.is_past_dependencies) = (brief.basis(), false);
        release.status.observed_generation = release.metadata.generation;
        release.digest.clear();
        // These two end in no condition, so nothing would take Progressing back.
        let phase = match release.spec.management_state() {
            ManagementState::Unmanaged | ManagementState::Removed => Phase::Unspecified,
            _ => Phase::Progressing,
        };
        show(&mut release.status, Verdict::new(phase));
    }
    release.status.parent = brief.parent.clone().unwrap_or_default();
    if is_deleted && release.status.reason() != Reason::MarkedForDeletion {
        let verdict =
            Verdict { reason: Reason::MarkedForDeletion, ..Verdict::new(Phase::Progressing) };
        show(&mut release.status, verdict);
    }
    if state.tools.is_none() {
        show(
            &mut release.status,
            Verdict::failed((Reason::FailedToDeployChart, NO_CLUSTER.into())),
        );
        return if is_deleted { Next::Remove } else { Next::Rest(None) };
    }

    let draft = Draft::new(now, &state.options, &owner, &memory.engine);
    let mut planner = Planner { draft, release, state };
    // First, since a roll goes by the cluster alone: a repository that is down holds no window open.
    let rolled = match planner.roll(&memory.roll) {
        Ok(Some(step)) => return Next::Do(Step::Roll(step)),
        Ok(None) => Ok(()),
        Err(stop) => Err(stop),
    };
    let shown = planner.release.status.clone();
    let outcome =
        rolled.and_then(|()| if is_deleted { planner.leave() } else { planner.work(&brief) });
    let Planner { draft, release, .. } = planner;
    let verdict = match outcome {
        Ok(_) if is_deleted => return Next::Remove,
        Ok(verdict) => verdict,
        Err(Stop::Wait(message)) => Verdict::waiting(message),
        Err(Stop::Fail(reason, message)) => Verdict::failed((reason, message)),
        // The status tells of waits, and not of each write on the way.
        Err(Stop::Do(step)) => {
            release.status = shown;
            return Next::Do(Step::Engine(step));
        }
        Err(Stop::Retry) => {
            release.status = shown;
            return Next::Rest(draft.look_at);
        }
    };
    if is_deleted {
        release.status.message = verdict.message;
    } else {
        show(&mut release.status, draft.trouble.map_or(verdict, Verdict::failed));
    }
    match family::child_for(release, now) {
        Some(child) if !is_deleted => Next::Do(Step::Create(child.into())),
        _ => Next::Rest(draft.look_at),
    }
}

fn show(status: &mut ReleaseStatus, Verdict { phase, reason, message }: Verdict) {
    (status.phase, status.reason, status.message) = (phase.into(), reason.into(), message);
    if reason != Reason::HandlingState {
        status.template.clear();
    }
}

impl Planner<'_> {
    fn roll(&mut self, memory: &roll::Memory) -> Flow<Option<roll::Step>> {
        let drivers = if self.release.is_managed() { self.drivers()? } else { Vec::new() };
        let hold = assignment::hold_on(self.release, self.state);
        let facts = roll::Facts {
            now: self.draft.now,
            release: &self.release.metadata.name,
            drivers: &drivers,
            nodes: &self.draft.nodes()?.all(),
            windows: &self.state.windows,
            hold: hold.as_ref(),
            timeout: self.state.options.chart_wait_timeout,
        };
        let plan = roll::plan(&mut self.release.roll, memory, &facts);
        (self.release.status.roll, self.release.answers) = (plan.status, plan.answers);
        plan.look_at.into_iter().for_each(|time| self.draft.look_by(time));
        Ok(plan.step)
    }

    fn daemon_sets(&mut self) -> Flow<Arc<Feed<Live>>> {
        self.draft.objects(Selection::labelled(&Kind::new("apps/v1", "DaemonSet"), OWNED_LABEL))
    }

    fn drivers(&mut self) -> Flow<Vec<Driver>> {
        let sets = self.daemon_sets()?.all();
        let mut drivers = Vec::new();
        for set in sets.values().filter(|it| is_driver_of(&self.release.metadata.name, it)) {
            let is_retiring = self.release.ledger.retiring.contains(set.uid());
            drivers.push(Driver { pods: self.draft.pods_of(set)?, set: set.clone(), is_retiring });
        }
        Ok(drivers)
    }

    fn leave(&mut self) -> Flow<Verdict> {
        let feed = self.draft.nodes()?;
        let nodes = feed.all();
        self.draft
            .act(fleet::unlabelling(&self.release.metadata.name, &nodes, &feed), NODES_AT_ONCE)?;
        // What comes from Kubernetes is collected there, or orphaned if the user asked for that.
        let is_unmanaged = self.release.spec.management_state() == ManagementState::Unmanaged;
        if !self.release.is_from_kubernetes() && !is_unmanaged {
            self.draft.sweep(self.release.metadata.generation)?;
        }
        Ok(Verdict::new(Phase::Removed))
    }

    fn work(&mut self, brief: &Brief) -> Flow<Verdict> {
        let Self { draft, release, state } = self;
        let status = &mut *release.status;
        (status.warnings, status.missing_dependencies) = (Vec::new(), Vec::new());
        require_valid(&release.spec.unreadable, &[])?;
        match release.spec.management_state() {
            ManagementState::Unmanaged => return Ok(Verdict::new(Phase::Unmanaged)),
            ManagementState::Removed => {
                draft.sweep(release.metadata.generation)?;
                (release.ledger, status.objects, status.states) = Default::default();
                return Ok(Verdict::new(Phase::Removed));
            }
            _ => require_valid("", &check_release(&release.metadata.name, &release.spec))?,
        }
        require_literal(&release.spec)?;

        let feed = draft.nodes()?;
        let nodes = feed.all();
        let fleet = Fleet::of(&nodes, &release.spec.node_selector);
        draft.act(fleet.relabelling(&feed), NODES_AT_ONCE)?;
        let chart = draft.chart(&brief.chart, Reason::ChartFailure)?;
        status.chart_version.clone_from(&chart.version);
        family::accept_dependencies(draft, release, &state.releases)?;
        // A dependency that falls back, as when a node is down, stops no repair and no new kernel.
        let setback = match family::await_dependencies(draft, release, &state.releases) {
            Err(Stop::Wait(cause)) if release.is_past_dependencies => Some(cause),
            awaited => awaited.map(|()| None)?,
        };
        release.is_past_dependencies = true;
        release.status.kernels = fleet.uses();
        if release.status.kernels.is_empty() {
            return Err(Stop::failed(fleet.why_empty(&release.spec.node_selector)));
        }
        let variants = Variants::Kernels(fleet.kernels());
        let desired = draft.desired(brief.subject(release), (&brief.chart, &chart), variants)?;
        if release.digest != desired.edition {
            release.digest.clear();
        }
        let progress = draft.walk(&desired, Order::Together, &mut release.ledger)?;
        // A node gets all its drivers in one window, so none may wait for another's rollout to end.
        if !release.spec.rollout.is_empty() && !progress.is_complete() {
            draft.walk(&desired.through_drivers(), Order::PastRolls, &mut release.ledger)?;
        }
        let pruned =
            if setback.is_none() { self.prune(&desired, &progress, &fleet) } else { Ok(()) };

        let milestones = self.milestones(desired.stages.iter().take(progress.stages_done))?;
        let is_affine = desired.objects().any(|it| !it.variant.is_empty());
        self.draft.act(fleet.labelling(milestones, is_affine, &feed), NODES_AT_ONCE)?;
        pruned?;
        let verdict = self.judge(&desired, &progress);
        Ok(setback.filter(|_| verdict.phase == Phase::Ready).map_or(verdict, Verdict::waiting))
    }

    fn milestones<'s>(&mut self, done: impl Iterator<Item = &'s Stage>) -> Flow<Vec<Milestone>> {
        let (all, mut milestones) = (self.daemon_sets()?, Vec::new());
        for stage in done {
            let Some(label) = fleet::state_label(&self.release.metadata.name, &stage.template)
            else {
                continue;
            };
            let objects = stage.lanes.iter().flat_map(|lane| &lane.objects);
            let awaited = objects.filter(|it| it.is_awaited && it.id.kind.is("apps", "DaemonSet"));
            let mut sets = Vec::new();
            for set in awaited.filter_map(|it| all.get(&it.id.namespace, &it.id.name)) {
                sets.push(Driver { pods: self.draft.pods_of(&set)?, set, is_retiring: false });
            }
            milestones.push(Milestone { label, sets });
        }
        Ok(milestones)
    }

    /// A driver that still serves nodes is retired in their windows first. That begins as soon as
    /// its successor is applied, which may not become ready beside it.
    fn prune(&mut self, desired: &Desired, progress: &Progress, fleet: &Fleet<'_>) -> Flow<()> {
        let ledger = &self.release.ledger;
        let mut leftovers = self.draft.leftovers(desired, ledger, |it| fleet.is_set_aside(it))?;
        if self.draft.trouble.is_some() {
            return Ok(());
        }
        // It stands while a new kernel waits for its driver.
        if progress.has_its_drivers {
            self.release.digest.clone_from(&desired.edition);
        }
        let is_applied = !self.release.digest.is_empty();
        let retiring = leftovers.iter().filter(|it| is_driver(&it.live) && is_applied);
        let retiring = retiring.map(|it| it.live.uid().to_owned()).collect();
        self.release.ledger.retiring = retiring;
        let nodes = self.draft.nodes()?.all();
        // What an old driver uses, such as its account, stays for as long as it does.
        if !progress.is_complete()
            || self.drivers()?.iter().any(|it| it.is_retiring && it.is_in_use(&nodes))
        {
            return Ok(());
        }
        leftovers.sort_by_key(|it| !is_driver(&it.live));
        self.draft.prune(leftovers)?;
        self.draft.tidy(desired, &mut self.release.ledger);
        Ok(())
    }

    fn judge(&mut self, desired: &Desired, progress: &Progress) -> Verdict {
        let status = &mut *self.release.status;
        status.objects = progress.shown_objects();
        status.warnings.extend(progress.warnings.iter().cloned());
        if desired.is_empty() {
            status
                .warnings
                .push("its chart renders no object but CRDs or hooks, so nothing is pruned".into());
        }
        let states = desired.stages.iter().enumerate().filter(|(_, it)| !it.template.is_empty());
        status.states = states
            .map(|(place, it)| StateStatus {
                template: it.template.clone(),
                done: place < progress.stages_done,
            })
            .collect();
        let current = desired.stages.get(progress.stages_done);
        status.template = current.map(|it| it.template.clone()).unwrap_or_default();

        let roll = status.roll.as_ref();
        let message = match (progress.obstacle(), roll) {
            (Some(Stop::Fail(reason, cause)), _) => return Verdict::failed((reason, cause)),
            (_, Some(roll)) if roll.halted => {
                return Verdict::failed((Reason::FailedToDeployChart, roll.message.clone()));
            }
            (_, Some(roll)) if roll.outdated_nodes > 0 => roll.message.clone(),
            (Some(Stop::Wait(cause)), _) => cause,
            _ if progress.is_complete() => return Verdict::new(Phase::Ready),
            _ => String::new(),
        };
        let reason =
            if status.template.is_empty() { Reason::Unspecified } else { Reason::HandlingState };
        Verdict { reason, ..Verdict::waiting(message) }
    }
}

/// The values that a fragment would read come from the namespace and the selected nodes.
pub fn require_literal(spec: &ReleaseSpec) -> Flow<()> {
    let selector = spec.node_selector.iter().flat_map(|(key, value)| [key, value]);
    let mut texts = selector.map(|it| ("nodeSelector", it)).chain([("namespace", &spec.namespace)]);
    match texts.find(|(_, text)| text.contains("{{")) {
        Some((field, _)) => {
            Err(Stop::failed(format!("spec.{field} may hold no template fragment")))
        }
        None => Ok(()),
    }
}
