//! A real registry on loopback, and images to push to it.

use std::fs;
use std::path::PathBuf;

use rackwright_mesh::Role;
use rackwright_mesh::pki::Authority;
use reqwest::header::{CONTENT_TYPE, LOCATION};
use reqwest::{Certificate, Method, RequestBuilder};
use ring::digest::{SHA256, digest};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::rig::repository::{PASSWORD, USER, archive};
use crate::support::{Port, Process, eventually, http_client, tool};

/// The password, by bcrypt at its lowest cost.
const PASSWORD_HASH: &str = "$2b$04$abcdefghijklmnopqrstuuo6bT7LAS3oDMO8ApB/N/H/clbsiEgqi";
const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
const INDEX: &str = "application/vnd.oci.image.index.v1+json";

pub struct Registry {
    _process: Process,
    pub port: Port,
    directory: TempDir,
    client: reqwest::Client,
    is_guarded: bool,
}

impl Registry {
    /// Plain HTTP, for anyone.
    pub async fn open() -> Self {
        Self::start(false).await
    }

    /// TLS from an authority of its own, and the password.
    pub async fn guarded() -> Self {
        Self::start(true).await
    }

    async fn start(is_guarded: bool) -> Self {
        let (directory, port) = (TempDir::new().unwrap(), Port::reserve());
        let path = |name| directory.path().join(name);
        let mut client = http_client();
        let mut settings = json!({
            "version": 0.1,
            "log": {"level": "error", "accesslog": {"disabled": true}},
            "storage": {"filesystem": {"rootdirectory": path("data")}},
            "http": {"addr": port.to_string()},
        });
        if is_guarded {
            let authority = Authority::from_pem(&Authority::generate_pem().unwrap()).unwrap();
            // Any service's certificate is good for loopback.
            let identity = authority.issue(Role::Image).unwrap();
            identity.save(directory.path()).unwrap();
            fs::write(path("users"), format!("{USER}:{PASSWORD_HASH}\n")).unwrap();
            settings["http"]["tls"] =
                json!({"certificate": path("tls.crt"), "key": path("tls.key")});
            settings["auth"] = json!({"htpasswd": {"realm": "tests", "path": path("users")}});
            let trusted = [Certificate::from_pem(identity.ca_pem.as_bytes()).unwrap()];
            client = reqwest::Client::builder().no_proxy().tls_certs_only(trusted).build().unwrap();
        }
        fs::write(path("config.yml"), settings.to_string()).unwrap();
        let process = tool("docker-registry", ["serve"]).arg(path("config.yml")).spawn();
        let registry = Self { _process: process, port, directory, client, is_guarded };
        eventually("the registry", async || registry.call(Method::GET, "").send().await.ok()).await;
        registry
    }

    pub fn ca_file(&self) -> PathBuf {
        self.directory.path().join("ca.crt")
    }

    /// Pushes `NAME:TAG` with these layers, oldest first, and returns its reference.
    pub async fn push(&self, image: &str, layers: &[Vec<u8>]) -> String {
        self.push_manifest(image, "amd64", layers).await;
        format!("{}/{image}", self.port)
    }

    /// Pushes an OCI index in which only this machine's architecture has `layer`.
    pub async fn push_index(&self, image: &str, layer: Vec<u8>) -> String {
        let own = if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" };
        let mut manifests = Vec::new();
        for (architecture, layer) in [("s390x", toolkit("0.0.0")), (own, layer)] {
            let tagged = format!("{image}-{architecture}");
            let mut entry = self.push_manifest(&tagged, architecture, &[layer]).await;
            entry["platform"] = json!({"architecture": architecture, "os": "linux"});
            manifests.push(entry);
        }
        self.put(image, json!({"schemaVersion": 2, "mediaType": INDEX, "manifests": manifests}))
            .await;
        format!("{}/{image}", self.port)
    }

    /// Pushes an OpenShift release and its toolkit, and returns their references.
    pub async fn push_release(&self, version: &str, kernel: &str) -> (String, String) {
        let layers = [filler(), toolkit(kernel)];
        let pushed = self.push_manifest(&format!("toolkit:{version}"), "amd64", &layers).await;
        let toolkit = format!("{}/toolkit@{}", self.port, pushed["digest"].as_str().unwrap());
        let system = json!({"io.openshift.build.versions": "machine-os=410.84.202201102104-0"});
        let tags = json!([
            {"name": "driver-toolkit", "from": {"kind": "DockerImage", "name": toolkit}},
            {"name": "machine-os-content", "annotations": system},
        ]);
        let layer = archive(&[
            ("release-manifests/image-references", json!({"spec": {"tags": tags}}).to_string()),
            ("release-manifests/release-metadata", json!({"version": version}).to_string()),
        ]);
        (self.push(&format!("release:{version}"), &[filler(), layer]).await, toolkit)
    }

    async fn push_manifest(&self, image: &str, architecture: &str, layers: &[Vec<u8>]) -> Value {
        let name = image.split_once(':').unwrap().0;
        let config = json!({"architecture": architecture, "os": "linux"}).to_string();
        let config = self.upload(name, "config.v1+json", config.as_bytes()).await;
        let mut listed = Vec::new();
        for layer in layers {
            listed.push(self.upload(name, "layer.v1.tar+gzip", layer).await);
        }
        let manifest =
            json!({"schemaVersion": 2, "mediaType": MANIFEST, "config": config, "layers": listed});
        self.put(image, manifest).await
    }

    async fn put(&self, image: &str, manifest: Value) -> Value {
        let (name, tag) = image.split_once(':').unwrap();
        let (kind, text) = (manifest["mediaType"].as_str().unwrap(), manifest.to_string());
        let request = self.call(Method::PUT, &format!("{name}/manifests/{tag}"));
        send(request.header(CONTENT_TYPE, kind).body(text.clone())).await;
        descriptor(kind, text.as_bytes())
    }

    async fn upload(&self, name: &str, kind: &str, content: &[u8]) -> Value {
        let blob = descriptor(&format!("application/vnd.oci.image.{kind}"), content);
        let begun = send(self.call(Method::POST, &format!("{name}/blobs/uploads/"))).await;
        let place = begun.headers()[LOCATION].to_str().unwrap().split_once("/v2/").unwrap().1;
        let path = format!("{place}&digest={}", blob["digest"].as_str().unwrap());
        send(self.call(Method::PUT, &path).body(content.to_vec())).await;
        blob
    }

    fn call(&self, method: Method, path: &str) -> RequestBuilder {
        let scheme = if self.is_guarded { "https" } else { "http" };
        let url = format!("{scheme}://{}/v2/{path}", self.port);
        self.client.request(method, url).basic_auth(USER, Some(PASSWORD))
    }
}

async fn send(request: RequestBuilder) -> reqwest::Response {
    request.send().await.unwrap().error_for_status().unwrap()
}

fn descriptor(kind: &str, content: &[u8]) -> Value {
    let digest = format!("sha256:{}", hex::encode(digest(&SHA256, content)));
    json!({"mediaType": kind, "digest": digest, "size": content.len()})
}

/// A layer that says which kernel its image was built for.
pub fn toolkit(kernel: &str) -> Vec<u8> {
    let about = json!({
        "KERNEL_VERSION": kernel, "RT_KERNEL_VERSION": format!("rt-{kernel}"), "RHEL_VERSION": "8.4",
    });
    archive(&[("etc/driver-toolkit-release.json", about.to_string())])
}

/// A layer that says nothing.
pub fn filler() -> Vec<u8> {
    archive(&[("etc/motd", "hello")])
}
