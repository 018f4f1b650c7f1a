//! Secrets.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::Secret;
use rackwright_proto::inventory::v1 as api;
use rackwright_proto::meta::v1::Origin;

use super::{metadata_rules, metadata_to_proto};
use crate::Problem;

/// The most that one Secret, and so a host's user data, may hold.
pub const MAX_SECRET_BYTES: usize = 1 << 20;

crate::schema::checked!(Secret);

/// Checks a Secret's metadata, keys and size.
pub fn admit_secret(secret: &Secret) -> Vec<Problem> {
    let mut problems = metadata_rules(&secret.metadata);
    let values = values(secret);
    let field = |key: &str| match &secret.string_data {
        Some(plain) if plain.contains_key(key) => "stringData",
        _ => "data",
    };
    for key in values.keys() {
        // `{password:abc}` is one key, so what follows a stray character may be a value.
        let valid_start = key.split(|c| !is_key_character(c)).next().unwrap_or_default();
        if valid_start != *key
            || matches!(key.len(), 0 | 254..)
            || *key == "."
            || key.starts_with("..")
        {
            let message = format!(
                "the key that begins {valid_start:?} must be 1 to 253 letters, digits, '-', '_' \
                 and '.', and not begin with \"..\""
            );
            problems.push(Problem::new(field(key), message));
        }
    }
    let size: usize = values.values().map(|value| value.len()).sum();
    let largest = values.iter().max_by_key(|(_, value)| value.len());
    if let Some((key, _)) = largest.filter(|_| size > MAX_SECRET_BYTES) {
        let limit = MAX_SECRET_BYTES >> 20;
        let message = format!(
            "{size} bytes is over the limit of {limit} MiB for user data and other Secrets"
        );
        problems.push(Problem::new(field(key), message));
    }
    problems
}

fn is_key_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || "-_.".contains(c)
}

/// The Secret for the API, without its annotations, into which tools copy values.
pub fn secret_to_proto(secret: &Secret, origin: Origin) -> api::Secret {
    let mut metadata = metadata_to_proto(&secret.metadata, origin);
    metadata.annotations.clear();
    let version = secret.metadata.resource_version.clone().filter(|_| origin == Origin::Kubernetes);
    api::Secret {
        metadata: Some(metadata),
        data: values(secret).into_iter().map(|(key, value)| (key.into(), value.into())).collect(),
        version: version.unwrap_or_default(),
        rotation: None,
    }
}

/// `data`, overlaid with `stringData`.
fn values(secret: &Secret) -> BTreeMap<&str, &[u8]> {
    let encoded = secret.data.iter().flatten().map(|(key, value)| (&**key, &*value.0));
    let plain = secret.string_data.iter().flatten().map(|(key, value)| (&**key, value.as_bytes()));
    let mut values = BTreeMap::new();
    values.extend(encoded.chain(plain));
    values
}
