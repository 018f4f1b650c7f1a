//! The service's own metrics.

use std::collections::HashSet;
use std::ops::Bound::Unbounded;
use std::sync::LazyLock;
use std::time::Duration;

use prometheus::{IntCounterVec, IntGaugeVec};
use rackwright_mesh::metrics;
use rackwright_proto::rollout::v1::{Counts, HostPhase, Phase};
use rackwright_store::Collection;

use crate::record::RolloutRecord;

const COUNT_AT_MOST_EVERY: Duration = Duration::from_secs(1);

static ROLLOUTS: LazyLock<IntGaugeVec> =
    LazyLock::new(|| metrics::gauge("rackwright_rollouts", "Rollouts in each phase.", &["phase"]));

static HOSTS: LazyLock<IntGaugeVec> = LazyLock::new(|| {
    metrics::gauge("rackwright_rollout_hosts", "Hosts of each rollout.", &["rollout", "phase"])
});

static OUTCOMES: LazyLock<IntCounterVec> = LazyLock::new(|| {
    metrics::counter(
        "rackwright_rollout_outcomes_total",
        "Outcomes of the hosts that rollouts have released.",
        &["result"],
    )
});

pub fn note_outcome(phase: HostPhase) {
    OUTCOMES.with_label_values(&[format!("{phase:?}").to_lowercase()]).inc();
}

pub async fn count(rollouts: Collection<RolloutRecord>) {
    let (mut changes, mut shown) = (rollouts.changes(), HashSet::<String>::new());
    loop {
        let all = rollouts.scan(Unbounded, usize::MAX, |_| true);
        for phase in (1..).map_while(|number| Phase::try_from(number).ok()) {
            let count = all.iter().filter(|it| it.record.status.phase() == phase).count();
            ROLLOUTS.with_label_values(&[format!("{phase:?}").to_lowercase()]).set(count as i64);
        }
        let mut gone = std::mem::take(&mut shown);
        for rollout in all {
            let name = rollout.record.name();
            for (phase, count) in by_phase(rollout.record.status.counts.unwrap_or_default()) {
                HOSTS.with_label_values(&[name, phase]).set(count.into());
            }
            gone.remove(name);
            shown.insert(name.into());
        }
        for name in gone {
            for (phase, _) in by_phase(Counts::default()) {
                let _ = HOSTS.remove_label_values(&[name.as_str(), phase]);
            }
        }
        tokio::time::sleep(COUNT_AT_MOST_EVERY).await;
        if changes.changed().await.is_err() {
            return;
        }
    }
}

fn by_phase(counts: Counts) -> [(&'static str, u32); 7] {
    [
        ("pending", counts.pending),
        ("released", counts.released),
        ("working", counts.working),
        ("done", counts.done),
        ("skipped", counts.skipped),
        ("failed", counts.failed),
        ("blocked", counts.blocked),
    ]
}
