//! Which work a change on either side wakes.

use std::convert::Infallible;

use kube::Resource;
use rackwright_manifests::repairman::MaintenanceRequest;
use rackwright_proto::maintenance::v1 as api;
use rackwright_store::Key;

use super::claims::Requester;
use super::{Session, clusters, selectors, sriov};
use crate::cache::{Cached, SecretMetadata};
use crate::cluster::Object;
use crate::error::Result;
use crate::guard::Guard;

impl Session {
    pub(super) async fn follow_service(&self) -> Result<Infallible> {
        let window_changed = |key, window: Option<&api::Window>| {
            self.mirrors.queue.wake(key);
            let participants =
                window.iter().flat_map(|it| &it.status).flat_map(|it| &it.participants);
            for requester in participants.filter_map(|it| Requester::of(it.spec.as_ref()?)) {
                // Only these show the progress of the drain.
                match requester {
                    Requester::Nvidia(key) => self.node_maintenances.queue.wake(key),
                    Requester::Sriov(node) => self.drains.wake(node),
                    Requester::Repairman(_) | Requester::Machine(_) => {}
                }
            }
        };
        let claim_changed = |key: Key, claim: Option<&api::Claim>| {
            let Some(requester) = claim.and_then(|it| Requester::of(it.spec.as_ref()?)) else {
                return;
            };
            self.filed.note(&requester, &key, self.claims.get(&key).is_some());
            match requester {
                Requester::Sriov(node) => self.drains.wake(node),
                Requester::Repairman(key) => self.requests.queue.wake(key),
                Requester::Machine(key) => self.removals.queue.wake(key),
                Requester::Nvidia(key) => self.node_maintenances.queue.wake(key),
            }
        };
        let service = &self.service;
        tokio::select! {
            failed = self.windows.follow(service, window_changed) => failed,
            failed = self.claims.follow(service, claim_changed) => failed,
            failed = self.policies.follow(service, |key, _| self.policy_objects.queue.wake(key)) => failed,
            failed = self.pools.follow(service, |key, _| self.pool_objects.queue.wake(key)) => failed,
            failed = self.limits.follow(service, |key, _| self.limit_objects.queue.wake(key)) => failed,
            failed = self.clusters.follow(service, |key, _| self.kubeconfigs.queue.wake(key)) => failed,
        }
    }

    pub(super) async fn follow_cluster(&self) {
        let cluster = &self.cluster;
        let request_changed = |request: &Guard<MaintenanceRequest>| {
            self.requests.queue.wake(request.key());
            request.references().into_iter().for_each(|key| self.selectors.queue.wake(key));
        };
        let secret_changed = |secret: &SecretMetadata| {
            clusters::cluster_of(secret.meta())
                .into_iter()
                .for_each(|key| self.kubeconfigs.queue.wake(key));
        };
        let node_changed = |node: &selectors::NodeMetadata| {
            if sriov::Request::of(node.meta()).is_some() {
                self.drains.wake(node.key());
            }
            self.selectors.cache.keys().into_iter().for_each(|key| self.selectors.queue.wake(key))
        };
        tokio::select! {
            () = self.mirrors.watch(cluster) => {}
            () = self.policy_objects.watch(cluster) => {}
            () = self.limit_objects.watch(cluster) => {}
            () = self.pool_objects.watch(cluster) => {}
            () = self.node_maintenances.watch(cluster) => {}
            () = self.selectors.watch(cluster) => {}
            () = self.requests.watch_with(cluster, request_changed) => {}
            never = self.kubeconfigs.cache.watch_labelled(cluster.served(), clusters::LABEL, secret_changed) => match never {},
            never = Box::pin(self.removals.watch(cluster)) => match never {},
            never = self.nodes.watch(cluster.served(), node_changed) => match never {},
        }
    }
}
