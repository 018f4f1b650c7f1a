//! Storing what the watches see, and telling which clusters are in reach.
//!
//! One task does all of the writing. Whatever wakes it, it compares every record with every view.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use kube::Client;
use parking_lot::Mutex;
use rackwright_mesh::Tasks;
use rackwright_proto::maintenance::v1::ClusterStatus;
use rackwright_proto::meta::v1::Origin;
use rackwright_store::{Edit, Error, Key, Proto, Revision, Stored};
use tokio::sync::{Notify, watch};
use tokio::task::{AbortHandle, JoinSet};

use super::watch::{View, Watcher};
use super::{Reach, client};
use crate::record::{ClusterRecord, NodeRecord, Records};
use crate::schedule::HOME;
use crate::scheduler::all;

const NOT_LISTED: &str = "its nodes have not been listed yet";
/// A watch may fail for this long before anybody is told.
const PATIENCE: Duration = Duration::from_secs(5);
const LOOK_AGAIN: Duration = Duration::from_secs(1);
const BATCH: usize = 500;

pub type Nodes = BTreeMap<String, NodeRecord>;

pub struct Following {
    records: Records,
    home: Option<Client>,
    links: Mutex<BTreeMap<String, Link>>,
    reach: watch::Sender<Reach>,
    changed: Arc<Notify>,
}

struct Link {
    kubeconfig: Vec<u8>,
    client: Result<Client, String>,
    view: Arc<Mutex<View>>,
    watcher: Option<AbortHandle>,
}

impl Drop for Link {
    fn drop(&mut self) {
        self.watcher.iter().for_each(AbortHandle::abort);
    }
}

/// A write of a node, with the revision that it replaces.
pub enum Change {
    Put(Option<Revision>, Box<NodeRecord>),
    Remove(Key, Revision),
}

impl Following {
    pub fn start(home: Option<Client>, records: &Records, tasks: &Tasks) -> Arc<Self> {
        let at_home = if home.is_some() { Err(NOT_LISTED.into()) } else { Ok(()) };
        let this = Arc::new(Self {
            records: records.clone(),
            home,
            links: Mutex::default(),
            reach: watch::Sender::new(Reach::from([(HOME.into(), at_home)])),
            changed: Arc::default(),
        });
        let mut watchers = JoinSet::new();
        this.connect(&mut watchers);
        tasks.spawn_until_stopped("following the clusters", this.clone().run(watchers));
        this
    }

    pub fn home(&self) -> Option<&Client> {
        self.home.as_ref()
    }

    pub fn client(&self, cluster: &str) -> Option<Result<Client, String>> {
        self.links.lock().get(cluster).map(|link| link.client.clone())
    }

    pub fn reach(&self) -> watch::Receiver<Reach> {
        self.publish(None);
        self.reach.subscribe()
    }

    /// Adds the clusters that are too new for the task to have seen, lest they seem to have no nodes.
    fn publish(&self, found: Option<Reach>) {
        self.reach.send_if_modified(|reach| {
            let mut next = found.unwrap_or_else(|| reach.clone());
            for cluster in all(&self.records.clusters) {
                next.entry(name_of(&cluster.key)).or_insert_with(|| Err(NOT_LISTED.into()));
            }
            std::mem::replace(reach, next) != *reach
        });
    }

    async fn run(self: Arc<Self>, mut watchers: JoinSet<()>) {
        let (mut clusters, mut nodes) =
            (self.records.clusters.changes(), self.records.nodes.changes());
        loop {
            clusters.mark_unchanged();
            nodes.mark_unchanged();
            self.connect(&mut watchers);
            let unsettled = match self.store().await {
                Ok(unsettled) => unsettled,
                Err(Error::Conflict) => true,
                Err(error) => {
                    tracing::error!(%error, "cannot store the clusters' nodes");
                    let cause = || Err("its nodes cannot be stored".to_owned());
                    let mut reach = self.reach.borrow().clone();
                    reach.extend(self.links.lock().keys().map(|name| (name.clone(), cause())));
                    self.publish(Some(reach));
                    true
                }
            };
            tokio::select! {
                () = self.changed.notified() => {}
                Ok(()) = clusters.changed() => {}
                Ok(()) = nodes.changed() => {}
                () = tokio::time::sleep(LOOK_AGAIN), if unsettled => {}
                Some(ended) = watchers.join_next() => {
                    if let Some(panic) = ended.err().and_then(|error| error.try_into_panic().ok()) {
                        std::panic::resume_unwind(panic);
                    }
                }
            }
        }
    }

    /// Gives each cluster a link with its present kubeconfig, and drops all other links.
    fn connect(&self, watchers: &mut JoinSet<()>) {
        let others = all(&self.records.clusters);
        let others = others.iter().map(|it| (name_of(&it.key), &it.record.spec.kubeconfig[..]));
        let home = self.home.iter().map(|_| (HOME.to_owned(), &[][..]));
        let wanted: BTreeMap<_, _> = others.chain(home).collect();

        let mut links = self.links.lock();
        links.retain(|name, link| wanted.get(name) == Some(&&link.kubeconfig[..]));
        for (name, kubeconfig) in wanted {
            links.entry(name).or_insert_with_key(|name| {
                let home = self.home.clone().filter(|_| name == HOME);
                let client = home.map_or_else(|| client::for_other(kubeconfig), Ok);
                let view = Arc::new(Mutex::new(View::default()));
                let (cluster, changed) = (name.clone(), self.changed.clone());
                let watcher = match client.clone() {
                    Ok(client) => Some(
                        watchers
                            .spawn(Watcher { cluster, view: view.clone(), changed }.run(client)),
                    ),
                    Err(cause) => {
                        view.lock().fail(cause);
                        None
                    }
                };
                Link { kubeconfig: kubeconfig.into(), client, view, watcher }
            });
        }
    }

