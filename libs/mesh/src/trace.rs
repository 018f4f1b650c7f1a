//! Trace context across calls and queues.

use http::{HeaderMap, HeaderName, HeaderValue};
use opentelemetry::propagation::{Extractor, Injector, TextMapPropagator};
use opentelemetry::trace::{SpanContext, TraceContextExt};
use opentelemetry_sdk::propagation::TraceContextPropagator;
use tracing::Span;
use tracing_opentelemetry::OpenTelemetrySpanExt;

/// A span that later work can continue, without holding that span open.
#[derive(Clone, Debug, Default)]
pub struct TraceParent(Option<SpanContext>);

impl TraceParent {
    pub fn current() -> Self {
        Self::of(&Span::current().context())
    }

    /// Makes `span`, which must not have been entered yet, a child of this one.
    pub fn adopt(&self, span: &Span) {
        if let Some(context) = self.context() {
            // This fails only when traces are not being exported.
            let _ = span.set_parent(context);
        }
    }

    pub(crate) fn from_headers(headers: &HeaderMap) -> Self {
        Self::of(&TraceContextPropagator::new().extract(&Headers(headers)))
    }

    pub(crate) fn write_to(&self, headers: &mut HeaderMap) {
        if let Some(context) = self.context() {
            TraceContextPropagator::new().inject_context(&context, &mut Headers(headers));
        }
    }

    fn of(context: &opentelemetry::Context) -> Self {
        Self(Some(context.span().span_context().clone()).filter(SpanContext::is_valid))
    }

    fn context(&self) -> Option<opentelemetry::Context> {
        self.0.clone().map(|span| opentelemetry::Context::new().with_remote_span_context(span))
    }
}

struct Headers<T>(T);

impl Extractor for Headers<&HeaderMap> {
    fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key)?.to_str().ok()
    }

    fn keys(&self) -> Vec<&str> {
        self.0.keys().map(HeaderName::as_str).collect()
    }
}

impl Injector for Headers<&mut HeaderMap> {
    fn set(&mut self, key: &str, value: String) {
        if let (Ok(name), Ok(value)) = (HeaderName::try_from(key), HeaderValue::try_from(value)) {
            self.0.insert(name, value);
        }
    }
}
