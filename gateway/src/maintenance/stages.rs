//! The order in which a session sends things. Each stage goes on until the session ends, and
//! starts the next once it has sent everything.

use std::sync::Arc;

use kube::Resource;

use super::claims::Requester;
use super::{Session, clusters, mirrors, nvidia, removals, requests, rules, selectors, sriov};
use crate::error::Result;

impl Session {
    pub(super) async fn serve(
        self: &Arc<Self>,
        sync: impl Future<Output = Result<()>>,
    ) -> Result<()> {
        self.serve_mirrors(self.serve_rules(self.serve_requests(sync))).await
    }

    async fn serve_mirrors(self: &Arc<Self>, next: impl Future<Output = Result<()>>) -> Result<()> {
        self.mirrors.cache.ready().await;
        let send = async {
            // A window that the service holds has nothing to be sent.
            self.mirrors.send_all(Vec::new()).await;
            next.await
        };
        tokio::select! {
            failed = send => failed,
            never = self.mirrors.queue.run(mirrors::Mirrors(self.clone())) => match never {},
        }
    }

    async fn serve_rules(self: &Arc<Self>, next: impl Future<Output = Result<()>>) -> Result<()> {
        tokio::join!(
            self.policy_objects.cache.ready(),
            self.limit_objects.cache.ready(),
            self.pool_objects.cache.ready(),
            self.kubeconfigs.cache.ready()
        );
        let send_clusters = async {
            let lane = &self.kubeconfigs;
            let secrets = lane.cache.all();
            let named = secrets.iter().filter_map(|secret| clusters::cluster_of(secret.meta()));
            lane.send(named.chain(self.clusters.keys()).collect::<Vec<_>>()).await;
        };
        let send = async {
            tokio::join!(
                self.policy_objects.send_all(self.policies.keys()),
                self.limit_objects.send_all(self.limits.keys()),
                self.pool_objects.send_all(self.pools.keys()),
                send_clusters,
            );
            next.await
        };
        tokio::select! {
            failed = send => failed,
            never = self.policy_objects.queue.run(rules::Policies(self.clone())) => match never {},
            never = self.limit_objects.run(rules::Limits(self.clone())) => match never {},
            never = self.pool_objects.run(sriov::Pools(self.clone())) => match never {},
            never = self.kubeconfigs.queue.run(clusters::Clusters(self.clone())) => match never {},
        }
    }

    async fn serve_requests(
        self: &Arc<Self>,
        next: impl Future<Output = Result<()>>,
    ) -> Result<()> {
        tokio::join!(self.requests.cache.ready(), self.node_maintenances.cache.ready());
        let (mut requests, mut node_maintenances, mut machines) =
            (Vec::new(), Vec::new(), Vec::new());
        for requester in self.filed.requesters() {
            match requester {
                Requester::Repairman(key) => requests.push(key),
                Requester::Nvidia(key) => node_maintenances.push(key),
                Requester::Machine(key) => machines.push(key),
                Requester::Sriov(_) => {}
            }
        }
        let send = async {
            tokio::join!(
                self.requests.send_all(requests),
                self.node_maintenances.send_all(node_maintenances),
                self.drains.settled(),
                self.removals.send_all(machines),
            );
            next.await
        };
        let selectors = async {
            tokio::join!(self.selectors.cache.ready(), self.nodes.ready());
            self.selectors.run(selectors::Selectors(self.clone())).await
        };
        tokio::select! {
            failed = send => failed,
            never = self.requests.run(requests::Requests::new(self.clone())) => match never {},
            never = self.node_maintenances.run(nvidia::NodeMaintenances(self.clone())) => match never {},
            never = self.removals.queue.run(removals::Machines(self.clone())) => match never {},
            () = Box::pin(self.serve_drains()) => Ok(()),
            never = selectors => match never {},
        }
    }
}
