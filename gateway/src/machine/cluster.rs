//! The life of an AzureStackHCICluster.

use std::sync::Arc;

use rackwright_manifests::hci::mirror::{
    self, KUBECONF_ANNOTATION, MANAGED_BY, Obstacle, is_provisioned, text,
};
use rackwright_proto::machine::v1::{Cluster, Phase};
use rackwright_proto::meta::v1::Origin;
use rackwright_rules::machine::{default_vnet, own_balancer};
use rackwright_store::Key;
use serde_json::{Value, json};

use super::kin::cluster_key;
use super::memory::{Memory, is_passing};
use super::raw::{Link, Raw};
use super::service::Resource;
use super::{Session, life, orders, secret};
use crate::cluster::Object;
use crate::error::Result;
use crate::patch::Patch;
use crate::queue::{Next, Reconciler};

pub struct Clusters(pub Arc<Session>);

impl Reconciler for Clusters {
    const KIND: &'static str = "AzureStackHCICluster";
    type Memory = Memory;

    async fn reconcile(&self, key: &Key, memory: &mut Memory) -> Result<Next> {
        let (session, held) = (&*self.0, &self.0.held_clusters);
        let Some(provider) = held.object(session, &session.clusters, key).await? else {
            return held.conclude(key, Ok(Next::Done));
        };
        memory.turn_to(&provider);
        let outcome = tend(session, &provider, memory).await;
        held.conclude(key, memory.refusal(&session.outbox, &provider, outcome))
    }
}

async fn tend(session: &Session, provider: &Arc<Raw>, memory: &mut Memory) -> Result<Next> {
    if provider.annotation(MANAGED_BY).or(mirror::label(&provider.metadata, MANAGED_BY)).is_some() {
        return hand_over(session, provider).await.map(|()| Next::Done);
    }
    let (lane, cluster) = (&session.clusters, cluster_key(provider));
    let core = session.core_clusters.get(&cluster);
    if !provider.has_finalizer() && (core.is_none() || provider.core_owner("Cluster").is_none()) {
        return Ok(Next::Done);
    }
    let is_paused = session.is_paused(Some(&cluster), std::slice::from_ref(provider));
    let mut patch = Patch::default();
    if text(&provider.spec["networkSpec"]["vnet"]["name"]).is_empty() {
        patch.set(&["spec", "networkSpec", "vnet", "name"], json!(default_vnet(&cluster.name)));
    }
    let Some(mut provider) = session.take_up(lane, provider, is_paused, patch, memory).await?
    else {
        return Ok(Next::Done);
    };
    let message = message(session, &provider, is_paused, memory).await?;
    let stored = session.held_clusters.send(session, &provider, message, memory).await?;
    if is_paused {
        lane.write_status(&provider, lane.draft(&provider).paused()).await?;
        return Ok(session.rest());
    }

    let status = stored.status.clone().unwrap_or_default();
    let progress = status.progress.clone().unwrap_or_default();
    let wait = if provider.is_going() {
        dismiss_members(session, &cluster).await?
    } else if status.provisioned {
        settle_endpoint(session, &mut provider, core.as_deref()).await?
    } else {
        None
    };
    for left in &status.left {
        memory.warn(&session.outbox, &provider, "LeftAtAgent", left);
    }
    if progress.phase() == Phase::Gone && wait.is_none() {
        return lane.release(&provider).await.map(|()| Next::Done);
    }
    // A new store has yet to look at it.
    let is_unseen = is_passing(&progress) && is_provisioned(&provider.status);
    if let Some(delay) = memory.delay(is_unseen && !provider.is_going()) {
        return Ok(Next::After(delay));
    }
    if progress.phase() == Phase::Failed {
        let message = mirror::respell(&progress.message);
        memory.warn(&session.outbox, &provider, "ClusterReconciliationFailed", &message);
    }
    lane.write_status(&provider, lane.draft(&provider).cluster(&status, wait)).await?;
    Ok(session.rest())
}

