//! What a chart comes to: objects, in the order in which they are applied.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// On every object that a release applies, and on its pod templates.
pub const OWNED_LABEL: &str = "specialresource.openshift.io/owned";
/// The same for a module.
pub const MODULE_OWNED_LABEL: &str = "specialresourcemodule.openshift.io/owned";
/// With the value [`DRIVER`], marks a DaemonSet as a driver.
pub const STATE_ANNOTATION: &str = "specialresource.openshift.io/state";
pub const DRIVER: &str = "driver-container";
/// The decimal digest of the object as it was wanted.
pub const HASH_ANNOTATION: &str = "specialresource.openshift.io/hash";
/// The kernel or toolkit image that an object is for.
pub const VARIANT_ANNOTATION: &str = "rackwright.io/variant";
/// Node Feature Discovery's label, by which kernel-affine objects find their nodes.
pub const KERNEL_LABEL: &str = "feature.node.kubernetes.io/kernel-version.full";

#[derive(Default)]
pub struct Desired {
    /// The states in order. For a release, the unnumbered templates follow as one more.
    pub stages: Vec<Stage>,
    /// Names the version that it was rendered from, whichever nodes there are.
    pub edition: String,
}

#[derive(Clone)]
pub struct Stage {
    /// Such as `templates/0000-build.yaml`. Empty for the unnumbered templates.
    pub template: String,
    /// One for each variant, or a single one if the stage is the same for all.
    pub lanes: Vec<Lane>,
}

/// Each object is applied and waited for before the next: CRDs, pre-install hooks, manifests,
/// post-install hooks. One that several lanes or stages render is in each, as it first came out.
#[derive(Clone)]
pub struct Lane {
    /// A kernel or a toolkit image. Empty if the stage is the same for all.
    pub variant: String,
    pub objects: Vec<Arc<Wanted>>,
}

pub struct Wanted {
    pub id: ObjectId,
    /// Whole, but for what depends on the cluster: it has a namespace even if its kind has none,
    /// and no sign yet of who created it.
    pub body: Value,
    /// The value of [`HASH_ANNOTATION`].
    pub digest: String,
    /// The value of [`VARIANT_ANNOTATION`], or empty.
    pub variant: String,
    pub is_hook: bool,
    /// From `crds/`, which helm emits whatever the values are.
    pub is_bundled_crd: bool,
    /// Set by the annotation, and for hooks and CRDs.
    pub is_awaited: bool,
    /// From the annotation `rackwright.io/wait-timeout`.
    pub wait_timeout: Option<Duration>,
    /// What the logs of its pods must end with.
    pub log_pattern: Option<Regex>,
    /// A DaemonSet that is marked as a driver.
    pub is_driver: bool,
    /// Pairs a driver with the BuildConfig that makes its image.
    pub vendor: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Kind {
    pub api_version: String,
    pub kind: String,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectId {
    pub kind: Kind,
    /// To be ignored if the kind has no namespaces.
    pub namespace: String,
    pub name: String,
}

impl Desired {
    /// An object comes once for each lane that has it.
    pub fn objects(&self) -> impl Iterator<Item = &Arc<Wanted>> {
        self.stages.iter().flat_map(|stage| &stage.lanes).flat_map(|lane| &lane.objects)
    }

    /// Without what follows the last driver.
    pub fn through_drivers(&self) -> Self {
        let end = |lane: &Lane| lane.objects.iter().rposition(|it| it.is_driver).map(|at| at + 1);
        let last = self.stages.iter().rposition(|it| it.lanes.iter().any(|it| end(it).is_some()));
        let mut stages = self.stages[..last.map_or(0, |at| at + 1)].to_vec();
        for lane in stages.last_mut().into_iter().flat_map(|it| &mut it.lanes) {
            lane.objects.truncate(end(lane).unwrap_or_default());
        }
        Self { stages, edition: self.edition.clone() }
    }

    /// CRDs and hooks do not count: a chart that has been switched off still gives them.
    pub fn is_empty(&self) -> bool {
        self.objects().all(|it| it.is_hook || it.is_bundled_crd)
    }
}

impl Kind {
    pub fn new(api_version: &str, kind: &str) -> Self {
        Self { api_version: api_version.into(), kind: kind.into() }
    }

    pub fn group(&self) -> &str {
        self.api_version.split_once('/').map_or("", |(group, _)| group)
    }

    /// Whatever its version.
    pub fn is(&self, group: &str, kind: &str) -> bool {
        self.group() == group && self.kind == kind
    }
}

impl fmt::Display for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind.kind, self.name)
    }
}
