//! The drain that upstream's daemon asks for on its Node, as a claim.
//!
//! The daemon acts on `DrainComplete`, so that word is always taken back before the claim is.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use kube::api::ObjectMeta;
use kube::{Resource, ResourceExt};
use rackwright_manifests::sriov::SriovNetworkNodeState;
use rackwright_manifests::sriov::keys::{CURRENT_STATE_ANNOTATION, DRAIN_EVENT as EVENT};
use rackwright_proto::maintenance::v1::{Claim, ClaimState};
use rackwright_store::Key;

use super::plan::{Progress, Request, claim_for, falls_short, is_queued};
use super::{Settings, StateMetadata};
use crate::error::{Error, Result};
use crate::maintenance::Session;
use crate::maintenance::claims::Requester;
use crate::maintenance::plan::{cause_of_wait, has_ended, message_of, state_of};
use crate::maintenance::selectors::NodeMetadata;
use crate::notices::Notices;
use crate::patch::Patch;
use crate::queue::{Next, Reconciler};
use crate::verbs::withdraw;

const PAUSE_AFTER_FAILURE: Duration = Duration::from_mins(5);

pub struct Daemons {
    pub session: Arc<Session>,
    pub settings: Settings,
}

#[derive(Default)]
pub struct Memory {
    notices: Notices,
    failed_at: Option<Instant>,
}

impl Reconciler for Daemons {
    const KIND: &'static str = "SriovDrain";
    type Memory = Memory;

    async fn reconcile(&self, key: &Key, memory: &mut Memory) -> Result<Next> {
        let (session, lane) = (&*self.session, &self.session.drains.states);
        let requester = Requester::Sriov(key.clone());
        let state_key = Key::new(&self.settings.namespace, &key.name);
        let next = match (session.nodes.get(key), lane.cache.get(&state_key)) {
            (None, _) => session.release_vanished::<NodeMetadata>(key, &requester).await,
            (_, None) => session.release_vanished::<StateMetadata>(&state_key, &requester).await,
            (Some(node), Some(state)) => match Request::of(node.meta()) {
                Some(request) => self.serve(node.meta(), &state, request, memory).await,
                None => {
                    self.show(&state, Progress::Idle, &mut memory.notices).await?;
                    session.release_all_but(&requester, None).await.map(|()| Next::Done)
                }
            },
        };
        lane.unsent.conclude(key, &next);
        next
    }
}

impl Daemons {
    async fn serve(
        &self,
        node: &ObjectMeta,
        state: &StateMetadata,
        request: Request,
        memory: &mut Memory,
    ) -> Result<Next> {
        let session = &*self.session;
        let progress = Progress::of(state.meta()).unwrap_or(Progress::Idle);
        let wanted = claim_for(node, request, progress, &self.settings.resource_prefix);
        let claim = match session.held_claim(&wanted).await? {
            Some(held) if falls_short(&held, request) => {
                self.show(state, Progress::Idle, &mut memory.notices).await?;
                withdraw(&session.service, Some(&held)).await?;
                return Ok(Next::After(Duration::ZERO));
            }
            Some(held) if !is_queued(&held) => held,
            None if !progress.is_granted() && !self.limits_are_known() => return Err(Error::Stale),
            held => {
                let (filed, outbox) = (session.file(wanted, held.as_ref()).await, &session.outbox);
                memory.notices.refusal::<SriovNetworkNodeState, _>(outbox, state.meta(), filed)?
            }
        };
        self.show(state, progress.under(&claim), &mut memory.notices).await?;
        self.explain(state.meta(), &claim, &mut memory.notices);

        if !has_ended(&claim) || state_of(&claim) == ClaimState::Denied {
            memory.failed_at = None;
            return Ok(session.rest());
        }
        let waited = memory.failed_at.get_or_insert_with(Instant::now).elapsed();
        if waited >= PAUSE_AFTER_FAILURE {
            withdraw(&session.service, Some(&claim)).await?;
        }
        Ok(Next::After(PAUSE_AFTER_FAILURE.saturating_sub(waited)))
    }

    /// A new claim must overtake neither a drain that is under way nor a pool.
    fn limits_are_known(&self) -> bool {
        self.session.drains.counted.load(Ordering::Relaxed) && self.session.pools_are_sent()
    }

    async fn show(
        &self,
        state: &StateMetadata,
        progress: Progress,
        notices: &mut Notices,
    ) -> Result<()> {
        let (session, before) = (&*self.session, Progress::of(state.meta()));
        if before == Some(progress) {
            return Ok(());
        }
        let mut patch = Patch::default();
        patch.set(&["metadata", "annotations", CURRENT_STATE_ANNOTATION], progress.word().into());
        let written = patch.send(&session.cluster, state).await?;
        let occasion = written.resource_version().unwrap_or_default();
        session.drains.states.cache.wrote(written);
        let message = match progress {
            Progress::Idle if before.is_none() => return Ok(()),
            Progress::Idle => "the node is given back",
            Progress::Draining => "the node is being drained",
            Progress::DrainComplete => "the node is drained",
        };
        let outbox = &session.outbox;
        notices.tell::<SriovNetworkNodeState>(outbox, state.meta(), EVENT, message, &occasion);
        Ok(())
    }

    fn explain(&self, state: &ObjectMeta, claim: &Claim, notices: &mut Notices) {
        let (session, message) = (&*self.session, message_of(claim));
        let filed_at = claim.metadata.as_ref().and_then(|it| it.create_time);
        let is_blocked = || {
            let window = session.window_of(claim);
            let drain = window.as_ref().and_then(|it| it.status.as_ref()?.drain.as_ref());
            drain.is_some_and(|drain| {
                !drain.blockers.is_empty() && drain.blockers.join("; ") == message
            })
        };
        let (outbox, occasion) =
            (&session.outbox, format!("{filed_at:?} {}", cause_of_wait(message)));
        // Before the sync, every claim waits for that alone.
        if state_of(claim) == ClaimState::Queued && session.synced.load(Ordering::Relaxed) {
            notices.tell::<SriovNetworkNodeState>(outbox, state, EVENT, message, &occasion);
        } else if has_ended(claim) || is_blocked() {
            notices.warn_of::<SriovNetworkNodeState>(outbox, state, EVENT, message, &occasion);
        }
    }
}
