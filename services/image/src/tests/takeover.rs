//! A standby that takes over, with nothing on its disk.

use rackwright_store::{Card, Database, Division, Leases, Share, Store, StoreKey};

use super::images::{SIZE, spec};
use super::postgres::PostgresServer;
use super::source::{Page, Source};
use super::*;

/// Long enough for a loaded machine. The test ends it by leaving.
const LEASE: Duration = Duration::from_secs(60);

async fn lead(database: &PostgresServer, key: &Path, options: Options) -> (Service, Leases) {
    let database = Database::connect(&database.url()).await.unwrap();
    let leases = Leases::join(database, "image", Division::None, LEASE, Card::default());
    let leases = leases.await.unwrap();
    let kept = leases.clone();
    tokio::spawn(async move { kept.keep().await });
    leases.until(|it| it.holds(&Share::lead())).await;
    let store = Store::open_shared(&leases, StoreKey::open(key).unwrap()).await.unwrap();
    (Service::start_on(Some(store), TempDir::new().unwrap(), options, PATIENT).await, leases)
}

#[tokio::test]
async fn the_urls_that_were_handed_out_work_again() {
    let (database, source) = (PostgresServer::start().await, Source::start().await);
    let (boot_image, keys) = (media::boot_image(1000), TempDir::new().unwrap());
    let key = keys.path().join("store.key");
    let mut options = Options { boot_image: Some(boot_image.path().into()), ..options() };
    let (mut first, leases) = lead(&database, &key, options.clone()).await;
    let image = disk(1, SIZE);
    let wanted = spec(&source.put("os", Page::File(image.clone())), &sha256(&image));
    let download = first.ready("os", &wanted).await;
    let medium = first.apply_medium("host", media::spec("token")).await.unwrap();
    let iso = fetch(&medium.url).await;

    let runtime = first.process.0.take();
    tokio::task::spawn_blocking(|| drop(runtime)).await.unwrap();
    leases.leave().await;
    options.image_listen = medium.base_url.trim_start_matches("http://").parse().unwrap();
    let _second = lead(&database, &key, options).await;

    assert!(fetch(&medium.url).await == iso);
    // Nobody has asked for it yet.
    eventually(async || (source.requests("os").len() == 2).then_some(())).await;
    let back = eventually(async || get(&download.url).await.error_for_status().ok()).await;
    assert!(back.bytes().await.unwrap() == image);
    assert_eq!(source.requests("os").len(), 2);
}
