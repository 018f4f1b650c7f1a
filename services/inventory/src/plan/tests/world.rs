//! A host, its machine and its agent, and a loop like the real one.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use clap::{Args, FromArgMatches};
use rackwright_bmc::{BootSource, Persistence, Power, Reading, Reset};
use rackwright_proto::agent::v1::{
    Download, Failure, Progress, Report, Success, Task, report, task,
};
use rackwright_proto::hardware::v1::{Hardware, Nic};
use rackwright_proto::image::v1::{BootMediumStatus, ConfigDriveSpec, OsImagePhase, OsImageStatus};
use rackwright_proto::inventory::v1::{Bmc, Host, HostSpec, HostState, HostStatus, Image, Secret};
use rackwright_proto::meta::v1::{Metadata, Origin};
use rackwright_store::api::Kind;
use rackwright_store::reconcile::Next;
use rackwright_store::{Key, Proto, Revision, Stored};

use crate::Timing;
use crate::agents::Call;
use crate::grpc::Hosts;
use crate::maintenance::Order;
use crate::plan::{Facts, plan};
use crate::record::HostRecord;
use crate::secrets::{SecretRecord, Secrets};
use crate::step::{BmcStep, Fault, FaultKind, ImageStep, Outcome, Sight, Step};

pub const MINUTE: Duration = Duration::from_secs(60);
pub const MAC: &str = "52:54:00:00:00:01";
const MEDIUM: &str = "http://192.0.2.1/medium/";

#[derive(Default)]
pub struct Machine {
    pub on: bool,
    pub media: Option<String>,
    pub boot: Option<(BootSource, Persistence)>,
    /// The medium that it booted from, if not its disk.
    pub booted: Option<String>,
    pub boots: u32,
    pub resets: Vec<Reset>,
    pub writes: u32,
    pub cleans: u32,
    pub last_task: Option<Task>,
    report: Option<Report>,

    pub unreachable: bool,
    pub ignores_soft_off: bool,
    pub ignores_resets: bool,
    pub forgets_boot: bool,
    pub never_boots: bool,
    pub refuses_tasks: bool,
}

/// What happens to one step.
#[derive(Clone, Copy, Debug)]
pub enum Mishap {
    CrashBefore,
    CrashAfter,
    FailBefore,
    FailAfter,
}

pub struct World {
    pub host: HostRecord,
    pub facts: Facts,
    pub machine: Machine,
    pub boot_image: bool,
    pub config_drive: Option<ConfigDriveSpec>,
    /// Whether the gateway sends the status back.
    pub gateway_up: bool,
    pub mishap: Option<(usize, Mishap)>,
    pub steps: usize,
    pub saves: usize,
    pub removed: bool,
    outcome: Option<Outcome>,
}

pub fn image(name: &str) -> Option<Image> {
    Some(Image {
        url: format!("http://192.0.2.2/{name}.raw"),
        checksum: "0".repeat(64),
        ..Image::default()
    })
}

impl World {
    pub fn new() -> Self {
        let now = SystemTime::UNIX_EPOCH + Duration::from_secs(1_800_000_000);
        let defaults = Timing::augment_args(clap::Command::new(""))
            .mut_args(|it| it.env(None))
            .get_matches_from([""]);
        let facts = Facts {
            now,
            started: now,
            random: uuid::Uuid::nil(),
            timing: Timing::from_arg_matches(&defaults).unwrap(),
            synced: true,
            keepers: Arc::default(),
            secrets: Secrets::default(),
            rival: None,
            connected: false,
            sight: None,
            image_asked: None,
            call: None,
            order: Order::Nothing,
        };
        let mut world = Self {
            host: HostRecord::default(),
            facts,
            machine: Machine::default(),
            boot_image: true,
            config_drive: None,
            gateway_up: true,
            mishap: None,
            steps: 0,
            saves: 0,
            removed: false,
            outcome: None,
        };
        let (namespace, name, uid) = ("rack".into(), "node".into(), "the-uid".into());
        *world.host.metadata = Metadata {
            namespace,
            name,
            uid,
            origin: Origin::Kubernetes.into(),
            ..Metadata::default()
        };
        world.set_secret("bmc", &[("username", "admin\n"), ("password", "right")]);
        let address = "redfish-virtualmedia://192.0.2.3/redfish/v1/Systems/1".into();
        let bmc = Some(Bmc { address, credentials_name: "bmc".into(), ..Bmc::default() });
        world.change(|spec| {
            *spec =
                HostSpec { bmc, online: true, boot_mac_address: MAC.into(), ..HostSpec::default() }
        });
        world
    }

    pub fn provisioned() -> Self {
        let mut world = Self::new();
        world.change(|spec| spec.image = image("one"));
        assert_eq!(world.run(MINUTE), HostState::Provisioned);
        world
    }

