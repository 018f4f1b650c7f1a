//! A host, its machine and its agent, and a loop like the real one.

use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use clap::{Args, FromArgMatches};
use rackwright_bmc::{Power, Reading};
use rackwright_proto::agent::v1::Download;
use rackwright_proto::image::v1::{
    BootMediumSpec, BootMediumStatus, ConfigDriveSpec, ImageFormat, NetworkIdentity, OsImagePhase,
    OsImageSpec, OsImageStatus,
};
use rackwright_proto::inventory::v1::{Bmc, Host, HostSpec, HostState, HostStatus, Image, Secret};
use rackwright_proto::meta::v1::{Metadata, Origin};
use rackwright_store::api::Kind;
use rackwright_store::reconcile::Next;
use rackwright_store::{Key, Proto, Revision, Stored};

use super::machine::{Failed, MEDIUM, Machine};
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
pub const UUID: &str = "0f2d5c1e-7a44-4b6b-9a55-2f1c3e4d5a6b";
pub const VIRTUAL_MEDIA: &str = "redfish-virtualmedia://192.0.2.3/redfish/v1/Systems/1";
pub const IPXE: &str = "redfish://192.0.2.3/redfish/v1/Systems/1";
pub const UEFI_HTTP: &str = "redfish-uefihttp://192.0.2.3/redfish/v1/Systems/1";
pub const IPMI: &str = "ipmi://192.0.2.3";
pub const EVERY_PATH: [&str; 4] = [VIRTUAL_MEDIA, IPXE, UEFI_HTTP, IPMI];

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
    pub network_boot: bool,
    pub refuses_withdrawals: bool,
    pub image_bytes: u64,
    pub fetches: Vec<OsImageSpec>,
    pub config_drive: Option<ConfigDriveSpec>,
    /// The last one that was published.
    pub medium: Option<BootMediumSpec>,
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

pub fn live_iso() -> Option<Image> {
    let url = "http://192.0.2.2/live.iso".into();
    Some(Image { url, format: ImageFormat::LiveIso.into(), ..Image::default() })
}

impl World {
    pub fn new() -> Self {
        Self::at(VIRTUAL_MEDIA)
    }

