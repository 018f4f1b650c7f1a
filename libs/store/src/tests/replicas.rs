//! Replicas on a real PostgreSQL server.

use std::time::Duration;

use super::*;

fn shares(notes: &Collection<Note>) -> Vec<Share> {
    Share::all_of("").filter(|share| notes.store().holds(share)).collect()
}

#[tokio::test]
async fn racing_replicas_lose_no_update_and_see_each_others_removals() {
    let ground = Ground::postgres().await;
    let join = async || ground.join(&ground.database().url(), Division::ByHost, LONG_LEASE).await;
    let replicas = [join().await, join().await];
    let add = |current: Option<&Note>| {
        Ok(Edit::Put(Note { done: current.map_or(0, |it| it.done) + 1, ..note("") }))
    };
    let counter = key("counter");
    let updates = (0..40).map(|turn| replicas[turn % 2].update::<Error>(&counter, add));
    futures::future::try_join_all(updates).await.unwrap();
    for notes in &replicas {
        notes.store().refresh().await.unwrap();
        assert_eq!(notes.get(&counter).unwrap().record.done, 40);
    }

    let (_, mut watch) = replicas[1].snapshot();
    remove(&replicas[0], "counter").await;
    assert!(matches!(watch.next().await, Ok(Event::Removed(key, _)) if key == counter));
}

#[tokio::test]
async fn only_the_leader_writes_and_its_successor_has_all_of_it() {
    let ground = Ground::postgres().await;
    let join = async || ground.join(&ground.database().url(), Division::None, LONG_LEASE).await;
    let (first, second) = (join().await, join().await);
    set(&first, "a", "one").await;
    assert!(matches!(create(&second, "b").await, Err(Error::NoLease)));

    leases(&first).leave().await;
    leases(&second).renew().await.unwrap();
    assert!(matches!(create(&first, "b").await, Err(Error::NoLease)));
    second.store().refresh().await.unwrap();
    assert_eq!(texts(&second), ["a=one"]);
    assert_eq!(create(&second, "b").await.unwrap(), Revision(2));
}

#[tokio::test]
async fn a_paused_holder_has_stopped_before_another_begins_and_never_resumes() {
    let ground = Ground::postgres().await;
    let url = ground.database().url();
    // Nothing renews its lease, which is all that a pause means to the others.
    let paused = ground.join(&url, Division::ByHost, Duration::from_secs(2)).await;
    let next = ground.join(&url, Division::ByHost, LONG_LEASE).await;
    eventually(async || {
        leases(&next).renew().await.unwrap();
        let (taken, kept) = (shares(&next), shares(&paused));
        assert!(taken.iter().all(|share| !kept.contains(share)));
        (taken.len() == 32 && next.store().holds(&Share::lead())).then_some(())
    })
    .await;

    leases(&paused).renew().await.unwrap();
    assert!(shares(&paused).is_empty() && !paused.store().holds(&Share::lead()));
    assert!(matches!(create(&paused, "late").await, Err(Error::NoLease)));
    assert!(matches!(leases(&paused).keep().await, Error::LeaseLost(_)));
}

#[tokio::test]
async fn the_database_refuses_a_holder_whose_own_clock_stood_still() {
    let ground = Ground::postgres().await;
    let notes = ground.open().await;
    ground.sql("UPDATE rackwright_leases SET expires = now()").await;
    assert!(notes.store().holds(&Share::lead()));
    assert!(matches!(create(&notes, "late").await, Err(Error::NoLease)));
    assert_eq!(ground.report().await.records, 0);
}

#[tokio::test]
async fn a_share_passes_to_a_newcomer_only_when_it_has_run_out() {
    let ground = Ground::postgres().await;
    let join = async || ground.join(&ground.database().url(), Division::ByHost, LONG_LEASE).await;
    let (old, new) = (join().await, join().await);
    assert_eq!([shares(&old).len(), shares(&new).len()], [32, 0]);
    for notes in [&old, &new] {
        leases(notes).renew().await.unwrap();
    }
    assert!(shares(&old).len() < 32 && shares(&new).is_empty());

    // Those that the old one did not renew.
    let lapse = "UPDATE rackwright_leases l SET expires = now()
        WHERE expires < (SELECT max(expires) FROM rackwright_leases WHERE holder = l.holder)";
    ground.sql(lapse).await;
    leases(&new).renew().await.unwrap();
    let mut all = [shares(&old), shares(&new)].concat();
    all.sort();
    assert_eq!(all.len(), 32);
    assert!(all.windows(2).all(|pair| pair[0] != pair[1]));
}

#[tokio::test]
async fn a_renewal_never_shortens_a_lease() {
    let ground = Ground::postgres().await;
    let notes = ground.open().await;
    ground.sql("UPDATE rackwright_leases SET expires = '3000-01-01'").await;
    leases(&notes).renew().await.unwrap();
    let shortened = "SELECT count(*) FROM rackwright_leases WHERE expires < '3000-01-01'";
    assert_eq!(ground.database().sql(shortened).await, "0");
}
