//! Keeps a MaintenanceWindow for each open window, and gives a new store its windows back.

use std::sync::Arc;
use std::time::{Duration, Instant};

use kube::api::DeleteParams;
use kube::{Api, Resource};
use rackwright_manifests::rackwright::{MaintenanceWindow, window_from_proto, window_to_proto};
use rackwright_proto::maintenance::v1::{Window, WindowPhase};
use rackwright_proto::meta::v1::Origin;
use rackwright_store::Key;

use super::Session;
use super::claims::Requester;
use super::plan::{MirrorStep, checkpoint, mirror_step, overstates, phase_of};
use super::service::{forget_window, record_window};
use crate::cache::NO_CRD;
use crate::cluster::Object;
use crate::error::{Error, Result};
use crate::metrics::count_write;
use crate::notices::Notices;
use crate::patch::post_params;
use crate::queue::{Next, Reconciler};
use crate::session::mirrored;
use crate::verbs::Readable;

/// How long a mirror's message and drain may lag.
const PROGRESS_LAG: Duration = Duration::from_secs(5);

pub struct Mirrors(pub Arc<Session>);

#[derive(Default)]
pub struct Memory {
    notices: Notices,
    /// The last checkpoint that the service was told of.
    recorded: i64,
    progress_unwritten_since: Option<Instant>,
}

impl Reconciler for Mirrors {
    const KIND: &'static str = "MaintenanceWindow";
    type Memory = Memory;

    async fn reconcile(&self, key: &Key, memory: &mut Memory) -> Result<Next> {
        let session = &*self.0;
        let cached = session.mirrors.cache.get(key);
        let mirror =
            cached.as_ref().map(|it| memory.notices.read(&session.outbox, it)).transpose()?;
        let Some(window) = Window::get(&session.service, key).await? else {
            return self.adopt(key, mirror.is_some()).await;
        };
        if mirrored(&window).is_none() {
            session.mirrors.unsent.remove(key);
            return Ok(Next::Done);
        }

        let wanted = window_from_proto(&window);
        let step = mirror_step(&wanted, mirror);
        // The later stages read the feed, so it must have caught up too.
        if step != MirrorStep::Adopt && session.windows.get(key).is_some() {
            session.mirrors.unsent.remove(key);
        }
        let since = memory.progress_unwritten_since.take().unwrap_or_else(Instant::now);
        let mut next = session.rest();
        let stored = match (step, mirror) {
            (MirrorStep::Adopt, _) => return self.adopt(key, true).await,
            (MirrorStep::Remove, _) => return self.remove(key, wanted).await,
            (_, None) if phase_of(&window) == WindowPhase::Approved && self.would_overcount() => {
                return Ok(Next::After(Duration::ZERO));
            }
            (_, None) => self.create(&wanted, &window).await?,
            (MirrorStep::Keep, Some(mirror)) => mirror.clone(),
            (MirrorStep::Refresh, Some(mirror)) if since.elapsed() < PROGRESS_LAG => {
                memory.progress_unwritten_since = Some(since);
                next = Next::After(PROGRESS_LAG.saturating_sub(since.elapsed()));
                mirror.clone()
            }
            (_, Some(mirror)) => self.replace(mirror, wanted).await?,
        };
        if memory.recorded < checkpoint(&stored) {
            record_window(&session.service, window_to_proto(&stored)).await?;
            memory.recorded = checkpoint(&stored);
        }
        Ok(next)
    }
}

fn holds_only_requests(window: &Window) -> bool {
    window.status.iter().flat_map(|status| &status.participants).all(|participant| {
        participant.metadata.as_ref().is_some_and(|claim| claim.origin() == Origin::Kubernetes)
            && matches!(
                participant.spec.as_ref().and_then(Requester::of),
                Some(Requester::Repairman(_) | Requester::Sriov(_) | Requester::Machine(_))
            )
    })
}

impl Mirrors {
    fn api(&self) -> Api<MaintenanceWindow> {
        self.0.cluster.served()
    }

    /// The cache may still show the mirror of a window that was just forgotten.
    async fn adopt(&self, key: &Key, cached: bool) -> Result<Next> {
        let live = if cached { self.api().get_opt(&key.name).await? } else { None };
        let Some(mirror) = live else {
            self.0.mirrors.unsent.remove(key);
            return Ok(Next::Done);
        };
        record_window(&self.0.service, window_to_proto(&mirror)).await?;
        tracing::info!(window = key.name, "maintenance has taken the window from its mirror");
        Ok(Next::After(PROGRESS_LAG))
    }

    /// Kubernetes must not show a slot with both its old holder and its new one, or a new store
    /// would give it to both.
    fn would_overcount(&self) -> bool {
        let mirrors = self.0.mirrors.cache.all();
        !self.0.all_granted_are_counted()
            || mirrors.iter().filter_map(|mirror| mirror.0.as_ref().ok()).any(|mirror| {
                self.0.windows.get(&mirror.key()).is_some_and(|window| overstates(mirror, &window))
            })
    }

    async fn create(
        &self,
        wanted: &MaintenanceWindow,
        window: &Window,
    ) -> Result<MaintenanceWindow> {
        count_write::<MaintenanceWindow>("create");
        match self.api().create(&post_params(), wanted).await {
            // These requesters need only their own CRDs, since their own state keeps the slot.
            Err(kube::Error::Api(status)) if status.code == 404 && holds_only_requests(window) => {
                Ok(wanted.clone())
            }
            Err(kube::Error::Api(status)) if status.code == 404 => Err(Error::Failed(format!(
                "windows wait until they can be mirrored as MaintenanceWindow objects: {NO_CRD}"
            ))),
            reply => Ok(reply?),
        }
    }

    /// The version of `mirror` is a precondition, so the checkpoint can only grow.
    async fn replace(
        &self,
        mirror: &MaintenanceWindow,
        wanted: MaintenanceWindow,
    ) -> Result<MaintenanceWindow> {
        let next = MaintenanceWindow { metadata: mirror.meta().clone(), ..wanted };
        count_write::<MaintenanceWindow>("update");
        let written = self.api().replace(&next.key().name, &post_params(), &next).await?;
        self.0.mirrors.wrote(&written);
        Ok(written)
    }

    async fn remove(&self, key: &Key, done: MaintenanceWindow) -> Result<Next> {
        count_write::<MaintenanceWindow>("delete");
        let remains = match self.api().delete(&key.name, &DeleteParams::default()).await {
            Ok(reply) => {
                reply.left().filter(|it| it.meta().finalizers.iter().flatten().next().is_some())
            }
            Err(kube::Error::Api(status)) if status.code == 404 => None,
            Err(error) => return Err(error.into()),
        };
        // Somebody's finalizer holds it. Meanwhile it must not read as open.
        if let Some(mirror) = remains {
            if checkpoint(&mirror) < checkpoint(&done) {
                self.replace(&mirror, done).await?;
            }
            return Ok(self.0.rest());
        }
        forget_window(&self.0.service, &key.name).await?;
        self.0.mirrors.unsent.remove(key);
        Ok(Next::Done)
    }
}
