//! What one node's NICs should be, and what stands between the node and that.
//!
//! [`plan`] is a pure function. `merge` and `plugin` work out the layout and the device plugin's
//! file, and `window` follows the agent's needs through a maintenance window.

mod merge;
mod plugin;
mod window;

use std::time::{Duration, SystemTime};

use prost::Message;
use rackwright_claims::ClaimSight;
use rackwright_proto::maintenance::v1::{ClaimSpec, Report};
use rackwright_proto::network::v1::{AgentSettings, Finding, FindingKind, Membership, NodeLayout};
use rackwright_rules::sriov::has_labels;
use rackwright_store::reconcile::{Next, Plan};
use rackwright_store::{Backoff, Known};
use ring::digest::{SHA256, digest};

use crate::agents::Presence;
use crate::maintenance::RestarterSight;
use crate::records::NodeRecord;
use crate::rulebook::{Policy, Rulebook};

/// Between one call and the same again, in which a watch shows what the first changed.
const REPEAT: Backoff = Backoff { first: Duration::from_secs(1), longest: Duration::from_secs(30) };

/// Everything outside the record that the plan may depend on.
pub struct Facts<'a> {
    pub now: SystemTime,
    pub started: SystemTime,
    pub rulebook: &'a Rulebook,
    pub resource_prefix: &'a str,
    pub agent: Presence,
    pub claim: Known<ClaimSight>,
    pub restarter: Known<RestarterSight>,
    pub calls: &'a [Call],
}

/// One call to maintenance. Each is safe to repeat.
#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    /// Also renews it.
    FileClaim(Box<ClaimSpec>),
    ReportClaim {
        report: Report,
        reboots: u32,
        message: String,
    },
    ReleaseClaim,
    OfferRestarts {
        restarted_id: String,
    },
    WithdrawRestarts,
}

/// The last step of its kind.
pub struct Call {
    pub step: Step,
    pub at: SystemTime,
    pub failure: Option<String>,
    failures: u32,
}

impl Step {
    pub fn name(&self) -> &'static str {
        match self {
            Self::FileClaim(_) => "file claim",
            Self::ReportClaim { .. } => "report claim",
            Self::ReleaseClaim => "release claim",
            Self::OfferRestarts { .. } => "offer restarts",
            Self::WithdrawRestarts => "withdraw restarts",
        }
    }
}

impl Call {
    pub fn note(calls: &mut Vec<Self>, step: &Step, failure: Option<String>, at: SystemTime) {
        let before = calls
            .iter()
            .position(|it| it.step.name() == step.name())
            .map(|it| calls.swap_remove(it));
        let failures = if failure.is_some() {
            before.map_or(0, |it| it.failures).saturating_add(1)
        } else {
            0
        };
        calls.push(Self { step: step.clone(), at, failure, failures });
    }
}

impl Facts<'_> {
    fn last_call(&self, step: &Step) -> Option<&Call> {
        self.calls.iter().find(|call| call.step == *step)
    }

    /// The step that is due first, or when it will be.
    fn next(
        &self,
        steps: impl Iterator<Item = (Step, SystemTime)>,
        look_at: Option<SystemTime>,
    ) -> Next<Step> {
        let paced = steps.map(|(step, due)| {
            let again =
                self.last_call(&step).map(|it| it.at + REPEAT.pause(it.failures + 1, u16::MAX));
            (again.map_or(due, |again| again.max(due)), step)
        });
        match paced.min_by_key(|(due, _)| *due) {
            Some((due, step)) if due <= self.now => Next::Do(step),
            later => Next::Rest(later.map(|(due, _)| due).into_iter().chain(look_at).min()),
        }
    }
}

pub fn plan(node: &NodeRecord, facts: &Facts<'_>) -> Plan<NodeRecord, Step> {
    let mut node = node.clone();
    match facts.rulebook.manages(&node) {
        Some(true) => lay_out(&mut node, facts.rulebook),
        Some(false) => {
            (node.status.layout, node.status.findings) = (None, Vec::new());
            (node.status.device_plugin_config, node.layout_id) = Default::default();
            node.status.set_membership(Membership::Unmanaged);
        }
        None => {}
    }
    let next = window::follow(&mut node, facts);
    Plan { record: node, next }
}

fn lay_out(node: &mut NodeRecord, rulebook: &Rulebook) {
    node.status.set_membership(Membership::Managed);
    let known = node.status.layout.take().or(node.spec.recorded.take());
    // Leaving out a policy that is only mistyped would take the virtual functions from running pods.
    let groups = known.iter().flat_map(|it| &it.interfaces).flat_map(|pf| &pf.vf_groups);
    let broken = groups.map(|group| &group.policy_name).find(|name| rulebook.broken.contains(name));
    let selects = |policy: &&Policy| has_labels(&node.metadata.labels, &policy.spec.node_selector);
    let policies: Vec<_> = rulebook.policies.iter().filter(selects).collect();
    if let Some(policy) = broken.cloned() {
        let message = format!("the node keeps its layout until policy {policy} is corrected");
        let kind = FindingKind::NotApplied.into();
        let told =
            |policy| Finding { kind, policy, message: message.clone(), ..Finding::default() };
        node.status.findings =
            policies.iter().map(|it| it.name.clone()).chain([policy]).map(told).collect();
        node.status.layout = known;
    } else {
        let config = plugin::config(&policies, node.nics(), &rulebook.supported);
        let merged = (!node.nics().is_empty())
            .then(|| merge::merge(&policies, node.nics(), rulebook.manages_bridges()));
        (node.status.layout, node.status.findings) =
            merged.map_or((known, Vec::new()), |(layout, findings)| (Some(layout), findings));
        node.status.device_plugin_config = config;
    }
    node.layout_id = node
        .status
        .layout
        .as_ref()
        .map(|layout| layout_id(layout, node, rulebook))
        .unwrap_or_default();
}

fn layout_id(layout: &NodeLayout, node: &NodeRecord, rulebook: &Rulebook) -> String {
    let settings = AgentSettings { log_level: 0, parallel: false, ..rulebook.agent_settings(node) };
    let mut bytes = layout.encode_length_delimited_to_vec();
    bytes.extend(settings.encode_length_delimited_to_vec());
    bytes.extend(node.status.device_plugin_config.as_bytes());
    hex::encode(&digest(&SHA256, &bytes).as_ref()[..12])
}
