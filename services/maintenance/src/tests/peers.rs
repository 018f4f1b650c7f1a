//! A cluster, a gateway, an inventory and node agents, and the watches between them and the service.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use rackwright_faults::{Effect, Point, Trial, Watched};
use rackwright_proto::maintenance::v1::*;
use rackwright_store::{Key, Proto};

use super::model::{Model, key, put};
use crate::cluster::Secured;
use crate::grpc::intake::take_mirror;
use crate::record::{WindowRecord, node_key, unsaved};
use crate::schedule::All;
use crate::window::{Outcome, Step};

/// For so long, a node whose power is cut still reads Ready.
const GRACE_PERIOD: Duration = Duration::from_secs(40);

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
    pub has_no_boot_id: bool,
    /// The last restart that its agent began.
    pub restarted_id: String,
    pub daemon_evictions: u32,
    pub booting_since: Option<SystemTime>,
}

/// Watches on each thing of one kind. A thing is listed when it first comes up.
#[derive(Default)]
pub struct Views<T>(BTreeMap<Key, Watched<T>>);

#[derive(Default)]
pub struct Watches {
    pub nodes: Views<NodeSpec>,
    pub servers: Views<ServerSpec>,
    pub restarters: Views<RestarterSpec>,
    /// Those of the gateway, of inventory and of the agents.
    checkpoints: Views<u64>,
    orders: Views<Option<RebootOrder>>,
    restarts: Views<Option<String>>,
}

impl<T: Clone + Default + PartialEq> Views<T> {
    fn follow(
        &mut self,
        (trial, now): (&Trial, SystemTime),
        what: impl Display,
        key: &Key,
        truth: &T,
    ) -> &T {
        if !self.0.contains_key(key) {
            self.0.entry(key.clone()).or_default().list(truth);
        }
        let view = self.0.get_mut(key).unwrap();
        view.follow(trial, what, truth, now);
        view.seen()
    }

    /// The records as the service has them, which is behind where an event was dropped.
    pub fn overlay<R: Clone>(&self, mut all: All<R>, spec: fn(&mut R) -> &mut Proto<T>) -> All<R> {
        for stored in &mut all {
            if let Some(view) = self.0.get(&stored.key).filter(|it| it.relist_at().is_some()) {
                let mut record = stored.record.clone();
                spec(&mut record).0 = view.seen().clone();
                *stored = Arc::new(unsaved(stored.key.clone(), record));
            }
        }
        all
    }

    fn relist_at(&self) -> Option<SystemTime> {
        self.0.values().filter_map(Watched::relist_at).min()
    }
}

pub fn node_of(step: &Step) -> &NodeName {
    let (Step::Secure { node, .. } | Step::Identify { node } | Step::Restore { node }) = step;
    node
}

fn node_in(window: &Window) -> &str {
    let target = window.spec.as_ref().and_then(|spec| spec.target.as_ref());
    target.and_then(|it| it.node.as_ref()).map_or("", |node| &node.name)
}

impl Model {
    /// Lets the service's own watches deliver, or fail to.
    pub fn follow_fleet(&mut self) {
        let (at, watches) = ((&self.trial, self.now), &mut self.watches);
        for (key, node) in &self.nodes {
            watches.nodes.follow(at, format_args!("node {key}"), key, &node.spec);
        }
        for (key, server) in &self.servers {
            watches.servers.follow(at, format_args!("host {key}"), key, &server.spec);
        }
        for (key, restarter) in &self.restarters {
            watches.restarters.follow(at, format_args!("agent {key}"), key, &restarter.spec);
        }
    }

    /// When time alone next changes something.
    pub fn next_alarm(&self) -> Option<SystemTime> {
        let Watches { nodes, servers, restarters, checkpoints, orders, restarts } = &self.watches;
        let own = [nodes.relist_at(), servers.relist_at(), restarters.relist_at()];
        let theirs = [checkpoints.relist_at(), orders.relist_at(), restarts.relist_at()];
        let boots = self.machines.values().filter_map(|it| it.booting_since);
        let boots = boots.flat_map(|since| [since + GRACE_PERIOD, since + self.boot_time]);
        let all = own.into_iter().chain(theirs).flatten().chain(boots);
        all.chain(self.alarms.values().copied()).filter(|at| *at > self.now).min()
    }

