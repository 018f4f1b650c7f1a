//! The services, as real processes.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rackwright_mesh::pki::Identity;
use rackwright_mesh::{Channel, Role, Security, connect};
use rackwright_proto::image::v1::os_image_service_client::OsImageServiceClient;
use rackwright_proto::inventory::v1::host_service_client::HostServiceClient;
use rackwright_proto::inventory::v1::secret_service_client::SecretServiceClient;
use rackwright_proto::inventory::v1::{GetHostRequest, Host, HostState, HostStatus};
use rackwright_proto::maintenance::v1::claim_service_client::ClaimServiceClient;
use rackwright_proto::maintenance::v1::history_service_client::HistoryServiceClient;
use rackwright_proto::maintenance::v1::limit_service_client::LimitServiceClient;
use rackwright_proto::maintenance::v1::node_service_client::NodeServiceClient;
use rackwright_proto::maintenance::v1::policy_service_client::PolicyServiceClient;
use rackwright_proto::maintenance::v1::window_service_client::WindowServiceClient;
use rackwright_proto::rollout::v1::rollout_service_client::RolloutServiceClient;
use rackwright_store::StoreKey;
use tempfile::TempDir;

use super::island::Island;
use super::network::{GRPC, Network};
use super::pod::Pod;
use super::{Cluster, Lab, Manifests, Port, PostgresServer, Process, Run, eventually, rackwright};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    Inventory,
    Image,
    Maintenance,
    Firmware,
    Network,
    Chart,
    Machine,
    Rollout,
    Gateway,
}

impl Part {
    /// Each comes after those that it calls.
    pub const SERVICES: [Self; 8] = [
        Self::Image,
        Self::Maintenance,
        Self::Inventory,
        Self::Firmware,
        Self::Network,
        Self::Chart,
        Self::Machine,
        Self::Rollout,
    ];

    pub fn role(self) -> Role {
        match self {
            Self::Inventory => Role::Inventory,
            Self::Image => Role::Image,
            Self::Maintenance => Role::Maintenance,
            Self::Firmware => Role::Firmware,
            Self::Network => Role::Network,
            Self::Chart => Role::Chart,
            Self::Machine => Role::Machine,
            Self::Rollout => Role::Rollout,
            Self::Gateway => Role::Gateway,
        }
    }

    /// Also that of its Deployment.
    pub fn name(self) -> &'static str {
        self.role().name()
    }
}

/// By default `rackwright up --insecure`, with no boot image and no gateway.
#[derive(Default)]
#[must_use]
pub struct Builder {
    separate: bool,
    chart: bool,
    machine: bool,
    rollout: bool,
    tls: bool,
    cluster: Option<Arc<Cluster>>,
    kubeconfig: Option<PathBuf>,
    database_url: Option<String>,
    isolated: Vec<(Part, Vec<SocketAddr>)>,
    flags: Vec<(Part, OsString)>,
    variables: Vec<(String, OsString)>,
}

impl Builder {
    /// A process for each part, with the arguments and variables of its Deployment. There is none
    /// for chart, machine and rollout unless asked for.
    pub fn separate(self) -> Self {
        Self { separate: true, ..self }
    }

    pub fn chart(self) -> Self {
        Self { chart: true, ..self }
    }

    pub fn machine(self) -> Self {
        Self { machine: true, ..self }
    }

    pub fn rollout(self) -> Self {
        Self { rollout: true, ..self }
    }

    pub fn tls(self) -> Self {
        Self { tls: true, ..self }
    }

    /// Runs the gateway too, and has the maintenance and chart services follow this cluster, each
    /// with its own ServiceAccount. `up` gets the rights of all three, but chart's only if asked for.
    pub fn cluster(self, cluster: &Arc<Cluster>) -> Self {
        Self { cluster: Some(cluster.clone()), ..self }
    }

    /// Two replicas of every part, as in the overlay `high-availability`.
    pub fn replicated(self, database: &PostgresServer) -> Self {
        Self { database_url: Some(database.url()), ..self.separate().chart().machine().rollout() }
    }

