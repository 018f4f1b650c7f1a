use std::collections::BTreeMap;
use std::time::SystemTime;

use anyhow::anyhow;
use rackwright_faults::{Cached, Reply, Trial};
use rackwright_proto::chart::v1::{Finding, PreflightSpec, Verdict};
use rackwright_store::Proto;
use rackwright_store::reconcile::Next;

use super::check::{Target, objection};
use super::plan::{Inputs, Memory, Outcome, Step, plan};
use super::record::PreflightRecord;
use super::*;
use crate::images::{Driver, Toolkit, Unreadable};

pub const INTERVAL: Duration = Duration::from_secs(60);

/// Runs plans against a clock and answers of its own.
pub struct Bench {
    pub record: PreflightRecord,
    memory: Memory,
    candidates: Option<Vec<Candidate>>,
    pub kernel: Result<&'static str, &'static str>,
    /// By release, the kernel that its image is for.
    pub images: BTreeMap<&'static str, &'static str>,
    pub now: SystemTime,
    pub trial: Trial,
    registry: BTreeMap<String, Cached<&'static str>>,
}

impl Bench {
    /// Releases whose names begin with `good` pass for any kernel.
    pub fn new(names: &[&str]) -> Self {
        let spec = PreflightSpec { update_image: "release:1".into(), ..PreflightSpec::default() };
        let candidates = names.iter().map(|name| Candidate {
            subject: Subject { name: name.to_string(), ..Subject::default() },
            chart: ChartRef::default(),
            os: Os::default(),
        });
        Self {
            record: PreflightRecord { spec: Proto(spec), ..PreflightRecord::default() },
            memory: Memory::default(),
            candidates: Some(candidates.collect()),
            kernel: Ok("6.8"),
            now: SystemTime::UNIX_EPOCH + INTERVAL,
            images: BTreeMap::new(),
            trial: Trial::default(),
            registry: BTreeMap::new(),
        }
    }

    /// The steps until it rests, each check with the verdict that stood meanwhile.
    pub fn settle(&mut self) -> Vec<String> {
        let (mut steps, mut outcome) = (Vec::new(), None);
        while steps.len() < 10 {
            let inputs = Inputs {
                memory: &self.memory,
                outcome: outcome.as_ref(),
                candidates: self.candidates.clone(),
                interval: INTERVAL,
                now: self.now,
            };
            let plan = plan(&self.record, inputs);
            if plan.record != self.record {
                self.trial.wrote("the preflight");
            }
            self.record = plan.record;
            let Next::Do(step) = plan.next else { break };
            self.memory.spec = self.record.spec.0.clone();
            let Step::Check(work) = step else {
                let Some(kernel) = self.read("update", self.kernel) else { break };
                let target = kernel.map(|it| Target { kernel: it.into(), ..Target::default() });
                self.memory.target = Some((target.map_err(String::from), self.now));
                steps.push("resolve".into());
                outcome = Some(Outcome::Resolved);
                continue;
            };
            let (release, digest) = (work.1.subject.name.clone(), work.1.digest());
            let before = self.record.status.findings.iter().find(|it| it.release == release);
            steps.push(format!("{release} {:?}", before.unwrap().verdict()));
            let image = self.images.get(release.as_str()).copied().unwrap_or_default();
            let verdict = match self.read(&release, Ok(image)) {
                None => break,
                Some(Err(_)) => Verdict::Error,
                Some(Ok(it)) if it == work.0.kernel || release.starts_with("good") => {
                    Verdict::Ready
                }
                Some(Ok(_)) => Verdict::NotReady,
            };
            self.memory.tried.insert(release.clone(), (work.1, self.now));
            let finding = Finding { release, verdict: verdict.into(), ..Finding::default() };
            outcome = Some(Outcome::Checked { finding, digest });
        }
        steps
    }

    /// The kernel of an image. `None` after a crash.
    fn read(
        &mut self,
        image: &str,
        truth: Result<&'static str, &'static str>,
    ) -> Option<Result<&'static str, &'static str>> {
        let Ok(kernel) = truth else { return Some(truth) };
        match self.registry.entry(image.into()).or_default().read(&self.trial, image, kernel) {
            Reply::Came(kernel) => Some(Ok(kernel)),
            Reply::Lost => Some(Err("no answer")),
            Reply::Crash | Reply::Suffer(_) => {
                self.memory = Memory::default();
                None
            }
        }
    }

