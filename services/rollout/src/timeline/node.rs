//! What the network and chart services tell of a host's node.

use rackwright_proto::DEFAULT_NAMESPACE;
use rackwright_proto::maintenance::v1::NodeName;
use tonic::{Code, Result};

use super::{Story, found};
use crate::Peers;

/// Both services know only the nodes of the cluster that Rackwright runs in.
fn own_node(node: Option<&NodeName>) -> Option<&String> {
    node.filter(|it| ["", DEFAULT_NAMESPACE].contains(&&*it.cluster)).map(|it| &it.name)
}

pub(super) async fn network(peers: &Peers, node: Option<&NodeName>) -> Result<Story> {
    use rackwright_proto::network::v1::assignment_service_client::AssignmentServiceClient;
    use rackwright_proto::network::v1::node_service_client::NodeServiceClient;
    use rackwright_proto::network::v1::{Assignment, GetAssignmentRequest, GetNodeRequest};

    let mut story = Story::default();
    let Some(name) = own_node(node) else { return Ok(story) };

    let request = GetNodeRequest { namespace: String::new(), name: name.clone() };
    let reply = NodeServiceClient::new(peers.network.clone()).get_node(request).await;
    let status = found(reply)?.and_then(|it| it.node?.status).unwrap_or_default();
    story.waits(None, "Pending", status.activity);
    story.waits(None, "Failed", status.nics.unwrap_or_default().sync_error);

    let request = GetAssignmentRequest { namespace: String::new(), name: name.clone() };
    let reply = AssignmentServiceClient::new(peers.network.clone()).get_assignment(request).await;
    if let Some(Assignment { metadata, spec, status }) = found(reply)?.and_then(|it| it.assignment)
    {
        let since = metadata.and_then(|it| it.create_time);
        story.assigned(since, &spec.unwrap_or_default().rollout, status.unwrap_or_default());
    }
    Ok(story)
}

pub(super) async fn chart(peers: &Peers, node: Option<&NodeName>) -> Result<Story> {
    use rackwright_proto::chart::v1::assignment_service_client::AssignmentServiceClient;
    use rackwright_proto::chart::v1::{Assignment, GetAssignmentRequest};

    let mut story = Story::default();
    let Some(name) = own_node(node) else { return Ok(story) };

    let request = GetAssignmentRequest { namespace: String::new(), name: name.clone() };
    let reply = AssignmentServiceClient::new(peers.chart.clone()).get_assignment(request).await;
    // Without a cluster there is no chart service.
    if reply.as_ref().is_err_and(|failure| failure.code() == Code::Unimplemented) {
        return Ok(story);
    }
    if let Some(Assignment { metadata, spec, status }) = found(reply)?.and_then(|it| it.assignment)
    {
        let since = metadata.and_then(|it| it.create_time);
        story.assigned(since, &spec.unwrap_or_default().rollout, status.unwrap_or_default());
    }
    Ok(story)
}
