//! The CRDs, with the labels by which Cluster API finds them.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use serde_json::{Value, json};

use super::kinds::{DEFINITIONS, Definition, versions_of};
use super::mirror::Version;
use super::{GROUP, Kind};

pub const PROVIDER_LABEL: &str = "cluster.x-k8s.io/provider";
pub const PROVIDER: &str = "infrastructure-azurestackhci";

/// The kinds that have v1beta1 and v1beta2.
pub const CONVERTED_KINDS: [Kind; 6] = [
    Kind::Cluster,
    Kind::ClusterTemplate,
    Kind::Machine,
    Kind::MachineTemplate,
    Kind::VirtualMachine,
    Kind::LoadBalancer,
];

/// They name no conversion webhook, so that they work before a gateway does.
pub fn crds() -> Vec<CustomResourceDefinition> {
    let current = CONVERTED_KINDS.map(|kind| {
        crd(kind, versions_of(kind.name()).filter(|it| it.version != Version::V1Alpha3))
    });
    let old = Kind::OldLoadBalancer;
    current.into_iter().chain([crd(old, versions_of(old.name()))]).collect()
}

/// For a Cluster API that is as old. Four of them have the names of [`crds`].
pub fn v1alpha3_crds() -> Vec<CustomResourceDefinition> {
    let old = DEFINITIONS.iter().filter(|it| it.version == Version::V1Alpha3);
    old.map(|definition| crd(definition.kind, [definition])).collect()
}

fn crd<'a>(
    kind: Kind,
    definitions: impl IntoIterator<Item = &'a Definition>,
) -> CustomResourceDefinition {
    let mut labels = json!({ PROVIDER_LABEL: PROVIDER });
    let mut versions = Vec::new();
    for definition in definitions {
        // Each version meets the contract of the same name.
        let name = definition.version.name();
        labels[format!("cluster.x-k8s.io/{name}")] = name.into();
        versions.push(json!({
            "name": name,
            "served": true,
            "storage": definition.version != Version::V1Beta1,
            "schema": { "openAPIV3Schema": (definition.root_schema)() },
            "subresources": subresources(kind),
            "additionalPrinterColumns": columns(definition),
        }));
    }
    let names = json!({
        "kind": kind.name(),
        "listKind": format!("{}List", kind.name()),
        "singular": kind.name().to_lowercase(),
        "plural": kind.plural(),
        "categories": (kind != Kind::ClusterTemplate).then_some(["cluster-api"]),
    });
    let crd = json!({
        "metadata": { "name": format!("{}.{GROUP}", kind.plural()), "labels": labels },
        "spec": { "group": GROUP, "scope": "Namespaced", "names": names, "versions": versions },
    });
    serde_json::from_value(crd).expect("the crate's own types have structural schemas")
}

fn subresources(kind: Kind) -> Value {
    match kind {
        Kind::ClusterTemplate | Kind::MachineTemplate => Value::Null,
        Kind::LoadBalancer => json!({
            "status": {},
            "scale": {
                "specReplicasPath": ".spec.replicas",
                "statusReplicasPath": ".status.replicas",
                "labelSelectorPath": ".status.selector",
            },
        }),
        _ => json!({ "status": {} }),
    }
}

fn columns(definition: &Definition) -> Option<Vec<Value>> {
    let column = |name, type_, path| json!({ "name": name, "type": type_, "jsonPath": path });
    let phase = column("Phase", "string", ".status.phase");
    match definition.kind {
        Kind::Cluster if definition.version != Version::V1Alpha3 => Some(vec![phase]),
        Kind::LoadBalancer => Some(vec![
            phase,
            column("IP", "string", ".status.address"),
            column("Port", "integer", ".status.port"),
            column("Replicas", "integer", ".spec.replicas"),
            column("Created", "integer", ".status.replicas"),
            column("Ready", "integer", ".status.readyReplicas"),
            column("Unavailable", "integer", ".status.failedReplicas"),
        ]),
        _ => None,
    }
}
