//! Gathers what the plans of clusters, virtual machines and load balancers need, and does their steps.

use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::SystemTime;

use rackwright_mesh::status::describe;
use rackwright_proto::machine::v1::Handling;
use rackwright_proto::meta::v1::Metadata;
use rackwright_store::reconcile::{Controller, Plan};
use rackwright_store::{Key, Known, Resource, Stored};

use crate::State;
use crate::ledger;
use crate::plan::balancer::DoneChore;
use crate::plan::{Chore, Moment, Step, balancer, cluster, vm};
use crate::record::{BalancerRecord, ClusterRecord, VmRecord, of_balancer, of_cluster};

pub struct Tender<R>(Arc<State>, PhantomData<R>);

#[derive(Default)]
pub struct Memory {
    agent: ledger::Memory,
    last_chore: Option<Box<DoneChore>>,
}

pub trait Tended: Resource {
    fn handling(&self) -> Option<&Handling>;
    fn plan(&self, state: &State, memory: &Memory, moment: &Moment) -> Plan<Self, Step>;
}

impl<R> Tender<R> {
    pub fn new(state: &Arc<State>) -> Self {
        Self(state.clone(), PhantomData)
    }
}

impl<R: Tended> Controller for Tender<R> {
    type Record = R;
    type Step = Step;
    type Outcome = ();
    type Memory = Memory;

    fn plan(&self, record: &R, memory: &Memory, _: Option<&()>, now: SystemTime) -> Plan<R, Step> {
        let State { options, agents, is_synced, .. } = &*self.0;
        let moment = Moment {
            now,
            settle_time: options.moc_settle_time,
            refresh_interval: options.moc_refresh_interval,
            no_agent: agents.agent(&record.metadata().namespace, now).err(),
            is_synced: is_synced.load(Ordering::Relaxed),
        };
        record.plan(&self.0, memory, &moment)
    }

    async fn execute(&self, record: &R, step: &Step, memory: &mut Memory) {
        let (metadata, sent) = (record.metadata(), SystemTime::now());
        match step {
            Step::Call(call) => {
                // The next plan tells of a login that has gone since this one.
                let Ok(agent) = self.0.agents.agent(&metadata.namespace, sent) else { return };
                let agent = agent.correlated(record.handling().map_or("", |it| &it.correlation_id));
                let answer = ledger::perform(&agent, call).await;
                let (doing, what) = (call.verb.name(), call.place.describe(call.part));
                match &answer {
                    Ok(ledger::Answer::Written) => {
                        tracing::info!(doing, what, "done at the cloud agent")
                    }
                    Ok(_) => {}
                    Err(error) => tracing::warn!(doing, what, %error, "failed at the cloud agent"),
                }
                memory.agent.note(call, answer, (sent, SystemTime::now()), fastrand::u16(..));
            }
            Step::Chore(chore) => {
                let failure =
                    self.0.chores.perform(metadata, chore).await.err().as_ref().map(describe);
                DoneChore::note(
                    &mut memory.last_chore,
                    chore,
                    failure,
                    SystemTime::now(),
                    fastrand::u16(..),
                );
            }
        }
    }

    fn name(step: &Step) -> &'static str {
        match step {
            Step::Call(call) => call.verb.name(),
            Step::Chore(Chore::Staff { .. }) => "staff",
            Step::Chore(Chore::Claim(_)) => "claim",
            Step::Chore(Chore::Release(_)) => "release",
        }
    }
}

impl Tended for ClusterRecord {
    fn handling(&self) -> Option<&Handling> {
        self.spec.handling.as_ref()
    }

    fn plan(&self, state: &State, memory: &Memory, moment: &Moment) -> Plan<Self, Step> {
        let (own, (all, _)) = (Key::of(&self.metadata), state.clusters.snapshot());
        let others = all.iter().filter(|it| it.key != own).map(|it| &it.record).collect();
        let is_deleted = self.metadata.delete_time.is_some();
        let members = if is_deleted { state.members_of(self) } else { Vec::new() };
        cluster::plan(self, &cluster::Surroundings { others, members }, &memory.agent, moment)
    }
}

impl Tended for VmRecord {
    fn handling(&self) -> Option<&Handling> {
        self.spec.handling.as_ref()
    }

    fn plan(&self, state: &State, memory: &Memory, moment: &Moment) -> Plan<Self, Step> {
        let cluster = cluster_named(state, &self.metadata, &self.spec.cluster_name);
        vm::plan(self, cluster.as_ref().map(|it| &it.record), &memory.agent, moment)
    }
}

impl Tended for BalancerRecord {
    fn handling(&self) -> Option<&Handling> {
        self.spec.handling.as_ref()
    }

    fn plan(&self, state: &State, memory: &Memory, moment: &Moment) -> Plan<Self, Step> {
        let metadata = &self.metadata;
        let cluster = cluster_named(state, metadata, &self.spec.cluster_name);
        let replicas = state.vms.find(&of_balancer(metadata, &metadata.name));
        let replicas = replicas.iter().map(|it| &it.record);
        let around = balancer::Surroundings {
            cluster: cluster.as_ref().map(|it| &it.record),
            // Only its origin may delete a record.
            replicas: replicas.filter(|it| it.metadata.origin == metadata.origin).collect(),
            claim: self
                .replacing
                .as_ref()
                .map_or(Known::Absent, |it| state.chores.claim_on(metadata, it)),
            claimed: self.ledger.has_past.then(|| state.chores.claimed(metadata)).flatten(),
            last_chore: memory.last_chore.as_deref(),
        };
        balancer::plan(self, &around, &memory.agent, moment)
    }
}

fn cluster_named(
    state: &State,
    member: &Metadata,
    name: &str,
) -> Option<Arc<Stored<ClusterRecord>>> {
    state.clusters.find(&of_cluster(member, name)).into_iter().next()
}
