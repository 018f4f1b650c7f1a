//! A release's nodes: their kernels, and the labels that they are to get.

use std::collections::BTreeMap;
use std::sync::Arc;

use rackwright_proto::chart::v1::KernelUse;
use serde_json::{Value, json};

use crate::cluster::{Feed, NodeSight};
use crate::desired::KERNEL_LABEL;
use crate::engine::Action;
use crate::render::{Kernel, Os, kernel_label};
use crate::roll::{Driver, Nodes};

const STATE_LABEL_PREFIX: &str = "specialresource.openshift.io/state-";
const STATE_DIGITS: usize = 4;

/// A state that is done.
pub struct Milestone {
    pub label: String,
    /// The DaemonSets that it waits for.
    pub sets: Vec<Driver>,
}

pub struct Fleet<'a> {
    /// Those that match the selector, tainted ones too.
    matching: Vec<&'a NodeSight>,
}

impl<'a> Fleet<'a> {
    pub fn of(nodes: &'a Nodes, selector: &BTreeMap<String, String>) -> Self {
        Self {
            matching: nodes.values().map(Arc::as_ref).filter(|it| it.matches(selector)).collect(),
        }
    }

    /// A node whose kubelet has not reported yet has no kernel to follow.
    fn selected(&self) -> impl Iterator<Item = &'a NodeSight> {
        self.matching.iter().copied().filter(|node| !node.is_tainted && !node.kernel.is_empty())
    }

    fn by_kernel(&self) -> BTreeMap<&'a str, (Os, u32)> {
        let mut kernels = BTreeMap::<&str, (Os, u32)>::new();
        for node in self.selected() {
            let os = Os::of(node);
            let (lowest, count) = kernels.entry(&node.kernel).or_insert_with(|| (os.clone(), 0));
            // Objects find their nodes by the kernel alone, so it gets one system, whatever the order.
            if os < *lowest {
                *lowest = os;
            }
            *count += 1;
        }
        kernels
    }

    pub fn kernels(&self) -> Vec<Kernel> {
        let kernel = |(version, (os, _)): (&str, _)| Kernel { version: version.into(), os };
        self.by_kernel().into_iter().map(kernel).collect()
    }

    pub fn uses(&self) -> Vec<KernelUse> {
        let used = |(version, (os, nodes)): (&str, (Os, _))| KernelUse {
            version: version.into(),
            operating_system: os.major_minor,
            nodes,
        };
        self.by_kernel().into_iter().map(used).collect()
    }

    /// Only tainted nodes run it. It is not rendered, but it has not departed either.
    pub fn is_set_aside(&self, kernel: &str) -> bool {
        self.matching.iter().any(|node| node.kernel == kernel)
            && self.selected().all(|node| node.kernel != kernel)
    }

    pub fn why_empty(&self, selector: &BTreeMap<String, String>) -> String {
        let selector: Vec<_> =
            selector.iter().map(|(key, value)| format!("{key}={value}")).collect();
        let message = format!("No matching nodes for nodeSelector {{{}}}", selector.join(", "));
        match self.matching.len() {
            0 => message,
            count => format!("{message}: the {count} that match are tainted, or report no kernel"),
        }
    }

    /// Needs no chart, so that no failure lets the old kernel's driver start on the new one.
    pub fn relabelling(&self, feed: &Arc<Feed<NodeSight>>) -> impl Iterator<Item = Action> {
        let marked =
            self.matching.iter().filter(|it| it.has_our_kernel_label && !it.kernel.is_empty());
        marked.filter_map(|node| kernel_labelling(node, feed))
    }

    /// One write for each node that lacks anything, however many states are done. A node that has
    /// just joined gets a state's label only once the state has reached it.
    pub fn labelling(
        &self,
        milestones: Vec<Milestone>,
        needs_kernel_label: bool,
        feed: &Arc<Feed<NodeSight>>,
    ) -> impl Iterator<Item = Action> {
        self.selected().filter_map(move |node| {
            if needs_kernel_label && !has_kernel_label(node) {
                return kernel_labelling(node, feed);
            }
            let missing = milestones
                .iter()
                .filter(|it| node.labels.get(&it.label).is_none_or(|it| it != "Ready"))
                .take_while(|it| !it.sets.iter().any(|set| set.has_overlooked(node)));
            action(node, missing.map(|it| (it.label.clone(), json!("Ready"))).collect(), feed)
        })
    }
}

fn has_kernel_label(node: &NodeSight) -> bool {
    node.labels.get(KERNEL_LABEL) == Some(&kernel_label(&node.kernel))
}

fn kernel_labelling(node: &NodeSight, feed: &Arc<Feed<NodeSight>>) -> Option<Action> {
    let is_ours = !node.has_feature_discovery
        && (node.has_our_kernel_label || !node.labels.contains_key(KERNEL_LABEL));
    let label = (is_ours && !has_kernel_label(node))
        .then(|| (KERNEL_LABEL.into(), json!(kernel_label(&node.kernel))));
    action(node, label.into_iter().collect(), feed)
}

/// The label that tells of a state, such as `templates/0000-build.yaml`.
pub fn state_label(release: &str, template: &str) -> Option<String> {
    let digits = template.rsplit('/').next()?.get(..STATE_DIGITS)?;
    Some(format!("{STATE_LABEL_PREFIX}{release}-{digits}"))
}

/// Takes a release's state labels off every node, also off those that it no longer selects.
pub fn unlabelling<'a>(
    release: &str,
    nodes: &'a Nodes,
    feed: &'a Arc<Feed<NodeSight>>,
) -> impl Iterator<Item = Action> + use<'a> {
    let prefix = format!("{STATE_LABEL_PREFIX}{release}-");
    let is_state =
        |rest: &str| rest.len() == STATE_DIGITS && rest.bytes().all(|it| it.is_ascii_digit());
    nodes.values().filter_map(move |node| {
        let own = node.labels.keys().filter(|key| key.strip_prefix(&prefix).is_some_and(is_state));
        action(node, own.map(|key| (key.clone(), Value::Null)).collect(), feed)
    })
}

fn action(
    node: &NodeSight,
    labels: BTreeMap<String, Value>,
    feed: &Arc<Feed<NodeSight>>,
) -> Option<Action> {
    (!labels.is_empty()).then(|| Action::Label {
        node: node.name.clone(),
        labels,
        feed: feed.clone(),
    })
}
