//! Lengths of time on the command line.

use std::time::Duration;

use anyhow::{Result, ensure};

/// Reads "90s" or "1h 30m". The bounds keep sums of times from overflowing, and loops from spinning.
pub fn parse_duration(text: &str) -> Result<Duration> {
    let duration = humantime::parse_duration(text)?;
    ensure!(
        !duration.is_zero() && duration <= Duration::from_hours(24 * 3650),
        "must be above zero and at most ten years"
    );
    Ok(duration)
}
