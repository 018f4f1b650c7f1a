//! The record being planned, and the ways in which its status changes.

use std::ops::ControlFlow::{Break, Continue};
use std::time::{Duration, SystemTime};

use rackwright_bmc::{self as bmc, Power};
use rackwright_proto::Timestamp;
use rackwright_proto::inventory::v1::{
    Activity, ErrorType, Event, Health, HostState, Interval, OperationalStatus, Step as Shown,
};
use rackwright_store::reconcile::Next;

use super::{Facts, Flow};
use crate::record::{Failure, HostRecord};
use crate::step::{BmcStep, ImageStep, Outcome, Step};

const EVENTS_KEPT: usize = 16;
const LONGEST_MESSAGE: usize = 2000;

pub struct Draft<'a> {
    pub host: HostRecord,
    pub facts: &'a Facts,
    /// Dropped as soon as the plan moves on, so that no later stage takes it for its own.
    pub outcome: Option<&'a Outcome>,
    pub before: &'a HostRecord,
}

impl<'a> Draft<'a> {
    pub fn new(before: &'a HostRecord, facts: &'a Facts, outcome: Option<&'a Outcome>) -> Self {
        let mut host = before.clone();
        // These last only for as long as each plan comes to them again.
        host.status.activity = None;
        host.leave_queue();
        if host.status.operational_status() == OperationalStatus::Delayed {
            host.status.set_operational_status(OperationalStatus::Ok);
        }
        Self { host, facts, outcome, before }
    }

    pub fn finish(mut self) -> HostRecord {
        self.host.work.accounted_reboots.clone_from(&self.host.status.completed_reboots);
        self.host.status.observed_generation = self.host.metadata.generation;
        if self.host.status != self.before.status {
            let previous = self.before.status.update_time.map_or(0, |time| time.seconds);
            self.host.status.update_time =
                Some(Timestamp { seconds: self.second().seconds.max(previous), nanos: 0 });
        }
        self.host
    }

    pub fn state(&self) -> HostState {
        self.host.status.state()
    }

    pub fn take_in_observations(&mut self) {
        if let (Some(Outcome::ResetAccepted), Some(change)) =
            (self.outcome, &mut self.host.work.power)
        {
            change.accepted = Some(self.facts.now);
        }
        if let Some(sight) = &self.facts.sight {
            // Fencing relies on `false`, so a host on its way up or down counts as on.
            match sight.reading.power {
                Power::Off => self.host.status.powered_on = false,
                Power::On | Power::PoweringOn | Power::PoweringOff => {
                    self.host.status.powered_on = true
                }
                Power::Unknown => {}
            }
            match sight.reading.health {
                Some(bmc::Health::Ok) => self.host.status.set_health(Health::Ok),
                Some(bmc::Health::Warning) => self.host.status.set_health(Health::Warning),
                Some(bmc::Health::Critical) => self.host.status.set_health(Health::Critical),
                None => {}
            }
        }
        if self.host.spec.supplied_hardware.is_some()
            && (self.host.status.hardware.is_none() || !self.host.wants_inspection())
        {
            self.host.status.hardware = self.host.spec.supplied_hardware.clone();
        }
        // An ID is remembered only while its order stands, so the same ID can be used again later.
        let before = self.before;
        self.host
            .status
            .completed_reboots
            .retain(|id| before.reboots().any(|reboot| reboot.id == *id));
        let retry = self.host.inbox.retries.last().cloned().unwrap_or_default();
        if !retry.is_empty() && retry != self.host.status.retry_order_id {
            self.forget_attempts();
        }
        self.host.status.retry_order_id = retry;
        if self.host.spec.inspection_order_id.is_empty() {
            self.host.status.taken_inspection_order_id.clear();
        }
    }

