//! The clusters: following their nodes, and cordoning and draining them.
//!
//! ```text
//! watch    keeps one cluster's nodes in memory
//! follow   stores what the watches see, and tells which clusters are in reach
//! hold     whose a cordon, pause or annotation is, and how to change it
//! marks    finds a node's Machine and MachineConfigPool
//! pods     which pods go, block or stay; `drain` evicts them, and `blockers` only looks
//! ```

mod blockers;
mod drain;
mod follow;
mod hold;
mod marks;
mod pods;
#[cfg(test)]
mod tests;
mod watch;

use std::collections::{BTreeMap, HashMap};
use std::ops::Bound::Unbounded;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use futures::future::join_all;
use k8s_openapi::api::core::v1::Node;
use kube::{Api, Client};
use parking_lot::Mutex;
use rackwright_cluster::untrusted as client;
use rackwright_cluster::{Doing, Home, if_found};
use rackwright_mesh::Tasks;
use rackwright_proto::maintenance::v1::{Drain, DrainStatus, NodeName};
use rackwright_store::Key;
use tokio::sync::watch::Receiver;
use tokio::time::timeout;

pub use self::client::check_kubeconfig;
use self::drain::Round;
use self::follow::Following;
use crate::record::{Records, node_key};

/// A pass that takes longer is given up. The next goes on from whatever it got done.
const LONGEST_PASS: Duration = Duration::from_secs(30);

/// Each cluster by name, with why its nodes are not being followed, if they are not.
pub type Reach = BTreeMap<String, Result<(), String>>;

/// What one look at a node found.
pub struct Secured {
    pub drain: DrainStatus,
    /// Nothing is left to evict or wait for, and after that was seen, so was the cordon.
    pub clear: bool,
    pub boot_id: String,
}

#[derive(Clone)]
pub struct Clusters {
    records: Records,
    following: Arc<Following>,
    /// By node. Losing one costs no more than running kubectl drain again.
    rounds: Arc<Mutex<HashMap<Key, Round>>>,
}

impl Clusters {
    pub async fn start(home: Home, records: &Records, tasks: &Tasks) -> Result<Self> {
        let following = Following::start(home.connect().await?, records, tasks);
        Ok(Self { records: records.clone(), following, rounds: Arc::default() })
    }

    pub fn reach(&self) -> Receiver<Reach> {
        self.following.reach()
    }

    /// Marks the node, cordons it if asked, and evicts what it can. It does not wait for pods to go.
    pub async fn secure(
        &self,
        window_uid: &str,
        node: &NodeName,
        node_uid: &str,
        cordon: bool,
        drains: &[Drain],
    ) -> Result<Secured> {
        let key = node_key(node);
        let client = self.client(&key.namespace)?;
        let nodes = Api::<Node>::all(client.clone());
        let is_meant = |node: &Node| node.metadata.uid.as_deref() == Some(node_uid);
        bounded(async {
            let node = read_node(&nodes, &key.name, node_uid).await?;
            if let Some(home) = self.following.home() {
                marks::hold_machine(home, &key.namespace, &node, window_uid).await?;
            }
            marks::hold_pool(&client, &node, window_uid).await?;

            if cordon && !hold::is_cordoned(&node) {
                // Whatever came while the node was open must go too.
                self.rounds.lock().remove(&key);
                let patch = |node: &Node| hold::cordon(node, window_uid).filter(|_| is_meant(node));
                hold::amend(&nodes, node, patch).await.doing("cordon the node")?;
            }

            let round = self.rounds.lock().get(&key).cloned();
            let mut round = round
                .filter(|round| round.is_for(window_uid, drains))
                .unwrap_or_else(|| Round::new(window_uid, drains));
            let look = drain::look(&client, &key.name, cordon, &mut round).await?;
            self.rounds.lock().insert(key.clone(), round);
            let drain = look.evict(&client).await;

            let node = read_node(&nodes, &key.name, node_uid).await?;
            let clear = drain.remaining_pods == 0
                && drain.waiting_for_completion.is_empty()
                && (!cordon || hold::is_cordoned(&node));
            if clear {
                self.rounds.lock().remove(&key);
            }
            Ok(Secured { drain, clear, boot_id: watch::boot_id(&node) })
        })
        .await
    }

