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

/// Marks what was created for a release or module, and so may be deleted for it.
pub const CREATED_FOR_ANNOTATION: &str = "rackwright.io/created-for";
const RELEASE_ANNOTATION: &str = "meta.helm.sh/release-name";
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
pub struct Entry {
    /// Of what was applied.
    pub digest: String,
    /// Of what came of that. Any other means that somebody has edited the object.
    pub fingerprint: String,
    /// The other release that applies it, for which it is left.
    pub keeper: Option<String>,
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
    pub keeper: Option<String>,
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
}

impl Ledger {
    pub fn key(id: &ObjectId) -> String {
        format!("{}/{}/{}/{}", id.kind.group(), id.kind.kind, id.namespace, id.name)
    }

    pub fn note(&mut self, written: &[Written]) {
        for Written { key, digest, fingerprint, keeper } in written {
            let entry = self.entries.entry(key.clone()).or_default();
            if entry.digest != *digest {
                *entry = Entry { digest: digest.clone(), ..Entry::default() };
            }
            (entry.fingerprint, entry.keeper) = (fingerprint.clone(), keeper.clone());
        }
    }
}

impl Owner {
    /// The operator that ran before left only its controller reference. Another controller may have
    /// copied the annotation to what it made, as a Deployment's does.
    pub fn created(&self, object: &ObjectMeta) -> bool {
        let is_marked = annotation(object, CREATED_FOR_ANNOTATION) == Some(&self.id);
        match object.owner_references.iter().flatten().find(|it| it.controller == Some(true)) {
            Some(it) if it.uid == self.uid => true,
            Some(it) => is_marked && self.kind.as_ref().is_some_and(|own| own.kind == it.kind),
            None => is_marked,
        }
    }

    pub fn may_delete(&self, kind: &Kind, object: &ObjectMeta) -> bool {
        self.created(object) && !is_kept(kind, annotation(object, POLICY_ANNOTATION))
    }

    /// Whether it is applied for this owner, whoever created it.
    pub fn applies(&self, live: &Live) -> bool {
        live.annotation(RELEASE_ANNOTATION) == Some(&self.name)
    }

    /// The name of another release or module that has applied it.
    pub fn rival<'a>(&self, live: &'a Live) -> Option<&'a str> {
        let labels = live.object.labels();
        let is_applied =
            labels.contains_key(OWNED_LABEL) || labels.contains_key(MODULE_OWNED_LABEL);
        live.annotation(RELEASE_ANNOTATION).filter(|name| is_applied && *name != self.name)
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
