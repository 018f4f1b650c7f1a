//! `rackwright pki`: certificates for parts that run as separate processes.

use std::path::PathBuf;

use anyhow::Result;
use rackwright_mesh::Role;
use rackwright_mesh::pki::Authority;
use rackwright_mesh::telemetry::{Telemetry, TelemetryOptions};

use crate::output;

#[derive(clap::Subcommand)]
pub enum Pki {
    /// Make a certificate authority and a folder per role; run it again to renew the folders
    Init {
        /// Where to put them; the other commands look in pki/ of the data directory
        #[arg(value_name = "DIR")]
        directory: PathBuf,
    },
    /// Keep the authority, the certificates and the store key in a cluster's Secrets
    Bootstrap {
        #[command(flatten)]
        options: Box<rackwright_gateway::BootstrapOptions>,

        #[command(flatten)]
        telemetry: Box<TelemetryOptions>,
    },
}

impl Pki {
    pub async fn run(self) -> Result<()> {
        match self {
            Self::Init { directory } => {
                let authority = Authority::open(&directory)?;
                Role::ALL.into_iter().try_for_each(|role| {
                    let folder = directory.join(role.name());
                    authority.issue(role)?.save(&folder)?;
                    output::print(format!("{role}: {}", folder.display()))
                })
            }
            Self::Bootstrap { options, telemetry } => {
                let telemetry = Telemetry::start("bootstrap", &telemetry)?;
                let outcome = rackwright_gateway::bootstrap(*options).await;
                telemetry.finish().await;
                outcome
            }
        }
    }
}
