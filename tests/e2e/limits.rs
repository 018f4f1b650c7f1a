//! Each limit on input: what is just under it works, and what is far over it is refused by name.
//!
//! The binary runs with its memory and CPU time capped, so it dies if it takes in all of a
//! gibibyte, or reads on without end.

use std::convert::Infallible;
use std::fs::{self, File};
use std::future::poll_fn;
use std::io::Write;
use std::iter;

use axum::body::{Body, Bytes};
use axum::routing::get;
use axum::{Json, Router};
use flate2::write::DeflateEncoder;
use flate2::{Compression, Crc};
use http::StatusCode;
use rackwright_proto::chart::v1::release_service_client::ReleaseServiceClient;
use rackwright_proto::chart::v1::{ApplyReleaseRequest, Release, ReleaseSpec};
use rackwright_proto::inventory::v1::secret_service_client::SecretServiceClient;
use rackwright_proto::inventory::v1::{ApplySecretRequest, Secret};
use rackwright_proto::meta::v1::Metadata;
use serde_json::json;
use tempfile::{NamedTempFile, TempDir};
use tokio::net::TcpListener;
use tonic::client::GrpcService;
use tonic::transport::{Channel, Endpoint};
use tonic::{Code, Status};

use crate::support::{Port, Process, Run, in_time, tool};

const BLOCK: usize = 64 << 10;
const MIB: usize = 1 << 20;
const GIB: usize = 1 << 30;
const SECRET: &str = "apiVersion: v1\nkind: Secret\nmetadata: {name: a}\n";
const TOO_DEEP: &str = "nesting is deeper than the limit of 64 levels";

#[tokio::test]
async fn a_manifest_file_may_have_64_mib() {
    let file = NamedTempFile::new().unwrap();
    let mut text = format!("#{}\n", "-".repeat(1022)).repeat(64 << 10);
    text.replace_range(text.len() - SECRET.len() - 1.., &format!("\n{SECRET}"));
    fs::write(&file, text).unwrap();
    let check = || capped("check -f").arg(file.path());
    assert_says(check().succeeds().await, "Secret default/a valid");

    file.as_file().set_len(GIB as u64).unwrap();
    assert_says(check().fails().await, "over the limit of 64 MiB for a manifest file");
    assert_says(capped("check -f /dev/zero").fails().await, "over the limit of 64 MiB");
    let piped = capped("check -f -").command().stdin(File::open("/dev/zero").unwrap()).output();
    assert_says(String::from_utf8(piped.unwrap().stderr).unwrap(), "over the limit of 64 MiB");

    let levels = (1..60).map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}]\n", n - 1));
    let bomb = format!("{SECRET}a0: &a0 x\n{}", levels.collect::<String>());
    let refusal = capped("check -f -").stdin(bomb).fails().await;
    assert_says(refusal, "aliases expand to over the limit of 64 MiB");
}

