//! The objects of a manifest that bear on SR-IOV, and the rules that each meets by itself.

use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::ObjectMeta;
use rackwright_proto::meta::v1::Origin;
use rackwright_rules::sriov::{
    DEFAULT_NAME, check_config, check_policy, cni_config, with_defaults,
};

use super::spelling::problems;
use super::{
    AnyNetwork, SriovNetworkNodePolicy, SriovNetworkNodeState, SriovNetworkPoolConfig,
    SriovOperatorConfig, admit_nic_ids, admit_pool, network_to_proto,
};
use crate::Problem;
use crate::kubernetes::{Node, metadata_rules};
use crate::rackwright::rollout_of;
use crate::schema::Int;

#[derive(Clone, Debug, PartialEq)]
pub enum Object {
    Network(AnyNetwork),
    Policy(SriovNetworkNodePolicy),
    Pool(SriovNetworkPoolConfig),
    Config(SriovOperatorConfig),
    /// The ConfigMap supported-nic-ids, which goes with a config.
    NicIds(ConfigMap),
    Node(Node),
    /// Goes with the Node of its name.
    NodeState(SriovNetworkNodeState),
}

impl Object {
    pub fn metadata(&self) -> &ObjectMeta {
        match self {
            Self::Network(network) => network.metadata(),
            Self::Policy(policy) => &policy.metadata,
            Self::Pool(pool) => &pool.metadata,
            Self::Config(config) => &config.metadata,
            Self::NicIds(nic_ids) => &nic_ids.metadata,
            Self::Node(node) => &node.metadata,
            Self::NodeState(state) => &state.metadata,
        }
    }

    /// Which NICs are supported is not for one object to say.
    pub(crate) fn rules(&self) -> Vec<Problem> {
        let name = self.metadata().name.as_deref().unwrap_or_default();
        let mut found = metadata_rules(self.metadata());
        match self {
            Self::Network(network) => {
                let spec = network_to_proto(network, Origin::Direct).spec.unwrap_or_default();
                found.extend(problems(cni_config(name, &spec).err().unwrap_or_default()));
                if let AnyNetwork::Ovs(network) = network {
                    found.extend(mtu_rule(network.spec.mtu));
                }
            }
            Self::Policy(policy) if name != DEFAULT_NAME => {
                found.extend(problems(check_policy(
                    &with_defaults(policy.spec.clone().into()),
                    &[],
                )));
                found.extend(rollout_of(&policy.metadata).err());
                found.extend(policy.spec.mtu.and_then(mtu_rule));
            }
            Self::Pool(pool) => found.extend(admit_pool(pool)),
            Self::Config(config) => {
                let spec = super::config_to_proto(config, None, Origin::Direct).spec;
                found.extend(problems(check_config(name, &spec.unwrap_or_default())));
            }
            Self::NicIds(nic_ids) => found.extend(admit_nic_ids(nic_ids)),
            Self::Policy(_) | Self::Node(_) | Self::NodeState(_) => {}
        }
        found
    }
}

/// The CRDs take numbers that the API cannot hold.
fn mtu_rule(mtu: Int) -> Option<Problem> {
    u32::try_from(mtu).is_err().then(|| Problem::new("spec.mtu", "is out of range"))
}
