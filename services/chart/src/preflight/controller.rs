//! Does the steps of each preflight.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use rackwright_store::reconcile::{Controller, Plan};

use super::Releases;
use super::check::{check, resolve};
use super::plan::{Inputs, Memory, Outcome, Step, plan};
use super::record::PreflightRecord;
use crate::Tools;

pub struct PreflightController {
    pub interval: Duration,
    pub releases: Arc<dyn Releases>,
    pub tools: Option<Arc<Tools>>,
}

impl Controller for PreflightController {
    type Record = PreflightRecord;
    type Step = Step;
    type Outcome = Outcome;
    type Memory = Memory;

    fn plan(
        &self,
        record: &PreflightRecord,
        memory: &Memory,
        outcome: Option<&Outcome>,
        now: SystemTime,
    ) -> Plan<PreflightRecord, Step> {
        let candidates = self.releases.candidates();
        plan(record, Inputs { memory, outcome, candidates, interval: self.interval, now })
    }

    async fn execute(&self, record: &PreflightRecord, step: &Step, memory: &mut Memory) -> Outcome {
        if memory.spec != *record.spec {
            *memory = Memory { spec: record.spec.0.clone(), ..Memory::default() };
        }
        let (Step::Check(work), Some(tools)) = (step, &self.tools) else {
            let target = resolve(self.tools.as_deref(), &record.spec).await;
            memory.target = Some((target, SystemTime::now()));
            return Outcome::Resolved;
        };
        let (target, candidate) = &**work;
        let finding = check(tools, target, candidate).await;
        memory.tried.retain(|name, _| record.status.findings.iter().any(|it| it.release == *name));
        memory.tried.insert(finding.release.clone(), (candidate.clone(), SystemTime::now()));
        Outcome::Checked { finding, digest: candidate.digest() }
    }

    fn name(step: &Step) -> &'static str {
        match step {
            Step::Resolve => "resolve",
            Step::Check(_) => "check",
        }
    }

    fn is_obsolete(_: &Step, planned_from: &PreflightRecord, current: &PreflightRecord) -> bool {
        planned_from.spec != current.spec || planned_from.metadata.uid != current.metadata.uid
    }
}
