//! The RPCs. They validate and record; none of them touches hardware.

mod admit;
mod agents;
mod hosts;
mod secrets;

#[cfg(test)]
pub use admit::Hosts;
pub use agents::AgentApi;
pub use hosts::HostApi;
pub use secrets::SecretApi;
