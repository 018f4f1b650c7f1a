//! Fetching and verifying OS images.

use futures::future::join_all;
use md5::{Digest, Md5};
use rackwright_proto::agent::v1::Download;
use rackwright_proto::image::v1::os_image_service_client::OsImageServiceClient;
use rackwright_proto::image::v1::*;
use ring::digest::{SHA512, digest};
use tonic::{Code, Status};

use super::source::{Page, Source};
use super::*;

pub const SIZE: usize = 100_000;

pub fn spec(url: &str, checksum: &str) -> OsImageSpec {
    OsImageSpec { url: url.into(), checksum: checksum.into(), ..OsImageSpec::default() }
}

impl Service {
    pub fn images(&self) -> OsImageServiceClient<Channel> {
        OsImageServiceClient::new(self.channel.clone())
    }

    pub async fn ask(&self, name: &str, spec: &OsImageSpec) -> Result<OsImage, Status> {
        let os_image =
            Some(OsImage { metadata: named(name), spec: Some(spec.clone()), status: None });
        let request = ApplyOsImageRequest { os_image, validate_only: false };
        Ok(self.images().apply_os_image(request).await?.into_inner().os_image.unwrap())
    }

    /// Applies, as inventory does, until the status is as `wanted`.
    pub async fn ask_until(
        &self,
        name: &str,
        spec: &OsImageSpec,
        wanted: impl Fn(&OsImageStatus) -> bool,
    ) -> OsImageStatus {
        eventually(async || self.ask(name, spec).await.unwrap().status.filter(&wanted)).await
    }

    pub async fn ready(&self, name: &str, spec: &OsImageSpec) -> Download {
        let status = self.ask_until(name, spec, |it| it.phase() != OsImagePhase::Fetching).await;
        status.download.expect(&status.error_message)
    }

    pub async fn failure(&self, name: &str, spec: &OsImageSpec) -> String {
        let status = self.ask_until(name, spec, |it| it.phase() != OsImagePhase::Fetching).await;
        assert_eq!(status.phase(), OsImagePhase::Failed);
        status.error_message
    }
}

#[tokio::test]
async fn many_hosts_and_names_share_one_download() {
    let (service, source) = (Service::start(options(), PATIENT).await, Source::start().await);
    let image = disk(1, 5 << 20);
    let spec = spec(&source.put("os.raw", Page::Held(image.clone())), &sha256(&image));
    let names = ["a", "b", "c"].repeat(8);
    join_all(names.iter().map(|name| service.ask_until(name, &spec, |it| it.percent >= 40))).await;
    source.release();

    for download in join_all(names[..3].iter().map(|name| service.ready(name, &spec))).await {
        assert_eq!((download.size_bytes, &download.blake3), (5 << 20, &blake3(&image)));
        assert!(fetch(&download.url).await == image);
    }
    assert_eq!((source.requests("os.raw").len(), service.files("cache/images").len()), (1, 1));
    let revision = async || service.ask("a", &spec).await.unwrap().metadata.unwrap().revision;
    assert_eq!(revision().await, revision().await);
}

#[tokio::test]
async fn a_new_url_with_the_old_checksum_does_not_get_the_old_image() {
    let (service, source) = (Service::start(options(), PATIENT).await, Source::start().await);
    let (old, new) = (disk(1, SIZE), disk(2, SIZE));
    service
        .ready("old", &spec(&source.put("old.raw", Page::File(old.clone())), &sha256(&old)))
        .await;
    let forgotten = spec(&source.put("new.raw", Page::File(new)), &sha256(&old));
    assert!(service.failure("new", &forgotten).await.contains("wrong checksum"));
}

#[tokio::test]
async fn every_algorithm_verifies_and_gives_the_agent_a_hash() {
    let (service, source) = (Service::start(options(), PATIENT).await, Source::start().await);
    let image = disk(1, SIZE);
    let moved = Page::Redirect(source.put("real", Page::WithoutLength(image.clone())));
    let url = source.put("my%20os.raw", moved) + "?signature=secret";
    let list = format!("{}  other.raw\n{} *my os.raw\n", sha256(b""), sha256(&image));
    let list = source.put("SHA256SUMS", Page::File(list.into()));
    for (name, checksum, kind) in [
        ("md5", hex::encode_upper(Md5::digest(&image)), ChecksumType::Md5),
        ("sha512", hex::encode(digest(&SHA512, &image)), ChecksumType::Auto),
        ("listed", list, ChecksumType::Sha256),
    ] {
        let spec = OsImageSpec { checksum_type: kind.into(), ..spec(&url, &checksum) };
        assert_eq!(service.ready(name, &spec).await.blake3, blake3(&image));
    }
    assert_eq!(service.files("cache/images").len(), 1);
    assert!(!source.requests("real").concat().contains("secret"));
}

