//! Latency, and the faults that keep a request from its BMC.

use std::convert::Infallible;
use std::iter;
use std::ops::ControlFlow::{self, Break, Continue};

use axum::body::Body;
use axum::response::{Html, IntoResponse, Response};
use hyper::StatusCode;
use hyper::header::CONTENT_TYPE;

use super::Refusal;
use crate::Fault;
use crate::fault::Conditions;
use crate::rack::Site;

const FLAKY_PERIOD: u64 = 3;
const OVERSIZED_BYTES: usize = 32 << 20;
static PADDING: [u8; 16 << 10] = [b'x'; _];

/// Breaks with what the client gets in place of its answer. `serial` numbers the BMC's requests.
pub(super) async fn interfere(
    site: &Site,
    conditions: impl Fn() -> Conditions,
    serial: u64,
) -> ControlFlow<Option<Response>> {
    let now = conditions();
    if now.has(Fault::Unreachable) {
        return Break(None);
    }
    if now.has(Fault::Hang) {
        loop {
            let cleared = site.fault_cleared.notified();
            if !conditions().has(Fault::Hang) {
                return Break(None);
            }
            cleared.await;
        }
    }
    if !now.latency.is_zero() {
        tokio::time::sleep(now.latency).await;
    }

    let json = [(CONTENT_TYPE, "application/json")];
    let flakes = now.has(Fault::Flaky) && serial.is_multiple_of(FLAKY_PERIOD);
    let response = if flakes || now.has(Fault::Unavailable) {
        let status = StatusCode::SERVICE_UNAVAILABLE;
        Refusal::base(status, "ServiceTemporarilyUnavailable", "The BMC is busy.")
            .args(["1"])
            .into_response()
    } else if now.has(Fault::Garbage) {
        (json, &b"{\"@odata.id\": \"/redf\xff\x00"[..]).into_response()
    } else if now.has(Fault::Html) {
        Html("<!DOCTYPE html><html><body><h1>Please sign in</h1></body></html>").into_response()
    } else if now.has(Fault::Oversized) {
        let padding = iter::repeat_n(&PADDING[..], OVERSIZED_BYTES / PADDING.len());
        let chunks = iter::once(&b"{\"Name\":\""[..]).chain(padding).chain([&b"\"}"[..]]);
        let body = Body::from_stream(futures::stream::iter(chunks.map(Ok::<_, Infallible>)));
        (json, body).into_response()
    } else {
        return Continue(());
    };
    Break(Some(response))
}
