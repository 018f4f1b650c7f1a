//! What was found out about each host, and how that is printed.

use std::collections::BTreeMap;
use std::fmt::Write;

use rackwright_proto::inventory::v1::Consequence;
use rackwright_store::Key;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Weight {
    Erases,
    Disrupts,
    Invalid,
    /// Something else would be done to the server.
    Does,
    Waits,
    Writes,
}

impl Weight {
    pub fn of(consequence: &Consequence) -> Self {
        match consequence {
            Consequence { erases: true, .. } => Self::Erases,
            Consequence { disrupts: true, .. } => Self::Disrupts,
            _ => Self::Does,
        }
    }

    fn word(self) -> &'static str {
        match self {
            Self::Erases => "ERASES",
            Self::Disrupts => "DISRUPTS",
            Self::Invalid => "INVALID",
            Self::Does => "does",
            Self::Waits => "waits",
            Self::Writes => "writes",
        }
    }
}

#[derive(Debug, PartialEq)]
pub enum Report {
    Gone,
    Outside,
    InScope { state: String, findings: Vec<(Weight, String)> },
}

/// The last report of each host.
#[derive(Default)]
pub struct Fleet {
    hosts: BTreeMap<Key, Report>,
    summary: String,
}

impl Fleet {
    pub fn keys(&self) -> Vec<Key> {
        self.hosts.keys().cloned().collect()
    }

    /// Returns the lines that tell what is new. Each begins with its host, for `grep`.
    pub fn update(&mut self, reports: Vec<(Key, Report)>) -> String {
        let mut text = String::new();
        for (key, report) in reports {
            let earlier = self.hosts.remove(&key).unwrap_or(Report::Gone);
            let mut line = |word: &str, message: &str| {
                // An object's author chooses some of these words.
                let message = message.replace(char::is_control, " ");
                let _ = writeln!(text, "{key}: {word:<8} {message}");
            };
            match (&earlier, &report) {
                _ if earlier == report => {}
                (_, Report::InScope { state, findings }) => {
                    let touches = [Weight::Erases, Weight::Disrupts, Weight::Does];
                    let touched = findings.iter().any(|(weight, _)| touches.contains(weight));
                    let verdict =
                        if touched { "" } else { ", and its server would be left as it is" };
                    line("is", &format!("{state}{verdict}"));
                    findings.iter().for_each(|(weight, message)| line(weight.word(), message));
                }
                (Report::InScope { .. }, Report::Outside) => line("is", "outside the selector now"),
                (Report::InScope { .. }, Report::Gone) => line("is", "gone"),
                _ => {}
            }
            if report != Report::Gone {
                self.hosts.insert(key, report);
            }
        }
        let summary = self.summarize();
        if !text.is_empty() || summary != self.summary {
            text += &summary;
            self.summary = summary;
        }
        text
    }

    fn summarize(&self) -> String {
        let with = |wanted: Weight| {
            let has = |report: &&Report| matches!(report, Report::InScope { findings, .. } if findings.iter().any(|it| it.0 == wanted));
            self.hosts.values().filter(has).count()
        };
        let outside = self.hosts.values().filter(|it| **it == Report::Outside).count();
        format!(
            "summary: hosts in scope: {}; to be erased: {}; to be disrupted: {}; invalid: {}; \
             outside the selector: {outside}\n",
            self.hosts.len() - outside,
            with(Weight::Erases),
            with(Weight::Disrupts),
            with(Weight::Invalid),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn host(name: &str, findings: &[(Weight, &str)]) -> (Key, Report) {
        let findings =
            findings.iter().map(|(weight, text)| (*weight, (*text).to_owned())).collect();
        (Key::new("rack", name), Report::InScope { state: "available".into(), findings })
    }

    #[test]
    fn only_news_is_printed_and_an_empty_fleet_has_a_summary() {
        let mut fleet = Fleet::default();
        assert!(fleet.update(Vec::new()).starts_with("summary: hosts in scope: 0;"));
        let reports = || {
            let wiped = host("b", &[(Weight::Disrupts, "power on"), (Weight::Erases, "write\nit")]);
            vec![host("a", &[]), wiped, (Key::new("rack", "c"), Report::Outside)]
        };
        let expected = "\
rack/a: is       available, and its server would be left as it is
rack/b: is       available
rack/b: DISRUPTS power on
rack/b: ERASES   write it
summary: hosts in scope: 2; to be erased: 1; to be disrupted: 1; invalid: 0; outside the selector: 1
";
        assert_eq!(fleet.update(reports()), expected);
        assert_eq!(fleet.update(reports()), "");
        let news = fleet.update(vec![(Key::new("rack", "b"), Report::Gone)]);
        assert!(
            news.starts_with("rack/b: is       gone\nsummary: hosts in scope: 1; to be erased: 0")
        );
    }
}
