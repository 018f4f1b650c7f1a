//! Serving the waiting claims, in a fair order.

use std::collections::HashSet;
use std::time::Duration;

use rackwright_proto::maintenance::v1::{ClaimSpec, ClaimState, WindowPhase};
use rackwright_store::Stored;

use super::budgets::Budgets;
use super::claims::{self, Standing};
use super::company::Leaders;
use super::eligibility::{eligibility, goes_last};
use super::fleet::{Fleet, Unit, UnitId};
use super::policies::Policies;
use super::pools::Pools;
use super::tickets::tickets;
use super::windows::OpenWindows;
use super::{Change, World};
use crate::record::{ClaimRecord, WindowRecord};

/// How long a direct claim that has ended stays for its owner to read.
const KEEP_ENDED: Duration = Duration::from_hours(24);
const ORPHAN_AFTER: Duration = Duration::from_secs(60);

pub struct Waiting<'a> {
    pub claim: &'a Stored<ClaimRecord>,
    ticket: u64,
    emergency: bool,
    /// Its unit, if only others stand in its way.
    pub eligible: Result<UnitId, String>,
    /// The claims that it expects, which are served with it.
    pub company: Vec<Waiting<'a>>,
}

struct Counter<'a, 'w> {
    world: &'a World,
    fleet: &'a Fleet<'a>,
    policies: &'a Policies<'a>,
    budgets: &'a mut Budgets<'w>,
    pools: &'a mut Pools<'w>,
    changes: Vec<Vec<Change>>,
    /// Units on which an exclusive claim is next. Nobody behind it may prolong the open window.
    reserved: HashSet<UnitId>,
}

/// Opens and joins windows, and returns the changes to the claims that got none.
pub fn serve<'w>(
    world: &World,
    fleet: &Fleet<'_>,
    policies: &Policies<'_>,
    budgets: &mut Budgets<'w>,
    pools: &mut Pools<'w>,
    windows: &mut OpenWindows<'_>,
) -> Vec<Vec<Change>> {
    let mut changes = Vec::new();
    let mut queued = Vec::new();
    for claim in world.claims.iter().filter(|claim| !windows.speaks_for(&claim.key)) {
        match leave_queue(world, claim) {
            Some(ending) => changes.push(ending),
            None => queued.push(&**claim),
        }
    }
    let (leaders, stopped) = (Leaders::find(world, fleet, windows), stopped_rollouts(world));
    let mut queue: Vec<_> = tickets(world, queued)
        .map(|(claim, ticket)| {
            let record = &claim.record;
            let approved = record.inbox.approved_by.is_some() || leaders.vouch_for(claim);
            Waiting {
                claim,
                ticket,
                emergency: record.inbox.emergency_until.is_some_and(|until| world.now < until),
                eligible: eligibility(world, fleet, policies, pools, record, approved).and_then(
                    |unit| match stopped.contains(&record.spec.owner) {
                        true => Err("waiting for its owner to look at a failed window".into()),
                        false => Ok(unit),
                    },
                ),
                company: Vec::new(),
            }
        })
        .collect();
    leaders.gather(&mut queue);
    // The sort is stable, and `tickets` has put older claims first.
    queue.sort_by_cached_key(|it| {
        (
            // So that it finds the window that this very pass opens.
            it.claim.record.spec.passive,
            !it.claim.record.spec.already_granted,
            !it.emergency,
            it.eligible.as_ref().is_ok_and(|unit| goes_last(world, fleet, policies, *unit)),
            it.ticket,
        )
    });

    let reserved = HashSet::new();
    let mut counter = Counter { world, fleet, policies, budgets, pools, changes, reserved };
    queue.iter().for_each(|waiting| counter.serve(waiting, windows));
    counter.changes.retain(|changes| !changes.is_empty());
    counter.changes
}

impl Counter<'_, '_> {
    fn serve(&mut self, waiting: &Waiting<'_>, windows: &mut OpenWindows<'_>) {
        let Err(obstacle) = self.place(waiting, windows) else {
            return waiting.company.iter().for_each(|follower| self.serve(follower, windows));
        };
        self.keep(waiting, &obstacle);
        for follower in &waiting.company {
            let led = format!("waiting for the window of {}", waiting.claim.record.spec.owner);
            self.keep(follower, follower.eligible.as_ref().err().unwrap_or(&led));
        }
    }

    fn keep(&mut self, &Waiting { claim, ticket, .. }: &Waiting<'_>, message: &str) {
        let standing =
            Standing { ticket, ..Standing::of(&claim.record, ClaimState::Queued, message) };
        self.changes.extend(standing.change(claim, self.world.now).map(|change| vec![change]));
    }

