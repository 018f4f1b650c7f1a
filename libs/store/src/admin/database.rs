//! Whole stores in PostgreSQL.

use sqlx::{Connection, PgConnection};

use super::LiveReplica;
use super::contents::{Columns, Contents, Sealed};
use crate::{Error, StoreKey, schema};

const ROWS_PER_STATEMENT: usize = 256;

/// One service's store, or all of them, from one snapshot.
pub(crate) async fn read(
    connection: &mut PgConnection,
    service: Option<&str>,
) -> Result<Vec<Contents>, Error> {
    let mut snapshot =
        connection.begin_with("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY").await?;
    let stores = read_within(&mut snapshot, service).await?;
    snapshot.commit().await?;
    Ok(stores)
}

pub(super) async fn read_within(
    connection: &mut PgConnection,
    service: Option<&str>,
) -> Result<Vec<Contents>, Error> {
    let schema_version = schema::postgres_version(connection).await?;
    if schema_version == 0 {
        return Ok(Vec::new());
    }
    let heads = sqlx::query_as(
        r#"SELECT service, id, revision, last_removal FROM rackwright_stores
           WHERE service = coalesce($1, service) ORDER BY service COLLATE "C""#,
    );
    let heads: Vec<(String, String, i64, i64)> =
        heads.bind(service).fetch_all(&mut *connection).await?;
    let mut stores = Vec::new();
    for (service, id, revision, last_removal) in heads {
        let rows = sqlx::query_as(
            "SELECT kind, namespace, name, revision, sealed FROM rackwright_records
             WHERE service = $1 AND sealed IS NOT NULL ORDER BY revision",
        );
        let rows: Vec<Columns> = rows.bind(&service).fetch_all(&mut *connection).await?;
        let records = rows.into_iter().map(Sealed::from).collect();
        stores.push(Contents { service, schema_version, id, revision, last_removal, records });
    }
    Ok(stores)
}

pub(crate) async fn live_replicas(
    connection: &mut PgConnection,
    service: &str,
) -> Result<Vec<LiveReplica>, Error> {
    let cards = sqlx::query_scalar(
        "SELECT DISTINCT ON (holder) card FROM rackwright_leases
         WHERE service = $1 AND expires > clock_timestamp() ORDER BY holder, expires DESC",
    );
    let cards: Vec<Vec<u8>> = cards.bind(service).fetch_all(connection).await?;
    Ok(cards.iter().map(|card| rmp_serde::from_slice(card).unwrap_or_default()).collect())
}

/// The services of a database share a key file, so the others' records tell of a wrong one even
/// while this service has none.
pub(crate) async fn check_key(
    connection: &mut PgConnection,
    service: &str,
    key: &StoreKey,
) -> Result<(), Error> {
    if schema::postgres_version(connection).await? == 0 {
        return Ok(());
    }
    let latest = sqlx::query_as(
        "SELECT latest.* FROM rackwright_stores s, LATERAL (
             SELECT kind, namespace, name, revision, sealed FROM rackwright_records
             WHERE service = s.service AND sealed IS NOT NULL ORDER BY revision DESC LIMIT 1
         ) latest",
    );
    let latest: Vec<Columns> = latest.fetch_all(&mut *connection).await?;
    latest.into_iter().try_for_each(|row| Sealed::from(row).open(key).map(drop))?;
    read(connection, Some(service)).await?.iter().try_for_each(|it| it.check_key(key))?;
    let (own, replicas) = (key.fingerprints(), live_replicas(connection, service).await?);
    match replicas.iter().filter_map(|it| it.keys.first()).find(|it| !own.contains(it)) {
        Some(fingerprint) => Err(Error::KeyLacking { fingerprint: fingerprint.clone() }),
        None => Ok(()),
    }
}

/// Keeps the service from starting until the transaction ends, and makes sure that it is stopped.
pub(super) async fn seize(transaction: &mut PgConnection, service: &str) -> Result<(), Error> {
    // A replica opens its store by the same statement, and has its lease by then.
    let locking = sqlx::query(
        "INSERT INTO rackwright_stores (service) VALUES ($1)
         ON CONFLICT (service) DO UPDATE SET service = excluded.service",
    );
    let is_stopped = live_replicas(transaction, service).await?.is_empty() && {
        locking.bind(service).execute(&mut *transaction).await?;
        live_replicas(transaction, service).await?.is_empty()
    };
    if is_stopped { Ok(()) } else { Err(Error::Running(service.into())) }
}

/// Seizes the service's place, which must have no records, and fills it.
pub(super) async fn insert(transaction: &mut PgConnection, store: &Contents) -> Result<(), Error> {
    seize(transaction, &store.service).await?;
    let looking = sqlx::query_scalar(
        "SELECT EXISTS (SELECT FROM rackwright_records
                        WHERE service = $1 AND sealed IS NOT NULL AND kind <> $2)",
    );
    let looking = looking.bind(&store.service).bind(super::RESTORATION);
    if looking.fetch_one(&mut *transaction).await? {
        return Err(Error::Occupied(store.service.clone()));
    }
    replace(transaction, store).await
}

pub(super) async fn replace(transaction: &mut PgConnection, store: &Contents) -> Result<(), Error> {
    let emptying = sqlx::query("DELETE FROM rackwright_records WHERE service = $1");
    emptying.bind(&store.service).execute(&mut *transaction).await?;
    for records in store.records.chunks(ROWS_PER_STATEMENT) {
        let (kinds, namespaces, names, revisions, sealed): (
            Vec<_>,
            Vec<_>,
            Vec<_>,
            Vec<_>,
            Vec<_>,
        ) = (records.iter())
            .map(|it| (&*it.kind, &*it.key.namespace, &*it.key.name, it.revision, &*it.bytes))
            .collect();
        let inserting = sqlx::query(
            "INSERT INTO rackwright_records (service, kind, namespace, name, revision, sealed)
             SELECT $1, * FROM unnest($2::text[], $3::text[], $4::text[], $5::bigint[], $6::bytea[])",
        );
        let inserting = inserting.bind(&store.service).bind(kinds).bind(namespaces).bind(names);
        inserting.bind(revisions).bind(sealed).execute(&mut *transaction).await?;
    }
    let heading = sqlx::query(
        "UPDATE rackwright_stores SET id = $2, revision = $3, last_removal = $4 WHERE service = $1",
    );
    let heading = heading.bind(&store.service).bind(&store.id).bind(store.revision);
    heading.bind(store.last_removal).execute(transaction).await?;
    Ok(())
}

/// Replaces the bytes of a record, unless they have changed meanwhile.
pub(super) async fn exchange(
    connection: &mut PgConnection,
    service: &str,
    old: &Sealed,
    new: &[u8],
) -> sqlx::Result<()> {
    let updating = sqlx::query(
        "UPDATE rackwright_records SET sealed = $6
         WHERE service = $1 AND kind = $2 AND namespace = $3 AND name = $4 AND sealed = $5",
    );
    let updating = updating.bind(service).bind(&old.kind).bind(&old.key.namespace);
    updating.bind(&old.key.name).bind(&old.bytes).bind(new).execute(connection).await.map(drop)
}
