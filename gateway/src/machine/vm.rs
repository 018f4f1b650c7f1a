//! The life of an AzureStackHCIVirtualMachine.

use std::sync::Arc;
use std::time::Instant;

use rackwright_manifests::hci::mirror::{self, has_run, text};
use rackwright_proto::machine::v1::{Phase, Reason, VirtualMachine, VirtualMachineSpec, VmState};
use rackwright_proto::meta::v1::Origin;
use rackwright_store::Key;

use super::memory::{Memory, is_passing};
use super::raw::Raw;
use super::secret::SecretValue;
use super::{Session, life, orders, volumes};
use crate::cluster::Object;
use crate::error::Result;
use crate::patch::Patch;
use crate::queue::{Next, Reconciler};

pub struct Vms(pub Arc<Session>);

impl Reconciler for Vms {
    const KIND: &'static str = "AzureStackHCIVirtualMachine";
    type Memory = Memory;

    async fn reconcile(&self, key: &Key, memory: &mut Memory) -> Result<Next> {
        let (session, held) = (&*self.0, &self.0.held_vms);
        let Some(vm) = held.object(session, &session.vms, key).await? else {
            return held.conclude(key, Ok(Next::Done));
        };
        memory.turn_to(&vm);
        let outcome = tend(session, &vm, memory).await;
        held.conclude(key, memory.refusal(&session.outbox, &vm, outcome))
    }
}

async fn tend(session: &Session, vm: &Arc<Raw>, memory: &mut Memory) -> Result<Next> {
    let (lane, cluster) = (&session.vms, session.cluster_of_vm(vm));
    let lineage = session.vm_lineage(vm.clone());
    let is_paused = session.is_paused(Some(&cluster), &lineage);
    let Some(vm) = session.take_up(lane, vm, is_paused, Patch::default(), memory).await? else {
        return Ok(Next::Done);
    };
    let held = session.held_vms.feed.get(&vm.key());
    let mut recalled = mirror::recall_virtual_machine(&vm.status);
    recalled.provisioned |= held.iter().flat_map(|it| &it.status).any(|it| it.provisioned);
    recalled.provisioned |=
        session.core_machine_of(&vm).is_some_and(|it| orders::was_provisioned(&it));
    let mut metadata = mirror::metadata(&vm.metadata, Origin::Kubernetes);
    let mut spec = mirror::virtual_machine_spec(&vm.metadata, &vm.spec);
    spec.cluster_name.clone_from(&cluster.name);
    life::complete(&mut spec.handling, is_paused, &lineage);
    if recalled.provisioned || vm.is_going() || is_paused {
        (spec.bootstrap_data, memory.secret) = Default::default();
    } else if spec.bootstrap_data.is_empty() {
        add_bootstrap_data(session, &vm, &mut spec, &mut memory.secret).await?;
    }
    let is_leaving = held.iter().flat_map(|it| &it.metadata).any(|it| it.delete_time.is_some());
    let may_have_volumes = recalled.provisioned && spec.load_balancer.is_empty() && !is_leaving;
    let detachment = match may_have_volumes && !is_paused && vm.is_going() {
        true => {
            let waited = memory.detaching_since.get_or_insert_with(Instant::now).elapsed();
            volumes::await_detachment(session, &vm, &cluster, waited).await
        }
        false => None,
    };
    // A deletion that has not begun is not told while it has to wait.
    if detachment.is_some() || is_paused && !is_leaving {
        metadata.delete_time = None;
    }
    let message =
        VirtualMachine { metadata: Some(metadata), spec: Some(spec), status: Some(recalled) };
    let stored = session.held_vms.send(session, &vm, message, memory).await?;
    if is_paused {
        return lane.write_status(&vm, lane.draft(&vm).paused()).await.map(|()| session.rest());
    }

    let mut status = stored.status.clone().unwrap_or_default();
    let (provisioned, state) = (status.provisioned, status.state());
    let progress = status.progress.get_or_insert_default();
    if progress.phase() == Phase::Gone {
        return lane.release(&vm).await.map(|()| Next::Done);
    }
    let mut next = session.rest();
    if let Some(pause) = detachment {
        progress.message = "waiting for the volumes of its node to be detached".into();
        next = Next::After(pause);
    } else {
        let is_booting = !provisioned && progress.reason() == Reason::NotRunning;
        let is_early = vm.is_going() && progress.phase() == Phase::Provisioned;
        let is_passing = is_passing(progress) || is_booting || is_early;
        // That it has run is written at once, since a lost store must learn it from there.
        let is_urgent = provisioned && !has_run(&vm.status);
        if let Some(delay) = memory.delay(is_passing && !is_urgent) {
            return Ok(Next::After(delay));
        }
        // A new store has yet to look at it.
        if is_passing && provisioned && state == VmState::Unspecified {
            return Ok(next);
        }
    }
    let status = lane.draft(&vm).virtual_machine(&status);
    if let Some(reason) = status["failureReason"].as_str() {
        memory.warn(&session.outbox, &vm, reason, text(&status["failureMessage"]));
    }
    lane.write_status(&vm, status).await.map(|()| next)
}

/// One that no Machine owns boots without any.
async fn add_bootstrap_data(
    session: &Session,
    vm: &Raw,
    spec: &mut VirtualMachineSpec,
    secret: &mut SecretValue,
) -> Result<()> {
    let Some(owner) = vm.core_owner("Machine") else { return Ok(()) };
    let machine = session.core_machine_of(vm);
    let data = match machine.as_ref().map(|it| text(&it.spec["bootstrap"]["dataSecretName"])) {
        None => Err(format!("its Machine {owner} does not exist")),
        Some("") => Err(format!("its Machine {owner} has no spec.bootstrap.dataSecretName")),
        Some(name) => {
            let value = secret.read(session, &vm.beside(name)).await?;
            value.map_err(|cause| format!("the bootstrap Secret {name} {cause}"))
        }
    };
    match data {
        Ok(data) => spec.bootstrap_data = data,
        Err(trouble) => spec.bootstrap_trouble = trouble,
    }
    Ok(())
}
