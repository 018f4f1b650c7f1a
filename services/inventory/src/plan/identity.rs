//! Making sure that a BMC address leads to the intended server, before that server is restarted.

use std::ops::ControlFlow::{Break, Continue};

use rackwright_proto::hardware::v1::Hardware;
use rackwright_proto::inventory::v1::{ErrorType, HostState, Step as Shown};
use rackwright_store::reconcile::Next;

use super::Flow;
use super::draft::{Draft, ask_bmc};
use crate::record::{Doubt, Work};
use crate::step::{BmcStep, Outcome};

impl Draft<'_> {
    /// Asks the BMC for the machine's MACs, once. They show whether it is another host's under
    /// another name, and whether it has the boot MAC.
    pub fn identify(&mut self) -> Flow {
        if self.host.work.macs.is_none() {
            self.show(Shown::Inspecting, "checking that this is the right server");
            let Some(Outcome::Inventory(hardware)) = self.outcome else {
                return ask_bmc(BmcStep::ReadInventory);
            };
            self.note_macs(hardware);
            return self.look_for_rivals();
        }
        let (macs, boot_mac) =
            (self.host.work.macs.as_deref().unwrap_or_default(), &self.host.spec.boot_mac_address);
        let unlisted = !boot_mac.is_empty() && !macs.is_empty() && !macs.contains(boot_mac);
        // Many BMCs miss add-in cards, so a server that is off is booted anyway, for the agent to judge.
        if !unlisted
            || !self.host.status.powered_on
            || self.host.work.vouched_for
            || !self.host.holds_nothing()
        {
            return Continue(());
        }
        let message = format!(
            "the server is running, and its BMC does not list the boot MAC address {boot_mac} (it lists {}); \
             correct the address or the MAC, or if both are right, run: {}",
            macs.join(", "),
            self.retry_command()
        );
        let doubt = Doubt {
            boot_mac: boot_mac.clone(),
            last_retry: self.host.inbox.retries.last().cloned(),
            message: message.clone(),
        };
        self.host.work.doubt = Some(doubt);
        self.enter(HostState::Registering);
        self.record_failure(ErrorType::Registration, "RegistrationError", message, None)
    }

    pub fn note_macs(&mut self, hardware: &Hardware) {
        self.host.work.macs = Some(
            hardware.nics.iter().filter_map(|nic| rackwright_rules::normal_mac(&nic.mac)).collect(),
        );
    }

    /// The facts were gathered before this plan learnt more about the machine.
    pub fn look_for_rivals<T>(&self) -> Flow<T> {
        Break(Next::Wait(self.facts.now))
    }

    /// Keeps a host in `registering` until somebody has corrected it or vouched for it.
    pub fn require_no_doubt(&mut self) -> Flow {
        let Some(doubt) = self.host.work.doubt.clone() else { return Continue(()) };
        self.host.work.vouched_for = doubt.last_retry.as_ref() != self.host.inbox.retries.last();
        if !self.host.work.vouched_for && doubt.boot_mac == self.host.spec.boot_mac_address {
            return self.record_failure(
                ErrorType::Registration,
                "RegistrationError",
                doubt.message,
                None,
            );
        }
        self.host.work.doubt = None;
        Continue(())
    }

    /// A host that holds nothing yet simply starts over when its address changes.
    pub fn follow_new_address(&mut self) {
        let moved = self
            .host
            .work
            .binding
            .as_ref()
            .is_some_and(|binding| binding.address != self.host.address());
        if moved && self.host.holds_nothing() && !self.host.is_deleted() {
            self.host.work = Work::default();
            self.host.status.hardware = None;
            self.enter(HostState::Registering);
        }
    }

    pub fn retry_command(&self) -> String {
        format!("rackwright retry -n {} {}", self.host.metadata.namespace, self.host.metadata.name)
    }
}
