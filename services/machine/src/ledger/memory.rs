//! What the calls for one record have shown since the process started.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, SystemTime};

use rackwright_moc::Error;
use rackwright_moc::wire::{ErrorCode, ProvisionState};
use rackwright_store::Backoff;

use super::{Item, Part, Place};

const BACKOFF: Backoff =
    Backoff { first: Duration::from_millis(500), longest: Duration::from_secs(30) };
/// A repeat that comes later than this counts as a first time again.
const FORGIVEN_AFTER: Duration = Duration::from_secs(300);
/// Calls with no longer pause between them are one round, however long they queue.
const ROUND_GAP: Duration = Duration::from_secs(1);

#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    pub part: Part,
    pub verb: Verb,
    pub place: Place,
    pub round: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Verb {
    Look,
    Post(Item),
    Delete(Item),
    /// Lists what is in a group, or on a network.
    Census,
}

pub enum Answer {
    Seen(Option<Box<Item>>),
    Written,
    Contents(Vec<String>),
}

#[derive(Default)]
pub struct Memory {
    place: Place,
    /// What the ledger has from before this, another process wrote.
    pub(super) first_call: Option<SystemTime>,
    last_answer: Option<SystemTime>,
    round: u64,
    sights: BTreeMap<Part, Sight>,
    contents: BTreeMap<Part, (u64, Vec<String>)>,
    pub(super) trouble: Option<Trouble>,
    /// When each write may be repeated, by part and by whether it creates.
    pub(super) repeats: BTreeMap<(Part, bool), Pace>,
    /// When a creation last ended without an answer.
    pub(super) unanswered: BTreeMap<Part, SystemTime>,
    /// When a creation was acknowledged that no read has shown since.
    pub(super) unseen: BTreeMap<Part, SystemTime>,
    /// The agent had these already when asked to create them.
    pub(super) taken: BTreeSet<Part>,
}

pub struct Sight {
    pub item: Option<Item>,
    pub at: SystemTime,
    /// When it last differed from the sight before.
    pub since: SystemTime,
    pub round: u64,
}

pub struct Trouble {
    pub part: Part,
    pub doing: &'static str,
    pub error: Error,
    pub pace: Pace,
}

#[derive(Clone, Copy)]
pub struct Pace {
    pub times: u32,
    pub next: SystemTime,
}

impl Pace {
    pub fn after(last: Option<Self>, now: SystemTime, random: u16) -> Self {
        let times = last.filter(|it| now < it.next + FORGIVEN_AFTER).map_or(1, |it| it.times + 1);
        Self { times, next: now + BACKOFF.pause(times, random) }
    }
}

impl Verb {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Look => "read",
            Self::Post(_) => "create",
            Self::Delete(_) => "delete",
            Self::Census => "list the users of",
        }
    }
}

impl Memory {
    /// Only what was seen in this round is fresh enough to write by.
    pub(super) fn round_at(&self, now: SystemTime) -> u64 {
        let goes_on = self.last_answer.is_some_and(|last| now <= last + ROUND_GAP);
        self.round + u64::from(!goes_on)
    }

    pub(super) fn is_about(&self, place: &Place) -> bool {
        self.place == *place
    }

    pub(super) fn sight(&self, place: &Place, part: Part) -> Option<&Sight> {
        self.sights.get(&part).filter(|_| self.is_about(place))
    }

    pub(super) fn contents(&self, place: &Place, part: Part, round: u64) -> Option<&[String]> {
        let (taken_in, contents) = self.contents.get(&part).filter(|_| self.is_about(place))?;
        (*taken_in == round).then_some(contents)
    }

    /// `sent` is when the call began, which is the latest time that a sight is sure to reflect.
    pub fn note(
        &mut self,
        call: &Call,
        answer: Result<Answer, Error>,
        (sent, now): (SystemTime, SystemTime),
        random: u16,
    ) {
        let Call { part, verb, place, round } = call;
        if !self.is_about(place) {
            *self = Self { place: place.clone(), ..Self::default() };
        }
        self.first_call.get_or_insert(sent);
        (self.round, self.last_answer) = (*round, Some(now));
        if matches!(verb, Verb::Post(_) | Verb::Delete(_)) {
            self.note_write(
                *part,
                matches!(verb, Verb::Post(_)),
                answer.as_ref().err(),
                now,
                random,
            );
        }
        match answer {
            Ok(Answer::Seen(item)) => {
                let item = item.map(|it| *it).filter(|it| it.state() != ProvisionState::Deleted);
                if item.is_none() {
                    self.taken.remove(part);
                } else {
                    self.unseen.remove(part);
                }
                let same = self.sights.get(part).filter(|last| last.item == item);
                let since = same.map_or(sent, |last| last.since);
                self.sights.insert(*part, Sight { item, at: sent, since, round: *round });
            }
            Ok(Answer::Contents(contents)) => drop(self.contents.insert(*part, (*round, contents))),
            Ok(Answer::Written) => {}
            Err(error) => {
                let pace = Pace::after(self.trouble.as_ref().map(|it| it.pace), now, random);
                self.trouble = Some(Trouble { part: *part, doing: verb.name(), error, pace });
                // What it needed may be what has changed.
                self.sights.clear();
            }
        }
    }

    fn note_write(
        &mut self,
        part: Part,
        creates: bool,
        error: Option<&Error>,
        now: SystemTime,
        random: u16,
    ) {
        let pace = Pace::after(self.repeats.get(&(part, creates)).copied(), now, random);
        self.repeats.insert((part, creates), pace);
        self.contents.clear();
        self.sights.retain(|seen, _| match part {
            Part::Vm => false,
            Part::Vault => !matches!(seen, Part::Vault | Part::Kubeconf),
            _ => *seen != part,
        });
        match error.filter(|_| creates).map(Error::code) {
            Some(None) => drop(self.unanswered.insert(part, now)),
            Some(Some(ErrorCode::AlreadyExists)) => drop(self.taken.insert(part)),
            None if creates && error.is_none() => drop(self.unseen.insert(part, now)),
            _ => {}
        }
    }
}
