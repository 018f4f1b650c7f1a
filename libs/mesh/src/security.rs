//! Mutual TLS, or plaintext on loopback.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use crate::Role;
use crate::pki::Identity;
use crate::reload::{Reloading, Source};

#[derive(Clone, Debug, clap::Args)]
pub struct SecurityOptions {
    /// Directory with ca.crt, tls.crt and tls.key
    #[arg(long, env = "RACKWRIGHT_TLS_DIR", value_name = "DIR")]
    pub tls_dir: Option<PathBuf>,

    /// Use plaintext, on loopback only
    #[arg(long, env = "RACKWRIGHT_INSECURE", value_parser = clap::builder::BoolishValueParser::new())]
    pub insecure: bool,
}

impl SecurityOptions {
    /// For a client, which may have any role.
    pub fn load(&self, default_tls_dir: &Path) -> Result<Security> {
        self.load_for(None, default_tls_dir)
    }

    /// For a part of the mesh, which needs the certificate of its own role.
    pub fn load_as(&self, role: Role, default_tls_dir: &Path) -> Result<Security> {
        self.load_for(Some(role), default_tls_dir)
    }

    fn load_for(&self, role: Option<Role>, default_tls_dir: &Path) -> Result<Security> {
        if self.insecure {
            return Ok(Security::Plaintext);
        }
        let directory = self.tls_dir.as_deref().unwrap_or(default_tls_dir);
        let identity = Identity::load(directory)
            .context("no TLS identity (set --tls-dir, or --insecure for plaintext on loopback)")?;
        Reloading::start(identity, Source::Directory(directory.into(), role)).map(Security::Tls)
    }
}

#[derive(Clone)]
pub enum Security {
    Plaintext,
    Tls(Arc<Reloading>),
}

impl From<Identity> for Security {
    fn from(identity: Identity) -> Self {
        Self::Tls(Reloading::fixed(identity))
    }
}

impl Security {
    /// An identity from `issue`, which is asked again whenever two thirds of its life are over.
    pub fn issued_by(issue: impl Fn() -> Result<Identity> + Send + Sync + 'static) -> Result<Self> {
        Reloading::start(issue()?, Source::Issuer(Box::new(issue))).map(Self::Tls)
    }

    pub fn scheme(&self) -> &'static str {
        match self {
            Self::Plaintext => "http",
            Self::Tls(_) => "https",
        }
    }

    /// The identity of this moment. Ask again for each use.
    pub fn identity(&self) -> Option<Arc<Identity>> {
        match self {
            Self::Plaintext => None,
            Self::Tls(identity) => Some(identity.current()),
        }
    }

    /// The authorities of this moment, for an agent to trust. Empty for plaintext.
    pub fn ca_pem(&self) -> String {
        self.identity().map(|identity| identity.ca_pem.clone()).unwrap_or_default()
    }

    pub fn check_listener(&self, address: SocketAddr) -> Result<()> {
        ensure!(
            self.identity().is_some() || address.ip().is_loopback(),
            "--insecure serves loopback only, and {address} is not a loopback address"
        );
        Ok(())
    }
}
