//! Tells a state that lasts from one that passes.

use std::time::{Duration, Instant};

pub struct Lasting<T>(Option<(T, Instant)>);

impl<T> Default for Lasting<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T: PartialEq> Lasting<T> {
    /// How much longer `state` has to stay, if it has not yet lasted for `period`.
    pub fn wait(&mut self, state: T, period: Duration) -> Option<Duration> {
        self.0.take_if(|(last, _)| *last != state);
        let (_, since) = self.0.get_or_insert_with(|| (state, Instant::now()));
        period.checked_sub(since.elapsed())
    }
}
