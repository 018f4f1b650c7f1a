//! Releases, and what each waits for.

use std::rc::Rc;
use std::sync::LazyLock;

use anyhow::Result;
use rackwright_manifests::sro::release_from_proto;
use rackwright_mesh::Role;
use rackwright_proto::chart::v1::{Phase, Release, ReleaseStatus, RollStatus};
use rackwright_proto::meta::v1::Metadata;
use serde_json::Value;

use super::{GROUP, chart_cell, describe_objects, phase_word, share, widest, yes_or_no};
use crate::kinds::Column::{Always, Wide};
use crate::kinds::verbs::Service;
use crate::kinds::words::{UNSEEN, with_detail};
use crate::kinds::{Kind, Object, metadata_of};
use crate::output::{Progress, Sheet, count};

pub static RELEASE: Kind = Kind {
    name: "specialresource.sro.openshift.io",
    aliases: &["specialresource", "specialresources", "sr"],
    group: GROUP,
    service: Role::Chart,
    columns: &[
        Always("CHART"),
        Always("KERNELS"),
        Always("NODES"),
        Always("STATES"),
        Wide("TEMPLATE"),
        Always("STATE"),
        Always("MESSAGE"),
    ],
    widest,
    states: || {
        use Phase::{Errored, Progressing, Ready, Removed, Unmanaged};
        [Progressing, Ready, Errored, Unmanaged, Removed].map(phase_word).into()
    },
    conditions: &["Ready", "Progressing", "Errored"],
    verbs: &Service::<Release>(|release| Some(Rc::new(release))),
};

fn status(release: &Release) -> &ReleaseStatus {
    static BLANK: LazyLock<ReleaseStatus> = LazyLock::new(ReleaseStatus::default);
    release.status.as_ref().unwrap_or(&BLANK)
}

fn describe_roll(roll: &RollStatus, sheet: &mut Sheet) {
    sheet.field("Outdated nodes", roll.outdated_nodes);
    sheet.field("Working on", roll.working_nodes.join(", "));
    sheet.field(if roll.halted { "Halted" } else { "Message" }, &roll.message);
}

impl Object for Release {
    fn metadata(&self) -> &Metadata {
        metadata_of(self)
    }

    fn manifest(&self) -> Result<Value> {
        Ok(serde_json::to_value(release_from_proto(self))?)
    }

    fn cells(&self) -> Vec<String> {
        let (chart, status) = (self.spec.as_ref().and_then(|it| it.chart.as_ref()), status(self));
        vec![
            chart_cell(chart, &status.chart_version),
            status.kernels.len().to_string(),
            status.kernels.iter().map(|kernel| u64::from(kernel.nodes)).sum::<u64>().to_string(),
            share(&status.states, |state| state.done),
            status.template.clone(),
            self.state().into(),
            status.message.clone(),
        ]
    }

    fn footnotes(&self) -> Vec<String> {
        let (name, ReleaseStatus { warnings, roll, .. }) = (&metadata_of(self).name, status(self));
        let warnings = warnings.iter().map(|warning| format!("warning: {name}: {warning}"));
        let roll = roll.iter().map(|roll| {
            let nodes = count(roll.outdated_nodes as usize, "node");
            with_detail(&format!("{name} has an old driver on {nodes}"), &roll.message)
        });
        warnings.chain(roll).collect()
    }

    fn describe(&self, sheet: &mut Sheet) -> Result<()> {
        let status = status(self);
        sheet.tree("Spec", &self.manifest()?["spec"]);
        sheet.field("State", self.progress().words).field("Working on", &status.template);
        sheet.field("Chart version", &status.chart_version);
        sheet.field("Dependency of", &status.parent);
        let missing: Vec<_> = status.missing_dependencies.iter().map(|it| &*it.name).collect();
        sheet.field("Missing dependencies", missing.join(", "));
        sheet.list("Warnings", &status.warnings);
        let kernels = (status.kernels.iter())
            .map(|it| [it.version.clone(), it.operating_system.clone(), it.nodes.to_string()]);
        sheet.table("Kernels", ["VERSION", "OS", "NODES"], kernels);
        let states = status.states.iter().map(|it| [it.template.clone(), yes_or_no(it.done)]);
        sheet.table("States", ["TEMPLATE", "DONE"], states);
        describe_objects(&status.objects, sheet);
        if let Some(roll) = &status.roll {
            sheet.section("Replacing drivers", |sheet| describe_roll(roll, sheet));
        }
        Ok(())
    }

    fn state(&self) -> &'static str {
        phase_word(status(self).phase())
    }

    fn is_current(&self) -> bool {
        status(self).observed_generation >= metadata_of(self).generation
    }

    fn progress(&self) -> Progress {
        let words = with_detail(self.state(), &status(self).message);
        Progress { words: if self.is_current() { words } else { UNSEEN.into() }, percent: None }
    }
}

#[cfg(test)]
mod tests {
    use rackwright_proto::chart::v1::{KernelUse, ObjectState, ObjectStatus, StateStatus};

    use super::*;

    #[test]
    fn a_release_tells_what_it_waits_for() {
        let object = |template: &str, state: ObjectState, message: &str| ObjectStatus {
            kind: "DaemonSet".into(),
            namespace: "gpu".into(),
            name: "driver".into(),
            template: template.into(),
            variant: "6.8".into(),
            state: state.into(),
            message: message.into(),
            ..ObjectStatus::default()
        };
        let status = ReleaseStatus {
            phase: Phase::Progressing.into(),
            kernels: vec![KernelUse { version: "6.8".into(), nodes: 3, ..KernelUse::default() }],
            states: vec![StateStatus { template: "1000.yaml".into(), done: false }],
            objects: vec![
                object("1000.yaml", ObjectState::Waiting, "1 of 3 pods"),
                object("", ObjectState::Pending, ""),
            ],
            roll: Some(RollStatus {
                message: "w1 failed".into(),
                halted: true,
                ..Default::default()
            }),
            ..ReleaseStatus::default()
        };
        let release = Release { status: Some(status), ..Release::default() };
        assert_eq!(release.cells()[1..], ["1", "3", "0/1", "", "progressing", ""]);
        let sheet = crate::kinds::describe(&release).unwrap();
        let sheet = sheet.split_whitespace().collect::<Vec<_>>().join(" ");
        for part in [
            "DONE 1000.yaml no",
            "DaemonSet gpu driver 6.8 waiting 1 of 3 pods Unnumbered templates:",
            "Halted: w1 failed",
        ] {
            assert!(sheet.contains(part), "{part:?} is not in: {sheet}");
        }
    }
}
