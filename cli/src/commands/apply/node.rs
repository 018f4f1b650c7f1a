//! What `rackwright apply` sends for a Node and its SriovNetworkNodeState.

use std::collections::BTreeMap;

use rackwright_manifests::sriov::{Object, SriovNetworkNodeState, nics_to_proto, objects};
use rackwright_manifests::{Document, kubernetes};
use rackwright_proto::maintenance::v1 as maintenance;
use rackwright_proto::meta::v1::{Effect, Metadata};
use rackwright_proto::network::v1::{ApplyNodeRequest, GetNodeRequest, Node, NodeSpec};
use rackwright_store::Key;
use tonic::Status;

use super::outcome::{Outcome, line};
use crate::client::{Server, found, lacks_service};
use crate::kinds::{NODE, NODE_STATE};

/// One record of the network service. The half that is not given stays as stored.
#[derive(Default)]
pub struct DirectNode<'a> {
    node: Option<&'a kubernetes::Node>,
    state: Option<&'a SriovNetworkNodeState>,
}

impl<'a> DirectNode<'a> {
    pub fn among(documents: &'a [Document]) -> impl Iterator<Item = (&'a Document, Self)> {
        let mut all = BTreeMap::new();
        for (document, object) in objects(documents) {
            let (entry, blank) = (all.entry(&document.object.name), (document, Self::default()));
            match object {
                Object::Node(node) => entry.or_insert(blank).1.node = Some(node),
                Object::NodeState(state) => entry.or_insert(blank).1.state = Some(state),
                _ => {}
            }
        }
        all.into_values()
    }

    /// A Node goes to whichever of its two services the server runs.
    pub async fn send(
        &self,
        server: &Server,
        name: &str,
        validate_only: bool,
    ) -> Result<Outcome, Status> {
        let key = Key::new("", name);
        let managed = self.send_to_network(server, name, validate_only).await;
        let Some(node) = self.node else {
            return Ok(Outcome::of(NODE_STATE.reference(&key), managed?.state));
        };
        let lacking = |service| {
            vec![format!("this server lacks a service; apply it to the {service} service too")]
        };
        let managed = match managed {
            Err(failure) if lacks_service(&failure) && self.state.is_none() => {
                let effect = send_to_maintenance(server, name, node, validate_only).await;
                let outcome = Outcome::of(NODE.reference(&key), effect?);
                return Ok(Outcome { warnings: lacking("network"), ..outcome });
            }
            reply => reply?,
        };
        let (node_effect, warnings) =
            match send_to_maintenance(server, name, node, validate_only).await {
                Err(failure) if lacks_service(&failure) => (managed.node, lacking("maintenance")),
                reply => (joint(reply?, managed.node), Vec::new()),
            };
        let mut lines = vec![line(NODE.reference(&key), node_effect)];
        lines.extend(self.state.map(|_| line(NODE_STATE.reference(&key), managed.state)));
        Ok(Outcome { effect: joint(node_effect, managed.state), lines, warnings })
    }

    async fn send_to_network(
        &self,
        server: &Server,
        name: &str,
        validate_only: bool,
    ) -> Result<Effects, Status> {
        let mut client = server.network_nodes();
        let request = GetNodeRequest { namespace: String::new(), name: name.into() };
        let stored = found(client.get_node(request).await)?.and_then(|it| it.into_inner().node);
        let is_new = stored.is_none();
        let Node { metadata, spec, status } = stored.unwrap_or_default();
        let status = status.unwrap_or_default();

        let old = (metadata.unwrap_or_default().labels, spec.unwrap_or_default().provider_id);
        let new = self.node.map_or_else(
            || old.clone(),
            |node| (node.metadata.labels.clone().unwrap_or_default(), node.provider_id().into()),
        );
        let before = status.nics.filter(|_| !status.has_agent);
        let given = self.state.and_then(|state| state.status.as_ref()).map(nics_to_proto);
        let reported = given.filter(|_| !status.has_agent).or_else(|| before.clone());
        let effect = |is_same| match is_same {
            _ if is_new => Effect::Created,
            true => Effect::Unchanged,
            false => Effect::Updated,
        };
        let effects = Effects { node: effect(new == old), state: effect(reported == before) };

        let (labels, provider_id) = new;
        let node = Node {
            metadata: Some(Metadata { name: name.into(), labels, ..Metadata::default() }),
            spec: Some(NodeSpec { provider_id, reported, recorded: None }),
            status: None,
        };
        client.apply_node(ApplyNodeRequest { node: Some(node), validate_only }).await?;
        Ok(effects)
    }
}

struct Effects {
    node: Effect,
    state: Effect,
}

fn joint(one: Effect, other: Effect) -> Effect {
    if one == other { one } else { Effect::Updated }
}

/// Nothing watches a direct node, so it is ready unless somebody has said otherwise over gRPC.
async fn send_to_maintenance(
    server: &Server,
    name: &str,
    node: &kubernetes::Node,
    validate_only: bool,
) -> Result<Effect, Status> {
    use maintenance::{ApplyNodeRequest, GetNodeRequest, Node, NodeSpec, Readiness};

    let request = GetNodeRequest { namespace: String::new(), name: name.into() };
    let stored = found(server.nodes().get_node(request).await)?;
    let ready = || NodeSpec { readiness: Readiness::Ready.into(), ..NodeSpec::default() };
    let spec = stored.and_then(|reply| reply.into_inner().node?.spec).unwrap_or_else(ready);
    let labels = node.metadata.labels.clone().unwrap_or_default();
    let node = Some(Node {
        metadata: Some(Metadata { name: name.into(), labels, ..Metadata::default() }),
        spec: Some(NodeSpec { provider_id: node.provider_id().into(), ..spec }),
    });
    Ok(server
        .nodes()
        .apply_node(ApplyNodeRequest { node, validate_only })
        .await?
        .get_ref()
        .effect())
}
