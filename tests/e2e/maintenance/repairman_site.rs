//! A cluster of idle nodes.

use std::collections::BTreeMap;
use std::fs;
use std::sync::Arc;

use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use k8s_openapi::api::core::v1::Event;
use kube::api::{ListParams, Patch, WatchEvent, WatchParams};
use kube::{Api, Client, ResourceExt};
use rackwright_manifests::repairman::{MaintenanceRequest, RequestState};
use serde_json::{Value, json};

use super::fleet::{create, get, node};
use crate::support::{Cluster, Mesh, Part, eventually, in_time};

pub struct Site {
    pub mesh: Mesh,
    pub cluster: Arc<Cluster>,
    client: Client,
}

impl Site {
    /// The nodes are n0, n1 and so on.
    pub async fn start(cluster: Arc<Cluster>, nodes: usize) -> Self {
        create(&cluster, &Vec::from_iter((0..nodes).map(|index| node(&format!("n{index}"))))).await;
        let mesh = Mesh::builder()
            .separate()
            .tls()
            .cluster(&cluster)
            .flags(Part::Gateway, ["--lease-duration", "5s"]);
        Self { mesh: mesh.start().await, client: cluster.client().await, cluster }
    }

    pub async fn kubectl(&self, line: &str) {
        self.cluster.kubectl(line).succeeds().await;
    }

    /// Returns once the service has it.
    pub async fn limit(&self, percent: u32, nodes: u32) {
        create(&self.cluster, &[repairman("MaintenanceLimit", "node", json!({"limit": percent}))])
            .await;
        self.until("maintenancelimit node", |limit| limit["status"]["limit"] == nodes).await;
    }

    /// Each is named after its node.
    pub async fn request(&self, nodes: impl IntoIterator<Item = usize>) {
        let requests = nodes.into_iter().map(|index| format!("n{index}")).map(|name| {
            repairman("MaintenanceRequest", &name, json!({"name": name, "type": "node"}))
        });
        create(&self.cluster, &Vec::from_iter(requests)).await;
    }

    pub async fn set(&self, request: &str, state: &str) {
        let patch = Patch::Merge(json!({"spec": {"state": state}}));
        self.requests().patch(request, &Default::default(), &patch).await.unwrap();
    }

    /// Polls `kubectl get WHAT`.
    pub async fn until(&self, what: &str, is_met: impl Fn(&Value) -> bool) -> Value {
        eventually(what, async || Some(get(&self.cluster, what).await).filter(&is_met)).await
    }

    /// The message of an event of this object.
    pub async fn event(&self, object: &str, reason: &str) -> String {
        let events = Api::<Event>::all(self.client.clone());
        let only =
            ListParams::default().fields(&format!("involvedObject.name={object},reason={reason}"));
        eventually(reason, async || events.list(&only).await.unwrap().items.pop()?.message).await
    }

    /// Kills the service, and starts it again without its data.
    pub async fn replace_store(&mut self) {
        self.mesh.process(Part::Maintenance).kill();
        fs::remove_dir_all(self.mesh.data_dir().join("maintenance")).unwrap();
        self.mesh.process(Part::Maintenance).restart().await;
    }

    /// Like [`Self::replace_store`], and returns once the gateway has filled the new one.
    pub async fn replace_store_and_sync(&mut self) {
        let syncs = |mesh: &Mesh| mesh.logs().matches("maintenance is in sync").count();
        let before = syncs(&self.mesh);
        self.replace_store().await;
        eventually("the sync", async || (syncs(&self.mesh) > before).then_some(())).await;
    }

    /// Call it before there is any request.
    pub async fn witness(&self, limit: usize) -> Witness {
        let requests = self.requests();
        let start = requests.list(&Default::default()).await.unwrap().metadata.resource_version;
        Witness {
            requests,
            version: start.unwrap(),
            changes: stream::empty().boxed(),
            states: BTreeMap::new(),
            limit,
        }
    }

    fn requests(&self) -> Api<MaintenanceRequest> {
        Api::all(self.client.clone())
    }
}

pub fn repairman(kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": "repairman.k8s.io/v1", "kind": kind, "metadata": {"name": name}, "spec": spec})
}

/// Sees every version of every request, in order, and fails if too many are approved at once.
pub struct Witness {
    requests: Api<MaintenanceRequest>,
    /// Where to go on when the API server ends a watch.
    version: String,
    changes: BoxStream<'static, kube::Result<WatchEvent<MaintenanceRequest>>>,
    states: BTreeMap<String, RequestState>,
    limit: usize,
}

impl Witness {
    pub fn those(&self, state: RequestState) -> Vec<String> {
        self.states.iter().filter(|(_, it)| **it == state).map(|(name, _)| name.clone()).collect()
    }

    pub fn granted(&self) -> Vec<String> {
        [self.those(RequestState::InProgress), self.those(RequestState::Approved)].concat()
    }

    pub async fn until_approved(&mut self, names: &[&str]) {
        self.until(&format!("{names:?} to be approved"), |seen| seen.granted() == names).await;
    }

    pub async fn until(&mut self, what: &str, is_met: impl Fn(&Self) -> bool) {
        while !is_met(self) {
            match in_time(what, self.next()).await {
                WatchEvent::Added(request) | WatchEvent::Modified(request) => {
                    let change =
                        (self.states.insert(request.name_any(), request.state()), request.state());
                    assert_ne!(change, (Some(RequestState::InProgress), RequestState::Approved));
                }
                WatchEvent::Deleted(request) => _ = self.states.remove(&request.name_any()),
                other => panic!("{other:?}"),
            }
            assert!(self.granted().len() <= self.limit, "over the limit: {:?}", self.granted());
        }
    }

    async fn next(&mut self) -> WatchEvent<MaintenanceRequest> {
        loop {
            let Some(change) = self.changes.try_next().await.unwrap() else {
                let params = WatchParams::default().disable_bookmarks();
                self.changes = self.requests.watch(&params, &self.version).await.unwrap().boxed();
                continue;
            };
            if let WatchEvent::Added(it) | WatchEvent::Modified(it) | WatchEvent::Deleted(it) =
                &change
            {
                self.version = it.resource_version().unwrap();
            }
            return change;
        }
    }
}
