//! Keeping OS images on disk.

use rackwright_proto::image::v1::*;

use super::images::{SIZE, spec};
use super::source::{Page, Source};
use super::*;

fn offer(source: &Source, seed: u64) -> OsImageSpec {
    let image = disk(seed, SIZE);
    spec(&source.put(&seed.to_string(), Page::File(image.clone())), &sha256(&image))
}

impl Service {
    async fn delete(&self, name: &str, forget: bool) {
        let request = DeleteOsImageRequest { name: name.into(), forget, ..Default::default() };
        self.images().delete_os_image(request).await.unwrap();
        self.gone(name).await;
    }

    async fn gone(&self, name: &str) {
        let request = GetOsImageRequest { name: name.into(), ..Default::default() };
        let refusal = eventually(async || self.images().get_os_image(request.clone()).await.err());
        assert_eq!(refusal.await.code(), tonic::Code::NotFound);
    }
}

#[tokio::test]
async fn a_download_that_was_killed_starts_again_and_a_finished_one_does_not() {
    let (service, source) = (Service::start(options(), PATIENT).await, Source::start().await);
    let image = disk(1, 3 << 20);
    let spec = spec(&source.put("os.raw", Page::Held(image.clone())), &sha256(&image));
    service.ask_until("os", &spec, |it| it.percent > 0).await;
    // A process that is killed leaves its partial file behind.
    let leave = |data: &Path| fs::write(data.join("cache/partial/left"), &image[..99]).unwrap();
    let service = service.restart_after(leave).await;
    source.release();
    let download = service.ready("os", &spec).await;
    assert!(service.files("cache/partial").is_empty());

    let service = service.restart().await;
    assert!(fetch(&download.url).await == image);
    assert_eq!(service.ready("os", &spec).await, download);
    assert_eq!(source.requests("os.raw").len(), 2);
}

#[tokio::test]
async fn a_file_that_has_vanished_or_shrunk_is_fetched_again() {
    let (service, source) = (Service::start(options(), PATIENT).await, Source::start().await);
    let spec = offer(&source, 1);
    let download = service.ready("os", &spec).await;

    fs::remove_dir_all(service.directory.path().join("cache")).unwrap();
    assert_eq!(service.ready("os", &spec).await, download);

    fs::write(&service.files("cache/images")[0], "short").unwrap();
    assert_eq!(get(&download.url).await.status(), 503);
    let back = eventually(async || get(&download.url).await.error_for_status().ok()).await;
    assert!(back.bytes().await.unwrap() == disk(1, SIZE));
    assert_eq!(source.requests("1").len(), 3);
}

#[tokio::test]
async fn the_least_recently_used_image_without_a_url_makes_room() {
    let options = Options { image_cache_size: 3 * SIZE as u64, ..options() };
    let (service, source) = (Service::start(options, PATIENT).await, Source::start().await);
    let live = service.ready("1", &offer(&source, 1)).await;
    let used_last = service.ready("2", &offer(&source, 2)).await;
    service.ready("3", &offer(&source, 3)).await;
    let message = service.failure("refused", &offer(&source, 4)).await;
    assert!(message.contains("full of images in use"), "{message}");

    fetch(&used_last.url).await;
    service.delete("2", true).await;
    service.delete("3", true).await;
    service.ready("4", &offer(&source, 4)).await;

    assert_eq!(service.files("cache/images").len(), 3);
    assert!(fetch(&live.url).await == disk(1, SIZE));
    service.ready("2", &offer(&source, 2)).await;
    assert_eq!(source.requests("2").len(), 1);
}

#[tokio::test]
async fn an_image_outlives_its_url() {
    let options = Options { url_lifetime: Duration::from_secs(3), ..options() };
    let (service, source) = (Service::start(options, PATIENT).await, Source::start().await);
    let first = service.ready("os", &offer(&source, 1)).await;
    service.gone("os").await;
    assert_eq!(get(&first.url).await.status(), 404);

    assert_ne!(service.ready("os", &offer(&source, 1)).await.url, first.url);
    assert_eq!(source.requests("1").len(), 1);
}

#[tokio::test]
async fn a_file_goes_with_the_last_name_that_is_deleted() {
    let (service, source) = (Service::start(options(), PATIENT).await, Source::start().await);
    let spec = offer(&source, 1);
    let (first, second) = (service.ready("a", &spec).await, service.ready("b", &spec).await);
    service.delete("a", false).await;
    assert_eq!(get(&first.url).await.status(), 404);
    assert!(fetch(&second.url).await == disk(1, SIZE));

    service.delete("b", false).await;
    assert!(service.files("cache/images").is_empty() && service.files("cache/sources").is_empty());
}

#[tokio::test]
async fn downloads_wait_for_a_slot_and_a_deleted_one_frees_its_own() {
    let (service, source) = (Service::start(options(), PATIENT).await, Source::start().await);
    let held = source.put("held", Page::Held(disk(1, SIZE)));
    for name in ["a", "b", "c", "d"] {
        service.ask_until(name, &spec(&held, &name.repeat(64)), |it| it.percent > 0).await;
    }
    let fifth = offer(&source, 5);
    service.ask("e", &fifth).await.unwrap();
    service.failure("after", &spec(&held, &source.url("missing"))).await;
    assert!(source.requests("5").is_empty());

    service.delete("a", false).await;
    service.ready("e", &fifth).await;
    eventually(async || (service.files("cache/partial").len() == 3).then_some(())).await;
}
