//! Runs rollouts against the model: the loop, the executor, the gateway and the clock.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::{Duration, SystemTime};

use rackwright_proto::WireDuration;
use rackwright_proto::change::v1::{AssignmentState, Held};
use rackwright_proto::firmware::v1::Update;
use rackwright_proto::maintenance::v1::Unit;
use rackwright_proto::meta::v1::{Metadata, Origin};
use rackwright_proto::rollout::v1::*;
use rackwright_store::reconcile::Next;
use rackwright_store::{Key, Known};

use super::fleet::{Assignment, Machine};
use crate::intent;
use crate::plan::{Facts, plan};
use crate::record::{Part, RolloutRecord};
use crate::sights::AssignmentSight;
use crate::step::{Call, Failure, Finding, Memory, Step};
use crate::survey::selection::{Fleet, select};
use crate::survey::{Survey, waiting};
use crate::target::Versions;
use crate::wish::Wish;

pub const NAME: &str = "spring";
pub const GATHER_TIME: Duration = Duration::from_secs(10);
pub const SOAK: Duration = Duration::from_secs(20);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mishap {
    CrashBeforeStep,
    CrashAfterStep,
    LostRequest,
    LostReply,
    LostStore,
    LostAssignments(Part),
    /// The rollout's, and those of all three services.
    LostStores,
}

#[derive(Default)]
pub struct Run {
    pub record: RolloutRecord,
    memory: Memory,
    has_just_read: bool,
    /// The object in Kubernetes.
    object: Rollout,
}

pub struct World {
    pub now: SystemTime,
    pub machines: BTreeMap<Key, Machine>,
    pub runs: BTreeMap<String, Run>,
    /// Of the policy and the chart. Unset if they do not exist.
    pub digest: Option<String>,
    pub unread: Option<String>,
    pub away: Vec<Part>,
    pub windows_per_rack: usize,
    pub synced: bool,
    pub gateway_is_up: bool,
    /// What befalls the move of this number.
    pub mishap: Option<(usize, Mishap)>,
    /// Plans that have saved something or had a step.
    pub moves: usize,
    pub saves: usize,
    pub steps: Vec<Step>,
    firmware_store: usize,
}

pub fn key(name: &str) -> Key {
    Key::new("", name)
}

/// Firmware, a policy and a chart, in waves of four.
pub fn spec() -> RolloutSpec {
    let update = Update {
        component: "bios".into(),
        url: "http://127.0.0.1/bios.bin".into(),
        version: "2".into(),
        ..Update::default()
    };
    RolloutSpec {
        firmware: vec![ModelFirmware {
            model: "r1 ".into(),
            updates: vec![update],
            ..Default::default()
        }],
        sriov_policies: vec!["vfs".into()],
        charts: vec!["gpu".into()],
        strategy: Some(Strategy {
            wave_size: "4".into(),
            soak: WireDuration::try_from(SOAK).ok(),
            health_timeout: Some(WireDuration { seconds: 30, nanos: 0 }),
            ..Strategy::default()
        }),
        ..RolloutSpec::default()
    }
}

pub fn spec_with(change: impl FnOnce(&mut RolloutSpec, &mut Strategy)) -> RolloutSpec {
    let mut spec = spec();
    let mut strategy = spec.strategy.take().unwrap();
    change(&mut spec, &mut strategy);
    RolloutSpec { strategy: Some(strategy), ..spec }
}

pub fn reboot_only() -> RolloutSpec {
    RolloutSpec { reboot: true, strategy: spec().strategy, ..RolloutSpec::default() }
}

impl World {
    /// The hosts h0, h1 and so on, in two racks by turns, with one window at a time in each.
    pub fn new(hosts: usize) -> Self {
        let machine =
            |index| (key(&format!("h{index}")), Machine::new(&format!("h{index}"), index % 2));
        Self {
            now: SystemTime::UNIX_EPOCH + Duration::from_hours(500_000),
            machines: (0..hosts).map(machine).collect(),
            runs: BTreeMap::new(),
            digest: Some("2".into()),
            unread: None,
            away: Vec::new(),
            windows_per_rack: 1,
            synced: true,
            gateway_is_up: true,
            mishap: None,
            moves: 0,
            saves: 0,
            steps: Vec::new(),
            firmware_store: 0,
        }
    }

    pub fn with(hosts: usize, spec: RolloutSpec) -> Self {
        let mut world = Self::new(hosts);
        world.apply(NAME, spec);
        world
    }

