//! Inventory, image and maintenance, as this service meets them, and the way there.

use std::collections::HashMap;

use rackwright_claims::ClaimSight;
use rackwright_faults::{self as faults, Cached, Effect, Point};
use rackwright_proto::agent::v1::Download;
use rackwright_proto::firmware::v1::Update;
use rackwright_proto::hardware::v1::{UpdateTask, UpdateTaskState};
use rackwright_proto::image::v1::{OsImagePhase, OsImageStatus};
use rackwright_proto::inventory::v1::{Delivery, GateAnswer, GateState, StartUpdateResponse};
use rackwright_proto::maintenance::v1::{ClaimSpec, ClaimState, Report};
use tonic::Code;

use super::machine::Reading;
use super::world::World;
use crate::plan::HOLD_LEASE;
use crate::step::{Fault, Reply, Step};

/// Having saved the order, if the call brings one. No task of the BMC tells what became of that.
pub const INVENTORY_DIES_BEFORE: faults::Fault =
    faults::Fault::Own("inventory dies before it acts");
pub const INVENTORY_DIES_AFTER: faults::Fault = faults::Fault::Own("inventory dies after it acts");

#[derive(Default)]
pub struct Peers {
    orders: HashMap<String, StartUpdateResponse>,
    bmc_restarted_for: String,
    /// The claim's last report, and the reboots that it was about.
    told: Option<(Report, u32)>,
    /// `None` while the BMC is away.
    readings: Cached<Option<Reading>>,
    tasks: HashMap<String, Cached<Option<UpdateTaskState>>>,
}

/// A step's result, and what then befalls the world.
type Sent = (Result<Reply, Fault>, Option<faults::Fault>);

pub fn delivery(delivery: Delivery) -> StartUpdateResponse {
    StartUpdateResponse { delivery: delivery.into(), ..Default::default() }
}

fn failure<T>(code: Code, message: &str) -> Result<T, Fault> {
    Err(Fault { code, message: message.into() })
}

fn lost() -> Result<Reply, Fault> {
    failure(Code::Unavailable, "the connection broke")
}

fn bmc_is_away() -> Result<Reply, Fault> {
    failure(Code::Unknown, "connection refused")
}

fn from_bmc<T>(reply: faults::Reply<Option<T>>, word: impl FnOnce(T) -> Reply) -> Sent {
    match reply {
        faults::Reply::Came(found) => (found.map(word).map_or_else(bmc_is_away, Ok), None),
        faults::Reply::Lost => (lost(), None),
        faults::Reply::Crash => (lost(), Some(faults::Fault::CrashBefore)),
        faults::Reply::Suffer(fault) => (lost(), Some(fault)),
    }
}

impl World {
    pub fn images_sent(&self) -> usize {
        self.peers.orders.values().filter(|it| it.delivery() == Delivery::Accepted).count()
    }

    pub fn send(&mut self, step: &Step) -> Sent {
        let name = format!("{}, {}", step.name(), self.situation());
        let is_there = !self.machine.is_away(self.now);
        match step {
            Step::Read { with_pending } => {
                let truth = is_there.then(|| self.machine.reading());
                let reply = self.peers.readings.read(&self.trial, name, truth);
                from_bmc(reply, |reading| reading.into_reply(*with_pending))
            }
            Step::ReadTask { task } => {
                let truth = is_there.then(|| self.machine.state_of(task));
                let cache = self.peers.tasks.entry(task.clone()).or_default();
                from_bmc(cache.read(&self.trial, name, truth), |state| {
                    let message = if state == UpdateTaskState::Failed { "not signed" } else { "" };
                    Reply::Task(UpdateTask { state: state.into(), message: message.into() })
                })
            }
            _ => self.call(step, &name),
        }
    }

    fn call(&mut self, step: &Step, name: &str) -> Sent {
        use faults::Fault::*;
        let is_renewal = matches!(step, Step::FileClaim { .. }) && self.claim.is_some();
        if !is_renewal {
            self.trial.wrote(name);
        }
        match self.trial.at(Point::Call, name) {
            None => (self.serve(step), None),
            Some(CrashBefore) => (lost(), Some(CrashBefore)),
            Some(LostRequest) => (lost(), None),
            Some(LostReply) => (self.serve(step).and(lost()), None),
            Some(Repeat) => {
                let _ = self.serve(step);
                (self.serve(step), None)
            }
            Some(fault @ (INVENTORY_DIES_BEFORE | INVENTORY_DIES_AFTER)) => {
                let order = match step {
                    Step::StartUpdate { order_id, image: Some(_), .. } => Some(order_id),
                    _ => None,
                };
                let is_new =
                    |id: &&String| self.may_write() && !self.peers.orders.contains_key(*id);
                let order = order.filter(is_new).cloned();
                if fault == INVENTORY_DIES_AFTER {
                    let _ = self.serve(step);
                }
                self.peers.orders.extend(order.map(|id| (id, delivery(Delivery::Unknown))));
                (lost(), None)
            }
            afterwards => (self.serve(step), afterwards),
        }
    }

