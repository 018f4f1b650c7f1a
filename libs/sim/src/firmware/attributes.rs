//! The BIOS settings that there are. A rack has one copy; a server keeps only what differs.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use serde_json::{Map, Value, json};

use crate::redfish::Refusal;

/// What every BIOS shows as `SHA256SetupPassword`, for tests that it goes no further.
pub const BIOS_PASSWORD_HASH: &str =
    "5157a7ed5157a7ed0123456789abcdef0123456789abcdef5157a7ed5157a7ed";

const SWITCH: Kind = Kind::Enumeration(&["Enabled", "Disabled"]);
const READ_ONLY: &[&str] = &["L2Cache", "SysPassword", "SetupPassword"];

enum Kind {
    Enumeration(&'static [&'static str]),
    Integer(RangeInclusive<i64>),
    String { max_length: usize },
    Boolean,
    Password,
}

pub(crate) struct Catalog {
    kinds: BTreeMap<String, Kind>,
    pub defaults: Map<String, Value>,
}

impl Catalog {
    /// The named settings, and numbered ones until there are `size`.
    pub fn new(size: usize) -> Self {
        let profiles = Kind::Enumeration(&["Balanced", "Performance", "PowerSaving"]);
        let named = [
            ("AssetTag", Kind::String { max_length: 20 }, json!("")),
            ("BootMode", Kind::Enumeration(&["Uefi", "Bios"]), json!("Uefi")),
            ("L2Cache", Kind::String { max_length: 20 }, json!("8x1 MB")),
            ("LogicalProc", SWITCH, json!("Enabled")),
            ("NetworkBootRetryCount", Kind::Integer(0..=20), json!(3)),
            ("ProcVirtualization", SWITCH, json!("Enabled")),
            ("QuietBoot", Kind::Boolean, json!(true)),
            ("SHA256SetupPassword", Kind::String { max_length: 64 }, json!(BIOS_PASSWORD_HASH)),
            ("SetupPassword", Kind::Password, Value::Null),
            ("SriovGlobalEnable", SWITCH, json!("Disabled")),
            ("SysPassword", Kind::Password, Value::Null),
            ("SysProfile", profiles, json!("Balanced")),
        ];
        let numbered = (named.len()..size).map(|number| {
            let (kind, default) = match number % 10 {
                0 => (Kind::Integer(0..=65535), json!(number)),
                1 => (Kind::String { max_length: 64 }, json!(format!("Text {number}"))),
                _ => (SWITCH, json!("Disabled")),
            };
            (format!("PlatformOption{number:04}"), kind, default)
        });
        let named = named.map(|(name, kind, default)| (name.to_owned(), kind, default));
        let (kinds, defaults) = (named.into_iter().chain(numbered))
            .map(|(name, kind, default)| ((name.clone(), kind), (name, default)))
            .unzip();
        Self { kinds, defaults }
    }

    pub fn check(&self, name: &str, value: &Value) -> Result<(), Refusal> {
        let property = format!("Attributes/{name}");
        let fits = match self.kinds.get(name) {
            None => return Err(Refusal::unknown_property(&property)),
            Some(_) if READ_ONLY.contains(&name) => return Err(Refusal::read_only(&property)),
            Some(Kind::Enumeration(choices)) => choices.iter().any(|choice| value == choice),
            Some(Kind::Integer(range)) => value.as_i64().is_some_and(|n| range.contains(&n)),
            Some(Kind::String { max_length }) => {
                value.as_str().is_some_and(|text| text.chars().count() <= *max_length)
            }
            Some(Kind::Boolean) => value.is_boolean(),
            Some(Kind::Password) => value.is_string(),
        };
        if fits { Ok(()) } else { Err(Refusal::bad_value(&property, value)) }
    }

    /// As an attribute registry lists them.
    pub fn registry_entries(&self) -> Vec<Value> {
        let entry = |(name, kind): (&String, &Kind)| {
            let mut entry = match kind {
                Kind::Enumeration(choices) => {
                    let values = choices.iter().map(|choice| json!({"ValueName": choice}));
                    json!({"Type": "Enumeration", "Value": values.collect::<Value>()})
                }
                Kind::Integer(range) => {
                    json!({"Type": "Integer", "LowerBound": range.start(), "UpperBound": range.end()})
                }
                Kind::String { max_length } => {
                    json!({"Type": "String", "MinLength": 0, "MaxLength": max_length})
                }
                Kind::Boolean => json!({"Type": "Boolean"}),
                Kind::Password => json!({"Type": "Password", "MinLength": 0, "MaxLength": 32}),
            };
            entry["AttributeName"] = name.as_str().into();
            entry["ReadOnly"] = READ_ONLY.contains(&name.as_str()).into();
            entry["IsSystemUniqueProperty"] = (name == "AssetTag").into();
            entry
        };
        self.kinds.iter().map(entry).collect()
    }
}
