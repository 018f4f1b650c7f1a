//! The things that the agent holds for a record, and their names.

use rackwright_moc::Resource;
use rackwright_moc::wire::compute::VirtualMachine;
use rackwright_moc::wire::group::Group;
use rackwright_moc::wire::network::{LoadBalancer, NetworkInterface, VirtualNetwork};
use rackwright_moc::wire::security::{KeyVault, Secret};
use rackwright_moc::wire::storage::VirtualHardDisk;
use rackwright_moc::wire::{ProvisionState, Status};
use rackwright_moc::{Error, wire};
use serde::{Deserialize, Serialize};

/// The tag that tells whose a part is.
pub const OWNER_TAG: &str = "rackwrightOwner";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Part {
    Group,
    Network,
    Vault,
    Kubeconf,
    Nic,
    Vm,
    Disk,
    Balancer,
}

/// What names a record's parts. Only a cluster has a location and a group for its network.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Place {
    pub name: String,
    pub group: String,
    pub location: String,
    pub vnet: String,
    pub vnet_group: String,
}

/// A part as the agent takes or returns it.
#[derive(Clone, Debug, PartialEq)]
pub enum Item {
    Group(Group),
    Network(VirtualNetwork),
    Vault(KeyVault),
    Kubeconf(Secret),
    Nic(NetworkInterface),
    Vm(Box<VirtualMachine>),
    Disk(VirtualHardDisk),
    Balancer(LoadBalancer),
}

/// Runs `$body` on the resource in an item, with `$wrap` to make an item of that kind.
macro_rules! with_resource {
    ($item:expr, |$it:ident, $wrap:pat_param| $body:expr) => {
        with_resource!(@arms $item, $it, $wrap, $body, Group Network Vault Kubeconf Nic Disk Balancer)
    };
    (@arms $item:expr, $it:ident, $wrap:pat_param, $body:expr, $($variant:ident)*) => {
        match $item {
            $(Item::$variant($it) => {
                let $wrap = Item::$variant;
                $body
            })*
            Item::Vm(boxed) => {
                let ($it, $wrap) = (&**boxed, Item::vm);
                $body
            }
        }
    };
}
pub(super) use with_resource;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stage {
    Making,
    /// Also if the agent reports no state: a returned call is all that its own clients go by.
    Made,
    Stillborn,
    Going,
}

impl Place {
    pub fn name_of(&self, part: Part) -> String {
        match part {
            Part::Group => self.group.clone(),
            Part::Network => self.vnet.clone(),
            Part::Kubeconf => "kubeconf".into(),
            Part::Nic => format!("{}-nic", self.name),
            Part::Disk => format!("{}_OSDisk", self.name),
            Part::Vault | Part::Vm | Part::Balancer => self.name.clone(),
        }
    }

    pub fn describe(&self, part: Part) -> String {
        let kind = match part {
            Part::Group => "group",
            Part::Network => "network",
            Part::Vault => "key vault",
            Part::Kubeconf => "secret",
            Part::Nic => "NIC",
            Part::Vm => "virtual machine",
            Part::Disk => "disk",
            Part::Balancer => "load balancer",
        };
        format!("{kind} {}", self.name_of(part))
    }

    pub fn named<R: Resource>(&self, part: Part) -> R {
        let scope = match part {
            Part::Group => &self.location,
            Part::Network => &self.vnet_group,
            _ => &self.group,
        };
        R::named(scope, &self.name_of(part))
    }

    /// Only what identifies the part.
    pub fn probe(&self, part: Part) -> Item {
        match part {
            Part::Group => Item::Group(self.named(part)),
            Part::Network => Item::Network(self.named(part)),
            Part::Vault => Item::Vault(self.named(part)),
            Part::Kubeconf => {
                Item::Kubeconf(Secret { vault: self.name.clone(), ..self.named(part) })
            }
            Part::Nic => Item::Nic(self.named(part)),
            Part::Vm => Item::vm(self.named(part)),
            Part::Disk => Item::Disk(self.named(part)),
            Part::Balancer => Item::Balancer(self.named(part)),
        }
    }
}

impl Item {
    pub fn vm(machine: VirtualMachine) -> Self {
        Self::Vm(Box::new(machine))
    }

    pub fn tag(&self, key: &str) -> Option<&str> {
        with_resource!(self, |it, _| it.tags()?.get(key))
    }

    pub fn mark(&self) -> Option<&str> {
        self.tag(OWNER_TAG)
    }

    pub fn state(&self) -> ProvisionState {
        let provisioning = self.status().and_then(|status| status.provisioning);
        provisioning.map_or(ProvisionState::Unknown, |it| it.current())
    }

    pub fn stage(&self) -> Stage {
        use ProvisionState::*;
        match self.state() {
            Creating | Provisioning | Importing | Uploading => Stage::Making,
            CreateFailed | ProvisionFailed | ImportFailed => Stage::Stillborn,
            Deleting | DeletePending | Deprovisioning => Stage::Going,
            _ => Stage::Made,
        }
    }

    pub fn last_error(&self) -> Error {
        let error = self.status().and_then(|status| status.last_error.clone());
        let unnamed = || wire::Error { message: "the agent names no cause".into(), code: 0 };
        error.filter(|error| *error != wire::Error::default()).unwrap_or_else(unnamed).into()
    }

    /// The virtual machine that has this NIC or disk.
    pub fn attached_to(&self) -> Option<&str> {
        match self {
            Self::Nic(NetworkInterface { attached_to, .. })
            | Self::Disk(VirtualHardDisk { attached_to, .. }) => {
                Some(attached_to.as_str()).filter(|name| !name.is_empty())
            }
            _ => None,
        }
    }

    fn status(&self) -> Option<&Status> {
        with_resource!(self, |it, _| it.status())
    }
}
