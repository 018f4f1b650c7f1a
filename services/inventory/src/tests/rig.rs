//! An inventory that can be killed, with no image or maintenance service behind it.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

use clap::Parser;
use futures::future::OptionFuture;
use rackwright_mesh::{Channel, Role, Security, Tasks, connect};
use rackwright_proto::inventory::v1::host_service_client::HostServiceClient;
use rackwright_proto::inventory::v1::secret_service_client::SecretServiceClient;
use rackwright_proto::inventory::v1::*;
use rackwright_proto::meta::v1::Metadata;
use rackwright_sim::{Rack, RackOptions, Server};
use rackwright_store::{Card, Context, Database, Division, Leases, Store, StoreKey};
use tempfile::TempDir;
use tokio::net::{TcpListener, TcpSocket};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use crate::Options;

pub const DEADLINE: Duration = Duration::from_secs(120);
/// Long enough for a loaded machine. The tests end a lease by leaving.
const LEASE: Duration = Duration::from_secs(20);

pub struct Rig {
    /// Its own, since all tests of the process share one set of metrics.
    pub namespace: String,
    pub channel: Channel,
    arguments: Vec<String>,
    running: Option<(oneshot::Sender<()>, thread::JoinHandle<()>)>,
    directory: TempDir,
    api: Port,
    /// Stands for the other services. Nothing listens there, unless a test does.
    pub peers: Port,
    membership: Option<Membership>,
    shared: Option<Store>,
}

/// What makes it a replica.
#[derive(Clone)]
pub struct Membership {
    pub database_url: String,
    pub key_file: PathBuf,
    pub site: String,
    pub peers: SocketAddr,
    /// Cancelled once no renewal can bring its leases back.
    pub has_left: CancellationToken,
}

impl Membership {
    async fn join(&self, api: SocketAddr) -> Store {
        let addresses = [("grpc".into(), api.to_string())].into();
        let card = Card { site: self.site.clone(), addresses, ..Card::default() };
        let database = Database::connect(&self.database_url).await.unwrap();
        let leases =
            Leases::join(database, "inventory", Division::ByHost, LEASE, card).await.unwrap();
        let (kept, has_left) = (leases.clone(), self.has_left.clone());
        tokio::spawn(async move {
            kept.keep().await;
            kept.leave().await;
            has_left.cancel();
        });
        Store::open_shared(&leases, StoreKey::open(&self.key_file).unwrap()).await.unwrap()
    }
}

/// Bound and not listening, which keeps others off it and lets its owner listen.
pub struct Port(TcpSocket);

impl Port {
    pub fn reserve() -> Self {
        let socket = TcpSocket::new_v4().unwrap();
        socket.set_reuseaddr(true).unwrap();
        socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
        Self(socket)
    }

    pub fn address(&self) -> SocketAddr {
        self.0.local_addr().unwrap()
    }
}

#[derive(Parser)]
#[command(args_override_self = true)]
struct CommandLine {
    #[command(flatten)]
    options: Options,
}

impl Rig {
    pub async fn start(flags: &str) -> Self {
        Self::start_as(None, flags).await
    }

    pub async fn start_as(membership: Option<Membership>, flags: &str) -> Self {
        let (api, peers) = (Port::reserve(), Port::reserve());
        let gates = if flags.contains("--gates") { "" } else { "--gates none" };
        let line = format!("inventory {gates} --first-backoff 100ms --longest-backoff 1s {flags}");
        let mut rig = Self {
            namespace: uuid::Uuid::new_v4().simple().to_string(),
            channel: channel_to(api.address()),
            arguments: line.split_whitespace().map(Into::into).collect(),
            running: None,
            directory: TempDir::new().unwrap(),
            api,
            peers,
            membership,
            shared: None,
        };
        rig.revive().await;
        rig
    }

    /// Drops every task where it stands.
    pub async fn kill(&mut self) {
        let (alive, thread) = self.running.take().unwrap();
        drop(alive);
        tokio::task::spawn_blocking(|| thread.join().unwrap()).await.unwrap();
    }

    pub async fn lose_store(&mut self) {
        self.kill().await;
        self.directory = TempDir::new().unwrap();
        self.revive().await;
    }

