//! What each kind of resource needs, what it brings about, and what keeps it from being deleted.

use std::time::Instant;

use base64::prelude::{BASE64_STANDARD, Engine};
use rackwright_moc::Resource;
use rackwright_moc::wire::ErrorCode::{
    AlreadyExists, InUse, InvalidInput, OutOfCapacity, PathNotFound,
};
use rackwright_moc::wire::compute::{Power, Purpose, VirtualMachine};
use rackwright_moc::wire::group::Group;
use rackwright_moc::wire::network::{LoadBalancer, NetworkInterface, VirtualNetwork};
use rackwright_moc::wire::security::{KeyVault, Secret};
use rackwright_moc::wire::storage::VirtualHardDisk;
use rackwright_moc::wire::{ProvisionState, Provisioning};

use super::Kind;
use super::cloud::{Cloud, Key, Shelf, describe};
use super::refusal::{Outcome, refusal, require};

/// A resource that the agent keeps.
pub trait Stored: Resource {
    const KIND: Kind;
    const NOUN: &str;

    fn shelf(cloud: &Cloud) -> &Shelf<Self>;
    fn shelf_mut(cloud: &mut Cloud) -> &mut Shelf<Self>;

    fn key(&self) -> Key {
        Key::new(self.scope(), self.name())
    }

    fn check_parent(&self, cloud: &Cloud) -> Outcome {
        check_group(cloud, self.scope())
    }

    fn check_new(&self, _: &Cloud) -> Outcome {
        Ok(())
    }

    /// Adds what the agent decides, just before it is stored.
    fn complete(&mut self, _: &mut Cloud) {}

    /// With what is worked out at each read.
    fn shown(&self, _: &Cloud) -> Self {
        self.clone()
    }

    /// Something that needs it.
    fn user(&self, _: &Cloud) -> Option<String> {
        None
    }

    /// Lets go of others, once it is gone.
    fn release(&self, _: &mut Cloud) {}
}

macro_rules! kept {
    ($kind:ident, $noun:literal, $shelf:ident) => {
        const KIND: Kind = Kind::$kind;
        const NOUN: &str = $noun;

        fn shelf(cloud: &Cloud) -> &Shelf<Self> {
            &cloud.$shelf
        }

        fn shelf_mut(cloud: &mut Cloud) -> &mut Shelf<Self> {
            &mut cloud.$shelf
        }
    };
}

impl Stored for Group {
    kept!(Group, "group", groups);

    /// Its members name it without a location.
    fn key(&self) -> Key {
        Key::new("", &self.name)
    }

    fn check_parent(&self, _: &Cloud) -> Outcome {
        Ok(())
    }

    fn user(&self, cloud: &Cloud) -> Option<String> {
        let group = self.key().name;
        first_in(&cloud.vms, &group)
            .or_else(|| first_in(&cloud.nics, &group))
            .or_else(|| first_in(&cloud.disks, &group))
            .or_else(|| first_in(&cloud.balancers, &group))
            .or_else(|| first_in(&cloud.vaults, &group))
            .or_else(|| first_in(&cloud.networks, &group))
    }
}

impl Stored for VirtualNetwork {
    kept!(Network, "network", networks);

    fn check_parent(&self, cloud: &Cloud) -> Outcome {
        if cloud.options.network_needs_group { check_group(cloud, &self.group) } else { Ok(()) }
    }

    fn user(&self, cloud: &Cloud) -> Option<String> {
        let is_this = |group: &str, name: &str| network(cloud, group, name) == Ok(self);
        let has_it = |nic: &&NetworkInterface| {
            nic.ip_configurations.iter().any(|ip| is_this(&nic.group, &ip.network))
        };
        let balancer = cloud.balancers.values().find(|it| is_this(&it.group, &it.network));
        cloud.nics.values().find(has_it).map(describe).or(balancer.map(describe))
    }
}

impl Stored for KeyVault {
    kept!(Vault, "key vault", vaults);

    fn user(&self, cloud: &Cloud) -> Option<String> {
        first_in(&cloud.secrets, &format!("{}/{}", self.group, self.name))
    }
}

impl Stored for Secret {
    kept!(Secret, "secret", secrets);

    fn key(&self) -> Key {
        Key::new(&format!("{}/{}", self.group, self.vault), &self.name)
    }

    fn check_parent(&self, cloud: &Cloud) -> Outcome {
        cloud.find(&KeyVault::named(&self.group, &self.vault)).map(drop)
    }
}

impl Stored for NetworkInterface {
    kept!(Nic, "NIC", nics);

    fn check_new(&self, cloud: &Cloud) -> Outcome {
        require(!self.ip_configurations.is_empty(), InvalidInput, "it has no IP configuration")?;
        let mut all = self.ip_configurations.iter();
        all.try_for_each(|ip| network(cloud, &self.group, &ip.network).map(drop))
    }

    fn complete(&mut self, cloud: &mut Cloud) {
        for ip in self.ip_configurations.iter_mut().filter(|ip| ip.address.is_empty()) {
            ip.address = cloud.next_address();
        }
    }

    fn user(&self, _: &Cloud) -> Option<String> {
        holder(&self.attached_to)
    }
}

impl Stored for VirtualHardDisk {
    kept!(Disk, "disk", disks);

    fn user(&self, _: &Cloud) -> Option<String> {
        holder(&self.attached_to)
    }
}

