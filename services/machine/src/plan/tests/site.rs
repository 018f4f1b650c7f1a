//! The loops of all kinds together, between a gateway, maintenance and an agent that can all fail.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use rackwright_claims::ClaimSight;
use rackwright_faults::{Cached, Effect, Fault, Point, Reply, Trial, Watched};
use rackwright_moc::Error;
use rackwright_moc::wire::ErrorCode;
use rackwright_proto::machine::v1::{Phase, Progress, Replica};
use rackwright_proto::maintenance::v1::ClaimState;
use rackwright_store::api::{Kind, Reader};
use rackwright_store::reconcile::{Next, Plan};
use rackwright_store::{Known, Proto, Resource};

use super::{A_WHILE, SECOND, World, metadata};
use crate::grpc::kinds::{Balancers, Clusters, Vms};
use crate::ledger::{Answer, Call, Item, Memory, Part, Verb};
use crate::plan::balancer::DoneChore;
use crate::plan::{Chore, Step, balancer, cluster, vm};
use crate::record::{BalancerRecord, ClusterRecord, VmRecord, phase};

/// The call times out, and takes effect ten seconds later.
pub const LATE_EFFECT: Fault = Fault::Own("a late effect");
/// For so long a read may miss the last write, unless another has shown it already.
const READ_LAG: Duration = Duration::from_secs(5);

type Held = BTreeMap<(Part, String), Item>;

pub struct Site {
    pub trial: Trial,
    pub agent: World,
    pub cluster: Option<ClusterRecord>,
    pub vms: BTreeMap<String, VmRecord>,
    pub balancer: Option<BalancerRecord>,
    /// Each by its replica.
    pub claims: BTreeMap<String, ClaimState>,
    /// The replicas that must serve, and the most that there may be.
    pub replica_limits: Option<(usize, usize)>,
    /// The part of the last write that was planned, whatever came of it.
    pub last_order: Option<Part>,
    memories: BTreeMap<String, Memory>,
    last_chore: Option<Box<DoneChore>>,
    seen_claims: Watched<BTreeMap<String, ClaimState>>,
    /// The gateway's view of the replicas to add and to remove.
    seen_orders: Watched<(Vec<Replica>, Vec<String>)>,
    late: Vec<(SystemTime, Call)>,
    before_last_write: Option<(SystemTime, Held)>,
    alarms: Vec<SystemTime>,
    has_moved: bool,
}

/// What a new store makes of the object that the gateway sends.
fn readmit<K: Kind>(kind: K, record: &mut K::Record, now: SystemTime) {
    let sent = kind.view(record, Reader::Anyone);
    *record = kind.admit(record.metadata().clone(), &sent, None, now).unwrap();
}

impl Site {
    pub fn new(trial: &Trial) -> Self {
        Self {
            trial: trial.clone(),
            agent: World::new(),
            cluster: None,
            vms: BTreeMap::new(),
            balancer: None,
            claims: BTreeMap::new(),
            replica_limits: None,
            last_order: None,
            memories: BTreeMap::new(),
            last_chore: None,
            seen_claims: Watched::default(),
            seen_orders: Watched::default(),
            late: Vec::new(),
            before_last_write: None,
            alarms: Vec::new(),
            has_moved: false,
        }
    }

    pub fn phases(&self) -> Vec<Phase> {
        let cluster = self.cluster.iter().map(|it| &it.status.progress);
        let balancer = self.balancer.iter().map(|it| &it.status.progress);
        let vms = self.vms.values().map(|it| &it.status.progress);
        cluster.chain(balancer).chain(vms).map(phase).collect()
    }

    pub fn play_until(&mut self, is_reached: impl Fn(&Self) -> bool) {
        for _ in 0..2000 {
            if is_reached(self) {
                return;
            }
            self.tick();
        }
        panic!("it is stuck at {:?}, after {:?}", self.phases(), self.agent.writes);
    }

    pub fn play_until_all_are(&mut self, phase: Phase) {
        self.play_until(|site| site.phases().iter().all(|it| *it == phase));
    }

    pub fn pass(&mut self, time: Duration) {
        let end = self.agent.now + time;
        self.play_until(|site| site.agent.now >= end);
    }

    /// Everybody moves once, or else the clock leaps.
    fn tick(&mut self) {
        (self.has_moved, self.alarms) = (false, Vec::new());
        self.agent.now += Duration::from_millis(1);
        let now = self.agent.now;
        for (_, call) in Vec::from_iter(self.late.extract_if(.., |late| late.0 <= now)) {
            _ = self.write(&call);
        }
        self.run_cluster();
        self.run_balancer();
        Vec::from_iter(self.vms.keys().cloned()).iter().for_each(|name| self.run_vm(name));
        self.run_gateway();
        self.run_maintenance();
        if self.has_moved {
            return;
        }
        if let Some(fault) = self.trial.at(Point::Wait, "waiting") {
            return self.suffer(fault);
        }
        let lists =
            [self.seen_claims.relist_at(), self.seen_orders.relist_at()].into_iter().flatten();
        let alarms = self.late.iter().map(|it| it.0).chain(lists).chain(self.alarms.drain(..));
        self.agent.now = alarms.fold(now + A_WHILE, Ord::min).max(now);
    }

