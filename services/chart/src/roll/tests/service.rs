//! The chart service in that world: the real plan, behind watches that lag and calls that fail.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::SystemTime;

use rackwright_claims::ClaimSight;
use rackwright_faults::{Fault, Point, Reply};
use rackwright_proto::maintenance::v1::{ClaimSpec, ClaimState, Report};
use serde_json::json;

use super::world::{TIMEOUT, World};
use crate::cluster::model::LossyWatch;
use crate::cluster::{Live, NodeSight, PodSight};
use crate::roll::call::{Call, Subject, Work};
use crate::roll::plan::{Scene, decide};
use crate::roll::{Driver, Memory, Record, exclusion};

/// Maintenance loses its store.
pub const LOST_CLAIMS: Fault = Fault::Own("lost claims");

#[derive(Default)]
pub struct Service {
    pub record: Record,
    memory: Memory,
    nodes: LossyWatch<Arc<NodeSight>>,
    sets: LossyWatch<Arc<Live>>,
    pods: LossyWatch<PodSight>,
    claims: LossyWatch<ClaimSight>,
}

enum Setback {
    Refused(String),
    Crashed,
}

impl World {
    pub fn run_roll(&mut self) {
        let now = SystemTime::UNIX_EPOCH + self.elapsed;
        self.follow_watches(now);
        let Service { nodes, sets, pods, claims, .. } = &self.service;
        // A driver retires only once the reply to its successor's apply is in the feed.
        let sees_all = self.sets.keys().all(|name| sets.get(name).is_some());
        let driver = |(name, set): (&String, &Arc<Live>)| {
            let own = pods.seen().filter(|(_, it)| it.controller.as_ref() == Some(name));
            Driver {
                set: set.clone(),
                is_retiring: sees_all
                    && self.sets.get(name.as_str()).is_none_or(|it| it.is_retiring),
                pods: own.map(|(_, it)| Arc::new(it.clone())).collect(),
            }
        };
        let drivers: Vec<_> = sets.seen().map(driver).collect();
        let claims: Vec<_> = claims.seen().map(|(_, it)| Arc::new(it.clone())).collect();
        let scene = Scene {
            now,
            owner: "chart/x",
            drivers: &drivers,
            nodes: &nodes.seen().map(|(name, it)| (name.clone(), it.clone())).collect(),
            claims: (!self.is_blind).then_some(&claims[..]),
            hold: self.hold.as_ref(),
            timeout: TIMEOUT,
        };
        let mut record = self.service.record.clone();
        let plan = decide(&mut record, &self.service.memory, &scene);
        if (&record, &plan.status, &plan.answers)
            != (&self.service.record, &self.status, &self.answers)
        {
            self.trial.wrote("the release");
            self.service.record = serde_json::from_value(json!(record)).unwrap();
            (self.status, self.answers) = (plan.status, plan.answers);
        }
        let Some(step) = plan.step else {
            let reason = self.status.as_ref().map_or("", |it| &it.message);
            if self.trial.at(Point::Wait, reason).is_some() {
                self.crash();
            }
            return;
        };
        self.steps += 1;
        self.calls += step.calls.len();
        let mut results = Vec::new();
        for (subject, call) in &step.calls {
            results.push(match self.execute(subject, call) {
                Ok(()) => Ok(()),
                Err(Setback::Refused(cause)) => Err(cause),
                Err(Setback::Crashed) => return,
            });
        }
        self.service.memory.note(&step, results, now);
    }

    pub fn crash(&mut self) {
        self.crashes += 1;
        self.service = Service {
            record: std::mem::take(&mut self.service.record),
            memory: Memory::default(),
            nodes: LossyWatch::listing(&self.nodes),
            sets: LossyWatch::listing(&self.live_sets()),
            pods: LossyWatch::listing(&self.live_pods()),
            claims: LossyWatch::listing(&self.claims),
        };
    }

