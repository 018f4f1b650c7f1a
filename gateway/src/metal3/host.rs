//! One reconcile of a host: its Secrets and itself to inventory, and what inventory says back.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use k8s_openapi::api::core::v1::Secret;
use kube::api::ObjectMeta;
use kube::{Resource, ResourceExt};
use rackwright_manifests::metal3::keys::{
    DATA_IMAGE_FINALIZER, HOST_FINALIZER, PREPROVISIONING_IMAGE_FINALIZER,
};
use rackwright_manifests::metal3::{BareMetalHost, BareMetalHostStatus};
use rackwright_proto::inventory::v1 as api;
use rackwright_store::Key;
use tokio::time::Instant;

use super::events::{self, Announcer, Trouble};
use super::objects::secrets_of;
use super::plan::{self, Standing, Urgency};
use super::preprovisioning::{self, ImageMode};
use super::registry_auth::Pull;
use super::{Session, data_image, hardware_data};
use crate::custody::{self, Custody};
use crate::error::{Error, Result};
use crate::firmware::Occasion;
use crate::guard::Guard;
use crate::patch::Patch;
use crate::queue::{Next, Reconciler};

/// How long the step and percentage in a status may lag. Most steps end sooner, and cost no write.
const PROGRESS_LAG: Duration = Duration::from_secs(5);
/// After this many attempts, the sync goes ahead without a host.
const ATTEMPTS_FOR_SYNC: u32 = 5;

pub struct Hosts(pub Arc<Session>);

#[derive(Default)]
pub struct Memory {
    attempts: u32,
    announcer: Announcer,
    progress_unwritten_since: Option<Instant>,
    /// The UID of an object whose finalizer was dropped. The cache shows that only later, and
    /// sending the object meanwhile would have its deletion carried out again.
    released: Option<String>,
    firmware_read_for: Option<Occasion>,
    /// With the version of its Secret.
    checked_pull: Option<(Pull, String)>,
    /// What its handover was last logged as waiting for.
    awaited: &'static str,
    /// Of an object that has vanished.
    was_ours: bool,
}

impl Reconciler for Hosts {
    const KIND: &'static str = "BareMetalHost";
    type Memory = Memory;

    async fn reconcile(&self, key: &Key, memory: &mut Memory) -> Result<Next> {
        let session = &*self.0;
        memory.attempts = memory.attempts.saturating_add(1);
        if memory.attempts > ATTEMPTS_FOR_SYNC {
            session.unsent.remove(key);
        }
        let next = Pass { session, key, memory }.run().await;
        session.unsent.conclude(key, &next);
        next
    }
}

struct Pass<'a> {
    session: &'a Session,
    key: &'a Key,
    memory: &'a mut Memory,
}