    fn run_cluster(&mut self) {
        let Some(record) = &mut self.cluster else { return };
        let is_left = |progress: &Option<Progress>| phase(progress) != Phase::Gone;
        let vms = self.vms.iter().filter(|(_, it)| is_left(&it.status.progress));
        let members = vms.map(|(name, _)| name.clone()).collect();
        let around = cluster::Surroundings { others: Vec::new(), members };
        let memory = self.memories.entry("cluster".into()).or_default();
        let planned = cluster::plan(record, &around, memory, &self.agent.moment());
        let next = save(&self.trial, record, planned, &mut self.has_moved);
        self.pursue("cluster", next);
    }

    fn run_vm(&mut self, name: &str) {
        let (record, memory) =
            (self.vms.get_mut(name).unwrap(), self.memories.entry(name.into()).or_default());
        let planned = vm::plan(record, self.cluster.as_ref(), memory, &self.agent.moment());
        let next = save(&self.trial, record, planned, &mut self.has_moved);
        self.pursue(name, next);
    }

    fn run_balancer(&mut self) {
        let Some(record) = &mut self.balancer else { return };
        self.seen_claims.follow(&self.trial, "claims", &self.claims, self.agent.now);
        let claims = self.seen_claims.seen();
        let sight =
            |state: &ClaimState| Known::Present(ClaimSight { state: *state, ..Default::default() });
        let around = balancer::Surroundings {
            cluster: self.cluster.as_ref(),
            replicas: self.vms.values().collect(),
            claim: record
                .replacing
                .as_ref()
                .and_then(|it| claims.get(it))
                .map_or(Known::Absent, sight),
            claimed: claims.keys().next().filter(|_| record.ledger.has_past).cloned(),
            last_chore: self.last_chore.as_deref(),
        };
        let memory = self.memories.entry("balancer".into()).or_default();
        let planned = balancer::plan(record, &around, memory, &self.agent.moment());
        let next = save(&self.trial, record, planned, &mut self.has_moved);
        self.pursue("balancer", next);
    }

    /// Makes and deletes the replicas that the load balancer lists, and forgets those that are gone.
    fn run_gateway(&mut self) {
        let Some(balancer) = &self.balancer else { return };
        let orders = (balancer.status.to_add.clone(), balancer.status.to_remove.clone());
        if self.seen_orders.follow(&self.trial, "replicas", &orders, self.agent.now) {
            let (add, remove) = orders;
            for Replica { name, spec } in add {
                let (metadata, spec) = (metadata(&name), Proto(spec.unwrap()));
                self.vms.entry(name).or_insert(VmRecord { metadata, spec, ..VmRecord::default() });
            }
            for (_, vm) in self.vms.iter_mut().filter(|(name, _)| remove.contains(name)) {
                vm.metadata.delete_time.get_or_insert(self.agent.now.into());
            }
            self.has_moved = true;
        }
        self.vms.retain(|_, vm| phase(&vm.status.progress) != Phase::Gone);
    }

    fn run_maintenance(&mut self) {
        for (replica, state) in self.claims.iter_mut().filter(|it| *it.1 == ClaimState::Queued) {
            self.trial.effect(Effect::Drain, replica);
            (*state, self.has_moved) = (ClaimState::Working, true);
        }
    }

    fn pursue(&mut self, who: &str, next: Next<Step>) {
        let step = match next {
            Next::Do(step) => step,
            Next::Rest(until) => return self.alarms.extend(until),
            other => panic!("{other:?}"),
        };
        let (now, random) = (self.agent.now, self.trial.random() as u16);
        self.has_moved = true;
        match step {
            Step::Call(call) => {
                let silence = || Err(Error::Unanswered("timeout".into()));
                let reply = self.call(&call);
                if let Some(answer) = self.hear(reply, silence) {
                    self.memories.entry(who.into()).or_default().note(
                        &call,
                        answer,
                        (now, now),
                        random,
                    );
                }
            }
            Step::Chore(chore) => {
                let reply = self.trial.call(format!("{chore:?}"), || {
                    match &chore {
                        Chore::Claim(it) => {
                            _ = self.claims.entry(it.clone()).or_insert(ClaimState::Queued)
                        }
                        Chore::Release(it) => _ = self.claims.remove(it),
                        Chore::Staff { .. } => panic!("that is the gateway's work"),
                    }
                    None
                });
                if let Some(failure) = self.hear(reply, || Some("timeout".into())) {
                    DoneChore::note(&mut self.last_chore, &chore, failure, now, random);
                }
            }
        }
    }

