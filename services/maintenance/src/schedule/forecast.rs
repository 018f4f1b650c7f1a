//! What the schedule would make of claims that nobody has filed.

use std::collections::HashSet;
use std::sync::Arc;

use rackwright_proto::maintenance::v1::{
    ClaimSpec, Drain, DrainMode, Target, Unit, Wave, WindowForecast, WindowWish,
};
use rackwright_store::{Key, Proto};

use super::World;
use super::budgets::Budgets;
use super::eligibility::{eligibility, fit, goes_last};
use super::fleet::Fleet;
use super::policies::Policies;
use super::pools::Pools;
use super::rounds::Rounds;
use super::windows::OpenWindows;
use crate::record::{ClaimRecord, unsaved};
use crate::window::drain_under;

pub struct Forecast {
    pub window: WindowForecast,
    /// The drain of a node in a cluster, with what its policies add.
    pub drain: Option<Drain>,
}

/// With no targets, all of them.
pub fn units(world: &World, targets: &[Target]) -> Vec<Unit> {
    let fleet = Fleet::new(world);
    let ids: Vec<_> = match targets {
        [] => (0..fleet.units.len()).collect(),
        _ => targets.iter().filter_map(|target| fleet.find(target)).collect(),
    };
    let units = ids.into_iter().map(|id| &fleet.units[id]);
    units
        .map(|it| Unit { target: Some(it.target()), up: it.is_up(), direct_node: it.is_direct() })
        .collect()
}

/// One for each wish, in their order.
pub fn forecast(mut world: World, waves: &[Wave]) -> Vec<Forecast> {
    announce_pool_groups(&mut world, waves);
    let world = &world;
    let mut fleet = Fleet::new(world);
    let windows = OpenWindows::follow(world, &mut fleet);
    let policies = Policies::new(world, &fleet);
    let mut budgets = Budgets::new(world, &fleet, &policies);
    let pools = Pools::new(world, &fleet, &policies, &windows);

    let mut forecasts = Vec::new();
    for wish in waves.iter().flat_map(|wave| &wave.windows) {
        let claim = ClaimRecord { spec: Proto(claim_of(wish)), ..ClaimRecord::default() };
        let mut obstacles = Vec::new();
        obstacles.extend(eligibility(world, &fleet, &policies, &pools, &claim, false).err());
        let id = fit(world, &fleet, &claim.spec).ok();
        if let Some(id) = id {
            obstacles.extend(policies.closed(id).map(String::from));
            let open = windows.of(id).map(|it| format!("waiting for window {}", it.metadata.name));
            let full = pools.obstacle(id, &claim.spec.pool_group);
            let full = full.or_else(|| budgets.obstacle(id, &claim.spec, ""));
            obstacles.extend(open.or_else(|| full.map(String::from)));
        }
        let drain =
            id.filter(|id| fleet.units[*id].node.is_some() && !fleet.units[*id].is_direct());
        let drain = drain.map(|id| drain_under(wish.drain.clone(), policies.drain_options(id)));
        let target = id.map(|id| fleet.units[id].target()).or_else(|| wish.target.clone());
        let window = WindowForecast { target, obstacles, ..WindowForecast::default() };
        let drain = drain.filter(|it| !matches!(it.mode(), DrainMode::Skip | DrainMode::Cordon));
        forecasts.push((id, claim.spec.0, Forecast { window, drain }));
    }
    let mut usage = budgets.usage();
    usage.extend(pools.usage());
    for obstacle in forecasts.iter_mut().flat_map(|(.., it)| &mut it.window.obstacles) {
        if let Some(usage) = usage.get(obstacle) {
            *obstacle = format!("{obstacle}: {usage}");
        }
    }

    let (down, mut before, mut rest) = (budgets.down(&fleet), 0, &mut forecasts[..]);
    for wave in waves {
        let wave_forecasts = rest.split_off_mut(..wave.windows.len()).unwrap_or_default();
        let mut queue: Vec<_> = (wave_forecasts.iter_mut().zip(&wave.windows))
            .filter_map(|((id, spec, forecast), wish)| Some(((*id)?, &*spec, forecast, wish)))
            .collect();
        queue.sort_by_key(|(id, ..)| goes_last(world, &fleet, &policies, *id));
        let mut rounds = Rounds::default();
        for (id, spec, Forecast { window, .. }, wish) in queue {
            if wish.pool_groups.iter().any(|group| pools.check(id, group).is_err()) {
                continue;
            }
            let mut seats = budgets.seats(
                id,
                &ClaimSpec { pool_group: budget_group(wish), ..spec.clone() },
                &down,
            );
            seats.extend(wish.pool_groups.iter().filter_map(|group| pools.seat(id, group)));
            let (round, limit) = match rounds.place(&seats) {
                Ok((round, limit)) => (before + round + 1, limit),
                Err(limit) => (0, Some(limit)),
            };
            window.round = round as u32;
            window.limited_by = limit.map(|it| it.to_string()).unwrap_or_default();
        }
        before += rounds.count;
    }
    forecasts.into_iter().map(|(.., forecast)| forecast).collect()
}

fn claim_of(wish: &WindowWish) -> ClaimSpec {
    ClaimSpec {
        target: wish.target.clone(),
        drain: wish.drain.clone(),
        reboot: wish.reboot,
        pool_group: wish.pool_groups.first().cloned().unwrap_or_default(),
        ..ClaimSpec::default()
    }
}

/// Pools take the place of the default budget only for a window that has no other claim.
fn budget_group(wish: &WindowWish) -> String {
    let only = wish.pool_groups.first().filter(|_| wish.owners.len() <= 1);
    only.cloned().unwrap_or_default()
}

/// A group's default pool exists only while some claim names the group.
fn announce_pool_groups(world: &mut World, waves: &[Wave]) {
    let fleet = Fleet::new(world);
    let (mut seen, mut claims) = (HashSet::new(), Vec::new());
    for wish in waves.iter().flat_map(|wave| &wave.windows) {
        let unit = wish.target.as_ref().and_then(|target| fleet.find(target));
        let cluster = unit.and_then(|unit| fleet.units[unit].cluster());
        for group in wish.pool_groups.iter().filter(|group| seen.insert((cluster, *group))) {
            let spec = Proto(ClaimSpec { pool_group: group.clone(), ..claim_of(wish) });
            let claim = ClaimRecord { spec, ..ClaimRecord::default() };
            // Claims are in the order of their keys, and no real one has an empty namespace.
            claims.push(Arc::new(unsaved(
                Key { namespace: String::new(), name: String::new() },
                claim,
            )));
        }
    }
    world.claims.splice(..0, claims);
}
