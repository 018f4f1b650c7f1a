//! The life of an AzureStackHCIMachine.

use std::sync::Arc;

use rackwright_manifests::hci::mirror::{
    Obstacle, PROVIDER_ANNOTATION, has_run, is_provisioned, text,
};
use rackwright_proto::machine::v1::Reason;
use rackwright_store::Key;
use serde_json::{Value, json};

use super::Session;
use super::memory::Memory;
use super::orders::{self, Order, Sources};
use super::raw::Raw;
use crate::cluster::Object;
use crate::error::{Error, Result};
use crate::patch::Patch;
use crate::queue::{Next, Reconciler};

pub struct Machines(pub Arc<Session>);

impl Reconciler for Machines {
    const KIND: &'static str = "AzureStackHCIMachine";
    type Memory = Memory;

    async fn reconcile(&self, key: &Key, memory: &mut Memory) -> Result<Next> {
        let Some(machine) = self.0.machines.get(key) else { return Ok(Next::Done) };
        memory.turn_to(&machine);
        let outcome = tend(&self.0, &machine, memory).await;
        memory.refusal(&self.0.outbox, &machine, outcome).map(|()| self.0.rest())
    }
}

async fn tend(session: &Session, machine: &Arc<Raw>, memory: &mut Memory) -> Result<()> {
    let (lane, cluster) = (&session.machines, session.cluster_of_machine(machine));
    let core_machine = session.core_machine_of(machine);
    let owners = core_machine.zip(cluster.as_ref().and_then(|it| session.core_clusters.get(it)));
    if owners.is_none() && !machine.has_finalizer() {
        return Ok(());
    }
    let is_paused = session.is_paused(cluster.as_ref(), std::slice::from_ref(machine));
    let patch = identify(session, machine);
    let Some(machine) = session.take_up(lane, machine, is_paused, patch, memory).await? else {
        return Ok(());
    };
    if is_paused {
        return lane.write_status(&machine, lane.draft(&machine).paused()).await;
    }
    let vm = session.vm_of(&machine);
    let wait = match (&vm, owners) {
        (None, _) if machine.is_going() => return finish(session, &machine).await,
        (Some(vm), _) if machine.is_going() => session.vms.delete(vm).await.map(|()| None)?,
        (_, Some((core_machine, core_cluster))) => {
            provide(session, &machine, &core_machine, &core_cluster, vm.as_ref(), memory).await?
        }
        (Some(_), None) => None,
        (None, None) if is_provisioned(&machine.status) => Some(not_made_again()),
        (None, None) => return Ok(()),
    };
    let vm_status = vm.as_ref().map_or(&Value::Null, |it| &it.status);
    if wait.is_none() && vm_status.is_null() && machine.status.is_null() {
        return Ok(());
    }
    if lane.is_old()
        && let Some(reason) = vm_status["failureReason"].as_str()
    {
        memory.warn(&session.outbox, &machine, reason, text(&vm_status["failureMessage"]));
    }
    lane.write_status(&machine, lane.draft(&machine).machine(vm_status, wait)).await
}

/// Cluster API reads the provider ID only once the machine is provisioned.
fn identify(session: &Session, machine: &Raw) -> Patch {
    let mut patch = Patch::default();
    if text(&machine.spec["providerID"]).is_empty() {
        let id = session.machines.version().provider_id(machine.name());
        patch.set(&["spec", "providerID"], json!(id));
    }
    if machine.annotation(PROVIDER_ANNOTATION).is_none() {
        patch.set(&["metadata", "annotations", PROVIDER_ANNOTATION], json!("true"));
    }
    patch
}

async fn finish(session: &Session, machine: &Arc<Raw>) -> Result<()> {
    if session.vms.get(&machine.key()).is_none() {
        session.vms.confirm_gone(&machine.key()).await?;
    }
    session.machines.release(machine).await
}

