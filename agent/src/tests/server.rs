//! Serves one file as the image service does, with mishaps to order.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::future::ready;
use std::ops::Range;
use std::sync::Arc;

use axum::body::Body;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures::{StreamExt, stream};
use parking_lot::Mutex;
use rackwright_proto::agent::v1::Download;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

pub const SECRET: &str = "unguessable";

/// What befalls a request for the file up to its end.
pub enum Mishap {
    EndsAt(u64),
    PausesAt(u64, CancellationToken),
    Answers(StatusCode),
}

#[derive(Default)]
pub struct Script {
    pub mishaps: VecDeque<Mishap>,
    /// Where those requests began.
    pub starts: Vec<u64>,
}

pub async fn serve(content: Vec<u8>) -> Download {
    serve_with(content, []).await.0
}

pub async fn serve_with(
    content: Vec<u8>,
    mishaps: impl Into<VecDeque<Mishap>>,
) -> (Download, Arc<Mutex<Script>>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let download = Download {
        url: format!("http://{}/{SECRET}", listener.local_addr().unwrap()),
        size_bytes: content.len() as u64,
        blake3: blake3::hash(&content).to_string(),
        expanded_bytes: 0,
    };
    let script = Arc::new(Mutex::new(Script { mishaps: mishaps.into(), starts: Vec::new() }));
    let (content, shared) = (Bytes::from(content), script.clone());
    let handler = move |headers: HeaderMap| ready(answer(&content, &headers, &mut shared.lock()));
    let router = axum::Router::new().route(&format!("/{SECRET}"), axum::routing::get(handler));
    tokio::spawn(async { axum::serve(listener, router).await });
    (download, script)
}

fn answer(content: &Bytes, headers: &HeaderMap, script: &mut Script) -> Response {
    let range = headers["range"].to_str().unwrap().strip_prefix("bytes=").unwrap();
    let (start, last) = range.split_once('-').unwrap();
    let size = content.len() as u64;
    let (start, end) = (start.parse().unwrap(), size.min(last.parse::<u64>().unwrap() + 1));
    let part = |area: Range<u64>| content.slice(area.start as usize..area.end as usize);
    let mishap = (end == size).then(|| {
        script.starts.push(start);
        script.mishaps.pop_front()
    });
    let mut length = None;
    let body = match mishap.flatten() {
        None => Body::from(part(start..end)),
        Some(Mishap::Answers(status)) => return status.into_response(),
        Some(Mishap::EndsAt(cut)) => Body::from(part(start..cut)),
        Some(Mishap::PausesAt(cut, resume)) => {
            let rest = part(cut..end);
            let rest = stream::once(async move {
                resume.cancelled().await;
                rest
            });
            let parts = stream::iter([part(start..cut)]).chain(rest).map(Ok::<_, Infallible>);
            length = Some([("content-length", (end - start).to_string())]);
            Body::from_stream(parts)
        }
    };
    let range = [("content-range", format!("bytes {start}-{}/{size}", end - 1))];
    (StatusCode::PARTIAL_CONTENT, range, length, body).into_response()
}
