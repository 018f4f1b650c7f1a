//! A model of maintenance with one slot, of the DaemonSet controller, and of kubelets.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use kube::api::DynamicObject;
use rackwright_claims::ClaimSight;
use rackwright_faults::{Cached, Effect, Trial};
use rackwright_proto::chart::v1::RollStatus;
use rackwright_proto::maintenance::v1::{ClaimSpec, ClaimState, Report};
use serde_json::{Value, json};

use super::service::Service;
use crate::cluster::model::merge;
use crate::cluster::{Live, NodeSight, PodSight};
use crate::roll::call::Object;
use crate::roll::driver::{
    GENERATION_ANNOTATION, GENERATION_LABEL, HASH_LABEL, Nodes, holds_no_driver,
};
use crate::roll::{Answer, Driver, Hold, Record, evidence, is_outdated};

pub const TIMEOUT: Duration = Duration::from_mins(2);
/// Its pods never become Ready.
pub const BAD: &str = "bad";
/// Its pods cannot pull.
pub const MISSING: &str = "missing";

/// Or why it is refused.
type Served = Result<(), &'static str>;

pub struct Set {
    pub object: Value,
    pub live: Arc<Live>,
    pub cache: Cached<Value>,
    pub is_retiring: bool,
    pub pods: Vec<PodSight>,
}

#[derive(Default)]
pub struct World {
    pub nodes: Nodes,
    pub sets: BTreeMap<&'static str, Set>,
    pub claims: BTreeMap<String, ClaimSight>,
    pub hold: Option<Hold>,
    pub answers: BTreeMap<String, Answer>,
    pub is_blind: bool,
    pub is_closed: bool,
    /// No other node gets a window until a pod has been deleted, whichever claim arrives first.
    pub first: Option<&'static str>,
    pub refuses_all: bool,
    pub crashes: usize,
    pub steps: usize,
    pub calls: usize,
    /// The nodes that got a window, and those of the pods that were deleted, in order.
    pub drained: Vec<String>,
    pub deleted: Vec<String>,
    /// Pods that ran beside a retiring one as it stopped.
    pub unloaded: BTreeSet<String>,
    pub status: Option<RollStatus>,
    pub elapsed: Duration,
    pub trial: Trial,
    pub(super) service: Service,
    serial: u32,
}

impl Set {
    fn new(name: &str) -> Self {
        let object = json!({"metadata": {"name": name, "uid": name, "resourceVersion": "0"}});
        let (live, cache) = (live(&object), Cached::default());
        Self { object, live, cache, is_retiring: false, pods: Vec::new() }
    }

    fn driver(&self) -> Driver {
        let pods = self.pods.iter().cloned().map(Arc::new).collect();
        Driver { set: self.live.clone(), is_retiring: self.is_retiring, pods }
    }

    pub fn patch(&mut self, patch: &Value) {
        let before = self.object.clone();
        let next = |count: &Value| {
            Value::from((count.as_str().map_or(0, |it| it.parse().unwrap()) + 1u32).to_string())
        };
        merge(&mut self.object, patch);
        if self.object["spec"]["template"] != before["spec"]["template"] {
            let generation = next(&before["metadata"]["annotations"][GENERATION_ANNOTATION]);
            self.object["metadata"]["annotations"][GENERATION_ANNOTATION] = generation;
        }
        self.object["metadata"]["resourceVersion"] = next(&before["metadata"]["resourceVersion"]);
        self.live = live(&self.object);
    }

    pub fn patch_if_current(&mut self, patch: &Value) -> Served {
        let version = &patch["metadata"]["resourceVersion"];
        if !version.is_null() && *version != self.object["metadata"]["resourceVersion"] {
            return Err("the object has been modified");
        }
        self.patch(patch);
        Ok(())
    }
}

fn live(object: &Value) -> Arc<Live> {
    Arc::new(serde_json::from_value::<DynamicObject>(object.clone()).unwrap().into())
}

fn node_of(claim: &ClaimSpec) -> String {
    claim.target.clone().unwrap().node.unwrap().name
}

impl World {
    /// Each node runs the image "a" of the driver "kmod".
    pub fn new(nodes: usize) -> Self {
        let node = |index| {
            let (name, labels) = (format!("n{index}"), [("kernel".into(), "5".into())].into());
            (
                name.clone(),
                Arc::new(NodeSight { name, labels, is_ready: true, ..NodeSight::default() }),
            )
        };
        let mut world = Self { nodes: (0..nodes).map(node).collect(), ..Self::default() };
        world.apply("kmod", "a");
        world.run(3);
        world
    }