    /// Returns whether time alone may put a cluster out of reach.
    async fn store(&self) -> Result<bool, Error> {
        let (changes, reach, unsettled) = self.compare();
        let nodes = &self.records.nodes;
        let mut writes = changes.into_iter().map(|change| match change {
            Change::Put(revision, node) => nodes.put(Key::of(&node.metadata), revision, *node),
            Change::Remove(key, revision) => Ok(nodes.remove(key, revision)),
        });
        while writes.len() > 0 {
            let batch: Vec<_> = writes.by_ref().take(BATCH).collect::<Result<_, _>>()?;
            nodes.store().commit(batch).await?;
        }

        for (cluster, now) in &reach {
            match now {
                _ if self.reach.borrow().get(cluster) == Some(now) => {}
                Ok(()) => tracing::info!(cluster, "following the cluster's nodes"),
                Err(cause) => tracing::warn!(cluster, cause, "not following the cluster's nodes"),
            }
        }
        self.publish(Some(reach.clone()));
        for cluster in all(&self.records.clusters) {
            let Some(reach) = reach.get(&name_of(&cluster.key)) else { continue };
            let message = reach.clone().err().unwrap_or_default();
            let status = Proto(ClusterStatus { connected: reach.is_ok(), message });
            let edit = |current: Option<&ClusterRecord>| {
                // A kubeconfig that came meanwhile has not been tried.
                let current = current.filter(|it| it.spec == cluster.record.spec);
                let next =
                    |it: &ClusterRecord| ClusterRecord { status: status.clone(), ..it.clone() };
                Ok::<_, Error>(current.map(next).map_or(Edit::Keep, Edit::Put))
            };
            self.records.clusters.update(&cluster.key, edit).await?;
        }
        Ok(unsettled)
    }

    fn compare(&self) -> (Vec<Change>, Reach, bool) {
        let links = self.links.lock();
        let views: BTreeMap<_, _> =
            links.iter().map(|(name, link)| (name.as_str(), link.view.lock())).collect();
        let listed = views.iter().map(|(name, view)| (*name, view.nodes.as_ref())).collect();
        let listed = without_aliases(listed);

        let (mut reach, mut unsettled) = (Reach::from([(HOME.into(), Ok(()))]), false);
        for (name, view) in &views {
            let state = match (&view.trouble, listed.get(name).copied().flatten()) {
                (Some(trouble), Some(_)) if trouble.since.elapsed() < PATIENCE => {
                    unsettled = true;
                    Ok(())
                }
                (Some(trouble), _) => Err(trouble.cause.clone()),
                (None, Some(_)) => Ok(()),
                (None, None) if view.nodes.is_none() => Err(NOT_LISTED.into()),
                (None, None) => Err("the home cluster's nodes have not been listed yet".into()),
            };
            reach.insert((*name).into(), state);
        }
        (changes(&all(&self.records.nodes), &listed), reach, unsettled)
    }
}

/// Each cluster's nodes, or `None` where they are not known yet.
pub type Listed<'a> = BTreeMap<&'a str, Option<&'a Nodes>>;

/// A cluster that shares a node with the home cluster is the home cluster, and has no nodes of its own.
pub fn without_aliases(mut listed: Listed<'_>) -> Listed<'_> {
    static NO_NODES: Nodes = Nodes::new();
    let Some(home) = listed.get(HOME).copied() else { return listed };
    for (_, nodes) in listed.iter_mut().filter(|(name, _)| **name != HOME) {
        *nodes = home.zip(*nodes).map(|(home, own)| {
            let is_shared = |(name, node): (&String, &NodeRecord)| {
                home.get(name).is_some_and(|it| it.metadata.uid == node.metadata.uid)
            };
            if own.iter().any(is_shared) { &NO_NODES } else { own }
        });
    }
    listed
}

/// What makes the `stored` nodes match the `listed` ones. Direct nodes are left alone.
pub fn changes(stored: &[Arc<Stored<NodeRecord>>], listed: &Listed<'_>) -> Vec<Change> {
    let (mut changes, mut taken) = (Vec::new(), HashSet::new());
    for Stored { key, revision, record, .. } in stored.iter().map(|stored| &**stored) {
        taken.insert((key.namespace.as_str(), key.name.as_str()));
        let seen = match listed.get(key.namespace.as_str()) {
            _ if record.metadata.origin() != Origin::Kubernetes => continue,
            Some(None) => continue,
            Some(Some(nodes)) => nodes.get(&key.name),
            None => None,
        };
        match seen {
            Some(seen) if seen == record => {}
            Some(seen) => changes.push(Change::Put(Some(*revision), Box::new(seen.clone()))),
            None => changes.push(Change::Remove(key.clone(), *revision)),
        }
    }
    for (cluster, nodes) in listed {
        let new = nodes.iter().copied().flatten();
        let new = new.filter(|(name, _)| !taken.contains(&(*cluster, name.as_str())));
        changes.extend(new.map(|(_, node)| Change::Put(None, Box::new(node.clone()))));
    }
    changes
}

fn name_of(cluster: &Key) -> String {
    format!("{}.{}", cluster.namespace, cluster.name)
}
