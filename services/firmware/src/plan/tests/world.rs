//! A server, the services around it, and a loop like the real one.

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, SystemTime};

use clap::{Args, FromArgMatches};
use rackwright_claims::ClaimSight;
use rackwright_proto::agent::v1::Download;
use rackwright_proto::change::v1::{AssignmentStatus, Forecast};
use rackwright_proto::firmware::v1::{AssignmentSpec, Moment, Update, UpdatePolicySpec};
use rackwright_proto::hardware::v1::{
    AttributeType, BiosAttribute, ComponentVersion, UpdateTask, UpdateTaskState,
};
use rackwright_proto::image::v1::{OsImagePhase, OsImageStatus};
use rackwright_proto::inventory::v1::{
    Delivery, GateAnswer, GateState, Occasion, StartUpdateResponse,
};
use rackwright_proto::maintenance::v1::{ClaimState, Report};
use rackwright_proto::meta::v1::{Metadata, Origin};
use rackwright_store::reconcile::Next;
use rackwright_store::{Known, Proto};
use tonic::Code;

use crate::Options;
use crate::assignment::AssignmentRecord;
use crate::intent::{BiosIntentRecord, UpdateIntentRecord};
use crate::peers::{HostSight, Phase};
use crate::plan::{Facts, HOLD_LEASE, forecast, plan};
use crate::record::{BMC, Bios, Description, FirmwareRecord, Server, Values};
use crate::schema::Attributes;
use crate::step::{Fault, Look, Memory, Outcome, Reply, Step};

pub const MINUTE: Duration = Duration::from_secs(60);
pub const HOUR: Duration = Duration::from_secs(3600);

/// An image's URL ends in the version that it holds.
#[derive(Default)]
pub struct Machine {
    pub versions: BTreeMap<String, String>,
    pub settings: BTreeMap<String, String>,
    pub pending: BTreeMap<String, String>,
    staged: BTreeMap<String, String>,
    tasks: HashMap<String, Task>,
    away_until: Option<SystemTime>,
    booted_at: Option<SystemTime>,

    pub flashes: Vec<String>,
    pub patches: Vec<Vec<String>>,
    pub boots: u32,
    pub bmc_restarts: u32,

    pub one_job_per_boot: bool,
    pub waits_for_reset: bool,
    pub ignores_settings: bool,
    pub never_finishes: bool,
    pub has_foreign_job: bool,
    pub forgets_tasks: bool,
    /// The settings that a new BIOS comes with, in place of all others.
    pub new_settings: Option<BTreeMap<String, String>>,
}

struct Task {
    component: String,
    version: String,
    ends: SystemTime,
    state: UpdateTaskState,
}

/// What happens at one step.
#[derive(Clone, Copy, Debug)]
pub enum Mishap {
    CrashBefore,
    CrashAfter,
    LostReply,
    /// Inventory dies having saved the order, and before or after sending the image.
    InventoryDiesBefore,
    InventoryDiesAfter,
    BmcDies,
    StoreLost,
}

pub struct World {
    pub record: FirmwareRecord,
    pub machine: Machine,
    pub host: HostSight,
    pub claim: Option<ClaimSight>,
    pub settings: BiosIntentRecord,
    pub updates: UpdateIntentRecord,
    pub policy: UpdatePolicySpec,
    pub assignment: Option<AssignmentRecord>,
    /// The schema of any BIOS but the first, if that differs.
    pub new_attributes: Option<Attributes>,
    /// Another host runs the new BIOS.
    pub knows_new_attributes: bool,
    pub gateway_up: bool,
    pub mishap: Option<(usize, Mishap)>,
    pub steps: usize,
    /// The steps that do not merely repeat the one before.
    pub turns: Vec<usize>,
    pub saves: usize,
    pub reports: Vec<Report>,
    pub now: SystemTime,
    started: SystemTime,
    options: Options,
    pub attributes: Attributes,
    orders: HashMap<String, StartUpdateResponse>,
    memory: Memory,
    outcome: Option<Outcome>,
}

