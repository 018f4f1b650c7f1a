//! Which policies cover which unit, and what they say besides numbers.

use std::sync::Arc;

use rackwright_proto::WireDuration;
use rackwright_proto::maintenance::v1::{DrainOptions, PolicySpec};
use rackwright_rules as rules;
use rackwright_store::Stored;

use super::World;
use super::fleet::{Fleet, Unit, UnitId};
use crate::record::PolicyRecord;

pub struct Policy<'a> {
    pub stored: &'a Arc<Stored<PolicyRecord>>,
    pub name: &'a str,
    pub spec: &'a PolicySpec,
    pub rules: rules::Policy,
    /// Why nothing at all may start.
    pub stopped: Option<String>,
    /// Why only emergencies may start.
    pub closed: Option<String>,
    pub covers: Vec<bool>,
}

pub struct Policies<'a>(pub Vec<Policy<'a>>);

impl<'a> Policies<'a> {
    pub fn new(world: &'a World, fleet: &Fleet<'_>) -> Self {
        let read = |stored: &'a Arc<Stored<PolicyRecord>>| {
            let (name, spec) = (stored.key.name.as_str(), &stored.record.spec.0);
            let rules = rules::read_policy(spec);
            let stopped = match rules.violations.first() {
                Some(violation) => Some(format!("policy {name} is invalid: {violation}")),
                None => spec.paused.then(|| format!("policy {name} is paused")),
            };
            let closed = rules.hours.as_ref().filter(|hours| !hours.is_open(world.now));
            let closed =
                closed.map(|hours| format!("outside the hours of policy {name} ({hours})"));
            // A selector that cannot be read might have meant any node.
            let selects = |unit: &Unit<'_>| {
                rules.selector.as_ref().is_none_or(|it| it.matches(|label| unit.label(label)))
            };
            let covers = fleet.units.iter().map(selects).collect();
            Policy { stored, name, spec, rules, stopped, closed, covers }
        };
        Self(world.policies.iter().map(read).collect())
    }

    pub fn covering(&self, unit: UnitId) -> impl Iterator<Item = &Policy<'a>> {
        self.0.iter().filter(move |policy| policy.covers[unit])
    }

    /// Why only an emergency may open a window on the unit now.
    pub fn closed(&self, unit: UnitId) -> Option<&str> {
        self.covering(unit).find_map(|policy| policy.closed.as_deref())
    }

    /// Whether any of them bounds how many nodes may be out along with this one.
    pub fn limit(&self, unit: UnitId) -> bool {
        self.covering(unit).any(|Policy { rules, .. }| {
            rules.max_unavailable.is_some()
                || (rules.topology.iter())
                    .any(|it| it.max_unavailable.is_some() || it.max_domains.is_some())
        })
    }

    /// The most careful of the options that the unit's policies set.
    pub fn drain_options(&self, unit: UnitId) -> Option<DrainOptions> {
        let longer = |a: Option<WireDuration>, b: Option<WireDuration>| {
            [a?, b?].into_iter().max_by_key(|it| it.seconds)
        };
        self.covering(unit).filter_map(|policy| policy.spec.drain).reduce(|a, b| DrainOptions {
            force: a.force && b.force,
            delete_empty_dir_data: a.delete_empty_dir_data && b.delete_empty_dir_data,
            timeout: longer(a.timeout, b.timeout).or(a.timeout).or(b.timeout),
            grace_period: longer(a.grace_period, b.grace_period),
            skip_wait_for_delete: longer(a.skip_wait_for_delete, b.skip_wait_for_delete),
        })
    }
}