impl Pass<'_> {
    async fn run(&mut self) -> Result<Next> {
        let Some(object) = self.session.objects.hosts.get(self.key) else {
            return self.vanished().await;
        };
        let scope = &self.session.objects.scope;
        let host = match &object.0 {
            Ok(host) => host,
            Err(_) if scope.custody(object.meta()) != Custody::Ours => return self.disown().await,
            Err(invalid) => {
                self.report(object.meta(), Trouble::Unreadable, &invalid.error);
                return Ok(self.rest());
            }
        };
        let released = self.memory.released.is_some() && self.memory.released == host.uid();
        match if released { Standing::Unclaimed } else { plan::standing(host, scope) } {
            Standing::Theirs => return self.disown().await,
            Standing::Offered => {
                self.forget().await?;
                self.take(host).await?;
            }
            Standing::Managed | Standing::Paused if self.goes_with_crd(host).await? => {
                tracing::info!(host = %self.key, "the CRD is being removed; forgetting the host as it is");
                self.abandon(host).await?;
            }
            Standing::Managed => return self.manage(host).await,
            Standing::Paused => drop(self.send(host).await?),
            Standing::Moved => self.abandon(host).await?,
            Standing::Unclaimed => {
                self.forget().await?;
                self.release_parts().await?;
            }
            Standing::Unreadable(cause) => {
                self.report(&host.metadata, Trouble::Unreadable, &cause);
                self.forget().await?;
            }
        }
        Ok(self.rest())
    }

    /// Leaves a host that is not ours, and all that belongs to it, as it is.
    async fn disown(&self) -> Result<Next> {
        if let Some(uid) = self.session.inventory.host_uid(self.key).await? {
            tracing::info!(host = %self.key, "the host is no longer served; forgetting it as it is");
            self.session.inventory.forget_host(self.key, uid).await?;
        }
        Ok(Next::Done)
    }

    /// Stops baremetal-operator, once it has let go. The watch then brings the host back as ours.
    async fn take(&mut self, host: &BareMetalHost) -> Result<()> {
        match custody::take(host) {
            Ok(pause) => {
                self.patch(host, pause).await?;
                tracing::info!(host = %self.key, "the host is handed over");
            }
            Err(awaited) if std::mem::replace(&mut self.memory.awaited, awaited) != awaited => {
                tracing::info!(host = %self.key, "the handover waits: {awaited}");
            }
            Err(_) => {}
        }
        Ok(())
    }

    /// Removing the CRD deletes every host, and is no order to erase them. Inventory cannot take a
    /// deletion back, so this is settled before it first hears of one.
    async fn goes_with_crd(&mut self, host: &BareMetalHost) -> Result<bool> {
        if !plan::is_deleted(host) {
            return Ok(false);
        }
        let held = self.session.inventory.host_metadata(self.key).await?;
        if held.is_some_and(|held| held.delete_time.is_some() && Some(held.uid) == host.uid()) {
            return Ok(false);
        }
        let crd = self.session.cluster.crd_of::<BareMetalHost>().await.map_err(Error::from);
        if let Err(cause) = &crd {
            let message = format!("cannot tell whether the CRD is being removed: {cause}");
            self.report(&host.metadata, Trouble::DeletionHeld, &message);
        }
        Ok(plan::went_with_crd(host, crd?.as_ref()))
    }

    /// Leaves the server as it is, and lets a deleted object go.
    async fn abandon(&mut self, host: &BareMetalHost) -> Result<()> {
        self.forget().await?;
        if plan::is_deleted(host) && !plan::is_paused(host) {
            self.let_go(host).await?;
        }
        Ok(())
    }

    async fn manage(&mut self, host: &BareMetalHost) -> Result<Next> {
        let host = self.patch(host, Patch::finalizer(&host.metadata, HOST_FINALIZER, true)).await?;
        if plan::is_deleted(&host) {
            hardware_data::release(self.session, self.key).await?;
        }
        // What goes wrong with the host's other objects holds up neither its power nor its status.
        let claimed = data_image::claim(self.session, &host).await;
        let requested = preprovisioning::keep(self.session, &host).await;
        let Some(stored) = self.send(&host).await? else {
            // Inventory will never release a host that it does not hold.
            if plan::is_deleted(&host) && self.session.inventory.host_uid(self.key).await?.is_none()
            {
                self.let_go(&host).await?;
            }
            return Ok(self.rest());
        };
        if plan::is_deleted(&host) && stored.status.as_ref().is_some_and(|status| status.released) {
            self.announce(&host, &stored);
            self.let_go(&host).await?;
            self.forget().await?;
            return Ok(self.rest());
        }
        let Some(status) = plan::status_for(&host, &stored) else { return Ok(self.rest()) };
        if self.fill_in_architecture(&host, status).await? {
            return Ok(Next::After(Duration::ZERO));
        }

        // First, so that it is there for whoever sees the new state, but status does not depend on it.
        let recorded_hardware = hardware_data::record(self.session, &host, &stored).await;
        let recorded_image = data_image::record(self.session, &host, &stored).await;
        let announced = self.announce(&host, &stored);
        let mut current = host.clone();
        if let Some(next) = self.status_due(&host, status) {
            current = self.replace_status(&host, next).await?;
        }
        let supplied = self.session.objects.supplied(&current);
        let tidied = self.patch(&current, plan::tidy(&current, supplied.as_ref(), status)).await;
        let current = tidied.as_ref().unwrap_or(&current);
        if let Some((reason, message)) = plan::hardware_news(&host, current, &stored) {
            events::tell(&self.session.outbox, current, reason, message);
        }
        if current.resource_version() != host.resource_version() {
            // Inventory waits to hear that its state is recorded, and that an order is withdrawn.
            self.apply(current).await?;
        }
        tidied?;
        recorded_hardware.and(recorded_image).and(claimed).and(requested)?;
        self.check_pull(&host).await?;
        Ok(match self.memory.progress_unwritten_since {
            Some(since) => Next::After(PROGRESS_LAG.saturating_sub(since.elapsed())),
            None if !announced => Next::After(PROGRESS_LAG),
            None => self.rest(),
        })
    }

    /// Returns whether that has made a new generation. Done after the status, it would cost a second
    /// one. A patch that fails holds up no status: tidying tries it again, and reports it.
    async fn fill_in_architecture(
        &mut self,
        host: &BareMetalHost,
        status: &api::HostStatus,
    ) -> Result<bool> {
        let Some(architecture) = plan::missing_architecture(host, status) else { return Ok(false) };
        let mut patch = Patch::default();
        patch.set(&["spec", "architecture"], architecture.into());
        match self.patch(host, patch).await {
            Ok(filled) if filled.metadata.generation != host.metadata.generation => {
                self.apply(&filled).await.map(|_| true)
            }
            Err(Error::Stale) => Err(Error::Stale),
            _ => Ok(false),
        }
    }

    /// Returns the host as stored, or `None` if inventory refuses it.
    async fn send(&mut self, host: &BareMetalHost) -> Result<Option<api::Host>> {
        for secret in secrets_of(host) {
            match self.session.sync_secret(&secret, None).await {
                Err(Error::Refused(cause)) => {
                    let message = format!("Secret {}: {cause}", secret.name);
                    self.report(&host.metadata, Trouble::SecretRefused, &message);
                }
                other => other?,
            }
        }
        match self.apply(host).await {
            Err(Error::Refused(cause)) => {
                self.report(&host.metadata, Trouble::Refused, &cause);
                self.forget_if_gone().await?;
                Ok(None)
            }
            other => other.map(Some),
        }
    }

    async fn apply(&mut self, host: &BareMetalHost) -> Result<api::Host> {
        let mut message = self.session.objects.message(host);
        if let Some(spec) = &mut message.spec {
            if let Some(image) = self.session.objects.data_images.get(self.key)
                && let Err(invalid) = &image.0
            {
                // Unknown is not absent, so the host keeps what it was last asked to have.
                let held = self.session.inventory.host(self.key).await?.and_then(|it| it.spec);
                spec.data_image_url = held.unwrap_or_default().data_image_url;
                let cause = format!("its DataImage: {}", invalid.error);
                self.report(&host.metadata, Trouble::Unreadable, &cause);
            }
            self.session.firmware.send_ahead(host, spec, &mut self.memory.firmware_read_for).await;
        }
        self.session.inventory.apply_host(message).await
    }

    /// Warns of a Secret that will not do for the host's next image. It is read once for each version.
    async fn check_pull(&mut self, host: &BareMetalHost) -> Result<()> {
        let Some(pull) = Pull::of(host) else { return Ok(()) };
        let cached = self.session.objects.secrets.get(&pull.secret);
        let check = cached.and_then(|it| it.resource_version()).map(|it| (pull.clone(), it));
        if check.is_some() && check != self.memory.checked_pull {
            let secrets = self.session.cluster.within::<Secret>(&pull.secret.namespace);
            let secret = secrets.get_opt(&pull.secret.name).await?;
            if let Some((trouble, message)) = secret.and_then(|secret| pull.objection(&secret)) {
                self.report(&host.metadata, trouble, &message);
            }
            self.memory.checked_pull = check;
        }
        Ok(())
    }

    fn status_due(
        &mut self,
        host: &BareMetalHost,
        status: &api::HostStatus,
    ) -> Option<BareMetalHostStatus> {
        let since = self.memory.progress_unwritten_since.take().unwrap_or_else(Instant::now);
        let (next, urgency) = plan::next_status(host, status)?;
        if urgency == Urgency::Progress && since.elapsed() < PROGRESS_LAG {
            self.memory.progress_unwritten_since = Some(since);
            return None;
        }
        Some(next)
    }

    async fn replace_status(
        &self,
        host: &BareMetalHost,
        status: BareMetalHostStatus,
    ) -> Result<BareMetalHost> {
        let next = BareMetalHost { status: Some(status), ..host.clone() };
        self.session.objects.hosts.replace_status(&self.session.cluster, &next).await
    }

    async fn patch(&self, host: &BareMetalHost, patch: Patch) -> Result<BareMetalHost> {
        if patch.is_empty() {
            return Ok(host.clone());
        }
        let written = patch.send(&self.session.cluster, host).await?;
        self.session.objects.hosts.wrote(Guard(Ok(written.clone())));
        Ok(written)
    }

    /// Drops the finalizers, the host's own last.
    async fn let_go(&mut self, host: &BareMetalHost) -> Result<()> {
        self.release_parts().await?;
        for secret in secrets_of(host) {
            match self.session.sync_secret(&secret, Some(host)).await {
                Err(Error::Refused(_)) => {}
                other => other?,
            }
        }
        let patch = Patch::finalizer(&host.metadata, HOST_FINALIZER, false);
        patch.send(&self.session.cluster, host).await?;
        self.memory.released = host.uid();
        Ok(())
    }

    /// Drops the finalizers of the objects that have the host's name, so that they can go with it.
    async fn release_parts(&self) -> Result<()> {
        let Session { cluster, objects, .. } = self.session;
        hardware_data::release(self.session, self.key).await?;
        objects.data_images.release(cluster, self.key, DATA_IMAGE_FINALIZER).await?;
        if objects.image_mode == ImageMode::Build && objects.scope.is_partial() {
            // Without its host, the builder will not know it for ours.
            objects
                .agent_images
                .release(cluster, self.key, PREPROVISIONING_IMAGE_FINALIZER)
                .await?;
        }
        Ok(())
    }

    async fn vanished(&mut self) -> Result<Next> {
        if !self.session.cluster.serves(self.key) {
            return self.disown().await;
        }
        let ours = !self.session.objects.scope.is_partial()
            || self.session.inventory.host_uid(self.key).await?.is_some();
        // Inventory's record is the only sign of that, so it is remembered for a second attempt.
        self.memory.was_ours |= ours;
        if self.memory.was_ours && self.forget_if_gone().await?.is_none() {
            self.release_parts().await?;
        }
        Ok(Next::Done)
    }

    /// Has inventory forget an object that a live read does not find. Returns the UID that it finds.
    async fn forget_if_gone(&self) -> Result<Option<String>> {
        let held = self.session.inventory.host_uid(self.key).await?;
        let hosts = self.session.cluster.within::<BareMetalHost>(&self.key.namespace);
        let live = hosts.get_metadata_opt(&self.key.name).await?.and_then(|live| live.uid());
        if let Some(gone) = held.filter(|held| Some(held) != live.as_ref()) {
            tracing::info!(host = %self.key, "the object is gone; forgetting the host as it is");
            self.session.inventory.forget_host(self.key, gone).await?;
        }
        Ok(live)
    }

    async fn forget(&self) -> Result<()> {
        match self.session.inventory.host_uid(self.key).await? {
            Some(uid) => self.session.inventory.forget_host(self.key, uid).await,
            None => Ok(()),
        }
    }

    /// Returns false if some events have to be offered again.
    fn announce(&mut self, host: &BareMetalHost, stored: &api::Host) -> bool {
        let events = stored.status.as_ref().map_or(&[][..], |status| &status.events);
        self.memory.announcer.announce(&self.session.outbox, host, events, SystemTime::now())
    }

    fn report(&mut self, host: &ObjectMeta, trouble: Trouble, message: &str) {
        self.memory.announcer.report(&self.session.outbox, host, trouble, message);
    }

    fn rest(&self) -> Next {
        Next::about(self.session.resync_interval)
    }
}
