//! Simulated servers in four racks, each a node of a real API server with a driver, virtual
//! functions and a workload. Every part runs in a process of its own, over mutual TLS.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures::future::join_all;
use futures::{StreamExt, future};
use k8s_openapi::api::core::v1::ServiceAccount;
use kube::Api;
use rackwright_mesh::Role;
use rackwright_proto::firmware::v1::ListFirmwareReportsRequest;
use rackwright_proto::firmware::v1::firmware_report_service_client::FirmwareReportServiceClient;
use rackwright_proto::maintenance::v1::{Action, Entry, ListClaimsRequest, ListEntriesRequest};
use rackwright_sim::{Node, NodeOptions, RackOptions, Server};
use serde_json::{Value, json};
use tokio::task::JoinSet;

use crate::chart::kubelet::{Kubelet, node_of};
use crate::chart::pool::{Pool, is_cordoned};
use crate::chart::registry::{Registry, toolkit};
use crate::chart::rig::{Ground, KERNEL, Site};
use crate::support::{Builder, Cluster, DEADLINE, Lab, Objects, Part, eventually, name_of, within};

pub const NAME: &str = "fleet";
pub const RACKS: usize = 4;
const OPERATOR: &str = "sriov-network-operator";
const AGENT: &str = "sriov-network-config-daemon";
const SRIOV: &str = "sriovnetwork.openshift.io/v1";
pub const POLICY: &str =
    "sriovnetwork.openshift.io/v1/SriovNetworkNodePolicy sriov-network-operator/fast";
/// For work on the whole fleet.
pub const LONG: Duration = DEADLINE.saturating_mul(5);

pub struct Fleet {
    /// First, so that they end before the API server does.
    _tasks: JoinSet<()>,
    pub site: Site,
    pub lab: Lab,
    pub pool: Pool,
    pub nodes: Vec<Node>,
    registry: Registry,
    cordons: Arc<Mutex<Cordons>>,
    _kubelet: Kubelet,
}

#[derive(Default)]
struct Cordons {
    now: BTreeSet<String>,
    most_in_one_rack: usize,
}

/// What has been done to one node.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Tally {
    pub drains: u64,
    pub reboots: u64,
    pub flashes: u64,
    pub driver_restarts: u64,
}

impl Fleet {
    /// Each node has four virtual functions and the driver `v1`.
    pub async fn start(size: usize, mesh: Builder) -> Self {
        let boot_time = Duration::from_millis(50);
        let lab = Lab::with(RackOptions { hosts: size, boot_time, ..RackOptions::default() }).await;
        let ground = Ground::on(Cluster::private().await).await;
        let (kubelet, registry) = (Kubelet::start(&ground), Registry::open().await);
        // The pool's driver images are named after its chart repository.
        let named = ground.repository.url.strip_prefix("http://").unwrap();
        let mirror = format!(
            "[[registry]]\nlocation = \"{named}\"\ninsecure = true\n\
             [[registry.mirror]]\nlocation = \"{}\"\ninsecure = true\n",
            registry.port
        );
        fs::write(ground.path("registries.conf"), mirror).unwrap();
        ground.api.create(&format!("Namespace {OPERATOR}"), json!({})).await;
        let mesh = (mesh.tls().rollout())
            .flags(Part::Maintenance, ["--gather-time", "10ms"])
            .flags(Part::Rollout, ["--rollout-gather-time", "1s"])
            .env("RACKWRIGHT_FIRMWARE_SETTLE_TIME", "1s")
            .env("RACKWRIGHT_FIRST_BACKOFF", "200ms")
            .env("RACKWRIGHT_LONGEST_BACKOFF", "1s");
        let site = Site::start(ground, mesh).await;
        let (api, pool) = (&site.api, Pool::start(&site, NAME, size, RACKS).await);
        let per_rack = json!({"spec": {"topology": [{"label": "rack", "maxUnavailable": 1}]}});
        api.patch(&format!("MaintenancePolicy {NAME}"), per_rack).await;

        let (mut tasks, mut hosts) = (JoinSet::new(), String::new());
        for (index, (server, node)) in lab.rack.hosts().iter().zip(&pool.nodes).enumerate() {
            server.boot_installed_system().unwrap();
            hosts += &(server.manifests() + "  externallyProvisioned: true\n");
            let labels = json!({
                "rack": format!("rack-{}", index * RACKS / size),
                "kubernetes.io/os": "linux", "node-role.kubernetes.io/worker": "",
            });
            let provider = format!("metal3://default/{}/machine", server.name());
            let patch = json!({"metadata": {"labels": labels}, "spec": {"providerID": provider}});
            api.patch(&format!("Node {node}"), patch).await;
            tasks.spawn(report_boots(api.clone(), server.clone(), node.clone()));
        }
        site.cluster.kubectl("create -f -").stdin(hosts).succeeds().await;
        let config = format!("{SRIOV}/SriovOperatorConfig {OPERATOR}/default");
        api.create(&config, json!({"spec": {}})).await;
        api.create(POLICY, json!({"spec": policy(4)})).await;
        let agents = lab.rack.hosts().iter().zip(&pool.nodes);
        let nodes = join_all(agents.map(|(server, node)| run_agent(&site, server, node))).await;

        let cordons = Arc::<Mutex<Cordons>>::default();
        tasks.spawn(follow_cordons(api.clone(), cordons.clone()));
        let fleet =
            Self { site, lab, pool, nodes, registry, cordons, _kubelet: kubelet, _tasks: tasks };
        fleet.has_vfs(4).await;
        fleet.is_known_to_firmware().await;
        fleet.is_at_rest().await;
        fleet.add_workloads().await;
        fleet
    }

