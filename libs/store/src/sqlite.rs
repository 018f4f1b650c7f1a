//! The SQLite backend.

use std::fs::{self, File, TryLockError};
use std::path::Path;

use sqlx::migrate::{Migration, MigrationType, Migrator};
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqliteSynchronous};
use sqlx::{Connection, SqlStr, SqliteConnection};

use crate::{Error, Key, Revision};

/// Applied in order, and never edited once released.
const MIGRATIONS: [(&str, &str); 1] = [("records", include_str!("../migrations/0001_records.sql"))];

/// One row's change, made only if the row is still at `expected`.
pub(crate) struct RowChange {
    pub kind: &'static str,
    pub key: Key,
    /// `None` expects no row.
    pub expected: Option<Revision>,
    /// `None` removes the row.
    pub sealed: Option<Vec<u8>>,
}

#[derive(Clone, Copy)]
pub(crate) struct Head {
    pub revision: Revision,
    pub last_removal: Revision,
}

pub(crate) struct Sqlite {
    connection: SqliteConnection,
    pub id: String,
    pub head: Head,
    /// Reads are served from memory, so a second process would act on stale records.
    _exclusive: File,
}

impl Sqlite {
    pub async fn open(directory: &Path) -> Result<Self, Error> {
        let exclusive = lock(directory)?;
        let options = SqliteConnectOptions::new()
            .filename(directory.join("store.sqlite"))
            .create_if_missing(true)
            .journal_mode(SqliteJournalMode::Wal)
            // An intent must survive a power cut if its effect does.
            .synchronous(SqliteSynchronous::Full);
        let mut connection = SqliteConnection::connect_with(&options).await?;

        let migrations = (1..).zip(MIGRATIONS).map(|(number, (name, sql))| {
            Migration::new(
                number,
                name.into(),
                MigrationType::Simple,
                SqlStr::from_static(sql),
                false,
            )
        });
        Migrator::with_migrations(migrations.collect())
            .run_direct(None, &mut connection, false)
            .await
            .map_err(sqlx::Error::from)?;

        let (id, revision, last_removal) =
            sqlx::query_as("SELECT id, revision, last_removal FROM store")
                .fetch_one(&mut connection)
                .await?;
        let head = Head { revision: Revision(revision), last_removal: Revision(last_removal) };
        Ok(Self { connection, id, head, _exclusive: exclusive })
    }

    pub async fn load(&mut self, kind: &str) -> Result<Vec<(Key, Revision, Vec<u8>)>, Error> {
        let rows: Vec<(String, String, u64, Vec<u8>)> =
            sqlx::query_as("SELECT namespace, name, revision, sealed FROM records WHERE kind = $1")
                .bind(kind)
                .fetch_all(&mut self.connection)
                .await?;
        let row = |(namespace, name, revision, sealed)| {
            (Key { namespace, name }, Revision(revision), sealed)
        };
        Ok(rows.into_iter().map(row).collect())
    }

    /// Makes several transactions durable with one sync. Each gets the first of its consecutive
    /// revisions, or `None` if it met a conflict and changed nothing.
    pub async fn commit(
        &mut self,
        transactions: &[&[RowChange]],
    ) -> sqlx::Result<Vec<Option<Revision>>> {
        let mut head = self.head;
        let mut batch = self.connection.begin().await?;
        let mut outcomes = Vec::with_capacity(transactions.len());
        for changes in transactions {
            let after = if changes.len() == 1 {
                apply(&mut batch, changes, head).await?
            } else {
                let mut savepoint = batch.begin().await?;
                let after = apply(&mut savepoint, changes, head).await?;
                if after.is_some() {
                    savepoint.commit().await?
                } else {
                    savepoint.rollback().await?
                }
                after
            };
            outcomes.push(after.map(|_| Revision(head.revision.0 + 1)));
            head = after.unwrap_or(head);
        }
        sqlx::query("UPDATE store SET revision = $1, last_removal = $2")
            .bind(head.revision.0.cast_signed())
            .bind(head.last_removal.0.cast_signed())
            .execute(&mut *batch)
            .await?;
        batch.commit().await?;
        self.head = head;
        Ok(outcomes)
    }
}

async fn apply(
    connection: &mut SqliteConnection,
    changes: &[RowChange],
    mut head: Head,
) -> sqlx::Result<Option<Head>> {
    for change in changes {
        head.revision.0 += 1;
        let statement = match (&change.sealed, change.expected) {
            (Some(_), None) => {
                "INSERT INTO records VALUES ($1, $2, $3, $5, $6) ON CONFLICT DO NOTHING"
            }
            (Some(_), Some(_)) => {
                "UPDATE records SET revision = $5, sealed = $6
                 WHERE kind = $1 AND namespace = $2 AND name = $3 AND revision = $4"
            }
            (None, _) => {
                head.last_removal = head.revision;
                "DELETE FROM records WHERE kind = $1 AND namespace = $2 AND name = $3 AND revision = $4"
            }
        };
        let done = sqlx::query(statement)
            .bind(change.kind)
            .bind(&change.key.namespace)
            .bind(&change.key.name)
            .bind(change.expected.map(|revision| revision.0.cast_signed()))
            .bind(head.revision.0.cast_signed())
            .bind(change.sealed.as_deref())
            .execute(&mut *connection)
            .await?;
        if done.rows_affected() == 0 {
            return Ok(None);
        }
    }
    Ok(Some(head))
}

fn lock(directory: &Path) -> Result<File, Error> {
    let failed = |cause| Error::File { path: directory.to_owned(), cause };
    fs::create_dir_all(directory).map_err(failed)?;
    let file = File::create(directory.join("store.lock")).map_err(failed)?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => Err(Error::InUse(directory.to_owned())),
        Err(TryLockError::Error(cause)) => Err(failed(cause)),
    }
}