    pub fn apply(&mut self, name: &str, spec: RolloutSpec) {
        let run = self.runs.entry(name.into()).or_default();
        let metadata = run.object.metadata.get_or_insert_with(|| Metadata {
            namespace: "default".into(),
            name: name.into(),
            origin: Origin::Kubernetes.into(),
            ..Metadata::default()
        });
        metadata.generation += i64::from(run.object.spec.as_ref() != Some(&spec));
        run.object.spec = Some(spec);
        run.send(self.now);
    }

    pub fn steer(&mut self, order: Order) {
        let record = &mut self.runs.get_mut(NAME).unwrap().record;
        intent::steer(record, order, &record.order_ids.len().to_string(), "ada").unwrap();
    }

    pub fn delete(&mut self) {
        let run = self.runs.get_mut(NAME).unwrap();
        run.object.metadata.as_mut().unwrap().delete_time = Some(self.now.into());
        run.send(self.now);
    }

    pub fn machine(&mut self, name: &str) -> &mut Machine {
        self.machines.get_mut(&key(name)).unwrap()
    }

    pub fn status(&self) -> &RolloutStatus {
        &self.runs[NAME].record.status
    }

    pub fn host(&self, name: &str) -> &HostProgress {
        &self.runs[NAME].record.hosts[&key(name)].progress
    }

    pub fn each<T>(&self, read: impl Fn(&Machine) -> T) -> Vec<T> {
        self.machines.values().map(read).collect()
    }

    pub fn waves(&self) -> Vec<u32> {
        self.runs[NAME].record.hosts.values().map(|it| it.progress.wave).collect()
    }

    #[track_caller]
    pub fn until(&mut self, is_reached: impl Fn(&Self) -> bool) {
        let deadline = self.now + Duration::from_hours(1);
        while !is_reached(self) {
            let statuses = || self.runs.values().map(|it| it.record.status()).collect::<Vec<_>>();
            assert!(
                self.now < deadline && self.moves < 5000,
                "{:?}: {:#?}",
                self.mishap,
                statuses()
            );
            self.turn();
        }
    }

    #[track_caller]
    pub fn until_phase(&mut self, phase: Phase) {
        self.until(|world| world.status().phase() == phase);
    }

    /// Until the host's claim waits for a slot and nothing else.
    #[track_caller]
    pub fn until_queued(&mut self, name: &str) {
        self.until(|world| {
            let claim = world.machines[&key(name)].claims.get(&format!("rollout/{NAME}"));
            claim.is_some_and(|it| it.is_queued() && it.spec.hold.is_empty())
        });
    }

    #[track_caller]
    pub fn until_in_window(&mut self, name: &str) {
        self.until(|world| world.machines[&key(name)].is_in_window());
    }

    pub fn idle(&mut self) {
        let end = self.now + Duration::from_mins(3);
        self.until(|world| world.now >= end);
    }

    #[track_caller]
    pub fn complete(&mut self) {
        self.turn();
        self.until_phase(Phase::Completed);
        assert!(self.machines.values().all(Machine::is_clear), "{:?}", self.mishap);
    }

    /// One plan of each rollout, and one move of all else. Time leaps when nothing stirs.
    fn turn(&mut self) {
        let (moves, mut wake) = (self.moves, self.now + Duration::from_mins(1));
        // Side by side: each sees the others as they were before any of them planned.
        let records: Vec<_> = self.runs.values().map(|it| it.record.clone()).collect();
        for record in &records {
            wake = wake.min(self.plan_once(record.name(), &records).unwrap_or(wake));
        }
        let (before, mut open) = (self.machines.clone(), HashMap::<String, usize>::new());
        let rack = |it: &Machine| it.host.label("rack").unwrap().to_owned();
        for machine in self.machines.values().filter(|it| it.is_in_window()) {
            *open.entry(rack(machine)).or_default() += 1;
        }
        for (key, machine) in &mut self.machines {
            let (open, was_open) = (open.entry(rack(machine)).or_default(), machine.is_in_window());
            machine.serve(key);
            machine.maintain(*open < self.windows_per_rack);
            *open += usize::from(machine.is_in_window() && !was_open);
        }
        let mut is_quiet = moves == self.moves && before == self.machines;
        // The gateway is slow, so that Kubernetes is often behind.
        if self.gateway_is_up && (is_quiet || self.moves.is_multiple_of(4)) {
            for run in self.runs.values_mut() {
                let confirmed = run.record.confirmed;
                run.write_status();
                run.send(self.now);
                is_quiet &= confirmed == run.record.confirmed;
            }
        }
        self.now = if is_quiet { wake } else { self.now + Duration::from_millis(10) };
    }

