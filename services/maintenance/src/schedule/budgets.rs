//! Counting what is unavailable against every limit.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::fmt;

use rackwright_proto::maintenance::v1::{ClaimSpec, LimitSpec, Readiness};
use rackwright_rules::Amount;

use super::World;
use super::fleet::{Fleet, HOME, Unit, UnitId};
use super::policies::Policies;
use super::rounds::{Limit, Seat};

const HOLDERS_NAMED: usize = 8;
const ONE: Amount = Amount::Count(1);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Scope<'a> {
    Policy {
        policy: &'a str,
    },
    Domain {
        policy: &'a str,
        label: &'a str,
        value: &'a str,
    },
    /// Counts domains, not nodes.
    Spread {
        policy: &'a str,
        label: &'a str,
    },
    ControlPlane {
        cluster: &'a str,
    },
    Repairman,
    /// For the units that nothing else limits. Hosts without a node have no cluster.
    Default {
        cluster: Option<&'a str>,
    },
}

#[derive(Default)]
struct Budget<'a> {
    members: usize,
    unavailable: BTreeSet<Cow<'a, str>>,
    in_window: BTreeSet<Cow<'a, str>>,
    /// The limit that a waiting claim has run into, and that claim's message.
    blocking: Option<(usize, String)>,
}

/// One unit's place in one budget.
struct Share<'a> {
    scope: Scope<'a>,
    budget: usize,
    amount: Amount,
    /// What it counts as: itself, or its domain.
    name: Cow<'a, str>,
    /// Whether this budget counts it even without a window.
    down: bool,
    /// It does not hold back repairman's requests.
    own_work_only: bool,
}

type Down<'a> = Vec<HashSet<&'a str>>;

#[derive(Default)]
pub struct Budgets<'a> {
    budgets: Vec<Budget<'a>>,
    index: HashMap<Scope<'a>, usize>,
    shares: Vec<Vec<Share<'a>>>,
}

impl<'a> Budgets<'a> {
    pub fn new(world: &'a World, fleet: &Fleet<'a>, policies: &'a Policies<'a>) -> Self {
        let repairman = world
            .limits
            .iter()
            .find(|limit| limit.key.name == "node")
            .map(|limit| &limit.record.spec.0);
        let mut this = Self::default();
        for (id, unit) in fleet.units.iter().enumerate() {
            let mut shares = Vec::new();
            let mut join = |scope, amount, name, down, own_work_only| {
                shares.push(Share {
                    scope,
                    budget: this.budget_for(scope),
                    amount,
                    name,
                    down,
                    own_work_only,
                });
                shares.len()
            };
            let down = !unit.is_up() || unit.is_cordoned();
            let mut limits = 0;
            for covering in policies.covering(id) {
                let policy = covering.name;
                if let Some(amount) = covering.rules.max_unavailable {
                    limits = join(Scope::Policy { policy }, amount, unit.name(), down, false);
                }
                for topology in &covering.rules.topology {
                    let label = topology.label.as_str();
                    let value = unit.label(label).unwrap_or("(none)");
                    if let Some(amount) = topology.max_unavailable {
                        limits = join(
                            Scope::Domain { policy, label, value },
                            amount,
                            unit.name(),
                            down,
                            false,
                        );
                    }
                    if let Some(amount) = topology.max_domains {
                        limits = join(
                            Scope::Spread { policy, label },
                            amount,
                            value.into(),
                            down,
                            false,
                        );
                    }
                }
            }
            if let Some(limit) = repairman.filter(|_| unit.cluster() == Some(HOME)) {
                let down = unit.disrupted || unavailable_under(limit, unit).is_some();
                limits = join(Scope::Repairman, repairman_amount(limit), unit.name(), down, false);
            }
            if limits == 0 {
                join(Scope::Default { cluster: unit.cluster() }, ONE, unit.name(), down, true);
            }
            if let Some(cluster) = unit.cluster().filter(|_| unit.is_control_plane()) {
                // A cordoned node still holds its part of the quorum, so here it is not down.
                let scope = Scope::ControlPlane { cluster };
                let amounts: Vec<_> = policies
                    .covering(id)
                    .map(|it| it.rules.max_unavailable_control_plane.unwrap_or(ONE))
                    .collect();
                for amount in if amounts.is_empty() { &[ONE] } else { amounts.as_slice() } {
                    join(scope, *amount, unit.name(), !unit.is_up(), amounts.is_empty());
                }
            }
            this.count(&shares);
            this.shares.push(shares);
            if unit.held {
                this.take(id);
            }
        }
        // Without its labels, a window may be in any budget that reaches beyond one cluster.
        for (scope, budget) in &this.index {
            if matches!(scope, Scope::Policy { .. } | Scope::Default { cluster: None }) {
                let strays = fleet.strays.iter().copied().map(Cow::Borrowed);
                this.budgets[*budget].unavailable.extend(strays.clone());
                this.budgets[*budget].in_window.extend(strays);
            }
        }
        this
    }

