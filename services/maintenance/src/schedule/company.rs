//! Claims that expect others, and get one window with them.
//!
//! A claim *follows* one on the same unit that expects its owner. It is then served only together
//! with that *leader*. Of two that expect each other, a rollout's leads, or else the older.

use std::collections::{HashMap, HashSet};

use rackwright_proto::maintenance::v1::{ClaimSpec, ClaimState};
use rackwright_store::{Key, Stored};

use super::World;
use super::fleet::{Fleet, UnitId};
use super::queue::Waiting;
use super::windows::OpenWindows;
use crate::record::ClaimRecord;

type Claim = Stored<ClaimRecord>;

#[derive(Default)]
pub struct Leaders<'a> {
    /// By follower. A leader that was denied or has failed keeps its followers until it is released.
    of: HashMap<&'a Key, &'a Claim>,
    /// The claims that an open window expects.
    invited: HashSet<&'a Key>,
    /// The owners that are in their unit's window, or have nothing to do there.
    settled: HashSet<(UnitId, &'a str)>,
}

impl<'a> Leaders<'a> {
    pub fn find(world: &'a World, fleet: &Fleet<'_>, windows: &OpenWindows<'_>) -> Self {
        let mut this = Self::default();
        if world.claims.iter().all(|claim| claim.record.spec.expected_owners.is_empty()) {
            return this;
        }
        let mut by_unit = HashMap::<UnitId, Vec<&Claim>>::new();
        for claim in &world.claims {
            if let Some(unit) = claim.record.spec.target.as_ref().and_then(|it| fleet.find(it)) {
                by_unit.entry(unit).or_default().push(claim);
            }
        }
        for (unit, mut claims) in by_unit {
            claims.sort_by_key(|it| {
                let created = it.record.metadata.create_time.map(|it| (it.seconds, it.nanos));
                (!it.record.is_a_rollouts(), created)
            });
            for (rank, claim) in claims.iter().enumerate() {
                let spec = &claim.record.spec;
                let leader = claims.iter().enumerate().find(|(other_rank, other)| {
                    let is_mutual = follows(&other.record.spec, spec);
                    follows(spec, &other.record.spec)
                        && (!is_mutual || *other_rank < rank)
                        && other.record.status.state() != ClaimState::Done
                        && !windows.speaks_for(&other.key)
                });
                if spec.no_change || windows.speaks_for(&claim.key) {
                    this.settled.insert((unit, &spec.owner));
                } else if let Some((_, leader)) = leader {
                    this.of.insert(&claim.key, leader);
                } else if windows.of(unit).is_some_and(|it| it.any_claim(|it| follows(spec, it))) {
                    this.invited.insert(&claim.key);
                }
            }
        }
        this
    }

    /// Whether another claim's approval stands for this one's.
    pub fn vouch_for(&self, claim: &Claim) -> bool {
        self.of.contains_key(&claim.key) || self.invited.contains(&claim.key)
    }

    /// Holds back the claims whose company is not ready, and moves each follower into its leader's.
    pub fn gather<'w>(&self, queue: &mut Vec<Waiting<'w>>) {
        while self.await_expected(queue) {}
        let mut companies = HashMap::<&Key, Vec<Waiting<'w>>>::new();
        for follower in queue.extract_if(.., |it| self.of.contains_key(&it.claim.key)) {
            companies.entry(&self.of[&follower.claim.key].key).or_default().push(follower);
        }
        for leader in queue.iter_mut() {
            leader.company = companies.remove(&leader.claim.key).unwrap_or_default();
            leader.company.sort_by_key(|it| it.claim.record.spec.passive);
        }
        queue.extend(companies.into_values().flatten().map(|mut follower| {
            let owner = &self.of[&follower.claim.key].record.spec.owner;
            follower.eligible = Err(format!("waiting for {owner}, whose claim has ended"));
            follower
        }));
    }

    /// Returns whether it held any back, since others may expect those.
    fn await_expected(&self, queue: &mut [Waiting<'_>]) -> bool {
        let expects = |it: &Waiting<'_>| {
            !it.claim.record.spec.expected_owners.is_empty() && !self.of.contains_key(&it.claim.key)
        };
        if !queue.iter().any(expects) {
            return false;
        }
        let ready: HashSet<_> = (queue.iter())
            .filter_map(|it| Some((*it.eligible.as_ref().ok()?, &*it.claim.record.spec.owner)))
            .collect();
        let mut held_back = false;
        for waiting in queue.iter_mut().filter(|it| expects(it)) {
            let Ok(unit) = waiting.eligible else { continue };
            let expected = waiting.claim.record.spec.expected_owners.iter().map(String::as_str);
            let missing: Vec<_> = expected
                .filter(|owner| !ready.contains(&(unit, *owner)))
                .filter(|owner| !self.settled.contains(&(unit, *owner)))
                .collect();
            if !missing.is_empty() {
                waiting.eligible = Err(format!("waiting for the claims of {}", missing.join(", ")));
                held_back = true;
            }
        }
        held_back
    }
}

fn follows(claim: &ClaimSpec, leader: &ClaimSpec) -> bool {
    leader.expected_owners.contains(&claim.owner)
        && leader.owner != claim.owner
        && claim.expected_owners.iter().all(|owner| *owner == leader.owner)
        && !(claim.exclusive || claim.already_granted || leader.no_change)
}
