//! `NodeService`, `ClusterService` and `ServerService`: what there is to maintain.

use std::sync::Arc;
use std::time::SystemTime;

use rackwright_mesh::status;
use rackwright_proto::maintenance::v1::cluster_service_server::ClusterService;
use rackwright_proto::maintenance::v1::node_service_server::NodeService;
use rackwright_proto::maintenance::v1::server_service_server::ServerService;
use rackwright_proto::maintenance::v1::*;
use rackwright_proto::meta::v1::Metadata;
use rackwright_store::api::{Kind, NoticeStream, Reader, Verbs, View};
use rackwright_store::{Error, Proto, resource_service};
use tokio_util::sync::CancellationToken;
use tonic::{Request, Response, Result};

use crate::cluster::check_kubeconfig;
use crate::records::{ClusterRecord, NodeRecord, ServerRecord};
use crate::scheduler::{Scheduler, all};

pub struct NodeApi {
    pub verbs: Verbs<Nodes>,
}

resource_service! {
    impl NodeService, for NodeApi;
    fields: node, nodes;
    apply_node(ApplyNodeRequest) -> ApplyNodeResponse;
    delete_node(DeleteNodeRequest) -> DeleteNodeResponse;
    get_node(GetNodeRequest) -> GetNodeResponse;
    list_nodes(ListNodesRequest) -> ListNodesResponse;
    watch_nodes(WatchNodesRequest) -> WatchNodesStream<WatchNodesResponse>;
}

pub struct Nodes;

impl View for Nodes {
    type Record = NodeRecord;
    type Message = Node;

    fn view(&self, node: &NodeRecord, _: Reader) -> Node {
        Node { metadata: None, spec: Some(node.spec.0.clone()) }
    }
}

impl Kind for Nodes {
    fn admit(
        &self,
        metadata: Metadata,
        sent: &Node,
        _: Option<&NodeRecord>,
        _: SystemTime,
    ) -> Result<NodeRecord> {
        Ok(NodeRecord {
            metadata: Proto(metadata),
            spec: Proto(sent.spec.clone().unwrap_or_default()),
        })
    }

    fn same_spec(a: &NodeRecord, b: &NodeRecord) -> bool {
        a.spec == b.spec
    }
}

pub struct ClusterApi {
    pub verbs: Verbs<Clusters>,
}

resource_service! {
    impl ClusterService, for ClusterApi;
    fields: cluster, clusters;
    apply_cluster(ApplyClusterRequest) -> ApplyClusterResponse;
    delete_cluster(DeleteClusterRequest) -> DeleteClusterResponse;
    get_cluster(GetClusterRequest) -> GetClusterResponse;
    list_clusters(ListClustersRequest) -> ListClustersResponse;
    watch_clusters(WatchClustersRequest) -> WatchClustersStream<WatchClustersResponse>;
}

pub struct Clusters;

impl View for Clusters {
    type Record = ClusterRecord;
    type Message = Cluster;

    fn view(&self, cluster: &ClusterRecord, _: Reader) -> Cluster {
        Cluster { metadata: None, spec: None, status: Some(cluster.status.0.clone()) }
    }
}

impl Kind for Clusters {
    fn admit(
        &self,
        mut metadata: Metadata,
        sent: &Cluster,
        current: Option<&ClusterRecord>,
        _: SystemTime,
    ) -> Result<ClusterRecord> {
        if metadata.namespace.contains('.') {
            return Err(status::invalid("metadata.namespace", "may not hold a dot"));
        }
        let spec = sent.spec.clone().unwrap_or_default();
        check_kubeconfig(&spec.kubeconfig)
            .map_err(|cause| status::invalid("spec.kubeconfig", cause))?;
        // Tools copy a Secret's values into its annotations.
        metadata.annotations.clear();
        Ok(ClusterRecord {
            metadata: Proto(metadata),
            spec: Proto(spec),
            ..current.cloned().unwrap_or_default()
        })
    }

    fn same_spec(a: &ClusterRecord, b: &ClusterRecord) -> bool {
        a.spec == b.spec
    }
}

pub struct ServerApi {
    pub verbs: Verbs<Servers>,
    pub scheduler: Arc<Scheduler>,
    pub stop: CancellationToken,
}

resource_service! {
    impl ServerService, for ServerApi;
    fields: server, servers;
    apply_server(ApplyServerRequest) -> ApplyServerResponse;
    delete_server(DeleteServerRequest) -> DeleteServerResponse;
    get_server(GetServerRequest) -> GetServerResponse;
    list_servers(ListServersRequest) -> ListServersResponse;
    watch_servers(WatchServersRequest) -> WatchServersStream<WatchServersResponse>;

    type WatchOrdersStream = NoticeStream<WatchOrdersResponse>;

    async fn watch_orders(&self, _: Request<WatchOrdersRequest>) -> Result<Response<Self::WatchOrdersStream>> {
        let (windows, stop) = (self.scheduler.records.windows.clone(), self.stop.clone());
        let (mut synced, mut changes) = (self.scheduler.synced.subscribe(), windows.changes());
        Ok(Response::new(Box::pin(async_stream::try_stream! {
            let complete = async { synced.wait_for(Option::is_some).await.is_ok() };
            stop.run_until_cancelled(complete).await.ok_or(Error::Closed)?;
            let mut sent = None;
            loop {
                let orders: Vec<_> = all(&windows).iter().filter_map(|window| window.record.order()).collect();
                if sent.replace(orders.clone()).as_ref() != Some(&orders) {
                    yield WatchOrdersResponse { orders };
                }
                stop.run_until_cancelled(changes.changed()).await.and_then(Result::ok).ok_or(Error::Closed)?;
            }
        })))
    }
}

pub struct Servers;

impl View for Servers {
    type Record = ServerRecord;
    type Message = Server;

    fn view(&self, server: &ServerRecord, _: Reader) -> Server {
        Server { metadata: None, spec: Some(server.spec.0.clone()) }
    }
}

impl Kind for Servers {
    fn admit(
        &self,
        metadata: Metadata,
        sent: &Server,
        current: Option<&ServerRecord>,
        _: SystemTime,
    ) -> Result<ServerRecord> {
        let spec = Proto(sent.spec.clone().unwrap_or_default());
        Ok(ServerRecord { metadata: Proto(metadata), spec, ..current.cloned().unwrap_or_default() })
    }

    fn same_spec(a: &ServerRecord, b: &ServerRecord) -> bool {
        a.spec == b.spec
    }
}
