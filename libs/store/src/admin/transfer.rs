//! Putting stores in place: all of them or none, and only where no service runs.

use std::fs::File;
use std::path::{Path, PathBuf};

use rackwright_mesh::files;
use sqlx::{Connection, PgConnection};

use super::backup::is_directory_name;
use super::directory::{MOVED, MOVING, RESTORING};
use super::{Backup, Contents, Location, database, directory};
use crate::{Database, Error, StoreKey, schema, sqlite};

impl Backup {
    /// Each store gets a new ID, and its records are known to be from a backup.
    pub async fn restore(mut self, target: &Location, key: &StoreKey) -> Result<(), Error> {
        for store in &mut self.0 {
            store.check_key(key)?;
            store.fork(key)?;
        }
        match target {
            Location::Directory(root) => restore_directory(root, &self.0).await,
            Location::Database(url) => {
                let mut connection = prepare(&Database::at(url)?).await?;
                let mut transaction = connection.begin().await?;
                for store in &self.0 {
                    database::insert(&mut transaction, store).await?;
                }
                Ok(transaction.commit().await?)
            }
        }
    }
}

/// No transaction spans several files, so a mark keeps the services away until the last is written.
async fn restore_directory(root: &Path, stores: &[Contents]) -> Result<(), Error> {
    let unfinished = directory::mark(root, RESTORING)?.unwrap_or_default();
    let unfinished: Vec<_> = unfinished.lines().filter(|it| is_directory_name(it)).collect();
    let mut services: Vec<_> = stores.iter().map(|it| it.service.as_str()).collect();
    services.extend(&unfinished);
    services.sort_unstable();
    services.dedup();
    let paths: Vec<_> = services.iter().map(|service| root.join(service)).collect();
    let _locks = lock_all(&paths)?;
    for (service, path) in services.iter().zip(&paths).filter(|(it, _)| !unfinished.contains(it)) {
        if let Some(place) = directory::moved_to(path)? {
            return Err(Error::Moved { directory: path.clone(), place });
        }
        if directory::read(path).await?.is_some_and(|it| it.count() > 0) {
            return Err(Error::Occupied((*service).into()));
        }
    }

    write_mark(root, RESTORING, &services.join("\n"))?;
    let clear = || paths.iter().try_for_each(|path| directory::remove_store(path));
    clear()?;
    for store in stores {
        if let Err(error) = directory::replace(&root.join(&store.service), store).await {
            // If this fails too, the mark stays.
            let _ = clear().and_then(|()| directory::remove(root, RESTORING));
            return Err(error);
        }
    }
    directory::remove(root, RESTORING)
}

/// Moves the stores of a data directory, IDs and revisions included, and returns what they hold.
///
/// The directory is marked before the database commits, so at no moment can both be started from.
/// After an interruption, running it again finishes the move.
pub async fn move_to_database(root: &Path, url: &str, key: &StoreKey) -> Result<Backup, Error> {
    let (target, all) = (Database::at(url)?, directory::list(root)?);
    let (place, _locks) = (target.place(), lock_all(&all)?);
    let (mut paths, mut stores, mut earlier) = (Vec::new(), Vec::new(), None);
    for path in all {
        let moving = directory::mark(&path, MOVING)?.filter(|it| *it != place);
        match (directory::mark(&path, MOVED)?, moving) {
            (None, None) => {
                stores.extend(directory::read(&path).await?);
                paths.push(path);
            }
            (Some(moved), _) if moved == place => {
                earlier = Some(Error::Moved { directory: path, place: moved });
            }
            (Some(place), _) | (_, Some(place)) => {
                return Err(Error::Moved { directory: path, place });
            }
        }
    }
    if stores.is_empty() {
        return Err(earlier.unwrap_or_else(|| Error::NoStore(root.display().to_string())));
    }
    stores.iter().try_for_each(|store| store.check_key(key))?;

    let mut connection = prepare(&target).await?;
    let mut transaction = connection.begin().await?;
    for store in &stores {
        let there = database::read_within(&mut transaction, Some(&store.service)).await?;
        let was_begun = directory::mark(&root.join(&store.service), MOVING)?.is_some();
        if !(was_begun && there.iter().any(|it| it.id == store.id)) {
            database::insert(&mut transaction, store).await?;
        }
    }
    paths.iter().try_for_each(|path| write_mark(path, MOVING, &place))?;
    transaction.commit().await?;
    for path in &paths {
        write_mark(path, MOVED, &place)?;
        directory::remove(path, MOVING)?;
    }
    Ok(Backup(stores))
}

/// Does for stores that were put back by other means, such as pg_restore, what a restore does.
pub async fn mark_restored(location: &Location, key: &StoreKey) -> Result<Backup, Error> {
    let fork = async || {
        let mut backup = Backup::take(location).await?;
        backup.0.iter_mut().try_for_each(|it| it.check_key(key).and_then(|()| it.fork(key)))?;
        Ok::<_, Error>(backup)
    };
    match location {
        Location::Directory(root) => {
            let paths = directory::list(root)?;
            let _locks = lock_all(&paths)?;
            let backup = fork().await?;
            for store in &backup.0 {
                directory::replace(&root.join(&store.service), store).await?;
            }
            Ok(backup)
        }
        Location::Database(url) => {
            // Once to find a wrong key before any change, and again when nobody can write.
            let before = fork().await?;
            let mut connection = prepare(&Database::at(url)?).await?;
            let mut transaction = connection.begin().await?;
            for store in &before.0 {
                database::seize(&mut transaction, &store.service).await?;
            }
            let backup = fork().await?;
            for store in &backup.0 {
                database::seize(&mut transaction, &store.service).await?;
                database::replace(&mut transaction, store).await?;
            }
            transaction.commit().await?;
            Ok(backup)
        }
    }
}

async fn prepare(database: &Database) -> Result<PgConnection, Error> {
    let mut connection = database.dial().await?;
    schema::migrate_postgres(&mut connection).await?;
    Ok(connection)
}

fn lock_all(paths: &[PathBuf]) -> Result<Vec<File>, Error> {
    paths.iter().map(|path| sqlite::lock(path)).collect()
}

fn write_mark(directory: &Path, name: &str, text: &str) -> Result<(), Error> {
    let path = directory.join(name);
    files::write_private(&path, format!("{text}\n").as_bytes()).map_err(Error::file(&path))
}
