//! Joins the plan and the executor to the reconcile loop.

use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::SystemTime;

use rackwright_store::reconcile::{Controller, Next, Plan};
use rackwright_store::{Key, Share};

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
    /// Among replicas the lead keeps them.
    turns: Option<Turns>,
    started: SystemTime,
}

/// One process's time with one host.
pub struct Tenure {
    since: SystemTime,
    knows_rival: bool,
    memory: Memory,
}

impl Default for Tenure {
    fn default() -> Self {
        Self { since: SystemTime::now(), knows_rival: false, memory: Memory::default() }
    }
}

impl HostController {
    pub fn new(state: Arc<State>, executor: Executor, options: &Options) -> Self {
        let (hosts, _) = state.hosts.snapshot();
        let turns = hosts.iter().map(|host| (host.key.clone(), host.record.turn()));
        Self {
            turns: state.leases().is_none().then(|| Turns::new(options.provisioning_limit, turns)),
            state,
            executor,
            timing: options.timing,
            deploy_limit: NonZeroU32::new(options.max_provisioning_retries),
            started: SystemTime::now(),
        }
    }

    fn note_turn(&self, host: &Key, turn: Turn) {
        let next = self.turns.iter().flat_map(|turns| turns.note(host, turn));
        next.for_each(|next| self.state.waker.wake(&next));
    }

    /// The plan may not have known of a claim to the machine that another replica has just saved.
    async fn has_new_rival(&self, host: &HostRecord, step: &Step, tenure: &mut Tenure) -> bool {
        let only_reads = matches!(
            step,
            Step::Bmc(BmcStep::Read | BmcStep::ReadInventory | BmcStep::ReadSystemUuid)
        );
        if self.state.leases().is_none() || only_reads || !matches!(step, Step::Bmc(_)) {
            return false;
        }
        self.state.hosts.store().catch_up().await;
        let has_rival = rivals::find(&self.state.hosts, host).is_some();
        !std::mem::replace(&mut tenure.knows_rival, has_rival) && has_rival
    }
}

impl Controller for HostController {
    type Record = HostRecord;
    type Step = Step;
    /// `None` if the step was not begun.
    type Outcome = Option<Outcome>;
    type Memory = Tenure;

    fn plan(
        &self,
        host: &HostRecord,
        Tenure { since, memory, .. }: &Tenure,
        outcome: Option<&Option<Outcome>>,
        now: SystemTime,
    ) -> Plan<HostRecord, Step> {
        let (key, outcome) = (host.key(), outcome.and_then(Option::as_ref));
        metrics::note_reconcile(&key, matches!(outcome, Some(Outcome::Failed(_))));
        let facts = Facts {
            now,
            started: if self.state.leases().is_some() { *since } else { self.started },
            random: uuid::Uuid::new_v4(),
            timing: self.timing,
            deploy_limit: self.deploy_limit,
            has_turn: self
                .turns
                .as_ref()
                .map_or_else(|| host.has_saved_turn(), |turns| turns.is_granted(&key)),
            keepers: self.state.keepers.clone(),
            synced: self.state.heard.is_current(host),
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
        let mut plan = plan::plan(host, &facts, outcome);
        // A grant is for one wait. A host that has left the queue lines up again.
        plan.record.inbox.turn_granted &= plan.record.turn() == host.turn();
        // Only between steps, and not while an image may be on its way to the BMC.
        if matches!(plan.next, Next::Wait(_) | Next::Rest(_))
            && plan.record.inbox.former_site.is_some()
            && plan.record.held_for().is_none()
        {
            plan.record.move_to_labelled_site();
        }
        plan
    }

    async fn execute(
        &self,
        host: &HostRecord,
        step: &Step,
        tenure: &mut Tenure,
    ) -> Option<Outcome> {
        if self.has_new_rival(host, step, tenure).await {
            return None;
        }
        let secrets = Secrets::of(host, &self.state.secrets);
        Some(self.executor.execute(host, &secrets, step, &mut tenure.memory).await)
    }

    fn share(&self, host: &HostRecord) -> Share {
        host.share()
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

    async fn retire(&self, host: &Key, Tenure { mut memory, .. }: Tenure) {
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
