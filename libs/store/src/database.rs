//! The connections to PostgreSQL.
//!
//! sqlx's pool would not do for leases: it waits for seconds between attempts to reach a server
//! that restarts, and a connection that has gone silent keeps its place in it for many minutes.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use sqlx::postgres::{PgArguments, PgConnectOptions, PgRow};
use sqlx::query::QueryAs;
use sqlx::{Connection, FromRow, PgConnection, Postgres};
use tokio::time::timeout;

use crate::error::explain;
use crate::{Error, StoreKey, admin, schema};

/// A database that is cut off gives no error by itself.
const PATIENCE: Duration = Duration::from_secs(20);
/// sqlx would log any other, with its value, and go on without it.
const PARAMETERS: &str = "sslmode, sslrootcert, sslcert, sslkey, host, hostaddr, port, dbname, \
    user, password, application_name, options";

#[derive(Clone)]
pub struct Database {
    pub(crate) options: Arc<PgConnectOptions>,
    idle: Arc<Mutex<Vec<PgConnection>>>,
}

impl Database {
    /// Also brings its tables up to date.
    pub async fn connect(url: &str) -> Result<Self, Error> {
        let database = Self::at(url)?;
        let connection = database.dial().await?;
        database.migrate(connection).await
    }

    /// Like [`Self::connect`], but changes nothing unless `key` is the one for the service's records.
    pub async fn connect_for(url: &str, service: &str, key: &StoreKey) -> Result<Self, Error> {
        let database = Self::at(url)?;
        let mut connection = database.dial().await?;
        admin::database::check_key(&mut connection, service, key).await?;
        database.migrate(connection).await
    }

    async fn migrate(self, mut connection: PgConnection) -> Result<Self, Error> {
        schema::migrate_postgres(&mut connection).await?;
        self.idle.lock().push(connection);
        Ok(self)
    }

    pub(crate) fn at(url: &str) -> Result<Self, Error> {
        let rest = url.strip_prefix("postgres://").or_else(|| url.strip_prefix("postgresql://"));
        let rest = rest.ok_or(Error::MalformedUrl)?;
        let (before, query) = rest.split_once('?').unwrap_or((rest, ""));
        // A piece of a password that lacks its escapes would pass for a port or a name, and be shown.
        if rest.contains('#') || before.split_once('/').is_some_and(|(_, path)| path.contains('@'))
        {
            return Err(Error::MalformedUrl);
        }
        let mut names = query.split_terminator('&').map(|it| it.split('=').next().unwrap_or(it));
        if !names.all(|name| PARAMETERS.split(", ").any(|known| known == name)) {
            return Err(Error::UnknownParameter { known: PARAMETERS });
        }
        // The parser's own message may quote the password.
        let options = url.parse::<PgConnectOptions>().map_err(|_| Error::MalformedUrl)?;
        let options = options.options([
            // An intent must survive a power cut if its effect does, whatever the server's default.
            ("synchronous_commit", "on"),
            ("client_min_messages", "warning"),
        ]);
        Ok(Self { options: options.into(), idle: Arc::default() })
    }

    /// `HOST:PORT/DATABASE`.
    pub(crate) fn place(&self) -> String {
        let options = &self.options;
        let host = options.get_socket().and_then(|it| it.to_str()).unwrap_or(options.get_host());
        let name = options.get_database().unwrap_or(options.get_username());
        format!("{host}:{}/{name}", options.get_port())
    }

    /// A connection for the caller alone.
    pub(crate) async fn dial(&self) -> Result<PgConnection, Error> {
        in_time(PgConnection::connect_with(&self.options)).await.map_err(|cause| {
            let code = cause.as_database_error().and_then(|it| it.code()).unwrap_or_default();
            // The classes of a refused login and of a missing database. Waiting mends neither.
            match code.starts_with("28") || code.starts_with("3D") {
                true => Error::Refused { place: self.place(), cause: explain(&cause) },
                false => Error::Unreachable { place: self.place(), cause: cause.into() },
            }
        })
    }

    /// Runs one statement. If it fails or is abandoned, the next gets a new connection: what ended
    /// this one has most likely ended the others.
    pub(crate) async fn fetch<T: for<'r> FromRow<'r, PgRow> + Send + Unpin>(
        &self,
        query: QueryAs<'_, Postgres, T, PgArguments>,
    ) -> sqlx::Result<Vec<T>> {
        let (idle, mut suspicion) = (self.idle.lock().pop(), Suspicion(Some(self)));
        let mut connection = match idle {
            Some(connection) => connection,
            None => in_time(PgConnection::connect_with(&self.options)).await?,
        };
        let rows = in_time(query.fetch_all(&mut connection)).await?;
        suspicion.0 = None;
        self.idle.lock().push(connection);
        Ok(rows)
    }

    pub(crate) async fn fetch_one<T: for<'r> FromRow<'r, PgRow> + Send + Unpin>(
        &self,
        query: QueryAs<'_, Postgres, T, PgArguments>,
    ) -> sqlx::Result<T> {
        self.fetch(query).await?.pop().ok_or(sqlx::Error::RowNotFound)
    }
}

/// Closes the idle connections when it is dropped.
struct Suspicion<'a>(Option<&'a Database>);

impl Drop for Suspicion<'_> {
    fn drop(&mut self) {
        if let Some(database) = self.0 {
            database.idle.lock().clear();
        }
    }
}

async fn in_time<T>(query: impl Future<Output = sqlx::Result<T>>) -> sqlx::Result<T> {
    timeout(PATIENCE, query).await.map_err(std::io::Error::from)?
}
