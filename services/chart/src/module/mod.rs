//! Modules: a chart for each OpenShift version that watched objects name.

mod plan;
mod watches;

use std::sync::Arc;
use std::time::SystemTime;

use rackwright_store::reconcile::{Controller, Plan};
use rackwright_store::{Key, Record};

use crate::State;
use crate::engine::{self, Memory, Step, Written};
use crate::record::ModuleRecord;

pub struct ModuleController(pub Arc<State>);

impl Controller for ModuleController {
    type Record = ModuleRecord;
    type Step = Step;
    type Outcome = Vec<Written>;
    type Memory = Memory;

    fn plan(
        &self,
        module: &ModuleRecord,
        memory: &Memory,
        written: Option<&Vec<Written>>,
        now: SystemTime,
    ) -> Plan<ModuleRecord, Step> {
        let mut record = module.clone();
        record.ledger.note(written.map_or(&[], Vec::as_slice));
        let next = plan::plan(&mut record, memory, &self.0, now);
        Plan { record, next }
    }

    async fn execute(
        &self,
        module: &ModuleRecord,
        step: &Step,
        memory: &mut Memory,
    ) -> Vec<Written> {
        match &self.0.tools {
            Some(tools) => engine::execute(step, &module.owner(), memory, &self.0, tools).await,
            None => Vec::new(),
        }
    }

    fn name(step: &Step) -> &'static str {
        step.name()
    }

    fn is_obsolete(step: &Step, before: &ModuleRecord, now: &ModuleRecord) -> bool {
        step.only_learns()
            && (before.spec != now.spec || before.metadata.delete_time != now.metadata.delete_time)
    }

    async fn retire(&self, key: &Key, _: Memory) {
        engine::forget(&self.0, &format!("{}/{}", ModuleRecord::KIND, key.name)).await;
    }
}
