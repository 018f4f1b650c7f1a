//! `rackwright serve` and `rackwright gateway`: one part per process.

use std::net::SocketAddr;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::builder::BoolishValueParser;
use futures::future::try_join_all;
use rackwright_cluster::Home;
use rackwright_firmware::Peers;
use rackwright_gateway::Services;
use rackwright_mesh::{Api, Role, SecurityOptions, Starting, Tasks, connect};
use rackwright_store::Context;

use super::replica::{self, GRPC};
use super::{ProcessOptions, StoreOptions, announce, bind, socket_address, standby};
use crate::client::DEFAULT_SERVER;
use crate::data_dir::DataDirOption;

const DEFAULT_IMAGE_SERVER: &str = "127.0.0.1:7701";
pub(super) const DEFAULT_MAINTENANCE_SERVER: &str = "127.0.0.1:7702";
pub(super) const DEFAULT_FIRMWARE_SERVER: &str = "127.0.0.1:7703";
pub(super) const DEFAULT_NETWORK_SERVER: &str = "127.0.0.1:7704";
const DEFAULT_CHART_SERVER: &str = "127.0.0.1:7706";
const DEFAULT_MACHINE_SERVER: &str = "127.0.0.1:7707";
pub(super) const DEFAULT_ROLLOUT_SERVER: &str = "127.0.0.1:7708";

