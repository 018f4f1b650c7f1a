//! Taking a job through its stages.

use std::ops::ControlFlow::Continue;

use rackwright_bmc::BootMethod;
use rackwright_proto::hardware::v1::EraseMethod;
use rackwright_proto::inventory::v1::HostState;

use super::Flow;
use super::draft::Draft;
use crate::record::Stage::*;
use crate::record::{Agent, Job, Launch, Payload, Purpose, Stage, Turn};

const BOOT_AGENT: &[Stage] = &[
    PublishBootMedium,
    PowerOff,
    SecureBootForMedia,
    InsertMedia,
    BootFromMedia,
    PowerOn,
    AwaitAgent,
];
const RELEASE: &[Stage] = &[Halt, EjectMedia, BootFromDisk, SecureBootForDisk, Withdraw];

impl Purpose {
    /// What can fail without touching the machine comes before what restarts it.
    fn stages(self) -> impl Iterator<Item = Stage> {
        let parts: &[&[Stage]] = match self {
            Self::InspectByBmc => &[&[ReadInventory]],
            Self::InspectByAgent => {
                &[&[AwaitBootImage, Identify, AwaitTurn], BOOT_AGENT, &[RunTask]]
            }
            Self::CheckNextImage => &[&[FetchImage, CheckNextInstall]],
            Self::BuildRaid => &[&[Identify, AwaitRecord, AdvanceRaid]],
            Self::Deploy => &[
                &[AwaitBootImage, FetchImage, PublishConfigDrive, Identify, AwaitRecord],
                &[AwaitTurn, RenewImage, RenewConfigDrive],
                BOOT_AGENT,
                &[RunTask],
                RELEASE,
                &[Start],
            ],
            Self::BootLiveIso => &[
                &[AwaitBootImage, Identify, AwaitRecord, PublishLiveIso],
                &[PowerOff, SecureBootForMedia, InsertMedia, BootFromMedia, Start],
            ],
            Self::Clean => {
                &[&[AwaitBootImage, Identify, AwaitRecord, AwaitTurn], BOOT_AGENT, &[RunTask]]
            }
            Self::Release => &[RELEASE, &[Restart]],
        };
        parts.iter().copied().flatten().copied()
    }
}

impl Draft<'_> {
    pub fn is_running(&self, purpose: Purpose) -> bool {
        self.host.work.job.as_ref().is_some_and(|job| job.purpose == purpose)
    }

    /// Starts or resumes the job of this purpose, and continues once it is finished.
    pub fn run(&mut self, purpose: Purpose) -> Flow {
        if !self.is_running(purpose) {
            self.host.work.job = None;
        }
        let resumed = self.host.work.job.as_ref().map(|job| job.stage);
        let mut skip_boot = false;
        for stage in purpose.stages().filter(|stage| Some(*stage) >= resumed) {
            if Some(stage) != resumed {
                skip_boot |= stage == PublishBootMedium && self.agent_is_alive();
                if skip_boot && BOOT_AGENT.contains(&stage) {
                    continue;
                }
                self.begin(purpose, stage);
            }
            self.run_stage(stage)?;
            self.note_progress(stage);
        }
        match purpose {
            Purpose::Deploy => self.host.work.agent = None,
            // From now on the offer is the installed host's.
            Purpose::BootLiveIso if self.host.boot_method() == BootMethod::Ipxe => {
                self.host.work.has_job_offer = false
            }
            Purpose::Release => self.host.work.taken_over = false,
            _ => {}
        }
        (self.host.work.job, self.outcome) = (None, None);
        Continue(())
    }

    fn begin(&mut self, purpose: Purpose, stage: Stage) {
        let since = self.facts.now;
        let Payload { image, custom_method } = self.host.payload();
        let was_dirty = self.host.work.dirty;
        self.host.work.job = Some(Box::new(match self.host.work.job.take() {
            Some(job) => Job { stage, since, task: None, ..*job },
            None => Job {
                purpose,
                stage,
                since,
                image,
                cached_image: None,
                config_drive: None,
                task: None,
                was_dirty,
                custom_method,
                turn: Turn::Unneeded,
                was_delayed: false,
                launch: Launch::PowerOn,
                progress: None,
            },
        }));

        self.outcome = None;
        match stage {
            PublishBootMedium => self.issue_agent(),
            Halt => {
                self.job().turn = Turn::Unneeded;
                // Whatever ran until now must not be trusted with another task. Where it keeps its
                // power, its calls will tell whether the restart that ends a deploy has happened.
                let is_witness = purpose == Purpose::Deploy && self.host.spec.disable_power_off;
                let witness = self.host.work.agent.take().filter(|_| is_witness);
                self.host.work.agent = witness.map(|agent| Agent { has_called: false, ..agent });
            }
            PowerOff => {
                self.host.work.taken_over = true;
                self.host.work.agent.take_if(|_| purpose == Purpose::BootLiveIso);
            }
            // A live ISO may well install something.
            Start => self.host.work.dirty = true,
            _ => {}
        }
    }

    /// Clears the error once the job has got further than it did when it failed.
    pub fn note_progress(&mut self, stage: Stage) {
        if self.host.work.failure.as_ref().is_none_or(|failure| failure.stage <= Some(stage)) {
            self.clear_error();
        }
    }

    pub fn fail_job<T>(&mut self, message: impl Into<String>) -> Flow<T> {
        let mut message = message.into();
        if self.state() == HostState::Deprovisioning && self.host.work.dirty {
            let is_erasing = self.is_running(Purpose::Clean) && self.job().stage == RunTask;
            if is_erasing
                && !matches!(
                    self.host.erase_method(),
                    EraseMethod::Unspecified | EraseMethod::Metadata | EraseMethod::Auto
                )
            {
                message +=
                    "; to erase each disk in a way that it offers, set rackwright.io/erase to auto";
            }
            message += "; to go on without cleaning, set automatedCleaningMode to disabled";
        }
        let flow = self.fail(message);
        self.abandon_job();
        flow
    }

    /// Makes the job start over, with fresh URLs and the latest spec. One whose task is finished
    /// keeps its place instead, so that a write is never repeated because of what follows it.
    pub fn abandon_job(&mut self) {
        if self.host.work.job.take_if(|job| job.stage <= RunTask).is_some() {
            self.outcome = None;
        }
    }
}
