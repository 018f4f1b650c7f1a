//! The life of the networks of one name.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use kube::api::ObjectMeta;
use rackwright_manifests::sriov::keys::{LAST_NAMESPACE_ANNOTATION, NETWORK_FINALIZER};
use rackwright_manifests::sriov::resource_error;
use rackwright_proto::network::v1::{Attachment, Network};
use rackwright_store::Key;
use serde_json::json;

use super::kinds::{Found, Lane};
use super::{Session, attachment};
use crate::error::{Error, Result};
use crate::notices::Notices;
use crate::patch::{Patch, has_finalizer};
use crate::queue::{Next, Reconciler};
use crate::sriov::service::Sent;
use crate::verbs::withdraw;

pub struct Namesakes(pub Arc<Session>);

#[derive(Default)]
pub struct Memory {
    sent: Sent,
    notices: Notices,
    /// Where its attachment has been. One that was taken over is in no annotation.
    namespaces: BTreeSet<String>,
}

/// One network, during one reconcile.
struct Visit<'a> {
    session: &'a Session,
    lane: &'a dyn Lane,
    key: &'a Key,
    found: Found,
    memory: &'a mut Memory,
    /// `None` if it cannot be sent.
    stored: Option<Arc<Network>>,
}

impl Reconciler for Namesakes {
    const KIND: &'static str = "SriovNetwork";
    /// Writes have a bound of their own. If sending waited for them, each would cost a disk sync.
    const MOST_AT_ONCE: usize = 256;
    /// Networks come by the hundred, and each write wakes its network again.
    const TICK: Duration = Duration::from_millis(400);
    type Memory = [Memory; 3];

    async fn reconcile(&self, key: &Key, memories: &mut [Memory; 3]) -> Result<Next> {
        let session = &*self.0;
        let mut visits = Vec::new();
        for (lane, memory) in session.lanes.iter().map(Box::as_ref).zip(memories) {
            match lane.find(key) {
                Some(found) => {
                    visits.push(Visit { session, lane, key, found, memory, stored: None })
                }
                None => {
                    *memory = Memory::default();
                    let held = session.held.get(&lane.service_key(key));
                    Box::pin(withdraw(&session.link.service, held.as_deref())).await?;
                }
            }
        }
        // The oldest has the attachment. Sent first, it does not lose it to an empty store either.
        visits.sort_by_key(|visit| visit.found.metadata.creation_timestamp.clone());
        // Sending and settling are boxed, so that the many who wait their turn stay small.
        for visit in &mut visits {
            let _turn = session.senders.acquire().await;
            Box::pin(visit.send()).await?;
        }
        let mut outcome = Ok(if visits.is_empty() { Next::Done } else { session.link.rest() });
        if key.namespace != session.link.namespace {
            return outcome;
        }
        let _turn = session.writers.acquire().await;
        let mut taken = BTreeSet::new();
        for place in 0..visits.len() {
            let others = visits.iter().enumerate().filter(|(other, _)| *other != place);
            let spared: Vec<_> = others.flat_map(|(_, other)| other.needed_namespaces()).collect();
            let visit = &mut visits[place];
            if let Err(error) = Box::pin(visit.settle(&spared, &mut taken)).await {
                if let Error::Refused(cause) = &error {
                    visit.warn("Refused", cause);
                }
                outcome = Err(error);
            }
        }
        outcome
    }
}

