//! A model of maintenance with one slot, of the DaemonSet controller, and of kubelets.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use kube::api::DynamicObject;
use rackwright_claims::ClaimSight;
use rackwright_proto::chart::v1::RollStatus;
use rackwright_proto::maintenance::v1::{ClaimSpec, ClaimState, Report};
use serde_json::{Value, json};

use crate::cluster::{NodeSight, PodSight};
use crate::roll::call::{Call, Object, Work};
use crate::roll::driver::{
    GENERATION_ANNOTATION, GENERATION_LABEL, HASH_LABEL, Nodes, holds_no_driver,
};
use crate::roll::plan::{Scene, decide};
use crate::roll::{Answer, Driver, Hold, Memory, Record, exclusion};

pub const TIMEOUT: Duration = Duration::from_mins(2);
/// Its pods never become Ready.
pub const BAD: &str = "bad";
/// Its pods cannot pull.
pub const MISSING: &str = "missing";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mishap {
    Refusal,
    LostReply,
    CrashBefore,
    CrashAfter,
    LostStore,
    LostClaims,
}

pub struct Set {
    pub object: Value,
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
    pub refuses_all: bool,
    pub mishap: Option<(usize, Mishap)>,
    pub steps: usize,
    pub calls: usize,
    /// The nodes that got a window, and those of the pods that were deleted, in order.
    pub drained: Vec<String>,
    pub deleted: Vec<String>,
    /// Pods that ran beside a retiring one as it stopped.
    pub unloaded: BTreeSet<String>,
    pub status: Option<RollStatus>,
    pub elapsed: Duration,
    record: Record,
    memory: Memory,
    serial: u32,
}

impl Set {
    fn driver(&self) -> Driver {
        let object: DynamicObject = serde_json::from_value(self.object.clone()).unwrap();
        let pods = self.pods.iter().cloned().map(Arc::new).collect();
        Driver { set: Arc::new(object.into()), is_retiring: self.is_retiring, pods }
    }

    pub fn patch(&mut self, patch: &Value) {
        let before = self.object["spec"]["template"].clone();
        merge(&mut self.object, patch);
        if self.object["spec"]["template"] != before {
            let next = self.driver().generation().parse::<u32>().unwrap_or_default() + 1;
            self.object["metadata"]["annotations"][GENERATION_ANNOTATION] = next.to_string().into();
        }
    }
}

fn merge(target: &mut Value, patch: &Value) {
    let Some(fields) = patch.as_object() else { return target.clone_from(patch) };
    for (name, value) in fields {
        merge(&mut target[name], value);
    }
    target.as_object_mut().into_iter().for_each(|it| it.retain(|_, value| !value.is_null()));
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

    pub fn apply(&mut self, name: &'static str, image: &str) {
        let object = json!({"metadata": {"name": name, "uid": name}});
        let set =
            self.sets.entry(name).or_insert(Set { object, is_retiring: false, pods: Vec::new() });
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
        self.status.is_none() && self.claims.is_empty() && self.record == Record::default()
    }

    pub fn lose_store(&mut self) {
        (self.record, self.memory) = Default::default();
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
        panic!("stuck after {:?} at {:?}", self.mishap, self.status);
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
            let template = set.object["spec"]["template"].clone();
            let wanted: Vec<_> = self.nodes.values().filter(|node| driver.is_for(node)).collect();
            set.object["status"]["desiredNumberScheduled"] = wanted.len().into();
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
        {
            (claim.state, claim.message) = (ClaimState::Waiting, "draining".into());
            self.drained.push(node.clone());
        }
    }

    pub fn run_roll(&mut self) {
        let now = SystemTime::UNIX_EPOCH + self.elapsed;
        let drivers: Vec<_> = self.sets.values().map(Set::driver).collect();
        let claims: Vec<_> = self.claims.values().cloned().map(Arc::new).collect();
        let claims = (!self.is_blind).then_some(&claims[..]);
        let scene = Scene {
            now,
            owner: "chart/x",
            drivers: &drivers,
            nodes: &self.nodes,
            claims,
            hold: self.hold.as_ref(),
            timeout: TIMEOUT,
        };
        let plan = decide(&mut self.record, &self.memory, &scene);
        self.record = serde_json::from_value(json!(self.record)).unwrap();
        (self.status, self.answers) = (plan.status, plan.answers);
        let Some(step) = plan.step else { return };
        let mishap = self.mishap.filter(|(at, _)| *at == self.steps).map(|(_, mishap)| mishap);
        self.steps += 1;
        self.calls += step.calls.len();
        let is_refused = self.refuses_all || mishap == Some(Mishap::Refusal);
        if !is_refused && mishap != Some(Mishap::CrashBefore) {
            step.calls.iter().for_each(|(_, call)| self.execute(call));
        }
        let has_failed = is_refused || mishap == Some(Mishap::LostReply);
        let result = if has_failed { Err("no route".to_owned()) } else { Ok(()) };
        self.memory.note(&step, vec![result; step.calls.len()], now);
        match mishap {
            Some(Mishap::CrashBefore | Mishap::CrashAfter) => self.memory = Memory::default(),
            Some(Mishap::LostStore) => self.lose_store(),
            Some(Mishap::LostClaims) => self.claims.clear(),
            _ => {}
        }
    }

    fn execute(&mut self, call: &Call) {
        let node = |spec: &ClaimSpec| spec.target.clone().unwrap().node.unwrap().name;
        match call {
            Call::File(spec) | Call::Renew(spec) => {
                self.serial += 1;
                let (uid, message) = (self.serial.to_string(), "the limit is full".into());
                let new =
                    ClaimSight { uid, message, state: ClaimState::Queued, ..ClaimSight::default() };
                self.claims.entry(node(spec)).or_insert(new).spec = spec.clone().into();
            }
            Call::Report { claim, report: Report::Verified, .. } => {
                let node = node(claim);
                assert!(self.has_turn(&node));
                let mut pods =
                    self.sets.values().flat_map(|set| &set.pods).filter(|it| it.node == node);
                assert!(pods.all(|pod| pod.is_ready && !self.unloaded.contains(&pod.uid)));
                self.end(&node, ClaimState::Waiting, "restoring");
            }
            Call::Report { claim, message, .. } => {
                self.end(&node(claim), ClaimState::Failed, message)
            }
            Call::Release { claim, .. } => drop(self.claims.remove(&node(claim))),
            Call::InTurn { work: Work::Delete(pods), .. } | Call::Discard(pods) => {
                pods.iter().for_each(|pod| self.delete(pod));
            }
            Call::InTurn { work: Work::Exclude { sets, node }, .. } => {
                assert!(self.has_turn(node));
                sets.iter().for_each(|set| self.exclude(&set.name, Some(node)));
            }
            Call::Readmit(set) => self.exclude(&set.name, None),
        }
    }

    fn delete(&mut self, object: &Object) {
        let mut pods = self.sets.values_mut().flat_map(|set| &mut set.pods);
        let pod = pods.find(|pod| pod.uid == object.uid).unwrap();
        pod.is_terminating = true;
        let pod = pod.clone();
        assert!(self.has_turn(&pod.node) || holds_no_driver(&pod), "{} had no turn", pod.node);
        self.deleted.push(pod.node);
    }

    pub fn exclude(&mut self, set: &str, node: Option<&str>) {
        let set = self.set(set);
        set.patch(&exclusion::patch(&set.driver().set.object, node));
    }
}
