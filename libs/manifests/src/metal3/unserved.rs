//! The kinds of baremetal-operator that nothing acts on. Their CRDs let a cluster keep such objects,
//! and let controllers that watch them start.

use std::collections::BTreeMap;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;
use serde_json::json;

use super::{CustomDeploy, Image};
use crate::kubernetes::{Condition, ObjectReference, SecretReference};
use crate::schema::{Stored, declared, resource};

pub(super) fn crds() -> Vec<CustomResourceDefinition> {
    vec![
        crd::<HostClaimSpec, HostClaimStatus>(
            "HostClaim",
            "hostclaims",
            "A tenant's request for a host.",
        ),
        crd::<DeployPolicySpec, DeployPolicyStatus>(
            "HostDeployPolicy",
            "hostdeploypolicies",
            "Who may claim the hosts of a namespace.",
        ),
    ]
}

fn crd<Spec: JsonSchema, Status: JsonSchema>(
    kind: &str,
    plural: &str,
    purpose: &str,
) -> CustomResourceDefinition {
    let parts = [("spec", declared::<Spec>()), ("status", declared::<Status>())];
    let root = resource(&format!("{purpose} Rackwright does not act on it."), parts);
    let crd = json!({
        "metadata": { "name": format!("{plural}.metal3.io") },
        "spec": {
            "group": "metal3.io",
            "scope": "Namespaced",
            "names": {
                "kind": kind,
                "listKind": format!("{kind}List"),
                "singular": kind.to_lowercase(),
                "plural": plural,
            },
            "versions": [{
                "name": "v1alpha1",
                "served": true,
                "storage": true,
                "schema": { "openAPIV3Schema": root },
                "subresources": { "status": {} },
            }],
        },
    });
    serde_json::from_value(crd).expect("the crate's own types have structural schemas")
}

/// Which host is wanted, and what it is to run.
#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HostClaimSpec {
    /// Whether it is to be on.
    pub powered_on: bool,
    pub host_selector: Option<HostSelector>,
    /// The failure domain to prefer.
    pub failure_domain: Option<String>,
    /// What the host is claimed for.
    pub consumer_ref: Option<Stored<ObjectReference>>,
    pub image: Option<Stored<Image>>,
    pub custom_deploy: Option<Stored<CustomDeploy>>,
    /// The user data of its config drive.
    pub user_data: Option<Stored<SecretReference>>,
    /// The network data of its config drive.
    pub network_data: Option<Stored<SecretReference>>,
    /// The metadata of its config drive.
    pub meta_data: Option<Stored<SecretReference>>,
}

/// Which hosts would do.
#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HostSelector {
    /// The only namespace to look in.
    pub in_namespace: Option<String>,
    /// Labels that it must have.
    pub match_labels: Option<BTreeMap<String, String>>,
    /// Further tests of its labels.
    pub match_expressions: Option<Vec<HostRequirement>>,
}

/// A test of one label.
#[derive(JsonSchema)]
pub struct HostRequirement {
    /// The label.
    pub key: String,
    /// How it is compared.
    pub operator: String,
    /// What it is compared with.
    pub values: Vec<String>,
}

/// What the claim has got.
#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HostClaimStatus {
    /// The host.
    pub bare_metal_host: Option<NamespacedName>,
    /// The host's inventory.
    pub hardware_data: Option<NamespacedName>,
    /// Whether the host is on.
    pub powered_on: Option<bool>,
    /// When this last changed.
    pub last_updated: Option<Time>,
    /// How each aspect of the claim stands.
    pub conditions: Option<Vec<Stored<Condition>>>,
}

#[derive(JsonSchema)]
pub struct NamespacedName {
    /// Its namespace.
    pub namespace: String,
    /// Its name.
    pub name: String,
}

/// Whose claims are granted.
#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DeployPolicySpec {
    pub host_claim_namespaces: Option<ClaimNamespaces>,
}

/// The namespaces that claims may come from.
#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClaimNamespaces {
    /// Their names.
    pub names: Option<Vec<String>>,
    /// A regular expression for their names.
    pub name_matches: Option<String>,
    /// Labels that they must have.
    pub has_labels: Option<Vec<NamespaceLabel>>,
}

/// A label of a namespace.
#[derive(JsonSchema)]
pub struct NamespaceLabel {
    /// Its key.
    pub name: String,
    /// Its value.
    pub value: Option<String>,
}

/// A policy reports nothing.
#[derive(JsonSchema)]
pub struct DeployPolicyStatus {}