    pub fn set_secret(&mut self, name: &str, data: &[(&str, &str)]) {
        self.facts.random = uuid::Uuid::new_v4();
        let revision = self.facts.random.as_u64_pair().0;
        let data =
            data.iter().map(|(key, value)| ((*key).into(), value.as_bytes().into())).collect();
        let content = Proto(Secret { data, version: revision.to_string(), metadata: None });
        let record = SecretRecord { metadata: Proto::default(), content };
        let stored = Stored {
            key: Key::new("rack", name),
            revision: Revision(revision),
            record,
            cause: Default::default(),
        };
        self.facts.secrets.0.insert(name.into(), Arc::new(stored));
    }

    pub fn change(&mut self, change: impl FnOnce(&mut HostSpec)) {
        let mut spec = self.host.spec.0.clone();
        change(&mut spec);
        self.apply(spec, None, true);
    }

    pub fn delete(&mut self) {
        self.host.metadata.delete_time = Some(self.facts.now.into());
    }

    /// Applies the host as the gateway would, to a store that has it or not.
    pub fn apply(&mut self, spec: HostSpec, status: Option<HostStatus>, known: bool) {
        let sent = Host { metadata: None, spec: Some(spec), status };
        self.host = Hosts::default()
            .admit(self.host.metadata.0.clone(), &sent, known.then_some(&self.host), self.facts.now)
            .unwrap();
    }

    pub fn lose_store(&mut self) {
        self.restart();
        let recorded = HostStatus {
            events: Vec::new(),
            completed_reboots: Vec::new(),
            ..self.host.status.0.clone()
        };
        self.apply(self.host.spec.0.clone(), Some(recorded), false);
    }

    pub fn restart(&mut self) {
        (self.facts.sight, self.facts.call, self.facts.image_asked, self.outcome) =
            (None, None, None, None);
        (self.facts.started, self.facts.connected) = (self.facts.now, false);
    }

    pub fn error(&self) -> &str {
        &self.host.status.error_message
    }

    pub fn activity(&self) -> &str {
        self.host.status.activity.as_ref().map_or("", |activity| &activity.message)
    }

    pub fn events(&self) -> Vec<&str> {
        self.host.status.events.iter().map(|event| event.reason.as_str()).collect()
    }

    pub fn run(&mut self, time: Duration) -> HostState {
        self.run_until(time, |_| false)
    }

    pub fn run_until(&mut self, time: Duration, stop: impl Fn(&Self) -> bool) -> HostState {
        let end = self.facts.now + time;
        for _ in 0..100_000 {
            if self.facts.now >= end || self.removed || stop(self) {
                return self.host.status.state();
            }
            self.facts.random = uuid::Uuid::new_v4();
            let planned = plan(&self.host, &self.facts, self.outcome.take().as_ref());
            self.saves += usize::from(planned.record != self.host);
            self.host = planned.record;
            match planned.next {
                Next::Do(step) => self.attempt(&step),
                Next::Remove => self.removed = true,
                Next::Wait(until) => self.pass_time(until.min(end)),
                Next::Rest(until) => self.pass_time(until.unwrap_or(end).min(end)),
            }
        }
        panic!("the plan spins in {:?}: {}", self.host.status.state(), self.activity());
    }

    fn pass_time(&mut self, until: SystemTime) {
        self.facts.now = until.min(self.facts.now + Duration::from_secs(1)).max(self.facts.now);
        if self.gateway_up {
            self.apply(self.host.spec.0.clone(), Some(self.host.status.0.clone()), true);
        }
        self.run_agent();
    }

    fn attempt(&mut self, step: &Step) {
        let mishap = self.mishap.take_if(|(at, _)| *at == self.steps).map(|(_, mishap)| mishap);
        self.steps += 1;
        if !matches!(mishap, Some(Mishap::CrashBefore | Mishap::FailBefore)) {
            self.outcome = Some(self.execute(step));
        }
        match mishap {
            Some(Mishap::CrashBefore | Mishap::CrashAfter) => self.restart(),
            Some(_) => self.outcome = Some(self.fault(FaultKind::Other, "it timed out")),
            None => {}
        }
    }

    fn fault(&mut self, kind: FaultKind, message: &str) -> Outcome {
        self.facts.sight = None;
        Outcome::Failed(Fault {
            kind,
            message: message.into(),
            inputs: self.facts.secrets.inputs(&self.host),
        })
    }

