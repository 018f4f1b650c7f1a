//! `rackwright pki`: certificates for parts that run as separate processes.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use rackwright_mesh::pki::Authority;
use rackwright_mesh::telemetry::{Telemetry, TelemetryOptions};
use rackwright_mesh::{Role, Tasks};

use crate::output;

const RENEW_EVERY: Duration = Duration::from_hours(1);

#[derive(clap::Subcommand)]
pub enum Pki {
    /// Make a certificate authority and a folder per role; run it again to issue all anew
    Init {
        /// Where to put them; the other commands look in pki/ of the data directory
        #[arg(value_name = "DIR")]
        directory: PathBuf,
    },
    /// Renew the certificates that are broken, or have a third of their life left or less
    Renew {
        /// What `pki init` was given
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
                    authority.issue_into(role, &folder)?;
                    output::print(format!("{role}: {}", folder.display()))
                })
            }
            Self::Renew { directory } => {
                let authority = Authority::open_existing(&directory)?;
                for role in Role::ALL {
                    // A folder that was moved to its own machine is not made again.
                    let folder = directory.join(role.name());
                    if folder.try_exists()? {
                        let outcome =
                            if authority.renew(role, &folder)? { "renewed" } else { "kept" };
                        output::print(format!("{role}: {outcome}"))?;
                    }
                }
                Ok(())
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

/// Makes the authority if there is none, and keeps the folders of admin and viewer fresh.
pub(super) fn keep_users_certified(directory: &Path, tasks: &Tasks) -> Result<()> {
    renew_users(&Authority::open(directory)?, directory)?;
    let directory = directory.to_owned();
    tasks.spawn_until_stopped("the renewal of certificates", async move {
        loop {
            tokio::time::sleep(RENEW_EVERY).await;
            let authority = Authority::open_existing(&directory);
            if let Err(error) = authority.and_then(|it| renew_users(&it, &directory)) {
                tracing::warn!("cannot renew the users' certificates: {error:#}");
            }
        }
    });
    Ok(())
}

fn renew_users(authority: &Authority, directory: &Path) -> Result<()> {
    [Role::Admin, Role::Viewer]
        .into_iter()
        .try_for_each(|user| authority.renew(user, &directory.join(user.name())).map(drop))
}
