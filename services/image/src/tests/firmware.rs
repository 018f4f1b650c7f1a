//! Firmware images in the cache.

use rackwright_proto::image::v1::{ImageFormat, OsImagePhase, OsImageSpec};
use reqwest::StatusCode;
use reqwest::header::{CONTENT_LENGTH, RANGE};

use super::images::{SIZE, spec};
use super::source::{Page, Source};
use super::*;

fn firmware(url: &str, checksum: &str) -> OsImageSpec {
    OsImageSpec { format: ImageFormat::Firmware.into(), ..spec(url, checksum) }
}

#[tokio::test]
async fn any_file_is_served_to_bmcs_as_it_is_and_across_a_restart() {
    let image_agent_url = Some("http://127.0.0.78:1".parse().unwrap());
    let service = Service::start(Options { image_agent_url, ..options() }, PATIENT).await;
    let source = Source::start().await;
    let zip = [&b"PK\x03\x04"[..], &noise(1, SIZE)].concat();
    let spec = firmware(&source.put("bios.fwpkg", Page::File(zip.clone())), "");
    let download = service.ready("a", &spec).await;
    assert_eq!((download.size_bytes, &download.blake3), (zip.len() as u64, &blake3(&zip)));
    service.ready("b", &spec).await;
    assert_eq!(source.requests("bios.fwpkg").len(), 1);

    let (_service, url) = (service.restart().await, download.url);
    assert!(fetch(&url).await == zip);
    let head = client().head(&url).send().await.unwrap();
    assert_eq!(head.headers()[CONTENT_LENGTH], zip.len().to_string());
    let part = client().get(&url).header(RANGE, "bytes=2-9").send().await.unwrap();
    assert_eq!(part.status(), StatusCode::PARTIAL_CONTENT);
    assert_eq!(part.bytes().await.unwrap(), zip[2..10]);
    let as_disk = url.replace("/firmware/", "/os/").replace("/bios.fwpkg", ".raw");
    for other in [as_disk, url.replace(".fwpkg", ".bin")] {
        assert_eq!(get(&other).await.status(), StatusCode::NOT_FOUND);
    }
}

#[tokio::test]
async fn the_url_ends_in_a_safe_form_of_the_files_own_name() {
    let (service, source) = (Service::start(options(), PATIENT).await, Source::start().await);
    let long = format!("{}.exe", "x".repeat(300));
    for (path, name) in [
        ("r650/BIOS_X1Y2Z_WN64_1.13.2.EXE", "BIOS_X1Y2Z_WN64_1.13.2.EXE"),
        ("iLO%205%2F%C3%BC%3F%23.bin", "iLO_5____.bin"),
        (&long, &long[long.len() - 96..]),
        ("latest/", "firmware.bin"),
        ("...", "firmware.bin"),
    ] {
        let url = source.put(path, Page::File(path.into())) + "?signature=secret";
        let served = service.ready("image", &firmware(&url, "")).await.url;
        assert_eq!(served.rsplit('/').next(), Some(name));
        assert_eq!(fetch(&served).await, path.as_bytes());
    }
}

#[tokio::test]
async fn a_checksum_is_verified_even_if_the_file_is_cached_without_one() {
    let (service, source) = (Service::start(options(), PATIENT).await, Source::start().await);
    let image = noise(1, SIZE);
    let url = source.put("bmc.bin", Page::File(image.clone()));
    let list = source.put("SUMS", Page::File(format!("{}  bmc.bin", sha256(&image)).into()));
    for checksum in ["", &sha256(&image), &list] {
        assert_eq!(service.ready("good", &firmware(&url, checksum)).await.blake3, blake3(&image));
    }
    let said = service.failure("bad", &firmware(&url, &sha256(b"other"))).await;
    assert!(said.contains("wrong checksum"), "{said}");
    assert!(service.ask("bad", &firmware(&url, "abc")).await.is_err());
}

#[tokio::test]
async fn what_was_cached_as_firmware_is_not_taken_for_a_disk_image() {
    let (service, source) = (Service::start(options(), PATIENT).await, Source::start().await);
    let (url, sum) = (source.put("bios.bin", Page::File(vec![1; SIZE])), sha256(&[1; SIZE]));
    service.ready("firmware", &firmware(&url, &sum)).await;
    assert!(service.failure("os", &spec(&url, &sum)).await.contains("no partition table"));
}

#[tokio::test]
async fn without_a_checksum_each_url_has_its_own_file() {
    let (service, source) = (Service::start(options(), PATIENT).await, Source::start().await);
    for (seed, path, query) in
        [(1, "a/bios.bin", ""), (2, "b/bios.bin", ""), (3, "b/bios.bin", "?v=2")]
    {
        let url = source.put(path, Page::File(noise(seed, SIZE))) + query;
        let download = service.ready("image", &firmware(&url, "")).await;
        assert!(fetch(&download.url).await == noise(seed, SIZE));
    }
}

#[tokio::test]
async fn without_a_checksum_a_replaced_file_is_noticed_and_the_old_url_keeps_its_bytes() {
    let service = Service::start(options(), Timing { refetch: SOON * 3, ..PATIENT }).await;
    let source = Source::start().await;
    let spec = firmware(&source.put("bios.bin", Page::File(b"old".into())), "");
    let old = service.ready("image", &spec).await;
    source.put("bios.bin", Page::File(b"new".into()));
    let new =
        service.ask_until("image", &spec, |it| it.download.as_ref().is_some_and(|it| *it != old));
    assert_eq!(fetch(&new.await.download.unwrap().url).await, b"new");
    assert_eq!(fetch(&old.url).await, b"old");
}

#[tokio::test]
async fn a_failure_is_reported_and_a_later_apply_tries_again() {
    let (service, source) = (Service::start(options(), RETRYING).await, Source::start().await);
    for (name, page, cause) in [
        ("empty", Page::File(Vec::new()), "it is empty"),
        ("cut", Page::Truncated(noise(1, SIZE)), "truncated after 50000 bytes"),
    ] {
        let spec = firmware(&source.put(name, page), "");
        let said = service.failure(name, &spec).await;
        assert!(said.contains(cause), "{said}");
        source.put(name, Page::File(b"mended".into()));
        let status = service.ask_until(name, &spec, |it| it.phase() == OsImagePhase::Ready).await;
        assert_eq!(fetch(&status.download.unwrap().url).await, b"mended");
    }
}
