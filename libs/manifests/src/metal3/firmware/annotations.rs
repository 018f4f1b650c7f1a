//! The checksums and versions of images, for which Metal3 has no fields.

use std::collections::BTreeMap;

use rackwright_proto::firmware::v1::Update;
use serde_json::Value;

use crate::metal3::keys::{FIRMWARE_CHECKSUMS_ANNOTATION, FIRMWARE_VERSIONS_ANNOTATION};
use crate::typo::suggestion;

/// A misspelt key must not let an image go unchecked.
const PREFIX: &str = "rackwright.io/firmware";

type Field = fn(&mut Update) -> &mut String;

const FIELDS: [(&str, Field); 2] = [
    (FIRMWARE_CHECKSUMS_ANNOTATION, |update| &mut update.checksum),
    (FIRMWARE_VERSIONS_ANNOTATION, |update| &mut update.version),
];

/// Moves the annotations into `updates`. Those that cannot be read stay, and their keys are
/// returned with the cause.
pub(super) fn take(
    annotations: &mut BTreeMap<String, String>,
    updates: &mut [Update],
) -> Vec<(String, String)> {
    let mut unreadable = Vec::new();
    annotations.retain(|key, value| {
        if !key.starts_with(PREFIX) {
            return true;
        }
        let Err(cause) = read(key, value, updates) else { return false };
        unreadable.push((key.clone(), cause));
        true
    });
    unreadable
}

fn read(key: &str, value: &str, updates: &mut [Update]) -> Result<(), String> {
    let Some((_, field)) = FIELDS.iter().find(|(known, _)| *known == key) else {
        return Err(format!("is not known{}", suggestion(key, FIELDS.map(|(known, _)| known))));
    };
    // Serde's own message could quote a URL.
    let texts: BTreeMap<String, String> = serde_json::from_str(value)
        .map_err(|_| r#"must be a JSON object from component to text, such as {"bios": "..."}"#)?;
    for (component, text) in &texts {
        let shown = &component[..component.floor_char_boundary(80)];
        if !updates.iter().any(|update| update.component == *component) {
            return Err(format!("names {shown:?}, which is not in spec.updates"));
        }
        if text.trim().is_empty() {
            return Err(format!("has nothing for {shown:?}"));
        }
    }
    for update in updates {
        *field(update) = texts.get(&update.component).cloned().unwrap_or_default();
    }
    Ok(())
}

/// Undoes [`take`].
pub(super) fn restore(updates: &mut [Update], annotations: &mut BTreeMap<String, String>) {
    for (key, field) in FIELDS {
        let texts: serde_json::Map<_, _> = updates
            .iter_mut()
            .map(|update| (update.component.clone(), Value::from(std::mem::take(field(update)))))
            .filter(|(_, text)| text != "")
            .collect();
        if !texts.is_empty() {
            annotations.insert(key.into(), Value::from(texts).to_string());
        }
    }
}