    /// The same, with faults from now on.
    pub fn on_trial(nodes: usize, trial: &Trial) -> Self {
        trial.begin();
        Self { trial: trial.clone(), ..Self::new(nodes) }
    }

    pub fn apply(&mut self, name: &'static str, image: &str) {
        let set = self.sets.entry(name).or_insert_with(|| Set::new(name));
        set.is_retiring = false;
        let spec = json!({"image": image, "nodeSelector": {"kernel": "5"}});
        set.patch(&json!({"spec": {"template": {"spec": spec}}}));
    }

    pub fn set(&mut self, name: &str) -> &mut Set {
        self.sets.get_mut(name).unwrap()
    }

    pub fn node(&mut self, name: &str) -> &mut NodeSight {
        Arc::make_mut(self.nodes.get_mut(name).unwrap())
    }

    pub fn end(&mut self, node: &str, state: ClaimState, message: &str) {
        let claim = self.claims.get_mut(node).unwrap();
        (claim.state, claim.message) = (state, message.into());
    }

    pub fn pods(&self) -> impl Iterator<Item = &PodSight> {
        self.sets.values().flat_map(|set| &set.pods)
    }

    /// What a direct read of the cluster gives.
    pub fn evidence(&self, node: &str) -> String {
        let sets = self.sets.values().map(|it| it.live.as_ref());
        evidence(Some(&self.nodes[node]), sets, self.pods().filter(|it| it.node == node))
    }

    /// By node.
    pub fn images(&self, set: &str) -> Vec<&str> {
        let pods = self.sets[set].pods.iter().map(|pod| (&pod.node, pod.first_container.as_str()));
        pods.collect::<BTreeMap<_, _>>().into_values().collect()
    }

    pub fn message(&self) -> &str {
        &self.status.as_ref().unwrap().message
    }

    pub fn is_halted(&self) -> bool {
        self.status.as_ref().is_some_and(|status| status.halted)
    }

    pub fn is_at_rest(&self) -> bool {
        self.status.is_none() && self.claims.is_empty() && self.service.record == Record::default()
    }

    /// A round is five seconds.
    pub fn run(&mut self, rounds: usize) {
        for _ in 0..rounds {
            self.elapsed += Duration::from_secs(5);
            self.run_cluster();
            self.run_maintenance();
            self.run_roll();
        }
    }

    pub fn run_until(&mut self, is_reached: impl Fn(&Self) -> bool) {
        for _ in 0..200 {
            self.run(1);
            if is_reached(self) {
                return;
            }
        }
        panic!("stuck at {:?}", self.status);
    }

    fn has_turn(&self, node: &str) -> bool {
        self.claims.get(node).is_some_and(|claim| claim.state == ClaimState::Verifying)
    }

    fn run_cluster(&mut self) {
        let retiring = self.sets.values().filter(|set| set.is_retiring).flat_map(|set| &set.pods);
        for old in retiring.filter(|pod| pod.is_terminating) {
            let beside =
                self.sets.values().flat_map(|set| &set.pods).filter(|it| it.node == old.node);
            self.unloaded.extend(beside.map(|pod| pod.uid.clone()));
        }
        for (name, set) in &mut self.sets {
            let driver = set.driver();
            let occupied: BTreeSet<_> = set.pods.iter().map(|pod| pod.node.clone()).collect();
            set.pods.retain(|pod| !pod.is_terminating && self.nodes.contains_key(&pod.node));
            for pod in &mut set.pods {
                let node = &self.nodes[&pod.node];
                pod.is_terminating = !node.is_tainted && !driver.is_for(node);
                pod.cannot_pull = pod.first_container == MISSING;
                pod.has_started = !pod.cannot_pull;
                pod.is_ready |= pod.has_started && pod.first_container != BAD;
            }
            let template = driver.template();
            let wanted: Vec<_> = self.nodes.values().filter(|node| driver.is_for(node)).collect();
            if set.object["status"]["desiredNumberScheduled"] != wanted.len() {
                set.patch(&json!({"status": {"desiredNumberScheduled": wanted.len()}}));
            }
            for node in wanted.into_iter().filter(|node| !occupied.contains(&node.name)) {
                self.serial += 1;
                let labels = [
                    (GENERATION_LABEL, driver.generation().into()),
                    (HASH_LABEL, template.to_string()),
                ];
                set.pods.push(PodSight {
                    name: format!("{name}-{}", node.name),
                    uid: self.serial.to_string(),
                    labels: labels.map(|(key, value)| (key.into(), value)).into(),
                    controller: Some(name.to_string()),
                    node: node.name.clone(),
                    first_container: template["spec"]["image"].as_str().unwrap().into(),
                    ..PodSight::default()
                });
            }
        }
        self.sets.retain(|_, set| !set.is_retiring || set.driver().is_in_use(&self.nodes));
    }

