//! When a rollout's status is written, and which events that calls for.

use std::collections::HashSet;

use rackwright_manifests::Spelling;
use rackwright_manifests::rackwright::RolloutStatus;
use rackwright_proto::rollout::v1::{self as api, HostPhase, Phase};

/// For one write. The status counts the rest.
const MOST_HOST_EVENTS: usize = 20;

#[derive(Debug, PartialEq)]
pub enum Write {
    Never,
    /// Only progress, which may be merged with more.
    Soon,
    /// The service or a user waits for it.
    Now,
}

pub fn urgency(recorded: &RolloutStatus, wanted: &RolloutStatus) -> Write {
    let gist = |it: &RolloutStatus| {
        (it.checkpoint, it.observed_generation, it.phase.clone(), it.order.clone())
    };
    // Either would erase releases that the service has yet to take up.
    let is_behind = wanted.phase.as_str().is_empty() || wanted.checkpoint < recorded.checkpoint;
    if is_behind || wanted == recorded {
        Write::Never
    } else if gist(wanted) == gist(recorded) {
        Write::Soon
    } else {
        Write::Now
    }
}

#[derive(Debug, PartialEq)]
pub struct Tiding {
    pub reason: &'static str,
    pub message: String,
    pub is_warning: bool,
}

/// What `status` tells that `recorded` did not.
pub fn tidings(recorded: &RolloutStatus, status: &api::RolloutStatus) -> Vec<Tiding> {
    let recorded = api::RolloutStatus::from(recorded);
    let phase = status.phase();
    let turn = ((phase, status.wave) != (recorded.phase(), recorded.wave)).then(|| Tiding {
        reason: phase.spelling(),
        message: status.message.clone(),
        is_warning: phase == Phase::Halted
            || phase == Phase::Blocked && !status.problems.is_empty(),
    });
    let known: HashSet<_> = failed(&recorded).map(|it| (&it.namespace, &it.name)).collect();
    let new = failed(status).filter(|it| !known.contains(&(&it.namespace, &it.name)));
    let failures = new.take(MOST_HOST_EVENTS).map(|host| Tiding {
        reason: "HostFailed",
        message: format!("{}/{}: {}", host.namespace, host.name, host.message),
        is_warning: true,
    });
    failures.chain(turn).collect()
}

fn failed(status: &api::RolloutStatus) -> impl Iterator<Item = &api::HostProgress> {
    status.hosts.iter().filter(|host| host.phase() == HostPhase::Failed)
}
