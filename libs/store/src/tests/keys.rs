//! The store key, and its rotation.

use super::*;

on_both_backends!(
    a_wrong_key_stops_the_start_and_changes_nothing,
    a_running_service_reseals_without_a_change_that_shows,
    a_stopped_service_is_resealed_from_outside,
    a_key_that_is_withdrawn_too_soon_still_opens,
);

fn new_key() -> String {
    StoreKey::generate_text().unwrap()
}

async fn until_resealed(ground: &Ground, notes: &Collection<Note>) {
    eventually(async || {
        if let Some(leases) = notes.store().leases() {
            leases.renew().await.unwrap();
        }
        let report = ground.report().await;
        (report.under_older_keys + report.unreadable == 0).then_some(())
    })
    .await;
}

async fn a_wrong_key_stops_the_start_and_changes_nothing(ground: Ground) {
    set(&ground.open().await, "a", "hunter2").await;
    let before = ground.backup().await;
    assert!(!String::from_utf8_lossy(&before.0[0].records[0].bytes).contains("hunter2"));
    ground.write_keys(&[&new_key()]);
    let refusal = ground.try_open().await.err().unwrap();
    assert!(matches!(refusal, Error::WrongKey { .. }), "{refusal}");
    assert_eq!(ground.backup().await, before);
    let report = ground.report().await;
    assert_eq!((report.unreadable, report.replicas.len()), (1, 0));
}

async fn a_running_service_reseals_without_a_change_that_shows(ground: Ground) {
    let (old, new) = (new_key(), new_key());
    ground.write_keys(&[&old]);
    let notes = ground.open().await;
    let revision = set(&notes, "a", "one").await;
    ground.write_keys(&["# since today\n", &new, "\n", &old]);
    until_resealed(&ground, &notes).await;
    set(&notes, "b", "two").await;
    drop(notes);

    ground.write_keys(&[&new]);
    let notes = ground.open().await;
    assert_eq!(texts(&notes), ["a=one", "b=two"]);
    assert_eq!(notes.get(&key("a")).unwrap().revision, revision);
}

async fn a_stopped_service_is_resealed_from_outside(ground: Ground) {
    let (old, new) = (new_key(), new_key());
    ground.write_keys(&[&old]);
    set(&ground.open().await, "a", "one").await;
    ground.stop().await;
    ground.write_keys(&[&new]);
    assert!(matches!(reseal(&ground.location(), &ground.key()).await, Err(Error::WrongKey { .. })));
    ground.write_keys(&[&new, &old]);
    reseal(&ground.location(), &ground.key()).await.unwrap();
    ground.write_keys(&[&new]);
    assert_eq!(texts(&ground.open().await), ["a=one"]);
}

async fn a_key_that_is_withdrawn_too_soon_still_opens(ground: Ground) {
    let notes = ground.open().await;
    set(&notes, "a", "one").await;
    ground.write_keys(&[&new_key()]);
    until_resealed(&ground, &notes).await;
    drop(notes);
    assert_eq!(texts(&ground.open().await), ["a=one"]);
}

#[tokio::test]
async fn replicas_read_each_other_while_their_files_differ_and_reseal_once_they_agree() {
    let (ground, elsewhere) = (Ground::postgres().await, Ground::sqlite().await);
    let (url, old, new) = (ground.database().url(), new_key(), new_key());
    elsewhere.write_keys(&[&old, &new]);
    let behind = elsewhere.join(&url, Division::ByHost, LONG_LEASE).await;
    leases(&behind).renew().await.unwrap();
    ground.write_keys(&[&new]);
    let refusal = Database::connect_for(&url, SERVICE, &ground.key()).await.err().unwrap();
    assert!(matches!(refusal, Error::KeyLacking { .. }), "{refusal}");

    ground.write_keys(&[&new, &old]);
    let ahead = ground.join(&url, Division::ByHost, LONG_LEASE).await;
    leases(&ahead).renew().await.unwrap();
    set(&behind, "a", "one").await;
    set(&ahead, "b", "two").await;
    for notes in [&ahead, &behind] {
        notes.store().refresh().await.unwrap();
        assert_eq!(texts(notes), ["a=one", "b=two"]);
    }
    reseal(&ground.location(), &ground.key()).await.unwrap();
    assert_ne!(ground.report().await.under_older_keys, 0);

    elsewhere.write_keys(&[&new, &old]);
    until_resealed(&ground, &behind).await;
}

#[tokio::test]
async fn a_lost_key_is_not_replaced_and_a_malformed_file_is_not_taken_up() {
    let ground = Ground::sqlite().await;
    set(&ground.open().await, "a", "one").await;
    let key = ground.key();
    let before = key.fingerprints();
    ground.write_keys(&[&new_key(), "hunter2\n"]);
    assert!(matches!(key.reload(), Err(Error::MalformedKey { line: 2, .. })));
    assert_eq!(key.fingerprints(), before);

    std::fs::remove_file(ground.key_file()).unwrap();
    assert!(matches!(ground.try_open().await, Err(Error::NoKey(_))));
    assert!(!ground.key_file().exists());
}
