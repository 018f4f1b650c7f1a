//! The agent on a running node: it makes the NICs what the network service orders.

pub mod boot;
#[cfg(test)]
pub mod fake_host;
pub mod host;
pub mod mellanox;
pub mod ovs;
pub mod programs;
