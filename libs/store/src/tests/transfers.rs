//! Backups, restores and moves.

use super::*;

on_both_backends!(
    a_backup_of_a_busy_store_is_of_one_moment,
    either_backend_restores_a_backup_as_another_store,
    a_restore_that_is_refused_leaves_nothing,
    a_store_can_be_marked_as_restored_only_while_it_is_stopped,
    a_store_from_a_newer_release_is_left_alone,
);

/// A new place with the same key.
fn beside(ground: &Ground, other: Ground) -> Ground {
    std::fs::copy(ground.key_file(), other.key_file()).unwrap();
    other
}

async fn a_backup_of_a_busy_store_is_of_one_moment(ground: Ground) {
    let notes = ground.open().await;
    create(&notes, "first").await.unwrap();
    let writing = async {
        for number in 0.. {
            create(&notes, &number.to_string()).await.unwrap();
        }
    };
    let copying = async {
        for _ in 0..10 {
            let store = ground.backup().await.0.remove(0);
            assert_eq!(store.records.len() as i64, store.revision);
        }
    };
    tokio::select! {
        () = writing => {}
        () = copying => {}
    }
}

async fn either_backend_restores_a_backup_as_another_store(ground: Ground) {
    let notes = ground.open().await;
    for (name, text) in [("a", "pending"), ("b", "pending"), ("c", "gone")] {
        set(&notes, name, text).await;
    }
    remove(&notes, "c").await;
    let file = ground.backup().await.to_bytes().unwrap();
    for target in [Ground::sqlite().await, Ground::postgres().await] {
        let target = beside(&ground, target);
        Backup::from_bytes(&file)
            .unwrap()
            .restore(&target.location(), &target.key())
            .await
            .unwrap();
        let restored = target.open().await;
        assert_eq!(texts(&restored), ["a=doubted", "b=doubted"]);
        assert_ne!(restored.store().id(), notes.store().id());
        assert!(matches!(restored.watch_after(Revision(4)).try_next(), Err(Error::Expired)));
        set(&restored, "b", "pending").await;
        drop(restored);
        assert_eq!(texts(&target.open().await), ["a=doubted", "b=pending"]);
    }
}

async fn a_restore_that_is_refused_leaves_nothing(target: Ground) {
    let notes = target.open().await;
    let ground = beside(&target, Ground::sqlite().await);
    set(&ground.open().await, "a", "one").await;
    let restore = async |key: &StoreKey| {
        let mut backup = ground.backup().await;
        let first = admin::Contents { service: "first".into(), ..backup.0[0].clone() };
        backup.0.insert(0, first);
        backup.restore(&target.location(), key).await
    };
    assert!(matches!(restore(&ground.key()).await, Err(Error::InUse(_) | Error::Running(_))));
    set(&notes, "b", "two").await;
    drop(notes);
    target.stop().await;
    let before = target.backup().await;
    let refusal = once_free(async || restore(&ground.key()).await).await;
    assert!(matches!(refusal, Err(Error::Occupied(service)) if service == SERVICE));
    assert!(matches!(restore(&Ground::sqlite().await.key()).await, Err(Error::WrongKey { .. })));
    assert_eq!(target.backup().await, before);
    assert_eq!(before.services().collect::<Vec<_>>(), [(SERVICE, 1)]);
}

async fn a_store_can_be_marked_as_restored_only_while_it_is_stopped(ground: Ground) {
    let notes = ground.open().await;
    set(&notes, "a", "pending").await;
    let (id, mark) = (notes.store().id().to_owned(), async || {
        mark_restored(&ground.location(), &ground.key()).await
    });
    assert!(matches!(mark().await, Err(Error::InUse(_) | Error::Running(_))));
    drop(notes);
    ground.stop().await;
    once_free(mark).await.unwrap();
    let notes = ground.open().await;
    assert_eq!(texts(&notes), ["a=doubted"]);
    assert_ne!(notes.store().id(), id);
}

