//! What users want, as it is stored.

use std::sync::Arc;

use rackwright_proto::firmware::v1::{
    BiosIntentSpec, UpdateIntentSpec, UpdateLog, UpdatePolicySpec,
};
use rackwright_proto::meta::v1::Metadata;
use rackwright_store::{Proto, Record};
use serde::{Deserialize, Serialize};

use crate::State;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct BiosIntentRecord {
    pub metadata: Proto<Metadata>,
    pub spec: Proto<BiosIntentSpec>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct UpdateIntentRecord {
    pub metadata: Proto<Metadata>,
    pub spec: Proto<UpdateIntentSpec>,
    /// What the intent's status in Kubernetes says.
    pub recorded: Proto<UpdateLog>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct PolicyRecord {
    pub metadata: Proto<Metadata>,
    pub spec: Proto<UpdatePolicySpec>,
}

impl Record for BiosIntentRecord {
    const KIND: &'static str = "BIOS intent";
}

impl Record for UpdateIntentRecord {
    const KIND: &'static str = "update intent";
}

impl Record for PolicyRecord {
    const KIND: &'static str = "update policy";
}

rackwright_store::resources!(BiosIntentRecord, UpdateIntentRecord, PolicyRecord);

pub async fn wake_their_hosts(state: Arc<State>) {
    tokio::join!(
        state.waker.follow(&state.bios_intents),
        state.waker.follow(&state.update_intents),
        state.waker.follow(&state.policies),
        state.waker.follow(&state.assignments),
    );
}
