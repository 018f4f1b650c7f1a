//! What only the reader can check of BIOS settings: how they were typed, and how they fit a schema
//! that was read along with them.

use std::collections::HashMap;

use serde_json::Value;

use super::scalar;
use super::tree::{Content, Node};
use crate::metal3::firmware::{setting_path, settings_rules_under};
use crate::{Document, Error, Manifest, Problem};

/// The values that kubectl would refuse, drop or send as other text. None is quoted, as it may be
/// a password.
pub(super) fn mistyped(object: &Node) -> Vec<Problem> {
    let settings = object.get("spec").and_then(|spec| spec.get("settings"));
    let Some(Content::Mapping(settings)) = settings.map(|node| &node.content) else {
        return Vec::new();
    };
    let problems = settings.entries.iter().filter_map(|(name, entry)| {
        let message = match &entry.value.content {
            Content::Text(_) => return None,
            Content::Plain(text) => match scalar::resolve(text) {
                Value::Null => "has no value; put the value in quotes, even an empty one",
                Value::Bool(_) => "reads as true or false, which is not text; put it in quotes",
                Value::Number(number) if !number.is_i64() || number.to_string() != **text => {
                    "reads as a number that would not be sent as it is written; put it in quotes"
                }
                _ => return None,
            },
            Content::List(_) | Content::Mapping(_) => "must be text or a whole number",
        };
        Some(Problem::new(setting_path(name), message))
    });
    problems.collect()
}

/// The settings that do not fit the schema which their status names, if that is among `documents`.
pub(super) fn unfit(documents: &[Document]) -> Vec<Error> {
    let schemas: HashMap<_, _> = documents
        .iter()
        .filter_map(|Document { object, manifest, .. }| match manifest {
            Manifest::FirmwareSchema(schema) => Some(((&object.namespace, &object.name), schema)),
            _ => None,
        })
        .collect();
    let mut errors = Vec::new();
    for document in documents {
        if let Manifest::FirmwareSettings(settings) = &document.manifest
            && let Some(named) = settings.status.as_ref().and_then(|status| status.schema.as_ref())
            && let Some(schema) = schemas.get(&(&named.namespace, &named.name))
        {
            let problems = settings_rules_under(settings, schema);
            errors.extend(problems.into_iter().map(|problem| document.error(problem)));
        }
    }
    errors
}
