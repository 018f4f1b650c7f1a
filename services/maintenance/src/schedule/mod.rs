//! Who gets a slot, and what everybody else is waiting for.
//!
//! [`schedule`] is a pure function of all records and the time. It counts every budget afresh on
//! each run, so there is no counter to drift, and it never reads the history.

mod budgets;
mod claims;
mod company;
mod eligibility;
mod fleet;
mod forecast;
mod policies;
mod pools;
mod queue;
mod rounds;
mod statuses;
mod tickets;
mod windows;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use rackwright_proto::maintenance::v1::{ClaimSpec, Entry};
use rackwright_store::{Key, Revision, Stored};
use uuid::Uuid;

use self::budgets::Budgets;
pub use self::eligibility::Unfit;
use self::fleet::Fleet;
pub use self::fleet::{HOME, NOTICE_TIME};
pub use self::forecast::{forecast, units};
use self::policies::Policies;
pub use self::pools::PoolRules;
use self::pools::Pools;
use self::windows::OpenWindows;
use crate::record::*;

/// In the order of their keys.
pub type All<T> = Vec<Arc<Stored<T>>>;

/// Everything that a decision depends on.
pub struct World {
    pub now: SystemTime,
    /// When the service last became able to hear from owners.
    pub started: SystemTime,
    /// Seeds the UIDs of new windows.
    pub random: Uuid,
    /// Whether windows are mirrored in Kubernetes.
    pub mirrored: bool,
    /// Whether the records are complete. Until then nothing is approved, expired or given up as gone.
    pub synced: bool,
    /// Each cluster, with why its nodes are not being followed, if they are not.
    pub clusters: BTreeMap<String, Result<(), String>>,
    pub own_node: Option<Key>,
    pub nodes: All<NodeRecord>,
    pub servers: All<ServerRecord>,
    pub restarters: All<RestarterRecord>,
    pub policies: All<PolicyRecord>,
    pub pools: All<PoolRecord>,
    pub limits: All<LimitRecord>,
    pub claims: All<ClaimRecord>,
    pub windows: All<WindowRecord>,
}

#[derive(Default)]
pub struct Schedule {
    /// Each is all or nothing. Grants come first.
    pub transactions: Vec<Vec<Change>>,
    /// What to add to the message of a claim that waits for a budget. It changes with every grant,
    /// so it is kept out of the claims.
    pub usage: HashMap<String, String>,
    /// When time alone may change the outcome.
    pub valid_for: Duration,
}

/// A write, with the revision that it replaces.
pub enum Change {
    Claim(Revision, Box<ClaimRecord>),
    RemoveClaim(Key, Revision),
    Window(Option<Revision>, Box<WindowRecord>),
    RemoveWindow(Key, Revision),
    Policy(Revision, Box<PolicyRecord>),
    Pool(Revision, Box<PoolRecord>),
    Limit(Revision, Box<LimitRecord>),
    Server(Revision, Box<ServerRecord>),
    Entry(Box<Entry>),
}

pub fn schedule(world: &World) -> Schedule {
    let mut fleet = Fleet::new(world);
    let mut windows = OpenWindows::follow(world, &mut fleet);
    let policies = Policies::new(world, &fleet);
    let mut budgets = Budgets::new(world, &fleet, &policies);
    let mut pools = Pools::new(world, &fleet, &policies, &windows);
    let waiting = queue::serve(world, &fleet, &policies, &mut budgets, &mut pools, &mut windows);

    let mut transactions = windows.into_transactions();
    let statuses = statuses::update(world, &fleet, &policies, &pools);
    transactions.extend(waiting.into_iter().chain(statuses));
    let usage = budgets.usage().into_iter().chain(pools.usage()).collect();
    Schedule { transactions, usage, valid_for: valid_for(world) }
}

/// Checks that a claim's target exists and can have what it asks for, as the queue would.
pub fn check_target(world: &World, spec: &ClaimSpec) -> Result<(), Unfit> {
    eligibility::fit(world, &Fleet::new(world), spec).map(drop)
}

/// Hours change on the minute. Everything else has a time of its own.
fn valid_for(world: &World) -> Duration {
    let into_minute = world
        .now
        .duration_since(SystemTime::UNIX_EPOCH)
        .map_or(0, |since| since.as_millis() % 60_000);
    let next_minute = Duration::from_millis(60_000 - into_minute as u64);
    let claims = world.claims.iter().flat_map(|claim| {
        [claims::deadline(world, &claim.record), claim.record.inbox.emergency_until]
    });
    let servers = world.servers.iter().map(|server| fleet::counts_until(&server.record));
    let ahead =
        claims.chain(servers).flatten().filter_map(|time| time.duration_since(world.now).ok());
    ahead.fold(next_minute, Duration::min)
}