    fn hear<T>(&mut self, reply: Reply<T>, silence: impl Fn() -> T) -> Option<T> {
        match reply {
            Reply::Came(answer) => return Some(answer),
            Reply::Lost | Reply::Suffer(LATE_EFFECT) => return Some(silence()),
            Reply::Crash => self.suffer(Fault::CrashBefore),
            Reply::Suffer(fault) => self.suffer(fault),
        }
        None
    }

    fn suffer(&mut self, fault: Fault) {
        (self.memories, self.last_chore) = Default::default();
        self.seen_claims.list(&self.claims);
        self.agent.now += SECOND;
        if fault != Fault::LostStore {
            return;
        }
        // What is secret is not shown, and comes from its Secret again.
        let now = self.agent.now;
        if let Some(record) = &mut self.cluster {
            let kubeconfig = record.spec.kubeconfig.clone();
            readmit(Clusters, record, now);
            record.spec.kubeconfig = kubeconfig;
        }
        for record in self.vms.values_mut() {
            let bootstrap_data = record.spec.bootstrap_data.clone();
            readmit(Vms, record, now);
            record.spec.bootstrap_data = bootstrap_data;
        }
        self.balancer.iter_mut().for_each(|record| readmit(Balancers, record, now));
    }

    fn call(&mut self, call: &Call) -> Reply<Result<Answer, Error>> {
        let step = format!("{} {}", call.verb.name(), call.place.describe(call.part));
        if matches!(call.verb, Verb::Look | Verb::Census) {
            return self.read(step, call);
        }
        self.last_order = Some(call.part);
        // The client never resends, so a repeat is a proxy's, and the agent's second answer counts.
        let mut arrivals = 0;
        let reply = self.trial.call(step, || arrivals += 1);
        if reply == Reply::Suffer(LATE_EFFECT) {
            self.late.push((self.agent.now + 10 * SECOND, call.clone()));
            return Reply::Suffer(LATE_EFFECT);
        }
        let answer = (0..arrivals).map(|_| self.write(call)).reduce(|_, second| second);
        answer_with(reply, |()| answer.unwrap())
    }

    fn read(&mut self, step: String, call: &Call) -> Reply<Result<Answer, Error>> {
        let (now, mut cache) = (self.agent.now, Cached::default());
        let before = self.before_last_write.take().filter(|it| now < it.0 + READ_LAG);
        if before.is_some() {
            cache.read(&Trial::default(), "", false);
        }
        answer_with(cache.read(&self.trial, step, true), |is_fresh| match before {
            Some((at, held)) if !is_fresh => {
                self.before_last_write = Some((at, held.clone()));
                World { held, ..World::new() }.answer(call)
            }
            _ => self.agent.answer(call),
        })
    }

    fn write(&mut self, call: &Call) -> Result<Answer, Error> {
        let (before, writes) = (self.agent.held.clone(), self.agent.writes.len());
        let answer = self.agent.answer(call);
        let what = call.place.describe(call.part);
        if answer.as_ref().err().and_then(Error::code) == Some(ErrorCode::AlreadyExists) {
            let excuses = [Fault::Repeat, Fault::LostStore];
            assert!(excuses.iter().any(|it| self.trial.has_dealt(*it)), "{what} is ordered twice");
        }
        if self.agent.writes.len() == writes {
            return answer;
        }
        let creates = matches!(call.verb, Verb::Post(_));
        self.trial.effect(if creates { Effect::Creation } else { Effect::Deletion }, &what);
        self.before_last_write = Some((self.agent.now, before));

        let replicas = self.agent.parts().iter().filter(|it| **it == Part::Vm).count();
        for item in self.agent.held.values_mut() {
            if let Item::Balancer(balancer) = item {
                (balancer.frontend_ip, balancer.replication_count) =
                    ("192.0.2.1".into(), replicas as u32);
            }
        }
        if let Some((fewest, most)) = self.replica_limits.filter(|_| call.part == Part::Vm) {
            self.trial.uses("the number of replicas", replicas, most);
            self.trial.uses("the lack of replicas", fewest.saturating_sub(replicas), 0);
            let has_window = self.claims.get(&call.place.name) == Some(&ClaimState::Working);
            assert!(creates || has_window, "{what} goes without a window");
        }
        answer
    }
}

fn save<R: PartialEq>(
    trial: &Trial,
    record: &mut R,
    planned: Plan<R, Step>,
    has_moved: &mut bool,
) -> Next<Step> {
    if planned.record != *record {
        trial.wrote(std::any::type_name::<R>());
        (*record, *has_moved) = (planned.record, true);
    }
    planned.next
}

fn answer_with<T, U>(reply: Reply<T>, answer: impl FnOnce(T) -> U) -> Reply<U> {
    match reply {
        Reply::Came(value) => Reply::Came(answer(value)),
        Reply::Lost => Reply::Lost,
        Reply::Crash => Reply::Crash,
        Reply::Suffer(fault) => Reply::Suffer(fault),
    }
}
