//! Between a SriovNetworkNodePolicy and the API's policy.

use rackwright_proto::meta::v1::Origin;
use rackwright_proto::network::v1::{self as api, NodePolicy, NodePolicySpec};
use rackwright_rules::sriov::{DEFAULT_NAME, with_defaults};
use serde_json::{Value, json};

use super::mirror::{mirror, signed, unsigned};
use super::{NicSelector, PolicyBridge, SriovNetworkNodePolicy, SriovNetworkNodePolicySpec};
use crate::kubernetes::metadata_from_proto;
use crate::rackwright::{join_rollout, split_rollout};

mirror!(NicSelector, api::NicSelector, same: [vendor, device_id, root_devices, pf_names, net_filter]);

pub fn policy_to_proto(policy: &SriovNetworkNodePolicy, origin: Origin) -> NodePolicy {
    let (metadata, rollout) = split_rollout(&policy.metadata, origin);
    let spec = NodePolicySpec { rollout, ..policy.spec.clone().into() };
    NodePolicy { metadata: Some(metadata), spec: Some(spec), status: None }
}

pub fn policy_from_proto(policy: &NodePolicy) -> SriovNetworkNodePolicy {
    let spec = policy.spec.clone().unwrap_or_default();
    SriovNetworkNodePolicy {
        metadata: metadata_from_proto(join_rollout(policy.metadata.as_ref(), &spec.rollout)),
        spec: spec.into(),
        status: None,
    }
}

/// What admission fills in, as the operations of a JSON patch for the policy as it was sent.
pub fn policy_defaults(policy: &Value) -> Vec<Value> {
    let given = &policy["spec"];
    if policy["metadata"]["name"] == DEFAULT_NAME || !given.is_object() {
        return Vec::new();
    }
    let filled = with_defaults(NodePolicySpec {
        link_type: given["linkType"].as_str().unwrap_or_default().into(),
        is_rdma: given["isRdma"] == true,
        ..NodePolicySpec::default()
    });
    let add =
        |field, value| json!({ "op": "add", "path": format!("/spec/{field}"), "value": value });
    let priority = given["priority"].is_null().then(|| add("priority", json!(filled.priority)));
    let is_rdma = (given["isRdma"] != filled.is_rdma).then(|| add("isRdma", json!(filled.is_rdma)));
    priority.into_iter().chain(is_rdma).collect()
}

impl From<SriovNetworkNodePolicySpec> for NodePolicySpec {
    fn from(spec: SriovNetworkNodePolicySpec) -> Self {
        Self {
            resource_name: spec.resource_name,
            node_selector: spec.node_selector,
            nic_selector: Some(spec.nic_selector.into()),
            priority: spec.priority.map(unsigned),
            num_vfs: unsigned(spec.num_vfs),
            mtu: spec.mtu.map_or(0, unsigned),
            device_type: spec.device_type,
            is_rdma: spec.is_rdma,
            need_vhost_net: spec.need_vhost_net,
            link_type: spec.link_type,
            eswitch_mode: spec.eswitch_mode,
            vdpa_type: spec.vdpa_type,
            exclude_topology: spec.exclude_topology,
            externally_managed: spec.externally_managed,
            bridge: spec.bridge.ovs.map(Into::into),
            rollout: String::new(),
        }
    }
}

impl From<NodePolicySpec> for SriovNetworkNodePolicySpec {
    fn from(spec: NodePolicySpec) -> Self {
        Self {
            resource_name: spec.resource_name,
            node_selector: spec.node_selector,
            nic_selector: spec.nic_selector.unwrap_or_default().into(),
            priority: spec.priority.map(signed),
            num_vfs: signed(spec.num_vfs),
            mtu: (spec.mtu > 0).then(|| signed(spec.mtu)),
            device_type: spec.device_type,
            is_rdma: spec.is_rdma,
            need_vhost_net: spec.need_vhost_net,
            link_type: spec.link_type,
            eswitch_mode: spec.eswitch_mode,
            vdpa_type: spec.vdpa_type,
            exclude_topology: spec.exclude_topology,
            externally_managed: spec.externally_managed,
            bridge: PolicyBridge { ovs: spec.bridge.map(Into::into) },
        }
    }
}
