//! The connection to PostgreSQL.

use std::time::Duration;

use sqlx::PgPool;
use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use tokio::time::timeout;

use crate::{Error, schema};

/// The writer, the listener and the leases each need one.
const CONNECTIONS: u32 = 3;
/// A database that is cut off gives no error by itself.
const PATIENCE: Duration = Duration::from_secs(20);

#[derive(Clone)]
pub struct Database(pub(crate) PgPool);

impl Database {
    /// Also brings its tables up to date.
    pub async fn connect(url: &str) -> Result<Self, Error> {
        // The parser's own message may quote the password.
        let is_postgres = url.starts_with("postgres://") || url.starts_with("postgresql://");
        let options = url.parse::<PgConnectOptions>().ok().filter(|_| is_postgres);
        // An intent must survive a power cut if its effect does, whatever the server's default.
        let options = options.ok_or(Error::MalformedUrl)?.options([("synchronous_commit", "on")]);
        let place = format!("{}:{}", options.get_host(), options.get_port());

        // A pool would try again, and then tell only of its own timeout.
        let first = in_time(<sqlx::PgConnection as sqlx::Connection>::connect_with(&options)).await;
        let mut first = first.map_err(|error| Error::Unreachable { place, cause: error.into() })?;
        schema::migrate(&schema::POSTGRES, &mut first).await?;

        let pool = PgPoolOptions::new().max_connections(CONNECTIONS).acquire_timeout(PATIENCE);
        Ok(Self(pool.test_before_acquire(false).connect_lazy_with(options)))
    }
}

pub(crate) async fn in_time<T>(query: impl Future<Output = sqlx::Result<T>>) -> sqlx::Result<T> {
    timeout(PATIENCE, query).await.map_err(std::io::Error::from)?
}
