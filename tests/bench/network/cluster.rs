//! Through the gateway, on a real API server.

use std::fmt::Debug;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::{StreamExt, stream};
use k8s_openapi::api::core::v1::{ConfigMap, Node};
use kube::api::{ListParams, Patch, PatchParams};
use kube::{Api, Client, Resource};
use rackwright_manifests::sriov::keys::DEVICE_PLUGIN_CONFIG_MAP;
use rackwright_manifests::sriov::*;
use rackwright_rules::sriov::{DEFAULT_NAME, DEFAULT_NAMESPACE, default_node_selector};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use tokio::time::sleep;

use super::{AT_ONCE, nics, sized};
use crate::support::{Cluster, Mesh, Part, eventually};
use crate::usage;

const NETWORKS: usize = sized(500);
const NODES: usize = sized(200);
/// With no request for this long, the gateway has finished.
const QUIET: Duration = Duration::from_secs(1);

/// The API server counts requests by flow schema, so the gateway's account gets one of its own.
const GATEWAY_FLOW: &str = "
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata: {name: gateway}
spec:
  matchingPrecedence: 10
  priorityLevelConfiguration: {name: workload-high}
  rules:
    - subjects: [{kind: ServiceAccount, serviceAccount: {namespace: rackwright, name: gateway}}]
      nonResourceRules: [{verbs: ['*'], nonResourceURLs: ['*']}]
      resourceRules:
        - {verbs: ['*'], apiGroups: ['*'], resources: ['*'], namespaces: ['*'], clusterScope: true}
";

struct Bench {
    mesh: Mesh,
    client: Client,
    _cluster: Arc<Cluster>,
}

impl Bench {
    async fn start() -> Self {
        let cluster = Cluster::private().await;
        cluster.kubectl(&format!("create namespace {DEFAULT_NAMESPACE}")).succeeds().await;
        cluster.kubectl("create -f -").stdin(GATEWAY_FLOW).succeeds().await;
        let mesh = Mesh::builder().separate().tls().cluster(&cluster).start().await;
        let bench = Self { mesh, client: cluster.client().await, _cluster: cluster };
        create(&bench.api(), SriovOperatorConfig::new(DEFAULT_NAME, Default::default())).await;
        bench
    }

    fn api<K>(&self) -> Api<K>
    where
        K: Resource<Scope = k8s_openapi::NamespaceResourceScope, DynamicType = ()>,
    {
        Api::namespaced(self.client.clone(), DEFAULT_NAMESPACE)
    }

    async fn requests(&self) -> u64 {
        let request = http::Request::get("/metrics").body(Vec::new()).unwrap();
        let metrics = self.client.request_text(request).await.unwrap();
        let counter = "apiserver_flowcontrol_dispatched_requests_total{flow_schema=\"gateway\"";
        let line = metrics.lines().find(|line| line.starts_with(counter)).unwrap();
        line.rsplit_once(' ').unwrap().1.parse().unwrap()
    }

    /// The requests and CPU time so far, once the gateway has finished.
    async fn settle(&mut self) -> (u64, Duration) {
        let mut requests = self.requests().await;
        loop {
            sleep(QUIET).await;
            let before = std::mem::replace(&mut requests, self.requests().await);
            // The renewal of its lease goes on.
            if requests <= before + 1 {
                let cpu =
                    [Part::Gateway, Part::Network].map(|it| usage::cpu(self.mesh.process(it)));
                return (requests, cpu.into_iter().sum());
            }
        }
    }

    async fn measure(&mut self, what: &str, work: impl Future<Output = ()>) {
        let (before, started) = (self.settle().await, Instant::now());
        work.await;
        let (seconds, after) = (started.elapsed().as_secs_f64(), self.settle().await);
        let (requests, cpu) = (after.0 - before.0, (after.1 - before.1).as_secs_f64());
        let [gateway, network] = [Part::Gateway, Part::Network]
            .map(|it| usage::own_and_mapped_mebibytes(self.mesh.process(it)));
        let (own, code) = (gateway.0 + network.0, gateway.1 + network.1);
        let memory = own + code;
        println!("{what:<27}{seconds:>9.2}{cpu:>13.2}{requests:>14}{memory:>14.1}{code:>12.1}");
    }
}

async fn create<K: Resource + Clone + Debug + Serialize + DeserializeOwned>(
    api: &Api<K>,
    object: K,
) {
    api.create(&Default::default(), &object).await.unwrap();
}

pub async fn new_networks() {
    let mut bench = Bench::start().await;
    let (networks, attachments) = (bench.api(), bench.api::<NetworkAttachmentDefinition>());
    let add = async |index: usize| {
        let spec = SriovNetworkSpec {
            resource_name: "fast".into(),
            vlan: index.try_into().unwrap(),
            ipam: r#"{"type": "host-local", "subnet": "192.0.2.0/24"}"#.into(),
            ..SriovNetworkSpec::default()
        };
        create(&networks, SriovNetwork::new(&format!("net-{index}"), spec)).await;
    };
    let work = async {
        stream::iter(0..NETWORKS).for_each_concurrent(AT_ONCE, add).await;
        eventually("the attachments", async || {
            // One and a count, since whole lists would take the cores from what is measured.
            let first = attachments.list_metadata(&ListParams::default().limit(1)).await.unwrap();
            (first.metadata.remaining_item_count? + 1 == NETWORKS as i64).then_some(())
        })
        .await;
    };
    bench.measure(&format!("{NETWORKS} new networks"), work).await;
}

pub async fn policy_edit() {
    let mut bench = Bench::start().await;
    let nodes = Api::all(bench.client.clone());
    let (states, policies, maps) =
        (bench.api::<SriovNetworkNodeState>(), bench.api(), bench.api::<ConfigMap>());
    let status = Patch::Merge(json!({"status": nics_from_proto(&nics())}));
    let add = async |index: usize| {
        let (name, mut node) = (format!("node-{index}"), Node::default());
        node.metadata.name = Some(name.clone());
        node.metadata.labels = Some(default_node_selector());
        create(&nodes, node).await;
        // As a node's daemon does, once the gateway has made the node state.
        let report =
            async || states.patch_status(&name, &PatchParams::default(), &status).await.ok();
        eventually("a node state", report).await;
    };
    stream::iter(0..NODES).for_each_concurrent(AT_ONCE, add).await;

    let offered = async |resource: &str| {
        let has_it = |state: &SriovNetworkNodeState| {
            state
                .spec
                .interfaces
                .iter()
                .flat_map(|it| &it.vf_groups)
                .any(|it| it.resource_name == resource)
        };
        eventually("the node states and the ConfigMap", async || {
            let files = maps.get(DEVICE_PLUGIN_CONFIG_MAP).await.ok()?.data?;
            (files.values().filter(|file| file.contains(resource)).count() == NODES)
                .then_some(())?;
            states.list(&Default::default()).await.unwrap().iter().all(has_it).then_some(())
        })
        .await;
    };
    let spec = SriovNetworkNodePolicySpec {
        resource_name: "original".into(),
        nic_selector: NicSelector { pf_names: vec!["ens1f0".into()], ..NicSelector::default() },
        num_vfs: 8,
        ..SriovNetworkNodePolicySpec::default()
    };
    create(&policies, SriovNetworkNodePolicy::new("fast", spec)).await;
    offered("original").await;

    let work = async {
        let edit = Patch::Merge(json!({"spec": {"resourceName": "edited", "numVfs": 16}}));
        policies.patch("fast", &PatchParams::default(), &edit).await.unwrap();
        offered("edited").await;
    };
    bench.measure(&format!("Policy edit over {NODES} nodes"), work).await;
}
