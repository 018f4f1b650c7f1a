//! From the pods and the claims to the next calls.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use rackwright_claims::{ClaimSight, on_node};
use rackwright_mesh::status::bounded;
use rackwright_proto::chart::v1::RollStatus;
use rackwright_proto::maintenance::v1::{ClaimSpec, ClaimState, Report, Timing};
use rackwright_proto::owner_for_rollout;

use super::call::{Call, LEASE_IN_A_WINDOW, LEASE_IN_THE_QUEUE, Memory, Object, Subject, Work};
use super::driver::{Driver, Nodes};
use super::exclusion::excluded;
use super::hold::Hold;
use super::record::{Record, Restart, Trial};
use super::site::{Site, Sites, is_returning, survey};
use super::{Plan, Step};
use crate::cluster::PodSight;

/// A turn that comes up waits for the step at hand, so a step is kept short.
const MOST_CALLS: usize = 128;
const PAUSE_AFTER_FAILURE: Duration = Duration::from_mins(5);
const MOST_NODES_TOLD: usize = 3;

pub type NodeClaims<'a> = BTreeMap<&'a str, &'a ClaimSight>;

pub struct Scene<'a> {
    pub now: SystemTime,
    pub owner: &'a str,
    pub drivers: &'a [Driver],
    pub nodes: &'a Nodes,
    /// Those of this owner. `None` while maintenance cannot be asked.
    pub claims: Option<&'a [Arc<ClaimSight>]>,
    pub hold: Option<&'a Hold>,
    pub timeout: Duration,
}

/// Which nodes may be begun.
#[derive(Clone, Copy, PartialEq)]
enum Gate {
    Open,
    /// A driver is not Ready somewhere, and still has time. Claims keep their places.
    Paused,
    /// Only the nodes that are to be repaired. Other claims would take their slots.
    Repairs,
    Halted,
}

/// In the order in which they are told, and their calls are made.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Trial,
    Window,
    Refused,
    Queue,
}

struct Draft<'a> {
    record: &'a mut Record,
    memory: &'a Memory,
    scene: &'a Scene<'a>,
    calls: Vec<(Rank, Subject, Call)>,
    waits: Vec<(Rank, &'a str, String)>,
    trouble: Option<String>,
    look_at: Option<SystemTime>,
}

pub fn decide(record: &mut Record, memory: &Memory, scene: &Scene<'_>) -> Plan {
    let is_settled = |driver: &Driver| {
        !driver.is_retiring
            && !is_returning(driver)
            && driver.outdated_pods(scene.nodes).next().is_none()
    };
    if *record == Record::default()
        && scene.claims.is_none_or(<[_]>::is_empty)
        && scene.hold.is_none_or(|it| it.permits.is_empty())
        && scene.drivers.iter().all(is_settled)
    {
        return Plan::default();
    }
    let mut sites = survey(scene.drivers, scene.nodes);
    record.follow_restarts(&mut sites);
    let claims: Option<NodeClaims<'_>> = scene
        .claims
        .map(|claims| claims.iter().filter_map(|it| Some((it.node()?, it.as_ref()))).collect());
    if let Some(hold) = scene.hold {
        hold.mark(&mut sites, claims.as_ref(), record);
    }
    let (calls, waits) = (Vec::new(), Vec::new());
    let mut draft = Draft { record, memory, scene, calls, waits, trouble: None, look_at: None };
    draft.work_without_windows(&sites);
    if let Some(claims) = &claims {
        draft.follow_claims(&mut sites, claims);
    }
    draft.finish(&sites, claims.as_ref())
}

impl<'a> Draft<'a> {
    fn work_without_windows(&mut self, sites: &Sites<'a>) {
        for driver in self.scene.drivers.iter().filter(|driver| is_returning(driver)) {
            let call = Call::Readmit(driver.set.as_ref().into());
            self.want(Rank::Trial, Subject::Set(driver.set.uid().into()), call);
        }
        for (&node, site) in sites.iter().filter(|(_, it)| !it.unborn.is_empty() && !it.is_held) {
            let pods = living(site.unborn.iter().copied());
            if !pods.is_empty() {
                self.want(Rank::Window, Subject::PodsOn(node.into()), Call::Discard(pods));
            }
            self.waits.push((
                Rank::Queue,
                node,
                "replacing a pod that cannot pull its image".into(),
            ));
        }
    }

