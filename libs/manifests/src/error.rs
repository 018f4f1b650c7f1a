//! What is wrong with a manifest, and where.

use std::collections::HashSet;
use std::fmt;

use crate::ObjectName;

/// Something wrong with one field of an object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    /// As a manifest spells it, such as `spec.taints[0].key` or `metadata.labels[rack]`. Empty for
    /// the whole object.
    pub field: String,
    /// Never quotes a Secret's value.
    pub message: String,
}

impl Problem {
    pub(crate) fn new(field: impl Into<String>, message: impl Into<String>) -> Self {
        Self { field: field.into(), message: message.into() }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.field.is_empty() {
            write!(f, "{}: ", self.field)?;
        }
        f.write_str(&self.message)
    }
}

/// A [`Problem`] and where it was read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    pub file: String,
    pub line: Option<usize>,
    pub object: Option<ObjectName>,
    pub problem: Problem,
}

impl Error {
    pub(crate) fn in_file(file: impl fmt::Display, message: impl fmt::Display) -> Self {
        let problem = Problem::new("", message.to_string());
        Self { file: file.to_string(), line: None, object: None, problem }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.file)?;
        if let Some(line) = self.line {
            write!(f, ":{line}")?;
        }
        if let Some(object) = &self.object {
            write!(f, ": {object}")?;
        }
        write!(f, ": {}", self.problem)
    }
}

impl std::error::Error for Error {}

/// Everything that is wrong with some manifests. Displays as one error a line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Errors(pub Vec<Error>);

impl fmt::Display for Errors {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lines: Vec<String> = self.0.iter().map(Error::to_string).collect();
        f.write_str(&lines.join("\n"))
    }
}

impl std::error::Error for Errors {}

/// Where two layers of rules overlap, the first one speaks.
pub(crate) fn once_per_field(mut first: Vec<Problem>, mut second: Vec<Problem>) -> Vec<Problem> {
    let reported: HashSet<&str> = first.iter().map(|p| &*p.field).collect();
    second.retain(|problem| !reported.contains(&*problem.field));
    first.append(&mut second);
    first
}

/// The path of the property `name` of the object at `parent`.
pub(crate) fn child_path(parent: &str, name: &str) -> String {
    let name = name.escape_debug();
    if parent.is_empty() { name.to_string() } else { format!("{parent}.{name}") }
}

/// A field of the API as manifests usually spell it.
pub(crate) fn camel_case(field: &str) -> String {
    let mut words = field.split('_');
    let mut camel = words.next().unwrap_or_default().to_owned();
    for word in words {
        let mut letters = word.chars();
        camel.extend(letters.next().map(|first| first.to_ascii_uppercase()));
        camel.extend(letters);
    }
    camel
}
