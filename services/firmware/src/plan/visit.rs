//! A host's stay at the gate: when it begins, the order of its work, its boots, and its end.

use std::ops::ControlFlow::Continue;
use std::time::{Duration, SystemTime};

use humantime::format_duration;
use rackwright_claims::ClaimSight;
use rackwright_proto::inventory::v1::{GateState, Occasion};
use rackwright_proto::maintenance::v1::ClaimState;
use rackwright_store::Known;

use super::Flow;
use super::draft::Draft;
use crate::peers::Phase;
use crate::record::{
    ASSIGNED_PASSAGE, AttemptStage, Boot, Flash, Halt, Progress, Stage, Venue, Visit,
};

/// As many as a maintenance window allows.
const MOST_BOOTS: u32 = 4;

/// A window that ends without its reboot also has its owners verify, but is no place to work.
fn has_turn(claim: &ClaimSight) -> bool {
    claim.state == ClaimState::Working || claim.state == ClaimState::Verifying && claim.reboots > 0
}

fn is_in_window(claim: &ClaimSight) -> bool {
    has_turn(claim) || claim.state == ClaimState::Waiting
}

impl Draft<'_> {
    pub fn has_settings_in_flight(&self) -> bool {
        let stage = self.record.attempt.as_ref().map(|attempt| &attempt.stage);
        matches!(stage, Some(AttemptStage::Staged | AttemptStage::Verifying))
    }

    fn has_work_in_flight(&self) -> bool {
        self.record.flashes.iter().any(Flash::is_in_flight) || self.has_settings_in_flight()
    }

    /// A user's reboot begins no assigned work, but applies whatever the BMC holds.
    fn has_work_at(&self, venue: Venue) -> bool {
        self.has_work()
            && (venue != Venue::PowerOn
                || self.has_work_in_flight()
                || self.record.own_flashes().any(|flash| self.may_start(flash))
                || self.may_stage_settings() && self.own_due_drift().next().is_some())
    }

    pub fn has_work(&self) -> bool {
        self.record.halt.is_none()
            && (self.has_work_in_flight()
                || self.next_flash().is_some()
                || self.may_stage_settings())
    }

    /// Begins a visit if there is work and an occasion, and otherwise lets the host pass.
    pub fn consider_visit(&mut self) -> Flow {
        let (host, claim) = (self.host, self.facts.claim.present());
        // A hold without a visit is one that a lost store has left behind.
        let is_orphaned = host.gate.state() == GateState::Held
            && self.record.flashes.iter().any(Flash::is_active);
        let question =
            (host.gate.state() == GateState::Asked || is_orphaned).then(|| host.gate.occasion());
        let venue = match host.phase {
            _ if host.leaving && !is_orphaned || host.taken_down => None,
            Phase::Idle => Some(Venue::Preparing),
            Phase::Installed if claim.is_some_and(has_turn) => Some(Venue::Window),
            Phase::Installed if claim.is_some_and(is_in_window) => None,
            Phase::Installed => (question == Some(Occasion::PowerOn)).then_some(Venue::PowerOn),
            Phase::Other => None,
        };
        let has_work = venue.map_or(self.has_work(), |venue| self.has_work_at(venue));
        if question.is_some() && !has_work && self.may_have_missed_work() {
            // A host that a user wants on is not kept off for a BMC that fails.
            if venue == Some(Venue::Preparing) || self.record.shown.unreachable.is_empty() {
                self.require_look(self.facts.started)?;
            }
        }
        let venue = venue.filter(|_| has_work);
        self.lets_pass = venue.is_none();
        let Some(venue) = venue else { return Continue(()) };

        self.record.achieved.clear();
        let passage_id = if venue != Venue::PowerOn && self.served_assignment().is_some() {
            self.move_assignment(Progress::Begun);
            format!("{ASSIGNED_PASSAGE}{}", self.facts.random)
        } else if question == Some(venue.into())
            && !host.gate.passage_id.starts_with(ASSIGNED_PASSAGE)
        {
            host.gate.passage_id.clone()
        } else {
            self.facts.random.to_string()
        };
        self.await_another_boot();
        self.record.visit = Some(Box::new(self.new_visit(passage_id, venue)));
        Continue(())
    }

    fn new_visit(&self, passage_id: String, venue: Venue) -> Visit {
        Visit {
            passage_id,
            venue,
            progress_at: self.facts.now,
            blocked: None,
            boot: None,
            boots: 0,
            booted_idly: false,
            settling: false,
            wanted: self.intents_digest(),
            closing: false,
            inherited: false,
        }
    }

    /// Takes over the hold that a lost store had for an assignment, so that no power is cut.
    pub fn inherit_visit(&mut self) {
        let gate = &self.host.gate;
        let is_new_here = self.record.server.is_none() && self.record.visit.is_none();
        if is_new_here
            && gate.state() == GateState::Held
            && gate.passage_id.starts_with(ASSIGNED_PASSAGE)
            && self.facts.now < self.facts.started + self.facts.options.flash_timeout
        {
            let is_window = gate.occasion() == Occasion::Window;
            let venue = if is_window { Venue::Window } else { Venue::Preparing };
            let visit = self.new_visit(gate.passage_id.clone(), venue);
            self.record.visit = Some(Box::new(Visit { inherited: true, ..visit }));
        }
    }

    /// Without word of what was begun, the host is held for as long as a flash may take.
    pub fn await_lost_assignment(&mut self, visit: &Visit) -> Flow {
        if self.progress().is_some_and(Progress::has_begun) {
            self.record.visit = Some(Box::new(Visit { inherited: false, ..visit.clone() }));
            self.note_progress();
            return Continue(());
        }
        let activity = "waiting to learn what a rollout had begun when the store was lost";
        if self.is_overdue(activity, self.facts.started, self.facts.options.flash_timeout) {
            self.end_visit();
            return Continue(());
        }
        if self.prepare_assignment()? { Continue(()) } else { self.wait() }
    }

    /// Whether a newer reading could show something to do.
    fn may_have_missed_work(&self) -> bool {
        let has_settings = self.facts.settings.is_some_and(|it| !it.spec.settings.is_empty());
        let has_updates = self.record.own_flashes().any(|flash| flash.stage == Stage::Due);
        has_settings && self.allows(self.facts.policy.settings())
            || has_updates && self.allows(self.facts.policy.updates())
    }

    pub fn leave_lost_visit(&mut self) {
        let Some(visit) = &self.record.visit else { return };
        let (host, gate) = (self.host, &self.host.gate);
        let is_at_gate = gate.passage_id == visit.passage_id
            && matches!(gate.state(), GateState::Asked | GateState::Held);
        let stands = match (visit.venue, &self.facts.claim) {
            (Venue::Preparing, _) => {
                host.phase == Phase::Idle || is_at_gate && gate.state() == GateState::Held
            }
            (Venue::PowerOn, _) => is_at_gate,
            (Venue::Window, _) if host.phase != Phase::Installed => false,
            (Venue::Window, Known::Unknown) => true,
            (Venue::Window, claim) => claim.present().is_some_and(is_in_window),
        };
        // The hold is what keeps a deletion from cutting the power in mid-flash.
        let protects =
            self.is_held() && (visit.inherited || self.record.flashes.iter().any(Flash::is_active));
        if !stands && !protects {
            self.end_visit();
        }
    }

    /// Continues whenever something has moved on. Nothing is being flashed or verified by now.
    pub fn work_in(&mut self, visit: &Visit) -> Flow {
        // A boot that was asked for may have begun, and be flashing.
        if let Some(boot) = &visit.boot
            && (visit.venue == Venue::Window || !self.host.taken_down)
        {
            return self.await_boot(visit, boot);
        }
        if visit.settling && !self.host.taken_down {
            return self.await_self_test(visit);
        }
        let is_cut_short = visit.closing || self.host.leaving || self.host.taken_down;
        if is_cut_short || !self.has_work() {
            self.end_visit();
            return Continue(());
        }

        if let Some(obstacle) = self.obstacle(visit) {
            // An idle host shows its own reason, and may have to wait for a user.
            if visit.venue == Venue::Preparing {
                self.say(obstacle);
                return self.wait();
            }
            return self.unless_stalled(obstacle, self.facts.options.verify_timeout, Self::wait);
        }
        if self.look_after(visit.progress_at).is_none() {
            let trouble = self.trouble_with(&self.read_step());
            if trouble.is_empty() {
                self.activity = self.shown_activity();
                return self.take(self.read_step(), visit.progress_at);
            }
            let activity = format!("reading the BMC{trouble}");
            let read = |this: &Self| this.take(this.read_step(), visit.progress_at);
            return self.unless_stalled(activity, self.facts.options.verify_timeout, read);
        }
        match self.next_flash() {
            _ if visit.blocked.is_some() => {}
            Some(flash) => return self.start_flash(flash),
            None if self.has_settings_to_send() => return self.stage_settings(),
            None => {}
        }
        self.order_boot(visit);
        Continue(())
    }

    /// The boot was for somebody else's job, or for the BMC to find its NICs. Both take time.
    fn await_self_test(&mut self, visit: &Visit) -> Flow {
        let allowed = self.facts.options.verify_timeout;
        let is_overdue =
            self.is_overdue("waiting for the host to boot", visit.progress_at, allowed);
        if !is_overdue
            && !self.has_booted(visit.progress_at, self.facts.options.firmware_settle_time)
        {
            return self.take(self.read_step(), visit.progress_at);
        }
        self.record.visit = Some(Box::new(Visit { settling: false, ..visit.clone() }));
        self.note_progress();
        Continue(())
    }

    fn obstacle(&self, visit: &Visit) -> Option<&'static str> {
        if !self.is_held() {
            return Some("waiting for the host to stop at the gate");
        }
        let has_turn = self.facts.claim.present().is_some_and(has_turn);
        (visit.venue == Venue::Window && !has_turn).then_some("waiting for its turn in the window")
    }

    pub fn is_held(&self) -> bool {
        let gate = &self.host.gate;
        let is_own = self.record.visit.as_ref().is_some_and(|it| it.passage_id == gate.passage_id);
        is_own && gate.state() == GateState::Held
    }

    fn order_boot(&mut self, visit: &Visit) {
        let is_idle = !self.has_work_in_flight();
        match &visit.blocked {
            Some(cause) if is_idle && visit.booted_idly => {
                return self.halt(format!("{cause}, also after a boot"));
            }
            _ if visit.boots >= MOST_BOOTS => {
                return self.halt(format!(
                    "the firmware changes are not through after {MOST_BOOTS} boots"
                ));
            }
            _ => {}
        }
        let reboots_before = self.facts.claim.present().map_or(0, |claim| claim.reboots);
        let boot = Some(Boot { id: self.facts.random.to_string(), reboots_before });
        let (boots, progress_at) = (visit.boots + 1, self.facts.now);
        self.record.visit = Some(Box::new(Visit {
            boot,
            boots,
            booted_idly: is_idle,
            progress_at,
            ..visit.clone()
        }));
    }

    fn await_boot(&mut self, visit: &Visit, boot: &Boot) -> Flow {
        if visit.venue == Venue::Window {
            let claim = self.facts.claim.present();
            if !claim.is_some_and(|claim| has_turn(claim) && claim.reboots > boot.reboots_before) {
                // The window has deadlines of its own.
                self.say("waiting for the window's reboot");
                return self.wait();
            }
        } else if self.host.gate.booted_id != boot.id {
            return self.unless_stalled(
                "restarting the host",
                self.facts.options.verify_timeout,
                Self::wait,
            );
        }
        let now = self.facts.now;
        for flash in self.record.flashes.iter_mut().filter(|flash| flash.stage == Stage::Staged) {
            (flash.stage, flash.since) = (Stage::Verifying, now);
        }
        if let Some(attempt) =
            self.record.attempt.as_mut().filter(|it| it.stage == AttemptStage::Staged)
        {
            (attempt.stage, attempt.since) = (AttemptStage::Verifying, now);
        }
        self.record.visit = Some(Box::new(Visit {
            boot: None,
            blocked: None,
            progress_at: now,
            settling: visit.booted_idly,
            ..visit.clone()
        }));
        Continue(())
    }

    /// Goes on with `then`, unless the visit has got no further for too long.
    pub fn unless_stalled(
        &mut self,
        activity: impl Into<String>,
        allowed: Duration,
        then: impl FnOnce(&Self) -> Flow,
    ) -> Flow {
        let activity = activity.into();

        if !self.is_overdue(&activity, self.progress_at(), allowed) {
            return then(self);
        }
        self.halt(format!("gave up after {} of {activity}", format_duration(allowed)));
        Continue(())
    }

    pub fn progress_at(&self) -> SystemTime {
        self.record.visit.as_ref().map_or(self.facts.now, |visit| visit.progress_at)
    }

    pub fn note_progress(&mut self) {
        self.activity = None;
        if let Some(visit) = &mut self.record.visit {
            visit.progress_at = self.facts.now;
        }
    }

    pub fn block(&mut self, cause: &str) {
        if let Some(visit) = &mut self.record.visit {
            visit.blocked = Some(cause.into());
        }
    }

    pub fn halt(&mut self, message: String) {
        let assigned = self.record.visit.as_deref().is_some_and(Visit::is_assigned);
        let wanted = self.intents_digest();
        self.record.halt = Some(Halt { message, wanted, forbids_reboot: false, assigned });
        self.end_visit();
    }

    fn end_visit(&mut self) {
        (self.record.visit, self.activity) = (None, None);
        for flash in self.record.flashes.iter_mut().filter(|flash| flash.stage == Stage::Announced)
        {
            flash.stage = Stage::Due;
        }
    }
}
