//! Each host's firmware versions, beside those of the other hosts of its model.

use std::collections::BTreeMap;
use std::rc::Rc;

use anyhow::Result;
use rackwright_mesh::Role;
use rackwright_proto::firmware::v1::{Component, FirmwareReport};
use rackwright_proto::meta::v1::Metadata;
use serde::Serialize;
use serde_json::{Value, json};

use super::pair::same;
use crate::kinds::Column::{Always, Wide};
use crate::kinds::composed::{Composed, Shelf};
use crate::kinds::verbs::Service;
use crate::kinds::words::with_detail;
use crate::kinds::{Item, Kind, Object, downcast, metadata_of, plain_metadata};
use crate::output::{Progress, Sheet, time};

pub static FIRMWARE: Kind = Kind {
    name: "firmware",
    aliases: &["firmware", "fw"],
    group: "",
    service: Role::Firmware,
    columns: &[
        Wide("VENDOR"),
        Always("MODEL"),
        Always("BIOS"),
        Always("BMC"),
        Always("NICS"),
        Always("DRIFT"),
        Always("STATE"),
        Wide("USUAL"),
        Always("MESSAGE"),
    ],
    widest: |title| if title == "STATE" { "unreachable".into() } else { String::new() },
    states: || vec!["unread", "unreachable", "failed", "busy", "idle"],
    conditions: &[],
    verbs: &Composed { sources: [&REPORTS], compose: compare, compares: true },
};

/// Each host by itself, compared with none.
pub(super) const REPORTS: Service<FirmwareReport> =
    Service(|report| Some(Rc::new(Standing { report: Rc::new(report), ranks: Vec::new() })));

/// How one host's versions stand among those of its model.
pub struct Standing {
    pub(super) report: Rc<FirmwareReport>,
    /// One for each of its components.
    ranks: Vec<Rank>,
}

#[derive(Debug, PartialEq)]
struct Rank {
    fit: Fit,
    /// The most common version, or those that tie for it.
    usual: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Fit {
    /// The version or the model is not known.
    Unknown,
    Usual,
    Tied,
    Odd,
}

impl Fit {
    fn mark(self) -> &'static str {
        match self {
            Self::Unknown | Self::Usual => "",
            Self::Tied => " (?)",
            Self::Odd => " (*)",
        }
    }

    fn legend(self) -> Option<&'static str> {
        match self {
            Self::Unknown | Self::Usual => None,
            Self::Tied => Some("(?) ties with another version as the most common in this model"),
            Self::Odd => Some("(*) differs from the most common version in this model"),
        }
    }
}

pub(super) fn components(report: &FirmwareReport) -> &[Component] {
    report.log.as_ref().map_or(&[], |log| &log.components)
}

pub(super) fn version<'a>(report: &'a FirmwareReport, component: &str) -> &'a str {
    let found = components(report).iter().find(|it| it.component == component);
    found.map_or("", |it| &it.current_version)
}

/// What is being done, and all that stands in its way.
pub(super) fn doing(report: &FirmwareReport) -> String {
    let parts = [&*report.failure, &report.activity, &report.unreachable];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("; ")
}

/// Hosts of one model come together, and those of no known model last.
fn compare([shelf]: &[Shelf; 1]) -> Vec<Item> {
    let mut models: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for Standing { report, .. } in shelf.values().filter_map(|item| downcast(&**item)) {
        let model = (report.model.is_empty(), &report.vendor, &report.model);
        models.entry(model).or_default().push(report);
    }
    let standings = models.values().flat_map(|reports| standings(reports));
    standings.map(|standing| Rc::new(standing) as Item).collect()
}

fn standings(model: &[&Rc<FirmwareReport>]) -> Vec<Standing> {
    let mut tallies: BTreeMap<&str, BTreeMap<&str, usize>> = BTreeMap::new();
    let parts = model.iter().filter(|it| !it.model.is_empty()).flat_map(|it| components(it));
    for part in parts.filter(|part| !part.current_version.is_empty()) {
        *tallies.entry(&part.component).or_default().entry(&part.current_version).or_default() += 1;
    }
    let rank = |part: &Component| {
        let tally = tallies.get(&*part.component).into_iter().flatten();
        let most = tally.clone().map(|(_, hosts)| hosts).max();
        let leaders = tally.filter(|(_, hosts)| Some(*hosts) == most);
        let usual: Vec<String> = leaders.map(|(version, _)| (*version).into()).collect();
        let fit = match usual.contains(&part.current_version) {
            _ if usual.is_empty() || part.current_version.is_empty() => Fit::Unknown,
            true if usual.len() == 1 => Fit::Usual,
            true => Fit::Tied,
            false => Fit::Odd,
        };
        Rank { fit, usual }
    };
    let standing = |report: &&Rc<FirmwareReport>| Standing {
        report: Rc::clone(report),
        ranks: components(report).iter().map(rank).collect(),
    };
    model.iter().map(standing).collect()
}

impl Standing {
    fn parts(&self) -> impl Iterator<Item = (&Component, &Rank)> {
        components(&self.report).iter().zip(&self.ranks)
    }

    /// Each version once, for the ports of one card are often listed apart.
    fn versions(&self, prefix: &str) -> String {
        let mut cells = Vec::new();
        for (part, rank) in self.parts().filter(|(part, _)| part.component.starts_with(prefix)) {
            let cell = format!("{}{}", part.current_version, rank.fit.mark());
            if !cell.is_empty() && !cells.contains(&cell) {
                cells.push(cell);
            }
        }
        cells.join(",")
    }

