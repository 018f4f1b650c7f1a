//! A driver DaemonSet: which of its pods are outdated, and which nodes it is for.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;

use crate::cluster::{Live, NodeSight, PodSight, items, text};
use crate::desired::{DRIVER, KERNEL_LABEL, STATE_ANNOTATION};
use crate::engine::RELEASE_ANNOTATION;
use crate::render::kernel_label;

/// The API server counts the changes of a template here.
pub const GENERATION_ANNOTATION: &str = "deprecated.daemonset.template.generation";
pub const GENERATION_LABEL: &str = "pod-template-generation";
pub const HASH_LABEL: &str = "controller-revision-hash";
pub const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";

pub type Nodes = BTreeMap<String, Arc<NodeSight>>;

/// A driver DaemonSet of a release, as it is in the cluster.
pub struct Driver {
    pub set: Arc<Live>,
    /// It has left the chart, and is deleted once [`Driver::is_in_use`] is false.
    pub is_retiring: bool,
    pub pods: Vec<Arc<PodSight>>,
}

pub fn is_driver(live: &Live) -> bool {
    live.annotation(STATE_ANNOTATION) == Some(DRIVER)
        && !live.object.data["spec"]["updateStrategy"].is_null()
}

/// Whether it is applied for this release, whoever created it.
pub fn is_driver_of(release: &str, set: &Live) -> bool {
    is_driver(set) && !set.is_terminating() && set.annotation(RELEASE_ANNOTATION) == Some(release)
}

/// Whether a pod is from an earlier template of its DaemonSet. After a rollback that template may
/// be the same as today's, which [`Driver::outdated_pods`] can tell.
pub fn is_outdated(pod: &PodSight, set: &Live) -> bool {
    let generations = pod.labels.get(GENERATION_LABEL).zip(set.annotation(GENERATION_ANNOTATION));
    generations.is_some_and(|(its, current)| its != current)
}

pub fn holds_no_driver(pod: &PodSight) -> bool {
    pod.cannot_pull && !pod.has_started
}

impl Driver {
    /// Whether deleting it would take the driver from a node that can still use it.
    pub fn is_in_use(&self, nodes: &Nodes) -> bool {
        self.serving_pods(nodes).next().is_some()
    }

    /// The pods that are to be replaced, and would get a successor.
    pub fn outdated_pods<'a>(&'a self, nodes: &'a Nodes) -> impl Iterator<Item = &'a PodSight> {
        let is_current = |pod: &&Arc<PodSight>| {
            pod.labels.get(GENERATION_LABEL).is_some_and(|it| it == self.generation())
        };
        let current_hash =
            self.pods.iter().find(is_current).and_then(|it| it.labels.get(HASH_LABEL));
        // An edit that was undone leaves no pod of the present generation to compare with.
        let observed = self.set.object.data["status"]["observedGeneration"].as_i64();
        let are_all_current = observed
            .is_some_and(|it| Some(it) == self.set.object.metadata.generation)
            && self.count("updatedNumberScheduled")
                >= self.count("desiredNumberScheduled").max(self.pods.len() as u64);
        self.pods.iter().map(Arc::as_ref).filter(move |pod| {
            !are_all_current
                && is_outdated(pod, &self.set)
                && current_hash.is_none_or(|hash| pod.labels.get(HASH_LABEL) != Some(hash))
                && nodes.get(&pod.node).is_some_and(|node| self.is_for(node))
        })
    }

    /// Whether its status counts as complete only because its controller has not seen the node yet.
    pub fn has_overlooked(&self, node: &NodeSight) -> bool {
        let ready = || self.pods.iter().filter(|pod| pod.is_ready);
        ready().count() as u64 >= self.count("desiredNumberScheduled")
            && ready().all(|pod| pod.node != node.name)
            && self.is_for(node)
    }

    /// Affinity does not count, so the pod of an excluded node is followed until it is gone.
    pub fn serving_pods<'a>(&'a self, nodes: &'a Nodes) -> impl Iterator<Item = &'a PodSight> {
        self.pods.iter().map(Arc::as_ref).filter(|pod| {
            !holds_no_driver(pod) && nodes.get(&pod.node).is_some_and(|node| self.selects(node))
        })
    }

    pub fn name(&self) -> &str {
        self.set.object.metadata.name.as_deref().unwrap_or_default()
    }

    pub(super) fn generation(&self) -> &str {
        self.set.annotation(GENERATION_ANNOTATION).unwrap_or_default()
    }

    /// Whether its controller wants more pods than there are on nodes.
    pub(super) fn is_short(&self) -> bool {
        self.count("desiredNumberScheduled")
            > self.pods.iter().filter(|pod| !pod.node.is_empty()).count() as u64
    }

    /// Whether its controller would start a pod there.
    pub fn is_for(&self, node: &NodeSight) -> bool {
        let spec = self.pod_spec();
        let terms = items(&spec["affinity"]["nodeAffinity"][REQUIRED]["nodeSelectorTerms"]);
        // A pod outlives a NoSchedule taint that it does not tolerate, and counts as misscheduled.
        let may_tolerate =
            || !items(&spec["tolerations"]).is_empty() && self.count("numberMisscheduled") == 0;
        self.selects(node)
            && (terms.is_empty() || terms.iter().any(|term| meets_term(node, term)))
            && (!node.is_tainted || may_tolerate())
    }

    fn selects(&self, node: &NodeSight) -> bool {
        let selector = &self.pod_spec()["nodeSelector"];
        // The label lags behind a reboot.
        let has_left = |label: &str| !node.kernel.is_empty() && label != kernel_label(&node.kernel);
        let mut wanted = selector.as_object().into_iter().flatten();
        !selector[KERNEL_LABEL].as_str().is_some_and(has_left)
            && wanted.all(|(key, value)| node.labels.get(key).is_some_and(|it| it == value))
    }

    pub fn template(&self) -> &Value {
        &self.set.object.data["spec"]["template"]
    }

    pub fn pod_spec(&self) -> &Value {
        &self.template()["spec"]
    }

    fn count(&self, field: &str) -> u64 {
        self.set.object.data["status"][field].as_u64().unwrap_or_default()
    }
}

fn meets_term(node: &NodeSight, term: &Value) -> bool {
    let (labels, fields) = (items(&term["matchExpressions"]), items(&term["matchFields"]));
    !(labels.is_empty() && fields.is_empty())
        && labels.iter().all(|rule| meets(node.labels.get(text(&rule["key"])), rule))
        && fields.iter().all(|rule| meets(Some(&node.name), rule))
}

fn meets(value: Option<&String>, rule: &Value) -> bool {
    let is_listed =
        || value.is_some_and(|value| items(&rule["values"]).iter().any(|it| it == value));
    let numbers = || value?.parse::<i64>().ok().zip(text(&rule["values"][0]).parse::<i64>().ok());
    match text(&rule["operator"]) {
        "In" => is_listed(),
        "NotIn" => !is_listed(),
        "Exists" => value.is_some(),
        "DoesNotExist" => value.is_none(),
        "Gt" => numbers().is_some_and(|(its, bound)| its > bound),
        "Lt" => numbers().is_some_and(|(its, bound)| its < bound),
        _ => false,
    }
}
