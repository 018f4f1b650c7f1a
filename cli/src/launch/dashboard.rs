//! `rackwright dashboard`: the dashboard alone, for services that run elsewhere.

use anyhow::Result;
use rackwright_dashboard::{Dashboard, Options, Peers};
use rackwright_mesh::{Role, SecurityOptions, Tasks};

use super::ProcessOptions;
use super::servers::{Caller, Dial, Servers};
use crate::data_dir::DataDirOption;
use crate::output;

#[derive(clap::Args)]
pub struct Standalone {
    #[command(flatten)]
    options: Options,

    #[command(flatten)]
    servers: Servers<Options>,

    #[command(flatten)]
    security: SecurityOptions,

    #[command(flatten)]
    data_dir: DataDirOption,

    #[command(flatten)]
    process: ProcessOptions,
}

impl Standalone {
    pub async fn run(self) -> Result<()> {
        let start = async |tasks: &Tasks| {
            let security = self.data_dir.security(&self.security, Role::Admin)?;
            let peers = peers(&|service| self.servers.dial(service, &security))?;
            let data_dir = self.data_dir.resolve()?.dashboard();
            start(Dashboard::bind(self.options, &data_dir).await?, peers, tasks)
        };
        self.process.run("dashboard", start).await
    }
}

impl Caller for Options {
    const CALLS: &[Role] =
        &[Role::Inventory, Role::Maintenance, Role::Firmware, Role::Network, Role::Rollout];
}

pub(super) fn peers(dial: Dial<'_>) -> Result<Peers> {
    Ok(Peers {
        inventory: dial(Role::Inventory)?,
        maintenance: dial(Role::Maintenance)?,
        firmware: dial(Role::Firmware)?,
        network: dial(Role::Network)?,
        rollout: dial(Role::Rollout)?,
    })
}

/// Says where the tokens are and never what they are, since standard output is often a log.
pub(super) fn start(dashboard: Dashboard, peers: Peers, tasks: &Tasks) -> Result<()> {
    let (url, tokens) = (dashboard.url(), dashboard.token_dir().display());
    output::print(format!("dashboard: {url} (login tokens in {tokens})"))?;
    dashboard.start(peers, tasks);
    Ok(())
}
