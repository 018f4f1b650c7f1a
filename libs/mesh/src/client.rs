//! Calling gRPC, with deadlines, retries, failover and trace context.

use std::fmt;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use anyhow::Result;
use futures::future::BoxFuture;
use http::{HeaderValue, Request, Response};
use http_body_util::{BodyExt, Full};
use tokio::time::{sleep, timeout};
use tonic::body::Body;
use tonic::{Code, Status, transport};
use tower::{Service, ServiceExt};
use tracing::Instrument;

use crate::addresses::{Addresses, system_lookup};
use crate::balance::Balancer;
use crate::dial::Dialer;
use crate::{Role, Security, TraceParent};

/// For calls that set none. Watches have no deadline.
const DEFAULT_DEADLINE: HeaderValue = HeaderValue::from_static("30S");
/// Long enough to ride out a restart of the server.
const RETRY_PAUSES_MS: [u64; 4] = [50, 200, 500, 1000];
/// Long enough for a standby to take the lead. No call is repeated later than this for want of a
/// connection.
const TAKEOVER: Duration = Duration::from_secs(8);
const TAKEOVER_PAUSE_MS: u64 = 400;

/// The way to a service, for any generated client. It connects on first use, and again after a loss.
///
/// Every method of the API is safe to repeat, so a call that finds the server unavailable is sent
/// again, to another replica if there is one.
#[derive(Clone)]
pub struct Channel(Arc<Balancer>);

/// Prepares calls to `service` at `address`: `HOST:PORT`, or several with commas between them.
pub fn connect(address: &str, service: Role, security: &Security) -> Result<Channel> {
    Channel::new(Addresses::parse(address, system_lookup())?, service, security)
}

impl Channel {
    pub(crate) fn new(addresses: Addresses, service: Role, security: &Security) -> Result<Self> {
        if matches!(security, Security::Plaintext) {
            addresses.require_loopback()?;
        }
        Ok(Self(Balancer::new(Dialer { addresses, service, security: security.clone() })))
    }
}

impl fmt::Debug for Channel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Channel").finish_non_exhaustive()
    }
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

async fn send(balancer: Arc<Balancer>, request: Request<Body>) -> Result<Response<Body>, Status> {
    let (mut head, body) = request.into_parts();
    TraceParent::current().write_to(&mut head.headers);
    let is_watch = head.uri.path().contains("/Watch");
    if !is_watch {
        head.headers.entry("grpc-timeout").or_insert(DEFAULT_DEADLINE);
    }
    let deadline = head.headers.get("grpc-timeout").and_then(duration_in).unwrap_or(Duration::MAX);
    // No method waits for a reply before its request is whole, so the body can be kept and repeated.
    let message = body.collect().await?.to_bytes();

    let (mut pauses, mut declined) = (RETRY_PAUSES_MS.into_iter(), Vec::new());
    let mut unreachable_since = None;
    loop {
        let asked = Instant::now();
        let link = match timeout(deadline, balancer.link(&declined)).await.map_err(|_| late())? {
            Ok(link) => link,
            Err(failure) => {
                let waited = unreachable_since.get_or_insert(asked).elapsed();
                let pause = if failure.hung_up { Some(TAKEOVER_PAUSE_MS) } else { pauses.next() };
                match pause.filter(|_| waited < TAKEOVER.min(deadline)) {
                    Some(pause) => rest(pause).await,
                    None => return Err(Status::unavailable(failure.cause)),
                }
                continue;
            }
        };
        let attempt = Request::from_parts(head.clone(), Body::new(Full::new(message.clone())));
        let reply = link.calls.clone().oneshot(attempt).await.map_err(transport_status);
        match &reply {
            Ok(response) if is_declined(response) => declined.push(link.address),
            Err(status) if status.code() == Code::Unavailable => balancer.retire(&link.pulse),
            Ok(_) if is_watch && !declined.is_empty() => {
                // What follows from a watch goes where the watch is.
                balancer.make_home(link);
                return reply;
            }
            _ => return reply,
        }
        let Some(pause) = pauses.next() else { return reply };
        rest(pause).await;
    }
}

async fn rest(longest_ms: u64) {
    sleep(Duration::from_millis(fastrand::u64(longest_ms / 2..=longest_ms))).await;
}

fn is_declined(response: &Response<Body>) -> bool {
    Status::from_header_map(response.headers()).is_some_and(|it| it.code() == Code::Unavailable)
}

/// Reads a `grpc-timeout`: up to eight digits, and a letter for the unit.
fn duration_in(header: &HeaderValue) -> Option<Duration> {
    let (unit, digits) = header.as_bytes().split_last()?;
    let unit = match unit {
        b'H' => Duration::from_hours(1),
        b'M' => Duration::from_mins(1),
        b'S' => Duration::from_secs(1),
        b'm' => Duration::from_millis(1),
        b'u' => Duration::from_micros(1),
        b'n' => Duration::from_nanos(1),
        _ => return None,
    };
    unit.checked_mul(str::from_utf8(digits).ok()?.parse().ok()?)
}

fn late() -> Status {
    Status::deadline_exceeded("the server did not answer in time")
}

/// tonic reports a missed deadline as CANCELLED and a broken connection under several codes.
fn transport_status(error: transport::Error) -> Status {
    let status = Status::from_error(error.into());
    let cause = crate::status::describe(&status);
    if cause.contains(&tonic::TimeoutExpired(()).to_string()) {
        late()
    } else {
        Status::unavailable(cause)
    }
}
