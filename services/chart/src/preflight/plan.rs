//! Which release is due, and what the status says.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use rackwright_mesh::status::bounded;
use rackwright_proto::chart::v1::{Finding, PreflightSpec, PreflightStatus, Verdict};
use rackwright_rules::chart::check_preflight;
use rackwright_store::reconcile::{Next, Plan};

use super::Candidate;
use super::check::{NOT_STARTED, Target};
use super::record::PreflightRecord;

pub enum Step {
    Resolve,
    Check(Box<(Target, Candidate)>),
}

pub enum Outcome {
    Resolved,
    Checked { finding: Finding, digest: String },
}

#[derive(Default)]
pub struct Memory {
    /// What the rest, and any outcome, is about.
    pub spec: PreflightSpec,
    pub target: Option<(Result<Target, String>, SystemTime)>,
    /// Each release as it was last checked, and when.
    pub tried: BTreeMap<String, (Candidate, SystemTime)>,
}

pub struct Inputs<'a> {
    pub memory: &'a Memory,
    pub outcome: Option<&'a Outcome>,
    pub candidates: Option<Vec<Candidate>>,
    pub interval: Duration,
    pub now: SystemTime,
}

pub fn plan(record: &PreflightRecord, inputs: Inputs) -> Plan<PreflightRecord, Step> {
    let mut record = record.clone();
    let next = advance(&mut record, inputs);
    let status = &mut record.status;
    if !status.kernel_version.is_empty() || !status.error.is_empty() {
        status.observed_generation = record.metadata.generation;
    }
    Plan { record, next }
}

fn advance(record: &mut PreflightRecord, inputs: Inputs) -> Next<Step> {
    let violations: Vec<_> =
        check_preflight(&record.spec).iter().map(|it| it.to_string()).collect();
    if !violations.is_empty() {
        record.status.error = bounded(violations.join("; "));
        return Next::Rest(None);
    }
    let Inputs { memory, outcome, candidates, interval, now } = inputs;
    let Some(mut candidates) = candidates else { return Next::Rest(None) };
    candidates.sort_by(|a, b| a.subject.name.cmp(&b.subject.name));
    let blank = Memory::default();
    let (memory, outcome) =
        if memory.spec == *record.spec { (memory, outcome) } else { (&blank, None) };

    match &memory.target {
        Some((Err(error), _)) => record.status.error = error.clone(),
        Some((Ok(target), _)) if target.kernel != record.status.kernel_version => {
            // The first look, or the image's tag has moved and no verdict holds.
            let kernel_version = target.kernel.clone();
            *record.status = PreflightStatus { kernel_version, ..PreflightStatus::default() };
        }
        Some((Ok(_), _)) => record.status.error.clear(),
        None => {}
    }
    update_findings(record, &candidates, outcome, now);

    let due = first_due(&record.status, &candidates, memory, interval);
    match (&memory.target, due) {
        (Some((Err(_), at)), _) if now < *at + interval => Next::Rest(Some(*at + interval)),
        _ if !is_resolved(&record.status) => Next::Do(Step::Resolve),
        (_, None) => Next::Rest(None),
        (_, Some((time, _))) if now < time => Next::Rest(Some(time)),
        (Some((Ok(target), at)), Some((_, candidate)))
            if now < *at + interval || matches!(outcome, Some(Outcome::Resolved)) =>
        {
            Next::Do(Step::Check(Box::new((target.clone(), candidate.clone()))))
        }
        _ => Next::Do(Step::Resolve),
    }
}

fn is_resolved(status: &PreflightStatus) -> bool {
    !status.kernel_version.is_empty() && status.error.is_empty()
}

fn update_findings(
    record: &mut PreflightRecord,
    candidates: &[Candidate],
    outcome: Option<&Outcome>,
    now: SystemTime,
) {
    let before = std::mem::take(&mut record.status.findings);
    let passed = std::mem::take(&mut record.passed);
    for candidate in candidates {
        let (name, digest) = (&candidate.subject.name, candidate.digest());
        let old = before.iter().find(|it| it.release == *name);
        let mut new = match (outcome, old) {
            (Some(Outcome::Checked { finding, digest: checked }), _)
                if finding.release == *name && *checked == digest =>
            {
                finding.clone()
            }
            (_, Some(old)) if old.verdict() != Verdict::Ready => old.clone(),
            (_, Some(old)) if passed.get(name) == Some(&digest) => old.clone(),
            (_, None) if !is_resolved(&record.status) => continue,
            _ => {
                Finding { release: name.clone(), reason: NOT_STARTED.into(), ..Finding::default() }
            }
        };
        let same = old.filter(|old| (old.verdict, &old.reason) == (new.verdict, &new.reason));
        new.transition_time = same.map_or(Some(now.into()), |old| old.transition_time);
        if new.verdict() == Verdict::Ready {
            record.passed.insert(name.clone(), digest);
        }
        record.status.findings.push(new);
    }
}

/// The release that has waited longest, so that a slow one cannot starve the others.
fn first_due<'a>(
    status: &PreflightStatus,
    candidates: &'a [Candidate],
    memory: &Memory,
    interval: Duration,
) -> Option<(SystemTime, &'a Candidate)> {
    let due = candidates.iter().filter_map(|candidate| {
        let name = &candidate.subject.name;
        let verdict = status.findings.iter().find(|it| it.release == *name)?.verdict();
        let time = match (verdict, memory.tried.get(name)) {
            (Verdict::Ready, _) => return None,
            (Verdict::NotReady | Verdict::Error, Some((tried, at))) if tried == candidate => {
                *at + interval
            }
            _ => SystemTime::UNIX_EPOCH,
        };
        Some((time, candidate))
    });
    due.min_by_key(|(time, _)| *time)
}
