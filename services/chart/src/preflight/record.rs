//! What is stored.

use std::collections::BTreeMap;

use prost::Message;
use rackwright_proto::chart::v1::{PreflightSpec, PreflightStatus};
use rackwright_proto::meta::v1::Metadata;
use rackwright_store::{Proto, Record};
use ring::digest::{Context, SHA256};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Candidate;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PreflightRecord {
    pub metadata: Proto<Metadata>,
    pub spec: Proto<PreflightSpec>,
    pub status: Proto<PreflightStatus>,
    /// The digest that each release had when it passed.
    pub passed: BTreeMap<String, String>,
}

impl Record for PreflightRecord {
    const KIND: &'static str = "preflight";
}

rackwright_store::resources!(PreflightRecord);

impl Candidate {
    /// Leaves out the OS, since a verdict must outlast the upgrade of the nodes.
    pub(super) fn digest(&self) -> String {
        let it = &self.subject;
        let mut digest = Context::new(&SHA256);
        let subject = json!([it.namespace, it.values, it.document, it.node_selector]);
        digest.update(subject.to_string().as_bytes());
        digest.update(&self.chart.encode_to_vec());
        hex::encode(digest.finish())
    }
}
