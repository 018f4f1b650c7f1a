//! Joins the plan and the executor to the reconcile loop.

use std::sync::Arc;
use std::time::SystemTime;

use rackwright_store::reconcile::{Controller, Next, Plan};
use rackwright_store::{Key, Revision, Share};

use crate::execute::Executor;
use crate::peers::{HostSight, Peers, claim_for};
use crate::plan::{self, Facts};
use crate::record::{FirmwareRecord, Flash};
use crate::schema::{self, Edition};
use crate::step::{Memory, Outcome, Step};
use crate::{Options, State, metrics, shares};

pub struct FirmwareController {
    pub state: Arc<State>,
    pub peers: Peers,
    pub options: Options,
    pub started: SystemTime,
}

/// One process's time with one host.
pub struct Tenure {
    since: SystemTime,
    memory: Memory,
}

impl Default for Tenure {
    fn default() -> Self {
        Self { since: SystemTime::now(), memory: Memory::default() }
    }
}

/// The revisions of all that can be wanted of a host. Only replicas need them.
type Wishes = Option<[Option<Revision>; 4]>;

impl FirmwareController {
    fn wishes(&self, host: &Key) -> Wishes {
        let state = &self.state;
        state.store().leases().map(|_| {
            [
                state.bios_intents.get(host).map(|it| it.revision),
                state.update_intents.get(host).map(|it| it.revision),
                state.policies.get(host).map(|it| it.revision),
                state.assignments.get(host).map(|it| it.revision),
            ]
        })
    }

    /// A host's question can overtake an intent that was applied before it, at another replica.
    async fn has_missed_a_wish(&self, host: &Key, planned_from: &Wishes) -> bool {
        self.state.store().catch_up().await;
        self.wishes(host) != *planned_from
    }
}

impl Controller for FirmwareController {
    type Record = FirmwareRecord;
    /// Boxed like the outcome, since each resting host has room for one.
    type Step = Box<(Step, Wishes)>;
    /// `None` if the step was not begun.
    type Outcome = Option<Box<Outcome>>;
    type Memory = Tenure;

    fn plan(
        &self,
        record: &FirmwareRecord,
        Tenure { since, memory }: &Tenure,
        outcome: Option<&Option<Box<Outcome>>>,
        now: SystemTime,
    ) -> Plan<FirmwareRecord, Self::Step> {
        let (state, key, outcome) = (&self.state, record.key(), outcome.and_then(Option::as_deref));
        // The host comes first: an intent that was applied before it asked is then sure to be seen.
        let (host, synced) = (state.hosts.get(&key), state.synced.is_set());
        let wishes = self.wishes(&key);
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
            started: if state.store().leases().is_some() { *since } else { self.started },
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
        let Plan { record, next } = plan::plan(record, &facts, outcome);
        let next = match next {
            Next::Do(step) => Next::Do(Box::new((step, wishes))),
            Next::Wait(until) => Next::Wait(until),
            Next::Rest(until) => Next::Rest(until),
            Next::Remove => Next::Remove,
        };
        Plan { record, next }
    }

    async fn execute(
        &self,
        record: &FirmwareRecord,
        planned: &Self::Step,
        tenure: &mut Tenure,
    ) -> Option<Box<Outcome>> {
        let (step, wishes) = &**planned;
        if matches!(step, Step::AnswerGate(_))
            && self.has_missed_a_wish(&record.key(), wishes).await
        {
            return None;
        }
        let began = SystemTime::now();
        let run = self.state.hosts.get(&record.key()).present().map(HostSight::run);
        let executor = Executor {
            claims: &self.state.claims,
            peers: &self.peers,
            schemas: &self.state.schemas,
            record,
        };
        let outcome = Outcome { step: step.clone(), result: executor.execute(step).await };
        tenure.memory.note(&outcome, run, began, SystemTime::now());
        Some(Box::new(outcome))
    }

    fn share(&self, record: &FirmwareRecord) -> Share {
        shares::share_of(self.state.store(), &record.metadata)
    }

    fn name(planned: &Self::Step) -> &'static str {
        planned.0.name()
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
