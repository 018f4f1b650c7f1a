//! NVIDIA's NodeMaintenance objects, each as a claim.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use kube::{Resource, ResourceExt};
use rackwright_manifests::nvidia::keys::{
    CONDITION_CHANGED_EVENT, FINALIZER, READY_CONDITION, READY_TIME_ANNOTATION,
};
use rackwright_manifests::nvidia::{NodeMaintenance, maintenance_to_claim, status_from_claim};
use rackwright_proto::maintenance::v1::{Claim, ClaimState};
use rackwright_proto::meta::v1::Origin;
use rackwright_store::Key;

use super::Session;
use super::claims::Requester;
use super::plan::{self, message_of, state_of};
use crate::error::{Error, Result};
use crate::guard::Guard;
use crate::notices::Notices;
use crate::patch::{Patch, delete_unchanged, has_finalizer};
use crate::queue::{Next, Reconciler};
use crate::verbs::withdraw;

/// Between looks at a window that is closing.
const LOOK_EVERY: Duration = Duration::from_millis(500);

pub struct NodeMaintenances(pub Arc<Session>);

impl Reconciler for NodeMaintenances {
    const KIND: &'static str = "NodeMaintenance";
    type Memory = Notices;

    async fn reconcile(&self, key: &Key, notices: &mut Notices) -> Result<Next> {
        let (session, lane) = (&*self.0, &self.0.node_maintenances);
        let requester = Requester::Nvidia(key.clone());
        let next = match lane.cache.get(key) {
            None if !session.cluster.serves(key) => Ok(Next::Done),
            None => session.release_vanished::<Guard<NodeMaintenance>>(key, &requester).await,
            Some(object) => match notices.read(&session.outbox, &object) {
                Ok(it) if it.is_released() => self.release(it, &requester).await,
                Ok(it) => {
                    let next = self.serve(it, &requester, notices).await;
                    notices.refusal::<NodeMaintenance, _>(&session.outbox, it.meta(), next)
                }
                Err(error) => Err(error),
            },
        };
        // Its slot, if it has one, came back with the mirror.
        lane.unsent.conclude(key, &next);
        next
    }
}

impl NodeMaintenances {
    async fn serve(
        &self,
        object: &NodeMaintenance,
        requester: &Requester,
        notices: &mut Notices,
    ) -> Result<Next> {
        let session = &*self.0;
        let deleted = object.meta().deletion_timestamp.is_some();
        let marking = if deleted {
            Patch::default()
        } else {
            Patch::finalizer(object.meta(), FINALIZER, true)
        };
        let object = self.patch(object, marking).await?;

        let wanted = maintenance_to_claim(&object, Origin::Kubernetes);
        let held = session.held_claim(&wanted).await?;
        let filed = session.file(wanted, held.as_ref()).await;
        let claim =
            match notices.refusal::<NodeMaintenance, _>(&session.outbox, object.meta(), filed) {
                // An edit that came after its approval. The window goes on as it was asked for.
                Err(error @ Error::Refused(_)) => held.ok_or(error)?,
                filed => filed?,
            };
        session.release_all_but(requester, Some(&plan::key_of(&claim))).await?;

        let object = self.show(object, &claim, notices).await?;
        if state_of(&claim) == ClaimState::Expired && !deleted {
            notices.warn::<NodeMaintenance>(
                &session.outbox,
                object.meta(),
                "MaintenanceExpired",
                message_of(&claim),
            );
            delete_unchanged(&session.cluster, &object).await?;
        }
        Ok(session.rest())
    }

    /// Writes the status, and returns the object as it is then.
    async fn show(
        &self,
        object: NodeMaintenance,
        claim: &Claim,
        notices: &mut Notices,
    ) -> Result<NodeMaintenance> {
        let session = &*self.0;
        // Work that is under way is not called off while a new store catches up with it.
        if object.is_ready() && state_of(claim) != ClaimState::Working && !plan::has_ended(claim) {
            return Ok(object);
        }
        let now = SystemTime::now();
        let status =
            Some(status_from_claim(&object, claim, session.window_of(claim).as_deref(), now));
        let reason =
            |it: &NodeMaintenance| it.condition(READY_CONDITION).map(|it| it.reason.clone());
        let (before, mut object) = (reason(&object), object);
        if status != object.status {
            let next = NodeMaintenance { status, ..object };
            object = session.node_maintenances.replace_status(&session.cluster, &next).await?;
        }
        if let Some(reason) = reason(&object).filter(|after| before.as_ref() != Some(after)) {
            let occasion = object.resource_version().unwrap_or_default();
            notices.tell::<NodeMaintenance>(
                &session.outbox,
                object.meta(),
                CONDITION_CHANGED_EVENT,
                &reason,
                &occasion,
            );
        }
        let mut patch = Patch::default();
        if object.is_ready() && !object.annotations().contains_key(READY_TIME_ANNOTATION) {
            let time = humantime::format_rfc3339_seconds(now).to_string();
            patch.set(&["metadata", "annotations", READY_TIME_ANNOTATION], time.into());
        }
        self.patch(&object, patch).await
    }

    async fn release(&self, object: &NodeMaintenance, requester: &Requester) -> Result<Next> {
        let session = &*self.0;
        let held = session.held_claim(&maintenance_to_claim(object, Origin::Kubernetes)).await?;
        withdraw(&session.service, held.as_ref()).await?;
        session.release_all_but(requester, None).await?;
        if !has_finalizer(object.meta(), FINALIZER) {
            return Ok(Next::Done);
        }
        let (node, uid) = (&object.spec.node_name, object.uid().unwrap_or_default());
        if session.windows.all().iter().any(|window| plan::is_giving_back(window, node, &uid)) {
            return Ok(Next::After(LOOK_EVERY));
        }
        Patch::finalizer(object.meta(), FINALIZER, false).send(&session.cluster, object).await?;
        Ok(Next::Done)
    }

    async fn patch(&self, object: &NodeMaintenance, patch: Patch) -> Result<NodeMaintenance> {
        let written = patch.send(&self.0.cluster, object).await?;
        self.0.node_maintenances.wrote(&written);
        Ok(written)
    }
}
