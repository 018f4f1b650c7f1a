//! The status of a PreflightValidation.

use std::collections::BTreeSet;
use std::time::SystemTime;

use rackwright_manifests::sro::{PreflightValidationStatus, Verification};
use rackwright_proto::chart::v1::{Finding, Preflight, Verdict};

use super::tidings::is_current;

/// The releases that had passed when the session began. The service may have lost its store, so
/// each pass stands until the service has a verdict of its own, or the spec changes.
pub struct Passes {
    generation: i64,
    releases: BTreeSet<String>,
}

impl Passes {
    /// `held` is what the service had before it was sent `wanted`.
    pub fn found(
        wanted: &Preflight,
        status: &PreflightValidationStatus,
        held: Option<&Preflight>,
    ) -> Self {
        let generation = generation(wanted);
        let is_same_spec = held.is_none_or(|held| self::generation(held) == generation);
        let passed = status
            .sr_statuses
            .iter()
            .filter(|it| is_same_spec && it.verification_status == Verdict::Ready.into());
        Self { generation, releases: passed.map(|it| it.name.clone()).collect() }
    }

    /// What `previous` should become. `None` if the preflight has no news for it.
    pub fn status(
        &mut self,
        stored: &Preflight,
        previous: &PreflightValidationStatus,
        now: SystemTime,
    ) -> Option<PreflightValidationStatus> {
        let status = stored.status.as_ref();
        let status =
            status.filter(|it| is_current(stored.metadata.as_ref(), it.observed_generation))?;
        let has_error = !status.error.is_empty();
        // Only at the first generation is it sure that the verdicts are not about another image.
        if has_error && (generation(stored) == 1 || previous.sr_statuses.is_empty()) {
            return None;
        }
        if has_error || generation(stored) != self.generation {
            self.releases.clear();
        }
        let is_open = |name: &String| {
            status
                .findings
                .iter()
                .any(|it| it.release == *name && it.verdict() == Verdict::Unspecified)
        };
        self.releases.retain(is_open);
        let verification = |finding: &Finding| match previous
            .sr_statuses
            .iter()
            .find(|it| it.name == finding.release)
        {
            Some(passed) if self.releases.contains(&passed.name) => passed.clone(),
            earlier => Verification::of(finding, earlier, now),
        };
        Some(PreflightValidationStatus {
            sr_statuses: status.findings.iter().map(verification).collect(),
        })
    }
}

fn generation(preflight: &Preflight) -> i64 {
    preflight.metadata.as_ref().map_or(0, |metadata| metadata.generation)
}
