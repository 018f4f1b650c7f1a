//! Holds, assignments and previews over gRPC, with the test as the gateway.

use std::time::Duration;

use clap::{Args, FromArgMatches};
use futures::TryStreamExt;
use rackwright_mesh::{Api, Channel, Role, Security, Tasks, connect};
use rackwright_proto::change::v1::{AssignmentState, Held};
use rackwright_proto::meta::v1::{Metadata, Origin};
use rackwright_proto::network::v1::assignment_service_client::AssignmentServiceClient;
use rackwright_proto::network::v1::node_policy_service_client::NodePolicyServiceClient;
use rackwright_proto::network::v1::node_service_client::NodeServiceClient;
use rackwright_proto::network::v1::operator_config_service_client::OperatorConfigServiceClient;
use rackwright_proto::network::v1::preview_service_client::PreviewServiceClient;
use rackwright_proto::network::v1::*;
use rackwright_rules::sriov::{DEFAULT_NAMESPACE, default_node_selector};
use rackwright_store::Context;
use tempfile::TempDir;
use tokio::net::TcpListener;
use tonic::{Code, Result};

use super::{World, policy};
use crate::Options;

const DEADLINE: Duration = Duration::from_mins(2);

struct Service {
    channel: Channel,
    tasks: Tasks,
    _directory: TempDir,
}

async fn serve(api: Api, role: Role, tasks: &Tasks) -> Channel {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    api.serve(listener, &Security::Plaintext, tasks).await.unwrap();
    connect(&address, role, &Security::Plaintext).unwrap()
}

fn from_kubernetes(namespace: &str, name: &str) -> Option<Metadata> {
    let (namespace, uid, origin) = (namespace.into(), name.into(), Origin::Kubernetes.into());
    let labels = default_node_selector();
    Some(Metadata { namespace, name: name.into(), uid, origin, labels, ..Metadata::default() })
}

fn held_policy(num_vfs: u32) -> NodePolicy {
    let spec = NodePolicySpec { rollout: "r".into(), ..policy("a", 0, "ens1f0", num_vfs).spec.0 };
    NodePolicy { metadata: from_kubernetes(DEFAULT_NAMESPACE, "a"), spec: Some(spec), status: None }
}

/// The first thing that `pick` finds in a watch.
async fn first<T, U>(mut watch: tonic::Streaming<T>, pick: impl Fn(T) -> Option<U>) -> U {
    let search = async {
        loop {
            if let Some(found) = pick(watch.message().await.unwrap().unwrap()) {
                return found;
            }
        }
    };
    tokio::time::timeout(DEADLINE, search).await.unwrap()
}

impl Service {
    async fn empty() -> Self {
        let (tasks, directory) = (Tasks::default(), TempDir::new().unwrap());
        let matches = Options::augment_args(clap::Command::new("test")).get_matches_from(["test"]);
        let context = Context {
            data_dir: directory.path().into(),
            store: rackwright_store::Store::open(directory.path(), &directory.path().join("key"))
                .await
                .unwrap(),
            security: Security::Plaintext,
            tasks: tasks.clone(),
        };
        let maintenance = serve(Api::default(), Role::Maintenance, &tasks).await;
        let api = crate::start(Options::from_arg_matches(&matches).unwrap(), context, maintenance);
        let channel = serve(api.await.unwrap(), Role::Network, &tasks).await;
        Self { channel, tasks, _directory: directory }
    }

    /// An empty store is sent a policy that is halfway: the node w4 has yet to get its eight
    /// virtual functions, and w8 has them.
    async fn restored() -> Self {
        let service = Self::empty().await;
        let channel = &service.channel;
        service.apply(held_policy(8)).await.unwrap();
        for count in [4, 8] {
            let mut world = World::new([policy("a", 0, "ens1f0", count)]);
            world.plan();
            let spec = Some(NodeSpec { recorded: world.node.status.0.layout, ..world.node.spec.0 });
            let node =
                Node { metadata: from_kubernetes("", &format!("w{count}")), spec, status: None };
            let request = ApplyNodeRequest { node: Some(node), validate_only: false };
            NodeServiceClient::new(channel.clone()).apply_node(request).await.unwrap();
        }
        let mut configs = OperatorConfigServiceClient::new(channel.clone());
        let metadata = from_kubernetes(DEFAULT_NAMESPACE, "default");
        let operator_config = Some(OperatorConfig { metadata, ..OperatorConfig::default() });
        let request = ApplyOperatorConfigRequest { operator_config, validate_only: false };
        configs.apply_operator_config(request).await.unwrap();
        let store_id =
            configs.get_settings(GetSettingsRequest {}).await.unwrap().into_inner().store_id;
        configs
            .report_sync(ReportSyncRequest { store_id, signing_keys: Vec::new() })
            .await
            .unwrap();
        service
    }

    async fn apply(&self, policy: NodePolicy) -> Result<()> {
        let mut policies = NodePolicyServiceClient::new(self.channel.clone());
        let request = ApplyNodePolicyRequest { node_policy: Some(policy), validate_only: false };
        policies.apply_node_policy(request).await.map(drop)
    }

