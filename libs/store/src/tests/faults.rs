//! A database that fails: whatever was acknowledged stays, and memory ends equal to it.

use std::cell::RefCell;

use futures::FutureExt;

use super::relay::Relay;
use super::*;
use crate::sqlite::Sqlite;
use crate::writer::Backend;

/// Only the statement that writes the record has both its name and that of the lease.
pub const THE_WRITE: [&str; 2] = ["marked", "lead"];

async fn relayed() -> (Ground, Relay, String) {
    let ground = Ground::postgres().await;
    let relay = Relay::to(ground.database().address()).await;
    let url = format!("postgres://rackwright@{}/{}", relay.address, ground.database().name);
    (ground, relay, url)
}

pub async fn behind_relay(division: Division) -> (Ground, Relay, Collection<Note>) {
    let (ground, relay, url) = relayed().await;
    let notes = ground.join(&url, division, LONG_LEASE).await;
    (ground, relay, notes)
}

/// What the database holds.
async fn stored(ground: &Ground) -> Vec<String> {
    texts(&ground.join(&ground.database().url(), Division::None, LONG_LEASE).await)
}

#[tokio::test]
async fn a_write_whose_reply_is_lost_is_an_error_and_is_then_found() {
    for (division, words) in
        [(Division::None, THE_WRITE), (Division::ByHost, ["marked", "replica/"])]
    {
        let (ground, relay, notes) = behind_relay(division).await;
        set(&notes, "marked", "old").await;
        let caught = relay.catch(words);
        let losing = async { caught.await.unwrap().deliver().await };
        let (outcome, ()) = tokio::join!(try_set(&notes, "marked", "new"), losing);
        assert!(matches!(outcome, Err(Error::Database(_))));
        assert_eq!(stored(&ground).await, ["marked=new"]);

        set(&notes, "marked", "old").await;
        assert_eq!([texts(&notes), stored(&ground).await], [["marked=old"]; 2]);
    }
}

#[tokio::test]
async fn a_write_that_arrives_late_cannot_undo_an_acknowledged_one() {
    let (ground, relay, notes) = behind_relay(Division::None).await;
    set(&notes, "marked", "old").await;
    let caught = relay.catch(THE_WRITE).map(|caught| {
        let mut caught = caught.unwrap();
        caught.hang_up();
        caught
    });
    let (outcome, caught) = tokio::join!(try_set(&notes, "marked", "new"), caught);
    assert!(matches!(outcome, Err(Error::Database(_))));

    // It seems to change nothing, and so writes no row.
    set(&notes, "marked", "old").await;
    caught.deliver().await;
    assert_eq!([texts(&notes), stored(&ground).await], [["marked=old"]; 2]);
}

#[tokio::test]
async fn one_abandoned_renewal_is_all_that_silent_connections_cost() {
    let (_ground, relay, url) = relayed().await;
    let database = Database::connect(&url).await.unwrap();
    let joining = Leases::join(database, SERVICE, Division::None, LONG_LEASE, Card::default());
    let leases = joining.await.unwrap();
    futures::future::try_join_all((0..4).map(|_| leases.renew())).await.unwrap();
    relay.silence();
    assert!(leases.renew().now_or_never().is_none());
    leases.renew().await.unwrap();
    assert!(leases.holds(&Share::lead()));
}

#[tokio::test]
async fn a_crash_of_the_server_loses_no_acknowledged_write_and_no_lease() {
    let (ground, mut server) = (Ground::sqlite().await, PostgresServer::start().await);
    let url = server.url();
    let join = async || ground.join(&url, Division::ByHost, LONG_LEASE).await;
    let (replicas, acknowledged) = ([join().await, join().await], RefCell::new(Vec::new()));
    let (replicas, acknowledged) = (&replicas, &acknowledged);
    let until_it_fails = (0..6).map(|writer| async move {
        for name in (0..).map(|number| format!("{writer}-{number}")) {
            match create(&replicas[writer % 2], &name).await {
                Ok(_) => acknowledged.borrow_mut().push(name),
                Err(error) => return assert!(matches!(error, Error::Database(_)), "{error}"),
            }
        }
    });
    let crashing = async {
        eventually(async || (acknowledged.borrow().len() > 50).then_some(())).await;
        server.stop();
    };
    tokio::join!(futures::future::join_all(until_it_fails), crashing);
    assert!(leases(&replicas[0]).renew().await.is_err());

    server.start_again().await;
    for notes in replicas {
        // No dead connection is tried, and no pause is made.
        leases(notes).renew().await.unwrap();
        assert!(leases(notes).is_live());
        notes.store().refresh().await.unwrap();
    }
    let fresh = join().await;
    assert!(acknowledged.borrow().iter().all(|name| fresh.get(&key(name)).is_some()));
    assert_eq!(replicas.each_ref().map(texts), [texts(&fresh), texts(&fresh)]);
}

