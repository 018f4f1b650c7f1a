//! The statuses of policies, limits and pools, and the history of what users did directly.

use rackwright_proto::maintenance::v1::{Action, LimitStatus, PolicyStatus, WindowPhase};
use rackwright_store::Proto;

use super::budgets::{repairman_amount, unavailable_under};
use super::fleet::{Fleet, HOME};
use super::policies::Policies;
use super::pools::Pools;
use super::{Change, World};
use crate::history;
use crate::record::{LimitRecord, PolicyRecord, ServerRecord, host_key, time};

pub const NODES_LISTED: usize = 100;

pub fn update(
    world: &World,
    fleet: &Fleet<'_>,
    policies: &Policies<'_>,
    pools: &Pools<'_>,
) -> Vec<Vec<Change>> {
    if !world.synced {
        return Vec::new();
    }
    let statuses =
        of_policies(fleet, policies).chain(of_limits(world, fleet)).chain(pools.statuses());
    let statuses = statuses.chain(overtaken_disruptions(world));
    statuses.map(|change| vec![change]).chain(disruptions(world, fleet)).collect()
}

fn of_policies(fleet: &Fleet<'_>, policies: &Policies<'_>) -> impl Iterator<Item = Change> {
    policies.0.iter().filter_map(|policy| {
        let record = &policy.stored.record;
        let covered = || {
            fleet
                .units
                .iter()
                .zip(&policy.covers)
                .filter_map(|(unit, covers)| covers.then_some(unit))
        };
        let unavailable: Vec<_> =
            covered().filter(|unit| unit.held || !unit.is_up() || unit.is_cordoned()).collect();
        let nodes = covered().count();
        let status = Proto(PolicyStatus {
            observed_generation: record.metadata.generation,
            nodes: nodes as u32,
            max_unavailable: policy
                .rules
                .max_unavailable
                .map(|amount| amount.of(nodes).try_into().unwrap_or(u32::MAX)),
            unavailable: unavailable.len() as u32,
            unavailable_nodes: unavailable
                .iter()
                .take(NODES_LISTED)
                .map(|unit| unit.name().into())
                .collect(),
            closed_because: policy
                .stopped
                .clone()
                .or_else(|| policy.closed.clone())
                .unwrap_or_default(),
            invalid: !policy.rules.violations.is_empty(),
        });
        (status != record.status).then(|| {
            Change::Policy(policy.stored.revision, PolicyRecord { status, ..record.clone() }.into())
        })
    })
}

fn of_limits(world: &World, fleet: &Fleet<'_>) -> impl Iterator<Item = Change> {
    world.limits.iter().filter(|limit| limit.key.name == "node").filter_map(|limit| {
        let spec = &limit.record.spec;
        let nodes = || fleet.units.iter().filter(|unit| unit.cluster() == Some(HOME));
        let mut status = LimitStatus {
            unavailable: nodes()
                .filter_map(|unit| Some((unavailable_under(spec, unit)?.clone(), unit.name())))
                .map(|(policy, name)| (name.into(), policy))
                .collect(),
            observed_generation: limit.record.metadata.generation,
            limit: 0,
        };
        let total = nodes().count();
        status.limit =
            repairman_amount(spec).of(total).min(total).saturating_sub(status.unavailable.len())
                as u32;
        let status = Some(Proto(status));
        (status != limit.record.status).then(|| {
            Change::Limit(limit.revision, LimitRecord { status, ..limit.record.clone() }.into())
        })
    })
}

/// Once a window has restarted a host, that window finds out when the node is back. What a user did
/// before it no longer counts.
fn overtaken_disruptions(world: &World) -> impl Iterator<Item = Change> {
    world.windows.iter().filter_map(|window| {
        let status = &window.record.status;
        if status.phase() != WindowPhase::Verifying || status.reboots == 0 {
            return None;
        }
        let host = host_key(&window.record.target().host?);
        let server = &world.servers[world.servers.binary_search_by(|it| it.key.cmp(&host)).ok()?];
        let disruption = server.record.spec.disruption.as_ref()?;
        let end = time(disruption.end_time)?;
        let is_news = server.record.restarted_after != Some(end);
        (is_news && end <= time(status.phase_time)?).then(|| {
            let record = ServerRecord { restarted_after: Some(end), ..server.record.clone() };
            Change::Server(server.revision, record.into())
        })
    })
}

fn disruptions(world: &World, fleet: &Fleet<'_>) -> impl Iterator<Item = Vec<Change>> {
    fleet.units.iter().filter_map(|unit| {
        let server = unit.server?;
        let disruption = server.record.spec.disruption.as_ref()?;
        let logged =
            time(disruption.start_time).filter(|start| server.record.logged != Some(*start));
        let entry = history::entry(
            Action::Disrupted,
            Some(unit.target()),
            &disruption.reason,
            logged?.min(world.now),
        );
        Some(vec![
            Change::Server(
                server.revision,
                ServerRecord { logged, ..server.record.clone() }.into(),
            ),
            Change::Entry(entry.into()),
        ])
    })
}
