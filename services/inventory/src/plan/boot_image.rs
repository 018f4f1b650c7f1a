//! Whether there is an agent that a host can boot.

use std::ops::ControlFlow::{Break, Continue};

use rackwright_bmc::BootMethod;
use rackwright_proto::inventory::v1::{AgentImage, ErrorType, Step as Shown};
use rackwright_store::reconcile::Next;

use super::Flow;
use super::draft::{Draft, ask_image_service};
use crate::record::Purpose;
use crate::step::{ImageStep, Outcome};

const NO_NETWORK_BOOT: &str = "this type of BMC address boots the host by iPXE, \
                               and the image service runs without --network-boot";
const NO_BOOT_IMAGE: &str = "the image service has no boot image for it; see --boot-image";

impl Draft<'_> {
    /// By the agent if that can be booted, or else over Redfish.
    pub fn choose_inspection(&mut self) -> Flow<Purpose> {
        let obstacle = match (self.host.agent_obstacle(), &self.host.work.job) {
            (Some(obstacle), _) => obstacle,
            (None, Some(job)) => return Continue(job.purpose),
            (None, None) => {
                self.show(Shown::Inspecting, "reading the hardware");
                let (configured, network_boot) = self.find_boot_image()?;
                let has_builder = self.agent_image() != AgentImage::default();
                if !network_boot && self.host.boot_method() == BootMethod::Ipxe {
                    NO_NETWORK_BOOT.into()
                } else if !configured && !has_builder {
                    NO_BOOT_IMAGE.into()
                } else {
                    return Continue(Purpose::InspectByAgent);
                }
            }
        };
        if self.host.is_ipmi() {
            return self
                .fail_job(format!("only the agent can inspect a host with IPMI: {obstacle}"));
        }
        Continue(Purpose::InspectByBmc)
    }

    pub fn await_boot_image(&mut self) -> Flow {
        if !self.is_running(Purpose::BootLiveIso) {
            if self.agent_is_alive() {
                return Continue(());
            }
            self.await_builder()?;
        }
        if self.host.boot_method() == BootMethod::Ipxe {
            self.show(Shown::Publishing, "checking that the host can boot from the network");
            let (_, network_boot) = self.find_boot_image()?;
            if !network_boot {
                return self.fail_job(NO_NETWORK_BOOT);
            }
        }
        Continue(())
    }

    pub fn await_builder(&mut self) -> Flow {
        let AgentImage { pending_reason, error_message, .. } = self.agent_image();
        if !error_message.is_empty() {
            let message = format!("the agent's image cannot be built: {error_message}");
            let flow = self.fail_as(ErrorType::Registration, message);
            self.abandon_job();
            return flow;
        }
        if pending_reason.is_empty() {
            return Continue(());
        }
        let since = self.job().since;
        let deadline = self.deadline(since, self.facts.timing.boot_timeout);
        if self.facts.now >= deadline {
            return self.fail_job(format!("the agent's image is not ready: {pending_reason}"));
        }
        self.show(Shown::Waiting, format!("waiting for the agent's image: {pending_reason}"));
        self.show_deadline(deadline);
        Break(Next::Wait(deadline))
    }

    fn agent_image(&self) -> AgentImage {
        self.host.spec.agent_image.clone().unwrap_or_default()
    }

    /// Whether there is a boot image, and whether there is network boot.
    fn find_boot_image(&self) -> Flow<(bool, bool)> {
        if let Some(Outcome::BootImage { configured, network_boot }) = self.outcome {
            return Continue((*configured, *network_boot));
        }
        ask_image_service(ImageStep::FindBootImage {
            architecture: self.host.architecture().into(),
        })
    }
}
