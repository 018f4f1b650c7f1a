//! The gateway's metrics.

use std::sync::LazyLock;

use prometheus::{HistogramVec, IntCounterVec, IntGauge, IntGaugeVec};
use rackwright_mesh::metrics::{counter, durations, gauge};

pub static LEADER: LazyLock<IntGauge> = LazyLock::new(|| {
    gauge("rackwright_gateway_leader", "1 while this gateway holds the Lease.", &[])
        .with_label_values::<&str>(&[])
});

pub static SYNCED: LazyLock<IntGaugeVec> = LazyLock::new(|| {
    gauge("rackwright_gateway_synced", "1 while a service has been sent everything.", &["service"])
});

pub static RECONCILES: LazyLock<HistogramVec> = LazyLock::new(|| {
    let help = "Time taken by each reconcile.";
    durations("rackwright_gateway_reconcile_seconds", help, &["kind", "result"])
});

pub static WRITES: LazyLock<IntCounterVec> = LazyLock::new(|| {
    counter("rackwright_gateway_writes_total", "Writes sent to the API server.", &["kind", "verb"])
});

pub static WATCH_FAILURES: LazyLock<IntCounterVec> = LazyLock::new(|| {
    counter("rackwright_gateway_watch_failures_total", "Failed lists and watches.", &["kind"])
});

pub fn count_write<K: kube::Resource<DynamicType = ()>>(verb: &str) {
    WRITES.with_label_values(&[&*K::kind(&()), verb]).inc();
}

/// Holds a gauge at 1 until it is dropped.
pub struct Raised(IntGauge);

impl Raised {
    pub fn new(gauge: IntGauge) -> Self {
        gauge.set(1);
        Self(gauge)
    }
}

impl Drop for Raised {
    fn drop(&mut self) {
        self.0.set(0);
    }
}
