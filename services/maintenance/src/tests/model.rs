//! The service's records in memory, and its two loops. `peers` react to them.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use rackwright_faults::{Fault, Reply, Trial};
use rackwright_proto::maintenance::v1::*;
use rackwright_proto::meta::v1::{Metadata, Origin};
use rackwright_store::reconcile::{Controller, Next};
use rackwright_store::{Key, Proto, Resource, Revision, Stored};

use super::peers::{Machine, Watches};
use crate::record::*;
use crate::schedule::{All, Change, HOME, World, schedule};
use crate::window::{Facts, Outcome, WindowController, plan};

pub const GROUP: &str = "sriov";
pub const MINUTE: Duration = Duration::from_secs(60);
/// From a crash until the service is back.
const OUTAGE: Duration = Duration::from_secs(20);

pub struct Model {
    pub trial: Trial,
    pub now: SystemTime,
    pub started: SystemTime,
    pub synced: bool,
    pub gateway_up: bool,
    pub own_node: Option<Key>,
    pub nodes: BTreeMap<Key, NodeRecord>,
    pub servers: BTreeMap<Key, ServerRecord>,
    pub policies: BTreeMap<Key, PolicyRecord>,
    pub pools: BTreeMap<Key, PoolRecord>,
    pub restarters: BTreeMap<Key, RestarterRecord>,
    pub limits: BTreeMap<Key, LimitRecord>,
    pub claims: BTreeMap<Key, ClaimRecord>,
    pub windows: BTreeMap<Key, WindowRecord>,
    pub history: Vec<Entry>,
    pub machines: BTreeMap<String, Machine>,
    /// From a machine's power-on until its node is Ready.
    pub boot_time: Duration,
    pub mirrors: BTreeMap<Key, Window>,
    pub watches: Watches,
    /// The service has started again, and the gateway has yet to send everything.
    pub awaits_sync: bool,
    /// Counts what happens, so that a loop can tell when nothing does.
    pub moves: usize,
    /// When each window wants to be planned again.
    pub alarms: BTreeMap<Key, SystemTime>,
    usage: HashMap<String, String>,
    last_steps: HashMap<Key, SystemTime>,
}

pub fn key(name: &str) -> Key {
    Key::new(HOME, name)
}

pub fn metadata(name: &str) -> Proto<Metadata> {
    let (namespace, uid) = (HOME.into(), format!("uid-{name}"));
    Proto(Metadata {
        namespace,
        name: name.into(),
        uid,
        origin: Origin::Direct.into(),
        ..Metadata::default()
    })
}

pub fn claim_on(node: &str, owner: &str) -> ClaimSpec {
    let target = Some(Target {
        node: Some(NodeName { cluster: String::new(), name: node.into() }),
        host: None,
    });
    ClaimSpec {
        owner: owner.into(),
        target,
        lease: Duration::from_hours(24 * 365).try_into().ok(),
        ..ClaimSpec::default()
    }
}

fn stored<T: Clone>(records: &BTreeMap<Key, T>) -> All<T> {
    let store = |(key, record): (&Key, &T)| Stored {
        key: key.clone(),
        revision: Revision(1),
        record: record.clone(),
        cause: Default::default(),
    };
    records.iter().map(store).map(Arc::new).collect()
}

pub fn put<T: Resource>(records: &mut BTreeMap<Key, T>, record: T) {
    records.insert(Key::of(record.metadata()), record);
}

impl Model {
    /// Nodes `n0`, `n1`, ..., each on a host `h0`, `h1`, .... It is Friday 23 October 2026, 12:00 UTC.
    pub fn new(nodes: usize) -> Self {
        let now = SystemTime::UNIX_EPOCH + Duration::from_secs(1_792_756_800);
        let mut model = Self {
            trial: Trial::default(),
            now,
            started: now,
            synced: true,
            gateway_up: true,
            own_node: None,
            nodes: BTreeMap::new(),
            servers: BTreeMap::new(),
            policies: BTreeMap::new(),
            pools: BTreeMap::new(),
            restarters: BTreeMap::new(),
            limits: BTreeMap::new(),
            claims: BTreeMap::new(),
            windows: BTreeMap::new(),
            history: Vec::new(),
            machines: BTreeMap::new(),
            boot_time: Duration::ZERO,
            mirrors: BTreeMap::new(),
            watches: Watches::default(),
            awaits_sync: false,
            moves: 0,
            alarms: BTreeMap::new(),
            usage: HashMap::new(),
            last_steps: HashMap::new(),
        };
        for index in 0..nodes {
            let (node, host) = (format!("n{index}"), format!("h{index}"));
            let provider_id = format!("metal3://default/{host}/machine");
            let spec = NodeSpec {
                readiness: Readiness::Ready.into(),
                provider_id,
                boot_id: "0".into(),
                ..NodeSpec::default()
            };
            let mut record = NodeRecord { metadata: metadata(&node), spec: Proto(spec) };
            record.metadata.set_origin(Origin::Kubernetes);
            put(&mut model.nodes, record);
            let spec =
                Proto(ServerSpec { host_uid: format!("uid-{host}"), ..ServerSpec::default() });
            put(
                &mut model.servers,
                ServerRecord { metadata: metadata(&host), spec, ..Default::default() },
            );
            model.machines.insert(node, Machine { has_pods: true, ..Machine::default() });
        }
        model
    }

