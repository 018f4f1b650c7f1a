//! `NodeService`.

use std::sync::Arc;
use std::time::SystemTime;

use rackwright_mesh::{Caller, Role, status};
use rackwright_proto::meta::v1::Metadata;
use rackwright_proto::network::v1::node_service_server::NodeService;
use rackwright_proto::network::v1::*;
use rackwright_proto::{DEFAULT_NAMESPACE, Named};
use rackwright_store::api::{Kind, Reader, Verbs, View};
use rackwright_store::{Key, Proto, resource_service};
use tonic::{Request, Response, Result};

use crate::State;
use crate::enrolment::Enrolment;
use crate::record::NodeRecord;

pub struct NodeApi {
    pub verbs: Verbs<Nodes>,
    pub state: Arc<State>,
}

resource_service! {
    impl NodeService, for NodeApi;
    fields: node, nodes;
    apply_node(ApplyNodeRequest) -> ApplyNodeResponse;
    delete_node(DeleteNodeRequest) -> DeleteNodeResponse;
    get_node(GetNodeRequest) -> GetNodeResponse;
    list_nodes(ListNodesRequest) -> ListNodesResponse;
    watch_nodes(WatchNodesRequest) -> WatchNodesStream<WatchNodesResponse>;

    async fn issue_node_token(&self, request: Request<IssueNodeTokenRequest>) -> Result<Response<IssueNodeTokenResponse>> {
        let (caller, name) = (Caller::of(&request), request.into_inner().name);
        caller.require(Role::Admin)?;
        let key = Key::new("", &name);
        if self.state.nodes.get(&key).is_none() {
            let metadata = Some(Metadata { name, ..Metadata::default() });
            self.verbs.apply(caller, Node { metadata, ..Node::default() }, false).await?;
        }
        let (invitation, token) = Enrolment::invite(SystemTime::now());
        let keep = |node: &mut NodeRecord| {
            node.enrolment = Some(invitation.clone());
            Ok(())
        };
        self.verbs.edit(&key, keep).await?;
        self.state.agents.disconnect(&key);
        Ok(Response::new(IssueNodeTokenResponse { token }))
    }
}

pub struct Nodes(pub Arc<State>);

impl View for Nodes {
    type Record = NodeRecord;
    type Message = Node;

    fn view(&self, node: &NodeRecord, _: Reader) -> Node {
        let of_agent = node.report.as_deref().map(|report| NodeNics {
            interfaces: report.interfaces.clone(),
            bridges: report.bridges.clone(),
            sync_state: node.sync_state().into(),
            sync_error: if node.sync_state() == SyncState::Failed {
                report.message.clone()
            } else {
                String::new()
            },
        });
        let (has_agent, nics) =
            (of_agent.is_some(), of_agent.or_else(|| node.spec.reported.clone()));
        let spec = NodeSpec { provider_id: node.spec.provider_id.clone(), ..NodeSpec::default() };
        Node {
            metadata: None,
            spec: Some(spec),
            status: Some(NodeStatus { has_agent, nics, ..node.status.0.clone() }),
        }
    }
}

impl Kind for Nodes {
    fn complete(sent: &mut Node) -> Result<()> {
        let metadata = sent.metadata_mut();
        metadata.annotations.clear();
        if !matches!(metadata.namespace.as_str(), "" | DEFAULT_NAMESPACE) {
            return Err(status::invalid(
                "metadata.namespace",
                "must be empty, since nodes have none",
            ));
        }
        Ok(())
    }

    /// What only echoes this service's own output is dropped, so that it costs no write.
    fn admit(
        &self,
        metadata: Metadata,
        sent: &Node,
        current: Option<&NodeRecord>,
        _: SystemTime,
    ) -> Result<NodeRecord> {
        let mut node =
            NodeRecord { metadata: Proto(metadata), ..current.cloned().unwrap_or_default() };
        node.came_before_sync |=
            current.is_none() && node.is_from_kubernetes() && !*self.0.synced.borrow();
        let NodeSpec { provider_id, reported, recorded } = sent.spec.clone().unwrap_or_default();
        let reported = reported.filter(|_| node.report.is_none());
        let recorded = recorded.filter(|_| node.status.layout.is_none());
        node.spec = Proto(NodeSpec { provider_id, reported, recorded });
        Ok(node)
    }

    fn same_spec(a: &NodeRecord, b: &NodeRecord) -> bool {
        a.spec == b.spec
    }
}
