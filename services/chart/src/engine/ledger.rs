//! What is saved of applied objects, and whose an object is. Losing the ledger costs one apply of
//! each object, which changes nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::time::SystemTime;

use kube::ResourceExt;
use kube::api::ObjectMeta;
use rackwright_proto::chart::v1::OwnerKind;
use serde::{Deserialize, Serialize};

use crate::cluster::Live;
use crate::desired::{Kind, MODULE_OWNED_LABEL, OWNED_LABEL, ObjectId};

/// Marks what was created for a release or module, and so may be deleted for it. It also names the
/// object, so that a copy is not taken for it.
pub const CREATED_FOR_ANNOTATION: &str = "rackwright.io/created-for";
/// On what lacks Helm's release annotation, such as a namespace or a bundled CRD.
pub const APPLIED_FOR_ANNOTATION: &str = "rackwright.io/applied-for";
pub const RELEASE_ANNOTATION: &str = "meta.helm.sh/release-name";
const POLICY_ANNOTATION: &str = "helm.sh/resource-policy";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Ledger {
    /// Every kind that may have an object, saved before the first is applied.
    pub kinds: BTreeSet<Kind>,
    pub entries: BTreeMap<String, Entry>,
    /// The UIDs of the driver DaemonSets that have left the chart.
    pub retiring: BTreeSet<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Entry {
    /// Of what was applied.
    pub digest: String,
    /// Of what came of that. Any other means that somebody has edited the object.
    pub fingerprint: String,
    /// The digest of the last form that was seen ready. Empty if none was.
    pub ready_digest: String,
    /// How it differs from what the chart says.
    pub caveat: Option<String>,
    /// The UID, if it was created for this owner. A replacement of the whole object keeps only that.
    pub created: Option<String>,
    pub run: Run,
    pub waiting_since: Option<SystemTime>,
}

/// Of a hook, a Job, or a Pod that ends.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Run {
    #[default]
    Begun,
    Failed,
    Succeeded,
}

/// What an apply left behind.
pub struct Written {
    pub key: String,
    pub digest: String,
    pub fingerprint: String,
    pub caveat: Option<String>,
    pub created: Option<String>,
}

/// The release or module that objects are applied for.
#[derive(Clone)]
pub struct Owner {
    /// Such as `release/simple-kmod`.
    pub id: String,
    pub name: String,
    pub uid: String,
    pub kind: Option<OwnerKind>,
    pub namespace: String,
    pub label: &'static str,
    /// The UIDs of what the ledger knows to have been created for it.
    pub creations: BTreeSet<String>,
}

impl Ledger {
    pub fn key(id: &ObjectId) -> String {
        format!("{}/{}/{}/{}", id.kind.group(), id.kind.kind, id.namespace, id.name)
    }

    pub fn note(&mut self, written: &[Written]) {
        for Written { key, digest, fingerprint, caveat, created } in written {
            let entry = self.entries.entry(key.clone()).or_default();
            if entry.digest != *digest {
                let ready_digest = std::mem::take(&mut entry.ready_digest);
                *entry = Entry { digest: digest.clone(), ready_digest, ..Entry::default() };
            }
            (entry.fingerprint, entry.caveat) = (fingerprint.clone(), caveat.clone());
            entry.created.clone_from(created);
        }
    }

    pub fn creations(&self) -> BTreeSet<String> {
        self.entries.values().filter_map(|entry| entry.created.clone()).collect()
    }
}

impl Owner {
    /// The value of [`CREATED_FOR_ANNOTATION`].
    pub fn mark(&self, namespace: &str, name: &str) -> String {
        format!("{} as {}", self.id, format!("{namespace}/{name}").trim_start_matches('/'))
    }

    /// The operator that ran before left only its controller reference. Another controller may have
    /// copied the annotation to what it made.
    pub fn created(&self, object: &ObjectMeta) -> bool {
        let [namespace, name] =
            [&object.namespace, &object.name].map(|it| it.as_deref().unwrap_or_default());
        let is_marked = match annotation(object, CREATED_FOR_ANNOTATION) {
            Some(mark) if mark != self.mark(namespace, name) => return false,
            Some(_) => true,
            None => object.uid.as_ref().is_some_and(|uid| self.creations.contains(uid)),
        };
        match object.owner_references.iter().flatten().find(|it| it.controller == Some(true)) {
            Some(it) if it.uid == self.uid => true,
            Some(it) => is_marked && self.kind.as_ref().is_some_and(|own| own.kind == it.kind),
            None => is_marked,
        }
    }

    pub fn may_delete(&self, kind: &Kind, object: &ObjectMeta) -> bool {
        self.created(object) && !is_kept(kind, annotation(object, POLICY_ANNOTATION))
    }

    /// The name of another release or module that has applied it.
    pub fn rival<'a>(&self, live: &'a Live) -> Option<&'a str> {
        let labels = live.object.labels();
        let is_applied =
            labels.contains_key(OWNED_LABEL) || labels.contains_key(MODULE_OWNED_LABEL);
        let applier =
            live.annotation(RELEASE_ANNOTATION).or(live.annotation(APPLIED_FOR_ANNOTATION));
        applier.filter(|name| is_applied && *name != self.name)
    }
}

/// Deleting these would take others' objects with them, or the chart asks to keep them.
pub fn is_kept(kind: &Kind, policy: Option<&str>) -> bool {
    kind.is("", "Namespace")
        || kind.is("apiextensions.k8s.io", "CustomResourceDefinition")
        || kind.is("sro.openshift.io", "SpecialResource")
        || policy == Some("keep")
}

pub fn policy_of(body: &serde_json::Value) -> Option<&str> {
    body["metadata"]["annotations"][POLICY_ANNOTATION].as_str()
}

fn annotation<'a>(object: &'a ObjectMeta, key: &str) -> Option<&'a str> {
    object.annotations.as_ref()?.get(key).map(String::as_str)
}
