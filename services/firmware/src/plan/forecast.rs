//! What the plan would set out to do, as a preview tells it.

use rackwright_proto::change::v1::{Difference, Disruption, Forecast};
use rackwright_proto::firmware::v1::{AssignmentSpec, Drift, Update};
use rackwright_rules::shown_value;

use super::Facts;
use super::draft::Draft;
use crate::peers::{HostSight, NAME, Phase};
use crate::record::{BMC, FirmwareRecord, Progress, Stage};

/// Keeps one host's forecast well within a message.
const MOST_DIFFERENCES: usize = 100;

/// About the host's own intents, and about its assignment. The last reading stands in for a new one.
pub fn forecast(record: &FirmwareRecord, facts: &Facts, host: &HostSight) -> [Forecast; 2] {
    let mut draft = Draft::new(record, facts, host);
    draft.follow_intents();
    draft.judge();
    let own = draft.forecast_own();
    [own, facts.assignment.map(|it| draft.forecast_assigned(&it.spec)).unwrap_or_default()]
}

impl<'a> Draft<'a> {
    fn forecast_own(&self) -> Forecast {
        let (record, policy) = (&self.record, &self.facts.policy);
        let flashes = record.own_flashes().filter(|it| it.stage != Stage::Done);
        let updates: Vec<_> = flashes.map(|it| &*it.update).filter(|it| !record.runs(it)).collect();
        // The name alone is shown of what is no setting, and the violation tells of that.
        let drift = record.shown.drift.iter().map(|it| &it.0);
        let drift: Vec<_> = drift.filter(|it| it.current != it.wanted).collect();

        let mut forecast = self.list_differences(&updates, &drift);
        let [settings_wrong, updates_wrong] =
            [&record.shown.settings.violations, &record.shown.updates.violations];
        forecast.problems = [&settings_wrong[..], updates_wrong].concat();
        let kinds = [
            ("BIOS settings", !drift.is_empty() && settings_wrong.is_empty(), policy.settings()),
            ("firmware updates", !updates.is_empty() && updates_wrong.is_empty(), policy.updates()),
        ];
        for (what, _, moment) in kinds.into_iter().filter(|(_, is_due, _)| *is_due) {
            let note = match record.stoppage() {
                Some(cause) => format!("the {what} may wait for a retry: {cause}"),
                None if !self.allows(moment) => format!(
                    "the {what} wait for the host to be prepared, or for a policy with onReboot"
                ),
                None if self.host.phase == Phase::Installed => {
                    format!("the {what} wait for the next reboot, and start none")
                }
                None => format!("the {what} are applied at once"),
            };
            forecast.notes.push(note);
            if self.allows(moment) {
                self.add_disruption(&mut forecast, &updates, &drift);
            }
        }
        forecast
    }

    fn forecast_assigned(&mut self, spec: &'a AssignmentSpec) -> Forecast {
        self.move_assignment(Progress::Checking);
        self.assessment = self.assess(spec);
        let found = &self.assessment;
        let drift: Vec<_> = found.drift.iter().chain(&found.deferred).collect();
        let mut forecast = self.list_differences(&found.updates, &drift);
        forecast.problems = self.refusals();
        forecast.notes.extend_from_slice(&found.notes);
        if forecast.problems.is_empty() && !found.is_met() {
            self.add_disruption(&mut forecast, &found.updates, &drift);
        }
        forecast
    }

    /// A URL may hold credentials, so an image is told of by its version.
    fn list_differences(&self, updates: &[&Update], drift: &[&Drift]) -> Forecast {
        let updates = updates.iter().map(|it| Difference {
            subject: format!("firmware {}", it.component),
            current: self.record.version_of(&it.component).unwrap_or_default().into(),
            wanted: if it.version.is_empty() { "a new image" } else { &it.version }.into(),
        });
        let settings = drift.iter().map(|it| Difference {
            subject: format!("BIOS setting {}", it.name),
            current: shown_value(&it.name, &it.current).into(),
            wanted: shown_value(&it.name, &it.wanted).into(),
        });
        let more = (updates.len() + settings.len()).saturating_sub(MOST_DIFFERENCES);
        Forecast {
            differences: updates.chain(settings).take(MOST_DIFFERENCES).collect(),
            notes: (more > 0).then(|| format!("{more} more settings differ")).into_iter().collect(),
            ..Forecast::default()
        }
    }

    /// A BMC's own image needs no boot, but the passive claim joins only a window that reboots.
    fn add_disruption(&self, forecast: &mut Forecast, updates: &[&Update], drift: &[&Drift]) {
        let is_installed = self.host.phase == Phase::Installed;
        if is_installed {
            forecast.claim_owner = NAME.into();
        }
        if is_installed || !drift.is_empty() || updates.iter().any(|it| it.component != BMC) {
            forecast.set_disruption(Disruption::Reboot);
        }
    }
}