    /// Moves to `state` with a clean slate.
    pub fn enter(&mut self, state: HostState) {
        let now = Some(self.second());
        if let Some(interval) = self.interval() {
            interval.end_time = now;
        }
        match state {
            HostState::Preparing | HostState::Available => {}
            HostState::ExternallyProvisioned => self.leave_gates(),
            _ => self.break_holds(),
        }
        self.host.status.set_state(state);
        self.restart_interval();
        self.host.status.activity = None;
        self.forget_failures();
        (self.host.work.job, self.host.work.raid) = (None, None);
        self.outcome = None;
    }

    pub fn restart_interval(&mut self) {
        let start_time = Some(self.second());
        if let Some(interval) = self.interval() {
            *interval = Interval { start_time, end_time: None };
        }
    }

    fn interval(&mut self) -> Option<&mut Interval> {
        let state = self.state();
        let history = self.host.status.history.get_or_insert_default();
        let interval = match state {
            HostState::Registering => &mut history.register,
            HostState::Inspecting => &mut history.inspect,
            HostState::Provisioning => &mut history.provision,
            HostState::Deprovisioning => &mut history.deprovision,
            _ => return None,
        };
        Some(interval.get_or_insert_default())
    }

    pub fn event(&mut self, reason: &str, message: impl Into<String>) {
        let time = Some(self.second());
        let events = &mut self.host.status.events;
        let sequence = events.last().map_or(1, |last| last.sequence.saturating_add(1));
        events.push(Event {
            sequence,
            time,
            reason: reason.into(),
            message: bounded(message.into()),
        });
        events.drain(..events.len().saturating_sub(EVENTS_KEPT));
    }

    /// Tells users what the host is doing.
    pub fn show(&mut self, step: Shown, message: impl Into<String>) -> &mut Activity {
        let same_step =
            self.before.status.activity.as_ref().filter(|activity| activity.step() == step);
        let start_time = same_step.and_then(|activity| activity.start_time).or(Some(self.second()));
        let activity = Activity {
            step: step.into(),
            message: bounded(message.into()),
            start_time,
            ..Activity::default()
        };
        self.host.status.activity.insert(activity)
    }

    pub fn shown_percent(&self, step: Shown) -> Option<u32> {
        self.before.status.activity.as_ref().filter(|activity| activity.step() == step)?.percent
    }

    pub fn show_deadline(&mut self, deadline: SystemTime) {
        if let Some(activity) = &mut self.host.status.activity {
            activity.deadline = Some(deadline.into());
        }
    }

    /// Records a failure of the current state's work, and backs off.
    pub fn fail<T>(&mut self, message: impl Into<String>) -> Flow<T> {
        self.fail_as(self.error_type_of_state(), message)
    }

    pub fn error_type_of_state(&self) -> ErrorType {
        match self.state() {
            HostState::Unspecified | HostState::Unmanaged | HostState::Registering => {
                ErrorType::Registration
            }
            HostState::Inspecting => ErrorType::Inspection,
            HostState::Preparing => ErrorType::Preparation,
            HostState::Provisioning | HostState::Deprovisioning => ErrorType::Provisioning,
            HostState::Provisioned
                if self.host.wants_deprovisioning() && self.host.work.power.is_none() =>
            {
                ErrorType::Provisioning
            }
            _ => ErrorType::PowerManagement,
        }
    }

    pub fn fail_as<T>(&mut self, kind: ErrorType, message: impl Into<String>) -> Flow<T> {
        let random = self.facts.random.as_fields().1;
        let pause = self
            .facts
            .timing
            .backoff()
            .pause(self.host.status.error_count.saturating_add(1), random);
        self.record_failure(kind, event_reason(kind), message.into(), Some(self.facts.now + pause))
    }

