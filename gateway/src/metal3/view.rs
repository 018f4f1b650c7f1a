//! What the cluster holds of this group, and what follows from several objects together.

use std::future::pending;
use std::sync::Arc;

use kube::Resource;
use kube::api::ObjectMeta;
use rackwright_manifests::metal3::{BareMetalHost, HardwareData, add_data_image, host_to_proto};
use rackwright_proto::inventory::v1 as api;
use rackwright_proto::meta::v1::Origin;
use rackwright_store::Key;

use super::hardware_data;
use super::objects::{
    AgentImageObject, DataImageObject, HardwareDataObject, HostObject, SubscriptionObject,
    headers_of, host_of,
};
use super::preprovisioning::{self, ImageMode};
use super::secret_plan::Users;
use crate::cache::{Cache, SecretMetadata};
use crate::cluster::{Cluster, Object};
use crate::custody::{self, Custody, HostScope};
use crate::patch::Patch;

pub struct Objects {
    pub scope: HostScope,
    pub image_mode: ImageMode,
    pub hosts: Cache<HostObject>,
    pub hardware_data: Cache<HardwareDataObject>,
    pub data_images: Cache<DataImageObject>,
    pub agent_images: Cache<AgentImageObject>,
    pub subscriptions: Cache<SubscriptionObject>,
    pub secrets: Cache<SecretMetadata>,
}

/// An object that has come, changed or gone. Both its old and its new version are shown.
pub enum Changed<'a> {
    Host(&'a HostObject),
    /// The HardwareData or the DataImage of this host.
    PartOf(Key),
    AgentImage(Key),
    Subscription(&'a SubscriptionObject),
    Secret(&'a SecretMetadata),
}

/// What to do about a Secret.
pub struct SecretPlan {
    pub marks: Patch,
    /// Whether inventory should hold it.
    pub needed: bool,
    /// No host has to do with it, so nothing tells whose marks it bears.
    pub stray: bool,
}

impl Objects {
    pub fn new(scope: HostScope, image_mode: ImageMode) -> Self {
        Self {
            scope,
            image_mode,
            hosts: Cache::default(),
            hardware_data: Cache::default(),
            data_images: Cache::default(),
            agent_images: Cache::default(),
            subscriptions: Cache::default(),
            secrets: Cache::default(),
        }
    }

    /// Waits for every list. Until then, a host would be sent as if it had no DataImage.
    pub async fn ready(&self) {
        tokio::join!(
            self.hosts.ready(),
            self.hardware_data.ready(),
            self.data_images.ready(),
            self.agent_images.ready(),
            self.subscriptions.ready(),
            self.secrets.ready(),
        );
    }

    /// Returns when the CRD of one of the smaller kinds comes or goes.
    pub async fn follow(&self, cluster: &Cluster, changed: impl Fn(Changed)) {
        let hosts = self.hosts.watch(cluster.served(), |it| changed(Changed::Host(it)));
        let data =
            self.hardware_data.watch(cluster.served(), |it| changed(Changed::PartOf(it.key())));
        let secrets = self.secrets.watch(cluster.served(), |it| changed(Changed::Secret(it)));
        tokio::select! {
            never = hosts => match never {},
            never = data => match never {},
            never = secrets => match never {},
            () = Box::pin(self.follow_smaller_kinds(cluster, &changed)) => {}
        }
    }

    async fn follow_smaller_kinds(&self, cluster: &Cluster, changed: &impl Fn(Changed)) {
        // A cluster without Metal3 is not even asked for them.
        self.hosts.ready().await;
        let agent_images = async {
            if self.image_mode == ImageMode::Off {
                self.agent_images.leave_empty();
                return pending().await;
            }
            let changed = |it: &AgentImageObject| changed(Changed::AgentImage(it.key()));
            self.agent_images.watch_if_installed(cluster.served(), changed).await;
        };
        let data_image = |it: &DataImageObject| changed(Changed::PartOf(it.key()));
        let subscription = |it: &SubscriptionObject| changed(Changed::Subscription(it));
        tokio::select! {
            () = agent_images => {}
            () = self.data_images.watch_if_installed(cluster.served(), data_image) => {}
            () = self.subscriptions.watch_if_installed(cluster.served(), subscription) => {}
        }
    }

    /// `host` and its parts, as inventory is sent them.
    pub fn message(&self, host: &BareMetalHost) -> api::Host {
        let supplied = self.supplied(host);
        let mut message =
            host_to_proto(&custody::unmarked(host), supplied.as_ref(), Origin::Kubernetes);
        if let Some(object) = self.data_images.get(&host.key())
            && let Ok(image) = &object.0
        {
            add_data_image(&mut message, image);
        }
        if let Some(spec) = &mut message.spec {
            spec.agent_image = preprovisioning::agent_image(self, host);
        }
        message
    }

    pub fn supplied(&self, host: &BareMetalHost) -> Option<HardwareData> {
        let object = self.hardware_data.get(&host.key())?;
        object.0.as_ref().ok().filter(|data| hardware_data::is_input(data, host)).cloned()
    }

    /// `None` if there is no such host.
    pub fn custody(&self, host: &Key) -> Option<Custody> {
        self.hosts.get(host).map(|host| self.scope.custody(host.meta()))
    }

    pub fn subscriptions_of(&self, host: &Key) -> Vec<Arc<SubscriptionObject>> {
        let mut found = self.subscriptions.referring_to(host);
        found.retain(|it| it.0.as_ref().is_ok_and(|it| host_of(it) == *host));
        found
    }

    /// The hosts among a Secret's owners that exist.
    pub fn owners_of(&self, key: &Key, secret: &ObjectMeta) -> Vec<Arc<HostObject>> {
        let owners = secret.owner_references.iter().flatten().filter_map(|owner| {
            let host = self.hosts.get(&Key::new(&key.namespace, &owner.name))?;
            (host.meta().uid.as_ref() == Some(&owner.uid)).then_some(host)
        });
        owners.collect()
    }

    /// `leaving` is a host whose deletion is finished.
    pub fn plan_secret(
        &self,
        key: &Key,
        secret: Option<&ObjectMeta>,
        leaving: Option<&BareMetalHost>,
    ) -> SecretPlan {
        let referring = self.hosts.referring_to(key);
        let owners = secret.map(|secret| self.owners_of(key, secret)).unwrap_or_default();
        let users = Users {
            scope: &self.scope,
            referring: referring.iter().filter_map(|host| host.0.as_ref().ok()).collect(),
            owning: owners.iter().map(Arc::as_ref).collect(),
            leaving,
        };
        SecretPlan {
            marks: secret.map(|secret| users.patch(secret)).unwrap_or_default(),
            needed: users.need_it() || self.holds_headers(key),
            stray: referring.is_empty() && owners.is_empty(),
        }
    }

    fn holds_headers(&self, secret: &Key) -> bool {
        let referring = self.subscriptions.referring_to(secret);
        referring.iter().filter_map(|it| it.0.as_ref().ok()).any(|subscription| {
            headers_of(subscription).as_ref() == Some(secret)
                && self
                    .custody(&host_of(subscription))
                    .map_or(!self.scope.is_partial(), |custody| custody == Custody::Ours)
        })
    }
}
