//! The `sriovnetwork.openshift.io` API group, and the attachment definitions that it yields.

mod attachment;
mod bridge;
mod config;
mod config_convert;
pub mod keys;
mod mirror;
mod network;
mod network_convert;
mod object;
mod policy;
mod policy_convert;
mod pool;
mod review;
mod review_policies;
mod set;
mod spelling;
mod state;
mod state_convert;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use attachment::*;
pub use bridge::*;
pub use config::*;
pub use config_convert::{admit_nic_ids, config_from_proto, config_to_proto, supported_nics};
pub use network::*;
pub use network_convert::{
    AnyNetwork, NetworkKind, NetworkResource, network_from_proto, network_object, network_to_proto,
};
pub use object::Object;
pub use policy::*;
pub use policy_convert::{policy_defaults, policy_from_proto, policy_to_proto};
pub use pool::*;
pub use review::{Review, admit_change, review};
pub use set::{nic_ids, nodes_to_proto, objects};
pub use spelling::{objection_from_proto, resource_error, resource_field};
pub use state::*;
pub use state_convert::{
    layout_from_proto, layout_to_proto, nics_from_proto, nics_to_proto, node_to_proto,
    state_from_proto,
};

use crate::manifest::{Group, Kind, decode};
use crate::schema::{Checked, crd, crd_with_unions};
use crate::{Manifest, Problem};

pub const API_VERSION: &str = "sriovnetwork.openshift.io/v1";

/// Always empty. Events tell what came of the object.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct NoStatus {}

pub(crate) const GROUP: Group = Group {
    name: "sriovnetwork.openshift.io",
    api_version: API_VERSION,
    handled: &[
        Kind {
            name: "SriovNetwork",
            namespaced: true,
            schema: SriovNetwork::schema,
            decode: |value| read(value, |it| Object::Network(AnyNetwork::Sriov(it))),
        },
        Kind {
            name: "SriovIBNetwork",
            namespaced: true,
            schema: SriovIbNetwork::schema,
            decode: |value| read(value, |it| Object::Network(AnyNetwork::Infiniband(it))),
        },
        Kind {
            name: "OVSNetwork",
            namespaced: true,
            schema: OvsNetwork::schema,
            decode: |value| read(value, |it| Object::Network(AnyNetwork::Ovs(it))),
        },
        Kind {
            name: "SriovNetworkNodePolicy",
            namespaced: true,
            schema: SriovNetworkNodePolicy::schema,
            decode: |value| read(value, Object::Policy),
        },
        Kind {
            name: "SriovNetworkNodeState",
            namespaced: true,
            schema: SriovNetworkNodeState::schema,
            decode: |value| read(value, Object::NodeState),
        },
        Kind {
            name: "SriovNetworkPoolConfig",
            namespaced: true,
            schema: SriovNetworkPoolConfig::schema,
            decode: |value| read(value, Object::Pool),
        },
        Kind {
            name: "SriovOperatorConfig",
            namespaced: true,
            schema: SriovOperatorConfig::schema,
            decode: |value| read(value, Object::Config),
        },
    ],
    not_handled: &[],
};

pub(crate) fn read<T: DeserializeOwned>(
    value: Value,
    wrap: fn(T) -> Object,
) -> Result<Manifest, Problem> {
    decode(value).map(|object| Manifest::Sriov(Box::new(wrap(object))))
}

pub(crate) fn crds() -> Vec<CustomResourceDefinition> {
    vec![
        crd::<SriovNetwork>(),
        crd::<SriovIbNetwork>(),
        crd::<OvsNetwork>(),
        crd::<SriovNetworkNodePolicy>(),
        crd::<SriovNetworkNodeState>(),
        crd_with_unions::<SriovNetworkPoolConfig>(),
        crd::<SriovOperatorConfig>(),
        crd::<NetworkAttachmentDefinition>(),
    ]
}
