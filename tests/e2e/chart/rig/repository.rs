//! Charts, and an HTTP server for them. What is under `/private/` needs the password.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use axum::body::Bytes;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, Uri, header};
use base64::prelude::*;
use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::task::JoinSet;

pub const USER: &str = "reader";
pub const PASSWORD: &str = "open-sesame-4711";

pub fn basic_token() -> String {
    BASE64_STANDARD.encode(format!("{USER}:{PASSWORD}"))
}

/// A gzipped tar, with each path as it is given.
pub fn archive(files: &[(impl AsRef<str>, impl AsRef<[u8]>)]) -> Vec<u8> {
    let mut tar = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
    for (path, content) in files {
        let (path, mut header) = (path.as_ref().as_bytes(), tar::Header::new_gnu());
        header.as_old_mut().name[..path.len()].copy_from_slice(path);
        header.set_size(content.as_ref().len() as u64);
        header.set_mode(0o644);
        header.set_cksum();
        tar.append(&header, content.as_ref()).unwrap();
    }
    tar.into_inner().unwrap().finish().unwrap()
}

pub fn package(name: &str, version: &str, files: &[(&str, &str)]) -> Vec<u8> {
    let about = json!({"apiVersion": "v2", "name": name, "version": version}).to_string();
    let files = [("Chart.yaml", about.as_str())].into_iter().chain(files.iter().copied());
    archive(&files.map(|(path, text)| (format!("{name}/{path}"), text)).collect::<Vec<_>>())
}

/// The `index.yaml` of a repository with one chart, and the name of its archive.
pub fn index(name: &str, version: &str) -> (String, String) {
    let file = format!("{name}-{version}.tgz");
    let entry = json!({"apiVersion": "v2", "name": name, "version": version, "urls": [file]});
    (json!({"apiVersion": "v1", "entries": {name: [entry]}}).to_string(), file)
}

#[derive(Default)]
struct File {
    content: Bytes,
    fetches: usize,
}

type Files = Arc<Mutex<BTreeMap<String, File>>>;

pub struct Repository {
    pub url: String,
    files: Files,
    _server: JoinSet<std::io::Result<()>>,
}

impl Repository {
    pub async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (url, files) = (format!("http://{}", listener.local_addr().unwrap()), Files::default());
        let router = axum::Router::new().fallback(serve).with_state(files.clone());
        let mut server = JoinSet::new();
        server.spawn(axum::serve(listener, router).into_future());
        Self { url, files, _server: server }
    }

    pub fn put(&self, path: &str, content: impl Into<Bytes>) {
        self.files.lock().unwrap().entry(path.into()).or_default().content = content.into();
    }

    /// Returns the `chart` of a resource that uses it, with the password.
    pub fn publish(&self, name: &str, version: &str, files: &[(&str, &str)]) -> Value {
        self.publish_archive(name, version, package(name, version, files))
    }

    pub fn publish_archive(&self, name: &str, version: &str, archive: Vec<u8>) -> Value {
        let mut chart = self.offer("private", name, version, archive);
        chart["repository"]["username"] = USER.into();
        chart["repository"]["password"] = PASSWORD.into();
        chart
    }

    pub fn publish_openly(&self, name: &str, version: &str, files: &[(&str, &str)]) -> Value {
        self.offer("public", name, version, package(name, version, files))
    }

    /// How often the repository of this chart has been asked what it has.
    pub fn refreshes(&self, chart: &Value) -> usize {
        let folder = chart["repository"]["url"].as_str().unwrap().strip_prefix(&self.url).unwrap();
        self.files.lock().unwrap()[&format!("{folder}/index.yaml")].fetches
    }

    fn offer(&self, area: &str, name: &str, version: &str, archive: Vec<u8>) -> Value {
        let (folder, (index, file)) = (format!("/{area}/{name}/{version}"), index(name, version));
        self.put(&format!("{folder}/{file}"), archive);
        self.put(&format!("{folder}/index.yaml"), index);
        // One name for all of them, as it is for people only.
        let repository = json!({"name": "tests", "url": format!("{}{folder}", self.url)});
        json!({"name": name, "version": version, "repository": repository})
    }
}

async fn serve(
    State(files): State<Files>,
    uri: Uri,
    headers: HeaderMap,
) -> Result<Bytes, StatusCode> {
    let wanted = format!("Basic {}", basic_token());
    let is_known = headers.get(header::AUTHORIZATION).is_some_and(|given| *given == wanted);
    if uri.path().starts_with("/private/") && !is_known {
        return Err(StatusCode::UNAUTHORIZED);
    }
    let mut files = files.lock().unwrap();
    let file = files.get_mut(uri.path()).ok_or(StatusCode::NOT_FOUND)?;
    file.fetches += 1;
    Ok(file.content.clone())
}