    async fn is_known_to_firmware(&self) {
        let channel = self.site.mesh.channel(Role::Admin, Role::Firmware);
        let mut client = FirmwareReportServiceClient::new(channel);
        eventually("every host's firmware", async || {
            let listed = client.list_firmware_reports(ListFirmwareReportsRequest::default()).await;
            let reports = listed.ok()?.into_inner().firmware_reports;
            (reports.iter().filter(|it| it.registered).count() == self.nodes.len()).then_some(())
        })
        .await;
        let recorded = "wait bmh --all --timeout=100s \
                        --for=jsonpath={.status.operationalStatus}=OK";
        self.site.cluster.kubectl(recorded).succeeds().await;
    }

    async fn add_workloads(&self) {
        let owner = json!({
            "apiVersion": "example.com/v1", "kind": "App", "name": "app", "uid": "1",
            "controller": true,
        });
        for node in &self.pool.nodes {
            let metadata = json!({"ownerReferences": [owner], "labels": {"node": node}});
            let spec = json!({"nodeName": node, "containers": [{"name": "app", "image": "app"}]});
            let pod = json!({"metadata": metadata, "spec": spec});
            self.site.api.create(&format!("Pod default/{node}"), pod).await;
        }
    }

    pub async fn build_driver(&self, tag: &str) {
        self.registry.push(&format!("driver:{KERNEL}-{tag}"), &[toolkit(KERNEL)]).await;
    }

    pub async fn workloads(&self) -> Vec<String> {
        self.site.api.list("Pod default/").await.iter().map(|it| name_of(it).into()).collect()
    }

    pub async fn has_vfs(&self, count: u32) {
        let is_met = || self.nodes.iter().all(|node| node.vfs(0) == count);
        within(LONG, &format!("{count} virtual functions"), async || is_met().then_some(())).await;
    }

    /// Waits until no claim is left, and no cordon.
    pub async fn is_at_rest(&self) {
        within(LONG, "the end of all claims", async || {
            let listed = self.site.mesh.claims().list_claims(ListClaimsRequest::default()).await;
            listed.ok()?.into_inner().claims.is_empty().then_some(())
        })
        .await;
        self.pool.until("no cordon", |nodes, _| !nodes.iter().copied().any(is_cordoned)).await;
    }

    /// By node, since the start.
    pub fn tallies(&self) -> BTreeMap<String, Tally> {
        let history = self.pool.history();
        let tally = |(server, node): (&Server, &String)| {
            let times = |list: &[String]| list.iter().filter(|it| *it == node).count() as u64;
            let (counts, drains) = (server.counts(), times(&history.cordons));
            let (reboots, driver_restarts) = (counts.boots - 1, times(&history.losses));
            (node.clone(), Tally { drains, reboots, flashes: counts.flashes, driver_restarts })
        };
        self.lab.rack.hosts().iter().zip(&self.pool.nodes).map(tally).collect()
    }

