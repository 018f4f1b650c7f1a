//! Which BMC is asked what next. [`plan`] is a pure function.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, SystemTime};

use rackwright_mesh::status;
use rackwright_rules::password::{NEXT_PASSWORD, PASSWORD};
use rackwright_store::reconcile::{Next, Plan};
use rackwright_store::{Backoff, Key};

use super::reason::{Reason, is_passing_reason};
use super::record::{Change, Password, Progress, Stage, Trouble};
use crate::reach::BmcId;
use crate::secrets::SecretRecord;

/// For one secret.
const BMCS_AT_ONCE: usize = 32;
/// Hosts do not wake their secret, so one that waits for them looks this often.
const LOOK_EVERY: Duration = Duration::from_secs(2);
/// Accounts commonly lock at the third refusal in a row, for some minutes.
const REFUSALS_AT_ONCE: usize = 2;
const AFTER_REFUSALS: Backoff =
    Backoff { first: Duration::from_mins(2), longest: Duration::from_mins(60) };
/// These two keep a secret that a whole fleet shares within one message.
const MOST_SHOWN: usize = 2000;
const LONGEST_REASON: usize = 400;

pub struct Facts<'a> {
    pub now: SystemTime,
    pub random: u16,
    pub backoff: Backoff,
    /// Whether every host that uses the secret is known.
    pub synced: bool,
    pub bmcs: BTreeMap<BmcId, Users>,
    /// Those with a call under way.
    pub busy: &'a BTreeSet<BmcId>,
}

/// The hosts of one BMC that log in with the secret.
#[derive(Clone)]
pub struct Users {
    pub names: Vec<String>,
    /// The one whose address is used, or why the BMC is not called at all.
    pub via: Result<Key, Reason>,
    /// Why the password may not be changed now.
    pub hindrance: Option<Reason>,
    /// Grows with each change of a host, and each `rackwright retry`.
    pub edition: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    pub bmc: BmcId,
    pub via: Key,
    /// To log in with. Without a change, in a session of its own.
    pub password: Password,
    pub change_to: Option<Password>,
}

pub struct Answer {
    pub call: Call,
    pub result: Result<(), Fault>,
}

pub enum Fault {
    Unauthorized(String),
    /// The BMC may have done it.
    Uncertain,
    Other(String),
}

/// The step starts its calls, and returns the answers to whichever have ended.
pub fn plan(
    secret: &SecretRecord,
    facts: &Facts,
    answers: &[Answer],
) -> Plan<SecretRecord, Vec<Call>> {
    let mut record = secret.clone();
    let Stage::Changing(change) = &mut record.rotation.stage else {
        return Plan { record, next: Next::Rest(None) };
    };
    let round = Round { facts, last_order: secret.rotation.orders.last().map_or("", |id| id) };
    for answer in answers {
        round.take_in(change, answer);
    }
    let calls = round.choose_calls(change);
    let later = Next::Rest(Some(facts.now + LOOK_EVERY));
    let is_unpromoted = secret.text(NEXT_PASSWORD).is_some();
    let is_quiet = calls.is_empty() && facts.busy.is_empty();
    // A secret may arrive before its hosts.
    let knows_hosts = facts.synced && !(facts.bmcs.is_empty() && is_unpromoted);
    change.complete = is_quiet && knows_hosts && change.pending_hosts.is_empty();
    let next = if !is_quiet {
        Next::Do(calls)
    } else if !change.complete || is_unpromoted && !secret.is_direct() {
        later
    } else {
        let change = change.clone();
        if is_unpromoted {
            record.content.data.remove(NEXT_PASSWORD);
            record.content.data.insert(PASSWORD.into(), change.text(change.target).into());
            record.metadata.generation += 1;
        }
        record.rotation.finish(&change);
        Next::Rest(None)
    };
    Plan { record, next }
}

struct Round<'a> {
    facts: &'a Facts<'a>,
    last_order: &'a str,
}

