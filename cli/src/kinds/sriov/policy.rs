//! Node policies, and why each has the effect that it has.

use std::rc::Rc;

use anyhow::Result;
use rackwright_manifests::sriov::{policy_from_proto, resource_error};
use rackwright_mesh::Role;
use rackwright_proto::meta::v1::Metadata;
use rackwright_proto::network::v1::{Finding, NodePolicy, NodePolicyStatus};
use serde_json::Value;

use super::{GROUP, labels, or};
use crate::kinds::Column::{Always, Wide};
use crate::kinds::verbs::Service;
use crate::kinds::words::{UNSEEN, with_detail};
use crate::kinds::{Kind, Object, metadata_of};
use crate::output::{Progress, Sheet, count};

pub static NODE_POLICY: Kind = Kind {
    name: "sriovnetworknodepolicy.sriovnetwork.openshift.io",
    aliases: &["sriovnetworknodepolicy", "sriovnetworknodepolicies", "nodepolicy", "nodepolicies"],
    group: GROUP,
    service: Role::Network,
    columns: &[
        Always("RESOURCE"),
        Always("PRIORITY"),
        Always("VFS"),
        Wide("DEVICE-TYPE"),
        Wide("NODE-SELECTOR"),
        Always("NODES"),
        Always("NICS"),
        Always("STATE"),
        Always("MESSAGE"),
    ],
    widest: |title| if title == "STATE" { "invalid".into() } else { String::new() },
    states: || vec!["active", "idle", "invalid"],
    conditions: &[],
    verbs: &Service::<NodePolicy>(|policy| Some(Rc::new(policy))),
};

/// `None` until the policy has been looked at.
fn status(policy: &NodePolicy) -> Option<&NodePolicyStatus> {
    policy.status.as_ref().filter(|status| status.observed_generation > 0)
}

/// The error, or else the first finding.
fn message(status: &NodePolicyStatus) -> String {
    match &status.findings[..] {
        [only] if status.error.is_empty() => only.message.clone(),
        [first, rest @ ..] if status.error.is_empty() => {
            format!("{} (and {} more)", first.message, rest.len())
        }
        _ => resource_error(&status.error),
    }
}

fn with_nodes(Finding { message, node_count, nodes, .. }: &Finding) -> String {
    let total = *node_count as usize;
    let more = if total > nodes.len() { ", ..." } else { "" };
    match total {
        0 => message.clone(),
        _ => format!("{message} (on {}: {}{more})", count(total, "node"), nodes.join(", ")),
    }
}

impl Object for NodePolicy {
    fn metadata(&self) -> &Metadata {
        metadata_of(self)
    }

    fn manifest(&self) -> Result<Value> {
        Ok(serde_json::to_value(policy_from_proto(self))?)
    }

    fn cells(&self) -> Vec<String> {
        let (spec, status) = (self.spec.clone().unwrap_or_default(), status(self));
        vec![
            spec.resource_name.clone(),
            spec.priority().to_string(),
            spec.num_vfs.to_string(),
            or(&spec.device_type, "netdevice").into(),
            labels(&spec.node_selector),
            status.map(|status| status.selected_nodes.to_string()).unwrap_or_default(),
            status.map(|status| status.configured_nics.to_string()).unwrap_or_default(),
            self.state().into(),
            status.map(message).unwrap_or_default(),
        ]
    }

    fn describe(&self, sheet: &mut Sheet) -> Result<()> {
        sheet.tree("Spec", &self.manifest()?["spec"]);
        let Some(status) = status(self).filter(|_| self.is_current()) else {
            sheet.field("State", self.progress().words);
            return Ok(());
        };
        sheet.field("State", self.state()).field("Error", resource_error(&status.error));
        sheet.field("Nodes selected", status.selected_nodes);
        sheet.field("NICs with its VFs", status.configured_nics);
        sheet.list("Findings", &status.findings.iter().map(with_nodes).collect::<Vec<_>>());
        Ok(())
    }

    fn state(&self) -> &'static str {
        match status(self) {
            None => "",
            Some(status) if !status.error.is_empty() => "invalid",
            Some(status) if status.configured_nics == 0 => "idle",
            Some(_) => "active",
        }
    }

    fn is_current(&self) -> bool {
        status(self).is_some_and(|it| it.observed_generation >= metadata_of(self).generation)
    }

    fn progress(&self) -> Progress {
        let words = match status(self).filter(|_| self.is_current()) {
            Some(status) => with_detail(self.state(), &message(status)),
            None => UNSEEN.into(),
        };
        Progress { words, percent: None }
    }
}
