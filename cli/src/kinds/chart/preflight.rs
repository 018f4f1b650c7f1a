//! Preflights, and their verdict on each release.

use std::rc::Rc;
use std::sync::LazyLock;

use anyhow::Result;
use rackwright_manifests::sro::preflight_from_proto;
use rackwright_mesh::Role;
use rackwright_proto::chart::v1::{Finding, Preflight, PreflightStatus, Verdict};
use rackwright_proto::meta::v1::Metadata;
use serde_json::Value;

use super::{GROUP, share, widest};
use crate::kinds::Column::{Always, Wide};
use crate::kinds::verbs::Service;
use crate::kinds::words::{UNSEEN, plain_word, with_detail};
use crate::kinds::{Kind, Object, metadata_of};
use crate::output::{Progress, Sheet};

pub static PREFLIGHT: Kind = Kind {
    name: "preflightvalidation.sro.openshift.io",
    aliases: &["preflightvalidation", "preflightvalidations", "pv"],
    group: GROUP,
    service: Role::Chart,
    columns: &[
        Wide("IMAGE"),
        Always("KERNEL"),
        Always("READY"),
        Always("STATE"),
        Always("MESSAGE"),
    ],
    widest,
    states: || vec!["ready", "not ready", "errored"],
    conditions: &[],
    verbs: &Service::<Preflight>(|preflight| Some(Rc::new(preflight))),
};

pub const FINDING_COLUMNS: [&str; 4] = ["RELEASE", "VERDICT", "REASON", "DETAIL"];

pub fn finding_cells(finding: &Finding) -> [String; 4] {
    let Finding { release, reason, detail, .. } = finding.clone();
    [release, plain_word(finding.verdict().as_str_name(), "VERDICT_"), reason, detail]
}

fn status(preflight: &Preflight) -> &PreflightStatus {
    static BLANK: LazyLock<PreflightStatus> = LazyLock::new(PreflightStatus::default);
    preflight.status.as_ref().unwrap_or(&BLANK)
}

fn is_ready(finding: &Finding) -> bool {
    finding.verdict() == Verdict::Ready
}

/// The error, or else the first release that is not ready.
fn message(status: &PreflightStatus) -> String {
    match status.findings.iter().find(|finding| !is_ready(finding)) {
        Some(first) if status.error.is_empty() => with_detail(&first.release, &first.reason),
        _ => status.error.clone(),
    }
}

impl Object for Preflight {
    fn metadata(&self) -> &Metadata {
        metadata_of(self)
    }

    fn manifest(&self) -> Result<Value> {
        Ok(serde_json::to_value(preflight_from_proto(self))?)
    }

    fn cells(&self) -> Vec<String> {
        let status = status(self);
        vec![
            self.spec.as_ref().map(|spec| spec.update_image.clone()).unwrap_or_default(),
            status.kernel_version.clone(),
            share(&status.findings, is_ready),
            self.state().into(),
            message(status),
        ]
    }

    fn describe(&self, sheet: &mut Sheet) -> Result<()> {
        let status = status(self);
        sheet.tree("Spec", &self.manifest()?["spec"]);
        sheet.field("State", self.progress().words).field("Kernel", &status.kernel_version);
        sheet.table("Verdicts", FINDING_COLUMNS, status.findings.iter().map(finding_cells));
        Ok(())
    }

    fn state(&self) -> &'static str {
        match status(self) {
            status if !status.error.is_empty() => "errored",
            status if status.observed_generation == 0 => "",
            status if status.findings.iter().all(is_ready) => "ready",
            _ => "not ready",
        }
    }

    fn is_current(&self) -> bool {
        status(self).observed_generation >= metadata_of(self).generation
    }

    fn progress(&self) -> Progress {
        let words = with_detail(self.state(), &message(status(self)));
        Progress { words: if self.is_current() { words } else { UNSEEN.into() }, percent: None }
    }
}
