//! BIOS settings: staged, applied by a boot, and read back.

use std::collections::{BTreeMap, HashMap};
use std::ops::ControlFlow::Continue;
use std::time::Duration;

use rackwright_proto::hardware::v1::BiosChange;
use rackwright_rules::shown_value;
use tonic::Code;

use super::Flow;
use super::draft::Draft;
use crate::record::{Attempt, AttemptStage, Repairs};
use crate::step::{Fault, Step};

/// A setting may depend on another, or be reset by a BIOS update in the same boot.
const MOST_TRIES: u32 = 2;
const MOST_REPAIRS: u32 = 3;
const REPAIRS_COUNT_FOR: Duration = Duration::from_hours(24);
const SETTINGS_NAMED: usize = 8;

impl Draft<'_> {
    /// Whether there are settings that no attempt is under way for.
    pub fn may_stage_settings(&self) -> bool {
        let verdict = &self.record.shown.settings;
        verdict.change_detected
            && verdict.violations.is_empty()
            && self.allows(self.facts.policy.settings())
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
        let (values, shown) = (self.values(), &self.record.shown);
        let waiting = self.record.attempt.iter().filter(|it| it.stage == AttemptStage::Staged);
        let taken_back = waiting
            .flat_map(|it| it.sent.keys())
            .filter_map(|name| values.get_key_value(name.as_str()));
        let mut changes: BTreeMap<&str, &str> =
            taken_back.map(|(name, value)| (*name, *value)).collect();
        if shown.settings.violations.is_empty() && self.allows(self.facts.policy.settings()) {
            changes.extend(shown.drift.iter().map(|it| (it.name.as_str(), it.wanted.as_str())));
        }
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
        let wanted = self.facts.settings.map(|intent| &intent.spec.settings);
        let values = self.values();
        let is_wanted = |BiosChange { name, value, .. }: &BiosChange| {
            wanted
                .and_then(|wanted| wanted.get(name))
                .map(String::as_str)
                .or(values.get(name.as_str()).copied())
                == Some(value)
        };
        let is_current = changes.iter().all(is_wanted)
            || !self.record.shown.settings.violations.is_empty()
            || !self.allows(self.facts.policy.settings());
        let is_judged = self.facts.settings.is_none_or(|it| {
            it.metadata.generation == self.record.shown.settings.observed_generation
        });
        let wanted = if is_current && is_judged { self.settings_digest() } else { String::new() };
        let failures = self
            .record
            .attempt
            .as_ref()
            .filter(|it| it.wanted == wanted)
            .map_or(0, |it| it.failures);
        let sent = changes.iter().map(|it| (it.name.clone(), it.value.clone())).collect();
        self.record.attempt =
            Some(Attempt { wanted, sent, stage, since: self.facts.now, failures });
        self.note_progress();
    }

    /// Reads back what was sent. Returns whether something moved on.
    pub fn follow_settings(&mut self) -> Flow<bool> {
        let Some(attempt) = self.record.attempt.clone() else {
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
            AttemptStage::Due | AttemptStage::Failed(_) => self.record.shown.drift.is_empty(),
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
        self.record.attempt = Some(Attempt {
            wanted,
            sent: BTreeMap::new(),
            stage,
            since: self.facts.now,
            failures: count,
        });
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
        let drift = &self.record.shown.drift;
        let is_invalid = !self.record.shown.settings.violations.is_empty();
        if drift.is_empty() || is_invalid || attempt.wanted != self.settings_digest() {
            self.record.attempt = None;
            if drift.is_empty() {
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
        let stage = if failures < MOST_TRIES && look.is_some_and(|look| !look.job_running) {
            AttemptStage::Due
        } else {
            let named = drift.iter().take(SETTINGS_NAMED);
            let named: Vec<_> = named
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
            AttemptStage::Failed(format!(
                "the BIOS does not take its settings: {}{words}",
                named.join(", ")
            ))
        };
        self.record.attempt = Some(Attempt { stage, failures, ..attempt });
    }
}