pub fn texts<const N: usize>(pairs: [(&str, &str); N]) -> BTreeMap<String, String> {
    pairs.into_iter().map(|(name, value)| (name.into(), value.into())).collect()
}

fn update(component: &str, version: &str) -> Update {
    let url = format!("http://192.0.2.1/{component}/{version}");
    Update { component: component.into(), url, ..Update::default() }
}

impl World {
    /// A host that is preparing, and has just asked at the gate.
    pub fn preparing() -> Self {
        let now = SystemTime::UNIX_EPOCH + Duration::from_secs(1_800_000_000);
        let defaults = Options::augment_args(clap::Command::new(""))
            .mut_args(|it| it.env(None))
            .get_matches_from([""]);
        let origin = Origin::Kubernetes.into();
        let metadata =
            Metadata { name: "node".into(), uid: "uid".into(), origin, ..Metadata::default() };
        let of =
            |kind: AttributeType| BiosAttribute { r#type: kind.into(), ..BiosAttribute::default() };
        let allowable_values = vec!["On".into(), "Off".into()];
        let attributes = [
            ("Turbo".into(), BiosAttribute { allowable_values, ..of(AttributeType::Enumeration) }),
            (
                "Retries".into(),
                BiosAttribute {
                    lower_bound: Some(0),
                    upper_bound: Some(20),
                    ..of(AttributeType::Integer)
                },
            ),
            ("Cache".into(), BiosAttribute { read_only: Some(true), ..of(AttributeType::String) }),
        ];
        let mut world = Self {
            record: FirmwareRecord { metadata: Proto(metadata.clone()), ..Default::default() },
            machine: Machine {
                versions: texts([("bios", "1"), ("bmc", "1"), ("nic:a", "1")]),
                settings: texts([("Turbo", "On"), ("Retries", "3"), ("Cache", "1 MB")]),
                ..Machine::default()
            },
            host: HostSight {
                metadata: metadata.clone().into(),
                phase: Phase::Idle,
                ..Default::default()
            },
            claim: None,
            settings: BiosIntentRecord { metadata: Proto(metadata.clone()), ..Default::default() },
            updates: UpdateIntentRecord { metadata: Proto(metadata), ..Default::default() },
            policy: UpdatePolicySpec::default(),
            assignment: None,
            new_attributes: None,
            knows_new_attributes: false,
            gateway_up: true,
            mishap: None,
            steps: 0,
            turns: Vec::new(),
            saves: 0,
            reports: Vec::new(),
            now,
            started: now,
            options: Options::from_arg_matches(&defaults).unwrap(),
            attributes: attributes.into(),
            orders: HashMap::new(),
            memory: Memory::default(),
            outcome: None,
        };
        world.ask(Occasion::Preparing);
        world
    }

    /// A provisioned host whose policy is onReboot.
    pub fn live() -> Self {
        let mut world = Self::preparing();
        world.run(MINUTE);
        world.host.phase = Phase::Installed;
        world.policy = UpdatePolicySpec {
            settings: Moment::OnReboot.into(),
            updates: Moment::OnReboot.into(),
        };
        world
    }

    pub fn want_settings<const N: usize>(&mut self, settings: [(&str, &str); N]) {
        self.settings.spec.settings = texts(settings);
        self.settings.metadata.generation += 1;
    }

    pub fn want_updates(&mut self, updates: &[(&str, &str)]) {
        self.updates.spec.updates = updates.iter().map(|it| update(it.0, it.1)).collect();
        self.updates.metadata.generation += 1;
    }

    /// Each call makes the assignment anew.
    pub fn assign<const N: usize>(
        &mut self,
        updates: &[(&str, &str)],
        settings: [(&str, &str); N],
    ) {
        let update = |&(component, version): &(&str, &str)| Update {
            version: version.into(),
            ..update(component, version)
        };
        let spec = AssignmentSpec {
            host_uid: "uid".into(),
            settings: texts(settings),
            updates: updates.iter().map(update).collect(),
            ..AssignmentSpec::default()
        };
        let metadata = Metadata { uid: uuid::Uuid::new_v4().to_string(), ..Metadata::default() };
        self.assignment = Some(AssignmentRecord::following(None, metadata, spec));
    }

    pub fn status(&self) -> AssignmentStatus {
        let work_id = self.assignment.as_ref().map(|it| &it.work_id);
        let assigned = self.record.assigned.as_ref().filter(|it| Some(&it.work_id) == work_id);
        assigned.map(|it| it.status.0.clone()).unwrap_or_default()
    }

    pub fn images_sent(&self) -> usize {
        self.orders.values().filter(|it| it.delivery() == Delivery::Accepted).count()
    }

    pub fn forecast(&self) -> [Forecast; 2] {
        forecast(&self.record, &self.facts(), &self.host)
    }

    fn facts(&self) -> Facts<'_> {
        let new_attributes = self.new_attributes.as_ref();
        let has_new_bios = self.machine.versions["bios"] != "1";
        Facts {
            now: self.now,
            started: self.started,
            random: uuid::Uuid::new_v4(),
            options: self.options,
            synced: true,
            host: Known::Present(self.host.clone()),
            inventory_store: Some("store".into()),
            claim: self.claim.clone().map_or(Known::Absent, Known::Present),
            settings: Some(&self.settings),
            updates: Some(&self.updates),
            policy: self.policy,
            assignment: self.assignment.as_ref(),
            attributes: new_attributes.filter(|_| has_new_bios).or(Some(&self.attributes)),
            coming_attributes: new_attributes.filter(|_| self.knows_new_attributes),
            memory: &self.memory,
        }
    }

