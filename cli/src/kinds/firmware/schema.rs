//! What BIOS settings may be, shown as FirmwareSchemas.

use std::rc::Rc;

use anyhow::Result;
use rackwright_manifests::metal3::firmware::schema_from_proto;
use rackwright_mesh::Role;
use rackwright_proto::firmware::v1::BiosSchema;
use rackwright_proto::hardware::v1::BiosAttribute;
use rackwright_proto::meta::v1::Metadata;
use serde_json::Value;

use crate::kinds::Column::Always;
use crate::kinds::verbs::Service;
use crate::kinds::words::plain_word;
use crate::kinds::{Kind, Object, metadata_of};
use crate::output::Sheet;

pub static FIRMWARE_SCHEMA: Kind = Kind {
    name: "firmwareschema.metal3.io",
    aliases: &["firmwareschema", "firmwareschemas"],
    group: "metal3.io",
    service: Role::Firmware,
    columns: &[Always("VENDOR"), Always("MODEL"), Always("SETTINGS")],
    widest: |_| String::new(),
    states: Vec::new,
    conditions: &[],
    verbs: &Service::<BiosSchema>(|schema| Some(Rc::new(schema))),
};

impl Object for BiosSchema {
    fn metadata(&self) -> &Metadata {
        metadata_of(self)
    }

    fn manifest(&self) -> Result<Value> {
        Ok(serde_json::to_value(schema_from_proto(self))?)
    }

    fn cells(&self) -> Vec<String> {
        vec![self.vendor.clone(), self.model.clone(), self.attributes.len().to_string()]
    }

    fn describe(&self, sheet: &mut Sheet) -> Result<()> {
        let rows = self.attributes.iter().map(|(name, it)| {
            let traits = [(it.read_only(), "read-only"), (it.unique(), "unique")].into_iter();
            let traits: Vec<_> = traits.filter_map(|(has, word)| has.then_some(word)).collect();
            let kind = plain_word(it.r#type().as_str_name(), "ATTRIBUTE_TYPE_");
            [name.clone(), kind, traits.join(","), allowed(it)]
        });
        sheet.field("Vendor", &self.vendor).field("Model", &self.model);
        sheet.table("Settings", ["SETTING", "TYPE", "TRAITS", "ALLOWED"], rows);
        Ok(())
    }
}

fn allowed(attribute: &BiosAttribute) -> String {
    let range = |least: Option<i64>, most: Option<i64>, unit: &str| match (least, most) {
        (None, None) => None,
        (Some(least), None) => Some(format!("at least {least}{unit}")),
        (None, Some(most)) => Some(format!("at most {most}{unit}")),
        (Some(least), Some(most)) => Some(format!("{least} to {most}{unit}")),
    };
    range(attribute.lower_bound, attribute.upper_bound, "")
        .or_else(|| range(attribute.min_length, attribute.max_length, " characters"))
        .filter(|_| attribute.allowable_values.is_empty())
        .unwrap_or_else(|| attribute.allowable_values.join(", "))
}
