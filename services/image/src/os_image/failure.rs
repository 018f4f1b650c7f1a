//! Why an image could not be had. No message holds a URL.

use std::error::Error;
use std::time::Duration;
use std::{io, iter};

use bytesize::ByteSize;
use humantime::format_duration;
use reqwest::StatusCode;

use super::checksum::{Checksum, ListError};
use super::record::Mismatch;

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("the request failed: {0}")]
    Request(String),
    #[error("the server answered {0}")]
    Refused(StatusCode),
    #[error("the download stalled for {}", format_duration(*.0))]
    Stalled(Duration),
    #[error("the download was truncated after {received} bytes: {cause}")]
    Truncated { received: u64, cause: String },
    #[error("it is over the limit of 1 MiB")]
    ListTooLarge,
    #[error(transparent)]
    List(#[from] ListError),
    #[error("it is {0}, and only raw disk images are supported")]
    NotRaw(&'static str),
    #[error("it is empty")]
    Empty,
    #[error("it has no partition table, or an empty one, so it is not a whole-disk image")]
    NoPartitions,
    #[error("it is cut short: it has {size} bytes, but its partition table needs {needed}")]
    CutShort { size: u64, needed: u64 },
    #[error("wrong checksum: its {} is {}, not {}", actual.algorithm, actual.hex, expected.hex)]
    WrongChecksum { expected: Checksum, actual: Checksum, mismatch: Option<Box<Mismatch>> },
    #[error("it is larger than the cache, which holds {} (see --image-cache-size)", ByteSize(*.0))]
    LargerThanCache(u64),
    #[error("the cache of {} is full of images in use (see --image-cache-size)", ByteSize(*.0))]
    CacheInUse(u64),
    #[error("the image service cannot store it: {0}")]
    Disk(#[from] io::Error),
}

impl Failure {
    /// `received` is `None` until the body begins.
    pub fn of_request(error: reqwest::Error, received: Option<u64>, stall: Duration) -> Self {
        if error.is_timeout() {
            return Self::Stalled(stall);
        }
        let error = error.without_url();
        let causes = iter::successors(Some(&error as &dyn Error), |&error| error.source());
        let cause = causes.last().map(ToString::to_string).unwrap_or_default();
        match received {
            Some(received) => Self::Truncated { received, cause },
            None => Self::Request(cause),
        }
    }
}
