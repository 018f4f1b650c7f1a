//! What to do about a Secret, given every host that has to do with it. Nothing here has an effect.

use std::collections::HashSet;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::Resource;
use kube::api::ObjectMeta;
use rackwright_manifests::metal3::BareMetalHost;
use rackwright_manifests::metal3::keys::{
    ENVIRONMENT_LABEL, ENVIRONMENT_LABEL_VALUE, SECRET_FINALIZER,
};
use serde_json::json;

use super::objects::HostObject;
use super::plan::{Standing, is_deleted, standing};
use crate::custody::HostScope;
use crate::patch::{Patch, has_finalizer};

/// The hosts that have to do with one Secret.
pub struct Users<'a> {
    pub scope: &'a HostScope,
    /// Those that name it.
    pub referring: Vec<&'a BareMetalHost>,
    /// Those of its owners that exist.
    pub owning: Vec<&'a HostObject>,
    /// One whose deletion is finished.
    pub leaving: Option<&'a BareMetalHost>,
}

impl Users<'_> {
    /// Whether inventory should hold the Secret.
    pub fn need_it(&self) -> bool {
        let ours = |host: &ObjectMeta| self.scope.holds(host);
        let claimed = |host| standing(host, self.scope) != Standing::Unclaimed;
        self.owning.iter().any(|owner| owner.0.is_err() && ours(owner.meta()))
            || self.referring.iter().any(|host| ours(host.meta()) && claimed(host))
    }

    /// What such a host refers to is unknown, so it may still be this Secret.
    fn has_undecodable_owner(&self) -> bool {
        self.owning.iter().any(|owner| owner.0.is_err())
    }

    pub fn patch(&self, secret: &ObjectMeta) -> Patch {
        let logs_in =
            |host: &BareMetalHost| Some(&host.spec.bmc.credentials_name) == secret.name.as_ref();
        let managed = |host: &BareMetalHost| standing(host, self.scope) == Standing::Managed;
        let settled: Vec<_> =
            self.referring.iter().filter(|host| managed(host) && !is_deleted(host)).collect();
        let mut patch = Patch::default();

        let label = secret.labels.as_ref().and_then(|labels| labels.get(ENVIRONMENT_LABEL));
        if !settled.is_empty() && label.is_none_or(|value| value != ENVIRONMENT_LABEL_VALUE) {
            patch.set(&["metadata", "labels", ENVIRONMENT_LABEL], json!(ENVIRONMENT_LABEL_VALUE));
        }

        // Nothing can be added to what holds up a Secret that is being deleted.
        let open = secret.deletion_timestamp.is_none();
        let claimants: Vec<_> = settled.iter().filter(|host| open && logs_in(host)).collect();
        let finalized = has_finalizer(secret, SECRET_FINALIZER);
        let decoded_owners = || self.owning.iter().filter_map(|owner| owner.0.as_ref().ok());

        // A host that has changed its credentials must not take the old ones with it when it goes.
        // Without our finalizer, the reference is not ours to remove.
        let former: HashSet<_> = decoded_owners()
            .filter(|host| finalized && managed(host) && !logs_in(host))
            .filter_map(|host| host.metadata.uid.as_ref())
            .collect();
        let before = secret.owner_references.as_deref().unwrap_or_default();
        let present: HashSet<_> = before.iter().map(|owner| &owner.uid).collect();
        let added = claimants.iter().filter_map(|host| host.owner_ref(&()));
        let owners: Vec<OwnerReference> = before
            .iter()
            .filter(|owner| !former.contains(&owner.uid))
            .cloned()
            .chain(added.filter(|owner| !present.contains(&owner.uid)))
            .collect();
        if owners != before {
            patch.set(&["metadata", "ownerReferences"], json!(owners));
        }

        let holds = |host: &BareMetalHost| match standing(host, self.scope) {
            _ if self.leaving.is_some_and(|it| it.metadata.uid == host.metadata.uid) => false,
            Standing::Unclaimed => false,
            Standing::Managed => logs_in(host),
            // Nothing is written on behalf of these, even if they have moved on to another Secret.
            Standing::Paused | Standing::Moved | Standing::Unreadable(_) => true,
            Standing::Theirs | Standing::Offered => true,
        };
        let held = self.has_undecodable_owner()
            || self.referring.iter().copied().chain(decoded_owners()).any(holds);
        patch.set_finalizer(secret, SECRET_FINALIZER, !claimants.is_empty() || finalized && held);
        patch
    }
}
