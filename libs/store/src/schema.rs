//! Numbered migrations. They are applied in order, and never edited once released.

use sqlx::migrate::{Migrate, MigrateError, Migration, MigrationType, Migrator};
use sqlx::{PgConnection, SqlStr, SqliteConnection};

use crate::Error;

/// The backends go in step. Each version needs its fixtures: see docs/stores.md.
pub const SCHEMA_VERSION: usize = 1;

type Migrations = [(&'static str, &'static str); SCHEMA_VERSION];

const SQLITE: Migrations = [("records", include_str!("../migrations/sqlite/0001_records.sql"))];
const POSTGRES: Migrations = [("records", include_str!("../migrations/postgres/0001_records.sql"))];

const VERSION: &str = "SELECT coalesce(max(version), 0) FROM _sqlx_migrations";

/// 0 if there are no tables yet. One from a newer release is an error.
pub async fn sqlite_version(connection: &mut SqliteConnection) -> Result<usize, Error> {
    let looking = "SELECT EXISTS (SELECT 1 FROM sqlite_schema WHERE name = '_sqlx_migrations')";
    match sqlx::query_scalar(looking).fetch_one(&mut *connection).await? {
        true => known(sqlx::query_scalar(VERSION).fetch_one(connection).await?),
        false => Ok(0),
    }
}

/// Like [`sqlite_version`].
pub async fn postgres_version(connection: &mut PgConnection) -> Result<usize, Error> {
    let looking = "SELECT to_regclass('_sqlx_migrations') IS NOT NULL";
    match sqlx::query_scalar(looking).fetch_one(&mut *connection).await? {
        true => known(sqlx::query_scalar(VERSION).fetch_one(connection).await?),
        false => Ok(0),
    }
}

pub fn known(found: i64) -> Result<usize, Error> {
    let version = usize::try_from(found).ok().filter(|it| *it <= SCHEMA_VERSION);
    version.ok_or(Error::Newer { found, known: SCHEMA_VERSION })
}

pub async fn migrate_sqlite(connection: &mut SqliteConnection) -> Result<(), Error> {
    migrate(&SQLITE, connection, false).await
}

pub async fn migrate_postgres(connection: &mut PgConnection) -> Result<(), Error> {
    // A replica that was paused while it had the lock would keep all others from starting.
    let needs_lock = postgres_version(connection).await? < SCHEMA_VERSION;
    migrate(&POSTGRES, connection, needs_lock).await
}

async fn migrate(
    migrations: &Migrations,
    connection: &mut impl Migrate,
    needs_lock: bool,
) -> Result<(), Error> {
    let numbered = (1..).zip(migrations).map(|(number, &(name, sql))| {
        Migration::new(number, name.into(), MigrationType::Simple, SqlStr::from_static(sql), false)
    });
    let mut migrator = Migrator::with_migrations(numbered.collect());
    migrator.set_locking(needs_lock);
    match migrator.run_direct(None, connection, false).await {
        Err(MigrateError::VersionMissing(found)) => {
            Err(Error::Newer { found, known: SCHEMA_VERSION })
        }
        outcome => Ok(outcome.map_err(sqlx::Error::from)?),
    }
}
