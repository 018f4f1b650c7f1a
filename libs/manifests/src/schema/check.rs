//! Holds a value to a schema, as an API server would.

use std::collections::BTreeMap;

use k8s_openapi::ByteString;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time};
use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};

use super::structural;
use crate::error::{Problem, child_path};
use crate::typo::suggestion;

/// How much of a schema is enforced.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Strictness {
    /// Values have the right types. Unknown fields are dropped.
    Types,
    /// Also, no field is unknown.
    Fields,
    /// Also, required fields, enums, patterns and bounds.
    Values,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Schema {
    r#type: Type,
    #[serde(rename = "x-kubernetes-int-or-string")]
    int_or_string: bool,
    /// Our own mark, which no CRD keeps.
    #[serde(rename = "x-scalar")]
    scalar: bool,
    format: String,
    properties: BTreeMap<String, Schema>,
    additional_properties: Option<Box<Schema>>,
    items: Option<Box<Schema>>,
    required: Vec<String>,
    r#enum: Vec<Value>,
    #[serde(deserialize_with = "compile")]
    pattern: Option<Regex>,
    minimum: Option<f64>,
    maximum: Option<f64>,
    min_length: Option<usize>,
    max_length: Option<usize>,
    min_items: Option<usize>,
    max_items: Option<usize>,
    min_properties: Option<usize>,
}

#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Type {
    #[default]
    Object,
    Array,
    String,
    Integer,
    Number,
    Boolean,
}

fn compile<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Regex>, D::Error> {
    Regex::new(&String::deserialize(deserializer)?).map(Some).map_err(serde::de::Error::custom)
}

impl Schema {
    pub fn of<T: JsonSchema>() -> Self {
        Self::from_root(structural::<T>())
    }

    pub fn from_root(mut schema: Value) -> Self {
        // A CRD may not describe `metadata`, but the API server checks it all the same.
        if let Some(metadata) = schema.pointer_mut("/properties/metadata") {
            *metadata = structural::<ObjectMeta>();
        }
        Self::deserialize(schema).expect("the crate's own types have structural schemas")
    }

    /// Reports what is wrong with `value`, and prunes what its type could not hold.
    pub fn conform(&self, value: &mut Value, strictness: Strictness) -> Vec<Problem> {
        let mut problems = Vec::new();
        self.keep(value, "", strictness, &mut problems);
        problems
    }

    /// Reports the rules that a typed object breaks.
    pub fn check(&self, object: &impl Serialize) -> Vec<Problem> {
        match serde_json::to_value(object) {
            Ok(mut value) => self.conform(&mut value, Strictness::Values),
            Err(error) => vec![Problem::new("", error.to_string())],
        }
    }

    /// Whether `value` has the right type, once pruned.
    fn keep(&self, value: &mut Value, at: &str, how: Strictness, out: &mut Vec<Problem>) -> bool {
        if let Err(message) = self.check_type(value) {
            out.push(Problem::new(at, message));
            return false;
        }
        if how == Strictness::Values {
            out.extend(self.check_value(value).err().map(|message| Problem::new(at, message)));
        }
        match (value, &self.items, &self.additional_properties) {
            (Value::Array(items), Some(schema), _) => {
                let mut index = 0;
                items.retain_mut(|item| {
                    index += 1;
                    schema.keep(item, &format!("{at}[{}]", index - 1), how, out)
                });
            }
            (Value::Object(entries), _, Some(schema)) => entries.retain(|key, entry| {
                // An annotation with nothing after its colon is present, and empty.
                if entry.is_null() {
                    *entry = "".into();
                }
                schema.keep(entry, &format!("{at}[{}]", key.escape_debug()), how, out)
            }),
            (Value::Object(fields), ..) if !self.properties.is_empty() => {
                self.keep_fields(fields, at, how, out);
            }
            _ => {}
        }
        true
    }

