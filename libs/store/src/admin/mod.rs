//! Work on whole stores, from outside the services: looking, copying and resealing.

mod backup;
mod contents;
pub(crate) mod database;
pub(crate) mod directory;
mod inspect;
mod leaders;
pub(crate) mod reseal;
mod transfer;

use std::fmt;
use std::path::PathBuf;

pub use backup::Backup;
pub(crate) use contents::{Contents, RESTORATION};
pub use inspect::{LiveReplica, Report, check_key, inspect};
pub use leaders::leaders;
pub use reseal::reseal;
pub use transfer::{mark_restored, move_to_database};

use crate::{Database, Error};

/// Where the services' stores are.
#[derive(Clone)]
pub enum Location {
    /// A data directory, with a directory for each service.
    Directory(PathBuf),
    /// The URL of a PostgreSQL database.
    Database(String),
}

impl Location {
    /// Takes no lock and changes nothing.
    async fn read(&self) -> Result<Vec<Contents>, Error> {
        match self {
            Self::Directory(root) => directory::read_all(root).await,
            Self::Database(url) => {
                database::read(&mut Database::at(url)?.dial().await?, None).await
            }
        }
    }
}

/// Without the password.
impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Directory(root) => root.display().fmt(f),
            Self::Database(url) => match Database::at(url) {
                Ok(database) => write!(f, "the database at {}", database.place()),
                Err(_) => f.write_str("the database"),
            },
        }
    }
}