    pub fn ask(&mut self, occasion: Occasion) {
        self.host.gate.passage_id = uuid::Uuid::new_v4().to_string();
        self.host.gate.set_state(GateState::Asked);
        self.host.gate.set_occasion(occasion);
    }

    /// Somebody asks for a reboot, and the node is drained.
    pub fn open_window(&mut self) {
        self.claim.as_mut().expect("no claim is filed").state = ClaimState::Working;
    }

    pub fn answer(&self) -> GateAnswer {
        self.host.gate.answer.clone().unwrap_or_default()
    }

    pub fn has_passed(&self) -> bool {
        self.host.gate.state() == GateState::Passed
    }

    pub fn restart(&mut self) {
        (self.memory, self.outcome, self.started) = (Memory::default(), None, self.now);
    }

    pub fn lose_store(&mut self) {
        self.restart();
        self.assignment = None;
        self.record =
            FirmwareRecord { metadata: self.record.metadata.clone(), ..Default::default() };
    }

    pub fn run(&mut self, time: Duration) {
        self.run_until(time, |_| false);
    }

    pub fn run_until(&mut self, time: Duration, stop: impl Fn(&Self) -> bool) {
        let (end, mut in_an_instant, mut has_moved) = (self.now + time, 0, true);
        while self.now < end && !stop(self) {
            in_an_instant += 1;
            assert!(in_an_instant < 100, "the plan spins: {}", self.record.shown.activity);
            let outcome = self.outcome.take();
            let planned = plan(&self.record, &self.facts(), outcome.as_ref());
            let is_saved = planned.record != self.record;
            self.saves += usize::from(is_saved);
            self.record = planned.record;
            let until = match planned.next {
                Next::Do(step) => {
                    if !matches!(step, Step::Read { .. } | Step::ReadTask { .. })
                        || is_saved
                        || has_moved
                    {
                        self.turns.push(self.steps);
                    }
                    has_moved = !matches!(step, Step::Read { .. } | Step::ReadTask { .. });
                    self.attempt(step);
                    continue;
                }
                Next::Wait(until) | Next::Rest(Some(until)) => until,
                Next::Rest(None) | Next::Remove => end,
            };
            if self.gateway_up && self.updates.recorded != self.record.shown.log {
                self.updates.recorded = self.record.shown.log.clone();
            } else if until > self.now {
                (self.now, in_an_instant) = (until.min(end), 0);
            }
        }
    }

