//! BIOS settings: staged, applied by a boot, and read back.

use std::collections::{BTreeMap, HashMap};
use std::ops::ControlFlow::Continue;
use std::time::Duration;

use rackwright_proto::firmware::v1::Drift;
use rackwright_proto::hardware::v1::BiosChange;
use rackwright_rules::shown_value;
use tonic::Code;

use super::Flow;
use super::draft::Draft;
use crate::record::{Attempt, AttemptStage, Progress, Repairs};
use crate::step::{Fault, Look, Step};

/// A setting may depend on another, or be reset by a BIOS update in the same boot.
const MOST_TRIES: u32 = 2;
const MOST_REPAIRS: u32 = 3;
const REPAIRS_COUNT_FOR: Duration = Duration::from_hours(24);
const SETTINGS_NAMED: usize = 8;

impl Draft<'_> {
    fn may_send_own_settings(&self) -> bool {
        self.record.shown.settings.violations.is_empty()
            && self.allows(self.facts.policy.settings())
    }

    pub fn own_due_drift(&self) -> impl Iterator<Item = &Drift> {
        self.record.shown.drift.iter().filter(|_| self.may_send_own_settings()).map(|it| &it.0)
    }

    fn assigned_due_drift(&self) -> &[Drift] {
        self.served_assignment().map_or(&[], |_| &self.assessment.drift)
    }

    /// The host's own and the assigned are sent together, since a BMC may take one job for each boot.
    fn due_drift(&self) -> impl Iterator<Item = &Drift> {
        let assigned = self.assigned_due_drift();
        let own = self.own_due_drift().filter(|own| assigned.iter().all(|it| it.name != own.name));
        own.chain(assigned)
    }

    /// Whether there are settings that no attempt is under way for.
    pub fn may_stage_settings(&self) -> bool {
        self.due_drift().next().is_some()
            && !self.has_failed_flash()
            && self.record.attempt.as_ref().is_none_or(|attempt| attempt.stage == AttemptStage::Due)
    }

    /// Also when what waits in the BMC is no longer what is wanted.
    pub fn has_settings_to_send(&self) -> bool {
        self.may_stage_settings()
            || self.record.attempt.as_ref().is_some_and(|attempt| {
                attempt.stage == AttemptStage::Staged && attempt.wanted != self.settings_digest()
            })
    }

    fn values(&self) -> HashMap<&str, &str> {
        self.record.bios().into_iter().flat_map(|bios| bios.values.iter()).collect()
    }

    pub fn stage_settings(&mut self) -> Flow {
        let values = self.values();
        let waiting = self.record.attempt.iter().filter(|it| it.stage == AttemptStage::Staged);
        let taken_back = waiting
            .flat_map(|it| it.sent.keys())
            .filter_map(|name| values.get_key_value(name.as_str()));
        let mut changes: BTreeMap<&str, &str> =
            taken_back.map(|(name, value)| (*name, *value)).collect();
        changes.extend(self.due_drift().map(|it| (it.name.as_str(), it.wanted.as_str())));
        let change = |(name, value): (&str, &str)| {
            let attribute = self.facts.attributes.and_then(|attributes| attributes.get(name));
            BiosChange {
                name: name.into(),
                value: value.into(),
                r#type: attribute.map_or(0, |it| it.r#type),
            }
        };
        let step = Step::StageSettings(changes.into_iter().map(change).collect());
        let activity = format!("sending the BIOS settings{}", self.trouble_with(&step));
        self.unless_stalled(activity, self.facts.options.verify_timeout, |this| {
            this.take(step, this.facts.now)
        })
    }

    pub fn take_in_staging(&mut self, changes: &[BiosChange], fault: Option<&Fault>) {
        let stage = match fault.map(|fault| (fault.code, &fault.message)) {
            None => AttemptStage::Staged,
            Some((Code::InvalidArgument | Code::Unimplemented, cause)) => {
                AttemptStage::Failed(format!("cannot set the BIOS: {cause}"))
            }
            Some((Code::FailedPrecondition, cause)) => return self.block(cause),
            Some(_) => return,
        };
        // If the intent changed while they were sent, they are not what is wanted now.
        let own = self.facts.settings.filter(|_| self.may_send_own_settings());
        let assigned = self.served_assignment().map(|it| &it.spec.settings);
        let values = self.values();
        let is_assigned =
            |it: &BiosChange| assigned.and_then(|all| all.get(&it.name)) == Some(&it.value);
        let is_own = |BiosChange { name, value, .. }: &BiosChange| {
            own.and_then(|intent| intent.spec.settings.get(name))
                .map(String::as_str)
                .or(values.get(name.as_str()).copied())
                == Some(value)
        };
        let is_current = changes.iter().all(|it| is_assigned(it) || is_own(it));
        // The BMC does not say whose setting it refuses. The host's own get a try by themselves.
        if let AttemptStage::Failed(cause) = &stage
            && changes.iter().any(is_assigned)
        {
            self.move_assignment(Progress::Failed(cause.clone()));
            self.record.attempt.take_if(|it| it.stage == AttemptStage::Due);
            return self.note_progress();
        }
        let is_judged = self.facts.settings.is_none_or(|it| {
            it.metadata.generation == self.record.shown.settings.observed_generation
        });
        let wanted = match stage {
            _ if !is_current || !is_judged => String::new(),
            AttemptStage::Failed(_) => self.own_settings_digest(),
            _ => self.settings_digest(),
        };
        let failures = self
            .record
            .attempt
            .as_ref()
            .filter(|it| it.wanted == wanted)
            .map_or(0, |it| it.failures);
        let sent = changes.iter().map(|it| (it.name.clone(), it.value.clone())).collect();
        self.record.attempt =
            Some(Box::new(Attempt { wanted, sent, stage, since: self.facts.now, failures }));
        self.note_progress();
    }

    /// Reads back what was sent. Returns whether something moved on.
    pub fn follow_settings(&mut self) -> Flow<bool> {
        let Some(attempt) = self.record.attempt.as_deref().cloned() else {
            return Continue(self.stop_repairing());
        };
        let values = self.values();
        let look = self.look_after(attempt.since);
        let has_taken = look.is_some_and(|look| !look.job_running)
            && attempt
                .sent
                .iter()
                .all(|(name, sent)| values.get(name.as_str()).is_none_or(|it| it == sent));
        let is_over = match attempt.stage {
            AttemptStage::Due => {
                self.record.shown.drift.is_empty() && self.assigned_due_drift().is_empty()
            }
            AttemptStage::Failed(_) => self.record.shown.drift.is_empty(),
            // By a boot that nobody here asked for, or because it was only taken back.
            AttemptStage::Staged => has_taken,
            AttemptStage::Verifying => {
                if !has_taken {
                    self.await_settings(&attempt)?;
                }
                self.conclude(attempt);
                return Continue(true);
            }
        };
        if is_over {
            self.record.attempt = None;
        }
        Continue(is_over)
    }

    fn recent_repairs(&self) -> Option<&Repairs> {
        let repairs = self.record.repairs.as_ref();
        repairs.filter(|it| {
            self.facts.now < it.since + REPAIRS_COUNT_FOR && it.wanted == self.settings_digest()
        })
    }

    /// A setting that takes and then clears itself would otherwise cost a boot at each refresh.
    fn stop_repairing(&mut self) -> bool {
        let repairs = self
            .recent_repairs()
            .filter(|it| it.count >= MOST_REPAIRS && self.may_stage_settings());
        let Some(Repairs { wanted, count, .. }) = repairs.cloned() else { return false };
        let names: Vec<_> = self
            .record
            .shown
            .drift
            .iter()
            .take(SETTINGS_NAMED)
            .map(|it| it.name.as_str())
            .collect();
        let stage = AttemptStage::Failed(format!(
            "the BIOS has taken and then lost its settings {count} times: {}",
            names.join(", ")
        ));
        self.record.attempt = Some(Box::new(Attempt {
            wanted,
            sent: BTreeMap::new(),
            stage,
            since: self.facts.now,
            failures: count,
        }));
        true
    }

    /// Continues once it is clear that no more will change.
    fn await_settings(&mut self, attempt: &Attempt) -> Flow {
        let activity = format!(
            "waiting for the BIOS to take its settings{}",
            self.trouble_with(&self.read_step())
        );
        self.allow(activity, attempt.since, self.facts.options.verify_timeout);
        if self.has_booted(attempt.since, self.facts.options.firmware_settle_time)
            || self.is_hopeless(&self.read_step())
        {
            return Continue(());
        }
        self.take(self.read_step(), attempt.since)
    }

    fn conclude(&mut self, attempt: Attempt) {
        self.note_progress();
        let is_over = self.due_drift().next().is_none();
        if is_over || attempt.wanted != self.settings_digest() {
            self.record.attempt = None;
            let values = self.values();
            if is_over && attempt.sent.iter().all(|(name, it)| values.get(&**name) == Some(&&**it))
            {
                let names: Vec<_> =
                    attempt.sent.keys().take(SETTINGS_NAMED).map(String::as_str).collect();
                self.record.achieved.push(format!("the BIOS has the wanted {}", names.join(", ")));
            }
            let count = self.recent_repairs().map_or(0, |it| it.count) + 1;
            let since = self.recent_repairs().map_or(self.facts.now, |it| it.since);
            self.record.repairs = Some(Repairs { wanted: attempt.wanted, count, since });
            return;
        }
        let failures = attempt.failures + 1;
        let look = self.look_after(attempt.since);
        if failures < MOST_TRIES && look.is_some_and(|look| !look.job_running) {
            self.record.attempt =
                Some(Box::new(Attempt { stage: AttemptStage::Due, failures, ..attempt }));
            return;
        }
        let own = self.complaint(self.own_due_drift(), look);
        let wanted = self.own_settings_digest();
        self.record.attempt = own
            .map(AttemptStage::Failed)
            .map(|stage| Box::new(Attempt { stage, wanted, failures, ..attempt }));
        if let Some(cause) = self.complaint(self.assigned_due_drift().iter(), look) {
            self.move_assignment(Progress::Failed(cause));
        }
    }

    fn complaint<'d>(
        &self,
        drift: impl Iterator<Item = &'d Drift>,
        look: Option<&Look>,
    ) -> Option<String> {
        let named: Vec<_> = drift
            .take(SETTINGS_NAMED)
            .map(|it| {
                let [current, wanted] =
                    [&it.current, &it.wanted].map(|value| shown_value(&it.name, value));
                format!("{} is {current:?}, not {wanted:?}", it.name)
            })
            .collect();
        let words = match look {
            None => format!("; the BMC cannot be read{}", self.trouble_with(&self.read_step())),
            Some(look) if look.complaints.is_empty() => String::new(),
            Some(look) => format!("; the BMC says: {}", look.complaints.join("; ")),
        };
        (!named.is_empty())
            .then(|| format!("the BIOS does not take its settings: {}{words}", named.join(", ")))
    }
}
