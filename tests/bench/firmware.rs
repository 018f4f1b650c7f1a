//! What large BIOSes cost in memory, and what a refresh that finds no change writes.

use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, stream};
use rackwright_mesh::Role;
use rackwright_proto::firmware::v1::WatchFirmwareReportsRequest;
use rackwright_proto::firmware::v1::firmware_report_service_client::FirmwareReportServiceClient;
use rackwright_proto::inventory::v1::WatchHostsRequest;
use rackwright_sim::{RackOptions, Server};

use crate::support::{Cluster, Lab, Mesh, Part, within};
use crate::usage;

/// A debug build only shows that the benchmark works.
const HOSTS: usize = if cfg!(debug_assertions) { 10 } else { 1000 };
const REFRESH: &str = if cfg!(debug_assertions) { "2s" } else { "20s" };
const ATTRIBUTES: usize = 500;
/// The simulator's smallest BIOS.
const FEWEST_ATTRIBUTES: usize = 12;
const ROUNDS: usize = 3;
const PATIENCE: Duration = Duration::from_mins(15);
/// Looking costs the measured process something too.
const PAUSE: Duration = Duration::from_secs(1);

struct Figures {
    resident: f64,
    peak: f64,
    refreshes: u64,
    revisions: u64,
    writes: Option<u64>,
}

pub async fn idle_fleets() {
    println!(
        "\n{:<12}attributes  resident MiB  added  peak MiB  added  refreshes  revisions  Kubernetes writes",
        format!("{HOSTS} hosts")
    );
    for (name, kubernetes) in [("direct", false), ("Kubernetes", true)] {
        let mut base = None;
        for attributes in [FEWEST_ATTRIBUTES, ATTRIBUTES] {
            let Figures { resident, peak, refreshes, revisions, writes } =
                Fleet::start(attributes, kubernetes).await.measure().await;
            let (least, least_peak) = *base.get_or_insert((resident, peak));
            let (added, added_peak) = (resident - least, peak - least_peak);
            let writes = writes.map_or("-".into(), |writes| writes.to_string());
            println!(
                "{name:<12}{attributes:>10}{resident:>14.1}{added:>7.1}{peak:>10.1}{added_peak:>7.1}\
                 {refreshes:>11}{revisions:>11}{writes:>19}"
            );
        }
    }
}

/// One process runs every service, and the gateway if there is a cluster.
struct Fleet {
    mesh: Mesh,
    cluster: Option<Arc<Cluster>>,
    _lab: Lab,
}

impl Fleet {
    async fn start(bios_attributes: usize, kubernetes: bool) -> Self {
        let options = RackOptions { hosts: HOSTS, bios_attributes, ..RackOptions::default() };
        let lab = Lab::with(options).await;
        let flags = ["--firmware-refresh", REFRESH, "--idle-firmware-refresh", REFRESH];
        let mut builder = Mesh::builder().tls().flags(Part::Firmware, flags);
        let cluster = if kubernetes { Some(Cluster::private().await) } else { None };
        if let Some(cluster) = &cluster {
            builder = builder.cluster(cluster);
        }
        let mesh = builder.start().await;
        let enrol = async |servers: &[Server]| {
            let manifests: String = servers.iter().map(Server::manifests).collect();
            match &cluster {
                Some(cluster) => cluster.kubectl("create -f -").stdin(manifests).succeeds().await,
                None => mesh.apply(&manifests).await,
            };
        };
        stream::iter(lab.rack.hosts().chunks(50)).for_each_concurrent(4, enrol).await;
        let fleet = Self { mesh, cluster, _lab: lab };
        fleet
            .all_have(
                "bmh",
                r#"{.status.provisioning.state},{.status.poweredOn}"#,
                "available,true",
            )
            .await;
        fleet.all_have("hostfirmwarecomponents", "{.status.components[0].component}", "bios").await;
        fleet.all_have("hostfirmwaresettings", "{.status.settings.BootMode}", "Uefi").await;
        fleet
    }

