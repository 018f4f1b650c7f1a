//! The whole service, over gRPC, against simulated BMCs.

mod events;
mod metrics;
mod offers;
mod operator;
mod rig;
mod subscriptions;
mod trust;
