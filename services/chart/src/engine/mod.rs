//! What releases and modules share: getting from a chart to objects that are applied and ready.
//!
//! ```text
//! draft    one plan: asks for what it needs in turn, and stops at the first thing that is missing
//! walk     through the wanted objects in order: which to apply, which to wait for
//! ready    when an object has met its wait
//! prune    what has left the chart
//! ledger   what is saved of applied objects, and whose an object is
//! execute  does a step, and leaves what it learned in Memory
//! ```

mod draft;
mod execute;
#[cfg(test)]
mod faults;
mod ledger;
mod memo;
mod progress;
mod prune;
mod ready;
#[cfg(test)]
mod tests;
mod unknown;
mod walk;
mod write;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use rackwright_proto::chart::v1::{ChartRef, Reason};
use serde_json::Value;

pub use draft::{Draft, Flow, Stop};
pub use execute::{execute, forget};
pub use ledger::{Ledger, Owner, RELEASE_ANNOTATION, Written};
pub use memo::Memo;
pub use progress::Progress;
pub use prune::Leftover;
pub use unknown::apply_known_fields;
pub use walk::Order;
pub use write::FIELD_MANAGER;

use crate::cluster::{Feed, Live, NodeSight, PodSight, Selection, Unopened, Whole};
use crate::desired::{Desired, Wanted};
use crate::images::OpenShift;
use crate::platform::Platform;
use crate::render::{Kernel, Subject};
use crate::source::Chart;

/// Everything that steps have learned. It is all learned again after a restart.
#[derive(Default)]
pub struct Memory {
    objects: Opened<Live>,
    pods: Opened<PodSight>,
    nodes: Opened<NodeSight>,
    watched: Opened<Whole>,
    /// Its own, and those of dependencies, by name and by what a failure to load them is called.
    charts: HashMap<(String, Reason), Memo<Origin, Arc<Chart>>>,
    platform: Memo<Survey, Arc<Platform>>,
    versions: HashMap<String, Memo<(), OpenShift>>,
    desired: Memo<Recipe, Arc<Desired>>,
    /// By [`Action::key`].
    attempts: HashMap<String, Memo<(), ()>>,
    /// The same keys, of the logs that have matched.
    matched_logs: HashSet<String>,
    /// For which generation.
    swept: Memo<i64, ()>,
}

type Opened<T> = HashMap<Selection, Memo<(), Arc<Feed<T>>, Unopened>>;

/// Where a chart comes from.
#[derive(Clone, PartialEq)]
pub struct Origin {
    chart: ChartRef,
    reason: Reason,
    /// The fingerprint of its ConfigMap, so that an edit there is taken up at once.
    edition: Option<String>,
}

/// A new kernel may come with a new toolkit, so the cluster is then surveyed anew.
#[derive(Clone, PartialEq)]
pub struct Survey {
    namespace: String,
    variants: Variants,
}

/// All that a render depends on.
#[derive(Clone, PartialEq)]
pub struct Recipe {
    subject: Subject,
    reference: ChartRef,
    chart_digest: String,
    platform: Arc<Platform>,
    variants: Variants,
}

#[derive(Clone, PartialEq)]
pub enum Variants {
    Kernels(Vec<Kernel>),
    Versions(Vec<OpenShift>),
}

pub enum Step {
    Watch(Sighting, Box<Selection>),
    Load(Box<Origin>),
    Resolve(String),
    Survey(Survey),
    Render(Box<Recipe>, Arc<Chart>),
    Act(Vec<Action>),
    /// Deletes all that was created, of whatever kind.
    Sweep {
        generation: i64,
    },
}

/// What a watch keeps.
#[derive(Clone, Copy)]
pub enum Sighting {
    Objects,
    Pods,
    Nodes,
    Whole,
}

/// One request, or a few. Those of a step do not depend on each other.
pub enum Action {
    Apply(Arc<Wanted>, Arc<Feed<Live>>),
    Delete(Leftover),
    ReadLog(Arc<Wanted>, Arc<PodSight>),
    /// A null value removes a label.
    Label {
        node: String,
        labels: BTreeMap<String, Value>,
        feed: Arc<Feed<NodeSight>>,
    },
}

impl Step {
    /// It may be abandoned at any point.
    pub fn only_learns(&self) -> bool {
        !matches!(self, Self::Act(_) | Self::Sweep { .. })
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::Watch(..) => "watch",
            Self::Load(_) => "load",
            Self::Resolve(_) => "resolve",
            Self::Survey(_) => "survey",
            Self::Render(..) => "render",
            Self::Act(_) => "act",
            Self::Sweep { .. } => "sweep",
        }
    }
}

impl Action {
    /// Repeats of one action back off.
    fn key(&self) -> String {
        match self {
            Self::Apply(wanted, _) => format!("apply {:?} {}", wanted.id, wanted.digest),
            Self::Delete(leftover) => format!("delete {}", leftover.live.uid()),
            Self::ReadLog(wanted, pod) => format!("log {} {}", pod.uid, wanted.digest),
            Self::Label { node, labels, .. } => format!("label {node} {labels:?}"),
        }
    }
}