    pub fn is_down(&self, node: &str) -> bool {
        let machine = &self.machines[node];
        machine.off
            || machine.booting_since.is_some()
            || self.nodes[&key(node)].spec.readiness() != Readiness::Ready
    }

    /// Reads of the API server are never stale, and each write has a precondition.
    pub fn execute(&mut self, window: &str, step: &Step) -> Outcome {
        let name = node_of(step);
        let record = self.nodes.get_mut(&node_key(name));
        let Some((record, machine)) = record.zip(self.machines.get_mut(&name.name)) else {
            return match step {
                Step::Restore { .. } => Outcome::Restored,
                _ => Outcome::Failed("no such node".into()),
            };
        };
        let node = &mut record.spec;
        let (cordon, drains, claims) = match step {
            Step::Secure { cordon, drains, claims, .. } => (*cordon, drains, claims.clone()),
            Step::Identify { .. } => return Outcome::Identified(node.boot_id.clone()),
            Step::Restore { .. } => {
                if node.cordoned_by == window {
                    (node.unschedulable, node.cordoned_by) = (false, String::new());
                    machine.has_pods = true;
                }
                return Outcome::Restored;
            }
        };
        if cordon && !node.unschedulable {
            (node.unschedulable, node.cordoned_by) = (true, window.into());
            machine.cordons += 1;
        }
        let evicts = |it: &Drain| matches!(it.mode(), DrainMode::Unspecified | DrainMode::Evict);
        let to_evict = machine.has_pods && drains.iter().any(evicts);
        let blocked = to_evict && machine.blocked;
        if to_evict && !blocked {
            (machine.has_pods, machine.drains) = (false, machine.drains + 1);
            self.trial.effect(Effect::Drain, &name.name);
        }
        machine.daemon_evictions += u32::from(drains.iter().any(|it| it.evict_daemon_set_pods));
        let blockers =
            Vec::from_iter(blocked.then(|| "pod a/b is held by PodDisruptionBudget a/c".into()));
        let drain = DrainStatus { blockers, ..DrainStatus::default() };
        let found = Secured { drain, clear: !blocked, boot_id: node.boot_id.clone() };
        Outcome::Secured { claims, found }
    }

    pub fn run_gateway(&mut self) {
        if !self.gateway_up {
            return;
        }
        if self.awaits_sync {
            return self.resync();
        }
        for key in Vec::from_iter(self.windows.keys().cloned()) {
            if self.mirror(&key).is_none() {
                return;
            }
        }
    }

    /// Sends each mirror, and then says that it has.
    pub fn resync(&mut self) {
        self.moves += 1;
        if self.mirrors.clone().keys().all(|key| self.record(key).is_some()) {
            (self.awaits_sync, self.started) = (false, self.now);
        }
    }

    /// `None` if a call has failed.
    fn mirror(&mut self, key: &Key) -> Option<()> {
        let WindowRecord { metadata, spec, status, inbox, concluded, .. } = &self.windows[key];
        let node = spec.target.as_ref().and_then(|it| it.node.as_ref()).map_or("", |it| &it.name);
        let event = format_args!("window of {node} is {:?}", status.phase());
        let at = (&self.trial, self.now);
        if *self.watches.checkpoints.follow(at, event, key, &status.checkpoint) < status.checkpoint
        {
            return Some(());
        }
        if *concluded {
            let call = format!("forget the window of {node}");
            self.mirrors.remove(key);
            self.moves += 1;
            let reply = self.trial.clone().call(call, || _ = self.windows.remove(key));
            return self.hear(reply);
        }
        let is_recorded = inbox.recorded >= status.checkpoint;
        let wait = format_args!("mirroring {node} as {:?}", status.phase());
        let fault = if is_recorded { None } else { self.trial.at(Point::Wait, wait) };
        if let Some(fault) = fault {
            self.suffer(fault);
            return None;
        }
        if self.mirrors.get(key).and_then(|it| it.status.as_ref()) != Some(&status.0) {
            let (metadata, spec) = (Some(metadata.0.clone()), Some(spec.0.clone()));
            let mirror = Window { metadata, spec, status: Some(status.0.clone()) };
            self.mirrors.insert(key.clone(), mirror);
        }
        if is_recorded { Some(()) } else { self.record(key) }
    }

