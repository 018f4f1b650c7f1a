//! The PostgreSQL backend, which replicas share.
//!
//! A write is one statement, and takes effect only if the store is still at the revision that the
//! writer has read, and the writer still has its lease. No lock is held between statements, so a
//! replica that is paused or cut off holds nobody up.

use std::collections::BTreeMap;

use sqlx::postgres::PgListener;

use crate::batch::{Batch, Head, Row, RowChange, RowId};
use crate::database::in_time;
use crate::{Database, Error, Key, Leases, Revision};

const CHANNEL: &str = "rackwright";

type Columns = (i64, i64, Option<String>, String, String, i64, Option<Vec<u8>>);

pub(crate) struct Postgres {
    database: Database,
    service: &'static str,
    leases: Leases,
    pub id: String,
    pub head: Head,
}

impl Postgres {
    pub async fn open(leases: &Leases) -> Result<Self, Error> {
        let (database, service) = (leases.database().clone(), leases.service());
        let opening = sqlx::query_as(
            "INSERT INTO rackwright_stores (service) VALUES ($1)
             ON CONFLICT (service) DO UPDATE SET service = excluded.service
             RETURNING id, revision, last_removal",
        );
        let (id, revision, last_removal) =
            in_time(opening.bind(service).fetch_one(&database.0)).await?;
        Ok(Self {
            database,
            service,
            leases: leases.clone(),
            id,
            head: head(revision, last_removal),
        })
    }

    /// Returns what other replicas have written since the last look, in order, and then all the
    /// records of `kind`. One statement reads both, so they agree.
    pub async fn catch_up(&mut self, kind: Option<&str>) -> Result<(Vec<Row>, Vec<Row>), Error> {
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
        let found: Vec<Columns> = in_time(reading.bind(kind).fetch_all(&self.database.0)).await?;
        let now = found.first().map(|(revision, last_removal, ..)| head(*revision, *last_removal));
        let Some(now) = now.filter(|now| now.revision >= self.head.revision) else {
            self.leases.give_up(&Error::Replaced);
            return Err(Error::Replaced);
        };
        self.head = now;
        let rows =
            found.into_iter().filter_map(|(_, _, kind, namespace, name, revision, sealed)| {
                let (key, revision) = (Key { namespace, name }, Revision(revision.cast_unsigned()));
                Some(Row { kind: kind?, key, revision, sealed })
            });
        Ok(rows.partition(|row| Some(row.kind.as_str()) != kind))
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
            false => self.write(&batch).await?,
        };
        if is_current {
            self.head = batch.head;
        }
        Ok(is_current.then_some(outcomes))
    }

    async fn stored_revision(&self) -> sqlx::Result<i64> {
        let reading =
            sqlx::query_scalar("SELECT revision FROM rackwright_stores WHERE service = $1");
        in_time(reading.bind(self.service).fetch_one(&self.database.0)).await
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
        let rows: Vec<(i64, i64)> = in_time(reading.fetch_all(&self.database.0)).await?;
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
        let (has_lease, is_written) = in_time(writing.fetch_one(&self.database.0)).await?;
        if has_lease { Ok(is_written) } else { Err(Error::NoLease) }
    }
}

/// Calls `wake` when some replica of the service has written. Returns when the connection is lost.
pub(crate) async fn listen(leases: &Leases, wake: impl Fn()) -> sqlx::Result<()> {
    let mut listener = PgListener::connect_with(&leases.database().0).await?;
    listener.listen(CHANNEL).await?;
    wake();
    while let Some(notice) = listener.try_recv().await? {
        if notice.payload() == leases.service() {
            wake();
        }
    }
    Ok(())
}

/// A replica that has not caught up for this long has lost its lease, and starts afresh.
pub(crate) async fn forget_old_removals(leases: &Leases) -> sqlx::Result<()> {
    let removing = sqlx::query(
        "DELETE FROM rackwright_records
         WHERE service = $1 AND sealed IS NULL AND written < now() - interval '1 hour'",
    );
    in_time(removing.bind(leases.service()).execute(&leases.database().0)).await.map(drop)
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
