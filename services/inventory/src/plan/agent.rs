//! Booting the agent, and giving it one task.

use std::ops::ControlFlow::{Break, Continue};
use std::time::SystemTime;

use humantime::format_duration;
use rackwright_proto::agent::v1::{Clean, Deploy, ExpectedMachine, Inspect, Task, report, task};
use rackwright_proto::inventory::v1::Step as Shown;
use rackwright_store::Proto;
use rackwright_store::reconcile::Next;

use super::Flow;
use super::draft::{Draft, ask_image_service};
use super::stages::coarse;
use crate::agents::Call;
use crate::record::{Agent, Purpose, Stage};
use crate::step::{ImageStep, Outcome};

impl<'a> Draft<'a> {
    /// A new token, which ends any earlier boot.
    pub fn issue_agent(&mut self) {
        let token = self.facts.random.simple().to_string();
        self.host.work.agent = Some(Agent {
            token,
            issued: self.facts.now,
            medium_url: String::new(),
            has_called: false,
        });
    }

    /// Stops trusting the agent, but remembers that its medium is still to be removed.
    pub fn dismiss_agent(&mut self) {
        if self.host.work.agent.as_ref().is_some_and(|agent| agent.has_called) {
            self.issue_agent();
        }
    }

    fn last_call(&self) -> Option<&'a Call> {
        let agent = self.host.work.agent.as_ref()?;
        self.facts.call.as_ref().filter(|call| call.token == agent.token)
    }

    fn silence_deadline(&self) -> SystemTime {
        self.deadline(
            self.last_call().map_or(self.facts.started, |call| call.at),
            self.facts.timing.agent_timeout,
        )
    }

    pub fn agent_is_alive(&self) -> bool {
        self.host.work.agent.as_ref().is_some_and(|agent| agent.has_called)
            && self.host.status.powered_on
            && self.facts.now < self.silence_deadline()
    }

    pub fn publish_boot_medium(&mut self) -> Flow {
        let Some(agent) = &mut self.host.work.agent else {
            return self.fail_job("the agent's token was withdrawn");
        };
        if let Some(Outcome::BootMedium(medium)) = self.outcome {
            agent.medium_url.clone_from(&medium.url);
            return Continue(());
        }
        let (token, issued) = (agent.token.clone(), agent.issued);
        let network_data = self.await_secret(self.facts.secrets.agent_network_data(&self.host))?;
        self.show(Shown::Publishing, "making the boot medium");
        ask_image_service(ImageStep::PublishBootMedium { token, issued, network_data })
    }

    pub fn await_agent(&mut self) -> Flow {
        if self.last_call().is_some()
            && let Some(agent) = &mut self.host.work.agent
        {
            agent.has_called = true;
            return Continue(());
        }
        if self.pending_reboots().any(|reboot| reboot.force && !reboot.hold) {
            self.complete_reboots();
            self.abandon_job();
            return Break(Next::Wait(self.facts.now));
        }
        let (since, allowed) = (self.job().since, self.facts.timing.boot_timeout);
        let deadline = self.deadline(since, allowed);
        self.show(Shown::BootingAgent, "waiting for the agent to boot");
        self.show_deadline(deadline);
        if self.facts.now < deadline {
            return Break(Next::Wait(deadline));
        }
        let Some(Outcome::BootMedium(medium)) = self.outcome else {
            return ask_image_service(ImageStep::ReadBootMedium);
        };
        let finding = match medium.first_fetch_time {
            None => format!("the boot ISO was never fetched; check that the BMC can reach {}", medium.base_url),
            Some(_) => "the boot ISO was fetched; check the host's console, its network data and --agent-url".into(),
        };
        self.fail_job(format!(
            "the agent did not call within {}: {finding}",
            format_duration(allowed)
        ))
    }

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
                return match (step, &success.hardware) {
                    (Shown::Inspecting, Some(hardware)) => {
                        if self.host.work.macs.as_ref().is_some_and(Vec::is_empty) {
                            self.note_macs(hardware);
                        }
                        // The agent has found the boot MAC.
                        self.host.work.vouched_for = true;
                        self.store_inventory(hardware)
                    }
                    (Shown::Inspecting, None) => self.fail_job("the agent sent no inventory"),
                    _ => Continue(()),
                };
            }
            Some(report::State::Failure(failure)) => {
                if !failure.disks_touched {
                    self.host.work.dirty = self.job().was_dirty;
                }
                return self.fail_job(&failure.message);
            }
            Some(report::State::Progress(progress)) => {
                if progress.percent > 0 {
                    self.note_progress(Stage::RunTask);
                }
                let message = if progress.message.is_empty() { action } else { &progress.message };
                self.show(step, message).percent = Some(coarse(progress.percent));
            }
            None => self.show(step, action).percent = self.shown_percent(step),
        }

        let since = self.job().since;
        let (silence, overrun) =
            (self.silence_deadline(), self.deadline(since, self.facts.timing.task_timeout));
        self.show_deadline(overrun);
        let trouble = match self.facts.now {
            now if now >= silence => {
                format!("fell silent for {}", format_duration(self.facts.timing.agent_timeout))
            }
            now if now >= overrun => {
                format!("took over {}", format_duration(self.facts.timing.task_timeout))
            }
            _ => return Break(Next::Wait(silence.min(overrun))),
        };
        self.dismiss_agent();
        self.fail_job(format!("the agent {trouble} while {action}"))
    }

    fn hand_out_task(&mut self) -> String {
        let job = self.job().clone();
        let known_macs = self.host.status.hardware.iter().flat_map(|hardware| &hardware.nics);
        let mut expected = ExpectedMachine {
            boot_mac: self.host.spec.boot_mac_address.clone(),
            known_macs: known_macs
                .filter_map(|nic| rackwright_rules::normal_mac(&nic.mac))
                .collect(),
        };
        let work = match job.purpose {
            Purpose::Deploy => {
                self.host.work.dirty = true;
                task::Work::Deploy(Deploy {
                    image: job.cached_image.map(|download| download.0),
                    config_drive: job.config_drive.map(|download| download.0),
                    root_device_hints: self.host.status.root_device_hints.clone(),
                    clean_first: self.host.wants_cleaning(),
                })
            }
            Purpose::Clean => task::Work::Clean(Clean {}),
            _ => {
                // Inspecting again is how replaced cards become known.
                expected.known_macs.clear();
                task::Work::Inspect(Inspect {})
            }
        };
        let id = self.facts.random.to_string();
        self.job().task = Some(Proto(Task {
            id: id.clone(),
            expected_machine: Some(expected),
            work: Some(work),
        }));
        id
    }
}
