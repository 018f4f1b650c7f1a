//! The requests that change the cluster.

use std::collections::BTreeMap;

use anyhow::Result;
use k8s_openapi::api::core::v1::{Namespace, Pod};
use k8s_openapi::api::rbac::v1::{RoleBinding, Subject};
use kube::api::{
    DeleteParams, DynamicObject, ListParams, LogParams, ObjectMeta, Patch, PatchParams, PostParams,
    Preconditions,
};
use kube::discovery::{Discovery, verbs};
use kube::{Api, Client, ResourceExt};
use rackwright_cluster::{Doing, if_found};
use serde_json::{Value, json};

use super::ledger::{
    APPLIED_FOR_ANNOTATION, CREATED_FOR_ANNOTATION, RELEASE_ANNOTATION, is_kept, policy_of,
};
use super::unknown::apply_known_fields;
use super::{Ledger, Leftover, Owner, Written};
use crate::State;
use crate::cluster::{Feed, LABELLED_ANNOTATION, Live, NodeSight, PodSight, text};
use crate::desired::{HASH_ANNOTATION, KERNEL_LABEL, Kind, OWNED_LABEL, ObjectId, Wanted};

pub const FIELD_MANAGER: &str = "rackwright-chart";
/// Its own, so that a chart may apply the namespace too.
const NAMESPACE_MANAGER: &str = "rackwright-chart-namespace";
const IMAGE_PULLERS: &str = "system:image-pullers";
const LOG_TAIL_BYTES: usize = 100;
/// That of an empty etcd. An apply that names it creates an object, and conflicts with any that exists.
const VERSION_OF_NO_OBJECT: &str = "1";

pub struct Writer<'a> {
    pub client: &'a Client,
    pub owner: &'a Owner,
    pub state: &'a State,
}

