//! Joining what several services would do to one host and its node.

use std::collections::{BTreeMap, HashMap};

use rackwright_proto::change::v1::{Disruption, Forecast};
use rackwright_proto::maintenance::v1::{ClaimSpec, Drain, DrainMode, Target, Unit, WindowWish};
use rackwright_proto::rollout::v1::HostPlan;
use rackwright_store::Key;

use super::draft::Entry;

/// Names a host or a node, whichever way its default namespace or cluster is spelt.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Name {
    Host(Key),
    Node(Key),
}

fn names(target: &Target) -> impl Iterator<Item = Name> {
    let host = target.host.as_ref().map(|it| Name::Host(Key::new(&it.namespace, &it.name)));
    host.into_iter()
        .chain(target.node.as_ref().map(|it| Name::Node(Key::new(&it.cluster, &it.name))))
}

/// One entry for a host and its node together.
pub(super) struct Entries<'a> {
    units: HashMap<Name, &'a Unit>,
    entries: BTreeMap<Option<Name>, Entry>,
}

impl<'a> Entries<'a> {
    pub fn new(units: &'a [Unit]) -> Self {
        let named =
            |unit: &'a Unit| unit.target.iter().flat_map(names).map(move |name| (name, unit));
        Self { units: units.iter().flat_map(named).collect(), entries: BTreeMap::new() }
    }

    pub fn of(&mut self, target: Target) -> &mut Entry {
        let unit = names(&target).find_map(|name| self.units.get(&name));
        let target = unit.and_then(|unit| unit.target.clone()).unwrap_or(target);
        let name = names(&target).next();
        let plan = HostPlan { target: Some(target), ..HostPlan::default() };
        self.entries.entry(name).or_insert(Entry { plan, window: None })
    }

    pub fn finish(self) -> impl Iterator<Item = Entry> {
        self.entries.into_iter().map(move |(name, mut entry)| {
            let unit = name.and_then(|name| self.units.get(&name));
            let has_node = entry.plan.target.as_ref().is_some_and(|it| it.node.is_some());
            let has_pods = has_node && unit.is_none_or(|unit| !unit.direct_node);
            if let Some(window) = &entry.window {
                let mode = window.drain.as_ref().map(Drain::mode).unwrap_or_default();
                entry.plan.drains =
                    has_pods && ![DrainMode::Skip, DrainMode::Cordon].contains(&mode);
                entry.plan.reboots |= window.reboot;
            }
            entry
        })
    }
}

impl Entry {
    pub fn tell(&mut self, forecast: Forecast) {
        self.plan.differences.extend(forecast.differences);
        self.plan.problems.extend(forecast.problems);
        self.plan.notes.extend(forecast.notes);
    }

    /// Takes in a forecast whose service would file a claim like `claim`, if it needs any.
    pub fn foresee(&mut self, forecast: Forecast, claim: ClaimSpec) {
        let disruption = forecast.disruption();
        if disruption != Disruption::Unspecified && forecast.problems.is_empty() {
            let (owner, reboot) = (forecast.claim_owner.clone(), disruption == Disruption::Reboot);
            self.claim(ClaimSpec { owner, reboot, ..claim });
        }
        self.tell(forecast);
    }

    /// Claims on one node share a window, whose drain is the widest that any asks for.
    pub fn claim(&mut self, claim: ClaimSpec) {
        let drain = claim.drain.unwrap_or_default();
        let window = self.window.get_or_insert_with(|| WindowWish {
            target: self.plan.target.clone(),
            drain: Some(drain.clone()),
            ..WindowWish::default()
        });
        let earlier = window.drain.get_or_insert_default();
        if breadth(&drain) > breadth(earlier) {
            *earlier = Drain { options: drain.options.or(earlier.options), ..drain };
        }
        window.reboot |= claim.reboot;
        window.owners.extend(Some(claim.owner).filter(|it| !it.is_empty()));
        window.pool_groups.extend(Some(claim.pool_group).filter(|it| !it.is_empty()));
    }
}

fn breadth(drain: &Drain) -> u8 {
    match drain.mode() {
        DrainMode::Skip => 0,
        DrainMode::Cordon => 1,
        _ if !drain.pod_selector.is_empty() || !drain.resource_name_patterns.is_empty() => 2,
        _ => 3,
    }
}
