//! SriovNetwork, SriovIBNetwork and OVSNetwork, and their NetworkAttachmentDefinitions.
//!
//! Networks of different kinds may share a name, and so want the same attachment. One reconcile
//! serves all of that name.

mod attachment;
mod kinds;
mod lifecycle;

use std::sync::Arc;

use k8s_openapi::api::core::v1::Namespace;
use kube::ResourceExt;
use kube::core::PartialObjectMeta;
use rackwright_manifests::sriov::{
    NetworkAttachmentDefinition, OvsNetwork, SriovIbNetwork, SriovNetwork, network_object,
};
use rackwright_proto::network::v1::Network;
use rackwright_store::Key;
use tokio::sync::Semaphore;

use super::Link;
use crate::cache::{Cache, Cached};
use crate::cluster::Object;
use crate::error::Result;
use crate::events::Outbox;
use crate::feed::Feed;
use crate::queue::Queue;
use kinds::{Lane, Networks};

/// Each needs a connection of its own to the API server, and so a handshake.
const MOST_WRITERS: usize = 8;
/// Enough to share a disk sync in the service. Each call holds buffers on both sides.
const MOST_SENDERS: usize = 24;

type NamespaceMetadata = PartialObjectMeta<Namespace>;

impl Cached for NamespaceMetadata {
    fn trim(&mut self) {
        let metadata = &mut self.metadata;
        (metadata.managed_fields, metadata.labels, metadata.annotations) = (None, None, None);
    }
}

impl Cached for NetworkAttachmentDefinition {}

pub struct Session {
    link: Link,
    outbox: Outbox,
    queue: Queue,
    senders: Semaphore,
    writers: Semaphore,
    lanes: [Box<dyn Lane>; 3],
    attachments: Cache<NetworkAttachmentDefinition>,
    namespaces: Cache<NamespaceMetadata>,
    held: Feed<Network>,
}

impl Session {
    /// Ends well when a CRD comes or goes.
    pub(super) async fn run(link: Link) -> Result<()> {
        let (outbox, publish) = Outbox::new(link.cluster.clone());
        let session = Arc::new(Self {
            link,
            outbox,
            queue: Queue::default(),
            senders: Semaphore::new(MOST_SENDERS),
            writers: Semaphore::new(MOST_WRITERS),
            lanes: [
                Box::new(Networks::<SriovIbNetwork>::default()),
                Box::new(Networks::<OvsNetwork>::default()),
                Box::new(Networks::<SriovNetwork>::default()),
            ],
            attachments: Cache::default(),
            namespaces: Cache::default(),
            held: Feed::default(),
        });
        let changed = |key: Key, network: Option<&Network>| {
            if let Some((_, name)) = network.map(network_object) {
                session.queue.wake(Key::new(&key.namespace, name));
            }
        };
        let follow_service = session.held.follow(&session.link.service, changed);
        let follow_networks = session.lanes.iter().map(|lane| Box::pin(lane.follow(&session)));
        tokio::select! {
            Err(error) = follow_service => Err(error),
            _ = futures::future::select_all(follow_networks) => Ok(()),
            () = Box::pin(session.serve()) => Ok(()),
            never = publish => match never {},
        }
    }

    async fn serve(self: &Arc<Self>) {
        futures::future::join_all(self.lanes.iter().map(|lane| lane.ready())).await;
        if !self.lanes.iter().any(|lane| lane.is_installed()) {
            return std::future::pending().await;
        }
        let work = async {
            tokio::join!(self.held.ready(), self.attachments.ready(), self.namespaces.ready());
            self.queue.run(lifecycle::Namesakes(self.clone())).await
        };
        let attachment_changed = |attachment: &NetworkAttachmentDefinition| {
            let key = self.link.key(&attachment.name_any());
            if self.lanes.iter().any(|lane| lane.has(&key)) {
                self.queue.wake(key);
            }
        };
        let namespace_changed = |namespace: &NamespaceMetadata| {
            let networks = self.lanes.iter().flat_map(|lane| lane.targeting(&namespace.key()));
            networks.for_each(|key| self.queue.wake(key));
        };
        let cluster = &self.link.cluster;
        let follow_namespaces = async {
            if cluster.namespace.is_some() {
                self.namespaces.leave_empty();
                return std::future::pending().await;
            }
            self.namespaces.watch(cluster.served(), namespace_changed).await
        };
        tokio::select! {
            () = self.attachments.watch_if_installed(cluster.served(), attachment_changed) => {}
            never = follow_namespaces => match never {},
            never = work => match never {},
        }
    }

    /// Why no attachment can be made in a namespace.
    fn obstacle(&self, namespace: &str) -> Option<String> {
        if !self.attachments.is_installed() {
            return Some("the CRD of NetworkAttachmentDefinition is not installed".into());
        }
        let state =
            match (&self.link.cluster.namespace, self.namespaces.get(&Key::new("", namespace))) {
                (Some(watched), _) if watched == namespace => return None,
                (Some(_), _) => "is not watched by the gateway",
                (None, None) => "does not exist yet",
                (None, Some(it)) if it.metadata.deletion_timestamp.is_some() => "is being deleted",
                (None, Some(_)) => return None,
            };
        Some(format!("the namespace {namespace} {state}"))
    }
}
