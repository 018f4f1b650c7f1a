//! Mutual TLS, or plaintext on loopback.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use tonic::transport::{self, Certificate, ClientTlsConfig, ServerTlsConfig};

use crate::Role;
use crate::pki::Identity;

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
    pub fn load(&self, default_tls_dir: &Path) -> Result<Security> {
        if self.insecure {
            return Ok(Security::Plaintext);
        }
        Identity::load(self.tls_dir.as_deref().unwrap_or(default_tls_dir))
            .map(Security::from)
            .context("no TLS identity (set --tls-dir, or --insecure for plaintext on loopback)")
    }
}

#[derive(Clone)]
pub enum Security {
    Plaintext,
    Tls(Arc<Identity>),
}

impl From<Identity> for Security {
    fn from(identity: Identity) -> Self {
        Self::Tls(Arc::new(identity))
    }
}

impl Security {
    pub fn scheme(&self) -> &'static str {
        match self {
            Self::Plaintext => "http",
            Self::Tls(_) => "https",
        }
    }

    pub fn identity(&self) -> Option<&Identity> {
        match self {
            Self::Plaintext => None,
            Self::Tls(identity) => Some(identity),
        }
    }

    pub fn check_listener(&self, address: SocketAddr) -> Result<()> {
        ensure!(
            self.identity().is_some() || address.ip().is_loopback(),
            "--insecure serves loopback only, and {address} is not a loopback address"
        );
        Ok(())
    }
}

impl Identity {
    fn pair(&self) -> transport::Identity {
        transport::Identity::from_pem(&self.certificate_pem, &self.key_pem)
    }

    pub(crate) fn as_server(&self, client_certificates: bool) -> ServerTlsConfig {
        let config = ServerTlsConfig::new().identity(self.pair());
        if client_certificates {
            config.client_ca_root(Certificate::from_pem(&self.ca_pem))
        } else {
            config
        }
    }

    pub(crate) fn as_client_of(&self, service: Role) -> ClientTlsConfig {
        ClientTlsConfig::new()
            .identity(self.pair())
            .ca_certificate(Certificate::from_pem(&self.ca_pem))
            .domain_name(service.server_name())
    }
}
