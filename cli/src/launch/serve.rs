//! `rackwright serve`: one service in a process of its own.

use std::net::SocketAddr;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::builder::BoolishValueParser;
use futures::future::try_join_all;
use rackwright_cluster::Home;
use rackwright_mesh::{SecurityOptions, Starting, Tasks};

use super::replica::{self, GRPC};
use super::servers::{Servers, default_address};
use super::services::{self, Service};
use super::{ProcessOptions, StoreOptions, announce, bind, socket_address, standby};

#[derive(clap::Subcommand)]
pub enum Serve {
    /// Hosts: their BMCs, power, inspection and provisioning
    Inventory(Alone<rackwright_inventory::Options>),
    /// Boot media, config drives and the cache of operating system images
    Image(Alone<rackwright_image::Options>),
    /// Claims, budgets and windows: one drain and one reboot for whatever disrupts a node
    Maintenance {
        #[command(flatten)]
        home: HomeOptions,

        #[command(flatten)]
        service: Alone<rackwright_maintenance::Options>,
    },
    /// BIOS settings and firmware updates
    Firmware(Alone<rackwright_firmware::Options>),
    /// SR-IOV: networks, node policies, and the agents that carry them out
    Network(Alone<rackwright_network::Options>),
    /// Driver stacks from Helm charts, applied for each kernel of their nodes
    Chart {
        #[command(flatten)]
        home: HomeOptions,

        #[command(flatten)]
        service: Alone<rackwright_chart::Options>,
    },
    /// Virtual machines, networks and load balancers on Azure Stack HCI
    Machine(Alone<rackwright_machine::Options>),
    /// Changes to a whole fleet, and the plan of any change
    Rollout(Alone<rackwright_rollout::Options>),
}

impl Serve {
    pub async fn run(self) -> Result<()> {
        match self {
            Self::Inventory(service) => service.run().await,
            Self::Image(service) => service.run().await,
            Self::Maintenance { home, mut service } => {
                service.options.home = home.resolve()?;
                service.run().await
            }
            Self::Firmware(service) => service.run().await,
            Self::Network(service) => service.run().await,
            Self::Chart { home, mut service } => {
                service.options.home = home.resolve()?;
                service.run().await
            }
            Self::Machine(service) => service.run().await,
            Self::Rollout(service) => service.run().await,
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
pub struct Alone<S: Service> {
    #[command(flatten)]
    servers: Servers<S>,

    #[command(flatten)]
    options: Box<S>,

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

impl<S: Service> Alone<S> {
    async fn run(self) -> Result<()> {
        let Self { servers, options, listen, store, security, process } = self;
        let (role, storage) = (S::ROLE, &store.resolve()?);
        let start = async |tasks: &Tasks| {
            let identity = security.load_as(role, &storage.data_dir.identity(role))?;
            let listener = bind(listen.unwrap_or(default_address(role)), security.insecure).await?;
            let (address, others) = (listener.local_addr()?, options.listeners());
            let listeners = others.iter().copied().chain([(GRPC, address)]).collect();
            let leases = storage.join(role, &listeners, tasks).await?;
            let waiting = leases.clone().filter(|leases| !replica::may_work(role, leases));
            let (serving, tasks) = (identity.clone(), tasks.clone());
            let serve = async move |listener| {
                let context = storage.context(role, leases, serving.clone(), &tasks).await?;
                let dial = |service| servers.dial(service, &serving);
                let api = services::start(*options, context, &dial).await?;
                api.serve(listener, &serving, &tasks).await
            };
            let Some(leases) = waiting else {
                serve(listener).await?;
                return announce(address, &identity).map(|()| None);
            };
            let others =
                try_join_all(others.iter().map(async |(name, address)| {
                    anyhow::Ok((*name, bind(*address, false).await?))
                }));
            let others = others.await?;
            announce(address, &identity)?;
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
        let outcome = process.run_after_ready(role.name(), start).await;
        storage.leave().await;
        outcome
    }
}
