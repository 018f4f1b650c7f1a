//! The chart that each release or module last rendered, kept in the store. It stands in while the
//! same reference leads to nothing usable, so that drift is still repaired and new kernels are served.

use std::collections::BTreeMap;
use std::sync::Arc;

use prost::Message;
use rackwright_proto::chart::v1::ChartRef;
use rackwright_store::{Collection, Edit, Error, Key, Record, Store};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::Chart;
use super::cache::sha256;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Kept {
    /// The digest of what led to it, credentials included.
    reference: String,
    version: String,
    digest: String,
    files: BTreeMap<String, ByteBuf>,
}

impl Record for Kept {
    const KIND: &'static str = "chart in reserve";

    fn terms(&self) -> Vec<String> {
        vec![self.reference.clone()]
    }
}

pub struct Reserve(Collection<Kept>);

impl Reserve {
    pub async fn open(store: &Store) -> Result<Self, Error> {
        Ok(Self(store.collection().await?))
    }

    /// The owner's own, or else another's, as a parent needs its dependency's.
    pub fn get(&self, owner: &str, reference: &ChartRef) -> Option<Arc<Chart>> {
        let all = self.0.find(&fingerprint(reference));
        let stored = all.iter().find(|it| it.key.name == owner).or(all.first())?;
        let Kept { version, digest, files, .. } = stored.record.clone();
        let files = files.into_iter().map(|(path, content)| (path, content.into_vec())).collect();
        Some(Arc::new(Chart { version, digest, files }))
    }

    pub async fn keep(
        &self,
        owner: &str,
        reference: &ChartRef,
        chart: &Chart,
    ) -> Result<(), Error> {
        let reference = fingerprint(reference);
        let decide = |kept: Option<&Kept>| {
            if kept.is_some_and(|it| it.reference == reference && it.digest == chart.digest) {
                return Ok(Edit::Keep);
            }
            let files = chart.files.iter().map(|(path, it)| (path.clone(), it.clone().into()));
            Ok(Edit::Put(Kept {
                reference: reference.clone(),
                version: chart.version.clone(),
                digest: chart.digest.clone(),
                files: files.collect(),
            }))
        };
        self.0.update(&Key::new("", owner), decide).await.map(drop)
    }

    pub async fn forget(&self, owner: &str) -> Result<(), Error> {
        self.0.update(&Key::new("", owner), |_| Ok(Edit::Remove)).await.map(drop)
    }
}

fn fingerprint(reference: &ChartRef) -> String {
    sha256(&reference.encode_to_vec())
}
