mod places;
pub mod world;

use rcgen::{BasicConstraints, CertificateParams, IsCa, KeyPair};
use ruzstd::encoding::{CompressionLevel, compress_to_vec};
use serde_json::json;

use self::world::{World, digest, layer, tar, toolkit_layer};
use super::*;
use crate::web::front::Front;

fn kernels(layers: &[Vec<u8>]) -> Vec<String> {
    let mut stack = Stack::default();
    layers.iter().rev().for_each(|it| stack.put_under(&Layer::scan(it.as_slice()).unwrap()));
    stack.kernels().into_iter().collect()
}

#[test]
fn reads_plain_gzip_and_chunked_zstd_layers() {
    let files = [("./usr/lib/modules/6.8.0/extra/a.ko", "a"), ("lib/modules/modules.conf", "")];
    let plain = tar(&files);
    let frame = |part: &[u8]| compress_to_vec(part, CompressionLevel::Fastest);
    let skippable = vec![0x50, 0x2a, 0x4d, 0x18, 2, 0, 0, 0, 7, 7];
    let zstd = [frame(&plain[..300]), skippable.clone(), frame(&plain[300..]), skippable].concat();
    for blob in [plain, layer(&files), zstd] {
        assert_eq!(kernels(&[blob]), ["6.8.0"]);
    }
}

#[test]
fn whiteouts_hide_older_layers_only() {
    let old = layer(&[("lib/modules/1/a.ko", ""), ("lib/modules/10/a.ko", "")]);
    let over =
        |whiteout| kernels(&[old.clone(), layer(&[(whiteout, ""), ("lib/modules/2/a", "")])]);
    assert_eq!(over("lib/modules/.wh.1"), ["10", "2"]);
    for whiteout in [".wh.lib", "lib/.wh.modules", "./lib/modules/.wh..wh..opq", ".wh..wh..opq"] {
        assert_eq!(over(whiteout), ["2"], "{whiteout}");
    }
}

#[test]
fn refuses_what_would_fill_memory() {
    let long = "a".repeat(2 << 20);
    let error = |blob: Vec<u8>| Layer::scan(blob.as_slice()).err().unwrap().to_string();
    assert!(error(tar(&[(TOOLKIT_RELEASE, &long)])).contains("is over 64 KiB"));
    let mut archive = tar::Builder::new(Vec::new());
    archive.append_pax_extensions([("path", long.as_bytes())]).unwrap();
    assert!(error(archive.into_inner().unwrap()).contains("header is over 1 MiB"));
    assert_eq!(kernels(&[tar(&[("big", &long), ("lib/modules/1/a", "")])]), ["1"]);
}

#[tokio::test]
async fn notices_a_moved_tag_and_reads_each_layer_once() {
    let world = World::new().await;
    let images = world.images();
    let (tag, pinned) = world.push("dtk", &[toolkit_layer("0"), toolkit_layer("1"), layer(&[])]);
    for image in [&tag, &tag, &pinned] {
        assert_eq!(images.toolkit(image).await.unwrap().kernel, "1");
    }
    assert_eq!(world.count("/blobs/"), 2);
    world.push("dtk", &[toolkit_layer("2")]);
    assert_eq!(images.toolkit(&tag).await.unwrap().kernel, "2");
    let requests = world.count("/");
    assert_eq!(images.toolkit(&pinned).await.unwrap().kernel, "1");
    assert_eq!(world.count("/"), requests);
}

#[tokio::test]
async fn picks_this_platform_from_an_index() {
    let world = World::new().await;
    let entry = |architecture, kernel| {
        let (_, image) = world.push("dtk", &[toolkit_layer(kernel)]);
        let platform = json!({"os": "linux", "architecture": architecture});
        json!({"digest": image.split('@').nth(1), "platform": platform})
    };
    let entries = [entry("mips", "other"), entry(registry::architecture(), "ours")];
    let read = async |entries: &[Value]| {
        world.put("/v2/dtk/manifests/latest", json!({"manifests": entries}));
        world.images().toolkit(&format!("{}/dtk", world.host)).await
    };
    assert_eq!(read(&entries).await.unwrap().kernel, "ours");
    assert!(format!("{:#}", read(&entries[..1]).await.unwrap_err()).contains("not for linux/"));
}

