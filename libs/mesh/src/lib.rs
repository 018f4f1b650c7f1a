//! What every service needs to serve and call gRPC: TLS, telemetry and shutdown.
//!
//! A service starts its background work on the [`Tasks`] that it is given, and returns an [`Api`].
//! Its launcher serves that on a port of its own, or merged with others.

mod access;
mod addresses;
pub mod audit;
mod balance;
mod client;
mod dial;
mod duration;
pub mod files;
mod grants;
mod listen;
pub mod metrics;
pub mod pki;
mod pulse;
mod reflection;
mod reload;
mod role;
mod security;
mod server;
pub mod status;
mod tasks;
pub mod telemetry;
#[cfg(test)]
mod tests;
mod tls;
mod trace;
mod validity;

use std::pin::Pin;

pub use access::Caller;
pub use client::{Channel, connect};
pub use duration::parse_duration;
pub use listen::{listen, public_url};
pub use role::Role;
pub use security::{Security, SecurityOptions};
pub use server::Api;
pub use tasks::Tasks;
pub use trace::TraceParent;

/// The start of a part. An `async fn` is compiled in the crate that awaits it, with all that it
/// spawns. The box keeps each part's code in its own crate, under that crate's optimisation level.
pub type Starting<'a, T> = Pin<Box<dyn Future<Output = anyhow::Result<T>> + 'a>>;
