//! Clearing a window's node of what its claims want gone.

use std::ops::ControlFlow::Continue;
use std::time::{Duration, SystemTime};

use humantime::format_duration;
use rackwright_proto::maintenance::v1::WindowPhase::{Approved, Failed, Unspecified};
use rackwright_proto::maintenance::v1::{
    ClaimSpec, Drain, DrainMode, DrainOptions, DrainStatus, Participant,
};

use super::draft::{Draft, Flow};
use super::{Outcome, Step};
use crate::record::duration;

const DEFAULT_DRAIN_TIMEOUT: Duration = Duration::from_hours(1);

impl Draft<'_> {
    /// Continues with the node's boot ID once it has just been seen cordoned and empty of what the
    /// `wanted` participants want gone, or with `None` once the window has failed.
    pub fn secure(
        &mut self,
        since: SystemTime,
        wanted: fn(&Participant) -> bool,
    ) -> Flow<Option<String>> {
        let Some(node) = self.node_in_cluster() else {
            self.note_drained();
            return Continue(Some(self.window.sight.boot_id.clone()));
        };
        let participants =
            self.window.status.participants.iter().filter(|participant| wanted(participant));
        let (claims, drains): (Vec<_>, Vec<_>) =
            participants.map(|it| (claim_id(it), self.drain_of(it, since))).unzip();
        match self.outcome.take() {
            Some(Outcome::Secured { claims: covered, found }) => {
                self.take_in(&found.drain);
                if found.clear && claims.iter().all(|claim| covered.contains(claim)) {
                    self.note_drained();
                    return Continue(Some(found.boot_id.clone()));
                }
                self.window.status.message = describe(&found.drain);
                self.window.stalled = !found.clear;
            }
            Some(Outcome::Failed(cause)) => {
                (self.window.status.message, self.window.stalled) = (cause.clone(), true)
            }
            _ if self.window.status.message.is_empty() => {
                self.window.status.message = "draining the node".into()
            }
            _ => {}
        }

        let waits_for_pods = self
            .window
            .status
            .drain
            .as_ref()
            .is_some_and(|drain| !drain.waiting_for_completion.is_empty());
        let longest = drains
            .iter()
            .map(timeout)
            .try_fold(Duration::ZERO, |longest, each| Some(longest.max(each?)));
        if let Some(allowed) = longest.filter(|_| !waits_for_pods && self.window.stalled) {
            let deadline =
                self.window.evicting_since.unwrap_or(since).max(self.facts.started) + allowed;
            self.window.status.deadline = Some(deadline.into());
            if self.facts.now >= deadline {
                let cause = format!(
                    "the drain took over {}: {}",
                    format_duration(allowed),
                    self.window.status.message
                );
                self.fail(Failed, cause);
                return Continue(None);
            }
        }
        let cordon = drains.iter().any(|drain| cordons(drain.mode()));
        self.paced(Step::Secure { node, cordon, drains, claims })
    }

    /// Noted early, since the claims may be gone by the time that the cordon is lifted.
    pub fn note_cordon(&mut self) {
        let mode = |claim: &ClaimSpec| claim.drain.as_ref().map(Drain::mode).unwrap_or_default();
        self.window.has_cordoned |= !matches!(self.window.status.phase(), Unspecified | Approved)
            && self.window.any_claim(|claim| cordons(mode(claim)))
            && self.node_in_cluster().is_some();
    }

    fn note_drained(&mut self) {
        self.window.status.participants.iter_mut().for_each(|it| it.drained = true);
    }

    fn take_in(&mut self, found: &DrainStatus) {
        let most = self.window.status.drain.as_ref().map_or(0, |before| before.eviction_pods);
        self.window.status.drain =
            Some(DrainStatus { eviction_pods: most.max(found.eviction_pods), ..found.clone() });
        if found.waiting_for_completion.is_empty() {
            self.window.evicting_since.get_or_insert(self.facts.now);
        }
    }

    fn drain_of(&self, participant: &Participant, since: SystemTime) -> Drain {
        let own = participant.spec.as_ref().and_then(|spec| spec.drain.clone());
        let mut drain = drain_under(own, self.window.spec.drain_options);
        // The DaemonSet pods that are there by now are successors.
        drain.evict_daemon_set_pods &= !participant.drained;
        drain.wait_for_pods.take_if(|wait| {
            participant.drained
                || duration(wait.timeout)
                    .is_some_and(|limit| !limit.is_zero() && self.facts.now >= since + limit)
        });
        drain
    }
}

fn cordons(mode: DrainMode) -> bool {
    matches!(mode, DrainMode::Unspecified | DrainMode::Evict | DrainMode::Cordon)
}

fn claim_id(participant: &Participant) -> String {
    participant
        .metadata
        .as_ref()
        .map(|claim| format!("{}/{}", claim.namespace, claim.name))
        .unwrap_or_default()
}

/// `None` is never.
fn timeout(drain: &Drain) -> Option<Duration> {
    Some(
        duration(drain.options.and_then(|options| options.timeout))
            .unwrap_or(DEFAULT_DRAIN_TIMEOUT),
    )
    .filter(|it| !it.is_zero())
}

fn describe(drain: &DrainStatus) -> String {
    let first =
        |pods: &[String]| pods.iter().take(3).map(String::as_str).collect::<Vec<_>>().join(", ");
    match (&drain.blockers[..], &drain.waiting_for_completion[..], drain.remaining_pods) {
        ([_, ..], ..) => drain.blockers.join("; "),
        (_, [_, ..], _) => {
            format!("waiting for pods to finish: {}", first(&drain.waiting_for_completion))
        }
        (_, _, 0) => "checking the cordon".into(),
        (_, _, remaining) => format!(
            "waiting for {remaining} evicted pods to go: {}",
            first(&drain.waiting_for_eviction)
        ),
    }
}

/// A claim's drain, with what its node's policies allow.
pub fn drain_under(claim: Option<Drain>, policy: Option<DrainOptions>) -> Drain {
    let drain = claim.unwrap_or_default();
    let (own, policy) = (drain.options.unwrap_or_default(), policy.unwrap_or_default());
    let options = Some(DrainOptions {
        force: own.force || policy.force,
        delete_empty_dir_data: own.delete_empty_dir_data || policy.delete_empty_dir_data,
        timeout: own.timeout.or(policy.timeout),
        grace_period: own.grace_period.or(policy.grace_period),
        skip_wait_for_delete: own.skip_wait_for_delete.or(policy.skip_wait_for_delete),
    });
    Drain { options, ..drain }
}