    fn follow_claims(&mut self, sites: &mut Sites<'a>, claims: &NodeClaims<'a>) {
        self.record.follow_trials(sites, claims, self.scene);
        let gate = self.gate(claims);
        for (&node, &claim) in claims.iter().filter(|(_, it)| it.state == ClaimState::Verifying) {
            let Some(site) = sites.get(node) else { continue };
            if self.trial_under(node, claim).is_some()
                || !site.is_old()
                || !site.is_held && self.may_begin(gate, site)
            {
                self.record.begin(site, claim, self.scene.now);
            }
        }
        self.record.follow_restarts(sites);

        // A failure frees its slot, which none of our other claims may be there to take.
        let has_queue = claims.values().any(|claim| claim.is_queued());
        for (&node, &claim) in claims {
            match (sites.get(node), self.trial_under(node, claim)) {
                (Some(site), Some(trial)) => self.take_turn(site, claim, &trial, has_queue),
                (Some(site), None) => self.await_turn(site, claim, gate),
                (None, _) => self.release(node, claim),
            }
        }
        for (&node, site) in sites.iter() {
            if site.needs_window() && !claims.contains_key(node) && self.may_begin(gate, site) {
                self.call_about(Rank::Queue, node, Call::File(self.claim_for(site)));
                self.waits.push((Rank::Queue, node, "asking for a window".into()));
            }
            self.waits.extend(site.why_unfit().map(|cause| (Rank::Refused, node, cause)));
            if let Some(trial) = self.record.trials.get(node).filter(|it| it.failure.is_none()) {
                let (deadline, ailment) = (trial.deadline(self.scene), trial.ailment(site));
                let ailment = ailment
                    .or_else(|| site.needs_window().then(|| "stopping the old driver".into()));
                self.waits.extend(ailment.map(|ailment| (Rank::Trial, node, ailment)));
                self.look_by(deadline);
            }
        }
        let is_filing = self.calls.iter().any(|(.., call)| matches!(call, Call::File(_)));
        self.record.has_claims = !claims.is_empty()
            || is_filing
            || self.record.has_claims && sites.values().any(Site::needs_window);
    }

    fn gate(&self, claims: &NodeClaims<'_>) -> Gate {
        let Record { trials, repairs, .. } = &*self.record;
        if self.record.halt().is_some() {
            Gate::Halted
        } else if !repairs.is_empty() {
            Gate::Repairs
        } else if trials.iter().any(|(node, it)| !it.is_under(claims.get(node.as_str()).copied())) {
            Gate::Paused
        } else {
            Gate::Open
        }
    }

    fn may_begin(&self, gate: Gate, site: &Site<'_>) -> bool {
        let is_repair = self.record.repairs.contains(&site.node.name);
        (gate == Gate::Open || gate == Gate::Repairs && is_repair) && site.why_unfit().is_none()
    }

    fn trial_under(&self, node: &str, claim: &ClaimSight) -> Option<Trial> {
        self.record.trials.get(node).filter(|trial| trial.is_under(Some(claim))).cloned()
    }