    fn keep_fields(
        &self,
        fields: &mut Map<String, Value>,
        at: &str,
        how: Strictness,
        out: &mut Vec<Problem>,
    ) {
        if how == Strictness::Values {
            let absent = |name: &&String| fields.get(*name).is_none_or(Value::is_null);
            for name in self.required.iter().filter(absent) {
                out.push(Problem::new(child_path(at, name), "is required"));
            }
        }
        fields.retain(|name, value| {
            let path = child_path(at, name);
            let Some(schema) = self.properties.get(name) else {
                if how >= Strictness::Fields {
                    let hint = suggestion(name, self.properties.keys().map(String::as_str));
                    out.push(Problem::new(path, format!("unknown field{hint}")));
                }
                return false;
            };
            // An API server sets aside the status of a manifest before it checks values.
            let how = if path == "status" { how.min(Strictness::Fields) } else { how };
            !value.is_null() && schema.keep(value, &path, how, out)
        });
    }

    /// Quotes no value, as it may be a Secret's.
    fn check_type(&self, value: &mut Value) -> Result<(), &'static str> {
        if self.int_or_string {
            let fits = value.is_i64() || value.is_string();
            return fits.then_some(()).ok_or("must be a whole number, or a percentage such as 10%");
        }
        if self.scalar {
            let fits = value.is_i64() || value.is_string() || value.is_boolean();
            let message = "must be text, a whole number, true or false; put it in quotes";
            return fits.then_some(()).ok_or(message);
        }
        match (self.r#type, &mut *value) {
            (Type::String, Value::String(text)) => match self.format.as_str() {
                "byte" => {
                    text.retain(|c| !c.is_ascii_whitespace());
                    let message = "is not base64; plain text belongs under stringData";
                    ByteString::deserialize(&*value).map(drop).map_err(|_| message)
                }
                "date-time" => {
                    let message = "must be a time such as 2026-01-31T12:00:00Z";
                    Time::deserialize(&*value).map(drop).map_err(|_| message)
                }
                _ => Ok(()),
            },
            (Type::String, Value::Number(_)) => {
                Err("must be a string, but reads as a number; put it in quotes")
            }
            (Type::String, Value::Bool(_)) => {
                Err("must be a string, but reads as true or false; put it in quotes")
            }
            (Type::String, Value::Object(_)) => {
                Err("must be a string, but reads as a mapping; put it in quotes")
            }
            (Type::String, _) => Err("must be a string"),
            (Type::Integer, Value::Number(number)) if number.is_i64() => Ok(()),
            (Type::Integer, _) => Err("must be a whole number of at most 64 bits, without quotes"),
            (Type::Number, Value::Number(_))
            | (Type::Boolean, Value::Bool(_))
            | (Type::Array, Value::Array(_))
            | (Type::Object, Value::Object(_)) => Ok(()),
            (Type::Number, _) => Err("must be a number, without quotes"),
            (Type::Boolean, _) => Err("must be true or false, without quotes"),
            (Type::Array, _) => Err("must be a list"),
            (Type::Object, _) => Err("must be a mapping"),
        }
    }

    fn check_value(&self, value: &Value) -> Result<(), String> {
        if !self.r#enum.is_empty() && !self.r#enum.contains(value) {
            let words: Vec<String> = self.r#enum.iter().map(Value::to_string).collect();
            return Err(format!("must be one of {}", words.join(", ")));
        }
        match value {
            Value::String(text) => match &self.pattern {
                Some(pattern) if !pattern.is_match(text) => Err(format!("must match {pattern}")),
                _ => within(text.chars().count(), self.min_length, self.max_length)
                    .map_err(|bound| format!("must have {bound} characters")),
            },
            Value::Array(items) => within(items.len(), self.min_items, self.max_items)
                .map_err(|bound| format!("must have {bound} entries")),
            Value::Object(fields) => within(fields.len(), self.min_properties, None)
                .map_err(|bound| format!("must have {bound} of its fields")),
            Value::Number(number) => {
                within(number.as_f64().unwrap_or_default(), self.minimum, self.maximum)
                    .map_err(|bound| format!("must be {bound}"))
            }
            _ => Ok(()),
        }
    }
}

fn within<N: PartialOrd + std::fmt::Display>(
    number: N,
    least: Option<N>,
    most: Option<N>,
) -> Result<(), String> {
    match (least, most) {
        (Some(least), _) if number < least => Err(format!("at least {least}")),
        (_, Some(most)) if number > most => Err(format!("at most {most}")),
        _ => Ok(()),
    }
}
