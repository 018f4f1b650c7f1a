//! Objects as JSON, named like `ConfigMap NAMESPACE/NAME` or `Node NAME`.

use std::pin::pin;

use futures::{Stream, StreamExt, future};
use kube::api::{ApiResource, DeleteParams, DynamicObject, GroupVersionKind, Patch};
use kube::core::{GroupVersion, TypeMeta};
use kube::runtime::watcher::Event;
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, Client};
use serde_json::{Value, json};
use tokio::time::timeout;

use super::DEADLINE;
use super::manifests::NAMESPACE;

const VERSIONS: &[(&str, &[&str])] = &[
    ("apps/v1", &["DaemonSet", "Deployment", "ReplicaSet"]),
    ("batch/v1", &["Job"]),
    ("rbac.authorization.k8s.io/v1", &["Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding"]),
    ("storage.k8s.io/v1", &["CSIDriver"]),
    ("apiextensions.k8s.io/v1", &["CustomResourceDefinition"]),
    ("flowcontrol.apiserver.k8s.io/v1", &["FlowSchema"]),
    ("rackwright.io/v1alpha1", &["MaintenancePolicy", "Rollout"]),
    ("sro.openshift.io/v1beta1", &["SpecialResource", "SpecialResourceModule"]),
    ("sro.openshift.io/v1beta1", &["PreflightValidation"]),
    ("build.openshift.io/v1", &["BuildConfig", "Build"]),
    ("image.openshift.io/v1", &["ImageStream"]),
    ("config.openshift.io/v1", &["ClusterVersion", "Proxy"]),
    ("cert-manager.io/v1", &["Issuer", "Certificate"]),
    ("cluster.open-cluster-management.io/v1", &["ManagedCluster"]),
    ("policy.open-cluster-management.io/v1", &["Policy", "PlacementBinding"]),
    ("apps.open-cluster-management.io/v1", &["PlacementRule"]),
];

/// A kind that is not listed above comes with its version, as in `cluster.x-k8s.io/v1beta2/Machine`.
pub fn resource(kind: &str) -> ApiResource {
    let listed = VERSIONS.iter().find(|(_, kinds)| kinds.contains(&kind));
    let (version, kind) = kind.rsplit_once('/').unwrap_or((listed.map_or("v1", |it| it.0), kind));
    let GroupVersion { group, version } = version.parse().unwrap();
    let kind = GroupVersionKind::gvk(&group, &version, kind);
    match &*kind.kind {
        "HardwareData" | "HostFirmwareSettings" | "HostFirmwareComponents" => {
            ApiResource::from_gvk_with_plural(&kind, &kind.kind.to_lowercase())
        }
        _ => ApiResource::from_gvk(&kind),
    }
}

/// The object's place in the one history of the cluster.
pub fn revision(object: &Value) -> u64 {
    object["metadata"]["resourceVersion"].as_str().unwrap().parse().unwrap()
}

pub fn name_of(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap()
}

/// Its kind, namespace and name, of which the last two may be empty.
fn parse(what: &str) -> (&str, &str, &str) {
    let (kind, path) = what.split_once(' ').unwrap_or((what, ""));
    let (namespace, name) = path.split_once('/').unwrap_or(("", path));
    (kind, namespace, name)
}

/// The items of a list come without their kind.
fn typed(kind: &ApiResource, mut object: DynamicObject) -> Value {
    object.types =
        Some(TypeMeta { api_version: kind.api_version.clone(), kind: kind.kind.clone() });
    json!(object)
}

#[derive(Clone)]
pub struct Objects(pub Client);

