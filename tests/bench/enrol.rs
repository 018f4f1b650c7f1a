//! From a manifest to `available` and powered on.

use std::env;
use std::time::Instant;

use rackwright_proto::inventory::v1::HostState;
use rackwright_sim::{RackOptions, Replay};

use crate::support::{Lab, Mesh, Part, corpus, recordings};
use crate::usage;

const HOSTS: usize = 200;

pub async fn small_hosts() {
    println!("{HOSTS} small hosts     seconds  CPU ms/host  requests/host  peak MiB");
    for (name, tls, expand) in
        [("HTTP", false, true), ("HTTP, no $expand", false, false), ("HTTPS", true, true)]
    {
        let lab =
            Lab::with(RackOptions { hosts: HOSTS, tls, expand, ..RackOptions::default() }).await;
        let mut mesh = Mesh::builder().tls().start().await;
        let started = Instant::now();
        mesh.apply(&lab.rack.manifests()).await;
        let wait = ["wait", "hosts", "--all", "--for", "jsonpath={.status.poweredOn}=true"];
        mesh.cli(wait).succeeds().await;
        mesh.cli(["wait", "hosts", "--all", "--for", "state=available"]).succeeds().await;

        let (seconds, process) = (started.elapsed().as_secs_f64(), mesh.process(Part::Inventory));
        let cpu = usage::cpu(process).as_secs_f64() * 1000.0 / HOSTS as f64;
        let requests = lab.rack.requests() as f64 / HOSTS as f64;
        println!(
            "{name:<19}{seconds:>8.2}{cpu:>13.1}{requests:>15.1}{:>10.1}",
            usage::peak_mebibytes(process)
        );
    }
}

pub async fn recorded_machines() {
    if env::var_os("RACKWRIGHT_CORPUS").is_none() {
        return println!("\nRecorded machines: skipped, because RACKWRIGHT_CORPUS is not set");
    }
    println!("\nRecorded machine                   requests");
    let mesh = Mesh::builder().start().await;
    for name in recordings() {
        let bmc = Replay::start(corpus(&format!("redfish/{name}.json"))).await.unwrap();
        mesh.apply(&bmc.manifests(&name, None)).await;
        mesh.wait_for_state(&name, HostState::Available).await;
        println!("{name:<35}{:>8}", bmc.requests());
    }
}