#[tokio::test]
async fn a_store_that_is_put_back_under_a_replica_ends_its_lease() {
    let ground = Ground::postgres().await;
    let notes = ground.open().await;
    set(&notes, "a", "one").await;
    ground.sql("DELETE FROM rackwright_records; UPDATE rackwright_stores SET revision = 0").await;
    assert!(matches!(create(&notes, "b").await, Err(Error::Replaced | Error::NoLease)));
    assert!(
        matches!(leases(&notes).keep().await, Error::LeaseLost(cause) if cause.contains("restored"))
    );
}

#[tokio::test]
async fn a_full_sqlite_is_an_error_every_time_and_recovers() {
    let ground = Ground::sqlite().await;
    let mut sqlite = Sqlite::open(&ground.store_directory(), &ground.key_file()).await.unwrap();
    sqlx::query("PRAGMA max_page_count = 30").execute(&mut sqlite.connection).await.unwrap();
    let store = Store::start(sqlite.id.clone(), Backend::Sqlite(sqlite), ground.key(), None);
    let notes = store.collection().await.unwrap();
    for name in ["a", "b", "c"] {
        let refusal = try_set(&notes, "large", &"x".repeat(1 << 18)).await.unwrap_err();
        assert_eq!(refusal.to_string(), "the database failed: database or disk is full");
        set(&notes, name, "small").await;
    }
    assert_eq!(texts(&notes), ["a=small", "b=small", "c=small"]);
    drop((store, notes));
    assert_eq!(texts(&ground.open().await), ["a=small", "b=small", "c=small"]);
}

#[tokio::test]
async fn a_write_that_postgres_fails_to_commit_is_an_error() {
    let ground = Ground::postgres().await;
    let notes = ground.open().await;
    // Deferred, so that the statement has already returned its row.
    let filling = "CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN RAISE disk_full; END';
        CREATE CONSTRAINT TRIGGER fail AFTER INSERT ON rackwright_records
            INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION fail()";
    ground.sql(filling).await;
    let refusal = create(&notes, "a").await.unwrap_err();
    assert_eq!(refusal.to_string(), "the database failed: disk_full");
    ground.sql("DROP TRIGGER fail ON rackwright_records").await;
    set(&notes, "b", "fits").await;
    assert_eq!([texts(&notes), stored(&ground).await], [["b=fits"]; 2]);
}

#[tokio::test]
async fn a_wrong_url_is_told_in_one_line_without_the_password() {
    let ground = Ground::postgres().await;
    let (server, name) = (ground.database().address(), &ground.database().name);
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let closed = closed.local_addr().map(|address| (address, closed)).unwrap();
    for (url, expected) in [
        (format!("mysql://user:hunter2@{server}/{name}"), "is not of the form"),
        (format!("postgres://user:hunter2@{server}x/{name}"), "is not of the form"),
        (format!("postgres://{server}/hunter2@{server}/{name}"), "percent-encoded"),
        (format!("postgres://{server}/{name}?pasword=hunter2"), "a parameter other than sslmode"),
        (format!("postgres://user:hunter2@{server}/{name}"), "password authentication failed"),
        (format!("postgres://rackwright:hunter2@{server}/no"), "database \"no\" does not exist"),
        (format!("postgres://user:hunter2@{}/{name}", closed.0), "Connection refused"),
    ] {
        // The server takes up its rules for passwords a moment after its start.
        let told = async || Some(Database::connect(&url).await.err().unwrap().to_string());
        let line =
            eventually(async || told().await.filter(|it| !it.contains("role \"user\""))).await;
        assert!(
            line.contains(expected) && !line.contains("hunter2") && !line.contains('\n'),
            "{line}"
        );
    }
    let tables = "SELECT count(*) FROM pg_tables WHERE schemaname = 'public'";
    assert_eq!(ground.database().sql(tables).await, "0");
}
