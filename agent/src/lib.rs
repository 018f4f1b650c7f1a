//! Runs on a host in the boot image: inspects it, writes its disk and cleans it.
//!
//! [`run`] is the whole agent, on any [`Machine`]. [`init`] makes a real machine ready for it.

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
