//! Bringing every record under the first key.
//!
//! Only the bytes change, and only if they are still those that were read. Revisions stay, so no
//! watcher is woken and no writer meets a conflict.

use std::path::{Path, PathBuf};
use std::time::Duration;

use sqlx::Connection;
use tokio::time::{Instant, sleep, timeout};

use super::contents::{Contents, Sealed};
use super::{Location, database, directory};
use crate::{Database, Error, Leases, StoreKey, sqlite};

const LOOK_EVERY: Duration = Duration::from_secs(1);
/// A write that was sealed just before the key changed can land after a pass.
const PASS_EVERY: Duration = Duration::from_secs(60);
const LONGEST_PASS: Duration = Duration::from_mins(10);
/// The service's own writes wait for one transaction at most.
const ROWS_PER_TRANSACTION: usize = 64;

/// One store.
pub(crate) enum Place {
    Directory(PathBuf),
    Database(Database, String),
}

/// Reseals every store there, while its service may be running. Leaves out a moved store, and one
/// with a replica that seals with another key.
pub async fn reseal(location: &Location, key: &StoreKey) -> Result<(), Error> {
    let stores = location.read().await?;
    if stores.is_empty() {
        return Err(Error::NoStore(location.to_string()));
    }
    stores.iter().try_for_each(|store| store.check_key(key))?;
    for Contents { service, .. } in stores {
        let place = match location {
            Location::Directory(root) => Place::Directory(root.join(service)),
            Location::Database(url) => Place::Database(Database::at(url)?, service),
        };
        place.reseal(key).await?;
    }
    Ok(())
}

impl Place {
    /// Follows the key file, and reseals while more than one key may be in use. Ends with the store.
    pub async fn follow(self, key: StoreKey, leases: Option<Leases>, is_open: impl Fn() -> bool) {
        let (mut known, mut due, mut complaint) = (key.fingerprints(), Instant::now(), None);
        let mut is_told = false;
        while is_open() {
            let trouble = key.reload().err().map(|it| it.to_string());
            if let Some(error) = trouble.as_ref().filter(|_| trouble != complaint) {
                tracing::warn!(error, "the store keys stay as they were");
            }
            complaint = trouble;
            let keys = key.fingerprints();
            if keys != known {
                tracing::info!(keys = keys.join(" "), "the store key file has changed");
                leases.iter().for_each(|leases| leases.tell_keys(&key));
                (known, due, is_told) = (keys, Instant::now(), false);
            }
            if key.ring().all().count() > 1 && due <= Instant::now() {
                let outcome = timeout(LONGEST_PASS, self.reseal(&key)).await;
                due = Instant::now() + PASS_EVERY;
                match outcome {
                    Ok(Ok(Some(0))) if is_told => {}
                    Ok(Ok(Some(0))) => {
                        tracing::info!(key = known[0], "every record is sealed with the first key");
                        is_told = true;
                    }
                    Ok(Ok(_)) => due = Instant::now(),
                    Ok(Err(error)) => tracing::warn!(%error, "cannot reseal the records"),
                    Err(_) => tracing::warn!("the database is too slow to reseal the records"),
                }
            }
            sleep(LOOK_EVERY).await;
        }
    }

    /// How many records were under other keys. `None` if the store was left alone.
    async fn reseal(&self, key: &StoreKey) -> Result<Option<usize>, Error> {
        match self {
            Self::Directory(path) => reseal_file(path, key).await,
            Self::Database(database, service) => reseal_rows(database, service, key).await,
        }
    }
}

async fn reseal_file(path: &Path, key: &StoreKey) -> Result<Option<usize>, Error> {
    if directory::moved_to(path)?.is_some() {
        return Ok(None);
    }
    let store = directory::read(path).await?;
    let changes = changes(store.as_slice(), key)?;
    if !changes.is_empty() {
        let mut connection = sqlite::connect(path).await?;
        for records in changes.chunks(ROWS_PER_TRANSACTION) {
            directory::exchange(&mut connection, records).await?;
        }
        connection.close().await?;
    }
    Ok(Some(changes.len()))
}

async fn reseal_rows(
    database: &Database,
    service: &str,
    key: &StoreKey,
) -> Result<Option<usize>, Error> {
    let (mut connection, own) = (database.dial().await?, key.fingerprints());
    let replicas = database::live_replicas(&mut connection, service).await?;
    // Two replicas would undo each other's work, and one may lack the key altogether.
    if replicas.iter().filter_map(|it| it.keys.first()).any(|first| *first != own[0]) {
        connection.close().await?;
        return Ok(None);
    }
    let stores = database::read(&mut connection, Some(service)).await?;
    let changes = changes(&stores, key)?;
    // A statement for each, so that no lock is held while another is awaited.
    for (old, new) in &changes {
        database::exchange(&mut connection, service, old, new).await?;
    }
    connection.close().await?;
    Ok(Some(changes.len()))
}

fn changes<'a>(
    stores: &'a [Contents],
    key: &StoreKey,
) -> Result<Vec<(&'a Sealed, Vec<u8>)>, Error> {
    let mut changes = Vec::new();
    for record in stores.iter().flat_map(|it| &it.records) {
        let opened = record.open(key)?;
        if !opened.is_under_first_key {
            changes.push((record, key.encrypt(&record.kind, &record.key, opened.plain)?));
        }
    }
    Ok(changes)
}