impl Stored for LoadBalancer {
    kept!(Balancer, "load balancer", balancers);

    fn check_new(&self, cloud: &Cloud) -> Outcome {
        let mut ports = self.rules.iter().flat_map(|it| [it.frontend_port, it.backend_port]);
        require(ports.all(|port| port <= u16::MAX.into()), InvalidInput, "a port is too high")?;
        network(cloud, &self.group, &self.network).map(drop)
    }

    fn complete(&mut self, cloud: &mut Cloud) {
        if self.frontend_ip.is_empty() {
            self.frontend_ip = cloud.next_address();
        }
    }

    fn shown(&self, cloud: &Cloud) -> Self {
        let own = self.key();
        let namesakes = (cloud.vms.range(&own..))
            .take_while(|(key, _)| key.parent == own.parent && key.name.starts_with(&own.name));
        let serving = namesakes.filter(|(_, vm)| {
            vm.purpose() == Purpose::LoadBalancer && vm.power() == Power::Running
        });
        Self { replication_count: serving.count() as u32, ..self.clone() }
    }
}

impl Stored for VirtualMachine {
    kept!(Vm, "virtual machine", vms);

    fn check_new(&self, cloud: &Cloud) -> Outcome {
        let data = self.guest.as_ref().map_or("", |guest| &guest.custom_data);
        require(BASE64_STANDARD.decode(data).is_ok(), InvalidInput, "its data is not base64")?;
        require(nics(self).next().is_some(), InvalidInput, "it has no NIC")?;
        for named in nics(self) {
            if let Some(user) = cloud.find(&named)?.user(cloud) {
                return Err(refusal(InUse, format!("{} is in use by {user}", describe(&named))));
            }
        }
        let disk = os_disk(self).ok_or_else(|| refusal(InvalidInput, "it names no OS disk"))?;
        let taken = format!("{} exists already", describe(&disk));
        require(cloud.find(&disk).is_err(), AlreadyExists, taken)?;

        let image = self.storage.as_ref().map_or("", |storage| &storage.image);
        require(!image.is_empty(), InvalidInput, "it names no image")?;
        let images = cloud.options.images.as_ref();
        let is_known = images.is_none_or(|all| all.iter().any(|it| it.eq_ignore_ascii_case(image)));
        require(is_known, PathNotFound, format!("there is no image {image}"))?;
        let capacity = cloud.options.capacity;
        let full = format!("there is room for only {capacity} virtual machines");
        require(cloud.vms.len() < capacity, OutOfCapacity, full)
    }

    fn complete(&mut self, cloud: &mut Cloud) {
        self.id = format!("00000000-0000-4000-8000-{:012x}", cloud.writes);
        for nic in nics(self) {
            let attach = |nic: &mut NetworkInterface| nic.attached_to = self.name.clone();
            cloud.change(&nic.key(), attach);
        }
        if let Some(disk) = os_disk(self) {
            cloud.store(VirtualHardDisk { attached_to: self.name.clone(), ..disk });
        }
        let boot_time = cloud.options.boot_time;
        if !boot_time.is_zero() && self.status_mut().provisioning.is_none() {
            let current = ProvisionState::Creating.into();
            self.status_mut().provisioning = Some(Provisioning { current });
            self.set_power(Power::Off);
            cloud.booting.push_back((Instant::now() + boot_time, self.key()));
        } else if self.power() == Power::Unknown {
            self.set_power(Power::Running);
        }
    }

    fn release(&self, cloud: &mut Cloud) {
        let own = self.key();
        cloud.booting.retain(|(_, key)| *key != own);
        for nic in nics(self) {
            cloud.change(&nic.key(), |nic: &mut NetworkInterface| nic.attached_to.clear());
        }
        if let Some(disk) = os_disk(self) {
            cloud.change(&disk.key(), |disk: &mut VirtualHardDisk| disk.attached_to.clear());
        }
    }
}

fn check_group(cloud: &Cloud, name: &str) -> Outcome {
    cloud.find(&Group::named("", name)).map(drop)
}

fn first_in<R: Stored>(shelf: &Shelf<R>, parent: &str) -> Option<String> {
    let start = Key::new(parent, "");
    let (key, item) = shelf.range(&start..).next()?;
    (key.parent == start.parent).then(|| describe(item))
}

/// A network is named without its group, so the user's own group is only tried first.
fn network<'a>(cloud: &'a Cloud, group: &str, name: &str) -> Outcome<&'a VirtualNetwork> {
    let elsewhere = || cloud.networks.values().find(|it| it.name.eq_ignore_ascii_case(name));
    cloud.find(&VirtualNetwork::named(group, name)).or_else(|absent| elsewhere().ok_or(absent))
}

fn holder(name: &str) -> Option<String> {
    (!name.is_empty()).then(|| describe(&VirtualMachine::named("", name)))
}

fn nics(vm: &VirtualMachine) -> impl Iterator<Item = NetworkInterface> {
    let all = vm.network.iter().flat_map(|network| &network.interfaces);
    all.map(|nic| NetworkInterface::named(&vm.group, &nic.name))
}

fn os_disk(vm: &VirtualMachine) -> Option<VirtualHardDisk> {
    let name = &vm.storage.as_ref()?.os_disk.as_ref()?.name;
    (!name.is_empty()).then(|| VirtualHardDisk::named(&vm.group, name))
}