    /// Puts one replica of `part` on an island. It reaches its peers, its stores, and `others`.
    pub fn isolated(mut self, part: Part, others: &[SocketAddr]) -> Self {
        self.isolated.push((part, others.into()));
        self
    }

    /// In place of [`Self::cluster`], for a test of other roles than those of `deploy/`.
    pub fn kubeconfig(self, file: impl Into<PathBuf>) -> Self {
        Self { kubeconfig: Some(file.into()), ..self }
    }

    pub fn boot_image(self, lab: &Lab) -> Self {
        self.flags(Part::Image, [Path::new("--boot-image"), lab.boot_image()])
    }

    /// More arguments for the process that runs `part`.
    pub fn flags(mut self, part: Part, flags: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        self.flags.extend(flags.into_iter().map(|flag| (part, flag.as_ref().into())));
        self
    }

    /// A variable for every process, such as RACKWRIGHT_OTLP_ENDPOINT.
    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.variables.push((name.into(), value.as_ref().into()));
        self
    }

    pub async fn start(self) -> Mesh {
        let [agent_port, node_agent_port, http_port] = [(); 3].map(|()| Port::reserve());
        let known = [
            ((Part::Inventory, "agents"), &agent_port),
            ((Part::Network, "agents"), &node_agent_port),
            ((Part::Image, "http"), &http_port),
        ];
        let front = if self.separate {
            Front::Separate(Network::new(self.manifests().await, self.replicas(), &known).await)
        } else {
            Front::Up(Port::reserve())
        };
        let mut mesh = Mesh {
            processes: Vec::new(),
            islands: Vec::new(),
            directory: TempDir::new().unwrap(),
            front,
            agent_port,
            node_agent_port,
            http_port,
            setup: self,
        };
        if mesh.setup.separate {
            mesh.launch_each_part().await;
        } else {
            let up = Process::launch(mesh.up().await).await;
            mesh.processes.push((None, up));
        }
        mesh
    }

    async fn manifests(&self) -> &'static Manifests {
        match self.database_url {
            Some(_) => Manifests::high_availability().await,
            None => Manifests::plain().await,
        }
    }

    fn replicas(&self) -> usize {
        if self.database_url.is_some() { 2 } else { 1 }
    }

    fn wants(&self, part: Part) -> bool {
        match part {
            Part::Chart => self.chart,
            Part::Machine => self.machine,
            Part::Rollout => self.rollout,
            Part::Gateway => self.cluster.is_some() || self.kubeconfig.is_some(),
            _ => true,
        }
    }

    /// `None` stands for all parts.
    fn flags_of(&self, part: Option<Part>) -> impl Iterator<Item = &OsString> {
        let own = self.flags.iter().filter(move |(owner, _)| part.is_none_or(|it| it == *owner));
        own.map(|(_, flag)| flag)
    }
}

enum Front {
    Up(Port),
    Separate(Network),
}

/// Every address and directory stays the same when a process is restarted.
pub struct Mesh {
    /// By the part that each runs, which for `up` is `None`.
    processes: Vec<(Option<Part>, Process)>,
    islands: Vec<(Part, Island)>,
    setup: Builder,
    directory: TempDir,
    front: Front,
    /// Where agents call the inventory service.
    pub agent_port: Port,
    /// Where node agents call the network service.
    pub node_agent_port: Port,
    /// Where the image service serves HTTP.
    pub http_port: Port,
}

impl Mesh {
    /// Of a part's replicas, the one that is on its island.
    pub const ISOLATED: usize = 0;

    pub fn builder() -> Builder {
        Builder::default()
    }

    /// Holds `inventory/`, `image/`, `maintenance/`, `firmware/`, `network/`, `chart/`,
    /// `machine/`, `rollout/`, `store.key` and `pki/`.
    pub fn data_dir(&self) -> &Path {
        self.directory.path()
    }

    pub fn tls_dir(&self, role: Role) -> PathBuf {
        self.data_dir().join("pki").join(role.name())
    }

