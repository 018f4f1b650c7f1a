//! `rackwright up` with its default settings, and simulated servers that are loaded over gRPC.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use futures::{StreamExt, stream};
use rackwright_mesh::Channel;
use rackwright_proto::inventory::v1::host_service_client::HostServiceClient;
use rackwright_proto::inventory::v1::*;
use rackwright_proto::meta::v1::Metadata;
use rackwright_sim::{Counts, Rack, RackOptions, Server};
use tempfile::NamedTempFile;
use tokio::time::sleep;

use crate::support::{DEADLINE, Mesh, Part, Process, eventually, tool, within};
use crate::usage;

const AT_ONCE: usize = 32;
const PATIENCE: Duration = Duration::from_mins(15);
/// Longer than any back-off after a first failure.
const QUIET: Duration = Duration::from_secs(12);

pub struct Fleet {
    mesh: Mesh,
    pub rack: Rack,
    hosts: HostServiceClient<Channel>,
    _certificate: NamedTempFile,
}

/// Since the start.
pub struct Usage {
    pub at: Instant,
    pub cpu: Duration,
    pub requests: u64,
    pub bmc_writes: u64,
    pub revisions: u64,
}

impl Fleet {
    /// Each BMC has an address of its own, so none shares a connection, and certificates are checked.
    pub async fn start(options: RackOptions) -> Self {
        let rack = Rack::start(RackOptions { own_addresses: true, ..options }).await.unwrap();
        let certificate = NamedTempFile::new().unwrap();
        std::fs::write(&certificate, rack.certificate_pem().unwrap_or_default()).unwrap();
        let mesh = Mesh::builder().tls().env("RACKWRIGHT_BMC_CA_FILE", certificate.path());
        let mesh = mesh.start().await;
        Self { hosts: mesh.hosts(), mesh, rack, _certificate: certificate }
    }

    /// Returns the time until a watch has shown every host as available and on.
    pub async fn enrol(&self) -> Duration {
        let (secrets, started) = (self.mesh.secrets(), Instant::now());
        let apply = async |server: &Server| {
            let data = [("username", server.username()), ("password", server.password())];
            let data = data.map(|(key, value)| (key.into(), value.into())).into();
            let secret = Some(Secret { metadata: named(server), data, ..Secret::default() });
            let request = ApplySecretRequest { secret, ..Default::default() };
            secrets.clone().apply_secret(request).await.unwrap();
            self.apply(server, true).await;
        };
        let watching = async {
            let watch = self.hosts.clone().watch_hosts(WatchHostsRequest::default()).await;
            let (mut changes, mut ready) = (watch.unwrap().into_inner(), HashSet::new());
            while ready.len() < self.rack.hosts().len() {
                let host = changes.message().await.unwrap().unwrap().host.unwrap_or_default();
                if host.status.is_some_and(|it| it.state() == HostState::Available && it.powered_on)
                {
                    ready.insert(host.metadata.unwrap().name);
                }
            }
        };
        let applying = stream::iter(self.rack.hosts()).for_each_concurrent(AT_ONCE, apply);
        tokio::join!(applying, tokio::time::timeout(PATIENCE, watching)).1.unwrap();
        started.elapsed()
    }

    /// From before the call until the BMC has the request, which comes after a read.
    pub async fn time_to_power_off(&self, index: usize) -> Duration {
        let server = self.rack.host(index);
        let (before, started) = (server.counts().power_writes, Instant::now());
        let arrival = async {
            server.wait_until(DEADLINE, |it| it.counts.power_writes > before).await.unwrap();
            started.elapsed()
        };
        tokio::join!(self.apply(server, false), arrival).1
    }

    pub async fn falls_quiet(&self) {
        within(PATIENCE, "the end of all writes", async || {
            let before = self.revisions().await;
            sleep(QUIET).await;
            (self.revisions().await == before).then_some(())
        })
        .await;
    }

    pub async fn serves_its_last_host(&self) {
        let name = self.rack.hosts().last().unwrap().name();
        let request = GetHostRequest { name, ..Default::default() };
        let get = async || self.mesh.hosts().get_host(request.clone()).await.ok();
        eventually("the first answer", get).await;
    }

    pub fn process(&mut self) -> &mut Process {
        self.mesh.process(Part::Inventory)
    }

    pub fn peak_mebibytes(&mut self) -> f64 {
        usage::peak_mebibytes(self.process())
    }

    pub async fn usage(&mut self) -> Usage {
        Usage {
            at: Instant::now(),
            cpu: usage::cpu(self.process()),
            requests: self.rack.requests(),
            bmc_writes: self.total(Counts::writes),
            revisions: self.revisions().await,
        }
    }

    pub fn logins(&self) -> u64 {
        self.total(|it| it.logins)
    }

    fn total(&self, count: impl Fn(&Counts) -> u64) -> u64 {
        self.rack.hosts().iter().map(|server| count(&server.counts())).sum()
    }

    async fn apply(&self, server: &Server, online: bool) {
        let (address, credentials_name) = (server.bmc_address(), server.name());
        let bmc = Some(Bmc { address, credentials_name, ..Bmc::default() });
        let spec = HostSpec { bmc, online, boot_mac_address: server.mac(), ..HostSpec::default() };
        let host = Some(Host { metadata: named(server), spec: Some(spec), status: None });
        let request = ApplyHostRequest { host, ..Default::default() };
        self.hosts.clone().apply_host(request).await.unwrap();
    }

    /// Each write to a store takes a revision of it.
    async fn revisions(&self) -> u64 {
        let mut revisions = 0;
        for part in Part::SERVICES {
            let store = self.mesh.data_dir().join(part.name()).join("store.sqlite");
            let query = tool("sqlite3", ["-readonly"]).arg(store).arg("SELECT revision FROM store");
            revisions += query.succeeds().await.trim().parse::<u64>().unwrap();
        }
        revisions
    }
}

fn named(server: &Server) -> Option<Metadata> {
    Some(Metadata { name: server.name(), ..Metadata::default() })
}
