//! MaintenanceWindow, the mirror from which a window goes on after the loss of its store.

use kube::CustomResource;
use rackwright_proto::maintenance::v1::{self as api, RebootStep, WindowPhase};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{DrainOptions, DrainStatus, Identity, Participant, Target, count};
use crate::kubernetes::time;
use crate::schema::{custom_resource, is_default};
use crate::{Problem, Word};

custom_resource!(
    MaintenanceWindow,
    "One slot of the maintenance budget, held for one node. Rackwright writes it.",
    MaintenanceWindowSpec,
    MaintenanceWindowStatus
);

/// What the window is for.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, CustomResource, JsonSchema)]
#[serde(remote = "Self", default, rename_all = "camelCase")]
#[kube(schema = "manual", derive = "Default", derive = "PartialEq")]
#[kube(group = "rackwright.io", version = "v1alpha1", kind = "MaintenanceWindow")]
#[kube(status = "MaintenanceWindowStatus")]
#[kube(
    printcolumn(name = "Node", type_ = "string", json_path = ".spec.target.node.name"),
    printcolumn(name = "Phase", type_ = "string", json_path = ".status.phase"),
    printcolumn(name = "Reboots", type_ = "integer", json_path = ".status.reboots"),
    printcolumn(name = "Message", type_ = "string", json_path = ".status.message"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[allow(clippy::duplicated_attributes, reason = "columns share a type")]
pub struct MaintenanceWindowSpec {
    /// The window's own UID and creation time, which are not those of this object.
    #[serde(skip_serializing_if = "is_default")]
    pub identity: Identity,
    /// The node and its host.
    #[serde(skip_serializing_if = "is_default")]
    pub target: Option<Target>,
    /// Another node of the same name is not drained.
    #[serde(rename = "nodeUID", skip_serializing_if = "is_default")]
    pub node_uid: String,
    /// What the node's policies allow in a drain.
    #[serde(skip_serializing_if = "is_default")]
    pub drain_options: Option<DrainOptions>,
    /// The node is in no cluster, so it is not drained.
    #[serde(skip_serializing_if = "is_default")]
    pub direct_node: bool,
    /// The node's agent carries out any reboot, as no managed host is linked to it.
    #[serde(skip_serializing_if = "is_default")]
    pub agent_restarts: bool,
}

/// How far the window has come.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct MaintenanceWindowStatus {
    /// Its phase.
    #[serde(skip_serializing_if = "is_default")]
    pub phase: Word<WindowPhase>,
    /// What it is doing or waiting for.
    #[serde(skip_serializing_if = "is_default")]
    pub message: String,
    /// When the phase began.
    #[serde(skip_serializing_if = "is_default")]
    pub phase_time: Option<String>,
    /// When the phase fails.
    #[serde(skip_serializing_if = "is_default")]
    pub deadline: Option<String>,
    /// Grows with each change that must be stored here before the window goes on.
    #[serde(skip_serializing_if = "is_default")]
    pub checkpoint: i64,
    /// Its claims.
    #[serde(skip_serializing_if = "is_default")]
    pub participants: Vec<Participant>,
    /// The last look at the node's pods.
    #[serde(skip_serializing_if = "is_default")]
    pub drain: Option<DrainStatus>,
    /// How many reboots have begun.
    #[schemars(skip_serializing_if = "is_default")]
    pub reboots: i64,
    /// The part of the reboot that is under way.
    #[serde(skip_serializing_if = "is_default")]
    pub reboot_step: Word<RebootStep>,
    /// The node's boot ID before that reboot.
    #[serde(rename = "bootID", skip_serializing_if = "is_default")]
    pub boot_id: String,
    /// Why the window failed.
    #[serde(skip_serializing_if = "is_default")]
    pub failure: String,
    /// The groups in whose pools it holds a slot.
    #[serde(skip_serializing_if = "is_default")]
    pub pool_groups: Vec<String>,
}

impl From<&api::WindowStatus> for MaintenanceWindowStatus {
    fn from(from: &api::WindowStatus) -> Self {
        Self {
            phase: from.phase().into(),
            message: from.message.clone(),
            phase_time: from.phase_time.and_then(time::to_exact),
            deadline: from.deadline.and_then(time::to_exact),
            checkpoint: from.checkpoint.cast_signed(),
            participants: from.participants.iter().map(Into::into).collect(),
            drain: from.drain.as_ref().map(Into::into),
            reboots: from.reboots.into(),
            reboot_step: from.reboot_step().into(),
            boot_id: from.boot_id.clone(),
            failure: from.failure.clone(),
            pool_groups: from.pool_groups.clone(),
        }
    }
}

impl From<&MaintenanceWindowStatus> for api::WindowStatus {
    fn from(from: &MaintenanceWindowStatus) -> Self {
        Self {
            phase: from.phase.number(),
            message: from.message.clone(),
            phase_time: from.phase_time.as_deref().and_then(time::from_exact),
            deadline: from.deadline.as_deref().and_then(time::from_exact),
            checkpoint: from.checkpoint.cast_unsigned(),
            participants: from.participants.iter().map(Into::into).collect(),
            drain: from.drain.as_ref().map(Into::into),
            reboots: count(from.reboots),
            reboot_step: from.reboot_step.number(),
            boot_id: from.boot_id.clone(),
            failure: from.failure.clone(),
            pool_groups: from.pool_groups.clone(),
        }
    }
}

/// All of `window` but its store revision, under the window's name.
pub fn window_from_proto(window: &api::Window) -> MaintenanceWindow {
    let identity = window.metadata.as_ref().map(Identity::from).unwrap_or_default();
    let (name, spec) = (identity.name.clone(), window.spec.clone().unwrap_or_default());
    let spec = MaintenanceWindowSpec {
        identity,
        target: spec.target.as_ref().map(Into::into),
        node_uid: spec.node_uid,
        drain_options: spec.drain_options.as_ref().map(Into::into),
        direct_node: spec.direct_node,
        agent_restarts: spec.agent_restarts,
    };
    MaintenanceWindow {
        status: window.status.as_ref().map(Into::into),
        ..MaintenanceWindow::new(&name, spec)
    }
}

/// The window that `mirror` was made from, for `RecordWindow`.
pub fn window_to_proto(mirror: &MaintenanceWindow) -> api::Window {
    let spec = &mirror.spec;
    api::Window {
        metadata: Some((&spec.identity).into()),
        spec: Some(api::WindowSpec {
            target: spec.target.as_ref().map(Into::into),
            node_uid: spec.node_uid.clone(),
            drain_options: spec.drain_options.as_ref().map(Into::into),
            direct_node: spec.direct_node,
            agent_restarts: spec.agent_restarts,
        }),
        status: mirror.status.as_ref().map(Into::into),
    }
}

pub(super) fn derived() -> Problem {
    Problem::new("kind", "is derived from claims and cannot be applied; file a claim instead")
}
