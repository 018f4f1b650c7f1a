//! The page's files, which are part of the binary.

use axum::response::{IntoResponse, Response};
use http::header::CONTENT_TYPE;
use http::{StatusCode, Uri};

macro_rules! embed {
    ($($name:literal),* $(,)?) => {
        &[$(($name, include_str!(concat!("../assets/", $name)))),*]
    };
}

pub const FILES: &[(&str, &str)] = embed![
    "api.js",
    "approvals.js",
    "base.css",
    "dialog.js",
    "dom.js",
    "feed.js",
    "fleet.js",
    "format.js",
    "host.js",
    "icon.svg",
    "index.html",
    "main.js",
    "pages.css",
    "parts.js",
    "racks.js",
    "rollouts.js",
];

pub async fn serve(uri: Uri) -> Response {
    let wanted = match uri.path().trim_start_matches('/') {
        "" => "index.html",
        name => name,
    };
    let Some((name, content)) = FILES.iter().find(|(name, _)| *name == wanted) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let media_type = match name.rsplit('.').next() {
        Some("css") => "text/css; charset=utf-8",
        Some("js") => "text/javascript; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/html; charset=utf-8",
    };
    ([(CONTENT_TYPE, media_type)], *content).into_response()
}
