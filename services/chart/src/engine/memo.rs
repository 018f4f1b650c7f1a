//! The last result of a step, and when to repeat it.

use std::time::{Duration, SystemTime};

use rackwright_store::Backoff;

const BACKOFF: Backoff =
    Backoff { first: Duration::from_millis(100), longest: Duration::from_secs(30) };
/// A failure that the next attempt mends is not worth a status.
const FAILURES_BEFORE_TELLING: u32 = 2;

pub struct Memo<I, T, E = String>(Option<Tried<I, T, E>>);

struct Tried<I, T, E> {
    input: I,
    /// Outlasts a failure to refresh it.
    value: Option<T>,
    failure: Option<E>,
    /// Failures in a row, or repeats of what should have been needed once.
    setbacks: u32,
    at: SystemTime,
}

impl<I, T, E> Default for Memo<I, T, E> {
    fn default() -> Self {
        Self(None)
    }
}

impl<I: PartialEq, T, E> Memo<I, T, E> {
    fn about(&self, input: &I) -> Option<&Tried<I, T, E>> {
        self.0.as_ref().filter(|tried| tried.input == *input)
    }

    pub fn value(&self, input: &I) -> Option<&T> {
        self.about(input)?.value.as_ref()
    }

    pub fn failure(&self, input: &I) -> Option<&E> {
        self.about(input).filter(|it| it.setbacks >= FAILURES_BEFORE_TELLING)?.failure.as_ref()
    }

    /// When the step is to be done next. A good value lasts for `lifetime`, or for ever.
    pub fn due(&self, input: &I, lifetime: Option<Duration>) -> Option<SystemTime> {
        match self.about(input) {
            None => Some(SystemTime::UNIX_EPOCH),
            Some(tried) if tried.setbacks > 0 => {
                Some(tried.at + BACKOFF.pause(tried.setbacks, u16::MAX))
            }
            Some(tried) => lifetime.map(|lifetime| tried.at + lifetime),
        }
    }

    pub fn at(&self) -> Option<SystemTime> {
        self.0.as_ref().map(|tried| tried.at)
    }

    /// Gives a value to go on with. The failure that is noted next is told at once, since nothing may
    /// be pruned by that value.
    pub fn stand_in(&mut self, input: I, value: T, at: SystemTime) {
        let setbacks = FAILURES_BEFORE_TELLING;
        self.0 = Some(Tried { input, value: Some(value), failure: None, setbacks, at });
    }

    pub fn note(&mut self, input: I, result: Result<T, E>, at: SystemTime) {
        let earlier = self.0.take().filter(|tried| tried.input == input);
        let setbacks = earlier.as_ref().map_or(0, |it| it.setbacks);
        self.0 = Some(match result {
            Ok(value) => Tried { input, value: Some(value), failure: None, setbacks: 0, at },
            Err(failure) => {
                let value = earlier.and_then(|it| it.value);
                Tried { input, value, failure: Some(failure), setbacks: setbacks + 1, at }
            }
        });
    }
}

impl Memo<(), ()> {
    /// Counts a success too, so that a fight over an object with another controller slows down.
    pub fn note_repeat(&mut self, result: Result<(), String>, at: SystemTime) {
        let earlier = self.0.as_ref().map(|it| it.setbacks);
        let setbacks = earlier.map_or(u32::from(result.is_err()), |it| it + 1);
        self.0 = Some(Tried { input: (), value: None, failure: result.err(), setbacks, at });
    }
}
