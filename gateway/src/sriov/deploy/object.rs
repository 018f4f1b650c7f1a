//! The kinds that are deployed, and objects of them as JSON.

use kube::core::{ApiResource, GroupVersionKind};
use serde_json::{Value, json};

/// Marks what Rackwright has deployed. Its value is the operator namespace.
pub const OWNER_LABEL: &str = "rackwright.io/sriov-namespace";
pub const RBAC: &str = "rbac.authorization.k8s.io";

/// In the order of creation: nothing needs an object of a later kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    ServiceAccount,
    ConfigMap,
    Secret,
    Role,
    RoleBinding,
    ClusterRole,
    ClusterRoleBinding,
    Service,
    DaemonSet,
    MutatingWebhookConfiguration,
    ValidatingWebhookConfiguration,
}

impl Kind {
    pub const ALL: [Self; 11] = [
        Self::ServiceAccount,
        Self::ConfigMap,
        Self::Secret,
        Self::Role,
        Self::RoleBinding,
        Self::ClusterRole,
        Self::ClusterRoleBinding,
        Self::Service,
        Self::DaemonSet,
        Self::MutatingWebhookConfiguration,
        Self::ValidatingWebhookConfiguration,
    ];

    pub fn is_webhook(self) -> bool {
        matches!(self, Self::MutatingWebhookConfiguration | Self::ValidatingWebhookConfiguration)
    }

    pub fn is_namespaced(self) -> bool {
        !self.is_webhook() && !matches!(self, Self::ClusterRole | Self::ClusterRoleBinding)
    }

    pub fn resource(self) -> ApiResource {
        let group = match self {
            Self::ServiceAccount | Self::ConfigMap | Self::Secret | Self::Service => "",
            Self::Role | Self::RoleBinding | Self::ClusterRole | Self::ClusterRoleBinding => RBAC,
            Self::DaemonSet => "apps",
            Self::MutatingWebhookConfiguration | Self::ValidatingWebhookConfiguration => {
                "admissionregistration.k8s.io"
            }
        };
        ApiResource::from_gvk(&GroupVersionKind::gvk(group, "v1", &format!("{self:?}")))
    }
}

/// It has no `Debug`, because it may be a Secret.
#[derive(Clone, PartialEq)]
pub struct Object {
    pub kind: Kind,
    pub name: &'static str,
    pub body: Value,
}

impl Object {
    pub fn new(kind: Kind, name: &'static str, mut body: Value) -> Self {
        let resource = kind.resource();
        body["apiVersion"] = json!(resource.api_version);
        body["kind"] = json!(resource.kind);
        body["metadata"]["name"] = json!(name);
        Self { kind, name, body }
    }
}
