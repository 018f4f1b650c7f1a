//! What a plan can ask for, and what is remembered of how that went.

use std::collections::HashMap;
use std::time::{Duration, SystemTime};

use rackwright_claims::ClaimSight;
use rackwright_proto::maintenance::v1::{ClaimSpec, Report, Unit};
use rackwright_store::{Backoff, Key, Known};

use crate::record::Part;
use crate::survey::Survey;
use crate::target::Versions;

const RETRY: Backoff =
    Backoff { first: Duration::from_millis(250), longest: Duration::from_secs(10) };
/// A turn can come again after the loss of maintenance's store, and looks no different.
const REPORT_AGAIN: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    Survey,
    /// Asks maintenance which of these hosts are up, and which nodes they have.
    ReadUnits(Vec<Key>),
    /// At most one for each claim or assignment. Claims join the queue in this order.
    Call(Vec<(Key, Call)>, Versions),
}

/// A call about one host.
#[derive(Clone, Debug, PartialEq)]
pub enum Call {
    File(Box<ClaimSpec>),
    Renew,
    Report { report: Report, reboots: u32, message: String },
    Release,
    Assign { part: Part, key: Key, model: Option<usize>, may_have_begun: bool },
    Unassign { part: Part, key: Key },
}

impl Step {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Survey => "survey",
            Self::ReadUnits(_) => "read units",
            Self::Call(..) => "call",
        }
    }
}

impl Call {
    /// The service that is called, unless it is maintenance.
    pub fn part(&self) -> Option<Part> {
        match self {
            Self::Assign { part, .. } | Self::Unassign { part, .. } => Some(*part),
            _ => None,
        }
    }

    /// Whether the watches show what it has done.
    pub fn is_shown(
        &self,
        claim: impl FnOnce() -> Known<ClaimSight>,
        has_assignment: impl FnOnce(Part, &Key) -> bool,
    ) -> bool {
        match self {
            Self::File(spec) => claim().present().is_some_and(|claim| *claim.spec == **spec),
            Self::Release => claim() == Known::Absent,
            Self::Assign { part, key, .. } => has_assignment(*part, key),
            // An assignment may outlast its deletion, and the plan waits for that by itself.
            Self::Unassign { .. } | Self::Renew | Self::Report { .. } => true,
        }
    }

    pub fn is_hold(&self) -> bool {
        matches!(self, Self::File(claim) if !claim.hold.is_empty())
    }
}

#[derive(Clone, Debug)]
pub struct Failure {
    pub message: String,
    /// The service has answered, so the call has had no effect.
    pub refused: bool,
}

/// What a step has found, and when.
pub struct Finding<T> {
    pub began: SystemTime,
    pub ended: SystemTime,
    pub result: Result<T, String>,
}

pub struct Attempt {
    pub call: Call,
    pub ended: SystemTime,
    pub failure: Option<Failure>,
    failures: u32,
}

#[derive(Default)]
pub struct Memory {
    /// With the epoch of the record that it was made for.
    pub survey: Option<(u64, Finding<Survey>)>,
    pub units: Option<Finding<HashMap<Key, Unit>>>,
    /// The last call about each host's claim, and then about each of its assignments.
    attempts: HashMap<Key, [Option<Attempt>; 4]>,
}

impl Memory {
    pub fn attempt(&self, host: &Key, part: Option<Part>) -> Option<&Attempt> {
        self.attempts.get(host)?[slot(part)].as_ref()
    }

    pub fn note(&mut self, host: &Key, call: &Call, failure: Option<Failure>, ended: SystemTime) {
        let last = &mut self.attempts.entry(host.clone()).or_default()[slot(call.part())];
        let before = last.as_ref().map_or(0, |last| last.failures);
        let failures = if failure.is_some() { before + 1 } else { 0 };
        *last = Some(Attempt { call: call.clone(), ended, failure, failures });
    }

    pub fn keep_attempts(&mut self, of: impl Fn(&Key) -> bool) {
        self.attempts.retain(|host, _| of(host));
    }

    /// When `call` may be made, if it is the same as the last.
    pub fn pause_before(&self, host: &Key, call: &Call) -> Option<SystemTime> {
        let last = self.attempt(host, call.part()).filter(|last| last.call == *call)?;
        let pause = match (call, last.failures) {
            (Call::Report { .. }, 0) => REPORT_AGAIN,
            (_, failures) => RETRY.pause(failures, u16::MAX),
        };
        Some(last.ended + pause)
    }
}

fn slot(part: Option<Part>) -> usize {
    part.map_or(0, |part| part as usize + 1)
}
