//! Serving gRPC, with health, reflection, access rules, the audit, traces and metrics.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use anyhow::Result;
use axum::extract::{Request, State};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use futures::future::BoxFuture;
use prometheus::HistogramVec;
use tokio::net::TcpListener;
use tonic::server::NamedService;
use tonic::service::Routes;
use tonic::transport::Server;
use tonic::transport::server::TcpIncoming;
use tonic::{Code, Status};
use tonic_health::ServingStatus;
use tower::Service;
use tracing::Instrument;

use crate::access::Access;
use crate::audit::Call;
use crate::{Caller, Security, Tasks, TraceParent, metrics, reflection, tls};

const KEEPALIVE: Duration = Duration::from_secs(30);

static CALLS: LazyLock<HistogramVec> = LazyLock::new(|| {
    metrics::durations(
        "rackwright_grpc_call_seconds",
        "Time until a gRPC call's first reply.",
        &["method", "code"],
    )
});

/// A generated tonic server.
pub trait GrpcService:
    Service<
        http::Request<tonic::body::Body>,
        Response: IntoResponse,
        Error = Infallible,
        Future: Send + 'static,
    > + NamedService
    + Clone
    + Send
    + Sync
    + 'static
{
}

impl<S> GrpcService for S where
    S: Service<
            http::Request<tonic::body::Body>,
            Response: IntoResponse,
            Error = Infallible,
            Future: Send + 'static,
        > + NamedService
        + Clone
        + Send
        + Sync
        + 'static
{
}

type Rules = BTreeMap<&'static str, Access>;

/// gRPC services to be served together.
#[derive(Default)]
pub struct Api {
    mounts: Vec<Box<dyn FnOnce(Routes) -> Routes + Send>>,
    rules: Rules,
    /// By service.
    checks: BTreeMap<&'static str, Arc<Check>>,
}

type Check = dyn Fn() -> BoxFuture<'static, Result<(), Status>> + Send + Sync;

impl Api {
    /// Adds a service for admins, and for the roles that `grants.rs` lists for each method.
    pub fn with(self, service: impl GrpcService) -> Self {
        self.mount(service, Access::Granted)
    }

    /// Adds a service that checks its callers itself. A listener that has only such services asks
    /// for no client certificate.
    pub fn with_open(self, service: impl GrpcService) -> Self {
        self.mount(service, Access::Open)
    }

    /// Has each call to the services added so far wait for `check`, and fail with it.
    pub fn after(
        mut self,
        check: impl Fn() -> BoxFuture<'static, Result<(), Status>> + Send + Sync + 'static,
    ) -> Self {
        let check: Arc<Check> = Arc::new(check);
        self.checks.extend(self.rules.keys().map(|name| (*name, check.clone())));
        self
    }

    pub fn merge(mut self, other: Self) -> Self {
        self.checks.extend(other.checks);
        self.mounts.extend(other.mounts);
        self.rules.extend(other.rules);
        self
    }

    fn mount<S: GrpcService>(mut self, service: S, access: Access) -> Self {
        self.mounts.push(Box::new(|routes| routes.add_service(service)));
        self.rules.insert(S::NAME, access);
        self
    }

    /// Serves in the background until `tasks` stop; calls under way are then allowed to finish.
    pub async fn serve(
        self,
        listener: TcpListener,
        security: &Security,
        tasks: &Tasks,
    ) -> Result<()> {
        security.check_listener(listener.local_addr()?)?;
        let client_certificates = self.rules.values().any(|access| *access == Access::Granted);

        let (health, health_service) = tonic_health::server::health_reporter();
        for name in self.rules.keys() {
            health.set_service_status(name, ServingStatus::Serving).await;
        }
        let Self { mounts, rules, checks } = self.with_open(health_service).with_reflection();
        let routes = mounts.into_iter().fold(Routes::default(), |routes, mount| mount(routes));
        let routes = routes
            .into_axum_router()
            .layer(middleware::from_fn_with_state(Arc::new(checks), await_check))
            .layer(middleware::from_fn_with_state(Arc::new(rules), intercept));

        let stop = tasks.stop_token();
        let stopping = async move {
            stop.cancelled().await;
            health.set_service_status("", ServingStatus::NotServing).await;
        };
        let server =
            Server::builder().http2_keepalive_interval(Some(KEEPALIVE)).add_routes(routes.into());
        let serving: BoxFuture<_> = match security {
            Security::Plaintext => {
                let incoming = TcpIncoming::from(listener).with_nodelay(Some(true));
                Box::pin(server.serve_with_incoming_shutdown(incoming, stopping))
            }
            Security::Tls(identity) => {
                let incoming = tls::incoming(listener, identity.clone(), client_certificates)?;
                Box::pin(server.serve_with_incoming_shutdown(incoming, stopping))
            }
        };
        tasks.spawn("the gRPC server", async move { Ok(serving.await?) });
        Ok(())
    }

    fn with_reflection(self) -> Self {
        let (current, older) = reflection::servers(self.rules.keys().copied().collect());
        self.with_open(current).with_open(older)
    }
}

async fn await_check(
    State(checks): State<Arc<BTreeMap<&'static str, Arc<Check>>>>,
    request: Request,
    next: Next,
) -> Response {
    let service = request.uri().path().split('/').nth(1).unwrap_or_default();
    if let Some(check) = checks.get(service)
        && let Err(refusal) = check().await
    {
        return refusal.into_http();
    }
    next.run(request).await
}

async fn intercept(State(rules): State<Arc<Rules>>, request: Request, next: Next) -> Response {
    let path = request.uri().path().trim_start_matches('/').to_owned();
    let Some((access, method)) =
        path.split_once('/').and_then(|(name, method)| Some((rules.get(name)?, method)))
    else {
        return Status::new(Code::Unimplemented, "this server has no such service").into_http();
    };
    let caller = Caller::from_connection(request.extensions());
    let (call, mut request) = Call::begin(&path, caller, request);
    if let Err(refusal) = access.check(caller, &path) {
        call.refuse(request, refusal.code()).await;
        return refusal.into_http();
    }
    request.extensions_mut().insert(caller);

    let span =
        tracing::info_span!("grpc", otel.name = path, otel.kind = "server", rpc.system = "grpc");
    TraceParent::from_headers(request.headers()).adopt(&span);
    let started = Instant::now();
    let mut response = next.run(request).instrument(span).await;

    // A refused call has its code in the headers. Made-up method names must not become labels.
    let code = response
        .headers()
        .get("grpc-status")
        .map_or(Code::Ok, |code| Code::from_bytes(code.as_bytes()));
    call.end(&mut response, code);
    let method = if code == Code::Unimplemented { "unknown" } else { method };
    CALLS
        .with_label_values(&[method, &format!("{code:?}")])
        .observe(started.elapsed().as_secs_f64());
    response
}
