//! Firmware versions and updates, shown as HostFirmwareComponents.

use anyhow::Result;
use rackwright_manifests::metal3::firmware::components_from_proto;
use rackwright_mesh::Role;
use rackwright_proto::firmware::v1::{FirmwareReport, Update, UpdateIntent, Verdict};
use rackwright_proto::meta::v1::Metadata;
use serde_json::Value;

use super::fleet::{components, doing, version};
use super::pair::{CONDITIONS, Pair, Report, STATES, verdict_if};
use crate::kinds::Column::Always;
use crate::kinds::composed::Composed;
use crate::kinds::verbs::Service;
use crate::kinds::{Kind, Object};
use crate::output::{Progress, Sheet, time};

const FLASHING: &str = "flashing";

pub static FIRMWARE_COMPONENTS: Kind = Kind {
    name: "hostfirmwarecomponents.metal3.io",
    aliases: &["hfc", "hostfirmwarecomponents"],
    group: "metal3.io",
    service: Role::Firmware,
    columns: &[
        Always("STATE"),
        Always("BIOS"),
        Always("BMC"),
        Always("UPDATES"),
        Always("MESSAGE"),
    ],
    widest: |title| if title == "STATE" { FLASHING.into() } else { String::new() },
    states: || STATES.into_iter().chain([FLASHING]).collect(),
    conditions: CONDITIONS,
    verbs: &Composed {
        sources: [&Service(Components::of_intent), &Service(Components::of_report)],
        compose: Components::join,
        compares: false,
    },
};

type Components = Pair<UpdateIntent, FirmwareReport>;

impl Report for FirmwareReport {
    fn stands_alone(&self) -> bool {
        self.registered && self.can_update
    }

    fn verdict(&self) -> Option<&Verdict> {
        verdict_if(self.registered, self.verdict.as_ref())
    }
}

impl Components {
    fn wanted(&self) -> impl Iterator<Item = &Update> {
        self.intent.iter().flat_map(|intent| &intent.spec).flat_map(|spec| &spec.updates)
    }

    fn doing(&self) -> String {
        self.report.as_deref().map(doing).unwrap_or_default()
    }
}

impl Object for Components {
    fn metadata(&self) -> &Metadata {
        &self.metadata
    }

    fn manifest(&self) -> Result<Value> {
        let (intent, report) = (self.intent.as_deref(), self.report.as_deref());
        Ok(serde_json::to_value(components_from_proto(intent, report))?)
    }

    fn cells(&self) -> Vec<String> {
        let version = |part| self.report.as_deref().map_or("", |report| version(report, part));
        vec![
            self.state().into(),
            version("bios").into(),
            version("bmc").into(),
            self.wanted().map(|update| &*update.component).collect::<Vec<_>>().join(","),
            self.violations().first().cloned().unwrap_or_else(|| self.doing()),
        ]
    }

    fn describe(&self, sheet: &mut Sheet) -> Result<()> {
        self.describe_verdict(sheet);
        let wanted = self.wanted().cloned().map(|it| [it.component, it.version, it.url]);
        sheet.table("Wanted", ["COMPONENT", "VERSION", "URL"], wanted);
        let Some(report) = &self.report else { return Ok(()) };
        let begun = report.log.iter().flat_map(|log| log.updates.clone());
        sheet.table("Begun or done", ["COMPONENT", "URL"], begun.map(|it| [it.component, it.url]));
        let rows = components(report).iter().cloned().map(|it| {
            let flashed = time(it.update_time);
            [it.component, it.current_version, it.initial_version, it.last_version_flashed, flashed]
        });
        sheet.table("Components", ["COMPONENT", "CURRENT", "INITIAL", "FLASHED", "AT"], rows);
        Ok(())
    }

    /// An update that has begun is no longer a detected change, but nor is it verified.
    fn state(&self) -> &'static str {
        let flashing = self.report.iter().flat_map(|report| &report.log).any(|log| log.flashing);
        if flashing { FLASHING } else { self.verdict_word() }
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
