//! An OTLP collector that keeps what it is sent.

use std::net::Ipv4Addr;
use std::sync::{Arc, Mutex};

use opentelemetry_proto::tonic::collector::trace::v1::trace_service_server::{
    TraceService, TraceServiceServer,
};
use opentelemetry_proto::tonic::collector::trace::v1::{
    ExportTraceServiceRequest, ExportTraceServiceResponse,
};
use opentelemetry_proto::tonic::common::v1::any_value::Value;
use opentelemetry_proto::tonic::trace::v1::Span;
use tonic::transport::Server;
use tonic::transport::server::TcpIncoming;
use tonic::{Request, Response, Status};

#[derive(Clone)]
pub struct Collector {
    pub url: String,
    /// Each with the name of the process that sent it.
    spans: Arc<Mutex<Vec<(String, Span)>>>,
}

impl Collector {
    pub fn start() -> Self {
        let incoming = TcpIncoming::bind((Ipv4Addr::LOCALHOST, 0).into()).unwrap();
        let url = format!("http://{}", incoming.local_addr().unwrap());
        let collector = Self { url, spans: Arc::default() };
        let service = TraceServiceServer::new(collector.clone());
        tokio::spawn(Server::builder().serve_with_incoming(service, incoming));
        collector
    }

    /// For each span called `name`, the way to it from its earliest known ancestor, as `process:span`.
    pub fn paths_to(&self, name: &str) -> Vec<Vec<String>> {
        let spans = self.spans.lock().unwrap();
        let parent = |(_, child): &&(String, Span)| {
            spans.iter().find(|(_, span)| {
                span.trace_id == child.trace_id && span.span_id == child.parent_span_id
            })
        };
        let path = |leaf| {
            let upwards: Vec<_> = std::iter::successors(Some(leaf), parent).collect();
            upwards.iter().rev().map(|(process, span)| format!("{process}:{}", span.name)).collect()
        };
        spans.iter().filter(|(_, span)| span.name == name).map(path).collect()
    }
}

#[tonic::async_trait]
impl TraceService for Collector {
    async fn export(
        &self,
        request: Request<ExportTraceServiceRequest>,
    ) -> Result<Response<ExportTraceServiceResponse>, Status> {
        for batch in request.into_inner().resource_spans {
            let mut attributes = batch.resource.unwrap_or_default().attributes.into_iter();
            let name =
                attributes.find(|it| it.key == "service.name").and_then(|it| it.value?.value);
            let Some(Value::StringValue(process)) = name else { continue };
            let spans = batch.scope_spans.into_iter().flat_map(|scope| scope.spans);
            self.spans.lock().unwrap().extend(spans.map(|span| (process.clone(), span)));
        }
        Ok(Response::new(ExportTraceServiceResponse::default()))
    }
}
