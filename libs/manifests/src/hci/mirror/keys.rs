//! Finalizers, labels and annotations.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference};

pub const INFRASTRUCTURE_GROUP: &str = "infrastructure.cluster.x-k8s.io";
pub const CLUSTER_API_GROUP: &str = "cluster.x-k8s.io";

pub const CLUSTER_NAME_LABEL: &str = "cluster.x-k8s.io/cluster-name";
pub const CONTROL_PLANE_LABEL: &str = "cluster.x-k8s.io/control-plane";
pub const LOAD_BALANCER_LABEL: &str = "msft.microsoft/load-balancer";
pub const OS_VERSION_LABEL: &str = "msft.microsoft/os-version";
/// The contract calls it a label, and Cluster API reads an annotation.
pub const MANAGED_BY: &str = "cluster.x-k8s.io/managed-by";

pub const PAUSED_ANNOTATION: &str = "cluster.x-k8s.io/paused";
pub const PROVIDER_ANNOTATION: &str = "cluster-api-provider-azurestackhci";
pub const CORRELATION_ANNOTATION: &str = "management.azure.com/correlationId";
pub const ADOPT_ANNOTATION: &str = "rackwright.io/adopt";
pub const OWNER_ID_ANNOTATION: &str = "rackwright.io/owner-id";
pub const KUBECONF_ANNOTATION: &str = "rackwright.io/kubeconf";

pub fn finalizer(kind: &str) -> String {
    format!("{}.{INFRASTRUCTURE_GROUP}", kind.to_lowercase())
}

pub fn label<'a>(meta: &'a ObjectMeta, key: &str) -> Option<&'a str> {
    meta.labels.as_ref()?.get(key).map(String::as_str)
}

pub fn annotation<'a>(meta: &'a ObjectMeta, key: &str) -> Option<&'a str> {
    meta.annotations.as_ref()?.get(key).map(String::as_str)
}

pub fn owner<'a>(meta: &'a ObjectMeta, group: &str, kind: &str) -> Option<&'a OwnerReference> {
    let mut owners = meta.owner_references.iter().flatten();
    owners.find(|it| it.kind == kind && it.api_version.split('/').next() == Some(group))
}

/// The name of the Cluster that owns an object, or that it is labelled with.
pub fn cluster_name(meta: &ObjectMeta) -> Option<&str> {
    let owner = owner(meta, CLUSTER_API_GROUP, "Cluster");
    owner.map(|it| it.name.as_str()).or_else(|| label(meta, CLUSTER_NAME_LABEL))
}

/// The load balancer that a virtual machine is a replica of.
pub fn balancer_name(meta: &ObjectMeta) -> Option<&str> {
    let owner = || owner(meta, INFRASTRUCTURE_GROUP, "LoadBalancer").map(|it| it.name.as_str());
    label(meta, LOAD_BALANCER_LABEL).or_else(owner)
}
