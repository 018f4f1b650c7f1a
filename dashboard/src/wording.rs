//! The API's names and times, as the page shows them.

use rackwright_proto::maintenance::v1::{HostName, NodeName};
use rackwright_proto::{DEFAULT_NAMESPACE, Timestamp};
use rackwright_store::Key;

/// `HOST_STATE_EXTERNALLY_PROVISIONED` as "externally provisioned". Empty if it is unspecified.
pub fn words(constant: &str, prefix: &str) -> String {
    match constant.strip_prefix(prefix).unwrap_or(constant) {
        "UNSPECIFIED" => String::new(),
        rest => rest.to_lowercase().replace('_', " "),
    }
}

pub fn seconds(time: Option<Timestamp>) -> Option<i64> {
    time.map(|time| time.seconds)
}

/// How the page knows a row.
pub fn path(key: &Key) -> String {
    format!("{}/{}", key.namespace, key.name)
}

pub fn host_path(host: &HostName) -> String {
    path(&Key::new(&host.namespace, &host.name))
}

pub fn node_name(node: &NodeName) -> String {
    if is_at_home(node) { node.name.clone() } else { format!("{}/{}", node.cluster, node.name) }
}

pub fn is_at_home(node: &NodeName) -> bool {
    node.cluster.is_empty() || node.cluster == DEFAULT_NAMESPACE
}