    pub fn node(&mut self, name: &str) -> &mut NodeRecord {
        self.nodes.get_mut(&key(name)).unwrap()
    }

    pub fn server(&mut self, name: &str) -> &mut ServerSpec {
        &mut self.servers.get_mut(&key(name)).unwrap().spec
    }

    pub fn label(&mut self, node: &str, label: &str, value: &str) {
        self.node(node).metadata.labels.insert(label.into(), value.into());
    }

    pub fn policy(&mut self, name: &str, spec: PolicySpec) {
        put(
            &mut self.policies,
            PolicyRecord { metadata: metadata(name), spec: Proto(spec), ..PolicyRecord::default() },
        );
    }

    pub fn pool(&mut self, name: &str, selector: &str, max_unavailable: &str) {
        let spec = Proto(PoolSpec {
            group: GROUP.into(),
            selector: selector.into(),
            max_unavailable: max_unavailable.into(),
            ..PoolSpec::default()
        });
        put(
            &mut self.pools,
            PoolRecord { metadata: metadata(name), spec, ..PoolRecord::default() },
        );
    }

    pub fn add_agent(&mut self, node: &str) {
        let restarter = RestarterRecord { metadata: metadata(node), ..RestarterRecord::default() };
        put(&mut self.restarters, restarter);
    }

    pub fn limit(&mut self, percent: i64, policies: &[&str]) {
        let spec = Proto(LimitSpec {
            percent,
            policies: policies.iter().map(ToString::to_string).collect(),
        });
        put(&mut self.limits, LimitRecord { metadata: metadata("node"), spec, status: None });
    }

    pub fn file(&mut self, name: &str, spec: ClaimSpec) {
        self.now += Duration::from_millis(1);
        let mut claim =
            ClaimRecord { metadata: metadata(name), spec: Proto(spec), ..ClaimRecord::default() };
        (claim.metadata.create_time, claim.inbox.renewed) = (Some(self.now.into()), Some(self.now));
        put(&mut self.claims, claim);
    }

    pub fn claim(&mut self, name: &str) -> &mut ClaimRecord {
        self.claims.get_mut(&key(name)).unwrap()
    }

    pub fn release(&mut self, name: &str) {
        self.claims.remove(&key(name));
    }

    pub fn report(&mut self, name: &str, report: Report) {
        let claim = self.claim(name);
        claim.inbox.told = Some(Told {
            report: report.into(),
            reboots: claim.status.reboots,
            message: "it broke".into(),
        });
    }

    /// Every owner whose turn it is reports success.
    pub fn do_turns(&mut self) {
        let turns: Vec<_> = self
            .claims
            .values()
            .filter(|it| it.has_turn())
            .map(|it| (it.metadata.name.clone(), it.status.state()))
            .collect();
        for (name, state) in turns {
            self.report(
                &name,
                if state == ClaimState::Working { Report::Staged } else { Report::Verified },
            );
        }
    }

    pub fn state(&self, name: &str) -> ClaimState {
        self.claims[&key(name)].status.state()
    }

    pub fn message(&self, name: &str) -> String {
        let message = &self.claims[&key(name)].status.message;
        self.usage.get(message).map_or(message.clone(), |usage| format!("{message}: {usage}"))
    }

    pub fn window(&mut self) -> &mut WindowRecord {
        self.windows.values_mut().next().unwrap()
    }

    /// The nodes whose windows hold a slot.
    pub fn held(&self) -> Vec<String> {
        let mut nodes: Vec<_> = self
            .windows
            .values()
            .filter(|it| it.holds_slot())
            .filter_map(|it| Some(it.target().node?.name))
            .collect();
        nodes.sort();
        nodes
    }

    /// Loses the stores of maintenance and inventory. Kubernetes keeps the mirrors and the policies.
    pub fn lose_stores(&mut self) {
        self.forget_records();
        self.resync();
    }

    fn forget_records(&mut self) {
        (self.claims, self.windows) = Default::default();
        self.servers.values_mut().for_each(|server| server.spec.done = None);
    }

