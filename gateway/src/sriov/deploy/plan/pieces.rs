//! What the deployed parts have in common.

use serde_json::{Value, json};

use super::{Inputs, Kind, Object};
use crate::sriov::deploy::object::RBAC;

/// Its pods are labelled `app=NAME`.
pub fn daemon_set(name: &'static str, inputs: &Inputs, mut pod: Value) -> Object {
    let secrets = inputs.options.image_pull_secrets.iter().filter(|name| !name.is_empty());
    let secrets: Vec<_> = secrets.map(|name| json!({"name": name})).collect();
    if !secrets.is_empty() {
        pod["imagePullSecrets"] = json!(secrets);
    }
    pod["enableServiceLinks"] = json!(false);
    let labels = json!({"app": name});
    let spec = json!({
        "selector": {"matchLabels": labels},
        // One node at a time would take days in a large cluster.
        "updateStrategy": {"type": "RollingUpdate", "rollingUpdate": {"maxUnavailable": "33%"}},
        "template": {"metadata": {"labels": labels}, "spec": pod},
    });
    Object::new(Kind::DaemonSet, name, json!({"metadata": {"labels": labels}, "spec": spec}))
}

pub fn account(name: &'static str) -> Object {
    Object::new(Kind::ServiceAccount, name, json!({}))
}

pub struct Grant {
    pub account: &'static str,
    pub role: &'static str,
    pub binding: &'static str,
}

impl Grant {
    /// OpenShift admits privileged pods only with this right. Elsewhere it means nothing.
    pub fn privileged_pods(&self, inputs: &Inputs) -> [Object; 2] {
        let rules = json!([{
            "apiGroups": ["security.openshift.io"],
            "resources": ["securitycontextconstraints"],
            "resourceNames": ["privileged"],
            "verbs": ["use"],
        }]);
        self.objects(Kind::Role, Kind::RoleBinding, inputs, rules)
    }

    /// Kubernetes lets the gateway grant only rights that it has, so deploy/ lists them too.
    pub fn cluster_wide(&self, inputs: &Inputs, rules: Value) -> [Object; 2] {
        self.objects(Kind::ClusterRole, Kind::ClusterRoleBinding, inputs, rules)
    }

    fn objects(&self, role: Kind, binding: Kind, inputs: &Inputs, rules: Value) -> [Object; 2] {
        let namespace = &inputs.settings.namespace;
        let bound = json!({
            "roleRef": {"apiGroup": RBAC, "kind": role.resource().kind, "name": self.role},
            "subjects": [{"kind": "ServiceAccount", "name": self.account, "namespace": namespace}],
        });
        [
            Object::new(role, self.role, json!({"rules": rules})),
            Object::new(binding, self.binding, bound),
        ]
    }
}

/// The volumes of a pod, and their mounts in one container.
#[derive(Default)]
pub struct Volumes {
    pub volumes: Vec<Value>,
    pub mounts: Vec<Value>,
}

impl Volumes {
    pub fn writable(&mut self, name: &str, at: &str, source: Value) -> &mut Self {
        self.add(name, source, json!({"name": name, "mountPath": at}))
    }

    pub fn read_only(&mut self, name: &str, at: &str, source: Value) -> &mut Self {
        self.add(name, source, json!({"name": name, "mountPath": at, "readOnly": true}))
    }

    pub fn add(&mut self, name: &str, mut source: Value, mount: Value) -> &mut Self {
        source["name"] = json!(name);
        self.volumes.push(source);
        self.mounts.push(mount);
        self
    }
}

pub fn host_path(path: &str, type_: &str) -> Value {
    json!({"hostPath": {"path": path, "type": type_}})
}

/// A variable that holds a field of the pod.
pub fn variable(name: &str, field: &str) -> Value {
    json!({"name": name, "valueFrom": {"fieldRef": {"fieldPath": field}}})
}

pub fn requests(cpu: &str, memory: &str) -> Value {
    json!({"requests": {"cpu": cpu, "memory": memory}})
}

/// A node must meet every expression of one of the terms.
pub fn node_affinity(terms: impl IntoIterator<Item = Vec<Value>>) -> Value {
    let terms: Vec<_> = terms.into_iter().map(|all| json!({"matchExpressions": all})).collect();
    let required = json!({"nodeSelectorTerms": terms});
    json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}})
}
