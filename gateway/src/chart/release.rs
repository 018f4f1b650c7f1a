//! The life of a SpecialResource.

use std::sync::Arc;
use std::time::SystemTime;

use rackwright_manifests::sro::{
    FINALIZER, OLD_FINALIZER, SpecialResource, release_status, release_to_proto,
};
use rackwright_proto::chart::v1::Release;
use rackwright_proto::meta::v1::Origin;
use rackwright_store::Key;
use serde_json::json;

use super::lane::Told;
use super::{Session, dependencies, service, tidings};
use crate::cluster::Object;
use crate::error::{Error, Result};
use crate::patch::{Patch, has_finalizer};
use crate::queue::{Next, Reconciler};
use crate::raw::Raw;
use crate::session::mirrored;
use crate::verbs::Readable;

const FINALIZERS: [&str; 2] = [FINALIZER, OLD_FINALIZER];

pub struct Releases(pub Arc<Session>);

#[derive(Default)]
pub struct Memory {
    told: Told,
    /// The UID of the object whose deletion the service has taken. Sending it again after the
    /// record has gone would bring the record back.
    deletion_sent: Option<String>,
}

impl Reconciler for Releases {
    const KIND: &'static str = "SpecialResource";
    type Memory = Memory;

    async fn reconcile(&self, key: &Key, memory: &mut Memory) -> Result<Next> {
        let outcome = match self.0.releases.objects.get(key) {
            None => self.forget(key).await,
            Some(object) if object.is_going() => self.see_off(&object, memory).await,
            Some(object) => self.mirror(&object, &mut memory.told).await,
        };
        self.0.unsent.conclude(key, &outcome);
        outcome
    }
}

impl Releases {
    async fn mirror(&self, object: &Raw<SpecialResource>, told: &mut Told) -> Result<Next> {
        let session = &*self.0;
        let patch = Patch::finalizer(&object.metadata, FINALIZER, true);
        let object = self.patch(object, patch, told).await?;
        let stored = session.releases.send(session, &object, message(&object), told).await?;
        session.unsent.remove(&object.key());
        // Before the status is written, so that a refusal of either does not stop the other.
        let created = dependencies::create_missing(session, &object, &stored, told).await;
        self.report(&object, &stored, told).await?;
        created.map(|()| session.rest())
    }

    async fn see_off(&self, object: &Raw<SpecialResource>, memory: &mut Memory) -> Result<Next> {
        let (session, key, metadata) = (&*self.0, object.key(), &object.metadata);
        let is_held_back = FINALIZERS.iter().any(|finalizer| has_finalizer(metadata, finalizer));
        if !is_held_back && session.releases.held.get(&key).is_none() {
            return Ok(session.rest());
        }
        let mut refusal = None;
        if memory.deletion_sent != metadata.uid {
            match session.releases.send(session, object, message(object), &mut memory.told).await {
                Ok(_) => memory.deletion_sent.clone_from(&metadata.uid),
                // That is no obstacle if the service never took the object either.
                Err(error @ Error::Refused(_)) => refusal = Some(error),
                Err(error) => return Err(error),
            }
        }
        let is_ours = |it: &Release| mirrored(it).map(|it| &it.uid) == metadata.uid.as_ref();
        if let Some(stored) = Release::get(&session.service, &key).await?.filter(is_ours) {
            self.report(object, &stored, &mut memory.told).await?;
            return refusal.map_or(Ok(session.rest()), Err);
        }
        if is_held_back {
            let others = metadata
                .finalizers
                .iter()
                .flatten()
                .filter(|it| !FINALIZERS.contains(&it.as_str()));
            let mut patch = Patch::default();
            patch.set(&["metadata", "finalizers"], json!(Vec::from_iter(others)));
            self.patch(object, patch, &mut memory.told).await?;
        }
        Ok(session.rest())
    }

    async fn forget(&self, key: &Key) -> Result<Next> {
        let session = &*self.0;
        if let Some(metadata) = session.releases.held.get(key).as_deref().and_then(mirrored) {
            session.cluster.confirm_gone::<Raw<SpecialResource>>(key).await?;
            service::forget_release(&session.service, metadata).await?;
        }
        Ok(Next::Done)
    }

    async fn report(
        &self,
        object: &Raw<SpecialResource>,
        stored: &Release,
        told: &mut Told,
    ) -> Result<()> {
        let session = &*self.0;
        session.releases.announce(session, &object.metadata, tidings::of_release(stored), told);
        let status = release_status(stored, &object.status(), SystemTime::now());
        session.releases.write_status(session, object, status).await
    }

    async fn patch(
        &self,
        object: &Raw<SpecialResource>,
        patch: Patch,
        told: &mut Told,
    ) -> Result<Raw<SpecialResource>> {
        let session = &*self.0;
        let reply = patch.send(&session.cluster, object).await;
        let patched =
            told.notices.refusal::<SpecialResource, _>(&session.outbox, &object.metadata, reply)?;
        session.releases.objects.wrote(patched.clone());
        Ok(patched)
    }
}

pub fn message(object: &Raw<SpecialResource>) -> Release {
    let (resource, fault) = object.read();
    let mut release = release_to_proto(&resource, Origin::Kubernetes);
    if let Some(fault) = fault {
        release.spec.get_or_insert_default().unreadable = fault;
    }
    release
}

pub fn trim(release: &mut Release) {
    release.spec = None;
    release.status.iter_mut().for_each(|status| status.objects = Vec::new());
}