    pub fn at(address: &str) -> Self {
        let now = SystemTime::UNIX_EPOCH + Duration::from_secs(1_800_000_000);
        let defaults = Timing::augment_args(clap::Command::new(""))
            .mut_args(|it| it.env(None))
            .get_matches_from([""]);
        let facts = Facts {
            now,
            started: now,
            random: uuid::Uuid::nil(),
            timing: Timing::from_arg_matches(&defaults).unwrap(),
            deploy_limit: NonZeroU32::new(5),
            has_turn: true,
            synced: true,
            keepers: Arc::default(),
            secrets: Secrets::default(),
            rival: None,
            connected: false,
            sight: None,
            image_asked: None,
            raid_asked: None,
            live_iso_offered: None,
            withdrawal_failed: None,
            prompted: None,
            listening: false,
            call: None,
            order: Order::Nothing,
        };
        let mut world = Self {
            host: HostRecord::default(),
            facts,
            machine: Machine::default(),
            boot_image: true,
            network_boot: true,
            refuses_withdrawals: false,
            image_bytes: 0,
            fetches: Vec::new(),
            config_drive: None,
            medium: None,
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
        let address = address.into();
        let bmc = Some(Bmc { address, credentials_name: "bmc".into(), ..Bmc::default() });
        world.change(|spec| {
            *spec =
                HostSpec { bmc, online: true, boot_mac_address: MAC.into(), ..HostSpec::default() }
        });
        world
    }

    pub fn provisioned() -> Self {
        Self::new().installed()
    }

    pub fn installed(mut self) -> Self {
        self.change(|spec| spec.image = image("one"));
        assert_eq!(self.run(MINUTE), HostState::Provisioned, "{}", self.error());
        self
    }

    pub fn with(mut self, change: impl FnOnce(&mut HostSpec)) -> Self {
        self.change(change);
        self
    }

    pub fn retry(&mut self) {
        self.host.inbox.retries.push(uuid::Uuid::new_v4().to_string());
        self.host.inbox.edition += 1;
        (self.host.inbox.awaits_retry, self.host.inbox.restored) = (false, false);
    }

    pub fn set_secret(&mut self, name: &str, data: &[(&str, &str)]) {
        self.facts.random = uuid::Uuid::new_v4();
        let revision = self.facts.random.as_u64_pair().0;
        let data =
            data.iter().map(|(key, value)| ((*key).into(), value.as_bytes().into())).collect();
        let content = Proto(Secret { data, version: revision.to_string(), ..Secret::default() });
        let record = SecretRecord { content, ..SecretRecord::default() };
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
        (self.facts.raid_asked, self.facts.live_iso_offered) = (None, None);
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
        let timeout = Err((FaultKind::Unconfirmed, "it timed out"));
        let done = match mishap {
            None => self.execute(step),
            Some(Mishap::CrashBefore | Mishap::FailBefore) => timeout,
            Some(Mishap::CrashAfter | Mishap::FailAfter) => self.execute(step).and(timeout),
        };
        self.outcome = Some(done.unwrap_or_else(|(kind, message)| {
            self.facts.sight = None;
            let (step, inputs) = (step.clone(), self.facts.secrets.inputs(&self.host));
            Outcome::Failed(Fault { step, kind, message: message.into(), inputs }.into())
        }));
        if matches!(mishap, Some(Mishap::CrashBefore | Mishap::CrashAfter)) {
            self.restart();
        }
    }

    fn execute(&mut self, step: &Step) -> Result<Outcome, Failed> {
        Ok(match step {
            Step::Disconnect => {
                (self.facts.connected, self.facts.sight) = (false, None);
                Outcome::Disconnected
            }
            Step::Bmc(step) => self.execute_on_bmc(step)?,
            Step::Image(ImageStep::FindBootImage { .. }) => {
                Outcome::BootImage { configured: self.boot_image, network_boot: self.network_boot }
            }
            Step::Image(ImageStep::Fetch { spec, .. }) => {
                self.fetches.push(spec.clone());
                self.facts.image_asked = Some(self.facts.now);
                let phase = if !spec.checksum.starts_with('f') {
                    OsImagePhase::Ready
                } else {
                    OsImagePhase::Failed
                };
                let download = Some(Download {
                    url: spec.url.clone(),
                    expanded_bytes: self.image_bytes,
                    ..Download::default()
                });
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
            Step::Image(ImageStep::PublishBootMedium { spec, token, .. }) => {
                self.publish(spec, format!("{MEDIUM}{token}"))
            }
            Step::Image(ImageStep::PublishLiveIso(spec)) => {
                self.facts.live_iso_offered = Some(self.facts.now);
                self.publish(spec, spec.live_iso_url.clone())
            }
            Step::Image(ImageStep::ReadBootMedium) => Outcome::BootMedium(BootMediumStatus {
                base_url: MEDIUM.into(),
                ..Default::default()
            }),
            Step::Image(ImageStep::Withdraw) => {
                self.machine.on_network = None;
                Outcome::Withdrawn
            }
            Step::Image(ImageStep::WithdrawOffer) => {
                self.facts.live_iso_offered = None;
                self.facts.withdrawal_failed = self.refuses_withdrawals.then_some(self.facts.now);
                if self.refuses_withdrawals {
                    return Err((FaultKind::Other, "the image service is down"));
                }
                self.machine.on_network = None;
                Outcome::OfferWithdrawn
            }
        })
    }

    fn publish(&mut self, spec: &BootMediumSpec, url: String) -> Outcome {
        let is_mine =
            |it: &NetworkIdentity| it.macs.contains(&MAC.into()) || it.system_uuid == UUID;
        self.machine.on_network =
            spec.network_identity.as_ref().filter(|it| is_mine(it)).map(|_| url.clone());
        self.medium = Some(spec.clone());
        Outcome::BootMedium(BootMediumStatus { url, ..Default::default() })
    }

    fn execute_on_bmc(&mut self, step: &BmcStep) -> Result<Outcome, Failed> {
        use secrecy::ExposeSecret;
        let access = self.facts.secrets.access(&self.host).unwrap();
        self.facts.connected = true;
        if self.machine.unreachable {
            return Err((FaultKind::Other, "connection refused"));
        }
        if (access.credentials.username.as_str(), access.credentials.password.expose_secret())
            != ("admin", "right")
        {
            return Err((FaultKind::Unauthorized, "wrong password"));
        }
        let now = self.facts.now;
        match step {
            BmcStep::Read => {
                let power = if self.machine.on { Power::On } else { Power::Off };
                let path = if self.host.is_ipmi() { "" } else { "/redfish/v1/Systems/1" }.into();
                let reading = Reading { path, power, health: None };
                self.facts.sight =
                    Some(Sight { reading, asked: now, at: now, stamp: access.stamp });
            }
            BmcStep::Reset(_) => self.facts.sight = None,
            BmcStep::AdvanceRaid { .. } => self.facts.raid_asked = Some(now),
            _ => {}
        }
        self.machine.obey(step, self.host.is_ipmi(), now)
    }

    fn run_agent(&mut self) {
        let token = self.machine.booted.as_deref().and_then(|url| url.strip_prefix(MEDIUM));
        let Some(agent) =
            self.host.work.agent.as_ref().filter(|agent| Some(agent.token.as_str()) == token)
        else {
            return;
        };
        let report = self.machine.check_in(self.host.task()).map(Arc::new);
        self.facts.call = Some(Call { token: agent.token.clone(), at: self.facts.now, report });
    }
}
