//! Which kinds there are in which version, and their schemas.

use std::sync::LazyLock;

use serde_json::Value;

use super::mirror::Version;
use super::spec::TemplateSpec;
use super::{GROUP, Object, v1alpha3, v1beta1, v1beta2};
use crate::schema::{Schema, declared, resource};
use crate::typo::{closest, suggestion};
use crate::{Problem, manifest};

const PREFIX: &str = "AzureStackHCI";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Cluster,
    ClusterTemplate,
    Machine,
    MachineTemplate,
    VirtualMachine,
    LoadBalancer,
    /// v1alpha3's, with one virtual machine.
    OldLoadBalancer,
}

impl Kind {
    pub const fn name(self) -> &'static str {
        match self {
            Self::Cluster => "AzureStackHCICluster",
            Self::ClusterTemplate => "AzureStackHCIClusterTemplate",
            Self::Machine => "AzureStackHCIMachine",
            Self::MachineTemplate => "AzureStackHCIMachineTemplate",
            Self::VirtualMachine => "AzureStackHCIVirtualMachine",
            Self::LoadBalancer => "AzureStackHCILoadBalancer",
            Self::OldLoadBalancer => "LoadBalancer",
        }
    }

    pub fn plural(self) -> String {
        self.name().to_lowercase() + "s"
    }

    /// Where an object has the fields of a cluster, a machine or a load balancer.
    pub(super) fn spec_path(self) -> &'static str {
        match self {
            Self::ClusterTemplate | Self::MachineTemplate => "spec.template.spec",
            _ => "spec",
        }
    }

    fn description(self) -> &'static str {
        match self {
            Self::Cluster => "The group, network and key vault of a cluster on Azure Stack HCI.",
            Self::ClusterTemplate => "A pattern for AzureStackHCIClusters.",
            Self::Machine => "The infrastructure of a Cluster API Machine on Azure Stack HCI.",
            Self::MachineTemplate => "A pattern for AzureStackHCIMachines.",
            Self::VirtualMachine => "A virtual machine on Azure Stack HCI, with its NIC and disk.",
            Self::LoadBalancer | Self::OldLoadBalancer => {
                "A load balancer in front of a cluster's API servers on Azure Stack HCI."
            }
        }
    }
}

/// One kind in one version.
pub(super) struct Definition {
    pub kind: Kind,
    pub version: Version,
    pub root_schema: fn() -> Value,
    reading: manifest::Kind,
}

macro_rules! define {
    ($version:ident, $kind:ident, $spec:ty $(, $status:ty)?) => {{
        fn root_schema() -> Value {
            let parts = [("spec", declared::<$spec>()) $(, ("status", declared::<$status>()))?];
            resource(Kind::$kind.description(), parts).to_value()
        }
        static SCHEMA: LazyLock<Schema> = LazyLock::new(|| Schema::from_root(root_schema()));
        let reading = manifest::Kind {
            name: Kind::$kind.name(),
            namespaced: true,
            schema: || &SCHEMA,
            decode: |value| Object::read(Kind::$kind, Version::$version, value),
        };
        Definition { kind: Kind::$kind, version: Version::$version, root_schema, reading }
    }};
}

/// From the oldest version to the newest.
pub(super) static DEFINITIONS: [Definition; 17] = [
    define!(V1Alpha3, Cluster, v1alpha3::ClusterSpec, v1alpha3::ClusterStatus),
    define!(V1Alpha3, Machine, v1alpha3::MachineSpec, v1alpha3::MachineStatus),
    define!(V1Alpha3, MachineTemplate, TemplateSpec<v1alpha3::MachineSpec>),
    define!(V1Alpha3, VirtualMachine, v1alpha3::VirtualMachineSpec, v1alpha3::VirtualMachineStatus),
    define!(V1Alpha3, OldLoadBalancer, v1alpha3::LoadBalancerSpec, v1alpha3::LoadBalancerStatus),
    define!(V1Beta1, Cluster, v1beta1::ClusterSpec, v1beta1::ClusterStatus),
    define!(V1Beta1, ClusterTemplate, TemplateSpec<v1beta1::ClusterSpec>),
    define!(V1Beta1, Machine, v1beta1::MachineSpec, v1beta1::MachineStatus),
    define!(V1Beta1, MachineTemplate, TemplateSpec<v1beta1::MachineSpec>),
    define!(V1Beta1, VirtualMachine, v1beta1::VirtualMachineSpec, v1beta1::VirtualMachineStatus),
    define!(V1Beta1, LoadBalancer, v1beta1::LoadBalancerSpec, v1beta1::LoadBalancerStatus),
    define!(V1Beta2, Cluster, v1beta2::ClusterSpec, v1beta2::ClusterStatus),
    define!(V1Beta2, ClusterTemplate, TemplateSpec<v1beta2::ClusterSpec>),
    define!(V1Beta2, Machine, v1beta2::MachineSpec, v1beta2::MachineStatus),
    define!(V1Beta2, MachineTemplate, TemplateSpec<v1beta2::MachineSpec>),
    define!(V1Beta2, VirtualMachine, v1beta2::VirtualMachineSpec, v1beta2::VirtualMachineStatus),
    define!(V1Beta2, LoadBalancer, v1beta2::LoadBalancerSpec, v1beta2::LoadBalancerStatus),
];

pub(super) fn api_version_of(version: Version) -> String {
    format!("{GROUP}/{}", version.name())
}

pub(super) fn versions_of(kind: &str) -> impl Iterator<Item = &'static Definition> {
    DEFINITIONS.iter().filter(move |definition| definition.kind.name() == kind)
}

/// `None` if the object is not this provider's. Every infrastructure provider has kinds in the same
/// group, so only the kind's name tells.
pub(crate) fn find(
    api_version: &str,
    kind: &str,
) -> Option<Result<&'static manifest::Kind, Problem>> {
    if let Some(found) = versions_of(kind).find(|it| api_version_of(it.version) == api_version) {
        return Some(Ok(&found.reading));
    }
    let in_group = api_version.split_once('/').is_some_and(|(group, _)| group == GROUP);
    let versions =
        Vec::from_iter(versions_of(kind).map(|it| format!("{:?}", api_version_of(it.version))));
    if !versions.is_empty() && (in_group || kind.starts_with(PREFIX)) {
        let message = format!("must be {} for {kind}, not {api_version:?}", versions.join(" or "));
        return Some(Err(Problem::new("apiVersion", message)));
    }
    (in_group && is_misspelt(kind)).then(|| {
        let hint = suggestion(kind, DEFINITIONS.iter().map(|it| it.kind.name()));
        Err(Problem::new("kind", format!("there is no kind {kind:?} in {api_version:?}{hint}")))
    })
}

/// Narrow enough to let AzureMachine and CloudStackMachine by.
fn is_misspelt(kind: &str) -> bool {
    let kind = kind.to_lowercase();
    let is_near = |name: &str| strsim::osa_distance(&kind, &name.to_lowercase()) <= 2;
    let names = DEFINITIONS.iter().map(|it| it.kind.name());
    kind.starts_with("azurestack") || closest(&kind, names).is_some_and(is_near)
}
