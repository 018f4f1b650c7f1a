//! What a rulebook would do to nodes. It is the real plan, run on copies.

mod differences;
mod likeness;
pub mod needs;

use std::collections::{BTreeSet, HashMap};

use rackwright_proto::change::v1::{Difference, Disruption, Forecast};
use rackwright_proto::network::v1::{FindingKind, Progress};

use crate::agents::Presence;
use crate::maintenance::OWNER;
use crate::plan::{held, layout};
use crate::record::NodeRecord;
use crate::rulebook::Rulebook;

const MOST_FINDINGS: usize = 20;

/// Plans one of each sort of node.
pub struct Forecaster<'a> {
    rulebook: &'a Rulebook,
    by_likeness: HashMap<Vec<u8>, Vec<Forecast>>,
    /// Each a policy's name, and what is said of it.
    findings: BTreeSet<(String, String)>,
}

impl<'a> Forecaster<'a> {
    pub fn new(rulebook: &'a Rulebook) -> Self {
        Self { rulebook, by_likeness: HashMap::new(), findings: BTreeSet::new() }
    }

    /// One for what would happen at once, and one for each rollout that holds something back.
    pub fn forecasts(&mut self, node: &NodeRecord, agent: Presence) -> &[Forecast] {
        let Self { rulebook, by_likeness, findings } = self;
        if rulebook.manages(node) != Some(true) {
            return &[];
        }
        let is_connected = agent == Presence::Connected;
        by_likeness
            .entry(likeness::of(node, is_connected, rulebook))
            .or_insert_with(|| forecasts(node, is_connected, rulebook, findings))
    }

    pub fn findings_about(&self, policies: &[String]) -> impl Iterator<Item = String> {
        let about = self.findings.iter().filter(|(policy, _)| policies.contains(policy));
        about.take(MOST_FINDINGS).map(|(policy, message)| format!("policy {policy}: {message}"))
    }
}

fn forecasts(
    node: &NodeRecord,
    is_connected: bool,
    rulebook: &Rulebook,
    findings: &mut BTreeSet<(String, String)>,
) -> Vec<Forecast> {
    let mut at_once = node.clone();
    layout::lay_out(&mut at_once, rulebook);
    let mut all = vec![compare(node, &at_once, rulebook)];

    let mut waiting = at_once.clone();
    waiting.holds.iter_mut().for_each(|holds| holds.withdraw_offers());
    layout::lay_out(&mut waiting, rulebook);
    let rollouts: BTreeSet<_> = rulebook.held.iter().map(|held| &held.rollout).collect();
    let mut last = at_once;
    for rollout in rollouts {
        let mut released = waiting.clone();
        let own = || rulebook.held.iter().filter(|held| held.rollout == *rollout);
        own().for_each(|held| held::offer(&mut released, held));
        layout::lay_out(&mut released, rulebook);
        let mut forecast = compare(&waiting, &released, rulebook);
        if held::awaited(&waiting, rulebook).any(|held| held.rollout == *rollout) {
            forecast.problems.extend(layout::standstill(&released, rulebook).map(|(_, why)| why));
            if node.report.is_none() {
                forecast.problems.push("no node agent has reported its NICs".into());
            }
        } else if own().any(|held| node.is_selected_by(&held.version.spec)) {
            forecast = unfinished(node, rulebook);
        }
        all.push(Forecast { held_for: rollout.clone(), ..forecast });
        last = released;
    }
    let found =
        last.status.0.findings.into_iter().filter(|it| it.kind() != FindingKind::NotApplied);
    findings.extend(found.map(|finding| (finding.policy, finding.message)));

    all.retain(|it| !it.differences.is_empty() || !it.problems.is_empty());
    for forecast in all.iter_mut().filter(|_| node.report.is_some()) {
        if forecast.disruption() != Disruption::Unspecified {
            forecast.claim_owner = OWNER.into();
        }
        forecast.notes.extend((!is_connected).then(|| "its node agent is not connected".into()));
    }
    all
}

fn compare(before: &NodeRecord, after: &NodeRecord, rulebook: &Rulebook) -> Forecast {
    let differences = differences::between(before, after);
    if differences.is_empty() {
        return Forecast::default();
    }
    Forecast { differences, ..needs::of(before, after, rulebook) }
}

/// A node that has been given its layout and has not got there is not one that a rollout may skip.
fn unfinished(node: &NodeRecord, rulebook: &Rulebook) -> Forecast {
    let Some(report) = node
        .current_report()
        .filter(|report| !matches!(report.progress(), Progress::Succeeded | Progress::Unspecified))
    else {
        return Forecast::default();
    };
    let (current, wanted) = (report.message.clone(), "as laid out".into());
    let differences = vec![Difference { subject: "NICs".into(), current, wanted }];
    Forecast { differences, ..needs::of(node, node, rulebook) }
}
