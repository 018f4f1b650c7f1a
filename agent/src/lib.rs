//! Runs on hosts: in the boot image for their disks, and on nodes for their NICs.
//!
//! [`run`] inspects, writes and cleans any [`Machine`], and [`init`] makes a real one ready for it.
//! [`node`] is the agent on a running node.

mod backoff;
mod check_in;
mod clean;
mod clock;
mod config_drive;
mod connection;
mod deploy;
mod disk;
mod download;
mod guard;
mod hints;
pub mod init;
mod job;
mod layout;
mod machine;
pub mod node;
mod run;
mod table;
#[cfg(test)]
mod tests;

pub use check_in::run;
pub use machine::{BlockDevice, Machine};
