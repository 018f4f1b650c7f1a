//! Findings, as text and as JSON.

use std::fmt::Display;

use serde::Serialize;

use crate::output::{count, one_line};

#[derive(Clone, Copy, PartialEq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Area {
    Certificates,
    Stores,
    Services,
    Cluster,
    Programs,
    Bmc,
}

impl Area {
    fn heading(self) -> &'static str {
        match self {
            Self::Certificates => "Certificates",
            Self::Stores => "Stores",
            Self::Services => "Services",
            Self::Cluster => "Cluster",
            Self::Programs => "Programs",
            Self::Bmc => "BMCs",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Ok,
    /// It works, but not all of it, or not for long.
    Warning,
    Failed,
    Skipped,
}

#[derive(Debug, Serialize)]
pub struct Finding {
    pub subject: String,
    pub verdict: Verdict,
    pub detail: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remedy: Option<String>,
}

impl Finding {
    pub fn ok(subject: impl Display, detail: impl Display) -> Self {
        Self::new(Verdict::Ok, subject, detail, None)
    }

    pub fn skipped(subject: impl Display, why: impl Display) -> Self {
        Self::new(Verdict::Skipped, subject, why, None)
    }

    pub fn warning(subject: impl Display, detail: impl Display, remedy: impl Display) -> Self {
        Self::new(Verdict::Warning, subject, detail, Some(remedy.to_string()))
    }

    pub fn failed(subject: impl Display, detail: impl Display, remedy: impl Display) -> Self {
        Self::new(Verdict::Failed, subject, detail, Some(remedy.to_string()))
    }

    fn new(
        verdict: Verdict,
        subject: impl Display,
        detail: impl Display,
        remedy: Option<String>,
    ) -> Self {
        // The alternate form of an error has its causes.
        Self { subject: subject.to_string(), verdict, detail: format!("{detail:#}"), remedy }
    }
}

#[derive(Serialize)]
pub struct Report {
    healthy: bool,
    findings: Vec<Entry>,
}

#[derive(Serialize)]
struct Entry {
    area: Area,
    #[serde(flatten)]
    finding: Finding,
}

impl Report {
    pub fn new(areas: Vec<(Area, Vec<Finding>)>) -> Self {
        let findings: Vec<_> = areas
            .into_iter()
            .flat_map(|(area, all)| all.into_iter().map(move |finding| Entry { area, finding }))
            .collect();
        Self { healthy: findings.iter().all(|it| it.finding.verdict != Verdict::Failed), findings }
    }

    pub fn is_healthy(&self) -> bool {
        self.healthy
    }

    pub fn text(&self) -> String {
        let mut lines = Vec::new();
        for entries in self.findings.chunk_by(|one, next| one.area == next.area) {
            lines.push(entries[0].area.heading().to_owned());
            for Entry { finding: Finding { subject, verdict, detail, remedy }, .. } in entries {
                let mark = match verdict {
                    Verdict::Ok => "ok",
                    Verdict::Warning => "WARNING",
                    Verdict::Failed => "FAILED",
                    Verdict::Skipped => "skipped",
                };
                lines.push(one_line(&format!("  {mark:7}  {subject}: {detail}")));
                lines.extend(remedy.iter().map(|it| one_line(&format!("{:11}-> {it}", ""))));
            }
        }
        let with =
            |verdict| self.findings.iter().filter(|it| it.finding.verdict == verdict).count();
        lines.push(format!(
            "\n{} ok, {}, {} failed, {} skipped",
            with(Verdict::Ok),
            count(with(Verdict::Warning), "warning"),
            with(Verdict::Failed),
            with(Verdict::Skipped),
        ));
        lines.join("\n")
    }
}

/// The first few, and how many more there are.
pub fn some_of(names: &[String]) -> String {
    const MOST: usize = 5;
    match names.split_at_checked(MOST) {
        Some((first, rest)) if !rest.is_empty() => {
            format!("{} and {} more", first.join(", "), rest.len())
        }
        _ => names.join(", "),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_failure_is_unhealthy_and_no_detail_can_forge_a_line() {
        let findings = vec![Finding::warning("a", "b\n  ok", "c"), Finding::skipped("d", "e")];
        let report = Report::new(vec![(Area::Bmc, findings)]);
        assert!(report.is_healthy());
        assert_eq!(
            report.text(),
            "BMCs\n  WARNING  a: b\\u000a  ok\n           -> c\n  skipped  d: e\n\n\
             0 ok, 1 warning, 0 failed, 1 skipped"
        );
        assert!(!Report::new(vec![(Area::Bmc, vec![Finding::failed("a", "b", "c")])]).is_healthy());
    }
}
