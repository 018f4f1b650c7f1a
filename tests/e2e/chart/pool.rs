//! Nodes that run one driver, and all that has happened to them and its pods.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use futures::{StreamExt, future};
use serde_json::{Value, json};
use tokio::task::JoinSet;

use super::kubelet::node_of;
use super::rig::*;
use crate::support::eventually;

const DRIVER: &str = "
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ .Values.name }}
  annotations:
    specialresource.openshift.io/wait: 'true'
    specialresource.openshift.io/state: driver-container
    specialresource.openshift.io/kernel-affine: 'true'
spec:
  selector: {matchLabels: {app: driver}}
  template:
    metadata: {labels: {app: driver}}
    spec:
      containers:
      - {name: driver, image: '{{ .Values.image }}:{{ .Values.kernelFullVersion }}-{{ .Values.tag }}'}
";

/// Nodes and pods by revision, and whether they are gone.
type Journal = BTreeMap<u64, (Value, bool)>;

pub struct Pool {
    pub name: &'static str,
    pub nodes: Vec<String>,
    api: Objects,
    journal: Arc<Mutex<Journal>>,
    _watches: JoinSet<()>,
}

/// What the journal comes to.
#[derive(Debug, Default)]
pub struct History {
    /// Of nodes that were cordoned or had no ready driver, at the worst moment.
    pub most_disrupted: usize,
    /// A node for each time that it was cordoned, sorted.
    pub cordons: Vec<String>,
    /// A node for each driver pod that it lost, sorted.
    pub losses: Vec<String>,
    /// The same, for the pods that went while their node was open to work.
    pub losses_in_the_open: Vec<String>,
}

impl Pool {
    /// Returns when the driver runs on every node.
    pub async fn start(site: &Site, name: &'static str, size: usize, budget: usize) -> Self {
        let (api, nodes) = (site.api.clone(), (0..size).map(|it| format!("{name}-{it}")));
        let nodes: Vec<_> = nodes.collect();
        for node in &nodes {
            site.add_node(node, json!({"pool": name}), KERNEL, UBUNTU).await;
            // The node controller would lift the taint that every new node gets.
            api.patch(&format!("Node {node}"), json!({"spec": {"taints": null}})).await;
        }
        let policy = json!({"selector": {"matchLabels": {"pool": name}}, "maxUnavailable": budget});
        api.create(&format!("MaintenancePolicy {name}"), json!({"spec": policy})).await;
        let chart =
            site.repository.publish(name, "1.0.0", &[("templates/0000-driver.yaml", DRIVER)]);
        // A preflight looks for it, so it is on a server of our own.
        let image = format!("{}/driver", site.repository.url.strip_prefix("http://").unwrap());
        site.create(
            name,
            spec(name, chart, json!({"name": "driver", "image": image, "tag": "v1"})),
        )
        .await;
        site.ready(name).await;

        let (journal, mut watches) = (Arc::<Mutex<Journal>>::default(), JoinSet::new());
        for what in ["Node".into(), format!("Pod {name}/")] {
            let journal = journal.clone();
            watches.spawn(api.changes(&what).for_each(move |(object, is_gone)| {
                if object["kind"] == "Pod" || object["metadata"]["labels"]["pool"] == name {
                    journal.lock().unwrap().insert(revision(&object), (object, is_gone));
                }
                future::ready(())
            }));
        }
        let pool = Self { name, nodes, api, journal, _watches: watches };
        pool.runs("v1").await;
        pool
    }

    /// Waits until no node is cordoned, and each has one pod, ready and with this tag.
    pub async fn runs(&self, tag: &str) {
        let is_good = |pod: &Value| is_ready(pod) && image_of(pod).ends_with(tag);
        let is_met = |nodes: &[&Value], pods: &[&Value]| {
            [nodes.len(), pods.len()] == [self.nodes.len(); 2]
                && pods.iter().copied().all(is_good)
                && !nodes.iter().copied().any(is_cordoned)
        };
        self.until(tag, is_met).await;
    }

    /// `is_met` gets the nodes and the pods.
    pub async fn until(&self, wish: &str, is_met: impl Fn(&[&Value], &[&Value]) -> bool) {
        eventually(&format!("{}: {wish}", self.name), async || {
            let journal = self.journal.lock().unwrap();
            let last: BTreeMap<_, _> = journal.values().map(|it| (uid(&it.0), it)).collect();
            let present = last.values().filter(|(_, is_gone)| !is_gone).map(|(object, _)| object);
            let (nodes, pods): (Vec<_>, Vec<_>) = present.partition(|it| it["kind"] == "Node");
            is_met(&nodes, &pods).then_some(())
        })
        .await;
    }

    pub async fn sets(&self) -> Vec<Value> {
        self.api.list(&format!("DaemonSet {}/", self.name)).await
    }

    pub fn history(&self) -> History {
        let (journal, mut history) = (self.journal.lock().unwrap(), History::default());
        let (mut cordoned, mut drivers) = (BTreeSet::new(), BTreeMap::new());
        let (mut served, mut lost) = (BTreeSet::new(), BTreeSet::new());
        for (object, is_gone) in journal.values() {
            if object["kind"] == "Node" {
                if !is_cordoned(object) {
                    cordoned.remove(name_of(object));
                } else if cordoned.insert(name_of(object)) {
                    history.cordons.push(name_of(object).into());
                }
            } else if *is_gone || !object["metadata"]["deletionTimestamp"].is_null() {
                drivers.remove(uid(object));
                if lost.insert(uid(object)) {
                    history.losses.push(node_of(object).into());
                    if !cordoned.contains(node_of(object)) {
                        history.losses_in_the_open.push(node_of(object).into());
                    }
                }
            } else if is_ready(object) {
                drivers.insert(uid(object), node_of(object));
                served.insert(node_of(object));
            }
            let is_disrupted =
                |node: &&&str| cordoned.contains(**node) || !drivers.values().any(|it| it == *node);
            history.most_disrupted =
                history.most_disrupted.max(served.iter().filter(is_disrupted).count());
        }
        history.cordons.sort();
        history.losses.sort();
        history
    }
}

pub fn image_of(pod: &Value) -> &str {
    pod["spec"]["containers"][0]["image"].as_str().unwrap()
}

pub fn is_ready(pod: &Value) -> bool {
    condition(pod, "Ready")["status"] == "True" && pod["metadata"]["deletionTimestamp"].is_null()
}

pub fn is_cordoned(node: &Value) -> bool {
    node["spec"]["unschedulable"] == true
}