    /// Fails with what the claim waits for.
    fn place(
        &mut self,
        waiting: &Waiting<'_>,
        windows: &mut OpenWindows<'_>,
    ) -> Result<(), String> {
        let &Waiting { claim, ticket, emergency, .. } = waiting;
        let (spec, id) = (&claim.record.spec, waiting.eligible.clone()?);
        let unit = &self.fleet.units[id];
        let mut specs = waiting.company.iter().chain([waiting]).map(|it| &it.claim.record.spec);
        let full_pool = specs.find_map(|spec| self.pools.obstacle(id, &spec.pool_group));
        let limits = match windows.of(id) {
            _ if spec.already_granted => {
                self.open(id, spec, windows);
                vec!["already approved in Kubernetes".into()]
            }
            Some(window) if can_join(window, spec, unit) && !self.reserved.contains(&id) => {
                full_pool.map_or(Ok(()), Err)?;
                self.pools.take(id, &spec.pool_group);
                vec!["the window was open already".into()]
            }
            Some(window) => {
                let failed = if window.status.phase() == WindowPhase::Failed {
                    ", which failed; `rackwright release` frees its slot"
                } else {
                    ""
                };
                self.reserved.extend(spec.exclusive.then_some(id));
                return Err(format!("waiting for window {}{failed}", window.metadata.name));
            }
            None if spec.passive => return Err("waiting for a window that reboots".into()),
            None => {
                let closed = self.policies.closed(id).filter(|_| !emergency);
                let shown = &claim.record.status.message;
                let obstacle = closed.or(full_pool);
                obstacle.or_else(|| self.budgets.obstacle(id, spec, shown)).map_or(Ok(()), Err)?;
                self.open(id, spec, windows);
                let mut limits = self.budgets.describe(id, spec);
                limits.extend(self.pools.describe(id, &spec.pool_group));
                limits.extend(emergency.then(|| "emergency priority".into()));
                limits
            }
        };
        windows.admit(id, claim, ticket, limits);
        Ok(())
    }

    fn open(&mut self, id: UnitId, spec: &ClaimSpec, windows: &mut OpenWindows<'_>) {
        windows.open(id, &self.fleet.units[id], self.policies.drain_options(id));
        self.budgets.take(id);
        self.pools.take(id, &spec.pool_group);
    }
}

/// A failed window may free its slot before its rollout has counted the failure. The rollout's next
/// claim must not take that slot, so it waits until the failed claim is released.
fn stopped_rollouts(world: &World) -> HashSet<&String> {
    let failing: HashSet<_> = (world.windows.iter())
        .filter(|window| !window.record.status.failure.is_empty())
        .map(|window| &window.key.name)
        .collect();
    let has_failed = |claim: &&ClaimRecord| {
        claim.status.state() == ClaimState::Failed || failing.contains(&claim.status.window)
    };
    let claims = world.claims.iter().map(|it| &it.record).filter(|it| it.is_a_rollouts());
    claims.filter(has_failed).map(|it| &it.spec.owner).collect()
}

/// `None` for a claim that stays in the queue.
fn leave_queue(world: &World, claim: &Stored<ClaimRecord>) -> Option<Vec<Change>> {
    let record = &claim.record;
    let end = |state, message| {
        Some(Vec::from_iter(Standing::of(record, state, message).change(claim, world.now)))
    };
    if record.is_final() {
        let stale = record.state_since.is_some_and(|since| since + KEEP_ENDED < world.now)
            && !record.is_from_kubernetes()
            && !(record.spec.no_change
                && world.claims.iter().any(|other| {
                    other.record.is_queued()
                        && other.record.spec.expected_owners.contains(&record.spec.owner)
                }));
        Some(
            stale
                .then(|| Change::RemoveClaim(claim.key.clone(), claim.revision))
                .into_iter()
                .collect(),
        )
    } else if !record.is_queued() {
        // A window that is being adopted shows a moment after its claims.
        let orphaned = record.state_since.is_none_or(|since| since + ORPHAN_AFTER < world.now);
        if orphaned { end(ClaimState::Failed, "its window is gone") } else { Some(Vec::new()) }
    } else if let Some(reason) = &record.inbox.denied_because {
        end(ClaimState::Denied, reason)
    } else if record.spec.no_change {
        end(ClaimState::Done, "there is nothing to do")
    } else {
        claims::has_expired(world, record)
            .then(|| claims::expire(claim, record.spec.target.clone(), world.now))
    }
}

fn can_join(window: &WindowRecord, claim: &ClaimSpec, unit: &Unit<'_>) -> bool {
    matches!(
        window.status.phase(),
        WindowPhase::Approved | WindowPhase::Draining | WindowPhase::Working
    ) && window.inbox.doomed.is_none()
        && !window.status.participants.is_empty()
        && !claim.exclusive
        && !window.any_claim(|other| other.exclusive)
        // A link that came or changed since would not be drained or rebooted.
        && window.target() == unit.target()
        && (!claim.reboot || window.can_reboot())
        && (!claim.passive || window.any_claim(|other| other.reboot && !other.passive))
}
