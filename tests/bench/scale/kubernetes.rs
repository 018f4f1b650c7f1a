//! BareMetalHosts through a real API server, against the same writes from a plain client.
//!
//! Where the two runs differ, that counts against Rackwright: only its run has the relay, watches,
//! reads, webhook calls, refused writes and simulated servers.

mod relay;
mod replay;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::{StreamExt, stream};
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Api, Client, Config};
use rackwright_manifests::metal3::BareMetalHost;
use rackwright_sim::{Rack, RackOptions, Server};
use serde_json::Value;
use tokio::time::sleep;

use self::relay::{Recorder, Write};
use super::table::Table;
use crate::support::{Cluster, Mesh, Part, eventually, within};
use crate::usage;

/// A debug build shows only that the benchmark works.
const HOSTS: usize = if cfg!(debug_assertions) { 30 } else { 1000 };
const AT_ONCE: usize = 16;
const PATIENCE: Duration = Duration::from_mins(15);
/// Longer than the gateway puts off any write.
const QUIET: Duration = Duration::from_secs(12);
/// The API server delays the objects of a CRD that is younger than this.
const WARM_UP: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, PartialEq)]
enum Author {
    User,
    Gateway,
}

struct Clients {
    user: Client,
    /// With the account of `deploy/`, which the API server authorizes and queues.
    gateway: Client,
}

struct Enrolment {
    time: Duration,
    cpu: Duration,
    peak_mebibytes: f64,
    writes: Vec<Write>,
    most_at_once: usize,
}

pub async fn thousand_hosts(table: &mut Table) {
    let Enrolment { time, cpu, peak_mebibytes, writes, most_at_once } = enrol().await;
    let (cluster, clients) = fresh_cluster().await;
    falls_idle(&cluster).await;
    let replayed = replay::time(&clients, &writes, most_at_once).await;

    let per_host = |count: usize| count as f64 / HOSTS as f64;
    let (events, others): (Vec<_>, Vec<_>) =
        writes.iter().filter(|it| it.author == Author::Gateway).partition(|it| it.is_event());
    table.work(format!("{HOSTS} BareMetalHosts through a real API server"));
    table.figure("Seconds", time.as_secs_f64(), None);
    table.figure("Seconds for a plain client's replay", replayed.as_secs_f64(), None);
    table.figure("Multiple of the replay", time.div_duration_f64(replayed), Some(1.25));
    table.figure("Writes per host, events aside", per_host(others.len()), Some(12.0));
    table.figure("Events per host", per_host(events.len()), None);
    table.figure("CPU seconds", cpu.as_secs_f64(), None);
    table.figure("Peak MiB", peak_mebibytes, None);

    let mut sorts = BTreeMap::<_, usize>::new();
    others.iter().for_each(|write| *sorts.entry(write.sort()).or_default() += 1);
    eprintln!("  Up to {most_at_once} writes at once. For each host:");
    sorts.iter().for_each(|(sort, count)| eprintln!("  {:>8.2} {sort}", per_host(*count)));
}

async fn enrol() -> Enrolment {
    let (cluster, clients) = fresh_cluster().await;
    let options = RackOptions { hosts: HOSTS, own_addresses: true, ..RackOptions::default() };
    let (rack, recorder) = (Rack::start(options).await.unwrap(), Arc::new(Recorder::default()));
    let relay = recorder.relay(clients.gateway).await;
    let mut mesh = Mesh::builder().tls().kubeconfig(relay.kubeconfig()).start().await;
    eventually("the sync, and the admission webhook", async || {
        let hooks = cluster.kubectl("get validatingwebhookconfigurations -o json").succeeds().await;
        let is_synced = |service| mesh.logs().contains(&format!("{service} is in sync"));
        (is_synced("inventory") && is_synced("firmware") && hooks.contains("baremetalhosts"))
            .then_some(())
    })
    .await;
    falls_idle(&cluster).await;

    recorder.take();
    let (started, cpu_before) = (Instant::now(), usage::cpu(mesh.process(Part::Gateway)));
    let create = async |server: &Server| {
        for object in serde_saphyr::from_multiple::<Value>(&server.manifests()).unwrap() {
            recorder.create(&clients.user, &object).await;
        }
    };
    stream::iter(rack.hosts()).for_each_concurrent(AT_ONCE, create).await;
    // A watch, or a list before the end, would give the API server work that nobody needs.
    let ended = within(PATIENCE, "the hosts, and the end of all writes", async || {
        let last = recorder.last_write().filter(|at| at.elapsed() > QUIET)?;
        are_all_ready(&clients.user).await.then_some(last)
    })
    .await;

    assert!(!mesh.logs().contains("the call to the API server failed"), "the relay lost replies");
    let process = mesh.process(Part::Gateway);
    let (writes, most_at_once) = recorder.take();
    let (cpu, peak_mebibytes) = (usage::cpu(process) - cpu_before, usage::peak_mebibytes(process));
    Enrolment { time: ended - started, cpu, peak_mebibytes, writes, most_at_once }
}

async fn are_all_ready(client: &Client) -> bool {
    let hosts = Api::<BareMetalHost>::all(client.clone()).list(&Default::default()).await.unwrap();
    let statuses = hosts.iter().filter_map(|host| host.status.as_ref());
    let ready =
        statuses.filter(|it| it.powered_on && it.provisioning.state.as_str() == "available");
    ready.count() == HOSTS
}

async fn fresh_cluster() -> (Arc<Cluster>, Clients) {
    let cluster = Cluster::private().await;
    let file = Kubeconfig::read_from(cluster.accounts().await.joint()).unwrap();
    let config = Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await;
    let gateway = Client::try_from(config.unwrap()).unwrap();
    let user = cluster.client().await;
    (cluster, Clients { user, gateway })
}

/// Neither run is to pay for the start of its cluster.
async fn falls_idle(cluster: &Cluster) {
    eventually("the API server to fall idle", async || {
        let before = usage::cpu(cluster.api_server());
        sleep(WARM_UP).await;
        (usage::cpu(cluster.api_server()) - before < WARM_UP / 10).then_some(())
    })
    .await;
}
