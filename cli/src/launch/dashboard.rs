//! `rackwright dashboard`: the dashboard alone, for services that run elsewhere.

use anyhow::Result;
use rackwright_dashboard::{Dashboard, Options, Peers};
use rackwright_mesh::{Role, SecurityOptions, Tasks, connect};

use super::ProcessOptions;
use super::serve::{
    DEFAULT_FIRMWARE_SERVER, DEFAULT_MAINTENANCE_SERVER, DEFAULT_NETWORK_SERVER,
    DEFAULT_ROLLOUT_SERVER,
};
use crate::client::DEFAULT_SERVER;
use crate::data_dir::DataDirOption;
use crate::output;

#[derive(clap::Args)]
pub struct Standalone {
    #[command(flatten)]
    options: Options,

    /// The inventory service
    #[arg(long, env = "RACKWRIGHT_INVENTORY_SERVER", value_name = "ADDR")]
    #[arg(default_value = DEFAULT_SERVER)]
    inventory_server: String,

    /// The maintenance service
    #[arg(long, env = "RACKWRIGHT_MAINTENANCE_SERVER", value_name = "ADDR")]
    #[arg(default_value = DEFAULT_MAINTENANCE_SERVER)]
    maintenance_server: String,

    /// The firmware service
    #[arg(long, env = "RACKWRIGHT_FIRMWARE_SERVER", value_name = "ADDR")]
    #[arg(default_value = DEFAULT_FIRMWARE_SERVER)]
    firmware_server: String,

    /// The network service
    #[arg(long, env = "RACKWRIGHT_NETWORK_SERVER", value_name = "ADDR")]
    #[arg(default_value = DEFAULT_NETWORK_SERVER)]
    network_server: String,

    /// The rollout service
    #[arg(long, env = "RACKWRIGHT_ROLLOUT_SERVER", value_name = "ADDR")]
    #[arg(default_value = DEFAULT_ROLLOUT_SERVER)]
    rollout_server: String,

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
            let peers = Peers {
                inventory: connect(&self.inventory_server, Role::Inventory, &security)?,
                maintenance: connect(&self.maintenance_server, Role::Maintenance, &security)?,
                firmware: connect(&self.firmware_server, Role::Firmware, &security)?,
                network: connect(&self.network_server, Role::Network, &security)?,
                rollout: connect(&self.rollout_server, Role::Rollout, &security)?,
            };
            let data_dir = self.data_dir.resolve()?.dashboard();
            start(Dashboard::bind(self.options, &data_dir).await?, peers, tasks)
        };
        self.process.run("dashboard", start).await
    }
}

/// Says where the tokens are and never what they are, since standard output is often a log.
pub(super) fn start(dashboard: Dashboard, peers: Peers, tasks: &Tasks) -> Result<()> {
    let (url, tokens) = (dashboard.url(), dashboard.token_dir().display());
    output::print(format!("dashboard: {url} (login tokens in {tokens})"))?;
    dashboard.start(peers, tasks);
    Ok(())
}
