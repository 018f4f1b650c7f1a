//! Steps, done to the machine and to a model of the image service.

use std::sync::Arc;

use rackwright_bmc::{Power, Reading, Reset};
use rackwright_faults::{Cached, Reply};
use rackwright_proto::agent::v1::Download;
use rackwright_proto::image::v1::{
    BootMediumSpec, BootMediumStatus, NetworkIdentity, OsImagePhase, OsImageStatus,
};
use secrecy::ExposeSecret;

use super::machine::{Failed, MEDIUM};
use super::world::{MAC, UUID, World};
use crate::step::{BmcStep, Fault, FaultKind, ImageStep, Outcome, Sight, Step};

impl World {
    pub fn attempt(&mut self, step: &Step) {
        self.steps += 1;
        self.remember_attempt(step);
        let is_write = self.is_write(step);
        let done = match self.send(step, is_write) {
            Reply::Came(done) => done,
            Reply::Lost if *step == Step::Disconnect => Ok(Outcome::Disconnected),
            Reply::Lost if is_write && matches!(step, Step::Bmc(_)) => {
                Err((FaultKind::Unconfirmed, "it timed out"))
            }
            Reply::Lost => Err((FaultKind::Other, "it timed out")),
            Reply::Crash => return self.crash(),
            Reply::Suffer(fault) => return self.suffer(fault),
        };
        match step {
            Step::Image(ImageStep::WithdrawOffer) => {
                self.facts.withdrawal_failed = done.is_err().then_some(self.facts.now)
            }
            Step::Bmc(BmcStep::AdvanceRaid { .. }) if done.is_ok() => {
                self.facts.raid_asked = Some(self.facts.now)
            }
            _ => {}
        }
        self.outcome = Some(Arc::new(done.unwrap_or_else(|(kind, message)| {
            let (step, inputs) = (step.clone(), self.facts.secrets.inputs(&self.host));
            Outcome::Failed(Fault { step, kind, message: message.into(), inputs }.into())
        })));
    }

    /// What the real executor notes, whatever comes of the step.
    fn remember_attempt(&mut self, step: &Step) {
        let facts = &mut self.facts;
        facts.connected |= matches!(step, Step::Bmc(_));
        match step {
            Step::Disconnect => (facts.connected, facts.sight) = (false, None),
            Step::Bmc(BmcStep::Read | BmcStep::Reset(_)) => facts.sight = None,
            Step::Image(ImageStep::Fetch { .. }) => facts.image_asked = Some(facts.now),
            Step::Image(ImageStep::PublishLiveIso(_)) => facts.live_iso_offered = Some(facts.now),
            Step::Image(ImageStep::WithdrawOffer) => facts.live_iso_offered = None,
            _ => {}
        }
    }

    fn is_write(&self, step: &Step) -> bool {
        use BmcStep::{CheckRaid, Read, ReadInventory, ReadSystemUuid};
        match step {
            Step::Bmc(Read | ReadInventory | ReadSystemUuid | CheckRaid { .. }) => false,
            Step::Image(ImageStep::FindBootImage { .. } | ImageStep::ReadBootMedium) => false,
            // An installed host only renews its offer.
            Step::Image(ImageStep::PublishLiveIso(_)) => !self.host.is_installed(),
            _ => true,
        }
    }

    fn send(&mut self, step: &Step, is_write: bool) -> Reply<Result<Outcome, Failed>> {
        let (trial, stage) = (self.trial(), self.host.work.job.as_ref().map(|job| job.stage));
        let (state, what) = (self.host.status.state(), step.name());
        let name = std::fmt::from_fn(|f| write!(f, "{what} in {state:?}, {stage:?}"));
        if is_write {
            // The BMC client sends a restart once, so there the plan's own retry is the only repeat.
            let is_restart =
                matches!(step, Step::Bmc(BmcStep::Reset(Reset::HardRestart | Reset::SoftRestart)));
            let mut is_repeat = false;
            return trial.call(name, || match std::mem::replace(&mut is_repeat, true) {
                true if is_restart && !self.machine.refuses_resets => Ok(Outcome::ResetAccepted),
                _ => self.execute(step),
            });
        }
        let reads_power = *step == Step::Bmc(BmcStep::Read);
        let shown = match &mut self.erratic_power {
            // The other answers are the same at any time.
            _ if !reads_power => Cached::default().read(&trial, name, self.machine.on),
            Some(cache) => cache.read(&trial, name, self.machine.on),
            None => self.shown_power.read(&trial, name, self.machine.on),
        };
        shown.map(|on| {
            let outcome = self.execute(step)?;
            if reads_power {
                self.see(on);
            }
            Ok(outcome)
        })
    }

    fn see(&mut self, on: bool) {
        let power = if on { Power::On } else { Power::Off };
        let path = if self.host.is_ipmi() { "" } else { "/redfish/v1/Systems/1" }.into();
        let (reading, now) = (Reading { path, power, health: None }, self.facts.now);
        let stamp = self.facts.secrets.access(&self.host).unwrap().stamp;
        self.facts.sight = Some(Sight { reading, asked: now, at: now, stamp });
    }

    fn execute(&mut self, step: &Step) -> Result<Outcome, Failed> {
        Ok(match step {
            Step::Disconnect => Outcome::Disconnected,
            Step::Bmc(step) => self.execute_on_bmc(step)?,
            Step::Image(ImageStep::FindBootImage { .. }) => {
                Outcome::BootImage { configured: self.boot_image, network_boot: self.network_boot }
            }
            Step::Image(ImageStep::Fetch { spec, .. }) => {
                self.fetches.push(spec.clone());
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
        if self.machine.unreachable {
            return Err((FaultKind::Other, "connection refused"));
        }
        let login = self.facts.secrets.access(&self.host).unwrap().credentials;
        if (login.username.as_str(), login.password.expose_secret()) != ("admin", "right") {
            return Err((FaultKind::Unauthorized, "wrong password"));
        }
        self.machine.obey(step, self.host.is_ipmi(), self.facts.now)
    }
}
