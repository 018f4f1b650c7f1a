//! From a record and what is known to the next step, or a reason to wait. Nothing here has an effect.

pub mod balancer;
pub mod cluster;
mod replicas;
#[cfg(test)]
mod tests;
pub mod vm;
mod vm_order;

use std::time::{Duration, SystemTime};

use rackwright_mesh::status::bounded;
use rackwright_moc::Error;
use rackwright_moc::wire::ErrorCode;
use rackwright_proto::machine::v1::{Handling, Phase, Progress, Reason, Replica};
use rackwright_proto::meta::v1::{Metadata, Origin};
use rackwright_rules::Violation;
use rackwright_store::reconcile::Next;
use ring::digest::{SHA256, digest};

use crate::ledger::{Call, Verb};

/// What every plan is told.
pub struct Moment {
    pub now: SystemTime,
    pub settle_time: Duration,
    pub refresh_interval: Duration,
    /// Why the agent cannot be called for this namespace.
    pub no_agent: Option<Why>,
    /// The gateway has sent everything since the process started.
    pub is_synced: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    Call(Box<Call>),
    Chore(Chore),
}

/// A load balancer's work that is not the agent's.
#[derive(Clone, Debug, PartialEq)]
pub enum Chore {
    /// Makes and deletes the records of its replicas, where no gateway does.
    Staff {
        add: Vec<Replica>,
        remove: Vec<String>,
    },
    /// Files or renews the claim on a replica.
    Claim(String),
    Release(String),
}

/// Where a plan ends. Without a [`Why`], the status stays much as it is.
pub enum Halt {
    Do(Box<(Step, Option<Why>)>),
    /// Until that time, or until something else changes.
    Wait(Option<SystemTime>, Option<Why>),
    Gone,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Why {
    pub phase: Phase,
    pub reason: Reason,
    pub message: String,
}

impl Why {
    pub fn new(phase: Phase, reason: Reason, message: impl Into<String>) -> Self {
        Self { phase, reason, message: bounded(message.into()) }
    }

    pub fn all_is_well() -> Self {
        Self::new(Phase::Provisioned, Reason::Unspecified, "")
    }

    pub fn pending(reason: Reason, message: impl Into<String>) -> Self {
        Self::new(Phase::Pending, reason, message)
    }

    pub fn failed(reason: Reason, message: impl Into<String>) -> Self {
        Self::new(Phase::Failed, reason, message)
    }

    pub fn of_error(what: &str, error: &Error) -> Self {
        let reason = match error.code() {
            None => Reason::Unreachable,
            Some(ErrorCode::OutOfMemory) => Reason::OutOfMemory,
            Some(ErrorCode::OutOfCapacity) => Reason::OutOfCapacity,
            Some(ErrorCode::OutOfNodeCapacity) => Reason::OutOfNodeCapacity,
            Some(ErrorCode::PathNotFound) => Reason::PathNotFound,
            Some(ErrorCode::NotFound) => Reason::NotFound,
            Some(ErrorCode::Expired | ErrorCode::Revoked | ErrorCode::InvalidToken) => {
                Reason::LoginFailed
            }
            Some(_) => Reason::AgentFailed,
        };
        Self::failed(reason, format!("{what}: {error}"))
    }

    pub fn about(self, metadata: &Metadata) -> Progress {
        let Self { phase, reason, message } = self;
        let (phase, reason) = (phase.into(), reason.into());
        Progress { phase, reason, message, observed_generation: metadata.generation }
    }
}

impl Halt {
    pub fn until(time: SystemTime, why: Why) -> Self {
        Self::Wait(Some(time), Some(why))
    }

    pub fn blocked(why: Why) -> Self {
        Self::Wait(None, Some(why))
    }

    /// Saves the record, and plans again.
    pub fn again(moment: &Moment) -> Self {
        Self::Wait(Some(moment.now), None)
    }