/// Leaves a cluster, with all that it has at the agent, to whoever manages it now.
async fn hand_over(session: &Session, provider: &Arc<Raw>) -> Result<()> {
    let held = session.held_clusters.feed.get(&provider.key());
    if let Some(metadata) = held.as_ref().and_then(|it| it.metadata.as_ref()) {
        Cluster::forget(&session.service, metadata).await?;
    }
    // A finalizer without our stamp may be the manager's.
    if provider.annotation(mirror::OWNER_ID_ANNOTATION).is_some() {
        session.clusters.release(provider).await?;
    }
    Ok(())
}

async fn message(
    session: &Session,
    provider: &Arc<Raw>,
    is_paused: bool,
    memory: &mut Memory,
) -> Result<Cluster> {
    let mut spec = mirror::cluster_spec(&provider.metadata, &provider.spec);
    life::complete(&mut spec.handling, is_paused, std::slice::from_ref(provider));
    if session.clusters.is_old() || provider.annotation(KUBECONF_ANNOTATION) == Some("true") {
        let key = secret::kubeconfig_of(&cluster_key(provider));
        let kubeconfig = memory.secret.read(session, &key).await?.unwrap_or_default();
        spec.kubeconfig = String::from_utf8(kubeconfig).unwrap_or_default();
    }
    Ok(Cluster {
        metadata: Some(mirror::metadata(&provider.metadata, Origin::Kubernetes)),
        spec: Some(spec),
        status: Some(mirror::recall_cluster(&provider.status)),
    })
}

/// Returns what the endpoint waits for.
async fn settle_endpoint(
    session: &Session,
    provider: &mut Arc<Raw>,
    core: Option<&Raw>,
) -> Result<Option<Obstacle>> {
    let cluster = cluster_key(provider);
    let has_endpoint = |it: &Raw| is_endpoint(&it.spec["controlPlaneEndpoint"]);
    let (name, balancer) = if let Some(name) = provider.spec["loadBalancerRef"]["name"].as_str() {
        (name.to_owned(), claim_balancer(session, &provider.beside(name), core).await?)
    } else if provider.spec["azureStackHCILoadBalancer"].is_object() {
        let key = provider.beside(&own_balancer(&cluster.name));
        (key.name.clone(), provide_balancer(session, &key, provider, core).await?)
    } else {
        let message =
            "it has no load balancer, and no spec.controlPlaneEndpoint here or in its Cluster";
        let is_given = has_endpoint(provider) || core.is_some_and(has_endpoint);
        return Ok((!is_given).then(|| Obstacle::new("WaitingForControlPlaneEndpoint", message)));
    };
    let address = match address(balancer.as_deref(), &cluster) {
        Ok(address) => address,
        Err(cause) => {
            let message = format!("the load balancer {name} {cause}");
            return Ok(Some(Obstacle::new("LoadBalancerProvisioning", message)));
        }
    };
    // The agent's load balancer keeps the port that it was made with.
    let served = balancer.as_ref().and_then(|it| it.status["port"].as_u64()).filter(|it| *it > 0);
    let port = served.unwrap_or(session.api_port(&cluster).into());
    let endpoint = json!({"host": address, "port": port});
    // The older provider never replaced an endpoint, and its clusters' certificates rely on that.
    let is_kept = session.clusters.is_old() && has_endpoint(provider);
    if !is_kept && provider.spec["controlPlaneEndpoint"] != endpoint {
        let mut patch = Patch::default();
        patch.set(&["spec", "controlPlaneEndpoint"], endpoint);
        *provider = session.clusters.patch(provider, patch).await?;
    }
    Ok(None)
}

fn is_endpoint(endpoint: &Value) -> bool {
    !text(&endpoint["host"]).is_empty() && endpoint["port"].as_i64() > Some(0)
}

