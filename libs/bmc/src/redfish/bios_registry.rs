//! The attribute registry, which says what each BIOS setting may be.

use std::collections::BTreeMap;

use rackwright_proto::hardware::v1::{AttributeType, BiosAttribute};
use serde_json::Value;

use super::bios::as_text;
use super::resource::{Json, Resource, last_segment};
use super::system::System;
use crate::error::Error;

impl System {
    /// The registry's entries by name. Empty if the BMC plainly has none.
    pub async fn bios_registry(&self) -> Result<BTreeMap<String, BiosAttribute>, Error> {
        let system = self.known().await?;
        let Some(bios) = self.bios(&system).await? else {
            return Ok(BTreeMap::new());
        };
        for path in self.registry_files(&bios).await? {
            let Some(file) = self.account().find(&path).await? else { continue };
            let Some(registry) = self.find(location(&file)).await? else { continue };
            let entries = registry["RegistryEntries"]["Attributes"].items();
            if !entries.is_empty() {
                return Ok(describe(entries, &bios["Attributes"]));
            }
        }
        Ok(BTreeMap::new())
    }

    /// The files that may hold the registry, the likeliest first. The version in a file's name is
    /// often not the one that `Bios` gives, and NVIDIA's `Bios` gives no name at all.
    async fn registry_files(&self, bios: &Resource) -> Result<Vec<String>, Error> {
        let session = self.account().session().await?;
        let Some(link) = &session.registries else { return Ok(Vec::new()) };
        let paths = match self.account().member_paths(link).await {
            Err(error) if error.is_absence() => return Ok(Vec::new()),
            paths => paths?,
        };
        let wanted = bios["AttributeRegistry"].label().to_ascii_lowercase();
        let rank = |path: &str| {
            let name = last_segment(path).to_ascii_lowercase();
            let same_stem = name.split('.').next() == wanted.split('.').next();
            [name == wanted, same_stem, name.starts_with("biosattributeregistry")]
                .iter()
                .position(|is| *is)
        };
        let mut ranked: Vec<_> =
            paths.into_iter().filter_map(|path| Some((rank(&path)?, path))).collect();
        ranked.sort_by_key(|(rank, _)| *rank);
        Ok(ranked.into_iter().map(|(_, path)| path).collect())
    }
}

/// Where the BMC itself has the registry, in English if there is a choice.
fn location(file: &Resource) -> Option<&str> {
    let local = file["Location"].items().iter().filter_map(|location| {
        let uri = &location["Uri"];
        let is_english = location["Language"].text().is_some_and(|it| it.starts_with("en"));
        Some((is_english, uri.text().or(uri["extref"].text())?))
    });
    local.min_by_key(|(is_english, _)| !is_english).map(|(_, uri)| uri)
}

fn describe(entries: &[Value], in_effect: &Value) -> BTreeMap<String, BiosAttribute> {
    // Supermicro numbers its values in `ValueName`, yet shows and takes only their display names.
    let matching = |key: &str| {
        let lists_its_value = |entry: &&Value| {
            let value = &in_effect[entry["AttributeName"].as_str().unwrap_or_default()];
            !value.is_null() && entry["Value"].items().iter().any(|choice| choice[key] == *value)
        };
        entries.iter().filter(lists_its_value).count()
    };
    let mut keys = ["ValueName", "ValueDisplayName"];
    if matching(keys[1]) > matching(keys[0]) {
        keys.reverse();
    }
    let mut attributes = BTreeMap::new();
    for entry in entries {
        if let Some(name) = entry["AttributeName"].as_str() {
            // Of two entries with one name, Ironic too takes the first.
            attributes.entry(name.to_owned()).or_insert_with(|| attribute(entry, keys));
        }
    }
    attributes
}

fn attribute(entry: &Value, value_keys: [&str; 2]) -> BiosAttribute {
    let kind = match entry["Type"].text() {
        Some("Enumeration") => AttributeType::Enumeration,
        Some("String") => AttributeType::String,
        Some("Integer") => AttributeType::Integer,
        Some("Boolean") => AttributeType::Boolean,
        Some("Password") => AttributeType::Password,
        _ => AttributeType::Unspecified,
    };
    let name = |choice: &Value| {
        value_keys.iter().map(|key| as_text(&choice[key])).find(|name| !name.is_empty())
    };
    // Dell has bounds of 2^64 - 1, which the cast saturates.
    let number = |key: &str| entry[key].as_i64().or(entry[key].as_f64().map(|large| large as i64));
    BiosAttribute {
        r#type: kind.into(),
        allowable_values: entry["Value"].items().iter().filter_map(name).collect(),
        lower_bound: number("LowerBound"),
        upper_bound: number("UpperBound"),
        min_length: number("MinLength"),
        max_length: number("MaxLength"),
        read_only: entry["ReadOnly"].flag(),
        unique: entry["IsSystemUniqueProperty"].flag(),
    }
}
