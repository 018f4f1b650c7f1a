//! The verbs over the network service's nodes, which it keeps in no namespace.

use std::rc::Rc;

use futures::{FutureExt, StreamExt, TryStreamExt};
use rackwright_proto::meta::v1::Metadata;
use rackwright_proto::network::v1::{Membership, Node};
use rackwright_proto::{DEFAULT_NAMESPACE, maintenance};
use rackwright_store::Key;

use super::node_state::NodeState;
use crate::client::{Query, Server, lacks_service};
use crate::kinds::verbs::{Deletion, Reply, Service, WithDelete};
use crate::kinds::{Item, Notice, Notices, Verbs, downcast, metadata_of};

static MANAGED: Service<Node> = Service(|node| {
    let (metadata, status) = (metadata_of(&node).clone(), node.status?);
    if status.membership() == Membership::Unmanaged {
        return None;
    }
    Some(Rc::new(NodeState { metadata, status }))
});

/// Shows the managed nodes in the operator namespace, as Kubernetes does.
pub(super) struct NodeStates;

fn moved(item: Item, namespace: &str) -> Item {
    let Some(NodeState { metadata, status }) = downcast(&*item) else { return item };
    let metadata = Metadata { namespace: namespace.into(), ..metadata.clone() };
    Rc::new(NodeState { metadata, status: status.clone() })
}

/// The namespace to ask the service for. It has no node in any but the default one.
fn stored_namespace(asked: &str, operator: &str) -> String {
    match asked {
        _ if asked.is_empty() || asked == operator => DEFAULT_NAMESPACE.into(),
        DEFAULT_NAMESPACE => operator.into(),
        other => other.into(),
    }
}

impl Verbs for NodeStates {
    fn get(&self, server: &Server, key: &Key) -> Reply<'_, Option<Item>> {
        let (server, key) = (server.clone(), key.clone());
        async move {
            let home = server.operator_namespace().await?;
            let key = Key::new(&stored_namespace(&key.namespace, home), &key.name);
            Ok(MANAGED.get(&server, &key).await?.map(|item| moved(item, home)))
        }
        .boxed_local()
    }

    fn page(
        &self,
        server: &Server,
        query: &Query,
        token: String,
    ) -> Reply<'_, (Vec<Item>, String)> {
        let (server, query) = (server.clone(), query.clone());
        async move {
            let home = server.operator_namespace().await?;
            let query = Query { namespace: stored_namespace(&query.namespace, home), ..query };
            let (items, next) = MANAGED.page(&server, &query, token).await?;
            Ok((items.into_iter().map(|item| moved(item, home)).collect(), next))
        }
        .boxed_local()
    }

    fn watch(&self, server: &Server, query: &Query) -> Reply<'_, Notices> {
        let (server, query) = (server.clone(), query.clone());
        async move {
            let home = server.operator_namespace().await?.to_owned();
            let query = Query { namespace: stored_namespace(&query.namespace, &home), ..query };
            let notices =
                MANAGED.watch(&server, &query).await?.map_ok(move |notice| match notice {
                    Notice::Put(item) => Notice::Put(moved(item, &home)),
                    Notice::Removed(key) => Notice::Removed(Key::new(&home, &key.name)),
                    Notice::Synced => Notice::Synced,
                });
            Ok(notices.boxed_local())
        }
        .boxed_local()
    }

    fn delete(&self, server: &Server, key: &Key, forget: bool) -> Reply<'_, Option<bool>> {
        let (server, key) = (server.clone(), key.clone());
        async move {
            let namespace = stored_namespace(&key.namespace, server.operator_namespace().await?);
            MANAGED.delete(&server, &Key::new(&namespace, &key.name), forget).await
        }
        .boxed_local()
    }
}

/// The nodes that budgets count.
pub static NODES: WithDelete<Service<maintenance::v1::Node>> =
    WithDelete { from: Service(|node| Some(Rc::new(node))), delete };

/// Also takes the node from the network service, as applying one gives it to both.
fn delete(server: &Server, key: &Key, forget: bool) -> Deletion {
    let (counted, managed) =
        (NODES.from.delete(server, key, forget), MANAGED.delete(server, key, forget));
    async {
        let counted = match counted.await {
            Err(failure) if lacks_service(&failure) => return managed.await,
            reply => reply?,
        };
        match managed.await {
            Err(failure) if lacks_service(&failure) => Ok(counted),
            reply => Ok(counted.or(reply?)),
        }
    }
    .boxed_local()
}
