//! Creating and removing parts at the agent, so that nothing is made twice, leaked or taken from others.
//!
//! All that we create bears our mark. The ledger notes a creation before it is sent, which covers the
//! time until the mark has been seen. A plan asks for what it needs in turn, and the first thing that
//! is missing comes back as a [`Halt`].

mod call;
mod memory;
mod part;

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use rackwright_moc::wire::{ErrorCode, ProvisionState, Tags};
use rackwright_proto::machine::v1::{Handling, Phase, Reason};
use rackwright_proto::meta::v1::Metadata;
use serde::{Deserialize, Serialize};

pub use self::call::perform;
use self::memory::Sight;
pub use self::memory::{Answer, Call, Memory, Pace, Verb};
pub use self::part::{Item, OWNER_TAG, Part, Place, Stage};
use crate::plan::{Halt, Moment, Step, Why};

/// The agent has no watch. What it works on is read again after a quarter of the time since it last
/// changed, within these bounds.
const SHORTEST_WAIT: Duration = Duration::from_millis(100);
const LONGEST_WAIT: Duration = Duration::from_secs(10);
const PERSISTENT_FAILURES: u32 = 5;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Ledger {
    /// Where its parts are, once it may have any. The spec may say otherwise by then.
    pub place: Option<Place>,
    /// It came with a past that this store does not know.
    pub has_past: bool,
    holds: BTreeMap<Part, Hold>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
enum Hold {
    /// We asked for it at this time, after seeing it absent. It is ours even without a mark.
    Asked(SystemTime),
    /// It came back with our mark, so only the mark counts from now on.
    Marked,
    /// It has turned out to be somebody else's.
    Ceded,
}

pub fn mark(metadata: &Metadata, handling: Option<&Handling>) -> String {
    let id = handling.map(|it| &it.owner_id).filter(|id| !id.is_empty()).unwrap_or(&metadata.uid);
    format!("{}/{}/{id}", metadata.namespace, metadata.name)
}

/// One plan's dealings with the agent.
pub struct Dealings<'a> {
    pub place: Place,
    pub adopts: bool,
    mark: String,
    ledger: &'a mut Ledger,
    memory: &'a Memory,
    moment: &'a Moment,
    round: u64,
}

impl<'a> Dealings<'a> {
    /// `wanted` counts only while the ledger has no place.
    pub fn new(
        (metadata, handling): (&Metadata, Option<&Handling>),
        wanted: Place,
        ledger: &'a mut Ledger,
        memory: &'a Memory,
        moment: &'a Moment,
    ) -> Self {
        Self {
            place: ledger.place.clone().unwrap_or(wanted),
            adopts: handling.is_some_and(|it| it.adopt),
            mark: mark(metadata, handling),
            round: memory.round_at(moment.now),
            ledger,
            memory,
            moment,
        }
    }

    /// Our mark, and `others`.
    pub fn tags(&self, others: &[(&str, &str)]) -> Option<Tags> {
        Some(others.iter().copied().chain([(OWNER_TAG, self.mark.as_str())]).collect())
    }

