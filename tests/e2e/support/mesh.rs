//! The services, as real processes.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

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
use tempfile::TempDir;

use super::{Lab, Port, Process, Run, eventually, rackwright};

#[derive(Clone, Copy, PartialEq)]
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
    const ALL: &[Self] = &[
        Self::Inventory,
        Self::Image,
        Self::Maintenance,
        Self::Firmware,
        Self::Network,
        Self::Chart,
        Self::Machine,
        Self::Rollout,
        Self::Gateway,
    ];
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
    kubeconfig: Option<PathBuf>,
    flags: Vec<(Part, OsString)>,
    variables: Vec<(String, OsString)>,
}

impl Builder {
    /// A process for each part, but none for chart, machine and rollout unless asked for.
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

    /// Runs the gateway too, and has the maintenance and chart services follow this cluster.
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
        let mut mesh = Mesh {
            processes: Vec::new(),
            directory: TempDir::new().unwrap(),
            inventory_port: Port::reserve(),
            image_port: Port::reserve(),
            maintenance_port: Port::reserve(),
            firmware_port: Port::reserve(),
            network_port: Port::reserve(),
            chart_port: Port::reserve(),
            machine_port: Port::reserve(),
            rollout_port: Port::reserve(),
            agent_port: Port::reserve(),
            node_agent_port: Port::reserve(),
            http_port: Port::reserve(),
            setup: self,
        };
        if mesh.setup.separate {
            if mesh.setup.tls {
                rackwright(["pki", "init"]).arg(mesh.data_dir().join("pki")).succeeds().await;
            }
            let (inventory, image) = (mesh.address(Role::Inventory), mesh.address(Role::Image));
            mesh.launch(&["serve", "image", "--listen", &image], &[Part::Image]).await;
            let serve = ["serve", "maintenance", "--listen", &mesh.address(Role::Maintenance)];
            mesh.launch(&serve, &[Part::Maintenance]).await;
            let serve = ["serve", "inventory", "--listen", &inventory, "--image-server", &image];
            mesh.launch(&serve, &[Part::Inventory]).await;
            let serve = ["serve", "firmware", "--listen", &mesh.address(Role::Firmware)];
            let peers = ["--inventory-server", &inventory, "--image-server", &image];
            mesh.launch(&[serve, peers].concat(), &[Part::Firmware]).await;
            let serve = ["serve", "network", "--listen", &mesh.address(Role::Network)];
            mesh.launch(&serve, &[Part::Network]).await;
            if mesh.setup.chart {
                let serve = ["serve", "chart", "--listen", &mesh.address(Role::Chart)];
                mesh.launch(&serve, &[Part::Chart]).await;
            }
            if mesh.setup.machine {
                let serve = ["serve", "machine", "--listen", &mesh.address(Role::Machine)];
                mesh.launch(&serve, &[Part::Machine]).await;
            }
            if mesh.setup.rollout {
                let serve = ["serve", "rollout", "--listen", &mesh.address(Role::Rollout)];
                let peers = ["--inventory-server", &inventory];
                mesh.launch(&[&serve[..], &peers].concat(), &[Part::Rollout]).await;
            }
            if mesh.setup.kubeconfig.is_some() {
                let gateway = mesh.another_gateway().await;
                mesh.processes.push((&[Part::Gateway], gateway));
            }
        } else {
            let up = ["up", "--listen", &mesh.address(Role::Inventory)];
            mesh.launch(&up, Part::ALL).await;
        }
        mesh
    }
}

/// Every address and directory stays the same when a process is restarted.
pub struct Mesh {
    processes: Vec<(&'static [Part], Process)>,
    setup: Builder,
    directory: TempDir,
    inventory_port: Port,
    image_port: Port,
    maintenance_port: Port,
    firmware_port: Port,
    network_port: Port,
    chart_port: Port,
    machine_port: Port,
    rollout_port: Port,
    /// Where agents call the inventory service.
    pub agent_port: Port,
    /// Where node agents call the network service.
    pub node_agent_port: Port,
    /// Where the image service serves HTTP.
    pub http_port: Port,
}

impl Mesh {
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

    /// Where `service` serves gRPC.
    pub fn address(&self, service: Role) -> String {
        match service {
            Role::Image if self.setup.separate => self.image_port.to_string(),
            Role::Maintenance if self.setup.separate => self.maintenance_port.to_string(),
            Role::Firmware if self.setup.separate => self.firmware_port.to_string(),
            Role::Network if self.setup.separate => self.network_port.to_string(),
            Role::Chart if self.setup.separate => self.chart_port.to_string(),
            Role::Machine if self.setup.separate => self.machine_port.to_string(),
            Role::Rollout if self.setup.separate => self.rollout_port.to_string(),
            _ => self.inventory_port.to_string(),
        }
    }

    /// What a node agent takes as `--server`.
    pub fn node_agent_url(&self) -> String {
        format!("{}://{}", if self.setup.tls { "https" } else { "http" }, self.node_agent_port)
    }

    /// The process that runs `part`; under `up` that is the same one for all.
    pub fn process(&mut self, part: Part) -> &mut Process {
        &mut self.processes.iter_mut().find(|(parts, _)| parts.contains(&part)).unwrap().1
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
        let gateway = ["gateway", "--inventory-server", &self.address(Role::Inventory)];
        Process::launch(self.launcher(&gateway, &[Part::Gateway])).await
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

    async fn launch(&mut self, command: &[&str], parts: &'static [Part]) {
        let process = Process::launch(self.launcher(command, parts)).await;
        self.processes.push((parts, process));
    }

    fn launcher(&self, command: &[&str], parts: &[Part]) -> Run {
        // Variables, so that a test's own flags override them.
        let mut run = self
            .common(rackwright(command))
            .env("RACKWRIGHT_MAINTENANCE_SERVER", self.address(Role::Maintenance))
            .env("RACKWRIGHT_FIRMWARE_SERVER", self.address(Role::Firmware))
            .env("RACKWRIGHT_NETWORK_SERVER", self.address(Role::Network))
            .env("RACKWRIGHT_CHART_SERVER", self.address(Role::Chart))
            .env("RACKWRIGHT_MACHINE_SERVER", self.address(Role::Machine))
            .env("RACKWRIGHT_ROLLOUT_SERVER", self.address(Role::Rollout))
            .env("RACKWRIGHT_NODE_AGENT_LISTEN", self.node_agent_port.to_string())
            .env("RACKWRIGHT_AGENT_LISTEN", self.agent_port.to_string())
            .env("RACKWRIGHT_IMAGE_LISTEN", self.http_port.to_string());
        if let Some(file) = &self.setup.kubeconfig {
            run = run.env("RACKWRIGHT_KUBECONFIG", file);
        }
        for (name, value) in &self.setup.variables {
            run = run.env(name, value);
        }
        let flags = self.setup.flags.iter().filter(|(part, _)| parts.contains(part));
        run.args(flags.map(|(_, flag)| flag))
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
