//! Objects of any kind, as JSON.

use kube::api::{ApiResource, DeleteParams, DynamicObject, GroupVersionKind, Patch};
use kube::{Api, Client};
use serde_json::{Value, json};

use crate::support::eventually;

pub const HOME: &str = "sriov-network-operator";
pub const NETWORK_KINDS: [&str; 3] = ["OVSNetwork", "SriovIBNetwork", "SriovNetwork"];
pub const ATTACHMENT: &str = "NetworkAttachmentDefinition";
pub const POLICY: &str = "SriovNetworkNodePolicy";
pub const STATE: &str = "SriovNetworkNodeState";

#[derive(Clone)]
pub struct Objects(pub Client);

impl Objects {
    /// With no namespace, of all namespaces.
    pub fn api(&self, kind: &str, namespace: Option<&str>) -> Api<DynamicObject> {
        match namespace {
            Some(namespace) => Api::namespaced_with(self.0.clone(), namespace, &resource(kind)),
            None => Api::all_with(self.0.clone(), &resource(kind)),
        }
    }

    fn address<'a>(&self, object: &'a Value) -> (Api<DynamicObject>, &'a str) {
        let metadata = &object["metadata"];
        let api = self.api(object["kind"].as_str().unwrap(), metadata["namespace"].as_str());
        (api, metadata["name"].as_str().unwrap())
    }

    /// By namespace and name.
    pub async fn list(&self, kind: &str, namespace: Option<&str>) -> Vec<Value> {
        let mut items = self.api(kind, namespace).list(&Default::default()).await.unwrap().items;
        items.sort_by_key(|it| (it.metadata.namespace.clone(), it.metadata.name.clone()));
        let with_kind = |item: DynamicObject| {
            let mut object = json!(item);
            object["kind"] = kind.into();
            object
        };
        items.into_iter().map(with_kind).collect()
    }

    /// From the operator namespace.
    pub async fn get(&self, kind: &str, name: &str) -> Option<Value> {
        self.api(kind, Some(HOME)).get_opt(name).await.unwrap().map(|it| json!(it))
    }

    /// Its status is written afterwards.
    pub async fn create(&self, object: &Value) {
        let (api, name) = self.address(object);
        let mut whole = object.clone();
        whole["apiVersion"] = resource(object["kind"].as_str().unwrap()).api_version.into();
        let whole = serde_json::from_value(whole).unwrap();
        eventually(&format!("{name} to be admitted"), async || {
            match api.create(&Default::default(), &whole).await {
                // Admission goes by caches, which may lack a new namespace or service account.
                Err(kube::Error::Api(status)) if status.code == 403 => None,
                reply => Some(reply.unwrap()),
            }
        })
        .await;
        if let Some(status) = object.get("status") {
            let patch = Patch::Merge(json!({"status": status}));
            api.patch_status(name, &Default::default(), &patch).await.unwrap();
        }
    }

    pub async fn patch(&self, object: &Value) {
        let (api, name) = self.address(object);
        api.patch(name, &Default::default(), &Patch::Merge(object)).await.unwrap();
    }

    pub async fn delete(&self, object: &Value) {
        let (api, name) = self.address(object);
        api.delete(name, &DeleteParams::default().grace_period(0)).await.unwrap();
    }

    /// Deletes a listed object, whatever its finalizers.
    pub async fn purge(&self, object: &Value) {
        let (api, name) = self.address(object);
        if object["metadata"].get("finalizers").is_some() {
            let patch = Patch::Merge(json!({"metadata": {"finalizers": null}}));
            api.patch(name, &Default::default(), &patch).await.unwrap();
        }
        if object["metadata"].get("deletionTimestamp").is_none() {
            self.delete(object).await;
        }
    }

    /// Does what the namespace controller would, for a namespace that has been emptied.
    pub async fn purge_namespace(&self, name: &str) {
        let namespaces = self.api("Namespace", None);
        namespaces.delete(name, &Default::default()).await.unwrap();
        let mut namespace = namespaces.get(name).await.unwrap();
        namespace.data["spec"] = json!({});
        let request = http::Request::put(format!("/api/v1/namespaces/{name}/finalize"));
        let request = request.header("content-type", "application/json");
        self.0
            .request_text(request.body(serde_json::to_vec(&namespace).unwrap()).unwrap())
            .await
            .unwrap();
    }
}

/// An object of the operator namespace.
pub fn at_home(kind: &str, name: &str, spec: Value) -> Value {
    json!({"kind": kind, "metadata": {"name": name, "namespace": HOME}, "spec": spec})
}

pub fn namespace(name: &str) -> Value {
    json!({"kind": "Namespace", "metadata": {"name": name}})
}

fn resource(kind: &str) -> ApiResource {
    let group = match kind {
        ATTACHMENT => "k8s.cni.cncf.io",
        "DaemonSet" => "apps",
        "Lease" => "coordination.k8s.io",
        "PodDisruptionBudget" => "policy",
        _ if kind.starts_with("Sriov") || kind.starts_with("OVS") => "sriovnetwork.openshift.io",
        _ if kind.contains("Role") => "rbac.authorization.k8s.io",
        _ if kind.contains("Webhook") => "admissionregistration.k8s.io",
        _ => "",
    };
    let mut resource = ApiResource::from_gvk(&GroupVersionKind::gvk(group, "v1", kind));
    if kind == ATTACHMENT {
        resource.plural = "network-attachment-definitions".into();
    }
    resource
}
