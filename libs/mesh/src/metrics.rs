//! Prometheus metrics and the liveness probe, over plain HTTP.

use std::net::SocketAddr;

use anyhow::{Context, Result};
use axum::Router;
use axum::routing::get;
use http::{StatusCode, header};
use prometheus::core::Collector;
use prometheus::{
    HistogramOpts, HistogramVec, IntCounterVec, IntGaugeVec, Opts, TEXT_FORMAT, TextEncoder,
};
use tokio::net::TcpListener;

use crate::Tasks;

pub fn counter(name: &str, help: &str, labels: &[&str]) -> IntCounterVec {
    register(IntCounterVec::new(Opts::new(name, help), labels))
}

pub fn gauge(name: &str, help: &str, labels: &[&str]) -> IntGaugeVec {
    register(IntGaugeVec::new(Opts::new(name, help), labels))
}

/// A histogram of seconds, from a millisecond to a few minutes.
pub fn durations(name: &str, help: &str, labels: &[&str]) -> HistogramVec {
    let buckets = (0..10).map(|power| 0.001 * 4_f64.powi(power)).collect();
    register(HistogramVec::new(HistogramOpts::new(name, help).buckets(buckets), labels))
}

fn register<T: Collector + Clone + 'static>(metric: prometheus::Result<T>) -> T {
    metric
        .and_then(|metric| prometheus::register(Box::new(metric.clone())).map(|()| metric))
        .expect("each metric has a valid, constant name and is made once")
}

/// Serves `/metrics` and `/healthz`, and returns the address taken. Start it last: from then on
/// the process counts as ready.
pub async fn serve(address: SocketAddr, tasks: &Tasks) -> Result<SocketAddr> {
    let listener =
        TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}"))?;
    let address = listener.local_addr()?;
    let router = Router::new().route("/healthz", get(async || "ok\n")).route(
        "/metrics",
        get(async || {
            TextEncoder::new()
                .encode_to_string(&prometheus::gather())
                .map(|text| ([(header::CONTENT_TYPE, TEXT_FORMAT)], text))
                .map_err(|error| (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))
        }),
    );
    let server =
        axum::serve(listener, router).with_graceful_shutdown(tasks.stop_token().cancelled_owned());
    tasks.spawn("the metrics server", async move { Ok(server.await?) });
    Ok(address)
}
