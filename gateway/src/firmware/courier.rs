//! Sends a host's firmware objects: when they change, and ahead of the host itself.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use rackwright_manifests::metal3::BareMetalHost;
use rackwright_manifests::metal3::firmware::{
    HostFirmwareComponents, HostFirmwareSettings, HostUpdatePolicy,
};
use rackwright_proto::inventory::v1::HostSpec;
use rackwright_store::Key;
use tokio::time::timeout;

use super::Session;
use super::intents::Intent;
use super::plan::{self, Lead, Occasion};
use crate::cache::{Cache, Cached, version};
use crate::channel::Channel;
use crate::cluster::{Cluster, Object};
use crate::error::{Error, Result};
use crate::guard::Guard;
use crate::ledger::Ledger;
use crate::session::mirrored;
use crate::verbs::{Readable, Writable, withdraw};

/// How long a host waits for its objects to be taken. Once that has failed, no host waits.
const PATIENCE: Duration = Duration::from_secs(3);

/// What the service has been told of one object.
#[derive(Default)]
struct Told {
    /// A live read can be ahead of the cache, and the cache must not undo it.
    newest_version: Option<u128>,
    absent: bool,
}

pub struct Courier {
    pub(super) cluster: Cluster,
    pub(super) service: Channel,
    /// Every kind counts as empty.
    pub(super) ignores_objects: bool,
    told: Ledger<[Told; 3]>,
    session: Mutex<Weak<Session>>,
    answering: AtomicBool,
}

impl Courier {
    pub fn new(cluster: Cluster, service: Channel, ignores_objects: bool) -> Arc<Self> {
        Arc::new(Self {
            cluster,
            service,
            ignores_objects,
            told: Ledger::default(),
            session: Mutex::default(),
            answering: AtomicBool::new(true),
        })
    }

    /// To be called before `spec` is sent to inventory. `read_for` is kept between calls for a host.
    ///
    /// If the service is down, the host goes without: a service that starts holds every host at its
    /// gate until it has been sent everything.
    pub async fn send_ahead(
        &self,
        host: &BareMetalHost,
        spec: &HostSpec,
        read_for: &mut Option<Occasion>,
    ) {
        if self.ignores_objects || !self.answering.load(Ordering::Relaxed) {
            return;
        }
        let occasion = match plan::lead(host, spec) {
            Lead::None => return,
            Lead::Cached => None,
            Lead::Live(occasion) => Some(occasion),
        };
        let live = occasion.is_some() && occasion != *read_for;
        let (key, session) = (host.key(), self.session.lock().upgrade());
        let session = session.as_deref();
        let sent = tokio::join!(
            self.send_one::<HostFirmwareSettings>(&key, live, session.map(|it| &it.settings)),
            self.send_one::<HostFirmwareComponents>(&key, live, session.map(|it| &it.components)),
            self.send_one::<HostUpdatePolicy>(&key, live, session.map(|it| &it.policies)),
        );
        match sent.0.and(sent.1).and(sent.2) {
            Ok(()) => *read_for = occasion,
            Err(cause) => {
                tracing::warn!(host = %key, cause, "hosts go ahead of their firmware objects");
                self.answering.store(false, Ordering::Relaxed);
                // That reconcile finds out when the service answers again.
                session.inspect(|session| session.host_queue.wake(key));
            }
        }
    }

    /// Fails only if the service does not answer. A refusal is for the session to report.
    async fn send_one<K: Intent>(
        &self,
        key: &Key,
        live: bool,
        cache: Option<&Cache<Guard<K>>>,
    ) -> Result<(), String>
    where
        Guard<K>: Cached,
    {
        let objects = self.cluster.within::<Guard<K>>(&key.namespace);
        let read = if live { objects.get_opt(&key.name).await.ok() } else { None };
        let Some(object) = read.map(|it| it.map(Arc::new)).or_else(|| Some(cache?.get(key))) else {
            return Ok(());
        };
        match timeout(PATIENCE, self.send(key, object.as_deref())).await {
            Ok(Ok(()) | Err(Error::Stale | Error::Refused(_))) => Ok(()),
            Ok(Err(Error::Failed(cause))) => Err(cause),
            Err(_) => Err("the firmware service did not answer in time".into()),
        }
    }

    /// Sends an object, or its absence, unless the service knows that already.
    pub(super) async fn send<K: Intent>(&self, key: &Key, object: Option<&Guard<K>>) -> Result<()> {
        let entry = self.told.entry(key);
        let told = &mut entry.lock().await[K::PLACE];
        match object {
            Some(object) if version(object) <= told.newest_version => {}
            Some(object) => {
                told.absent = false;
                self.apply(object).await?;
                told.newest_version = version(object);
            }
            None if told.absent => {}
            None => {
                let held = K::Message::get(&self.service, key).await?;
                if held.as_ref().and_then(mirrored).is_some() && !self.ignores_objects {
                    self.cluster.confirm_gone::<K>(key).await?;
                }
                withdraw(&self.service, held.as_ref()).await?;
                told.absent = true;
            }
        }
        Ok(())
    }

    /// Takes back all that was sent for a host that is not ours, or no longer.
    pub(super) async fn disown(&self, key: &Key) -> Result<()> {
        self.take_back::<HostFirmwareSettings>(key).await?;
        self.take_back::<HostFirmwareComponents>(key).await?;
        self.take_back::<HostUpdatePolicy>(key).await?;
        self.forget(key);
        Ok(())
    }

    async fn take_back<K: Intent>(&self, key: &Key) -> Result<()> {
        let entry = self.told.entry(key);
        let told = &mut entry.lock().await[K::PLACE];
        let held = K::Message::get(&self.service, key).await?;
        if held.as_ref().and_then(mirrored).is_some() && !self.ignores_objects {
            // The host may just have entered, and have had this sent ahead of it.
            let hosts = self.cluster.within::<BareMetalHost>(&key.namespace);
            let live = hosts.get_metadata_opt(&key.name).await?;
            if live.is_some_and(|host| self.cluster.hosts.holds(&host.metadata)) {
                return Err(Error::Stale);
            }
        }
        *told = Told::default();
        withdraw(&self.service, held.as_ref()).await
    }

    /// An object that cannot be sent still counts: its stand-in replaces what it asked for before.
    async fn apply<K: Intent>(&self, object: &Guard<K>) -> Result<()> {
        let stand_in = match &object.0 {
            Ok(readable) => match readable.message().apply(&self.service).await {
                Err(Error::Refused(cause)) => {
                    readable.stand_in(&cause).apply(&self.service).await?;
                    return Err(Error::Refused(cause));
                }
                other => return other.map(drop),
            },
            Err(invalid) => K::blank(invalid.metadata.clone()).stand_in(plan::UNREADABLE),
        };
        stand_in.apply(&self.service).await.map(drop)
    }

    /// The service is there, and may have an empty store.
    pub(super) fn begin_anew(&self) {
        self.told.clear();
        self.note_answer();
    }

    /// The session's caches are complete.
    pub(super) fn draw_on(&self, session: &Arc<Session>) {
        *self.session.lock() = Arc::downgrade(session);
    }

    pub(super) fn note_answer(&self) {
        self.answering.store(true, Ordering::Relaxed);
    }

    /// Has the objects of `key` sent again.
    pub(super) fn forget(&self, key: &Key) {
        self.told.remove_if(key, || true);
    }
}
