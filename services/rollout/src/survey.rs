//! What a rollout would do to each of its hosts.
//!
//! A rollout releases its waves by a survey, and a plan prints one, so a rollout does what its plan
//! said. Nothing here changes anything.

mod forecasts;
pub mod selection;
pub mod waves;

use std::collections::BTreeMap;

use rackwright_proto::change::v1::{Difference, Disruption, Forecast};
use rackwright_proto::maintenance::v1::{Drain, DrainMode, Target, WindowWish};
use rackwright_proto::owner_for_rollout;
use rackwright_proto::rollout::v1::{HostPhase, PreviewPlanRequest, Rollout};
use rackwright_rules::sriov::POOL_GROUP;
use rackwright_store::{Key, Proto};
use tonic::Result;

pub use self::forecasts::{CHART_DEADLINE, gather, list_units};
use crate::pace::Pace;
use crate::record::{Member, Part, RolloutRecord, Scope};
use crate::{State, target};

/// Resources that take the place of the stored ones.
pub type StandIns = PreviewPlanRequest;

#[derive(Clone, Debug, Default)]
pub struct Survey {
    /// Every host that it selects.
    pub hosts: BTreeMap<Key, Prospect>,
    /// The hosts that wait for their release, in the order that lets most windows be open at once.
    pub queue: Vec<Key>,
    /// What is wrong with it as a whole. While there is anything, no host is released.
    pub problems: Vec<String>,
    pub notes: Vec<String>,
}

/// What a rollout would do to one host.
#[derive(Clone, Debug, Default)]
pub struct Prospect {
    /// The host and its node.
    pub target: Target,
    pub scope: Scope,
    pub differences: Vec<Difference>,
    /// The most that any part needs. It is a reboot too where the spec asks for one that is due.
    pub disruption: Disruption,
    /// The owners of the claims that would share its window, the rollout aside.
    pub owners: Vec<String>,
    /// Why it would not be changed.
    pub problems: Vec<String>,
    pub notes: Vec<String>,
    /// The canary selector matches it.
    pub volunteers: bool,
    /// It is up, and has neither an error nor a warning.
    pub healthy: bool,
}

impl Prospect {
    pub fn take_in(&mut self, part: Part, forecast: Forecast) {
        let (scope, disruption) = (&mut self.scope, forecast.disruption());
        if !forecast.differences.is_empty() {
            scope.immediate |= !scope.installed || disruption == Disruption::Unspecified;
            if !scope.parts.contains(&part) {
                scope.parts.push(part);
            }
            self.disruption = self.disruption.max(disruption);
            self.owners.extend(Some(forecast.claim_owner).filter(|owner| !owner.is_empty()));
        }
        self.differences.extend(forecast.differences);
        self.problems.extend(forecast.problems);
        self.notes.extend(forecast.notes);
    }

    pub fn differs(&self) -> bool {
        !self.differences.is_empty() || self.disruption == Disruption::Reboot
    }

    pub fn would_change(&self) -> bool {
        self.differs() && self.problems.is_empty()
    }

    /// The window that `rollout` would ask for, if the change needs one.
    pub fn window(&self, rollout: &str) -> Option<WindowWish> {
        let disrupts = self.disruption != Disruption::Unspecified || !self.owners.is_empty();
        (self.would_change() && self.scope.installed && disrupts).then(|| WindowWish {
            target: Some(self.target.clone()),
            drain: drain(&self.scope),
            reboot: self.disruption == Disruption::Reboot,
            pool_groups: Vec::from_iter(
                self.owners.iter().any(|it| it == "network").then(|| POOL_GROUP.into()),
            ),
            owners: self.owners.iter().cloned().chain([owner_for_rollout(rollout)]).collect(),
        })
    }
}

/// Every pod, if there is a cluster to take them from.
pub fn drain(scope: &Scope) -> Option<Drain> {
    (!scope.drains).then(|| Drain { mode: DrainMode::Skip.into(), ..Drain::default() })
}

/// A survey of a rollout that has not been applied.
pub struct Outlook {
    pub survey: Survey,
    /// The hosts that would change, under the number of their wave. Empty while it has problems.
    pub waves: BTreeMap<u32, Vec<Key>>,
    pub pace: Pace,
}

