//! One Node, with what its node state records, to the service.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::SystemTime;

use kube::{Resource, ResourceExt};
use rackwright_manifests::sriov::{SriovNetworkNodeState, node_to_proto};
use rackwright_proto::Named;
use rackwright_proto::meta::v1::Origin;
use rackwright_proto::network::v1::{Membership, Node, NodeStatus};
use rackwright_store::Key;

use super::lasting::Lasting;
use super::objects::{NodeObject, StateObject};
use super::{PLANNING_TIME, Session, state};
use crate::error::Result;
use crate::notices::Notices;
use crate::patch::delete_unchanged;
use crate::queue::{Next, Reconciler};
use crate::sriov::service::Sent;
use crate::verbs::withdraw;

pub struct Nodes(pub Arc<Session>);

#[derive(Default)]
pub struct Memory {
    sent: Sent,
    notices: Notices,
    state: state::Memory,
    /// The Node's labels, while it is unmanaged and has a node state.
    leaving: Lasting<Option<BTreeMap<String, String>>>,
}

impl Reconciler for Nodes {
    const KIND: &'static str = "SriovNetworkNodeState";
    type Memory = Memory;

    async fn reconcile(&self, key: &Key, memory: &mut Memory) -> Result<Next> {
        let session = &*self.0;
        let object = session.states.get(&session.link.key(&key.name));
        let Some(node) = session.nodes.get(key) else {
            return self.forget(key, object.as_deref()).await;
        };
        let state =
            object.as_deref().map(|it| memory.notices.read(&session.outbox, it)).transpose();
        let stored = self.send(key, &node, &state, memory).await;
        session.node_lane.unsent.conclude(key, &stored);
        let stored = stored?;
        let (Some(status), Some(owner)) = (&stored.status, session.owner()) else {
            return Ok(session.link.rest());
        };
        let leaver = object.as_deref().filter(|_| status.membership() == Membership::Unmanaged);
        let wait = memory.leaving.wait(leaver.map(|_| node.labels().clone()), PLANNING_TIME);
        let wait = match leaver {
            Some(object) if wait.is_none() => self.delete(object).await.map(|()| None)?,
            Some(_) => wait,
            None if status.membership() == Membership::Managed => {
                let writer = state::Writer { session, node: &node, status, owner };
                writer.write(state?, &mut memory.state, &mut memory.notices).await?
            }
            None => None,
        };
        Ok(wait.map_or_else(|| session.link.rest(), Next::After))
    }
}

impl Nodes {
    async fn send(
        &self,
        key: &Key,
        node: &NodeObject,
        state: &Result<Option<&SriovNetworkNodeState>>,
        memory: &mut Memory,
    ) -> Result<Arc<Node>> {
        let Session { link, outbox, node_lane, .. } = &*self.0;
        let held = node_lane.held.get(key);
        // A node state that cannot be read must not pass for one without NICs.
        if let (Err(_), Some(held)) = (state, &held) {
            return Ok(held.clone());
        }
        let same_node = held
            .as_deref()
            .filter(|it| it.metadata.as_ref().map(|it| &it.uid) == node.metadata.uid.as_ref());
        let known = same_node.and_then(|it| it.status.as_ref());
        let message = message(node, state.as_ref().ok().copied().flatten(), known);
        let reply = memory.sent.send(link, message, held).await;
        memory.notices.refusal::<NodeObject, _>(outbox, &node.metadata, reply)
    }

    async fn forget(&self, key: &Key, state: Option<&StateObject>) -> Result<Next> {
        let Session { link, node_lane, .. } = &*self.0;
        let (held, state) = (node_lane.held.get(key), state.filter(|_| self.0.owner().is_some()));
        if held.is_some() || state.is_some() {
            link.cluster.confirm_gone::<NodeObject>(key).await?;
        }
        withdraw(&link.service, held.as_deref()).await?;
        node_lane.unsent.remove(key);
        self.0.wake_plugin_files();
        if let Some(state) = state {
            self.delete(state).await?;
        }
        Ok(Next::Done)
    }

    async fn delete(&self, state: &StateObject) -> Result<()> {
        match state.meta().deletion_timestamp {
            Some(_) => Ok(()),
            None => delete_unchanged(&self.0.link.cluster, state).await,
        }
    }
}

/// Leaves out what the service, which has `known` of the node, would drop as its own echo.
pub fn message(
    node: &NodeObject,
    state: Option<&SriovNetworkNodeState>,
    known: Option<&NodeStatus>,
) -> Node {
    let mut message =
        node_to_proto(&node.metadata, &node.spec.provider_id, state, Origin::Kubernetes);
    // Tells a Node that was made anew from a late word of the old one.
    message.metadata_mut().create_time =
        node.creation_timestamp().map(|time| SystemTime::from(time.0).into());
    if let (Some(spec), Some(known)) = (&mut message.spec, known) {
        spec.reported.take_if(|_| known.has_agent);
        spec.recorded.take_if(|_| known.layout.is_some());
    }
    message
}
