//! Keeps other sites out: checks on every request, and headers on every reply.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use http::uri::Authority;
use http::{HeaderValue, Method, StatusCode};

use crate::refusal::Refusal;
use crate::{App, Scheme};

/// With Trusted Types on and no policy allowed, the browser refuses to parse any string as HTML.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

/// Until a reply begins, so that a body that never ends does not keep its connection.
const LONGEST_REQUEST: Duration = Duration::from_secs(60);

const HEADERS: [(&str, &str); 6] = [
    ("cache-control", "no-store"),
    ("content-security-policy", POLICY),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
];

pub async fn check(State(app): State<Arc<App>>, request: Request, next: Next) -> Response {
    let mut response = match admit(&request, app.scheme) {
        Ok(()) => (tokio::time::timeout(LONGEST_REQUEST, next.run(request)).await)
            .map_err(|_| Refusal::new(StatusCode::GATEWAY_TIMEOUT, "there was no answer in time"))
            .into_response(),
        Err(refusal) => refusal.into_response(),
    };
    for (name, value) in HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

fn admit(request: &Request, scheme: Scheme) -> Result<(), Refusal> {
    let header = |name: &str| request.headers().get(name).map(|it| it.to_str().unwrap_or_default());
    let host = header("host").unwrap_or_default();
    // Anybody can point a name at loopback. Under TLS, the certificate gives such a name away.
    if scheme == Scheme::Http && !names_loopback(host) {
        let cause = "without TLS, the dashboard answers only as localhost or a loopback address";
        return Err(Refusal::new(StatusCode::MISDIRECTED_REQUEST, cause));
    }
    // A link from elsewhere may open the page, which holds no data.
    if !request.uri().path().starts_with("/api/") {
        return Ok(());
    }
    let own_origin = format!("{}://{host}", scheme.name());
    let origin_fits = match header("origin") {
        Some(origin) => origin.eq_ignore_ascii_case(&own_origin),
        None => request.method() == Method::GET,
    };
    if !origin_fits || header("sec-fetch-site").is_some_and(|site| site != "same-origin") {
        let cause = "only the dashboard's own page may call this";
        return Err(Refusal::new(StatusCode::FORBIDDEN, cause));
    }
    let media_type = header("content-type").and_then(|it| it.split(';').next());
    if request.method() != Method::GET && media_type != Some("application/json") {
        return Err(Refusal::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, "the body must be JSON"));
    }
    Ok(())
}

/// The port is free to differ, as it does through a tunnel.
fn names_loopback(host: &str) -> bool {
    host.parse::<Authority>().is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        name.eq_ignore_ascii_case("localhost")
            || name.parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback())
    })
}
