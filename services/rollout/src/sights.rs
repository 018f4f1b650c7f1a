//! What is kept of the other services' resources.

use std::collections::BTreeMap;
use std::sync::Arc;

use rackwright_claims::Owner;
use rackwright_proto::change::v1::{AssignmentState, AssignmentStatus, Disruption};
use rackwright_proto::chart::v1::{Release, ReleaseSpec};
use rackwright_proto::firmware::v1::FirmwareReport;
use rackwright_proto::inventory::v1::{self as inventory, ErrorType, Host, HostState, Reboot};
use rackwright_proto::meta::v1::Metadata;
use rackwright_proto::network::v1::{NodePolicy, NodePolicySpec};
use rackwright_proto::{chart, firmware, network};
use rackwright_store::Key;
use serde::{Deserialize, Serialize};

/// On an assignment, so that a rollout that has lost its store can tell what it was for.
pub const HOST_ANNOTATION: &str = "rackwright.io/host";
pub const TARGET_ANNOTATION: &str = "rackwright.io/target";

#[derive(Clone, PartialEq)]
pub struct Rollouts;

impl Owner for Rollouts {
    const NAME: &str = "rollout";
    const SEES_ALL: bool = true;
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct HostSight {
    pub uid: String,
    pub labels: Arc<BTreeMap<String, String>>,
    pub state: HostState,
    pub paused: bool,
    pub detached: bool,
    pub deleted: bool,
    /// Its user wants it off, or holds it off.
    pub kept_off: bool,
    /// A reboot that its user has ordered, and that is still to be done.
    pub reboot: Option<String>,
    pub names_node: bool,
    pub health: Health,
    pub error: Option<(ErrorType, String)>,
}

/// A BMC that gives no opinion counts as content.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Health {
    #[default]
    Ok,
    Warning,
    Critical,
}

impl From<Host> for HostSight {
    fn from(host: Host) -> Self {
        let metadata = host.metadata.unwrap_or_default();
        let (spec, status) = (host.spec.unwrap_or_default(), host.status.unwrap_or_default());
        let error = Some(status.error_type()).filter(|kind| *kind != ErrorType::Unspecified);
        let is_open = |it: &&Reboot| !it.hold && !status.completed_reboots.contains(&it.id);
        Self {
            reboot: spec.reboots.iter().find(is_open).map(|it| it.id.clone()),
            uid: metadata.uid,
            labels: metadata.labels.into(),
            state: status.state(),
            paused: spec.paused,
            detached: spec.detach.is_some(),
            deleted: metadata.delete_time.is_some(),
            kept_off: !spec.online || spec.reboots.iter().any(|reboot| reboot.hold),
            names_node: !spec.node.is_empty(),
            health: match status.health() {
                inventory::Health::Unspecified | inventory::Health::Ok => Health::Ok,
                inventory::Health::Warning => Health::Warning,
                inventory::Health::Critical => Health::Critical,
            },
            error: error.map(|kind| (kind, status.error_message)),
        }
    }
}

impl HostSight {
    pub fn label(&self, label: &str) -> Option<&str> {
        self.labels.get(label).map(String::as_str)
    }

    pub fn is_installed(&self) -> bool {
        matches!(self.state, HostState::Provisioned | HostState::ExternallyProvisioned)
    }

    /// Firmware is changed while a host is preparing, so that counts too.
    pub fn is_spare(&self) -> bool {
        matches!(self.state, HostState::Preparing | HostState::Available)
    }

    /// Why nothing may be begun on it.
    pub fn obstacle(&self) -> Option<String> {
        let cause = match (self.state, &self.error) {
            _ if self.paused => "is paused",
            _ if self.detached => "is detached",
            (HostState::Unspecified | HostState::Registering, _) => "is not registered yet",
            (HostState::Unmanaged, _) => "has no BMC",
            (HostState::Inspecting, _) => "is being inspected",
            (HostState::Provisioning, _) => "is being provisioned",
            (HostState::Deprovisioning, _) => "is being deprovisioned",
            (HostState::PoweringOffBeforeDelete | HostState::Deleting, _) => "is being deleted",
            _ if self.is_installed() && self.kept_off => "is kept powered off",
            // A failed firmware change leaves these, and another may be what mends it.
            (_, None | Some((ErrorType::Servicing | ErrorType::Preparation, _))) => return None,
            (_, Some((_, error))) => return Some(format!("the host has an error: {error}")),
        };
        Some(format!("the host {cause}"))
    }