    pub fn record_failure<T>(
        &mut self,
        kind: ErrorType,
        reason: &str,
        message: String,
        retry_at: Option<SystemTime>,
    ) -> Flow<T> {
        self.event(reason, &message);
        self.set_error(kind, message);
        self.host.status.error_count = self.host.status.error_count.saturating_add(1);
        let stage = self.host.work.job.as_ref().map(|job| job.stage);
        self.host.work.failure =
            Some(Failure { retry_at, inputs: self.facts.secrets.inputs(&self.host), stage });
        // A shutdown that is under way keeps the time that it was given.
        self.host.work.power.take_if(|change| !change.is_shutdown_under_way());
        self.back_off(retry_at)
    }

    pub fn set_error(&mut self, kind: ErrorType, message: String) {
        self.host.status.set_operational_status(OperationalStatus::Error);
        self.host.status.set_error_type(kind);
        self.host.status.error_message = bounded(message);
    }

    pub fn forget_failures(&mut self) {
        self.host.status.error_count = 0;
        self.clear_error();
    }

    pub fn clear_error(&mut self) {
        self.host.status.set_operational_status(OperationalStatus::Ok);
        self.host.status.set_error_type(ErrorType::Unspecified);
        self.host.status.error_message.clear();
        self.host.work.failure = None;
    }

    pub fn sit_out_backoff(&mut self) -> Flow {
        match &self.host.work.failure {
            Some(Failure { retry_at, inputs, .. })
                if retry_at.is_none_or(|at| self.facts.now < at)
                    && *inputs == self.facts.secrets.inputs(&self.host) =>
            {
                self.back_off(*retry_at)
            }
            _ => Continue(()),
        }
    }

    fn back_off<T>(&mut self, until: Option<SystemTime>) -> Flow<T> {
        match until {
            Some(until) => {
                self.show(Shown::BackingOff, "waiting to try again").deadline = Some(until.into())
            }
            None => {
                _ = self.show(Shown::Waiting, "waiting for the host or its secret to be corrected")
            }
        }
        Break(Next::Rest(until))
    }

    /// When a wait that began at `since` runs out. Time for which the service was down does not count.
    pub fn deadline(&self, since: SystemTime, allowed: Duration) -> SystemTime {
        since.max(self.facts.started) + allowed
    }

    /// When to look again at something that has been under way `since`: soon at first, then less often.
    pub fn next_look(since: SystemTime, last_look: SystemTime) -> SystemTime {
        let pause = last_look.duration_since(since).unwrap_or_default() / 3;
        last_look + pause.clamp(Duration::from_millis(100), Duration::from_secs(4))
    }

    /// Continues once it is time to ask again about something that has been under way `since`.
    pub fn pace(since: SystemTime, asked: Option<SystemTime>, now: SystemTime) -> Flow {
        match asked.filter(|asked| *asked >= since).map(|asked| Self::next_look(since, asked)) {
            Some(later) if now < later => Break(Next::Wait(later)),
            _ => Continue(()),
        }
    }

    /// Custom resources hold whole seconds, and these times are compared when they come back.
    pub fn second(&self) -> Timestamp {
        Timestamp { nanos: 0, ..self.facts.now.into() }
    }
}

pub fn ask_bmc<T>(step: BmcStep) -> Flow<T> {
    Break(Next::Do(Step::Bmc(step)))
}

pub fn ask_image_service<T>(step: ImageStep) -> Flow<T> {
    Break(Next::Do(Step::Image(step)))
}

pub fn event_reason(kind: ErrorType) -> &'static str {
    match kind {
        ErrorType::Unspecified | ErrorType::Registration => "RegistrationError",
        ErrorType::ProvisionedRegistration => "ProvisionedRegistrationError",
        ErrorType::Inspection => "InspectionError",
        ErrorType::Preparation => "PreparationError",
        ErrorType::Provisioning => "ProvisioningError",
        ErrorType::PowerManagement => "PowerManagementError",
        ErrorType::Servicing => "ServicingError",
    }
}

fn bounded(mut message: String) -> String {
    message.truncate(message.floor_char_boundary(LONGEST_MESSAGE));
    message
}
