//! One boot of the agent.

use std::ops::ControlFlow::{Break, Continue};
use std::time::SystemTime;

use humantime::format_duration;
use rackwright_bmc::BootMethod;
use rackwright_proto::image::v1::BootMediumSpec;
use rackwright_proto::inventory::v1::Step as Shown;
use rackwright_store::reconcile::Next;

use super::Flow;
use super::draft::{Draft, ask_image_service};
use crate::agents::Call;
use crate::record::{Agent, Launch, Stage};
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

    pub fn last_call(&self) -> Option<&'a Call> {
        let agent = self.host.work.agent.as_ref()?;
        self.facts.call.as_ref().filter(|call| call.token == agent.token)
    }

    pub fn silence_deadline(&self) -> SystemTime {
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

    /// A power-on that the BMC did not confirm may have worked, and starting over would cut that boot short.
    pub fn may_be_booting_agent(&self) -> bool {
        self.host.work.job.as_ref().is_some_and(|job| {
            (job.stage, job.launch) == (Stage::PowerOn, Launch::PowerOn)
                && self.facts.now < self.deadline(job.since, self.facts.timing.boot_timeout)
        })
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
        self.await_builder()?;
        let identity =
            if self.host.asks_by_name() { Some(self.require_network_identity()?) } else { None };
        let ramdisk = self.host.ramdisk().cloned();
        let spec = BootMediumSpec { ramdisk, ..self.host.medium_spec(identity) }.into();
        let network_data = self.await_secret(self.facts.secrets.agent_network_data(&self.host))?;
        self.show(Shown::Publishing, "making the boot medium");
        self.host.work.has_job_offer = self.host.asks_by_name();
        ask_image_service(ImageStep::PublishBootMedium { spec, token, issued, network_data })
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
        let (files, hint) = match self.host.boot_method() {
            BootMethod::VirtualMedia => ("the boot ISO was", "check that the BMC can reach"),
            BootMethod::UefiHttp => {
                ("the boot ISO was", "check that the host gets an address by DHCP, and can reach")
            }
            BootMethod::Ipxe => (
                "the boot files were",
                "check the boot MAC address, and that DHCP leads the host to",
            ),
        };
        let finding = match medium.first_fetch_time {
            None => format!("{files} never fetched; {hint} {}", medium.base_url),
            Some(_) => format!(
                "{files} fetched; check the host's console, its network data and --agent-url"
            ),
        };
        self.fail_attempt(format!(
            "the agent did not call within {}: {finding}",
            format_duration(allowed)
        ))
    }
}