    /// The answer, if one came and the service is still there to hear it.
    pub fn hear<T>(&mut self, reply: Reply<T>) -> Option<T> {
        match reply {
            Reply::Came(answer) => return Some(answer),
            Reply::Lost => self.moves += 1,
            Reply::Crash => self.suffer(Fault::CrashBefore),
            Reply::Suffer(fault) => self.suffer(fault),
        }
        None
    }

    pub fn suffer(&mut self, fault: Fault) {
        if fault == Fault::LostStore {
            self.forget_records();
        }
        self.now += OUTAGE;
        (self.started, self.awaits_sync, self.moves) = (self.now, true, self.moves + 1);
        (self.watches, self.last_steps, self.alarms) = Default::default();
    }

    pub fn world(&self) -> World {
        World {
            now: self.now,
            started: self.started,
            random: uuid::Uuid::from_u128(self.trial.random()),
            mirrored: true,
            synced: self.synced && !self.awaits_sync,
            clusters: BTreeMap::from([(HOME.into(), Ok(()))]),
            own_node: self.own_node.clone(),
            nodes: self.watches.nodes.overlay(stored(&self.nodes), |it| &mut it.spec),
            servers: self.watches.servers.overlay(stored(&self.servers), |it| &mut it.spec),
            policies: stored(&self.policies),
            pools: stored(&self.pools),
            restarters: self
                .watches
                .restarters
                .overlay(stored(&self.restarters), |it| &mut it.spec),
            limits: stored(&self.limits),
            claims: stored(&self.claims),
            windows: stored(&self.windows),
        }
    }

    /// One run of the scheduler. Returns whether it changed anything.
    pub fn schedule(&mut self) -> bool {
        let decided = schedule(&self.world());
        self.usage = decided.usage;
        let changed = !decided.transactions.is_empty();
        if changed {
            self.note_save("the schedule");
        }
        for change in decided.transactions.into_iter().flatten() {
            match change {
                Change::Claim(_, claim) => put(&mut self.claims, *claim),
                Change::RemoveClaim(key, _) => _ = self.claims.remove(&key),
                Change::Window(_, window) => put(&mut self.windows, *window),
                Change::RemoveWindow(key, _) => _ = self.windows.remove(&key),
                Change::Policy(_, policy) => put(&mut self.policies, *policy),
                Change::Pool(_, pool) => put(&mut self.pools, *pool),
                Change::Limit(_, limit) => put(&mut self.limits, *limit),
                Change::Server(_, server) => {
                    let known = self.servers.get_mut(&Key::of(&server.metadata)).unwrap();
                    (known.logged, known.restarted_after) = (server.logged, server.restarted_after);
                }
                Change::Entry(entry) => self.history.push(*entry),
            }
        }
        changed
    }

    /// One move of the windows, the gateway or the machines. Returns whether anything happened.
    pub fn advance(&mut self, part: usize) -> bool {
        let before = self.moves;
        match part {
            0 => Vec::from_iter(self.windows.keys().cloned())
                .iter()
                .for_each(|key| self.run_window(key)),
            1 => self.run_gateway(),
            _ => self.run_machines(),
        }
        self.moves != before
    }

    pub fn settle(&mut self) {
        for _ in 0..1000 {
            if !(0..3).fold(self.schedule(), |changed, part| self.advance(part) | changed) {
                return;
            }
        }
        panic!("the fleet never comes to rest");
    }

    pub fn pass(&mut self, time: Duration) {
        self.settle();
        self.now += time;
        self.settle();
    }

    pub fn note_save(&mut self, what: &str) {
        self.trial.wrote(what);
        self.moves += 1;
    }

    fn run_window(&mut self, key: &Key) {
        let mut outcome = None;
        self.alarms.remove(key);
        for _ in 0..20 {
            let Some(window) = self.windows.get(key) else { return };
            let facts = Facts {
                now: self.now,
                started: self.started,
                last_step: self.last_steps.get(key).copied(),
                gather_time: Duration::from_secs(5),
                reboot_timeout: 30 * MINUTE,
            };
            let planned = plan(window, &facts, outcome.as_ref());
            let (uid, phase) = (window.metadata.uid.clone(), planned.record.status.phase());
            if planned.record != *window {
                put(&mut self.windows, planned.record);
                self.note_save("a window");
            }
            let step = match planned.next {
                Next::Do(step) => step,
                Next::Wait(until) => {
                    self.alarms.insert(key.clone(), until);
                    return;
                }
                _ => return,
            };
            let name = WindowController::name(&step);
            let call = format!("{name} {} when {phase:?}", super::peers::node_of(&step).name);
            self.last_steps.insert(key.clone(), self.now);
            outcome = match self.trial.clone().call(call, || self.execute(&uid, &step)) {
                Reply::Lost => Some(Outcome::Failed("no answer".into())),
                reply => self.hear(reply),
            };
            if outcome.is_none() {
                return;
            }
        }
        panic!("window {key} spins");
    }
}
