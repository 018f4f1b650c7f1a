//! The three kinds of network behind one face.

use std::fmt::Debug;

use futures::FutureExt;
use futures::future::BoxFuture;
use kube::api::ObjectMeta;
use kube::{CustomResourceExt, Resource, ResourceExt};
use rackwright_manifests::kubernetes::LAST_APPLIED_ANNOTATION;
use rackwright_manifests::sriov::{NetworkResource, OvsNetwork, SriovIbNetwork, SriovNetwork};
use rackwright_proto::meta::v1::Origin;
use rackwright_proto::network::v1::Network;
use rackwright_store::Key;
use serde::de::DeserializeOwned;

use super::Session;
use crate::cache::{Cache, Cached};
use crate::cluster::{Cluster, Object};
use crate::error::Result;
use crate::events::Outbox;
use crate::guard::Guard;
use crate::notices::Notices;
use crate::patch::Patch;
use crate::sriov::uninstall::CrdCheck;

/// A network of any kind.
pub struct Found {
    pub metadata: ObjectMeta,
    /// Or why it cannot be decoded.
    pub message: Result<Network, String>,
}

pub trait Lane: Send + Sync {
    /// What the service calls a network of this kind.
    fn service_key(&self, key: &Key) -> Key;
    fn follow<'a>(&'a self, session: &'a Session) -> BoxFuture<'a, ()>;
    fn ready(&self) -> BoxFuture<'_, ()>;
    fn is_installed(&self) -> bool;
    fn has(&self, key: &Key) -> bool;
    fn find(&self, key: &Key) -> Option<Found>;
    /// The networks whose attachment is to be in a namespace.
    fn targeting(&self, namespace: &Key) -> Vec<Key>;
    fn patch<'a>(
        &'a self,
        cluster: &'a Cluster,
        network: &'a ObjectMeta,
        patch: Patch,
    ) -> BoxFuture<'a, Result<()>>;
    fn is_crd_going<'a>(&'a self, cluster: &'a Cluster) -> BoxFuture<'a, Result<bool>>;
    fn warn(
        &self,
        notices: &mut Notices,
        outbox: &Outbox,
        network: &ObjectMeta,
        reason: &'static str,
        message: &str,
    );
}

pub trait Kind:
    NetworkResource
    + Object
    + CustomResourceExt
    + Clone
    + Debug
    + Default
    + DeserializeOwned
    + Send
    + Sync
    + 'static
{
}

macro_rules! kind {
    ($kind:ty) => {
        impl Kind for $kind {}

        impl Cached for Guard<$kind> {
            fn trim(&mut self) {
                self.meta_mut().managed_fields = None;
                self.annotations_mut().remove(LAST_APPLIED_ANNOTATION);
            }

            fn references(&self) -> Vec<Key> {
                let named = self.0.as_ref().map(|it| it.spec.network_namespace.as_str());
                let target = named.ok().filter(|it| !it.is_empty());
                vec![Key::new("", target.unwrap_or(&self.key().namespace))]
            }
        }
    };
}

kind!(SriovNetwork);
kind!(SriovIbNetwork);
kind!(OvsNetwork);

#[derive(Default)]
pub struct Networks<K> {
    cache: Cache<Guard<K>>,
    crd: CrdCheck,
}

impl<K: Kind> Lane for Networks<K>
where
    Guard<K>: Cached,
{
    fn service_key(&self, key: &Key) -> Key {
        Key::new(&key.namespace, &K::KIND.record_name(&key.name))
    }

    fn follow<'a>(&'a self, session: &'a Session) -> BoxFuture<'a, ()> {
        let changed = |network: &Guard<K>| session.queue.wake(network.key());
        self.cache.watch_if_installed(session.link.cluster.served(), changed).boxed()
    }

    fn ready(&self) -> BoxFuture<'_, ()> {
        self.cache.ready().boxed()
    }

    fn is_installed(&self) -> bool {
        self.cache.is_installed()
    }

    fn has(&self, key: &Key) -> bool {
        self.cache.get(key).is_some()
    }

    fn find(&self, key: &Key) -> Option<Found> {
        let network = self.cache.get(key)?;
        let decoded = network.0.as_ref().map_err(|it| it.error.clone());
        let message = decoded.map(|it| it.to_proto(Origin::Kubernetes));
        Some(Found { metadata: network.meta().clone(), message })
    }

    fn targeting(&self, namespace: &Key) -> Vec<Key> {
        self.cache.referring_to(namespace).iter().map(|network| network.key()).collect()
    }

    fn patch<'a>(
        &'a self,
        cluster: &'a Cluster,
        network: &'a ObjectMeta,
        patch: Patch,
    ) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            if !patch.is_empty() {
                let mut blank = K::default();
                *blank.meta_mut() = network.clone();
                self.cache.wrote(patch.send(cluster, &Guard(Ok(blank))).await?);
            }
            Ok(())
        })
    }

    fn is_crd_going<'a>(&'a self, cluster: &'a Cluster) -> BoxFuture<'a, Result<bool>> {
        self.crd.is_going::<K>(cluster).boxed()
    }

    fn warn(
        &self,
        notices: &mut Notices,
        outbox: &Outbox,
        network: &ObjectMeta,
        reason: &'static str,
        message: &str,
    ) {
        notices.warn::<K>(outbox, network, reason, message);
    }
}
