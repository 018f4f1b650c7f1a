//! The life of a Rollout.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use rackwright_manifests::rackwright::{
    ROLLOUT_FINALIZER, Rollout, RolloutStatus, rollout_status, rollout_to_proto, unreadable_rollout,
};
use rackwright_proto::meta::v1::Origin;
use rackwright_proto::rollout::v1 as api;
use rackwright_store::Key;

use super::Session;
use super::record::{self, Tiding, Write};
use crate::cluster::Object;
use crate::error::{Error, Result};
use crate::metrics::count_write;
use crate::notices::Notices;
use crate::patch::{Patch, has_finalizer, post_params};
use crate::queue::{Next, Reconciler};
use crate::raw::Raw;
use crate::sent::Sent;
use crate::session::mirrored;
use crate::verbs::{Readable, withdraw};

/// A status can name thousands of hosts, so mere progress is written no more often than this.
const PROGRESS_INTERVAL: Duration = Duration::from_secs(2);

pub struct Rollouts(pub Arc<Session>);

#[derive(Default)]
pub struct Memory {
    sent: Sent,
    notices: Notices,
    written: Option<Instant>,
    /// The UID of the object whose deletion the service has taken.
    deletion_sent: Option<String>,
}

impl Reconciler for Rollouts {
    const KIND: &'static str = "Rollout";
    type Memory = Memory;

    async fn reconcile(&self, key: &Key, memory: &mut Memory) -> Result<Next> {
        let outcome = match self.0.objects.get(key) {
            None => self.withdraw(key).await,
            Some(object) if object.is_going() => self.see_off(&object, memory).await,
            Some(object) => self.mirror(&object, memory).await,
        };
        self.0.unsent.conclude(key, &outcome);
        outcome
    }
}

impl Rollouts {
    async fn mirror(&self, object: &Raw<Rollout>, memory: &mut Memory) -> Result<Next> {
        let object = self.set_finalizer(object, true, memory).await?;
        let stored = self.send(&object, memory).await?;
        self.0.unsent.remove(&object.key());
        self.record(&object, &stored, memory).await
    }

    async fn see_off(&self, object: &Raw<Rollout>, memory: &mut Memory) -> Result<Next> {
        let (session, key, uid) = (&*self.0, object.key(), &object.metadata.uid);
        if !has_finalizer(&object.metadata, ROLLOUT_FINALIZER) && session.held.get(&key).is_none() {
            return Ok(self.rest());
        }
        let mut refusal = None;
        // Only once, since that would bring back a record which has gone.
        if memory.deletion_sent != *uid {
            match self.send(object, memory).await {
                Ok(_) => memory.deletion_sent.clone_from(uid),
                // That is no obstacle if the service never took the object either.
                Err(error @ Error::Refused(_)) => refusal = Some(error),
                Err(error) => return Err(error),
            }
        }
        let is_ours = |it: &api::Rollout| mirrored(it).map(|it| &it.uid) == uid.as_ref();
        match (api::Rollout::get(&session.service, &key).await?.filter(is_ours), refusal) {
            (Some(stored), None) => self.record(object, &stored, memory).await,
            (Some(stored), Some(_)) => {
                withdraw(&session.service, Some(&stored)).await.map(|()| self.rest())
            }
            (None, _) => self.set_finalizer(object, false, memory).await.map(|_| self.rest()),
        }
    }

    /// The service aborts it. Were it only forgotten, its claims and assignments would stay.
    async fn withdraw(&self, key: &Key) -> Result<Next> {
        if let Some(held) = self.0.held.get(key) {
            self.0.cluster.confirm_gone::<Raw<Rollout>>(key).await?;
            withdraw(&self.0.service, Some(&*held)).await?;
        }
        Ok(Next::Done)
    }

    /// Returns the rollout as the service has it.
    async fn send(&self, object: &Raw<Rollout>, memory: &mut Memory) -> Result<Arc<api::Rollout>> {
        let Session { service, resync_interval, outbox, held, .. } = &*self.0;
        let (message, held) = (message(object), held.get(&object.key()));
        let reply = memory.sent.send(service, *resync_interval, message, held).await;
        memory.notices.refusal::<Rollout, _>(outbox, &object.metadata, reply)
    }

    /// Writes the status if that is due, and tells the service of a checkpoint that it waits for.
    async fn record(
        &self,
        object: &Raw<Rollout>,
        stored: &api::Rollout,
        memory: &mut Memory,
    ) -> Result<Next> {
        let Session { cluster, outbox, objects, .. } = &*self.0;
        let Some(status) = &stored.status else { return Ok(self.rest()) };
        let recorded: RolloutStatus = object.status();
        let wanted = rollout_status(status, &recorded, SystemTime::now());
        let too_soon = memory.written.and_then(|at| PROGRESS_INTERVAL.checked_sub(at.elapsed()));
        match (record::urgency(&recorded, &wanted), too_soon) {
            (Write::Never, _) => return Ok(self.rest()),
            (Write::Soon, Some(pause)) => return Ok(Next::After(pause)),
            (Write::Soon | Write::Now, _) => {}
        }

        count_write::<Rollout>("status");
        let (rollouts, name) = (cluster.served::<Raw<Rollout>>(), object.key().name);
        let reply =
            rollouts.replace_status(&name, &post_params(), &object.with_status(&wanted)).await;
        let reply = reply.map_err(Error::from);
        let written = memory.notices.refusal::<Rollout, _>(outbox, &object.metadata, reply)?;
        objects.wrote(written.clone());
        memory.written = Some(Instant::now());

        let (metadata, notices) = (&written.metadata, &mut memory.notices);
        for Tiding { reason, message, is_warning } in record::tidings(&recorded, status) {
            let occasion = format!("{:?} {message}", metadata.resource_version);
            if is_warning {
                notices.warn_of::<Rollout>(outbox, metadata, reason, &message, &occasion);
            } else {
                notices.tell::<Rollout>(outbox, metadata, reason, &message, &occasion);
            }
        }
        if wanted.checkpoint != recorded.checkpoint {
            // Should this fail, the next reconcile sends it, even of an object that is going.
            let deletion_sent = memory.deletion_sent.take();
            self.send(&written, memory).await?;
            memory.deletion_sent = deletion_sent;
        }
        Ok(self.rest())
    }

    async fn set_finalizer(
        &self,
        object: &Raw<Rollout>,
        present: bool,
        memory: &mut Memory,
    ) -> Result<Raw<Rollout>> {
        let Session { cluster, outbox, objects, .. } = &*self.0;
        let patch = Patch::finalizer(&object.metadata, ROLLOUT_FINALIZER, present);
        let reply = objects.patch(cluster, object, patch).await;
        memory.notices.refusal::<Rollout, _>(outbox, &object.metadata, reply)
    }

    fn rest(&self) -> Next {
        Next::about(self.0.resync_interval)
    }
}

pub fn message(object: &Raw<Rollout>) -> api::Rollout {
    let (mut rollout, fault) = object.read();
    rollout.status = object.status();
    let Some(fault) = fault else { return rollout_to_proto(&rollout, Origin::Kubernetes) };
    (rollout.spec.paused, rollout.spec.aborted) = (object.says("paused"), object.says("aborted"));
    unreadable_rollout(&rollout, fault)
}