#[tokio::test]
async fn a_manifest_may_nest_64_levels() {
    let yaml = "apiVersion: v1\nkind: Pod\nspec:\n  ";
    for (start, open, close, end) in [
        (r#"{"apiVersion": "v1", "kind": "Pod", "spec": "#, r#"{"a": "#, "}", "}"),
        (yaml, "[", "]", ""),
        (yaml, "- ", "", ""),
    ] {
        let check = |levels: usize| {
            let (open, close) = (open.repeat(levels - 1), close.repeat(levels - 1));
            capped("check -f -").stdin(format!("{start}{open}1{close}{end}"))
        };
        check(64).succeeds().await;
        for levels in [65, 1_000_000] {
            assert_says(check(levels).fails().await, TOO_DEEP);
        }
    }
}

#[tokio::test]
async fn a_message_may_have_4_mib_and_user_data_1_mib() {
    let inventory = Service::start("inventory", &[]).await;
    assert_eq!(inventory.call_with(4 * MIB).await.code(), Code::Ok);
    let refusal = inventory.call_with(GIB).await;
    assert_eq!(refusal.code(), Code::OutOfRange);
    assert_says(refusal.message(), "the limit is: 4194304 bytes");

    let apply = |size| {
        let manifest = format!("{SECRET}stringData:\n  userData: |-\n    {}", "a".repeat(size));
        inventory.cli("apply -f -").stdin(manifest)
    };
    assert_says(apply(MIB).succeeds().await, "secret/a created");
    assert_says(apply(5 * MIB).fails().await, "over the limit of 1 MiB for user data");
    // Any more would meet the limit on a whole resource first.
    let data = [("userData".into(), vec![0; 3 * MIB])].into();
    let secret = Some(Secret { metadata: named_a(), data, ..Default::default() });
    let mut secrets = SecretServiceClient::new(inventory.channel().await);
    let reply = secrets.apply_secret(ApplySecretRequest { secret, validate_only: false }).await;
    assert_says(reply.unwrap_err().message(), "over the limit of 1 MiB");
}

#[tokio::test]
async fn a_bmc_may_reply_with_16_mib() {
    let start = r#"{"Id": "1", "PowerState": "On", "Description": ""#;
    let full = format!("{start}{}\"}}", "a".repeat(16 * MIB - start.len() - 2));
    let bmc = Router::new()
        .route("/redfish/v1/", get(Json(json!({"RedfishVersion": "1.6.0"}))))
        .route("/full", get(Bytes::from(full)))
        .route("/tiny", get(Bytes::from(format!("[{}0]", "0,".repeat(7 * MIB)))))
        .route("/deep", get(Bytes::from(r#"{"a":"#.repeat(100_000))))
        .route("/endless", get(async || zeros(&[], usize::MAX)))
        .route("/bomb", get(gzip([zero_blocks(GIB)])));
    let url = serve(bmc).await;
    let probe = |path| {
        capped(&format!("probe {url}/{path} -u a -o json")).env("RACKWRIGHT_BMC_PASSWORD", "b")
    };
    assert_eq!(probe("full").json().await["capabilities"]["power"], "On");
    for path in ["endless", "bomb"] {
        assert_says(probe(path).fails().await, &format!("reply to GET /{path} is over 16 MiB"));
    }
    assert_says(probe("tiny").fails().await, "is over 1,000,000 values");
    assert_says(probe("deep").fails().await, "unreadable JSON: recursion limit exceeded");
}

#[tokio::test]
async fn a_chart_may_unpack_to_32_mib_and_its_values_nest_64_levels() {
    let chart = [
        ("Chart.yaml", "{apiVersion: v2, name: a, version: 1.0.0}"),
        ("templates/a.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}"),
    ];
    let chart = (chart.map(|(path, text)| tar_entry(path, text.len(), text)).concat(), 1);
    let file = |name: usize, size| [(tar_entry(&name.to_string(), size, ""), 1), zero_blocks(size)];
    let files = (0..8).flat_map(|name| file(name, 4 * MIB - if name == 0 { BLOCK } else { 0 }));
    let archive = |parts: Vec<_>| get(gzip([chart.clone()].into_iter().chain(parts)));
    let index = |file: &str| {
        get(Json(json!({"entries": {"a": [{"version": "1.0.0", "urls": [format!("/{file}")]}]}})))
    };
    let mut router = empty_cluster();
    for (name, archive) in [
        ("full", archive(files.chain([zero_blocks(BLOCK)]).collect())),
        ("bomb", archive(file(0, GIB).into())),
        ("padded", archive(vec![zero_blocks(GIB)])),
        ("endless", get(async || zeros(&[], usize::MAX))),
    ] {
        router = router.route(&format!("/{name}"), archive);
        router = router.route(&format!("/{name}/index.yaml"), index(name));
    }
    let (url, kubeconfig) = (serve(router).await, NamedTempFile::new().unwrap());
    let config = json!({
        "current-context": "a",
        "contexts": [{"name": "a", "context": {"cluster": "a"}}],
        "clusters": [{"name": "a", "cluster": {"server": url}}],
    });
    fs::write(&kubeconfig, config.to_string()).unwrap();
    let service =
        Service::start("chart", &["--kubeconfig", kubeconfig.path().to_str().unwrap()]).await;

    // The resource, its spec and its values are the first three levels.
    let deep = (0..61).fold(json!(1), |inner, _| json!({"a": inner}));
    for (name, verdict) in [
        ("full", "Verification successful"),
        ("bomb", "over the limit of 32 MiB when unpacked"),
        ("padded", "over the limit of 32 MiB when unpacked"),
        ("endless", "over the limit of 32 MiB"),
    ] {
        let repository = json!({"name": "a", "url": format!("{url}/{name}")});
        let spec = json!({
            // So only the preflight loads the chart.
            "managementState": "Unmanaged",
            "namespace": "a",
            "chart": {"name": "a", "version": "1.0.0", "repository": repository},
            "set": {"apiVersion": "sro.openshift.io/v1beta1", "kind": "Values", "deep": deep},
        });
        let (version, kind) = ("sro.openshift.io/v1beta1", "SpecialResource");
        let resource =
            json!({"apiVersion": version, "kind": kind, "metadata": {"name": "a"}, "spec": spec});
        service.cli("apply -f -").stdin(resource.to_string()).succeeds().await;
        let preflight = service.cli("preflight --kernel 6.8.0");
        assert_says(preflight.exits_with((name != "full").into()).await.stdout, verdict);
    }

    let spec = Some(ReleaseSpec { values_json: r#"{"a":"#.repeat(500_000), ..Default::default() });
    let release = Some(Release { metadata: named_a(), spec, status: None });
    let mut releases = ReleaseServiceClient::new(service.channel().await);
    let reply = releases.apply_release(ApplyReleaseRequest { release, validate_only: false }).await;
    assert_says(reply.unwrap_err().message(), &format!("spec.values_json: {TOO_DEEP}"));
}

/// The binary, with 512 MiB of memory and a minute of CPU time.
fn capped(line: &str) -> Run {
    let memory = format!("--data={}", 512 * MIB);
    tool("prlimit", [&memory, "--cpu=60", "--core=0", env!("CARGO_BIN_EXE_rackwright")])
        .args(line.split(' '))
        // Each thread's stack counts, so the number of cores must not.
        .env("TOKIO_WORKER_THREADS", "2")
}

#[track_caller]
fn assert_says(text: impl AsRef<str>, words: &str) {
    assert!(text.as_ref().contains(words), "{words:?} is not in {:.2000}", text.as_ref());
}

fn named_a() -> Option<Metadata> {
    Some(Metadata { name: "a".into(), ..Default::default() })
}

/// One capped service. Nothing listens at the addresses of its peers.
struct Service {
    _process: Process,
    port: Port,
    _nobody: Port,
    _directory: TempDir,
}

impl Service {
    async fn start(name: &str, flags: &[&str]) -> Self {
        let (port, nobody, directory) = (Port::reserve(), Port::reserve(), TempDir::new().unwrap());
        let run = capped(&format!("serve {name} --insecure --listen {port}"))
            .args(flags)
            .env("RACKWRIGHT_DATA_DIR", directory.path())
            .env("RACKWRIGHT_IMAGE_SERVER", nobody.to_string())
            .env("RACKWRIGHT_MAINTENANCE_SERVER", nobody.to_string());
        Self { _process: Process::launch(run).await, port, _nobody: nobody, _directory: directory }
    }

    fn cli(&self, line: &str) -> Run {
        capped(&format!("{line} --insecure --server {}", self.port))
    }

    async fn channel(&self) -> Channel {
        Endpoint::from_shared(format!("http://{}", self.port)).unwrap().connect().await.unwrap()
    }

    /// Lists Secrets, with a request that an unknown field pads to `size`.
    async fn call_with(&self, size: usize) -> Status {
        let mut start =
            [&[0][..], &u32::try_from(size).unwrap().to_be_bytes(), &[15 << 3 | 2]].concat();
        let padding = size - 1 - prost::length_delimiter_len(size);
        prost::encode_length_delimiter(padding, &mut start).unwrap();
        let request = http::Request::post("/rackwright.inventory.v1.SecretService/ListSecrets")
            .header("content-type", "application/grpc")
            .body(tonic::body::Body::new(zeros(&start, padding)));
        let mut channel = self.channel().await;
        poll_fn(|context| channel.poll_ready(context)).await.unwrap();
        let reply = in_time("the reply", channel.call(request.unwrap())).await.unwrap();
        // Only a refusal has its status among the headers.
        Status::from_header_map(reply.headers()).unwrap_or(Status::ok(""))
    }
}

/// Serves until the test ends, and returns the URL.
async fn serve(router: Router) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, router).into_future());
    url
}

/// As much of an API server as it takes to render a chart.
fn empty_cluster() -> Router {
    let apis = get(Json(json!({"items": [{"versions": [{"version": "v1"}]}]})));
    let missing = json!({"code": 404, "reason": "NotFound"});
    Router::new()
        .route("/version", get(Json(json!({"gitVersion": "v1.34.0"}))))
        .route("/api", apis.clone())
        .route("/apis", apis)
        .route("/api/v1/namespaces/a/secrets", get(Json(json!({"metadata": {}, "items": []}))))
        .fallback((StatusCode::NOT_FOUND, Json(missing)))
}

/// `start`, and then so many zeros. It tells no length, and makes them as they are read.
fn zeros(start: &[u8], count: usize) -> Body {
    let block = Bytes::from(vec![0; BLOCK]);
    let blocks = (0..count).step_by(BLOCK).map(move |at| block.slice(..BLOCK.min(count - at)));
    let pieces = iter::once(Bytes::copy_from_slice(start)).chain(blocks);
    Body::from_stream(futures::stream::iter(pieces.map(Ok::<_, Infallible>)))
}

/// Packs each part alone and then repeats it, so that a gibibyte takes no time.
fn gzip(parts: impl IntoIterator<Item = (Vec<u8>, usize)>) -> Bytes {
    let (mut file, mut whole) = (b"\x1f\x8b\x08\0\0\0\0\0\0\xff".to_vec(), Crc::new());
    for (part, times) in parts {
        let (mut encoder, mut crc) =
            (DeflateEncoder::new(Vec::new(), Compression::fast()), Crc::new());
        crc.update(&part);
        encoder.write_all(&part).unwrap();
        file.extend(encoder.flush_finish().unwrap().repeat(times));
        (0..times).for_each(|_| whole.combine(&crc));
    }
    // An empty last block, and the trailer.
    [&file[..], &[3, 0], &whole.sum().to_le_bytes(), &whole.amount().to_le_bytes()].concat().into()
}

fn zero_blocks(size: usize) -> (Vec<u8>, usize) {
    (vec![0; BLOCK], size / BLOCK)
}

/// The start of a file of `size` bytes in a tar archive, padded as tar does.
fn tar_entry(path: &str, size: usize, start: &str) -> Vec<u8> {
    let mut header = tar::Header::new_gnu();
    header.set_path(format!("a/{path}")).unwrap();
    header.set_size(size as u64);
    header.set_cksum();
    let mut entry = [header.as_bytes(), start.as_bytes()].concat();
    entry.resize(entry.len().next_multiple_of(512), 0);
    entry
}