#[derive(clap::Subcommand)]
pub enum Serve {
    /// Hosts: their BMCs, power, inspection and provisioning
    Inventory {
        /// The image service
        #[arg(long, env = "RACKWRIGHT_IMAGE_SERVER", value_name = "ADDR")]
        #[arg(default_value = DEFAULT_IMAGE_SERVER)]
        image_server: String,

        /// The maintenance service
        #[arg(long, env = "RACKWRIGHT_MAINTENANCE_SERVER", value_name = "ADDR")]
        #[arg(default_value = DEFAULT_MAINTENANCE_SERVER)]
        maintenance_server: String,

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
    /// Claims, budgets and windows: one drain and one reboot for whatever disrupts a node
    Maintenance {
        #[command(flatten)]
        home: HomeOptions,

        #[command(flatten)]
        options: Box<rackwright_maintenance::Options>,

        #[command(flatten)]
        service: Service,
    },
    /// BIOS settings and firmware updates
    Firmware {
        /// The inventory service
        #[arg(long, env = "RACKWRIGHT_INVENTORY_SERVER", value_name = "ADDR")]
        #[arg(default_value = DEFAULT_SERVER)]
        inventory_server: String,

        /// The image service
        #[arg(long, env = "RACKWRIGHT_IMAGE_SERVER", value_name = "ADDR")]
        #[arg(default_value = DEFAULT_IMAGE_SERVER)]
        image_server: String,

        /// The maintenance service
        #[arg(long, env = "RACKWRIGHT_MAINTENANCE_SERVER", value_name = "ADDR")]
        #[arg(default_value = DEFAULT_MAINTENANCE_SERVER)]
        maintenance_server: String,

        #[command(flatten)]
        options: rackwright_firmware::Options,

        #[command(flatten)]
        service: Service,
    },
    /// SR-IOV: networks, node policies, and the agents that carry them out
    Network {
        /// The maintenance service
        #[arg(long, env = "RACKWRIGHT_MAINTENANCE_SERVER", value_name = "ADDR")]
        #[arg(default_value = DEFAULT_MAINTENANCE_SERVER)]
        maintenance_server: String,

        #[command(flatten)]
        options: Box<rackwright_network::Options>,

        #[command(flatten)]
        service: Service,
    },
    /// Driver stacks from Helm charts, applied for each kernel of their nodes
    Chart {
        /// The maintenance service
        #[arg(long, env = "RACKWRIGHT_MAINTENANCE_SERVER", value_name = "ADDR")]
        #[arg(default_value = DEFAULT_MAINTENANCE_SERVER)]
        maintenance_server: String,

        #[command(flatten)]
        home: HomeOptions,

        #[command(flatten)]
        options: Box<rackwright_chart::Options>,

        #[command(flatten)]
        service: Service,
    },
    /// Virtual machines, networks and load balancers on Azure Stack HCI
    Machine {
        /// The maintenance service
        #[arg(long, env = "RACKWRIGHT_MAINTENANCE_SERVER", value_name = "ADDR")]
        #[arg(default_value = DEFAULT_MAINTENANCE_SERVER)]
        maintenance_server: String,

        #[command(flatten)]
        options: rackwright_machine::Options,

        #[command(flatten)]
        service: Service,
    },
    /// Changes to a whole fleet, and the plan of any change
    Rollout {
        /// The inventory service
        #[arg(long, env = "RACKWRIGHT_INVENTORY_SERVER", value_name = "ADDR")]
        #[arg(default_value = DEFAULT_SERVER)]
        inventory_server: String,

        /// The firmware service
        #[arg(long, env = "RACKWRIGHT_FIRMWARE_SERVER", value_name = "ADDR")]
        #[arg(default_value = DEFAULT_FIRMWARE_SERVER)]
        firmware_server: String,

        /// The network service
        #[arg(long, env = "RACKWRIGHT_NETWORK_SERVER", value_name = "ADDR")]
        #[arg(default_value = DEFAULT_NETWORK_SERVER)]
        network_server: String,

        /// The chart service
        #[arg(long, env = "RACKWRIGHT_CHART_SERVER", value_name = "ADDR")]
        #[arg(default_value = DEFAULT_CHART_SERVER)]
        chart_server: String,

        /// The maintenance service
        #[arg(long, env = "RACKWRIGHT_MAINTENANCE_SERVER", value_name = "ADDR")]
        #[arg(default_value = DEFAULT_MAINTENANCE_SERVER)]
        maintenance_server: String,

        #[command(flatten)]
        options: rackwright_rollout::Options,

        #[command(flatten)]
        service: Service,
    },
}

impl Serve {
    pub async fn run(self) -> Result<()> {
        match self {
            Self::Inventory { image_server, maintenance_server, options, service } => {
                let start = async |context: Context| {
                    let image = connect(&image_server, Role::Image, &context.security)?;
                    let maintenance =
                        connect(&maintenance_server, Role::Maintenance, &context.security)?;
                    rackwright_inventory::start(*options, context, image, maintenance).await
                };
                service.run(Role::Inventory, DEFAULT_SERVER, &[], start).await
            }
            Self::Image { options, service } => {
                let others = [("image", options.image_listen)];
                let start = async |context| rackwright_image::start(*options, context).await;
                service.run(Role::Image, DEFAULT_IMAGE_SERVER, &others, start).await
            }
            Self::Maintenance { home, mut options, service } => {
                options.home = home.resolve()?;
                let start = async |context| rackwright_maintenance::start(*options, context).await;
                service.run(Role::Maintenance, DEFAULT_MAINTENANCE_SERVER, &[], start).await
            }
            Self::Firmware {
                inventory_server,
                image_server,
                maintenance_server,
                options,
                service,
            } => {
                let start = async |context: Context| {
                    let security = &context.security;
                    let peers = Peers {
                        inventory: connect(&inventory_server, Role::Inventory, security)?,
                        image: connect(&image_server, Role::Image, security)?,
                        maintenance: connect(&maintenance_server, Role::Maintenance, security)?,
                    };
                    rackwright_firmware::start(options, context, peers).await
                };
                service.run(Role::Firmware, DEFAULT_FIRMWARE_SERVER, &[], start).await
            }
            Self::Network { maintenance_server, options, service } => {
                let others = [("node-agent", options.node_agent_listen)];
                let start = async |context: Context| {
                    let maintenance =
                        connect(&maintenance_server, Role::Maintenance, &context.security)?;
                    rackwright_network::start(*options, context, maintenance).await
                };
                service.run(Role::Network, DEFAULT_NETWORK_SERVER, &others, start).await
            }
            Self::Chart { maintenance_server, home, mut options, service } => {
                options.home = home.resolve()?;
                let start = async |context: Context| {
                    let maintenance =
                        connect(&maintenance_server, Role::Maintenance, &context.security)?;
                    rackwright_chart::start(*options, context, maintenance).await
                };
                service.run(Role::Chart, DEFAULT_CHART_SERVER, &[], start).await
            }
            Self::Machine { maintenance_server, options, service } => {
                let start = async |context: Context| {
                    let maintenance =
                        connect(&maintenance_server, Role::Maintenance, &context.security)?;
                    rackwright_machine::start(options, context, maintenance).await
                };
                service.run(Role::Machine, DEFAULT_MACHINE_SERVER, &[], start).await
            }
            Self::Rollout {
                inventory_server,
                firmware_server,
                network_server,
                chart_server,
                maintenance_server,
                options,
                service,
            } => {
                let start = async |context: Context| {
                    let security = &context.security;
                    let peers = rackwright_rollout::Peers {
                        inventory: connect(&inventory_server, Role::Inventory, security)?,
                        firmware: connect(&firmware_server, Role::Firmware, security)?,
                        network: connect(&network_server, Role::Network, security)?,
                        chart: connect(&chart_server, Role::Chart, security)?,
                        maintenance: connect(&maintenance_server, Role::Maintenance, security)?,
                    };
                    rackwright_rollout::start(options, context, peers).await
                };
                service.run(Role::Rollout, DEFAULT_ROLLOUT_SERVER, &[], start).await
            }
        }
    }
}

#[derive(Clone, clap::Args)]
pub struct HomeOptions {
    /// The cluster that Rackwright runs in [default: none, unless --in-cluster]
    #[arg(long, env = "RACKWRIGHT_KUBECONFIG", value_name = "FILE")]
    kubeconfig: Option<PathBuf>,

