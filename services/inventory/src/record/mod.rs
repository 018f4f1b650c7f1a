//! A host as it is stored.

mod inbox;
mod job;
mod work;

use rackwright_bmc::{Address, Protocol};
use rackwright_proto::agent::v1::Task;
use rackwright_proto::inventory::v1::{HostSpec, HostState, HostStatus, Reboot};
use rackwright_proto::meta::v1::{Metadata, Origin};
use rackwright_store::{Key, Proto, Record};
use serde::{Deserialize, Serialize};

pub use self::inbox::*;
pub use self::job::*;
pub use self::work::*;
use crate::{rivals, secrets};

/// RPCs fill `metadata`, `spec` and `inbox`. Adoption aside, only the plan writes `status` and `work`.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct HostRecord {
    pub metadata: Proto<Metadata>,
    pub spec: Proto<HostSpec>,
    pub inbox: Inbox,
    pub status: Proto<HostStatus>,
    pub work: Work,
}

impl HostRecord {
    pub fn key(&self) -> Key {
        Key::of(&self.metadata)
    }

    pub fn is_from_kubernetes(&self) -> bool {
        self.metadata.origin() == Origin::Kubernetes
    }

    pub fn is_deleted(&self) -> bool {
        self.metadata.delete_time.is_some()
    }

    /// Whether it has neither an operating system nor a part of one.
    pub fn holds_nothing(&self) -> bool {
        !self.work.dirty && !self.is_installed()
    }

    pub fn is_installed(&self) -> bool {
        matches!(self.status.state(), HostState::Provisioned | HostState::ExternallyProvisioned)
    }

    pub fn address(&self) -> &str {
        self.spec.bmc.as_ref().map_or("", |bmc| &bmc.address)
    }

    /// The address that the host was registered at, or until then the one in its spec.
    pub fn bound_address(&self) -> Option<Address> {
        self.work.binding.as_ref().map_or(self.address(), |binding| &binding.address).parse().ok()
    }

    pub fn is_ipmi(&self) -> bool {
        self.bound_address().is_some_and(|it| matches!(it.protocol(), Protocol::Ipmi { .. }))
    }

    /// The endpoint of the host's BMC and its system there, which is empty until it is known.
    pub fn system(&self) -> Option<(String, String)> {
        let (binding, address) = (self.work.binding.as_ref(), self.bound_address()?);
        let Protocol::Redfish(redfish) = address.protocol() else { return None };
        let path = binding.map(|binding| &binding.system_path).or(redfish.system_path.as_ref());
        Some((redfish.endpoint.clone(), path.cloned().unwrap_or_default()))
    }

    /// Whether a job or firmware work is under way.
    pub fn holds_bmc(&self) -> bool {
        self.work.job.is_some() || self.held_for().is_some()
    }

    /// Whether it is registered at its present address, and neither paused nor detached.
    pub fn may_call_bmc(&self) -> bool {
        self.work.binding.as_ref().is_some_and(|binding| binding.address == self.address())
            && !self.spec.paused
            && self.spec.detach.is_none()
    }

    pub fn turn(&self) -> Turn {
        self.work.job.as_ref().map_or(Turn::Unneeded, |job| job.turn)
    }

    /// Whether the record alone shows that it has a turn, as it does among replicas.
    pub fn has_saved_turn(&self) -> bool {
        match self.turn() {
            Turn::Unneeded => false,
            Turn::Wanted { .. } => self.inbox.turn_granted,
            Turn::Held => true,
        }
    }

    /// What the agent should be doing.
    pub fn task(&self) -> Option<&Task> {
        self.work.job.as_ref()?.task.as_deref()
    }

    /// The host's reboots and holds, wherever they were ordered.
    pub fn reboots(&self) -> impl Iterator<Item = &Reboot> {
        self.spec.reboots.iter().chain(self.inbox.reboots.iter().map(|reboot| &reboot.0))
    }
}

impl Record for HostRecord {
    const KIND: &'static str = "host";

    fn distrust(&mut self) {
        crate::restored::distrust(self);
    }

    fn terms(&self) -> Vec<String> {
        secrets::used_by(self)
            .map(|key| secrets::term(&key))
            .chain(rivals::terms(self))
            .chain(crate::reach::term(self))
            .collect()
    }
}

rackwright_store::resources!(HostRecord);
