//! What rollouts want, as it is stored, and how its status gets there from the host's record.

use std::ops::Bound::Unbounded;
use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, stream};
use rackwright_proto::change::v1::{AssignmentState, AssignmentStatus};
use rackwright_proto::firmware::v1::{AssignmentSpec, BiosIntentSpec, UpdateIntentSpec};
use rackwright_proto::meta::v1::Metadata;
use rackwright_rules as rules;
use rackwright_store::{Edit, Error, Key, Known, Proto, Record};
use serde::{Deserialize, Serialize};

use crate::State;
use crate::digest::digest;
use crate::peers::{AT_ONCE, HostSight, PAUSE_AFTER_FAILED_SAVE};

/// Lets the changes of a busy fleet share one pass.
const PAUSE_BETWEEN_PASSES: Duration = Duration::from_millis(20);

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct AssignmentRecord {
    pub metadata: Proto<Metadata>,
    pub spec: Proto<AssignmentSpec>,
    /// A digest of the UID and of what is wanted. Each gets its own tries.
    pub work_id: String,
    /// As it was sent when the assignment was new.
    pub may_have_begun: bool,
    pub status: Proto<AssignmentStatus>,
}

impl Record for AssignmentRecord {
    const KIND: &'static str = "firmware assignment";
}

rackwright_store::resources!(AssignmentRecord);

impl AssignmentRecord {
    pub fn following(current: Option<&Self>, metadata: Metadata, spec: AssignmentSpec) -> Self {
        let settings = spec.settings.iter().flat_map(|(name, value)| [name, value]);
        let updates =
            spec.updates.iter().flat_map(|it| [&it.component, &it.url, &it.checksum, &it.version]);
        let texts = [&metadata.uid, &spec.host_uid].into_iter().chain(settings).chain(updates);
        Self {
            work_id: digest(texts.map(String::as_str)),
            may_have_begun: current.map_or(spec.may_have_begun, |it| it.may_have_begun),
            status: current.map(|it| it.status.clone()).unwrap_or_default(),
            metadata: Proto(metadata),
            spec: Proto(spec),
        }
    }
}

/// The fields that no host could take, each with the cause.
pub fn violations(spec: &AssignmentSpec) -> Vec<(String, String)> {
    let settings = BiosIntentSpec { settings: spec.settings.clone() };
    let updates = UpdateIntentSpec { updates: spec.updates.clone(), ..Default::default() };
    let broken = [rules::check_bios_intent(&settings), rules::check_update_intent(&updates)];
    let unversioned = spec.updates.iter().enumerate().filter(|(_, it)| it.version.is_empty());
    let unversioned = unversioned
        .map(|(index, _)| (format!("spec.updates[{index}].version"), "is required".into()));
    broken.into_iter().flatten().map(|it| (it.field, it.message)).chain(unversioned).collect()
}

/// Why a host has no record.
pub fn absence(host: &Known<HostSight>) -> Option<&'static str> {
    match host {
        Known::Absent => Some("there is no such host"),
        Known::Present(host) if !host.has_bmc => Some("the host has no BMC"),
        _ => None,
    }
}

/// The plan saves its verdict with the work that it is about, so the two cannot disagree.
fn status_of(state: &State, key: &Key, assignment: &AssignmentRecord) -> AssignmentStatus {
    let observed_generation = assignment.metadata.generation;
    let stored = state.firmware.get(key);
    let planned = stored.as_ref().and_then(|it| it.record.assigned.as_ref());
    if let Some(planned) = planned.filter(|it| it.work_id == assignment.work_id) {
        return AssignmentStatus { observed_generation, ..planned.status.0.clone() };
    }
    let (host, last) = (state.hosts.get(key), &assignment.status.0);
    let cause = match host.present() {
        Some(it) if it.metadata.uid != assignment.spec.host_uid => {
            Some("another host now has this name")
        }
        Some(it) if it.paused => Some("the host is paused"),
        _ => absence(&host),
    };
    let (state, message) = match (last.state(), cause) {
        (AssignmentState::Done | AssignmentState::Failed, _)
            if last.observed_generation == observed_generation =>
        {
            return last.clone();
        }
        (AssignmentState::Working, Some(cause)) => (AssignmentState::Failed, cause),
        (_, Some(cause)) => (AssignmentState::Refused, cause),
        (_, None) => (AssignmentState::Unspecified, "waiting for the host and its own intents"),
    };
    let (state, message) = (state.into(), message.into());
    AssignmentStatus { observed_generation, state, message, ..AssignmentStatus::default() }
}

async fn publish(state: Arc<State>, key: Key) {
    let decide = |current: Option<&AssignmentRecord>| {
        Ok::<_, Error>(current.map_or(Edit::Keep, |current| {
            let status = Proto(status_of(&state, &key, current));
            Edit::Put(AssignmentRecord { status, ..current.clone() })
        }))
    };
    while let Err(error) = state.assignments.update(&key, decide).await {
        tracing::error!(host = %key, %error, "cannot save");
        tokio::time::sleep(PAUSE_AFTER_FAILED_SAVE).await;
    }
}

/// Keeps the status of each assignment current, which is what its watchers see.
pub async fn publish_statuses(state: Arc<State>) {
    let (mut records, mut assignments) = (state.firmware.changes(), state.assignments.changes());
    loop {
        let all = state.assignments.scan(Unbounded, usize::MAX, |_| true);
        let outdated: Vec<_> = all
            .into_iter()
            .filter(|it| state.has_host(&it.key))
            .filter(|it| *it.record.status != status_of(&state, &it.key, &it.record))
            .map(|it| publish(state.clone(), it.key.clone()))
            .collect();
        stream::iter(outdated).buffer_unordered(AT_ONCE).count().await;
        tokio::time::sleep(PAUSE_BETWEEN_PASSES).await;
        tokio::select! {
            Ok(()) = records.changed() => {}
            Ok(()) = assignments.changed() => {}
            () = state.hosts_changed.notified() => {}
        }
    }
}
