//! A load balancer: its replicas, the agent's load balancer, and the claim for each replacement.

use std::convert::Infallible;
use std::time::{Duration, SystemTime};

use rackwright_claims::ClaimSight;
use rackwright_moc::wire::network::{self, Protocol, Rule};
use rackwright_proto::machine::v1::*;
use rackwright_proto::maintenance::v1::ClaimState;
use rackwright_proto::meta::v1::Origin;
use rackwright_rules::machine::{DEFAULT_API_PORT, check_load_balancer, control_plane_pool};
use rackwright_store::Known;
use rackwright_store::reconcile::Plan;

use super::replicas::{Change, Roster, has_failed};
use super::{Chore, Halt, Moment, Step, Why, await_sync, check_handling, check_spec, some_of};
use crate::ledger::{Dealings, Item, Memory, Pace, Part, Place};
use crate::record::{BalancerRecord, ClusterRecord, VmRecord};

/// Well within a claim's lease of ten minutes.
const RENEWAL: Duration = Duration::from_secs(120);

pub struct Surroundings<'a> {
    pub cluster: Option<&'a ClusterRecord>,
    pub replicas: Vec<&'a VmRecord>,
    /// On the replica that it is replacing.
    pub claim: Known<ClaimSight>,
    /// A replica that has a claim, which only a lost store leaves unknown to the record.
    pub claimed: Option<String>,
    pub last_chore: Option<&'a DoneChore>,
}

pub struct DoneChore {
    pub chore: Chore,
    pub at: SystemTime,
    pub failure: Option<String>,
    /// When the same may be done again.
    pub pace: Pace,
}

impl DoneChore {
    pub fn note(
        last: &mut Option<Box<Self>>,
        chore: &Chore,
        failure: Option<String>,
        at: SystemTime,
        random: u16,
    ) {
        let pace = last.take().filter(|it| it.chore == *chore).map(|it| it.pace);
        let pace = Pace::after(pace, at, random);
        *last = Some(Box::new(Self { chore: chore.clone(), at, failure, pace }));
    }
}

pub fn plan(
    record: &BalancerRecord,
    around: &Surroundings,
    memory: &Memory,
    moment: &Moment,
) -> Plan<BalancerRecord, Step> {
    let mut next = record.clone();
    let BalancerRecord { status, ledger, replacing, running, .. } = &mut next;
    let Place { group, vnet, .. } = around.cluster.map(ClusterRecord::place).unwrap_or_default();
    let wanted = Place { name: record.metadata.name.clone(), group, vnet, ..Place::default() };
    let owner = (&*record.metadata, record.spec.handling.as_ref());
    let agent = Dealings::new(owner, wanted, ledger, memory, moment);
    let roster = Roster::new(record, &agent.place, &around.replicas);
    let count = roster.running();
    let since = running.filter(|it| it.0 == count).map_or(moment.now, |it| it.1);
    *running = Some((count, since));
    (status.to_add, status.to_remove) = Default::default();

    let Err(halt) =
        Balancer { record, around, moment, status, replacing, since, roster, agent }.run();
    Plan { next: halt.conclude(&record.metadata, &mut next.status.progress), record: next }
}

struct Balancer<'a> {
    record: &'a BalancerRecord,
    around: &'a Surroundings<'a>,
    moment: &'a Moment,
    status: &'a mut LoadBalancerStatus,
    replacing: &'a mut Option<String>,
    /// When the number of running replicas last changed.
    since: SystemTime,
    roster: Roster<'a>,
    agent: Dealings<'a>,
}

