//! Fixtures: archives, and a server on loopback that tells what it was asked.

mod archives;
mod local;
mod registry;
mod web;

use std::collections::HashMap;
use std::io::Write;

use axum::response::{IntoResponse, Response};
use flate2::Compression;
use flate2::write::GzEncoder;
use http::{HeaderMap, StatusCode, Uri};
use parking_lot::Mutex;
use tar::{EntryType, Header};
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

use super::cache::sha256;
use super::*;

/// For me:s3cr@t.
const BASIC: &str = "Basic bWU6czNjckB0";

/// Takes any path and size, which tar's own builder does not.
fn entry(path: &str, kind: EntryType, size: usize, content: &[u8]) -> Vec<u8> {
    let mut header = Header::new_gnu();
    header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
    header.set_entry_type(kind);
    header.set_size(size as u64);
    header.set_cksum();
    let mut bytes = [header.as_bytes(), content].concat();
    bytes.resize(bytes.len().next_multiple_of(512), 0);
    bytes
}

fn file(path: &str, content: impl AsRef<[u8]>) -> Vec<u8> {
    entry(path, EntryType::Regular, content.as_ref().len(), content.as_ref())
}

fn gzip(entries: &[Vec<u8>]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    entries.iter().for_each(|entry| encoder.write_all(entry).unwrap());
    encoder.finish().unwrap()
}

fn archive(version: &str) -> Vec<u8> {
    gzip(&[file("driver/Chart.yaml", format!("name: driver\nversion: {version}\n"))])
}

fn index(link: &str, digest: &str) -> String {
    format!("entries:\n  driver:\n  - {{version: 1.0.0, urls: ['{link}'], digest: '{digest}'}}\n")
}

fn reference(url: &str) -> ChartRef {
    let repository = Some(Repository { url: url.into(), ..Default::default() });
    ChartRef { name: "driver".into(), version: String::new(), repository }
}

impl Sources {
    async fn refusal(&self, chart: &ChartRef) -> String {
        let error = format!("{:?}", self.load(chart).await.err().expect("it is refused"));
        assert!(!error.contains("s3cr"), "{error}");
        error
    }
}

#[track_caller]
fn assert_says(error: String, words: &str) {
    assert!(error.contains(words), "{error}");
}

#[derive(Clone, Default)]
struct Page {
    status: StatusCode,
    headers: Vec<(&'static str, String)>,
    body: Vec<u8>,
    /// The authorization that it needs, and the challenge for those who lack it.
    guard: Option<(&'static str, String)>,
}

fn page(body: impl Into<Vec<u8>>) -> Page {
    Page { body: body.into(), ..Default::default() }
}

fn redirect(target: &str) -> Page {
    Page { status: StatusCode::FOUND, headers: vec![("location", target.into())], ..page("") }
}

fn private(page: Page) -> Page {
    Page { guard: Some((BASIC, "Basic realm=\"charts\"".into())), ..page }
}

#[derive(Default)]
struct Site {
    pages: HashMap<String, Page>,
    /// Such as `200 /index.yaml`, with a `*` after it if the request had credentials.
    log: Vec<String>,
}

impl Site {
    fn answer(&mut self, uri: &Uri, headers: &HeaderMap) -> Response {
        let missing = Page { status: StatusCode::NOT_FOUND, ..page("") };
        let mut page = self.pages.get(&uri.to_string()).cloned().unwrap_or(missing);
        let has = |name, value: &str| headers.get(name).is_some_and(|given| given == value);
        let etag = format!("\"{}\"", sha256(&page.body));
        if let Some((_, challenge)) = page.guard.filter(|guard| !has("authorization", guard.0)) {
            page.status = StatusCode::UNAUTHORIZED;
            page.headers = vec![("www-authenticate", challenge)];
        } else if has("if-none-match", &etag) {
            page.status = StatusCode::NOT_MODIFIED;
        }
        let mark = if headers.contains_key("authorization") { "*" } else { "" };
        self.log.push(format!("{} {uri}{mark}", page.status.as_u16()));
        page.headers.push(("etag", etag));
        (page.status, axum::response::AppendHeaders(page.headers), page.body).into_response()
    }
}

struct Server {
    address: std::net::SocketAddr,
    site: Arc<Mutex<Site>>,
    _task: AbortOnDropHandle<()>,
}

impl Server {
    async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (address, site) = (listener.local_addr().unwrap(), Arc::<Mutex<Site>>::default());
        let shared = site.clone();
        let router = axum::Router::new().fallback(move |uri: Uri, headers: HeaderMap| {
            std::future::ready(shared.lock().answer(&uri, &headers))
        });
        let task = tokio::spawn(async { axum::serve(listener, router).await.unwrap() });
        Self { address, site, _task: AbortOnDropHandle::new(task) }
    }

    fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.address)
    }

    fn put(&self, path: &str, page: Page) {
        self.site.lock().pages.insert(path.into(), page);
    }

    fn take_log(&self) -> Vec<String> {
        std::mem::take(&mut self.site.lock().log)
    }

    /// With this server as their cluster.
    fn sources(&self) -> Sources {
        let config = kube::Config::new(self.url("").parse().unwrap());
        Sources::new("/nonexistent".into(), rackwright_cluster::build(config).unwrap())
    }
}
