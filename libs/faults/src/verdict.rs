//! What counts as harm.

use std::fmt::Debug;

use crate::trial::Log;
use crate::{Effect, Fault};

pub(crate) struct Run<E> {
    pub log: Log,
    /// Or the message of the story's panic.
    pub ending: Result<Ending<E>, String>,
}

pub(crate) struct Ending<E> {
    pub state: E,
    pub open_sessions: usize,
}

/// Each of these faults may cause this effect once more, on each thing.
pub(crate) struct Tolerance {
    pub effect: Effect,
    pub after: Vec<Fault>,
}

impl<E: PartialEq + Debug> Run<E> {
    /// The worst harm, if there is any.
    pub fn harm(&self, calm: &Self, tolerances: &[Tolerance]) -> Option<String> {
        (self.repeated_effect(calm, tolerances))
            .or_else(|| self.log.exceeded.clone())
            .or_else(|| self.bad_ending(calm))
    }

    fn repeated_effect(&self, calm: &Self, tolerances: &[Tolerance]) -> Option<String> {
        self.log.effects.iter().find_map(|(key @ (effect, on), &count)| {
            let usual = calm.log.effects.get(key).copied().unwrap_or_default();
            let excuses = |fault| {
                tolerances.iter().any(|it| it.effect == *effect && it.after.contains(&fault))
            };
            let excused = self.log.struck.iter().filter(|it| excuses(it.fault)).count();
            (count > usual + excused)
                .then(|| format!("{effect:?} of {on}: {count} times, and {usual} undisturbed"))
        })
    }

    fn bad_ending(&self, calm: &Self) -> Option<String> {
        let (ending, usual) = match (&self.ending, &calm.ending) {
            (Ok(ending), Ok(usual)) => (ending, usual),
            (Err(panic), _) | (_, Err(panic)) => return Some(format!("the story failed: {panic}")),
        };
        if ending.state != usual.state {
            Some(format!("it ends as {:?}, and undisturbed as {:?}", ending.state, usual.state))
        } else if ending.open_sessions > usual.open_sessions {
            let (open, usual) = (ending.open_sessions, usual.open_sessions);
            Some(format!("sessions leak: {open} are open, and {usual} undisturbed"))
        } else if self.log.writes > 0 {
            let (count, last) = (self.log.writes, &self.log.last_write);
            Some(format!("writes do not stop: {count} at rest, the last being {last}"))
        } else {
            None
        }
    }
}
