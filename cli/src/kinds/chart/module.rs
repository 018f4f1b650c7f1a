//! Modules, and how far each of their versions has come.

use std::rc::Rc;
use std::sync::LazyLock;

use anyhow::Result;
use rackwright_manifests::sro::module_from_proto;
use rackwright_mesh::Role;
use rackwright_proto::chart::v1::{Module, ModuleStatus, ModuleVersion, Phase};
use rackwright_proto::meta::v1::Metadata;
use serde_json::Value;

use super::{GROUP, chart_cell, describe_objects, phase_word, share, widest, yes_or_no};
use crate::kinds::Column::Always;
use crate::kinds::verbs::Service;
use crate::kinds::words::{UNSEEN, with_detail};
use crate::kinds::{Kind, Object, metadata_of};
use crate::output::{Progress, Sheet};

pub static MODULE: Kind = Kind {
    name: "specialresourcemodule.sro.openshift.io",
    aliases: &["specialresourcemodule", "specialresourcemodules", "srm"],
    group: GROUP,
    service: Role::Chart,
    columns: &[Always("CHART"), Always("VERSIONS"), Always("STATE"), Always("MESSAGE")],
    widest,
    states: || [Phase::Progressing, Phase::Ready, Phase::Errored].map(phase_word).into(),
    conditions: &[],
    verbs: &Service::<Module>(|module| Some(Rc::new(module))),
};

fn status(module: &Module) -> &ModuleStatus {
    static BLANK: LazyLock<ModuleStatus> = LazyLock::new(ModuleStatus::default);
    module.status.as_ref().unwrap_or(&BLANK)
}

fn version_cells(version: &ModuleVersion) -> [String; 5] {
    let ModuleVersion { toolkit_image, openshift_version, kernel, done_templates, complete } =
        version.clone();
    [
        openshift_version,
        kernel,
        done_templates.len().to_string(),
        yes_or_no(complete),
        toolkit_image,
    ]
}

impl Object for Module {
    fn metadata(&self) -> &Metadata {
        metadata_of(self)
    }

    fn manifest(&self) -> Result<Value> {
        Ok(serde_json::to_value(module_from_proto(self))?)
    }

    fn cells(&self) -> Vec<String> {
        let (chart, status) = (self.spec.as_ref().and_then(|it| it.chart.as_ref()), status(self));
        vec![
            chart_cell(chart, &status.chart_version),
            share(&status.versions, |version| version.complete),
            self.state().into(),
            status.message.clone(),
        ]
    }

    fn footnotes(&self) -> Vec<String> {
        let name = &metadata_of(self).name;
        status(self).warnings.iter().map(|warning| format!("warning: {name}: {warning}")).collect()
    }

    fn describe(&self, sheet: &mut Sheet) -> Result<()> {
        let status = status(self);
        sheet.tree("Spec", &self.manifest()?["spec"]);
        sheet.field("State", self.progress().words).field("Chart version", &status.chart_version);
        sheet.list("Warnings", &status.warnings);
        sheet.table(
            "Versions",
            ["OPENSHIFT", "KERNEL", "STATES-DONE", "COMPLETE", "TOOLKIT"],
            status.versions.iter().map(version_cells),
        );
        describe_objects(&status.objects, sheet);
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
