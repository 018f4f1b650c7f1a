//! A release that is held for a rollout: which nodes may be worked on, and how each stands.

use std::collections::{BTreeMap, HashMap};

use rackwright_claims::ClaimSight;
use rackwright_proto::maintenance::v1::ClaimState;
use ring::digest::{SHA256, digest};
use serde::{Deserialize, Serialize};

use super::driver::GENERATION_ANNOTATION;
use super::plan::{NodeClaims, Scene};
use super::record::Record;
use super::site::{Site, Sites};
use crate::cluster::{Live, NodeSight, PodSight};

#[derive(Clone, Default)]
pub struct Hold {
    pub rollout: String,
    /// By node.
    pub permits: BTreeMap<String, Permit>,
}

/// An assignment that releases a node to the drivers as they are applied now.
#[derive(Clone)]
pub struct Permit {
    /// Its UID and generation.
    pub assignment: String,
    /// If not, a claim that has failed is an earlier assignment's.
    pub has_claimed: bool,
}

/// What the roll has to say to one assignment.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Answer {
    pub assignment: String,
    pub standing: Standing,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Standing {
    Pending(String),
    /// Its drivers need no window, but do not work, and the node is not to blame.
    Ailing(String),
    Claimed(String),
    Working(String),
    /// As far as the watches show, which this [`evidence`] sums up.
    Done(String),
    Refused(String),
    Failed(String),
}

impl Hold {
    /// A window that has opened is seen through without a permit, as long as the drivers are those
    /// that it opened for. The node is drained by then, and its assignment may only have been lost.
    pub(super) fn mark(
        &self,
        sites: &mut Sites<'_>,
        claims: Option<&NodeClaims<'_>>,
        record: &Record,
    ) {
        for (&node, site) in sites {
            let window = claims.and_then(|it| it.get(node)).filter(|it| it.has_window());
            let is_under_way = window.is_some_and(|claim| {
                match record.trials.get(node).filter(|it| it.is_under(Some(claim))) {
                    Some(trial) => trial.is_about(site),
                    None => claim.spec.reason == site.reason(),
                }
            });
            site.is_held = !is_under_way && !self.permits.contains_key(node);
        }
    }

    pub(super) fn is_new_on(&self, node: &str) -> bool {
        self.permits.get(node).is_some_and(|it| !it.has_claimed)
    }

    pub(super) fn answers(
        &self,
        sites: &Sites<'_>,
        claims: Option<&NodeClaims<'_>>,
        record: &Record,
        scene: &Scene<'_>,
    ) -> BTreeMap<String, Answer> {
        let mut pods = HashMap::<&str, Vec<&PodSight>>::new();
        for pod in scene.drivers.iter().flat_map(|it| &it.pods) {
            if self.permits.contains_key(&pod.node) {
                pods.entry(&pod.node).or_default().push(pod);
            }
        }
        let answer = |(node, permit): (&String, &Permit)| {
            let (site, pods) = (sites.get(node.as_str()), pods.get(node.as_str()));
            let done = || {
                let sets = scene.drivers.iter().map(|it| it.set.as_ref());
                let pods = pods.into_iter().flatten().copied();
                Standing::Done(evidence(scene.nodes.get(node).map(AsRef::as_ref), sets, pods))
            };
            let standing = match (claims, site) {
                (None, _) => Standing::Pending("waiting for the maintenance service".into()),
                (Some(_), None) => done(),
                (Some(claims), Some(site)) => {
                    let claim = claims.get(node.as_str()).copied();
                    unfinished(site, claim, permit, record).unwrap_or_else(done)
                }
            };
            (node.clone(), Answer { assignment: permit.assignment.clone(), standing })
        };
        self.permits.iter().map(answer).collect()
    }
}

fn unfinished(
    site: &Site<'_>,
    claim: Option<&ClaimSight>,
    permit: &Permit,
    record: &Record,
) -> Option<Standing> {
    if let Some(trial) = record.trials.get(&site.node.name) {
        if let Some(cause) = &trial.failure {
            return Some(Standing::Failed(cause.clone()));
        }
        let stopping = || site.is_old().then(|| "stopping the old driver".into());
        return trial.ailment(site).or_else(stopping).map(Standing::Working);
    }
    let told = |claim: &ClaimSight, otherwise: &str| match claim.message.as_str() {
        "" => otherwise.to_owned(),
        message => message.to_owned(),
    };
    if let Some(claim) = claim.filter(|it| it.state == ClaimState::Failed && permit.has_claimed) {
        return Some(Standing::Failed(told(claim, "its window has failed")));
    }
    if !site.needs_window() {
        let replacing = site.unborn.first().map(|pod| format!("replacing pod {}", pod.name));
        return match replacing.or_else(|| site.ailment(true)) {
            Some(cause) if site.node.is_ready => Some(Standing::Ailing(cause)),
            Some(_) => Some(Standing::Pending("the node is not Ready".into())),
            None => claim
                .filter(|it| it.is_queued())
                .map(|_| Standing::Pending("withdrawing its claim".into())),
        };
    }
    if let Some(cause) = record.halt().or_else(|| site.why_unfit()) {
        return Some(Standing::Refused(cause));
    }
    Some(match claim {
        Some(it) if it.has_window() => Standing::Working(told(it, "waiting for its turn")),
        Some(it) if it.is_queued() => Standing::Claimed(told(it, "waiting for a window")),
        Some(it) if it.state == ClaimState::Denied && it.spec.reason == site.reason() => {
            Standing::Refused(told(it, "its claim was denied"))
        }
        _ => Standing::Pending("asking for a window".into()),
    })
}

/// A digest of a node, a release's driver DaemonSets and their pods on that node. If a direct read
/// of the cluster gives the same, the watches were not behind.
pub fn evidence<'a>(
    node: Option<&NodeSight>,
    sets: impl Iterator<Item = &'a Live>,
    pods: impl Iterator<Item = &'a PodSight>,
) -> String {
    let sets = sets.map(|it| format!("{} {:?}", it.uid(), it.annotation(GENERATION_ANNOTATION)));
    let pods = pods.map(|it| format!("{} {} {}", it.uid, it.is_ready, it.is_terminating));
    let mut facts: Vec<_> = sets.chain(pods).collect();
    facts.sort();
    hex::encode(&digest(&SHA256, format!("{node:?} {facts:?}").as_bytes()).as_ref()[..16])
}
