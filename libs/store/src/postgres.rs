//! The PostgreSQL backend, which replicas share.
//!
//! A write is one statement, and takes effect only if the store is still at the revision that the
//! writer has read, and the writer still has its lease. No lock is held between statements, so a
//! replica that is paused or cut off holds nobody up.

use std::collections::BTreeMap;
use std::io;
use std::time::Duration;

use sqlx::postgres::{PgListener, PgPoolOptions};
use tokio::time::timeout;

use crate::admin::RESTORATION;
use crate::batch::{Batch, Head, Row, RowChange, RowId};
use crate::{Database, Error, Key, Leases, Revision};

const CHANNEL: &str = "rackwright";
const CONNECT_WITHIN: Duration = Duration::from_secs(5);
const LONGEST_SILENCE: Duration = Duration::from_mins(5);

type Columns = (i64, i64, Option<String>, String, String, i64, Option<Vec<u8>>);

pub(crate) struct Postgres {
    database: Database,
    service: &'static str,
    leases: Leases,
    pub id: String,
    pub head: Head,
    /// Records before this revision came out of a backup.
    pub restored: Revision,
    /// A write got no answer, and may yet be made.
    pub is_in_doubt: bool,
}

impl Postgres {
    pub async fn open(leases: &Leases) -> Result<Self, Error> {
        let (database, service) = (leases.database().clone(), leases.service());
        let opening = sqlx::query_as(
            "INSERT INTO rackwright_stores (service) VALUES ($1)
             ON CONFLICT (service) DO UPDATE SET service = excluded.service
             RETURNING id, revision, last_removal",
        );
        let (id, revision, last_removal) = database.fetch_one(opening.bind(service)).await?;
        let restored = sqlx::query_as(
            "SELECT coalesce(max(revision), 0) FROM rackwright_records WHERE service = $1 AND kind = $2",
        );
        let (restored,): (i64,) =
            database.fetch_one(restored.bind(service).bind(RESTORATION)).await?;
        Ok(Self {
            database,
            service,
            leases: leases.clone(),
            id,
            head: head(revision, last_removal),
            restored: Revision(restored.cast_unsigned()),
            is_in_doubt: false,
        })
    }

    /// Returns what other replicas have written since the last look, in order, and then all the
    /// records of `kind`. One statement reads both, so they agree.
    pub async fn catch_up(&mut self, kind: Option<&str>) -> Result<(Vec<Row>, Vec<Row>), Error> {
        if self.is_in_doubt {
            self.bar_late_write().await?;
        }
        let reading = sqlx::query_as(
            "SELECT s.revision, s.last_removal, r.kind, coalesce(r.namespace, ''),
                    coalesce(r.name, ''), coalesce(r.revision, 0), r.sealed
             FROM rackwright_stores s LEFT JOIN (
                 SELECT * FROM rackwright_records WHERE service = $1 AND revision > $3
                 UNION ALL
                 SELECT * FROM rackwright_records WHERE service = $1 AND revision <= $3 AND kind = $4
             ) r ON true
             WHERE s.service = $1 AND s.id = $2 ORDER BY r.revision",
        );
        let reading = reading.bind(self.service).bind(&self.id).bind(signed(self.head.revision));
        let found: Vec<Columns> = self.database.fetch(reading.bind(kind)).await?;
        let now = found.first().map(|(revision, last_removal, ..)| head(*revision, *last_removal));
        let Some(now) = now.filter(|now| now.revision >= self.head.revision) else {
            self.leases.give_up(&Error::Replaced);
            return Err(Error::Replaced);
        };
        (self.head, self.is_in_doubt) = (now, false);
        let rows =
            found.into_iter().filter_map(|(_, _, kind, namespace, name, revision, sealed)| {
                let (key, revision) = (Key { namespace, name }, Revision(revision.cast_unsigned()));
                Some(Row { kind: kind?, key, revision, sealed })
            });
        Ok(rows.partition(|row| Some(row.kind.as_str()) != kind))
    }

    /// Uses up the revision that the write in doubt needs, unless that has been made. It could
    /// otherwise arrive after a caller was told that the store is as it was before.
    async fn bar_late_write(&self) -> sqlx::Result<()> {
        let barring = sqlx::query_as::<_, ()>(
            "UPDATE rackwright_stores SET revision = revision + 1
             WHERE service = $1 AND id = $2 AND revision = $3",
        );
        let barring = barring.bind(self.service).bind(&self.id).bind(signed(self.head.revision));
        self.database.fetch(barring).await.map(drop)
    }

    /// Like [`crate::sqlite::Sqlite::commit`]. `None` if another replica has written since the last
    /// look. After an error the write may have been made, and then the next look shows it.
    pub async fn commit(
        &mut self,
        transactions: &[&[RowChange]],
    ) -> Result<Option<Vec<Option<Revision>>>, Error> {
        let ids: Vec<_> = transactions.iter().copied().flatten().map(RowChange::id).collect();
        let mut batch = Batch::new(self.head, self.revisions(&ids).await?);
        let outcomes = transactions.iter().map(|changes| batch.add(changes)).collect();
        // A conflict is told only once memory has the row that it is with.
        let is_current = match batch.writes.is_empty() {
            true => ids.is_empty() || self.stored_revision().await? == signed(self.head.revision),
            false => {
                let written = self.write(&batch).await;
                self.is_in_doubt = matches!(written, Err(Error::Database(_)));
                written?
            }
        };
        if is_current {
            self.head = batch.head;
        }
        Ok(is_current.then_some(outcomes))
    }