#[tokio::test]
async fn tries_each_login_and_tells_none() {
    let world = World::new().await;
    let (image, _) = world.push("driver", &[toolkit_layer("1")]);
    world.served.lock().login = Some("robot:right");
    world.put_pull_secret("ns", "stale", "robot:wrong");
    let (images, pull_secrets) = (world.images(), vec!["absent".into(), "stale".into()]);
    let mut pod = PodAccess { namespace: "ns".into(), pull_secrets, ..PodAccess::default() };
    let cause = images.driver(&image, &pod).await.unwrap_err().cause;
    let denied = format!("{}: access is denied; check the pull secrets", world.host);
    assert_eq!(format!("{cause:#}"), denied);

    world.put_pull_secret("ns", "good", "robot:right");
    let account = json!({"imagePullSecrets": [{"name": "stale"}, {"name": "good"}]});
    world.put("/api/v1/namespaces/ns/serviceaccounts/default", account);
    pod.pull_secrets.clear();
    assert!(matches!(images.driver(&image, &pod).await, Ok(Driver::Toolkit(_))));

    assert!(images.toolkit(&image).await.is_err(), "a cached layer gives no access");
    world.put_pull_secret("openshift-config", "pull-secret", "robot:right");
    assert_eq!(images.toolkit(&image).await.unwrap().kernel, "1");
}

#[tokio::test]
async fn names_a_layer_that_is_not_what_its_digest_says() {
    let world = World::new().await;
    let (image, _) = world.push("driver", &[toolkit_layer("1")]);
    let wanted = digest(&toolkit_layer("1"));
    world.served.lock().bodies.insert(format!("/v2/driver/blobs/{wanted}"), toolkit_layer("2"));
    let failure = world.images().driver(&image, &PodAccess::default()).await.unwrap_err();
    assert_eq!(failure.layer, Some(wanted));
    assert!(format!("{:#}", failure.cause).contains("does not match its digest"));

    let (_, pinned) = world.push("dtk", &[toolkit_layer("1")]);
    let path = format!("/v2/dtk/manifests/{}", pinned.split_once('@').unwrap().1);
    world.put(&path, json!({"layers": []}));
    let failure = world.images().toolkit(&pinned).await.unwrap_err();
    assert!(format!("{failure:#}").contains("does not match its digest"));
}

/// As `openssl req -x509` makes it.
#[tokio::test]
async fn a_registry_may_be_its_own_authority() {
    let world = World::new().await;
    let mut parameters = CertificateParams::new(["127.0.0.1".into()]).unwrap();
    parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let key = KeyPair::generate().unwrap();
    let certificate = parameters.self_signed(&key).unwrap();
    let provider = rustls::crypto::CryptoProvider::get_default().unwrap().clone();
    let config = rustls::ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![certificate.der().clone()], key.serialize_der().try_into().unwrap());
    let front = Front::start(config.unwrap(), world.host.parse().unwrap()).await;
    world.push("dtk", &[toolkit_layer("1")]);
    let read = async |host: &str| {
        let toolkit = world.images().toolkit(&format!("{host}:{}/dtk:v1", front.port)).await;
        toolkit.map_err(|error| format!("{error:#}"))
    };
    assert!(read("127.0.0.1").await.unwrap_err().contains("invalid peer certificate"));

    let bundle = json!({"data": {"ca-bundle.crt": certificate.pem()}});
    world.put("/api/v1/namespaces/openshift-config/configmaps/user-ca-bundle", bundle);
    assert_eq!(read("127.0.0.1").await.unwrap().kernel, "1");
    assert!(read("localhost").await.unwrap_err().contains("not valid for name"));
}

#[tokio::test]
async fn finds_a_release_by_version_at_a_mirror() {
    let (source, world) = (World::new().await, World::new().await);
    let at_source = |image: String| image.replace(&format!("{}/mirror", world.host), &source.host);
    let toolkit = at_source(world.push("mirror/dtk", &[toolkit_layer("4.18")]).1);
    let tags = json!({"spec": {"tags": [{"name": "driver-toolkit", "from": {"name": toolkit}}]}});
    let tags = tags.to_string();
    let files = [(IMAGE_REFERENCES, &*tags), (RELEASE_METADATA, r#"{"version":"4.10.3"}"#)];
    let release = at_source(world.push("mirror/release", &[layer(&files)]).1);
    world.put("/graph", json!({"nodes": []}));
    let nodes = json!({"nodes": [{"version": "4.10.3", "payload": release}]});
    world.put("/graph?channel=stable-4.10", nodes);
    world.serve_kinds(&[("config.openshift.io/v1", "ImageDigestMirrorSet")]);
    let entry = json!({"source": source.host, "mirrors": [format!("{}/mirror", world.host)]});
    let sets = json!({"items": [{"spec": {"imageDigestMirrors": [entry]}}]});
    world.put("/apis/config.openshift.io/v1/imagedigestmirrorsets", sets);

    let images = world.images();
    let found = images.openshift("4.10.3").await.unwrap();
    assert_eq!((&*found.version, found.image, found.toolkit.image), ("4.10.3", release, toolkit));
    assert_eq!(source.count("/"), 0);
    let error = async |text| images.openshift(text).await.unwrap_err().to_string();
    assert!(error("4.10.4").await.contains("is in no"));
    assert!(error("4.10").await.contains("neither a version nor an image"));
    assert!(!error("me:hunter2@localhost/release:1").await.contains("hunter2"));
}
