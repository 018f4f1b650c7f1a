//! SR-IOV networks, policies and configs: what they select, and what makes them valid.

mod cluster;
pub mod compare;
mod config;
mod network;
mod nics;
mod pf_name;
mod policy;
mod select;
#[cfg(test)]
mod tests;

pub use cluster::{NodeFacts, check_policy_in_cluster};
pub use config::{
    DEFAULT_NAME, DEFAULT_NAMESPACE, DEFAULT_RESOURCE_PREFIX, POOL_GROUP, check_config,
    default_node_selector, manages_bridges, resource_pattern,
};
pub use network::cni_config;
pub use nics::{MELLANOX, builtin_nics};
pub use pf_name::{PfName, VfRange};
pub use policy::{check_policy, obstacle, with_defaults};
pub use select::{Field, has_labels, matches_net_filter, selects_nic, why_no_nic};
