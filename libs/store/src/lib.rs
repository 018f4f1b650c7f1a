//! Records with revisions and watches, their gRPC verbs, and the reconcile loop.
//!
//! ```text
//! gRPC -> Verbs -> Collection <- reconcile -> Controller::plan, Controller::execute
//!                   |      \
//!                 Store   Mirror (reads, watches, index)
//!                   |
//!                 SQLite, or PostgreSQL with Leases
//! ```
//!
//! Reads come from memory. A write names the revision it replaces, and shows in memory only once
//! it is on disk.

mod admin;
pub mod api;
mod backoff;
mod batch;
mod collection;
mod context;
mod database;
mod division;
mod error;
mod keys;
mod leases;
mod mirror;
mod postgres;
pub mod reconcile;
mod record;
mod replica;
mod schema;
mod seal;
mod share;
mod sqlite;
mod store;
mod synced;
#[cfg(test)]
mod tests;
mod writer;

pub use admin::{
    Backup, LiveReplica, Location, Report, check_key, inspect, leaders, mark_restored,
    move_to_database, reseal,
};
pub use backoff::Backoff;
pub use collection::{Collection, Edit, Watch};
pub use context::Context;
pub use database::Database;
pub use division::site_of;
pub use error::Error;
pub use keys::StoreKey;
pub use leases::{Card, Division, Leases};
pub use mirror::Event;
pub use record::{Key, Proto, Record, Resource, Revision, Stored};
pub use replica::{Known, News, Replica};
pub use schema::SCHEMA_VERSION;
pub use share::Share;
pub use store::{Store, Write};
pub use synced::Synced;
