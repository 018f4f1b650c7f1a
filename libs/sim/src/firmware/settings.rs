//! One server's BIOS settings, and those that wait for its next boot.

use std::collections::{BTreeMap, VecDeque};
use std::mem;

use hyper::StatusCode;
use serde_json::{Map, Value};

use crate::redfish::{Progress, Purpose, Refusal};
use crate::server::State;
use crate::{Fault, Server};

const KEPT_PATCHES: usize = 16;

#[derive(Default)]
pub(crate) struct Settings {
    /// In effect in place of the defaults.
    pub changed: BTreeMap<String, Value>,
    pub pending: BTreeMap<String, Value>,
    /// What went wrong when settings were last applied.
    pub complaints: Vec<Refusal>,
    pub patches: VecDeque<Value>,
}

impl Server {
    pub(crate) fn record_bios_patch(&self, body: &Map<String, Value>) {
        self.update(|State { settings, counts, .. }| {
            counts.bios_patches += 1;
            if settings.patches.len() == KEPT_PATCHES {
                settings.patches.pop_front();
            }
            settings.patches.push_back(body.clone().into());
        });
    }

    /// Returns the job that will apply them, where there is one.
    pub(crate) fn stage_settings(
        &self,
        values: Map<String, Value>,
        on_reset: bool,
    ) -> Result<Option<u64>, Refusal> {
        let (vendor, mut state) = (self.vendor(), self.state());
        state.check_not_in_post(vendor)?;
        if state.tasks.settings_job().is_some() {
            let text = "A job already holds the pending values, and takes no more.";
            return Err(Refusal::new(StatusCode::BAD_REQUEST, "IDRAC.2.8.SYS011", text));
        }
        state.settings.pending.extend(values);
        let makes_job = vendor.is_dell() && on_reset;
        Ok(makes_job.then(|| state.tasks.start(vendor, Purpose::Settings, Progress::Scheduled).id))
    }

    /// Whether a boot now would take up the pending settings.
    pub(super) fn has_settings_to_apply(&self, state: &State) -> bool {
        match self.vendor().is_dell() {
            true => state.tasks.settings_job().is_some(),
            false => !state.settings.pending.is_empty(),
        }
    }

    pub(super) fn apply_settings(&self, State { settings, tasks, .. }: &mut State) {
        let pending = mem::take(&mut settings.pending);
        settings.complaints.clear();
        if self.has(Fault::RejectsSettings) {
            settings.complaints.extend(pending.keys().map(|name| {
                let text = format!("The BIOS rejected {name}: it conflicts with another setting.");
                Refusal::bad_request("PropertyValueConflict", text)
                    .args([name])
                    .about(&format!("Attributes/{name}"))
            }));
        } else if !self.has(Fault::LiesAboutSettings) {
            settings.changed.extend(pending);
        }
        if let Some(id) = tasks.settings_job().map(|job| job.id) {
            tasks.finish(id, settings.complaints.first().cloned().map_or(Ok(()), Err));
        }
    }
}
