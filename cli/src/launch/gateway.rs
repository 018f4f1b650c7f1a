//! `rackwright gateway`.

use anyhow::Result;
use rackwright_gateway::{Options, Services};
use rackwright_mesh::{Role, SecurityOptions, Tasks};

use super::ProcessOptions;
use super::servers::{Caller, Dial, Servers};
use crate::data_dir::DataDirOption;

#[derive(clap::Args)]
#[command(mut_arg("image-server", |option| {
    option.help("The image service, for --preprovisioning-images=build")
}))]
pub struct Gateway {
    #[command(flatten)]
    servers: Servers<Options>,

    #[command(flatten)]
    options: Options,

    #[command(flatten)]
    security: SecurityOptions,

    #[command(flatten)]
    data_dir: DataDirOption,

    #[command(flatten)]
    process: ProcessOptions,
}

impl Gateway {
    pub async fn run(self) -> Result<()> {
        let start = async |tasks: &Tasks| {
            let security = self.data_dir.security_as(&self.security, Role::Gateway)?;
            start(self.options, &|service| self.servers.dial(service, &security), tasks).await
        };
        self.process.run(Role::Gateway.name(), start).await
    }
}

impl Caller for Options {
    const CALLS: &[Role] = &Role::SERVICES;
}

pub(super) async fn start(options: Options, dial: Dial<'_>, tasks: &Tasks) -> Result<()> {
    let services = Services {
        inventory: dial(Role::Inventory)?,
        image: dial(Role::Image)?,
        maintenance: dial(Role::Maintenance)?,
        firmware: dial(Role::Firmware)?,
        network: dial(Role::Network)?,
        chart: dial(Role::Chart)?,
        machine: dial(Role::Machine)?,
        rollout: dial(Role::Rollout)?,
    };
    rackwright_gateway::start(options, services, tasks).await
}
