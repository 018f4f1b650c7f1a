//! Pauses between attempts.

use std::time::Duration;

/// Doubles with each failure, up to a cap.
#[derive(Clone, Copy, Debug)]
pub struct Backoff {
    /// The longest pause after the first failure.
    pub first: Duration,
    /// The longest pause of all.
    pub longest: Duration,
}

impl Backoff {
    /// The pause after `failures` in a row. `random` spreads it over the upper half of its range,
    /// so that what failed together is not retried together.
    pub fn pause(self, failures: u32, random: u16) -> Duration {
        let doubled = self.first.saturating_mul(2_u32.saturating_pow(failures.saturating_sub(1)));
        doubled.min(self.longest).mul_f64(0.5 + 0.5 * f64::from(random) / f64::from(u16::MAX))
    }
}