/// What would happen if `rollout` and `stand_ins` were applied. What a stored rollout of that name
/// has done already is not done again.
pub async fn outlook(state: &State, rollout: &Rollout, stand_ins: &StandIns) -> Result<Outlook> {
    let (record, spec) = (as_applied(state, rollout, stand_ins), rollout.spec.as_ref());
    let (name, pace) = (record.name(), Pace::of(&record.spec));
    let violations = rackwright_rules::check_rollout(&record.spec).into_iter();
    let unreadable = spec.map(|it| it.unreadable.clone()).filter(|it| !it.is_empty());
    let problems: Vec<_> =
        unreadable.into_iter().chain(violations.map(|it| it.to_string())).collect();
    let mut survey = if problems.is_empty() {
        survey(state, &record, stand_ins).await?
    } else {
        Survey { problems, ..Survey::default() }
    };

    let stopped = if record.is_aborted() {
        Some("it is aborted")
    } else {
        (!record.is_live()).then_some("it is completed; `rackwright rollout resume` goes on")
    };
    for (key, prospect) in survey.hosts.iter_mut().filter(|(_, it)| it.would_change()) {
        let settled = record.hosts.get(key).filter(|member| member.is_settled());
        let cause = settled.map(|it| match it.phase() {
            HostPhase::Done | HostPhase::Skipped => "it has had its turn",
            _ => &it.progress.message,
        });
        let left = |cause| format!("rollout {name} leaves the host as it is: {cause}");
        prospect.problems.extend(cause.or(stopped).map(left));
    }
    if record.is_paused() {
        survey.notes.push("it is paused, and releases no host until it is resumed".into());
    }
    let halt = record.halt(&pace);
    survey.notes.extend(halt.map(|cause| format!("it is halted: {cause}")));

    let mut waves = BTreeMap::<u32, Vec<Key>>::new();
    if survey.problems.is_empty() && stopped.is_none() {
        let changes = |key| survey.hosts.get(key).is_some_and(Prospect::would_change);
        let current = |member: &Member| member.is_under_way() && member.progress.wave > 0;
        for (key, member) in record.hosts.iter().filter(|(key, it)| current(it) && changes(*key)) {
            waves.entry(member.progress.wave).or_default().push(key.clone());
        }
        for (number, hosts) in waves::to_come(&record, &survey, &pace) {
            waves.entry(number).or_default().extend(hosts);
        }
    }
    Ok(Outlook { survey, waves, pace })
}

fn as_applied(state: &State, rollout: &Rollout, stand_ins: &StandIns) -> RolloutRecord {
    let metadata = rollout.metadata.clone().unwrap_or_default();
    let spec = Proto(rollout.spec.clone().unwrap_or_default());
    let Some(stored) = state.rollouts.get(&Key::new("", &metadata.name)) else {
        return RolloutRecord { metadata: Proto(metadata), spec, ..RolloutRecord::default() };
    };
    let mut record = RolloutRecord { spec, ..stored.record.clone() };
    if record.spec != stored.record.spec {
        record.status.end_time = None;
    }
    if !target::is_for(&record.spec, &record.status.target)
        || record.spec.sriov_policies != stored.record.spec.sriov_policies
        || record.spec.charts != stored.record.spec.charts
        || selection::changes_held(state, &record.spec, stand_ins)
    {
        record.begin_again();
    }
    record
}

pub async fn survey(state: &State, record: &RolloutRecord, stand_ins: &StandIns) -> Result<Survey> {
    let mut survey = selection::look(state, record, stand_ins).await?;
    forecasts::add(state, record, stand_ins, &mut survey).await?;
    let (placed, mut new) = waiting(record, &survey);
    if survey.problems.is_empty() {
        new = forecasts::spread(state, record.name(), stand_ins, &survey, new).await?;
    }
    survey.queue = [placed, new].concat();
    Ok(survey)
}

/// The hosts that wait for their release: those that have their places, in order, and the others.
pub fn waiting(record: &RolloutRecord, survey: &Survey) -> (Vec<Key>, Vec<Key>) {
    // A job for an earlier target gives its host back, so that host waits like any other.
    let is_taken = |it: &Member| it.is_settled() || it.is_under_way() && it.progress.wave > 0;
    let (mut placed, mut new) = (Vec::new(), Vec::new());
    for (key, _) in survey.hosts.iter().filter(|(_, it)| it.would_change()) {
        match record.hosts.get(key) {
            Some(member) if is_taken(member) => {}
            Some(Member { place: Some(place), .. }) => placed.push((*place, key.clone())),
            _ => new.push(key.clone()),
        }
    }
    placed.sort();
    (placed.into_iter().map(|(_, key)| key).collect(), new)
}