#[tokio::test]
async fn a_spec_that_makes_no_sense_is_refused() {
    let service = Service::start(options(), PATIENT).await;
    let (url, sum) = (Source::start().await.url("os.raw"), sha256(b""));
    let contradicted = OsImageSpec { checksum_type: ChecksumType::Md5.into(), ..spec(&url, &sum) };
    for (spec, cause) in [
        (spec("os.raw", &sum), "spec.url: is not a URL"),
        (spec("file:///os.raw", &sum), "spec.url: its scheme must be one of http, https, oci"),
        (spec("oci://127.0.0.1:1", ""), "spec.url: must be oci://REGISTRY/REPOSITORY"),
        (spec("oci://127.0.0.1:1/os@sha256:12", ""), "spec.url: has a malformed digest"),
        (spec("oci://me:pw@127.0.0.1:1/os", ""), "spec.url: an oci URL takes no credentials"),
        (spec(&url, ""), "spec.checksum: must be 32, 64 or 128 hex digits"),
        (spec(&url, &"x".repeat(64)), "spec.checksum: must be 32, 64 or 128 hex digits"),
        (contradicted, "spec.checksum_type: is MD5, but the checksum has the length of SHA-256"),
    ] {
        let refusal = service.ask("os", &spec).await.unwrap_err();
        assert_eq!(refusal.code(), Code::InvalidArgument);
        assert!(refusal.message().starts_with(cause), "{refusal}");
    }
}

#[tokio::test]
async fn a_failure_names_its_cause_and_no_secret() {
    let options = Options { image_cache_size: 2 * SIZE as u64, ..options() };
    let (service, source) = (Service::start(options, PATIENT).await, Source::start().await);
    let secret = |url: String| url.replace("://", "://user:secret@") + "?token=secret";
    let sum = sha256(b"something else");
    let page = |path, page| spec(&secret(source.put(path, page)), &sum);
    let starting = |path, head: &[u8]| page(path, Page::File([head, &disk(1, SIZE)].concat()));
    let listed = |path, list| spec(&source.url("os.raw"), &secret(source.put(path, list)));
    let declared = OsImageSpec { format: ImageFormat::Vmdk.into(), ..starting("raw", b"") };

    let cases = [
        (starting("raw", b""), "wrong checksum: its SHA-256 is"),
        (starting("qcow2", b"QFI\xfb"), "a qcow2 image that is of an unknown version"),
        (starting("xz", b"\xfd7zXZ\0"), "its xz stream is truncated or damaged"),
        (starting("login", b"\n<!DOCTYPE html>"), "an HTML or XML page"),
        (page("empty", Page::File(Vec::new())), "it is empty"),
        (page("cut", Page::Truncated(disk(1, SIZE))), "truncated after 50000 bytes"),
        (page("large", Page::File(disk(1, 3 * SIZE))), "larger than the cache"),
        (page("endless", Page::WithoutLength(disk(1, 3 * SIZE))), "larger than the cache"),
        (page("loop", Page::Redirect(source.url("loop"))), "too many redirects"),
        (spec(&secret(source.url("missing")), &sum), "/missing: the server answered 404"),
        (listed("sums", Page::File(b"nothing".into())), "checksum for \"os.raw\""),
        (listed("long", Page::File(vec![b'#'; 2 << 20])), "over the limit of 1 MiB"),
        (declared, "its format is given as vmdk, but it is raw"),
    ];
    for (index, (spec, cause)) in cases.iter().enumerate() {
        let message = service.failure(&index.to_string(), spec).await;
        assert!(message.contains(cause) && !message.contains("secret"), "{message}");
    }
    assert!(source.requests("raw")[0].contains("authorization: basic"));
    assert!(service.files("cache/images").is_empty() && service.files("cache/partial").is_empty());

    let list = service.images().list_os_images(ListOsImagesRequest::default()).await.unwrap();
    assert_eq!(list.get_ref().os_images.len(), cases.len());
    let wire = prost::Message::encode_to_vec(list.get_ref());
    assert!(!String::from_utf8_lossy(&wire).contains("secret"));
}

