//! An assignment's course: checked on a new reading, its images fetched, and then handed to a visit.
//!
//! Its flashes and settings go the way of the host's own, and share their boots. They are marked, so
//! that they stay out of what the host's own intents show.

use std::ops::ControlFlow::{Break, Continue};

use humantime::format_duration;
use rackwright_claims::ClaimSight;
use rackwright_mesh::status::bounded;
use rackwright_proto::change::v1::{AssignmentState, AssignmentStatus, Disruption};
use rackwright_proto::firmware::v1::Update;
use rackwright_proto::maintenance::v1::ClaimState;
use rackwright_proto::owner_for_rollout;
use rackwright_store::reconcile::Next;
use rackwright_store::{Known, Proto};

use super::Flow;
use super::assess::Assessment;
use super::draft::Draft;
use crate::assignment::AssignmentRecord;
use crate::peers::{NAME, Phase};
use crate::record::{Assigned, Flash, Order, Progress, Stage, Visit};
use crate::step::Step;

const DENIED: &str = "its claim was denied";

impl<'a> Draft<'a> {
    fn assignment(&self) -> Option<&'a AssignmentRecord> {
        self.facts.assignment.filter(|it| it.spec.host_uid == self.record.metadata.uid)
    }

    pub fn progress(&self) -> Option<&Progress> {
        let (assigned, assignment) = (self.record.assigned.as_ref()?, self.assignment()?);
        (assigned.work_id == assignment.work_id).then_some(&assigned.progress)
    }

    pub fn move_assignment(&mut self, progress: Progress) {
        if let Some(assigned) = &mut self.record.assigned {
            assigned.progress = progress;
        }
    }

    /// The assignment, if its work may be done in the visit under way, or in one yet to begin.
    pub fn served_assignment(&self) -> Option<&'a AssignmentRecord> {
        let is_served = matches!(self.progress(), Some(Progress::Accepted | Progress::Begun))
            && self.record.visit.as_deref().map_or(!self.is_in_other_window(), Visit::is_assigned);
        self.assignment().filter(|_| is_served)
    }

    /// Such a claim may get a window that the rollout has not asked for, and in which nobody drains
    /// the node, counts a failure or heeds a pause.
    fn claim_ignores_rollout(&self) -> bool {
        let leader = self.assignment().map(|it| owner_for_rollout(&it.spec.rollout));
        let ignores =
            |(claim, leader): (&ClaimSight, _)| !claim.spec.expected_owners.contains(&leader);
        self.progress() == Some(&Progress::Accepted)
            && self.facts.claim.present().zip(leader).is_some_and(ignores)
    }

    fn is_in_other_window(&self) -> bool {
        self.facts.claim.present().is_some_and(ClaimSight::has_window)
            && self.claim_ignores_rollout()
    }

    /// An assignment that goes takes its failures along, but for a flash that may still be running.
    pub fn follow_assignment(&mut self) {
        let work_id = self.assignment().map(|it| &it.work_id);
        if self.record.assigned.as_ref().map(|it| &it.work_id) == work_id {
            return;
        }
        self.record.halt.take_if(|halt| halt.assigned && !halt.forbids_reboot);
        self.keep_assigned_flashes(|_| false);
        self.record.flashes.iter_mut().for_each(|it| it.left_over = it.assigned);
        self.record.assigned = work_id.map(|work_id| {
            Box::new(Assigned {
                work_id: work_id.clone(),
                progress: Progress::Unread,
                since: self.facts.now,
                fetched: Vec::new(),
                status: Proto::default(),
            })
        });
    }

    fn keep_assigned_flashes(&mut self, is_wanted: impl Fn(&Flash) -> bool) {
        let may_be_flashing = self.record.forbids_reboot();
        self.record.flashes.retain(|it| {
            !it.assigned
                || it.is_in_flight()
                || it.stage == Stage::Failed && may_be_flashing
                || is_wanted(it)
        });
    }

    pub fn judge_assignment(&mut self) {
        self.assessment = Assessment::default();
        let Some(assignment) = self.assignment() else {
            return self.keep_assigned_flashes(|_| false);
        };
        // What was watched in vain for an earlier assignment has cost this one no try.
        self.keep_assigned_flashes(|it| {
            !(it.left_over && it.is_adopted() && it.stage == Stage::Failed)
        });
        if self.progress().is_some_and(Progress::is_open) {
            for update in &assignment.spec.updates {
                self.spare_own_flash(update);
            }
            self.assessment = self.assess(&assignment.spec);
            self.weigh_assignment(assignment);
        }
        let goes_on = self.progress().is_some_and(Progress::is_open) && self.refusals().is_empty();
        self.keep_assigned_flashes(|flash| {
            assignment.spec.updates.contains(&flash.update)
                && (goes_on || matches!(flash.stage, Stage::Done | Stage::Failed))
        });
        if goes_on {
            self.add_assigned_flashes(|_| {});
        }
    }

    /// A component that runs the assigned image has no need of it from the host's own intent.
    pub fn spare_own_flash(&mut self, assigned: &Update) {
        let is_same = |it: &Flash| {
            it.is_of(assigned) && it.update.version.is_empty()
                || it.update.component == assigned.component
                    && it.update.version == assigned.version
        };
        let is_due = |it: &Flash| !it.assigned && matches!(it.stage, Stage::Due | Stage::Announced);
        let own = self.record.flashes.iter().position(|it| is_due(it) && is_same(it));
        if let Some(index) = own.filter(|_| self.record.runs(assigned)) {
            self.finish_flash(index);
        }
    }

    fn add_assigned_flashes(&mut self, adjust: impl Fn(&mut Flash)) {
        let flashes = &mut self.record.flashes;
        for update in &self.assessment.updates {
            if !flashes.iter().any(|it| it.assigned && it.update.component == update.component) {
                let mut flash =
                    Flash { assigned: true, ..Flash::new(update, Stage::Due, self.facts.now) };
                adjust(&mut flash);
                flashes.push(flash);
            }
        }
        self.sort_flashes();
    }

    fn weigh_assignment(&mut self, assignment: &AssignmentRecord) {
        let (found, record) = (&self.assessment, &self.record);
        let has_begun = self.progress() == Some(&Progress::Begun);
        let concerns_it = |flash: &Flash| {
            flash.assigned
                || assignment.spec.updates.iter().any(|it| it.component == flash.update.component)
        };
        let is_in_flight = record.flashes.iter().any(|it| it.is_in_flight() && concerns_it(it))
            || has_begun && self.has_settings_in_flight();
        // One that may still be running was left by an earlier assignment.
        let lacks_image = !record.forbids_reboot()
            && record.flashes.iter().any(|it| it.assigned && it.stage == Stage::Failed);
        let is_fresh = record.assigned.as_ref().and_then(|it| self.look_after(it.since)).is_some();

        let next = match record.stoppage() {
            _ if found.conflicts.is_empty() && found.is_met() && !is_in_flight => {
                is_fresh.then_some(Progress::Done)
            }
            Some(cause) if has_begun || lacks_image => Some(Progress::Failed(cause)),
            _ if !has_begun => (!self.refusals().is_empty()).then_some(Progress::Checking),
            _ if !found.conflicts.is_empty() => Some(Progress::Failed(found.conflicts.join("; "))),
            _ if self.is_denied() => Some(Progress::Failed(DENIED.into())),
            // A BMC in the middle of an update may list anything.
            _ => (!is_in_flight && !found.problems.is_empty())
                .then(|| Progress::Failed(found.problems.join("; "))),
        };
        if let Some(progress) = next {
            self.move_assignment(progress);
        }
    }

    fn is_denied(&self) -> bool {
        self.facts.claim.present().is_some_and(|claim| claim.state == ClaimState::Denied)
    }

    /// Why an assignment that has not begun cannot be done.
    pub fn refusals(&self) -> Vec<String> {
        if self.progress() == Some(&Progress::Begun) {
            return Vec::new();
        }
        let found = &self.assessment;
        let mut causes = [&found.conflicts[..], &found.problems].concat();
        if !found.is_met() {
            let stoppage = self.record.stoppage();
            causes
                .extend(stoppage.map(|cause| format!("earlier firmware work has failed: {cause}")));
            // Once it is accepted, the host's passing troubles are waited out.
            causes
                .extend(self.unfitness().filter(|_| self.progress() != Some(&Progress::Accepted)));
        }
        causes
    }

    /// Nothing more is begun on a version that may have gone back. A BMC that cannot be read is left
    /// to the waits that have a deadline.
    pub fn clear_doubt(&mut self) -> Flow {
        if !self.assessment.is_in_doubt || !self.trouble_with(&self.read_step()).is_empty() {
            return Continue(());
        }
        self.say("checking a version that seems to have gone back");
        let since = self.facts.memory.versions_since.map(|(_, since)| since);
        self.take(self.read_step(), since.unwrap_or(self.facts.now))
    }

    /// Does what needs no visit. Returns whether something moved on.
    pub fn prepare_assignment(&mut self) -> Flow<bool> {
        let Some((assignment, assigned)) = self.assignment().zip(self.record.assigned.clone())
        else {
            return Continue(false);
        };
        let is_unread = assigned.progress == Progress::Unread;
        let awaits_proof = assigned.progress.is_open()
            && self.assessment.is_met()
            && self.assessment.conflicts.is_empty();
        if (is_unread || awaits_proof) && self.look_after(assigned.since).is_none() {
            if self.host.inaccessible.is_some() {
                return Continue(false);
            }
            return self.take(self.read_step(), assigned.since);
        }
        if is_unread {
            let is_inherited = self.record.visit.as_ref().is_some_and(|visit| visit.inherited);
            self.move_assignment(Progress::Checking);
            if assignment.may_have_begun || is_inherited {
                self.observe_only(assignment);
            }
            return Continue(true);
        }
        if assigned.progress != Progress::Checking || !self.refusals().is_empty() {
            return Continue(false);
        }
        let is_unfetched = |it: &Flash| {
            it.assigned
                && it.stage == Stage::Due
                && !assigned.fetched.contains(&it.update.component)
        };
        match self.record.flashes.iter().position(is_unfetched) {
            Some(index) => self.fetch_ahead(index)?,
            None => self.move_assignment(Progress::Accepted),
        }
        Continue(true)
    }

    /// Any image that does not run yet may be with the BMC already, so none is sent.
    fn observe_only(&mut self, assignment: &'a AssignmentRecord) {
        self.move_assignment(Progress::Begun);
        self.assessment = self.assess(&assignment.spec);
        let known = self.record.clone();
        self.add_assigned_flashes(|flash| {
            let version_before = known.version_of(&flash.update.component).unwrap_or_default();
            flash.order = Some(Order { version_before: version_before.into(), ..Order::default() });
            flash.stage = Stage::Running;
        });
    }

    /// An image that cannot be had should cost no drain.
    fn fetch_ahead(&mut self, index: usize) -> Flow {
        let (flash, allowed) =
            (self.record.flashes[index].clone(), self.facts.options.flash_timeout);
        let component = &flash.update.component;
        if self.image_of(&flash).is_some() {
            self.record.flashes[index].failures = 0;
            self.record.assigned.iter_mut().for_each(|it| it.fetched.push(component.clone()));
            return Continue(());
        }
        let step = Step::Fetch(flash.update.0.clone());
        let activity = format!("fetching the {component} image{}", self.trouble_with(&step));
        self.allow(&activity, flash.since, allowed);
        if self.is_hopeless(&step) {
            let cause = format!("gave up after {} of {activity}", format_duration(allowed));
            self.give_up(index, &cause);
            return Continue(());
        }
        match self.next_try(&flash) {
            Some(time) => Break(Next::Wait(time)),
            None => self.take(step, flash.since),
        }
    }

    pub fn show_assignment(&mut self) {
        let Some(assigned) = &self.record.assigned else { return };
        let (state, message) = self.standing(assigned);
        let mut status = AssignmentStatus { message: bounded(message), ..Default::default() };
        status.set_state(state);
        if matches!(state, AssignmentState::Claimed | AssignmentState::Working)
            && self.host.phase == Phase::Installed
        {
            status.claim_owners.push(NAME.into());
            status.set_disruption(Disruption::Reboot);
        }
        self.record.assigned.iter_mut().for_each(|it| it.status = Proto(status.clone()));
    }

    fn standing(&self, assigned: &Assigned) -> (AssignmentState, String) {
        use AssignmentState::*;
        let (last, activity) = (assigned.status.state(), self.record.shown.activity.clone());
        let visit = self.record.visit.as_ref();
        let is_at_work = visit.is_some_and(|visit| visit.is_assigned() && !visit.inherited)
            || self.record.flashes.iter().any(|it| it.assigned && it.is_active());
        let is_claimed = match &self.facts.claim {
            Known::Present(claim) => claim.is_queued() || claim.has_window(),
            Known::Absent => false,
            Known::Unknown => last == Claimed,
        };
        match &assigned.progress {
            Progress::Done => (Done, String::new()),
            // What the BMC has taken is followed to its end first.
            Progress::Failed(_) | Progress::Begun if is_at_work && last != Failed => {
                (Working, activity)
            }
            Progress::Failed(cause) => (Failed, cause.clone()),
            Progress::Unread | Progress::Checking if visit.is_some_and(|it| !it.inherited) => {
                (Unspecified, format!("waiting for earlier firmware work: {activity}"))
            }
            Progress::Unread => {
                let trouble = self.trouble_with(&self.read_step());
                let waited_for = assigned.since.max(self.facts.started);
                let is_overdue = !trouble.is_empty()
                    && self.facts.now >= waited_for + self.facts.options.verify_timeout;
                let cause = match self.host.inaccessible {
                    Some(_) => self.unfitness(),
                    None => is_overdue.then(|| format!("the BMC cannot be read{trouble}")),
                };
                let may_have_begun = self.assignment().is_some_and(|it| it.may_have_begun);
                match cause {
                    Some(cause) if !may_have_begun => (Refused, cause),
                    cause => (Unspecified, cause.unwrap_or(format!("reading the BMC{trouble}"))),
                }
            }
            Progress::Checking => match self.refusals() {
                causes if causes.is_empty() => (Unspecified, activity),
                causes => (Refused, causes.join("; ")),
            },
            _ if self.is_denied() => (Refused, DENIED.into()),
            _ if self.is_in_other_window() => {
                (Unspecified, "waiting for the end of a window that is not the rollout's".into())
            }
            _ if is_claimed && !self.claim_ignores_rollout() => {
                (Claimed, "waiting for a window that reboots".into())
            }
            _ => {
                let filing = || format!("filing its claim{}", self.trouble_with(&self.filing()));
                (Unspecified, self.unfitness().unwrap_or_else(filing))
            }
        }
    }
}
