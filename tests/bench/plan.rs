//! `rackwright plan` of a rollout of firmware, BIOS settings and SR-IOV over a whole fleet.

use std::time::{Duration, Instant};

use futures::{StreamExt, stream};
use rackwright_mesh::{Channel, Role};
use rackwright_proto::network::v1::node_agent_service_client::NodeAgentServiceClient;
use rackwright_proto::network::v1::node_service_client::NodeServiceClient;
use rackwright_proto::network::v1::{IssueNodeTokenRequest, NodeReport, ReportNodeRequest};
use rackwright_sim::Server;
use serde_json::Value;

use crate::support::{Lab, Mesh, Part, within};
use crate::{network, usage};

/// A debug build only shows that the benchmark works.
const HOSTS: usize = if cfg!(debug_assertions) { 100 } else { 10_000 };
const PER_RACK: usize = 40;
/// Hosts that are enrolled at once, so that their connections to the BMCs stay within the limit on
/// open files.
const BATCH: usize = 1000;
const AT_ONCE: usize = 64;
const RUNS: usize = 5;
const PATIENCE: Duration = Duration::from_mins(15);
const PAUSE: Duration = Duration::from_secs(1);

const BUDGET: &str = "
apiVersion: rackwright.io/v1alpha1
kind: MaintenancePolicy
metadata: {name: fleet}
spec:
  maxUnavailable: 10%
  topology: [{label: rack, maxUnavailable: 1}]
---
apiVersion: sriovnetwork.openshift.io/v1
kind: SriovOperatorConfig
metadata: {name: default, namespace: sriov-network-operator}
spec: {}
";

pub async fn whole_fleet() {
    let lab = Lab::start(HOSTS).await;
    // No poll falls into the measurement, however long the set-up takes.
    let mut mesh = Mesh::builder()
        .tls()
        .flags(Part::Inventory, ["--poll-interval", "1h"])
        .flags(Part::Firmware, ["--firmware-refresh", "1h"])
        .start()
        .await;
    mesh.apply(BUDGET).await;
    let rollout = rollout(&lab);
    let plan = |format| mesh.cli(["plan", "-f", "-", "-o", format]).stdin(&*rollout);
    let (nodes, agents) = (mesh.channel(Role::Admin, Role::Network), mesh.node_agent_channel());
    let servers = Vec::from_iter(lab.rack.hosts().iter().enumerate());
    for batch in servers.chunks(BATCH) {
        let adopted = batch.iter().map(|(index, server)| adopted(&lab, server, index / PER_RACK));
        mesh.apply(&String::from_iter(adopted)).await;
        let reports = batch.iter().map(|(_, server)| report_nics(&nodes, &agents, server.name()));
        stream::iter(reports).buffer_unordered(AT_ONCE).count().await;
        let enrolled = batch[batch.len() - 1].0 + 1;
        within(PATIENCE, "every host to be read", async || {
            tokio::time::sleep(PAUSE).await;
            is_whole(&plan("json").json().await, enrolled).then_some(())
        })
        .await;
    }

    let plans = ["text", "json"].map(|format| (format, plan(format)));
    println!("\nPlan of {HOSTS} hosts   median s  slowest s  server CPU s  lines");
    for (format, plan) in plans {
        let process = mesh.process(Part::Inventory);
        let (cpu, mut times, mut lines) = (usage::cpu(process), Vec::new(), 0);
        for _ in 0..RUNS {
            let started = Instant::now();
            let printed = plan.clone().succeeds().await;
            times.push(started.elapsed().as_secs_f64());
            lines = printed.lines().count();
        }
        times.sort_by(f64::total_cmp);
        let cpu = (usage::cpu(process) - cpu).as_secs_f64() / RUNS as f64;
        let (median, slowest) = (times[RUNS / 2], times[RUNS - 1]);
        println!("{format:<21}{median:>9.2}{slowest:>11.2}{cpu:>14.2}{lines:>7}");
    }
}

/// Whether the plan gives each of so many hosts all three changes, and a window.
fn is_whole(plan: &Value, hosts: usize) -> bool {
    let is_complete = |host: &&Value| {
        let differences = host["differences"].to_string();
        ["2.0.0", "SysProfile", "ens1f0"].iter().all(|change| differences.contains(change))
            && host["round"] != 0
    };
    plan["hosts"].as_array().unwrap().iter().filter(is_complete).count() == hosts
}

/// A host that arrives provisioned, with its node.
fn adopted(lab: &Lab, server: &Server, rack: usize) -> String {
    let name = server.name();
    let link = format!("  annotations: {{rackwright.io/node: {name}}}\nspec:\n");
    let host = server.manifests().replace("spec:\n", &link) + &lab.image_yaml();
    format!(
        "{host}status:
  errorCount: 0
  errorMessage: ''
  operationalStatus: OK
  poweredOn: true
  provisioning: {{ID: {name}, state: provisioned, image: {{url: '{image}'}}}}
---
apiVersion: v1
kind: Node
metadata: {{name: {name}, labels: {{rack: '{rack}', node-role.kubernetes.io/worker: ''}}}}
",
        image = lab.image_url()
    )
}

/// Does once what the node's agent would, since a rollout changes no node without one.
async fn report_nics(nodes: &Channel, agents: &Channel, node: String) {
    let request = IssueNodeTokenRequest { name: node.clone() };
    let reply = NodeServiceClient::new(nodes.clone()).issue_node_token(request).await;
    let token = reply.unwrap().into_inner().token;
    let report = Some(NodeReport { interfaces: network::nics().interfaces, ..Default::default() });
    let request = ReportNodeRequest { node, secret: token.clone(), token, report };
    NodeAgentServiceClient::new(agents.clone()).report_node(request).await.unwrap();
}

fn rollout(lab: &Lab) -> String {
    format!(
        "
apiVersion: sriovnetwork.openshift.io/v1
kind: SriovNetworkNodePolicy
metadata:
  name: fast
  namespace: sriov-network-operator
  annotations: {{rackwright.io/rollout: spring}}
spec: {{resourceName: fast, nodeSelector: {{}}, numVfs: 8, nicSelector: {{pfNames: [ens1f0]}}}}
---
apiVersion: rackwright.io/v1alpha1
kind: Rollout
metadata: {{name: spring}}
spec:
  selector: {{}}
  firmware:
    - model: RW-1000
      updates: [{{component: bios, url: '{}', version: 2.0.0}}]
  biosSettings: {{SysProfile: Performance}}
  sriovPolicies: [fast]
",
        lab.files.url("bios.bin")
    )
}