impl Balancer<'_> {
    fn run(&mut self) -> Result<Infallible, Halt> {
        let (metadata, spec) = (&self.record.metadata, &self.record.spec);
        check_handling(spec.handling.as_ref(), &self.status.progress)?;
        await_sync(metadata, self.moment)?;
        self.resume_claim()?;
        let failed = self.roster.live.iter().filter(|it| has_failed(it));
        self.status.failed_replicas = failed.count() as u32;
        self.status.replicas = self.roster.live.len() as u32;
        if metadata.delete_time.is_some() {
            return self.remove();
        }
        check_spec(spec.handling.as_ref(), check_load_balancer(&metadata.name, spec))?;
        if !self.around.cluster.is_some_and(ClusterRecord::is_open) {
            let message = match self.around.cluster.and_then(|it| it.metadata.delete_time) {
                Some(_) => format!("the cluster {} is being deleted", spec.cluster_name),
                None => format!("waiting for the cluster {}", spec.cluster_name),
            };
            return Err(Halt::blocked(Why::pending(Reason::WaitingForCluster, message)));
        }

        let found = self.agent.recall(Part::Balancer)?;
        if let Some(item) = found {
            self.agent.require_own(Part::Balancer, item)?;
        }
        let serving = self.note(found);
        let change = self.roster.change(serving);
        self.settle_claim(&change)?;
        let is_early = found.is_none() && self.roster.live.is_empty() && self.roster.desired() > 0;
        let why = self.pursue(change, serving)?;
        let Some(item) = found else {
            let why = why.unwrap_or_else(no_address);
            if is_early {
                return Err(Halt::blocked(why));
            }
            let order = self.order();
            return Err(self.agent.create(Part::Balancer, order).because(why));
        };
        self.agent.await_made(Part::Balancer, item, self.status.provisioned)?;
        match why.or_else(|| self.status.address.is_empty().then(no_address)) {
            Some(why) => Err(self.agent.poll_since(Part::Balancer, self.since, why)),
            None => Err(self.agent.rest(Part::Balancer, Why::all_is_well())),
        }
    }

    /// Returns how many replicas serve.
    fn note(&mut self, found: Option<&Item>) -> usize {
        let absent = network::LoadBalancer::default();
        let seen = if let Some(Item::Balancer(it)) = found { it } else { &absent };
        let running = self.roster.running();
        // The agents of the older kind's time did not count.
        let counted =
            if self.record.spec.single { running } else { seen.replication_count as usize };
        self.status.address = seen.frontend_ip.clone();
        self.status.port = seen.rules.first().map_or(self.port(), |rule| rule.frontend_port);
        self.status.ready_replicas = counted as u32;
        self.status.ready =
            !seen.frontend_ip.is_empty() && (counted > 0 || self.roster.desired() == 0);
        self.status.provisioned |= self.status.ready;
        counted.min(running)
    }

    /// Returns why the replicas are not as asked.
    fn pursue(&mut self, change: Change, serving: usize) -> Result<Option<Why>, Halt> {
        let desired = self.roster.desired();
        let mut message = format!("{serving} of {desired} replicas serve");
        let reason = match change {
            Change::None if serving >= desired => return Ok(None),
            Change::None => Reason::WaitingForReplicas,
            Change::Wait(reason) => reason,
            Change::Add(replicas, reason) => {
                self.status.to_add = replicas;
                reason
            }
            Change::Remove(names, reason) => {
                self.status.to_remove = names;
                reason
            }
            Change::Retire { name, is_outdated } => {
                let wait = if is_outdated { self.await_window(&name)? } else { None };
                match wait {
                    Some(cause) => message = format!("replacing {name}: {cause}"),
                    None => self.retire(name)?,
                }
                if is_outdated { Reason::Upgrading } else { Reason::ScalingDown }
            }
        };
        self.staff()?;
        let failed = self.roster.live.iter().find(|it| has_failed(it));
        if let Some((vm, progress)) = failed.and_then(|it| Some((it, it.status.progress.as_ref()?)))
        {
            let message = format!("{}: {}", vm.metadata.name, progress.message);
            return Ok(Some(Why::failed(progress.reason(), message)));
        }
        // The last old replica is no longer live while it leaves.
        let reason = if self.replacing.is_some() { Reason::Upgrading } else { reason };
        let phase =
            if reason == Reason::Upgrading { Phase::Upgrading } else { Phase::Provisioning };
        Ok(Some(Why::new(phase, reason, message)))
    }

    /// The count that lets a serving replica go must be a fresh one, but the order then stands.
    fn retire(&mut self, name: String) -> Result<(), Halt> {
        if !self.record.status.to_remove.contains(&name) {
            self.agent.look(Part::Balancer)?;
        }
        self.status.to_remove = vec![name];
        Ok(())
    }

    /// Returns what the claim waits for, until it is the replica's turn.
    fn await_window(&mut self, name: &str) -> Result<Option<String>, Halt> {
        if self.replacing.is_none() {
            *self.replacing = Some(name.into());
            return Err(Halt::again(self.moment));
        }
        Ok(match &self.around.claim {
            _ if self.replacing.as_deref() != Some(name) => {
                Some("the last claim is not released yet".into())
            }
            Known::Unknown => Some("the maintenance service cannot be reached".into()),
            Known::Absent => return Err(self.chore(Chore::Claim(name.into()))),
            Known::Present(claim) if claim.state == ClaimState::Working => None,
            Known::Present(claim) => Some(claim.message.clone()),
        })
    }

    /// Or the claim would hold its slot until it expires, and its node stay listed for good.
    fn resume_claim(&mut self) -> Result<(), Halt> {
        // Until then its replica would not seem to be next, and the claim be released too soon.
        let is_all_known =
            self.roster.live.iter().all(|it| it.status.state() != VmState::Unspecified);
        let is_released = |name: &String| self.last(&Chore::Release(name.clone())).is_some();
        match self.around.claimed.clone().filter(|name| !is_released(name)) {
            Some(name) if self.replacing.is_none() && is_all_known => {
                *self.replacing = Some(name);
                Err(Halt::again(self.moment))
            }
            _ => Ok(()),
        }
    }

    /// Keeps the claim for as long as its replica is next, or is leaving.
    fn settle_claim(&mut self, change: &Change) -> Result<(), Halt> {
        let Some(name) = self.replacing.clone() else { return Ok(()) };
        let is_next =
            matches!(change, Change::Retire { name: next, is_outdated: true } if *next == name);
        let is_leaving = self.roster.leaving.iter().any(|it| it.metadata.name == name);
        let claim = self.around.claim.present();
        // A refusal stands until somebody deletes the claim.
        let has_ended = claim.is_some_and(|it| {
            matches!(it.state, ClaimState::Done | ClaimState::Failed | ClaimState::Expired)
        });
        // Trouble with maintenance must not keep a lost replica from being replaced.
        let attempt = |halt: Halt| if matches!(halt, Halt::Do(_)) { Err(halt) } else { Ok(()) };
        if !(is_next || is_leaving) {
            return self.release(name).or_else(attempt);
        }
        if has_ended {
            return attempt(self.chore(Chore::Release(name)));
        }
        let renewal = Chore::Claim(name);
        let is_due = self.last(&renewal).is_none_or(|it| {
            self.moment.now >= if it.failure.is_some() { it.pace.next } else { it.at + RENEWAL }
        });
        if is_due && claim.is_some_and(|it| it.is_queued() || it.has_window()) {
            return attempt(self.chore(renewal));
        }
        Ok(())
    }

    fn release(&mut self, name: String) -> Result<(), Halt> {
        let release = Chore::Release(name);
        if self.last(&release).is_none_or(|it| it.failure.is_some()) {
            return Err(self.chore(release));
        }
        *self.replacing = None;
        Ok(())
    }

    fn remove(&mut self) -> Result<Infallible, Halt> {
        self.status.ready = false;
        if !self.agent.has_nothing_to_undo() && !self.agent.place.group.is_empty() {
            self.agent.remove(Part::Balancer)?;
        }
        let names =
            |some: &[&VmRecord]| some.iter().map(|it| it.metadata.name.clone()).collect::<Vec<_>>();
        self.status.to_remove = names(&self.roster.live);
        self.staff()?;
        let left = [names(&self.roster.live), names(&self.roster.leaving)].concat();
        if !left.is_empty() {
            let message = format!("waiting for {} to go", some_of(&left));
            return Err(Halt::blocked(Why::pending(Reason::WaitingForMembers, message)));
        }
        if let Some(name) = self.replacing.clone() {
            self.release(name)?;
        }
        Err(Halt::Gone)
    }

    /// The gateway does this for a load balancer from Kubernetes.
    fn staff(&self) -> Result<(), Halt> {
        let (add, remove) = (self.status.to_add.clone(), self.status.to_remove.clone());
        if self.record.metadata.origin() == Origin::Kubernetes
            || add.is_empty() && remove.is_empty()
        {
            return Ok(());
        }
        Err(self.chore(Chore::Staff { add, remove }))
    }

    fn last(&self, chore: &Chore) -> Option<&DoneChore> {
        self.around.last_chore.filter(|last| last.chore == *chore)
    }

    fn chore(&self, chore: Chore) -> Halt {
        match self.last(&chore).filter(|last| self.moment.now < last.pace.next) {
            Some(DoneChore { failure, pace, .. }) => {
                let why = |cause| Why::new(Phase::Provisioning, Reason::WaitingForReplicas, cause);
                Halt::Wait(Some(pace.next), failure.clone().map(why))
            }
            None => Halt::Do(Box::new((Step::Chore(chore), None))),
        }
    }

    fn port(&self) -> u32 {
        if self.record.spec.port == 0 { DEFAULT_API_PORT } else { self.record.spec.port }
    }

    fn order(&self) -> Item {
        let (spec, port) = (&self.record.spec, self.port());
        let pool = match spec.backend_pool.as_str() {
            "" => control_plane_pool(&spec.cluster_name),
            named => named.into(),
        };
        Item::Balancer(network::LoadBalancer {
            backend_pools: vec![pool],
            network: self.agent.place.vnet.clone(),
            rules: vec![Rule {
                frontend_port: port,
                backend_port: port,
                protocol: Protocol::Tcp.into(),
            }],
            tags: self.agent.tags(&[("Role", "AKSHCI_APISERVER")]),
            ..self.agent.place.named(Part::Balancer)
        })
    }
}

fn no_address() -> Why {
    Why::new(Phase::Provisioning, Reason::NoAddress, "the agent has not given it an address yet")
}
