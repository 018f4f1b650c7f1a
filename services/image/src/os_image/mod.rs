//! The cache of OS images, and of firmware images, which need no checksum and may hold anything.
//!
//! ```text
//! Apply -> Resolving -> Downloading -> Ready
//!           ^     |          |           |
//!           |     +----------+-> Failed  |
//!           +--------- a later Apply ----+
//! ```
//!
//! Resolving turns the spec's checksum, or its name in a registry, into a digest. Downloading gets
//! the file with that digest and converts it, unless the result is in the cache. Nothing is tried
//! again unless somebody still asks.

mod cache;
mod checksum;
mod convert;
mod download;
mod execute;
mod failure;
mod hasher;
mod kind;
mod oci;
mod partitions;
mod plan;
mod record;
mod sniff;
mod source;
mod takeover;
mod web;

use std::time::Duration;

use rackwright_store::Backoff;

pub use cache::Cache;
pub use download::Downloader;
pub use execute::Fetcher;
pub use kind::Images;
pub use record::Image;
pub use takeover::{await_fetch, fetch_missing};

#[derive(Clone, Copy)]
pub struct Timing {
    /// How long a source may be silent.
    pub stall: Duration,
    /// How long a failure stands before an Apply tries again.
    pub retry: Backoff,
    /// How long a checksum file or a tag is taken to be unchanged.
    pub recheck: Duration,
    /// How long a file that has no checksum is taken to be unchanged.
    pub refetch: Duration,
}

impl Timing {
    pub const STANDARD: Self = Self {
        stall: Duration::from_secs(60),
        retry: Backoff { first: Duration::from_secs(5), longest: Duration::from_mins(5) },
        recheck: Duration::from_secs(30),
        refetch: Duration::from_mins(5),
    };
}
