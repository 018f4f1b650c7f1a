//! What the roll remembers, and how that follows the cluster.
//!
//! A node whose new driver does not work is found again without any of it, so the loss of the
//! store restarts a clock but lets no bad driver through.

use std::collections::{BTreeMap, BTreeSet};
use std::time::SystemTime;

use humantime::format_duration;
use rackwright_claims::ClaimSight;
use rackwright_proto::maintenance::v1::ClaimState;
use serde::{Deserialize, Serialize};

use super::plan::{NodeClaims, Scene};
use super::site::{RETIRE, Site, Sites};

/// What is saved with the release. Its maps go by node.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    pub(super) trials: BTreeMap<String, Trial>,
    /// Nodes that a driver has failed on, and that therefore try the next one alone.
    pub(super) repairs: BTreeSet<String>,
    pub(super) restarts: BTreeMap<String, Restart>,
    /// When a claim that failed is filed again.
    pub(super) retries: BTreeMap<String, SystemTime>,
    /// Maintenance may hold a claim, even if it cannot be asked now.
    pub(super) has_claims: bool,
}

/// A node's drivers have until the timeout to become Ready.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trial {
    revision: String,
    since: SystemTime,
    /// The UID of the claim whose turn began it. Unset for a driver that was found not Ready.
    claim: Option<String>,
    /// How often its window had restarted the node when the clock began.
    #[serde(default)]
    reboots: u32,
    pub failure: Option<String>,
}

/// A retiring pod may unload the module of the other drivers as it stops.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Restart {
    AfterRetirement,
    /// The UIDs of the pods that were there when it had gone.
    Pods(BTreeSet<String>),
}

impl Trial {
    fn new(site: &Site<'_>, claim: Option<&ClaimSight>, now: SystemTime) -> Self {
        let reboots = claim.map_or(0, |claim| claim.reboots);
        let claim = claim.map(|claim| claim.uid.clone());
        Self { revision: site.revision(), since: now, claim, reboots, failure: None }
    }

    pub fn is_about(&self, site: &Site<'_>) -> bool {
        self.revision == site.revision()
    }

    pub fn is_under(&self, claim: Option<&ClaimSight>) -> bool {
        claim.is_some_and(|claim| claim.has_window() && self.claim.as_ref() == Some(&claim.uid))
    }

    pub fn deadline(&self, scene: &Scene<'_>) -> SystemTime {
        self.since + scene.timeout
    }

    pub fn ailment(&self, site: &Site<'_>) -> Option<String> {
        site.ailment(self.claim.is_some())
    }
}

impl Record {
    pub(super) fn follow_restarts(&mut self, sites: &mut Sites<'_>) {
        self.restarts.retain(|node, restart| {
            let Some(site) = sites.get_mut(node.as_str()) else { return false };
            if !site.retiring.is_empty() {
                *restart = Restart::AfterRetirement;
            } else if *restart == Restart::AfterRetirement {
                *restart = Restart::Pods(site.pods().map(|pod| pod.uid.clone()).collect());
            }
            site.owes_restart = match restart {
                Restart::AfterRetirement => true,
                Restart::Pods(uids) => site.pods().any(|pod| uids.contains(&pod.uid)),
            };
            site.owes_restart
        });
    }

    pub(super) fn follow_trials(
        &mut self,
        sites: &Sites<'_>,
        claims: &NodeClaims<'_>,
        scene: &Scene<'_>,
    ) {
        let is_rolling = sites.values().any(Site::needs_window);
        let mut before = std::mem::take(&mut self.trials);
        for (&node, site) in sites {
            let claim = claims.get(node).copied();
            let trial = before.remove(node).or_else(|| find(site, claim, is_rolling, scene.now));
            let trial = trial.and_then(|it| self.judge(it, site, claim, is_rolling, scene));
            self.trials.extend(trial.map(|trial| (node.to_owned(), trial)));
        }
        if scene.hold.is_some() {
            self.leave_pace_to_rollout(sites, claims);
        }
        self.repairs.retain(|node| {
            let claim = claims.get(node.as_str());
            sites.get(node.as_str()).is_some_and(|site| {
                let is_denied = claim.is_some_and(|it| {
                    it.state == ClaimState::Denied && it.spec.reason == site.reason()
                });
                let is_pending = site.needs_window() || self.trials.contains_key(node);
                is_pending && site.node.is_ready && !is_denied
            })
        });
        self.retries.retain(|node, _| {
            claims.get(node.as_str()).is_some_and(|claim| claim.state == ClaimState::Failed)
        });
    }

