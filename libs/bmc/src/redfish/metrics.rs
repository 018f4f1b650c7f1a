//! Request counts and durations, in the default Prometheus registry.

use std::sync::LazyLock;
use std::time::Duration;

use prometheus::{HistogramVec, IntCounterVec, register_histogram_vec, register_int_counter_vec};
use reqwest::{Method, StatusCode};

static REQUESTS: LazyLock<prometheus::Result<IntCounterVec>> = LazyLock::new(|| {
    register_int_counter_vec!(
        "rackwright_bmc_requests_total",
        "Redfish requests, by method and class of status.",
        &["method", "status"]
    )
});

static DURATIONS: LazyLock<prometheus::Result<HistogramVec>> = LazyLock::new(|| {
    register_histogram_vec!(
        "rackwright_bmc_request_duration_seconds",
        "Time from sending a Redfish request to the end of its reply.",
        &["method"],
        vec![0.01, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0]
    )
});

/// Counts one request. It has no `status` if no whole reply came.
pub fn record(method: &Method, status: Option<StatusCode>, duration: Duration) {
    let class = match status.map(|status| status.as_u16()) {
        None => "none",
        Some(..300) => "2xx",
        Some(300..400) => "3xx",
        Some(400..500) => "4xx",
        Some(500..) => "5xx",
    };
    if let (Ok(requests), Ok(durations)) = (&*REQUESTS, &*DURATIONS) {
        requests.with_label_values(&[method.as_str(), class]).inc();
        durations.with_label_values(&[method.as_str()]).observe(duration.as_secs_f64());
    }
}
