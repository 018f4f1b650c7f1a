//! The calls that a plan can ask for, and when each is worth making again.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use rackwright_proto::maintenance::v1::{ClaimSpec, Report};
use rackwright_store::Backoff;

use super::Step;
use crate::cluster::{Live, PodSight};

/// Thousands of claims may wait for days, and each renewal is a write.
pub const LEASE_IN_THE_QUEUE: Duration = Duration::from_hours(3);
pub const LEASE_IN_A_WINDOW: Duration = Duration::from_mins(10);
/// How long a watch may take to show what a call has done.
const ECHO_TIME: Duration = Duration::from_secs(10);
const RETRY: Backoff = Backoff { first: Duration::from_secs(1), longest: Duration::from_mins(1) };

#[derive(Clone, Debug, PartialEq)]
pub enum Call {
    File(ClaimSpec),
    /// Files a claim that is there, as it is.
    Renew(ClaimSpec),
    Report {
        claim: Arc<ClaimSpec>,
        report: Report,
        reboots: u32,
        message: String,
    },
    Release {
        claim: Arc<ClaimSpec>,
        uid: String,
    },
    /// Made only once maintenance has confirmed that the claim with this UID has its turn.
    InTurn {
        claim: Arc<ClaimSpec>,
        uid: String,
        work: Work,
    },
    /// For pods that hold no driver.
    Discard(Vec<Object>),
    Readmit(Object),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Work {
    Delete(Vec<Object>),
    Exclude { sets: Vec<Object>, node: String },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Object {
    pub namespace: String,
    pub name: String,
    pub uid: String,
}

/// A step has at most one call about each.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Subject {
    ClaimOn(String),
    PodsOn(String),
    Set(String),
}

/// What steps leave for the next plan.
#[derive(Default)]
pub struct Memory {
    attempts: HashMap<Subject, Attempt>,
}

struct Attempt {
    call: Call,
    at: SystemTime,
    failures: u32,
    cause: Option<String>,
}

impl From<&PodSight> for Object {
    fn from(pod: &PodSight) -> Self {
        Self { namespace: pod.namespace.clone(), name: pod.name.clone(), uid: pod.uid.clone() }
    }
}

impl From<&Live> for Object {
    fn from(live: &Live) -> Self {
        let metadata = &live.object.metadata;
        Self {
            namespace: metadata.namespace.clone().unwrap_or_default(),
            name: metadata.name.clone().unwrap_or_default(),
            uid: live.uid().into(),
        }
    }
}

impl Call {
    fn repeats(&self, earlier: &Self) -> bool {
        match (self, earlier) {
            (Self::Renew(spec), Self::File(filed)) => spec == filed,
            _ => self == earlier,
        }
    }
}

impl Memory {
    pub(super) fn note(&mut self, step: &Step, results: Vec<Result<(), String>>, at: SystemTime) {
        self.attempts.retain(|_, attempt| at < attempt.at + LEASE_IN_THE_QUEUE);
        for ((subject, call), result) in step.calls.iter().zip(results) {
            let before = self.last(subject, call).map_or(0, |attempt| attempt.failures);
            let failures = if result.is_ok() { 0 } else { before + 1 };
            let attempt = Attempt { call: call.clone(), at, failures, cause: result.err() };
            self.attempts.insert(subject.clone(), attempt);
        }
    }

    /// When the call may be made, if it has been made before, and why it failed then.
    pub(super) fn due(&self, subject: &Subject, call: &Call) -> Option<(SystemTime, Option<&str>)> {
        let attempt = self.last(subject, call)?;
        let pause = match call {
            _ if attempt.failures > 0 => RETRY.pause(attempt.failures, u16::MAX),
            Call::Renew(spec) => {
                spec.lease.and_then(|it| Duration::try_from(it).ok()).unwrap_or(LEASE_IN_A_WINDOW)
                    / 3
            }
            _ => ECHO_TIME,
        };
        Some((attempt.at + pause, attempt.cause.as_deref()))
    }

    fn last(&self, subject: &Subject, call: &Call) -> Option<&Attempt> {
        self.attempts.get(subject).filter(|attempt| call.repeats(&attempt.call))
    }
}
