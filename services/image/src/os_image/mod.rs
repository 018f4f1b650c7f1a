//! The cache of OS images, and of firmware images, which need no checksum and may hold anything.
//!
//! ```text
//! Apply -> Resolving -> Downloading -> Ready
//!           ^     |          |           |
//!           |     +----------+-> Failed  |
//!           +--------- a later Apply ----+
//! ```
//!
//! Resolving turns the spec's checksum into a digest, and Downloading gets the file with that
//! digest, from the cache if it is there. Nothing is tried again unless somebody still asks.

mod cache;
mod checksum;
mod download;
mod execute;
mod failure;
mod kind;
mod partitions;
mod plan;
mod record;
mod sniff;
mod source;

use std::time::Duration;

use rackwright_store::Backoff;

pub use cache::Cache;
pub use download::Downloader;
pub use execute::Fetcher;
pub use kind::Images;
pub use record::Image;

#[derive(Clone, Copy)]
pub struct Timing {
    /// How long a source may be silent.
    pub stall: Duration,
    /// How long a failure stands before an Apply tries again.
    pub retry: Backoff,
    /// How long a checksum file is taken to be unchanged.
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