impl Round<'_> {
    fn take_in(&self, change: &mut Change, Answer { call, result }: &Answer) {
        let (inputs, known) = (self.inputs(change, &call.bmc), change.passwords.len());
        let progress = change.bmcs.entry(call.bmc.clone()).or_default();
        let usual = self.facts.backoff;
        let (backoff, message) = match (call.change_to, result) {
            (Some(_), Ok(()) | Err(Fault::Uncertain)) => return,
            (Some(_), Err(Fault::Unauthorized(cause) | Fault::Other(cause))) => {
                (progress.sent, progress.doubtful) = (None, true);
                (usual, format!("the BMC did not take the new password: {cause}"))
            }
            (None, Ok(())) => {
                let missed = progress.sent.take().is_some_and(|sent| sent != call.password);
                (progress.has, progress.doubtful) = (Some(call.password), false);
                progress.refused.clear();
                // Once, it may never have been sent.
                if !missed || !std::mem::replace(&mut progress.missed, true) {
                    return;
                }
                (usual, "the BMC was sent the new password, and keeps the old one".into())
            }
            (None, Err(Fault::Unauthorized(cause))) => {
                progress.refused.push(call.password);
                if progress.refused.len() >= known {
                    progress.refused.clear();
                } else if progress.refused.len() < REFUSALS_AT_ONCE {
                    return;
                }
                (AFTER_REFUSALS, format!("the BMC accepts none of the passwords tried: {cause}"))
            }
            (None, Err(Fault::Other(cause))) => (usual, cause.clone()),
            (None, Err(Fault::Uncertain)) => (usual, "the BMC did not answer".into()),
        };
        let count = progress.trouble.as_ref().map_or(0, |it| it.count).saturating_add(1);
        let retry_at = self.facts.now + backoff.pause(count, self.facts.random);
        let message = status::cut(message, LONGEST_REASON);
        progress.trouble = Some(Trouble { message, count, retry_at, inputs });
    }

    /// Also notes each password that is about to be sent, and which hosts remain.
    fn choose_calls(&self, change: &mut Change) -> Vec<Call> {
        let mut calls = Vec::new();
        let mut pending = Vec::new();
        for (bmc, users) in &self.facts.bmcs {
            let progress = change.bmcs.get(bmc).cloned().unwrap_or_default();
            let proven = progress.has.filter(|_| !progress.doubtful && progress.sent.is_none());
            if proven == Some(change.target) {
                continue;
            }
            let trouble =
                progress.trouble.as_ref().filter(|it| it.inputs == self.inputs(change, bmc));
            let obstacle = match &users.via {
                Err(obstacle) => Some(obstacle),
                Ok(_) => users.hindrance.as_ref().filter(|_| proven.is_some()),
            };
            let failure = trouble.map(|trouble| Reason::lasting(&trouble.message));
            let reason = obstacle.or(failure.as_ref());
            let shown = |name: &str| reason.map(|it| it.shown_for(name)).unwrap_or_default();
            pending.extend(users.names.iter().map(|name| (name.clone(), shown(name))));

            let has_turn = calls.len() + self.facts.busy.len() < BMCS_AT_ONCE
                && !self.facts.busy.contains(bmc)
                && trouble.is_none_or(|trouble| self.facts.now >= trouble.retry_at);
            let (Ok(via), None, true) = (&users.via, obstacle, has_turn) else { continue };
            let password = proven.unwrap_or_else(|| likeliest(change, &progress));
            let change_to = proven.map(|_| change.target);
            if change_to.is_some() {
                change.bmcs.entry(bmc.clone()).or_default().sent = change_to;
            }
            calls.push(Call { bmc: bmc.clone(), via: via.clone(), password, change_to });
        }
        // Those under way first: whoever sees none of them takes the rotation to be stuck.
        pending.sort_by_key(|(_, reason)| !is_passing_reason(reason));
        change.pending_hosts = pending.into_iter().take(MOST_SHOWN).collect();
        calls
    }

    fn inputs(&self, change: &Change, bmc: &BmcId) -> String {
        let edition = self.facts.bmcs.get(bmc).map_or(0, |users| users.edition);
        format!("{} {} {edition} {}", change.target.0, change.passwords.len(), self.last_order)
    }
}

fn likeliest(change: &Change, progress: &Progress) -> Password {
    let likely = [progress.sent, progress.has, Some(change.presumed), Some(change.target)];
    let mut all = likely.into_iter().flatten().chain((0..change.passwords.len()).map(Password));
    all.find(|password| !progress.refused.contains(password)).unwrap_or(change.presumed)
}
