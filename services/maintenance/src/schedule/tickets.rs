//! Places in the queue.

use std::collections::HashMap;

use rackwright_store::Stored;

use super::World;
use crate::record::ClaimRecord;

/// Gives each new claim its place, oldest first. An owner's claims take consecutive numbers, and a
/// newcomer starts from the number being served, so one owner's thousands do not starve another's one.
pub fn tickets<'a>(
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