    /// Reach that cluster with the pod's own account
    #[arg(long, env = "RACKWRIGHT_IN_CLUSTER", value_parser = BoolishValueParser::new())]
    in_cluster: bool,
}

impl HomeOptions {
    pub fn resolve(self) -> Result<Home> {
        let Self { kubeconfig, in_cluster } = self;
        ensure!(kubeconfig.is_none() || !in_cluster, "give --kubeconfig or --in-cluster, not both");
        let otherwise = if in_cluster { Home::InCluster } else { Home::None };
        Ok(kubeconfig.map_or(otherwise, Home::Kubeconfig))
    }
}

#[derive(clap::Args)]
pub struct Service {
    /// Where to serve gRPC [default: 127.0.0.1:7700 for inventory, 127.0.0.1:7701 for image,
    /// 127.0.0.1:7702 for maintenance, 127.0.0.1:7703 for firmware, 127.0.0.1:7704 for network,
    /// 127.0.0.1:7706 for chart, 127.0.0.1:7707 for machine, 127.0.0.1:7708 for rollout]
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
    /// `others` are the listeners that the service opens itself, and that a standby relays.
    async fn run(
        self,
        role: Role,
        default_listen: &str,
        others: &[(&'static str, SocketAddr)],
        start: impl AsyncFnOnce(Context) -> Result<Api>,
    ) -> Result<()> {
        let storage = &self.store.resolve()?;
        let start = async |tasks: &Tasks| {
            let security = self.security.load_as(role, &storage.data_dir.identity(role))?;
            let listen = self.listen.map_or_else(|| default_listen.parse(), Ok)?;
            let listener = bind(listen, self.security.insecure).await?;
            let address = listener.local_addr()?;
            let listeners = others.iter().copied().chain([(GRPC, address)]).collect();
            let leases = storage.join(role, &listeners, tasks).await?;
            let waiting = leases.clone().filter(|leases| !replica::may_work(role, leases));
            let (serving, tasks) = (security.clone(), tasks.clone());
            let serve = async move |listener| {
                let context = storage.context(role, leases, serving.clone(), &tasks).await?;
                let store = context.store.clone();
                store.guard(start(context).await?).serve(listener, &serving, &tasks).await
            };
            let Some(leases) = waiting else {
                serve(listener).await?;
                return announce(address, &security).map(|()| None);
            };
            let others =
                try_join_all(others.iter().map(async |(name, address)| {
                    anyhow::Ok((*name, bind(*address, false).await?))
                }));
            let others = others.await?;
            announce(address, &security)?;
            tracing::info!("standing by");
            let later: Starting<'_, ()> = Box::pin(async move {
                let relayed =
                    others.iter().map(|(name, it)| (*name, it)).chain([(GRPC, &listener)]);
                standby::relay(&leases, &relayed.collect::<Vec<_>>()).await;
                drop(others);
                tracing::info!("taking the lead");
                serve(listener).await
            });
            Ok(Some(later))
        };
        let outcome = self.process.run_after_ready(role.name(), start).await;
        storage.leave().await;
        outcome
    }
}

#[derive(clap::Args)]
pub struct Gateway {
    /// The inventory service
    #[arg(long, env = "RACKWRIGHT_INVENTORY_SERVER", value_name = "ADDR")]
    #[arg(default_value = DEFAULT_SERVER)]
    inventory_server: String,

    /// The image service, for --preprovisioning-images=build
    #[arg(long, env = "RACKWRIGHT_IMAGE_SERVER", value_name = "ADDR")]
    #[arg(default_value = DEFAULT_IMAGE_SERVER)]
    image_server: String,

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

    /// The chart service
    #[arg(long, env = "RACKWRIGHT_CHART_SERVER", value_name = "ADDR")]
    #[arg(default_value = DEFAULT_CHART_SERVER)]
    chart_server: String,

    /// The machine service
    #[arg(long, env = "RACKWRIGHT_MACHINE_SERVER", value_name = "ADDR")]
    #[arg(default_value = DEFAULT_MACHINE_SERVER)]
    machine_server: String,

    /// The rollout service
    #[arg(long, env = "RACKWRIGHT_ROLLOUT_SERVER", value_name = "ADDR")]
    #[arg(default_value = DEFAULT_ROLLOUT_SERVER)]
    rollout_server: String,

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
            let security = self.data_dir.security_as(&self.security, Role::Gateway)?;
            let services = Services {
                inventory: connect(&self.inventory_server, Role::Inventory, &security)?,
                image: connect(&self.image_server, Role::Image, &security)?,
                maintenance: connect(&self.maintenance_server, Role::Maintenance, &security)?,
                firmware: connect(&self.firmware_server, Role::Firmware, &security)?,
                network: connect(&self.network_server, Role::Network, &security)?,
                chart: connect(&self.chart_server, Role::Chart, &security)?,
                machine: connect(&self.machine_server, Role::Machine, &security)?,
                rollout: connect(&self.rollout_server, Role::Rollout, &security)?,
            };
            rackwright_gateway::start(self.options, services, tasks).await
        };
        self.process.run(Role::Gateway.name(), start).await
    }
}
