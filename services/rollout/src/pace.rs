//! A rollout's strategy, with its defaults filled in.

use std::time::Duration;

use rackwright_proto::rollout::v1::{Phase, RolloutSpec};
use rackwright_proto::{Selector, WireDuration};
use rackwright_rules::Amount;

pub struct Pace {
    pub canaries: usize,
    pub canary_selector: Selector,
    pub soak: Duration,
    pub health_timeout: Duration,
    wave_size: Amount,
    max_failures: Amount,
}

impl Pace {
    pub fn of(spec: &RolloutSpec) -> Self {
        let strategy = spec.strategy.clone().unwrap_or_default();
        let time = |time: Option<WireDuration>, minutes| {
            time.and_then(|time| time.try_into().ok()).unwrap_or(Duration::from_mins(minutes))
        };
        Self {
            canaries: strategy.canaries.unwrap_or(1) as usize,
            canary_selector: strategy.canary_selector.parse().unwrap_or_default(),
            soak: time(strategy.soak, 5),
            health_timeout: time(strategy.health_timeout, 10),
            wave_size: strategy.wave_size.parse().unwrap_or(Amount::Percent(25)),
            max_failures: strategy.max_failures.parse().unwrap_or(Amount::Count(0)),
        }
    }

    pub fn wave_size(&self, selected: usize) -> usize {
        self.wave_size.of(selected).max(1)
    }

    /// Unlike a budget, a small percentage of few hosts allows none.
    pub fn max_failures(&self, selected: usize) -> usize {
        match self.max_failures {
            Amount::Count(count) => count,
            Amount::Percent(percent) => percent * selected / 100,
        }
    }

    /// Of a rollout that is under way in this wave, or about to begin.
    pub fn phase(&self, wave: u32) -> Phase {
        if self.is_canary_wave(wave.max(1)) { Phase::Canary } else { Phase::Rolling }
    }

    pub fn is_canary_wave(&self, wave: u32) -> bool {
        wave == 1 && self.canaries > 0
    }
}
