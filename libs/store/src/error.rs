//! What can go wrong in a store.

use std::io;
use std::path::PathBuf;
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
    #[error("the store key must be 64 hex digits")]
    MalformedKey,
    #[error("{kind} {key} cannot be decrypted: the store key is not the one it was written with")]
    WrongKey { kind: &'static str, key: Key },
    #[error("{kind} {key} cannot be encoded or decoded: {cause}")]
    Encoding { kind: &'static str, key: Key, cause: String },
    #[error("the system has no source of randomness")]
    NoRandomness,
    #[error("the database failed: {0}")]
    Database(Arc<sqlx::Error>),
    #[error("the database URL is not of the form postgres://USER:PASSWORD@HOST:PORT/DATABASE")]
    MalformedUrl,
    #[error("cannot use the database at {place}: {cause}")]
    Unreachable { place: String, cause: Arc<sqlx::Error> },
    #[error(
        "the store is from a newer release: it has schema version {found}, and this one knows {known}"
    )]
    Newer { found: i64, known: usize },
    #[error("the store was restored or replaced while it was in use")]
    Replaced,
    #[error("this replica has no lease")]
    NoLease,
    #[error("this replica has lost its lease: {0}")]
    LeaseLost(String),
    #[error("the store is closed")]
    Closed,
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
