//! The service's own metrics.

use std::sync::LazyLock;

use prometheus::{IntCounter, IntCounterVec, IntGauge};
use rackwright_mesh::metrics::{counter, gauge};

const NO_LABELS: &[&str] = &[];

pub static REQUESTS: LazyLock<IntCounterVec> = LazyLock::new(|| {
    counter("rackwright_image_http_requests_total", "Requests for images.", &["kind", "code"])
});

pub static SENT_BYTES: LazyLock<IntCounterVec> = LazyLock::new(|| {
    counter("rackwright_image_sent_bytes_total", "Bytes sent to BMCs and agents.", &["kind"])
});

pub static FETCHES: LazyLock<IntCounterVec> = LazyLock::new(|| {
    counter("rackwright_image_fetches_total", "Attempts to obtain an OS image.", &["result"])
});

pub static DOWNLOADED_BYTES: LazyLock<IntCounter> = LazyLock::new(|| {
    counter("rackwright_image_downloaded_bytes_total", "Bytes of OS images received.", NO_LABELS)
        .with_label_values(NO_LABELS)
});

pub static EVICTIONS: LazyLock<IntCounter> = LazyLock::new(|| {
    counter("rackwright_image_evictions_total", "OS images removed to make room.", NO_LABELS)
        .with_label_values(NO_LABELS)
});

pub static CACHE_BYTES: LazyLock<IntGauge> = LazyLock::new(|| {
    gauge("rackwright_image_cache_bytes", "The size of all cached OS images.", NO_LABELS)
        .with_label_values(NO_LABELS)
});
