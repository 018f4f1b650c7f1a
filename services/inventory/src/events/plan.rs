//! Keeping exactly one subscription of ours at a BMC. [`plan`] is a pure function.

use std::time::{Duration, SystemTime};

use rackwright_bmc::Subscribed;
use rackwright_store::Backoff;
use rackwright_store::reconcile::{Next, Plan};

use super::feed::{Failure, Feed, Via};

/// The gateway's sync wakes no feed.
const SYNC_POLL: Duration = Duration::from_secs(2);
/// A BMC answers for a while after it has agreed to restart, and takes minutes to come back.
const RESTART: Duration = Duration::from_mins(10);
const CHECK_IN_RESTART: Duration = Duration::from_secs(30);
const WITHDRAWALS_TRIED: u32 = 6;

pub struct Facts<'a> {
    pub now: SystemTime,
    /// When a feed that was confirmed before this process started is checked.
    pub first_check: SystemTime,
    pub check_interval: Duration,
    pub backoff: Backoff,
    pub random: u16,
    /// What our destinations begin with. None if the listener is off.
    pub prefix: Option<&'a str>,
    pub audience: Audience,
    /// When a user last had the BMC restarted.
    pub restarted: Option<SystemTime>,
    pub heard: bool,
    pub sight: Option<&'a Sight>,
    /// Whether a token belongs to a feed. One BMC can have several, under several names.
    pub is_live: &'a dyn Fn(&str) -> bool,
}

/// The hosts of the BMC.
#[derive(Clone)]
pub enum Audience {
    Ready(Box<Via>),
    /// At work or in trouble, which is when BMCs restart.
    Unsteady,
    Unsent,
    LeftAlone,
    /// Deleted, or about to be.
    Gone,
}

/// The BMC's subscriptions, less those that were removed since.
pub struct Sight {
    pub at: SystemTime,
    pub listed: Vec<Subscribed>,
}

#[derive(Debug, PartialEq)]
pub enum Step {
    List,
    Subscribe { destination: String },
    Unsubscribe { id: String },
}

pub enum Outcome {
    /// The result is in [`Sight`].
    Done,
    Subscribed {
        id: String,
        destination: String,
    },
    Failed(String),
}

pub fn plan(feed: &Feed, facts: &Facts, outcome: Option<&Outcome>) -> Plan<Feed, Step> {
    let mut record = feed.clone();
    let next = decide(&mut record, facts, outcome);
    Plan { record, next }
}

fn decide(feed: &mut Feed, facts: &Facts, outcome: Option<&Outcome>) -> Next<Step> {
    match outcome {
        Some(Outcome::Subscribed { id, destination }) => {
            feed.made = Some((id.clone(), destination.clone()));
            (feed.confirmed, feed.failed) = (true, None);
        }
        Some(Outcome::Failed(cause)) => {
            let count = feed.failed.as_ref().map_or(0, |it| it.count).saturating_add(1);
            let retry_at = facts.now + facts.backoff.pause(count, facts.random);
            feed.failed = Some(Failure { cause: cause.clone(), count, retry_at });
            feed.confirmed = false;
        }
        Some(Outcome::Done) | None => {}
    }
    // Only what the last step showed is acted on: a BMC that restarts gives its IDs to others.
    let listed = facts.sight.filter(|_| matches!(outcome, Some(Outcome::Done)));
    let listed = listed.map(|sight| sight.listed.as_slice());
    match (&facts.audience, facts.prefix) {
        (Audience::Unsent, _) => Next::Rest(Some(facts.now + SYNC_POLL)),
        (Audience::LeftAlone, _) => {
            (feed.left_alone, feed.confirmed) = (true, false);
            Next::Rest(Some(facts.now + facts.check_interval))
        }
        (Audience::Gone, _) => withdraw(feed, facts, listed),
        (_, None) => {
            feed.left_alone = false;
            withdraw(feed, facts, listed)
        }
        (Audience::Unsteady, Some(_)) => {
            (feed.left_alone, feed.confirmed, feed.failed) = (false, false, None);
            Next::Rest(Some(facts.now + facts.check_interval))
        }
        (Audience::Ready(via), Some(prefix)) => {
            (feed.left_alone, feed.leaving, feed.via) = (false, false, Some(Via::clone(via)));
            keep(feed, facts, format!("{prefix}{}", feed.token), listed)
        }
    }
}

