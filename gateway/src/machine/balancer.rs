//! The life of an AzureStackHCILoadBalancer, or of the older LoadBalancer.

use std::sync::Arc;

use rackwright_manifests::hci::mirror::{self, text};
use rackwright_proto::machine::v1::{LoadBalancer, LoadBalancerStatus, Phase};
use rackwright_proto::meta::v1::Origin;
use rackwright_store::Key;

use super::memory::{Memory, is_passing};
use super::raw::{Link, Raw};
use super::{Session, life, orders};
use crate::cluster::Object;
use crate::error::{Error, Result};
use crate::patch::Patch;
use crate::queue::{Next, Reconciler};

pub struct Balancers(pub Arc<Session>);

impl Reconciler for Balancers {
    const KIND: &'static str = "AzureStackHCILoadBalancer";
    type Memory = Memory;

    async fn reconcile(&self, key: &Key, memory: &mut Memory) -> Result<Next> {
        let (session, held) = (&*self.0, &self.0.held_balancers);
        let Some(balancer) = held.object(session, &session.balancers, key).await? else {
            return held.conclude(key, Ok(Next::Done));
        };
        memory.turn_to(&balancer);
        let outcome = tend(session, &balancer, memory).await;
        held.conclude(key, memory.refusal(&session.outbox, &balancer, outcome))
    }
}

async fn tend(session: &Session, balancer: &Arc<Raw>, memory: &mut Memory) -> Result<Next> {
    let lane = &session.balancers;
    let cluster = mirror::cluster_name(&balancer.metadata).map(|name| balancer.beside(name));
    let provider = cluster.as_ref().and_then(|it| session.provider_of(it));
    if !balancer.has_finalizer() && (provider.is_none() || balancer.core_owner("Cluster").is_none())
    {
        return Ok(Next::Done);
    }
    let lineage = session.balancer_lineage(balancer.clone());
    let is_paused = session.is_paused(cluster.as_ref(), &lineage);
    let taken = session.take_up(lane, balancer, is_paused, Patch::default(), memory).await?;
    let Some(balancer) = taken else { return Ok(Next::Done) };

    let mut spec = mirror::load_balancer_spec(&balancer.metadata, &balancer.spec);
    spec.port = cluster.map_or(0, |it| session.api_port(&it));
    let kubernetes_version = provider.as_ref().map_or("", |it| text(&it.spec["version"]));
    mirror::default_image(spec.image.get_or_insert_default(), lane.version(), kubernetes_version);
    life::complete(&mut spec.handling, is_paused, &lineage);
    let message = LoadBalancer {
        metadata: Some(mirror::metadata(&balancer.metadata, Origin::Kubernetes)),
        spec: Some(spec),
        status: Some(mirror::recall_load_balancer(&balancer.status)),
    };
    let stored = session.held_balancers.send(session, &balancer, message, memory).await?;
    if is_paused {
        lane.write_status(&balancer, lane.draft(&balancer).paused()).await?;
        return Ok(session.rest());
    }

    let status = stored.status.clone().unwrap_or_default();
    let progress = status.progress.clone().unwrap_or_default();
    if progress.phase() == Phase::Gone {
        return finish(session, &balancer).await.map(|()| session.rest());
    }
    let staffed = staff(session, &balancer, provider.as_deref(), &status).await;
    // A new store has yet to look at it.
    let is_unseen = is_passing(&progress) && balancer.status["ready"] == true && !status.ready;
    if let Some(delay) = memory.delay(is_unseen && !balancer.is_going()) {
        return staffed.map(|()| Next::After(delay));
    }
    let status = lane.draft(&balancer).load_balancer(balancer.name(), &status);
    if let Some(reason) = status["errorReason"].as_str() {
        memory.warn(&session.outbox, &balancer, reason, text(&status["errorMessage"]));
    }
    lane.write_status(&balancer, status).await.and(staffed).map(|()| session.rest())
}

/// Makes and deletes the virtual machines that the service asks for.
async fn staff(
    session: &Session,
    balancer: &Raw,
    provider: Option<&Raw>,
    status: &LoadBalancerStatus,
) -> Result<()> {
    let replicas = session.vms.linked(Link::Balancer, &balancer.key());
    // Orders that were given for an earlier spec are not carried out.
    let observed = status.progress.as_ref().map(|it| it.observed_generation);
    if observed < balancer.metadata.generation {
        return Ok(());
    }
    for vm in replicas.iter().filter(|vm| status.to_remove.iter().any(|it| it == vm.name())) {
        session.vms.delete(vm).await?;
    }
    let Some(provider) = provider.filter(|_| !balancer.is_going()) else { return Ok(()) };
    for replica in &status.to_add {
        match session.vms.get(&balancer.beside(&replica.name)) {
            Some(vm) if mirror::balancer_name(&vm.metadata) == Some(balancer.name()) => {}
            Some(vm) => return Err(Error::Refused(format!("{vm:?} belongs to something else"))),
            None => {
                let (metadata, spec) =
                    orders::replica(session.vms.version(), replica, balancer, provider);
                session.vms.create(metadata, spec).await?;
            }
        }
    }
    Ok(())
}

/// The service does not know of a replica that was made a moment ago.
async fn finish(session: &Session, balancer: &Arc<Raw>) -> Result<()> {
    let replicas = session.vms.linked(Link::Balancer, &balancer.key());
    for vm in &replicas {
        session.vms.delete(vm).await?;
    }
    if replicas.is_empty() { session.balancers.release(balancer).await } else { Ok(()) }
}
