//! A cluster: its network, group and key vault, and the kubeconfig in that vault.

use std::collections::BTreeSet;
use std::convert::Infallible;

use rackwright_moc::wire::ErrorCode;
use rackwright_moc::wire::group::Group;
use rackwright_moc::wire::network::{NetworkKind, VirtualNetwork};
use rackwright_moc::wire::security::{KeyVault, Secret};
use rackwright_proto::machine::v1::*;
use rackwright_rules::machine::check_cluster;
use rackwright_store::reconcile::Plan;

use super::{Halt, Moment, Step, Why, await_sync, check_handling, check_spec, some_of};
use crate::ledger::{Dealings, Item, Memory, Part, Place, mark};
use crate::record::ClusterRecord;

pub struct Surroundings<'a> {
    /// Every other cluster, in any namespace.
    pub others: Vec<&'a ClusterRecord>,
    /// Its virtual machines and load balancers that are not gone. Needed only once it is deleted.
    pub members: Vec<String>,
}

pub fn plan(
    record: &ClusterRecord,
    around: &Surroundings,
    memory: &Memory,
    moment: &Moment,
) -> Plan<ClusterRecord, Step> {
    let mut next = record.clone();
    let ClusterRecord { status, ledger, inherited, has_withdrawn, .. } = &mut next;
    let owner = (&*record.metadata, record.spec.handling.as_ref());
    let agent = Dealings::new(owner, record.wanted_place(), ledger, memory, moment);
    let Err(halt) = Site { record, around, moment, status, inherited, has_withdrawn, agent }.run();
    Plan { next: halt.conclude(&record.metadata, &mut next.status.progress), record: next }
}

struct Site<'a> {
    record: &'a ClusterRecord,
    around: &'a Surroundings<'a>,
    moment: &'a Moment,
    status: &'a mut ClusterStatus,
    inherited: &'a mut BTreeSet<String>,
    has_withdrawn: &'a mut bool,
    agent: Dealings<'a>,
}

impl<'a> Site<'a> {
    fn run(&mut self) -> Result<Infallible, Halt> {
        let (metadata, spec) = (&self.record.metadata, &self.record.spec);
        // One that cannot look at the agent now must still know, later, whose parts it shares.
        if !self.status.provisioned {
            let sharers = self.sharers(Part::Group).chain(self.sharers(Part::Network));
            let marks: Vec<_> =
                sharers.map(|it| mark(&it.metadata, it.spec.handling.as_ref())).collect();
            self.inherited.extend(marks);
        }
        check_handling(spec.handling.as_ref(), &self.status.progress)?;
        let is_valid = check_spec(spec.handling.as_ref(), check_cluster(spec));
        if metadata.delete_time.is_some() {
            await_sync(metadata, self.moment)?;
            if !self.around.members.is_empty() {
                let message = format!("waiting for {} to go", some_of(&self.around.members));
                return Err(Halt::blocked(Why::pending(Reason::WaitingForMembers, message)));
            }
            if !self.agent.has_nothing_to_undo() && !self.agent.place.group.is_empty() {
                self.remove()?;
            }
            return Err(Halt::Gone);
        }
        is_valid?;
        let has_moved = self.agent.place != self.record.wanted_place();
        if has_moved && !self.status.provisioned {
            self.remove()?;
            self.status.left.clear();
            return Err(self.agent.start_over());
        }
        *self.has_withdrawn = false;

        let vault = self.provide()?;
        self.agent.pin();
        self.status.provisioned = true;
        self.store_kubeconfig(vault)?;
        let why = if has_moved {
            let Place { group, location, vnet, vnet_group, .. } = &self.agent.place;
            let stays =
                format!("the group {group} in {location}, and the network {vnet_group}/{vnet}");
            Why::failed(Reason::Invalid, format!("a cluster cannot move; it keeps {stays}"))
        } else {
            Why::all_is_well()
        };
        Err(self.agent.rest(Part::Network, why))
    }

