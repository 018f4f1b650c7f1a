//! Images in a real registry.

use std::collections::HashMap;
use std::process::{Child, Stdio};

use axum::extract::{Path as Route, Query};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Redirect};
use axum::{Router, routing};
use rackwright_mesh::pki::Authority;
use rackwright_proto::image::v1::*;
use reqwest::Method;
use serde_json::{Value, json};
use tokio::net::{TcpSocket, TcpStream};

use super::formats::{compressed, converted, expanded, thin_disk};
use super::images::spec;
use super::source::{Page, Source};
use super::*;

const USER: &str = "reader";
const PASSWORD: &str = "open-sesame-4711";
/// Both, in base64.
const AUTH: &str = "cmVhZGVyOm9wZW4tc2VzYW1lLTQ3MTE=";
/// The password, by bcrypt at its lowest cost.
const PASSWORD_HASH: &str = "$2b$04$abcdefghijklmnopqrstuuo6bT7LAS3oDMO8ApB/N/H/clbsiEgqi";

struct Registry {
    process: Child,
    address: String,
    directory: TempDir,
    /// Bound but not listening, which keeps the port for the registry.
    _port: TcpSocket,
}

impl Registry {
    async fn start(configure: impl FnOnce(&mut Value, &Path)) -> Self {
        let (directory, port) = (TempDir::new().unwrap(), TcpSocket::new_v4().unwrap());
        port.set_reuseaddr(true).unwrap();
        port.bind("127.0.0.1:0".parse().unwrap()).unwrap();
        let (address, file) = (port.local_addr().unwrap().to_string(), directory.path().join("c"));
        let mut settings = json!({
            "version": 0.1,
            "storage": {"filesystem": {"rootdirectory": directory.path()}},
            "http": {"addr": address},
        });
        configure(&mut settings, directory.path());
        fs::write(&file, settings.to_string()).unwrap();
        let mut command = Command::new("docker-registry");
        command.arg("serve").arg(file).stdout(Stdio::null()).stderr(Stdio::null());
        let process = command.spawn().expect("this test needs docker-registry");
        let registry = Self { process, address, directory, _port: port };
        eventually(async || TcpStream::connect(&registry.address).await.ok()).await;
        registry
    }

    fn spec(&self, name: &str) -> OsImageSpec {
        spec(&format!("oci://{}/team/os{name}", self.address), "")
    }

    /// Returns the artifact's descriptor.
    async fn push(&self, tag: &str, layers: &[Vec<u8>]) -> Value {
        let config = self.upload("application/vnd.oci.empty.v1+json", b"{}").await;
        let mut listed = Vec::new();
        for layer in layers {
            listed.push(self.upload("application/octet-stream", layer).await);
        }
        self.put(tag, "manifest", json!({"config": config, "layers": listed})).await
    }

    async fn put(&self, tag: &str, kind: &str, mut manifest: Value) -> Value {
        let kind = format!("application/vnd.oci.image.{kind}.v1+json");
        (manifest["schemaVersion"], manifest["mediaType"]) = (2.into(), kind.clone().into());
        let text = manifest.to_string();
        self.call(Method::PUT, &format!("manifests/{tag}"), &kind, text.as_bytes()).await;
        descriptor(&kind, text.as_bytes())
    }

    async fn upload(&self, kind: &str, content: &[u8]) -> Value {
        let begun = self.call(Method::POST, "blobs/uploads/", kind, b"").await;
        let place = begun.headers()["location"].to_str().unwrap().split_once("/team/os/").unwrap();
        let path = format!("{}&digest=sha256:{}", place.1, sha256(content));
        self.call(Method::PUT, &path, kind, content).await;
        descriptor(kind, content)
    }

    async fn call(&self, method: Method, path: &str, kind: &str, body: &[u8]) -> Response {
        let request =
            client().request(method, format!("http://{}/v2/team/os/{path}", self.address));
        let request = request.basic_auth(USER, Some(PASSWORD)).header("content-type", kind);
        request.body(body.to_vec()).send().await.unwrap().error_for_status().unwrap()
    }

    /// Changes what it serves under a digest.
    fn tamper(&self, hex: &str, change: impl FnOnce(&mut Vec<u8>)) {
        let blob = format!("docker/registry/v2/blobs/sha256/{}/{hex}/data", &hex[..2]);
        let path = self.directory.path().join(blob);
        let mut content = fs::read(&path).unwrap();
        change(&mut content);
        fs::write(path, content).unwrap();
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        let _ = (self.process.kill(), self.process.wait());
    }
}

