//! The whole service, over gRPC, against simulated BMCs.

mod events;
mod metrics;
mod offers;
mod operator;
#[allow(dead_code, reason = "it also serves the tests of other crates")]
#[path = "../../../../libs/store/src/tests/server.rs"]
mod postgres;
mod replicas;
mod rig;
mod sessions;
mod subscriptions;
mod trust;
