//! Looking at stores without changing them, or disturbing their services.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{Location, database, directory};
use crate::{Card, Database, Error, StoreKey};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Report {
    pub service: String,
    pub schema_version: usize,
    pub records: usize,
    /// Records that a key of the file opens, but not the first.
    pub under_older_keys: usize,
    /// Records that no key of the file opens.
    pub unreadable: usize,
    pub replicas: Vec<LiveReplica>,
    /// The database that has taken this store's place.
    pub moved_to: Option<String>,
}

/// What a lease says of its holder.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LiveReplica {
    #[serde(flatten)]
    pub card: Card,
    /// The fingerprints of its keys. A standby has none in use.
    #[serde(default)]
    pub keys: Vec<String>,
}

/// One report for each store that is there.
pub async fn inspect(location: &Location, key_file: &Path) -> Result<Vec<Report>, Error> {
    let mut reports = Vec::new();
    for store in location.read().await? {
        let mut report = Report {
            service: store.service.clone(),
            schema_version: store.schema_version,
            records: store.count(),
            ..Report::default()
        };
        if !store.records.is_empty() {
            let key = StoreKey::read(key_file)?;
            for record in &store.records {
                match record.open(&key) {
                    Ok(opened) => {
                        report.under_older_keys += usize::from(!opened.is_under_first_key)
                    }
                    Err(_) => report.unreadable += 1,
                }
            }
        }
        match location {
            Location::Directory(root) => {
                report.moved_to = directory::moved_to(&root.join(&store.service))?;
            }
            Location::Database(url) => {
                let mut connection = Database::at(url)?.dial().await?;
                report.replicas = database::live_replicas(&mut connection, &store.service).await?;
            }
        }
        reports.push(report);
    }
    Ok(reports)
}

/// Fails as the start of any service in the data directory would, so that none starts and writes.
pub async fn check_key(data_dir: &Path, key_file: &Path) -> Result<(), Error> {
    for directory in directory::list(data_dir)? {
        directory::check(&directory, key_file).await?;
    }
    Ok(())
}
