//! The SQLite backend.

use std::collections::BTreeMap;
use std::fs::{self, File, TryLockError};
use std::path::Path;
use std::time::Duration;

use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqliteSynchronous};
use sqlx::{Connection, QueryBuilder, SqliteConnection};

use crate::batch::{Batch, Head, Row, RowChange, RowId};
use crate::{Error, Key, Revision, admin, schema};

pub(crate) const FILE: &str = "store.sqlite";
/// Resealing writes through a connection of its own.
const LOCK_PATIENCE: Duration = Duration::from_secs(30);
/// Well within SQLite's limit on parameters.
const ROWS_PER_STATEMENT: usize = 256;
/// Longer statements are not kept prepared, since each length would hold memory of its own.
const MOST_ROWS_PREPARED: usize = 4;

pub(crate) struct Sqlite {
    pub connection: SqliteConnection,
    pub id: String,
    pub head: Head,
    /// Records before this revision came out of a backup.
    pub restored: Revision,
    /// Reads are served from memory, so a second process would act on stale records.
    _exclusive: File,
}

impl Sqlite {
    pub async fn open(directory: &Path, key_file: &Path) -> Result<Self, Error> {
        let exclusive = lock(directory)?;
        admin::directory::check(directory, key_file).await?;
        let mut connection = connect(directory).await?;
        schema::migrate_sqlite(&mut connection).await?;

        let (id, revision, last_removal) =
            sqlx::query_as("SELECT id, revision, last_removal FROM store")
                .fetch_one(&mut connection)
                .await?;
        let head = Head { revision: Revision(revision), last_removal: Revision(last_removal) };
        let restored =
            sqlx::query_scalar("SELECT coalesce(max(revision), 0) FROM records WHERE kind = $1");
        let restored = restored.bind(admin::RESTORATION).fetch_one(&mut connection).await?;
        Ok(Self { connection, id, head, restored: Revision(restored), _exclusive: exclusive })
    }

    pub async fn load(&mut self, kind: &str) -> Result<Vec<Row>, Error> {
        let rows: Vec<(String, String, u64, Vec<u8>)> =
            sqlx::query_as("SELECT namespace, name, revision, sealed FROM records WHERE kind = $1")
                .bind(kind)
                .fetch_all(&mut self.connection)
                .await?;
        let row = |(namespace, name, revision, sealed)| Row {
            kind: kind.into(),
            key: Key { namespace, name },
            revision: Revision(revision),
            sealed: Some(sealed),
        };
        Ok(rows.into_iter().map(row).collect())
    }

    /// Makes several transactions durable with one sync. Each gets the first of its consecutive
    /// revisions, or `None` if it met a conflict and changed nothing.
    pub async fn commit(
        &mut self,
        transactions: &[&[RowChange]],
    ) -> sqlx::Result<Vec<Option<Revision>>> {
        // Not a transaction of sqlx's, which loses count of them when SQLite rolls one back by
        // itself, as it does on a full disk.
        let outcomes = self.try_commit(transactions).await;
        if outcomes.is_err() {
            let _ = sqlx::query("ROLLBACK").execute(&mut self.connection).await;
        }
        outcomes
    }

    async fn try_commit(
        &mut self,
        transactions: &[&[RowChange]],
    ) -> sqlx::Result<Vec<Option<Revision>>> {
        let connection = &mut self.connection;
        sqlx::query("BEGIN IMMEDIATE").execute(&mut *connection).await?;
        let ids: Vec<_> = transactions.iter().copied().flatten().map(RowChange::id).collect();
        let mut batch = Batch::new(self.head, revisions(connection, &ids).await?);
        let outcomes = transactions.iter().map(|changes| batch.add(changes)).collect();
        write(connection, &batch).await?;
        sqlx::query("COMMIT").execute(connection).await?;
        self.head = batch.head;
        Ok(outcomes)
    }
}

/// Each statement is handed to sqlx's thread and back, which costs more than a row does. So this
/// and [`write`] take many rows in one.
async fn revisions<'a>(
    connection: &mut SqliteConnection,
    ids: &[RowId<'a>],
) -> sqlx::Result<BTreeMap<RowId<'a>, Revision>> {
    let mut stored = BTreeMap::new();
    for ids in ids.chunks(ROWS_PER_STATEMENT) {
        let mut query = QueryBuilder::new("WITH wanted (place, kind, namespace, name) AS (");
        query.push_values(ids.iter().zip(0u16..), |mut row, ((kind, key), place)| {
            row.push(place).push_bind(*kind).push_bind(&key.namespace).push_bind(&key.name);
        });
        query.push(
            ") SELECT place, revision FROM wanted CROSS JOIN records USING (kind, namespace, name)",
        );
        let query = query.build_query_as().persistent(ids.len() <= MOST_ROWS_PREPARED);
        let rows: Vec<(u16, u64)> = query.fetch_all(&mut *connection).await?;
        stored.extend(rows.into_iter().map(|(place, it)| (ids[usize::from(place)], Revision(it))));
    }
    Ok(stored)
}

async fn write(connection: &mut SqliteConnection, batch: &Batch<'_>) -> sqlx::Result<()> {
    let mut kept = Vec::new();
    for ((kind, key), (revision, sealed)) in &batch.writes {
        if let Some(sealed) = sealed {
            kept.push((*kind, *key, revision.0.cast_signed(), *sealed));
            continue;
        }
        sqlx::query("DELETE FROM records WHERE kind = $1 AND namespace = $2 AND name = $3")
            .bind(*kind)
            .bind(&key.namespace)
            .bind(&key.name)
            .execute(&mut *connection)
            .await?;
    }
    for rows in kept.chunks(ROWS_PER_STATEMENT) {
        let mut query = QueryBuilder::new("INSERT INTO records ");
        query.push_values(rows, |mut row, (kind, key, revision, sealed)| {
            row.push_bind(*kind).push_bind(&key.namespace).push_bind(&key.name);
            row.push_bind(*revision).push_bind(*sealed);
        });
        query.push(
            " ON CONFLICT DO UPDATE SET revision = excluded.revision, sealed = excluded.sealed",
        );
        query
            .build()
            .persistent(rows.len() <= MOST_ROWS_PREPARED)
            .execute(&mut *connection)
            .await?;
    }
    sqlx::query("UPDATE store SET revision = $1, last_removal = $2")
        .bind(batch.head.revision.0.cast_signed())
        .bind(batch.head.last_removal.0.cast_signed())
        .execute(connection)
        .await?;
    Ok(())
}

pub(crate) async fn connect(directory: &Path) -> sqlx::Result<SqliteConnection> {
    let options = SqliteConnectOptions::new()
        .filename(directory.join(FILE))
        .create_if_missing(true)
        .busy_timeout(LOCK_PATIENCE)
        .journal_mode(SqliteJournalMode::Wal)
        // An intent must survive a power cut if its effect does.
        .synchronous(SqliteSynchronous::Full);
    SqliteConnection::connect_with(&options).await
}

pub(crate) fn lock(directory: &Path) -> Result<File, Error> {
    let failed = &Error::file(directory);
    fs::create_dir_all(directory).map_err(failed)?;
    let file = File::create(directory.join("store.lock")).map_err(failed)?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => Err(Error::InUse(directory.to_owned())),
        Err(TryLockError::Error(cause)) => Err(failed(cause)),
    }
}
