//! A host and its machine, and a loop like the real one.

use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use clap::{Args, FromArgMatches};
use rackwright_faults::{Cached, Trial};
use rackwright_proto::image::v1::{BootMediumSpec, ConfigDriveSpec, ImageFormat, OsImageSpec};
use rackwright_proto::inventory::v1::{Bmc, Host, HostSpec, HostState, HostStatus, Image, Secret};
use rackwright_proto::meta::v1::{Metadata, Origin};
use rackwright_store::api::Kind;
use rackwright_store::reconcile::Next;
use rackwright_store::{Key, Proto, Revision, Stored};

use super::machine::Machine;
use super::peers::Links;
use crate::Timing;
use crate::grpc::Hosts;
use crate::maintenance::Order;
use crate::plan::{Facts, plan};
use crate::record::HostRecord;
use crate::secrets::SecretRecord;
use crate::step::Outcome;
use crate::tests::BmcCache;

pub const MINUTE: Duration = Duration::from_secs(60);
pub const MAC: &str = "52:54:00:00:00:01";
pub const UUID: &str = "0f2d5c1e-7a44-4b6b-9a55-2f1c3e4d5a6b";
pub const VIRTUAL_MEDIA: &str = "redfish-virtualmedia://192.0.2.3/redfish/v1/Systems/1";
pub const IPXE: &str = "redfish://192.0.2.3/redfish/v1/Systems/1";
pub const UEFI_HTTP: &str = "redfish-uefihttp://192.0.2.3/redfish/v1/Systems/1";
pub const IPMI: &str = "ipmi://192.0.2.3";
pub const EVERY_PATH: [&str; 4] = [VIRTUAL_MEDIA, IPXE, UEFI_HTTP, IPMI];

pub type SpecChange<'a> = &'a dyn Fn(&mut HostSpec);

#[derive(Clone)]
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
    /// What maintenance wants. The facts have what has arrived of that.
    pub order: Order,
    pub links: Links,
    pub shown_power: BmcCache<bool>,
    /// In its place, for a BMC that may go back on what it has shown.
    pub erratic_power: Option<Cached<bool>>,
    pub backup: Option<HostRecord>,
    pub restarts: usize,
    pub steps: usize,
    pub saves: usize,
    pub removed: bool,
    pub outcome: Option<Arc<Outcome>>,
    draws: u128,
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
        let timing = Timing::from_arg_matches(&defaults).unwrap();
        let facts = Facts { deploy_limit: NonZeroU32::new(5), ..Facts::at_start(now, timing) };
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
            order: Order::Nothing,
            links: Links::default(),
            shown_power: BmcCache::default(),
            erratic_power: None,
            backup: None,
            restarts: 0,
            steps: 0,
            saves: 0,
            removed: false,
            outcome: None,
            draws: 0,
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
        let id = self.random().to_string();
        self.host.inbox.retries.push(id);
        self.host.inbox.edition += 1;
        (self.host.inbox.awaits_retry, self.host.inbox.restored) = (false, false);
    }

    pub fn set_secret(&mut self, name: &str, data: &[(&str, &str)]) {
        let revision = self.random().as_u64_pair().1;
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
        self.links.sent = None;
        let sent = Host { metadata: None, spec: Some(spec), status };
        self.host = Hosts::default()
            .admit(self.host.metadata.0.clone(), &sent, known.then_some(&self.host), self.facts.now)
            .unwrap();
    }

    pub fn lose_store(&mut self) {
        self.lose_store_but(self.host.status.0.clone());
    }

    pub fn lose_store_but(&mut self, status: HostStatus) {
        self.restart();
        let recorded = HostStatus { events: Vec::new(), completed_reboots: Vec::new(), ..status };
        self.apply(self.host.spec.0.clone(), Some(recorded), false);
    }

    pub fn restart(&mut self) {
        let Facts { now, timing, deploy_limit, has_turn, synced, listening, .. } = self.facts;
        let Facts { keepers, secrets, rival, .. } = self.facts.clone();
        let blank = Facts::at_start(now, timing);
        self.facts =
            Facts { deploy_limit, has_turn, synced, listening, keepers, secrets, rival, ..blank };
        (self.outcome, self.links.sent) = (None, None);
        self.restarts += 1;
    }

    pub fn trial(&self) -> Trial {
        self.machine.trial.clone()
    }

    /// A copy of a world goes on in another trial, whose numbers begin again.
    fn random(&mut self) -> uuid::Uuid {
        self.draws += 1;
        uuid::Uuid::from_u128(self.machine.trial.random().wrapping_add(self.draws))
    }

    pub fn hostname(&self) -> &str {
        &self.host.status.hardware.as_ref().unwrap().hostname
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
            if let Some(until) = self.plan_once() {
                self.pass_time(until.unwrap_or(end).min(end));
            }
        }
        panic!("the plan spins in {:?}: {}", self.host.status.state(), self.activity());
    }

    /// Plans, saves, and does the step. Without one, it returns when the plan wants to be woken.
    pub fn plan_once(&mut self) -> Option<Option<SystemTime>> {
        self.facts.random = self.random();
        self.follow_orders();
        let planned = plan(&self.host, &self.facts, self.outcome.take().as_deref());
        if planned.record != self.host {
            self.saves += 1;
            self.machine.trial.wrote("the record");
        }
        self.host = planned.record;
        match planned.next {
            Next::Do(step) => self.attempt(&step),
            Next::Remove => self.removed = true,
            Next::Wait(until) => return Some(Some(until)),
            Next::Rest(until) => return Some(until),
        }
        None
    }
}
