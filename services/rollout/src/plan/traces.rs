//! The claims and assignments in the other services, by host.

use std::collections::{BTreeSet, HashMap, HashSet};

use rackwright_claims::ClaimSight;
use rackwright_proto::maintenance::v1::Unit;
use rackwright_proto::rollout_of_owner;
use rackwright_store::Key;

use super::Facts;
use crate::record::{Part, RolloutRecord, Scope};
use crate::sights::AssignmentSight;

/// What a rollout has on one host.
#[derive(Clone, Copy, Default)]
pub struct Trace<'a> {
    pub claim: Option<&'a ClaimSight>,
    assignments: [Option<&'a AssignmentSight>; 3],
}

#[derive(Default)]
pub struct Traces<'a> {
    own: HashMap<Key, Trace<'a>>,
    known: [bool; 3],
    /// The rollouts that have claimed hosts, and those that have made assignments.
    rival_claims: HashMap<Key, &'a str>,
    rival_assignments: HashMap<(Part, &'a Key), &'a str>,
    /// Others' claims that wait for a window, by owner and node.
    queued: HashSet<(&'a str, &'a str)>,
    /// Where others have a window.
    busy_hosts: HashSet<Key>,
    busy_nodes: HashSet<&'a str>,
}

impl<'a> Trace<'a> {
    pub fn assignment(&self, part: Part) -> Option<&'a AssignmentSight> {
        self.assignments[part as usize]
    }

    pub fn assignments(&self) -> impl Iterator<Item = (Part, &'a AssignmentSight)> + use<'a> {
        Part::ALL.into_iter().zip(self.assignments).filter_map(|(part, it)| Some((part, it?)))
    }

    pub fn is_empty(&self) -> bool {
        self.claim.is_none() && self.assignments().next().is_none()
    }
}

impl<'a> Traces<'a> {
    pub fn new(record: &RolloutRecord, facts: &'a Facts<'_>) -> Self {
        let known = facts.assignments.each_ref().map(Option::is_some);
        let mut traces = Self { known, ..Self::default() };
        for claim in facts.claims.iter().flatten() {
            match rollout_of_owner(&claim.spec.owner).zip(claim.host()) {
                Some((name, host)) if name == record.name() => {
                    traces.own.entry(host).or_default().claim = Some(claim);
                    continue;
                }
                Some((name, host)) if claim.is_queued() || claim.has_window() => {
                    traces.rival_claims.insert(host, name);
                }
                _ => {}
            }
            if claim.has_window() {
                traces.busy_hosts.extend(claim.host());
                traces.busy_nodes.extend(claim.node());
            } else if claim.is_queued() {
                traces.queued.extend(claim.node().map(|node| (claim.spec.owner.as_str(), node)));
            }
        }
        for (part, assignments) in Part::ALL.into_iter().zip(&facts.assignments) {
            for it in assignments.iter().flatten() {
                match it.host.clone().filter(|_| it.rollout == record.name()) {
                    Some(host) => {
                        traces.own.entry(host).or_default().assignments[part as usize] = Some(it)
                    }
                    None => _ = traces.rival_assignments.insert((part, &it.key), &it.rollout),
                }
            }
        }
        traces
    }

    pub fn knows(&self, part: Part) -> bool {
        self.known[part as usize]
    }

    pub fn on(&self, host: &Key) -> Trace<'a> {
        self.own.get(host).copied().unwrap_or_default()
    }

    pub fn hosts(&self) -> BTreeSet<Key> {
        self.own.keys().cloned().collect()
    }

    /// Another rollout that has something on the host.
    pub fn rival(&self, host: &Key, scope: &Scope) -> Option<&'a str> {
        let assigned = |part| {
            let key = scope.key(part, host)?;
            let rivals: &HashMap<(Part, &Key), &'a str> = &self.rival_assignments;
            rivals.get(&(part, &key)).copied()
        };
        self.rival_claims.get(host).copied().or_else(|| Part::ALL.into_iter().find_map(assigned))
    }

    pub fn is_queued(&self, owner: &str, node: &str) -> bool {
        self.queued.contains(&(owner, node))
    }

    /// Whether somebody else has the host in a window.
    pub fn is_busy(&self, host: &Key, unit: Option<&Unit>) -> bool {
        let node = unit.and_then(|unit| unit.target.as_ref()?.node.as_ref());
        self.busy_hosts.contains(host) || node.is_some_and(|it| self.busy_nodes.contains(&*it.name))
    }
}