    fn attempt(&mut self, step: Step) {
        let mishap = self.mishap.take_if(|(at, _)| *at == self.steps).map(|(_, mishap)| mishap);
        self.steps += 1;
        self.machine.catch_up(self.now);
        let lost = Err(Fault { code: Code::Unavailable, message: "the connection broke".into() });
        let result = match (mishap, &step) {
            (Some(Mishap::CrashBefore), _) => return self.restart(),
            (Some(Mishap::StoreLost), _) => return self.lose_store(),
            (Some(Mishap::InventoryDiesBefore), Step::StartUpdate { order_id, .. }) => {
                self.orders.entry(order_id.clone()).or_insert(reply(Delivery::Unknown));
                lost
            }
            (Some(Mishap::InventoryDiesBefore), _) => lost,
            (Some(Mishap::InventoryDiesAfter), Step::StartUpdate { order_id, .. }) => {
                let _ = self.execute(&step);
                self.orders.insert(order_id.clone(), reply(Delivery::Unknown));
                lost
            }
            (Some(Mishap::BmcDies), _) => {
                self.machine.restart_bmc(self.now);
                self.execute(&step)
            }
            (Some(_), _) => self.execute(&step).and(lost),
            (None, _) => self.execute(&step),
        };
        let outcome = Outcome { step, result };
        self.memory.note(&outcome, Some(self.host.run()), self.now, self.now);
        self.outcome = Some(outcome);
        if let Some(Mishap::CrashAfter) = mishap {
            self.restart();
        }
    }

