//! What a secret remembers of its passwords, and how orders and edits change that.

use std::collections::BTreeMap;
use std::time::SystemTime;

use rackwright_proto::inventory::v1::{self as api, RotationPhase};
use rackwright_proto::meta::v1::Origin;
use rackwright_rules::password::{NEXT_PASSWORD, PASSWORD, USERNAME};
use ring::digest::{SHA256, digest};
use serde::{Deserialize, Serialize};

use crate::reach::BmcId;
use crate::secrets::SecretRecord;

const ORDERS_KEPT: usize = 32;
const RETIRED_KEPT: usize = 64;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Rotation {
    pub stage: Stage,
    /// The order that began it.
    order_id: String,
    /// The latest orders, which are not carried out again.
    pub(super) orders: Vec<String>,
    /// Digests of the passwords that rotations have replaced, by which an old manifest is known.
    retired: Vec<String>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub enum Stage {
    #[default]
    Idle,
    Requested,
    Changing(Box<Change>),
    Done,
}

/// A place in [`Change::passwords`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Password(pub usize);

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Change {
    /// All that a BMC may have, also those that were edited out of the secret. It only grows.
    pub passwords: Vec<String>,
    /// What a BMC has of which nothing is known.
    pub presumed: Password,
    /// What every BMC is to have: the next password, or without one the password.
    pub target: Password,
    /// The last next password. If that is not the target, the rotation is being undone.
    pub intended: Option<Password>,
    pub bmcs: BTreeMap<BmcId, Progress>,
    /// As the API shows it.
    pub pending_hosts: BTreeMap<String, String>,
    /// Every BMC has the target, and Kubernetes is to promote it.
    pub complete: bool,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Progress {
    /// What the BMC last accepted.
    pub has: Option<Password>,
    /// Something has failed since, so `has` needs proving again.
    pub doubtful: bool,
    /// Saved before it is sent, and kept until a login shows what came of it.
    pub sent: Option<Password>,
    /// A password was sent before, and did not arrive.
    pub missed: bool,
    /// Refused since the last login.
    pub refused: Vec<Password>,
    pub trouble: Option<Trouble>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Trouble {
    pub message: String,
    pub count: u32,
    pub retry_at: SystemTime,
    /// Other inputs are tried at once.
    pub inputs: String,
}

impl Rotation {
    pub fn change(&self) -> Option<&Change> {
        match &self.stage {
            Stage::Changing(change) => Some(change),
            _ => None,
        }
    }

    pub fn has_taken(&self, order_id: &str) -> bool {
        self.orders.iter().any(|known| known == order_id)
    }

    pub fn view(&self) -> Option<api::Rotation> {
        let phase = match &self.stage {
            Stage::Idle => return None,
            Stage::Requested => RotationPhase::Requested,
            Stage::Changing(change) if change.complete => RotationPhase::Changed,
            Stage::Changing(_) => RotationPhase::Changing,
            Stage::Done => RotationPhase::Done,
        };
        let pending = self.change().into_iter().flat_map(|change| change.pending_hosts.clone());
        Some(api::Rotation {
            phase: phase.into(),
            order_id: self.order_id.clone(),
            pending_hosts: pending.collect(),
        })
    }

    /// Forgets all passwords but the one that every BMC now has.
    pub(super) fn finish(&mut self, change: &Change) {
        let target = fingerprint(change.text(change.target));
        self.retired.extend(change.passwords.iter().map(|password| fingerprint(password)));
        self.retired.retain(|retired| *retired != target);
        // The very first is the likeliest to be in somebody's manifest.
        while self.retired.len() > RETIRED_KEPT {
            self.retired.remove(1);
        }
        self.stage = if change.intended == Some(change.target) { Stage::Done } else { Stage::Idle };
    }

    fn has_retired(&self, password: &str) -> bool {
        self.retired.contains(&fingerprint(password))
    }
}

impl Change {
    pub fn text(&self, password: Password) -> &str {
        &self.passwords[password.0]
    }

    /// What the hosts of a BMC log in with.
    pub fn in_use(&self, bmc: Option<&BmcId>) -> Password {
        bmc.and_then(|bmc| self.bmcs.get(bmc)?.has).unwrap_or(self.presumed)
    }

    fn place_of(&mut self, password: &str) -> Password {
        Password(self.passwords.iter().position(|known| known == password).unwrap_or_else(|| {
            self.passwords.push(password.into());
            self.passwords.len() - 1
        }))
    }
}

impl SecretRecord {
    /// What every BMC is to have in the end.
    pub fn target_password(&self) -> Option<&str> {
        self.text(NEXT_PASSWORD).or(self.text(PASSWORD))
    }

    /// Takes a new order. During a rotation it only ends the back-offs.
    pub fn order_rotation(&mut self, order_id: &str, new_password: &str) {
        let rotation = &mut self.rotation;
        rotation.orders.push(order_id.into());
        rotation.orders.drain(..rotation.orders.len().saturating_sub(ORDERS_KEPT));
        match &mut rotation.stage {
            Stage::Requested => {}
            Stage::Changing(change) => change.pending_hosts.values_mut().for_each(String::clear),
            Stage::Idle | Stage::Done => {
                (rotation.stage, rotation.order_id) = (Stage::Requested, order_id.into());
                if self.is_direct() {
                    self.content.data.insert(NEXT_PASSWORD.into(), new_password.into());
                    self.metadata.generation += 1;
                    self.aim(None);
                }
            }
        }
    }

    /// Carries on from the version of the secret that this one replaces.
    pub fn follow(&mut self, before: Option<&Self>) {
        if let Some(before) = before {
            self.rotation = before.rotation.clone();
            if self.is_direct() {
                self.keep_rotated_passwords(before);
            }
            if self.text(USERNAME) != before.text(USERNAME)
                && let Stage::Changing(change) = &mut self.rotation.stage
            {
                change.bmcs.values_mut().for_each(|progress| progress.doubtful = true);
                change.complete = false;
            }
        }
        self.aim(before.and_then(|before| before.text(PASSWORD)));
    }

    pub(super) fn is_direct(&self) -> bool {
        self.metadata.origin() != Origin::Kubernetes
    }

    /// The author of a direct secret cannot read it, so their manifest lags behind each rotation.
    fn keep_rotated_passwords(&mut self, before: &Self) {
        let (password, next) = (self.text(PASSWORD), self.text(NEXT_PASSWORD));
        let is_retired = |password| before.rotation.has_retired(password);
        let is_outdated = password.is_some_and(is_retired);
        let next_is_spent = is_outdated
            && next != password
            && (next.is_some_and(is_retired) || next == before.text(PASSWORD));
        for (key, keep) in
            [(PASSWORD, is_outdated), (NEXT_PASSWORD, next.is_none() || next_is_spent)]
        {
            match before.content.data.get(key) {
                _ if !keep => {}
                Some(value) => drop(self.content.data.insert(key.into(), value.clone())),
                None => drop(self.content.data.remove(key)),
            }
        }
    }

    /// Begins or redirects a change, so that the BMCs come to have what the secret says.
    fn aim(&mut self, password_before: Option<&str>) {
        let next = self.text(NEXT_PASSWORD).map(str::to_owned);
        let Some(password) = self.text(PASSWORD).map(str::to_owned) else { return };
        let rotation = &mut self.rotation;
        if rotation.change().is_none() {
            // A tool that syncs the secret from elsewhere has put an old password back. This is
            // the last sight of the one that the BMCs have.
            let overwritten = password_before.filter(|_| rotation.has_retired(&password));
            let overwritten = overwritten.filter(|before| *before != password);
            if overwritten.is_none() && next.is_none() {
                return;
            }
            if rotation.stage != Stage::Requested {
                rotation.order_id.clear();
            }
            let passwords = overwritten.into_iter().chain([&*password]).map(Into::into).collect();
            rotation.stage = Stage::Changing(Box::new(Change { passwords, ..Change::default() }));
        }
        let Stage::Changing(change) = &mut rotation.stage else { return };
        if !change.passwords.contains(&password) {
            change.presumed = change.place_of(&password);
        }
        let target = change.place_of(next.as_ref().unwrap_or(&password));
        if target != change.target {
            change.pending_hosts.values_mut().for_each(String::clear);
        }
        change.complete &= target == change.target && next.is_some();
        change.target = target;
        change.intended = next.map(|_| target).or(change.intended);
    }
}

fn fingerprint(password: &str) -> String {
    hex::encode(digest(&SHA256, password.as_bytes()))
}
