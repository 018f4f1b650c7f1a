//! What runs on each provisioned server: the node agent, and a stand-in for the kubelet.

use anyhow::Result;
use rackwright_mesh::{Role, Tasks};
use rackwright_proto::maintenance::v1::{ApplyNodeRequest, GetNodeRequest, Readiness};
use rackwright_proto::network::v1::{GetSettingsRequest, IssueNodeTokenRequest};
use rackwright_sim::{Node, NodeOptions};

use super::fleet::Fleet;
use crate::client::{Server, found};

/// The nodes must have been applied.
pub async fn join(server: &Server, fleet: &Fleet, tasks: &Tasks) -> Result<Vec<Node>> {
    let explain = |failure| server.explain(Role::Network, failure);
    let settings = server.operator_configs().get_settings(GetSettingsRequest {}).await;
    let settings = settings.map_err(explain)?.into_inner();
    let mut nodes = Vec::new();
    for host in fleet.bmcs.hosts() {
        let request = IssueNodeTokenRequest { name: host.name() };
        let issued = server.network_nodes().issue_node_token(request).await.map_err(explain)?;
        let node = host.run_node_agent(NodeOptions {
            url: settings.agent_url.clone(),
            name: None,
            ca_pem: Some(settings.ca_pem.clone()),
            token: Some(issued.into_inner().token),
        })?;
        let kubelet = report_boots(server.clone(), node.clone());
        let kubelet = tasks.stop_token().run_until_cancelled_owned(kubelet);
        tasks.spawn("a simulated kubelet", async { kubelet.await.unwrap_or(Ok(())) });
        nodes.push(node);
    }
    Ok(nodes)
}

/// With no cluster, nothing else tells maintenance that a node is down, or has come back.
async fn report_boots(server: Server, node: Node) -> Result<()> {
    loop {
        let uptime = node.server().up().await;
        report(&server, node.name(), Readiness::Ready, &uptime.boot_id).await?;
        uptime.ended().await;
        report(&server, node.name(), Readiness::NotReady, &uptime.boot_id).await?;
    }
}

/// A node that the user has deleted stays so.
async fn report(server: &Server, name: &str, readiness: Readiness, boot_id: &str) -> Result<()> {
    let explain = |failure| server.explain(Role::Maintenance, failure);
    let request = GetNodeRequest { namespace: String::new(), name: name.into() };
    let stored = found(server.nodes().get_node(request).await).map_err(explain)?;
    let Some(mut node) = stored.and_then(|reply| reply.into_inner().node) else { return Ok(()) };
    let spec = node.spec.get_or_insert_default();
    (spec.readiness, spec.boot_id) = (readiness.into(), boot_id.into());
    let request = ApplyNodeRequest { node: Some(node), validate_only: false };
    server.nodes().apply_node(request).await.map(drop).map_err(explain)
}
