//! One reconcile of a host's firmware objects: each to the service, and its reports back.

use std::sync::Arc;
use std::time::{Instant, SystemTime};

use kube::Resource;
use kube::api::ObjectMeta;
use rackwright_manifests::kubernetes::Condition;
use rackwright_manifests::metal3::firmware::{HostFirmwareComponents, HostFirmwareSettings};
use rackwright_proto::firmware::v1::{BiosReport, FirmwareReport};
use rackwright_store::Key;

use super::intents::Intent;
use super::objects::HostMetadata;
use super::{Session, plan, schemas};
use crate::cache::{Cache, Cached};
use crate::error::{Error, Result};
use crate::guard::Guard;
use crate::notices::Notices;
use crate::patch::Patch;
use crate::queue::{Next, Reconciler};
use crate::verbs::Readable;

pub struct Hosts(pub Arc<Session>);

#[derive(Default)]
pub struct Memory {
    notices: [Notices; 3],
    all_sent_at: Option<Instant>,
}

impl Reconciler for Hosts {
    const KIND: &'static str = "HostFirmware";
    type Memory = Memory;

    async fn reconcile(&self, key: &Key, memory: &mut Memory) -> Result<Next> {
        let session = &*self.0;
        if !session.holds(key) {
            session.courier.disown(key).await?;
            session.unsent.remove(key);
            return Ok(Next::Done);
        }
        if memory.all_sent_at.get_or_insert_with(Instant::now).elapsed()
            > session.resync_interval / 2
        {
            session.courier.forget(key);
            memory.all_sent_at = Some(Instant::now());
        }
        Pass { session, key, notices: &mut memory.notices, refusal: None }.run().await
    }
}

struct Pass<'a> {
    session: &'a Session,
    key: &'a Key,
    notices: &'a mut [Notices; 3],
    refusal: Option<Error>,
}

impl Pass<'_> {
    async fn run(mut self) -> Result<Next> {
        let (session, key) = (self.session, self.key);
        let has_objects = self.send(&session.settings).await?
            | self.send(&session.components).await?
            | self.send(&session.policies).await?;
        session.unsent.remove(key);

        let report = FirmwareReport::get(&session.courier.service, key).await?;
        session.courier.note_answer();
        match session.hosts.get(key) {
            Some(host) if session.holds(key) && plan::is_active(&host) => {
                let report = report.filter(|it| it.registered && plan::is_about(it, &host));
                // One that fails holds up no other: a flash waits for the components' status.
                let components = self.serve_components(&host, report.as_ref()).await;
                let settings = self.serve_settings(&host, report.as_ref()).await;
                let policy = self.own(&session.policies, &host, false).await;
                components.and(settings).and(policy)?;
            }
            None if !has_objects => {
                session.courier.forget(key);
                return Ok(Next::Done);
            }
            _ => {}
        }
        self.refusal.map_or_else(|| Ok(session.rest()), Err)
    }

    /// Returns whether there is such an object.
    async fn send<K: Intent>(&mut self, cache: &Cache<Guard<K>>) -> Result<bool>
    where
        Guard<K>: Cached,
    {
        let object = cache.get(self.key);
        let sent = self.session.courier.send(self.key, object.as_deref()).await;
        let Some(object) = object else { return sent.map(|()| false) };
        let (notices, outbox) = (&mut self.notices[K::PLACE], &self.session.outbox);
        if let Err(invalid) = &object.0 {
            notices.warn::<K>(outbox, &invalid.metadata, "Unreadable", &invalid.error);
        }
        match notices.refusal::<K, _>(outbox, object.meta(), sent) {
            Err(refusal @ Error::Refused(_)) => self.refusal = Some(refusal),
            other => other?,
        }
        Ok(true)
    }

    /// Makes `host` an owner of its object, and returns that. A missing one is made if `required`,
    /// and its watch then brings us back.
    async fn own<K: Intent>(
        &self,
        cache: &Cache<Guard<K>>,
        host: &HostMetadata,
        required: bool,
    ) -> Result<Option<K>>
    where
        Guard<K>: Cached,
    {
        let cluster = self.session.cluster();
        let Some(object) = cache.get(self.key) else {
            if required && cache.is_installed() {
                let metadata = plan::owned_metadata(self.key, Vec::from_iter(host.owner_ref(&())));
                cache.create_readable(cluster, &K::blank(metadata)).await?;
            }
            return Ok(None);
        };
        if let Some(owners) = plan::adopted(object.meta(), host) {
            cache.wrote(Patch::owners(&owners).send(cluster, &*object).await?);
        }
        Ok(cache.get(self.key).and_then(|object| object.0.as_ref().ok().cloned()))
    }

    async fn serve_components(
        &mut self,
        host: &HostMetadata,
        report: Option<&FirmwareReport>,
    ) -> Result<()> {
        let cache = &self.session.components;
        let object = self.own(cache, host, report.is_some_and(|it| it.can_update)).await?;
        let (Some(object), Some(report)) = (object, report) else { return Ok(()) };
        if let Some(next) = plan::next_components(&object, report, SystemTime::now()) {
            // Its watch has it sent back, which is the service's leave to flash.
            let written = cache.replace_status(self.session.cluster(), &next).await?;
            let conditions = written.status.unwrap_or_default().conditions;
            self.tell_objection::<HostFirmwareComponents>(&written.metadata, &conditions);
        }
        Ok(())
    }

    async fn serve_settings(
        &mut self,
        host: &HostMetadata,
        firmware: Option<&FirmwareReport>,
    ) -> Result<()> {
        let session = self.session;
        let object = self.own(&session.settings, host, firmware.is_some()).await?;
        let Some(object) = object.filter(|_| firmware.is_some()) else { return Ok(()) };
        let report = BiosReport::get(&session.courier.service, self.key).await?;
        let Some(report) = report.filter(|it| plan::is_about(it, host)) else { return Ok(()) };

        let schema = Key::new(&self.key.namespace, &report.schema);
        let schema = Some(schema).filter(|_| !report.schema.is_empty());
        // First, so that it is there for whoever follows the reference, but status does not wait.
        let ensured = match &schema {
            Some(key) => schemas::ensure(session, key, Vec::from_iter(object.owner_ref(&()))).await,
            None => Ok(()),
        };
        if let Some(next) = plan::next_settings(&object, &report, firmware, SystemTime::now()) {
            let written = session.settings.replace_status(session.cluster(), &next).await?;
            let conditions = written.status.unwrap_or_default().conditions;
            self.tell_objection::<HostFirmwareSettings>(&written.metadata, &conditions);
        }
        schema.into_iter().for_each(|key| session.schema_queue.wake(key));
        ensured
    }

    fn tell_objection<K: Intent>(&mut self, object: &ObjectMeta, conditions: &[Condition]) {
        if let Some(Condition { message, observed_generation, .. }) = plan::objection(conditions) {
            let occasion = format!("{observed_generation} {message}");
            let (notices, outbox) = (&mut self.notices[K::PLACE], &self.session.outbox);
            notices.tell::<K>(outbox, object, "ValidationFailed", message, &occasion);
        }
    }
}
