//! Over gRPC alone, from a policy edit until a watch has shown every new layout.

use std::collections::HashSet;
use std::time::Instant;

use futures::{StreamExt, stream};
use rackwright_mesh::{Channel, Role};
use rackwright_proto::meta::v1::{Change, Metadata};
use rackwright_proto::network::v1::node_policy_service_client::NodePolicyServiceClient;
use rackwright_proto::network::v1::node_service_client::NodeServiceClient;
use rackwright_proto::network::v1::*;
use rackwright_rules::sriov::DEFAULT_NAMESPACE;
use tonic::Streaming;

use super::{AT_ONCE, nics, sized};
use crate::support::{Mesh, Part, in_time};
use crate::usage;

const NODES: usize = sized(5000);
const PER_RACK: usize = 10;

/// A policy, and how often it is edited: CPU time is counted in steps of 10 ms.
struct Case {
    port: &'static str,
    selector: &'static [(&'static str, &'static str)],
    selected: usize,
    edits: u32,
}

const CASES: [Case; 2] = [
    Case { port: "ens1f0", selector: &[], selected: NODES, edits: 3 },
    Case { port: "ens1f1", selector: &[("rack", "0")], selected: PER_RACK, edits: 50 },
];

pub async fn policy_edits() {
    let mut mesh = Mesh::builder().separate().tls().start().await;
    let channel = mesh.channel(Role::Admin, Role::Network);
    let mut nodes = NodeServiceClient::new(channel.clone());
    stream::iter(0..NODES).for_each_concurrent(AT_ONCE, |index| add(nodes.clone(), index)).await;
    let mut watch = nodes.watch_nodes(WatchNodesRequest::default()).await.unwrap().into_inner();
    while watch.message().await.unwrap().unwrap().change() != Change::Synced {}

    println!("\n{NODES} direct nodes, per edit       ms  CPU ms  nodes sent  resident MiB");
    let process = mesh.process(Part::Network);
    for case in CASES {
        case.edit(&channel, &mut watch, 0).await;
        let (cpu, started, mut sent) = (usage::cpu(process), Instant::now(), 0);
        for round in 1..=case.edits {
            sent += case.edit(&channel, &mut watch, round).await;
        }
        let [ms, cpu] = [started.elapsed(), usage::cpu(process) - cpu]
            .map(|total| (total / case.edits).as_secs_f64() * 1000.0);
        let (what, sent) = (format!("Selecting {}", case.selected), sent / case.edits);
        let memory = usage::resident_mebibytes(process);
        println!("{what:<27}{ms:>9.1}{cpu:>8.1}{sent:>12}{memory:>14.1}");
    }
}

async fn add(mut nodes: NodeServiceClient<Channel>, index: usize) {
    let labels = [("rack".into(), (index / PER_RACK).to_string())].into();
    let node = Some(Node {
        metadata: Some(Metadata { name: format!("node-{index}"), labels, ..Metadata::default() }),
        spec: Some(NodeSpec { reported: Some(nics()), ..NodeSpec::default() }),
        status: None,
    });
    nodes.apply_node(ApplyNodeRequest { node, validate_only: false }).await.unwrap();
}

impl Case {
    /// Returns how many nodes the watch sent.
    async fn edit(
        &self,
        channel: &Channel,
        watch: &mut Streaming<WatchNodesResponse>,
        round: u32,
    ) -> u32 {
        let resource = format!("{}_{round}", self.port);
        let spec = NodePolicySpec {
            resource_name: resource.clone(),
            node_selector: self
                .selector
                .iter()
                .map(|&(key, value)| (key.into(), value.into()))
                .collect(),
            nic_selector: Some(NicSelector {
                pf_names: vec![self.port.into()],
                ..Default::default()
            }),
            num_vfs: 8 + round,
            ..NodePolicySpec::default()
        };
        let metadata = Metadata {
            namespace: DEFAULT_NAMESPACE.into(),
            name: self.port.into(),
            ..Metadata::default()
        };
        let node_policy =
            Some(NodePolicy { metadata: Some(metadata), spec: Some(spec), status: None });
        let request = ApplyNodePolicyRequest { node_policy, validate_only: false };
        NodePolicyServiceClient::new(channel.clone()).apply_node_policy(request).await.unwrap();

        let (mut updated, mut sent) = (HashSet::new(), 0);
        while updated.len() < self.selected {
            let node = in_time("a layout", watch.message()).await.unwrap().unwrap().node.unwrap();
            let ports = node.status.and_then(|it| it.layout).unwrap_or_default().interfaces;
            if ports.iter().flat_map(|it| &it.vf_groups).any(|it| it.resource_name == resource) {
                updated.insert(node.metadata.unwrap().name);
            }
            sent += 1;
        }
        sent
    }
}