    /// Waits until one node is held.
    async fn digest(&self) -> String {
        let mut policies = NodePolicyServiceClient::new(self.channel.clone());
        let watch = policies.watch_node_policies(WatchNodePoliciesRequest::default()).await;
        let is_planned = |it: &NodePolicyStatus| (it.held_nodes, it.configured_nics) == (1, 2);
        first(watch.unwrap().into_inner(), |it| it.node_policy?.status.filter(is_planned))
            .await
            .digest
    }

    async fn assign(&self, node: &str, digest: &str) -> Result<AssignmentState> {
        let mut assignments = AssignmentServiceClient::new(self.channel.clone());
        let policies = vec![Held { name: "a".into(), digest: digest.into() }];
        let assignment = Some(Assignment {
            metadata: Some(Metadata { name: node.into(), ..Metadata::default() }),
            spec: Some(AssignmentSpec { rollout: "r".into(), policies }),
            status: None,
        });
        assignments
            .apply_assignment(ApplyAssignmentRequest { assignment, validate_only: false })
            .await?;
        let request = WatchAssignmentsRequest { name: node.into(), ..Default::default() };
        let watch = assignments.watch_assignments(request).await?.into_inner();
        Ok(first(watch, |it| it.assignment?.status.filter(|it| it.observed_generation == 1))
            .await
            .state())
    }

    async fn preview(&self, policy: NodePolicy) -> PreviewLayoutsResponse {
        let request = PreviewLayoutsRequest { node_policies: vec![policy], nodes: Vec::new() };
        let reply = PreviewServiceClient::new(self.channel.clone()).preview_layouts(request).await;
        let mut chunks: Vec<_> = reply.unwrap().into_inner().try_collect().await.unwrap();
        assert_eq!(chunks.len(), 1);
        chunks.remove(0)
    }

    async fn stop(self) {
        self.tasks.stop();
        self.tasks.join().await.unwrap();
    }
}

#[tokio::test]
async fn assignments_are_checked_and_answered() {
    let service = Service::restored().await;
    let digest = service.digest().await;
    assert_eq!(service.assign("w4", "").await.unwrap_err().code(), Code::InvalidArgument);
    assert_eq!(service.assign("w4", "older").await.unwrap(), AssignmentState::Refused);
    assert_eq!(service.assign("w8", &digest).await.unwrap(), AssignmentState::Unspecified);
    assert_eq!(service.assign("unknown", &digest).await.unwrap(), AssignmentState::Done);
    service.stop().await;
}

#[tokio::test]
async fn a_preview_applies_the_admission_rules_and_stores_nothing() {
    let service = Service::restored().await;
    service.digest().await;
    let counts = |reply: PreviewLayoutsResponse| -> Vec<_> {
        let count = |NodeForecast { node, forecast }| {
            let forecast = forecast.unwrap();
            let count = forecast.differences.last().unwrap();
            format!("{node} for {}: {} -> {}", forecast.held_for, count.current, count.wanted)
        };
        reply.nodes.into_iter().map(count).collect()
    };
    let edited = service.preview(held_policy(16)).await;
    assert_eq!(counts(edited), ["w4 for r: 4 -> 16", "w8 for r: 8 -> 16"]);
    assert_eq!(counts(service.preview(held_policy(8)).await), ["w4 for r: 4 -> 8"]);
    assert_eq!(
        service.preview(held_policy(65)).await.problems,
        ["policy a: spec.num_vfs: ens1f0 of node w4 can have 64 virtual functions at most"]
    );
    service.stop().await;
}

#[tokio::test]
async fn a_policy_may_select_no_node_only_if_it_is_held_and_there_are_none() {
    let direct = |edit: fn(&mut NodePolicySpec)| {
        let mut spec = policy("b", 0, "ens1f1", 4).spec.0;
        (spec.rollout, spec.node_selector) = ("r".into(), [("fast".into(), "yes".into())].into());
        edit(&mut spec);
        let (namespace, name) = (DEFAULT_NAMESPACE.into(), "b".into());
        let metadata = Some(Metadata { namespace, name, ..Metadata::default() });
        NodePolicy { metadata, spec: Some(spec), status: None }
    };
    let refusal = async |service: &Service, policy: NodePolicy| {
        service.apply(policy).await.unwrap_err().message().to_owned()
    };
    let empty = Service::empty().await;
    assert!(refusal(&empty, direct(|it| it.rollout.clear())).await.contains("selects no node"));
    let misnamed = direct(|it| it.resource_name = "a b".into());
    assert!(refusal(&empty, misnamed).await.contains("resource_name"));
    assert_eq!(empty.preview(direct(|_| {})).await.problems, [""; 0]);
    empty.apply(direct(|_| {})).await.unwrap();
    empty.stop().await;

    let with_nodes = Service::restored().await;
    assert!(refusal(&with_nodes, direct(|_| {})).await.contains("selects no node"));
    with_nodes.stop().await;
}
