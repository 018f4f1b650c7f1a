//! Subscriptions to a BMC's events, shown as BMCEventSubscriptions.

use std::rc::Rc;

use anyhow::Result;
use rackwright_manifests::metal3::subscription_from_proto;
use rackwright_mesh::Role;
use rackwright_proto::inventory::v1::Subscription;
use rackwright_proto::meta::v1::Metadata;
use serde_json::Value;

use super::Column::{Always, Wide};
use super::verbs::Service;
use super::words::with_detail;
use super::{Kind, Object, metadata_of};
use crate::output::{Progress, Sheet};

const PENDING: &str = "pending";
const SUBSCRIBED: &str = "subscribed";
const DELETING: &str = "deleting";

pub static SUBSCRIPTION: Kind = Kind {
    name: "bmceventsubscription.metal3.io",
    aliases: &["bmceventsubscription", "bmceventsubscriptions", "bes", "bmcevent"],
    group: "metal3.io",
    service: Role::Inventory,
    columns: &[Always("HOST"), Always("STATE"), Wide("ID"), Always("ERROR")],
    widest: |title| if title == "STATE" { SUBSCRIBED.into() } else { String::new() },
    states: || vec![PENDING, SUBSCRIBED, DELETING],
    conditions: &[],
    verbs: &Service::<Subscription>(|subscription| Some(Rc::new(subscription))),
};

impl Object for Subscription {
    fn metadata(&self) -> &Metadata {
        metadata_of(self)
    }

    fn manifest(&self) -> Result<Value> {
        Ok(serde_json::to_value(subscription_from_proto(self))?)
    }

    fn cells(&self) -> Vec<String> {
        let (spec, status) =
            (self.spec.clone().unwrap_or_default(), self.status.clone().unwrap_or_default());
        vec![spec.host_name, self.state().into(), status.subscription_id, status.error_message]
    }

    fn describe(&self, sheet: &mut Sheet) -> Result<()> {
        let status = self.status.clone().unwrap_or_default();
        sheet.tree("Spec", &self.manifest()?["spec"]).section("Status", |sheet| {
            sheet.field("State", self.state()).field("ID", status.subscription_id);
            sheet.field("Error", status.error_message);
        });
        Ok(())
    }

    fn state(&self) -> &'static str {
        match &self.status {
            _ if metadata_of(self).delete_time.is_some() => DELETING,
            Some(status) if !status.subscription_id.is_empty() => SUBSCRIBED,
            _ => PENDING,
        }
    }

    fn progress(&self) -> Progress {
        let cause = self.status.as_ref().map_or("", |status| &status.error_message);
        Progress { words: with_detail(self.state(), cause), percent: None }
    }
}
