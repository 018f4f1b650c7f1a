//! What has left the chart.

use std::collections::HashSet;
use std::sync::Arc;

use kube::ResourceExt;

use super::{Action, Draft, Flow, Ledger};
use crate::cluster::{Feed, Live, Selection};
use crate::desired::{Desired, Kind, VARIANT_ANNOTATION};

const MOST_AT_ONCE: usize = 16;

/// An object that was created for the owner, and is no longer wanted.
pub struct Leftover {
    pub kind: Kind,
    pub live: Arc<Live>,
    pub(super) feed: Arc<Feed<Live>>,
}

impl Draft<'_> {
    /// There are none after a failure or an empty render. The objects of a variant that `is_spared`
    /// stay, although it was not rendered.
    pub fn leftovers(
        &mut self,
        desired: &Desired,
        ledger: &Ledger,
        is_spared: impl Fn(&str) -> bool,
    ) -> Flow<Vec<Leftover>> {
        let mut leftovers = Vec::new();
        if self.trouble.is_some() || desired.is_empty() {
            return Ok(leftovers);
        }
        let mut seen = HashSet::new();
        for kind in &ledger.kinds {
            let Some(feed) = self.objects_if_served(Selection::labelled(kind, self.owner.label))?
            else {
                continue;
            };
            // Kubernetes serves some kinds in several groups, so the group is not compared.
            let wanted: HashSet<_> = (desired.objects().map(|it| &it.id))
                .filter(|id| id.kind.kind == kind.kind)
                .map(|id| (feed.is_namespaced().then(|| id.namespace.clone()), id.name.clone()))
                .collect();
            for live in feed.all().values() {
                let object = &live.object;
                if self.owner.may_delete(kind, &object.metadata)
                    && !live.is_terminating()
                    && !wanted.contains(&(object.namespace(), object.name_any()))
                    && !live.annotation(VARIANT_ANNOTATION).is_some_and(&is_spared)
                    && seen.insert(live.uid().to_owned())
                {
                    let (kind, live, feed) = (kind.clone(), live.clone(), feed.clone());
                    leftovers.push(Leftover { kind, live, feed });
                }
            }
        }
        Ok(leftovers)
    }

    /// Goes on once they are gone.
    pub fn prune(&mut self, leftovers: Vec<Leftover>) -> Flow<()> {
        self.act(leftovers.into_iter().map(Action::Delete), MOST_AT_ONCE)
    }

    /// Forgets the objects that are no longer wanted, and the kinds of which none is left.
    pub fn tidy(&self, desired: &Desired, ledger: &mut Ledger) {
        if desired.is_empty() {
            return;
        }
        let wanted: HashSet<_> = desired.objects().map(|it| Ledger::key(&it.id)).collect();
        ledger.entries.retain(|key, _| wanted.contains(key));
        let is_cleared = |kind: &Kind| {
            let memo = self.memory.objects.get(&Selection::labelled(kind, self.owner.label));
            memo.and_then(|it| it.value(&())).is_some_and(|feed| {
                !feed.all().values().any(|it| self.owner.may_delete(kind, &it.object.metadata))
            })
        };
        let is_wanted = |kind: &Kind| desired.objects().any(|it| it.id.kind == *kind);
        ledger.kinds.retain(|kind| is_wanted(kind) || !is_cleared(kind));
    }
}
