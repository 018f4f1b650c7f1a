//! The kinds of the chart service, shown as the custom resources of the special resource operator.

mod module;
mod preflight;
mod release;

use rackwright_proto::chart::v1::{ChartRef, ObjectStatus, Phase};

pub use module::MODULE;
pub use preflight::{FINDING_COLUMNS, PREFLIGHT, finding_cells};
pub use release::RELEASE;

use super::words::plain_word;
use crate::output::Sheet;

pub(super) const GROUP: &str = "sro.openshift.io";

fn phase_word(phase: Phase) -> &'static str {
    match phase {
        Phase::Unspecified => "",
        Phase::Progressing => "progressing",
        Phase::Ready => "ready",
        Phase::Errored => "errored",
        Phase::Unmanaged => "unmanaged",
        Phase::Removed => "removed",
    }
}

fn widest(title: &str) -> String {
    if title == "STATE" { phase_word(Phase::Progressing).into() } else { String::new() }
}

/// Such as "simple-kmod-0.0.1", as Helm prints it.
fn chart_cell(chart: Option<&ChartRef>, version: &str) -> String {
    let name = chart.map_or("", |chart| &chart.name);
    if version.is_empty() { name.into() } else { format!("{name}-{version}") }
}

/// Such as "2/5". Empty if there are none.
fn share<T>(all: &[T], counts: impl Fn(&T) -> bool) -> String {
    match all.len() {
        0 => String::new(),
        total => format!("{}/{total}", all.iter().filter(|it| counts(it)).count()),
    }
}

fn yes_or_no(answer: bool) -> String {
    if answer { "yes" } else { "no" }.into()
}

/// A table for each state, in the order in which they are applied.
fn describe_objects(objects: &[ObjectStatus], sheet: &mut Sheet) {
    let row = |object: &ObjectStatus| {
        let ObjectStatus { kind, namespace, name, variant, message, .. } = object.clone();
        let state = plain_word(object.state().as_str_name(), "OBJECT_STATE_");
        [kind, namespace, name, variant, state, message]
    };
    let mut templates = Vec::new();
    for object in objects {
        if !templates.contains(&&*object.template) {
            templates.push(&*object.template);
        }
    }
    sheet.section("Objects", |sheet| {
        for template in templates {
            sheet.table(
                if template.is_empty() { "Unnumbered templates" } else { template },
                ["KIND", "NAMESPACE", "NAME", "FOR", "STATE", "MESSAGE"],
                objects.iter().filter(|object| object.template == template).map(row),
            );
        }
    });
}
