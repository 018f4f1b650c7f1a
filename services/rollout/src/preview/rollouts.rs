//! The rollouts that a set of changes would begin or alter.

use std::collections::BTreeMap;

use futures::future::try_join_all;
use rackwright_proto::change::v1::Disruption;
use rackwright_proto::maintenance::v1::DrainMode;
use rackwright_proto::rollout::v1::{HostPlan, Rollout};
use rackwright_store::Key;
use tonic::Result;

use super::draft::{Draft, Entry};
use crate::State;
use crate::survey::{Outlook, Prospect, StandIns, outlook};

pub(super) struct Planned {
    pub name: String,
    pub outlook: Outlook,
}

/// Those that are sent, and the stored ones that a policy or release is held for.
pub(super) async fn look_ahead(state: &State, changes: &StandIns) -> Result<Vec<Planned>> {
    let mut rollouts = BTreeMap::new();
    for name in holders(changes) {
        if let Some(stored) = state.rollouts.get(&Key::new("", name)) {
            let (metadata, spec) = (stored.record.metadata.0.clone(), stored.record.spec.0.clone());
            let rollout = Rollout { metadata: Some(metadata), spec: Some(spec), status: None };
            rollouts.insert(name.to_owned(), rollout);
        }
    }
    for rollout in &changes.rollouts {
        rollouts.insert(rollout.metadata.clone().unwrap_or_default().name, rollout.clone());
    }
    try_join_all(rollouts.into_iter().map(|(name, rollout)| async move {
        Ok(Planned { name, outlook: outlook(state, &rollout, changes).await? })
    }))
    .await
}

/// The rollouts that the policies and releases name.
pub(super) fn holders(changes: &StandIns) -> impl Iterator<Item = &str> {
    let of_policies =
        changes.node_policies.iter().filter_map(|it| Some(&*it.spec.as_ref()?.rollout));
    let of_releases = changes.releases.iter().filter_map(|it| Some(&*it.spec.as_ref()?.rollout));
    of_policies.chain(of_releases).filter(|name| !name.is_empty())
}

impl Planned {
    pub fn add_to(self, draft: &mut Draft) {
        let Self { name, outlook: Outlook { mut survey, waves, pace } } = self;
        let soak = pace.soak.saturating_mul(waves.len() as u32);
        draft.soak = draft.soak.saturating_add(soak);
        for (wave, hosts) in waves {
            let prospects = hosts.iter().filter_map(|key| survey.hosts.remove(key));
            draft.entries.extend(prospects.map(|prospect| entry(&name, wave, prospect)));
        }
        for mut prospect in survey.hosts.into_values() {
            if !survey.problems.is_empty() && prospect.problems.is_empty() {
                // With a misspelt model or policy, no difference is no sign that it is as wanted.
                if !prospect.differs() {
                    continue;
                }
                prospect.problems.push(format!("rollout {name} is blocked as a whole"));
            }
            draft.entries.push(entry(&name, 0, prospect));
        }
        let named = |text| format!("rollout {name}: {text}");
        draft.summary.problems.extend(survey.problems.into_iter().map(named));
        draft.summary.notes.extend(survey.notes.into_iter().map(named));
    }
}

fn entry(rollout: &str, wave: u32, prospect: Prospect) -> Entry {
    let window = prospect.window(rollout);
    // An available host restarts without a window.
    let reboots = prospect.would_change() && prospect.disruption == Disruption::Reboot;
    let plan = HostPlan {
        target: Some(prospect.target),
        differences: prospect.differences,
        drains: window.as_ref().is_some_and(|it| {
            it.drain.as_ref().is_none_or(|drain| drain.mode() != DrainMode::Skip)
        }),
        reboots,
        rollout: rollout.into(),
        wave,
        problems: prospect.problems,
        notes: prospect.notes,
        ..HostPlan::default()
    };
    Entry { plan, window }
}
