//! What the tests' models of a cluster share.

use std::collections::BTreeMap;
use std::time::SystemTime;

use rackwright_faults::{Trial, Watched};
use serde_json::Value;

/// A watch of named things, each of which can fall behind by itself.
pub struct LossyWatch<T>(BTreeMap<String, Watched<Option<T>>>);

impl<T> Default for LossyWatch<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T: Clone + PartialEq> LossyWatch<T> {
    /// What a service that has just started sees.
    pub fn listing(truth: &BTreeMap<String, T>) -> Self {
        let listed = |(name, it): (&String, &T)| {
            let mut watched = Watched::default();
            watched.list(&Some(it.clone()));
            (name.clone(), watched)
        };
        Self(truth.iter().map(listed).collect())
    }

    /// Returns the names of which there is news.
    pub fn follow(
        &mut self,
        trial: &Trial,
        kind: &str,
        truth: &BTreeMap<String, T>,
        now: SystemTime,
    ) -> Vec<String> {
        for name in truth.keys() {
            if !self.0.contains_key(name) {
                self.0.insert(name.clone(), Watched::default());
            }
        }
        let mut news = Vec::new();
        for (name, watched) in &mut self.0 {
            if watched.follow(trial, format_args!("{kind} {name}"), &truth.get(name).cloned(), now)
            {
                news.push(name.clone());
            }
        }
        news
    }

    pub fn get(&self, name: &str) -> Option<&T> {
        self.0.get(name)?.seen().as_ref()
    }

    pub fn seen(&self) -> impl Iterator<Item = (&String, &T)> {
        self.0.iter().filter_map(|(name, it)| Some((name, it.seen().as_ref()?)))
    }
}

/// A JSON merge patch.
pub fn merge(target: &mut Value, patch: &Value) {
    let Some(fields) = patch.as_object() else { return target.clone_from(patch) };
    for (name, value) in fields {
        merge(&mut target[name], value);
    }
    target.as_object_mut().into_iter().for_each(|it| it.retain(|_, value| !value.is_null()));
}