    pub async fn boot_id(&self, node: &NodeName, node_uid: &str) -> Result<String> {
        let key = node_key(node);
        let nodes = Api::all(self.client(&key.namespace)?);
        Ok(watch::boot_id(&bounded(read_node(&nodes, &key.name, node_uid)).await?))
    }

    /// Removes this window's cordon and marks. One that cannot be reached does not keep the others.
    pub async fn restore(&self, window_uid: &str, node: &NodeName) -> Result<()> {
        let key = node_key(node);
        self.rounds.lock().remove(&key);
        let machine = async {
            let Some(home) = self.following.home() else { return Ok(()) };
            marks::release_machines(home, &key.namespace, window_uid).await
        };
        let in_its_cluster = async {
            if self.has_lost_its_cluster(window_uid, &key.namespace) {
                return Ok(());
            }
            let client = self.client(&key.namespace)?;
            let nodes = Api::<Node>::all(client.clone());
            if let Some(node) = if_found(nodes.get(&key.name).await).doing("read the node")? {
                let patch = |node: &Node| hold::uncordon(node, window_uid);
                hold::amend(&nodes, node, patch).await.doing("lift the cordon")?;
            }
            marks::release_pools(&client, window_uid).await
        };
        let (in_its_cluster, machine) = tokio::join!(bounded(in_its_cluster), bounded(machine));
        in_its_cluster.and(machine)
    }

    /// What would stop each node's drain, or why that cannot be told.
    pub async fn blockers(&self, drains: Vec<(Key, Drain)>) -> HashMap<Key, Vec<String>> {
        let mut by_cluster = HashMap::<_, HashMap<_, _>>::new();
        for (node, drain) in drains {
            by_cluster.entry(node.namespace).or_default().insert(node.name, drain);
        }
        let looks = by_cluster.iter().map(|(cluster, drains)| async move {
            let look = async { blockers::find(&self.client(cluster)?, drains).await };
            let found = bounded(look).await.unwrap_or_else(|error| {
                let cause = vec![format!("its pods could not be checked: {error:#}")];
                drains.keys().map(|node| (node.clone(), cause.clone())).collect()
            });
            found.into_iter().map(|(node, why)| (Key::new(cluster, &node), why))
        });
        join_all(looks).await.into_iter().flatten().collect()
    }

    fn client(&self, cluster: &str) -> Result<Client> {
        match self.following.client(cluster) {
            Some(client) => client.map_err(|cause| anyhow!("cluster {cluster}: {cause}")),
            None => bail!("cluster {cluster} is not known"),
        }
    }

    /// After the loss of the store a window may be back before its cluster is, so an unknown
    /// cluster counts as deleted only once the scheduler has given up the window's node.
    fn has_lost_its_cluster(&self, window_uid: &str, cluster: &str) -> bool {
        let gone = self.records.windows.scan(Unbounded, 1, |window| {
            window.record.metadata.uid == window_uid && window.record.sight.gone
        });
        !gone.is_empty() && self.following.client(cluster).is_none()
    }
}

async fn read_node(nodes: &Api<Node>, name: &str, uid: &str) -> Result<Node> {
    let node = if_found(nodes.get(name).await).doing("read the node")?;
    let node = node.context("the node was deleted")?;
    let is_meant = node.metadata.uid.as_deref() == Some(uid);
    ensure!(is_meant, "the node was replaced by another of the same name");
    Ok(node)
}

async fn bounded<T>(pass: impl Future<Output = Result<T>>) -> Result<T> {
    timeout(LONGEST_PASS, pass).await.map_err(|_| anyhow!(client::NO_ANSWER))?
}

/// The namespace and name of a cluster other than the home cluster.
fn parts_of(cluster: &str) -> Option<(&str, &str)> {
    cluster.split_once('.')
}
