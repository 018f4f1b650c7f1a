//! Pools: limits that bind and count only the claims of one group.

use std::collections::{BTreeMap, BTreeSet};

use rackwright_proto::Selector;
use rackwright_proto::maintenance::v1::{PoolSpec, PoolStatus};
use rackwright_rules::Amount;
use rackwright_store::{Proto, Stored};

use super::budgets::usage;
use super::fleet::{Fleet, HOME, Unit, UnitId};
use super::policies::Policies;
use super::rounds::{Limit, Seat};
use super::statuses::NODES_LISTED;
use super::windows::OpenWindows;
use super::{Change, World};
use crate::record::PoolRecord;

/// A pool's spec, as far as it can be read.
pub struct PoolRules {
    selector: Option<Selector>,
    amount: Option<Amount>,
    /// Each field that is wrong, and why.
    pub faults: Vec<(&'static str, String)>,
}

impl PoolRules {
    pub fn read(spec: &PoolSpec) -> Self {
        let selector = spec.selector.parse::<Selector>();
        let amount =
            (!spec.max_unavailable.is_empty()).then(|| spec.max_unavailable.parse::<Amount>());
        let faults = [
            ("spec.group", spec.group.is_empty().then(|| "is required".to_owned())),
            ("spec.selector", selector.as_ref().err().map(ToString::to_string)),
            ("spec.max_unavailable", amount.clone().and_then(Result::err)),
        ];
        Self {
            selector: selector.ok(),
            amount: amount.and_then(Result::ok),
            faults: faults.into_iter().filter_map(|(field, why)| Some((field, why?))).collect(),
        }
    }

    /// A selector that cannot be read might have meant any node.
    fn selects(&self, unit: &Unit<'_>) -> bool {
        unit.cluster() == Some(HOME)
            && self.selector.as_ref().is_none_or(|it| it.matches(|label| unit.label(label)))
    }
}

/// Slots, and who has them.
struct Slots {
    name: String,
    /// The message of the claims that find them all taken.
    waiting: String,
    allowed: Option<usize>,
    holders: BTreeSet<UnitId>,
}

impl Slots {
    fn new(name: String, allowed: Option<usize>) -> Self {
        Self { waiting: format!("waiting for {name}"), name, allowed, holders: BTreeSet::new() }
    }

    fn usage(&self, fleet: &Fleet<'_>) -> Option<String> {
        Some(usage(self.holders.iter().map(|id| fleet.units[*id].name().into()), self.allowed?))
    }
}

struct Pool<'a> {
    stored: &'a Stored<PoolRecord>,
    covers: Vec<bool>,
    nodes: usize,
    /// Why none of its nodes is ever granted.
    stopped: Option<String>,
    slots: Slots,
}

impl<'a> Pool<'a> {
    fn new(stored: &'a Stored<PoolRecord>, fleet: &Fleet<'_>) -> Self {
        let (spec, name) = (&stored.record.spec, format!("pool {}", stored.key));
        if !spec.ovs_offload_name.is_empty() {
            let covers = vec![false; fleet.units.len()];
            return Self { stored, covers, nodes: 0, stopped: None, slots: Slots::new(name, None) };
        }
        let rules = PoolRules::read(spec);
        let covers: Vec<_> = fleet.units.iter().map(|unit| rules.selects(unit)).collect();
        let nodes = covers.iter().filter(|covered| **covered).count();
        let allowed = rules.amount.map(|amount| match amount {
            Amount::Count(count) => count,
            Amount::Percent(percent) => percent * nodes / 100,
        });
        let stopped = match (rules.faults.first(), rules.amount) {
            (Some((field, why)), _) => Some(format!("{name} is invalid: {field}: {why}")),
            _ if allowed != Some(0) || nodes == 0 => None,
            (None, Some(Amount::Percent(percent))) => Some(format!(
                "{name} never lets a node be drained: {percent}% of {nodes} rounds down to 0"
            )),
            (None, _) => Some(format!("{name} never lets a node be drained: its limit is 0")),
        };
        Self { stored, covers, nodes, stopped, slots: Slots::new(name, allowed) }
    }

    fn governs(&self, unit: UnitId, group: &str) -> bool {
        self.covers[unit] && !group.is_empty() && self.stored.record.spec.group == group
    }
}

pub struct Pools<'a> {
    fleet: &'a Fleet<'a>,
    policies: &'a Policies<'a>,
    pools: Vec<Pool<'a>>,
    /// By group and cluster, the one slot of the nodes that neither a pool nor a policy limits.
    /// A window of any kind takes it.
    unpooled: BTreeMap<(&'a str, &'a str), Slots>,
}

