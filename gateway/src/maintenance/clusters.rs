//! Cluster API's kubeconfig Secrets, as the clusters whose nodes maintenance follows.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Secret;
use kube::api::ObjectMeta;
use kube::{Resource, ResourceExt};
use rackwright_proto::maintenance::v1::{Cluster, ClusterSpec};
use rackwright_proto::meta::v1::{Metadata, Origin};
use rackwright_store::Key;

use super::Session;
use crate::error::{Error, Result};
use crate::notices::Notices;
use crate::queue::{Next, Reconciler};
use crate::verbs::{Readable, Writable, withdraw};

pub const LABEL: &str = "cluster.x-k8s.io/cluster-name";
const SUFFIX: &str = "-kubeconfig";
const DATA_KEY: &str = "value";

/// The cluster that a Secret is the kubeconfig of. Its other Secrets have the same label.
pub fn cluster_of(secret: &ObjectMeta) -> Option<Key> {
    let cluster = secret.labels.as_ref()?.get(LABEL)?;
    (secret.name.as_ref()?.strip_suffix(SUFFIX)? == cluster)
        .then(|| Key::new(secret.namespace.as_deref().unwrap_or_default(), cluster))
}

pub struct Clusters(pub Arc<Session>);

#[derive(Default)]
pub struct Memory {
    notices: Notices,
    /// The version of the Secret that was last taken.
    sent: Option<String>,
}

impl Reconciler for Clusters {
    const KIND: &'static str = "Cluster";
    type Memory = Memory;

    async fn reconcile(&self, key: &Key, memory: &mut Memory) -> Result<Next> {
        let next = self.send(key, memory).await?;
        self.0.kubeconfigs.unsent.remove(key);
        Ok(next)
    }
}

impl Clusters {
    async fn send(&self, key: &Key, memory: &mut Memory) -> Result<Next> {
        let session = &self.0;
        if !session.cluster.serves(key) {
            return Ok(Next::Done);
        }
        let name = format!("{}{SUFFIX}", key.name);
        let cached = session.kubeconfigs.cache.get(&Key::new(&key.namespace, &name));
        let held = session.clusters.get(key).is_some();
        match cached {
            None if !held => return Ok(Next::Done),
            Some(secret) if held && secret.resource_version() == memory.sent => {
                return Ok(session.rest());
            }
            _ => {}
        }

        // The cache has no data, and its word that a Secret is gone is not enough.
        let live = session.cluster.within::<Secret>(&key.namespace).get_opt(&name).await?;
        let Some(secret) = live.filter(|secret| cluster_of(secret.meta()).is_some()) else {
            withdraw(&session.service, Cluster::get(&session.service, key).await?.as_ref()).await?;
            return Ok(Next::Done);
        };
        match to_cluster(key, &secret).apply(&session.service).await {
            Ok(_) => memory.sent = secret.resource_version(),
            Err(Error::Refused(cause)) => {
                memory.notices.warn::<Secret>(
                    &session.outbox,
                    secret.meta(),
                    "ClusterRefused",
                    &cause,
                );
            }
            Err(error) => return Err(error),
        }
        Ok(session.rest())
    }
}

fn to_cluster(key: &Key, secret: &Secret) -> Cluster {
    let kubeconfig = secret.data.as_ref().and_then(|data| data.get(DATA_KEY));
    let Key { namespace, name } = key.clone();
    let uid = secret.uid().unwrap_or_default();
    let created = secret.creation_timestamp().map(|time| std::time::SystemTime::from(time.0));
    Cluster {
        metadata: Some(Metadata {
            namespace,
            name,
            uid,
            origin: Origin::Kubernetes.into(),
            create_time: created.map(Into::into),
            ..Metadata::default()
        }),
        spec: Some(ClusterSpec {
            kubeconfig: kubeconfig.map(|it| it.0.clone()).unwrap_or_default(),
        }),
        status: None,
    }
}
