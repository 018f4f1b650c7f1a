//! The log of a subject that asks for one.

use std::collections::HashSet;
use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use regex::Regex;
use serde_json::Value;

use super::job::Variant;
use super::{Subject, pattern};
use crate::cluster::text;
use crate::desired::{Desired, Wanted};

const HIDDEN: &str = "(hidden)";
const SECRET_FIELDS: [&str; 2] = ["data", "stringData"];
/// A shorter string is part of a Secret by chance.
const SHORTEST_PART: usize = 6;

pub fn log(subject: &Subject, variants: &[Variant], desired: &Desired) {
    let secrets = Secrets::of(desired);
    for variant in variants {
        let values = secrets.hide_in_values(&variant.values.tree);
        tracing::info!(
            subject = subject.id,
            variant = variant.name,
            values,
            "rendered with values"
        );
    }
    let mut logged = HashSet::new();
    for object in desired.objects().filter(|object| logged.insert(&object.id)) {
        tracing::info!(subject = subject.id, manifest = shown(object), "rendered an object");
    }
}

/// All that the Secrets of a chart hold, as written and decoded.
pub struct Secrets(Vec<String>);

impl Secrets {
    pub fn of(desired: &Desired) -> Self {
        let mut all = Vec::new();
        for secret in desired.objects().filter(|object| object.id.kind.is("", "Secret")) {
            let maps = SECRET_FIELDS.iter().filter_map(|field| secret.body[field].as_object());
            for written in maps.flat_map(|map| map.values()).map(text) {
                let decoded = BASE64_STANDARD.decode(written).unwrap_or_default();
                all.extend([written.to_owned(), String::from_utf8_lossy(&decoded).into_owned()]);
            }
        }
        all.retain(|secret| !secret.is_empty());
        Self(all)
    }

    /// The values, without those that went into a Secret.
    pub fn hide_in_values(&self, values: &Value) -> String {
        let mut values = values.clone();
        self.hide(&mut values);
        without_logins(&values)
    }

    fn hide(&self, value: &mut Value) {
        let own = match value {
            Value::Object(fields) => return fields.values_mut().for_each(|it| self.hide(it)),
            Value::Array(items) => return items.iter_mut().for_each(|it| self.hide(it)),
            Value::String(own) => own.trim().to_owned(),
            Value::Number(own) => own.to_string(),
            Value::Null | Value::Bool(_) => return,
        };
        let holds = |it: &String| *it == own || (own.len() >= SHORTEST_PART && it.contains(&own));
        if self.0.iter().any(holds) {
            *value = HIDDEN.into();
        }
    }
}

pub fn shown(object: &Wanted) -> String {
    let mut body = object.body.clone();
    if object.id.kind.is("", "Secret") {
        for field in SECRET_FIELDS {
            if let Some(data) = body.get_mut(field) {
                *data = HIDDEN.into();
            }
        }
    }
    without_logins(&body)
}

/// A proxy's URL, say, may have a password.
fn without_logins(value: &Value) -> String {
    static LOGIN: LazyLock<Regex> = LazyLock::new(|| pattern(r#"://[^/"\s]+@"#));
    LOGIN.replace_all(&value.to_string(), format!("://{HIDDEN}@")).into_owned()
}
