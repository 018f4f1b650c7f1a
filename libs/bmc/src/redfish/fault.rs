//! What a BMC says when it fails a request or a task.

use std::fmt;
use std::time::Duration;

use serde_json::Value;

use super::quirks;
use super::redact::redact;
use super::resource::Json;
use crate::error::{ErrorKind, one_line};

const MAX_MESSAGES: usize = 8;
const MAX_SHOWN_CHARS: usize = 240;
const MAX_DETAIL_CHARS: usize = 2048;

/// The messages of an error reply, with secrets removed.
#[derive(Clone, Debug, Default)]
pub struct Fault {
    /// None for a task, and for a request other than the caller's own.
    pub status: Option<u16>,
    pub retry_after: Option<Duration>,
    /// Message IDs without registry and version, such as `PropertyMissing`.
    ids: Vec<String>,
    /// For people.
    summary: String,
    /// Every message, argument and related property.
    details: String,
}

impl Fault {
    /// Reads an error body, a task or a resource with messages. Anything else gives no messages.
    pub fn new(status: Option<u16>, body: &Value, secrets: &[&str]) -> Self {
        let error = &body["error"];
        let lists =
            [&error["@Message.ExtendedInfo"], &body["@Message.ExtendedInfo"], &body["Messages"]];
        let messages: Vec<&Value> = lists
            .into_iter()
            .flat_map(
                |list| if list.is_object() { std::slice::from_ref(list) } else { list.items() },
            )
            .take(MAX_MESSAGES)
            .collect();

        let ids: Vec<String> = messages
            .iter()
            .filter_map(|message| message["MessageId"].text().or(message["MessageID"].text()))
            .chain(error["code"].text())
            .filter_map(|id| id.rsplit('.').next())
            .filter(|id| id.len() <= 64 && id.chars().all(char::is_alphanumeric))
            .filter(|id| *id != "GeneralError" && !secrets.contains(id))
            .map(str::to_owned)
            .collect();
        let mut sentences: Vec<&str> =
            messages.iter().filter_map(|m| m["Message"].text()).collect();
        if sentences.is_empty() {
            sentences.extend(error["message"].text());
        }
        let subjects: Vec<&str> = messages
            .iter()
            .flat_map(|m| m["MessageArgs"].texts().chain(m["RelatedProperties"].texts()))
            .collect();

        let id = ids.first().map(|id| format!("{id}:")).unwrap_or_default();
        let (sentences, subjects) = (sentences.join(" "), subjects.join(" "));
        let shown = if sentences.is_empty() { &subjects } else { &sentences };
        let summary = one_line(&redact(&format!("{id} {shown}"), secrets), MAX_SHOWN_CHARS);
        Self {
            status,
            retry_after: None,
            ids,
            summary: summary.trim_end_matches(':').to_owned(),
            details: one_line(
                &redact(&format!("{subjects} {sentences}"), secrets),
                MAX_DETAIL_CHARS,
            ),
        }
    }

    pub fn has_any(&self, ids: &[&str]) -> bool {
        self.ids.iter().any(|id| ids.contains(&id.as_str()))
    }

    /// Whether the Redfish service itself spoke, rather than a web server in front of it.
    pub fn has_messages(&self) -> bool {
        !self.summary.is_empty()
    }

    /// Whether a message names this property or parameter.
    pub fn mentions(&self, name: &str) -> bool {
        self.details.split(|c: char| !c.is_alphanumeric()).any(|word| word == name)
    }

    pub fn needs_password_change(&self) -> bool {
        self.has_any(&["PasswordChangeRequired"])
    }

    pub fn lacks_session_slot(&self) -> bool {
        self.has_any(quirks::SESSIONS_FULL)
    }

    /// Whether the system is in a state that will pass, such as its power-on self test.
    pub fn is_passing_state(&self) -> bool {
        self.has_any(quirks::PASSING_STATES)
    }

    pub fn is_transient(&self) -> bool {
        matches!(self.status, Some(408 | 429 | 500 | 502..=504)) && !self.lacks_session_slot()
    }

    /// The kind of error, and its cause in plain words.
    pub fn diagnose(&self) -> (ErrorKind, &'static str) {
        use ErrorKind::*;
        if self.needs_password_change() {
            return (Unauthorized, "the BMC account's password must be changed before it is used");
        }
        if self.ids.iter().any(|id| id.contains("License")) || self.has_any(quirks::NO_LICENCE) {
            return (Unsupported, "the BMC lacks a licence for this");
        }
        if self.lacks_session_slot() {
            return (Busy, "all of the BMC's session slots are taken");
        }
        if self.has_any(quirks::JOB_PENDING) || self.details.contains("already committed") {
            return (AwaitsBoot, "the BMC has a job that waits for the next boot");
        }
        if self.has_any(quirks::UPDATE_RUNNING) {
            return (Busy, "the BMC is carrying out another update");
        }
        if self.is_passing_state() {
            return (Busy, "the system cannot do this in its present state");
        }
        if self.status == Some(401) || self.has_any(quirks::BAD_LOGIN) {
            return (Unauthorized, "the BMC refused the user name or password");
        }
        if self.has_any(&[
            "ActionNotSupported",
            "ActionParameterValueNotInList",
            "PropertyValueNotInList",
        ]) {
            return (Unsupported, "the BMC does not support this");
        }
        match self.status {
            Some(403) => (Unauthorized, "the BMC account lacks the privilege for this"),
            Some(404 | 410) => (NotFound, "the BMC has no such resource"),
            Some(405 | 501) => (Unsupported, "the BMC does not support this"),
            Some(408 | 429 | 502..=504) => (Busy, "the BMC is busy or restarting"),
            Some(500..) => (Refused, "the BMC had an internal error"),
            _ => (Refused, "the BMC refused the request"),
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.status {
            Some(status) => write!(f, "HTTP {status}")?,
            None => f.write_str("a failure")?,
        }
        if self.summary.is_empty() { Ok(()) } else { write!(f, " ({})", self.summary) }
    }
}
