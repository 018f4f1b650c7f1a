//! A place for a store, on either backend.

use std::path::PathBuf;
use std::time::Duration;

use tempfile::TempDir;

use super::shared_server::TestDatabase;
use super::*;

pub const SERVICE: &str = "notes";
/// Outlasts any test. The tests renew and end leases themselves.
pub const LONG_LEASE: Duration = Duration::from_mins(10);

/// Runs each of these functions, which take a [`Ground`], as a test on each backend.
macro_rules! on_both_backends {
    ($($test:ident),* $(,)?) => {
        on_both_backends!(@on sqlite: $($test),*);
        on_both_backends!(@on postgres: $($test),*);
    };
    (@on $backend:ident: $($test:ident),*) => {
        mod $backend {$(
            #[tokio::test]
            async fn $test() {
                super::$test(super::Ground::$backend().await).await;
            }
        )*}
    };
}
pub(super) use on_both_backends;

pub struct Ground {
    pub directory: TempDir,
    pub database: Option<TestDatabase>,
    leases: parking_lot::Mutex<Option<Leases>>,
}

impl Ground {
    pub async fn sqlite() -> Self {
        Self { directory: TempDir::new().unwrap(), database: None, leases: None.into() }
    }

    pub async fn postgres() -> Self {
        Self { database: Some(TestDatabase::create().await), ..Self::sqlite().await }
    }

    pub fn location(&self) -> Location {
        match &self.database {
            Some(database) => Location::Database(database.url()),
            None => Location::Directory(self.directory.path().into()),
        }
    }

    pub fn database(&self) -> &TestDatabase {
        self.database.as_ref().unwrap()
    }

    pub fn key_file(&self) -> PathBuf {
        self.directory.path().join("key")
    }

    pub fn key(&self) -> StoreKey {
        StoreKey::open(&self.key_file()).unwrap()
    }

    pub fn write_keys(&self, keys: &[&str]) {
        rackwright_mesh::files::write_private(&self.key_file(), keys.concat().as_bytes()).unwrap();
    }

    pub fn store_directory(&self) -> PathBuf {
        self.directory.path().join(SERVICE)
    }

    /// Starts the service. What an earlier start returned must have been dropped.
    pub async fn open(&self) -> Collection<Note> {
        self.try_open().await.unwrap()
    }

    pub async fn try_open(&self) -> Result<Collection<Note>, Error> {
        self.stop().await;
        let Some(database) = &self.database else {
            let store = async || Store::open(&self.store_directory(), &self.key_file()).await;
            return once_free(store).await?.collection().await;
        };
        let database = Database::connect_for(&database.url(), SERVICE, &self.key()).await?;
        let leases =
            Leases::join(database, SERVICE, Division::None, LONG_LEASE, Card::default()).await?;
        *self.leases.lock() = Some(leases.clone());
        Store::open_shared(&leases, self.key()).await?.collection().await
    }

    pub async fn stop(&self) {
        let leases = self.leases.lock().take();
        if let Some(leases) = leases {
            leases.leave().await;
        }
    }

    /// One more replica, which reaches the database at `url`.
    pub async fn join(&self, url: &str, division: Division, lease: Duration) -> Collection<Note> {
        let database = Database::connect(url).await.unwrap();
        let leases =
            Leases::join(database, SERVICE, division, lease, Card::default()).await.unwrap();
        Store::open_shared(&leases, self.key()).await.unwrap().collection().await.unwrap()
    }

    /// All that is stored, as it is stored.
    pub async fn backup(&self) -> Backup {
        Backup::take(&self.location()).await.unwrap()
    }

    pub async fn report(&self) -> Report {
        inspect(&self.location(), &self.key_file()).await.unwrap().remove(0)
    }

    pub async fn sql(&self, statement: &'static str) {
        if let Some(database) = &self.database {
            database.sql(statement).await;
            return;
        }
        let mut connection = sqlite::connect(&self.store_directory()).await.unwrap();
        sqlx::raw_sql(statement).execute(&mut connection).await.unwrap();
        sqlx::Connection::close(connection).await.unwrap();
    }
}

/// Waits out the moment in which a dropped store still holds its lock.
pub async fn once_free<T>(attempt: impl AsyncFn() -> Result<T, Error>) -> Result<T, Error> {
    eventually(async || Some(attempt().await).filter(|it| !matches!(it, Err(Error::InUse(_)))))
        .await
}

pub async fn eventually<T>(mut look: impl AsyncFnMut() -> Option<T>) -> T {
    let polling = async {
        loop {
            match look().await {
                Some(found) => return found,
                None => tokio::time::sleep(Duration::from_millis(20)).await,
            }
        }
    };
    tokio::time::timeout(Duration::from_mins(3), polling).await.expect("it happens in time")
}
