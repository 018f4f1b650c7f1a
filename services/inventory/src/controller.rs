//! Joins the plan and the executor to the reconcile loop.

use std::sync::Arc;

use std::time::SystemTime;

use rackwright_store::Key;
use rackwright_store::reconcile::{Controller, Plan};

use crate::execute::{Executor, Memory};
use crate::plan::{self, Facts};
use crate::record::HostRecord;
use crate::secrets::Secrets;
use crate::step::{BmcStep, Outcome, Step};
use crate::{State, Timing, metrics, rivals};

pub struct HostController {
    pub state: Arc<State>,
    pub executor: Executor,
    pub timing: Timing,
    pub started: SystemTime,
}

impl Controller for HostController {
    type Record = HostRecord;
    type Step = Step;
    type Outcome = Outcome;
    type Memory = Memory;

    fn plan(
        &self,
        host: &HostRecord,
        memory: &Memory,
        outcome: Option<&Outcome>,
        now: SystemTime,
    ) -> Plan<HostRecord, Step> {
        let facts = Facts {
            now,
            started: self.started,
            random: uuid::Uuid::new_v4(),
            timing: self.timing,
            keepers: self.state.keepers.clone(),
            synced: self.state.heard.is_current(&host.key()),
            secrets: Secrets::of(host, &self.state.secrets),
            rival: rivals::find(&self.state.hosts, host),
            connected: memory.is_connected(),
            sight: memory.sight.clone(),
            image_asked: memory.image_asked,
            order: self.state.orders.of(&host.key()),
            call: self.state.agents.last_call(&host.key()),
        };
        plan::plan(host, &facts, outcome)
    }

    async fn execute(&self, host: &HostRecord, step: &Step, memory: &mut Memory) -> Outcome {
        self.executor.execute(host, &Secrets::of(host, &self.state.secrets), step, memory).await
    }

    fn name(step: &Step) -> &'static str {
        step.name()
    }

    /// A read from a BMC that hangs must not hold up a mended address, a deletion or a detach.
    fn is_obsolete(step: &Step, planned_from: &HostRecord, current: &HostRecord) -> bool {
        matches!(step, Step::Bmc(BmcStep::Read | BmcStep::ReadInventory))
            && (planned_from.spec.bmc != current.spec.bmc
                || planned_from.spec.detach != current.spec.detach
                || planned_from.is_deleted() != current.is_deleted())
    }

    fn saved(&self, before: &HostRecord, after: &HostRecord) {
        let host = after.key();
        if before.task() != after.task() || before.work.agent != after.work.agent {
            self.state.agents.orders_changed(&host);
        }
        let known = before.status.events.last().map_or(0, |event| event.sequence);
        for event in after.status.events.iter().filter(|event| event.sequence > known) {
            metrics::EVENTS.with_label_values(&[&event.reason]).inc();
            tracing::info!(%host, reason = event.reason, detail = event.message);
        }
    }

    async fn retire(&self, host: &Key, mut memory: Memory) {
        self.state.agents.forget(host);
        // A new host of the same name should not wait for this one's BMC.
        tokio::spawn(async move { memory.disconnect().await });
    }
}
