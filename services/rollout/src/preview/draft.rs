//! A plan while it is being put together.

use std::collections::HashSet;
use std::time::Duration;

use rackwright_proto::maintenance::v1::WindowWish;
use rackwright_proto::rollout::v1::{HostPlan, PlanSummary};

#[derive(Default)]
pub(super) struct Draft {
    /// In the order in which they would be asked for. A host has one for what happens at once,
    /// and one for each rollout.
    pub entries: Vec<Entry>,
    /// The counts are filled in at the end.
    pub summary: PlanSummary,
    /// The soaks of all waves.
    pub soak: Duration,
}

#[derive(Default)]
pub(super) struct Entry {
    pub plan: HostPlan,
    pub window: Option<WindowWish>,
}

impl Draft {
    /// The hosts that would change or have a problem, in order.
    pub fn finish(self) -> (PlanSummary, Vec<HostPlan>) {
        let mut hosts = Vec::from_iter(self.entries.into_iter().map(|entry| entry.plan));
        let distinct = |is_counted: fn(&HostPlan) -> bool| {
            let targets = hosts.iter().filter(|it| is_counted(it)).map(|it| &it.target);
            targets.collect::<HashSet<_>>().len() as u32
        };
        let count = |is_counted: fn(&HostPlan) -> bool| {
            hosts.iter().filter(|it| is_counted(it)).count() as u32
        };
        let summary = PlanSummary {
            changed: distinct(|it| differs(it) && it.problems.is_empty()),
            unchanged: distinct(|_| true) - distinct(is_news),
            blocked: distinct(|it| !it.problems.is_empty()),
            wipes: distinct(|it| it.wipes),
            drains: count(|it| it.drains),
            reboots: count(|it| it.reboots),
            ..self.summary
        };
        hosts.retain(is_news);
        for wave in hosts.chunk_by_mut(share_a_wave) {
            wave.sort_by_key(|it| it.round);
        }
        hosts.sort_by_key(|it| !it.problems.is_empty());
        (summary, hosts)
    }
}

pub(super) fn share_a_wave(a: &HostPlan, b: &HostPlan) -> bool {
    (&a.rollout, a.wave) == (&b.rollout, b.wave)
}

fn differs(plan: &HostPlan) -> bool {
    !plan.differences.is_empty() || !plan.consequences.is_empty() || plan.reboots
}

/// Outside rollouts, a note with no difference says that the host could not be compared.
fn is_news(plan: &HostPlan) -> bool {
    differs(plan) || !plan.problems.is_empty() || plan.rollout.is_empty() && !plan.notes.is_empty()
}
