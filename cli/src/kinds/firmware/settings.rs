//! BIOS settings, shown as HostFirmwareSettings.

use anyhow::Result;
use rackwright_manifests::metal3::firmware::settings_from_proto;
use rackwright_mesh::Role;
use rackwright_proto::firmware::v1::{BiosIntent, BiosReport, Drift, Verdict};
use rackwright_proto::meta::v1::Metadata;
use serde_json::Value;

use super::fleet::{REPORTS, doing};
use super::pair::{CONDITIONS, Pair, Report, STATES, verdict_if};
use crate::kinds::Column::{Always, Wide};
use crate::kinds::composed::Composed;
use crate::kinds::verbs::Service;
use crate::kinds::{Kind, Object};
use crate::output::{Progress, Sheet, time};

pub static FIRMWARE_SETTINGS: Kind = Kind {
    name: "hostfirmwaresettings.metal3.io",
    aliases: &["hfs", "hostfirmwaresettings"],
    group: "metal3.io",
    service: Role::Firmware,
    columns: &[
        Always("STATE"),
        Always("WANTED"),
        Always("DRIFT"),
        Wide("SETTINGS"),
        Wide("SCHEMA"),
        Always("MESSAGE"),
    ],
    widest: |title| if title == "STATE" { STATES[0].into() } else { String::new() },
    states: || STATES.into(),
    conditions: CONDITIONS,
    verbs: &Composed {
        sources: [&Service(Settings::of_intent), &Service(Settings::of_report), &REPORTS],
        compose: Settings::join,
        compares: false,
    },
};

type Settings = Pair<BiosIntent, BiosReport>;

impl Report for BiosReport {
    fn stands_alone(&self) -> bool {
        self.registered
    }

    fn verdict(&self) -> Option<&Verdict> {
        verdict_if(self.registered, self.verdict.as_ref())
    }
}

impl Settings {
    fn wanted(&self) -> impl Iterator<Item = (&String, &String)> {
        self.intent.iter().flat_map(|intent| &intent.spec).flat_map(|spec| &spec.settings)
    }

    fn read(&self) -> Option<&BiosReport> {
        self.report.as_deref().filter(|report| report.registered)
    }

    /// What is being done about the drift.
    fn doing(&self) -> String {
        self.work.as_deref().filter(|_| !self.drift().is_empty()).map(doing).unwrap_or_default()
    }

    fn drift(&self) -> &[Drift] {
        self.read().map_or(&[], |report| &report.drift)
    }
}

impl Object for Settings {
    fn metadata(&self) -> &Metadata {
        &self.metadata
    }

    fn manifest(&self) -> Result<Value> {
        let (intent, report) = (self.intent.as_deref(), self.report.as_deref());
        Ok(serde_json::to_value(settings_from_proto(intent, report, self.work.as_deref()))?)
    }

    fn cells(&self) -> Vec<String> {
        let read = |cell: fn(&BiosReport) -> String| self.read().map(cell).unwrap_or_default();
        vec![
            self.state().into(),
            self.wanted().count().to_string(),
            read(|report| report.drift.len().to_string()),
            read(|report| report.settings.len().to_string()),
            read(|report| report.schema.clone()),
            self.violations().first().cloned().unwrap_or_else(|| self.doing()),
        ]
    }

    fn describe(&self, sheet: &mut Sheet) -> Result<()> {
        let row = |(name, value): (&String, &String)| [name.clone(), value.clone()];
        self.describe_verdict(sheet);
        if let Some(report) = self.read() {
            sheet.field("Schema", &report.schema).field("Updated", time(report.update_time));
        }
        sheet.table("Wanted", ["SETTING", "VALUE"], self.wanted().map(row));
        let drift = self.drift().iter().cloned().map(|it| [it.name, it.current, it.wanted]);
        sheet.table("Drift", ["SETTING", "CURRENT", "WANTED"], drift);
        let settings = self.read().into_iter().flat_map(|report| &report.settings);
        sheet.table("Settings", ["SETTING", "VALUE"], settings.map(row));
        Ok(())
    }

    fn state(&self) -> &'static str {
        self.verdict_word()
    }

    fn is_current(&self) -> bool {
        self.verdict().is_some()
    }

    fn progress(&self) -> Progress {
        self.progress_with(&self.doing())
    }

    fn repeats(&self, earlier: &dyn Object) -> bool {
        self.is_same_as(earlier)
    }
}
