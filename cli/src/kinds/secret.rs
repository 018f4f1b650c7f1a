//! Secrets. The service returns their keys, and never a value.

use std::rc::Rc;

use anyhow::Result;
use rackwright_mesh::Role;
use rackwright_proto::inventory::v1::Secret;
use rackwright_proto::meta::v1::Metadata;
use serde_json::{Value, json};

use super::Column::{Always, Wide};
use super::verbs::Service;
use super::{Kind, Object, metadata_of, plain_metadata};
use crate::output::Sheet;

/// Lists the keys of a printed Secret. `apply` refuses such a Secret, which would empty the real one.
pub const WITHHELD_ANNOTATION: &str = "rackwright.io/withheld-keys";

pub static SECRET: Kind = Kind {
    name: "secret",
    aliases: &["secret", "secrets"],
    group: "",
    service: Role::Inventory,
    columns: &[Always("KEYS"), Wide("VERSION")],
    widest: |_| String::new(),
    states: Vec::new,
    conditions: &[],
    verbs: &Service::<Secret>(|secret| Some(Rc::new(secret))),
};

fn keys(secret: &Secret) -> String {
    secret.data.keys().map(String::as_str).collect::<Vec<_>>().join(",")
}

impl Object for Secret {
    fn metadata(&self) -> &Metadata {
        metadata_of(self)
    }

    fn manifest(&self) -> Result<Value> {
        let mut metadata = plain_metadata(metadata_of(self));
        metadata["annotations"] = json!({ WITHHELD_ANNOTATION: keys(self) });
        Ok(json!({ "apiVersion": "v1", "kind": "Secret", "metadata": metadata }))
    }

    fn cells(&self) -> Vec<String> {
        vec![keys(self), self.version.clone()]
    }

    fn describe(&self, sheet: &mut Sheet) -> Result<()> {
        sheet.field("Version", &self.version).field("Keys", keys(self));
        Ok(())
    }
}
