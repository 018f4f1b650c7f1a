//! Assignments: a rollout's word that a node's drivers may be replaced.
//!
//! ```text
//! assignment -> hold_on -> the release's roll -> its answers -> plan, confirm -> status
//! ```

mod confirm;
#[cfg(test)]
mod faults;
mod plan;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::SystemTime;

use rackwright_proto::change::v1::{AssignmentState, AssignmentStatus};
use rackwright_proto::chart::v1::AssignmentSpec;
use rackwright_proto::meta::v1::Metadata;
use rackwright_store::reconcile::{Controller, Plan};
use rackwright_store::{Key, Proto, Record, resources};
use serde::{Deserialize, Serialize};

use self::plan::{Confirmation, Facts, Sighting};
use crate::record::ReleaseRecord;
use crate::roll::{Hold, Permit};
use crate::{NO_CLUSTER, State};

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct AssignmentRecord {
    pub metadata: Proto<Metadata>,
    pub spec: Proto<AssignmentSpec>,
    pub status: Proto<AssignmentStatus>,
    pub course: Course,
}

/// What has happened since the spec last changed.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Course {
    has_claimed: bool,
    has_begun: bool,
    ailing_since: Option<SystemTime>,
}

resources!(AssignmentRecord);

impl Record for AssignmentRecord {
    const KIND: &'static str = "assignment";

    fn terms(&self) -> Vec<String> {
        self.spec.releases.iter().map(|it| it.name.clone()).collect()
    }
}

impl AssignmentRecord {
    fn id(&self) -> String {
        format!("{}/{}", self.metadata.uid, self.metadata.generation)
    }

    fn has_failed(&self) -> bool {
        self.status.state() == AssignmentState::Failed
    }

    /// `None` unless it releases its node to the release as that is applied now.
    fn permit_for(&self, release: &ReleaseRecord) -> Option<Permit> {
        let held = self.spec.releases.iter().find(|it| it.name == release.metadata.name)?;
        let permit = Permit { assignment: self.id(), has_claimed: self.course.has_claimed };
        (held.digest == release.digest && !self.has_failed()).then_some(permit)
    }
}

/// `None` for a release that is not held.
pub fn hold_on(release: &ReleaseRecord, state: &State) -> Option<Hold> {
    let rollout = Some(&release.spec.rollout).filter(|it| !it.is_empty())?.clone();
    let name = &release.metadata.name;
    let permit = |it: &AssignmentRecord| {
        // Its own record is newer here than in the store.
        let permit = it.permit_for(release)?;
        let fits_all = it.spec.releases.iter().all(|held| {
            let stored = state.releases.get(&Key::new("", &held.name));
            stored.is_some_and(|stored| plan::objection(it, held, &stored.record).is_none())
        });
        fits_all.then(|| (it.metadata.name.clone(), permit))
    };
    let permits = state.assignments.find(name).iter().filter_map(|it| permit(&it.record)).collect();
    Some(Hold { rollout, permits })
}

pub struct AssignmentController(pub Arc<State>);

impl Controller for AssignmentController {
    type Record = AssignmentRecord;
    type Step = Sighting;
    type Outcome = ();
    type Memory = Option<Confirmation>;

    fn plan(
        &self,
        assignment: &AssignmentRecord,
        confirmation: &Option<Confirmation>,
        _: Option<&()>,
        now: SystemTime,
    ) -> Plan<AssignmentRecord, Sighting> {
        let state = &*self.0;
        let names = assignment.spec.releases.iter().map(|it| Key::new("", &it.name));
        let releases: Vec<_> = names.filter_map(|it| state.releases.get(&it)).collect();
        let facts = Facts {
            now,
            releases: releases.iter().map(|it| &it.record).collect(),
            knows_all_releases: state.is_synced.load(Ordering::Relaxed),
            has_cluster: state.tools.is_some(),
            confirmation: confirmation.as_ref(),
            timeout: state.options.chart_wait_timeout,
        };
        let mut record = assignment.clone();
        let next = plan::plan(&mut record, &facts);
        Plan { record, next }
    }

    async fn execute(
        &self,
        assignment: &AssignmentRecord,
        sighting: &Sighting,
        confirmation: &mut Option<Confirmation>,
    ) {
        let result = match &self.0.tools {
            Some(tools) => {
                confirm::confirm(&tools.client, &assignment.metadata.name, sighting).await
            }
            None => Err(NO_CLUSTER.into()),
        };
        let (sighting, at) = (sighting.clone(), SystemTime::now());
        *confirmation = Some(Confirmation { sighting, at, result });
    }

    fn name(_: &Sighting) -> &'static str {
        "confirm"
    }
}
