//! How soon many machines are ready, when each call to the cloud agent takes a while.

#[allow(dead_code, unused_imports)]
#[path = "../e2e/machine/rig/mod.rs"]
mod rig;

use std::collections::BTreeSet;
use std::pin::pin;
use std::time::{Duration, Instant};

use futures::{StreamExt, stream};
use rackwright_mesh::Role;
use rackwright_proto::machine::v1::virtual_machine_service_client::VirtualMachineServiceClient;
use rackwright_proto::machine::v1::{
    ApplyVirtualMachineRequest, Image, VirtualMachine, VirtualMachineSpec, VmState,
    WatchVirtualMachinesRequest,
};
use rackwright_sim::moc::{CloudAgent, Options};
use serde_json::Value;

use self::rig::*;
use crate::support::{Mesh, Part, Process, in_time, name_of};
use crate::usage;

/// A debug build shows only that the benchmark works.
const MACHINES: usize = if cfg!(debug_assertions) { 50 } else { 500 };
const LATENCY: Duration = Duration::from_millis(200);
const AT_ONCE: usize = 16;
const NAME: &str = "fleet";

pub async fn through_kubernetes() {
    let ground = Ground::start(Options { latency: LATENCY, ..Options::default() }).await;
    let mut site = Site::start(ground, Mesh::builder().separate().tls()).await;
    let workload = site.plain_cluster(NAME).await;
    // With no gateway, none of the provider's work is done before the clock starts.
    site.mesh.process(Part::Gateway).terminate().await;
    let add = async |index| {
        workload.add_machine(&format!("{NAME}-{index}"), Duty::Worker, machine_spec()).await;
    };
    stream::iter(0..MACHINES).for_each_concurrent(AT_ONCE, add).await;

    let (calls, writes) = (site.agent.calls().len(), site.api.writes().await);
    let service = usage::cpu(site.mesh.process(Part::Machine));
    let api_server = usage::cpu(site.cluster.api_server());
    let started = Instant::now();
    site.mesh.process(Part::Gateway).restart().await;
    let watching = async {
        let mut changes = pin!(workload.api.changes(&workload.what(MACHINE, "")));
        let mut ready = BTreeSet::new();
        while ready.len() < MACHINES {
            let (machine, _) = changes.next().await.unwrap();
            if machine.pointer(workload.ready_field()) == Some(&Value::Bool(true)) {
                ready.insert(name_of(&machine).to_owned());
            }
        }
    };
    in_time("the machines", watching).await;

    report("through Kubernetes, from the gateway's start", started, &site.agent, calls);
    let writes = (site.api.writes().await - writes) as f64 / MACHINES as f64;
    println!("{:<28}{writes:>8.1}", "API writes per machine");
    print_usage_heading();
    print_usage("Gateway", site.mesh.process(Part::Gateway), Duration::ZERO);
    print_usage("Machine service", site.mesh.process(Part::Machine), service);
    print_usage("kube-apiserver", site.cluster.api_server(), api_server);
}

pub async fn over_grpc() {
    let agent =
        CloudAgent::start(Options { latency: LATENCY, ..Options::default() }).await.unwrap();
    let mut mesh = using(&agent, Mesh::builder().separate().tls()).start().await;
    direct::log_in(&mesh, &agent).await;
    direct::provision(&mesh, NAME).await;
    let client = VirtualMachineServiceClient::new(mesh.channel(Role::Admin, Role::Machine));
    let spec = VirtualMachineSpec {
        cluster_name: NAME.into(),
        size: "Standard_A4_v2".into(),
        image: Some(Image { kubernetes_version: KUBERNETES.into(), ..Image::default() }),
        ssh_public_keys: vec![KEY.into()],
        bootstrap_data: BOOTSTRAP.into(),
        ..VirtualMachineSpec::default()
    };
    let add = async |index| {
        let (metadata, spec) = (direct::metadata(&format!("{NAME}-{index}")), Some(spec.clone()));
        let virtual_machine = Some(VirtualMachine { metadata, spec, status: None });
        let request = ApplyVirtualMachineRequest { virtual_machine, validate_only: false };
        client.clone().apply_virtual_machine(request).await.unwrap();
    };
    let watching = async {
        let request = WatchVirtualMachinesRequest::default();
        let mut changes = client.clone().watch_virtual_machines(request).await.unwrap();
        let mut ready = BTreeSet::new();
        while ready.len() < MACHINES {
            let change = changes.get_mut().message().await.unwrap().unwrap();
            let machine = change.virtual_machine.unwrap_or_default();
            if machine.status.is_some_and(|it| it.state() == VmState::Succeeded) {
                ready.insert(machine.metadata.unwrap().name);
            }
        }
    };

    let (calls, service) = (agent.calls().len(), usage::cpu(mesh.process(Part::Machine)));
    let started = Instant::now();
    let adding = stream::iter(0..MACHINES).for_each_concurrent(AT_ONCE, add);
    tokio::join!(adding, in_time("the machines", watching));
    report("over gRPC, from the first request", started, &agent, calls);
    print_usage_heading();
    print_usage("Machine service", mesh.process(Part::Machine), service);
}

fn report(how: &str, started: Instant, agent: &CloudAgent, calls_before: usize) {
    let seconds = started.elapsed().as_secs_f64();
    assert_eq!(agent.contents().vms.len(), MACHINES);
    let calls = (agent.calls().len() - calls_before) as f64 / MACHINES as f64;
    println!("\n{MACHINES} machines, {LATENCY:?} a call, {how}");
    println!("{:<28}{seconds:>8.1}", "Seconds until all are ready");
    println!("{:<28}{:>8}", "Most agent calls at once", agent.most_at_once());
    println!("{:<28}{calls:>8.1}", "Agent calls per machine");
}

fn print_usage_heading() {
    println!("{:<20}CPU seconds  resident MiB  peak MiB", "");
}

fn print_usage(name: &str, process: &Process, cpu_before: Duration) {
    let cpu = usage::cpu(process).saturating_sub(cpu_before).as_secs_f64();
    let (resident, peak) = (usage::resident_mebibytes(process), usage::peak_mebibytes(process));
    println!("{name:<20}{cpu:>11.2}{resident:>14.1}{peak:>10.1}");
}
