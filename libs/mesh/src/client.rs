//! Calling gRPC, with deadlines, retries and trace context.

use std::net::IpAddr;
use std::task::{Context, Poll};
use std::time::Duration;

use anyhow::{Context as _, Result, ensure};
use futures::future::BoxFuture;
use http::{HeaderValue, Request, Response, Uri};
use http_body_util::{BodyExt, Full};
use tonic::body::Body;
use tonic::transport::{self, Endpoint};
use tonic::{Code, Status};
use tower::{Service, ServiceExt};
use tracing::Instrument;

use crate::{Role, Security, TraceParent};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const KEEPALIVE: Duration = Duration::from_secs(20);
/// For calls that set none. Watches have no deadline.
const DEFAULT_DEADLINE: HeaderValue = HeaderValue::from_static("30S");
/// Long enough to ride out a restart of the server.
const RETRY_PAUSES_MS: [u64; 4] = [50, 200, 500, 1000];

/// A connection to a service, for any generated client. It connects on first use, and again after a loss.
///
/// Every method of the API is safe to repeat, so a call that finds the server unavailable is sent again.
#[derive(Clone, Debug)]
pub struct Channel(transport::Channel);

/// Prepares calls to `service` at `address`, which is `HOST:PORT`.
pub fn connect(address: &str, service: Role, security: &Security) -> Result<Channel> {
    let uri = format!("{}://{address}", security.scheme())
        .parse::<Uri>()
        .ok()
        .filter(|uri| uri.port().is_some() && uri.path() == "/")
        .with_context(|| format!("the server address {address:?} is not HOST:PORT"))?;
    let host = uri.host().unwrap_or_default().trim_matches(['[', ']']);
    let loopback = host == "localhost" || host.parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback());

    let mut endpoint =
        Endpoint::from(uri).connect_timeout(CONNECT_TIMEOUT).http2_keep_alive_interval(KEEPALIVE);
    match security.identity() {
        Some(identity) => endpoint = endpoint.tls_config(identity.as_client_of(service))?,
        None => ensure!(
            loopback,
            "--insecure reaches loopback only, and {address} is not a loopback address"
        ),
    }
    Ok(Channel(endpoint.connect_lazy()))
}

impl Service<Request<Body>> for Channel {
    type Response = Response<Body>;
    type Error = Status;
    type Future = BoxFuture<'static, Result<Response<Body>, Status>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Status>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<Body>) -> Self::Future {
        let name = request.uri().path().trim_start_matches('/');
        let span = tracing::info_span!(
            "grpc",
            otel.name = name,
            otel.kind = "client",
            rpc.system = "grpc"
        );
        Box::pin(send(self.0.clone(), request).instrument(span))
    }
}

async fn send(
    channel: transport::Channel,
    request: Request<Body>,
) -> Result<Response<Body>, Status> {
    let (mut head, body) = request.into_parts();
    TraceParent::current().write_to(&mut head.headers);
    if !head.uri.path().contains("/Watch") {
        head.headers.entry("grpc-timeout").or_insert(DEFAULT_DEADLINE);
    }
    // No method waits for a reply before its request is whole, so the body can be kept and repeated.
    let message = body.collect().await?.to_bytes();

    let mut pauses = RETRY_PAUSES_MS.into_iter();
    loop {
        let attempt = Request::from_parts(head.clone(), Body::new(Full::new(message.clone())));
        let reply = channel.clone().oneshot(attempt).await.map_err(transport_status);
        let code = match &reply {
            Ok(response) => Status::from_header_map(response.headers()).map(|status| status.code()),
            Err(status) => Some(status.code()),
        };
        match pauses.next() {
            Some(pause) if code == Some(Code::Unavailable) => {
                tokio::time::sleep(Duration::from_millis(fastrand::u64(pause / 2..=pause))).await;
            }
            _ => return reply,
        }
    }
}

/// tonic reports a missed deadline as CANCELLED and a broken connection under several codes.
fn transport_status(error: transport::Error) -> Status {
    let status = Status::from_error(error.into());
    let cause = crate::status::describe(&status);
    if cause.contains(&tonic::TimeoutExpired(()).to_string()) {
        Status::deadline_exceeded("the server did not answer in time")
    } else {
        Status::unavailable(cause)
    }
}
