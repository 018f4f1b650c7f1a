//! Logins, logouts and orders in the audit log. What an order is about is in the service's line.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::Response;
use http::{Method, StatusCode};
use rackwright_mesh::audit::Entry;
use rackwright_mesh::status;

use crate::App;
use crate::session::Session;
use crate::tokens::Access;

const LONGEST_PATH: usize = 64;

pub async fn record(State(app): State<Arc<App>>, request: Request, next: Next) -> Response {
    if request.method() != Method::POST {
        return next.run(request).await;
    }
    let method = status::cut(format!("dashboard{}", request.uri().path()), LONGEST_PATH);
    let peer = request.extensions().get::<SocketAddr>().copied();
    let earlier = app.sessions.find(request.headers());
    let mut response = next.run(request).await;
    // A login sends its new session along.
    let session = response.extensions_mut().remove::<Session>().or(earlier);
    let entry = Entry {
        role: match session.as_ref().map(|it| it.access) {
            Some(Access::Admin) => "admin",
            Some(Access::Viewer) => "viewer",
            None => "none",
        },
        actor: session.as_ref().map_or("", |it| &it.name),
        peer,
        method: &method,
        outcome: outcome(response.status()),
        ..Entry::default()
    };
    entry.write();
    response
}

/// In gRPC's words, as on the other lines.
fn outcome(code: StatusCode) -> &'static str {
    match code {
        StatusCode::OK => "Ok",
        StatusCode::UNAUTHORIZED => "Unauthenticated",
        StatusCode::FORBIDDEN | StatusCode::MISDIRECTED_REQUEST => "PermissionDenied",
        StatusCode::NOT_FOUND => "NotFound",
        StatusCode::CONFLICT => "FailedPrecondition",
        StatusCode::GATEWAY_TIMEOUT => "DeadlineExceeded",
        _ if code.is_client_error() => "InvalidArgument",
        _ => "Unknown",
    }
}