/// Makes the virtual machine, or has it follow the machine. Returns what stands in the way.
async fn provide(
    session: &Session,
    machine: &Raw,
    core_machine: &Raw,
    core_cluster: &Raw,
    vm: Option<&Arc<Raw>>,
    memory: &mut Memory,
) -> Result<Option<Obstacle>> {
    let key = machine.key();
    let held = session.held_vms.feed.get(&key).filter(|_| vm.is_some());
    memory.has_run |= is_provisioned(&machine.status)
        || orders::was_provisioned(core_machine)
        || vm.is_some_and(|it| has_run(&it.status))
        || held.is_some_and(|it| it.status.as_ref().is_some_and(|it| it.provisioned));
    if memory.has_run {
        return Ok(vm.is_none().then(not_made_again));
    }
    match (vm, order(session, machine, core_machine, core_cluster)) {
        (Some(vm), Ok(order)) if !vm.is_going() && !vm.is_paused() => {
            session.vms.patch(vm, order.patch(&vm.spec)).await.map(|_| None)
        }
        (Some(_), _) => Ok(None),
        (None, Err(wait)) => Ok(Some(wait)),
        (None, Ok(_)) if session.vms.get(&key).is_some() => {
            let message = "an AzureStackHCIVirtualMachine of its name belongs to something else";
            Ok(Some(Obstacle::new("VMProvisionFailed", message)))
        }
        (None, Ok(order)) => {
            let metadata = orders::metadata(&key.name, core_cluster.name(), machine, core_machine);
            let made = session.vms.create(metadata, order.spec()).await;
            if let Err(Error::Refused(cause)) = &made {
                let wait = Some(Obstacle::new("VMProvisionFailed", cause));
                let status = session.machines.draft(machine).machine(&Value::Null, wait);
                session.machines.write_status(machine, status).await?;
            }
            made.map(|()| None)
        }
    }
}

fn order(
    session: &Session,
    machine: &Raw,
    core_machine: &Raw,
    core_cluster: &Raw,
) -> Result<Order, Obstacle> {
    let cluster_name = core_cluster.name();
    let await_cluster = |what: &str| {
        Obstacle::new(
            "WaitingForClusterInfrastructure",
            format!("the cluster {cluster_name} {what}"),
        )
    };
    let is_ready = |provider: &Arc<Raw>| match session.machines.is_old() {
        true => core_cluster.status["infrastructureReady"] == true,
        false => is_provisioned(&provider.status),
    };
    let provider = session.provider_of(&core_cluster.key()).filter(is_ready);
    let provider = provider.ok_or_else(|| await_cluster("is not provisioned yet"))?;
    if provider.is_going() {
        return Err(await_cluster("is being deleted"));
    }
    let held = session.held_clusters.feed.get(&provider.key());
    let progress = held.as_ref().and_then(|it| it.status.as_ref()?.progress.as_ref());
    if progress.is_some_and(|it| it.reason() == Reason::Invalid) {
        return Err(await_cluster("has an invalid spec"));
    }
    if core_machine.is_going() {
        return Err(Obstacle::new("Deleting", "its Machine is being deleted"));
    }
    if text(&core_machine.spec["bootstrap"]["dataSecretName"]).is_empty() {
        let message = "its Machine has no spec.bootstrap.dataSecretName yet";
        return Err(Obstacle::new("WaitingForBootstrapData", message));
    }
    let named = provider.spec["loadBalancerRef"]["name"].as_str();
    let balancer = named.and_then(|name| session.balancers.get(&provider.beside(name)));
    if named.is_some() && balancer.is_none() && orders::is_control_plane(core_machine) {
        return Err(await_cluster("lacks its LoadBalancer"));
    }
    let (provider, old_balancer) = (&*provider, balancer.as_deref());
    let sources = Sources { machine, core_machine, cluster_name, provider, old_balancer };
    Ok(orders::vm(session.vms.version(), &sources))
}

fn not_made_again() -> Obstacle {
    let message = "its virtual machine is gone, and is not made again from old bootstrap data";
    Obstacle::new("VMNotFound", message)
}
