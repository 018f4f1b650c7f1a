//! Waiting for other services, and doing the boots that they ask for.
//!
//! A keeper's answer is a wish. Only the plan grants a hold, and only a granted hold lets the
//! keeper write to the BMC.

use std::ops::ControlFlow::{Break, Continue};
use std::time::{Duration, SystemTime};

use rackwright_bmc::{Power, Reset};
use rackwright_proto::inventory::v1::GateState::{Asked, Held, Passed};
use rackwright_proto::inventory::v1::{
    ErrorType, Gate, GateAnswer, GateState, HostState, Occasion, OperationalStatus, Step as Shown,
};
use rackwright_store::reconcile::Next;

use super::Flow;
use super::draft::{Draft, ask_bmc};
use crate::record::{BmcAbsence, HostRecord, PowerRequest, Purpose};
use crate::step::BmcStep;

/// How long a host that a user wants on stays off for a keeper that says nothing.
const PATIENCE_AT_POWER_ON: Duration = Duration::from_secs(30);
/// Keepers could not renew their holds while this service was away.
const GRACE_AFTER_START: Duration = Duration::from_mins(2);
const PAUSE_WHILE_BMC_IS_AWAY: Duration = Duration::from_secs(2);

impl HostRecord {
    /// The occasion on which some keeper holds the host.
    pub fn held_for(&self) -> Option<Occasion> {
        self.status.gates.iter().find(|gate| gate.state() == Held).map(Gate::occasion)
    }

    fn answers(&self) -> impl Iterator<Item = &GateAnswer> {
        self.status.gates.iter().filter_map(|gate| gate.answer.as_ref())
    }

    pub(super) fn keeper_failure(&self) -> Option<&str> {
        self.answers().map(|answer| answer.failure.as_str()).find(|failure| !failure.is_empty())
    }
}

