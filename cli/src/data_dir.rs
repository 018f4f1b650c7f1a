//! Where things are kept on disk.

use std::env;
use std::path::PathBuf;

use anyhow::{Context, Result};
use rackwright_mesh::{Role, Security, SecurityOptions};

#[derive(Clone, Debug, clap::Args)]
pub struct DataDirOption {
    /// Holds the stores, their key and the certificates [default: $XDG_DATA_HOME/rackwright, or
    /// ~/.local/share/rackwright]
    #[arg(long, env = "RACKWRIGHT_DATA_DIR", value_name = "DIR")]
    data_dir: Option<PathBuf>,
}

impl DataDirOption {
    pub fn resolve(&self) -> Result<DataDir> {
        let default = || {
            let xdg = env::var_os("XDG_DATA_HOME").map(PathBuf::from);
            let shared = xdg.filter(|path| path.is_absolute());
            Some(shared.or_else(|| Some(env::home_dir()?.join(".local/share")))?.join("rackwright"))
        };
        let root = self.data_dir.clone().or_else(default);
        root.map(DataDir).context("there is no home directory; set --data-dir")
    }

    /// The identity that `options` name, or else that of `role` in the data directory.
    pub fn security(&self, options: &SecurityOptions, role: Role) -> Result<Security> {
        options.load(&self.default_tls_dir(options, role)?)
    }

    /// The same, but no other role will do.
    pub fn security_as(&self, options: &SecurityOptions, role: Role) -> Result<Security> {
        options.load_as(role, &self.default_tls_dir(options, role)?)
    }

    /// Asks for a home directory only if it will be used.
    fn default_tls_dir(&self, options: &SecurityOptions, role: Role) -> Result<PathBuf> {
        if options.tls_dir.is_some() || options.insecure {
            return Ok(PathBuf::new());
        }
        Ok(self.resolve()?.identity(role))
    }
}

/// Laid out the same for `up` and for separate processes, so that either can follow the other.
pub struct DataDir(pub PathBuf);

impl DataDir {
    pub fn of(&self, service: Role) -> PathBuf {
        self.0.join(service.name())
    }

    pub fn dashboard(&self) -> PathBuf {
        self.0.join("dashboard")
    }

    pub fn store_key(&self) -> PathBuf {
        self.0.join("store.key")
    }

    pub fn pki(&self) -> PathBuf {
        self.0.join("pki")
    }

    pub fn identity(&self, role: Role) -> PathBuf {
        self.pki().join(role.name())
    }
}
