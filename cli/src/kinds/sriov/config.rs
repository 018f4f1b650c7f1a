//! The operator config.

use std::rc::Rc;

use anyhow::Result;
use rackwright_manifests::sriov::config_from_proto;
use rackwright_mesh::Role;
use rackwright_proto::meta::v1::Metadata;
use rackwright_proto::network::v1::OperatorConfig;
use serde_json::Value;

use super::{GROUP, labels, or};
use crate::kinds::Column::{Always, Wide};
use crate::kinds::verbs::Service;
use crate::kinds::{Kind, Object, metadata_of};
use crate::output::Sheet;

pub static OPERATOR_CONFIG: Kind = Kind {
    name: "sriovoperatorconfig.sriovnetwork.openshift.io",
    aliases: &["sriovoperatorconfig", "sriovoperatorconfigs"],
    group: GROUP,
    service: Role::Network,
    columns: &[
        Always("NODE-SELECTOR"),
        Always("MODE"),
        Always("DRAIN"),
        Wide("INJECTOR"),
        Wide("WEBHOOK"),
        Always("FEATURE-GATES"),
    ],
    widest: |_| String::new(),
    states: Vec::new,
    conditions: &[],
    verbs: &Service::<OperatorConfig>(|config| Some(Rc::new(config))),
};

impl Object for OperatorConfig {
    fn metadata(&self) -> &Metadata {
        metadata_of(self)
    }

    fn manifest(&self) -> Result<Value> {
        Ok(serde_json::to_value(config_from_proto(self))?)
    }

    fn cells(&self) -> Vec<String> {
        let spec = self.spec.clone().unwrap_or_default();
        let gates = spec.feature_gates.iter().filter(|(_, on)| **on).map(|(name, _)| name.as_str());
        vec![
            labels(&spec.node_selector),
            or(&spec.configuration_mode, "daemon").into(),
            (!spec.disable_drain).to_string(),
            spec.enable_injector.to_string(),
            spec.enable_webhook.to_string(),
            gates.collect::<Vec<_>>().join(","),
        ]
    }

    fn describe(&self, sheet: &mut Sheet) -> Result<()> {
        sheet.tree("Spec", &self.manifest()?["spec"]);
        let Some(status) = &self.status else { return Ok(()) };
        let is_default = self.spec.as_ref().is_none_or(|spec| spec.node_selector.is_empty());
        let direct = if is_default { ", and every direct node" } else { "" };
        sheet.field("Managed nodes", labels(&status.node_selector) + direct);
        let terms: Vec<_> =
            status.device_plugin_terms.iter().map(|it| labels(&it.labels)).collect();
        let plugin = match &terms[..] {
            _ if !status.needs_device_plugin => "not needed, since there is no policy".into(),
            [] => "needed on every managed node".into(),
            terms => format!("needed on those with {}", terms.join(" or ")),
        };
        sheet.field("Device plugin", plugin);
        Ok(())
    }
}
