//! What a Rollout asks for.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;

use kube::CustomResource;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use super::RolloutStatus;
use crate::kubernetes::LabelSelector;
use crate::rackwright::Amount;
use crate::schema::{custom_resource, is_default};

custom_resource!(
    Rollout,
    "One change to many hosts: canaries first, then waves, with each node down once.",
    RolloutSpec,
    RolloutStatus
);

/// What changes, where, and how fast. Hosts that already are as wanted are skipped.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, CustomResource, JsonSchema)]
#[serde(remote = "Self", default, rename_all = "camelCase")]
#[kube(schema = "manual", derive = "Default", derive = "PartialEq")]
#[kube(group = "rackwright.io", version = "v1alpha1", kind = "Rollout", status = "RolloutStatus")]
#[kube(
    printcolumn(name = "Phase", type_ = "string", json_path = ".status.phase"),
    printcolumn(name = "Wave", type_ = "integer", json_path = ".status.wave"),
    printcolumn(name = "Hosts", type_ = "integer", json_path = ".status.counts.selected"),
    printcolumn(name = "Done", type_ = "integer", json_path = ".status.counts.done"),
    printcolumn(name = "Skipped", type_ = "integer", json_path = ".status.counts.skipped"),
    printcolumn(name = "Failed", type_ = "integer", json_path = ".status.counts.failed"),
    printcolumn(name = "Blocked", type_ = "integer", json_path = ".status.counts.blocked"),
    printcolumn(name = "Message", type_ = "string", json_path = ".status.message"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[allow(clippy::duplicated_attributes, reason = "columns share a type")]
pub struct RolloutSpec {
    /// Its BareMetalHosts, by label. Absent means all.
    #[serde(skip_serializing_if = "is_default")]
    pub selector: Option<LabelSelector>,
    /// Only hosts of these namespaces. None means all.
    #[serde(skip_serializing_if = "is_default")]
    pub namespaces: Vec<String>,
    /// Firmware by hardware model. A host of a model that none names gets no image.
    #[serde(skip_serializing_if = "is_default")]
    pub firmware: Vec<ModelFirmware>,
    /// BIOS settings for every host.
    #[serde(skip_serializing_if = "is_default")]
    pub bios_settings: BTreeMap<String, BiosValue>,
    /// The SriovNetworkNodePolicies that change with it. Each must name it in the annotation
    /// rackwright.io/rollout.
    #[serde(skip_serializing_if = "is_default")]
    pub sriov_policies: Vec<String>,
    /// The SpecialResources whose drivers change with it. Each must name it likewise.
    #[serde(skip_serializing_if = "is_default")]
    pub charts: Vec<String>,
    /// Restarts each provisioned host once, even if nothing else changes there.
    #[serde(skip_serializing_if = "is_default")]
    pub reboot: bool,
    /// How fast, and how carefully. The limits of maintenance hold besides.
    #[serde(skip_serializing_if = "is_default")]
    pub strategy: Strategy,
    /// No further window opens.
    #[serde(skip_serializing_if = "is_default")]
    pub paused: bool,
    /// No further window opens, and the hosts that have had none are given back as they were.
    #[serde(skip_serializing_if = "is_default")]
    pub aborted: bool,
}

/// The firmware of one hardware model.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ModelFirmware {
    /// As `rackwright get firmware` shows it. Case does not count.
    pub model: String,
    /// Likewise. Absent means any.
    #[serde(skip_serializing_if = "is_default")]
    pub vendor: String,
    /// At most one for each component.
    #[serde(skip_serializing_if = "is_default")]
    pub updates: Vec<ComponentUpdate>,
    /// BIOS settings for this model, over those for every host.
    #[serde(skip_serializing_if = "is_default")]
    pub bios_settings: BTreeMap<String, BiosValue>,
}

/// The image that one component is to run.
#[derive(Clone, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct ComponentUpdate {
    /// "bios", "bmc", or "nic:" and the ID of a network adapter.
    pub component: String,
    /// An http or https URL.
    pub url: String,
    /// A digest in hex, or the URL of a file that lists it.
    #[serde(skip_serializing_if = "is_default")]
    pub checksum: String,
    /// The version in the image, as the BMC words it. A component that runs it is not flashed.
    pub version: String,
}

/// Its URLs may hold credentials.
impl fmt::Debug for ComponentUpdate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ComponentUpdate")
            .field("component", &self.component)
            .field("version", &self.version)
            .finish_non_exhaustive()
    }
}

/// Text, a whole number or a boolean. All are compared as text.
#[derive(Clone, PartialEq, Deserialize, Serialize)]
#[serde(untagged)]
pub enum BiosValue {
    Boolean(bool),
    Integer(i64),
    Text(String),
}

impl BiosValue {
    pub(super) fn to_text(&self) -> String {
        match self {
            Self::Boolean(truth) => truth.to_string(),
            Self::Integer(number) => number.to_string(),
            Self::Text(text) => text.clone(),
        }
    }
}

/// It may be a password.
impl fmt::Debug for BiosValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
}

impl JsonSchema for BiosValue {
    fn schema_name() -> Cow<'static, str> {
        "BiosValue".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        // A CRD has no type for this union, so only our own check holds a value to it.
        json_schema!({ "x-kubernetes-preserve-unknown-fields": true, "x-scalar": true })
    }
}

/// An amount is a count, or a percentage of the rollout's hosts.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Strategy {
    /// How many hosts must have changed well before any other begins. Absent means 1.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(range(min = 0))]
    pub canaries: Option<i32>,
    /// Hosts to take the canaries from, as far as it has any that need the change.
    #[serde(skip_serializing_if = "is_default")]
    pub canary_selector: Option<LabelSelector>,
    /// The amount of hosts in each later wave. Absent means 25%.
    #[serde(skip_serializing_if = "is_default")]
    pub wave_size: Option<Amount>,
    /// How long the hosts of a wave must stay healthy before the next begins. Absent means 5m.
    #[serde(skip_serializing_if = "is_default")]
    pub soak: Option<String>,
    /// The amount of hosts that may fail before it halts. Absent means 0. A canary never may.
    #[serde(skip_serializing_if = "is_default")]
    pub max_failures: Option<Amount>,
    /// How long a host may take to be healthy once its work is done. Absent means 10m.
    #[serde(skip_serializing_if = "is_default")]
    pub health_timeout: Option<String>,
}
