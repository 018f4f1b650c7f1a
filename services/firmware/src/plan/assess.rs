//! Comparing a host with its assignment, and the assignment with the host's own intents.

use std::collections::HashMap;
use std::time::SystemTime;

use rackwright_proto::firmware::v1::{AssignmentSpec, Drift, Update};
use rackwright_rules as rules;

use super::draft::Draft;
use super::judge::{MOST_VIOLATIONS, check};
use crate::peers::Phase;
use crate::record::{BIOS, Progress, Stage};

/// What stands between a host and its assignment.
#[derive(Default)]
pub struct Assessment<'a> {
    /// Those whose version the host does not run.
    pub updates: Vec<&'a Update>,
    /// The settings that differ, and that the BIOS takes as it is.
    pub drift: Vec<Drift>,
    /// Those that only the assigned BIOS version takes.
    pub deferred: Vec<Drift>,
    /// With the host's own intents.
    pub conflicts: Vec<String>,
    /// With the hardware.
    pub problems: Vec<String>,
    pub notes: Vec<String>,
    /// A version has gone back, but the BMC may only have given an old answer.
    pub is_in_doubt: bool,
}

impl Assessment<'_> {
    pub fn is_met(&self) -> bool {
        self.updates.is_empty()
            && self.drift.is_empty()
            && self.deferred.is_empty()
            && self.problems.is_empty()
    }
}

impl<'a> Draft<'a> {
    pub fn assess(&self, spec: &'a AssignmentSpec) -> Assessment<'a> {
        let mut found = Assessment { conflicts: self.conflicts(spec), ..Assessment::default() };
        self.assess_updates(spec, &mut found);
        if !spec.settings.is_empty() {
            self.assess_settings(spec, &mut found);
        }
        found
    }

    /// Why no work can be taken on, whatever it is.
    pub fn unfitness(&self) -> Option<String> {
        let cause = match &self.host.inaccessible {
            Some(cause) if !cause.is_empty() => cause,
            _ if self.host.paused => "the host is paused",
            _ if self.host.leaving => "the host is being deleted or detached",
            _ if self.host.phase == Phase::Other => "the host is neither available nor provisioned",
            _ => return None,
        };
        Some(cause.into())
    }

    fn conflicts(&self, spec: &AssignmentSpec) -> Vec<String> {
        let own = self.facts.settings.map(|intent| &intent.spec.settings);
        let settings = spec
            .settings
            .iter()
            .filter(|(name, value)| own.and_then(|it| it.get(*name)).is_some_and(|it| it != *value))
            .map(|(name, _)| format!("the host's own BIOS settings give {name} another value"));
        let updates = spec.updates.iter().filter_map(|assigned| {
            let own = self.wanted_updates().iter().find(|it| it.component == assigned.component)?;
            let Update { component, version, .. } = assigned;
            let instead = match own.version.as_str() {
                "" => "another image".into(),
                version => format!("version {version}"),
            };
            (!self.agrees(own, assigned)).then(|| {
                format!("the host's own firmware updates give {component} {instead}, not {version}")
            })
        });
        settings.chain(updates).take(MOST_VIOLATIONS).collect()
    }

    /// An image without a stated version is known by its URL, and once it is flashed by its result.
    fn agrees(&self, own: &Update, assigned: &Update) -> bool {
        let mut flashes = self.record.own_flashes();
        if !own.version.is_empty() {
            own.version == assigned.version
        } else if flashes.any(|it| it.is_of(own) && it.stage == Stage::Done) {
            self.record.runs(assigned)
        } else {
            own.url == assigned.url
        }
    }

    fn assess_updates(&self, spec: &'a AssignmentSpec, found: &mut Assessment<'a>) {
        let record = &self.record;
        for update in spec.updates.iter().filter(|update| !record.runs(update)) {
            let Update { component, version, .. } = update;
            let Some(current) = record.version_of(component) else {
                let known: Vec<_> = record.components.iter().map(|it| &*it.component).collect();
                found.problems.push(format!("there is no {component}, only {}", known.join(", ")));
                continue;
            };
            let mut flashes = record.flashes.iter();
            if flashes.any(|it| it.assigned && it.is_of(update) && it.stage == Stage::Done) {
                if self.progress() == Some(&Progress::Begun) && !self.have_versions_settled() {
                    found.is_in_doubt = true;
                } else {
                    found
                        .problems
                        .push(format!("{component} went back from {version} to {current}"));
                }
            }
            found.updates.push(update);
        }
        if !found.updates.is_empty() && record.server.as_ref().is_some_and(|it| !it.can_update) {
            found.problems.push("the BMC takes no firmware images".into());
        }
    }

    fn have_versions_settled(&self) -> bool {
        let since = self.facts.memory.versions_since.map(|(_, since)| since);
        self.has_held(since, SystemTime::UNIX_EPOCH, self.facts.options.firmware_settle_time)
    }

    fn assess_settings(&self, spec: &AssignmentSpec, found: &mut Assessment) {
        let (Some(bios), Some(attributes)) = (self.record.bios(), self.facts.attributes) else {
            let cause = match self.record.bios() {
                Some(_) => "the BIOS's schema has yet to be read",
                None => "the BMC offers no BIOS settings",
            };
            return found.problems.push(cause.into());
        };
        let values = bios.values.iter().filter(|(name, _)| spec.settings.contains_key(*name));
        let values: HashMap<_, _> = values.collect();
        let new_bios = found.updates.iter().find(|it| it.component == BIOS).map(|it| &it.version);
        // Once the image may be on its way, only this host's own new BIOS has a say.
        let has_begun = self.progress() == Some(&Progress::Begun);
        let coming = self.facts.coming_attributes.filter(|_| !has_begun);

        for (name, wanted) in &spec.settings {
            if found.problems.len() >= MOST_VIOLATIONS {
                break;
            }
            let current = values.get(name.as_str()).copied();
            let now = match current == Some(wanted) {
                true => Ok(()),
                false => check(name, wanted, bios, attributes),
            };
            // A read-only setting that is as wanted has nothing to fear.
            let later = coming
                .and_then(|it| it.get(name))
                .filter(|it| !(it.read_only() && current == Some(wanted)))
                .map(|attribute| rules::check_setting(name, wanted, attribute));
            let drift = Drift {
                name: name.clone(),
                current: current.unwrap_or_default().into(),
                wanted: wanted.clone(),
            };
            match (now, new_bios, later) {
                (_, Some(version), Some(Err(cause))) => {
                    found.problems.push(format!("with BIOS {version}, {cause}"));
                }
                (Ok(()), ..) => {
                    let is_lacking = coming.is_some_and(|it| !it.contains_key(name));
                    // That may be for other parts in that server, so it proves nothing.
                    if let Some(version) = new_bios.filter(|_| is_lacking) {
                        found.notes.push(format!("a host with BIOS {version} has no {name}"));
                    }
                    found.drift.extend((current != Some(wanted)).then_some(drift));
                }
                (Err(_), Some(_), later) if later.is_some() || has_begun => {
                    found.deferred.push(drift);
                }
                (Err(cause), Some(version), _) if coming.is_none() => found.problems.push(format!(
                    "{cause}; no such server runs BIOS {version} yet, to show what that takes"
                )),
                (Err(cause), ..) => found.problems.push(cause),
            }
        }
        found.notes.truncate(MOST_VIOLATIONS);
        if let Some((version, first)) = new_bios.zip(found.deferred.first()) {
            found.notes.push(format!("{} needs BIOS {version}, and so a second boot", first.name));
        }
    }
}
