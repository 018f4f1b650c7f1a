//! Giving the agent one task, and following it to its end.

use std::ops::ControlFlow::{Break, Continue};
use std::time::Duration;

use humantime::format_duration;
use prost::Message;
use rackwright_proto::agent::v1::task::Work;
use rackwright_proto::agent::v1::{Clean, CustomDeploy, Deploy, Inspect, Progress, Task, report};
use rackwright_proto::hardware::v1::{EraseMethod, Erasure};
use rackwright_proto::inventory::v1::{Cleaning, Step as Shown};
use rackwright_store::Proto;
use rackwright_store::reconcile::Next;

use super::Flow;
use super::draft::Draft;
use super::raid::software_of;
use super::stages::{LARGEST_INVENTORY, coarse};
use crate::record::{Purpose, Stage};

/// A drive that erases itself tells no progress, and a power cut may leave it locked. The largest
/// take about two days.
const LONGEST_SELF_ERASE: Duration = Duration::from_hours(72);

impl Draft<'_> {
    pub fn run_task(&mut self) -> Flow {
        let id = match &self.job().task {
            Some(task) => task.id.clone(),
            None => self.hand_out_task(),
        };
        let report = self
            .last_call()
            .and_then(|call| call.report.as_deref())
            .filter(|report| report.task_id == id);
        let (step, action) = match self.job().purpose {
            Purpose::Deploy => (Shown::WritingImage, "writing the image"),
            Purpose::Clean => (Shown::Cleaning, "cleaning the disks"),
            _ => (Shown::Inspecting, "reading the hardware"),
        };
        match report.and_then(|report| report.state.as_ref()) {
            Some(report::State::Success(success)) => {
                self.record_cleaning(&success.erasures);
                return match (step, &success.hardware) {
                    (Shown::Inspecting, Some(hardware)) => {
                        if self.host.work.macs.as_ref().is_some_and(Vec::is_empty) {
                            self.note_macs(hardware);
                        }
                        self.store_inventory(hardware)?;
                        self.trust_inspection();
                        Continue(())
                    }
                    (Shown::Inspecting, None) => self.fail_job("the agent sent no inventory"),
                    _ => Continue(()),
                };
            }
            Some(report::State::Failure(failure)) => {
                self.record_cleaning(&failure.erasures);
                if failure.disks_touched {
                    return self.fail_attempt(&failure.message);
                }
                self.host.work.dirty = self.job().was_dirty;
                return self.fail_job(&failure.message);
            }
            Some(report::State::Progress(progress)) => {
                if progress.percent > 0 {
                    self.note_progress(Stage::RunTask);
                }
                self.note_cleaning_progress(progress);
                let message = if progress.message.is_empty() { action } else { &progress.message };
                self.show(step, message).percent = Some(coarse(progress.percent));
            }
            None => self.show(step, action).percent = self.shown_percent(step),
        }
        if self.task_breaks_cleaning_rules() {
            self.abandon_job();
            return Break(Next::Wait(self.facts.now));
        }
        self.await_task(action)
    }

    fn await_task(&mut self, action: &str) -> Flow {
        let timing = self.facts.timing;
        let erases_itself = matches!(
            self.host.erase_method(),
            EraseMethod::Auto | EraseMethod::NvmeFormat | EraseMethod::AtaSecureErase
        );
        let job = self.job();
        let (verb, since, allowed) = if job.purpose == Purpose::Clean {
            let least = if erases_itself { LONGEST_SELF_ERASE } else { Duration::ZERO };
            let since = job.progress.as_ref().map_or(job.since, |(_, at)| *at);
            ("made no progress for", since, timing.task_timeout.max(least))
        } else {
            ("took over", job.since, timing.task_timeout)
        };
        let (silence, overrun) = (self.silence_deadline(), self.deadline(since, allowed));
        self.show_deadline(overrun);
        let trouble = match self.facts.now {
            now if now >= silence => {
                format!("fell silent for {}", format_duration(timing.agent_timeout))
            }
            now if now >= overrun => format!("{verb} {}", format_duration(allowed)),
            _ => return Break(Next::Wait(silence.min(overrun))),
        };
        self.dismiss_agent();
        self.fail_attempt(format!("the agent {trouble} while {action}"))
    }

    /// Overwriting large disks takes days.
    fn note_cleaning_progress(&mut self, progress: &Progress) {
        let now = self.facts.now;
        let job = self.job();
        if job.purpose == Purpose::Clean
            && job.progress.as_ref().is_none_or(|it| *it.0 != *progress)
        {
            job.progress = Some((Proto(progress.clone()), now));
        }
    }

    /// A disk that is spared late may not have been reached yet.
    fn task_breaks_cleaning_rules(&self) -> bool {
        match self.host.task().and_then(|task| task.work.as_ref()) {
            Some(Work::Clean(Clean { rules })) => *rules != self.host.spec.cleaning,
            Some(
                Work::Deploy(deploy)
                | Work::CustomDeploy(CustomDeploy { deploy: Some(deploy), .. }),
            ) => deploy.spared_disks != self.host.spared_disks(),
            _ => false,
        }
    }

    fn hand_out_task(&mut self) -> String {
        let job = self.job().clone();
        let work = match job.purpose {
            Purpose::Deploy => {
                self.host.work.dirty = true;
                let deploy = Deploy {
                    image: job.cached_image.map(|download| download.0),
                    config_drive: job.config_drive.map(|download| download.0),
                    root_device_hints: self.host.status.root_device_hints.clone(),
                    clean_first: self.host.wants_cleaning(),
                    spared_disks: self.host.spared_disks().to_vec(),
                    software_raid: software_of(self.host.status.raid.as_ref()).cloned(),
                    legacy_boot: self.host.boots_legacy(),
                };
                match job.custom_method {
                    method if method.is_empty() => Work::Deploy(deploy),
                    method => Work::CustomDeploy(CustomDeploy { method, deploy: Some(deploy) }),
                }
            }
            Purpose::Clean => Work::Clean(Clean { rules: self.host.spec.cleaning.clone() }),
            _ => Work::Inspect(Inspect {}),
        };
        let expected = self.host.expected_machine(matches!(work, Work::Inspect(_)));
        let id = self.facts.random.to_string();
        self.job().task = Some(Proto(Task {
            id: id.clone(),
            expected_machine: Some(expected),
            work: Some(work),
        }));
        id
    }

    fn record_cleaning(&mut self, erasures: &[Erasure]) {
        if erasures.is_empty() {
            return;
        }
        let mut size = 0;
        let fitting = erasures.iter().take_while(|erasure| {
            size += erasure.encoded_len();
            size <= LARGEST_INVENTORY
        });
        let erasures: Vec<_> = fitting.cloned().collect();
        self.event("DisksCleaned", erasures.iter().map(describe).collect::<Vec<_>>().join("; "));
        self.host.status.last_cleaning = Some(Cleaning { end_time: Some(self.second()), erasures });
    }
}

fn describe(erasure: &Erasure) -> String {
    let disk = erasure.disk.clone().unwrap_or_default();
    let name = match disk.serial_number.as_str() {
        "" => disk.name,
        serial => format!("{} ({serial})", disk.name),
    };
    match erasure.method() {
        EraseMethod::Unspecified => format!("{name}: not erased, {}", erasure.skip_reason),
        method => format!("{name}: {}", erased_by(method)),
    }
}

pub fn erased_by(method: EraseMethod) -> &'static str {
    match method {
        EraseMethod::Unspecified | EraseMethod::Metadata => "metadata erased",
        EraseMethod::Auto => "erased in full",
        EraseMethod::NvmeFormat => "erased by NVMe format",
        EraseMethod::AtaSecureErase => "erased by ATA secure erase",
        EraseMethod::Discard => "all blocks discarded",
        EraseMethod::Overwrite => "overwritten with zeros",
    }
}