    /// The part as last seen, at most a refresh interval ago.
    pub fn recall(&mut self, part: Part) -> Result<Option<&'a Item>, Halt> {
        let is_recent = |it: &&Sight| self.moment.now < it.at + self.moment.refresh_interval;
        match self.sight(part).filter(is_recent) {
            Some(Sight { item: Some(item), .. }) => Ok(Some(self.noted(part, item))),
            _ => self.look(part),
        }
    }

    /// The part as seen in this round. `None` means that it is absent, and not on its way either.
    pub fn look(&mut self, part: Part) -> Result<Option<&'a Item>, Halt> {
        let Some(sight) = self.sight(part).filter(|it| it.round == self.round) else {
            return Err(self.call(part, Verb::Look));
        };
        if let Some(item) = &sight.item {
            return Ok(Some(self.noted(part, item)));
        }
        if self.doubted_until(part).is_some_and(|until| sight.at < until) {
            let what = self.place.describe(part);
            return Err(
                self.poll(part, Why::busy(format!("waiting to see whether {what} was made")))
            );
        }
        if !matches!(self.ledger.holds.get(&part), Some(Hold::Asked(at)) if sight.at < *at) {
            self.ledger.holds.remove(&part);
        }
        Ok(None)
    }

    pub fn owns(&self, part: Part, item: &Item) -> bool {
        if item.attached_to().is_some_and(|vm| !vm.eq_ignore_ascii_case(&self.place.name)) {
            return false;
        }
        match item.mark() {
            Some(mark) => mark == self.mark,
            None if matches!(self.ledger.holds.get(&part), Some(Hold::Asked(_))) => true,
            None if self.ledger.holds.get(&part) == Some(&Hold::Ceded) => false,
            // Others may have made these for a cluster to use.
            None if part == Part::Group => self.adopts && item.tag("ownedBy") == Some("caph"),
            None if part == Part::Network => self.adopts && item.tag("owner") == Some("CAPH"),
            None => self.adopts,
        }
    }

    /// Refuses a part that is somebody else's.
    pub fn require_own(&mut self, part: Part, item: &Item) -> Result<(), Halt> {
        if self.owns(part, item) {
            self.pin();
            return Ok(());
        }
        let whose = match (item.mark(), item.attached_to()) {
            (Some(mark), _) => format!("belongs to {mark}"),
            (None, Some(vm)) if !vm.eq_ignore_ascii_case(&self.place.name) => format!("is on {vm}"),
            _ => "was not made by Rackwright; adopt it, or use another name".into(),
        };
        let message = format!("{} exists and {whose}", self.place.describe(part));
        Err(self.poll(part, Why::failed(Reason::Conflict, message)))
    }

    /// Notes a part as ours that cannot bear a mark, because the agent makes it.
    pub fn hold(&mut self, part: Part) {
        self.ledger.holds.entry(part).or_insert(Hold::Asked(self.moment.now));
    }

    /// Undoes [`Self::hold`], until the part has been seen absent.
    pub fn cede(&mut self, part: Part) {
        self.ledger.holds.insert(part, Hold::Ceded);
    }

    pub fn has_asked_for(&self, part: Part) -> bool {
        self.ledger.holds.get(&part).is_some_and(|hold| *hold != Hold::Ceded)
    }

    pub fn pin(&mut self) {
        self.ledger.place.get_or_insert_with(|| self.place.clone());
    }

    /// The caller has seen the part absent in this round.
    pub fn create(&mut self, part: Part, item: Item) -> Halt {
        let halt = self.write(part, Verb::Post(item));
        if matches!(halt, Halt::Do(_)) {
            self.pin();
            self.ledger.holds.insert(part, Hold::Asked(self.moment.now));
        }
        halt
    }

    /// Waits until a part is made. One of ours that failed is cleared away for a new try, unless it
    /// may be in use.
    pub fn await_made(&mut self, part: Part, item: &Item, may_be_in_use: bool) -> Result<(), Halt> {
        let what = self.place.describe(part);
        match item.stage() {
            Stage::Made => Ok(()),
            Stage::Making => Err(self.poll(part, Why::busy(format!("the agent is making {what}")))),
            Stage::Going => {
                Err(self.poll(part, Why::busy(format!("the agent is removing {what}"))))
            }
            Stage::Stillborn => {
                let why = Why::of_error(&format!("{what} failed"), &item.last_error());
                // Without the ledger, only this state proves that it never worked.
                let is_own_attempt = self.has_asked_for(part)
                    || item.mark().is_some() && item.state() == ProvisionState::CreateFailed;
                if may_be_in_use || !is_own_attempt || !self.owns(part, item) {
                    return Err(self.poll(part, why));
                }
                // It may have recovered since that sight.
                self.look(part)?;
                Err(self.remove(part).err().unwrap_or(Halt::again(self.moment)).because(why))
            }
        }
    }

    /// Succeeds once the part is absent, or somebody else's.
    pub fn remove(&mut self, part: Part) -> Result<(), Halt> {
        match self.look(part)? {
            Some(item) if self.owns(part, item) => Err(self.delete(part, item)),
            _ => Ok(()),
        }
    }

    /// The caller has seen `item` in this round, and knows that it may go.
    pub fn delete(&mut self, part: Part, item: &Item) -> Halt {
        self.pin();
        if item.stage() == Stage::Going {
            let what = self.place.describe(part);
            return self.poll(part, Why::busy(format!("the agent is removing {what}")));
        }
        self.write(part, Verb::Delete(item.clone()))
    }

    /// What is in the group, or on the network.
    pub fn users(&self, part: Part) -> Result<&'a [String], Halt> {
        let contents = self.memory.contents(&self.place, part, self.round);
        contents.ok_or_else(|| self.call(part, Verb::Census))
    }

    /// Whether the last call that failed was `doing` this to the part, and got that code.
    pub fn was_refused(&self, doing: &str, part: Part, code: ErrorCode) -> bool {
        let trouble = self.memory.trouble.as_ref().filter(|_| self.memory.is_about(&self.place));
        trouble.is_some_and(|it| (it.doing, it.part, it.error.code()) == (doing, part, Some(code)))
    }

    /// Whether calls have failed for long enough to rule out a passing cause.
    pub fn has_persisted(&self) -> bool {
        self.memory.trouble.as_ref().is_some_and(|it| it.pace.times >= PERSISTENT_FAILURES)
    }

    /// Whether it is pausing after the agent refused to create something.
    pub fn is_turned_down(&self) -> bool {
        self.memory.trouble.as_ref().is_some_and(|it| {
            it.doing == "create" && it.error.code().is_some() && self.moment.now < it.pace.next
        })
    }

    /// Reads the part again soon.
    pub fn poll(&self, part: Part, why: Why) -> Halt {
        self.poll_since(part, SystemTime::UNIX_EPOCH, why)
    }

    /// Like [`Self::poll`], when something at `cause` has made a change likely.
    pub fn poll_since(&self, part: Part, cause: SystemTime, why: Why) -> Halt {
        let due = self.sight(part).map_or(self.moment.now, |sight| {
            let quiet = sight.at.duration_since(sight.since.max(cause)).unwrap_or_default();
            let longest = LONGEST_WAIT.min(self.moment.refresh_interval);
            sight.at + (quiet / 4).max(SHORTEST_WAIT).min(longest)
        });
        if self.moment.now < due {
            return Halt::until(due, why);
        }
        self.call(part, Verb::Look).because(why)
    }

    /// Reads the part again after a refresh interval.
    pub fn rest(&self, part: Part, why: Why) -> Halt {
        let seen = self.sight(part).map_or(self.moment.now, |sight| sight.at);
        match seen + self.moment.refresh_interval {
            due if self.moment.now < due => Halt::until(due, why),
            _ => self.call(part, Verb::Look).because(why),
        }
    }

    /// Without a login, a record that never had anything made need not ask before it goes.
    pub fn has_nothing_to_undo(&self) -> bool {
        let Ledger { place, has_past, .. } = &*self.ledger;
        self.moment.no_agent.is_some() && place.is_none() && !has_past && !self.adopts
    }

    /// For a record whose parts are all gone, and that is to start again somewhere else.
    pub fn start_over(&mut self) -> Halt {
        *self.ledger = Ledger::default();
        Halt::again(self.moment)
    }

    fn sight(&self, part: Part) -> Option<&'a Sight> {
        self.memory.sight(&self.place, part)
    }

    fn noted(&mut self, part: Part, item: &'a Item) -> &'a Item {
        if item.mark() == Some(&self.mark) {
            self.ledger.holds.entry(part).and_modify(|hold| *hold = Hold::Marked);
        } else if self.memory.taken.contains(&part) {
            self.ledger.holds.remove(&part);
        }
        item
    }

    /// A creation without an answer may yet take effect, as may one from before a restart. One that
    /// was answered may not show at once.
    fn doubted_until(&self, part: Part) -> Option<SystemTime> {
        let Some(Hold::Asked(asked)) = self.ledger.holds.get(&part).filter(|_| part != Part::Disk)
        else {
            return None;
        };
        let before_start = self.memory.first_call.filter(|first| asked < first);
        let Memory { unanswered, unseen, .. } = self.memory;
        let since = unanswered.get(&part).max(unseen.get(&part)).copied().or(before_start)?;
        Some(since + self.moment.settle_time)
    }

    /// The same write again and again gets ever longer pauses, also if each is said to succeed.
    fn write(&self, part: Part, verb: Verb) -> Halt {
        let pace = self.memory.repeats.get(&(part, matches!(verb, Verb::Post(_))));
        let halt = self.call(part, verb);
        match pace.filter(|pace| self.moment.now < pace.next && matches!(halt, Halt::Do(_))) {
            Some(pace) => Halt::Wait(Some(pace.next), None),
            None => halt,
        }
    }

    fn call(&self, part: Part, verb: Verb) -> Halt {
        if let Some(why) = &self.moment.no_agent {
            return Halt::blocked(why.clone());
        }
        let trouble = self.memory.trouble.as_ref().filter(|_| self.memory.is_about(&self.place));
        if let Some(trouble) = trouble.filter(|it| self.moment.now < it.pace.next) {
            let what = format!("cannot {} {}", trouble.doing, self.place.describe(trouble.part));
            return Halt::until(trouble.pace.next, Why::of_error(&what, &trouble.error));
        }
        let call = Call { part, verb, place: self.place.clone(), round: self.round };
        Halt::Do(Box::new((Step::Call(call.into()), None)))
    }
}

impl Why {
    fn busy(message: String) -> Self {
        Self::new(Phase::Provisioning, Reason::WaitingForAgent, message)
    }
}
