//! The Machines that Cluster API is removing. Nobody asks first, so each is a claim that is granted
//! already. Cluster API drains the node itself.

mod machine;
#[cfg(test)]
mod tests;
mod watch;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::Node;
use kube::api::ObjectMeta;
use parking_lot::Mutex;
use rackwright_store::Key;
use tokio::sync::SetOnce;
use tokio::time::timeout;

use super::Session;
use super::claims::Requester;
use super::plan::key_of;
use crate::error::Result;
use crate::queue::{Next, Queue, Reconciler};
use crate::session::Unsent;
use machine::Removal;
pub use machine::machine_of_owner;

/// How long the sync waits for a list that fails. A broken Cluster API must not stop all maintenance.
const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct Removals {
    pub queue: Queue,
    unsent: Unsent,
    /// `None` until the Machines have been listed, or are known not to be installed.
    under_way: Mutex<Option<HashMap<Key, Removal>>>,
    /// Set once there is no first list to wait for.
    settled: SetOnce<()>,
}

impl Removals {
    /// `held` are the Machines that the service has claims of.
    pub async fn send_all(&self, mut held: Vec<Key>) {
        let _ = timeout(PATIENCE, self.settled.wait()).await;
        held.extend(self.under_way.lock().iter().flat_map(HashMap::keys).cloned());
        self.unsent.fill(&self.queue, held);
        let complain = |key: &Key| {
            tracing::warn!(
                "nothing new is approved until the removal of Machine {key} can be sent"
            );
        };
        self.unsent.emptied_or(complain).await;
    }

    fn settle(&self) {
        let _ = self.settled.set(());
    }

    fn replace(&self, listed: HashMap<Key, Removal>) {
        let mut keys: Vec<_> = listed.keys().cloned().collect();
        keys.extend(self.under_way.lock().replace(listed).into_iter().flat_map(HashMap::into_keys));
        keys.into_iter().for_each(|key| self.queue.wake(key));
        self.settle();
    }

    fn note(&self, key: Key, removal: Option<Removal>) {
        let mut under_way = self.under_way.lock();
        let under_way = under_way.get_or_insert_default();
        let earlier = match removal.clone() {
            Some(removal) => under_way.insert(key.clone(), removal),
            None => under_way.remove(&key),
        };
        if earlier != removal {
            self.queue.wake(key);
        }
    }
}

pub struct Machines(pub Arc<Session>);

impl Reconciler for Machines {
    const KIND: &'static str = "Machine";
    type Memory = ();

    async fn reconcile(&self, key: &Key, (): &mut ()) -> Result<Next> {
        let next = self.send(key).await;
        self.0.removals.unsent.conclude(key, &next);
        next
    }
}

impl Machines {
    async fn send(&self, key: &Key) -> Result<Next> {
        let (session, requester) = (&*self.0, Requester::Machine(key.clone()));
        if !session.cluster.serves(key) {
            return Ok(Next::Done);
        }
        let known = session.removals.under_way.lock().as_ref().map(|all| all.get(key).cloned());
        // A Machine that cannot be read is not gone, so its claim stays.
        let Some(removal) = known else { return Ok(session.rest()) };
        let Some(removal) = removal else {
            return session.release_all_but(&requester, None).await.map(|()| Next::Done);
        };
        let wanted = removal.claim(key, self.home_node(removal.node_name()).await?.as_ref());
        let held = session.held_claim(&wanted).await?;
        // One that has ended is kept, or a slot that somebody released would be taken again.
        let claim = session.file(wanted, held.as_ref()).await?;
        session.release_all_but(&requester, Some(&key_of(&claim))).await?;
        Ok(session.rest())
    }

    /// Read live, since the cache of nodes drops their annotations.
    async fn home_node(&self, name: &str) -> Result<Option<ObjectMeta>> {
        let node = self.0.cluster.served::<Node>().get_metadata_opt(name).await?;
        Ok(node.map(|node| node.metadata))
    }
}
