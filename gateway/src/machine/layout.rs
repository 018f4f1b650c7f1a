//! Which of the kinds are installed, and in which version.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::core::{ApiResource, GroupVersionKind};
use rackwright_manifests::hci::mirror::{CLUSTER_API_GROUP, INFRASTRUCTURE_GROUP, Version};
use rackwright_store::Key;

use crate::cache::{Cache, CrdMetadata};
use crate::cluster::Cluster;
use crate::error::Result;

/// The groups and kinds that the gateway has a use for.
pub const KINDS: [(&str, &str); 7] = [
    (CLUSTER_API_GROUP, "Cluster"),
    (CLUSTER_API_GROUP, "Machine"),
    (INFRASTRUCTURE_GROUP, "AzureStackHCICluster"),
    (INFRASTRUCTURE_GROUP, "AzureStackHCIMachine"),
    (INFRASTRUCTURE_GROUP, "AzureStackHCIVirtualMachine"),
    (INFRASTRUCTURE_GROUP, "AzureStackHCILoadBalancer"),
    (INFRASTRUCTURE_GROUP, "LoadBalancer"),
];

/// What tells one state of a CRD from the next.
#[derive(PartialEq)]
pub struct Edition {
    uid: Option<String>,
    generation: Option<i64>,
    is_going: bool,
}

/// In the order of [`KINDS`].
pub type Installed = [Option<Edition>; KINDS.len()];

pub fn installed(crds: &Cache<CrdMetadata>) -> Installed {
    KINDS.map(|(group, kind)| {
        let meta = &crds.get(&Key::new("", &crd_name(group, kind)))?.metadata;
        let is_going = meta.deletion_timestamp.is_some();
        Some(Edition { uid: meta.uid.clone(), generation: meta.generation, is_going })
    })
}

pub fn crd_name(group: &str, kind: &str) -> String {
    format!("{}s.{group}", kind.to_lowercase())
}

#[derive(Default)]
pub struct Layout {
    pub core_clusters: Option<ApiResource>,
    pub core_machines: Option<ApiResource>,
    pub clusters: Option<ApiResource>,
    pub machines: Option<ApiResource>,
    pub vms: Option<ApiResource>,
    pub balancers: Option<ApiResource>,
}

impl Layout {
    pub async fn discover(cluster: &Cluster, installed: &Installed) -> Result<Self> {
        let mut present = KINDS.iter().zip(installed).filter(|(_, edition)| edition.is_some());
        // Cluster API may be there for another provider.
        if !present.any(|((group, _), _)| *group == INFRASTRUCTURE_GROUP) {
            return Ok(Self::default());
        }
        let mut found = KINDS.map(|_| None);
        for ((group, kind), resource) in KINDS.iter().zip(&mut found) {
            let crds = cluster.within::<CustomResourceDefinition>("");
            *resource = crds.get_opt(&crd_name(group, kind)).await?.as_ref().and_then(served);
        }
        let [core_clusters, core_machines, clusters, machines, vms, newer, older] = found;
        let is_old = clusters.as_ref().map_or(newer.is_none(), |it| it.version == "v1alpha3");
        let balancers = if is_old { older } else { newer };
        Ok(Self { core_clusters, core_machines, clusters, machines, vms, balancers })
    }
}

/// The stored version if possible, since that needs no conversion webhook.
fn served(crd: &CustomResourceDefinition) -> Option<ApiResource> {
    let (group, names) = (&crd.spec.group, &crd.spec.names);
    let is_known = |name: &str| group == CLUSTER_API_GROUP || Version::named(name).is_some();
    let usable = crd.spec.versions.iter().filter(|it| it.served && is_known(&it.name));
    let Some(version) = usable.max_by_key(|it| it.storage) else {
        tracing::warn!("{} objects are left alone: none of their versions is known", names.kind);
        return None;
    };
    let kind = GroupVersionKind::gvk(group, &version.name, &names.kind);
    Some(ApiResource::from_gvk_with_plural(&kind, &names.plural))
}
