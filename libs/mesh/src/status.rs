//! gRPC errors that name their cause.

use std::error::Error;
use std::iter;

use tonic::{Code, Status};
use tonic_types::{ErrorDetails, FieldViolation, StatusExt};

/// Errors travel in HTTP/2 headers, which peers cap at a few KiB.
const MOST_VIOLATIONS: usize = 8;
const LONGEST_TEXT: usize = 240;
/// What the causes share, so that a lone one has room for a list of choices.
const ALL_CAUSES: usize = MOST_VIOLATIONS * LONGEST_TEXT;

/// Cuts a message for a status or a claim, whose reasons may have 1,024 bytes.
pub fn bounded(mut message: String) -> String {
    message.truncate(message.floor_char_boundary(1000));
    message
}

/// INVALID_ARGUMENT for one field.
pub fn invalid(field: impl Into<String>, cause: impl Into<String>) -> Status {
    invalid_fields([(field.into(), cause.into())])
}

/// INVALID_ARGUMENT with a `google.rpc.BadRequest` that lists each field and its cause.
pub fn invalid_fields(violations: impl IntoIterator<Item = (String, String)>) -> Status {
    let violations: Vec<_> = violations.into_iter().take(MOST_VIOLATIONS).collect();
    let share = ALL_CAUSES / violations.len().max(1);
    let violations: Vec<_> = violations
        .into_iter()
        .map(|(field, cause)| FieldViolation::new(shorten(field), cut(cause, share)))
        .collect();
    let summary: Vec<_> =
        violations.iter().map(|each| format!("{}: {}", each.field, each.description)).collect();
    Status::with_error_details(
        Code::InvalidArgument,
        summary.join("; "),
        ErrorDetails::with_bad_request(violations),
    )
}

/// FAILED_PRECONDITION with a `google.rpc.PreconditionFailure` about one field.
pub fn unmet(field: &str, cause: impl Into<String>) -> Status {
    let cause = cause.into();
    let details = ErrorDetails::with_precondition_failure_violation("STATE", field, &cause);
    Status::with_error_details(Code::FailedPrecondition, cause, details)
}

/// NOT_FOUND with a `google.rpc.ResourceInfo`.
pub fn not_found(kind: &str, name: impl ToString) -> Status {
    let name = shorten(name.to_string());
    let details = ErrorDetails::with_resource_info(kind, &name, "", "");
    Status::with_error_details(Code::NotFound, format!("{kind} {name} not found"), details)
}

/// One line for people: the message, and for a transport failure its root cause.
pub fn describe(status: &Status) -> String {
    let message =
        if status.message().is_empty() { status.code().description() } else { status.message() };
    match iter::successors(status.source(), |&error| error.source()).last().map(ToString::to_string)
    {
        Some(root) if !message.contains(&root) => format!("{message}: {root}"),
        _ => message.to_owned(),
    }
}

fn shorten(text: String) -> String {
    cut(text, LONGEST_TEXT)
}

/// Keeps at most `longest` bytes, and shows that there were more.
pub fn cut(mut text: String, longest: usize) -> String {
    if text.len() > longest {
        text.truncate(text.floor_char_boundary(longest));
        text.push_str("...");
    }
    text
}
