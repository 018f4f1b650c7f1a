//! What can go wrong, sorted by what to do about it.

use std::error::Error as _;
use std::iter;

use rackwright_mesh::status;
use tonic::{Code, Status};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// What was read is out of date. This is routine: read again.
    #[error("the object changed meanwhile")]
    Stale,
    /// The same request would get the same answer.
    #[error("{0}")]
    Refused(String),
    #[error("{0}")]
    Failed(String),
}

impl Error {
    pub fn label(&self) -> &'static str {
        match self {
            Self::Stale => "stale",
            Self::Refused(_) => "refused",
            Self::Failed(_) => "failed",
        }
    }
}

impl From<kube::Error> for Error {
    fn from(error: kube::Error) -> Self {
        match &error {
            kube::Error::Api(status) if matches!(status.code, 404 | 409) => Self::Stale,
            kube::Error::Api(status) if matches!(status.code, 400 | 403 | 413 | 422) => {
                Self::Refused(describe(&error))
            }
            _ => Self::Failed(describe(&error)),
        }
    }
}

impl From<Status> for Error {
    fn from(status: Status) -> Self {
        let cause = status::describe(&status);
        match status.code() {
            Code::InvalidArgument | Code::FailedPrecondition => Self::Refused(cause),
            _ => Self::Failed(cause),
        }
    }
}

/// One line for people.
pub fn describe(error: &kube::Error) -> String {
    if let kube::Error::Api(status) = error {
        return format!("the API server answered {}: {}", status.code, status.message.trim());
    }
    match iter::successors(error.source(), |&cause| cause.source()).last() {
        Some(root) => format!("the call to the API server failed: {root}"),
        None => error.to_string(),
    }
}

/// Reads NOT_FOUND as an answer.
pub fn found<T>(reply: Result<tonic::Response<T>, Status>) -> Result<Option<T>> {
    match reply {
        Ok(reply) => Ok(Some(reply.into_inner())),
        Err(status) if status.code() == Code::NotFound => Ok(None),
        Err(status) => Err(status.into()),
    }
}
