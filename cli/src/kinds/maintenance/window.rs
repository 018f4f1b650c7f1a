//! Windows, shown as MaintenanceWindows: who holds the slots.

use std::rc::Rc;

use anyhow::Result;
use rackwright_manifests::rackwright::window_from_proto;
use rackwright_mesh::Role;
use rackwright_proto::maintenance::v1::{
    DrainStatus, Participant, Window, WindowPhase, WindowStatus,
};
use rackwright_proto::meta::v1::Metadata;
use serde_json::Value;

use super::target_cells;
use crate::kinds::Column::{Always, Wide};
use crate::kinds::verbs::Service;
use crate::kinds::words::{plain_word, with_detail, word_for};
use crate::kinds::{Kind, Object, metadata_of};
use crate::output::{Progress, Sheet, time};

const PHASES: [(WindowPhase, &str); 9] = [
    (WindowPhase::Approved, "approved"),
    (WindowPhase::Draining, "draining"),
    (WindowPhase::Working, "working"),
    (WindowPhase::Rebooting, "rebooting"),
    (WindowPhase::Verifying, "verifying"),
    (WindowPhase::Failed, "failed"),
    (WindowPhase::Restoring, "restoring"),
    (WindowPhase::Released, "released"),
    (WindowPhase::Done, "done"),
];

pub static WINDOW: Kind = Kind {
    name: "maintenancewindow.rackwright.io",
    aliases: &["window", "windows", "maintenancewindow", "maintenancewindows"],
    group: "rackwright.io",
    service: Role::Maintenance,
    columns: &[
        Always("NODE"),
        Always("HOST"),
        Always("OWNERS"),
        Always("STATE"),
        Wide("REBOOTS"),
        Wide("DEADLINE"),
        Always("MESSAGE"),
    ],
    widest: |title| if title == "STATE" { "rebooting".into() } else { String::new() },
    states: || PHASES.map(|(_, word)| word).into(),
    conditions: &[],
    verbs: &Service::<Window>(|window| Some(Rc::new(window))),
};

impl Object for Window {
    fn metadata(&self) -> &Metadata {
        metadata_of(self)
    }

    fn manifest(&self) -> Result<Value> {
        Ok(serde_json::to_value(window_from_proto(self))?)
    }

    fn cells(&self) -> Vec<String> {
        let status = self.status.clone().unwrap_or_default();
        let [node, host] = target_cells(self.spec.as_ref().and_then(|spec| spec.target.as_ref()));
        let owners = status.participants.iter().filter_map(|it| Some(&*it.spec.as_ref()?.owner));
        vec![
            node,
            host,
            owners.collect::<Vec<_>>().join(","),
            self.state().into(),
            status.reboots.to_string(),
            time(status.deadline),
            detail(&status),
        ]
    }

    fn describe(&self, sheet: &mut Sheet) -> Result<()> {
        let status = self.status.clone().unwrap_or_default();
        let [node, host] = target_cells(self.spec.as_ref().and_then(|spec| spec.target.as_ref()));
        sheet.field("Node", node).field("Host", host).field("State", self.state());
        sheet.field("Message", &status.message).field("Failure", &status.failure);
        sheet.field("Since", time(status.phase_time)).field("Deadline", time(status.deadline));
        sheet.field("Reboots", status.reboots);
        let columns = ["NAME", "OWNER", "REBOOT", "DRAINED", "REPORT", "REASON"];
        sheet.table("Claims", columns, status.participants.iter().map(participant_row));
        if let Some(drain) = &status.drain {
            sheet.section("Drain", |sheet| describe_drain(drain, sheet));
        }
        Ok(())
    }

    fn state(&self) -> &'static str {
        self.status.as_ref().map_or("", |status| word_for(&PHASES, status.phase()))
    }

    fn progress(&self) -> Progress {
        let detail = self.status.as_ref().map(detail).unwrap_or_default();
        Progress { words: with_detail(self.state(), &detail), percent: None }
    }
}

fn detail(status: &WindowStatus) -> String {
    let parts = [&*status.failure, &status.message].into_iter().filter(|part| !part.is_empty());
    parts.collect::<Vec<_>>().join("; ")
}

fn participant_row(participant: &Participant) -> [String; 6] {
    let spec = participant.spec.clone().unwrap_or_default();
    [
        participant.metadata.clone().unwrap_or_default().name,
        spec.owner,
        spec.reboot.to_string(),
        participant.drained.to_string(),
        plain_word(participant.report().as_str_name(), "REPORT_"),
        spec.reason,
    ]
}

fn describe_drain(drain: &DrainStatus, sheet: &mut Sheet) {
    sheet.field("Pods to evict", format!("{} of {}", drain.remaining_pods, drain.eviction_pods));
    for (label, lines) in [
        ("Blocked", &drain.blockers),
        ("Evicting", &drain.waiting_for_eviction),
        ("Left to finish", &drain.waiting_for_completion),
    ] {
        for line in lines {
            sheet.field(label, line);
        }
    }
}
