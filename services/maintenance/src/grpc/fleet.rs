//! `NodeService`, `ClusterService`, `ServerService` and `RestarterService`: what there is to maintain.

use std::sync::Arc;
use std::time::SystemTime;

use futures::{Stream, TryStreamExt};
use rackwright_mesh::status;
use rackwright_proto::maintenance::v1::cluster_service_server::ClusterService;
use rackwright_proto::maintenance::v1::node_service_server::NodeService;
use rackwright_proto::maintenance::v1::restarter_service_server::RestarterService;
use rackwright_proto::maintenance::v1::server_service_server::ServerService;
use rackwright_proto::maintenance::v1::*;
use rackwright_proto::meta::v1::Metadata;
use rackwright_store::api::{Kind, NoticeStream, Reader, Verbs, View};
use rackwright_store::{Error, Proto, resource_service};
use tokio_util::sync::CancellationToken;
use tonic::{Request, Response, Result};

use super::check_length;
use super::rules::require_no_namespace;
use crate::cluster::check_kubeconfig;
use crate::record::{ClusterRecord, NodeRecord, RestarterRecord, ServerRecord, WindowRecord};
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
        let orders = orders(&self.scheduler, &self.stop, WindowRecord::order);
        Ok(Response::new(Box::pin(orders.map_ok(|orders| WatchOrdersResponse { orders }))))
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

pub struct RestarterApi {
    pub verbs: Verbs<Restarters>,
    pub scheduler: Arc<Scheduler>,
    pub stop: CancellationToken,
}

resource_service! {
    impl RestarterService, for RestarterApi;
    fields: restarter, restarters;
    apply_restarter(ApplyRestarterRequest) -> ApplyRestarterResponse;
    delete_restarter(DeleteRestarterRequest) -> DeleteRestarterResponse;
    get_restarter(GetRestarterRequest) -> GetRestarterResponse;
    list_restarters(ListRestartersRequest) -> ListRestartersResponse;
    watch_restarters(WatchRestartersRequest) -> WatchRestartersStream<WatchRestartersResponse>;

    type WatchRestartsStream = NoticeStream<WatchRestartsResponse>;

    async fn watch_restarts(&self, _: Request<WatchRestartsRequest>) -> Result<Response<Self::WatchRestartsStream>> {
        let restarts = orders(&self.scheduler, &self.stop, WindowRecord::restart);
        Ok(Response::new(Box::pin(restarts.map_ok(|restarts| WatchRestartsResponse { restarts }))))
    }
}

pub struct Restarters;

impl View for Restarters {
    type Record = RestarterRecord;
    type Message = Restarter;

    fn view(&self, restarter: &RestarterRecord, _: Reader) -> Restarter {
        Restarter { metadata: None, spec: Some(restarter.spec.0.clone()) }
    }
}

impl Kind for Restarters {
    fn admit(
        &self,
        metadata: Metadata,
        sent: &Restarter,
        _: Option<&RestarterRecord>,
        _: SystemTime,
    ) -> Result<RestarterRecord> {
        require_no_namespace(&metadata)?;
        let spec = sent.spec.clone().unwrap_or_default();
        check_length("spec.restarted_id", &spec.restarted_id)?;
        Ok(RestarterRecord { metadata: Proto(metadata), spec: Proto(spec) })
    }

    fn same_spec(a: &RestarterRecord, b: &RestarterRecord) -> bool {
        a.spec == b.spec
    }
}

/// All that the windows order, once they are all known, and again whenever it changes.
fn orders<T: Clone + PartialEq>(
    scheduler: &Scheduler,
    stop: &CancellationToken,
    order_of: fn(&WindowRecord) -> Option<T>,
) -> impl Stream<Item = Result<Vec<T>>> + use<T> {
    let (windows, stop) = (scheduler.records.windows.clone(), stop.clone());
    let (mut synced, mut changes) = (scheduler.synced.subscribe(), windows.changes());
    async_stream::try_stream! {
        let complete = async { synced.wait_for(Option::is_some).await.is_ok() };
        stop.run_until_cancelled(complete).await.ok_or(Error::Closed)?;
        let mut sent = None;
        loop {
            let orders: Vec<_> = all(&windows).iter().filter_map(|window| order_of(&window.record)).collect();
            if sent.replace(orders.clone()).as_ref() != Some(&orders) {
                yield orders;
            }
            stop.run_until_cancelled(changes.changed()).await.and_then(Result::ok).ok_or(Error::Closed)?;
        }
    }
}