    /// Returns when the plan wants to run again.
    fn plan_once(&mut self, name: &str, records: &[RolloutRecord]) -> Option<SystemTime> {
        let (run, machines) = (&self.runs[name], &self.machines);
        let assignments = |part: Part| {
            let of_part = machines.values().filter_map(|it| it.assignments[part as usize].as_ref());
            (!self.away.contains(&part)).then(|| of_part.map(|it| it.sight.clone()).collect())
        };
        let claims = machines.values().flat_map(|it| it.claims.values().cloned().map(Into::into));
        let facts = Facts {
            now: self.now,
            started: SystemTime::UNIX_EPOCH,
            gather_time: GATHER_TIME,
            synced: self.synced,
            versions: self.versions(&run.record.spec),
            knows_hosts: true,
            host: &|key| {
                machines.get(key).map_or(Known::Absent, |it| Known::Present(it.host.clone()))
            },
            model: &|key| machines.get(key).map(|it| it.model.clone()).unwrap_or_default(),
            assignments: Part::ALL.map(assignments),
            claims: Some(claims.collect()),
            firmware_store: Some(self.firmware_store.to_string()),
            others: records.iter().filter(|it| it.name() != name).collect(),
            memory: &run.memory,
            has_just_read: run.has_just_read,
        };
        let plan = plan(&run.record, &facts);
        let mut run = self.runs.remove(name).unwrap();
        let is_saved = plan.record != run.record;
        let is_move = is_saved || matches!(plan.next, Next::Do(_));
        self.saves += usize::from(is_saved);
        self.moves += usize::from(is_move);
        (run.record, run.has_just_read) = (plan.record, false);
        let mishap = self.mishap.filter(|(at, _)| is_move && *at == self.moves).map(|(_, it)| it);
        match &plan.next {
            Next::Remove => return None,
            Next::Do(step) if mishap != Some(Mishap::CrashBeforeStep) => {
                self.execute(&mut run, step, mishap)
            }
            _ => {}
        }
        if let Some(mishap) = mishap {
            self.suffer(&mut run, mishap);
        }
        self.runs.insert(name.into(), run);
        if let Next::Wait(until) = plan.next { Some(until) } else { None }
    }

    fn suffer(&mut self, run: &mut Run, mishap: Mishap) {
        match mishap {
            Mishap::LostRequest | Mishap::LostReply => {}
            Mishap::CrashBeforeStep | Mishap::CrashAfterStep => {
                (run.memory, run.has_just_read) = Default::default();
            }
            Mishap::LostStore => {
                *run = Run { object: run.object.clone(), ..Run::default() };
                run.send(self.now);
            }
            Mishap::LostAssignments(part) => {
                self.firmware_store += usize::from(part == Part::Firmware);
                self.machines.values_mut().for_each(|it| it.assignments[part as usize] = None);
            }
            Mishap::LostStores => {
                self.suffer(run, Mishap::LostStore);
                Part::ALL
                    .into_iter()
                    .for_each(|part| self.suffer(run, Mishap::LostAssignments(part)));
            }
        }
    }

    fn versions(&self, spec: &RolloutSpec) -> Versions {
        let held = |name: &String| Some(Held { name: name.clone(), digest: self.digest.clone()? });
        let names = spec.sriov_policies.iter().chain(&spec.charts);
        let away = self.away.iter().find(|it| **it != Part::Firmware && it.is_needed(spec));
        Versions {
            policies: spec.sriov_policies.iter().filter_map(held).collect(),
            releases: spec.charts.iter().filter_map(held).collect(),
            problems: names
                .filter(|it| held(it).is_none())
                .map(|it| format!("{it} does not exist"))
                .collect(),
            unread: self.unread.clone(),
            unknown: away.map(|it| format!("the {} service cannot be reached", it.name())),
        }
    }

    fn execute(&mut self, run: &mut Run, step: &Step, mishap: Option<Mishap>) {
        self.steps.push(step.clone());
        let is_lost = matches!(mishap, Some(Mishap::LostRequest | Mishap::LostReply));
        fn finding<T>(now: SystemTime, is_lost: bool, found: T) -> Finding<T> {
            Finding {
                began: now,
                ended: now,
                result: if is_lost { Err("lost".into()) } else { Ok(found) },
            }
        }
        match step {
            Step::Survey => {
                let survey = finding(self.now, is_lost, self.survey(&run.record));
                run.memory.survey = Some((run.record.epoch, survey));
            }
            Step::ReadUnits(hosts) => {
                let (mut units, hosts) = (self.units(), hosts.iter().collect::<HashSet<_>>());
                units.retain(|key, _| hosts.contains(key));
                (run.memory.units, run.has_just_read) =
                    (Some(finding(self.now, is_lost, units)), true);
            }
            Step::Call(calls, _) => {
                for (host, call) in calls {
                    let reply = match mishap {
                        Some(Mishap::LostRequest) => Ok(()),
                        _ => self.call(&run.record, host, call),
                    };
                    let lost = is_lost.then(|| Failure { message: "lost".into(), refused: false });
                    let refusal = reply.err().map(|message| Failure { message, refused: true });
                    run.memory.note(host, call, lost.or(refusal), self.now);
                }
            }
        }
    }

