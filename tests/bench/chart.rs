//! What a settled chart costs, and how soon a chart goes on once a wait is met.

#[allow(dead_code, unused_imports)]
#[path = "../e2e/chart/kubelet.rs"]
pub mod kubelet;
#[allow(dead_code, unused_imports)]
#[path = "../e2e/chart/pool.rs"]
pub mod pool;
#[allow(dead_code, unused_imports)]
#[path = "../e2e/chart/registry.rs"]
pub mod registry;
#[allow(dead_code, unused_imports)]
#[path = "../e2e/chart/rig/mod.rs"]
pub mod rig;

use std::collections::BTreeSet;
use std::pin::pin;
use std::time::{Duration, Instant};

use futures::future::join_all;
use futures::{StreamExt, stream};
use k8s_openapi::api::core::v1::Node;
use kube::api::PartialObjectMeta;
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, ResourceExt};
use serde_json::{Value, json};
use tokio::time::sleep;

use self::rig::{Ground, KERNEL_LABEL, PREFIX, Site, UBUNTU, available, name_of, spec};
use crate::support::{Cluster, Mesh, Part, eventually, in_time};
use crate::usage;

/// A debug build shows only that the benchmark works.
const NODES: usize = if cfg!(debug_assertions) { 100 } else { 1000 };
const KERNELS: [&str; 3] = ["6.8.0-45-generic", "6.8.0-47-generic", "6.8.0-48-generic"];
const STATES: usize = 5;
const REFRESHES: usize = 10;
const AT_ONCE: usize = 16;
const NAME: &str = "stack";

const STATE: &str = "
apiVersion: v1
kind: ServiceAccount
metadata: {name: state-NUMBER}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: state-NUMBER
  annotations:
    specialresource.openshift.io/wait: 'true'
    specialresource.openshift.io/kernel-affine: 'true'
spec:
  selector: {matchLabels: {app: state}}
  template:
    metadata: {labels: {app: state}}
    spec: {containers: [{name: main, image: 'state-NUMBER:{{ .Values.kernelFullVersion }}'}]}
";

pub async fn five_states() {
    let ground = Ground::on(Cluster::private().await).await;
    let add = async |index: usize| {
        let kernel = KERNELS[index % KERNELS.len()];
        let labels = json!({"pool": NAME, KERNEL_LABEL: kernel});
        ground.add_node(&format!("node-{index}"), labels, kernel, UBUNTU).await;
    };
    stream::iter(0..NODES).for_each_concurrent(AT_ONCE, add).await;
    let mesh = Mesh::builder().separate().tls();
    let mut site =
        Site::start(ground, mesh.flags(Part::Chart, ["--chart-refresh-interval", "1s"])).await;
    let files: Vec<_> = (0..STATES)
        .map(|it| {
            (format!("templates/{it:04}-state.yaml"), STATE.replace("NUMBER", &it.to_string()))
        })
        .collect();
    let files: Vec<_> = files.iter().map(|(path, text)| (path.as_str(), text.as_str())).collect();
    let chart = site.repository.publish(NAME, "1.0.0", &files);

    println!("\n{STATES} states, {} kernels, {NODES} nodes", KERNELS.len());
    println!("Seconds from        to next objects  to node labels");
    let started = Instant::now();
    site.create(NAME, spec(NAME, chart.clone(), json!({}))).await;
    let mut sets = sets_of(&site, 0).await;
    println!("{:<20}{:>15.2}", "the resource", started.elapsed().as_secs_f64());
    for state in 0..STATES {
        sets = finish(&site, state, &sets).await;
    }
    println!("\nChart service       CPU seconds  helm runs  API writes  resident MiB  peak MiB");
    report(&mut site, "Until Ready", (Duration::ZERO, 0, 0)).await;

    // The events and the status of the last step may still be on their way.
    sleep(Duration::from_secs(1)).await;
    let (before, enough) = (costs(&mut site).await, site.repository.refreshes(&chart) + REFRESHES);
    eventually("refreshes", async || (site.repository.refreshes(&chart) >= enough).then_some(()))
        .await;
    report(&mut site, &format!("{REFRESHES} refreshes"), before).await;
}

/// Meets the waits of a state, and returns the DaemonSets of the next.
async fn finish(site: &Site, state: usize, sets: &[Value]) -> Vec<Value> {
    let label = format!("{PREFIX}/state-{NAME}-{state:04}");
    let nodes = Api::<PartialObjectMeta<Node>>::all(site.api.0.clone());
    let labelled = watcher(nodes, watcher::Config::default().labels(&label));
    let meet = async |set: &Value| {
        let what = format!("DaemonSet {NAME}/{}", name_of(set));
        site.api.set_status(&what, available(set, NODES / KERNELS.len())).await;
    };
    let started = Instant::now();
    join_all(sets.iter().map(meet)).await;
    let next = async {
        let sets = if state + 1 < STATES {
            sets_of(site, state + 1).await
        } else {
            site.ready(NAME).await;
            Vec::new()
        };
        (sets, started.elapsed().as_secs_f64())
    };
    let labels = async {
        let (mut nodes, mut seen) = (pin!(labelled.applied_objects()), BTreeSet::new());
        while seen.len() < NODES {
            seen.insert(nodes.next().await.unwrap().unwrap().name_any());
        }
        started.elapsed().as_secs_f64()
    };
    let ((sets, objects), labels) = tokio::join!(next, in_time("the labels", labels));
    let note = if sets.is_empty() { "  (to Ready)" } else { "" };
    println!("{:<20}{objects:>15.2}{labels:>16.2}{note}", format!("the waits of {state:04}"));
    sets
}

async fn sets_of(site: &Site, state: usize) -> Vec<Value> {
    let prefix = format!("state-{state}-");
    let sets = site.api.changes(&format!("DaemonSet {NAME}/")).map(|(set, _)| set);
    let sets = sets.filter(|set| std::future::ready(name_of(set).starts_with(&prefix)));
    in_time("a state's DaemonSets", sets.take(KERNELS.len()).collect()).await
}

/// CPU time, which leaves out helm's, runs of helm, and writes.
type Costs = (Duration, usize, u64);

async fn costs(site: &mut Site) -> Costs {
    (usage::cpu(site.mesh.process(Part::Chart)), site.helm_runs().len(), site.writes().await)
}

async fn report(site: &mut Site, what: &str, before: Costs) {
    let (now, service) = (costs(site).await, site.mesh.process(Part::Chart));
    let (cpu, runs, writes) =
        ((now.0 - before.0).as_secs_f64(), now.1 - before.1, now.2 - before.2);
    let (resident, peak) = (usage::resident_mebibytes(service), usage::peak_mebibytes(service));
    println!("{what:<20}{cpu:>11.2}{runs:>11}{writes:>12}{resident:>14.1}{peak:>10.1}");
}
