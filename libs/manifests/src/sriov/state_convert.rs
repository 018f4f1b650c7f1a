//! Between a Node with its SriovNetworkNodeState and the API's node.

use kube::api::ObjectMeta;
use rackwright_proto::DEFAULT_NAMESPACE;
use rackwright_proto::meta::v1::{Metadata, Origin};
use rackwright_proto::network::v1::{self as api, Node, NodeLayout, NodeNics, NodeSpec, SyncState};

use super::Bridges;
use super::mirror::{each, mirror};
use super::state::*;
use crate::Spelling;
use crate::kubernetes::metadata_to_proto;
use crate::word::spell;

spell! {
    SyncState {
        "InProgress" => InProgress,
        "Succeeded" => Succeeded,
        "Failed" => Failed,
    }
}

mirror!(
    Interface, api::PfLayout,
    same: [pci_address, name, link_type, eswitch_mode, externally_managed],
    numbers: [num_vfs, mtu],
    list: vf_groups
);
mirror!(
    VfGroup, api::VfGroup,
    same: [resource_name, policy_name, device_type, vf_range, is_rdma, vdpa_type],
    numbers: [mtu]
);
mirror!(
    InterfaceStatus, api::Pf,
    same: [
        pci_address, name, vendor, device_id, driver, mac, link_type, link_speed, link_admin_state,
        eswitch_mode, net_filter, externally_managed
    ],
    numbers: [mtu, num_vfs, total_vfs],
    list: vfs
);
mirror!(
    VirtualFunction, api::Vf,
    same: [
        pci_address, name, vendor, device_id, driver, mac, guid, assigned, vdpa_type,
        representor_name
    ],
    numbers: [id, mtu, vlan]
);

pub fn layout_to_proto(spec: &SriovNetworkNodeStateSpec) -> NodeLayout {
    let SriovNetworkNodeStateSpec { interfaces, bridges } = spec.clone();
    NodeLayout { interfaces: each(interfaces), bridges: each(bridges.unwrap_or_default().ovs) }
}

/// It has `bridges` even with none, as sriov-network-operator writes it.
pub fn layout_from_proto(layout: &NodeLayout) -> SriovNetworkNodeStateSpec {
    let NodeLayout { interfaces, bridges } = layout.clone();
    let bridges = Some(Bridges { ovs: each(bridges) });
    SriovNetworkNodeStateSpec { interfaces: each(interfaces), bridges }
}

pub fn nics_to_proto(status: &SriovNetworkNodeStateStatus) -> NodeNics {
    let status = status.clone();
    NodeNics {
        interfaces: each(status.interfaces),
        bridges: each(status.bridges.unwrap_or_default().ovs),
        sync_state: SyncState::from_spelling(&status.sync_status).unwrap_or_default().into(),
        sync_error: status.last_sync_error,
    }
}

pub fn nics_from_proto(nics: &NodeNics) -> SriovNetworkNodeStateStatus {
    SriovNetworkNodeStateStatus {
        interfaces: each(nics.interfaces.clone()),
        bridges: Some(Bridges { ovs: each(nics.bridges.clone()) }),
        sync_status: nics.sync_state().spelling().into(),
        last_sync_error: nics.sync_error.clone(),
    }
}

/// Takes the metadata and `spec.providerID` of a v1 Node.
pub fn node_to_proto(
    node: &ObjectMeta,
    provider_id: &str,
    state: Option<&SriovNetworkNodeState>,
    origin: Origin,
) -> Node {
    let Metadata { name, uid, origin, labels, .. } = metadata_to_proto(node, origin);
    let namespace = DEFAULT_NAMESPACE.into();
    let spec = NodeSpec {
        provider_id: provider_id.into(),
        reported: state.and_then(|state| state.status.as_ref()).map(nics_to_proto),
        recorded: state.and_then(recorded_layout),
    };
    Node {
        metadata: Some(Metadata { namespace, name, uid, origin, labels, ..Metadata::default() }),
        spec: Some(spec),
        status: None,
    }
}

/// A spec that has been empty from the start was never computed, and is no order to reset a NIC.
fn recorded_layout(state: &SriovNetworkNodeState) -> Option<NodeLayout> {
    let was_edited = state.metadata.generation > Some(1);
    Some(layout_to_proto(&state.spec)).filter(|it| was_edited || *it != NodeLayout::default())
}

/// The whole node state, in the operator's `namespace` and with no owner.
pub fn state_from_proto(node: &Node, namespace: &str) -> SriovNetworkNodeState {
    let (spec, status) = (node.spec.as_ref(), node.status.as_ref());
    let layout =
        status.and_then(|it| it.layout.as_ref()).or(spec.and_then(|it| it.recorded.as_ref()));
    let nics = status.and_then(|it| it.nics.as_ref()).or(spec.and_then(|it| it.reported.as_ref()));
    SriovNetworkNodeState {
        metadata: ObjectMeta {
            name: node.metadata.as_ref().map(|metadata| metadata.name.clone()),
            namespace: Some(namespace.into()),
            ..ObjectMeta::default()
        },
        spec: layout_from_proto(layout.unwrap_or(&NodeLayout::default())),
        status: nics.map(nics_from_proto),
    }
}