    #[track_caller]
    pub fn assert_one_of_a_rack_at_a_time(&self, since: Instant) {
        assert_eq!(self.cordons.lock().unwrap().most_in_one_rack, 1);
        for rack in self.lab.rack.hosts().chunks(self.nodes.len() / RACKS) {
            assert_eq!(rackwright_sim::most_down_together(rack, since), 1);
        }
        assert_eq!(self.pool.history().losses_in_the_open, [""; 0]);
    }

    pub async fn history(&self, action: Action) -> Vec<Entry> {
        let request = ListEntriesRequest { page_size: 2000, ..ListEntriesRequest::default() };
        let listed = self.site.mesh.history().list_entries(request).await.unwrap().into_inner();
        listed.entries.into_iter().filter(|entry| entry.action() == action).collect()
    }

    pub async fn rollout_until(&self, wish: &str, is_met: impl Fn(&Value) -> bool) -> Value {
        let mut last = Value::Null;
        within(LONG, wish, async || {
            let rollout = self.site.api.get(&format!("Rollout {NAME}")).await;
            let status = rollout["status"].clone();
            if status != last {
                // It shows only if the test fails.
                eprintln!("{} {} {}", status["phase"], status["message"], status["troubles"]);
                last = status.clone();
            }
            let is_current = status["observedGeneration"] == rollout["metadata"]["generation"];
            Some(status).filter(|status| is_current && is_met(status))
        })
        .await
    }

    /// Returns its status. A halt or a blocked host fails the test.
    pub async fn rollout_completes(&self) -> Value {
        let has_ended = |it: &Value| {
            it["phase"] == "Completed"
                || it["phase"] == "Halted"
                || it["counts"]["blocked"].as_u64() > Some(0)
        };
        let status = self.rollout_until("the end of the rollout", has_ended).await;
        assert_eq!(status["phase"], "Completed", "{status}");
        self.is_at_rest().await;
        status
    }
}

pub fn policy(vfs: u32) -> Value {
    json!({
        "resourceName": "fast", "numVfs": vfs,
        "nodeSelector": {"pool": NAME}, "nicSelector": {"pfNames": ["eth0"]},
    })
}

/// What a kubelet tells of its node.
async fn report_boots(api: Objects, server: Server, node: String) {
    let ready = |status| json!([{"type": "Ready", "status": status}]);
    loop {
        let (up, node) = (server.up().await, &format!("Node {node}"));
        let status = json!({"nodeInfo": {"bootID": up.boot_id}, "conditions": ready("True")});
        api.set_status(node, status).await;
        up.ended().await;
        api.set_status(node, json!({"conditions": ready("Unknown")})).await;
    }
}

/// With the token that Kubernetes would project into its pod.
async fn run_agent(site: &Site, server: &Server, node: &str) -> Node {
    let pod = eventually("an agent's pod", async || {
        let mut pods = site.api.list(&format!("Pod {OPERATOR}/")).await.into_iter();
        pods.find(|pod| {
            name_of(pod).starts_with(AGENT)
                && pod["spec"]["nodeName"] == node_of(pod)
                && node_of(pod) == node
        })
    });
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "name": name_of(&pod.await)});
    let request = json!({"spec": {"audiences": ["rackwright"], "boundObjectRef": pod}});
    let accounts = Api::<ServiceAccount>::namespaced(site.api.0.clone(), OPERATOR);
    let issued: Value =
        accounts.create_subresource("token", AGENT, &Default::default(), &request).await.unwrap();
    let options = NodeOptions {
        url: site.mesh.node_agent_url(),
        name: Some(node.into()),
        ca_pem: fs::read_to_string(site.mesh.tls_dir(Role::Admin).join("ca.crt")).ok(),
        token: issued["status"]["token"].as_str().map(String::from),
    };
    server.run_node_agent(options).unwrap()
}

async fn follow_cordons(api: Objects, cordons: Arc<Mutex<Cordons>>) {
    let changes = api.changes("Node").for_each(|(node, _)| {
        let rack = node["metadata"]["labels"]["rack"].to_string();
        let (mut cordons, place) = (cordons.lock().unwrap(), format!("{rack}{}", name_of(&node)));
        if is_cordoned(&node) {
            cordons.now.insert(place);
        } else {
            cordons.now.remove(&place);
        }
        let in_rack = cordons.now.iter().filter(|place| place.starts_with(&rack)).count();
        cordons.most_in_one_rack = cordons.most_in_one_rack.max(in_rack);
        future::ready(())
    });
    changes.await;
}