    fn record(&mut self, key: &Key) -> Option<()> {
        let mirror = self.mirrors[key].clone();
        let phase = mirror.status.as_ref().map(WindowStatus::phase).unwrap_or_default();
        let call = format!("record the window of {} as {phase:?}", node_in(&mirror));
        let reply = self.trial.clone().call(call, || {
            let find = |claim: &Key| self.claims.get(claim).cloned();
            if let Some((window, claims)) =
                take_mirror(&mirror, self.windows.get(key), self.now, find)
            {
                put(&mut self.windows, window);
                claims.into_iter().for_each(|claim| put(&mut self.claims, claim));
                self.note_save("a mirror");
            }
        });
        self.hear(reply)
    }

    pub fn run_machines(&mut self) {
        for name in Vec::from_iter(self.machines.keys().cloned()) {
            if !self.nodes.contains_key(&key(&name)) {
                continue;
            }
            // No order is streamed before the sync.
            if !self.awaits_sync {
                self.run_inventory(&name);
                self.run_agent(&name);
            }
            self.run_kubelet(&name);
        }
    }

    pub fn boot(&mut self, node: &str) {
        let machine = self.machines.get_mut(node).unwrap();
        (machine.off, machine.reboots) = (false, machine.reboots + 1);
        machine.booting_since = Some(self.now);
        self.trial.effect(Effect::Reboot, node);
        self.moves += 1;
    }

    fn run_inventory(&mut self, node: &str) {
        let host = key(&node.replace('n', "h"));
        let Some(server) = self.servers.get_mut(&host) else { return };
        let mut orders = self.windows.values().filter_map(WindowRecord::order);
        let order = orders.find(|it| it.host.as_ref().is_some_and(|it| it.name == host.name));
        let (at, order) = ((&self.trial, self.now), order.and_then(|it| it.order));
        let order = self.watches.orders.follow(at, format_args!("order to {host}"), &host, &order);
        if order.is_some() && *order != server.spec.done {
            server.spec.done.clone_from(order);
            self.moves += 1;
        }
        let machine = self.machines.get_mut(node).unwrap();
        if order.as_ref().is_some_and(|order| order.step() == RebootStep::PowerOff) {
            (machine.off, machine.booting_since) = (true, None);
        } else if machine.off {
            self.boot(node);
        }
    }

    fn run_agent(&mut self, node: &str) {
        let key = key(node);
        if !self.restarters.contains_key(&key) {
            return;
        }
        let mut restarts = self.windows.values().filter_map(WindowRecord::restart);
        let id = restarts.find(|it| it.node.as_ref().is_some_and(|it| it.name == node));
        let (at, id) = ((&self.trial, self.now), id.map(|it| it.id));
        let id = self.watches.restarts.follow(at, format_args!("restart of {node}"), &key, &id);
        let machine = self.machines.get_mut(node).unwrap();
        let is_new = |id: &&String| machine.booting_since.is_none() && **id != machine.restarted_id;
        if let Some(id) = id.as_ref().filter(is_new) {
            machine.restarted_id.clone_from(id);
            self.boot(node);
        }
    }

    fn run_kubelet(&mut self, name: &str) {
        let machine = self.machines.get_mut(name).unwrap();
        let Some(since) = machine.booting_since else { return };
        let node = &mut self.nodes.get_mut(&key(name)).unwrap().spec;
        let before = node.readiness();
        if self.now < since + self.boot_time {
            if self.now >= since + GRACE_PERIOD {
                node.set_readiness(Readiness::Unspecified);
            }
            self.moves += usize::from(node.readiness() != before);
            return;
        }
        (machine.booting_since, self.moves) = (None, self.moves + 1);
        if machine.never_returns {
            return node.set_readiness(Readiness::Unspecified);
        }
        node.set_readiness(Readiness::Ready);
        if !machine.has_no_boot_id {
            node.boot_id = machine.reboots.to_string();
        }
        if let Some(restarter) = self.restarters.get_mut(&key(name)) {
            restarter.spec.restarted_id.clone_from(&machine.restarted_id);
        }
    }
}
