//! SriovNetworkPoolConfig.

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::CustomResource;
use rackwright_proto::maintenance::v1::{Pool, PoolSpec};
use rackwright_proto::meta::v1::Origin;
use rackwright_rules::sriov::POOL_GROUP;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::NoStatus;
use crate::Problem;
use crate::kubernetes::{LabelSelector, metadata_from_proto, metadata_to_proto};
use crate::schema::{custom_resource, is_default, structural};

const SELECTOR: &str = "spec.nodeSelector";

custom_resource!(
    SriovNetworkPoolConfig,
    "How many of some nodes may be drained at once for SR-IOV.",
    SriovNetworkPoolConfigSpec,
    NoStatus
);

/// A limit on drains, or else hardware offload.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, CustomResource, JsonSchema)]
#[serde(remote = "Self", default, rename_all = "camelCase")]
#[kube(schema = "manual", derive = "Default", derive = "PartialEq")]
#[kube(group = "sriovnetwork.openshift.io", version = "v1", kind = "SriovNetworkPoolConfig")]
#[kube(namespaced, status = "NoStatus")]
pub struct SriovNetworkPoolConfigSpec {
    /// The nodes of the pool. Absent means every node.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(schema_with = "selector_schema")]
    pub node_selector: Option<LabelSelector>,
    /// A count, or a percentage that rounds down, even to 0. Absent means no limit.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(schema_with = "amount_schema")]
    pub max_unavailable: Option<IntOrString>,
    /// Rules out the other fields.
    #[serde(skip_serializing_if = "is_default")]
    pub ovs_hardware_offload_config: OvsHardwareOffload,
}

/// Hardware offload for Open vSwitch, on OpenShift.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct OvsHardwareOffload {
    /// The MachineConfigPool that gets it.
    #[serde(skip_serializing_if = "is_default")]
    pub name: String,
}

/// This kind's CRD takes any word for an operator.
fn selector_schema(_: &mut SchemaGenerator) -> Schema {
    let mut properties = structural::<LabelSelector>()["properties"].take();
    properties["matchExpressions"]["items"]["properties"]["operator"] =
        json!({ "type": "string", "description": "In, NotIn, Exists or DoesNotExist." });
    json_schema!({ "type": "object", "properties": properties, "x-kubernetes-map-type": "atomic" })
}

fn amount_schema(_: &mut SchemaGenerator) -> Schema {
    json_schema!({
        "anyOf": [{ "type": "integer" }, { "type": "string" }],
        "x-kubernetes-int-or-string": true,
    })
}

/// What is invalid here stays so: left out, it would select every node or lift the limit.
pub fn pool_to_proto(pool: &SriovNetworkPoolConfig, origin: Origin) -> Pool {
    let selector = pool.spec.node_selector.clone().unwrap_or_default().to_text(SELECTOR);
    let spec = PoolSpec {
        group: POOL_GROUP.into(),
        selector: selector.unwrap_or_else(|problem| format!("<{problem}>")),
        max_unavailable: match &pool.spec.max_unavailable {
            None => String::new(),
            Some(IntOrString::Int(count)) => count.to_string(),
            Some(IntOrString::String(text)) if is_percentage(text) => text.clone(),
            Some(IntOrString::String(text)) => format!("{text:?}"),
        },
        ovs_offload_name: pool.spec.ovs_hardware_offload_config.name.clone(),
    };
    Pool {
        metadata: Some(metadata_to_proto(&pool.metadata, origin)),
        spec: Some(spec),
        status: None,
    }
}

pub fn pool_from_proto(pool: &Pool) -> SriovNetworkPoolConfig {
    let PoolSpec { selector, max_unavailable, ovs_offload_name, .. } =
        pool.spec.clone().unwrap_or_default();
    let amount = |text: String| match text.parse() {
        Ok(count) => IntOrString::Int(count),
        Err(_) => IntOrString::String(serde_json::from_str(&text).unwrap_or(text)),
    };
    let spec = SriovNetworkPoolConfigSpec {
        node_selector: (!selector.is_empty()).then(|| LabelSelector::from_text(&selector)),
        max_unavailable: Some(max_unavailable).filter(|text| !text.is_empty()).map(amount),
        ovs_hardware_offload_config: OvsHardwareOffload { name: ovs_offload_name },
    };
    let metadata = metadata_from_proto(pool.metadata.clone().unwrap_or_default());
    SriovNetworkPoolConfig { metadata, spec, status: None }
}

/// Why admission refuses the spec of a pool.
pub fn admit_pool(pool: &SriovNetworkPoolConfig) -> Vec<Problem> {
    let spec = &pool.spec;
    let selector = spec.node_selector.as_ref();
    let mut problems = Vec::from_iter(selector.and_then(|it| it.to_text(SELECTOR).err()));
    let is_limit = selector.is_some() || spec.max_unavailable.is_some();
    if is_limit && !spec.ovs_hardware_offload_config.name.is_empty() {
        let cause = "cannot be combined with nodeSelector or maxUnavailable";
        problems.push(Problem::new("spec.ovsHardwareOffloadConfig.name", cause));
    }
    let cause = match &spec.max_unavailable {
        Some(IntOrString::Int(..0)) => "must not be negative",
        Some(IntOrString::String(text)) if !is_percentage(text) => {
            "must be a count without quotes, or a percentage from 1% to 100%"
        }
        _ => return problems,
    };
    problems.push(Problem::new("spec.maxUnavailable", cause));
    problems
}

fn is_percentage(text: &str) -> bool {
    text.strip_suffix('%').is_some_and(|percent| matches!(percent.parse(), Ok(1..=100_u8)))
}