impl<'a> Pools<'a> {
    pub fn new(
        world: &'a World,
        fleet: &'a Fleet<'a>,
        policies: &'a Policies<'a>,
        windows: &OpenWindows<'_>,
    ) -> Self {
        let pools = world.pools.iter().map(|stored| Pool::new(stored, fleet)).collect();
        let mut this = Self { fleet, policies, pools, unpooled: BTreeMap::new() };
        for claim in world.claims.iter().map(|claim| &claim.record.spec) {
            let group = claim.pool_group.as_str();
            let unit = claim.target.as_ref().filter(|_| !group.is_empty());
            let unit = unit.and_then(|target| fleet.find(target));
            if let Some(cluster) = unit.and_then(|unit| fleet.units[unit].cluster()) {
                this.unpooled.entry((group, cluster)).or_insert_with(|| {
                    let place =
                        if cluster == HOME { String::new() } else { format!(" of {cluster}") };
                    Slots::new(format!("the default {group} pool{place}"), Some(1))
                });
            }
        }
        for unit in (0..fleet.units.len()).filter(|unit| fleet.units[*unit].held) {
            this.take(unit, "");
            let groups = windows.of(unit).into_iter().flat_map(|it| &it.status.pool_groups);
            groups.for_each(|group| this.take(unit, group));
        }
        this
    }

    fn governing(&self, unit: UnitId, group: &str) -> impl Iterator<Item = &Pool<'a>> {
        self.pools.iter().filter(move |pool| pool.governs(unit, group))
    }

    fn slots(&self, unit: UnitId, group: &str) -> Option<&Slots> {
        if let Some(pool) = self.pools.iter().find(|it| it.governs(unit, group)) {
            return Some(&pool.slots);
        }
        let place = (group, self.fleet.units[unit].cluster()?);
        let (_, slots) = self.unpooled.iter().find(|(key, _)| **key == place)?;
        (!self.policies.limit(unit)).then_some(slots)
    }

    /// Fails with why waiting will not get the unit a slot.
    pub fn check(&self, unit: UnitId, group: &str) -> Result<(), String> {
        let mut pools = self.governing(unit, group);
        let Some(first) = pools.next() else { return Ok(()) };
        match (&first.stopped, pools.next()) {
            (_, Some(second)) => Err(format!(
                "the node is in both {} and {}, so it is never drained",
                first.slots.name, second.slots.name
            )),
            (Some(cause), None) => Err(cause.clone()),
            (None, None) => Ok(()),
        }
    }

    /// The message for a claim of this group that there is no slot for.
    pub fn obstacle(&self, unit: UnitId, group: &str) -> Option<&str> {
        let slots = self.slots(unit, group)?;
        let is_full = !slots.holders.contains(&unit) && slots.holders.len() >= slots.allowed?;
        is_full.then_some(&slots.waiting)
    }

    pub fn seat(&self, unit: UnitId, group: &str) -> Option<Seat<'_>> {
        let slots = self.slots(unit, group)?;
        let (limit, name) = (Limit::Pool(&slots.name), self.fleet.units[unit].name());
        Some(Seat { limit, allowed: slots.allowed?, name, is_down: false, is_free: false, down: 0 })
    }

    /// Counts the unit as being in a window with a claim of this group, which may be none.
    pub fn take(&mut self, unit: UnitId, group: &str) {
        for pool in self.pools.iter_mut().filter(|it| it.governs(unit, group)) {
            pool.slots.holders.insert(unit);
        }
        for ((group, cluster), slots) in &mut self.unpooled {
            if self.fleet.units[unit].cluster() == Some(cluster)
                && !self.pools.iter().any(|pool| pool.governs(unit, group))
                && !self.policies.limit(unit)
            {
                slots.holders.insert(unit);
            }
        }
    }

    /// How the unit's pool stands, for the history.
    pub fn describe(&self, unit: UnitId, group: &str) -> Option<String> {
        let slots = self.slots(unit, group)?;
        Some(format!("{}: {}", slots.name, slots.usage(self.fleet)?))
    }

    pub fn usage(&self) -> impl Iterator<Item = (String, String)> {
        let all = self.pools.iter().map(|pool| &pool.slots).chain(self.unpooled.values());
        all.filter_map(|slots| Some((slots.waiting.clone(), slots.usage(self.fleet)?)))
    }

    pub fn statuses(&self) -> impl Iterator<Item = Change> {
        self.pools.iter().filter_map(|pool| {
            let record = &pool.stored.record;
            let holders = pool.slots.holders.iter().take(NODES_LISTED);
            let status = Proto(PoolStatus {
                observed_generation: record.metadata.generation,
                nodes: pool.nodes as u32,
                max_unavailable: pool.slots.allowed.map(|it| it.try_into().unwrap_or(u32::MAX)),
                holders: holders.map(|id| self.fleet.units[*id].name().into()).collect(),
                warning: pool.stopped.clone().or_else(|| self.overlap(pool)).unwrap_or_default(),
            });
            (status != record.status).then(|| {
                Change::Pool(pool.stored.revision, PoolRecord { status, ..record.clone() }.into())
            })
        })
    }

    fn overlap(&self, pool: &Pool<'_>) -> Option<String> {
        let mut covered = (0..pool.covers.len()).filter(|unit| pool.covers[*unit]);
        covered.find_map(|unit| {
            let mut pools = self.governing(unit, &pool.stored.record.spec.group);
            let other = &pools.find(|other| other.stored.key != pool.stored.key)?.slots.name;
            let node = self.fleet.units[unit].name();
            Some(format!("nodes that are also in {other}, such as {node}, are never drained"))
        })
    }
}