fn keep(
    feed: &mut Feed,
    facts: &Facts,
    wanted: String,
    listed: Option<&[Subscribed]>,
) -> Next<Step> {
    if feed.made.as_ref().is_some_and(|(_, destination)| *destination != wanted) {
        (feed.confirmed, feed.proven) = (false, false);
    } else {
        feed.proven |= facts.heard;
    }
    let Some(listed) = listed else {
        let due = match facts.sight {
            _ if !feed.confirmed => facts.now,
            Some(sight) => sight.at + check_interval(facts),
            None => facts.first_check,
        };
        return list_at(due, feed, facts);
    };
    let current = listed.iter().find(|each| destination_of(feed, each) == wanted);
    let is_current = |each: &Subscribed| current.is_some_and(|it| it.id == each.id);
    if let Some(stale) = listed.iter().find(|each| is_ours(feed, facts, each) && !is_current(each))
    {
        return Next::Do(Step::Unsubscribe { id: stale.id.clone() });
    }
    feed.confirmed = current.is_some();
    let Some(current) = current else { return Next::Do(Step::Subscribe { destination: wanted }) };
    (feed.made, feed.failed) = (Some((current.id.clone(), wanted)), None);
    Next::Rest(Some(facts.now + check_interval(facts)))
}

fn withdraw(feed: &mut Feed, facts: &Facts, listed: Option<&[Subscribed]>) -> Next<Step> {
    feed.confirmed = false;
    if !std::mem::replace(&mut feed.leaving, true) {
        feed.failed = None;
    }
    let is_hopeless = feed.failed.as_ref().is_some_and(|it| it.count >= WITHDRAWALS_TRIED);
    if feed.via.is_none() || feed.left_alone || is_hopeless {
        return Next::Remove;
    }
    let Some(listed) = listed else { return list_at(facts.now, feed, facts) };
    match listed.iter().find(|each| is_ours(feed, facts, each)) {
        Some(ours) => Next::Do(Step::Unsubscribe { id: ours.id.clone() }),
        None => Next::Remove,
    }
}

fn list_at(due: SystemTime, feed: &Feed, facts: &Facts) -> Next<Step> {
    match feed.failed.as_ref().map_or(due, |failure| failure.retry_at) {
        due if facts.now < due => Next::Rest(Some(due)),
        _ => Next::Do(Step::List),
    }
}

fn check_interval(facts: &Facts) -> Duration {
    let is_restarting = facts.restarted.is_some_and(|at| facts.now < at + RESTART);
    facts.check_interval.min(if is_restarting { CHECK_IN_RESTART } else { Duration::MAX })
}

/// For a BMC that hides destinations, or writes ours in its own way, it is the one that we sent.
fn destination_of<'a>(feed: &'a Feed, each: &'a Subscribed) -> &'a str {
    let may_be_ours = each.destination.is_empty() || each.destination.ends_with(&feed.token);
    match &feed.made {
        Some((id, sent)) if *id == each.id && may_be_ours => sent,
        _ => &each.destination,
    }
}

/// This feed's under any URL, and those that a lost store has left at ours.
fn is_ours(feed: &Feed, facts: &Facts, each: &Subscribed) -> bool {
    let destination = destination_of(feed, each);
    let token = facts.prefix.and_then(|prefix| destination.strip_prefix(prefix));
    destination.ends_with(&feed.token) || token.is_some_and(|token| !(facts.is_live)(token))
}
