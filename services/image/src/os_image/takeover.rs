//! A replica that takes over has the records of its predecessor, and not its files.

use std::time::Duration;

use futures::future::try_join_all;
use rackwright_store::{Collection, Edit, Error, Key};

use super::record::State;
use super::{Cache, Image};

/// A BMC that pulls firmware takes a 503 for an answer, and most wait longer than this for one.
const LONGEST_WAIT: Duration = Duration::from_secs(20);

/// The same source gives the same file, and so the URLs that were handed out.
pub async fn fetch_missing(images: &Collection<Image>, cache: &Cache) -> Result<(), Error> {
    let look = |image: Option<&Image>| {
        let Some(mut image) = image.cloned() else { return Ok(Edit::Keep) };
        for served in image.served.clone().iter().filter(|it| !cache.contains(&it.blob)) {
            image.lose(&served.blob);
        }
        Ok::<_, Error>(Edit::Put(image))
    };
    let (all, mut looks) = (images.snapshot().0, Vec::new());
    for image in &all {
        looks.push(images.update(&image.key, look));
    }
    try_join_all(looks).await.map(drop)
}

/// Waits a little for an image that is being fetched.
pub async fn await_fetch(images: &Collection<Image>, image: &Key) {
    let mut changes = images.changes();
    let is_coming = || {
        images.get(image).is_some_and(|it| {
            matches!(it.record.state, State::Resolving | State::Downloading { .. })
        })
    };
    let arrival = async { while is_coming() && changes.changed().await.is_ok() {} };
    let _ = tokio::time::timeout(LONGEST_WAIT, arrival).await;
}
