//! One run of a story: the faults that it is dealt, and what it does.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::Arc;

use fastrand::Rng;
use parking_lot::Mutex;

use crate::fault::{Fault, Point, Step, Strike};
use crate::schedule::Schedule;

/// Something done to the outside, which faults must not make happen more often.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effect {
    DiskWrite,
    /// Of a disk or a RAID volume.
    Wipe,
    Flash,
    Creation,
    Deletion,
    Reboot,
    Drain,
    Download,
}

/// What the service makes of a request.
#[derive(Debug, PartialEq)]
pub enum Reply<T> {
    Came(T),
    /// It sees a timeout, and cannot tell whether the request took effect.
    Lost,
    /// It has to start again with nothing in memory.
    Crash,
    /// [`Fault::LostStore`] or [`Fault::Own`] strikes, after the request has taken effect.
    Suffer(Fault),
}

/// Clones are the same trial. The default one deals no faults, for a world's other tests.
#[derive(Clone, Default)]
pub struct Trial(Arc<Mutex<State>>);

struct State {
    schedule: Schedule,
    is_dealing: bool,
    rng: Rng,
    log: Log,
}

#[derive(Default)]
pub(crate) struct Log {
    pub visits: BTreeMap<Step, usize>,
    pub struck: Vec<Strike>,
    pub effects: BTreeMap<(Effect, String), usize>,
    pub exceeded: Option<String>,
    pub writes: usize,
    pub last_write: String,
}

impl Default for State {
    fn default() -> Self {
        let (schedule, log) = Default::default();
        Self { schedule, is_dealing: false, rng: Rng::with_seed(0), log }
    }
}

impl Effect {
    pub(crate) fn can_be_undone(self) -> bool {
        matches!(self, Self::Reboot | Self::Drain | Self::Download)
    }
}

impl Trial {
    /// Ends the story's set-up. No fault strikes before.
    pub fn begin(&self) {
        self.0.lock().is_dealing = true;
    }

    /// The fault that strikes now, if any. `step` tells this step from the story's others, and holds
    /// no time or random ID.
    pub fn at(&self, point: Point, step: impl Display) -> Option<Fault> {
        let mut state = self.0.lock();
        let State { schedule, is_dealing: true, log, .. } = &mut *state else { return None };
        let step = Step { point, name: step.to_string() };
        let visits = log.visits.entry(step.clone()).or_default();
        let visit = std::mem::replace(visits, *visits + 1);
        let fault = schedule.fault_at(&step, visit)?;
        log.struck.push(Strike { step, visit, fault });
        Some(fault)
    }

    /// A [`Point::Call`] that counts as a write. `serve` runs as often as the request arrives.
    pub fn call<T>(&self, step: impl Display, mut serve: impl FnMut() -> T) -> Reply<T> {
        self.wrote(&step);
        let fault = self.at(Point::Call, step);
        match fault {
            Some(Fault::CrashBefore) => return Reply::Crash,
            Some(Fault::LostRequest) => return Reply::Lost,
            Some(Fault::Repeat) => drop(serve()),
            _ => {}
        }
        Reply::after(fault, serve())
    }

    pub fn effect(&self, effect: Effect, on: impl Display) {
        *self.0.lock().log.effects.entry((effect, on.to_string())).or_default() += 1;
    }

    /// To be told whenever the use of a limit may have grown.
    pub fn uses(&self, limit: impl Display, used: usize, allowed: usize) {
        if used > allowed {
            let excess = format!("{limit} is exceeded: {used} of {allowed}");
            self.0.lock().log.exceeded.get_or_insert(excess);
        }
    }

    /// A save, or any other change that a settled service must not make.
    pub fn wrote(&self, what: impl Display) {
        let log = &mut self.0.lock().log;
        (log.writes, log.last_write) = (log.writes + 1, what.to_string());
    }

    /// For IDs and jitter, so that a schedule can be played again.
    pub fn random(&self) -> u128 {
        self.0.lock().rng.u128(..)
    }

    /// Whether this fault has struck so far.
    pub fn has_dealt(&self, fault: Fault) -> bool {
        self.0.lock().log.struck.iter().any(|it| it.fault == fault)
    }

    pub(crate) fn with(schedule: Schedule) -> Self {
        Self(Arc::new(Mutex::new(State { schedule, ..State::default() })))
    }

    pub(crate) fn stop_dealing(&self) {
        self.0.lock().is_dealing = false;
    }

    pub(crate) fn forget_writes(&self) {
        self.0.lock().log.writes = 0;
    }

    pub(crate) fn take_log(&self) -> Log {
        std::mem::take(&mut self.0.lock().log)
    }
}

impl<T> Reply<T> {
    pub fn map<U>(self, take: impl FnOnce(T) -> U) -> Reply<U> {
        match self {
            Self::Came(answer) => Reply::Came(take(answer)),
            Self::Lost => Reply::Lost,
            Self::Crash => Reply::Crash,
            Self::Suffer(fault) => Reply::Suffer(fault),
        }
    }

    pub(crate) fn after(fault: Option<Fault>, answer: T) -> Self {
        match fault {
            Some(Fault::CrashBefore | Fault::CrashAfter) => Self::Crash,
            Some(Fault::LostRequest | Fault::LostReply) => Self::Lost,
            Some(fault @ (Fault::LostStore | Fault::Own(_))) => Self::Suffer(fault),
            Some(Fault::Repeat | Fault::StaleRead | Fault::DroppedEvent) | None => {
                Self::Came(answer)
            }
        }
    }
}