    fn budget_for(&mut self, scope: Scope<'a>) -> usize {
        *self.index.entry(scope).or_insert_with(|| {
            self.budgets.push(Budget::default());
            self.budgets.len() - 1
        })
    }

    fn count(&mut self, shares: &[Share<'a>]) {
        for (position, share) in shares.iter().enumerate() {
            let budget = &mut self.budgets[share.budget];
            budget.members += usize::from(
                shares[..position].iter().all(|earlier| earlier.budget != share.budget),
            );
            if share.down {
                budget.unavailable.insert(share.name.clone());
            }
        }
    }

    /// Counts the unit as being in a window.
    pub fn take(&mut self, unit: UnitId) {
        for share in &self.shares[unit] {
            self.budgets[share.budget].unavailable.insert(share.name.clone());
            self.budgets[share.budget].in_window.insert(share.name.clone());
        }
    }

    /// The message for a claim that some budget has no room for. Of several, it keeps to the one
    /// in `shown`, so that thousands of waiting claims are not rewritten with each grant.
    pub fn obstacle(&mut self, unit: UnitId, claim: &ClaimSpec, shown: &str) -> Option<&str> {
        let mut chosen = None;
        for share in self.shares[unit].iter().filter(|share| share.applies_to(claim)) {
            let budget = &mut self.budgets[share.budget];
            let allowed = share.amount.of(budget.members);
            let with_it = |counted: &BTreeSet<Cow<'_, str>>| {
                counted.len() + usize::from(!counted.contains(&*share.name))
            };
            if has_room(
                allowed,
                with_it(&budget.in_window),
                with_it(&budget.unavailable),
                share.down,
            ) {
                continue;
            }
            let (_, message) = budget
                .blocking
                .get_or_insert_with(|| (allowed, format!("waiting for {}", share.scope)));
            if chosen.is_none() || message == shown {
                chosen = Some(share.budget);
            }
        }
        self.budgets[chosen?].blocking.as_ref().map(|(_, message)| message.as_str())
    }