fn descriptor(kind: &str, content: &[u8]) -> Value {
    json!({"mediaType": kind, "digest": format!("sha256:{}", sha256(content)), "size": content.len()})
}

fn with_config(spec: &OsImageSpec, config: Value) -> OsImageSpec {
    OsImageSpec { registry_config: config.to_string().into(), ..spec.clone() }
}

#[tokio::test]
async fn an_artifact_is_found_by_tag_by_digest_or_in_an_index() {
    let (service, registry) =
        tokio::join!(Service::start(options(), PATIENT), Registry::start(|_, _| {}));
    let zstd = |image: &[u8]| compressed(image, "zstd");
    let mut entries = Vec::new();
    for (tag, architecture, disk_type, layers) in [
        ("container", "amd64", None, vec![b"tar".to_vec()]),
        ("two", "amd64", Some("raw"), vec![b"one".to_vec(), b"two".to_vec()]),
        ("qemu", "amd64", Some("qemu"), vec![zstd(&converted(&thin_disk(1), "qcow2"))]),
        ("arm", "arm64", Some("raw"), vec![thin_disk(2)]),
        ("latest", "x86_64", Some("applehv"), vec![zstd(&thin_disk(3))]),
    ] {
        let mut entry = registry.push(tag, &layers).await;
        entry["platform"] = json!({"architecture": architecture, "os": "linux"});
        entry["annotations"] = json!(disk_type.map(|it| json!({"disktype": it})));
        entries.push(entry);
    }
    let index = registry.put("all", "index", json!({"manifests": entries})).await;
    registry.put("none", "index", json!({"manifests": entries[..2]})).await;

    let pinned =
        |entry: &Value| registry.spec(&format!(":two@{}", entry["digest"].as_str().unwrap()));
    let all = registry.spec(":all");
    let found = [
        (registry.spec(":qemu"), 1),
        (registry.spec(""), 3),
        (pinned(&entries[3]), 2),
        (pinned(&index), 3),
        (OsImageSpec { architecture: "aarch64".into(), ..all.clone() }, 2),
        (OsImageSpec { format: ImageFormat::Qcow2.into(), ..all.clone() }, 1),
        (all, 3),
    ];
    for (index, (spec, seed)) in found.into_iter().enumerate() {
        let download = service.ready(&index.to_string(), &spec).await;
        assert!(expanded(&download).await == thin_disk(seed), "case {index}");
    }

    registry.tamper(&sha256(&thin_disk(2)), |layer| layer[1000] ^= 1);
    let manifest = &entries[2]["digest"].as_str().unwrap()["sha256:".len()..];
    registry.tamper(manifest, |manifest| manifest.push(b' '));
    let refused = [
        (registry.spec(":two"), "it has 2 layers"),
        (registry.spec(":none"), "its index has no entry for x86_64"),
        (registry.spec(":absent"), "the server answered 404"),
        (registry.spec(":arm"), "wrong checksum"),
        (pinned(&entries[2]), "its manifest does not match its digest"),
    ];
    for (index, (spec, cause)) in refused.into_iter().enumerate() {
        let message = service.failure(&format!("refused-{index}"), &spec).await;
        assert!(message.contains(cause), "{message}");
    }
}

#[tokio::test]
async fn a_tag_that_has_moved_brings_the_new_image() {
    let timing = Timing { recheck: Duration::from_secs(1), ..PATIENT };
    let (service, registry) =
        tokio::join!(Service::start(options(), timing), Registry::start(|_, _| {}));
    registry.push("stable", &[thin_disk(1)]).await;
    let old = service.ready("os", &registry.spec(":stable")).await;
    registry.push("stable", &[thin_disk(2)]).await;
    let newer = |it: &OsImageStatus| it.download.as_ref().is_some_and(|new| *new != old);
    let new = service.ask_until("os", &registry.spec(":stable"), newer).await.download.unwrap();
    assert!(expanded(&new).await == thin_disk(2) && expanded(&old).await == thin_disk(1));
}

