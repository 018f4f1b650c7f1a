//! What `apply` can tell at once of BIOS settings that a host will not take.

use std::collections::BTreeMap;

use anyhow::Result;
use rackwright_manifests::Document;
use rackwright_mesh::Role;
use rackwright_proto::firmware::v1::BiosIntent;
use rackwright_rules::check_setting;

use crate::client::{Bios, Server};
use crate::commands::files::{key, warn};

/// Only warns, as under Kubernetes: a BIOS update may yet make the settings valid.
pub async fn warn_of_refusals(
    server: &Server,
    intents: impl Iterator<Item = (&Document, &BiosIntent)>,
) -> Result<()> {
    let mut schemas = BTreeMap::new();
    for (document, intent) in intents {
        let Some(spec) = &intent.spec else { continue };
        let bios = Bios::of(server, &key(document), &mut schemas).await;
        let bios = bios
            .map_err(|failure| server.explain(Role::Firmware, failure))?
            .filter(|bios| bios.is_read);
        for cause in bios.iter().flat_map(|bios| refusals(&spec.settings, bios)) {
            warn(document, format_args!("{cause}; none of these settings will be sent"));
        }
    }
    Ok(())
}

/// As in Metal3, settings that are all in effect are valid.
fn refusals(wanted: &BTreeMap<String, String>, bios: &Bios) -> Vec<String> {
    if wanted.iter().all(|(name, value)| bios.settings.get(name) == Some(value)) {
        return Vec::new();
    }
    let causes = wanted.iter().filter_map(|(name, value)| match bios.attributes.get(name) {
        _ if !bios.settings.contains_key(name) => {
            Some(format!("{name} is not a setting of this BIOS"))
        }
        attribute => check_setting(name, value, attribute?).err(),
    });
    causes.collect()
}
