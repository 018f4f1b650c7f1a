//! The events that say why a policy has the effect that it has, and what a node waits for.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use kube::api::ObjectMeta;
use rackwright_manifests::sriov::{SriovNetworkNodePolicy, SriovNetworkNodeState, resource_error};
use rackwright_proto::network::v1::{Finding, FindingKind, NodePolicy, NodeStatus, SyncState};

use super::lasting::Lasting;
use crate::events::Outbox;
use crate::notices::Notices;

/// Findings pass while the nodes are being planned.
const FINDINGS_LAST: Duration = Duration::from_secs(1);
const ACTIVITY_LASTS: Duration = Duration::from_secs(5);
/// The obstacle of every node in a queue changes each time that the queue moves.
const OBSTACLES_EVERY: Duration = Duration::from_secs(10 * 60);
const FINDINGS_NAMED: usize = 5;

#[derive(Default)]
pub struct PolicyStory(Lasting<(Option<i64>, Vec<String>)>);

impl PolicyStory {
    /// One event for each kind of finding. Returns when to look again, if something is held back.
    pub fn tell(
        &mut self,
        notices: &mut Notices,
        outbox: &Outbox,
        object: &ObjectMeta,
        policy: &NodePolicy,
    ) -> Option<Duration> {
        let status = policy
            .status
            .as_ref()
            .filter(|it| Some(it.observed_generation) == object.generation)?;
        if !status.error.is_empty() {
            notices.warn::<SriovNetworkNodePolicy>(
                outbox,
                object,
                "Invalid",
                &resource_error(&status.error),
            );
        }
        let warnings = warnings(&status.findings);
        let subjects = warnings.iter().map(|warning| warning.subject.clone()).collect();
        let wait = self.0.wait((object.generation, subjects), FINDINGS_LAST);
        for Warning { reason, message, subject } in warnings.iter().filter(|_| wait.is_none()) {
            notices.warn_of::<SriovNetworkNodePolicy>(outbox, object, reason, message, subject);
        }
        wait.filter(|_| !warnings.is_empty())
    }
}

pub struct Warning {
    pub reason: &'static str,
    pub message: String,
    /// The message without its nodes, which come and go.
    pub subject: String,
}

pub fn warnings(findings: &[Finding]) -> Vec<Warning> {
    let mut by_reason = BTreeMap::<_, Vec<_>>::new();
    for finding in findings {
        let reason = match finding.kind() {
            FindingKind::NoEffect | FindingKind::Unspecified => "NoEffect",
            FindingKind::NoNicMatched => "NoNicMatched",
            FindingKind::Overridden => "Overridden",
            FindingKind::Bystander => "Bystander",
            FindingKind::NotApplied => "NotApplied",
        };
        by_reason.entry(reason).or_default().push(finding);
    }
    let warning = |(reason, findings): (_, Vec<&Finding>)| {
        let mut lines: Vec<_> = findings.iter().take(FINDINGS_NAMED).map(|it| line(it)).collect();
        if findings.len() > FINDINGS_NAMED {
            lines.push(format!(
                "`rackwright describe` shows {} more",
                findings.len() - FINDINGS_NAMED
            ));
        }
        let mut subjects: Vec<_> = findings.iter().map(|it| it.message.as_str()).collect();
        subjects.sort_unstable();
        Warning { reason, message: lines.join(". "), subject: subjects.join("\n") }
    };
    by_reason.into_iter().map(warning).collect()
}

fn line(finding: &Finding) -> String {
    let (message, named) = (&finding.message, finding.nodes.join(", "));
    match (finding.node_count as usize).saturating_sub(finding.nodes.len()) {
        _ if named.is_empty() => message.clone(),
        0 => format!("{message} (on {named})"),
        more => format!("{message} (on {named} and {more} more)"),
    }
}

#[derive(Default)]
pub struct NodeStory {
    need: Lasting<(Option<i64>, String)>,
    /// The last need that was told, with the generation of the node state.
    told: Option<((Option<i64>, String), Instant)>,
}

impl NodeStory {
    /// Returns when to look again, if something is held back.
    pub fn tell(
        &mut self,
        notices: &mut Notices,
        outbox: &Outbox,
        state: &ObjectMeta,
        node: &NodeStatus,
    ) -> Option<Duration> {
        let failed =
            node.nics.as_ref().filter(|it| node.has_agent && it.sync_state() == SyncState::Failed);
        if let Some(nics) = failed {
            notices.warn::<SriovNetworkNodeState>(outbox, state, "SyncFailed", &nics.sync_error);
        }
        let activity = &node.activity;
        let need = activity.rsplit_once("): ").map_or(activity.as_str(), |(need, _obstacle)| need);
        let need = (state.generation, need.to_owned());
        let wait = self.need.wait(need.clone(), ACTIVITY_LASTS);
        if activity.is_empty() {
            return None;
        }
        let last = self.told.as_ref().filter(|(told, _)| *told == need);
        let wait = wait.or_else(|| OBSTACLES_EVERY.checked_sub(last?.1.elapsed()));
        if wait.is_none() {
            let occasion = format!("{:?} {activity}", state.generation);
            notices.tell::<SriovNetworkNodeState>(outbox, state, "Activity", activity, &occasion);
            self.told = Some((need, Instant::now()));
        }
        wait
    }
}
