//! The one error type of the client.

use crate::redfish::fault::Fault;

const MAX_MESSAGE_CHARS: usize = 600;

/// A failed BMC call. It displays as one line, and holds no password, token or image URL.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
    fault: Option<Box<Fault>>,
    transient: bool,
    outcome_unknown: bool,
}

/// What a caller can do about an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ErrorKind {
    /// No answer: DNS, a refused or broken connection, a timeout.
    Unreachable,
    /// The certificate is not trusted, or there is no TLS version in common.
    Tls,
    /// The credentials were refused, or lack a privilege.
    Unauthorized,
    /// There is no such system or resource.
    NotFound,
    /// The BMC lacks the feature, or the licence for it.
    Unsupported,
    /// The BMC cannot do it now, but may later.
    Busy,
    /// The BMC takes no such write until the server has booted: a job already waits for that.
    AwaitsBoot,
    /// The BMC understood the request and did not carry it out.
    Refused,
    /// The answer is not Redfish, or breaks a limit.
    Protocol,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl AsRef<str>) -> Self {
        let message = one_line(message.as_ref(), MAX_MESSAGE_CHARS);
        Self { kind, message, fault: None, transient: false, outcome_unknown: false }
    }

    /// The BMC answered `what` (such as `GET /redfish/v1/`) with a failure.
    pub(crate) fn from_fault(what: &str, fault: Fault) -> Self {
        let (kind, cause) = fault.diagnose();
        let mut error = Self::new(kind, format!("{cause}: {what} gave {fault}"));
        error.transient = fault.is_transient();
        error.fault = Some(Box::new(fault));
        error
    }

    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// Whether the BMC may have carried out the write in spite of this error.
    pub fn outcome_unknown(&self) -> bool {
        self.outcome_unknown
    }

    pub(crate) fn fault(&self) -> Option<&Fault> {
        self.fault.as_deref()
    }

    pub(crate) fn status(&self) -> Option<u16> {
        self.fault().and_then(|fault| fault.status)
    }

    /// Whether the same request may well succeed in a moment.
    pub(crate) fn is_transient(&self) -> bool {
        self.transient
    }

    /// Whether the BMC said plainly that the resource is not there.
    pub(crate) fn is_absence(&self) -> bool {
        matches!(self.status(), Some(404 | 405 | 410 | 501))
    }

    /// Whether the BMC asked, by its status, to be tried again later.
    pub(crate) fn is_postponement(&self) -> bool {
        self.kind == ErrorKind::Busy && matches!(self.status(), Some(408 | 429 | 502..=504))
    }

    /// Keeps the failure of a collection's later page from passing for a missing collection.
    pub(crate) fn of_later_page(self) -> Self {
        let kind = match self.kind {
            ErrorKind::NotFound | ErrorKind::Unsupported | ErrorKind::Protocol => {
                ErrorKind::Refused
            }
            kind => kind,
        };
        Self::new(kind, format!("the BMC gives only part of a list: {self}"))
    }

    /// Whether the BMC turned down this form of a write, so that another may be tried.
    pub(crate) fn is_refusal(&self) -> bool {
        use ErrorKind::{NotFound, Refused, Unsupported};
        matches!(self.kind, Refused | Unsupported | NotFound) && !self.outcome_unknown
    }

    pub(crate) fn with_kind(self, kind: ErrorKind) -> Self {
        Self { kind, ..self }
    }

    pub(crate) fn transient(self) -> Self {
        Self { transient: true, ..self }
    }

    pub(crate) fn lasting(self) -> Self {
        Self { transient: false, ..self }
    }

    pub(crate) fn with_unknown_outcome(self, outcome_unknown: bool) -> Self {
        Self { outcome_unknown, ..self }
    }

    /// Makes the failure of a preliminary request, such as a login, fit to return for another
    /// request: that one was never sent, and the status says nothing about its resource.
    pub(crate) fn preliminary(mut self) -> Self {
        if let Some(fault) = &mut self.fault {
            fault.status = None;
        }
        self.with_unknown_outcome(false)
    }
}

/// `text` with single spaces for all blanks and control characters, cut to `limit` characters.
pub(crate) fn one_line(text: &str, limit: usize) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control());
    let spaced =
        words.filter(|word| !word.is_empty()).flat_map(|w| [' '].into_iter().chain(w.chars()));
    let mut chars = spaced.skip(1);
    let mut line: String = chars.by_ref().take(limit).collect();
    if chars.next().is_some() {
        line.push('…');
    }
    line
}
