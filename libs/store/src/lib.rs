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

pub mod api;
mod backoff;
mod batch;
mod collection;
mod context;
mod database;
mod error;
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
#[cfg(test)]
mod tests;
mod writer;

pub use backoff::Backoff;
pub use collection::{Collection, Edit, Watch};
pub use context::Context;
pub use database::Database;
pub use error::Error;
pub use leases::{Card, Division, Leases};
pub use mirror::Event;
pub use record::{Key, Proto, Record, Resource, Revision, Stored};
pub use replica::{Known, News, Replica};
pub use seal::StoreKey;
pub use share::Share;
pub use store::{Store, Write};
