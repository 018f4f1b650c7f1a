//! The RPCs. They validate and record; only those of `bmc` and `operator` touch hardware.

mod admit;
mod agents;
mod bmc;
mod delivery;
mod forward;
mod hosts;
mod operator;
mod secrets;
mod subscriptions;

#[cfg(test)]
pub use admit::Hosts;
pub use agents::AgentApi;
pub use bmc::BmcApi;
pub use forward::Peers;
pub use hosts::HostApi;
pub use operator::{BmcResets, OperatorApi};
pub use secrets::SecretApi;
pub use subscriptions::SubscriptionApi;