    fn execute(&mut self, step: &Step) -> Result<Reply, Fault> {
        match step {
            Step::AnswerGate(answer) => self.follow_answer(answer),
            Step::FileClaim => {
                let queued = ClaimSight { state: ClaimState::Queued, ..ClaimSight::default() };
                self.claim.get_or_insert(queued);
            }
            Step::ReportClaim { report, .. } => self.follow_report(*report),
            Step::ReleaseClaim => self.claim = None,
            Step::Fetch(Update { url, checksum, .. }) => {
                let phase =
                    if checksum.is_empty() { OsImagePhase::Ready } else { OsImagePhase::Failed };
                let download = checksum
                    .is_empty()
                    .then(|| Download { url: url.clone(), ..Download::default() });
                let error_message = "wrong checksum".into();
                return Ok(Reply::Image(OsImageStatus {
                    phase: phase.into(),
                    download,
                    error_message,
                    percent: 0,
                }));
            }
            Step::StartUpdate { order_id, component, image, .. } => {
                let result = match (self.orders.get(order_id), image) {
                    (Some(known), _) => known.clone(),
                    (None, Some(image)) if self.may_write() => {
                        self.machine.take_image(component, &image.url, self.now)
                    }
                    (None, _) => return Ok(Reply::Delivery(reply(Delivery::Postponed))),
                };
                self.orders.insert(order_id.clone(), result.clone());
                return Ok(Reply::Delivery(result));
            }
            _ if self.machine.is_away(self.now) => {
                return Err(Fault { code: Code::Unknown, message: "connection refused".into() });
            }
            Step::Read { with_pending } => return Ok(self.machine.read(*with_pending)),
            Step::ReadTask { task } => {
                let state =
                    self.machine.tasks.get(task).map_or(UpdateTaskState::Gone, |it| it.state);
                let message =
                    if state == UpdateTaskState::Failed { "not signed" } else { "" }.into();
                return Ok(Reply::Task(UpdateTask { state: state.into(), message }));
            }
            _ if !self.may_write() => {
                return Err(Fault { code: Code::Aborted, message: "not held".into() });
            }
            Step::RestartBmc { .. } => {
                self.machine.bmc_restarts += 1;
                self.machine.restart_bmc(self.now);
            }
            Step::StageSettings(_)
                if self.machine.one_job_per_boot && !self.machine.staged.is_empty() =>
            {
                return Err(Fault {
                    code: Code::FailedPrecondition,
                    message: "a job is pending".into(),
                });
            }
            Step::StageSettings(changes) => {
                self.machine.patches.push(changes.iter().map(|it| it.name.clone()).collect());
                self.machine
                    .pending
                    .extend(changes.iter().map(|it| (it.name.clone(), it.value.clone())));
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

    fn follow_report(&mut self, report: Report) {
        self.reports.push(report);
        let claim = self.claim.as_mut().unwrap();
        claim.state = match (report, claim.state) {
            (Report::Staged, ClaimState::Working)
            | (Report::RebootAgain, ClaimState::Verifying) => {
                claim.reboots += 1;
                self.machine.boot(self.now);
                ClaimState::Verifying
            }
            (Report::Verified, ClaimState::Verifying) => ClaimState::Done,
            (Report::Failed, _) => ClaimState::Failed,
            out_of_turn => panic!("{out_of_turn:?}"),
        };
    }
}

fn reply(delivery: Delivery) -> StartUpdateResponse {
    StartUpdateResponse { delivery: delivery.into(), ..Default::default() }
}

impl Machine {
    fn is_away(&self, now: SystemTime) -> bool {
        self.away_until.is_some_and(|until| now < until)
    }

    fn take_image(&mut self, component: &str, url: &str, now: SystemTime) -> StartUpdateResponse {
        if self.one_job_per_boot && !self.staged.is_empty() || self.has_foreign_job {
            return reply(Delivery::AwaitsBoot);
        }
        let (task, version) =
            (uuid::Uuid::new_v4().to_string(), url.rsplit('/').next().unwrap().into());
        let ends = now + if self.never_finishes { 100 * HOUR } else { MINUTE / 3 };
        let state = UpdateTaskState::Running;
        self.tasks.insert(task.clone(), Task { component: component.into(), version, ends, state });
        StartUpdateResponse { task, ..reply(Delivery::Accepted) }
    }

    fn catch_up(&mut self, now: SystemTime) {
        for task in self
            .tasks
            .values_mut()
            .filter(|it| it.state == UpdateTaskState::Running && it.ends <= now)
        {
            task.state = if task.version == "bad" {
                UpdateTaskState::Failed
            } else {
                UpdateTaskState::Completed
            };
            if task.state == UpdateTaskState::Completed {
                self.flashes.push(task.component.clone());
                self.staged.insert(task.component.clone(), task.version.clone());
            }
        }
        self.tasks.retain(|_, task| !self.forgets_tasks || task.state == UpdateTaskState::Running);
        if self.staged.contains_key(BMC) && !self.waits_for_reset {
            self.restart_bmc(now);
        }
        if self.booted_at.take_if(|at| *at + MINUTE <= now).is_some() {
            self.has_foreign_job = false;
            if let Some(settings) = self.new_settings.take_if(|_| self.staged.contains_key("bios"))
            {
                self.settings = settings;
            }
            self.versions.append(&mut self.staged);
            let pending = std::mem::take(&mut self.pending);
            for (name, value) in pending.into_iter().filter(|_| !self.ignores_settings) {
                self.settings.entry(name).and_modify(|it| *it = value);
            }
        }
    }

    /// A flash that is under way is lost.
    fn restart_bmc(&mut self, now: SystemTime) {
        self.versions.extend(self.staged.remove_entry(BMC));
        self.tasks.clear();
        self.away_until = Some(now + MINUTE);
    }

    pub fn boot(&mut self, now: SystemTime) {
        assert!(
            self.tasks.values().all(|it| it.state != UpdateTaskState::Running),
            "booted in mid-flash"
        );
        self.boots += 1;
        self.booted_at = Some(now);
    }

    fn read(&self, with_pending: bool) -> Reply {
        let (schema, passwords) = ("schema-1".into(), vec!["Setup7".into()]);
        let description =
            Description { schema, registry: String::new(), names: String::new(), passwords };
        let bios = Some(Bios { values: Values::pack(self.settings.iter()), description });
        let version = |(component, version)| ComponentVersion { component, version };
        Reply::Reading {
            server: Server { vendor: "Acme".into(), model: "R1".into(), can_update: true, bios },
            components: self.versions.clone().into_iter().map(version).collect(),
            look: Look {
                pending: with_pending.then(|| self.pending.keys().cloned().collect()),
                job_running: false,
                complaints: self
                    .ignores_settings
                    .then(|| "Turbo needs a licence".into())
                    .into_iter()
                    .collect(),
                boot_finished: Some(self.booted_at.is_none()),
            },
        }
    }
}
