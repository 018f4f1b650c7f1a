//! Simulated servers behind real Redfish and IPMI.
//!
//! A [`Rack`] serves any number of BMCs on one listener. Each [`Server`] boots what its BMC was
//! told to; if that is a medium of the agent, it runs the real agent on sparse files. As a
//! [`Node`], its operating system runs the real node agent on simulated NICs. A [`Replay`]
//! serves the recorded responses of a real machine instead. [`moc`] has a simulated cloud agent.

mod boot;
mod disk;
mod error;
mod events;
mod fault;
mod firmware;
mod fixtures;
mod hold;
mod http;
mod identity;
mod ipmi;
mod manifests;
pub mod moc;
mod named;
mod node;
mod options;
mod power;
mod rack;
mod raid;
mod redfish;
mod replay;
mod server;
mod status;
#[cfg(test)]
mod tests;
mod uptime;
mod vendor;

pub use boot::{Boot, BootSource, Guest};
pub use disk::Disk;
pub use error::Error;
pub use events::{Health, LogRecord, Subscription};
pub use fault::Fault;
pub use firmware::{BIOS_PASSWORD_HASH, Component, NETWORK_ADAPTER};
pub use fixtures::{FileServer, OsImage, write_boot_image};
pub use hold::{Hold, HoldPoint, RedfishWrite};
pub use node::{Node, NodeOptions, VfChange};
pub use options::{Drive, RackOptions, Shape};
pub use rack::Rack;
pub use raid::Volume;
pub use replay::Replay;
pub use server::Server;
pub use status::{Counts, Power, Running, Status};
pub use uptime::{Outage, Uptime, most_down_together};
pub use vendor::Vendor;