impl Objects {
    fn api<'a>(&self, what: &'a str) -> (Api<DynamicObject>, &'a str) {
        let (client, (kind, namespace, name)) = (self.0.clone(), parse(what));
        match namespace {
            "" => (Api::all_with(client, &resource(kind)), name),
            _ => (Api::namespaced_with(client, namespace, &resource(kind)), name),
        }
    }

    pub async fn find(&self, what: &str) -> Option<Value> {
        let (api, name) = self.api(what);
        api.get_opt(name).await.unwrap().map(|object| json!(object))
    }

    pub async fn get(&self, what: &str) -> Value {
        self.find(what).await.unwrap_or_else(|| panic!("there is no {what}"))
    }

    pub async fn lacks(&self, what: &str) {
        assert_eq!(self.find(what).await, None, "{what}");
    }

    /// Takes `KIND` or `KIND NAMESPACE/`.
    pub async fn list(&self, what: &str) -> Vec<Value> {
        let list = self.api(what).0.list(&Default::default()).await.unwrap();
        list.into_iter().map(|object| typed(&resource(parse(what).0), object)).collect()
    }

    pub async fn create(&self, what: &str, mut body: Value) -> Value {
        let ((api, name), kind) = (self.api(what), resource(parse(what).0));
        (body["apiVersion"], body["kind"]) = (kind.api_version.into(), kind.kind.into());
        body["metadata"]["name"] = name.into();
        let created = api.create(&Default::default(), &serde_json::from_value(body).unwrap()).await;
        json!(created.unwrap_or_else(|error| panic!("{what}: {error}")))
    }

    pub async fn patch(&self, what: &str, patch: Value) -> Value {
        let (api, name) = self.api(what);
        json!(api.patch(name, &Default::default(), &Patch::Merge(patch)).await.unwrap())
    }

    pub async fn set_status(&self, what: &str, status: Value) -> Value {
        let ((api, name), patch) = (self.api(what), Patch::Merge(json!({"status": status})));
        json!(api.patch_status(name, &Default::default(), &patch).await.unwrap())
    }

    pub async fn delete(&self, what: &str) {
        let (api, name) = self.api(what);
        api.delete(name, &DeleteParams::background()).await.unwrap();
    }

    /// Each state of the objects that `what` lists, and whether it is their last.
    pub fn changes(&self, what: &str) -> impl Stream<Item = (Value, bool)> + Send + use<> {
        let events = watcher(self.api(what).0, Default::default()).default_backoff();
        let kind = resource(parse(what).0);
        events.filter_map(move |event| {
            future::ready(match event {
                Ok(Event::Apply(it) | Event::InitApply(it)) => Some((typed(&kind, it), false)),
                Ok(Event::Delete(it)) => Some((typed(&kind, it), true)),
                Ok(Event::Init | Event::InitDone) | Err(_) => None,
            })
        })
    }

    /// An object that does not exist is null.
    pub async fn until(&self, what: &str, wish: &str, is_met: impl Fn(&Value) -> bool) -> Value {
        let ((api, name), mut last) = (self.api(what), Value::Null);
        let mut states = pin!(watcher::watch_object(api, name).default_backoff());
        let watching = async {
            while let Some(state) = states.next().await {
                let Ok(state) = state else { continue };
                last = json!(state.map(|it| typed(&resource(parse(what).0), it)));
                if is_met(&last) {
                    break;
                }
            }
        };
        if timeout(DEADLINE, watching).await.is_err() {
            let status = &last["status"];
            panic!("timed out waiting for {what}: {wish}; its status is {status}");
        }
        last
    }

    pub async fn appears(&self, what: &str) -> Value {
        self.until(what, "it exists", |object| !object.is_null()).await
    }

    pub async fn goes(&self, what: &str) {
        self.until(what, "it is gone", Value::is_null).await;
    }

    pub async fn until_field(&self, what: &str, pointer: &str, value: impl Into<Value>) -> Value {
        let value = value.into();
        let wish = format!("{pointer} is {value}");
        self.until(what, &wish, |it| it.pointer(pointer).unwrap_or(&Value::Null) == &value).await
    }

    /// The product's requests to change something, whether or not they did. Leases aside.
    pub async fn writes(&self) -> u64 {
        let request = http::Request::get("/metrics").body(Vec::new()).unwrap();
        let metrics = self.0.request_text(request).await.unwrap();
        let counter = "apiserver_flowcontrol_dispatched_requests_total{flow_schema=\"writes\"";
        let line = metrics.lines().find(|line| line.starts_with(counter)).unwrap();
        line.rsplit_once(' ').unwrap().1.parse().unwrap()
    }

    /// The API server counts requests by flow schema, so the product's writes get their own.
    pub async fn count_writes(&self) {
        // A gateway makes these in its own time, whatever a test is doing.
        let housekeeping =
            ["leases", "customresourcedefinitions", "validatingwebhookconfigurations"];
        for (name, precedence, resources) in
            [("housekeeping", 10, &housekeeping[..]), ("writes", 11, &["*"])]
        {
            let rule = json!({
                "verbs": ["create", "update", "patch", "delete", "deletecollection"],
                "apiGroups": ["*"], "resources": resources, "namespaces": ["*"],
                "clusterScope": true,
            });
            let accounts = json!({"namespace": NAMESPACE, "name": "*"});
            let user = json!({"kind": "ServiceAccount", "serviceAccount": accounts});
            let spec = json!({
                "matchingPrecedence": precedence,
                "priorityLevelConfiguration": {"name": "workload-high"},
                "rules": [{"subjects": [user], "resourceRules": [rule]}],
            });
            self.create(&format!("FlowSchema {name}"), json!({"spec": spec})).await;
        }
    }
}
