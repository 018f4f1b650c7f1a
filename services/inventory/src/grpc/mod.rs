//! The RPCs. They validate and record; only those of `bmc` touch hardware.

mod admit;
mod agents;
mod bmc;
mod delivery;
mod hosts;
mod secrets;

#[cfg(test)]
pub use admit::Hosts;
pub use agents::AgentApi;
pub use bmc::BmcApi;
pub use hosts::HostApi;
pub use secrets::SecretApi;