    /// Waits until every host's object of this kind fills in `template` as `text`.
    async fn all_have(&self, kind: &str, template: &str, text: &str) {
        let format = format!("-o=jsonpath={{range .items[*]}}{template} {{end}}");
        let get = match &self.cluster {
            Some(cluster) => cluster.kubectl("get"),
            None => self.mesh.cli(["get"]),
        };
        within(PATIENCE, &format!("every {kind}"), async || {
            tokio::time::sleep(PAUSE).await;
            let found = get.clone().args([kind, &format]).succeeds().await;
            (found.split(' ').filter(|it| *it == text).count() == HOSTS).then_some(())
        })
        .await;
    }

    async fn measure(mut self) -> Figures {
        // What enrolment still had to write is written by the end of this round.
        self.refreshes(1).await;
        let (revisions, writes) = (self.revisions().await, self.writes().await);
        let refreshes = self.refreshes(ROUNDS).await;
        let revisions = self.revisions().await - revisions;
        let writes = self.writes().await.zip(writes).map(|(after, before)| after - before);
        let process = self.mesh.process(Part::Firmware);
        let (resident, peak) = (usage::resident_mebibytes(process), usage::peak_mebibytes(process));
        Figures { resident, peak, refreshes, revisions, writes }
    }

    /// Waits for this many readings a host, and returns how many there were in all.
    async fn refreshes(&mut self, rounds: usize) -> u64 {
        let process = self.mesh.process(Part::Firmware);
        let readings = async || {
            let is_reading = |line: &str| line.contains(r#"{code="Ok",method="ReadFirmware"}"#);
            total(&process.metrics().await, "rackwright_grpc_call_seconds_count", is_reading)
        };
        let before = readings().await;
        within(PATIENCE, "the refreshes", async || {
            tokio::time::sleep(PAUSE).await;
            Some(readings().await - before).filter(|made| *made >= (rounds * HOSTS) as u64)
        })
        .await
    }

    /// Of the stores of inventory and firmware together. A watch of no object has only its cursor.
    async fn revisions(&self) -> u64 {
        let request = WatchHostsRequest { name: "none".into(), ..Default::default() };
        let mut hosts = self.mesh.hosts().watch_hosts(request).await.unwrap().into_inner();
        let mut client =
            FirmwareReportServiceClient::new(self.mesh.channel(Role::Admin, Role::Firmware));
        let request = WatchFirmwareReportsRequest { name: "none".into(), ..Default::default() };
        let mut reports = client.watch_firmware_reports(request).await.unwrap().into_inner();
        hosts.message().await.unwrap().unwrap().cursor.unwrap().revision
            + reports.message().await.unwrap().unwrap().cursor.unwrap().revision
    }

    /// Requests to change Metal3's kinds, Secrets or events, as the API server counts them.
    async fn writes(&self) -> Option<u64> {
        let metrics = self.cluster.as_ref()?.kubectl("get --raw /metrics").succeeds().await;
        let is_write = |line: &str| {
            let has = |labels: &[&str]| labels.iter().any(|label| line.contains(label));
            has(&["group=\"metal3.io\"", "resource=\"secrets\"", "resource=\"events\""])
                && !has(&["verb=\"GET\"", "verb=\"LIST\"", "verb=\"WATCH\""])
        };
        let writes = total(&metrics, "apiserver_request_total", is_write);
        assert!(writes >= HOSTS as u64, "the count misses the writes of enrolment");
        Some(writes)
    }
}

/// The sum of a counter's series.
fn total(metrics: &str, counter: &str, is_wanted: impl Fn(&str) -> bool) -> u64 {
    let series = metrics.lines().filter(|line| line.starts_with(counter) && is_wanted(line));
    series.map(|line| line.rsplit_once(' ').unwrap().1.parse::<f64>().unwrap() as u64).sum()
}
