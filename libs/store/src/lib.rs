//! Records with revisions and watches, their gRPC verbs, and the reconcile loop.
//!
//! ```text
//! gRPC -> Verbs -> Collection <- reconcile -> Controller::plan, Controller::execute
//!                   |      \
//!                 Store   Mirror (reads, watches, index)
//!                   |
//!                 SQLite
//! ```
//!
//! Reads come from memory. A write names the revision it replaces, and shows in memory only once
//! it is on disk.

pub mod api;
mod backoff;
mod batch;
mod collection;
mod error;
mod mirror;
pub mod reconcile;
mod record;
mod replica;
mod seal;
mod sqlite;
mod store;
#[cfg(test)]
mod tests;

pub use backoff::Backoff;
pub use collection::{Collection, Edit, Watch};
pub use error::Error;
pub use mirror::Event;
pub use record::{Key, Proto, Record, Resource, Revision, Stored};
pub use replica::{Known, News, Replica};
pub use seal::StoreKey;
pub use store::{Store, Write};
