//! Keeps inventory's copy of each Secret, and our marks on it, in step with the hosts that use it.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Secret;
use kube::api::ObjectMeta;
use kube::core::PartialObjectMetaExt;
use kube::{Resource, ResourceExt};
use rackwright_manifests::kubernetes::secret_to_proto;
use rackwright_manifests::metal3::BareMetalHost;
use rackwright_proto::meta::v1::Origin;
use rackwright_store::Key;

use super::Session;
use super::secret_plan::Users;
use crate::error::{Error, Result};
use crate::patch::Patch;
use crate::queue::{Next, Reconciler};

/// What inventory has been told of a Secret in this session.
#[derive(Default, PartialEq)]
pub enum Told {
    #[default]
    Nothing,
    Absent,
    Version(String),
}

pub struct Secrets(pub Arc<Session>);

impl Reconciler for Secrets {
    const KIND: &'static str = "Secret";
    type Memory = ();

    async fn reconcile(&self, key: &Key, (): &mut ()) -> Result<Next> {
        let session = &self.0;
        session.sync_secret(key, None).await?;
        session.sent_secrets.remove_if(key, || session.hosts.referring_to(key).is_empty());
        Ok(Next::Done)
    }
}

impl Session {
    /// Marks the Secret and then sends it, so that inventory has its final version. `leaving` is a
    /// host whose deletion is finished.
    pub(super) async fn sync_secret(
        &self,
        key: &Key,
        leaving: Option<&BareMetalHost>,
    ) -> Result<()> {
        let entry = self.sent_secrets.entry(key);
        let mut told = entry.lock().await;

        let cached = self.secrets.get(key);
        let (patch, needed) = self.plan_secret(key, cached.as_ref().map(|it| it.meta()), leaving);
        let version = cached.filter(|_| needed).and_then(|secret| secret.resource_version());
        if patch.is_empty() && *told == version.map_or(Told::Absent, Told::Version) {
            return Ok(());
        }

        // The cache has no data, and its word that a Secret is gone is not enough.
        let mut live = self.cluster.within::<Secret>(&key.namespace).get_opt(&key.name).await?;
        let (patch, needed) = self.plan_secret(key, live.as_ref().map(Secret::meta), leaving);
        let mut refusal = Ok(());
        if let Some(secret) = &mut live {
            match patch.send(&self.cluster, &*secret).await {
                Ok(marked) => *secret = marked,
                // A Secret that may not be marked is still good to log in with.
                Err(error @ Error::Refused(_)) => refusal = Err(error),
                Err(error) => return Err(error),
            }
            self.secrets.wrote(secret.metadata.clone().into_response_partial());
        }

        *told = Told::Nothing;
        *told = match live.filter(|_| needed) {
            Some(secret) => {
                self.inventory.apply_secret(secret_to_proto(&secret, Origin::Kubernetes)).await?;
                Told::Version(secret.resource_version().unwrap_or_default())
            }
            None => {
                self.inventory.forget_secret(key).await?;
                Told::Absent
            }
        };
        refusal
    }

    /// The marks to change, and whether inventory should hold the Secret.
    fn plan_secret(
        &self,
        key: &Key,
        secret: Option<&ObjectMeta>,
        leaving: Option<&BareMetalHost>,
    ) -> (Patch, bool) {
        let Some(secret) = secret else { return (Patch::default(), false) };
        let referring = self.hosts.referring_to(key);
        let owners = secret.owner_references.iter().flatten().filter_map(|owner| {
            let host = self.hosts.get(&Key::new(&key.namespace, &owner.name))?;
            (host.meta().uid.as_ref() == Some(&owner.uid)).then_some(host)
        });
        let owners: Vec<_> = owners.collect();
        let users = Users {
            referring: referring.iter().filter_map(|host| host.0.as_ref().ok()).collect(),
            owning: owners.iter().map(Arc::as_ref).collect(),
            leaving,
        };
        (users.patch(secret), users.need_it())
    }
}