    fn releases(&mut self) -> &mut Vec<Candidate> {
        self.candidates.as_mut().unwrap()
    }
}

#[test]
fn only_what_has_not_passed_is_repeated() {
    let mut bench = Bench::new(&["good", "bad"]);
    assert_eq!(bench.settle(), ["resolve", "bad Unspecified", "good Unspecified"]);
    let status = bench.record.status.clone();
    assert!(bench.settle().is_empty());
    bench.now += INTERVAL;
    assert_eq!(bench.settle(), ["resolve", "bad NotReady"]);
    bench.memory = Memory::default();
    assert_eq!(bench.settle(), ["resolve", "bad NotReady"]);
    assert_eq!(bench.record.status, status);
}

#[test]
fn follows_releases_as_they_change_and_go() {
    let mut bench = Bench::new(&["good", "bad"]);
    bench.settle();
    bench.releases().iter_mut().for_each(|it| it.os.decimal = "9.2".into());
    assert_eq!(bench.settle(), ["bad NotReady"]);
    bench.releases()[0].chart.version = "2".into();
    assert_eq!(bench.settle(), ["good Unspecified"]);
    bench.releases().pop();
    assert!(bench.settle().is_empty());
    assert_eq!(bench.record.status.findings.len(), 1);
    bench.candidates = None;
    assert!(bench.settle().is_empty());
    assert_eq!(bench.record.status.findings.len(), 1, "kept until the gateway has synced");
}

#[test]
fn an_unreadable_update_gives_no_verdicts_and_a_moved_one_voids_them() {
    let mut bench = Bench::new(&["good", "bad"]);
    bench.kernel = Err("not found");
    assert_eq!(bench.settle(), ["resolve"]);
    assert_eq!((&*bench.record.status.error, bench.record.status.findings.len()), ("not found", 0));
    for kernel in ["6.8", "6.9"] {
        (bench.kernel, bench.now) = (Ok(kernel), bench.now + INTERVAL);
        assert_eq!(bench.settle(), ["resolve", "bad Unspecified", "good Unspecified"]);
        assert_eq!(bench.record.status.error, "");
    }
}

#[test]
fn a_bad_spec_is_its_error() {
    let mut bench = Bench::new(&["good"]);
    (bench.record.spec.update_image, bench.record.metadata.generation) = (String::new(), 3);
    assert!(bench.settle().is_empty());
    assert!(bench.record.status.error.contains("exactly one"));
    assert_eq!(bench.record.status.observed_generation, 3);
}

#[test]
fn judges_an_image_by_its_toolkit_or_its_modules() {
    let reason = |found| objection("i", found, "5.14.x86_64").map(|it| it.0).unwrap_or_default();
    let toolkit = |kernel: &str, rt: &str| {
        let (kernel, rt_kernel) = (kernel.into(), rt.into());
        Ok(Driver::Toolkit(Toolkit { kernel, rt_kernel, ..Toolkit::default() }))
    };
    let modules = |kernel: &str| Ok(Driver::Modules([kernel.into()].into()));
    let failure = |layer| Err(Unreadable { layer, cause: anyhow!("not found") });
    for found in [toolkit("5.14", ""), toolkit("5", "5.14.x86_64"), modules("5.14.x86_64")] {
        assert_eq!(reason(found), "");
    }
    assert_eq!(
        reason(toolkit("5.14.aarch64", "")),
        "image kernel version 5.14.aarch64 different from upgrade kernel version 5.14.x86_64"
    );
    assert!(objection("i", toolkit("5.14", ""), "5.14.aarch64+64k").is_none());
    assert_eq!(reason(modules("5.1")), "image i does not contain DTK data on any layer");
    assert_eq!(reason(failure(None)), "image i inaccessible or does not exists");
    assert_eq!(reason(failure(Some("d".into()))), "image i, layer d is inaccessible");
}
