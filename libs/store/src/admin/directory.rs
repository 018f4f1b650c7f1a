//! Whole stores in a data directory, and the marks that keep a service from starting there.

use std::path::{Path, PathBuf};
use std::{fs, io};

use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{Connection, SqliteConnection};

use super::backup::is_directory_name;
use super::contents::{Columns, Contents, Sealed};
use crate::sqlite::{self, FILE};
use crate::{Error, StoreKey, schema};

/// In a store's directory, from just before the database takes the store until it is known to have.
pub(super) const MOVING: &str = "store.moving";
pub(super) const MOVED: &str = "store.moved";
/// In the data directory, while its stores are written. Names their services.
pub(super) const RESTORING: &str = "store.restoring";

pub(super) fn mark(directory: &Path, name: &str) -> Result<Option<String>, Error> {
    let path = directory.join(name);
    match fs::read_to_string(&path) {
        Ok(text) => Ok(Some(text.trim().into())),
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(cause) => Err(Error::file(&path)(cause)),
    }
}

pub(super) fn moved_to(directory: &Path) -> Result<Option<String>, Error> {
    Ok(mark(directory, MOVED)?.or(mark(directory, MOVING)?))
}

/// Whether a service may use the store in `directory`. Changes nothing, and makes no key.
pub(crate) async fn check(directory: &Path, key_file: &Path) -> Result<(), Error> {
    check_marks(directory)?;
    match read(directory).await?.filter(|it| !it.records.is_empty()) {
        Some(store) => store.check_key(&StoreKey::read(key_file)?),
        None => Ok(()),
    }
}

pub(super) fn check_marks(directory: &Path) -> Result<(), Error> {
    directory.parent().map_or(Ok(()), check_whole)?;
    match moved_to(directory)? {
        Some(place) => Err(Error::Moved { directory: directory.into(), place }),
        None => Ok(()),
    }
}

fn check_whole(root: &Path) -> Result<(), Error> {
    mark(root, RESTORING)?.map_or(Ok(()), |_| Err(Error::HalfRestored(root.into())))
}

/// The directories that hold a store.
pub(super) fn list(root: &Path) -> Result<Vec<PathBuf>, Error> {
    check_whole(root)?;
    let entries = match fs::read_dir(root) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries.map_err(Error::file(root))?,
    };
    let mut found = Vec::new();
    for entry in entries {
        let path = entry.map_err(Error::file(root))?.path();
        if is_directory_name(&service_of(&path)) && path.is_dir() && has_file(&path)? {
            found.push(path);
        }
    }
    found.sort();
    Ok(found)
}

fn has_file(directory: &Path) -> Result<bool, Error> {
    directory.join(FILE).try_exists().map_err(Error::file(directory))
}

fn service_of(directory: &Path) -> String {
    directory.file_name().unwrap_or_default().to_string_lossy().into()
}

pub(super) async fn read_all(root: &Path) -> Result<Vec<Contents>, Error> {
    let mut stores = Vec::new();
    for directory in list(root)? {
        stores.extend(read(&directory).await?);
    }
    Ok(stores)
}

/// From one snapshot, which holds up no writer.
pub(crate) async fn read(directory: &Path) -> Result<Option<Contents>, Error> {
    if !has_file(directory)? {
        return Ok(None);
    }
    let options = SqliteConnectOptions::new().filename(directory.join(FILE)).read_only(true);
    let reading = async {
        let mut connection = SqliteConnection::connect_with(&options).await?;
        let contents = read_snapshot(&mut connection, service_of(directory)).await;
        connection.close().await?;
        contents
    };
    reading.await.map_err(|error| match error {
        Error::Database(cause) => {
            Error::file(&directory.join(FILE))(io::Error::other(crate::error::explain(&cause)))
        }
        other => other,
    })
}

async fn read_snapshot(
    connection: &mut SqliteConnection,
    service: String,
) -> Result<Option<Contents>, Error> {
    sqlx::query("BEGIN").execute(&mut *connection).await?;
    let schema_version = schema::sqlite_version(connection).await?;
    if schema_version == 0 {
        return Ok(None);
    }
    let head = sqlx::query_as("SELECT id, revision, last_removal FROM store");
    let (id, revision, last_removal) = head.fetch_one(&mut *connection).await?;
    let rows = sqlx::query_as("SELECT kind, namespace, name, revision, sealed FROM records");
    let rows: Vec<Columns> = rows.fetch_all(connection).await?;
    let mut records: Vec<_> = rows.into_iter().map(Sealed::from).collect();
    records.sort_by_key(|it| it.revision);
    Ok(Some(Contents { service, schema_version, id, revision, last_removal, records }))
}

/// In one transaction. The caller has the directory's lock.
pub(super) async fn replace(directory: &Path, store: &Contents) -> Result<(), Error> {
    let mut connection = sqlite::connect(directory).await?;
    schema::migrate_sqlite(&mut connection).await?;
    let mut transaction = connection.begin().await?;
    sqlx::query("DELETE FROM records").execute(&mut *transaction).await?;
    for Sealed { kind, key, revision, bytes } in &store.records {
        let inserting = sqlx::query(
            "INSERT INTO records (kind, namespace, name, revision, sealed) VALUES ($1, $2, $3, $4, $5)",
        );
        let inserting = inserting.bind(kind).bind(&key.namespace).bind(&key.name).bind(revision);
        inserting.bind(bytes).execute(&mut *transaction).await?;
    }
    let heading = sqlx::query("UPDATE store SET id = $1, revision = $2, last_removal = $3");
    let heading = heading.bind(&store.id).bind(store.revision).bind(store.last_removal);
    heading.execute(&mut *transaction).await?;
    transaction.commit().await?;
    Ok(connection.close().await?)
}

/// The caller has the directory's lock.
pub(super) fn remove_store(directory: &Path) -> Result<(), Error> {
    ["-wal", "-shm", ""].iter().try_for_each(|end| remove(directory, &format!("{FILE}{end}")))
}

pub(super) fn remove(directory: &Path, name: &str) -> Result<(), Error> {
    let path = directory.join(name);
    match fs::remove_file(&path) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(()),
        removed => {
            removed.and_then(|()| fs::File::open(directory)?.sync_all()).map_err(Error::file(&path))
        }
    }
}

/// Replaces the bytes of records, but for those that have changed meanwhile.
pub(super) async fn exchange(
    connection: &mut SqliteConnection,
    records: &[(&Sealed, Vec<u8>)],
) -> sqlx::Result<()> {
    let mut transaction = connection.begin_with("BEGIN IMMEDIATE").await?;
    for (old, new) in records {
        let updating = sqlx::query(
            "UPDATE records SET sealed = $5
             WHERE kind = $1 AND namespace = $2 AND name = $3 AND sealed = $4",
        );
        let updating = updating.bind(&old.kind).bind(&old.key.namespace).bind(&old.key.name);
        updating.bind(&old.bytes).bind(new).execute(&mut *transaction).await?;
    }
    transaction.commit().await
}