    fn await_turn(&mut self, site: &Site<'a>, claim: &ClaimSight, gate: Gate) {
        let node = site.node.name.as_str();
        let has_failed = self.record.trials.get(node).is_some_and(|it| it.failure.is_some());
        if claim.state == ClaimState::Failed && has_failed {
            // It tells of the halt if the store is lost.
            return;
        }
        if !site.needs_window() {
            return self.release(node, claim);
        }
        if let Some(hold) = self.scene.hold.filter(|_| claim.state == ClaimState::Failed) {
            // It stays until its assignment has failed by it, and only a new one tries again.
            if hold.is_new_on(node) {
                self.release(node, claim);
            }
            return self.waits.push((Rank::Refused, node, claim.message.clone()));
        }
        let wanted = self.claim_for(site);
        let is_same = wanted.reason == claim.spec.reason;
        let is_welcome = gate == Gate::Paused || self.may_begin(gate, site);
        let rank = match claim.state {
            ClaimState::Denied if is_same => Rank::Refused,
            ClaimState::Failed if is_same => {
                let now = self.scene.now;
                let retry =
                    *self.record.retries.entry(node.into()).or_insert(now + PAUSE_AFTER_FAILURE);
                if now >= retry {
                    self.release(node, claim);
                }
                self.look_by(retry);
                Rank::Refused
            }
            _ if claim.has_window() && is_welcome => {
                self.renew_in_window(node, claim);
                Rank::Window
            }
            _ if claim.is_queued() && is_welcome => {
                let call =
                    if wanted == *claim.spec { Call::Renew(wanted) } else { Call::File(wanted) };
                self.call_about(Rank::Queue, node, call);
                Rank::Queue
            }
            _ => return self.release(node, claim),
        };
        let message = match claim.message.as_str() {
            "" if claim.has_window() => "waiting for another node's driver",
            "" => "waiting for a window",
            message => message,
        };
        self.waits.push((rank, node, message.into()));
    }

    fn take_turn(&mut self, site: &Site<'a>, claim: &ClaimSight, trial: &Trial, has_queue: bool) {
        let node = site.node.name.as_str();
        let report = |report, message| Call::Report {
            claim: claim.spec.clone(),
            report,
            reboots: claim.reboots,
            message,
        };
        let is_done = !site.needs_window() && trial.ailment(site).is_none();
        let is_verifying = claim.state == ClaimState::Verifying;
        match &trial.failure {
            Some(_) if has_queue => self.renew_in_window(node, claim),
            Some(cause) => {
                self.call_about(Rank::Trial, node, report(Report::Failed, bounded(cause.clone())))
            }
            None if is_done && is_verifying => {
                self.call_about(Rank::Trial, node, report(Report::Verified, String::new()));
            }
            None if is_done => self.release(node, claim),
            None => {
                self.renew_in_window(node, claim);
                if let Some(work) = self.work(site).filter(|_| is_verifying) {
                    let call =
                        Call::InTurn { claim: claim.spec.clone(), uid: claim.uid.clone(), work };
                    self.want(Rank::Trial, Subject::PodsOn(node.into()), call);
                }
            }
        }
    }

    fn work(&self, site: &Site<'_>) -> Option<Work> {
        if site.is_held {
            return None;
        }
        let node = &site.node.name;
        if !site.retiring.is_empty() {
            let sets = site.retiring.iter().map(|it| it.driver.set.as_ref());
            let sets = sets.filter(|set| !excluded(&set.object).contains(node.as_str()));
            let sets: Vec<_> = sets.map(Object::from).collect();
            return (!sets.is_empty()).then(|| Work::Exclude { sets, node: node.clone() });
        }
        // A subject has one call at a time.
        if site.unborn.iter().any(|pod| !pod.is_terminating) {
            return None;
        }
        let restart = self.record.restarts.get(node);
        let pods = living(site.pods().filter(|pod| {
            site.outdated.iter().any(|it| it.pod.uid == pod.uid)
                || matches!(restart, Some(Restart::Pods(uids)) if uids.contains(&pod.uid))
        }));
        (!pods.is_empty()).then_some(Work::Delete(pods))
    }

    fn claim_for(&self, site: &Site<'_>) -> ClaimSpec {
        // If maintenance loses its store, this claim may be back before the rollout's.
        let leader = self.scene.hold.map(|hold| owner_for_rollout(&hold.rollout));
        ClaimSpec {
            expected_owners: leader.into_iter().collect(),
            reason: bounded(site.reason()),
            timing: Timing::AfterReboot.into(),
            lease: LEASE_IN_THE_QUEUE.try_into().ok(),
            ..on_node(self.scene.owner, &site.node.name)
        }
    }

    fn renew_in_window(&mut self, node: &str, claim: &ClaimSight) {
        let spec =
            ClaimSpec { lease: LEASE_IN_A_WINDOW.try_into().ok(), ..ClaimSpec::clone(&claim.spec) };
        self.call_about(Rank::Window, node, Call::Renew(spec));
    }

