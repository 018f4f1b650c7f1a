//! Runs on hosts: in the boot image for their disks, and on nodes for their NICs.
//!
//! [`run`] inspects, writes and cleans any [`Machine`], and [`init`] makes a real one ready for it.
//! [`node`] is the agent on a running node.
//!
//! ```text
//! check_in -> tasks -> run -> guard
//!                          -> deploy, custom, clean -> claim -> write, erase, raid, table
//! ```

mod backoff;
mod buffers;
mod check_in;
mod claim;
mod clean;
mod clock;
mod config_drive;
mod config_request;
mod connection;
mod controller;
mod custom;
mod deploy;
mod disk;
mod download;
mod erase;
mod guard;
mod hints;
pub mod init;
mod job;
mod layout;
mod logbook;
mod machine;
pub mod node;
mod pools;
mod raid;
mod ranged_get;
mod run;
mod spared;
mod table;
mod tasks;
#[cfg(test)]
mod tests;
mod write;

pub use check_in::run;
pub use config_request::{MachineNames, complete_config, config_url};
pub use controller::{Controller, NvmeCommand, Protocol, Transfer};
pub use machine::{BlockDevice, Machine};
pub use raid::arrays::{Array, ArrayKind, Arrays};
pub use write::FileDevice;