    /// What inventory knows against it, given its health before the change, if that is known.
    pub fn ailment(&self, baseline: Option<Health>) -> Option<String> {
        if let Some((_, error)) = &self.error {
            return Some(format!("the host has an error: {error}"));
        }
        (self.health > baseline.unwrap_or_default()).then(|| {
            let before = baseline
                .map_or("the store that knew its earlier one was lost".into(), |it| {
                    format!("was {it:?}")
                });
            format!("its BMC reports the health {:?}, and {before}", self.health)
        })
    }
}

/// Empty until the host's BMC has told.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ModelSight {
    pub vendor: String,
    pub model: String,
}

impl From<FirmwareReport> for ModelSight {
    fn from(report: FirmwareReport) -> Self {
        Self { vendor: report.vendor, model: report.model }
    }
}

/// A policy or a release.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct HeldSight<S> {
    pub spec: Arc<S>,
    /// The rollout that it names.
    pub rollout: String,
    /// Empty until its service has caught up with its spec.
    pub digest: String,
    /// Why it has no effect, or no digest.
    pub trouble: String,
}

impl From<NodePolicy> for HeldSight<NodePolicySpec> {
    fn from(policy: NodePolicy) -> Self {
        let (spec, status) = (policy.spec.unwrap_or_default(), policy.status.unwrap_or_default());
        let is_current =
            status.observed_generation == policy.metadata.unwrap_or_default().generation;
        Self {
            rollout: spec.rollout.clone(),
            spec: spec.into(),
            digest: if is_current && status.error.is_empty() { status.digest } else { "".into() },
            trouble: if is_current { status.error } else { String::new() },
        }
    }
}

impl From<Release> for HeldSight<ReleaseSpec> {
    fn from(release: Release) -> Self {
        let (spec, status) = (release.spec.unwrap_or_default(), release.status.unwrap_or_default());
        let is_current =
            status.observed_generation == release.metadata.unwrap_or_default().generation;
        let digest = if is_current { status.digest } else { String::new() };
        let trouble = if is_current && digest.is_empty() { status.message } else { String::new() };
        Self { rollout: spec.rollout.clone(), spec: spec.into(), digest, trouble }
    }
}

/// An assignment of any of the three services.
#[derive(Clone, Debug, PartialEq)]
pub struct AssignmentSight {
    /// Its own, which is that of a host or a node.
    pub key: Key,
    pub rollout: String,
    /// Unset if no rollout has made it.
    pub host: Option<Key>,
    pub target: String,
    pub state: AssignmentState,
    pub message: String,
    pub claim_owners: Vec<String>,
    pub reboot: bool,
}

impl AssignmentSight {
    fn new(metadata: Option<Metadata>, rollout: String, status: Option<AssignmentStatus>) -> Self {
        let metadata = metadata.unwrap_or_default();
        let status =
            status.filter(|it| it.observed_generation == metadata.generation).unwrap_or_default();
        let host = metadata.annotations.get(HOST_ANNOTATION).and_then(|it| it.split_once('/'));
        Self {
            key: Key::of(&metadata),
            rollout,
            host: host.map(|(namespace, name)| Key::new(namespace, name)),
            target: metadata.annotations.get(TARGET_ANNOTATION).cloned().unwrap_or_default(),
            state: status.state(),
            reboot: status.disruption() == Disruption::Reboot,
            message: status.message,
            claim_owners: status.claim_owners,
        }
    }
}

macro_rules! assignment_sights {
    ($($service:ident),*) => {$(
        impl From<$service::v1::Assignment> for AssignmentSight {
            fn from(it: $service::v1::Assignment) -> Self {
                Self::new(it.metadata, it.spec.unwrap_or_default().rollout, it.status)
            }
        }
    )*};
}

assignment_sights!(firmware, network, chart);
