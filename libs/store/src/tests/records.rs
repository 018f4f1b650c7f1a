use std::time::Duration;

use super::*;
use crate::mirror::REMOVALS_KEPT;

on_both_backends!(
    records_and_revisions_outlive_a_restart,
    a_transaction_with_one_stale_write_changes_nothing,
    racing_updates_all_count,
    a_slow_watcher_gets_only_the_latest,
    a_watch_never_silently_misses_a_removal,
    the_index_follows_changes,
);

fn drain(watch: &mut Watch<Note>) -> Vec<String> {
    let describe = |event| match event {
        Event::<Note>::Put(stored) => format!("{}={}", stored.key.name, stored.record.text),
        Event::Removed(key, _) => format!("-{}", key.name),
    };
    std::iter::from_fn(|| watch.try_next().unwrap()).map(describe).collect()
}

async fn records_and_revisions_outlive_a_restart(ground: Ground) {
    let notes = ground.open().await;
    let (id, first) = (notes.store().id().to_owned(), set(&notes, "a", "one").await);
    set(&notes, "b", "two").await;
    drop(notes);

    let notes = ground.open().await;
    assert_eq!(notes.store().id(), id);
    assert_eq!(drain(&mut notes.watch_after(first)), ["b=two"]);
    assert_eq!(set(&notes, "a", "one").await, first, "an equal record is not written");
    assert_eq!(set(&notes, "a", "three").await, Revision(3));
}

async fn a_transaction_with_one_stale_write_changes_nothing(ground: Ground) {
    let notes = ground.open().await;
    let stale = set(&notes, "a", "one").await;
    let fresh = set(&notes, "a", "two").await;
    let both = |expected| {
        [notes.put(key("b"), None, note("new")).unwrap(), notes.remove(key("a"), expected)]
    };

    assert!(matches!(notes.store().commit(both(stale)).await, Err(Error::Conflict)));
    assert!(notes.get(&key("b")).is_none());
    notes.store().commit(both(fresh)).await.unwrap();
    assert_eq!(drain(&mut notes.watch_after(fresh)), ["b=new", "-a"]);
}

async fn racing_updates_all_count(ground: Ground) {
    let (notes, counter) = (ground.open().await, key("counter"));
    let add = |current: Option<&Note>| {
        Ok(Edit::Put(Note { done: current.map_or(0, |it| it.done) + 1, ..note("") }))
    };
    futures::future::try_join_all((0..40).map(|_| notes.update::<Error>(&counter, add)))
        .await
        .unwrap();
    assert_eq!(notes.get(&counter).unwrap().record.done, 40);
}

async fn a_slow_watcher_gets_only_the_latest(ground: Ground) {
    let notes = ground.open().await;
    let (_, mut watch) = notes.snapshot();
    for (name, text) in [("a", "1"), ("b", "1"), ("a", "2"), ("c", "1")] {
        set(&notes, name, text).await;
    }
    remove(&notes, "b").await;
    assert_eq!(drain(&mut watch), ["a=2", "c=1", "-b"]);
}

async fn a_watch_never_silently_misses_a_removal(ground: Ground) {
    let notes = ground.open().await;
    let keys: Vec<_> = (0..=REMOVALS_KEPT).map(|number| key(&number.to_string())).collect();
    let puts: Vec<_> =
        keys.iter().map(|key| notes.put(key.clone(), None, note("")).unwrap()).collect();
    let first = notes.store().commit(puts).await.unwrap();
    let (existing, mut watch) = notes.snapshot();
    notes
        .store()
        .commit(existing.iter().map(|it| notes.remove(it.key.clone(), it.revision)))
        .await
        .unwrap();
    assert!(matches!(watch.try_next(), Err(Error::Expired)));

    drop((notes, watch));
    assert!(matches!(ground.open().await.watch_after(first).try_next(), Err(Error::Expired)));
}

async fn the_index_follows_changes(ground: Ground) {
    let notes = ground.open().await;
    for (name, text) in [("a", "red round"), ("b", "red"), ("c", "red"), ("a", "blue round")] {
        set(&notes, name, text).await;
    }
    remove(&notes, "c").await;
    let names = |term| notes.find(term).iter().map(|it| it.key.name.clone()).collect::<String>();
    assert_eq!([names("red"), names("round"), names("green")], ["b", "a", ""]);
}

#[tokio::test]
async fn files_hold_no_plain_text() {
    let ground = Ground::sqlite().await;
    let notes = ground.open().await;
    set(&notes, "a", "hunter2").await;
    let files = std::fs::read_dir(ground.store_directory()).unwrap();
    let contents = files.flat_map(|entry| std::fs::read(entry?.path()));
    let all = String::from_utf8_lossy(&contents.flatten().collect::<Vec<_>>()).into_owned();
    assert!(all.contains("note") && !all.contains("hunter2"));
}

#[tokio::test]
async fn one_process_at_a_time() {
    let ground = Ground::sqlite().await;
    let _first = ground.open().await;
    let second = Store::open(&ground.store_directory(), &ground.key_file()).await;
    assert!(matches!(second, Err(Error::InUse(_))));
}

#[test]
fn pauses_double_up_to_the_cap() {
    let backoff = Backoff { first: Duration::from_secs(10), longest: Duration::from_secs(60) };
    let range = |failures| {
        (backoff.pause(failures, 0).as_secs(), backoff.pause(failures, u16::MAX).as_secs())
    };
    assert_eq!(
        [1, 2, 3, 4, u32::MAX].map(range),
        [(5, 10), (10, 20), (20, 40), (30, 60), (30, 60)]
    );
}
