//! Runs rollouts against the model: the loop, the gateway and the clock.

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, SystemTime};

use rackwright_faults::{Effect, Fault, Point, Trial};
use rackwright_proto::WireDuration;
use rackwright_proto::firmware::v1::Update;
use rackwright_proto::meta::v1::{Metadata, Origin};
use rackwright_proto::rollout::v1::*;
use rackwright_store::reconcile::Next;
use rackwright_store::{Key, Known};

use super::fleet::{Machine, Tally};
use super::peers::{LastAnswers, Watches};
use crate::intent;
use crate::plan::{Facts, plan};
use crate::record::{Part, RolloutRecord};
use crate::step::{Memory, Step};

pub const NAME: &str = "spring";
pub const GATHER_TIME: Duration = Duration::from_secs(10);
pub const SOAK: Duration = Duration::from_secs(20);

pub const FIRMWARE_FORGETS: Fault = Fault::Own("firmware loses its store");
pub const NETWORK_FORGETS: Fault = Fault::Own("network loses its store");
pub const CHART_FORGETS: Fault = Fault::Own("chart loses its store");
pub const ALL_FORGET: Fault = Fault::Own("those three and rollout lose their stores");
/// Open windows come back from Kubernetes.
pub const MAINTENANCE_FORGETS: Fault = Fault::Own("maintenance loses its store");

#[derive(Default)]
pub struct Run {
    pub record: RolloutRecord,
    pub memory: Memory,
    pub has_just_read: bool,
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
    pub trial: Trial,
    pub watches: Watches,
    pub last_answers: LastAnswers,
    /// The hosts that have been disturbed, the first first.
    disturbed: Vec<Key>,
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
            trial: Trial::default(),
            watches: Watches::default(),
            last_answers: LastAnswers::default(),
            disturbed: Vec::new(),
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
            assert!(self.now < deadline && self.moves < 5000, "stuck: {:?}", statuses());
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
        assert!(self.machines.values().all(Machine::is_clear));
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
            let counts = machine.counts();
            machine.serve(key);
            machine.maintain(*open < self.windows_per_rack);
            *open += usize::from(machine.is_in_window() && !was_open);
            tell_effects(&self.trial, &mut self.disturbed, key, counts, machine.counts());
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
        self.now = if is_quiet {
            self.watches.relists().fold(wake, SystemTime::min)
        } else {
            self.now + Duration::from_millis(10)
        };
    }

    /// Returns when the plan wants to run again.
    fn plan_once(&mut self, name: &str, records: &[RolloutRecord]) -> Option<SystemTime> {
        self.follow_watches();
        let (run, machines, seen) = (&self.runs[name], &self.machines, &self.watches);
        let assignments = |part: Part| {
            (!self.away.contains(&part)).then(|| seen.assignments[part as usize].seen().clone())
        };
        let facts = Facts {
            now: self.now,
            started: SystemTime::UNIX_EPOCH,
            gather_time: GATHER_TIME,
            synced: self.synced,
            versions: self.versions(&run.record.spec),
            knows_hosts: true,
            host: &|key| seen.hosts.seen().get(key).cloned().map_or(Known::Absent, Known::Present),
            model: &|key| machines.get(key).map(|it| it.model.clone()).unwrap_or_default(),
            assignments: Part::ALL.map(assignments),
            claims: Some(seen.claims.seen().iter().cloned().map(Into::into).collect()),
            firmware_store: Some(self.firmware_store.to_string()),
            others: records.iter().filter(|it| it.name() != name).collect(),
            memory: &run.memory,
            has_just_read: run.has_just_read,
        };
        let plan = plan(&run.record, &facts);
        let mut run = self.runs.remove(name).unwrap();
        let is_saved = plan.record != run.record;
        if is_saved {
            self.trial.wrote("the record");
            self.saves += 1;
        }
        self.moves += usize::from(is_saved || matches!(plan.next, Next::Do(_)));
        (run.record, run.has_just_read) = (plan.record, false);
        let fault = match &plan.next {
            Next::Remove => return None,
            Next::Do(step) => self.execute(&mut run, step),
            _ if is_saved => self.trial.at(Point::Wait, format!("wave {}", run.record.status.wave)),
            _ => None,
        };
        if let Some(fault) = fault {
            self.suffer(&mut run, fault);
        }
        self.runs.insert(name.into(), run);
        match plan.next {
            _ if fault.is_some() => Some(self.now),
            Next::Wait(until) => Some(until),
            _ => None,
        }
    }

    fn suffer(&mut self, run: &mut Run, fault: Fault) {
        let mut forget = |part: Part| {
            self.firmware_store += usize::from(part == Part::Firmware);
            self.machines.values_mut().for_each(|it| it.assignments[part as usize] = None);
        };
        match fault {
            Fault::CrashBefore | Fault::CrashAfter => {
                (run.memory, run.has_just_read) = Default::default();
            }
            Fault::LostStore => run.lose_store(self.now),
            FIRMWARE_FORGETS => forget(Part::Firmware),
            NETWORK_FORGETS => forget(Part::Network),
            CHART_FORGETS => forget(Part::Chart),
            ALL_FORGET => {
                Part::ALL.into_iter().for_each(forget);
                run.lose_store(self.now);
            }
            MAINTENANCE_FORGETS => {
                self.machines.values_mut().for_each(|it| it.claims.retain(|_, it| it.has_window()));
            }
            _ => unreachable!("{fault:?} strikes a request"),
        }
        self.list_watches();
    }
}

/// Faults may change the order of hosts that are alike, so each goes by its place in that.
fn tell_effects(trial: &Trial, disturbed: &mut Vec<Key>, host: &Key, before: Tally, after: Tally) {
    let effects = [
        (Effect::Drain, after.0 > before.0),
        (Effect::Flash, after.1 > before.1),
        (Effect::Reboot, after.2 > before.2),
    ];
    for (effect, _) in effects.into_iter().filter(|(_, has_happened)| *has_happened) {
        let place = disturbed.iter().rposition(|it| it == host).unwrap_or_else(|| {
            disturbed.push(host.clone());
            disturbed.len() - 1
        });
        trial.effect(effect, format_args!("the host in place {place}"));
    }
}

impl Run {
    fn lose_store(&mut self, now: SystemTime) {
        *self = Self { object: self.object.clone(), ..Self::default() };
        self.send(now);
    }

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