impl Visit<'_> {
    async fn send(&mut self) -> Result<()> {
        let held = self.session.held.get(&self.lane.service_key(self.key));
        let is_ours = |held: &&Network| {
            held.metadata.as_ref().map(|it| &it.uid) == self.metadata().uid.as_ref()
        };
        let before = held.as_deref().filter(is_ours).and_then(attachment_of);
        self.memory.namespaces.extend(before.map(|it| it.namespace.clone()));
        let message = match self.found.message.clone() {
            Ok(message) => message,
            Err(cause) => {
                self.warn("Unreadable", &cause);
                return Ok(());
            }
        };
        match self.memory.sent.send(&self.session.link, message, held).await {
            Ok(stored) => {
                if let Some(status) = stored.status.as_ref().filter(|it| !it.error.is_empty()) {
                    self.warn("NotRendered", &resource_error(&status.error));
                }
                let now = attachment_of(&stored).map(|it| it.namespace.clone());
                self.memory.namespaces.extend(now);
                self.stored = Some(stored);
            }
            Err(Error::Refused(cause)) => self.warn("Refused", &cause),
            Err(error) => return Err(error),
        }
        Ok(())
    }

    /// Where it has the attachment of this name, or waits for it.
    fn needed_namespaces(&self) -> Vec<String> {
        if self.metadata().deletion_timestamp.is_some() {
            return Vec::new();
        }
        if let Some(attachment) = self.stored.as_deref().and_then(attachment_of) {
            return vec![attachment.namespace.clone()];
        }
        let spec = self.found.message.as_ref().ok().and_then(|it| it.spec.as_ref());
        let named = spec.map(|it| &it.attachment_namespace).filter(|it| !it.is_empty());
        self.past_namespaces().chain([named.unwrap_or(&self.key.namespace)]).cloned().collect()
    }

    /// `spared` are the namespaces where others need an attachment of this name, and `taken` those
    /// where an older network has just written one.
    async fn settle(&mut self, spared: &[String], taken: &mut BTreeSet<String>) -> Result<()> {
        if self.metadata().deletion_timestamp.is_some() {
            return self.let_go(spared).await;
        }
        let mut patch = Patch::finalizer(self.metadata(), NETWORK_FINALIZER, true);
        let stored = self.stored.clone();
        let wanted = stored.as_deref().and_then(attachment_of);
        let Some(wanted) = wanted.filter(|it| taken.insert(it.namespace.clone())) else {
            return self.patch(patch).await;
        };
        self.delete_attachments(|it| *it != wanted.namespace && !spared.contains(it)).await?;
        self.memory.namespaces.retain(|it| *it == wanted.namespace);

        let exists = self.session.attachments.get(&attachment::key_of(wanted)).is_some();
        let obstacle = self.session.obstacle(&wanted.namespace).filter(|_| !exists);
        // Noted before the attachment is made, so that no attachment is ever lost track of.
        let noted = self.noted_namespace();
        let to_note = match obstacle {
            Some(_) => noted.filter(|it| **it == wanted.namespace),
            None if exists && noted.is_none() => None,
            None => Some(&wanted.namespace),
        };
        if to_note != noted {
            patch.set(&["metadata", "annotations", LAST_NAMESPACE_ANNOTATION], json!(to_note));
        }
        self.patch(patch).await?;
        match obstacle {
            Some(cause) => self.warn("AttachmentWaiting", &cause),
            None => self.session.write_attachment(wanted).await?,
        }
        Ok(())
    }

    async fn let_go(&mut self, spared: &[String]) -> Result<()> {
        if !has_finalizer(self.metadata(), NETWORK_FINALIZER) {
            return Ok(());
        }
        let is_uninstall = self.lane.is_crd_going(&self.session.link.cluster).await;
        if let Err(cause) = &is_uninstall {
            self.warn(
                "DeletionHeld",
                &format!("cannot tell whether the CRD is being removed: {cause}"),
            );
        }
        if !is_uninstall? {
            self.delete_attachments(|it| !spared.contains(it)).await?;
        }
        self.patch(Patch::finalizer(self.metadata(), NETWORK_FINALIZER, false)).await
    }

    async fn delete_attachments(&self, is_spent: impl Fn(&String) -> bool) -> Result<()> {
        let spent: BTreeSet<_> = self.past_namespaces().filter(|it| is_spent(it)).collect();
        for namespace in spent {
            self.session.delete_attachment(&Key::new(namespace, &self.key.name)).await?;
        }
        Ok(())
    }

    fn past_namespaces(&self) -> impl Iterator<Item = &String> {
        self.memory.namespaces.iter().chain(self.noted_namespace())
    }

    fn noted_namespace(&self) -> Option<&String> {
        let noted = self.metadata().annotations.as_ref()?.get(LAST_NAMESPACE_ANNOTATION);
        noted.filter(|it| !it.is_empty())
    }

    fn metadata(&self) -> &ObjectMeta {
        &self.found.metadata
    }

    async fn patch(&self, patch: Patch) -> Result<()> {
        self.lane.patch(&self.session.link.cluster, self.metadata(), patch).await
    }

    fn warn(&mut self, reason: &'static str, message: &str) {
        let (notices, outbox) = (&mut self.memory.notices, &self.session.outbox);
        self.lane.warn(notices, outbox, &self.found.metadata, reason, message);
    }
}

fn attachment_of(network: &Network) -> Option<&Attachment> {
    network.status.as_ref()?.attachment.as_ref()
}
