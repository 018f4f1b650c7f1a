//! The service's own metrics.

use std::collections::HashSet;
use std::ops::Bound::Unbounded;
use std::sync::LazyLock;
use std::time::Duration;

use prometheus::{IntCounterVec, IntGaugeVec};
use rackwright_mesh::metrics;
use rackwright_store::{Collection, Key};

use crate::record::{FirmwareRecord, Stage};
use crate::shares;

const COUNT_AT_MOST_EVERY: Duration = Duration::from_secs(1);

static UPDATES: LazyLock<IntCounterVec> = LazyLock::new(|| {
    metrics::counter(
        "rackwright_firmware_updates_total",
        "Firmware updates that have ended.",
        &["result"],
    )
});

static HOSTS: LazyLock<IntGaugeVec> = LazyLock::new(|| {
    metrics::gauge(
        "rackwright_firmware_hosts",
        "Hosts whose firmware needs attention.",
        &["condition"],
    )
});

static DRIFT: LazyLock<IntGaugeVec> = LazyLock::new(|| {
    metrics::gauge(
        "rackwright_bios_drifted_settings",
        "BIOS settings that are not as wanted. A host without any has no series.",
        &["namespace", "host"],
    )
});

pub fn note_stage(stage: Stage) {
    match stage {
        Stage::Done => UPDATES.with_label_values(&["verified"]).inc(),
        Stage::Failed => UPDATES.with_label_values(&["failed"]).inc(),
        _ => {}
    }
}

/// Each replica counts its own hosts.
pub async fn count(firmware: Collection<FirmwareRecord>) {
    let (mut changes, mut drifted) = (firmware.changes(), HashSet::<Key>::new());
    loop {
        let hosts = firmware.scan(Unbounded, usize::MAX, |it| {
            shares::is_ours(firmware.store(), &it.record.metadata)
        });
        let count = |condition, holds: fn(&FirmwareRecord) -> bool| {
            let count = hosts.iter().filter(|host| holds(&host.record)).count();
            HOSTS.with_label_values(&[condition]).set(count as i64);
        };
        count("drifted", |it| !it.shown.drift.is_empty());
        count("outdated", |it| it.shown.updates.change_detected);
        count("invalid", |it| {
            it.shown.settings.violations.len() + it.shown.updates.violations.len() > 0
        });
        count("failed", |it| it.failure().is_some());
        count("unreachable", |it| !it.shown.unreachable.is_empty());

        let mut mended = std::mem::take(&mut drifted);
        for host in hosts.into_iter().filter(|host| !host.record.shown.drift.is_empty()) {
            let settings = host.record.shown.drift.len() as i64;
            DRIFT.with_label_values(&[&host.key.namespace, &host.key.name]).set(settings);
            mended.remove(&host.key);
            drifted.insert(host.key.clone());
        }
        for Key { namespace, name } in mended {
            let _ = DRIFT.remove_label_values(&[namespace, name]);
        }
        tokio::time::sleep(COUNT_AT_MOST_EVERY).await;
        // Shares move without any record changing.
        if firmware.store().leases().is_none() && changes.changed().await.is_err() {
            return;
        }
    }
}