    /// Places in the queue go before windows, whose slots they would take.
    fn release(&mut self, node: &str, claim: &ClaimSight) {
        let is_unbegun = claim.has_window() && !self.record.trials.contains_key(node);
        let rank = if is_unbegun { Rank::Queue } else { Rank::Refused };
        self.call_about(
            rank,
            node,
            Call::Release { claim: claim.spec.clone(), uid: claim.uid.clone() },
        );
    }

    fn call_about(&mut self, rank: Rank, node: &str, call: Call) {
        self.want(rank, Subject::ClaimOn(node.into()), call);
    }

    fn want(&mut self, rank: Rank, subject: Subject, call: Call) {
        let (due, cause) = self.memory.due(&subject, &call).unwrap_or((self.scene.now, None));
        if let Some(cause) = cause {
            self.trouble.get_or_insert_with(|| cause.into());
        }
        if due <= self.scene.now {
            self.calls.push((rank, subject, call));
        }
        self.look_by(due);
    }

    fn look_by(&mut self, time: SystemTime) {
        if time > self.scene.now {
            self.look_at = Some(self.look_at.map_or(time, |other| other.min(time)));
        }
    }

    fn finish(mut self, sites: &Sites<'_>, claims: Option<&NodeClaims<'_>>) -> Plan {
        let is_old = |site: &&Site<'_>| site.is_old() || !site.unborn.is_empty();
        let held_nodes = sites.values().filter(is_old).filter(|it| it.is_held).count() as u32;
        let outdated_nodes = sites.values().filter(is_old).count() as u32;
        let is_over = outdated_nodes == 0
            && !self.record.has_claims
            && self.record.halt().is_none()
            && !self.scene.drivers.iter().any(is_returning);
        let working = claims.into_iter().flatten().filter(|(node, claim)| {
            claim.state == ClaimState::Verifying && self.trial_under(node, claim).is_some()
        });
        let working_nodes = working.map(|(node, _)| node.to_string()).collect();
        let status = (!is_over).then(|| RollStatus {
            outdated_nodes,
            working_nodes,
            halted: self.record.halt().is_some(),
            message: self.message(claims.is_some(), held_nodes),
            held_nodes,
        });
        let answers = self.scene.hold.map(|it| it.answers(sites, claims, self.record, self.scene));
        let answers = answers.unwrap_or_default();
        self.calls.sort_by_key(|(rank, ..)| *rank);
        let calls = self.calls.into_iter().take(MOST_CALLS);
        let calls: Vec<_> = calls.map(|(_, subject, call)| (subject, call)).collect();
        Plan {
            step: (!calls.is_empty()).then_some(Step { calls }),
            look_at: self.look_at,
            status,
            answers,
        }
    }

    fn message(&mut self, knows_claims: bool, held_nodes: u32) -> String {
        let halt = self.record.halt();
        let blind = (!knows_claims).then(|| "waiting for the maintenance service".to_owned());
        let mut parts: Vec<_> = halt.into_iter().chain(blind).chain(self.trouble.take()).collect();
        self.waits.sort_by_key(|(rank, ..)| *rank);
        let told = self.waits.iter().take(MOST_NODES_TOLD);
        parts.extend(told.map(|(_, node, what)| format!("{node}: {what}")));
        if self.waits.len() > MOST_NODES_TOLD {
            parts.push(format!("and {} more", self.waits.len() - MOST_NODES_TOLD));
        }
        if let Some(Hold { rollout, .. }) = self.scene.hold.filter(|_| held_nodes > 0) {
            let nodes = if held_nodes == 1 { "node is" } else { "nodes are" };
            parts.push(format!("{held_nodes} {nodes} held for the rollout {rollout}"));
        }
        if parts.is_empty() { "finishing".into() } else { bounded(parts.join("; ")) }
    }
}

fn living<'a>(pods: impl Iterator<Item = &'a PodSight>) -> Vec<Object> {
    pods.filter(|pod| !pod.is_terminating).map(Object::from).collect()
}