    async fn stored_revision(&self) -> sqlx::Result<i64> {
        let reading = sqlx::query_as("SELECT revision FROM rackwright_stores WHERE service = $1");
        self.database.fetch_one(reading.bind(self.service)).await.map(|(revision,)| revision)
    }

    async fn revisions<'a>(
        &self,
        ids: &[RowId<'a>],
    ) -> sqlx::Result<BTreeMap<RowId<'a>, Revision>> {
        if ids.is_empty() {
            return Ok(BTreeMap::new());
        }
        let (kinds, namespaces, names) = columns(ids.iter());
        let reading = sqlx::query_as(
            "SELECT place, revision
             FROM unnest($2::text[], $3::text[], $4::text[]) WITH ORDINALITY
                  AS wanted (kind, namespace, name, place)
             JOIN rackwright_records USING (kind, namespace, name)
             WHERE service = $1 AND sealed IS NOT NULL",
        );
        let reading = reading.bind(self.service).bind(kinds).bind(namespaces).bind(names);
        let rows: Vec<(i64, i64)> = self.database.fetch(reading).await?;
        let row = |(place, it): (i64, i64)| (ids[place as usize - 1], Revision(it.cast_unsigned()));
        Ok(rows.into_iter().map(row).collect())
    }

    async fn write(&self, batch: &Batch<'_>) -> Result<bool, Error> {
        let (kinds, namespaces, names) = columns(batch.writes.keys());
        let (revisions, sealed): (Vec<_>, Vec<_>) =
            batch.writes.values().map(|(revision, sealed)| (signed(*revision), *sealed)).unzip();
        let writing = sqlx::query_as(
            "WITH lease AS (
                 SELECT FROM rackwright_leases
                 WHERE service = $1 AND name = $2 AND holder = $3 AND expires > clock_timestamp()
             ), head AS (
                 UPDATE rackwright_stores SET revision = $6, last_removal = $7
                 WHERE service = $1 AND id = $4 AND revision = $5 AND EXISTS (SELECT FROM lease)
                 RETURNING pg_notify($13, service)
             ), written AS (
                 INSERT INTO rackwright_records (service, kind, namespace, name, revision, sealed)
                 SELECT $1, * FROM unnest($8::text[], $9::text[], $10::text[], $11::bigint[], $12::bytea[])
                 WHERE EXISTS (SELECT FROM head)
                 ON CONFLICT (service, kind, namespace, name) DO UPDATE
                 SET revision = excluded.revision, sealed = excluded.sealed, written = now()
             )
             SELECT EXISTS (SELECT FROM lease), EXISTS (SELECT FROM head)",
        );
        let writing = (writing.bind(self.service).bind(self.leases.fence()).bind(self.leases.id()))
            .bind(&self.id)
            .bind(signed(self.head.revision))
            .bind(signed(batch.head.revision))
            .bind(signed(batch.head.last_removal))
            .bind(kinds)
            .bind(namespaces)
            .bind(names)
            .bind(revisions)
            .bind(sealed)
            .bind(CHANNEL);
        let (has_lease, is_written) = self.database.fetch_one(writing).await?;
        if has_lease { Ok(is_written) } else { Err(Error::NoLease) }
    }
}

/// Calls `wake` when some replica of the service has written. Returns when the connection is lost,
/// or has been silent for so long that it may be.
pub(crate) async fn listen(leases: &Leases, wake: impl Fn()) -> sqlx::Result<()> {
    let pool = PgPoolOptions::new().max_connections(1).acquire_timeout(CONNECT_WITHIN);
    let pool = pool.connect_lazy_with((*leases.database().options).clone());
    let mut listener = PgListener::connect_with(&pool).await?;
    timeout(CONNECT_WITHIN, listener.listen(CHANNEL)).await.map_err(io::Error::from)??;
    wake();
    while let Ok(notice) = timeout(LONGEST_SILENCE, listener.try_recv()).await {
        match notice? {
            Some(notice) if notice.payload() == leases.service() => wake(),
            Some(_) => {}
            None => break,
        }
    }
    Ok(())
}

/// A replica that has not caught up for this long has lost its lease, and starts afresh.
pub(crate) async fn forget_old_removals(leases: &Leases) -> sqlx::Result<()> {
    let removing = sqlx::query_as::<_, ()>(
        "DELETE FROM rackwright_records
         WHERE service = $1 AND sealed IS NULL AND written < now() - interval '1 hour'",
    );
    leases.database().fetch(removing.bind(leases.service())).await.map(drop)
}

fn columns<'a, 'b: 'a>(
    ids: impl Iterator<Item = &'a RowId<'b>>,
) -> (Vec<&'b str>, Vec<&'b str>, Vec<&'b str>) {
    ids.map(|(kind, key)| (*kind, key.namespace.as_str(), key.name.as_str())).collect()
}

fn head(revision: i64, last_removal: i64) -> Head {
    let [revision, last_removal] = [revision, last_removal].map(|it| Revision(it.cast_unsigned()));
    Head { revision, last_removal }
}

fn signed(revision: Revision) -> i64 {
    revision.0.cast_signed()
}