    fn call(&mut self, record: &RolloutRecord, host: &Key, call: &Call) -> Result<(), String> {
        let wanted = Part::ALL.map(|part| self.wanted(record, part, Some(0)));
        let Some(machine) = self.machines.get_mut(host) else { return Ok(()) };
        match call {
            Call::File(spec) => return machine.file(spec),
            Call::Report { report, .. } => return machine.report(*report),
            Call::Renew => {}
            Call::Release => {
                let claim = machine.claims.remove(&record.owner());
                assert!(!claim.is_some_and(|it| it.has_window()), "a window was abandoned");
            }
            Call::Assign { part, key, may_have_begun, .. } => {
                let is_claimed = machine.claims.contains_key(&record.owner());
                let is_done = machine.runs[*part as usize] == wanted[*part as usize];
                assert!(
                    is_claimed || is_done || !machine.host.is_installed(),
                    "{host} has no claim"
                );
                let sight = AssignmentSight {
                    key: key.clone(),
                    rollout: record.name().into(),
                    host: Some(host.clone()),
                    target: record.status.target.clone(),
                    state: AssignmentState::Unspecified,
                    message: "as the model says".into(),
                    claim_owners: Vec::new(),
                    reboot: false,
                };
                let (wanted, may_have_begun) = (wanted[*part as usize].clone(), *may_have_begun);
                let slot = &mut machine.assignments[*part as usize];
                let assignment = slot.get_or_insert(Assignment { sight, wanted, may_have_begun });
                assert_eq!(assignment.sight.rollout, record.name(), "another's was replaced");
            }
            Call::Unassign { part, .. } => {
                assert!(!machine.is_in_window(), "the window of {host} was disturbed");
                machine.assignments[*part as usize] = None;
            }
        }
        Ok(())
    }

    fn wanted(&self, record: &RolloutRecord, part: Part, model: Option<usize>) -> String {
        let firmware = Wish::new(record.name(), &record.spec).firmware(model);
        match part {
            Part::Firmware => firmware.updates.first().map(|it| it.version.clone()),
            _ => self.digest.clone(),
        }
        .unwrap_or_default()
    }

    fn units(&self) -> HashMap<Key, Unit> {
        self.machines.iter().filter_map(|(key, it)| Some((key.clone(), it.unit(key)?))).collect()
    }

    fn survey(&self, record: &RolloutRecord) -> Survey {
        let hosts = self
            .machines
            .iter()
            .map(|(key, it)| (key.clone(), (it.host.clone(), it.model.clone())));
        let others = self.runs.values().map(|it| &it.record).filter(|it| it.is_live());
        let others = others.map(|it| (it.name().to_owned(), it.spec.0.clone())).collect();
        let mut survey =
            select(record, Fleet { hosts: hosts.collect(), units: self.units(), others });
        for (key, prospect) in &mut survey.hosts {
            for part in Part::ALL.into_iter().filter(|part| part.is_needed(&record.spec)) {
                let scope = &prospect.scope;
                if if part == Part::Firmware { scope.model.is_some() } else { scope.node.is_some() }
                {
                    let wanted = self.wanted(record, part, scope.model);
                    prospect.take_in(part, self.machines[key].forecast(part, &wanted));
                }
            }
        }
        let (placed, new) = waiting(record, &survey);
        Survey { queue: [placed, new].concat(), ..survey }
    }
}

impl Run {
    fn write_status(&mut self) {
        let mut status = self.record.status();
        let is_plain =
            |it: &HostProgress| matches!(it.phase(), HostPhase::Pending | HostPhase::Skipped);
        status.hosts.retain(|it| it.rebooted || !is_plain(it));
        self.object.status = Some(status);
    }

    fn send(&mut self, now: SystemTime) {
        let current = Some(&self.record).filter(|record| !record.name().is_empty());
        let metadata = self.object.metadata.clone().unwrap();
        self.record = intent::admit(metadata, &self.object, current, now).unwrap();
    }
}