    pub fn lose_store(&mut self) {
        self.service.record = Record::default();
        self.crash();
    }

    fn follow_watches(&mut self, now: SystemTime) {
        let (sets, pods) = (self.live_sets(), self.live_pods());
        self.service.nodes.follow(&self.trial, "node", &self.nodes, now);
        self.service.sets.follow(&self.trial, "set", &sets, now);
        self.service.pods.follow(&self.trial, "pod", &pods, now);
        self.service.claims.follow(&self.trial, "claim", &self.claims, now);
    }

    fn live_sets(&self) -> BTreeMap<String, Arc<Live>> {
        self.sets.iter().map(|(name, set)| (name.to_string(), set.live.clone())).collect()
    }

    fn live_pods(&self) -> BTreeMap<String, PodSight> {
        self.pods().map(|pod| (pod.name.clone(), pod.clone())).collect()
    }

    /// The requests of `roll::execute`, each by itself.
    fn execute(&mut self, subject: &Subject, call: &Call) -> Result<(), Setback> {
        match call {
            Call::File(spec) => self.send("file", subject, |it| it.file(spec)),
            Call::Renew(spec) => self.send("renew", subject, |it| it.file(spec)),
            Call::Report { claim, report, message, .. } => {
                assert!(*report != Report::Verified || self.sees_turn(claim));
                self.send("report", subject, |it| it.report(claim, *report, message))
            }
            Call::Release { claim, .. } => self.send("release", subject, |it| it.release(claim)),
            Call::InTurn { claim, uid, work } => {
                assert!(self.sees_turn(claim));
                self.send("confirm", subject, |it| it.confirm(claim, uid))?;
                match work {
                    Work::Delete(pods) => self.send("delete", subject, |it| it.delete(pods, true)),
                    Work::Exclude { sets, node } => {
                        sets.iter().try_for_each(|set| self.patch(subject, &set.name, Some(node)))
                    }
                }
            }
            Call::Discard(pods) => self.send("discard", subject, |it| it.delete(pods, false)),
            Call::Readmit(set) => self.patch(subject, &set.name, None),
        }
    }

    fn sees_turn(&self, claim: &ClaimSpec) -> bool {
        let mut claims = self.service.claims.seen();
        claims.any(|(_, it)| *it.spec == *claim && it.state == ClaimState::Verifying)
    }

    fn patch(&mut self, subject: &Subject, name: &str, node: Option<&str>) -> Result<(), Setback> {
        let Some(set) = self.sets.get_mut(name) else { return Ok(()) };
        let reply = set.cache.read(&self.trial, format!("read {name}"), set.object.clone());
        let patch = exclusion::patch(&serde_json::from_value(self.take(reply)?).unwrap(), node);
        self.send("patch", subject, |it| it.set(name).patch_if_current(&patch))
    }

    fn send(
        &mut self,
        verb: &str,
        subject: &Subject,
        serve: impl Fn(&mut Self) -> Result<(), &'static str>,
    ) -> Result<(), Setback> {
        let reply = match self.refuses_all {
            true => Reply::Lost,
            false => self.trial.clone().call(format!("{verb} {subject:?}"), || serve(self)),
        };
        self.take(reply)?.map_err(|cause| Setback::Refused(cause.into()))
    }

    fn take<T>(&mut self, reply: Reply<T>) -> Result<T, Setback> {
        match reply {
            Reply::Came(answer) => return Ok(answer),
            Reply::Crash => self.crash(),
            Reply::Suffer(Fault::LostStore) => self.lose_store(),
            Reply::Suffer(_) => {
                // Its watch breaks with it, and lists again.
                self.claims.clear();
                self.service.claims = LossyWatch::default();
                return Err(Setback::Refused("maintenance has gone".into()));
            }
            Reply::Lost => return Err(Setback::Refused("no route".into())),
        }
        Err(Setback::Crashed)
    }
}
