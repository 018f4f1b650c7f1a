//! The resources that the agent has, and what GET, POST and DELETE do to any of them.

use std::collections::{BTreeMap, VecDeque};
use std::net::Ipv4Addr;
use std::time::Instant;

use rackwright_moc::Resource;
use rackwright_moc::wire::ErrorCode::{
    AlreadyExists, InUse, InvalidGroup, InvalidInput, InvalidVersion, NotFound, OldVersion,
};
use rackwright_moc::wire::compute::{Power, VirtualMachine};
use rackwright_moc::wire::group::Group;
use rackwright_moc::wire::network::{LoadBalancer, NetworkInterface, VirtualNetwork};
use rackwright_moc::wire::security::{KeyVault, Secret};
use rackwright_moc::wire::storage::VirtualHardDisk;
use rackwright_moc::wire::{Operation, ProvisionState, Provisioning, Version};

use super::refusal::{Outcome, refusal, require};
use super::{Options, Stored};

/// From the range that RFC 2544 sets aside for tests.
const FIRST_ADDRESS: Ipv4Addr = Ipv4Addr::new(198, 18, 0, 10);

/// Everything that the agent has, by group and name.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Contents {
    pub groups: Vec<Group>,
    pub networks: Vec<VirtualNetwork>,
    pub vaults: Vec<KeyVault>,
    pub secrets: Vec<Secret>,
    pub nics: Vec<NetworkInterface>,
    pub vms: Vec<VirtualMachine>,
    pub disks: Vec<VirtualHardDisk>,
    pub balancers: Vec<LoadBalancer>,
}

impl Contents {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

/// Names are compared without regard to case, as on Windows.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    pub parent: String,
    pub name: String,
}

impl Key {
    pub fn new(parent: &str, name: &str) -> Self {
        Self { parent: parent.to_ascii_lowercase(), name: name.to_ascii_lowercase() }
    }
}

pub type Shelf<R> = BTreeMap<Key, R>;

#[derive(Default)]
pub struct Cloud {
    pub options: Options,
    pub groups: Shelf<Group>,
    pub networks: Shelf<VirtualNetwork>,
    pub vaults: Shelf<KeyVault>,
    pub secrets: Shelf<Secret>,
    pub nics: Shelf<NetworkInterface>,
    pub vms: Shelf<VirtualMachine>,
    pub disks: Shelf<VirtualHardDisk>,
    pub balancers: Shelf<LoadBalancer>,
    /// Virtual machines, in the order in which they will run.
    pub booting: VecDeque<(Instant, Key)>,
    pub writes: u64,
    addresses: u32,
}

impl Cloud {
    pub fn new(options: Options) -> Self {
        Self { options, ..Self::default() }
    }

    pub fn invoke<R: Stored>(&mut self, item: R, operation: Operation) -> Outcome<Vec<R>> {
        require(!item.scope().is_empty(), InvalidGroup, "no group or location is named")?;
        match operation {
            Operation::Get if item.name().is_empty() => self.list(&item),
            _ if item.name().is_empty() => Err(refusal(InvalidInput, "it has no name")),
            Operation::Get => Ok(vec![self.find(&item)?.shown(self)]),
            Operation::Post => Ok(vec![self.post(item)?]),
            Operation::Delete => Ok(self.delete(&item)?.into_iter().collect()),
        }
    }

    pub fn contents(&self) -> Contents {
        Contents {
            groups: self.all(),
            networks: self.all(),
            vaults: self.all(),
            secrets: self.all(),
            nics: self.all(),
            vms: self.all(),
            disks: self.all(),
            balancers: self.all(),
        }
    }

    pub fn find<R: Stored>(&self, named: &R) -> Outcome<&R> {
        let found = R::shelf(self).get(&named.key());
        found.ok_or_else(|| refusal(NotFound, format!("{} does not exist", describe(named))))
    }

    pub fn store<R: Stored>(&mut self, mut item: R) -> R {
        self.discard(&item);
        let current = ProvisionState::Created.into();
        self.stamp(&mut item);
        item.complete(self);
        item.status_mut().provisioning.get_or_insert(Provisioning { current });
        R::shelf_mut(self).insert(item.key(), item.clone());
        item
    }

    pub fn discard<R: Stored>(&mut self, named: &R) -> Option<R> {
        let item = R::shelf_mut(self).remove(&named.key())?;
        item.release(self);
        Some(item)
    }

    /// Returns whether there is such a resource.
    pub fn change<R: Stored>(&mut self, key: &Key, change: impl FnOnce(&mut R)) -> bool {
        let Some(mut item) = R::shelf_mut(self).remove(key) else { return false };
        change(&mut item);
        self.stamp(&mut item);
        R::shelf_mut(self).insert(key.clone(), item);
        true
    }

    pub fn set_power(&mut self, group: &str, name: &str, power: Power) -> bool {
        self.change(&Key::new(group, name), |vm: &mut VirtualMachine| vm.set_power(power))
    }

    pub fn finish_boots(&mut self) {
        let now = Instant::now();
        while let Some((_, key)) = self.booting.pop_front_if(|boot| boot.0 <= now) {
            self.change(&key, |vm: &mut VirtualMachine| {
                let current = ProvisionState::Created.into();
                vm.status_mut().provisioning = Some(Provisioning { current });
                vm.set_power(Power::Running);
            });
        }
    }

    /// None is given out twice, so a test can tell a new resource from an old one.
    pub fn next_address(&mut self) -> String {
        let address = Ipv4Addr::from(FIRST_ADDRESS.to_bits() + self.addresses);
        self.addresses += 1;
        address.to_string()
    }

    fn all<R: Stored>(&self) -> Vec<R> {
        R::shelf(self).values().map(|item| item.shown(self)).collect()
    }

    fn list<R: Stored>(&self, like: &R) -> Outcome<Vec<R>> {
        like.check_parent(self)?;
        let parent = like.key().parent;
        let is_wanted = |(key, item): &(&Key, &R)| {
            key.parent == parent && item.scope().eq_ignore_ascii_case(like.scope())
        };
        Ok(R::shelf(self).iter().filter(is_wanted).map(|(_, item)| item.shown(self)).collect())
    }

    fn post<R: Stored>(&mut self, mut item: R) -> Outcome<R> {
        let is_new = self.find(&item).is_err();
        require(is_new, AlreadyExists, format!("{} exists already", describe(&item)))?;
        item.check_parent(self)?;
        item.check_new(self)?;
        *item.status_mut() = Default::default();
        Ok(self.store(item).shown(self))
    }

    fn delete<R: Stored>(&mut self, sent: &R) -> Outcome<Option<R>> {
        let (kept, what) = (self.find(sent)?, describe(sent));
        require(version(sent).is_some(), InvalidVersion, format!("{what} comes with no version"))?;
        require(version(sent) == version(kept), OldVersion, format!("{what} has changed"))?;
        match kept.user(self) {
            Some(user) => Err(refusal(InUse, format!("{what} is in use by {user}"))),
            None => Ok(self.discard(sent)),
        }
    }

    fn stamp(&mut self, item: &mut impl Resource) {
        self.writes += 1;
        item.status_mut().version = Some(Version { number: self.writes.to_string() });
    }
}

pub fn describe<R: Stored>(item: &R) -> String {
    format!("the {} {}", R::NOUN, item.name())
}

fn version(item: &impl Resource) -> Option<&Version> {
    item.status()?.version.as_ref()
}