/// The error says why it cannot serve as the cluster's endpoint.
pub fn address<'a>(balancer: Option<&'a Raw>, cluster: &Key) -> Result<&'a str, String> {
    let balancer = balancer.ok_or("does not exist in this namespace yet")?;
    if mirror::cluster_name(&balancer.metadata).is_some_and(|name| name != cluster.name) {
        return Err("belongs to another cluster".into());
    }
    let status = &balancer.status;
    match (text(&status["address"]), text(&status["errorMessage"])) {
        _ if balancer.is_going() => Err("is being deleted".into()),
        (address, _) if status["ready"] == true && !address.is_empty() => Ok(address),
        (_, "") => Err("is not ready".into()),
        (_, error) => Err(format!("is not ready: {error}")),
    }
}

/// Makes the Cluster the owner of the LoadBalancer that the user wrote for it.
async fn claim_balancer(
    session: &Session,
    key: &Key,
    core: Option<&Raw>,
) -> Result<Option<Arc<Raw>>> {
    let Some(balancer) = session.balancers.get(key) else { return Ok(None) };
    let is_free = balancer.core_owner("Cluster").is_none() && !balancer.is_paused();
    let Some(core) = core.filter(|_| is_free) else { return Ok(Some(balancer)) };
    let mut owners = balancer.metadata.owner_references.clone().unwrap_or_default();
    owners.push(core.as_owner());
    session.balancers.patch(&balancer, Patch::owners(&owners)).await.map(Some)
}

/// Makes the AzureStackHCILoadBalancer, or has it follow the cluster's spec.
async fn provide_balancer(
    session: &Session,
    key: &Key,
    provider: &Raw,
    core: Option<&Raw>,
) -> Result<Option<Arc<Raw>>> {
    let order = orders::balancer(provider);
    match (session.balancers.get(key), core.filter(|it| !it.is_going())) {
        (Some(balancer), _) if !balancer.is_going() && !balancer.is_paused() => {
            session.balancers.patch(&balancer, order.patch(&balancer.spec)).await?;
        }
        (None, Some(core)) => {
            let metadata = orders::metadata(&key.name, core.name(), provider, core);
            session.balancers.create(metadata, order.spec()).await?;
        }
        _ => {}
    }
    claim_balancer(session, key, core).await
}

/// Deletes what nobody else would: machines first, then load balancers. Returns what is still there.
async fn dismiss_members(session: &Session, cluster: &Key) -> Result<Option<Obstacle>> {
    let machines = session.machines_of(cluster);
    for machine in machines.iter().filter(|it| !it.is_going()) {
        if let Some(owner) = machine.core_owner("Machine") {
            if session.core_machine_of(machine).is_some() {
                continue;
            }
            session.core_machines.confirm_gone(&machine.beside(owner)).await?;
        }
        session.machines.delete(machine).await?;
    }
    if let Some(wait) = awaiting("AzureStackHCIMachineDeleting", &machines) {
        return Ok(Some(wait));
    }
    // These have outlived their machines. Others were written by hand, and the service waits for them.
    let mut strays = session.vms_of(cluster);
    strays.retain(|vm| vm.core_owner("Machine").is_some());
    for vm in &strays {
        session.vms.delete(vm).await?;
    }
    if let Some(wait) = awaiting("AzureStackHCIMachineDeleting", &strays) {
        return Ok(Some(wait));
    }
    let balancers = session.balancers.linked(Link::Cluster, cluster);
    for balancer in &balancers {
        session.balancers.delete(balancer).await?;
    }
    Ok(awaiting("LoadBalancerDeleting", &balancers))
}

/// It gives no number, which would cost a write for each one that goes.
fn awaiting(reason: &str, objects: &[Arc<Raw>]) -> Option<Obstacle> {
    let kind = &objects.first()?.types.kind;
    Some(Obstacle::new(reason, format!("waiting for its {kind} objects to go")))
}
