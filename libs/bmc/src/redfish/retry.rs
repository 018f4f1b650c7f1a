//! Whether to try again, and after how long.

use std::time::Duration;

use tokio::time::sleep;

use crate::error::Error;
use crate::settings::Settings;

/// The attempts that one operation has used.
pub struct Retries<'a> {
    settings: &'a Settings,
    failed: u32,
    busy: u32,
}

impl<'a> Retries<'a> {
    pub fn new(settings: &'a Settings) -> Self {
        Self { settings, failed: 0, busy: 0 }
    }

    /// Pauses before a request is repeated, or gives `error` back if it is not transient.
    pub async fn after(&mut self, error: Error) -> Result<(), Error> {
        if error.is_transient() { self.back_off(error).await } else { Err(error) }
    }

    /// The same, but also waits for a passing state of the system. The caller must look at the
    /// outcome before it writes again. A write that timed out may be running, and is not repeated.
    pub async fn after_write(&mut self, error: Error) -> Result<(), Error> {
        if error.fault().is_some_and(|fault| fault.is_passing_state()) {
            self.while_busy(error).await
        } else {
            self.after(error).await
        }
    }

    /// Pauses for a state of the system to pass.
    pub async fn while_busy(&mut self, error: Error) -> Result<(), Error> {
        self.busy += 1;
        if self.busy >= self.settings.busy_attempts {
            return Err(error);
        }
        sleep(self.settings.busy_pause).await;
        Ok(())
    }

    async fn back_off(&mut self, error: Error) -> Result<(), Error> {
        let own = self.settings.retry_pause.saturating_mul(1 << self.failed.min(6));
        let asked = error.fault().and_then(|fault| fault.retry_after).unwrap_or(Duration::ZERO);
        self.failed += 1;
        if self.failed >= self.settings.attempts || asked > self.settings.max_retry_after {
            return Err(error);
        }
        tracing::debug!(%error, "trying the BMC again");
        sleep(asked.max(own.mul_f64(0.75 + fastrand::f64() / 2.0))).await;
        Ok(())
    }
}
