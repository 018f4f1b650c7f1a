//! Reads of objects that a cluster may lack, and of kinds that it may not know.

use std::collections::BTreeSet;
use std::fmt::Debug;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use k8s_openapi::NamespaceResourceScope;
use kube::{Api, Client};
use rackwright_cluster::{Doing, if_found};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::cluster::items;

pub const OPENSHIFT_CONFIG: &str = "config.openshift.io/v1";
const TIMEOUT: Duration = Duration::from_secs(30);

/// An API version, a kind, and its plural.
#[derive(Clone, Copy)]
pub struct Resource(pub &'static str, pub &'static str, pub &'static str);

/// The APIs that a cluster serves.
pub struct Apis {
    cluster: Client,
    /// Each as `group/version` and as `group/version/Kind`.
    served: BTreeSet<String>,
    /// Versions whose own server is down, so that their kinds are not known.
    silent: BTreeSet<String>,
}

impl Apis {
    /// Two requests, or before Kubernetes 1.27 one for each API version.
    pub async fn discover(cluster: &Client) -> Result<Self> {
        let mut apis =
            Self { cluster: cluster.clone(), served: BTreeSet::new(), silent: BTreeSet::new() };
        let (core, groups) = tokio::try_join!(
            cluster.list_core_api_versions_aggregated(),
            cluster.list_api_groups_aggregated()
        )
        .doing("list the cluster's APIs")?;
        if core.items.is_empty() {
            apis.discover_each().await.doing("list the cluster's APIs")?;
        }
        for group in core.items.into_iter().chain(groups.items) {
            let name = group.metadata.and_then(|it| it.name).unwrap_or_default();
            for version in group.versions {
                let api = format!("{name}/{}", version.version.unwrap_or_default());
                let api = api.trim_start_matches('/');
                if version.freshness.as_deref() == Some("Stale") {
                    apis.silent.insert(api.into());
                }
                apis.add(
                    api,
                    version.resources.into_iter().filter_map(|it| it.response_kind?.kind),
                );
            }
        }
        Ok(apis)
    }

    async fn discover_each(&mut self) -> kube::Result<()> {
        let cluster = self.cluster.clone();
        let groups = cluster.list_api_groups().await?.groups;
        let versions: Vec<_> =
            groups.into_iter().flat_map(|it| it.versions).map(|it| it.group_version).collect();
        let mut lists = Vec::new();
        for version in &versions {
            lists.push(cluster.list_api_group_resources(version));
        }
        let lists = futures::future::join_all(lists).await;
        let core = ("v1".to_owned(), Ok(cluster.list_core_api_resources("v1").await?));
        for (version, list) in versions.into_iter().zip(lists).chain([core]) {
            if list.is_err() {
                self.silent.insert(version.clone());
            }
            let resources = list.unwrap_or_default().resources.into_iter();
            self.add(&version, resources.filter(|it| !it.name.contains('/')).map(|it| it.kind));
        }
        Ok(())
    }

    fn add(&mut self, version: &str, kinds: impl Iterator<Item = String>) {
        self.served.insert(version.into());
        self.served.extend(kinds.filter(|it| !it.is_empty()).map(|it| format!("{version}/{it}")));
    }

    pub fn into_names(self) -> Vec<String> {
        self.served.into_iter().collect()
    }

    pub fn has(&self, Resource(version, kind, _): Resource) -> Result<bool> {
        let is_served = self.served.contains(&format!("{version}/{kind}"));
        ensure!(is_served || !self.silent.contains(version), "the API {version} is unavailable");
        Ok(is_served)
    }

    /// Null if the kind or the object is missing.
    pub async fn get(&self, kind: Resource, namespace: Option<&str>, name: &str) -> Result<Value> {
        let scope = namespace.map(|it| format!("namespaces/{it}/")).unwrap_or_default();
        self.read(kind, &format!("{scope}{}/{name}", kind.2)).await
    }

    pub async fn list(&self, kind: Resource) -> Result<Vec<Value>> {
        Ok(items(&self.read(kind, kind.2).await?["items"]).to_vec())
    }

    async fn read(&self, kind: Resource, path: &str) -> Result<Value> {
        if !self.has(kind)? {
            return Ok(Value::Null);
        }
        let request = http::Request::get(format!("/apis/{}/{path}", kind.0)).body(Vec::new())?;
        let reply = if_found(self.cluster.request(request).await);
        Ok(reply.doing(&format!("read {path}"))?.unwrap_or_default())
    }
}

/// `None` also for names that no object can have, which must not become part of a URL.
pub async fn get<K>(cluster: &Client, namespace: &str, name: &str) -> Result<Option<K>>
where
    K: kube::Resource<Scope = NamespaceResourceScope, DynamicType = ()>,
    K: Clone + Debug + DeserializeOwned,
{
    if !is_name(namespace) || !is_name(name) {
        return Ok(None);
    }
    let reply = if_found(Api::namespaced(cluster.clone(), namespace).get(name).await);
    reply.doing(&format!("read the {} {namespace}/{name}", K::kind(&())))
}

pub fn is_name(text: &str) -> bool {
    text.starts_with(|it: char| it.is_ascii_alphanumeric())
        && text.chars().all(|it| it.is_ascii_alphanumeric() || matches!(it, '-' | '.'))
}

pub async fn in_time<T>(reads: impl Future<Output = Result<T>>) -> Result<T> {
    let reads = tokio::time::timeout(TIMEOUT, Box::pin(reads));
    reads.await.ok().context("the cluster did not answer within 30s")?
}
