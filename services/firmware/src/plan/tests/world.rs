//! A loop like the real one, around one server.

use std::collections::BTreeMap;
use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use clap::{Args, FromArgMatches};
use rackwright_claims::ClaimSight;
use rackwright_faults::{Fault, Point, Trial, Watched};
use rackwright_proto::change::v1::{AssignmentStatus, Forecast};
use rackwright_proto::firmware::v1::{AssignmentSpec, Moment, Update, UpdateLog, UpdatePolicySpec};
use rackwright_proto::hardware::v1::{AttributeType, BiosAttribute};
use rackwright_proto::inventory::v1::{GateAnswer, GateState, Occasion};
use rackwright_proto::maintenance::v1::{ClaimState, Report};
use rackwright_proto::meta::v1::{Metadata, Origin};
use rackwright_store::reconcile::Next;
use rackwright_store::{Known, Proto};
use uuid::Uuid;

use super::machine::Machine;
use super::peers::Peers;
use crate::Options;
use crate::assignment::AssignmentRecord;
use crate::intent::{BiosIntentRecord, UpdateIntentRecord};
use crate::peers::{HostSight, Phase};
use crate::plan::{Facts, forecast, plan};
use crate::record::FirmwareRecord;
use crate::schema::Attributes;
use crate::step::{Memory, Outcome, Step};

pub const MINUTE: Duration = Duration::from_secs(60);
pub const HOUR: Duration = Duration::from_secs(3600);
const STEP_TIME: Duration = Duration::from_micros(1);
/// Spares the first polls of each wait, which come five times a second.
const SHORTEST_LEAP: Duration = Duration::from_secs(10);

pub const BMC_DIES: Fault = Fault::Own("the BMC dies");
/// Open windows come back from Kubernetes.
pub const MAINTENANCE_FORGETS: Fault = Fault::Own("maintenance loses its store");

static OPTIONS: LazyLock<Options> = LazyLock::new(|| {
    let command = Options::augment_args(clap::Command::new("")).mut_args(|it| it.env(None));
    Options::from_arg_matches(&command.get_matches_from([""])).unwrap()
});

pub struct World {
    pub trial: Trial,
    pub peers: Peers,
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
    pub steps: usize,
    pub saves: usize,
    pub reports: Vec<Report>,
    pub now: SystemTime,
    started: SystemTime,
    pub attributes: Attributes,
    seen_host: Watched<HostSight>,
    seen_claim: Watched<Option<ClaimSight>>,
    seen_log: Watched<Proto<UpdateLog>>,
    /// Something has been saved since the last wait.
    is_news: bool,
    pub memory: Memory,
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
    pub fn preparing() -> Self {
        Self::new(&Trial::default())
    }

