//! Joins the plan and the executor to the reconcile loop.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::SystemTime;

use rackwright_store::Key;
use rackwright_store::reconcile::{Controller, Plan};

use crate::execute::Executor;
use crate::peers::{Peers, claim_for};
use crate::plan::{self, Facts};
use crate::record::{FirmwareRecord, Flash};
use crate::schema::{self, Edition};
use crate::step::{Memory, Outcome, Step};
use crate::{Options, State, metrics};

pub struct FirmwareController {
    pub state: Arc<State>,
    pub peers: Peers,
    pub options: Options,
    pub started: SystemTime,
}

impl Controller for FirmwareController {
    type Record = FirmwareRecord;
    type Step = Step;
    type Outcome = Outcome;
    type Memory = Memory;

    fn plan(
        &self,
        record: &FirmwareRecord,
        memory: &Memory,
        outcome: Option<&Outcome>,
        now: SystemTime,
    ) -> Plan<FirmwareRecord, Step> {
        let (state, key) = (&self.state, record.key());
        // The host comes first: an intent that was applied before it asked is then sure to be seen.
        let (host, synced) = (state.hosts.get(&key), state.synced.load(Ordering::Acquire));
        let (settings, updates) = (state.bios_intents.get(&key), state.update_intents.get(&key));
        // The reading that this plan takes in may have brought another schema.
        let bios = outcome.and_then(Outcome::server).or(record.server.as_ref());
        let schema = bios.and_then(|server| {
            let name = &server.bios.as_ref()?.description.schema;
            state.schemas.records.get(&Key::new(&key.namespace, name))
        });
        let assignment = state.assignments.get(&key);
        let assignment = assignment.as_ref().map(|stored| &stored.record);
        // It takes a search of the fleet, and has a say only until the work begins.
        let is_settled = record.assigned.as_ref().is_some_and(|it| {
            it.progress.has_begun() && assignment.is_some_and(|now| now.work_id == it.work_id)
        });
        let coming = assignment.filter(|_| !is_settled).and_then(|assignment| {
            schema::of(state, &Edition::assigned(record, &assignment.spec)?)
        });
        let facts = Facts {
            now,
            started: self.started,
            random: uuid::Uuid::new_v4(),
            options: self.options,
            synced,
            host,
            inventory_store: state.hosts.store_id(),
            claim: state.claims.get(&claim_for(&key)),
            settings: settings.as_ref().map(|stored| &stored.record),
            updates: updates.as_ref().map(|stored| &stored.record),
            policy: state.policies.get(&key).map(|stored| stored.record.spec.0).unwrap_or_default(),
            attributes: schema.as_ref().map(|stored| &stored.record.schema.attributes),
            coming_attributes: coming.as_ref().map(|stored| &stored.record.schema.attributes),
            assignment,
            memory,
        };
        plan::plan(record, &facts, outcome)
    }

    async fn execute(&self, record: &FirmwareRecord, step: &Step, memory: &mut Memory) -> Outcome {
        let began = SystemTime::now();
        let executor = Executor {
            claims: &self.state.claims,
            peers: &self.peers,
            schemas: &self.state.schemas,
            record,
        };
        let outcome = Outcome { step: step.clone(), result: executor.execute(step).await };
        memory.note(&outcome, began, SystemTime::now());
        outcome
    }

    fn name(step: &Step) -> &'static str {
        step.name()
    }

    fn saved(&self, before: &FirmwareRecord, after: &FirmwareRecord) {
        for flash in &after.flashes {
            let component = &flash.update.component;

            let same = |it: &&Flash| it.is_of(&flash.update) && it.assigned == flash.assigned;
            if before.flashes.iter().filter(same).any(|it| it.stage != flash.stage) {
                metrics::note_stage(flash.stage);
                tracing::info!(host = %after.key(), component, stage = ?flash.stage, detail = flash.message, "update");
            }
        }
    }
}
