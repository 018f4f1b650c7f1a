//! `rackwright up`: every service in one process.

use std::cell::RefCell;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::PathBuf;

use anyhow::Result;
use clap::builder::BoolishValueParser;
use rackwright_cluster::Home;
use rackwright_dashboard::Dashboard;
use rackwright_firmware::Peers;
use rackwright_mesh::pki::{Authority, Identity};
use rackwright_mesh::{Api, Channel, Role, Security, Tasks, connect};
use tempfile::TempDir;

use super::pki::keep_users_certified;
use super::replica::GRPC;
use super::{ProcessOptions, Storage, StoreOptions, announce, bind, dashboard, socket_address};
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
        // Before the dashboard makes its tokens.
        if self.insecure {
            Security::Plaintext.check_listener(self.listen)?;
        }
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
            let site = Dashboard::bind(self.dashboard, &storage.data_dir.dashboard()).await?;
            let mesh = self.services.start(self.listen, self.insecure, &storage, tasks).await?;
            if self.gateway.kubeconfig.is_some() {
                let services = rackwright_gateway::Services {
                    inventory: mesh.connect(Role::Gateway, Role::Inventory)?,
                    image: mesh.connect(Role::Gateway, Role::Image)?,
                    maintenance: mesh.connect(Role::Gateway, Role::Maintenance)?,
                    firmware: mesh.connect(Role::Gateway, Role::Firmware)?,
                    network: mesh.connect(Role::Gateway, Role::Network)?,
                    chart: mesh.connect(Role::Gateway, Role::Chart)?,
                    machine: mesh.connect(Role::Gateway, Role::Machine)?,
                    rollout: mesh.connect(Role::Gateway, Role::Rollout)?,
                };
                rackwright_gateway::start(self.gateway, services, tasks).await?;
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
        listen: SocketAddr,
        insecure: bool,
        storage: &Storage,
        tasks: &Tasks,
    ) -> Result<Mesh> {
        let listener = bind(listen, insecure).await?;
        let pki = (!insecure).then(|| storage.data_dir.pki());
        if let Some(directory) = &pki {
            keep_users_certified(directory, tasks)?;
        }
        let mesh = Mesh { address: listener.local_addr()?, pki };
        let front = mesh.issued(Authority::issue_for_all_services)?;
        let stores = RefCell::new(Vec::new());
        // The leads are taken in one order, so of two such processes the second waits at the first.
        let context = async |service| {
            let listeners = [(GRPC, mesh.dialable_address())].into();
            let leases = storage.join(service, &listeners, tasks).await?;
            let context = storage.context(service, leases, mesh.identity(service)?, tasks).await?;
            stores.borrow_mut().push(context.store.clone());
            anyhow::Ok(context)
        };

        let image = rackwright_image::start(self.image, context(Role::Image).await?).await?;
        let images = mesh.connect(Role::Inventory, Role::Image)?;
        let windows = mesh.connect(Role::Inventory, Role::Maintenance)?;
        let inventory = rackwright_inventory::start(
            self.inventory,
            context(Role::Inventory).await?,
            images,
            windows,
        )
        .await?;
        let maintenance =
            rackwright_maintenance::start(self.maintenance, context(Role::Maintenance).await?)
                .await?;
        let peers = Peers {
            inventory: mesh.connect(Role::Firmware, Role::Inventory)?,
            image: mesh.connect(Role::Firmware, Role::Image)?,
            maintenance: mesh.connect(Role::Firmware, Role::Maintenance)?,
        };
        let firmware =
            rackwright_firmware::start(self.firmware, context(Role::Firmware).await?, peers)
                .await?;
        let claims = mesh.connect(Role::Network, Role::Maintenance)?;
        let network =
            rackwright_network::start(self.network, context(Role::Network).await?, claims).await?;
        let claims = mesh.connect(Role::Chart, Role::Maintenance)?;
        let chart =
            rackwright_chart::start(self.chart, context(Role::Chart).await?, claims).await?;
        let claims = mesh.connect(Role::Machine, Role::Maintenance)?;
        let machine =
            rackwright_machine::start(self.machine, context(Role::Machine).await?, claims).await?;
        let peers = rackwright_rollout::Peers {
            inventory: mesh.connect(Role::Rollout, Role::Inventory)?,
            firmware: mesh.connect(Role::Rollout, Role::Firmware)?,
            network: mesh.connect(Role::Rollout, Role::Network)?,
            chart: mesh.connect(Role::Rollout, Role::Chart)?,
            maintenance: mesh.connect(Role::Rollout, Role::Maintenance)?,
        };
        let rollout =
            rackwright_rollout::start(self.rollout, context(Role::Rollout).await?, peers).await?;
        let apis = [image, inventory, maintenance, firmware, network, chart, machine, rollout];
        let guarded = stores.take().into_iter().zip(apis).map(|(store, api)| store.guard(api));
        guarded.fold(Api::default(), Api::merge).serve(listener, &front, tasks).await?;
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
        Ok(rackwright_dashboard::Peers {
            inventory: self.connect(Role::Admin, Role::Inventory)?,
            maintenance: self.connect(Role::Admin, Role::Maintenance)?,
            firmware: self.connect(Role::Admin, Role::Firmware)?,
            network: self.connect(Role::Admin, Role::Network)?,
            rollout: self.connect(Role::Admin, Role::Rollout)?,
        })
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