impl Draft<'_> {
    /// Takes what [`Self::show_gates`] added off the status, so that the plan sees its own errors only.
    pub fn take_in_answers(&mut self) {
        let status = &self.host.status;
        if status.operational_status() == OperationalStatus::Servicing
            || status.error_type() == ErrorType::Servicing
            || status.error_type() == ErrorType::Preparation && self.host.work.failure.is_none()
        {
            self.forget_failures();
        }
        let mut before = std::mem::take(&mut self.host.status.gates);
        for keeper in self.facts.keepers.iter().map(|role| role.name()) {
            let known = before.iter_mut().find(|gate| gate.keeper == keeper).map(std::mem::take);
            let mut gate =
                known.unwrap_or_else(|| Gate { keeper: keeper.into(), ..Gate::default() });
            gate.answer = self.host.inbox.answers.get(keeper).map(|answer| answer.0.clone());
            self.follow_answer(&mut gate);
            if gate.answer.is_some() || gate.state() != GateState::Unspecified {
                self.host.status.gates.push(gate);
            }
        }
        if self.facts.sight.is_some() || self.host.held_for().is_none() {
            self.host.work.bmc_absence = None;
        }
    }

    fn follow_answer(&mut self, gate: &mut Gate) {
        let answer = gate.answer.as_ref().filter(|answer| answer.passage_id == gate.passage_id);
        let (answered, holds) = (answer.is_some(), answer.is_some_and(|answer| answer.hold));
        match gate.state() {
            Asked | Held if answered && !holds => {
                let outcome = answer.map(|it| it.activity.clone()).filter(|it| !it.is_empty());
                if let Some(outcome) = outcome.filter(|_| gate.state() == Held) {
                    self.event("FirmwareVerified", outcome);
                }
                gate.set_state(Passed);
            }
            Held if !answered || self.hold_of(gate).is_none() => {
                self.event(
                    "GateAbandoned",
                    format!("The {} service let its hold lapse", gate.keeper),
                );
                let asks_again = gate.occasion() != Occasion::PowerOn;
                gate.set_state(if asks_again { GateState::Unspecified } else { Passed });
            }
            _ => {}
        }
    }

    /// The keeper's wish to hold the host, unless that has lapsed.
    fn hold_of<'g>(&self, gate: &'g Gate) -> Option<&'g GateAnswer> {
        let answer = gate.answer.as_ref().filter(|answer| answer.hold)?;
        let deadline = SystemTime::try_from(answer.deadline?).ok()?;
        (self.facts.now < deadline.max(self.facts.started + GRACE_AFTER_START)).then_some(answer)
    }

    /// Whether the keeper wishes to hold the host on this occasion. An installed host is kept off
    /// only in answer to its own question.
    fn wishes(&self, gate: &Gate, occasion: Occasion) -> bool {
        self.hold_of(gate).is_some_and(|answer| {
            answer.occasion() == occasion
                && (occasion != Occasion::PowerOn
                    || answer.passage_id == gate.passage_id && gate.state() == Asked)
        })
    }

    pub fn keeper_wishes(&self, occasion: Occasion) -> bool {
        self.host.status.gates.iter().any(|gate| self.wishes(gate, occasion))
    }

    /// One keeper at a time has the BMC.
    pub fn grant_hold(&mut self, occasion: Occasion) {
        let wishing = self.host.status.gates.iter().position(|gate| self.wishes(gate, occasion));
        let Some(index) = wishing.filter(|_| self.host.held_for().is_none()) else { return };
        let gate = &mut self.host.status.gates[index];
        gate.passage_id = gate.answer.as_ref().map(|it| it.passage_id.clone()).unwrap_or_default();
        gate.set_state(Held);
        gate.set_occasion(occasion);
        // Whatever the keeper was asked, it is asked again once its work is done.
        self.host.work.asked_edition = 0;
        self.forget_failures();
    }

    /// Continues once every keeper has let the host through, knowing of its latest spec.
    pub fn pass_preparing_gates(&mut self) -> Flow {
        if self.host.held_for().is_none() && self.keeper_wishes(Occasion::Preparing) {
            // A boot would end the agent, and must not hit somebody else's server.
            if self.host.work.agent.is_some() || self.is_running(Purpose::Release) {
                self.run(Purpose::Release)?;
            }
            self.identify()?;
            self.grant_hold(Occasion::Preparing);
        }
        self.stay_held(PowerRequest::HardOff)?;
        if self.host.work.asked_edition != self.host.inbox.edition {
            self.host.work.asked_edition = self.host.inbox.edition;
            self.leave_gates();
        }
        match self.ask(Occasion::Preparing) {
            Some(_) => self.poll(),
            None => Continue(()),
        }
    }

    /// Continues once an installed host that is off may be powered on.
    pub fn pass_power_on_gates(&mut self) -> Flow {
        let Some(asked) = self.ask(Occasion::PowerOn) else { return Continue(()) };
        let deadline = self.deadline(asked, PATIENCE_AT_POWER_ON);
        if self.facts.now < deadline {
            self.show_deadline(deadline);
            return Break(Next::Wait(deadline));
        }
        self.event("GateAbandoned", "Powering on without a word on pending firmware changes");
        self.host.status.gates.iter_mut().for_each(|gate| gate.set_state(Passed));
        Continue(())
    }

    /// Asks each keeper once, and returns since when one of them owes an answer.
    fn ask(&mut self, occasion: Occasion) -> Option<SystemTime> {
        let mut owing = None;
        for keeper in self.facts.keepers.iter().map(|role| role.name()) {
            let gates = &mut self.host.status.gates;
            let index = gates.iter().position(|gate| gate.keeper == keeper).unwrap_or_else(|| {
                gates.push(Gate { keeper: keeper.into(), ..Gate::default() });
                gates.len() - 1
            });
            let gate = &mut gates[index];
            if gate.state() == GateState::Unspecified || gate.occasion() != occasion {
                gate.set_state(Asked);
                gate.set_occasion(occasion);
                gate.passage_id = self.facts.random.to_string();
                gate.ask_time = Some(self.facts.now.into());
            }
            if gate.state() == Asked {
                owing = gate.ask_time.and_then(|time| SystemTime::try_from(time).ok());
                self.show(Shown::Waiting, format!("waiting for the {keeper} service"));
            }
        }
        owing
    }

    /// Continues unless a keeper holds the host's power.
    pub fn stay_held(&mut self, off: PowerRequest) -> Flow {
        let holds_power = |gate: &Gate| gate.state() == Held && gate.occasion() != Occasion::Window;
        let Some(index) = self.host.status.gates.iter().position(holds_power) else {
            return Continue(());
        };
        let gate = &self.host.status.gates[index];
        let boot = gate.answer.as_ref().map(|answer| answer.boot_id.clone());
        if let Some(id) = boot.filter(|id| !id.is_empty() && *id != gate.booted_id) {
            if self.host.work.powered_off_for != id {
                self.end_last_boot(&id, off)?;
            }
            self.drive_power(PowerRequest::On)?;
            self.host.status.gates[index].booted_id = id;
        }
        self.host.status.activity = None;
        self.poll()
    }

    fn end_last_boot(&mut self, id: &str, off: PowerRequest) -> Flow {
        let restarts =
            self.host.spec.disable_power_off && self.fresh_sight()?.reading.power != Power::Off;
        if !restarts {
            self.drive_power(off)?;
        }
        // A restart leaves nothing to look at afterwards, so it is marked done before it is sent.
        self.host.work.powered_off_for = id.into();
        if restarts { ask_bmc(BmcStep::Reset(Reset::HardRestart)) } else { Continue(()) }
    }

    /// Withdraws every question and forgets every pass. A hold stays.
    pub fn leave_gates(&mut self) {
        for gate in self.host.status.gates.iter_mut().filter(|gate| gate.state() != Held) {
            *gate = Gate {
                keeper: std::mem::take(&mut gate.keeper),
                answer: gate.answer.take(),
                ..Gate::default()
            };
        }
    }

    pub fn break_holds(&mut self) {
        self.host.status.gates.iter_mut().for_each(|gate| gate.set_state(Passed));
        self.leave_gates();
    }

    /// A BMC that is being flashed is away for minutes. That is the keeper's to judge, unless a
    /// user is waiting for the power to go.
    pub fn excuse_bmc(&mut self, cause: &str) -> bool {
        let excused = self.host.held_for().is_some() && self.host.user_order().is_none();
        if excused {
            let retry_at = self.facts.now + PAUSE_WHILE_BMC_IS_AWAY;
            self.host.work.bmc_absence = Some(BmcAbsence { retry_at, cause: cause.into() });
        }
        excused
    }

    pub fn await_bmc(&mut self) -> Flow {
        let absence = self.host.work.bmc_absence.clone();
        match absence.filter(|it| self.facts.now < it.retry_at && self.host.user_order().is_none())
        {
            Some(BmcAbsence { retry_at, cause }) => {
                self.show(Shown::Servicing, format!("waiting for the BMC: {cause}"));
                Break(Next::Wait(retry_at))
            }
            None => Continue(()),
        }
    }

    /// Puts what the keepers say into the status, beneath the host's own errors.
    pub fn show_gates(&mut self, before: &HostRecord) {
        let warnings = self.host.answers().map(|answer| answer.warning.clone());
        let warnings: Vec<_> = warnings.filter(|warning| !warning.is_empty()).collect();
        let begins_provisioning =
            self.state() == HostState::Provisioning && before.status.state() != self.state();
        for warning in &warnings {
            if begins_provisioning || !before.status.warnings.contains(warning) {
                self.event("FirmwareWarning", warning);
            }
        }
        self.host.status.warnings = warnings;

        let held = self.host.status.gates.iter().find(|gate| gate.state() == Held);
        if let Some(answer) = held.and_then(|gate| gate.answer.clone())
            && self.host.status.activity.is_none()
        {
            self.show(Shown::Servicing, answer.activity).deadline = answer.deadline;
        }
        if self.host.status.operational_status() != OperationalStatus::Ok {
            return;
        }
        let (kind, reason) = match self.state() {
            HostState::Preparing => (ErrorType::Preparation, "PreparationError"),
            _ if self.host.is_installed() => (ErrorType::Servicing, "ServicingError"),
            _ => return,
        };
        if self.host.held_for().is_some() {
            if self.host.is_installed() {
                self.host.status.set_operational_status(OperationalStatus::Servicing);
            }
        } else if let Some(failure) = self.host.keeper_failure().map(str::to_owned) {
            if before.status.error_message != failure {
                self.event(reason, &failure);
            }
            self.set_error(kind, failure);
            self.host.status.error_count = 1;
        }
    }
}
