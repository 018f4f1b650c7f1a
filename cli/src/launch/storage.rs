//! Where the services of one process keep their records.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use rackwright_mesh::{Role, Security, Tasks};
use rackwright_store::{Context, Leases, Store, StoreKey};

use super::replica::{self, ReplicaOptions};
use crate::data_dir::{DataDir, DataDirOption};

#[derive(clap::Args)]
pub struct StoreOptions {
    #[command(flatten)]
    data_dir: DataDirOption,

    /// The key that seals the stores. Without a database it is made if it is missing [default:
    /// store.key in the data directory]
    #[arg(long, env = "RACKWRIGHT_STORE_KEY_FILE", value_name = "FILE")]
    store_key_file: Option<PathBuf>,

    #[command(flatten)]
    replica: ReplicaOptions,
}

impl StoreOptions {
    pub fn resolve(&self) -> Result<Storage> {
        let data_dir = self.data_dir.resolve()?;
        let key_file = self.store_key_file.clone().unwrap_or_else(|| data_dir.store_key());
        let replica = self.replica.database_url.is_some().then(|| self.replica.clone());
        ensure!(
            replica.is_none() || key_file.exists(),
            "there is no store key at {}, and all replicas need the same one",
            key_file.display()
        );
        Ok(Storage { data_dir, key_file, replica, joined: RefCell::default() })
    }
}

pub struct Storage {
    pub data_dir: DataDir,
    key_file: PathBuf,
    replica: Option<ReplicaOptions>,
    joined: RefCell<Vec<Leases>>,
}

impl Storage {
    pub fn within(directory: &Path) -> Self {
        let data_dir = DataDir(directory.into());
        Self { key_file: data_dir.store_key(), data_dir, replica: None, joined: RefCell::default() }
    }

    /// Fails before one service writes if another would refuse its store.
    pub async fn check_all(&self) -> Result<()> {
        if self.replica.is_none() {
            rackwright_store::check_key(&self.data_dir.0, &self.key_file).await?;
        }
        Ok(())
    }

    /// Becomes a replica of the service, if there is a database.
    pub async fn join(
        &self,
        service: Role,
        listeners: &BTreeMap<&str, SocketAddr>,
        tasks: &Tasks,
    ) -> Result<Option<Leases>> {
        let Some(options) = &self.replica else { return Ok(None) };
        let key = StoreKey::read(&self.key_file)?;
        let leases = options.join(service, listeners, &key, tasks).await?;
        self.joined.borrow_mut().push(leases.clone());
        Ok(Some(leases))
    }

    /// Waits for the lead, if the service needs it.
    pub async fn context(
        &self,
        service: Role,
        leases: Option<Leases>,
        security: Security,
        tasks: &Tasks,
    ) -> Result<Context> {
        let data_dir = self.data_dir.of(service);
        std::fs::create_dir_all(&data_dir)
            .with_context(|| format!("cannot create {}", data_dir.display()))?;
        let store = match leases {
            None => Store::open(&data_dir, &self.key_file).await?,
            Some(leases) => {
                if !replica::may_work(service, &leases) {
                    tracing::info!("standing by for the lead of {service}");
                }
                leases.until(|leases| replica::may_work(service, leases)).await;
                // Read anew, since the key may have been rotated while this replica stood by.
                Store::open_shared(&leases, StoreKey::read(&self.key_file)?).await?
            }
        };
        Ok(Context { data_dir, store, security, tasks: tasks.clone() })
    }

    /// For when the services have stopped.
    pub async fn leave(&self) {
        let joined = self.joined.take();
        futures::future::join_all(joined.iter().map(Leases::leave)).await;
    }
}
