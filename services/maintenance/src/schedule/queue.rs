//! Serving the waiting claims, in a fair order.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use rackwright_proto::maintenance::v1::{ClaimSpec, ClaimState, DrainMode, Target, WindowPhase};
use rackwright_store::Stored;

use super::budgets::Budgets;
use super::claims::{self, Standing};
use super::company::Leaders;
use super::fleet::{Fleet, Unit, UnitId};
use super::policies::Policies;
use super::pools::Pools;
use super::windows::OpenWindows;
use super::{Change, World};
use crate::records::{ClaimRecord, WindowRecord, host_key, node_key};

/// How long a direct claim that has ended stays for its owner to read.
const KEEP_ENDED: Duration = Duration::from_hours(24);
const ORPHAN_AFTER: Duration = Duration::from_secs(60);

/// Why a claim cannot be served, whatever the budgets.
#[derive(Debug, thiserror::Error)]
pub enum Unfit {
    #[error("waiting for the gateway to send everything")]
    NotSynced,
    #[error("cluster {0} cannot be reached: {1}")]
    Unreachable(String, String),
    #[error("{0} is not known")]
    Unknown(String),
    #[error("{0} cannot be rebooted: no managed host is linked to it, and it has no agent")]
    NoRebooter(String),
    #[error("the node of {0} cannot be found; link it, or skip the drain")]
    NoNode(String),
}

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

/// Gives each new claim its place, oldest first. An owner's claims take consecutive numbers, and a
/// newcomer starts from the number being served, so one owner's thousands do not starve another's one.
fn tickets<'a>(
    world: &World,
    mut queued: Vec<&'a Stored<ClaimRecord>>,
) -> impl Iterator<Item = (&'a Stored<ClaimRecord>, u64)> + use<'a> {
    queued.sort_by_cached_key(|claim| {
        claim.record.metadata.create_time.map(|time| (time.seconds, time.nanos))
    });
    let group = |claim: &'a Stored<ClaimRecord>| {
        claim
            .record
            .spec
            .owner
            .rsplit_once('/')
            .map_or(claim.record.spec.owner.as_str(), |(group, _)| group)
    };
    let served = world
        .claims
        .iter()
        .filter(|claim| !claim.record.status.window.is_empty())
        .map(|claim| claim.record.ticket)
        .max();
    let next = queued.iter().filter_map(|claim| claim.record.ticket.checked_sub(1)).min();
    let serving = served.max(next).unwrap_or(0);

    let mut last = HashMap::<&str, u64>::new();
    if queued.iter().any(|claim| claim.record.ticket == 0) {
        for claim in &queued {
            let last = last.entry(group(claim)).or_insert(serving);
            *last = claim.record.ticket.max(*last);
        }
    }
    queued.into_iter().map(move |claim| match claim.record.ticket {
        0 => (claim, *last.entry(group(claim)).and_modify(|last| *last += 1).or_default()),
        ticket => (claim, ticket),
    })
}

/// Finds the claim's unit, and checks that it can have what the claim asks for.
pub fn fit(world: &World, fleet: &Fleet<'_>, spec: &ClaimSpec) -> Result<UnitId, Unfit> {
    static NOWHERE: Target = Target { node: None, host: None };
    let target = spec.target.as_ref().unwrap_or(&NOWHERE);
    if !world.synced {
        return Err(Unfit::NotSynced);
    }
    let id = fleet.find(target);
    let named_cluster = || target.node.as_ref().map(|node| node_key(node).namespace);
    let state = match id {
        Some(id) => {
            fleet.units[id].cluster().and_then(|cluster| world.clusters.get_key_value(cluster))
        }
        None => named_cluster().and_then(|cluster| world.clusters.get_key_value(&cluster)),
    };
    if let Some((cluster, Err(cause))) = state {
        return Err(Unfit::Unreachable(cluster.clone(), cause.clone()));
    }
    let id = id.ok_or_else(|| match (&target.node, &target.host) {
        (None, Some(host)) => Unfit::Unknown(format!("the provisioned host {}", host_key(host))),
        (node, _) => {
            Unfit::Unknown(format!("node {}", node.as_ref().map_or("", |node| &node.name)))
        }
    })?;
    let unit = &fleet.units[id];
    if spec.reboot && unit.server.is_none() && unit.restarter.is_none() {
        return Err(Unfit::NoRebooter(format!("node {}", unit.name())));
    }
    if unit.node.is_none()
        && spec.drain.as_ref().is_none_or(|drain| drain.mode() != DrainMode::Skip)
    {
        return Err(Unfit::NoNode(unit.name().into()));
    }
    Ok(id)
}

pub fn eligibility(
    world: &World,
    fleet: &Fleet<'_>,
    policies: &Policies<'_>,
    pools: &Pools<'_>,
    claim: &ClaimRecord,
    approved: bool,
) -> Result<UnitId, String> {
    if !claim.spec.hold.is_empty() {
        return Err(claim.spec.hold.clone());
    }
    if !claim.inbox.violations.is_empty() {
        return Err(format!("the claim is invalid: {}", claim.inbox.violations.join("; ")));
    }
    let unit = fit(world, fleet, &claim.spec).map_err(|unfit| unfit.to_string())?;
    if claim.spec.already_granted {
        return Ok(unit);
    }
    pools.check(unit, &claim.spec.pool_group)?;
    let host = fleet.units[unit]
        .server
        .filter(|host| claim.spec.reboot && !host.record.spec.reboot_obstacle.is_empty());
    if let Some(host) = host {
        return Err(format!(
            "host {} cannot be rebooted: {}",
            host.key, host.record.spec.reboot_obstacle
        ));
    }
    // A host's reboot is a power-off and a power-on, and somebody has to be left to order the second.
    let evicts_all = claim.spec.drain.as_ref().is_none_or(|drain| {
        matches!(drain.mode(), DrainMode::Unspecified | DrainMode::Evict)
            && drain.pod_selector.is_empty()
            && drain.resource_name_patterns.is_empty()
    });
    let cuts_power = claim.spec.reboot && fleet.units[unit].server.is_some();
    if cuts_power && !evicts_all && is_own_node(world, &fleet.units[unit]) {
        return Err("this node runs Rackwright, so it is rebooted only after a full drain".into());
    }
    policies.covering(unit).try_for_each(|policy| match &policy.stopped {
        Some(cause) => Err(cause.clone()),
        None if policy.spec.manual_approval && !approved => {
            Err(format!("waiting for approval, as policy {} asks", policy.name))
        }
        None => Ok(()),
    })?;
    Ok(unit)
}

pub fn goes_last(world: &World, fleet: &Fleet<'_>, policies: &Policies<'_>, unit: UnitId) -> bool {
    is_own_node(world, &fleet.units[unit])
        && !policies.covering(unit).any(|policy| policy.spec.own_node_in_turn)
}

fn is_own_node(world: &World, unit: &Unit<'_>) -> bool {
    unit.node.is_some_and(|node| Some(&node.key) == world.own_node.as_ref())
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
