//! The parts, as real processes.

mod builder;
mod clients;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use rackwright_mesh::Role;
use rackwright_store::StoreKey;
use tempfile::TempDir;

pub use self::builder::Builder;
use super::island::Island;
use super::network::{GRPC, Network};
use super::pod::Pod;
use super::{Part, Port, Process, Run, rackwright};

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
        self.another_gateway_with("").await
    }

    /// The same, with the words of `flags` after the arguments of its Deployment.
    pub async fn another_gateway_with(&self, flags: &str) -> Process {
        Process::launch(self.deployed(Part::Gateway, 0).await.args(flags.split_whitespace())).await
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
