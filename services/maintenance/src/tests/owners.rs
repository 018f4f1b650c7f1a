//! A service with one piece of work to do on a node, which checks that each turn is what it promises.

use rackwright_faults::Cached;
use rackwright_proto::maintenance::v1::*;

use super::model::{Model, key, metadata, put};
use crate::grpc::intake::{take_claim, take_report};

/// A claim's state, and the reboots of its window.
type Standing = Option<(ClaimState, u32)>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Work {
    Wanted,
    /// When the machine had booted so often.
    Staged(u32),
    Verified,
    Failed,
}

pub struct Owner {
    pub work: Work,
    pub fails_to_stage: bool,
    spec: ClaimSpec,
    node: String,
    name: String,
    cache: Cached<Standing>,
    answered: Option<Standing>,
}

impl Owner {
    pub fn of(spec: ClaimSpec) -> Self {
        let node = spec.target.clone().and_then(|it| it.node).unwrap().name;
        let (name, cache) = (format!("{}-{node}", spec.owner), Cached::default());
        Self { work: Work::Wanted, fails_to_stage: false, spec, node, name, cache, answered: None }
    }

    pub fn is_finished(&self) -> bool {
        matches!(self.work, Work::Verified | Work::Failed)
    }

    /// Reads its claim whenever that has changed, and answers what it reads.
    pub fn run(&mut self, model: &mut Model) {
        let claim = model.claims.get(&key(&self.name));
        let standing = claim.map(|it| (it.status.state(), it.status.reboots));
        if self.answered == Some(standing) && (standing.is_some() || self.is_finished()) {
            return;
        }
        model.moves += 1;
        let read = format!("{} reads {standing:?}", self.name);
        let reply = self.cache.read(&model.trial, read, standing);
        self.answered = model
            .hear(reply)
            .filter(|seen| self.answer(model, *seen).is_some() && *seen == standing);
    }

    /// `None` if a call has failed.
    fn answer(&mut self, model: &mut Model, seen: Standing) -> Option<()> {
        let Some((state, reboots)) = seen else {
            return if self.is_finished() { Some(()) } else { self.file(model) };
        };
        let report = match state {
            ClaimState::Working => self.stage(model),
            ClaimState::Verifying => self.verify(model),
            ClaimState::Done => return self.release(model),
            ClaimState::Failed => {
                self.work = Work::Failed;
                return self.release(model);
            }
            _ => return Some(()),
        };
        let request = ReportClaimRequest { report: report.into(), reboots, ..Default::default() };
        let call = format!("{} reports {report:?}", self.name);
        let reply = model.trial.clone().call(call, || {
            // One that is out of turn is refused, and the owner's next read tells it why.
            if let Some(claim) = model.claims.get_mut(&key(&self.name)) {
                _ = take_report(claim, &request, model.now);
            }
        });
        model.hear(reply)
    }

    fn stage(&mut self, model: &Model) -> Report {
        if self.work == Work::Wanted {
            let machine = &model.machines[&self.node];
            assert!(!machine.has_pods, "{} has its turn among pods", self.name);
            self.work =
                if self.fails_to_stage { Work::Failed } else { Work::Staged(machine.reboots) };
        }
        if self.work == Work::Failed { Report::Failed } else { Report::Staged }
    }

    fn verify(&mut self, model: &Model) -> Report {
        if !self.is_finished() {
            let (name, machine) = (&self.name, &model.machines[&self.node]);
            let before = if let Work::Staged(boots) = self.work { boots } else { 0 };
            assert!(!machine.has_pods, "{name} has its turn among pods");
            assert!(!self.spec.reboot || machine.reboots > before, "{name} got no reboot");
            assert!(!model.is_down(&self.node), "{name} is to verify a node that is down");
            self.work = Work::Verified;
        }
        Report::Verified
    }

    fn file(&self, model: &mut Model) -> Option<()> {
        let reply = model.trial.clone().call(format!("{} files", self.name), || {
            let current = model.claims.get(&key(&self.name));
            let mut new = metadata(&self.name).0;
            new.create_time = Some(model.now.into());
            let metadata = current.map_or(new, |it| it.metadata.0.clone());
            let claim = take_claim(metadata, self.spec.clone(), current, model.now).unwrap();
            put(&mut model.claims, claim);
        });
        model.hear(reply)
    }

    fn release(&self, model: &mut Model) -> Option<()> {
        let call = format!("{} releases", self.name);
        let reply = model.trial.clone().call(call, || model.release(&self.name));
        model.hear(reply)
    }
}