    pub fn summarise(&self, sheet: &mut Sheet) {
        let report = &self.report;
        sheet.field("State", self.state()).field("Unreachable", &report.unreachable);
        sheet.field("Activity", &report.activity).field("Deadline", time(report.deadline));
        sheet.field("Failure", &report.failure);
        if report.drifted_settings > 0 {
            sheet.field("Drifted settings", report.drifted_settings);
        }
        let rows = self.parts().map(|(part, rank)| {
            [part.component.clone(), part.current_version.clone(), rank.usual.join(" or ")]
        });
        sheet.table("Versions", ["COMPONENT", "VERSION", "USUAL IN ITS MODEL"], rows);
    }
}

impl Object for Standing {
    fn metadata(&self) -> &Metadata {
        metadata_of(&*self.report)
    }

    fn manifest(&self) -> Result<Value> {
        let report = &self.report;
        let components = self.parts().map(|(part, rank)| {
            json!({
                "component": part.component,
                "version": part.current_version,
                "fit": rank.fit,
                "usualVersions": rank.usual,
            })
        });
        Ok(json!({
            "kind": "Firmware",
            "metadata": plain_metadata(self.metadata()),
            "status": {
                "vendor": report.vendor,
                "model": report.model,
                "state": self.state(),
                "canUpdate": report.can_update,
                "components": components.collect::<Value>(),
                "driftedSettings": report.drifted_settings,
                "activity": report.activity,
                "failure": report.failure,
                "unreachable": report.unreachable,
            },
        }))
    }

    fn cells(&self) -> Vec<String> {
        let report = &self.report;
        let unusual = self.parts().filter(|(_, rank)| matches!(rank.fit, Fit::Odd | Fit::Tied));
        let usual = unusual.map(|(part, it)| format!("{}={}", part.component, it.usual.join("|")));
        vec![
            report.vendor.clone(),
            report.model.clone(),
            self.versions("bios"),
            self.versions("bmc"),
            self.versions("nic:"),
            if report.registered { report.drifted_settings.to_string() } else { String::new() },
            self.state().into(),
            usual.collect::<Vec<_>>().join(","),
            doing(report),
        ]
    }

    fn footnotes(&self) -> Vec<String> {
        self.ranks.iter().filter_map(|rank| rank.fit.legend()).map(String::from).collect()
    }

    fn describe(&self, sheet: &mut Sheet) -> Result<()> {
        sheet.field("Vendor", &self.report.vendor).field("Model", &self.report.model);
        self.summarise(sheet);
        Ok(())
    }

    fn state(&self) -> &'static str {
        match &*self.report {
            report if !report.registered => "unread",
            report if !report.failure.is_empty() => "failed",
            report if !report.unreachable.is_empty() => "unreachable",
            report if !report.activity.is_empty() => "busy",
            _ => "idle",
        }
    }

    fn progress(&self) -> Progress {
        Progress { words: with_detail(self.state(), &doing(&self.report)), percent: None }
    }

    fn repeats(&self, earlier: &dyn Object) -> bool {
        downcast::<Self>(earlier).is_some_and(|earlier| {
            same(Some(&self.report), Some(&earlier.report)) && self.ranks == earlier.ranks
        })
    }
}

#[cfg(test)]
mod tests {
    use rackwright_proto::firmware::v1::UpdateLog;

    use super::*;

    /// Takes the name, model and BIOS version of each host, and gives its name and BIOS cell.
    fn compared(hosts: &[[&str; 3]]) -> Vec<String> {
        let shelf = hosts.iter().map(|&[name, model, version]| {
            let bios = Component {
                component: "bios".into(),
                current_version: version.into(),
                ..Component::default()
            };
            let report = Rc::new(FirmwareReport {
                metadata: Some(Metadata { name: name.into(), ..Metadata::default() }),
                model: model.into(),
                log: Some(UpdateLog { components: vec![bios], ..UpdateLog::default() }),
                ..FirmwareReport::default()
            });
            let item: Item = Rc::new(Standing { report, ranks: Vec::new() });
            (item.key(), item)
        });
        let items = compare(&[shelf.collect()]);
        items.iter().map(|item| format!("{} {}", item.key().name, item.cells()[2])).collect()
    }

    #[test]
    fn a_version_is_odd_only_among_its_own_model() {
        let hosts = [["a", "Y", "2"], ["b", "X", "1"], ["c", "X", "2"], ["d", "X", "1"]];
        assert_eq!(compared(&hosts), ["b 1", "c 2 (*)", "d 1", "a 2"]);
    }

    #[test]
    fn a_tie_favours_nobody() {
        let hosts =
            [["a", "X", "1"], ["b", "X", "1"], ["c", "X", "2"], ["d", "X", "2"], ["e", "X", "3"]];
        assert_eq!(compared(&hosts), ["a 1 (?)", "b 1 (?)", "c 2 (?)", "d 2 (?)", "e 3 (*)"]);
    }

    #[test]
    fn what_is_not_known_is_neither_counted_nor_marked() {
        let hosts =
            [["a", "", "1"], ["b", "", "2"], ["c", "X", ""], ["d", "X", ""], ["e", "X", "3"]];
        assert_eq!(compared(&hosts), ["c ", "d ", "e 3", "a 1", "b 2"]);
    }
}
