//! One loopback server that stands for a cluster, a registry and an update service.

use std::collections::BTreeMap;
use std::io::Write;
use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, Engine};
use clap::{Args, FromArgMatches};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::Options;
use crate::images::Images;

#[derive(Default)]
pub struct Served {
    /// By path, or by path and query.
    pub bodies: BTreeMap<String, Vec<u8>>,
    pub broken: Option<&'static str>,
    /// The `user:password` that the registry wants.
    pub login: Option<&'static str>,
    pub requests: Vec<String>,
}

pub struct World {
    pub host: String,
    pub served: Arc<Mutex<Served>>,
    pub options: Options,
    pub cluster: kube::Client,
    _directory: TempDir,
}

impl World {
    pub async fn new() -> Self {
        crate::images::install_crypto();
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let host = listener.local_addr().unwrap().to_string();
        let served = Arc::<Mutex<Served>>::default();
        let router = Router::new().fallback(answer).with_state(served.clone());
        tokio::spawn(axum::serve(listener, router).into_future());

        let directory = TempDir::new().unwrap();
        let defaults = Options::augment_args(clap::Command::new("")).get_matches_from([""]);
        let options = Options {
            registries_conf: directory.path().join("registries.conf"),
            update_graph_url: format!("http://{host}/graph").parse().unwrap(),
            ..Options::from_arg_matches(&defaults).unwrap()
        };
        let config = kube::Config::new(format!("http://{host}").parse().unwrap());
        let cluster = rackwright_cluster::build(config).unwrap();
        let world = Self { host, served, options, cluster, _directory: directory };
        world.put("/v2/", json!({}));
        world.put("/api", json!({"items": [group("v1", "Pod")]}));
        world.serve_kinds(&[]);
        world
    }

    pub fn images(&self) -> Images {
        Images::new(&self.options, self.cluster.clone())
    }

    pub fn put(&self, path: &str, body: Value) {
        self.served.lock().bodies.insert(path.into(), body.to_string().into());
    }

    pub fn serve_kinds(&self, kinds: &[(&str, &str)]) {
        let groups: Vec<_> = kinds.iter().map(|(version, kind)| group(version, kind)).collect();
        self.put("/apis", json!({"items": groups}));
    }

    pub fn put_pull_secret(&self, namespace: &str, name: &str, login: &str) {
        let config = json!({"auths": {&self.host: {"auth": BASE64_STANDARD.encode(login)}}});
        let data = json!({".dockerconfigjson": BASE64_STANDARD.encode(config.to_string())});
        self.put(&format!("/api/v1/namespaces/{namespace}/secrets/{name}"), json!({"data": data}));
    }

    /// Takes layers oldest first, and returns the image by its tag and by its digest.
    pub fn push(&self, name: &str, layers: &[Vec<u8>]) -> (String, String) {
        for layer in layers {
            let path = format!("/v2/{name}/blobs/{}", digest(layer));
            self.served.lock().bodies.insert(path, layer.clone());
        }
        let layers: Vec<_> = layers.iter().map(|it| json!({"digest": digest(it)})).collect();
        let manifest = json!({"schemaVersion": 2, "layers": layers});
        let digest = digest(manifest.to_string().as_bytes());
        self.put(&format!("/v2/{name}/manifests/{digest}"), manifest.clone());
        self.put(&format!("/v2/{name}/manifests/v1"), manifest);
        (format!("{}/{name}:v1", self.host), format!("{}/{name}@{digest}", self.host))
    }

    pub fn count(&self, part: &str) -> usize {
        self.served.lock().requests.iter().filter(|it| it.contains(part)).count()
    }
}

async fn answer(State(served): State<Arc<Mutex<Served>>>, request: Request) -> Response {
    let (mut served, path) = (served.lock(), request.uri().path());
    served.requests.push(path.into());
    if let Some(login) = served.login.filter(|_| path.starts_with("/v2/")) {
        let sent = request.headers().get(header::AUTHORIZATION).map(|it| it.to_str().unwrap());
        if sent != Some(&format!("Basic {}", BASE64_STANDARD.encode(login))) {
            let challenge = [(header::WWW_AUTHENTICATE, "Basic realm=\"registry\"")];
            return (StatusCode::UNAUTHORIZED, challenge, format!("{sent:?}")).into_response();
        }
    }
    let query = request.uri().to_string();
    match served.bodies.get(query.split('&').next().unwrap()).or(served.bodies.get(path)) {
        _ if served.broken.is_some_and(|it| path.contains(it)) => {
            StatusCode::INTERNAL_SERVER_ERROR.into_response()
        }
        Some(body) => body.clone().into_response(),
        None => StatusCode::NOT_FOUND.into_response(),
    }
}

fn group(api_version: &str, kind: &str) -> Value {
    let (name, version) = api_version.split_once('/').unwrap_or(("", api_version));
    let resources = [json!({"responseKind": {"kind": kind}})];
    json!({"metadata": {"name": name}, "versions": [{"version": version, "resources": resources}]})
}

pub fn digest(bytes: &[u8]) -> String {
    format!("sha256:{}", hex::encode(ring::digest::digest(&ring::digest::SHA256, bytes)))
}

pub fn tar(files: &[(&str, &str)]) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for (path, content) in files {
        let mut header = tar::Header::new_gnu();
        // As it is given, which set_path would tidy.
        header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
        header.set_size(content.len() as u64);
        header.set_cksum();
        archive.append(&header, content.as_bytes()).unwrap();
    }
    archive.into_inner().unwrap()
}

pub fn layer(files: &[(&str, &str)]) -> Vec<u8> {
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(&tar(files)).unwrap();
    gzip.finish().unwrap()
}

pub fn toolkit_layer(kernel: &str) -> Vec<u8> {
    let file = json!({"KERNEL_VERSION": kernel, "RT_KERNEL_VERSION": "rt", "RHEL_VERSION": "8.4"});
    layer(&[("./etc/driver-toolkit-release.json", &file.to_string())])
}