    /// Where `service` serves gRPC: the addresses of its replicas, separated by commas.
    pub fn address(&self, service: Role) -> String {
        let part = Part::SERVICES.into_iter().find(|it| it.role() == service);
        match &self.front {
            Front::Up(port) => port.to_string(),
            Front::Separate(network) => network.headless(part.unwrap_or(Part::Inventory), GRPC),
        }
    }

    /// What a node agent takes as `--server`.
    pub fn node_agent_url(&self) -> String {
        format!("{}://{}", if self.setup.tls { "https" } else { "http" }, self.node_agent_port)
    }

    /// The process that runs `part`; under `up` that is the same one for all.
    pub fn process(&mut self, part: Part) -> &mut Process {
        self.replica(part, 0)
    }

    pub fn replica(&mut self, part: Part, index: usize) -> &mut Process {
        let mut all = self.processes.iter_mut().filter(|(it, _)| it.is_none_or(|it| it == part));
        &mut all.nth(index).unwrap().1
    }

    pub fn replicas(&self, part: Part) -> impl Iterator<Item = &Process> {
        self.processes.iter().filter(move |(it, _)| *it == Some(part)).map(|(_, process)| process)
    }

    /// Leaves the process that runs `part` to the caller.
    pub fn take(&mut self, part: Part) -> Process {
        let index = self.processes.iter().position(|(it, _)| *it == Some(part));
        self.processes.remove(index.unwrap()).1
    }

    pub fn island(&self, part: Part) -> &Island {
        &self.islands.iter().find(|(it, _)| *it == part).expect("the part is isolated").1
    }

    /// The logs of all processes.
    pub fn logs(&self) -> String {
        self.processes.iter().map(|(_, process)| process.log()).collect()
    }

    /// The metrics of all processes.
    pub async fn metrics(&self) -> String {
        let pages = self.processes.iter().map(|(_, process)| process.metrics());
        futures::future::join_all(pages).await.concat()
    }

    /// Starts one more gateway process.
    pub async fn another_gateway(&self) -> Process {
        Process::launch(self.deployed(Part::Gateway, 0).await).await
    }

