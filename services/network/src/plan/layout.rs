//! A node's layout and device plugin file, from the versions of the policies that it has.

use std::borrow::Cow;

use prost::Message;
use rackwright_proto::network::v1::{AgentSettings, Finding, FindingKind, Membership, NodeLayout};
use ring::digest::{SHA256, digest};

use super::{held, merge, plugin};
use crate::holds::{Had, Kept};
use crate::record::NodeRecord;
use crate::rulebook::{self, Policy, Rulebook};

/// What some policies make of a node.
#[derive(PartialEq)]
pub struct Effect {
    /// `None` while its NICs are not known.
    pub layout: Option<NodeLayout>,
    pub device_plugin_config: String,
}

pub fn lay_out(node: &mut NodeRecord, rulebook: &Rulebook) {
    held::take_note(node, rulebook);
    node.status.set_membership(Membership::Managed);
    node.status.layout = node.status.layout.take().or(node.spec.recorded.take());
    if let Some((policy, message)) = standstill(node, rulebook) {
        let selecting = rulebook.policies.iter().filter(|it| node.is_selected_by(&it.spec));
        let told = selecting.map(|it| it.name.as_str()).filter(|it| *it != policy).chain([policy]);
        node.status.findings = told.map(|policy| not_applied(policy, message.clone())).collect();
        if let Some(frozen) = node.holds.as_ref().and_then(|holds| holds.frozen.as_ref()) {
            node.status.layout = Some(frozen.layout.0.clone());
            node.status.device_plugin_config.clone_from(&frozen.device_plugin_config);
        }
    } else {
        let (effect, mut findings) = effect(node, node.kept(), rulebook);
        findings.extend(held::awaited(node, rulebook).map(|held| {
            not_applied(&held.name, format!("the node waits for rollout {}", held.rollout))
        }));
        node.status.layout = effect.layout.or(node.status.layout.take());
        node.status.findings = findings;
        node.status.device_plugin_config = effect.device_plugin_config;
    }
    let layout = node.status.layout.as_ref();
    node.layout_id = layout.map(|layout| layout_id(layout, node, rulebook)).unwrap_or_default();
}

/// The policy for whose sake the node keeps its whole layout, and why. Leaving out one that is only
/// mistyped or forgotten would take the virtual functions from running pods.
pub fn standstill<'a>(node: &NodeRecord, rulebook: &'a Rulebook) -> Option<(&'a str, String)> {
    let interfaces = node.status.layout.iter().flat_map(|it| &it.interfaces);
    let mut groups = interfaces.flat_map(|pf| &pf.vf_groups);
    let broken = groups.find_map(|it| rulebook.broken.iter().find(|name| **name == it.policy_name));
    if let Some(policy) = broken {
        return Some((
            policy,
            format!("the node keeps its layout until policy {policy} is corrected"),
        ));
    }
    let lost = node.kept().iter().find(|kept| kept.in_effect() == Had::Unknown)?;
    let held = rulebook.held(&lost.policy)?;
    let message = format!(
        "the node keeps its layout until rollout {} releases it, since the version of policy {} that it has is not known",
        held.rollout, held.name
    );
    Some((&held.name, message))
}

/// With `kept` in place of the policies of those names.
pub fn effect(node: &NodeRecord, kept: &[Kept], rulebook: &Rulebook) -> (Effect, Vec<Finding>) {
    let is_kept = |policy: &Policy| kept.iter().any(|kept| kept.policy == policy.name);
    let free = rulebook.policies.iter().filter(|it| !is_kept(it) && node.is_selected_by(&it.spec));
    let own = kept.iter().filter_map(|kept| {
        let spec = &kept.offered.as_deref().or(kept.had.version())?.spec;
        node.is_selected_by(spec)
            .then(|| Policy { name: kept.policy.clone(), spec: spec.0.clone() })
    });
    let all: Vec<_> = free.map(Cow::Borrowed).chain(own.map(Cow::Owned)).collect();
    let mut policies: Vec<&Policy> = all.iter().map(AsRef::as_ref).collect();
    policies.sort_by(|a, b| rulebook::merge_order(a, b));

    let nics = node.nics();
    let merged =
        (!nics.is_empty()).then(|| merge::merge(&policies, nics, rulebook.manages_bridges()));
    let (layout, findings) = merged.unzip();
    let device_plugin_config = plugin::config(&policies, nics, &rulebook.supported);
    (Effect { layout, device_plugin_config }, findings.unwrap_or_default())
}

fn not_applied(policy: &str, message: String) -> Finding {
    let kind = FindingKind::NotApplied.into();
    Finding { kind, policy: policy.into(), message, ..Finding::default() }
}

fn layout_id(layout: &NodeLayout, node: &NodeRecord, rulebook: &Rulebook) -> String {
    let settings = AgentSettings { log_level: 0, parallel: false, ..rulebook.agent_settings(node) };
    let mut bytes = layout.encode_length_delimited_to_vec();
    bytes.extend(settings.encode_length_delimited_to_vec());
    bytes.extend(node.status.device_plugin_config.as_bytes());
    bytes.extend(node.holds.iter().flat_map(|holds| holds.attempt.bytes()));
    hex::encode(&digest(&SHA256, &bytes).as_ref()[..12])
}