async fn a_store_from_a_newer_release_is_left_alone(ground: Ground) {
    set(&ground.open().await, "a", "one").await;
    let before = ground.backup().await;
    ground.sql("UPDATE _sqlx_migrations SET version = 9000 + version").await;
    assert!(matches!(ground.try_open().await, Err(Error::Newer { .. })));
    assert!(matches!(Backup::take(&ground.location()).await, Err(Error::Newer { .. })));
    ground.sql("UPDATE _sqlx_migrations SET version = version - 9000").await;
    assert_eq!(ground.backup().await, before);
}

#[tokio::test]
async fn a_file_that_is_cut_short_or_changed_is_refused() {
    let ground = Ground::sqlite().await;
    set(&ground.open().await, "a", "one").await;
    let mut backup = ground.backup().await;
    let file = String::from_utf8(backup.to_bytes().unwrap()).unwrap();
    assert_eq!(Backup::from_bytes(file.as_bytes()).unwrap(), backup);
    for length in 0..file.len() - 1 {
        assert!(Backup::from_bytes(&file.as_bytes()[..length]).is_err());
    }
    assert!(
        Backup::from_bytes(file.replace("\"revision\":1", "\"revision\":2").as_bytes()).is_err()
    );
    backup.0[0].schema_version += 1;
    assert!(matches!(Backup::from_bytes(&backup.to_bytes().unwrap()), Err(Error::Newer { .. })));
    backup.0[0].service = "../outside".into();
    assert!(matches!(Backup::from_bytes(&backup.to_bytes().unwrap()), Err(Error::BadBackup(_))));
}

#[tokio::test]
async fn an_interrupted_restore_starts_no_service_and_can_be_repeated() {
    let ground = Ground::sqlite().await;
    set(&ground.open().await, "a", "one").await;
    let target = beside(&ground, Ground::sqlite().await);
    set(&target.open().await, "half", "of it").await;
    std::fs::write(target.directory.path().join("store.restoring"), SERVICE).unwrap();
    assert!(matches!(target.try_open().await, Err(Error::HalfRestored(_))));
    let restore = async || ground.backup().await.restore(&target.location(), &target.key()).await;
    once_free(restore).await.unwrap();
    assert_eq!(texts(&target.open().await), ["a=one"]);
}

#[tokio::test]
async fn a_move_keeps_the_store_what_it_is_and_closes_the_directory() {
    let ground = Ground::sqlite().await;
    let notes = ground.open().await;
    let revision = set(&notes, "a", "pending").await;
    set(&notes, "b", "two").await;
    let (before, id) = (ground.backup().await, notes.store().id().to_owned());
    let (target, occupied) =
        (beside(&ground, Ground::postgres().await), beside(&ground, Ground::postgres().await));
    let move_to = async |target: &Ground| {
        move_to_database(ground.directory.path(), &target.database().url(), &ground.key()).await
    };
    assert!(matches!(move_to(&target).await, Err(Error::InUse(_))));
    drop(notes);
    set(&occupied.open().await, "other", "").await;
    occupied.stop().await;
    assert!(matches!(once_free(async || move_to(&occupied).await).await, Err(Error::Occupied(_))));
    assert_eq!(ground.report().await.moved_to, None);

    once_free(async || move_to(&target).await).await.unwrap();
    // As if the reply to the commit had been lost.
    let [moved, moving] =
        ["store.moved", "store.moving"].map(|it| ground.store_directory().join(it));
    std::fs::rename(moved, moving).unwrap();
    assert!(matches!(ground.try_open().await, Err(Error::Moved { .. })));
    once_free(async || move_to(&target).await).await.unwrap();

    assert!(matches!(ground.try_open().await, Err(Error::Moved { .. })));
    assert!(matches!(once_free(async || move_to(&target).await).await, Err(Error::Moved { .. })));
    assert!(matches!(Backup::take(&ground.location()).await, Err(Error::Moved { .. })));
    std::fs::remove_file(ground.store_directory().join("store.moved")).unwrap();
    assert_eq!((&ground.backup().await, &target.backup().await), (&before, &before));
    let notes = target.open().await;
    assert_eq!(
        (notes.store().id(), texts(&notes)),
        (&*id, vec!["a=pending".into(), "b=two".into()])
    );
    assert_eq!(notes.watch_after(revision).try_next().unwrap().unwrap().key().name, "b");
}
