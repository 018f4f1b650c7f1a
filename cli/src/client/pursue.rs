//! Following objects until each has reached a goal, for every command that waits.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::{Result, ensure};
use rackwright_store::Key;

use super::{Follower, Query, Server, Update};
use crate::kinds::{Item, Kind, Object};
use crate::output::{Bars, Failures};

pub enum Goal<'a> {
    Deleted,
    Until(&'a dyn Fn(&dyn Object) -> bool),
}

pub enum Targets {
    Named(Vec<Key>),
    /// Those that match when the wait begins.
    Matching(Query),
}

/// What a command may want to tell its user meanwhile.
pub enum Seen<'a> {
    Reached(&'a Key),
    /// Only while no progress bars show it.
    Pending(&'a dyn Object),
}

pub struct Pursuit<'a> {
    pub kind: &'static Kind,
    pub targets: Targets,
    pub goal: Goal<'a>,
    /// The goal as in "3 of 12 provisioned".
    pub words: &'a str,
    /// Counted from the first look at the objects, so that zero still takes that look.
    pub timeout: Duration,
}

impl Pursuit<'_> {
    pub async fn run(self, server: &Server, tell: impl FnMut(Seen) -> Result<()>) -> Result<()> {
        let query = match &self.targets {
            Targets::Named(keys) if keys.is_empty() => return Ok(()),
            Targets::Named(keys) => Query::covering(keys),
            Targets::Matching(query) => query.clone(),
        };
        let mut follower = Follower::start(server, self.kind, query).await?;
        let existing = first_look(&mut follower, self.timeout).await?;
        let keys: BTreeSet<Key> = match &self.targets {
            Targets::Named(keys) => keys.iter().cloned().collect(),
            Targets::Matching(_) => existing.keys().cloned().collect(),
        };
        let deleting = matches!(self.goal, Goal::Deleted);
        if !deleting {
            ensure!(!keys.is_empty(), "no matching resources found");
            let missing = keys.iter().filter(|key| !existing.contains_key(key));
            missing.map(|key| self.kind.not_found(key)).collect::<Failures>().into_result()?;
        }

        let mut chase = Chase {
            pursuit: &self,
            tell,
            bars: Bars::new(keys.len(), self.words),
            pending: BTreeMap::new(),
            reached: 0,
            failures: Failures::default(),
            interruption: None,
        };
        for key in keys {
            match existing.get(&key) {
                Some(item) => chase.judge(item.clone())?,
                None => chase.reach(&key)?,
            }
        }
        match tokio::time::timeout(self.timeout, chase.follow(&mut follower)).await {
            Ok(followed) => followed?,
            Err(_) => chase.time_out(),
        }
        chase.failures.into_result()
    }
}

async fn first_look(follower: &mut Follower, timeout: Duration) -> Result<BTreeMap<Key, Item>> {
    const LEAST_PATIENCE: Duration = Duration::from_secs(30);
    let look = async {
        let mut existing = BTreeMap::new();
        loop {
            match follower.next().await? {
                Update::Put(item) => existing.insert(item.key(), item),
                Update::Removed(item) => existing.remove(&item.key()),
                Update::Interrupted(_) => continue,
                Update::Synced => return Ok(existing),
            };
        }
    };
    let looked = tokio::time::timeout(timeout.max(LEAST_PATIENCE), look).await;
    looked.unwrap_or_else(|_| Err(anyhow::anyhow!("the server did not answer in time")))
}

struct Chase<'a, Tell> {
    pursuit: &'a Pursuit<'a>,
    tell: Tell,
    bars: Bars,
    pending: BTreeMap<Key, Item>,
    reached: usize,
    failures: Failures,
    interruption: Option<String>,
}

impl<Tell: FnMut(Seen) -> Result<()>> Chase<'_, Tell> {
    async fn follow(&mut self, follower: &mut Follower) -> Result<()> {
        while !self.pending.is_empty() {
            let rows = self.pending.iter().map(|(key, item)| (key.name.clone(), item.progress()));
            self.bars.show(self.reached, rows);
            match follower.next().await? {
                Update::Put(item) if self.pending.contains_key(&item.key()) => self.judge(item)?,
                Update::Put(_) => {}
                Update::Removed(item) => self.removed(&item.key())?,
                Update::Interrupted(cause) => self.interruption = Some(cause),
                Update::Synced => self.interruption = None,
            }
        }
        Ok(())
    }

    fn judge(&mut self, item: Item) -> Result<()> {
        if matches!(self.pursuit.goal, Goal::Until(is_met) if is_met(&*item)) {
            return self.reach(&item.key());
        }
        if !self.bars.are_shown() {
            (self.tell)(Seen::Pending(&*item))?;
        }
        self.pending.insert(item.key(), item);
        Ok(())
    }

    fn removed(&mut self, key: &Key) -> Result<()> {
        match (self.pending.remove(key), &self.pursuit.goal) {
            (None, _) => {}
            (Some(_), Goal::Deleted) => self.reach(key)?,
            (Some(_), Goal::Until(_)) => {
                let object = self.pursuit.kind.reference(key);
                self.failures.push(format!("{object} was deleted, or no longer matches"));
            }
        }
        Ok(())
    }

    fn reach(&mut self, key: &Key) -> Result<()> {
        self.pending.remove(key);
        self.reached += 1;
        self.bars.above(|| (self.tell)(Seen::Reached(key)))
    }

    fn time_out(&mut self) {
        if let Some(cause) = &self.interruption {
            self.failures.push(format!("the server was lost and has not come back: {cause}"));
        }
        for (key, item) in &self.pending {
            let object = self.pursuit.kind.reference(key);
            self.failures.push(format!("timed out waiting for {object}: {}", item.progress()));
        }
    }
}