    /// Gives the reason, unless there is one already.
    pub fn because(self, why: Why) -> Self {
        match self {
            Self::Do(work) => Self::Do(Box::new((work.0, work.1.or(Some(why))))),
            Self::Wait(until, own) => Self::Wait(until, own.or(Some(why))),
            Self::Gone => Self::Gone,
        }
    }

    /// Puts the reason into the status, and says what the loop is to do.
    fn conclude(self, metadata: &Metadata, progress: &mut Option<Progress>) -> Next<Step> {
        let (next, why) = match self {
            Self::Do(work) => (Next::Do(work.0), work.1),
            Self::Wait(until, why) => (Next::Rest(until), why),
            // The gateway would take a missing record for a lost store, and send it again.
            Self::Gone if metadata.origin() == Origin::Kubernetes => {
                (Next::Rest(None), Some(Why::new(Phase::Gone, Reason::Unspecified, "")))
            }
            Self::Gone => return Next::Remove,
        };
        let (last, is_deleted) = (progress.get_or_insert_default(), metadata.delete_time.is_some());
        // A retry or a refresh is no news until it has a result.
        let stands = match last.phase() {
            Phase::Deleting => true,
            _ if is_deleted => false,
            Phase::Pending => {
                matches!(&next, Next::Do(Step::Call(call)) if call.verb == Verb::Look)
            }
            phase => phase != Phase::Unspecified,
        };
        if last.reason() == Reason::Paused && last.phase() == Phase::Provisioned {
            *last = Why::all_is_well().about(metadata);
        }
        let at_work = || Why::new(Phase::Provisioning, Reason::WaitingForAgent, "");
        let why = why.or_else(|| (!stands || last.reason() == Reason::Paused).then(at_work));
        if let Some(mut why) = why {
            if is_deleted && why.phase != Phase::Gone {
                why.phase = Phase::Deleting;
            }
            *last = why.about(metadata);
        }
        next
    }
}

/// What stops any plan before it begins.
fn check_handling(handling: Option<&Handling>, progress: &Option<Progress>) -> Result<(), Halt> {
    let phase = crate::record::phase(progress);
    if phase == Phase::Gone {
        return Err(Halt::Gone);
    }
    if handling.is_some_and(|it| it.paused) {
        let phase = if phase == Phase::Provisioned { phase } else { Phase::Pending };
        return Err(Halt::blocked(Why::new(phase, Reason::Paused, "it is paused")));
    }
    Ok(())
}

fn check_spec(handling: Option<&Handling>, violations: Vec<Violation>) -> Result<(), Halt> {
    let unreadable = handling.map(|it| it.unreadable.clone()).filter(|it| !it.is_empty());
    let listed = || violations.iter().map(ToString::to_string).collect::<Vec<_>>().join("; ");
    match unreadable.unwrap_or_else(listed) {
        causes if causes.is_empty() => Ok(()),
        causes => Err(Halt::blocked(Why::failed(Reason::Invalid, causes))),
    }
}

/// An empty store must not conclude from what it lacks.
fn await_sync(metadata: &Metadata, moment: &Moment) -> Result<(), Halt> {
    if moment.is_synced || metadata.origin() != Origin::Kubernetes {
        return Ok(());
    }
    let why = Why::pending(Reason::WaitingForSync, "waiting for the gateway's first sync");
    // A restart is no news for one that is at rest.
    Err(Halt::Wait(None, metadata.delete_time.map(|_| why)))
}

/// The first few, for a message.
fn some_of(names: &[String]) -> String {
    match names.split_at_checked(3) {
        Some((first, rest)) if !rest.is_empty() => {
            format!("{} and {} more", first.join(", "), rest.len())
        }
        _ => names.join(", "),
    }
}

/// Letters and digits that look random, and are the same after a crash.
fn suffix(seed: &str, length: usize) -> String {
    let hash = digest(&SHA256, seed.as_bytes());
    hash.as_ref()
        .iter()
        .take(length)
        .filter_map(|it| char::from_digit(u32::from(it % 36), 36))
        .collect()
}