    pub async fn revive(&mut self) {
        let options = CommandLine::parse_from(&self.arguments).options;
        let (directory, api, peers) =
            (self.directory.path().to_owned(), self.api.address(), self.peers.address());
        let membership = self.membership.clone();
        let peers = membership.as_ref().map_or(peers, |it| it.peers);
        let ((alive, killed), (ready, started)) = (oneshot::channel(), oneshot::channel());
        let thread = thread::spawn(move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
            runtime.unwrap().block_on(async {
                let shared = OptionFuture::from(membership.as_ref().map(|it| it.join(api))).await;
                serve(options, shared.clone(), &directory, api, peers).await;
                assert!(ready.send(shared).is_ok());
                _ = killed.await;
            });
        });
        self.shared = started.await.unwrap();
        (self.running, self.channel) = (Some((alive, thread)), channel_to(api));
    }

    pub fn address(&self) -> SocketAddr {
        self.api.address()
    }

    /// A replica's.
    pub fn store(&self) -> &Store {
        self.shared.as_ref().unwrap()
    }

    /// It goes on running, as a replica does that was cut off and has not found out.
    pub async fn lose_lease(&self) {
        self.store().leases().unwrap().leave().await;
        self.membership.as_ref().unwrap().has_left.cancelled().await;
    }

    pub fn named(&self, name: &str) -> Option<Metadata> {
        Some(Metadata {
            namespace: self.namespace.clone(),
            name: name.into(),
            ..Metadata::default()
        })
    }

    pub async fn apply_secret(&self, name: &str, data: &[(&str, &str)]) {
        let data = data.iter().map(|(key, value)| ((*key).into(), (*value).into())).collect();
        let secret = Some(Secret { metadata: self.named(name), data, ..Secret::default() });
        let request = ApplySecretRequest { secret, validate_only: false };
        SecretServiceClient::new(self.channel.clone()).apply_secret(request).await.unwrap();
    }

    pub async fn apply_login(&self, name: &str, server: &Server) {
        self.apply_secret(
            name,
            &[("username", &server.username()), ("password", &server.password())],
        )
        .await;
    }

    pub async fn apply_host(&self, name: &str, spec: HostSpec) {
        self.adopt_host(name, spec, None).await;
    }

    pub async fn adopt_host(&self, name: &str, spec: HostSpec, status: Option<HostStatus>) {
        let host = Some(Host { metadata: self.named(name), spec: Some(spec), status });
        self.hosts().apply_host(ApplyHostRequest { host, validate_only: false }).await.unwrap();
    }

    /// As "host", with the secret "login". Returns once it runs and has nothing left to do.
    pub async fn enrol(&self, server: &Server) {
        self.apply_login("login", server).await;
        self.apply_host("host", spec_of(server)).await;
        self.settled("host").await;
    }

    pub async fn delete_host(&self, name: &str) {
        let (namespace, name) = (self.namespace.clone(), name.into());
        let request = DeleteHostRequest { namespace, name, ..Default::default() };
        self.hosts().delete_host(request).await.unwrap();
    }

    pub fn hosts(&self) -> HostServiceClient<Channel> {
        HostServiceClient::new(self.channel.clone())
    }

    pub async fn host_where(&self, name: &str, is_met: impl Fn(&HostStatus) -> bool) -> HostStatus {
        eventually("the host's status", async || {
            let request = GetHostRequest { namespace: self.namespace.clone(), name: name.into() };
            self.hosts().get_host(request).await.ok()?.into_inner().host?.status.filter(&is_met)
        })
        .await
    }

    pub async fn settled(&self, name: &str) -> HostStatus {
        self.host_where(name, |it| it.powered_on && it.activity.is_none() && it.error_count == 0)
            .await
    }
}

async fn serve(
    options: Options,
    shared: Option<Store>,
    directory: &Path,
    api: SocketAddr,
    peers: SocketAddr,
) {
    let (security, tasks) = (Security::Plaintext, Tasks::default());
    let data_dir = directory.join("data");
    // The thread of a killed service's database lets go of it a moment later.
    let services = eventually("the service to start", async || {
        std::fs::create_dir_all(&data_dir).unwrap();
        let store = match shared.clone() {
            Some(store) => store,
            None => Store::open(&data_dir, &directory.join("store.key")).await.ok()?,
        };
        let (data_dir, security, tasks) = (data_dir.clone(), security.clone(), tasks.clone());
        let context = Context { data_dir, store: store.clone(), security, tasks };
        let started = crate::start(options.clone(), context, channel_to(peers), channel_to(peers));
        started.await.inspect_err(|error| eprintln!("{error:#}")).ok().map(|api| store.guard(api))
    });
    let services = services.await;
    services.serve(TcpListener::bind(api).await.unwrap(), &security, &tasks).await.unwrap();
}

fn channel_to(address: SocketAddr) -> Channel {
    connect(&address.to_string(), Role::Inventory, &Security::Plaintext).unwrap()
}

pub async fn rack() -> Rack {
    Rack::start(RackOptions::default()).await.unwrap()
}

/// It becomes available, and is powered on, without any other service.
pub fn spec_of(server: &Server) -> HostSpec {
    let (address, credentials_name) = (server.bmc_address(), "login".into());
    let bmc = Some(Bmc { address, credentials_name, ..Bmc::default() });
    let (boot_mac_address, inspection_mode) = (server.mac(), InspectionMode::Disabled.into());
    HostSpec { bmc, online: true, boot_mac_address, inspection_mode, ..HostSpec::default() }
}

pub fn http_client() -> reqwest::Client {
    #[allow(deprecated, reason = "ring is the one provider of the workspace")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    reqwest::Client::builder().no_proxy().tls_danger_accept_invalid_certs(true).build().unwrap()
}

pub async fn eventually<T>(what: &str, mut look: impl AsyncFnMut() -> Option<T>) -> T {
    let polling = async {
        loop {
            match look().await {
                Some(found) => return found,
                None => tokio::time::sleep(Duration::from_millis(25)).await,
            }
        }
    };
    let found = tokio::time::timeout(DEADLINE, polling).await;
    found.unwrap_or_else(|_| panic!("timed out waiting for {what}"))
}

pub async fn until(what: &str, is_met: impl Fn() -> bool) {
    eventually(what, async || is_met().then_some(())).await;
}
