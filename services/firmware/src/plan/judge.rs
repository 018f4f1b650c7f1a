//! Comparing a host with what is wanted of it.

use std::collections::HashMap;

use rackwright_proto::firmware::v1::{Component, Drift, Update, UpdateLog, Verdict};
use rackwright_proto::meta::v1::Metadata;
use rackwright_rules as rules;
use rackwright_store::Proto;

use super::draft::Draft;
use crate::record::{Bios, Flash, Stage};
use crate::schema::Attributes;

/// More would bury the first, and an intent with so many is for another kind of server.
pub const MOST_VIOLATIONS: usize = 8;

impl Draft<'_> {
    pub fn judge(&mut self) {
        self.note_successes();
        self.judge_assignment();
        self.record.shown.log = Proto(self.log());
        if self.record.server.is_some() {
            self.judge_settings();
            self.judge_updates();
        }
    }

    fn judge_settings(&mut self) {
        let Some(intent) = self.facts.settings else {
            (self.record.shown.settings, self.record.shown.drift) = Default::default();
            return;
        };
        let (bios, wanted) = (self.record.bios(), &intent.spec.settings);
        let values =
            bios.filter(|_| !wanted.is_empty()).into_iter().flat_map(|it| it.values.iter());
        let values: HashMap<_, _> = values.collect();
        let drift: Vec<_> = wanted
            .iter()
            .filter_map(|(name, wanted)| {
                let (current, wanted) = match values.get(name.as_str()) {
                    Some(current) if current == wanted => return None,
                    Some(current) => ((*current).into(), wanted.clone()),
                    // It may be a password, or a misspelt one.
                    None => Default::default(),
                };
                Some(Proto(Drift { name: name.clone(), current, wanted }))
            })
            .collect();

        let mut violations: Vec<_> =
            rules::check_bios_intent(&intent.spec).iter().map(ToString::to_string).collect();
        match (bios, self.facts.attributes) {
            _ if drift.is_empty() || !violations.is_empty() => {}
            (None, _) => violations.push("the BMC offers no BIOS settings".into()),
            (Some(_), None) => violations.push("the BIOS's schema has yet to be read".into()),
            (Some(bios), Some(attributes)) => {
                let found = wanted
                    .iter()
                    .filter_map(|(name, value)| check(name, value, bios, attributes).err());
                violations.extend(found.take(MOST_VIOLATIONS));
            }
        }
        self.record.shown.settings = verdict(&intent.metadata, !drift.is_empty(), violations);
        self.record.shown.drift = drift;
    }

    fn judge_updates(&mut self) {
        let Some(intent) = self.facts.updates else {
            self.record.shown.updates = Proto::default();
            return;
        };
        let logged = &self.record.shown.log.updates;
        let is_logged = |wanted: &Update| logged.contains(&entry_of(wanted));
        let change_detected = !intent.spec.updates.iter().all(is_logged);
        let broken = rules::check_update_intent(&intent.spec).into_iter().map(|it| it.to_string());
        let mut violations: Vec<_> = broken
            .chain(intent.spec.unreadable_settings.iter().cloned())
            .take(MOST_VIOLATIONS)
            .collect();
        // A BMC that lists no NIC at all may only need a boot to find them.
        let known: Vec<_> = self.record.components.iter().map(|it| it.component.as_str()).collect();
        let is_unknown = |it: &&Update| {
            !is_logged(it) && it.component.starts_with("nic:") && !known.contains(&&*it.component)
        };
        if let Some(unknown) = intent
            .spec
            .updates
            .iter()
            .find(is_unknown)
            .filter(|_| known.iter().any(|it| it.starts_with("nic:")))
        {
            violations.push(format!(
                "there is no {}, only {}",
                unknown.component,
                known.join(", ")
            ));
        }
        if change_detected && self.record.server.as_ref().is_some_and(|server| !server.can_update) {
            violations.push("the BMC takes no firmware images".into());
        }
        self.record.shown.updates = verdict(&intent.metadata, change_detected, violations);
    }

    /// For each wanted component the image that it is taking, or else the last that it took.
    fn log(&self) -> UpdateLog {
        let flashes = self.record.own_flashes();
        let begun: Vec<_> = flashes.clone().filter(|flash| has_begun(flash)).collect();
        let done = flashes.filter(|flash| flash.stage == Stage::Done);
        let last_of = |wanted: &Update| {
            let mut candidates = begun.iter().copied().chain(done.clone());
            candidates.find(|flash| flash.update.component == wanted.component)
        };
        let mut updates = Vec::new();
        for flash in self.wanted_updates().iter().filter_map(last_of).chain(begun.iter().copied()) {
            let entry = entry_of(&flash.update);
            if !updates.contains(&entry) {
                updates.push(entry);
            }
        }
        let mark = |component: &Proto<Component>| match begun
            .iter()
            .find(|flash| flash.update.component == component.component)
        {
            Some(flash) => Component {
                last_version_flashed: String::new(),
                update_time: flash.announced.map(Into::into),
                ..component.0.clone()
            },
            None => component.0.clone(),
        };
        let components = self.record.components.iter().map(mark).collect();
        UpdateLog { updates, components, flashing: !begun.is_empty() }
    }

    /// Fills in the rest of what the reports show.
    pub fn show(&mut self) {
        self.judge();
        if let Some(cause) = &self.host.inaccessible {
            self.record.shown.unreachable.clone_from(cause);
        }
        let shown = &self.record.shown;
        let waits = |verdict: &Verdict| verdict.change_detected && verdict.violations.is_empty();
        let reason = if self.record.failure().is_some() {
            ""
        } else if self.has_work() {
            "waiting for a reboot"
        } else if waits(&shown.settings) || waits(&shown.updates) {
            "waiting for the host to be prepared, or for a policy with onReboot"
        } else {
            ""
        };
        (self.record.shown.activity, self.record.shown.deadline) =
            self.activity.clone().unwrap_or_else(|| (reason.into(), None));
    }
}

/// One whose outcome could not be proved stays in the log, or the next loss of the store would
/// have it flashed again.
fn has_begun(flash: &Flash) -> bool {
    flash.is_in_flight()
        || flash.stage == Stage::Announced
        || flash.stage == Stage::Failed && flash.is_adopted()
}

pub fn entry_of(update: &Update) -> Update {
    Update { component: update.component.clone(), url: update.url.clone(), ..Update::default() }
}

pub fn check(name: &str, value: &str, bios: &Bios, attributes: &Attributes) -> Result<(), String> {
    if let Some(attribute) = attributes.get(name) {
        return rules::check_setting(name, value, attribute);
    }
    if rules::names_a_password(name) || bios.description.passwords.iter().any(|it| it == name) {
        return Err(format!("{name} is a password, and passwords cannot be set"));
    }
    let name = &name[..name.floor_char_boundary(80)];
    let likeness =
        |known: &String| strsim::jaro_winkler(&known.to_lowercase(), &name.to_lowercase());
    let nearest =
        attributes.keys().map(|known| (likeness(known), known)).max_by(|a, b| a.0.total_cmp(&b.0));
    let hint = nearest.filter(|(likeness, _)| *likeness > 0.9);
    let hint = hint.map(|(_, known)| format!(" ({known} is)")).unwrap_or_default();
    Err(format!(
        "{name} is not a setting of this BIOS{hint}; {} lists them",
        bios.description.schema
    ))
}

fn verdict(intent: &Metadata, change_detected: bool, violations: Vec<String>) -> Proto<Verdict> {
    let (intent_uid, observed_generation) = (intent.uid.clone(), intent.generation);
    Proto(Verdict { intent_uid, observed_generation, change_detected, violations })
}
