//! Making sure that a BMC address leads to the intended server, before that server is restarted.

use std::collections::BTreeSet;
use std::ops::ControlFlow::{Break, Continue};

use rackwright_bmc::BootMethod;
use rackwright_proto::agent::v1::ExpectedMachine;
use rackwright_proto::hardware::v1::Hardware;
use rackwright_proto::image::v1::NetworkIdentity;
use rackwright_proto::inventory::v1::{ErrorType, HostState, Step as Shown};
use rackwright_store::reconcile::Next;

use super::Flow;
use super::draft::{Draft, ask_bmc};
use crate::record::{Doubt, HostRecord, Purpose};
use crate::step::{BmcStep, Outcome};

impl HostRecord {
    /// Whether the agent is given to whoever asks in the machine's name, and not through its BMC.
    pub(super) fn asks_by_name(&self) -> bool {
        self.boot_method() == BootMethod::Ipxe
            || self.ramdisk().is_some_and(|ramdisk| !ramdisk.iso_url.is_empty())
    }

    /// The best that is known of that name.
    pub(super) fn network_identity(&self) -> Option<NetworkIdentity> {
        let boot_mac = rackwright_rules::normal_mac(&self.spec.boot_mac_address);
        let listed = self.work.macs.iter().flatten().cloned();
        let macs: BTreeSet<_> = match boot_mac {
            Some(mac) => [mac].into(),
            None => listed.chain(self.inspected_macs()).collect(),
        };
        if macs.is_empty() {
            let system_uuid = self.work.system_uuid.clone()?;
            return Some(NetworkIdentity { macs: Vec::new(), system_uuid });
        }
        Some(NetworkIdentity { macs: macs.into_iter().collect(), system_uuid: String::new() })
    }

    pub(super) fn expected_machine(&self, for_inspection: bool) -> ExpectedMachine {
        let mut expected =
            ExpectedMachine { boot_mac: self.spec.boot_mac_address.clone(), ..Default::default() };
        // Inspecting again is how replaced cards become known.
        if !for_inspection {
            expected.known_macs = self.inspected_macs().collect();
        }
        if expected.boot_mac.is_empty()
            && expected.known_macs.is_empty()
            && (self.asks_by_name() || self.spec.discover_boot_mac && !for_inspection)
            && let Some(identity) = self.network_identity()
        {
            (expected.known_macs, expected.system_uuid) = (identity.macs, identity.system_uuid);
        }
        expected
    }

    /// Whether the inventory has the boot MAC, and is of the machine behind the BMC.
    fn inventory_proves_boot_mac(&self) -> bool {
        let inspected: Vec<_> = self.inspected_macs().collect();
        inspected.contains(&self.spec.boot_mac_address)
            && self.work.macs.iter().flatten().any(|mac| inspected.contains(mac))
    }

    fn inspected_macs(&self) -> impl Iterator<Item = String> {
        let nics = self.status.hardware.iter().flat_map(|hardware| &hardware.nics);
        nics.filter_map(|nic| rackwright_rules::normal_mac(&nic.mac))
    }
}

impl Draft<'_> {
    /// Asks the BMC for the machine's MACs, once. They show whether it is another host's under
    /// another name, and whether it has the boot MAC.
    pub fn identify(&mut self) -> Flow {
        let can_be_booted = !self.host.asks_by_name() || self.host.network_identity().is_some();
        // An installed host has been identified before, here or by whoever installed it.
        if self.is_running(Purpose::Clean) && can_be_booted {
            return Continue(());
        }
        if self.host.work.macs.is_none() {
            return self.ask_who_it_is();
        }
        let (macs, boot_mac) =
            (self.host.work.macs.as_deref().unwrap_or_default(), &self.host.spec.boot_mac_address);
        let unlisted = !boot_mac.is_empty() && !macs.is_empty() && !macs.contains(boot_mac);
        // Many BMCs miss add-in cards, so a server that is off is booted anyway, for the agent to
        // judge. RAID volumes would be gone by then, unless an earlier agent has judged.
        let is_proven = self.host.inventory_proves_boot_mac();
        let risk = if self.is_running(Purpose::BuildRaid) {
            (!is_proven).then_some("the server's RAID volumes are to be changed")
        } else if self.host.status.powered_on {
            Some("the server is running")
        } else {
            // An agent that is asked for by name runs on whichever machine has that MAC.
            let may_be_another = self.host.asks_by_name() && !is_proven;
            (may_be_another && !self.is_running(Purpose::InspectByAgent))
                .then_some("no agent has shown that this is the right server")
        };
        let is_open = unlisted && !self.host.work.vouched_for && self.host.holds_nothing();
        let Some(risk) = risk.filter(|_| is_open) else { return Continue(()) };
        let message = format!(
            "{risk}, and its BMC does not list the boot MAC address {boot_mac} (it lists {}); \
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

    fn ask_who_it_is(&mut self) -> Flow {
        self.show(Shown::Inspecting, "checking that this is the right server");
        match self.outcome {
            Some(Outcome::Inventory(hardware)) => {
                self.note_macs(hardware);
                self.host.work.architecture = hardware.cpu.clone().unwrap_or_default().arch;
            }
            Some(Outcome::SystemUuid(uuid)) => {
                (self.host.work.macs, self.host.work.system_uuid) = (Some(Vec::new()), uuid.clone())
            }
            _ if self.host.is_ipmi() => return ask_bmc(BmcStep::ReadSystemUuid),
            _ => return ask_bmc(BmcStep::ReadInventory),
        }
        self.look_for_rivals()
    }

    pub fn require_network_identity(&mut self) -> Flow<NetworkIdentity> {
        if let Some(identity) = self.host.network_identity() {
            return Continue(identity);
        }
        // Some BMCs know more once the server has been on.
        self.host.work.macs = None;
        self.fail_job(
            "the BMC tells no MAC address or UUID to know the host by on the network; set bootMACAddress",
        )
    }

    /// To be called once an agent has found the boot MAC, and its inventory is stored.
    pub fn trust_inspection(&mut self) {
        self.host.work.vouched_for |=
            !self.host.asks_by_name() || self.host.inventory_proves_boot_mac();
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
            self.host.work = self.host.work.afresh();
            self.host.status.hardware = None;
            self.enter(HostState::Registering);
        }
    }

    pub fn retry_command(&self) -> String {
        format!("rackwright retry -n {} {}", self.host.metadata.namespace, self.host.metadata.name)
    }
}
