//! What a node's agent is told.

use rackwright_proto::network::v1::{Orders, Permit};

use crate::record::{Grant, NodeRecord};
use crate::rulebook::Rulebook;

/// `is_in_touch` is whether maintenance can be asked.
pub fn orders(
    node: &NodeRecord,
    rulebook: &Rulebook,
    is_in_touch: bool,
    restart_id: String,
) -> Orders {
    // A stored permit may be from before a restart, and its window over.
    let grant = node.grant.as_ref().filter(|grant| is_in_touch || grant.deadline.is_none());
    let orders = Orders {
        settings: Some(rulebook.agent_settings(node)),
        permit: grant.map_or(Permit::Unspecified, Grant::permit).into(),
        permit_id: grant.map(|grant| grant.id.clone()).unwrap_or_default(),
        restart_id,
        ..Orders::default()
    };
    // Until the gateway has sent everything, the store may be an old backup.
    if rulebook.manages(node).is_none() {
        return orders;
    }
    Orders {
        layout: node.status.layout.clone(),
        layout_id: node.layout_id.clone(),
        device_plugin_config: node.status.device_plugin_config.clone(),
        ..orders
    }
}
