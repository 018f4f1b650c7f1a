//! The record being planned, and the pace at which its steps are taken.

use std::ops::ControlFlow::{Break, Continue};
use std::time::{Duration, SystemTime};

use rackwright_proto::firmware::v1::Moment;
use rackwright_store::Backoff;
use rackwright_store::reconcile::Next;

use super::assess::Assessment;
use super::{Facts, Flow};
use crate::peers::{HostSight, Phase};
use crate::record::{FirmwareRecord, Flash};
use crate::step::{Look, Step};

const SHORTEST_PAUSE: Duration = Duration::from_millis(200);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
/// An older reading is taken again before anything is decided on it.
pub const FRESH: Duration = Duration::from_secs(30);

pub struct Draft<'a> {
    pub record: FirmwareRecord,
    pub facts: &'a Facts<'a>,
    pub host: &'a HostSight,
    /// What is being waited for, and until when.
    pub activity: Option<(String, Option<SystemTime>)>,
    /// Whether the question at the gate, if there is one, can be answered with a pass.
    pub lets_pass: bool,
    /// Empty unless there is an assignment that is still open.
    pub assessment: Assessment<'a>,
    before: &'a FirmwareRecord,
}

impl<'a> Draft<'a> {
    pub fn new(before: &'a FirmwareRecord, facts: &'a Facts<'a>, host: &'a HostSight) -> Self {
        let (record, assessment) = (before.clone(), Assessment::default());
        Self { record, facts, host, activity: None, lets_pass: false, assessment, before }
    }

    pub fn finish(mut self) -> FirmwareRecord {
        let second = Some(self.second());
        if self.record.bios() != self.before.bios()
            || self.record.server.is_some() != self.before.server.is_some()
        {
            self.record.shown.settings_time = second;
        }
        if self.record.shown.log != self.before.shown.log {
            self.record.shown.log_time = second;
        }
        self.record
    }

    /// Custom resources hold whole seconds, and these times come back from them.
    pub fn second(&self) -> SystemTime {
        let since = self.facts.now.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        SystemTime::UNIX_EPOCH + Duration::from_secs(since.as_secs())
    }

    /// Whether the policy lets this kind of change be made on the host as it now is.
    pub fn allows(&self, moment: Moment) -> bool {
        self.host.phase == Phase::Idle
            || self.host.phase == Phase::Installed && moment == Moment::OnReboot
    }

    /// For a step in between, which is not worth a change of the status.
    pub fn shown_activity(&self) -> Option<(String, Option<SystemTime>)> {
        Some((self.before.shown.activity.clone(), self.before.shown.deadline))
    }

    pub fn say(&mut self, activity: impl Into<String>) {
        self.activity = Some((activity.into(), None));
    }

    /// Shows a wait that began at `since`, and returns whether it has run out.
    pub fn is_overdue(
        &mut self,
        activity: impl Into<String>,
        since: SystemTime,
        allowed: Duration,
    ) -> bool {
        self.facts.now >= self.allow(activity, since, allowed)
    }

    /// Shows a wait that began at `since`, and returns its deadline.
    pub fn allow(
        &mut self,
        activity: impl Into<String>,
        since: SystemTime,
        allowed: Duration,
    ) -> SystemTime {
        let deadline = since.max(self.facts.started) + allowed;
        self.activity = Some((activity.into(), Some(deadline)));
        deadline
    }

    /// Waits for news from outside, until the deadline that is shown.
    pub fn wait<T>(&self) -> Flow<T> {
        let deadline = self.activity.as_ref().and_then(|(_, deadline)| *deadline);
        Break(deadline.map_or(Next::Rest(None), Next::Wait))
    }

    /// Takes a step, unless it has just been taken: one that watches what has gone on `since` is
    /// repeated soon at first, and then less often.
    pub fn take<T>(&self, step: Step, since: SystemTime) -> Flow<T> {
        Break(self.paced(step, since, LONGEST_PAUSE))
    }

    pub fn paced(&self, step: Step, since: SystemTime, longest: Duration) -> Next<Step> {
        let last = self.facts.memory.last_like(&step);
        let due = last.and_then(|last| {
            let pause = match last.failures {
                0 if last.step != step || last.at < since => return None,
                0 => last.at.duration_since(since).unwrap_or_default() / 3,
                failures => Backoff { first: SHORTEST_PAUSE, longest }.pause(failures, u16::MAX),
            };
            Some(last.at + pause.clamp(SHORTEST_PAUSE, longest.max(SHORTEST_PAUSE)))
        });
        due.filter(|due| self.facts.now < *due).map_or(Next::Do(step), Next::Wait)
    }

    /// Why the last step of this kind failed, as the end of a sentence.
    pub fn trouble_with(&self, step: &Step) -> String {
        let fault = self.facts.memory.last_like(step).and_then(|call| call.fault.as_ref());
        fault.map(|fault| format!(": {}", fault.message)).unwrap_or_default()
    }

    pub fn read_step(&self) -> Step {
        let is_at_work =
            self.record.visit.is_some() || self.record.flashes.iter().any(Flash::is_active);
        Step::Read { with_pending: is_at_work || self.record.attempt.is_some() }
    }

    /// The last reading, if it is recent and began after `since`.
    pub fn look_after(&self, since: SystemTime) -> Option<&'a Look> {
        let (look, at) = self.facts.memory.look.as_ref()?;
        let call = self.facts.memory.last_like(&self.read_step())?;
        (call.fault.is_none() && *at >= since && self.facts.now < call.at + FRESH).then_some(look)
    }

    pub fn require_look(&self, since: SystemTime) -> Flow<&'a Look> {
        self.look_after(since).map_or_else(|| self.take(self.read_step(), since), Continue)
    }

    /// Whether readings have shown the same for `time`, counting from `since` at the earliest.
    pub fn has_held(&self, from: Option<SystemTime>, since: SystemTime, time: Duration) -> bool {
        let read = self.facts.memory.look.as_ref().map(|(_, at)| *at);
        from.zip(read).is_some_and(|(from, read)| read >= from.max(since) + time)
    }

    /// Where the BMC does not tell when the self-test ends, it is given the time of a slow one.
    pub fn has_booted(&self, since: SystemTime, settle_time: Duration) -> bool {
        let memory = self.facts.memory;
        self.has_held(memory.booted_since, since, settle_time)
            || self.has_held(memory.idle_since, since, 10 * settle_time)
    }

    /// Whether the deadline that is shown has passed, and `step` has had a last try since. Much
    /// time may have gone by without one, while the host was paused or inventory was away.
    pub fn is_hopeless(&self, step: &Step) -> bool {
        let deadline = self.activity.as_ref().and_then(|(_, deadline)| *deadline);
        self.facts
            .memory
            .last_like(step)
            .zip(deadline)
            .is_some_and(|(call, deadline)| call.at >= deadline)
    }
}
