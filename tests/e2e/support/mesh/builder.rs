//! Which parts a test wants, and how.

use std::ffi::{OsStr, OsString};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tempfile::TempDir;

use super::{Front, Mesh};
use crate::support::network::Network;
use crate::support::{Cluster, Lab, Manifests, Part, Port, PostgresServer, Process};

/// By default `rackwright up --insecure`, with no boot image and no gateway.
#[derive(Default)]
#[must_use]
pub struct Builder {
    pub(super) separate: bool,
    pub(super) chart: bool,
    gateway_alone: bool,
    machine: bool,
    rollout: bool,
    pub(super) tls: bool,
    pub(super) cluster: Option<Arc<Cluster>>,
    pub(super) kubeconfig: Option<PathBuf>,
    pub(super) database_url: Option<String>,
    pub(super) isolated: Vec<(Part, Vec<SocketAddr>)>,
    flags: Vec<(Part, OsString)>,
    pub(super) variables: Vec<(String, OsString)>,
}

impl Builder {
    /// A process for each part, with the arguments and variables of its Deployment. There is none
    /// for chart, machine and rollout unless asked for.
    pub fn separate(self) -> Self {
        Self { separate: true, ..self }
    }

    /// Starts no service, so no BMC is ever called. Nothing listens at their addresses.
    pub fn gateway_alone(self) -> Self {
        Self { gateway_alone: true, ..self.separate() }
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

    /// In place of [`Self::cluster`], for a test of the manual's roles.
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

    pub(super) async fn manifests(&self) -> &'static Manifests {
        match self.database_url {
            Some(_) => Manifests::high_availability().await,
            None => Manifests::plain().await,
        }
    }

    pub(super) fn replicas(&self) -> usize {
        if self.database_url.is_some() { 2 } else { 1 }
    }

    pub(super) fn wants(&self, part: Part) -> bool {
        match part {
            Part::Chart => self.chart,
            Part::Machine => self.machine,
            Part::Rollout => self.rollout,
            Part::Gateway => self.cluster.is_some() || self.kubeconfig.is_some(),
            _ => !self.gateway_alone,
        }
    }

    /// `None` stands for all parts.
    pub(super) fn flags_of(&self, part: Option<Part>) -> impl Iterator<Item = &OsString> {
        let own = self.flags.iter().filter(move |(owner, _)| part.is_none_or(|it| it == *owner));
        own.map(|(_, flag)| flag)
    }
}
