//! repairman's MaintenanceRequests, each as a claim.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use kube::{Resource, ResourceExt};
use rackwright_manifests::Spelling;
use rackwright_manifests::repairman::{MaintenanceRequest, RequestState, request_to_claim};
use rackwright_proto::maintenance::v1::{Claim, ClaimState};
use rackwright_proto::meta::v1::Origin;
use rackwright_store::Key;
use tokio::sync::Mutex;

use super::Session;
use super::claims::Requester;
use super::plan::{self, RequestStep, key_of, message_of, request_step, state_of};
use crate::error::{Error, Result};
use crate::guard::Guard;
use crate::notices::Notices;
use crate::patch::Patch;
use crate::queue::{Next, Reconciler};
use crate::verbs::{Readable, withdraw};

/// Between looks at whether an ended request has made way.
const LOOK_EVERY: Duration = Duration::from_millis(200);

pub struct Requests {
    session: Arc<Session>,
    /// Each approval must see all that came before it.
    approving: Mutex<()>,
}

impl Reconciler for Requests {
    const KIND: &'static str = "MaintenanceRequest";
    type Memory = Notices;

    async fn reconcile(&self, key: &Key, notices: &mut Notices) -> Result<Next> {
        let session = &*self.session;
        let requester = Requester::Repairman(key.clone());
        let next = match session.requests.cache.get(key) {
            None => session.release_vanished::<Guard<MaintenanceRequest>>(key, &requester).await?,
            Some(object) => {
                let request = notices.read(&session.outbox, &object)?;
                let next = self.serve(request, &requester, notices).await;
                match notices.refusal::<MaintenanceRequest, _>(
                    &session.outbox,
                    request.meta(),
                    next,
                ) {
                    // Leaving out one that holds no slot can do no harm.
                    Err(error @ Error::Refused(_)) if !plan::is_granted(request.state()) => {
                        session.requests.unsent.remove(key);
                        return Err(error);
                    }
                    next => next?,
                }
            }
        };
        session.requests.unsent.remove(key);
        Ok(next)
    }
}

impl Requests {
    pub fn new(session: Arc<Session>) -> Self {
        Self { session, approving: Mutex::new(()) }
    }

    async fn serve(
        &self,
        request: &MaintenanceRequest,
        requester: &Requester,
        notices: &mut Notices,
    ) -> Result<Next> {
        let session = &*self.session;
        let Some(wanted) = request_to_claim(request, Origin::Kubernetes) else {
            session.release_all_but(requester, None).await?;
            return Ok(Next::Done);
        };
        let mut held = session.held_claim(&wanted).await?;
        if let Some(spent) =
            held.take_if(|held| request_step(request.state(), held) == RequestStep::Requeue)
        {
            withdraw(&session.service, Some(&spent)).await?;
        }
        let claim = session.file(wanted, held.as_ref()).await?;
        session.release_all_but(requester, Some(&key_of(&claim))).await?;

        let (metadata, message) = (request.meta(), message_of(&claim));
        match request_step(request.state(), &claim) {
            RequestStep::Approve => return self.approve(request, &claim, notices).await,
            step @ (RequestStep::Complete | RequestStep::GiveUp) => {
                let reason = match state_of(&claim) {
                    ClaimState::Expired => "MaintenanceExpired",
                    ClaimState::Denied => "MaintenanceDenied",
                    _ => "MaintenanceFailed",
                };
                notices.warn::<MaintenanceRequest>(&session.outbox, metadata, reason, message);
                if step == RequestStep::Complete {
                    self.set_state(request, RequestState::Completed).await?;
                }
            }
            // Before the sync, every claim waits for that alone.
            RequestStep::Wait
                if state_of(&claim) == ClaimState::Queued
                    && session.synced.load(Ordering::Relaxed) =>
            {
                let occasion =
                    format!("{:?} {}", metadata.generation, plan::cause_of_wait(message));
                notices.tell::<MaintenanceRequest>(
                    &session.outbox,
                    metadata,
                    "MaintenanceWaiting",
                    message,
                    &occasion,
                );
            }
            RequestStep::Wait | RequestStep::Keep | RequestStep::Requeue => {}
        }
        Ok(session.rest())
    }

    async fn approve(
        &self,
        request: &MaintenanceRequest,
        claim: &Claim,
        notices: &mut Notices,
    ) -> Result<Next> {
        let session = &*self.session;
        let turn = self.approving.lock().await;
        let claim = Claim::get(&session.service, &key_of(claim)).await?;
        let claim =
            claim.filter(|it| state_of(it) == ClaimState::Working && session.is_counted(it));
        let Some(claim) = claim.filter(|_| session.all_granted_are_counted()) else {
            return Ok(Next::After(LOOK_EVERY));
        };
        let approved = self.set_state(request, RequestState::Approved).await?;
        drop(turn);

        let message = format!("maintenance of node {} is approved", request.spec.name);
        let occasion = approved.resource_version().unwrap_or_default();
        notices.tell::<MaintenanceRequest>(
            &session.outbox,
            approved.meta(),
            "MaintenanceApproved",
            &message,
            &occasion,
        );
        if let Some(granted) = request_to_claim(&approved, Origin::Kubernetes) {
            session.file(granted, Some(&claim)).await?;
        }
        Ok(session.rest())
    }

    async fn set_state(
        &self,
        request: &MaintenanceRequest,
        state: RequestState,
    ) -> Result<MaintenanceRequest> {
        let mut patch = Patch::default();
        patch.set(&["spec", "state"], state.spelling().into());
        let written = patch.send(&self.session.cluster, request).await?;
        self.session.requests.wrote(&written);
        Ok(written)
    }
}

impl Session {
    /// The service frees a slot by itself, as when a lease runs out. The request that had it must
    /// be seen to have ended before the next is approved.
    pub(super) fn all_granted_are_counted(&self) -> bool {
        let requests = self.requests.cache.all();
        let readable = requests.iter().filter_map(|request| request.0.as_ref().ok());
        let granted = readable.filter(|request| plan::is_granted(request.state()));
        granted.filter_map(|request| request_to_claim(request, Origin::Kubernetes)).all(|wanted| {
            self.claims.get(&key_of(&wanted)).is_some_and(|claim| self.is_counted(&claim))
        })
    }

    fn is_counted(&self, claim: &Claim) -> bool {
        plan::is_counted(claim, self.window_of(claim).as_deref())
    }
}
