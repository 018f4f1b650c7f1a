//! Records in memory, and a cluster, a gateway, an inventory and owners that react to them.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use rackwright_proto::maintenance::v1::*;
use rackwright_proto::meta::v1::{Metadata, Origin};
use rackwright_store::reconcile::Next;
use rackwright_store::{Key, Proto, Resource, Revision, Stored};

use crate::cluster::Secured;
use crate::grpc::adopt;
use crate::records::*;
use crate::schedule::{All, Change, HOME, World, schedule};
use crate::window::{Facts, Outcome, Step, plan};

pub const GROUP: &str = "sriov";
pub const MINUTE: Duration = Duration::from_secs(60);

/// What has been done to one machine.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Machine {
    pub cordons: u32,
    pub drains: u32,
    pub reboots: u32,
    pub off: bool,
    pub has_pods: bool,
    pub blocked: bool,
    pub never_returns: bool,
    /// The last restart that its agent carried out.
    pub restarted_id: String,
    pub daemon_evictions: u32,
}

pub struct Model {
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
    mirrors: BTreeMap<Key, Window>,
    usage: HashMap<String, String>,
    last_steps: HashMap<Key, SystemTime>,
}

pub fn key(name: &str) -> Key {
    Key::new(HOME, name)
}

fn metadata(name: &str) -> Proto<Metadata> {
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

fn put<T: Resource>(records: &mut BTreeMap<Key, T>, record: T) {
    records.insert(Key::of(record.metadata()), record);
}

impl Model {
    /// Nodes `n0`, `n1`, ..., each on a host `h0`, `h1`, .... It is Friday 23 October 2026, 12:00 UTC.
    pub fn new(nodes: usize) -> Self {
        let now = SystemTime::UNIX_EPOCH + Duration::from_secs(1_792_756_800);
        let mut model = Self {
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
            mirrors: BTreeMap::new(),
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
        (self.claims, self.windows, self.started) = (BTreeMap::new(), BTreeMap::new(), self.now);
        self.servers.values_mut().for_each(|server| server.spec.done = None);
        for mirror in self.mirrors.values() {
            let (window, claims) = adopt(mirror, self.now, |_| None);
            put(&mut self.windows, window);
            claims.into_iter().for_each(|claim| put(&mut self.claims, claim));
        }
    }

    pub fn world(&self) -> World {
        World {
            now: self.now,
            started: self.started,
            random: uuid::Uuid::new_v4(),
            mirrored: true,
            synced: self.synced,
            clusters: BTreeMap::from([(HOME.into(), Ok(()))]),
            own_node: self.own_node.clone(),
            nodes: stored(&self.nodes),
            servers: stored(&self.servers),
            policies: stored(&self.policies),
            pools: stored(&self.pools),
            restarters: stored(&self.restarters),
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
        for change in decided.transactions.into_iter().flatten() {
            match change {
                Change::Claim(_, claim) => put(&mut self.claims, *claim),
                Change::RemoveClaim(key, _) => _ = self.claims.remove(&key),
                Change::Window(_, window) => put(&mut self.windows, *window),
                Change::RemoveWindow(key, _) => _ = self.windows.remove(&key),
                Change::Policy(_, policy) => put(&mut self.policies, *policy),
                Change::Pool(_, pool) => put(&mut self.pools, *pool),
                Change::Limit(_, limit) => put(&mut self.limits, *limit),
                Change::Server(_, server) => put(&mut self.servers, *server),
                Change::Entry(entry) => self.history.push(*entry),
            }
        }
        changed
    }

    /// One move of everything but the scheduler and the owners.
    pub fn advance(&mut self, part: usize) -> bool {
        let before =
            (self.windows.clone(), self.machines.clone(), self.servers.clone(), self.nodes.clone());
        match part {
            0 => self
                .windows
                .keys()
                .cloned()
                .collect::<Vec<_>>()
                .iter()
                .for_each(|key| self.run_window(key)),
            1 => self.run_gateway(),
            _ => {
                self.run_inventory();
                self.run_agents();
            }
        }
        before
            != (
                self.windows.clone(),
                self.machines.clone(),
                self.servers.clone(),
                self.nodes.clone(),
            )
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

    fn run_window(&mut self, key: &Key) {
        let mut outcome = None;
        for _ in 0..20 {
            let facts = Facts {
                now: self.now,
                started: self.started,
                last_step: self.last_steps.get(key).copied(),
                gather_time: Duration::from_secs(5),
                reboot_timeout: 30 * MINUTE,
            };
            let planned = plan(&self.windows[key], &facts, outcome.as_ref());
            let uid = planned.record.metadata.uid.clone();
            put(&mut self.windows, planned.record);
            let Next::Do(step) = planned.next else { return };
            outcome = Some(self.execute(&uid, step));
            self.last_steps.insert(key.clone(), self.now);
        }
        panic!("window {key} spins");
    }

    fn execute(&mut self, window: &str, step: Step) -> Outcome {
        let (Step::Secure { node, .. } | Step::Restore { node }) = &step;
        let (Some(record), Some(machine)) =
            (self.nodes.get_mut(&node_key(node)), self.machines.get_mut(&node.name))
        else {
            return if matches!(step, Step::Restore { .. }) {
                Outcome::Restored
            } else {
                Outcome::Failed("no such node".into())
            };
        };
        let node = &mut record.spec;
        let Step::Secure { cordon, drains, claims, .. } = step else {
            if node.cordoned_by == window {
                (node.unschedulable, node.cordoned_by, machine.has_pods) =
                    (false, String::new(), true);
            }
            return Outcome::Restored;
        };
        if cordon && !node.unschedulable {
            (node.unschedulable, node.cordoned_by) = (true, window.into());
            machine.cordons += 1;
        }
        let to_evict = machine.has_pods
            && drains
                .iter()
                .any(|drain| matches!(drain.mode(), DrainMode::Unspecified | DrainMode::Evict));
        let blocked = to_evict && machine.blocked;
        if to_evict && !blocked {
            (machine.has_pods, machine.drains) = (false, machine.drains + 1);
        }
        machine.daemon_evictions += u32::from(drains.iter().any(|it| it.evict_daemon_set_pods));
        let blockers = blocked
            .then(|| "pod a/b is held by PodDisruptionBudget a/c".into())
            .into_iter()
            .collect();
        let found = Secured {
            drain: DrainStatus { blockers, ..DrainStatus::default() },
            clear: !blocked,
            boot_id: node.boot_id.clone(),
        };
        Outcome::Secured { claims, found }
    }

    fn run_gateway(&mut self) {
        if !self.gateway_up {
            return;
        }
        self.windows.retain(|_, window| !window.concluded);
        self.mirrors.retain(|key, _| self.windows.contains_key(key));
        for (key, window) in &mut self.windows {
            let (metadata, spec, status) =
                (window.metadata.0.clone(), window.spec.0.clone(), window.status.0.clone());
            window.inbox.recorded = status.checkpoint;
            self.mirrors.insert(
                key.clone(),
                Window { metadata: Some(metadata), spec: Some(spec), status: Some(status) },
            );
        }
    }

    fn run_agents(&mut self) {
        for Restart { node, id } in self.windows.values().filter_map(WindowRecord::restart) {
            let name = node.unwrap().name;
            let machine = self.machines.get_mut(&name).unwrap();
            if machine.restarted_id != id {
                (machine.restarted_id, machine.reboots) = (id.clone(), machine.reboots + 1);
                self.nodes.get_mut(&key(&name)).unwrap().spec.boot_id = id.clone();
            }
            self.restarters.get_mut(&key(&name)).unwrap().spec.restarted_id = id;
        }
    }

    fn run_inventory(&mut self) {
        let orders: BTreeMap<_, _> = self
            .windows
            .values()
            .filter_map(|it| it.order())
            .map(|it| (it.host.unwrap().name, it.order.unwrap()))
            .collect();
        for (name, machine) in &mut self.machines {
            let host = name.replace('n', "h");
            let (Some(node), Some(server)) =
                (self.nodes.get_mut(&key(name)), self.servers.get_mut(&key(&host)))
            else {
                continue;
            };
            let order = orders.get(&host);
            if order.is_some_and(|order| order.step() == RebootStep::PowerOff) {
                // The node goes on reading Ready, as it does for a while in Kubernetes.
                machine.off = true;
            } else if machine.off {
                (machine.off, machine.reboots) = (false, machine.reboots + 1);
                if machine.never_returns {
                    node.spec.set_readiness(Readiness::Unspecified);
                } else {
                    node.spec.boot_id = machine.reboots.to_string();
                }
            }
            server.spec.done = order.cloned().or(server.spec.done.take());
        }
    }
}
