//! Which virtual machines a load balancer needs, and which must go.

use rackwright_proto::machine::v1::*;

use super::suffix;
use crate::ledger::Place;
use crate::record::{BalancerRecord, VmRecord, phase};

#[derive(Debug, PartialEq)]
pub enum Change {
    None,
    Add(Vec<Replica>, Reason),
    /// They do not serve, or are not wanted at all.
    Remove(Vec<String>, Reason),
    /// It serves, and enough others do. One that is outdated needs a window.
    Retire {
        name: String,
        is_outdated: bool,
    },
    /// The next change has to wait for the replicas.
    Wait(Reason),
}

pub struct Roster<'a> {
    balancer: &'a BalancerRecord,
    template: VirtualMachineSpec,
    pub live: Vec<&'a VmRecord>,
    pub leaving: Vec<&'a VmRecord>,
    /// Also those whose record only waits to be forgotten.
    names_in_use: Vec<&'a str>,
}

pub fn runs(replica: &VmRecord) -> bool {
    replica.status.state() == VmState::Succeeded
}

pub fn has_failed(replica: &VmRecord) -> bool {
    phase(&replica.status.progress) == Phase::Failed
}

impl<'a> Roster<'a> {
    pub fn new(balancer: &'a BalancerRecord, place: &Place, replicas: &[&'a VmRecord]) -> Self {
        let spec = &balancer.spec;
        let correlation_id = spec.handling.clone().unwrap_or_default().correlation_id;
        let template = VirtualMachineSpec {
            cluster_name: spec.cluster_name.clone(),
            resource_group: place.group.clone(),
            vnet_name: place.vnet.clone(),
            size: spec.size.clone(),
            image: spec.image.clone(),
            ssh_public_keys: vec![spec.ssh_public_key.clone()],
            storage_container: spec.storage_container.clone(),
            load_balancer: balancer.metadata.name.clone(),
            handling: Some(Handling { correlation_id, ..Handling::default() }),
            ..VirtualMachineSpec::default()
        };
        let present =
            replicas.iter().copied().filter(|it| phase(&it.status.progress) != Phase::Gone);
        let (live, leaving) = present.partition(|it| it.metadata.delete_time.is_none());
        let names_in_use = replicas.iter().map(|it| it.metadata.name.as_str()).collect();
        Self { balancer, template, live, leaving, names_in_use }
    }

    pub fn desired(&self) -> usize {
        self.balancer.spec.replicas.unwrap_or(1) as usize
    }

    pub fn running(&self) -> usize {
        self.live.iter().filter(|it| runs(it)).count()
    }

    /// `serving` is how many both run and are counted by the agent.
    pub fn change(&self, serving: usize) -> Change {
        let (desired, live) = (self.desired(), &self.live);
        let names =
            |some: Vec<&&VmRecord>| some.iter().map(|it| it.metadata.name.clone()).collect();
        let useless: Vec<_> =
            live.iter().filter(|it| desired == 0 || self.is_useless(it)).collect();
        if !useless.is_empty() {
            return Change::Remove(names(useless), Reason::ScalingDown);
        }
        if live.len() < desired {
            return self.add(desired - live.len(), Reason::ScalingUp);
        }
        let is_upgrading = live.iter().any(|it| self.is_outdated(it));
        let reason = if is_upgrading { Reason::Upgrading } else { Reason::ScalingDown };
        if !self.leaving.is_empty() {
            return Change::Wait(reason);
        }
        if live.len() == desired {
            return if is_upgrading { self.add(1, reason) } else { Change::None };
        }

        let age = |it: &VmRecord| it.metadata.create_time.map(|time| (time.seconds, time.nanos));
        let first = live.iter().min_by_key(|it| (!self.is_outdated(it), runs(it), age(it)));
        match first {
            // After the loss of a store, one that has not been looked at may well be serving.
            Some(it) if it.status.state() == VmState::Unspecified && !self.is_stillborn(it) => {
                Change::Wait(reason)
            }
            Some(it) if !may_serve(it) => Change::Remove(names(vec![it]), reason),
            Some(it) if serving >= desired + usize::from(runs(it)) => {
                Change::Retire { name: it.metadata.name.clone(), is_outdated: self.is_outdated(it) }
            }
            _ => Change::Wait(reason),
        }
    }

    fn add(&self, count: usize, reason: Reason) -> Change {
        let own = &self.balancer.metadata;
        let version = version(&self.template);
        // The same names come up until they are in use, so an order that is repeated makes no more.
        let numbered = (0..).map(|number| {
            format!("{}-{}", own.name, suffix(&format!("{} {version} {number}", own.uid), 5))
        });
        let candidates: Box<dyn Iterator<Item = String>> = match self.balancer.spec.single {
            true => Box::new([own.name.clone()].into_iter()),
            false => Box::new(numbered),
        };
        let free = candidates.filter(|name| !self.names_in_use.contains(&name.as_str()));
        let replica = |name| Replica { name, spec: Some(self.template.clone()) };
        match free.take(count).map(replica).collect::<Vec<_>>() {
            none if none.is_empty() => Change::Wait(reason),
            some => Change::Add(some, reason),
        }
    }

    fn is_outdated(&self, replica: &VmRecord) -> bool {
        !self.balancer.spec.single && version(&replica.spec) != version(&self.template)
    }

    /// It has vanished, or it failed from a spec that has been mended since.
    fn is_useless(&self, replica: &VmRecord) -> bool {
        let essence = |spec: &VirtualMachineSpec| {
            let image = spec.image.as_ref().and_then(rackwright_rules::machine::image_name);
            let keys = spec.ssh_public_keys.concat();
            (
                spec.size.clone(),
                image,
                version(spec).to_owned(),
                keys,
                spec.storage_container.clone(),
            )
        };
        reason(replica) == Reason::Vanished
            || self.is_stillborn(replica) && essence(&replica.spec) != essence(&self.template)
    }

    fn is_stillborn(&self, replica: &VmRecord) -> bool {
        let failed = replica.status.state() == VmState::Failed
            || matches!(reason(replica), Reason::Invalid | Reason::Conflict);
        failed && !replica.status.provisioned
    }
}

/// The agent may be changing it, or report a failure, while it runs.
fn may_serve(replica: &VmRecord) -> bool {
    runs(replica) || replica.status.provisioned && reason(replica) != Reason::NotRunning
}

fn reason(replica: &VmRecord) -> Reason {
    replica.status.progress.as_ref().map_or(Reason::Unspecified, Progress::reason)
}

fn version(spec: &VirtualMachineSpec) -> &str {
    spec.image.as_ref().map_or("", |image| &image.version)
}
