//! Logs on standard error, and traces over OTLP.

use std::io::{self, IsTerminal};

use anyhow::{Context, Result};
use opentelemetry::trace::TracerProvider;
use opentelemetry_otlp::{SpanExporter, WithExportConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::trace::SdkTracerProvider;
use tracing::{Level, Metadata};
use tracing_subscriber::filter::{Targets, filter_fn};
use tracing_subscriber::prelude::*;

#[derive(Clone, Debug, clap::Args)]
pub struct TelemetryOptions {
    /// What to log, such as "warn,rackwright_inventory=debug"
    #[arg(
        long,
        env = "RACKWRIGHT_LOG",
        value_name = "FILTER",
        default_value = "warn,rackwright=info"
    )]
    pub log: Targets,

    /// How to write logs
    #[arg(long, env = "RACKWRIGHT_LOG_FORMAT", value_enum, default_value_t = LogFormat::Text)]
    pub log_format: LogFormat,

    /// Send traces to this OTLP/gRPC collector, such as http://127.0.0.1:4317
    #[arg(long, env = "RACKWRIGHT_OTLP_ENDPOINT", value_name = "URL")]
    pub otlp_endpoint: Option<String>,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

/// Holds traces that have not been sent yet.
pub struct Telemetry(Option<SdkTracerProvider>);

impl Telemetry {
    /// Sets up the process's logs and traces. Call it once, inside the runtime.
    pub fn start(part: &str, options: &TelemetryOptions) -> Result<Self> {
        let provider = options
            .otlp_endpoint
            .as_deref()
            .map(|endpoint| exporter(part, endpoint))
            .transpose()?;
        let traces = provider.as_ref().map(|provider| {
            tracing_opentelemetry::layer()
                .with_tracer(provider.tracer("rackwright"))
                .with_filter(traced())
        });
        let logs = tracing_subscriber::fmt::layer()
            .with_writer(io::stderr)
            .with_ansi(io::stderr().is_terminal());
        let logs = match options.log_format {
            LogFormat::Text => logs.boxed(),
            LogFormat::Json => logs.json().boxed(),
        };
        // Spans are for traces. Logs name their subject themselves, and skip the cost of formatting spans.
        let wanted = options.log.clone();
        let is_logged =
            move |it: &Metadata<'_>| it.is_event() && wanted.would_enable(it.target(), it.level());
        let logs = logs.with_filter(filter_fn(is_logged.clone()));
        // A layer's own filter only hides a span from it. This one keeps the span from being made.
        let is_traced = traces.is_some().then(traced);
        let is_used = filter_fn(move |it| {
            is_logged(it)
                || is_traced.as_ref().is_some_and(|all| all.would_enable(it.target(), it.level()))
        });
        tracing_subscriber::registry().with(logs).with(traces).with(is_used).try_init()?;
        Ok(Self(provider))
    }

    /// Sends the remaining traces.
    pub async fn finish(self) {
        if let Some(provider) = self.0
            && let Ok(Err(error)) = tokio::task::spawn_blocking(move || provider.shutdown()).await
        {
            tracing::warn!(%error, "the last traces were not sent");
        }
    }
}

fn traced() -> Targets {
    Targets::new().with_target("rackwright", Level::INFO)
}

fn exporter(part: &str, endpoint: &str) -> Result<SdkTracerProvider> {
    let exporter = SpanExporter::builder()
        .with_tonic()
        .with_endpoint(endpoint)
        .build()
        .with_context(|| format!("cannot send traces to {endpoint}"))?;
    let resource = Resource::builder().with_service_name(format!("rackwright-{part}")).build();
    Ok(SdkTracerProvider::builder().with_resource(resource).with_batch_exporter(exporter).build())
}
