//! Replicas on a real PostgreSQL server.

use std::time::Duration;

use tokio_util::task::AbortOnDropHandle;

use super::server::PostgresServer;
use super::*;

/// Long enough for a loaded machine. The tests end a lease by leaving, and do not wait it out.
const LEASE: Duration = Duration::from_secs(20);

struct Member {
    leases: Leases,
    _keeping: AbortOnDropHandle<Error>,
}

impl Member {
    async fn join(server: &PostgresServer, division: Division) -> Self {
        let database = Database::connect(&server.url()).await.unwrap();
        let leases =
            Leases::join(database, "notes", division, LEASE, Card::default()).await.unwrap();
        let kept = leases.clone();
        Self {
            leases,
            _keeping: AbortOnDropHandle::new(tokio::spawn(async move { kept.keep().await })),
        }
    }

    async fn notes(&self, directory: &Path) -> Collection<Note> {
        let key = StoreKey::open(&directory.join("key")).unwrap();
        Store::open_shared(&self.leases, key).await.unwrap().collection().await.unwrap()
    }
}

#[tokio::test]
async fn racing_replicas_lose_no_update_and_see_each_others_removals() {
    let (server, directory) = (PostgresServer::start().await, tempfile::tempdir().unwrap());
    let (one, other) = (
        Member::join(&server, Division::ByHost).await,
        Member::join(&server, Division::ByHost).await,
    );
    let replicas = [one.notes(directory.path()).await, other.notes(directory.path()).await];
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
    let (server, directory) = (PostgresServer::start().await, tempfile::tempdir().unwrap());
    let (first, second) =
        (Member::join(&server, Division::None).await, Member::join(&server, Division::None).await);
    let (notes, early) =
        (first.notes(directory.path()).await, second.notes(directory.path()).await);
    set(&notes, "a", "one").await;
    let write = async |notes: &Collection<Note>| {
        notes.store().commit([notes.put(key("b"), None, note("")).unwrap()]).await
    };
    assert!(matches!(write(&early).await, Err(Error::NoLease)));

    first.leases.leave().await;
    second.leases.until(|it| it.holds(&Share::lead())).await;
    assert!(matches!(write(&notes).await, Err(Error::NoLease)));
    let notes = second.notes(directory.path()).await;
    assert_eq!(notes.get(&key("a")).unwrap().record.text, "one");
    assert_eq!(write(&notes).await.unwrap(), Revision(2));
}
