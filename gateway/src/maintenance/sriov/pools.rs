//! SriovNetworkPoolConfigs, each as a pool.

use std::sync::Arc;

use kube::Resource;
use kube::api::ObjectMeta;
use rackwright_manifests::sriov::{SriovNetworkPoolConfig, pool_to_proto};
use rackwright_proto::maintenance::v1::Pool;
use rackwright_proto::meta::v1::Origin;
use rackwright_store::Key;

use super::offload;
use crate::cluster::Object;
use crate::error::Result;
use crate::maintenance::Session;
use crate::maintenance::rules::{UNREADABLE, prune};
use crate::notices::Notices;
use crate::queue::{Next, Reconciler};
use crate::verbs::Writable;

pub struct Pools(pub Arc<Session>);

impl Reconciler for Pools {
    const KIND: &'static str = "SriovNetworkPoolConfig";
    type Memory = Notices;

    async fn reconcile(&self, key: &Key, notices: &mut Notices) -> Result<Next> {
        let (session, lane) = (&*self.0, &self.0.pool_objects);
        let Some(object) = lane.cache.get(key) else {
            return prune::<_, Pool>(session, lane, key).await;
        };
        let (outbox, metadata) = (&session.outbox, object.meta());
        let config = notices.read(outbox, &object).ok();
        let pool =
            config.map_or_else(|| unreadable(metadata), |it| pool_to_proto(it, Origin::Kubernetes));
        let stored = pool.apply(&session.service).await;
        // Other requesters have no need of it.
        lane.unsent.conclude(key, &stored);
        let stored = notices.refusal::<SriovNetworkPoolConfig, _>(outbox, metadata, stored)?;

        let answer = stored.status.filter(|it| Some(it.observed_generation) == metadata.generation);
        if let Some(warning) = answer.map(|it| it.warning).filter(|it| !it.is_empty()) {
            notices.warn::<SriovNetworkPoolConfig>(outbox, metadata, "NeverDrained", &warning);
        }
        if let Some(config) = config {
            let kept = offload::keep(session, config, notices).await;
            notices.refusal::<SriovNetworkPoolConfig, _>(outbox, metadata, kept)?;
        }
        Ok(session.rest())
    }
}

/// Stands in for a config that cannot be decoded. Its selector is invalid, so it stops every node.
fn unreadable(metadata: &ObjectMeta) -> Pool {
    let empty = SriovNetworkPoolConfig { metadata: metadata.clone(), ..Default::default() };
    let mut pool = pool_to_proto(&empty, Origin::Kubernetes);
    pool.spec.get_or_insert_default().selector = UNREADABLE.into();
    pool
}

impl Session {
    pub(super) fn pools_are_sent(&self) -> bool {
        self.pool_objects.cache.all().iter().all(|config| {
            let held = self.pools.get(&config.key());
            held.and_then(|it| Some(it.metadata.as_ref()?.generation)) >= config.meta().generation
        })
    }
}
