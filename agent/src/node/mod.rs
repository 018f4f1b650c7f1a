//! The agent on a running node: it makes the NICs what the network service orders.
//!
//! [`Agent`] hears the orders, and `follow` runs the rounds. Each looks at the `machine`, has `plan`
//! decide, and has `execute`, `ovs`, `mellanox` and `boot` act. They reach the node only through
//! [`Host`] and [`Kernel`].

mod agent;
mod boot;
mod device;
mod devlink;
mod discover;
mod execute;
#[cfg(test)]
mod fake_host;
mod follow;
mod host;
mod journal;
mod kernel;
mod launch;
mod machine;
mod mellanox;
mod openstack;
mod ovs;
mod plan;
mod programs;
mod saved;
mod service;
mod systemd;
#[cfg(test)]
mod tests;

pub use agent::Agent;
pub use device::Device;
pub use host::Host;
pub use kernel::{Kernel, LinkChange};
pub use launch::{HostOptions, Options, apply_saved, run};
pub use programs::{Call, NOT_INSTALLED, Output, Programs, enter};
pub use service::Service;
pub use systemd::Phase;
