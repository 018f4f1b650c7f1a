//! The way to the API server.

use std::fmt::Debug;
use std::path::Path;

use anyhow::{Context, Result};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use k8s_openapi::{ClusterResourceScope, NamespaceResourceScope};
use kube::api::ObjectMeta;
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Api, Client, Config, CustomResourceExt, Resource};
use rackwright_store::Key;
use serde::de::DeserializeOwned;

use crate::custody::HostScope;
use crate::error::Error;

pub trait Object: Resource<Scope: Scope, DynamicType = ()> {
    /// An object that is in no namespace counts as being in the default one.
    fn key(&self) -> Key {
        let metadata = self.meta();
        Key::new(
            metadata.namespace.as_deref().unwrap_or_default(),
            metadata.name.as_deref().unwrap_or_default(),
        )
    }
}

impl<K: Resource<Scope: Scope, DynamicType = ()>> Object for K {}

pub trait Scope {
    fn api<K: Resource<Scope = Self, DynamicType = ()>>(client: Client, namespace: &str) -> Api<K>;
}

impl Scope for NamespaceResourceScope {
    fn api<K: Resource<Scope = Self, DynamicType = ()>>(client: Client, namespace: &str) -> Api<K> {
        Api::namespaced(client, namespace)
    }
}

impl Scope for ClusterResourceScope {
    fn api<K: Resource<Scope = Self, DynamicType = ()>>(client: Client, _: &str) -> Api<K> {
        Api::all(client)
    }
}

#[derive(Clone)]
pub struct Cluster {
    pub client: Client,
    /// The only namespace that is served, if it is not all of them.
    pub namespace: Option<String>,
    pub hosts: HostScope,
}

impl Cluster {
    /// Every object of a kind that is served.
    pub fn served<K: Object>(&self) -> Api<K> {
        match &self.namespace {
            Some(namespace) => self.within(namespace),
            None => Api::all(self.client.clone()),
        }
    }

    /// For a kind that has no namespaces, this is all of its objects.
    pub fn within<K: Object>(&self, namespace: &str) -> Api<K> {
        K::Scope::api(self.client.clone(), namespace)
    }

    pub fn serves(&self, key: &Key) -> bool {
        self.namespace.as_ref().is_none_or(|served| *served == key.namespace)
    }

    /// A cache's word that an object is gone is not enough.
    pub async fn confirm_gone<K>(&self, key: &Key) -> Result<(), Error>
    where
        K: Object + Clone + Debug + DeserializeOwned,
    {
        let live = self.within::<K>(&key.namespace).get_metadata_opt(&key.name).await?;
        live.map_or(Ok(()), |_| Err(Error::Stale))
    }

    /// The metadata of a kind's CRD, read live.
    pub async fn crd_of<K: CustomResourceExt>(&self) -> kube::Result<Option<ObjectMeta>> {
        let crds = Api::<CustomResourceDefinition>::all(self.client.clone());
        Ok(crds.get_metadata_opt(K::crd_name()).await?.map(|crd| crd.metadata))
    }
}

/// Reads the configuration, and sends nothing yet. Also returns the API server's URL.
pub async fn connect(kubeconfig: Option<&Path>) -> Result<(Client, http::Uri)> {
    let config = match kubeconfig {
        Some(path) => {
            let unusable = || format!("cannot use the kubeconfig {}", path.display());
            let file = Kubeconfig::read_from(path).with_context(unusable)?;
            Config::from_custom_kubeconfig(file, &KubeConfigOptions::default())
                .await
                .with_context(unusable)?
        }
        None => Config::infer().await.context("no cluster is configured (set --kubeconfig)")?,
    };
    let url = config.cluster_url.clone();
    Ok((Client::try_from(config).context("cannot make a client for the cluster")?, url))
}
