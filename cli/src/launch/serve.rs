//! `rackwright serve` and `rackwright gateway`: one part per process.

use std::net::SocketAddr;

use anyhow::Result;
use rackwright_mesh::{Api, Context, Role, SecurityOptions, Tasks, connect};

use super::{ProcessOptions, StoreOptions, announce, bind, socket_address};
use crate::client::DEFAULT_SERVER;
use crate::data_dir::DataDirOption;

const DEFAULT_IMAGE_SERVER: &str = "127.0.0.1:7701";

#[derive(clap::Subcommand)]
pub enum Serve {
    /// Hosts: their BMCs, power, inspection and provisioning
    Inventory {
        /// The image service
        #[arg(long, env = "RACKWRIGHT_IMAGE_SERVER", value_name = "ADDR")]
        #[arg(default_value = DEFAULT_IMAGE_SERVER)]
        image_server: String,

        #[command(flatten)]
        options: Box<rackwright_inventory::Options>,

        #[command(flatten)]
        service: Service,
    },
    /// Boot media, config drives and the cache of operating system images
    Image {
        #[command(flatten)]
        options: Box<rackwright_image::Options>,

        #[command(flatten)]
        service: Service,
    },
}

impl Serve {
    pub async fn run(self) -> Result<()> {
        match self {
            Self::Inventory { image_server, options, service } => {
                let start = async |context: Context| {
                    let image = connect(&image_server, Role::Image, &context.security)?;
                    rackwright_inventory::start(*options, context, image).await
                };
                service.run(Role::Inventory, DEFAULT_SERVER, start).await
            }
            Self::Image { options, service } => {
                let start = async |context| rackwright_image::start(*options, context).await;
                service.run(Role::Image, DEFAULT_IMAGE_SERVER, start).await
            }
        }
    }
}

#[derive(clap::Args)]
pub struct Service {
    /// Where to serve gRPC [default: 127.0.0.1:7700 for inventory, 127.0.0.1:7701 for image]
    #[arg(long, env = "RACKWRIGHT_LISTEN", value_name = "ADDR", value_parser = socket_address)]
    listen: Option<SocketAddr>,

    #[command(flatten)]
    store: StoreOptions,

    #[command(flatten)]
    security: SecurityOptions,

    #[command(flatten)]
    process: ProcessOptions,
}

impl Service {
    async fn run(
        self,
        role: Role,
        default_listen: &str,
        start: impl AsyncFnOnce(Context) -> Result<Api>,
    ) -> Result<()> {
        let start = async |tasks: &Tasks| {
            let storage = self.store.resolve()?;
            let security = self.security.load(&storage.data_dir.identity(role))?;
            let listen = self.listen.map_or_else(|| default_listen.parse(), Ok)?;
            let listener = bind(listen, self.security.insecure).await?;
            let address = listener.local_addr()?;
            let api = start(storage.context(role, security.clone(), tasks)?).await?;
            api.serve(listener, &security, tasks).await?;
            announce(address, &security)
        };
        self.process.run(role.name(), start).await
    }
}

#[derive(clap::Args)]
pub struct Gateway {
    /// The inventory service
    #[arg(long, env = "RACKWRIGHT_INVENTORY_SERVER", value_name = "ADDR")]
    #[arg(default_value = DEFAULT_SERVER)]
    inventory_server: String,

    #[command(flatten)]
    options: rackwright_gateway::Options,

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
            let security = self.data_dir.security(&self.security, Role::Gateway)?;
            let inventory = connect(&self.inventory_server, Role::Inventory, &security)?;
            rackwright_gateway::start(self.options, inventory, tasks).await
        };
        self.process.run(Role::Gateway.name(), start).await
    }
}