    /// A host that is preparing, and has just asked at the gate.
    pub fn new(trial: &Trial) -> Self {
        let now = SystemTime::UNIX_EPOCH + Duration::from_secs(1_800_000_000);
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
            machine: Machine::new(trial),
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
            trial: trial.clone(),
            peers: Peers::default(),
            steps: 0,
            saves: 0,
            reports: Vec::new(),
            now,
            started: now,
            attributes: attributes.into(),
            seen_host: Watched::default(),
            seen_claim: Watched::default(),
            seen_log: Watched::default(),
            is_news: false,
            memory: Memory::default(),
            outcome: None,
        };
        world.ask(Occasion::Preparing);
        world
    }

    /// A provisioned host whose policy is onReboot.
    pub fn live() -> Self {
        Self::preparing().available().provisioned().on_reboot()
    }

    pub fn available(mut self) -> Self {
        self.run(MINUTE);
        self
    }

    pub fn provisioned(mut self) -> Self {
        self.host.phase = Phase::Installed;
        self
    }

    pub fn on_reboot(self) -> Self {
        let moment = Moment::OnReboot.into();
        Self { policy: UpdatePolicySpec { settings: moment, updates: moment }, ..self }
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
            rollout: "spring".into(),
            host_uid: "uid".into(),
            settings: texts(settings),
            updates: updates.iter().map(update).collect(),
            ..AssignmentSpec::default()
        };
        let metadata = Metadata { uid: self.trial.random().to_string(), ..Metadata::default() };
        self.assignment = Some(AssignmentRecord::following(None, metadata, spec));
    }

    pub fn status(&self) -> AssignmentStatus {
        let work_id = self.assignment.as_ref().map(|it| &it.work_id);
        let assigned = self.record.assigned.as_ref().filter(|it| Some(&it.work_id) == work_id);
        assigned.map(|it| it.status.0.clone()).unwrap_or_default()
    }

    pub fn forecast(&self) -> [Forecast; 2] {
        forecast(&self.record, &self.facts(&self.host, &self.claim), &self.host)
    }

    fn facts(&self, host: &HostSight, claim: &Option<ClaimSight>) -> Facts<'_> {
        let new_attributes = self.new_attributes.as_ref();
        let has_new_bios = self.machine.versions["bios"] != "1";
        Facts {
            now: self.now,
            started: self.started,
            random: Uuid::from_u128(self.trial.random()),
            options: *OPTIONS,
            synced: true,
            host: Known::Present(host.clone()),
            inventory_store: Some("store".into()),
            claim: claim.clone().map_or(Known::Absent, Known::Present),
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
        self.host.gate.passage_id = self.trial.random().to_string();
        self.host.gate.set_state(GateState::Asked);
        self.host.gate.set_occasion(occasion);
    }

    /// Somebody asks for a reboot, and the node is drained.
    pub fn open_window(&mut self) {
        self.claim.as_mut().expect("no claim is filed").state = ClaimState::Working;
    }

    /// As the last plan saw it.
    pub fn seen_claim(&self) -> &ClaimSight {
        self.seen_claim.seen().as_ref().expect("no claim is seen")
    }

    pub fn answer(&self) -> GateAnswer {
        self.host.gate.answer.clone().unwrap_or_default()
    }

    pub fn has_passed(&self) -> bool {
        self.host.gate.state() == GateState::Passed
    }

    pub fn restart(&mut self) {
        (self.memory, self.outcome, self.started) = (Memory::default(), None, self.now);
        self.seen_host.list(&self.host);
        self.seen_claim.list(&self.claim);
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
        let (end, mut without_a_pause) = (self.now + time, 0);
        while self.now < end && !stop(self) {
            without_a_pause += 1;
            assert!(without_a_pause < 100, "the plan spins: {}", self.record.shown.activity);
            let until = match self.plan_once() {
                Next::Do(step) => {
                    self.attempt(step);
                    continue;
                }
                Next::Wait(until) => until.max(self.now + SHORTEST_LEAP),
                Next::Rest(until) => until.unwrap_or(end),
                Next::Remove => end,
            };
            if std::mem::take(&mut self.is_news)
                && let Some(fault) = self.trial.at(Point::Wait, self.situation())
            {
                self.suffer(fault);
                continue;
            }
            if self.mirror_log() || until <= self.now {
                continue;
            }
            let relists = [
                self.seen_host.relist_at(),
                self.seen_claim.relist_at(),
                self.seen_log.relist_at(),
            ];
            self.now = relists.into_iter().flatten().fold(until.min(end), SystemTime::min);
            without_a_pause = 0;
        }
    }

    fn plan_once(&mut self) -> Next<Step> {
        let (gate, claim) = (self.host.gate.state(), self.claim.as_ref().map(|it| it.state));
        self.seen_host.follow(&self.trial, format_args!("gate {gate:?}"), &self.host, self.now);
        self.seen_claim.follow(&self.trial, format_args!("claim {claim:?}"), &self.claim, self.now);
        let outcome = self.outcome.take();
        let facts = self.facts(self.seen_host.seen(), self.seen_claim.seen());
        let planned = plan(&self.record, &facts, outcome.as_ref());
        if planned.record != self.record {
            self.trial.wrote("the record");
            (self.record, self.saves, self.is_news) = (planned.record, self.saves + 1, true);
        }
        planned.next
    }

    /// The gateway watches the report, and sends back what Kubernetes has. Returns whether it did.
    fn mirror_log(&mut self) -> bool {
        let is_news = self.gateway_up
            && self.seen_log.follow(&self.trial, "the log", &self.record.shown.log, self.now);
        if is_news {
            self.updates.recorded = self.seen_log.seen().clone();
        }
        is_news
    }

    /// Tells the moments of a story apart.
    pub fn situation(&self) -> &str {
        self.record.shown.activity.split(':').next().unwrap_or_default()
    }

    fn attempt(&mut self, step: Step) {
        let (began, run) = (self.now, self.seen_host.seen().run());
        (self.steps, self.now) = (self.steps + 1, self.now + STEP_TIME);
        self.machine.catch_up(self.now);
        let (result, fault) = self.send(&step);
        let outcome = Outcome { step, result };
        self.memory.note(&outcome, Some(run), began, self.now);
        self.outcome = Some(outcome);
        if let Some(fault) = fault {
            self.suffer(fault);
        }
    }

    fn suffer(&mut self, fault: Fault) {
        match fault {
            Fault::CrashBefore | Fault::CrashAfter => self.restart(),
            Fault::LostStore => self.lose_store(),
            BMC_DIES => self.machine.restart_bmc(self.now),
            MAINTENANCE_FORGETS => _ = self.claim.take_if(|claim| claim.is_queued()),
            _ => unreachable!("{fault:?} strikes a request"),
        }
    }
}