    /// A client command, as the admin.
    pub fn cli(&self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Run {
        self.common(rackwright(arguments)).env("RACKWRIGHT_SERVER", self.address(Role::Inventory))
    }

    /// A client command for the maintenance service, as the admin.
    pub fn maintenance_cli(&self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Run {
        self.cli(arguments).env("RACKWRIGHT_SERVER", self.address(Role::Maintenance))
    }

    /// A client command for the firmware service, as the admin.
    pub fn firmware_cli(&self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Run {
        self.cli(arguments).env("RACKWRIGHT_SERVER", self.address(Role::Firmware))
    }

    /// A client command for the network service, as the admin.
    pub fn network_cli(&self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Run {
        self.cli(arguments).env("RACKWRIGHT_SERVER", self.address(Role::Network))
    }

    /// A client command for the chart service, as the admin.
    pub fn chart_cli(&self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Run {
        self.cli(arguments).env("RACKWRIGHT_SERVER", self.address(Role::Chart))
    }

    /// A client command for the machine service, as the admin.
    pub fn machine_cli(&self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Run {
        self.cli(arguments).env("RACKWRIGHT_SERVER", self.address(Role::Machine))
    }

    /// A client command for the rollout service, as the admin.
    pub fn rollout_cli(&self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Run {
        self.cli(arguments).env("RACKWRIGHT_SERVER", self.address(Role::Rollout))
    }

    /// Runs `rackwright apply`, which must succeed, and returns what it printed.
    pub async fn apply(&self, manifests: &str) -> String {
        self.cli(["apply", "-f", "-"]).stdin(manifests).succeeds().await
    }

    pub fn channel(&self, caller: Role, service: Role) -> Channel {
        connect(&self.address(service), service, &self.security(caller)).unwrap()
    }

    /// To the listener for node agents, where a certificate counts for nothing.
    pub fn node_agent_channel(&self) -> Channel {
        let security = self.security(Role::Viewer);
        connect(&self.node_agent_port.to_string(), Role::Network, &security).unwrap()
    }

    fn security(&self, caller: Role) -> Security {
        let identity = self.setup.tls.then(|| Identity::load(&self.tls_dir(caller)).unwrap());
        identity.map_or(Security::Plaintext, Security::from)
    }

    pub fn hosts(&self) -> HostServiceClient<Channel> {
        HostServiceClient::new(self.channel(Role::Admin, Role::Inventory))
    }

    pub fn secrets(&self) -> SecretServiceClient<Channel> {
        SecretServiceClient::new(self.channel(Role::Admin, Role::Inventory))
    }

    pub fn images(&self) -> OsImageServiceClient<Channel> {
        OsImageServiceClient::new(self.channel(Role::Admin, Role::Image))
    }

    pub fn claims(&self) -> ClaimServiceClient<Channel> {
        ClaimServiceClient::new(self.channel(Role::Admin, Role::Maintenance))
    }

    pub fn windows(&self) -> WindowServiceClient<Channel> {
        WindowServiceClient::new(self.channel(Role::Admin, Role::Maintenance))
    }

    pub fn policies(&self) -> PolicyServiceClient<Channel> {
        PolicyServiceClient::new(self.channel(Role::Admin, Role::Maintenance))
    }

    pub fn limits(&self) -> LimitServiceClient<Channel> {
        LimitServiceClient::new(self.channel(Role::Admin, Role::Maintenance))
    }

    pub fn nodes(&self) -> NodeServiceClient<Channel> {
        NodeServiceClient::new(self.channel(Role::Admin, Role::Maintenance))
    }

    pub fn history(&self) -> HistoryServiceClient<Channel> {
        HistoryServiceClient::new(self.channel(Role::Admin, Role::Maintenance))
    }

    pub fn rollouts(&self) -> RolloutServiceClient<Channel> {
        RolloutServiceClient::new(self.channel(Role::Admin, Role::Rollout))
    }

    /// The host `NAME` or `NAMESPACE/NAME`, if it exists.
    pub async fn host(&self, name: &str) -> Option<Host> {
        match self.hosts().get_host(request_for(name)).await {
            Err(status) if status.code() == tonic::Code::NotFound => None,
            reply => reply.unwrap().into_inner().host,
        }
    }

    /// Waits until the host exists and its status satisfies `is_met`. A state that passes quickly
    /// can be missed.
    pub async fn wait_for(&self, name: &str, is_met: impl Fn(&HostStatus) -> bool) -> HostStatus {
        let (mut hosts, mut last) = (self.hosts(), LastSeen(name, None));
        eventually(&format!("the status of {name}"), async || {
            last.1 = hosts.get_host(request_for(name)).await.ok()?.into_inner().host?.status;
            last.1.clone().filter(&is_met)
        })
        .await
    }

    pub async fn wait_for_state(&self, name: &str, state: HostState) -> HostStatus {
        self.wait_for(name, |status| status.state() == state).await
    }

    async fn launch_each_part(&mut self) {
        if self.setup.tls {
            rackwright(["pki", "init"]).arg(self.data_dir().join("pki")).succeeds().await;
        }
        if self.setup.database_url.is_some() {
            let key = StoreKey::generate_text().unwrap();
            std::fs::write(self.data_dir().join("store.key"), key).unwrap();
        }
        for part in Part::SERVICES.into_iter().chain([Part::Gateway]) {
            for replica in 0..if self.setup.wants(part) { self.setup.replicas() } else { 0 } {
                let (mut run, metrics) = (self.deployed(part, replica).await, Port::reserve());
                if replica == Self::ISOLATED
                    && let Some(island) = self.island_for(part, &run, &metrics).await
                {
                    run = island.confine(run);
                    self.islands.push((part, island));
                }
                self.processes.push((Some(part), Process::launch_with(run, metrics).await));
            }
        }
    }

    async fn island_for(&self, part: Part, run: &Run, metrics: &Port) -> Option<Island> {
        let (_, others) = self.setup.isolated.iter().find(|(it, _)| *it == part)?;
        let mut inward = self.network().listeners(part, Self::ISOLATED);
        inward.push(metrics.address());
        let mut outward = BTreeSet::from_iter(run.addresses().chain(others.iter().copied()));
        outward.extend(self.network().listeners(part, 1 - Self::ISOLATED));
        outward.extend(self.setup.cluster.iter().map(|cluster| cluster.address()));
        outward.retain(|address| !inward.contains(address));
        Some(Island::new(&inward, &Vec::from_iter(outward)).await)
    }

    fn network(&self) -> &Network {
        let Front::Separate(network) = &self.front else { panic!("the parts are not separate") };
        network
    }

    /// As its Deployment has it, and then as the test wants it.
    async fn deployed(&self, part: Part, replica: usize) -> Run {
        let kubeconfig = match &self.setup.cluster {
            Some(cluster) => cluster.accounts().await.of(part),
            None => self.setup.kubeconfig.clone(),
        };
        let pod = Pod {
            manifests: self.setup.manifests().await,
            network: self.network(),
            part,
            replica,
            secrets: self.data_dir(),
            volume: &if replica == 0 {
                self.data_dir().into()
            } else {
                self.data_dir().join("twin")
            },
            tls: self.setup.tls,
            kubeconfig,
            database_url: self.setup.database_url.as_deref(),
        };
        let flags = Vec::from_iter(self.setup.flags_of(Some(part)).map(|it| it.to_string_lossy()));
        let option = |argument: &str| argument.split('=').next().unwrap().to_owned();
        let mut arguments = pod.arguments();
        arguments.retain(|it| !flags.iter().any(|flag| option(flag) == option(it)));
        let variables = pod.variables().into_iter();
        let run = variables.fold(rackwright(arguments), |run, (name, value)| run.env(name, value));
        self.adjusted(run.env("RACKWRIGHT_INSECURE", (!self.setup.tls).to_string()), Some(part))
    }

    async fn up(&self) -> Run {
        // Variables, so that a test's own flags override them.
        let mut run = self
            .common(rackwright(["up", "--listen", &self.address(Role::Inventory)]))
            .env("RACKWRIGHT_NODE_AGENT_LISTEN", self.node_agent_port.to_string())
            .env("RACKWRIGHT_AGENT_LISTEN", self.agent_port.to_string())
            .env("RACKWRIGHT_IMAGE_LISTEN", self.http_port.to_string());
        let kubeconfig = match &self.setup.cluster {
            // The chart service may do anything.
            Some(cluster) if self.setup.chart => cluster.accounts().await.of(Part::Chart),
            Some(cluster) => Some(cluster.accounts().await.joint()),
            None => self.setup.kubeconfig.clone(),
        };
        if let Some(file) = kubeconfig {
            run = run.env("RACKWRIGHT_KUBECONFIG", file);
        }
        self.adjusted(run, None)
    }

    fn adjusted(&self, run: Run, part: Option<Part>) -> Run {
        let run = self.setup.variables.iter().fold(run, |run, (name, value)| run.env(name, value));
        run.args(self.setup.flags_of(part))
    }

    fn common(&self, run: Run) -> Run {
        run.env("RACKWRIGHT_DATA_DIR", self.data_dir())
            .env("RACKWRIGHT_INSECURE", (!self.setup.tls).to_string())
    }
}

fn request_for(name: &str) -> GetHostRequest {
    let (namespace, name) = name.split_once('/').unwrap_or(("", name));
    GetHostRequest { namespace: namespace.into(), name: name.into() }
}

/// Shows how far a host had come, if the wait for it fails.
struct LastSeen<'a>(&'a str, Option<HostStatus>);

impl Drop for LastSeen<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let status = self.1.take().map(|status| HostStatus { hardware: None, ..status });
            eprintln!("--- {} was last seen as {status:?}", self.0);
        }
    }
}
