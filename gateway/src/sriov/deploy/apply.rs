//! Carries out a plan, and sends nothing for an object that is as it was left.

use std::collections::HashMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{FieldsV1, ManagedFieldsEntry};
use kube::api::{DeleteParams, ListParams, ObjectMeta, Patch, PatchParams, Preconditions};
use serde_json::{Value, json};

use super::live::{Live, is_unchanged};
use super::object::{Kind, OWNER_LABEL, Object};
use super::plan::Plan;
use crate::error::{Error, Result, describe};
use crate::metrics::WRITES;
use crate::patch::FIELD_MANAGER;

/// Each object as it was last sent, and its metadata afterwards.
#[derive(Default)]
pub struct Applied(HashMap<(Kind, &'static str), (Object, ObjectMeta)>);

impl Applied {
    /// An object that fails holds up no other. Returns the first failure.
    pub async fn carry_out(&mut self, live: &Live, plan: Plan) -> Result<()> {
        let mut outcome = Ok(());
        for object in plan.apply {
            let (kind, name) = (object.kind, object.name);
            outcome =
                outcome.and(self.apply(live, object).await.map_err(|it| failure(kind, name, it)));
        }
        for (kind, name) in plan.remove {
            self.0.remove(&(kind, name));
            if let Some(metadata) = live.get(kind, name) {
                outcome = outcome.and(delete(live, kind, metadata).await);
            }
        }
        outcome
    }

    async fn apply(&mut self, live: &Live, object: Object) -> kube::Result<()> {
        let Object { kind, name, .. } = object;
        if let Some(existing) = live.get(kind, name) {
            let last = self.0.get(&(kind, name));
            if last.is_some_and(|(sent, left)| *sent == object && is_unchanged(left, &existing)) {
                return Ok(());
            }
            let is_ours = existing.labels.is_some_and(|labels| labels.contains_key(OWNER_LABEL));
            if kind == Kind::DaemonSet || (kind.is_webhook() && !is_ours) {
                take_over(live, kind, name, if is_ours { POD_SPEC } else { "" }).await?;
            }
        }
        count_write(kind, "apply");
        let params = PatchParams::apply(FIELD_MANAGER).force();
        let written = live.api(kind).patch(name, &params, &Patch::Apply(&object.body)).await?;
        live.saw(kind, written.metadata.clone());
        self.0.insert(
            (kind, name),
            (object, ObjectMeta { managed_fields: None, ..written.metadata }),
        );
        Ok(())
    }
}

/// Deletes what is in no namespace, and so is not collected with the config. An object without our
/// label stays: it may be that of another operator.
pub async fn sweep(live: &Live) -> Result<()> {
    let ours = ListParams::default().labels(&format!("{OWNER_LABEL}={}", live.namespace));
    for kind in Kind::ALL.into_iter().rev().filter(|kind| !kind.is_namespaced()) {
        for object in live.api(kind).list(&ours).await? {
            delete(live, kind, object.metadata).await?;
        }
    }
    Ok(())
}

async fn delete(live: &Live, kind: Kind, metadata: ObjectMeta) -> Result<()> {
    let name = metadata.name.clone().unwrap_or_default();
    let same = Preconditions { uid: metadata.uid.clone(), resource_version: None };
    count_write(kind, "delete");
    match live.api(kind).delete(&name, &DeleteParams::background().preconditions(same)).await {
        Ok(_) => {}
        Err(kube::Error::Api(status)) if status.code == 404 => {}
        Err(error) => return Err(failure(kind, &name, error)),
    }
    live.lost(kind, metadata);
    Ok(())
}

/// Leaves out the pods' annotations, which `kubectl rollout restart` sets.
const POD_SPEC: &str = "/f:spec/f:template/f:spec";

/// An apply removes only fields that its own manager set. So that it also removes what another
/// operator or an edit added, this makes ours the fields of each manager that has one under `part`.
async fn take_over(live: &Live, kind: Kind, name: &str, part: &str) -> kube::Result<()> {
    let metadata = live.api(kind).get(name).await?.metadata;
    let is_ours = |entry: &ManagedFieldsEntry| entry.manager.as_deref() == Some(FIELD_MANAGER);
    let (taken, mut managers): (Vec<_>, Vec<_>) =
        metadata.managed_fields.into_iter().flatten().partition(|entry| {
            let has_part = entry.fields_v1.as_ref().is_some_and(|it| it.0.pointer(part).is_some());
            entry.subresource.is_none() && (has_part || is_ours(entry))
        });
    if taken.iter().all(is_ours) {
        return Ok(());
    }
    let mut fields = json!({});
    taken.into_iter().filter_map(|entry| entry.fields_v1).for_each(|it| unite(&mut fields, it.0));
    managers.push(ManagedFieldsEntry {
        manager: Some(FIELD_MANAGER.into()),
        operation: Some("Apply".into()),
        api_version: Some(kind.resource().api_version),
        fields_type: Some("FieldsV1".into()),
        fields_v1: Some(FieldsV1(fields)),
        ..ManagedFieldsEntry::default()
    });
    let version = metadata.resource_version;
    let patch = json!({"metadata": {"resourceVersion": version, "managedFields": managers}});
    count_write(kind, "patch");
    live.api(kind).patch(name, &PatchParams::default(), &Patch::Merge(patch)).await.map(drop)
}

/// A set of fields is a tree of objects, in which "." stands for a node that has children too.
fn unite(set: &mut Value, other: Value) {
    let Value::Object(members) = other else { return };
    for (key, mut member) in members {
        let Some(known) = set.get_mut(&key) else {
            set[key] = member;
            continue;
        };
        if (*known == json!({})) != (member == json!({})) {
            member["."] = json!({});
        }
        unite(known, member);
    }
}

fn failure(kind: Kind, name: &str, error: kube::Error) -> Error {
    let cause = format!("cannot write the {kind:?} {name}: {}", describe(&error));
    match error.into() {
        Error::Stale => Error::Stale,
        Error::Refused(_) => Error::Refused(cause),
        Error::Failed(_) => Error::Failed(cause),
    }
}

fn count_write(kind: Kind, verb: &str) {
    WRITES.with_label_values(&[&kind.resource().kind, verb]).inc();
}