    /// Returns the vault.
    fn provide(&mut self) -> Result<&'a Item, Halt> {
        let place = self.agent.place.clone();
        let tags = self.agent.tags(&[("ownedBy", "caph")]);
        let group = Item::Group(Group { tags, ..place.named(Part::Group) });
        // The network comes first, unless the agent takes none for a group that it lacks.
        let refused = |code| self.agent.was_refused("create", Part::Network, code);
        if refused(ErrorCode::NotFound) || refused(ErrorCode::InvalidGroup) {
            self.ensure(Part::Group, group.clone())?;
        }
        let (kind, tags) = (NetworkKind::Transparent.into(), self.agent.tags(&[("owner", "CAPH")]));
        let network = Item::Network(VirtualNetwork { kind, tags, ..place.named(Part::Network) });
        self.ensure(Part::Network, network)?;
        self.ensure(Part::Group, group)?;
        let vault =
            Item::Vault(KeyVault { tags: self.agent.tags(&[]), ..place.named(Part::Vault) });
        let vault = self.ensure(Part::Vault, vault)?;
        // One without a mark was put there for the cluster. One with another's is a clash of names.
        if vault.mark().is_some() {
            self.agent.require_own(Part::Vault, vault)?;
        }
        Ok(vault)
    }

    fn ensure(&mut self, part: Part, order: Item) -> Result<&'a Item, Halt> {
        let Some(item) = self.agent.recall(part)? else {
            return Err(self.agent.create(part, order));
        };
        self.inherit(part, item);
        let is_shared = part != Part::Vault && self.sharers(part).next().is_some();
        self.agent.await_made(part, item, self.status.provisioned || is_shared)?;
        Ok(item)
    }

    fn store_kubeconfig(&mut self, vault: &Item) -> Result<(), Halt> {
        let value = &self.record.spec.kubeconfig;
        if value.is_empty() {
            self.status.kubeconfig_stored = false;
            return Ok(());
        }
        let stored = self.agent.recall(Part::Kubeconf)?;
        self.status.kubeconfig_stored =
            matches!(stored, Some(Item::Kubeconf(it)) if it.value == *value);
        if self.status.kubeconfig_stored {
            return Ok(());
        }
        // The agent's own clients never update anything, so it is replaced.
        if let Some(stale) = self.agent.look(Part::Kubeconf)? {
            if !self.agent.owns(Part::Vault, vault) {
                self.agent.require_own(Part::Kubeconf, stale)?;
            }
            return Err(self.agent.delete(Part::Kubeconf, stale));
        }
        let place = &self.agent.place;
        let (value, vault, tags) = (value.clone(), place.name.clone(), self.agent.tags(&[]));
        let order = Item::Kubeconf(Secret { value, vault, tags, ..place.named(Part::Kubeconf) });
        Err(self.agent.create(Part::Kubeconf, order))
    }

    fn remove(&mut self) -> Result<(), Halt> {
        if self.agent.look(Part::Vault)?.is_some() {
            self.agent.remove(Part::Kubeconf)?;
            self.agent.remove(Part::Vault)?;
        }
        // Saved first: of two clusters that go together, one then sees that it is the last.
        if !std::mem::replace(self.has_withdrawn, true) {
            return Err(Halt::again(self.moment));
        }
        let left = [self.remove_shared(Part::Network)?, self.remove_shared(Part::Group)?];
        self.status.left = left.into_iter().flatten().collect();
        Ok(())
    }

    /// Returns why the part stays, if it does.
    fn remove_shared(&mut self, part: Part) -> Result<Option<String>, Halt> {
        let Some(item) = self.agent.look(part)? else { return Ok(None) };
        self.inherit(part, item);
        let is_inherited = item.mark().is_some_and(|mark| self.inherited.contains(mark));
        let sharer = self.sharers(part).find(|other| !other.has_withdrawn);
        let cause = if !is_inherited && !self.agent.owns(part, item) {
            "was not made for this cluster".into()
        } else if let Some(ClusterRecord { metadata, .. }) = sharer {
            format!("is used by the cluster {}/{}", metadata.namespace, metadata.name)
        } else if let users @ [_, ..] = self.agent.users(part)? {
            format!("is used by {}", some_of(users))
        } else if self.agent.has_persisted()
            && [part, Part::Group]
                .iter()
                .any(|it| self.agent.was_refused("delete", *it, ErrorCode::InUse))
        {
            "is in use, says the agent".into()
        } else {
            return Err(self.agent.delete(part, item));
        };
        Ok(Some(format!("{} {cause}", self.agent.place.describe(part))))
    }

    /// Only the marks of clusters that this service knows count: another may serve the same agent.
    fn inherit(&mut self, part: Part, item: &Item) {
        let Some(found) = item.mark().filter(|_| part != Part::Vault) else { return };
        let has_it = |other: &ClusterRecord| {
            other.inherited.contains(found)
                || mark(&other.metadata, other.spec.handling.as_ref()) == found
        };
        if self.sharers(part).any(has_it) {
            self.inherited.insert(found.into());
        }
    }

    fn sharers(&self, part: Part) -> impl Iterator<Item = &'a ClusterRecord> {
        let (ours, others) = (self.agent.place.clone(), &self.around.others);
        others.iter().copied().filter(move |other| {
            let theirs = other.place();
            let same = |a: &String, b: &String| a.eq_ignore_ascii_case(b);
            match part {
                Part::Group => {
                    same(&theirs.group, &ours.group) || same(&theirs.vnet_group, &ours.group)
                }
                _ => same(&theirs.vnet, &ours.vnet) && same(&theirs.vnet_group, &ours.vnet_group),
            }
        })
    }
}
