//! When firmware may change, shown as HostUpdatePolicies.

use std::rc::Rc;

use anyhow::Result;
use rackwright_manifests::metal3::firmware::update_policy_from_proto;
use rackwright_mesh::Role;
use rackwright_proto::firmware::v1::{Moment, UpdatePolicy};
use rackwright_proto::meta::v1::Metadata;
use serde_json::Value;

use crate::kinds::Column::Always;
use crate::kinds::verbs::Service;
use crate::kinds::{Kind, Object, metadata_of};
use crate::output::Sheet;

pub static UPDATE_POLICY: Kind = Kind {
    name: "hostupdatepolicy.metal3.io",
    aliases: &["hostupdatepolicy", "hostupdatepolicies"],
    group: "metal3.io",
    service: Role::Firmware,
    columns: &[Always("SETTINGS"), Always("UPDATES")],
    widest: |_| word(Moment::OnPreparing).into(),
    states: Vec::new,
    conditions: &[],
    verbs: &Service::<UpdatePolicy>(|policy| Some(Rc::new(policy))),
};

fn word(moment: Moment) -> &'static str {
    match moment {
        Moment::Unspecified | Moment::OnPreparing => "onPreparing",
        Moment::OnReboot => "onReboot",
    }
}

impl Object for UpdatePolicy {
    fn metadata(&self) -> &Metadata {
        metadata_of(self)
    }

    fn manifest(&self) -> Result<Value> {
        Ok(serde_json::to_value(update_policy_from_proto(self))?)
    }

    fn cells(&self) -> Vec<String> {
        let spec = self.spec.unwrap_or_default();
        vec![word(spec.settings()).into(), word(spec.updates()).into()]
    }

    fn describe(&self, sheet: &mut Sheet) -> Result<()> {
        let spec = self.spec.unwrap_or_default();
        sheet.field("BIOS settings", word(spec.settings()));
        sheet.field("Firmware updates", word(spec.updates()));
        Ok(())
    }
}
