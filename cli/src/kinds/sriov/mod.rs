//! The SR-IOV kinds, shown as the custom resources of the SR-IOV network operator.

mod attachment;
mod config;
mod network;
mod node_state;
mod nodes;
mod policy;
mod pool;

use std::collections::BTreeMap;

pub use attachment::ATTACHMENT;
pub use config::OPERATOR_CONFIG;
pub use network::{IB_NETWORK, OVS_NETWORK, SRIOV_NETWORK, network_message};
pub use node_state::NODE_STATE;
pub use nodes::NODES;
pub use policy::NODE_POLICY;
pub use pool::POOL;

pub(super) const GROUP: &str = "sriovnetwork.openshift.io";

/// Such as "rack=a,sriov=true".
fn labels(labels: &BTreeMap<String, String>) -> String {
    labels.iter().map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join(",")
}

/// Empty for zero, which means that nothing is set.
fn unless_zero(number: u32) -> String {
    if number == 0 { String::new() } else { number.to_string() }
}

fn or<'a>(text: &'a str, otherwise: &'a str) -> &'a str {
    if text.is_empty() { otherwise } else { text }
}