#[tokio::test]
async fn the_right_checksum_does_not_make_a_disk_image() {
    let (service, source) = (Service::start(options(), PATIENT).await, Source::start().await);
    let cut = disk(1, SIZE)[..60_000].to_vec();
    let cases = [
        (noise(1, SIZE), "it has no partition table"),
        (noise(1, 100), "it has no partition table"),
        (cut, "it has 60000 bytes, but its partition table needs 99840"),
    ];
    for (index, (image, cause)) in cases.into_iter().enumerate() {
        for (name, page, format) in [
            ("raw", Page::File(image.clone()), ImageFormat::Raw),
            ("unset", Page::WithoutLength(image.clone()), ImageFormat::Unspecified),
        ] {
            let spec = OsImageSpec {
                format: format.into(),
                ..spec(&source.put(name, page), &sha256(&image))
            };
            let message = service.failure(&format!("{name}-{index}"), &spec).await;
            assert!(message.contains(cause), "{message}");
        }
    }
    assert!(service.files("cache/images").is_empty());
}

#[tokio::test]
async fn a_stalled_source_is_given_up() {
    let timing = Timing { stall: Duration::from_millis(300), ..PATIENT };
    let (service, source) = (Service::start(options(), timing).await, Source::start().await);
    let spec = spec(&source.put("os.raw", Page::Held(disk(1, SIZE))), &sha256(b""));
    let message = service.failure("os", &spec).await;
    assert!(message.ends_with("stalled for 300ms"), "{message}");
}

#[tokio::test]
async fn a_failure_stands_until_its_pause_is_over() {
    let (service, source) = (Service::start(options(), PATIENT).await, Source::start().await);
    let spec = spec(&source.url("os.raw"), &sha256(&disk(1, SIZE)));
    let message = service.failure("os", &spec).await;
    source.put("os.raw", Page::File(disk(1, SIZE)));
    assert_eq!(service.failure("os", &spec).await, message);

    let service = Service { timing: RETRYING, ..service }.restart().await;
    service.ask_until("os", &spec, |it| it.phase() == OsImagePhase::Ready).await;
    assert_eq!(source.requests("os.raw").len(), 2);
}

#[tokio::test]
async fn a_wrong_image_is_downloaded_again_only_once_it_has_changed() {
    let (service, source) = (Service::start(options(), RETRYING).await, Source::start().await);
    let url = source.put("os.raw", Page::Tagged(disk(1, SIZE), "\"old\""));
    let spec = spec(&url, &sha256(&disk(2, SIZE)));
    let retried = |it: &OsImageStatus| {
        it.error_message.contains("wrong checksum") && source.requests("os.raw").len() >= 3
    };
    service.ask_until("os", &spec, retried).await;
    let retries = source.requests("os.raw").split_off(1);
    assert!(retries.iter().all(|head| head.contains("if-none-match: \"old\"")));

    source.put("os.raw", Page::Tagged(disk(2, SIZE), "\"new\""));
    service.ask_until("os", &spec, |it| it.phase() == OsImagePhase::Ready).await;
}

#[tokio::test]
async fn a_newer_checksum_file_brings_a_new_image_and_leaves_the_old_url_alone() {
    let timing = Timing { recheck: Duration::from_secs(1), ..PATIENT };
    let (service, source) = (Service::start(options(), timing).await, Source::start().await);
    let release = |seed| {
        let url = source.put("latest.raw", Page::File(disk(seed, SIZE)));
        spec(&url, &source.put("sum", Page::File(sha256(&disk(seed, SIZE)).into())))
    };
    let old = service.ready("os", &release(1)).await;
    let newer = |it: &OsImageStatus| it.download.as_ref().is_some_and(|new| *new != old);
    let new = service.ask_until("os", &release(2), newer).await.download.unwrap();

    assert!(fetch(&new.url).await == disk(2, SIZE));
    assert!(fetch(&old.url).await == disk(1, SIZE));
}

#[tokio::test]
async fn a_watch_follows_an_image_but_shows_no_url() {
    let (service, source) = (Service::start(options(), PATIENT).await, Source::start().await);
    let spec = spec(&source.put("os.raw", Page::File(disk(1, SIZE))), &sha256(&disk(1, SIZE)));
    let watch = service.images().watch_os_images(WatchOsImagesRequest::default()).await;
    let mut notices = watch.unwrap().into_inner();
    service.ask("os", &spec).await.unwrap();
    loop {
        let image = notices.message().await.unwrap().unwrap().os_image;
        let status = image.and_then(|image| image.status).unwrap_or_default();
        assert_eq!(status.error_message, "");
        if let Some(download) = status.download {
            assert_eq!((download.url.as_str(), download.size_bytes), ("", SIZE as u64));
            break;
        }
    }
}
