//! `rackwright store`: keys, backups, and the move into PostgreSQL.

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::builder::PossibleValuesParser;
use rackwright_mesh::{Role, files};
use rackwright_store::{self as store, Backup, Location, StoreKey};

use crate::data_dir::DataDirOption;
use crate::output::{self, Failures, count};

#[derive(clap::Subcommand)]
pub enum Store {
    /// Print a new store key, as a line for the key file
    NewKey,
    /// Reseal every record with the key file's first key, and tell whether the others may go
    RotateKey(Stores),
    /// Copy the stores into a file, still sealed. The services may be running
    Backup {
        /// The file to write, or - for standard output
        file: PathBuf,

        #[command(flatten)]
        services: Services,

        #[command(flatten)]
        stores: Stores,
    },
    /// Fill empty stores from a backup of either backend
    Restore {
        /// The backup, or - for standard input
        file: PathBuf,

        #[command(flatten)]
        services: Services,

        #[command(flatten)]
        stores: Stores,
    },
    /// Tell stores that were put back by pg_restore or from a snapshot that they are out of date
    MarkRestored(Stores),
    /// Move the stores of a data directory into PostgreSQL
    Move(Stores),
}

#[derive(clap::Args)]
pub struct Stores {
    #[command(flatten)]
    data_dir: DataDirOption,

    /// The PostgreSQL database. Give a password in the variable or in PGPASSWORD, since arguments
    /// show in the list of processes
    #[arg(long, env = "RACKWRIGHT_DATABASE_URL", value_name = "URL", hide_env_values = true)]
    database_url: Option<String>,

    /// The keys that seal the stores [default: store.key in the data directory]
    #[arg(long, env = "RACKWRIGHT_STORE_KEY_FILE", value_name = "FILE")]
    store_key_file: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct Services {
    /// Only the stores of these services
    #[arg(long = "service", env = "RACKWRIGHT_STORE_SERVICES", value_name = "NAME")]
    #[arg(value_delimiter = ',', value_parser = PossibleValuesParser::new(Role::SERVICES.map(Role::name)))]
    names: Vec<String>,
}

impl Store {
    pub async fn run(self) -> Result<()> {
        match self {
            Self::NewKey => output::print_script(StoreKey::generate_text()?.as_bytes()),
            Self::RotateKey(stores) => rotate_key(&stores.location()?, &stores.key_file()?).await,
            Self::Backup { file, services, stores } => {
                let backup = services.select(Backup::take(&stores.location()?).await?)?;
                write(&file, &backup.to_bytes()?)?;
                output::note(format_args!("backed up {}", summary(&backup)));
                Ok(())
            }
            Self::Restore { file, services, stores } => {
                let backup = services.select(Backup::from_bytes(&read(&file)?)?)?;
                let (summary, target) = (summary(&backup), stores.location()?);
                backup.restore(&target, &stores.key()?).await?;
                output::print(format!("restored {summary} into {target}"))
            }
            Self::MarkRestored(stores) => {
                let marked = store::mark_restored(&stores.location()?, &stores.key()?).await?;
                output::print(format!("marked {} as restored", summary(&marked)))
            }
            Self::Move(stores) => {
                let url = stores.database_url.as_deref().context("--database-url is needed")?;
                let root = stores.data_dir.resolve()?.0;
                let moved = store::move_to_database(&root, url, &stores.key()?).await?;
                output::print(format!("moved {} into {}", summary(&moved), stores.location()?))
            }
        }
    }
}

impl Stores {
    fn location(&self) -> Result<Location> {
        Ok(match &self.database_url {
            Some(url) => Location::Database(url.clone()),
            None => Location::Directory(self.data_dir.resolve()?.0),
        })
    }

    fn key_file(&self) -> Result<PathBuf> {
        self.store_key_file.clone().map_or_else(|| Ok(self.data_dir.resolve()?.store_key()), Ok)
    }

    fn key(&self) -> Result<StoreKey> {
        Ok(StoreKey::read(&self.key_file()?)?)
    }
}

impl Services {
    fn select(&self, mut backup: Backup) -> Result<Backup> {
        for name in &self.names {
            ensure!(backup.services().any(|(it, _)| it == name), "there is no store of {name}");
        }
        backup.retain(|it| self.names.is_empty() || self.names.iter().any(|name| name == it));
        Ok(backup)
    }
}

async fn rotate_key(location: &Location, key_file: &Path) -> Result<()> {
    let key = StoreKey::read(key_file)?;
    store::reseal(location, &key).await?;
    let (keys, mut obstacles, mut records) = (key.fingerprints(), Failures::default(), 0);
    for report in store::inspect(location, key_file).await? {
        let (service, left) = (&report.service, report.under_older_keys + report.unreadable);
        let mut sealing = report.replicas.iter().filter_map(|it| it.keys.first());
        if let Some(place) = &report.moved_to {
            obstacles.push(format!("{service} was moved to {place}; give --database-url"));
        } else if let Some(other) = sealing.find(|it| Some(*it) != keys.first()) {
            obstacles.push(format!(
                "a replica of {service} still seals with the key {other}; keep that, and try again"
            ));
        } else if left > 0 {
            let left = count(left, "record");
            obstacles
                .push(format!("{service} has just written {left} with another key; try again"));
        }
        records += report.records;
    }
    obstacles.into_result()?;
    let Some((first, others)) = keys.split_first() else { return Ok(()) };
    output::print(format!(
        "{} in {location}, all sealed with the key {first}",
        count(records, "record")
    ))?;
    others.iter().try_for_each(|key| {
        output::print(format!(
            "the key {key} may go; backups that were taken earlier still need it"
        ))
    })
}

fn summary(backup: &Backup) -> String {
    let (names, records): (Vec<_>, Vec<_>) = backup.services().unzip();
    format!("{} of {}", count(records.iter().sum(), "record"), names.join(", "))
}

fn read(file: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if file == "-" {
        io::stdin().read_to_end(&mut bytes).context("cannot read standard input")?;
        return Ok(bytes);
    }
    std::fs::read(file).with_context(|| format!("cannot read {}", file.display()))
}

/// A reader that leaves early has no backup, so that is an error here.
fn write(file: &Path, bytes: &[u8]) -> Result<()> {
    if file == "-" {
        let written = io::stdout().write_all(bytes).and_then(|()| io::stdout().flush());
        return written.context("cannot write to standard output");
    }
    // The file is replaced, which must not befall a device or a link such as /dev/stdout.
    let is_plain = std::fs::symlink_metadata(file).ok().is_none_or(|it| it.is_file());
    ensure!(is_plain, "{} is not a regular file; - is standard output", file.display());
    files::write_private(file, bytes).with_context(|| format!("cannot write {}", file.display()))
}
