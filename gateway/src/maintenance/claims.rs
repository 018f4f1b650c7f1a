//! The claims that stand for Kubernetes objects.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rackwright_manifests::nvidia::maintenance_of_owner;
use rackwright_manifests::repairman::request_of_owner;
use rackwright_proto::maintenance::v1::{Claim, ClaimSpec, Window};
use rackwright_store::Key;

use super::plan::{asks_the_same, key_of};
use super::{Session, removals, sriov};
use crate::cache::Cached;
use crate::error::Result;
use crate::queue::Next;
use crate::session::mirrored;
use crate::verbs::{Readable, Writable, withdraw};

/// For a claim that lasts as long as its object asks for it.
pub const ENDLESS_LEASE: Duration = Duration::from_hours(10 * 365 * 24);

/// The object behind a claim. It is read from the owner, which a window's mirror keeps too.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Requester {
    Repairman(Key),
    Nvidia(Key),
    /// The node of one of upstream's SR-IOV daemons.
    Sriov(Key),
    /// A Machine that Cluster API is removing.
    Machine(Key),
}

impl Requester {
    pub fn of(spec: &ClaimSpec) -> Option<Self> {
        if spec.owner == sriov::OWNER {
            return Some(Self::Sriov(Key::new("", &spec.target.as_ref()?.node.as_ref()?.name)));
        }
        let request = request_of_owner(&spec.owner).map(|name| Key::new("", name));
        let maintenance =
            maintenance_of_owner(&spec.owner).map(|(namespace, name)| Key::new(namespace, name));
        let machine = removals::machine_of_owner(&spec.owner).map(Self::Machine);
        request.map(Self::Repairman).or(maintenance.map(Self::Nvidia)).or(machine)
    }
}

/// Each requester's claims. It has two for a moment after an edit.
#[derive(Default)]
pub struct Filed(Mutex<HashMap<Requester, BTreeSet<Key>>>);

impl Filed {
    pub fn note(&self, requester: &Requester, claim: &Key, exists: bool) {
        let mut filed = self.0.lock();
        let claims = filed.entry(requester.clone()).or_default();
        if exists {
            claims.insert(claim.clone());
        } else if claims.remove(claim) && claims.is_empty() {
            filed.remove(requester);
        }
    }

    pub fn requesters(&self) -> Vec<Requester> {
        self.0.lock().keys().cloned().collect()
    }

    fn by(&self, requester: &Requester) -> BTreeSet<Key> {
        self.0.lock().get(requester).cloned().unwrap_or_default()
    }
}

impl Session {
    /// What the service holds of `wanted`. The claim of an earlier object of that name is released.
    pub(super) async fn held_claim(&self, wanted: &Claim) -> Result<Option<Claim>> {
        let held = Claim::get(&self.service, &key_of(wanted)).await?;
        let uid = |claim| mirrored::<Claim>(claim).map(|metadata| &metadata.uid);
        if held.as_ref().and_then(uid) == uid(wanted) {
            return Ok(held);
        }
        withdraw(&self.service, held.as_ref()).await.map(|()| None)
    }

    /// Returns the claim as stored.
    pub(super) async fn file(&self, wanted: Claim, held: Option<&Claim>) -> Result<Claim> {
        match held {
            Some(held) if asks_the_same(held, &wanted) => Ok(held.clone()),
            _ => wanted.apply(&self.service).await,
        }
    }

    pub(super) async fn release_all_but(
        &self,
        requester: &Requester,
        kept: Option<&Key>,
    ) -> Result<()> {
        for key in self.filed.by(requester).iter().filter(|key| Some(*key) != kept) {
            withdraw(&self.service, Claim::get(&self.service, key).await?.as_ref()).await?;
        }
        Ok(())
    }

    /// Releases the claims of an object that is not in the cache.
    pub(super) async fn release_vanished<K: Cached>(
        &self,
        key: &Key,
        requester: &Requester,
    ) -> Result<Next> {
        if !self.filed.by(requester).is_empty() {
            self.cluster.confirm_gone::<K>(key).await?;
            self.release_all_but(requester, None).await?;
        }
        Ok(Next::Done)
    }

    pub(super) fn window_of(&self, claim: &Claim) -> Option<Arc<Window>> {
        self.windows.get(&Key::new("", &claim.status.as_ref()?.window))
    }
}
