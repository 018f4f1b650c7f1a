//! What SR-IOV asks of maintenance directly: pools, and drains for upstream's node daemon.

mod daemons;
mod offload;
mod plan;
mod pools;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use kube::core::PartialObjectMeta;
use kube::{Resource, ResourceExt};
use rackwright_manifests::sriov::keys::CURRENT_STATE_ANNOTATION;
use rackwright_manifests::sriov::{SriovNetworkNodeState, SriovNetworkPoolConfig};
use rackwright_proto::network::v1::GetSettingsRequest;
use rackwright_proto::network::v1::operator_config_service_client::OperatorConfigServiceClient;
use rackwright_store::{Backoff, Key};
use tokio::sync::SetOnce;
use tokio::time::{sleep, timeout};

use self::plan::Progress;
pub use self::plan::{OWNER, Request};
pub use self::pools::Pools;
use super::claims::Requester;
use super::{Lane, Session};
use crate::cache::Cached;
use crate::channel::Channel;
use crate::guard::Guard;

const BACKOFF: Backoff =
    Backoff { first: Duration::from_millis(100), longest: Duration::from_secs(10) };
/// How long everybody else waits for the drains that are under way to be counted.
const PATIENCE: Duration = Duration::from_secs(5);

type StateMetadata = PartialObjectMeta<SriovNetworkNodeState>;

impl Cached for Guard<SriovNetworkPoolConfig> {}

impl Cached for StateMetadata {
    fn trim(&mut self) {
        (self.metadata.managed_fields, self.metadata.owner_references) = (None, None);
        self.annotations_mut().retain(|key, _| key == CURRENT_STATE_ANNOTATION);
    }

    fn is_news(&self, earlier: &Self) -> bool {
        self.annotations() != earlier.annotations()
    }
}

#[derive(Clone, PartialEq)]
struct Settings {
    namespace: String,
    resource_prefix: String,
}

/// The drains that upstream's daemons ask for. Its queue is keyed by node.
#[derive(Default)]
pub struct Drains {
    states: Lane<StateMetadata>,
    /// The drains that were found under way have their claims.
    counted: AtomicBool,
    /// So they have, or there is no telling just now.
    settled: SetOnce<()>,
}

impl Drains {
    pub fn ignored_if(is_ignored: bool) -> Self {
        Self { states: Lane::ignored_if(is_ignored), ..Self::default() }
    }

    pub fn wake(&self, node: Key) {
        self.states.queue.wake(node);
    }

    pub async fn settled(&self) {
        let _ = timeout(PATIENCE, self.settled.wait()).await;
    }

    fn settle(&self) {
        let _ = self.settled.set(());
    }
}

impl Session {
    /// Ends when the CRD comes or goes, or the settings change.
    pub(super) async fn serve_drains(self: &Arc<Self>) {
        let drains = &self.drains;
        if drains.states.is_ignored {
            drains.settle();
            return std::future::pending().await;
        }
        let settings = settings(&self.network, || drains.settle()).await;
        let changed = async {
            loop {
                sleep(self.resync_interval).await;
                if self::settings(&self.network, || ()).await != settings {
                    return;
                }
            }
        };
        if !self.cluster.serves(&Key::new(&settings.namespace, "")) {
            drains.settle();
            return changed.await;
        }

        let state_changed = |state: &StateMetadata| {
            let node = Key::new("", &state.name_any());
            let asks = self.nodes.get(&node).is_none_or(|it| Request::of(it.meta()).is_some());
            if asks || Progress::of(state.meta()) != Some(Progress::Idle) {
                drains.wake(node);
            }
        };
        let states = self.cluster.within(&settings.namespace);
        let work = async {
            drains.states.cache.ready().await;
            if !drains.states.cache.is_installed() {
                drains.settle();
            }
            self.nodes.ready().await;
            let daemons = daemons::Daemons { session: self.clone(), settings: settings.clone() };
            tokio::join!(self.count_drains(), drains.states.queue.run(daemons))
        };
        tokio::select! {
            () = drains.states.cache.watch_if_installed(states, state_changed) => {}
            () = changed => {}
            ((), never) = work => match never {},
        }
    }

    async fn count_drains(&self) {
        let states = self.drains.states.cache.all();
        let busy =
            states.iter().filter(|it| Progress::of(it.meta()).is_some_and(Progress::is_granted));
        let filed = self.filed.requesters().into_iter().filter_map(|requester| match requester {
            Requester::Sriov(node) => Some(node),
            _ => None,
        });
        let nodes: Vec<_> = busy.map(|it| Key::new("", &it.name_any())).chain(filed).collect();
        drop(states);
        self.drains.states.send(nodes).await;
        self.drains.counted.store(true, Ordering::Relaxed);
        self.drains.settle();
    }
}

/// Asks until the network service answers.
async fn settings(network: &Channel, on_failure: impl Fn()) -> Settings {
    let mut client = OperatorConfigServiceClient::new(network.clone());
    let mut failures = 0;
    loop {
        if let Ok(Ok(reply)) = timeout(PATIENCE, client.get_settings(GetSettingsRequest {})).await {
            let reply = reply.into_inner();
            return Settings { namespace: reply.namespace, resource_prefix: reply.resource_prefix };
        }
        on_failure();
        failures += 1;
        sleep(BACKOFF.pause(failures, fastrand::u16(..))).await;
    }
}
