//! The whole service, over gRPC, against simulated BMCs.

mod bmc_cache;
mod event_service;
mod events;
mod faults;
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

pub use bmc_cache::BmcCache;
pub use event_service::EventService;
