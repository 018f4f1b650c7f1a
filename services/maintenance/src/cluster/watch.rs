//! Keeping one cluster's nodes in memory.
//!
//! kube's own watcher tells neither when a quiet watch has recovered nor when a server hangs.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{Result, anyhow};
use futures::StreamExt;
use k8s_openapi::api::core::v1::Node;
use kube::api::{ListParams, WatchEvent, WatchParams};
use kube::{Api, Client, ResourceExt};
use parking_lot::Mutex;
use rackwright_cluster::Doing;
use rackwright_proto::maintenance::v1::{NodeSpec, Readiness};
use rackwright_proto::meta::v1::{Metadata, Origin};
use rackwright_store::{Backoff, Proto};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout};

use super::client::NO_ANSWER;
use super::{bounded, hold};
use crate::record::NodeRecord;

const PAGE: u32 = 500;
/// The server ends each watch after this, which shows that it is still there.
const WATCH_SECONDS: u32 = 10;
const LONGEST_SILENCE: Duration = Duration::from_secs(WATCH_SECONDS as u64 + 5);
/// A refused watch opens like any other, and then fails at once.
const PROVEN_AFTER: Duration = Duration::from_secs(1);
const RETRIES: Backoff =
    Backoff { first: Duration::from_millis(500), longest: Duration::from_secs(10) };

#[derive(Default)]
pub struct View {
    /// By name. `None` until the first complete list.
    pub nodes: Option<BTreeMap<String, NodeRecord>>,
    pub trouble: Option<Trouble>,
}

pub struct Trouble {
    pub since: Instant,
    pub cause: String,
    failures: u32,
}

impl View {
    /// Returns how many failures there have been in a row.
    pub fn fail(&mut self, cause: String) -> u32 {
        let (since, before) =
            self.trouble.take().map_or((Instant::now(), 0), |it| (it.since, it.failures));
        self.trouble.insert(Trouble { since, cause, failures: before.saturating_add(1) }).failures
    }
}

pub struct Watcher {
    pub cluster: String,
    pub view: Arc<Mutex<View>>,
    pub changed: Arc<Notify>,
}

impl Watcher {
    pub async fn run(self, client: Client) {
        let api = Api::all(client);
        loop {
            let Err(error) = self.list_and_watch(&api).await;
            let failures = self.view.lock().fail(error.to_string());
            self.changed.notify_one();
            sleep(RETRIES.pause(failures, uuid::Uuid::new_v4().as_u128() as u16)).await;
        }
    }

    async fn list_and_watch(&self, api: &Api<Node>) -> Result<Infallible> {
        let mut version = self.list(api).await?;
        loop {
            let began = Instant::now();
            self.watch(api, &mut version).await?;
            // A proxy that cuts watches short must not make this spin.
            tokio::time::sleep_until(began + PROVEN_AFTER).await;
        }
    }

    /// Returns the version to watch from.
    async fn list(&self, api: &Api<Node>) -> Result<String> {
        let (mut nodes, mut query) = (BTreeMap::new(), ListParams::default().limit(PAGE));
        loop {
            let page = bounded(async { api.list(&query).await.doing("list nodes") }).await?;
            nodes.extend(page.iter().map(|node| (node.name_any(), record(&self.cluster, node))));
            query.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if query.continue_token.is_none() {
                self.view.lock().nodes = Some(nodes);
                self.changed.notify_one();
                return Ok(page.metadata.resource_version.unwrap_or_default());
            }
        }
    }

    async fn watch(&self, api: &Api<Node>, version: &mut String) -> Result<()> {
        let (query, from) = (WatchParams::default().timeout(WATCH_SECONDS), version.clone());
        let opened = timeout(LONGEST_SILENCE, api.watch(&query, &from)).await;
        let mut events = pin!(opened.map_err(|_| anyhow!(NO_ANSWER))?.doing("watch nodes")?);
        let mut proof = Some(Instant::now() + PROVEN_AFTER);
        loop {
            let deadline = proof.unwrap_or_else(|| Instant::now() + LONGEST_SILENCE);
            let event = tokio::time::timeout_at(deadline, events.next()).await;
            if proof.take_if(|time| Instant::now() >= *time).is_some() {
                if self.view.lock().trouble.take().is_some() {
                    self.changed.notify_one();
                }
                if event.is_err() {
                    continue;
                }
            }
            let Some(event) = event.map_err(|_| anyhow!(NO_ANSWER))? else { return Ok(()) };
            *version = match event.doing("watch nodes")? {
                WatchEvent::Added(node) | WatchEvent::Modified(node) => {
                    self.take(&node, Some(record(&self.cluster, &node)))
                }
                WatchEvent::Deleted(node) => self.take(&node, None),
                WatchEvent::Bookmark(bookmark) => bookmark.metadata.resource_version,
                WatchEvent::Error(status) => {
                    return Err(kube::Error::Api(status)).doing("watch nodes");
                }
            };
        }
    }

    /// Returns the node's version. A heartbeat changes no record, and so wakes nobody.
    fn take(&self, node: &Node, record: Option<NodeRecord>) -> String {
        let (mut view, name) = (self.view.lock(), node.name_any());
        let nodes = view.nodes.get_or_insert_default();
        if nodes.get(&name) != record.as_ref() {
            match record {
                Some(record) => nodes.insert(name, record),
                None => nodes.remove(&name),
            };
            self.changed.notify_one();
        }
        node.resource_version().unwrap_or_default()
    }
}

pub fn record(cluster: &str, node: &Node) -> NodeRecord {
    let conditions = node.status.iter().flat_map(|status| status.conditions.iter().flatten());
    let ready = conditions.into_iter().find(|condition| condition.type_ == "Ready");
    let readiness = match ready.map(|condition| condition.status.as_str()) {
        Some("True") => Readiness::Ready,
        Some("False") => Readiness::NotReady,
        _ => Readiness::Unspecified,
    };
    NodeRecord {
        metadata: Proto(Metadata {
            namespace: cluster.into(),
            name: node.name_any(),
            uid: node.uid().unwrap_or_default(),
            origin: Origin::Kubernetes.into(),
            labels: node.labels().clone().into_iter().collect(),
            create_time: node.creation_timestamp().map(|time| SystemTime::from(time.0).into()),
            ..Metadata::default()
        }),
        spec: Proto(NodeSpec {
            readiness: readiness.into(),
            unschedulable: hold::is_cordoned(node),
            cordoned_by: hold::cordoned_by(node).unwrap_or_default().into(),
            provider_id: node
                .spec
                .as_ref()
                .and_then(|it| it.provider_id.clone())
                .unwrap_or_default(),
            boot_id: boot_id(node),
        }),
    }
}

pub fn boot_id(node: &Node) -> String {
    let info = node.status.as_ref().and_then(|status| status.node_info.as_ref());
    info.map(|info| info.boot_id.clone()).unwrap_or_default()
}
