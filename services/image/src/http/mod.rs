//! The HTTP server for BMCs and agents. Paths are secrets: nothing here logs or traces one.

mod content;
mod machines;
mod media;
mod range;
mod relay;

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use axum::Router;
use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::http::header::{
    ACCEPT_RANGES, CACHE_CONTROL, CONTENT_LENGTH, CONTENT_RANGE, CONTENT_TYPE, RANGE,
};
use axum::http::request::Parts;
use axum::response::{AppendHeaders, IntoResponse, Response};
use axum::routing::get;
use axum::serve::ListenerExt;
use futures::{StreamExt, TryStreamExt};
use rackwright_store::{Collection, Edit, Record, Stored};
use serde::Deserialize;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use crate::config_drive::Drive;
use crate::link::{BaseUrl, Linked};
use crate::medium::{BootImages, CONFIG_PATH, Medium, ipxe};
use crate::metrics;
use crate::os_image::{Cache, Image, await_fetch};
use content::Content;
use range::Wanted;

pub struct Server {
    pub media: Collection<Medium>,
    pub drives: Collection<Drive>,
    pub images: Collection<Image>,
    pub boot_images: Arc<BootImages>,
    pub templates_dir: PathBuf,
    pub network_boot: bool,
    pub for_agents: BaseUrl,
    /// For the files of third parties' ramdisks.
    pub client: reqwest::Client,
    pub cache: Arc<Cache>,
    pub stop: CancellationToken,
}

impl Server {
    pub async fn run(self, listener: TcpListener) -> anyhow::Result<()> {
        let stop = self.stop.clone();
        let mut router = Router::new();
        if self.network_boot {
            router = router
                .route(ipxe::ENTRY_PATH, get(machines::entry_script))
                .route(ipxe::MACHINE_PATH, get(machines::machine_script))
                .route("/ipxe/{file}", get(machines::ipxe_program));
        }
        let router = router
            .route(CONFIG_PATH, get(machines::machine_config))
            .route("/boot/{file}", get(media::iso))
            .route("/boot/{token}/{file}", get(media::linux_file))
            .route("/config/{file}", get(config_drive))
            .route("/os/{token}/{file}", get(cached_image))
            .route("/firmware/{token}/{blake3}/{name}", get(cached_image))
            .with_state(Arc::new(self));
        // A BMC reads a few sectors at a time, and would wait out a delayed ACK on each read.
        let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
        Ok(axum::serve(listener, router).with_graceful_shutdown(stop.cancelled_owned()).await?)
    }

    fn respond<R: Record>(&self, request: &Parts, found: Result<Content, StatusCode>) -> Response {
        let response = match found {
            Ok(content) => self.send(R::KIND, request, content),
            Err(code) => code.into_response(),
        };
        metrics::REQUESTS.with_label_values(&[R::KIND, response.status().as_str()]).inc();
        response
    }

    fn send(&self, kind: &str, request: &Parts, content: Content) -> Response {
        let size = content.size();
        let header = request.headers.get(RANGE).and_then(|value| value.to_str().ok());
        let (code, range, content_range) = match Wanted::of(header, size) {
            Wanted::Whole => (StatusCode::OK, 0..size, None),
            Wanted::Part(part) => {
                let described = format!("bytes {}-{}/{size}", part.start, part.end - 1);
                (StatusCode::PARTIAL_CONTENT, part, Some(described))
            }
            Wanted::Unsatisfiable => {
                (StatusCode::RANGE_NOT_SATISFIABLE, 0..0, Some(format!("bytes */{size}")))
            }
        };
        let headers = [
            (ACCEPT_RANGES, "bytes".to_owned()),
            (CACHE_CONTROL, "no-store".to_owned()),
            (CONTENT_TYPE, "application/octet-stream".to_owned()),
            (CONTENT_LENGTH, (range.end - range.start).to_string()),
        ];
        let sent = metrics::SENT_BYTES.with_label_values(&[kind]);
        let chunks = content
            .part(range)
            .stream()
            .inspect_ok(move |chunk| sent.inc_by(chunk.len() as u64))
            .inspect_err(|error| tracing::error!(%error, "cannot read an image"))
            // Clients resume with a range, so a shutdown need not wait for them.
            .take_until(self.stop.clone().cancelled_owned());
        let content_range = AppendHeaders(content_range.map(|value| (CONTENT_RANGE, value)));
        (code, headers, content_range, Body::from_stream(chunks)).into_response()
    }

    async fn open_image(&self, token: &str, path: &str) -> Result<Content, StatusCode> {
        let image = find(&self.images, Some(token))?;
        let blob = image.record.serving(path, SystemTime::now()).ok_or(StatusCode::NOT_FOUND)?;
        let mut file = self.cache.read(blob);
        if matches!(file, Ok(None)) && self.images.store().leases().is_some() {
            await_fetch(&self.images, &image.key).await;
            file = self.cache.read(blob);
        }
        match file {
            Ok(Some(file)) => Ok(Content::on_disk(file, blob.size)),
            Ok(None) => {
                // Agents wait out a 503, by when the image may be back.
                amend(&self.images, &image, |image| image.lose(blob)).await;
                Err(StatusCode::SERVICE_UNAVAILABLE)
            }
            Err(error) => Err(unreadable(&image, &error)),
        }
    }
}

async fn config_drive(
    State(server): State<Arc<Server>>,
    Path(file): Path<String>,
    request: Parts,
) -> Response {
    let drive = find(&server.drives, file.strip_suffix(".iso"));
    server.respond::<Drive>(&request, drive.map(|drive| Content::in_memory(drive.record.volume())))
}

#[derive(Deserialize)]
struct ImagePath {
    token: String,
}

async fn cached_image(
    State(server): State<Arc<Server>>,
    Path(ImagePath { token }): Path<ImagePath>,
    request: Parts,
) -> Response {
    server.respond::<Image>(&request, server.open_image(&token, request.uri.path()).await)
}

fn find<R: Linked>(
    records: &Collection<R>,
    token: Option<&str>,
) -> Result<Arc<Stored<R>>, StatusCode> {
    let token = token.ok_or(StatusCode::NOT_FOUND)?;
    // A record may have other terms than its token.
    let opens = |stored: &Arc<Stored<R>>| {
        stored.record.link().token == token && stored.record.link().is_live(SystemTime::now())
    };
    records.find(token).into_iter().find(opens).ok_or(StatusCode::NOT_FOUND)
}

/// Notes what a request has shown, unless the record has moved on to another link.
async fn amend<R: Linked>(records: &Collection<R>, seen: &Stored<R>, change: impl Fn(&mut R)) {
    let decide = |current: Option<&R>| {
        let same = current.filter(|record| record.link().token == seen.record.link().token);
        Ok::<_, rackwright_store::Error>(same.cloned().map_or(Edit::Keep, |mut record| {
            change(&mut record);
            Edit::Put(record)
        }))
    };
    if let Err(error) = records.update(&seen.key, decide).await {
        tracing::error!(kind = R::KIND, key = %seen.key, %error, "cannot save");
    }
}

fn unreadable<R: Record>(stored: &Stored<R>, error: &io::Error) -> StatusCode {
    tracing::error!(kind = R::KIND, key = %stored.key, %error, "cannot open an image");
    StatusCode::INTERNAL_SERVER_ERROR
}
