//! Joins the plan and the executor to the reconcile loop.

use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::SystemTime;

use rackwright_store::Key;
use rackwright_store::reconcile::{Controller, Plan};

use crate::execute::{Executor, Memory};
use crate::plan::{self, Facts};
use crate::record::{HostRecord, Turn};
use crate::secrets::Secrets;
use crate::step::{BmcStep, ImageStep, Outcome, Step};
use crate::turns::Turns;
use crate::{Options, State, Timing, metrics, rivals};

pub struct HostController {
    state: Arc<State>,
    executor: Executor,
    timing: Timing,
    deploy_limit: Option<NonZeroU32>,
    turns: Turns,
    started: SystemTime,
}

impl HostController {
    pub fn new(state: Arc<State>, executor: Executor, options: &Options) -> Self {
        let (hosts, _) = state.hosts.snapshot();
        let turns = hosts.iter().map(|host| (host.key.clone(), host.record.turn()));
        Self {
            turns: Turns::new(options.provisioning_limit, turns),
            state,
            executor,
            timing: options.timing,
            deploy_limit: NonZeroU32::new(options.max_provisioning_retries),
            started: SystemTime::now(),
        }
    }

    fn note_turn(&self, host: &Key, turn: Turn) {
        self.turns.note(host, turn).iter().for_each(|next| self.state.waker.wake(next));
    }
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
        let key = host.key();
        metrics::note_reconcile(&key, matches!(outcome, Some(Outcome::Failed(_))));
        let facts = Facts {
            now,
            started: self.started,
            random: uuid::Uuid::new_v4(),
            timing: self.timing,
            deploy_limit: self.deploy_limit,
            has_turn: self.turns.is_granted(&key),
            keepers: self.state.keepers.clone(),
            synced: self.state.heard.is_current(&key),
            secrets: Secrets::of(host, &self.state.secrets),
            rival: rivals::find(&self.state.hosts, host),
            connected: memory.is_connected(),
            sight: memory.sight.clone(),
            image_asked: memory.image_asked,
            raid_asked: memory.raid_asked,
            live_iso_offered: memory.live_iso_offered,
            withdrawal_failed: memory.withdrawal_failed,
            prompted: self.state.events.last_prompt(&key),
            listening: self.state.events.is_listening(&key),
            order: self.state.orders.of(&key),
            call: self.state.agents.last_call(&key),
        };
        plan::plan(host, &facts, outcome)
    }

    async fn execute(&self, host: &HostRecord, step: &Step, memory: &mut Memory) -> Outcome {
        self.executor.execute(host, &Secrets::of(host, &self.state.secrets), step, memory).await
    }

    fn name(step: &Step) -> &'static str {
        step.name()
    }

    fn is_obsolete(step: &Step, planned_from: &HostRecord, current: &HostRecord) -> bool {
        match step {
            // A BMC that hangs must not hold up a mended address, a deletion or a detach.
            Step::Bmc(BmcStep::Read | BmcStep::ReadInventory | BmcStep::ReadSystemUuid) => {
                planned_from.spec.bmc != current.spec.bmc
                    || planned_from.spec.detach != current.spec.detach
                    || planned_from.is_deleted() != current.is_deleted()
            }
            // Nor may the image service hold up fencing.
            Step::Image(ImageStep::PublishLiveIso(_) | ImageStep::WithdrawOffer) => {
                planned_from.inbox.edition != current.inbox.edition
            }
            _ => false,
        }
    }

    fn saved(&self, before: &HostRecord, after: &HostRecord) {
        let host = after.key();
        if before.task() != after.task() || before.work.agent != after.work.agent {
            self.state.agents.orders_changed(&host);
        }
        if before.turn() != after.turn() {
            self.note_turn(&host, after.turn());
        }
        metrics::note_change(before, after, &self.state.secrets);
        let known = before.status.events.last().map_or(0, |event| event.sequence);
        for event in after.status.events.iter().filter(|event| event.sequence > known) {
            metrics::EVENTS.with_label_values(&[&event.reason]).inc();
            tracing::info!(%host, reason = event.reason, detail = event.message);
        }
    }

    async fn retire(&self, host: &Key, mut memory: Memory) {
        self.state.agents.forget(host);
        metrics::forget_host(host);
        // After a panic the record is still there, and keeps its place and its offer.
        let current = self.state.hosts.get(host);
        self.note_turn(host, current.as_ref().map_or(Turn::Unneeded, |it| it.record.turn()));
        let is_gone = |uid: &String| current.is_none_or(|it| it.record.metadata.uid != *uid);
        let has_left_offer = memory.job_offer_of.as_ref().is_some_and(is_gone);
        // A new host of the same name should not wait for this one's BMC.
        tokio::spawn(async move { memory.disconnect().await });
        // It does wait for this, or its own medium might be the one to go.
        if has_left_offer && let Err(error) = self.executor.withdraw_medium(host.clone()).await {
            tracing::warn!(%host, cause = error.message(), "its boot medium stays until it expires");
        }
    }
}