    /// The unit's place in each budget, once the windows that are open now have closed.
    pub fn seats(&self, unit: UnitId, claim: &ClaimSpec, down: &Down<'_>) -> Vec<Seat<'_>> {
        let shares = self.shares[unit].iter().filter(|share| share.applies_to(claim));
        shares
            .map(|share| Seat {
                limit: Limit::Budget(share.scope),
                allowed: share.amount.of(self.budgets[share.budget].members),
                name: share.name.clone(),
                is_down: down[share.budget].contains(&*share.name),
                is_free: share.down,
                down: down[share.budget].len(),
            })
            .collect()
    }

    /// What each budget counts for another reason than a window.
    pub fn down(&self, fleet: &Fleet<'_>) -> Down<'_> {
        let mut down = vec![HashSet::new(); self.budgets.len()];
        let idle = self.shares.iter().zip(&fleet.units).filter(|(_, unit)| !unit.held);
        for share in idle.flat_map(|(shares, _)| shares).filter(|share| share.down) {
            down[share.budget].insert(&*share.name);
        }
        down
    }

    /// How each limit on a unit stands, for the history.
    pub fn describe(&self, unit: UnitId, claim: &ClaimSpec) -> Vec<String> {
        let describe = |share: &Share<'_>| {
            let budget = &self.budgets[share.budget];
            format!("{}: {}", share.scope, budget.usage(share.amount.of(budget.members)))
        };
        self.shares[unit].iter().filter(|share| share.applies_to(claim)).map(describe).collect()
    }

    pub fn usage(&self) -> HashMap<String, String> {
        let usage = |budget: &Budget<'_>| {
            budget
                .blocking
                .as_ref()
                .map(|(allowed, message)| (message.clone(), budget.usage(*allowed)))
        };
        self.budgets.iter().filter_map(usage).collect()
    }
}

/// The counts include the unit that asks.
pub fn has_room(allowed: usize, in_window: usize, unavailable: usize, is_down: bool) -> bool {
    // Work on what is down already costs nothing, or a broken node would block its own repair.
    in_window <= allowed && (is_down || unavailable <= allowed)
}

impl Share<'_> {
    fn applies_to(&self, claim: &ClaimSpec) -> bool {
        let pools_decide = matches!(self.scope, Scope::Default { cluster: Some(_) })
            && !claim.pool_group.is_empty();
        !(pools_decide || self.own_work_only && claim.unlimited_by_default)
    }
}

impl Budget<'_> {
    fn usage(&self, allowed: usize) -> String {
        let name = |name: &Cow<'_, str>| {
            if self.in_window.contains(&**name) {
                name.to_string()
            } else {
                format!("{name} is down")
            }
        };
        usage(self.unavailable.iter().map(name), allowed)
    }
}

pub fn usage(holders: impl ExactSizeIterator<Item = String>, allowed: usize) -> String {
    let used = holders.len();
    let mut named: Vec<_> = holders.take(HOLDERS_NAMED).collect();
    named.extend((used > HOLDERS_NAMED).then(|| format!("and {} more", used - HOLDERS_NAMED)));
    if used == 0 {
        format!("0 of {allowed} in use")
    } else {
        format!("{used} of {allowed} in use ({})", named.join(", "))
    }
}

impl fmt::Display for Scope<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Policy { policy } => write!(f, "budget {policy}"),
            Self::Domain { policy, label, value } => {
                write!(f, "budget {policy} in {label}={value}")
            }
            Self::Spread { policy, label } => write!(f, "budget {policy} across {label}"),
            Self::ControlPlane { cluster: HOME } => write!(f, "the control-plane budget"),
            Self::ControlPlane { cluster } => write!(f, "the control-plane budget of {cluster}"),
            Self::Repairman => write!(f, "MaintenanceLimit node"),
            Self::Default { cluster: Some(HOME) } => write!(f, "the default budget"),
            Self::Default { cluster } => {
                write!(f, "the default budget of {}", cluster.unwrap_or("hosts without a node"))
            }
        }
    }
}

/// Unlike a policy's, repairman's 0% still allows one node.
pub fn repairman_amount(limit: &LimitSpec) -> Amount {
    match limit.percent {
        percent @ 1.. => Amount::Percent(percent.min(100) as usize),
        _ => ONE,
    }
}

/// The first of repairman's policies under which a node is unavailable.
pub fn unavailable_under<'a>(limit: &'a LimitSpec, unit: &Unit<'_>) -> Option<&'a String> {
    let node = &unit.node?.record.spec;
    limit.policies.iter().find(|policy| match policy.as_str() {
        "NotReady" => node.readiness() == Readiness::NotReady,
        "Unschedulable" => node.unschedulable,
        _ => false,
    })
}
