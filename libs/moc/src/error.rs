//! How a call to the agent fails.

use prost::Message;
use rackwright_mesh::status::describe;
use tonic::{Code, Status};

use crate::wire::{self, ErrorCode};

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    /// The agent said no. A code that is not known here reads as `Failed`.
    #[error("{message}")]
    Refused { code: ErrorCode, message: String },
    /// The agent may or may not have done what was asked, and may still be at it.
    #[error("no answer from the cloud agent: {0}")]
    Unanswered(String),
}

impl Error {
    pub fn code(&self) -> Option<ErrorCode> {
        if let Self::Refused { code, .. } = self { Some(*code) } else { None }
    }

    pub(crate) fn failed(cause: impl Into<anyhow::Error>) -> Self {
        Self::Refused { code: ErrorCode::Failed, message: format!("{:#}", cause.into()) }
    }
}

impl From<wire::Error> for Error {
    fn from(error: wire::Error) -> Self {
        let code = ErrorCode::try_from(error.code).ok().filter(|code| *code != ErrorCode::Ok);
        Self::Refused { code: code.unwrap_or(ErrorCode::Failed), message: error.message }
    }
}

impl From<Status> for Error {
    fn from(status: Status) -> Self {
        let message = describe(&status);
        let code = match (status.code(), detail(&status)) {
            (Code::NotFound, _) => ErrorCode::NotFound,
            (Code::AlreadyExists, _) => ErrorCode::AlreadyExists,
            (_, Some(detail)) if detail.code() == ErrorCode::Timeout => {
                return Self::Unanswered(message);
            }
            (_, Some(detail)) => return wire::Error { message, ..detail }.into(),
            (Code::Unauthenticated | Code::PermissionDenied, _) => ErrorCode::InvalidToken,
            // tonic reports some broken connections as UNKNOWN too, but gives those a source.
            (Code::Unknown, _) if std::error::Error::source(&status).is_none() => ErrorCode::Failed,
            (Code::InvalidArgument | Code::Unimplemented, _) => ErrorCode::Failed,
            _ => return Self::Unanswered(message),
        };
        Self::Refused { code, message }
    }
}

fn detail(status: &Status) -> Option<wire::Error> {
    let details = tonic_types::Status::decode(status.details()).ok()?.details;
    let detail = details.iter().find(|it| it.type_url.ends_with("/moc.Error"))?;
    wire::Error::decode(detail.value.as_slice()).ok()
}
