//! Whether a claim could be served if nobody else stood in its way.

use rackwright_proto::maintenance::v1::{ClaimSpec, DrainMode, Target};

use super::World;
use super::fleet::{Fleet, Unit, UnitId};
use super::policies::Policies;
use super::pools::Pools;
use crate::record::{ClaimRecord, host_key, node_key};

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
