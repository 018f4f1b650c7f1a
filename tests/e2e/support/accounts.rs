//! The ServiceAccounts of `deploy/` in a cluster, with their rights and nothing more.

use std::fs;
use std::path::PathBuf;

use k8s_openapi::api::core::v1::ServiceAccount;
use kube::Api;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::manifests::{NAMESPACE, items, text};
use super::{Cluster, Manifests, Part};

/// For a process that is both the gateway and the maintenance service.
const JOINT: &str = "up";
const BOOTSTRAP: &str = "bootstrap";
const HOLDERS: [Part; 3] = [Part::Gateway, Part::Maintenance, Part::Chart];
const KINDS: [&str; 7] = [
    "Namespace",
    "ServiceAccount",
    "Role",
    "RoleBinding",
    "ClusterRole",
    "ClusterRoleBinding",
    // The gateway may only fill it in.
    "ValidatingWebhookConfiguration",
];

/// A kubeconfig for each.
pub struct Accounts(TempDir);

impl Accounts {
    pub(super) async fn install(cluster: &Cluster) -> Self {
        let manifests = Manifests::plain().await;
        let account = |part: Part| text(&manifests.pod(part.name())["serviceAccountName"]);
        let mut objects =
            Vec::from_iter(KINDS.iter().flat_map(|it| manifests.of_kind(it)).cloned());
        let joined = [Part::Gateway, Part::Maintenance].map(account);
        for binding in &mut objects {
            if items(&binding["subjects"]).any(|it| joined.contains(&text(&it["name"]))) {
                let joint =
                    json!({"kind": "ServiceAccount", "name": JOINT, "namespace": NAMESPACE});
                binding["subjects"].as_array_mut().unwrap().push(joint);
            }
        }
        let mut joint = manifests.get("ServiceAccount", joined[0]).clone();
        joint["metadata"]["name"] = JOINT.into();
        objects.push(joint);
        apply(cluster, objects).await;

        let accounts = Self(TempDir::new().unwrap());
        let api = Api::<ServiceAccount>::namespaced(cluster.client().await, NAMESPACE);
        let request = json!({"spec": {"audiences": [], "expirationSeconds": 24 * 60 * 60}});
        let holders = HOLDERS.map(|part| (part.name(), account(part)));
        let job = &manifests.get("Job", BOOTSTRAP)["spec"]["template"]["spec"];
        let others = [(JOINT, JOINT), (BOOTSTRAP, text(&job["serviceAccountName"]))];
        for (holder, account) in holders.into_iter().chain(others) {
            let issued: Value = api
                .create_subresource("token", account, &Default::default(), &request)
                .await
                .unwrap();
            let kubeconfig = cluster.kubeconfig_with(text(&issued["status"]["token"]), NAMESPACE);
            fs::write(accounts.0.path().join(holder), kubeconfig).unwrap();
        }
        accounts
    }

    /// With the account that the part's Deployment names, if it calls the API server at all.
    pub fn of(&self, part: Part) -> Option<PathBuf> {
        HOLDERS.contains(&part).then(|| self.0.path().join(part.name()))
    }

    /// With the rights of the gateway and of the maintenance service.
    pub fn joint(&self) -> PathBuf {
        self.0.path().join(JOINT)
    }

    /// With the account of the bootstrap Job.
    pub fn bootstrap(&self) -> PathBuf {
        self.0.path().join(BOOTSTRAP)
    }
}

impl Cluster {
    /// A new namespace where the accounts may do what they may in their own, so that the tests of
    /// one cluster each have a place for a Lease and Secrets.
    pub async fn own_namespace(&self) -> String {
        let (name, manifests) =
            (format!("test-{}", uuid::Uuid::new_v4().simple()), Manifests::plain().await);
        let roles = manifests.of_kind("Role").chain(manifests.of_kind("RoleBinding"));
        let copies = roles.filter(|it| it["metadata"]["namespace"] == NAMESPACE).map(|it| {
            let mut copy = it.clone();
            copy["metadata"]["namespace"] = name.as_str().into();
            copy
        });
        let namespace =
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
        apply(self, [namespace].into_iter().chain(copies).collect()).await;
        name
    }
}

async fn apply(cluster: &Cluster, objects: Vec<Value>) {
    let list = json!({"apiVersion": "v1", "kind": "List", "items": objects});
    let apply = cluster.kubectl("apply --server-side --validate=false -f -");
    apply.stdin(list.to_string()).succeeds().await;
}