#[tokio::test]
async fn a_private_image_needs_its_login_even_when_it_is_cached() {
    let registry = Registry::start(|settings, directory| {
        fs::write(directory.join("users"), format!("{USER}:{PASSWORD_HASH}\n")).unwrap();
        settings["auth"] = json!({"htpasswd": {"realm": "tests", "path": directory.join("users")}});
    });
    let (service, registry) = tokio::join!(Service::start(options(), PATIENT), registry);
    registry.push("1", &[thin_disk(1)]).await;
    let (open, host) = (registry.spec(":1"), &registry.address);
    let login = |password: &str| json!({"username": USER, "password": password});

    let current = with_config(&open, json!({"auths": {host: {"auth": AUTH}}}));
    let download = service.ready("current", &current).await;
    assert!(expanded(&download).await == thin_disk(1));
    let legacy = with_config(&open, json!({host: login(PASSWORD)}));
    assert_eq!(service.ready("current", &legacy).await, download, "a new secret keeps the URL");
    for (name, spec, cause) in [
        ("none", open.clone(), "denies access without a pull secret"),
        ("wrong", with_config(&open, json!({host: login("sesame")})), "with the login in the"),
        ("other", with_config(&open, json!({"r.example": login(PASSWORD)})), "no entry for 127."),
        ("garbled", with_config(&open, json!({"auths": PASSWORD})), "is not a Docker config"),
    ] {
        let message = service.failure(name, &spec).await;
        assert!(message.contains(cause), "{message}");
    }

    let list = service.images().list_os_images(ListOsImagesRequest::default()).await.unwrap();
    let mut wire = prost::Message::encode_to_vec(list.get_ref());
    wire.extend(prost::Message::encode_to_vec(&service.ask("current", &current).await.unwrap()));
    let wire = String::from_utf8_lossy(&wire);
    assert!(!wire.contains("sesame") && !wire.contains(AUTH));
}

#[tokio::test]
async fn a_registry_with_an_unknown_certificate_is_refused() {
    let registry = Registry::start(|settings, directory| {
        let authority = Authority::from_pem(&Authority::generate_pem().unwrap()).unwrap();
        authority.issue(Role::Image).unwrap().save(directory).unwrap();
        settings["http"]["tls"] =
            json!({"certificate": directory.join("tls.crt"), "key": directory.join("tls.key")});
    });
    let (service, registry) = tokio::join!(Service::start(options(), PATIENT), registry);
    let message = service.failure("os", &registry.spec(":1")).await;
    assert!(message.contains("certificate"), "{message}");
}

/// As the public registries work: a token service, and blobs somewhere else.
#[tokio::test]
async fn a_token_opens_the_registry_and_stays_out_of_its_blob_store() {
    let (service, store) = (Service::start(options(), PATIENT).await, Source::start().await);
    let blob = store.put("blob", Page::File(thin_disk(1)));
    let manifest = json!({"layers": [descriptor("application/octet-stream", &thin_disk(1))]});
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let host = listener.local_addr().unwrap().to_string();
    let challenge = format!(r#"Bearer realm="http://{host}/token", service="a,b""#);

    let api =
        async move |Route((kind, _)): Route<(String, String)>, headers: HeaderMap| match headers
            .get("authorization")
        {
            Some(pass) if pass == "Bearer t0ken" && kind == "blobs" => {
                Redirect::temporary(&blob).into_response()
            }
            Some(pass) if pass == "Bearer t0ken" => manifest.to_string().into_response(),
            _ => (StatusCode::UNAUTHORIZED, [("www-authenticate", challenge)]).into_response(),
        };
    let token = async |Query(query): Query<HashMap<String, String>>, headers: HeaderMap| {
        assert_eq!(headers["authorization"], format!("Basic {AUTH}"));
        assert_eq!((&*query["service"], &*query["scope"]), ("a,b", "repository:os:pull"));
        r#"{"access_token": "t0ken"}"#
    };
    let router = Router::new()
        .route("/v2/os/{kind}/{name}", routing::get(api))
        .route("/token", routing::get(token));
    tokio::spawn(async { axum::serve(listener, router).await });

    let spec = with_config(&spec(&format!("oci://{host}/os:1"), ""), json!({host: {"auth": AUTH}}));
    assert!(expanded(&service.ready("os", &spec).await).await == thin_disk(1));
    assert!(!store.requests("blob").concat().contains("authorization"));
}
