//! The plans against a model of the agent, with a clock of their own.

mod clusters;
mod faults;
mod machines;
mod replicas;
mod site;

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

struct World {
    now: SystemTime,
    held: BTreeMap<(Part, String), Item>,
    memory: Memory,
    calls: usize,
    /// Such as "create Vm".
    writes: Vec<String>,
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
            let planned = plan(record, &self.memory, &self.moment());
            *record = planned.record;
            match planned.next {
                Next::Do(Step::Call(call)) => self.call(*call),
                Next::Rest(until) => self.now = until.unwrap_or(end).min(end).max(self.now),
                other => panic!("{other:?}"),
            }
        }
    }

    fn moment(&self) -> Moment {
        let (settle_time, refresh_interval) = (30 * SECOND, 60 * SECOND);
        Moment { now: self.now, settle_time, refresh_interval, no_agent: None, is_synced: true }
    }

    fn call(&mut self, call: Call) {
        self.calls += 1;
        let answer = self.answer(&call);
        self.memory.note(&call, answer, (self.now, self.now), u16::MAX);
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
            _ => {}
        }
        let has_machine = self.held.contains_key(&(Part::Vm, place.name.clone()));
        match (verb, self.held.contains_key(&key)) {
            (Verb::Delete(_), false) => return Ok(Answer::Written),
            (Verb::Delete(_), true) if has_machine && matches!(part, Part::Nic | Part::Disk) => {
                return Err(refusal(ErrorCode::InUse));
            }
            (Verb::Post(_), true) => return Err(refusal(ErrorCode::AlreadyExists)),
            _ => self.writes.push(format!("{} {part:?}", verb.name())),
        }
        let Verb::Post(item) = verb else {
            self.held.remove(&key);
            return Ok(Answer::Written);
        };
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