    fn execute(&mut self, step: &Step) -> Outcome {
        match step {
            Step::Disconnect => {
                (self.facts.connected, self.facts.sight) = (false, None);
                Outcome::Disconnected
            }
            Step::Bmc(step) => self.execute_on_bmc(step),
            Step::Image(ImageStep::FindBootImage) => {
                Outcome::BootImage { configured: self.boot_image }
            }
            Step::Image(ImageStep::Fetch(spec)) => {
                self.facts.image_asked = Some(self.facts.now);
                let phase = if spec.checksum.starts_with('0') {
                    OsImagePhase::Ready
                } else {
                    OsImagePhase::Failed
                };
                let download = Some(Download { url: spec.url.clone(), ..Download::default() });
                Outcome::Image(OsImageStatus {
                    phase: phase.into(),
                    error_message: "wrong checksum".into(),
                    percent: 0,
                    download,
                })
            }
            Step::Image(ImageStep::PublishConfigDrive(spec)) => {
                self.config_drive = Some(spec.clone());
                Outcome::ConfigDrive(Download::default())
            }
            Step::Image(ImageStep::PublishBootMedium { token, .. }) => {
                Outcome::BootMedium(BootMediumStatus {
                    url: format!("{MEDIUM}{token}"),
                    ..Default::default()
                })
            }
            Step::Image(ImageStep::ReadBootMedium) => Outcome::BootMedium(BootMediumStatus {
                base_url: MEDIUM.into(),
                ..Default::default()
            }),
            Step::Image(ImageStep::Withdraw) => Outcome::Withdrawn,
        }
    }

    fn execute_on_bmc(&mut self, step: &BmcStep) -> Outcome {
        use secrecy::ExposeSecret;
        let access = self.facts.secrets.access(&self.host).unwrap();
        self.facts.connected = true;
        if self.machine.unreachable {
            return self.fault(FaultKind::Other, "connection refused");
        }
        if (access.credentials.username.as_str(), access.credentials.password.expose_secret())
            != ("admin", "right")
        {
            return self.fault(FaultKind::Unauthorized, "wrong password");
        }
        let machine = &mut self.machine;
        match step {
            BmcStep::Read => {
                let power = if machine.on { Power::On } else { Power::Off };
                let reading = Reading { path: "/redfish/v1/Systems/1".into(), power, health: None };
                self.facts.sight = Some(Sight { reading, at: self.facts.now, stamp: access.stamp });
                return Outcome::Read;
            }
            BmcStep::ReadInventory => return Outcome::Inventory(hardware("from the BMC").into()),
            BmcStep::Reset(reset) => {
                self.facts.sight = None;
                machine.reset(*reset);
                return Outcome::ResetAccepted;
            }
            BmcStep::SetBoot(source, persistence) => {
                let granted = if machine.forgets_boot { Persistence::Once } else { *persistence };
                machine.boot = Some((*source, granted));
                return Outcome::BootSet(granted);
            }
            BmcStep::InsertMedia { url } => machine.media = Some(url.clone()),
            BmcStep::EjectMedia => machine.media = None,
        }
        Outcome::MediaChanged
    }

    /// One check-in. A task takes two: one to start it and one to finish it.
    fn run_agent(&mut self) {
        let machine = &mut self.machine;
        let token = machine.booted.as_deref().and_then(|url| url.strip_prefix(MEDIUM));
        let Some(agent) =
            self.host.work.agent.as_ref().filter(|agent| Some(agent.token.as_str()) == token)
        else {
            return;
        };
        let known = machine
            .report
            .take()
            .filter(|report| self.host.task().is_some_and(|task| task.id == report.task_id));
        machine.report = self.host.task().map(|task| {
            let state = match known.and_then(|report| report.state) {
                None if machine.refuses_tasks => report::State::Failure(Failure {
                    message: "no disk matches".into(),
                    disks_touched: false,
                }),
                None => {
                    report::State::Progress(Progress { message: "working".into(), percent: 51 })
                }
                Some(report::State::Progress(_)) => {
                    machine.writes += u32::from(matches!(task.work, Some(task::Work::Deploy(_))));
                    machine.cleans += u32::from(matches!(task.work, Some(task::Work::Clean(_))));
                    machine.last_task = Some(task.clone());
                    report::State::Success(Success { hardware: Some(hardware("from the agent")) })
                }
                Some(ended) => ended,
            };
            Report { task_id: task.id.clone(), state: Some(state) }
        });
        self.facts.call = Some(Call {
            token: agent.token.clone(),
            at: self.facts.now,
            report: machine.report.clone().map(Arc::new),
        });
    }
}

impl Machine {
    fn reset(&mut self, reset: Reset) {
        self.resets.push(reset);
        match reset {
            _ if self.ignores_resets => {}
            Reset::SoftOff if self.ignores_soft_off => {}
            Reset::SoftOff | Reset::HardOff => self.cut_power(),
            Reset::On if self.on => {}
            Reset::On | Reset::SoftRestart | Reset::HardRestart => {
                let from_cd = matches!(self.boot, Some((BootSource::Cd, _))) && !self.never_boots;
                self.boot.take_if(|(_, persistence)| *persistence == Persistence::Once);
                (self.on, self.booted, self.report) =
                    (true, self.media.clone().filter(|_| from_cd), None);
                self.boots += 1;
            }
        }
    }

    pub fn cut_power(&mut self) {
        (self.on, self.booted, self.report) = (false, None, None);
    }
}

fn hardware(hostname: &str) -> Hardware {
    Hardware {
        hostname: hostname.into(),
        nics: vec![Nic { mac: MAC.into(), ..Nic::default() }],
        ..Hardware::default()
    }
}