    fn serve(&mut self, step: &Step) -> Result<Reply, Fault> {
        match step {
            Step::Read { .. } | Step::ReadTask { .. } => unreachable!("a read is no call"),
            Step::AnswerGate(answer) => self.follow_answer(answer),
            Step::FileClaim { expected_owners } => self.file(expected_owners)?,
            Step::ReportClaim { report, reboots, .. } => self.follow_report(*report, *reboots)?,
            Step::ReleaseClaim if self.claim.is_none() => {
                return failure(Code::NotFound, "no claim");
            }
            Step::ReleaseClaim => self.claim = None,
            Step::Fetch(update) => return Ok(Reply::Image(fetch(update))),
            Step::StartUpdate { order_id, component, image, .. } => {
                let result = match (self.peers.orders.get(order_id), image) {
                    (Some(known), _) => known.clone(),
                    (None, Some(image)) if self.may_write() => {
                        self.machine.take_image(component, &image.url, self.now)
                    }
                    (None, _) => return Ok(Reply::Delivery(delivery(Delivery::Postponed))),
                };
                self.peers.orders.insert(order_id.clone(), result.clone());
                return Ok(Reply::Delivery(result));
            }
            Step::RestartBmc { order_id } if *order_id == self.peers.bmc_restarted_for => {}
            _ if self.machine.is_away(self.now) => return bmc_is_away(),
            _ if !self.may_write() => return failure(Code::Aborted, "not held"),
            Step::RestartBmc { order_id } => {
                self.trial.effect(Effect::Reboot, "the BMC");
                self.peers.bmc_restarted_for.clone_from(order_id);
                self.machine.bmc_restarts += 1;
                self.machine.restart_bmc(self.now);
            }
            Step::StageSettings(_) if self.machine.awaits_boot() => {
                return failure(Code::FailedPrecondition, "a job is pending");
            }
            Step::StageSettings(changes) => {
                self.machine.patches.push(changes.iter().map(|it| it.name.clone()).collect());
                let changes = changes.iter().map(|it| (it.name.clone(), it.value.clone()));
                self.machine.pending.extend(changes);
            }
        }
        Ok(Reply::Done)
    }

    fn may_write(&self) -> bool {
        self.host.gate.state() == GateState::Held
            && !self.host.taken_down
            && !self.machine.is_away(self.now)
    }

    fn follow_answer(&mut self, answer: &GateAnswer) {
        let gate = &mut self.host.gate;
        let deadline = answer.hold.then(|| (self.now + HOLD_LEASE).into());
        gate.answer = Some(GateAnswer { deadline, ..answer.clone() });
        if answer.hold {
            (gate.passage_id, gate.occasion) = (answer.passage_id.clone(), answer.occasion);
            gate.set_state(GateState::Held);
        } else if answer.passage_id == gate.passage_id || gate.state() == GateState::Held {
            gate.set_state(GateState::Passed);
        }
        if !answer.boot_id.is_empty() && answer.boot_id != gate.booted_id {
            gate.booted_id.clone_from(&answer.boot_id);
            self.machine.boot(self.now);
        }
    }

    fn file(&mut self, expected_owners: &[String]) -> Result<(), Fault> {
        let queued = ClaimSight { state: ClaimState::Queued, ..ClaimSight::default() };
        let claim = self.claim.get_or_insert(queued);
        if claim.is_queued() {
            let spec = ClaimSpec { expected_owners: expected_owners.into(), ..Default::default() };
            (claim.spec, self.peers.told) = (spec.into(), None);
        } else if claim.spec.expected_owners != expected_owners {
            return failure(Code::FailedPrecondition, "the claim has left the queue");
        }
        Ok(())
    }

    fn follow_report(&mut self, report: Report, reboots: u32) -> Result<(), Fault> {
        let Some(claim) = &mut self.claim else { return failure(Code::NotFound, "no claim") };
        if self.peers.told.replace((report, reboots)) == Some((report, reboots)) {
            return Ok(());
        }
        self.reports.push(report);
        claim.state = match (report, claim.state) {
            (Report::Staged, ClaimState::Working)
            | (Report::RebootAgain, ClaimState::Verifying) => {
                claim.reboots += 1;
                self.trial.uses("the reboots of a window", claim.reboots as usize, 4);
                self.machine.boot(self.now);
                ClaimState::Verifying
            }
            (Report::Verified, ClaimState::Verifying) => ClaimState::Done,
            (Report::Failed, _) => ClaimState::Failed,
            out_of_turn => panic!("{out_of_turn:?}"),
        };
        Ok(())
    }
}

/// No checksum is right.
fn fetch(Update { url, checksum, .. }: &Update) -> OsImageStatus {
    let is_sound = checksum.is_empty();
    OsImageStatus {
        phase: if is_sound { OsImagePhase::Ready } else { OsImagePhase::Failed }.into(),
        download: is_sound.then(|| Download { url: url.clone(), ..Download::default() }),
        error_message: "wrong checksum".into(),
        percent: 0,
    }
}
