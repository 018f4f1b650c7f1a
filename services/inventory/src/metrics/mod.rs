//! The service's own metrics, and Metal3's.

mod metal3;
mod per_host;

use std::collections::HashMap;
use std::ops::Bound::Unbounded;
use std::sync::LazyLock;
use std::time::Duration;

use prometheus::{IntCounterVec, IntGaugeVec};
use rackwright_mesh::metrics;
use rackwright_store::{Collection, Share};

pub use metal3::{forget_host, note_change, note_reconcile};

use crate::record::HostRecord;
use crate::shares;

const COUNT_EVERY: Duration = Duration::from_secs(5);

pub static EVENTS: LazyLock<IntCounterVec> = LazyLock::new(|| {
    metrics::counter(
        "rackwright_host_events_total",
        "Events of hosts, failures included.",
        &["reason"],
    )
});

pub static BMC_EVENTS: LazyLock<IntCounterVec> = LazyLock::new(|| {
    metrics::counter(
        "rackwright_bmc_events_total",
        "Requests to the event listener, by the HTTP status of their answer.",
        &["code"],
    )
});

static HOSTS: LazyLock<IntGaugeVec> = LazyLock::new(|| {
    metrics::gauge("rackwright_hosts", "Hosts in each state.", &["state", "status"])
});

pub static UNSERVED: LazyLock<IntGaugeVec> = LazyLock::new(|| {
    metrics::gauge("rackwright_unserved_hosts", "Hosts whose site has no replica.", &["site"])
});

/// Each host is counted by one replica: its owner, or else the lead.
pub async fn count_hosts(hosts: Collection<HostRecord>) {
    metal3::register();
    let mut counts = HashMap::<_, i64>::new();
    loop {
        // Combinations that have emptied stay, as zero.
        counts.values_mut().for_each(|count| *count = 0);
        let leads = hosts.store().holds(&Share::lead());
        let is_counted =
            |host: &HostRecord| leads && host.inbox.unserved || shares::is_ours(&hosts, host);
        for host in hosts.scan(Unbounded, usize::MAX, |it| is_counted(&it.record)) {
            *counts
                .entry((host.record.status.state(), host.record.status.operational_status()))
                .or_default() += 1;
        }
        for ((state, status), count) in &counts {
            let state = state.as_str_name().trim_start_matches("HOST_STATE_").to_lowercase();
            let status =
                status.as_str_name().trim_start_matches("OPERATIONAL_STATUS_").to_lowercase();
            HOSTS.with_label_values(&[state, status]).set(*count);
        }
        tokio::time::sleep(COUNT_EVERY).await;
    }
}