impl Writer<'_> {
    /// Returns nothing if the object had to be deleted first.
    pub async fn apply(&self, wanted: &Wanted, feed: &Feed<Live>) -> Result<Option<Written>> {
        let ObjectId { kind, namespace, name } = &wanted.id;
        let api = feed.api(self.client, namespace);
        let written = |object: DynamicObject, caveat| {
            let fingerprint = Live::from(object.clone()).fingerprint;
            let created = object.uid().filter(|_| self.owner.created(&object.metadata));
            feed.saw(object);
            let (key, digest) = (Ledger::key(&wanted.id), wanted.digest.clone());
            Ok(Some(Written { key, digest, fingerprint, caveat, created }))
        };
        let has_its_form =
            |it: &DynamicObject| it.annotations().get(HASH_ANNOTATION) == Some(&wanted.digest);
        // Only a live read tells whose it is: an object of somebody else's lacks the watched label.
        let existing = api.get_opt(name).await.doing("read it")?;
        if let Some(existing) = &existing
            && let Some(rival) = self.owner.rival(&existing.clone().into())
            && self.state.has_subject(rival)
        {
            let caveat =
                (!has_its_form(existing)).then(|| format!("is left as {rival} applies it"));
            return written(existing.clone(), caveat);
        }
        let is_kept = is_kept(kind, policy_of(&wanted.body));
        if let Some(existing) = existing.as_ref().filter(|_| is_kept) {
            self.disown(&api, existing).await?;
        }
        let is_ours =
            !is_kept && existing.as_ref().is_none_or(|it| self.owner.created(&it.metadata));
        let mut body = self.body(wanted, is_ours, feed.is_namespaced());
        // Or our mark would go onto an object that somebody has made since the read.
        match &existing {
            _ if !is_ours => {}
            Some(existing) => body["metadata"]["uid"] = json!(existing.uid()),
            None => body["metadata"]["resourceVersion"] = json!(VERSION_OF_NO_OBJECT),
        }
        let params = PatchParams::apply(FIELD_MANAGER).force();
        let refusal = match apply_known_fields(&api, name, &params, &mut body).await {
            Ok((object, caveat)) => return written(object, caveat),
            Err(refusal) => refusal,
        };
        let code = if let kube::Error::Api(status) = &refusal { status.code } else { 0 };
        match existing {
            None if code == 404 => self.prepare_namespace().await?,
            Some(existing)
                if code == 422 && is_ours && self.is_replaceable(kind, &body, &api).await =>
            {
                // What differs was then put there on admission, as it would be in a new one.
                if has_its_form(&existing) {
                    return written(existing, None);
                }
                return delete(&api, &existing.metadata).await.doing("replace it").map(|()| None);
            }
            _ => {}
        }
        Err(refusal).doing("apply it")
    }

    /// An apply would leave the reference that the operator before us wrote.
    async fn disown(&self, api: &Api<DynamicObject>, object: &DynamicObject) -> Result<()> {
        let (own, others): (Vec<_>, Vec<_>) =
            object.owner_references().iter().partition(|it| it.uid == self.owner.uid);
        if !own.is_empty() {
            let version = object.resource_version();
            let patch =
                json!({"metadata": {"resourceVersion": version, "ownerReferences": others}});
            let (name, params) = (object.name_any(), PatchParams::default());
            api.patch(&name, &params, &Patch::Merge(patch)).await.doing("take its owner off")?;
        }
        Ok(())
    }

    fn body(&self, wanted: &Wanted, is_ours: bool, is_namespaced: bool) -> Value {
        let Owner { name, uid, kind, .. } = self.owner;
        let mut body = wanted.body.clone();
        let metadata = &mut body["metadata"];
        if !is_namespaced {
            metadata.as_object_mut().and_then(|it| it.remove("namespace"));
        }
        if is_ours {
            let mark = self.owner.mark(text(&metadata["namespace"]), &wanted.id.name);
            metadata["annotations"][CREATED_FOR_ANNOTATION] = json!(mark);
        }
        if metadata["annotations"].get(RELEASE_ANNOTATION).is_none() {
            metadata["annotations"][APPLIED_FOR_ANNOTATION] = json!(name);
        }
        if let Some(kind) = kind.as_ref().filter(|_| is_ours) {
            metadata["ownerReferences"] = json!([{
                "apiVersion": kind.api_version, "kind": kind.kind, "name": name, "uid": uid,
                "controller": true, "blockOwnerDeletion": true,
            }]);
        }
        body
    }

    /// Whether a Pod or Job was refused only because it cannot be changed in place. The API server
    /// validates a new object before it finds that the name is taken.
    async fn is_replaceable(&self, kind: &Kind, body: &Value, api: &Api<DynamicObject>) -> bool {
        let object = serde_json::from_value(body.clone());
        let (true, Ok(object)) = (kind.is("", "Pod") || kind.is("batch", "Job"), object) else {
            return false;
        };
        let trial = api.create(&PostParams { dry_run: true, field_manager: None }, &object).await;
        matches!(trial, Err(kube::Error::Api(status)) if status.code == 409)
    }

    /// The watch may be behind, so only a live read tells whether it is still ours. If it is not, or
    /// is gone, the watch will show that too.
    pub async fn delete(&self, Leftover { kind, live, feed }: &Leftover) -> Result<()> {
        let (object, name) = (&live.object, live.object.name_any());
        let api = feed.api(self.client, &object.namespace().unwrap_or_default());
        let action = format!("delete {} {name}", kind.kind);
        let found = api.get_metadata_opt(&name).await.doing(&action)?.map(|it| it.metadata);
        let found = found.filter(|it| it.uid == object.metadata.uid);
        let Some(found) = found.filter(|it| self.owner.may_delete(kind, it)) else { return Ok(()) };
        delete(&api, &found).await.doing(&action)?;
        tracing::info!(owner = self.owner.id, kind = kind.kind, name, "pruned");
        feed.lost(object);
        Ok(())
    }

    /// Asks the cluster for every kind, since the ledger may not know them all.
    pub async fn sweep(&self) -> Result<()> {
        let discovery = Discovery::new(self.client.clone()).run_aggregated().await;
        let discovery = discovery.doing("list the cluster's kinds")?;
        let labelled = ListParams::default().labels(&format!("{}=true", self.owner.label));
        for (resource, abilities) in
            discovery.groups_alphabetical().iter().flat_map(|it| it.resources_by_stability())
        {
            if ![verbs::LIST, verbs::DELETE].iter().all(|it| abilities.supports_operation(it)) {
                continue;
            }
            let kind = Kind::new(&resource.api_version, &resource.kind);
            let all = Api::<DynamicObject>::all_with(self.client.clone(), &resource);
            let found = if_found(all.list_metadata(&labelled).await);
            let found = found.doing(&format!("list {} objects", kind.kind))?.into_iter().flatten();
            for object in found.filter(|it| self.owner.may_delete(&kind, &it.metadata)) {
                let api = object.namespace().map_or_else(
                    || all.clone(),
                    |it| Api::namespaced_with(self.client.clone(), &it, &resource),
                );
                let action = format!("delete {} {}", kind.kind, object.name_any());
                delete(&api, &object.metadata).await.doing(&action)?;
            }
        }
        Ok(())
    }

    /// Writes only what is missing.
    pub async fn prepare_namespace(&self) -> Result<()> {
        let name = &self.owner.namespace;
        let action = format!("prepare the namespace {name}");
        let namespaces = Api::<Namespace>::all(self.client.clone());
        let existing = namespaces.get_metadata_opt(name).await.doing(&action)?;
        if !existing.is_some_and(|it| it.labels().contains_key(OWNED_LABEL)) {
            let annotations = json!({
                "specialresource.openshift.io/wait": "true",
                "openshift.io/cluster-monitoring": "true",
            });
            let metadata =
                json!({"name": name, "labels": {OWNED_LABEL: "true"}, "annotations": annotations});
            let body = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata});
            let params = PatchParams::apply(NAMESPACE_MANAGER).force();
            namespaces.patch(name, &params, &Patch::Apply(body)).await.doing(&action)?;
        }

        let bindings = Api::<RoleBinding>::namespaced(self.client.clone(), name);
        let Some(mut pullers) = bindings.get_opt(IMAGE_PULLERS).await.doing(&action)? else {
            return Ok(());
        };
        let subjects = pullers.subjects.get_or_insert_default();
        if subjects.iter().all(|it| it.namespace.as_ref() != Some(name)) {
            let (kind, namespace) = ("ServiceAccount".into(), Some(name.clone()));
            subjects.push(Subject { kind, name: "builder".into(), namespace, api_group: None });
            bindings
                .replace(IMAGE_PULLERS, &PostParams::default(), &pullers)
                .await
                .doing(&action)?;
        }
        Ok(())
    }

    pub async fn label(
        &self,
        node: &str,
        labels: &BTreeMap<String, Value>,
        feed: &Feed<NodeSight>,
    ) -> Result<()> {
        let mut patch = json!({"metadata": {"labels": labels}});
        if labels.contains_key(KERNEL_LABEL) {
            patch["metadata"]["annotations"][LABELLED_ANNOTATION] = json!("true");
        }
        let params =
            PatchParams { field_manager: Some(FIELD_MANAGER.into()), ..Default::default() };
        let patched = feed.api(self.client, "").patch(node, &params, &Patch::Merge(patch)).await;
        let patched = if_found(patched).doing(&format!("label the node {node}"))?;
        patched.into_iter().for_each(|node| feed.saw(node));
        Ok(())
    }

    pub async fn log_tail(&self, pod: &PodSight) -> Result<String> {
        let params = LogParams {
            container: Some(pod.first_container.clone()),
            // Each line has a byte at least.
            tail_lines: Some(LOG_TAIL_BYTES as i64),
            ..LogParams::default()
        };
        let log = Api::<Pod>::namespaced(self.client.clone(), &pod.namespace)
            .logs(&pod.name, &params)
            .await;
        let mut log = log.doing(&format!("read the log of its pod {}", pod.name))?;
        Ok(log.split_off(log.floor_char_boundary(log.len().saturating_sub(LOG_TAIL_BYTES))))
    }
}

/// Deletes the object only as it was read. Any edit since may have made it somebody else's.
async fn delete(api: &Api<DynamicObject>, object: &ObjectMeta) -> kube::Result<()> {
    let (uid, resource_version) = (object.uid.clone(), object.resource_version.clone());
    let params = DeleteParams::background().preconditions(Preconditions { uid, resource_version });
    if_found(api.delete(object.name.as_deref().unwrap_or_default(), &params).await).map(drop)
}
