//! The schema that a chart may have for its values.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use super::pattern;

pub const FILE: &str = "values.schema.json";

/// Whether helm can check values against it without reading a URL or a file.
pub fn is_self_contained(schema: &[u8]) -> bool {
    serde_json::from_slice(schema).is_ok_and(|schema| !refers_outward(&schema))
}

fn refers_outward(schema: &Value) -> bool {
    static BUILT_IN: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"^https?://json-schema\.org/(draft-0[467]/|draft/(2019-09|2020-12)/)?schema#?$")
    });
    match schema {
        Value::Array(items) => items.iter().any(refers_outward),
        Value::Object(fields) => fields.iter().any(|(key, value)| match (key.as_str(), value) {
            ("$ref" | "$dynamicRef" | "$recursiveRef", Value::String(to)) => !to.starts_with('#'),
            ("$schema", Value::String(dialect)) => !BUILT_IN.is_match(dialect),
            _ => refers_outward(value),
        }),
        _ => false,
    }
}

/// The schema with room for these keys, if it forbids those that it does not know. Otherwise a
/// strict chart would refuse the runtime values.
pub fn admit(schema: &[u8], keys: &[String]) -> Option<Vec<u8>> {
    let mut schema: Value = serde_json::from_slice(schema).ok()?;
    let top = schema["$ref"].as_str().and_then(|to| to.strip_prefix('#')).unwrap_or("").to_owned();
    let top = schema.pointer_mut(&top)?.as_object_mut()?;
    top.get("additionalProperties").or(top.get("unevaluatedProperties"))?;
    let known = top.entry("properties").or_insert(json!({})).as_object_mut()?;
    known.extend(keys.iter().map(|key| (key.clone(), json!({}))));
    Some(schema.to_string().into_bytes())
}
