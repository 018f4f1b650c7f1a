//! The plans against a model of the agent, with a clock of their own.

mod clusters;
mod machines;
mod replicas;

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use rackwright_moc::wire::{ErrorCode, ProvisionState, Provisioning};
use rackwright_moc::{Error, Resource};
use rackwright_proto::meta::v1::{Metadata, Origin};
use rackwright_store::Proto;
use rackwright_store::reconcile::{Next, Plan};

use super::{Moment, Step};
use crate::ledger::{Answer, Call, Item, Memory, Part, Verb};

const SECOND: Duration = Duration::from_secs(1);
/// Long enough for every pause and every doubt to end.
const A_WHILE: Duration = Duration::from_secs(200);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Mishap {
    CrashBefore,
    CrashAfter,
    LostRequest,
    LostReply,
    /// The call times out, and takes effect ten seconds later.
    LateEffect,
}

const MISHAPS: [Mishap; 5] = [
    Mishap::CrashBefore,
    Mishap::CrashAfter,
    Mishap::LostRequest,
    Mishap::LostReply,
    Mishap::LateEffect,
];

struct World {
    now: SystemTime,
    held: BTreeMap<(Part, String), Item>,
    memory: Memory,
    calls: usize,
    /// Such as "create Vm".
    writes: Vec<String>,
    /// At which call.
    mishap: Option<(usize, Mishap)>,
    late: Option<(SystemTime, Call)>,
    /// A virtual machine then comes to nothing, and leaves its remains.
    is_full: bool,
}

fn metadata(name: &str) -> Proto<Metadata> {
    let (namespace, uid, origin) = ("lab".into(), format!("uid-{name}"), Origin::Kubernetes.into());
    Proto(Metadata { namespace, name: name.into(), uid, origin, ..Metadata::default() })
}

fn refusal(code: ErrorCode) -> Error {
    Error::Refused { code, message: code.as_str_name().into() }
}

impl World {
    fn new() -> Self {
        Self {
            now: SystemTime::UNIX_EPOCH + Duration::from_hours(1),
            held: BTreeMap::new(),
            memory: Memory::default(),
            calls: 0,
            writes: Vec::new(),
            mishap: None,
            late: None,
            is_full: false,
        }
    }

    fn parts(&self) -> Vec<Part> {
        self.held.keys().map(|key| key.0).collect()
    }

    /// Runs the loop for a while, or until it has made `most_calls` in all.
    fn run<R>(
        &mut self,
        record: &mut R,
        most_calls: usize,
        plan: impl Fn(&R, &Memory, &Moment) -> Plan<R, Step>,
    ) {
        let end = self.now + A_WHILE;
        while self.now < end && self.calls < most_calls {
            self.now += Duration::from_millis(1);
            if let Some((_, call)) = self.late.take_if(|late| late.0 <= self.now) {
                let _ = self.answer(&call);
            }
            let moment = Moment {
                now: self.now,
                settle_time: 30 * SECOND,
                refresh_interval: 60 * SECOND,
                no_agent: None,
                is_synced: true,
            };
            let planned = plan(record, &self.memory, &moment);
            *record = planned.record;
            match planned.next {
                Next::Do(Step::Call(call)) => self.call(*call),
                Next::Rest(until) => self.now = until.unwrap_or(end).min(end).max(self.now),
                other => panic!("{other:?}"),
            }
        }
        // What is still on its way lands in any case.
        if let Some((_, call)) = self.late.take_if(|_| self.now >= end) {
            let _ = self.answer(&call);
        }
    }

    fn call(&mut self, call: Call) {
        let mishap = self.mishap.filter(|it| it.0 == self.calls).map(|it| it.1);
        self.calls += 1;
        let silence = || Err(Error::Unanswered("timeout".into()));
        let answer = match mishap {
            None => self.answer(&call),
            Some(Mishap::CrashBefore | Mishap::LostRequest) => silence(),
            Some(Mishap::CrashAfter | Mishap::LostReply) => self.answer(&call).and(silence()),
            Some(Mishap::LateEffect) => {
                self.late = Some((self.now + 10 * SECOND, call.clone()));
                silence()
            }
        };
        match mishap {
            Some(Mishap::CrashBefore | Mishap::CrashAfter) => self.memory = Memory::default(),
            _ => self.memory.note(&call, answer, (self.now, self.now), u16::MAX),
        }
    }

    fn answer(&mut self, Call { part, verb, place, .. }: &Call) -> Result<Answer, Error> {
        let key = (*part, place.name_of(*part));
        match verb {
            Verb::Look => return Ok(Answer::Seen(self.held.get(&key).cloned().map(Box::new))),
            Verb::Census => {
                let is_user =
                    |it: Part| it != Part::Group && (*part == Part::Group || it == Part::Nic);
                let users = self.held.keys().filter(|key| is_user(key.0));
                return Ok(Answer::Contents(users.map(|key| key.1.clone()).collect()));
            }
            Verb::Delete(_) if !self.held.contains_key(&key) => {}
            _ => self.writes.push(format!("{} {part:?}", verb.name())),
        }
        let Verb::Post(item) = verb else {
            self.held.remove(&key);
            return Ok(Answer::Written);
        };
        if self.held.contains_key(&key) {
            return Err(refusal(ErrorCode::AlreadyExists));
        }
        let held = self.held.entry(key).or_insert(item.clone());
        let Item::Vm(machine) = held else { return Ok(Answer::Written) };
        if self.is_full {
            let status = machine.status_mut();
            status.provisioning =
                Some(Provisioning { current: ProvisionState::CreateFailed.into() });
            status.last_error.get_or_insert_default().set_code(ErrorCode::OutOfMemory);
        }
        self.held.insert((Part::Disk, place.name_of(Part::Disk)), place.probe(Part::Disk));
        if self.is_full { Err(refusal(ErrorCode::OutOfMemory)) } else { Ok(Answer::Written) }
    }
}
