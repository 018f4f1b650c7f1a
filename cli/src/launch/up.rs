//! `rackwright up`: every service in one process.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::PathBuf;

use anyhow::Result;
use clap::builder::BoolishValueParser;
use rackwright_cluster::Home;
use rackwright_dashboard::Dashboard;
use rackwright_mesh::pki::{Authority, Identity};
use rackwright_mesh::{Api, Channel, Role, Security, Tasks, connect};
use tempfile::TempDir;
use tokio::net::TcpListener;

use super::pki::keep_users_certified;
use super::replica::GRPC;
use super::services::{self, Service};
use super::{
    ProcessOptions, Storage, StoreOptions, announce, bind, dashboard, gateway, socket_address,
};
use crate::client::DEFAULT_SERVER;

#[derive(clap::Args)]
pub struct Up {
    /// Where to serve gRPC
    #[arg(long, env = "RACKWRIGHT_LISTEN", value_name = "ADDR")]
    #[arg(default_value = DEFAULT_SERVER, value_parser = socket_address)]
    listen: SocketAddr,

    /// Use plaintext, on loopback only
    #[arg(long, env = "RACKWRIGHT_INSECURE", value_parser = BoolishValueParser::new())]
    insecure: bool,

    #[command(flatten)]
    store: StoreOptions,

    #[command(flatten)]
    services: Services,

    #[command(flatten, next_help_heading = "Dashboard")]
    dashboard: rackwright_dashboard::Options,

    #[command(flatten, next_help_heading = "Gateway (runs only with --kubeconfig)")]
    gateway: rackwright_gateway::Options,

    #[command(flatten)]
    process: ProcessOptions,
}

impl Up {
    pub async fn run(mut self) -> Result<()> {
        // These two write to a cluster that they are given.
        let home = self.gateway.kubeconfig.clone().filter(|_| !self.gateway.observe);
        let home = home.map_or(Home::None, Home::Kubeconfig);
        self.services.maintenance.home = home.clone();
        self.services.chart.home = home;
        // The services would go on with the work in a store that they were given.
        let scratch = self.gateway.observe.then(TempDir::new).transpose()?;
        let storage = match &scratch {
            Some(directory) => Storage::within(directory.path()),
            None => self.store.resolve()?,
        };
        storage.check_all().await?;
        let start = async |tasks: &Tasks| {
            let listener = bind(self.listen, self.insecure).await?;
            let site = Dashboard::bind(self.dashboard, &storage.data_dir.dashboard()).await?;
            let mesh = self.services.start(listener, self.insecure, &storage, tasks).await?;
            if self.gateway.kubeconfig.is_some() {
                let dial = |service| mesh.connect(Role::Gateway, service);
                gateway::start(self.gateway, &dial, tasks).await?;
            }
            announce(mesh.address, &mesh.identity(Role::Admin)?)?;
            dashboard::start(site, mesh.dashboard_peers()?, tasks)
        };
        let outcome = self.process.run("up", start).await;
        storage.leave().await;
        outcome
    }
}

#[derive(clap::Args)]
pub(super) struct Services {
    #[command(flatten)]
    inventory: rackwright_inventory::Options,

    #[command(flatten, next_help_heading = "Image")]
    image: rackwright_image::Options,

    #[command(flatten, next_help_heading = "Maintenance")]
    maintenance: rackwright_maintenance::Options,

    #[command(flatten, next_help_heading = "Firmware")]
    firmware: rackwright_firmware::Options,

    #[command(flatten, next_help_heading = "Network")]
    network: rackwright_network::Options,

    #[command(flatten, next_help_heading = "Chart")]
    chart: rackwright_chart::Options,

    #[command(flatten, next_help_heading = "Machine")]
    machine: rackwright_machine::Options,

    #[command(flatten, next_help_heading = "Rollout")]
    rollout: rackwright_rollout::Options,
}

impl Services {
    pub(super) async fn start(
        self,
        listener: TcpListener,
        insecure: bool,
        storage: &Storage,
        tasks: &Tasks,
    ) -> Result<Mesh> {
        let pki = (!insecure).then(|| storage.data_dir.pki());
        if let Some(directory) = &pki {
            keep_users_certified(directory, tasks)?;
        }
        let mesh = Mesh { address: listener.local_addr()?, pki };
        let front = mesh.issued(Authority::issue_for_all_services)?;
        // The leads are taken in one order, so of two such processes the second waits at the first.
        let apis = [
            mesh.start(self.image, storage, tasks).await?,
            mesh.start(self.inventory, storage, tasks).await?,
            mesh.start(self.maintenance, storage, tasks).await?,
            mesh.start(self.firmware, storage, tasks).await?,
            mesh.start(self.network, storage, tasks).await?,
            mesh.start(self.chart, storage, tasks).await?,
            mesh.start(self.machine, storage, tasks).await?,
            mesh.start(self.rollout, storage, tasks).await?,
        ];
        apis.into_iter().fold(Api::default(), Api::merge).serve(listener, &front, tasks).await?;
        Ok(mesh)
    }
}

/// The services behind one port. Each part still calls the others there, under its own role.
pub(super) struct Mesh {
    pub address: SocketAddr,
    /// Where the authority is. None for plaintext.
    pki: Option<PathBuf>,
}

impl Mesh {
    pub fn identity(&self, role: Role) -> Result<Security> {
        self.issued(move |authority| authority.issue(role))
    }

    fn issued(
        &self,
        issue: impl Fn(&Authority) -> Result<Identity> + Send + Sync + 'static,
    ) -> Result<Security> {
        let Some(directory) = self.pki.clone() else { return Ok(Security::Plaintext) };
        Security::issued_by(move || issue(&Authority::open_existing(&directory)?))
    }

    pub fn dashboard_peers(&self) -> Result<rackwright_dashboard::Peers> {
        dashboard::peers(&|service| self.connect(Role::Admin, service))
    }

    async fn start<S: Service>(&self, service: S, storage: &Storage, tasks: &Tasks) -> Result<Api> {
        let leases =
            storage.join(S::ROLE, &[(GRPC, self.dialable_address())].into(), tasks).await?;
        let context = storage.context(S::ROLE, leases, self.identity(S::ROLE)?, tasks).await?;
        services::start(service, context, &|callee| self.connect(S::ROLE, callee)).await
    }

    fn connect(&self, caller: Role, service: Role) -> Result<Channel> {
        connect(&self.dialable_address().to_string(), service, &self.identity(caller)?)
    }

    fn dialable_address(&self) -> SocketAddr {
        let mut address = self.address;
        match address {
            _ if !address.ip().is_unspecified() => {}
            SocketAddr::V4(_) => address.set_ip(Ipv4Addr::LOCALHOST.into()),
            SocketAddr::V6(_) => address.set_ip(Ipv6Addr::LOCALHOST.into()),
        }
        address
    }
}