    fn run_maintenance(&mut self) {
        if let Some(claim) = self.claims.values_mut().find(|claim| claim.has_window()) {
            claim.state = match claim.message.as_str() {
                "restoring" => ClaimState::Done,
                _ => ClaimState::Verifying,
            };
            claim.message.clear();
        } else if let Some((node, claim)) = self.claims.iter_mut().find(|(_, it)| it.is_queued())
            && !self.is_closed
            && self.first.is_none_or(|first| first == node || !self.deleted.is_empty())
        {
            (claim.state, claim.message) = (ClaimState::Waiting, "draining".into());
            self.trial.effect(Effect::Drain, node);
            self.drained.push(node.clone());
        }
    }

    pub(super) fn file(&mut self, spec: &ClaimSpec) -> Served {
        self.serial += 1;
        let (uid, message) = (self.serial.to_string(), "the limit is full".into());
        let new = ClaimSight { uid, message, state: ClaimState::Queued, ..ClaimSight::default() };
        self.claims.entry(node_of(spec)).or_insert(new).spec = spec.clone().into();
        Ok(())
    }

    pub(super) fn confirm(&self, claim: &ClaimSpec, uid: &str) -> Served {
        let node = node_of(claim);
        (self.has_turn(&node) && self.claims[&node].uid == uid)
            .then_some(())
            .ok_or("its turn is over")
    }

    pub(super) fn report(&mut self, claim: &ClaimSpec, report: Report, message: &str) -> Served {
        let node = node_of(claim);
        let claim = self.claims.get(&node).ok_or("there is no such claim")?;
        match (report, claim.state) {
            (Report::Verified, ClaimState::Verifying) => {
                let works = |pod: &PodSight| pod.is_ready && !self.unloaded.contains(&pod.uid);
                assert!(
                    self.pods().filter(|it| it.node == node).all(works),
                    "{node} is verified early"
                );
                self.end(&node, ClaimState::Waiting, "restoring");
            }
            (Report::Failed, _) if claim.has_window() => {
                self.end(&node, ClaimState::Failed, message)
            }
            // Maintenance takes a report that it has had before, and does nothing.
            (Report::Verified, ClaimState::Done) | (Report::Failed, ClaimState::Failed) => {}
            (Report::Verified, _) if claim.message == "restoring" => {}
            _ => return Err("the report does not fit the claim"),
        }
        Ok(())
    }

    pub(super) fn release(&mut self, claim: &ClaimSpec) -> Served {
        self.claims.remove(&node_of(claim));
        Ok(())
    }

    /// A pod that is gone, or on its way, is not deleted again. A current one is only restarted.
    pub(super) fn delete(&mut self, objects: &[Object], needs_turn: bool) -> Served {
        for object in objects {
            let mut pods = self.sets.values_mut().flat_map(|set| &mut set.pods);
            let Some(pod) = pods.find(|it| it.uid == object.uid && !it.is_terminating) else {
                continue;
            };
            pod.is_terminating = true;
            let pod = pod.clone();
            let is_allowed =
                if needs_turn { self.has_turn(&pod.node) } else { holds_no_driver(&pod) };
            assert!(is_allowed, "{} had no turn", pod.node);
            let is_old = self.sets.values().any(|set| {
                pod.controller.as_deref() == Some(set.live.uid()) && is_outdated(&pod, &set.live)
            });
            self.trial.effect(if is_old { Effect::Deletion } else { Effect::Reboot }, &pod.name);
            self.deleted.push(pod.node);
        }
        let is_served = |node: &&String| {
            self.pods().any(|pod| pod.node == **node && pod.is_ready && !pod.is_terminating)
        };
        let bare = self.nodes.keys().filter(|node| !is_served(node)).count();
        self.trial.uses("nodes without a driver", bare, 1);
        Ok(())
    }
}
