//! Pauses between attempts to reach a service.

use std::time::Duration;

const FIRST: Duration = Duration::from_millis(100);
/// Short, because a host that waits here is holding up its own provisioning.
const LONGEST: Duration = Duration::from_secs(3);

#[derive(Default)]
pub struct Backoff {
    pause: Duration,
}

impl Backoff {
    /// Doubles, with jitter so that a rack does not come back in step.
    pub fn next_pause(&mut self) -> Duration {
        self.pause = (self.pause * 2).clamp(FIRST, LONGEST);
        self.pause.mul_f32(0.5 + fastrand::f32() / 2.0)
    }
}
