//! The kinds of the maintenance service.

mod claim;
mod fleet;
mod rules;
mod window;

use rackwright_proto::DEFAULT_NAMESPACE;
use rackwright_proto::maintenance::v1::Target;

pub use claim::CLAIM;
pub use fleet::{CLUSTER, NODE};
pub use rules::{LIMIT, POLICY};
pub use window::WINDOW;

/// The node and the host of a target, each led by its cluster or namespace unless that is the
/// default one.
pub fn target_cells(target: Option<&Target>) -> [String; 2] {
    let Target { node, host } = target.cloned().unwrap_or_default();
    let node = node.map(|node| (node.cluster, node.name));
    [node, host.map(|host| (host.namespace, host.name))].map(|scoped| match scoped {
        None => String::new(),
        Some((scope, name)) if ["", DEFAULT_NAMESPACE].contains(&&*scope) => name,
        Some((scope, name)) => format!("{scope}/{name}"),
    })
}
