//! What every service needs to serve and call gRPC: TLS, telemetry and shutdown.
//!
//! A service is given a [`Context`], starts its background work on the context's [`Tasks`], and
//! returns an [`Api`]. Its launcher serves that on a port of its own, or merged with others.

mod access;
mod client;
mod duration;
pub mod files;
mod listen;
pub mod metrics;
pub mod pki;
mod reflection;
mod role;
mod security;
mod server;
pub mod status;
mod tasks;
pub mod telemetry;
#[cfg(test)]
mod tests;
mod trace;

use std::path::PathBuf;

pub use access::Caller;
pub use client::{Channel, connect};
pub use duration::parse_duration;
pub use listen::{listen, public_url};
pub use role::Role;
pub use security::{Security, SecurityOptions};
pub use server::Api;
pub use tasks::Tasks;
pub use trace::TraceParent;

/// What a launcher hands to a service.
#[derive(Clone)]
pub struct Context {
    /// A directory that only this service uses.
    pub data_dir: PathBuf,
    /// The key that seals the service's records. Made on first start if it is missing.
    pub store_key_file: PathBuf,
    /// The service's own identity.
    pub security: Security,
    pub tasks: Tasks,
}
