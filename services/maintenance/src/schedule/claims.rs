//! A claim's status, and its lease.

use std::time::{Duration, SystemTime};

use rackwright_proto::maintenance::v1::{Action, ClaimState, Entry, Target};
use rackwright_store::Stored;

use super::{Change, World};
use crate::history;
use crate::record::ClaimRecord;

/// Owners could not renew while the service was away.
const GRACE_AFTER_START: Duration = Duration::from_secs(60);

pub fn deadline(world: &World, claim: &ClaimRecord) -> Option<SystemTime> {
    let expiry = claim.expiry()?;
    let missed_while_away = claim.lease_start()? < world.started;
    Some(if missed_while_away { expiry.max(world.started + GRACE_AFTER_START) } else { expiry })
}

pub fn has_expired(world: &World, claim: &ClaimRecord) -> bool {
    world.synced && deadline(world, claim).is_some_and(|deadline| world.now >= deadline)
}

/// Where a claim is to stand.
pub struct Standing<'a> {
    pub state: ClaimState,
    pub message: &'a str,
    pub window: &'a str,
    pub reboots: u32,
    pub ticket: u64,
}

impl<'a> Standing<'a> {
    pub fn of(claim: &'a ClaimRecord, state: ClaimState, message: &'a str) -> Self {
        Self {
            state,
            message,
            window: &claim.status.window,
            reboots: claim.status.reboots,
            ticket: claim.ticket,
        }
    }

    /// The write that puts the claim there, unless it is there already.
    pub fn change(self, claim: &Stored<ClaimRecord>, now: SystemTime) -> Option<Change> {
        let (old, status) = (&claim.record, &claim.record.status);
        let unchanged = (
            status.state(),
            status.message.as_str(),
            status.window.as_str(),
            status.reboots,
            old.ticket,
        ) == (self.state, self.message, self.window, self.reboots, self.ticket);
        if unchanged {
            return None;
        }
        let mut new = Box::new(ClaimRecord { ticket: self.ticket, ..old.clone() });
        if status.state() != self.state {
            new.state_since = Some(now);
        }
        new.status.set_state(self.state);
        (new.status.message, new.status.window, new.status.reboots) =
            (self.message.into(), self.window.into(), self.reboots);
        Some(Change::Claim(claim.revision, new))
    }
}

pub fn expire(claim: &Stored<ClaimRecord>, target: Option<Target>, now: SystemTime) -> Vec<Change> {
    let cause = "the owner did not renew the claim in time";
    let entry = Entry {
        owner: claim.record.spec.owner.clone(),
        window: claim.record.status.window.clone(),
        ..history::entry(Action::Expired, target, cause, now)
    };
    let expired = Standing::of(&claim.record, ClaimState::Expired, cause).change(claim, now);
    expired.into_iter().chain([Change::Entry(entry.into())]).collect()
}
