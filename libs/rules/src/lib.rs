//! What makes a resource valid.
//!
//! The rules read API messages, so that a service and an offline check of a manifest give the same
//! verdict. Each check reports every violation that it finds.

mod amount;
pub mod chart;
mod claim;
mod disks;
mod firmware;
mod host;
mod host_update;
mod hours;
mod mac;
pub mod machine;
mod names;
mod node;
pub mod password;
mod policy;
#[cfg(test)]
mod properties;
mod raid;
mod rollout;
pub mod sriov;
pub mod subscription;
#[cfg(test)]
mod tests;
mod trust;
mod violation;

pub use amount::Amount;
pub use chart::{check_module, check_preflight, check_release, without_credentials};
pub use claim::check_claim;
pub use disks::check_spared_disk;
pub use firmware::{
    check_bios_intent, check_setting, check_update_intent, check_update_policy, names_a_password,
    shown_value,
};
pub use host::check_host;
pub use host_update::check_host_update;
pub use hours::Hours;
pub use mac::{contains_mac, normal_mac};
pub use node::split_node;
pub use policy::{Policy, Topology, read_policy};
pub use rollout::check_rollout;
pub use trust::normal_fingerprint;
pub use violation::{Rule, Violation};
