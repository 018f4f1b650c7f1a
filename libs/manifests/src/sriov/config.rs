//! SriovOperatorConfig.

use std::collections::BTreeMap;

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::schema::{Int, custom_resource, is_default};

custom_resource!(
    SriovOperatorConfig,
    "What holds for SR-IOV on all nodes. Only the one named default has any effect.",
    SriovOperatorConfigSpec,
    SriovOperatorConfigStatus
);

/// The managed nodes, and what runs on them.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, CustomResource, JsonSchema)]
#[serde(remote = "Self", default, rename_all = "camelCase")]
#[kube(schema = "manual", derive = "Default", derive = "PartialEq")]
#[kube(group = "sriovnetwork.openshift.io", version = "v1", kind = "SriovOperatorConfig")]
#[kube(namespaced, status = "SriovOperatorConfigStatus")]
pub struct SriovOperatorConfigSpec {
    /// The labels of the managed nodes. Empty means Linux workers.
    #[serde(skip_serializing_if = "is_default")]
    pub config_daemon_node_selector: BTreeMap<String, String>,
    /// Whether the network resources injector is deployed.
    #[serde(skip_serializing_if = "is_default")]
    pub enable_injector: bool,
    /// Whether the admission webhooks are registered.
    #[serde(skip_serializing_if = "is_default")]
    pub enable_operator_webhook: bool,
    /// How much the node agents log.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(range(min = 0, max = 2))]
    pub log_level: Int,
    /// Whether NICs are changed, and nodes rebooted, with their pods on them.
    #[serde(skip_serializing_if = "is_default")]
    pub disable_drain: bool,
    /// Whether the agent configures the NICs, or a systemd unit at boot.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(extend("enum" = ["daemon", "systemd"]))]
    pub configuration_mode: String,
    /// Whether the device plugin uses the Container Device Interface.
    #[serde(rename = "useCDI", skip_serializing_if = "is_default")]
    pub use_cdi: bool,
    /// Vendors whose firmware settings are left alone.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(extend("items" = { "type": "string", "enum": ["mellanox"] }))]
    pub disable_plugins: Vec<String>,
    /// Has no effect.
    #[serde(skip_serializing_if = "is_default")]
    pub enable_ovs_offload: bool,
    /// Optional features, by name.
    #[serde(skip_serializing_if = "is_default")]
    pub feature_gates: BTreeMap<String, bool>,
}

/// Never written.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct SriovOperatorConfigStatus {
    /// Unused.
    #[serde(skip_serializing_if = "is_default")]
    pub injector: String,
    /// Unused.
    #[serde(skip_serializing_if = "is_default")]
    pub operator_webhook: String,
}
