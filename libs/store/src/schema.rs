//! Numbered migrations. They are applied in order, and never edited once released.

use sqlx::SqlStr;
use sqlx::migrate::{Migrate, MigrateError, Migration, MigrationType, Migrator};

use crate::Error;

type Migrations = [(&'static str, &'static str)];

pub const SQLITE: [(&str, &str); 1] =
    [("records", include_str!("../migrations/sqlite/0001_records.sql"))];
pub const POSTGRES: [(&str, &str); 1] =
    [("records", include_str!("../migrations/postgres/0001_records.sql"))];

pub async fn migrate(migrations: &Migrations, connection: &mut impl Migrate) -> Result<(), Error> {
    let numbered = (1..).zip(migrations).map(|(number, &(name, sql))| {
        Migration::new(number, name.into(), MigrationType::Simple, SqlStr::from_static(sql), false)
    });
    match Migrator::with_migrations(numbered.collect()).run_direct(None, connection, false).await {
        Err(MigrateError::VersionMissing(found)) => {
            Err(Error::Newer { found, known: migrations.len() })
        }
        outcome => Ok(outcome.map_err(sqlx::Error::from)?),
    }
}
