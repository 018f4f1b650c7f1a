//! The messages of tasks, jobs and settings, made fit to show.

use serde_json::Value;

use super::account::Account;
use super::redact::redact;
use super::resource::{Json, last_segment};
use super::transport::Request;
use crate::error::one_line;

const MAX_CHARS: usize = 300;

pub fn names_a_password(text: &str) -> bool {
    text.to_ascii_lowercase().contains("password")
}

/// A message's ID without registry and version.
pub fn id(message: &Value) -> &str {
    let id = message["MessageId"].text().or(message["MessageID"].text());
    id.and_then(|id| id.rsplit('.').next()).unwrap_or_default()
}

fn severity(message: &Value) -> Option<&str> {
    message["MessageSeverity"].text().or(message["Severity"].text())
}

/// Whether a message says of itself that something went wrong.
pub fn is_severe(message: &Value) -> bool {
    matches!(severity(message), Some("Warning" | "Critical"))
}

/// Whether a message about settings is anything but good news. Many have no severity.
pub fn is_complaint(message: &Value) -> bool {
    let id = id(message);
    let is_routine = id.contains("Success") || id.ends_with("ResetRequired");
    !is_routine && !matches!(severity(message), Some("OK" | "Informational"))
}

/// The messages in the reply to a write, including those beside single attributes.
pub fn of_reply(body: &Value) -> Vec<&Value> {
    let annotations = [body, &body["error"], &body["Attributes"]]
        .into_iter()
        .filter_map(Value::as_object)
        .flatten()
        .filter(|(key, _)| key.ends_with("@Message.ExtendedInfo") || *key == "Messages");
    annotations.flat_map(|(_, list)| list.items()).collect()
}

/// The message by which a reply that claims success turns down `property`, if there is one.
pub fn objection_to<'a>(body: &'a Value, property: &str) -> Option<&'a Value> {
    let is_about_it = |message: &Value| {
        let mut subjects =
            message["RelatedProperties"].texts().chain(message["MessageArgs"].texts());
        subjects.any(|subject| last_segment(subject) == property)
    };
    let beside = body[format!("{property}@Message.ExtendedInfo")].items();
    let general = of_reply(body).into_iter().filter(|message| is_about_it(message));
    beside.iter().chain(general).find(|message| is_complaint(message))
}

impl Account {
    /// One line for `message`, without `secrets`, credentials or URLs.
    pub fn quote(&self, message: &Value, secrets: &[&str]) -> String {
        let (id, sentence) = (id(message), message["Message"].text());
        let subjects = message["RelatedProperties"].texts().chain(message["MessageArgs"].texts());
        let subjects = subjects.collect::<Vec<_>>().join(" ");
        let text = sentence.unwrap_or(&subjects);
        // It may quote a password that someone else tried to set.
        let is_delicate = names_a_password(&subjects) || names_a_password(text);
        let text = if is_delicate { "a message about a password, not shown" } else { text };
        let line = if id.is_empty() || text.is_empty() {
            format!("{id}{text}")
        } else {
            format!("{id}: {text}")
        };
        let session = self.current_session();
        let peer = self.peer(session.as_ref().map(|session| &session.authorization));
        let request = Request { secrets, ..Request::get("") };
        let secrets = peer.map(|peer| peer.secrets(&request)).unwrap_or_default();
        one_line(&redact(&line, &secrets), MAX_CHARS)
    }
}
