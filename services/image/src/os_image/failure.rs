//! Why an image could not be had. No message holds a URL.

use std::error::Error;
use std::time::Duration;
use std::{io, iter};

use bytesize::ByteSize;
use humantime::format_duration;
use reqwest::StatusCode;

use super::checksum::{Checksum, ListError};
use super::convert::{Compression, LARGEST_DISK};
use super::record::Mismatch;
use super::sniff::Format;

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
    #[error("it is over the limit of {0} MiB")]
    OverLimit(usize),
    #[error(transparent)]
    List(#[from] ListError),
    #[error("{0}")]
    Registry(&'static str),
    #[error("it has {0} layers, and a disk image has one")]
    Layers(usize),
    #[error("its index has no entry for {0} with one layer and a disktype of raw or qcow2")]
    NotInIndex(&'static str),
    #[error("it is {0}, not a raw, qcow2, vdi or vmdk disk image")]
    NotADisk(&'static str),
    #[error("its format is given as {stated}, but it is {found}")]
    OtherFormat { stated: Format, found: Format },
    #[error("its {0} stream is truncated or damaged: {1}")]
    BadStream(Compression, String),
    #[error("it is a {0} image that {1}")]
    Flawed(Format, &'static str),
    #[error("it is a {0} image that is truncated or damaged: {1}")]
    Damaged(Format, String),
    #[error("it is a {0} image, for which the image service needs qemu-img: install qemu-utils")]
    NoQemuImg(Format),
    #[error("qemu-img cannot convert it from {0}: {1}")]
    Conversion(Format, String),
    #[error("it stands for a disk of more than {}", ByteSize(LARGEST_DISK))]
    TooLarge,
    #[error("nobody wants it any more")]
    Abandoned,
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
    Disk(io::Error),
}

/// A failure passes through readers and writers inside an I/O error.
impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        error.downcast().unwrap_or_else(Self::Disk)
    }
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
