//! What can go wrong in a store.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tonic::Status;

use crate::Key;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("the record was changed by somebody else")]
    Conflict,
    #[error("the changes since that revision are no longer known")]
    Expired,
    #[error("another process is using the store in {}", .0.display())]
    InUse(PathBuf),
    #[error("cannot use {}: {cause}", path.display())]
    File { path: PathBuf, cause: Arc<io::Error> },
    #[error("line {line} of {} is not a store key, which is 64 hex digits", path.display())]
    MalformedKey { path: PathBuf, line: usize },
    #[error("there is no store key at {}", .0.display())]
    NoKey(PathBuf),
    #[error("a running replica seals with the store key {fingerprint}, which the key file lacks")]
    KeyLacking { fingerprint: String },
    #[error("{kind} {key} cannot be decrypted: the store key is not the one it was written with")]
    WrongKey { kind: String, key: Key },
    #[error("{kind} {key} cannot be encoded or decoded: {cause}")]
    Encoding { kind: String, key: Key, cause: String },
    #[error("the system has no source of randomness")]
    NoRandomness,
    #[error("the database failed: {}", explain(.0))]
    Database(Arc<sqlx::Error>),
    #[error(
        "the database URL is not of the form postgres://USER:PASSWORD@HOST:PORT/DATABASE, with special characters percent-encoded"
    )]
    MalformedUrl,
    #[error("the database URL has a parameter other than {known}")]
    UnknownParameter { known: &'static str },
    #[error("cannot use the database at {place}: {cause}")]
    Refused { place: String, cause: String },
    #[error("cannot use the database at {place}: {}", explain(cause))]
    Unreachable { place: String, cause: Arc<sqlx::Error> },
    #[error(
        "the store is from a newer release: it has schema version {found}, and this one knows {known}"
    )]
    Newer { found: i64, known: usize },
    #[error("the store was restored or replaced while it was in use")]
    Replaced,
    #[error("the store in {} was moved to the database at {place}", directory.display())]
    Moved { directory: PathBuf, place: String },
    #[error("a restore into {} has not finished; if it was interrupted, run it again", .0.display())]
    HalfRestored(PathBuf),
    #[error("there is no store in {0}")]
    NoStore(String),
    #[error("the target already has records of {0}")]
    Occupied(String),
    #[error("a replica of {0} is running there; stop it, and let its lease run out")]
    Running(String),
    #[error("the backup {0}")]
    BadBackup(&'static str),
    #[error("this replica has no lease")]
    NoLease,
    #[error("this replica has lost its lease: {0}")]
    LeaseLost(String),
    #[error("the store is closed")]
    Closed,
}

impl Error {
    pub(crate) fn file(path: &Path) -> impl Fn(io::Error) -> Self {
        move |cause| Self::File { path: path.to_owned(), cause: cause.into() }
    }
}

/// Without sqlx's own words around the cause.
pub(crate) fn explain(error: &sqlx::Error) -> String {
    match error {
        sqlx::Error::Database(cause) => cause.message().into(),
        sqlx::Error::Io(cause) => cause.to_string(),
        other => other.to_string(),
    }
}

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        Self::Database(Arc::new(error))
    }
}

impl From<Error> for Status {
    fn from(error: Error) -> Self {
        match error {
            Error::Conflict => Self::aborted(error.to_string()),
            Error::Expired => Self::out_of_range(error.to_string()),
            Error::Database(_) | Error::Closed | Error::NoLease | Error::Replaced => {
                Self::unavailable(error.to_string())
            }
            _ => Self::internal(error.to_string()),
        }
    }
}
