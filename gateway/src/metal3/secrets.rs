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

use super::view::SecretPlan;
use super::{Session, registry_auth};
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
        session.sent_secrets.remove_if(key, || {
            let objects = &session.objects;
            objects.hosts.referring_to(key).is_empty()
                && objects.subscriptions.referring_to(key).is_empty()
        });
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

        let cached = self.objects.secrets.get(key);
        let plan = self.plan_secret(key, cached.as_ref().map(|it| it.meta()), leaving).await?;
        let version = cached.filter(|_| plan.needed).and_then(|secret| secret.resource_version());
        if plan.marks.is_empty() && *told == version.map_or(Told::Absent, Told::Version) {
            return Ok(());
        }

        // The cache has no data, and its word that a Secret is gone is not enough.
        let mut live = None;
        if plan.needed || !plan.marks.is_empty() {
            live = self.cluster.within::<Secret>(&key.namespace).get_opt(&key.name).await?;
        }
        let SecretPlan { marks, needed, .. } =
            self.plan_secret(key, live.as_ref().map(Secret::meta), leaving).await?;
        let mut refusal = Ok(());
        if let Some(secret) = &mut live {
            match marks.send(&self.cluster, &*secret).await {
                Ok(marked) => *secret = marked,
                // A Secret that may not be marked is still good to log in with.
                Err(error @ Error::Refused(_)) => refusal = Err(error),
                Err(error) => return Err(error),
            }
            self.objects.secrets.wrote(secret.metadata.clone().into_response_partial());
        }

        *told = Told::Nothing;
        *told = match live.filter(|_| needed) {
            Some(secret) => {
                let mut message = secret_to_proto(&secret, Origin::Kubernetes);
                registry_auth::enforce_type(&secret, &mut message);
                self.inventory.apply_secret(message).await?;
                Told::Version(secret.resource_version().unwrap_or_default())
            }
            None => {
                self.inventory.forget_secret(key).await?;
                Told::Absent
            }
        };
        refusal
    }

    async fn plan_secret(
        &self,
        key: &Key,
        secret: Option<&ObjectMeta>,
        leaving: Option<&BareMetalHost>,
    ) -> Result<SecretPlan> {
        let mut plan = self.objects.plan_secret(key, secret, leaving);
        // baremetal-operator leaves the same marks. They are ours only if we were using the Secret.
        if plan.stray
            && !plan.marks.is_empty()
            && self.objects.scope.is_partial()
            && self.inventory.secret_metadata(key).await?.is_none()
        {
            plan.marks = Patch::default();
        }
        Ok(plan)
    }
}
