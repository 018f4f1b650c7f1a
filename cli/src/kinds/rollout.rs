//! Rollouts, and how far each has come.

use std::rc::Rc;
use std::sync::LazyLock;

use anyhow::Result;
use rackwright_manifests::rackwright::rollout_from_proto;
use rackwright_mesh::Role;
use rackwright_proto::meta::v1::Metadata;
use rackwright_proto::rollout::v1::{
    Counts, HostPhase, HostProgress, Phase, Rollout, RolloutStatus,
};
use serde_json::Value;

use super::Column::{Always, Wide};
use super::verbs::Service;
use super::words::{UNSEEN, plain_word, with_detail, word_for};
use super::{Kind, Object, metadata_of};
use crate::output::{self, Progress, Sheet};

pub static ROLLOUT: Kind = Kind {
    name: "rollout.rackwright.io",
    aliases: &["rollout", "rollouts"],
    group: "rackwright.io",
    service: Role::Rollout,
    columns: &[
        Always("STATE"),
        Always("WAVE"),
        Always("HOSTS"),
        Always("DONE"),
        Always("SKIPPED"),
        Always("FAILED"),
        Always("BLOCKED"),
        Wide("WORKING"),
        Always("MESSAGE"),
    ],
    widest: |title| if title == "STATE" { "completed".into() } else { String::new() },
    states: || PHASES.map(|(_, word)| word).into(),
    conditions: &["Ready", "Reconciling", "Stalled"],
    verbs: &Service::<Rollout>(|rollout| Some(Rc::new(rollout))),
};

const PHASES: [(Phase, &str); 8] = [
    (Phase::Blocked, "blocked"),
    (Phase::Canary, "canary"),
    (Phase::Rolling, "rolling"),
    (Phase::Soaking, "soaking"),
    (Phase::Paused, "paused"),
    (Phase::Halted, "halted"),
    (Phase::Aborted, "aborted"),
    (Phase::Completed, "completed"),
];

fn status(rollout: &Rollout) -> &RolloutStatus {
    static BLANK: LazyLock<RolloutStatus> = LazyLock::new(RolloutStatus::default);
    rollout.status.as_ref().unwrap_or(&BLANK)
}

/// Such as "2/5". Empty before the first.
fn wave(status: &RolloutStatus) -> String {
    if status.wave == 0 { String::new() } else { format!("{}/{}", status.wave, status.waves) }
}

/// Such as "7 done, 2 working, 15 pending".
pub fn rollout_tally(rollout: &Rollout) -> String {
    let Counts { done, skipped, failed, blocked, working, released, pending, .. } =
        status(rollout).counts.unwrap_or_default();
    let counts = [done, skipped, failed, blocked, working, released, pending];
    let words = ["done", "skipped", "failed", "blocked", "working", "released", "pending"];
    let present = counts.into_iter().zip(words).filter(|(count, _)| *count > 0);
    Vec::from_iter(present.map(|(count, word)| format!("{count} {word}"))).join(", ")
}

/// How it stands, and the hosts that are under way or in trouble.
pub fn describe_rollout_status(rollout: &Rollout, sheet: &mut Sheet) {
    let status = status(rollout);
    sheet.field("State", rollout.progress().words).field("Wave", wave(status));
    sheet.field("Hosts", rollout_tally(rollout));
    let order = plain_word(status.order().as_str_name(), "ORDER_");
    sheet.field("Order", with_detail(&order, &status.order_reason));
    sheet.field("Started", output::time(status.start_time));
    sheet.field("Soaks until", output::time(status.soak_until));
    sheet.field("Ended", output::time(status.end_time));
    sheet.list("Problems", &status.problems);
    for (heading, phases) in [
        ("In trouble", [HostPhase::Failed, HostPhase::Blocked]),
        ("Under way", [HostPhase::Working, HostPhase::Released]),
    ] {
        describe_hosts(status, heading, &phases, sheet);
    }
}

fn describe_hosts(status: &RolloutStatus, heading: &str, phases: &[HostPhase], sheet: &mut Sheet) {
    let row = |host: &HostProgress| {
        let state = plain_word(host.phase().as_str_name(), "HOST_PHASE_");
        let state = if host.excused { state + " (excused)" } else { state };
        let wave = if host.wave == 0 { String::new() } else { host.wave.to_string() };
        [host.namespace.clone(), host.name.clone(), wave, state, host.message.clone()]
    };
    let hosts = phases.iter().flat_map(|it| status.hosts.iter().filter(|host| host.phase() == *it));
    sheet.table(heading, ["NAMESPACE", "HOST", "WAVE", "STATE", "MESSAGE"], hosts.map(row));
}

impl Object for Rollout {
    fn metadata(&self) -> &Metadata {
        metadata_of(self)
    }

    fn manifest(&self) -> Result<Value> {
        Ok(serde_json::to_value(rollout_from_proto(self))?)
    }

    fn cells(&self) -> Vec<String> {
        let status = status(self);
        let Counts { selected, done, skipped, failed, blocked, working, .. } =
            status.counts.unwrap_or_default();
        let mut cells = vec![self.state().into(), wave(status)];
        cells.extend([selected, done, skipped, failed, blocked, working].map(|it| it.to_string()));
        cells.push(status.message.clone());
        cells
    }

    fn footnotes(&self) -> Vec<String> {
        let name = &metadata_of(self).name;
        status(self).problems.iter().map(|problem| format!("warning: {name}: {problem}")).collect()
    }

    fn describe(&self, sheet: &mut Sheet) -> Result<()> {
        sheet.tree("Spec", &self.manifest()?["spec"]);
        describe_rollout_status(self, sheet);
        let others = [HostPhase::Done, HostPhase::Pending, HostPhase::Skipped];
        describe_hosts(status(self), "Other hosts", &others, sheet);
        Ok(())
    }

    fn state(&self) -> &'static str {
        word_for(&PHASES, status(self).phase())
    }

    fn is_current(&self) -> bool {
        status(self).observed_generation >= metadata_of(self).generation
    }

    fn progress(&self) -> Progress {
        if !self.is_current() {
            return Progress { words: UNSEEN.into(), percent: None };
        }
        let Counts { selected, done, skipped, .. } = status(self).counts.unwrap_or_default();
        let percent = done.saturating_add(skipped).saturating_mul(100).checked_div(selected);
        Progress { words: with_detail(self.state(), &status(self).message), percent }
    }
}
