//! What the service stores.

use std::collections::{BTreeMap, BTreeSet};

use rackwright_proto::chart::v1::{
    Dependency, ManagementState, ModuleSpec, ModuleStatus, OwnerKind, Phase, Reason, ReleaseSpec,
    ReleaseStatus,
};
use rackwright_proto::meta::v1::{Metadata, Origin};
use rackwright_rules::Violation;
use rackwright_store::{Proto, Record, resources};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::desired::{MODULE_OWNED_LABEL, OWNED_LABEL};
use crate::engine::{Flow, Ledger, Owner, Stop};
use crate::roll;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ReleaseRecord {
    pub metadata: Proto<Metadata>,
    pub spec: Proto<ReleaseSpec>,
    pub status: Proto<ReleaseStatus>,
    /// A digest of the chart reference and the values that the status is about. A parent can change
    /// them while the generation stays.
    pub basis: String,
    /// Its dependencies as of the last spec that was sound, which is what they go by.
    pub accepted: Option<Vec<Proto<Dependency>>>,
    /// They have all been ready since this release last changed.
    #[serde(default)]
    pub is_past_dependencies: bool,
    pub ledger: Ledger,
    pub roll: roll::Record,
    /// The edition that its drivers are applied in, or empty. It is apart from the status, since it
    /// must be withdrawn on disk before another edition is applied.
    #[serde(default)]
    pub digest: String,
    /// To the assignments that release its nodes, by node.
    #[serde(default)]
    pub answers: BTreeMap<String, roll::Answer>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ModuleRecord {
    pub metadata: Proto<Metadata>,
    pub spec: Proto<ModuleSpec>,
    pub status: Proto<ModuleStatus>,
    pub ledger: Ledger,
}

resources!(ReleaseRecord, ModuleRecord);

impl Record for ReleaseRecord {
    const KIND: &'static str = "release";

    /// Finds a release by what it depends on.
    fn terms(&self) -> Vec<String> {
        let accepted = self.accepted.iter().flatten().filter_map(|it| it.chart.as_ref());
        let names = self.dependency_names().chain(accepted.map(|it| it.name.as_str()));
        BTreeSet::from_iter(names).into_iter().map(str::to_owned).collect()
    }
}

impl Record for ModuleRecord {
    const KIND: &'static str = "module";
}

impl ReleaseRecord {
    pub fn owner(&self) -> Owner {
        let ReleaseSpec { owner: kind, namespace, .. } = &*self.spec;
        owner(Self::KIND, &self.metadata, kind, namespace, OWNED_LABEL, &self.ledger)
    }

    pub fn dependency_names(&self) -> impl Iterator<Item = &str> {
        self.spec.dependencies.iter().filter_map(|it| Some(it.chart.as_ref()?.name.as_str()))
    }

    pub fn digest(&self) -> &str {
        let is_observed = self.status.observed_generation == self.metadata.generation;
        if is_observed { &self.digest } else { "" }
    }

    pub fn is_managed(&self) -> bool {
        let state = self.spec.management_state();
        self.metadata.delete_time.is_none()
            && matches!(state, ManagementState::Unspecified | ManagementState::Managed)
    }

    pub fn is_from_kubernetes(&self) -> bool {
        self.metadata.origin() == Origin::Kubernetes
    }
}

impl ModuleRecord {
    pub fn owner(&self) -> Owner {
        let ModuleSpec { owner: kind, namespace, .. } = &*self.spec;
        owner(Self::KIND, &self.metadata, kind, namespace, MODULE_OWNED_LABEL, &self.ledger)
    }
}

fn owner(
    noun: &str,
    Metadata { name, uid, .. }: &Metadata,
    kind: &Option<OwnerKind>,
    namespace: &str,
    label: &'static str,
    ledger: &Ledger,
) -> Owner {
    Owner {
        creations: ledger.creations(),
        id: format!("{noun}/{name}"),
        name: name.clone(),
        uid: uid.clone(),
        kind: kind.clone(),
        namespace: if namespace.is_empty() { name } else { namespace }.into(),
        label,
    }
}

/// Reads JSON that has passed the rules. Empty text is an empty object.
pub fn object(json: &str) -> Value {
    serde_json::from_str(json).unwrap_or_else(|_| json!({}))
}

/// What a chart sees of its resource, with the namespace and the values that are in effect.
pub fn document(json: &str, owner: &Owner, values: &Value) -> Value {
    let mut document = object(json);
    for part in ["metadata", "spec"] {
        if !document[part].is_object() {
            document[part] = json!({});
        }
    }
    document["metadata"]["name"] = json!(owner.name);
    document["spec"]["namespace"] = json!(owner.namespace);
    document["spec"]["set"] = values.clone();
    document
}

/// Kubernetes has stored the object already, so its status has to tell what is wrong.
pub fn require_valid(unreadable: &str, violations: &[Violation]) -> Flow<()> {
    let causes: Vec<_> = violations.iter().map(ToString::to_string).collect();
    match (unreadable, causes.is_empty()) {
        ("", true) => Ok(()),
        ("", false) => Err(Stop::failed(causes.join("; "))),
        (cause, _) => Err(Stop::failed(cause)),
    }
}

/// What a plan that ends without a step puts into the status.
pub struct Verdict {
    pub phase: Phase,
    pub reason: Reason,
    pub message: String,
}

impl Verdict {
    pub fn new(phase: Phase) -> Self {
        Self { phase, reason: Reason::Unspecified, message: String::new() }
    }

    pub fn waiting(message: String) -> Self {
        Self { message, ..Self::new(Phase::Progressing) }
    }

    pub fn failed((reason, message): (Reason, String)) -> Self {
        Self { phase: Phase::Errored, reason, message: rackwright_mesh::status::bounded(message) }
    }
}