    /// A rollout restarts nodes for other work, and picks its own canaries. So only a new driver that
    /// had its turn counts against a held roll, and no node is tried first.
    fn leave_pace_to_rollout(&mut self, sites: &Sites<'_>, claims: &NodeClaims<'_>) {
        self.repairs.clear();
        self.trials.retain(|node, trial| {
            let is_new_driver = sites.get(node.as_str()).is_some_and(|it| !it.is_old());
            trial.is_under(claims.get(node.as_str()).copied())
                || trial.claim.is_some() && is_new_driver
        });
    }

    /// Returns the trial if it goes on.
    fn judge(
        &mut self,
        mut trial: Trial,
        site: &Site<'_>,
        claim: Option<&ClaimSight>,
        is_rolling: bool,
        scene: &Scene<'_>,
    ) -> Option<Trial> {
        let (has_turn, ailment) = (trial.is_under(claim), trial.ailment(site));
        if ailment.is_none() && !(has_turn && site.needs_window()) {
            return has_turn.then_some(Trial { failure: None, ..trial });
        }
        // A template that is held does not become part of a turn under way.
        if !(trial.is_about(site) || has_turn && site.is_held) {
            if trial.failure.is_some() || !has_turn {
                self.repairs.insert(site.node.name.clone());
            }
            let goes_on = has_turn || !site.needs_window();
            return goes_on.then(|| Trial::new(site, claim.filter(|_| has_turn), scene.now));
        }
        // Without a turn of ours, a node that is down says nothing about the driver.
        if trial.claim.is_none() && !(is_rolling && (site.node.is_ready || trial.failure.is_some()))
        {
            return None;
        }
        if let Some(claim) = claim.filter(|_| has_turn) {
            // The window may restart the node again for somebody else, which is not the driver's time.
            if claim.state != ClaimState::Verifying {
                return Some(trial);
            } else if claim.reboots != trial.reboots {
                (trial.since, trial.reboots) = (scene.now, claim.reboots);
            }
        } else if scene.hold.is_some() && trial.failure.is_none() && !site.node.is_ready {
            // Its window has failed with the node down, which the rollout counts by itself.
            return None;
        }
        let ailment = ailment.unwrap_or_else(|| "the old driver is still there".into());
        if !has_turn && trial.failure.is_none() && site.needs_window() {
            self.repairs.insert(site.node.name.clone());
            return None;
        } else if !has_turn && trial.claim.is_some() {
            trial.failure.get_or_insert(format!("{ailment}, and its window has ended"));
        } else if scene.now >= trial.deadline(scene) {
            let timeout = format_duration(scene.timeout);
            trial.failure.get_or_insert(format!("{ailment} after {timeout}"));
        }
        Some(trial)
    }

    /// Takes up a turn that maintenance has granted.
    pub(super) fn begin(&mut self, site: &Site<'_>, claim: &ClaimSight, now: SystemTime) {
        let node = &site.node.name;
        let is_new = !self.trials.get(node).is_some_and(|trial| trial.is_under(Some(claim)));
        if is_new {
            self.trials.insert(node.clone(), Trial::new(site, Some(claim), now));
        }
        if !site.retiring.is_empty() || is_new && claim.spec.reason.starts_with(RETIRE) {
            self.restarts.insert(node.clone(), Restart::AfterRetirement);
        }
    }

    /// Why no further node is begun.
    pub(super) fn halt(&self) -> Option<String> {
        self.trials.iter().find_map(|(node, trial)| {
            let cause = trial.failure.as_ref()?;
            Some(format!("halted until the driver changes or is Ready on {node}: {cause}"))
        })
    }
}

/// A current driver that does not work, and that nothing is remembered of.
fn find(
    site: &Site<'_>,
    claim: Option<&ClaimSight>,
    is_rolling: bool,
    now: SystemTime,
) -> Option<Trial> {
    if site.is_old() || claim.is_some_and(|claim| claim.state == ClaimState::Verifying) {
        return None;
    }
    let failed = claim.filter(|claim| claim.state == ClaimState::Failed && site.unborn.is_empty());
    let is_suspect = failed.is_some() || is_rolling && site.node.is_ready;
    (is_suspect && site.ailment(failed.is_some()).is_some()).then(|| Trial::new(site, failed, now))
}
