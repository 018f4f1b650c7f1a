//! Helm's output, kept in the store. It may hold Secrets, and the store is encrypted.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result};
use rackwright_store::{Collection, Key, Record, Store};
use serde::{Deserialize, Serialize};

/// Outputs by the digest of all that they depend on.
pub type Outputs = BTreeMap<String, Arc<str>>;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Rendering {
    subject: String,
    output: Arc<str>,
}

impl Record for Rendering {
    const KIND: &'static str = "rendering";

    fn terms(&self) -> Vec<String> {
        vec![self.subject.clone()]
    }
}

pub struct Cache(Collection<Rendering>);

impl Cache {
    pub async fn open(store: &Store) -> Result<Self> {
        Ok(Self(store.collection().await?))
    }

    pub fn get(&self, subject: &str, digest: &str) -> Option<Arc<str>> {
        self.0.get(&Key::new(subject, digest)).map(|stored| stored.record.output.clone())
    }

    /// Leaves the subject with exactly these, and writes nothing if it has them.
    pub async fn replace(&self, subject: &str, mut outputs: Outputs) -> Result<()> {
        let mut writes = Vec::new();
        for stored in self.0.find(subject) {
            if outputs.remove(&stored.key.name).is_none() {
                writes.push(self.0.remove(stored.key.clone(), stored.revision));
            }
        }
        for (digest, output) in outputs {
            let record = Rendering { subject: subject.into(), output };
            writes.push(self.0.put(Key::new(subject, &digest), None, record)?);
        }
        if !writes.is_empty() {
            self.0.store().commit(writes).await.context("cannot store what helm rendered")?;
        }
        Ok(())
    }
}
